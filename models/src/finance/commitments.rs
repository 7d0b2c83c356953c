//! From the settings of commitments to the ledger's promises, and how well each was used.

use results::{Section, Table, Tone, Unit};
use rust_decimal::Decimal;
use sim_core::stats::{FigureId, Formula};
use sim_core::{Duration, Id, Time};

use super::{Commitment, check_project};
use crate::Key;
use crate::billing::exact::{hours, ratio, rounded, share, to_float};
use crate::billing::{LineId, Object, Promise, add_promise};
use crate::catalog::{Catalog, MONTH};
use crate::compute::SiteId;
use crate::language::{Share, Size, suggestion};
use crate::monitor::{MOST_FEATURED, Report};
use crate::setup::Setup;
use crate::world::World;

/// Each is looked at whenever a VM starts or stops.
const MOST_COMMITMENTS: usize = 200;

const METRICS: [(&str, Unit, &str); 4] = [
    ("fee", Unit::Money, "What it cost in all, used or not. Its `cost` is the part that was not used."),
    ("utilization", Unit::Share, "The share of it that was used."),
    ("saved", Unit::Money, "The list price of what it paid for, less its fee."),
    ("remaining", Unit::Money, "The fee for the rest of its term, when the run ended."),
];

pub(super) struct Terms {
    path: String,
    line: LineId,
    /// For each hour.
    fee: Decimal,
    paid: Decimal,
    from: Time,
    term: Duration,
    renews: bool,
    figures: [FigureId; 4],
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    if scenario.commitment.len() > MOST_COMMITMENTS {
        let text = format!("a scenario can have at most {MOST_COMMITMENTS} commitments");
        return setup.refuse(&Key::top("commitment"), text);
    }
    // Providers use what is reserved before what may go to any machine.
    let (plans, reservations): (Vec<_>, Vec<_>) = scenario.commitment.iter().partition(|(_, it)| it.spend.is_some());
    for (name, commitment) in reservations.into_iter().chain(plans) {
        add(world, setup, &Key::of("commitment", name), commitment);
    }
}

fn add(world: &mut World, setup: &mut Setup, key: &Key, settings: &Commitment) -> Option<()> {
    let scenario = setup.scenario;
    check_project(setup, key, &settings.project);
    let term = setup.lasting(&key.at("term"), Some(settings.term))?;
    let (_, position) = setup.find(&key.at("at"), &settings.at, &[("cloud", &scenario.cloud)])?;
    let catalog = scenario.cloud[position].catalog();
    let object = object(setup, key, settings, &catalog)?;
    let discount = share(discount(setup, key, settings, &catalog, &object)?);
    let (from, paid) = (settings.from.unwrap_or_default().time(), Decimal::ONE - discount);
    let promise = Promise {
        key,
        site: SiteId::from_index(scenario.datacenter.len() + position),
        project: settings.project.as_deref(),
        object,
        discount,
        upfront: settings.upfront.map_or(Decimal::ZERO, share),
        term,
        from,
        until: if settings.renew { Time::NEVER } else { from + term },
    };
    let (line, fee) = add_promise(world, scenario, promise);
    let figures = METRICS.map(|(name, unit, meaning)| {
        let figure = world.kernel.stats.figure();
        world.monitor.under(key).at_end(name, unit, Formula::Latest(figure), meaning);
        figure
    });
    let (path, renews) = (key.to_string(), settings.renew);
    world.finance.commitments.push(Terms { path, line, fee, paid, from, term, renews, figures });
    Some(())
}

fn object<'a>(setup: &mut Setup, key: &Key, settings: &Commitment, catalog: &Catalog<'a>) -> Option<Object<'a>> {
    let Commitment { machine, count, family, cores, memory, spend, .. } = settings;
    setup.at_most_one(key, &[("machine", machine.is_some()), ("family", family.is_some()), ("spend", spend.is_some())]);
    let strays = [("count", count.is_some(), "machine", machine), ("cores", cores.is_some(), "family", family)];
    for (name, is_stated, needs, it) in strays.into_iter().chain([("memory", memory.is_some(), "family", family)]) {
        if is_stated && it.is_none() {
            setup.refuse(&key.at(name), format!("`{name}` goes with `{needs}`"));
        }
    }
    if let Some(name) = machine {
        let machine = setup.accept(&key.at("machine"), catalog.machine(name))?;
        let unknown = format!("the price of `{name}` is not known here\nstate it in the cloud's `prices.machines`");
        let mut parts = setup.accept(&key.at("machine"), catalog.parts(&machine, false).ok_or(unknown))?;
        parts.iter_mut().for_each(|(_, price, _)| *price = price.times(count.unwrap_or(1).into()));
        return Some(Object::Reserved(machine.family, parts));
    }
    if let Some(name) = family {
        if cores.is_none() && memory.is_none() {
            setup.refuse(key, "this commits to nothing\nadd `cores`, `memory` or both");
        }
        let parts = catalog.family_parts(name, cores.unwrap_or(0), memory.unwrap_or(Size(0)), false).ok_or_else(|| {
            let machines = catalog.machines();
            let mut families: Vec<&str> = machines.iter().map(|machine| machine.family.as_str()).collect();
            families.dedup();
            families.retain(|family| catalog.family_parts(family, 0, Size(0), false).is_some());
            let fix = suggestion(name, families).unwrap_or("reserve a `machine` instead".to_owned());
            format!("no family called `{name}` is priced by cores and memory here\n{fix}")
        });
        return Some(Object::Reserved(name.clone(), setup.accept(&key.at("family"), parts)?));
    }
    let spend = setup.accept(key, spend.ok_or("this commits to nothing\nadd a `machine`, a `family` or a `spend`"))?;
    setup.use_currency(&key.at("spend"), spend.0.currency);
    Some(Object::Spend(spend.0.amount))
}

fn discount(setup: &mut Setup, key: &Key, settings: &Commitment, catalog: &Catalog, object: &Object) -> Option<Share> {
    let offered = [12, 36].iter().position(|months| MONTH * *months == settings.term.0).and_then(|term| match object {
        Object::Reserved(family, _) => catalog.of_family(family, |it| [it.one_year, it.three_years][term]),
        Object::Spend(_) => Some(catalog.facts()?.spend_discounts?[term]),
    });
    let unknown =
        "the catalog has no discount for this commitment\nstate the one that you were offered: discount = \"30%\"";
    let discount = setup.accept(key, settings.discount.or(offered).ok_or(unknown))?;
    setup.accept(
        &key.at("discount"),
        if share(discount) <= Decimal::new(999, 3) { Ok(discount) } else { Err("this can be at most 99.9%") },
    )
}

pub(super) fn close(world: &mut World) {
    let now = world.kernel.now();
    for terms in &world.finance.commitments {
        let (fee, covered) = world.ledger.use_of_promise(terms.line, now);
        let passed = now.max(terms.from) - terms.from;
        let begun = if terms.renews { passed.as_nanos().div_ceil(terms.term.as_nanos()).max(1) } else { 1 };
        let left = (terms.term * begun).max(passed) - passed;
        let utilization = (!fee.is_zero()).then(|| ratio(covered * terms.paid, fee).round_dp(8).min(Decimal::ONE));
        let remaining = rounded(terms.fee.saturating_mul(hours(left)));
        for (figure, value) in
            terms.figures.into_iter().zip([Some(fee), utilization, Some(covered - fee), Some(remaining)])
        {
            world.kernel.stats.publish(figure, value.map(to_float));
        }
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let paths = || world.finance.commitments.iter().map(|terms| &terms.path);
    for path in paths().take(MOST_FEATURED) {
        let Some(saved) = report.metric(path, "saved").filter(|_| report.metric(path, "utilization").is_some()) else {
            continue;
        };
        let (used, amount) =
            (report.written(path, "utilization"), report.results.notation().value(Unit::Money, saved.abs()));
        let (tone, outcome) = match saved {
            0.0.. => (Tone::Neutral, format!("saved {amount} on list prices")),
            _ => (Tone::Warning, format!("cost {amount} more than list prices")),
        };
        report.say(tone, format!("{path} was {used} used, and {outcome}."));
    }
    let rows: Vec<(String, String)> = paths().map(|path| (path.clone(), path.clone())).collect();
    let columns = [
        ("Fee", "fee"),
        ("Used", "utilization"),
        ("Unused", "cost.total"),
        ("Saved", "saved"),
        ("Still to pay", "remaining"),
    ];
    report.tabulate(Table::new("commitments", "Commitments", Section::Cost, &[("Commitment", None)]), &rows, &columns);
}
