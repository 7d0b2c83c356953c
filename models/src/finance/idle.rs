//! What was paid for machines while they worked, and while they did not.

use results::{Section, Table, Unit};
use sim_core::Id;
use sim_core::stats::Formula;

use crate::monitor::{Line, Plot, Report};
use crate::world::World;

pub(super) fn declare(world: &mut World) {
    let World { ledger, monitor, compute, .. } = world;
    let (mut machines, mut used) = (Vec::new(), Vec::new());
    for (line, label, pools) in ledger.lines() {
        let owner = match pools {
            [pool] if label.kind == "compute" => &compute.pools[*pool].path,
            _ if label.kind == "hardware" => &label.site,
            _ => continue,
        };
        if let Ok((utilization, _)) = monitor.look_up(&format!("{owner}.cpu_utilization.mean")) {
            // Machines that never ran were idle.
            let utilization = Formula::Sum(vec![utilization, Formula::Constant(0.0)]);
            used.push(Formula::Product(Box::new([ledger.cost_of(line), utilization])));
            machines.push(ledger.cost_of(line));
        }
    }
    let used = Formula::Sum(used);
    let idle =
        Formula::Sum(machines.into_iter().chain([used.clone().times(-1.0)]).chain(ledger.unused_promises()).collect());
    monitor
        .under("cost")
        .whole(
            "used",
            Unit::Money,
            used.clone(),
            "The cost of VMs and hosts, times the share of their CPU that was used.",
        )
        .whole("idle", Unit::Money, idle.clone(), "The rest of their cost, and commitments that were not used.");
    let lines = [("used", used), ("idle", idle)]
        .map(|(label, cost)| (label.to_owned(), Line::Formula(cost.per_second().times(3600.0))));
    let title = "Cost of machines, used and idle";
    monitor.plots.push(Plot::lines("cost-idle", title, Section::Cost, "Cost", Unit::MoneyPerHour, lines).stacked());
}

pub(super) fn report(world: &World, report: &mut Report) {
    let has_cost = |path: &String| report.results.metric(&format!("{path}.cost.machines")).is_some();
    // A cluster divides its nodes by what pods request, and has a table of its own.
    let on_pools = world.ledger.services().enumerate();
    let on_pools = on_pools
        .filter(|(position, path)| has_cost(path) && world.services.cluster_of(Id::from_index(*position)).is_none());
    let rows: Vec<_> = on_pools.map(|(_, it)| (it.clone(), it.clone())).collect();
    if rows.len() > 1 {
        let table = Table::new("cost-by-service", "Cost by service", Section::Cost, &[("Service", None)]);
        report.tabulate(table, &rows, &[("Share of machines", "cost.machines")]);
    }
}
