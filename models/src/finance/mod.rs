//! Budgets, commitments and profit: what is asked of the whole bill, once every other model has opened its lines.

mod budgets;
mod clouds;
mod commitments;
mod contracts;
mod idle;
mod settings;
#[cfg(test)]
mod tests;

pub use settings::*;

use crate::model::Model;
use crate::monitor::Report;
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, billing};

#[derive(Default)]
pub(crate) struct Finance {
    budgets: budgets::Budgets,
    commitments: Vec<commitments::Terms>,
    contracts: contracts::Contracts,
    export: Option<results::Table>,
}

/// The ledger pauses the run when there is something to do.
#[derive(Clone, Copy)]
pub(crate) enum Event {}

impl Model for Finance {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        world.ledger.set_calendar(world.run.start, world.run.end);
        commitments::build(world, setup);
        clouds::build(world, setup);
        idle::declare(world);
        for name in setup.scenario.service.keys() {
            let path = Key::of("service", name).to_string();
            let cost = world.ledger.add_service(&mut world.kernel.stats, path.clone());
            let meaning =
                "Its share of the machines that it ran on, idle time included, and of the storage that it used.";
            world.monitor.under(path).at_end("cost.machines", results::Unit::Money, cost, meaning);
        }
        budgets::build(world, setup);
        contracts::build(world, setup);
        clouds::check_currency(world, setup);
        make_appointment(world);
    }

    fn handle(_world: &mut World, event: Event) {
        match event {}
    }

    fn publish(world: &mut World) {
        // Models that come after the network send bytes when they publish.
        crate::network::bill(world);
        budgets::publish(world);
        contracts::publish(world);
        make_appointment(world);
        if world.ledger.has_ended() {
            commitments::close(world);
            let World { ledger, run, kernel, finance, .. } = world;
            finance
                .export
                .get_or_insert_with(|| billing::export(ledger, kernel.now(), &run.currency, run.sink.as_mut()));
        }
    }

    fn report(world: &World, report: &mut Report) {
        idle::report(world, report);
        commitments::report(world, report);
        budgets::report(world, report);
        contracts::report(world, report);
        report.results.tables.extend(world.finance.export.clone().filter(|table| !table.rows.is_empty()));
    }
}

fn make_appointment(world: &mut World) {
    let Finance { budgets, contracts, .. } = &world.finance;
    world.ledger.appointment = budgets.next_look.into_iter().chain(contracts.next_cut()).min();
}

/// Checks that a table's `project` is declared.
fn check_project(setup: &mut Setup, key: &Key, project: &Option<String>) {
    let projects = &setup.scenario.project;
    project.as_ref().inspect(|name| _ = setup.find(&key.at("project"), name, &[("project", projects)]));
}
