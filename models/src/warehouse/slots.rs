//! How many slots a warehouse has, and how many it pays for.
//!
//! A reservation grows at once to what queries can use, so they share its `max`, and only its bill follows demand.

use sim_core::stats::GaugeId;
use sim_core::{Duration, Time, Timer};

use super::{Event, WarehouseId};
use crate::billing::LineId;
use crate::world::World;

/// Of each project.
pub(super) const ON_DEMAND: u32 = 2000;
const STEP: u64 = 50;
const LEAST_KEPT: Duration = Duration::MINUTE;

pub(super) struct Slots {
    /// The most that one query can get.
    pub most: u32,
    /// In billionths.
    pub used: GaugeId,
    /// How many the running queries could use.
    pub wanted: u64,
    pub reservation: Option<Reservation>,
}

pub(super) struct Reservation {
    pub baseline: u32,
    pub line: Option<LineId>,
    pub held: GaugeId,
    /// It does not shrink before this.
    pub kept_until: Time,
    pub timer: Timer,
}

pub(super) fn review(world: &mut World, id: WarehouseId) {
    let (Slots { most, wanted, reservation, .. }, now) = (&mut world.warehouse.all[id].slots, world.kernel.now());
    let Some(own) = reservation else { return };
    let baseline = u64::from(own.baseline);
    let needed = (baseline + wanted.saturating_sub(baseline).next_multiple_of(STEP)).min((*most).into());
    let change = needed as i64 - world.kernel.stats.level(own.held);
    if change < 0 && now < own.kept_until {
        world.kernel.queue.set(&mut own.timer, own.kept_until, Event::Review(id));
    } else if change != 0 {
        if change > 0 && needed > baseline {
            own.kept_until = now + LEAST_KEPT;
        }
        world.kernel.stats.add(own.held, now, change);
        own.line.inspect(|line| world.ledger.hold(*line, now, change));
    }
}

/// Slots that have just been added are paid for their least time, though the run ends.
pub(super) fn close(world: &mut World, id: WarehouseId) {
    let Some(own) = &world.warehouse.all[id].slots.reservation else { return };
    let added = (world.kernel.stats.level(own.held) as u128).saturating_sub(own.baseline.into());
    let left = own.kept_until - world.kernel.now();
    own.line.inspect(|line| world.ledger.consume(*line, added * u128::from(left.as_nanos())));
}
