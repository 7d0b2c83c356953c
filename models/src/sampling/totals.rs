//! Running totals that requests add to, and that are not probes: bytes sent, objects written, lines of the bill.

use std::collections::BTreeMap;

use crate::model::Model;
use crate::world::World;
use crate::{network, services, storage, traffic};

/// What a total counts, and the positions of what it is of.
pub(crate) type TotalId = (&'static str, [usize; 3]);

/// Goes over the totals that models show it, to read them and to add what has been carried.
#[derive(Default)]
pub(crate) struct Totals {
    read: BTreeMap<TotalId, f64>,
    owed: BTreeMap<TotalId, f64>,
}

impl Totals {
    /// Reads a total, and returns the whole number that is to be added to it.
    pub fn visit(&mut self, id: TotalId, total: f64) -> u128 {
        let paid = self.owed.get_mut(&id).map_or(0.0, |owed| {
            let paid = owed.max(0.0).floor();
            *owed -= paid;
            paid
        });
        self.read(id, total + paid);
        paid as u128
    }

    pub fn read(&mut self, id: TotalId, total: f64) {
        if total > 0.0 {
            self.read.insert(id, total);
        }
    }

    pub fn carry(&mut self, id: TotalId, total: &mut u128) {
        *total += self.visit(id, *total as f64);
    }

    pub(super) fn owe(&mut self, id: TotalId, amount: f64) {
        *self.owed.entry(id).or_default() += amount;
    }

    /// Pays what is owed, and returns every total that is not zero.
    pub(super) fn settle(&mut self, world: &mut World) -> BTreeMap<TotalId, f64> {
        services::settle_replicas(world);
        traffic::carry(world, self);
        network::carry_sent(world, self);
        storage::carry(world, self);
        world.ledger.carry(self);
        // Some lines of the bill are worked out from the totals above, which overrides what was just added to them.
        storage::Storage::publish(world);
        network::bill(world);
        world.ledger.read_use(self);
        std::mem::take(&mut self.read)
    }
}
