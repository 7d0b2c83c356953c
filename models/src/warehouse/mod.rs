//! Data warehouses, as BigQuery.
//!
//! `tables` say how much a query has to read, `memory` and the cache what it is spared, and `slots` how fast it goes.

mod build;
mod calls;
mod history;
mod memory;
mod report;
mod settings;
mod slots;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};

pub(crate) use calls::{Ticket, told};
pub use settings::*;
use sim_core::{GroupId, IdVec, Stream, Time, id};
use slotmap::SlotMap;

use crate::Scenario;
use crate::billing::LineId;
use crate::language::Draw;
use crate::model::Model;
use crate::monitor::Report;
use crate::network::End;
use crate::quotas::AccountId;
use crate::services::{Offer, ServiceId};
use crate::setup::Setup;
use crate::world::World;

id! {
    pub(crate) WarehouseId
}

#[derive(Default)]
pub(crate) struct Warehouses {
    all: IdVec<WarehouseId, WarehouseState>,
    calls: SlotMap<Ticket, calls::Call>,
}

struct WarehouseState {
    name: String,
    path: String,
    service: ServiceId,
    end: End,
    tables: Vec<tables::Table>,
    queries: Vec<QueryState>,
    slots: slots::Slots,
    memory: Option<memory::Memory>,
    /// How many more queries may run, and those that wait.
    room: u32,
    queue: VecDeque<Ticket>,
    latency: Option<Draw>,
    /// In bytes a second, of one slot.
    scan_rate: f64,
    shuffle_rate: f64,
    /// For streaming inserts.
    account: Option<AccountId>,
    inserts: Option<LineId>,
    luck: Stream,
    history: history::History,
}

struct QueryState {
    name: String,
    path: String,
    reads: Vec<tables::Read>,
    /// In nanoseconds of a slot.
    work_per_byte: f64,
    work: Option<Draw>,
    shuffle: f64,
    parallelism: Option<u32>,
    result: u64,
    into: Option<usize>,
    variants: u32,
    arrived: u64,
    /// Unless it is never cached. By variant: when it ran, and the state of what it read.
    cache: Option<HashMap<u32, (Time, i128)>>,
    max_billed: u64,
    /// The slots of its project.
    group: GroupId,
    /// On demand.
    account: Option<AccountId>,
    line: Option<LineId>,
    luck: Stream,
    probes: report::Probes,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Due(Ticket),
    /// A query has run for as long as one may.
    Overdue(Ticket),
    /// Slots that were added may be given back.
    Review(WarehouseId),
}

impl Model for Warehouses {
    type Event = Event;

    fn offers(scenario: &Scenario) -> Vec<Offer> {
        build::offers(scenario)
    }

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        for id in world.warehouse.all.ids() {
            let World { warehouse, ledger, .. } = world;
            let WarehouseState { tables, memory, .. } = &mut warehouse.all[id];
            tables.iter_mut().for_each(|table| table.open(ledger));
            memory.iter().for_each(|memory| memory.open(ledger));
            slots::review(world, id);
        }
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Due(call) => told(world, call, None),
            Event::Overdue(call) => calls::give_up(world, call),
            Event::Review(id) => slots::review(world, id),
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.calls.is_empty()
    }

    fn publish(world: &mut World) {
        let World { warehouse, ledger, kernel, .. } = world;
        for table in warehouse.all.iter_mut().flat_map(|own| &mut own.tables) {
            table.catch_up(ledger, kernel.now());
            table.publish(&mut kernel.stats);
        }
    }

    fn close(world: &mut World) {
        world.warehouse.all.ids().for_each(|id| slots::close(world, id));
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
