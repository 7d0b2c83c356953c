//! How each line of the bill comes about, for the journal.

use indexmap::{IndexMap, IndexSet};
use results::{Cell, Notation, Reason, Section, Table, Unit, list_of};
use rust_decimal::Decimal;
use sim_core::{Duration, Id, Time};

use super::exact::to_float;
use super::pricing::Priced;
use super::{Ledger, Line, LineId, PayerId, Used};
use crate::catalog::MONTH;
use crate::journal::{Log, Note, note, written};
use crate::world::World;

const MONEY: Option<Unit> = Some(Unit::Money);
const COUNT: Option<Unit> = Some(Unit::Count);

/// Writes an entry for each line of a final bill, the dearest first.
pub(crate) fn show_workings(world: &mut World) {
    if !world.journal.is_open(Log::Bill) {
        return;
    }
    let mut used: Vec<LineId> =
        world.ledger.lines.ids().filter(|id| !world.ledger.lines[*id].closed.is_empty()).collect();
    used.sort_by_key(|id| std::cmp::Reverse(world.ledger.lines[*id].closed.cost()));
    for id in used {
        if note(world, Log::Bill, |world| headline(&world.ledger.lines[id], world.run.notation())) {
            let reasons = reasons(world, id);
            world.journal.add_reasons(reasons);
        }
    }
}

fn amount(line: &Line, quantity: Decimal) -> String {
    format!("{} × {}", Notation::number(to_float(quantity), 4), line.label.unit)
}

fn headline(line: &Line, notation: Notation) -> Note {
    let (label, cost) = (&line.label, line.closed.cost());
    let price =
        cost.map_or("has no price".to_owned(), |cost| format!("cost {}", notation.value(Unit::Money, to_float(cost))));
    let tags = [label.kind, &label.site, label.site_name(), &label.item].map(str::to_owned);
    Note::about(&label.subject, format!("{price} for {} ({})", label.description(), amount(line, line.closed.quantity)))
        .tagged(tags.into_iter().chain(label.project.clone()))
        .warns(cost.is_none())
}

fn reasons(world: &World, id: LineId) -> Vec<Reason> {
    let (ledger, line, notation) = (&world.ledger, &world.ledger.lines[id], world.run.notation());
    let mut sentences = vec![format!("It counts as {} in {}.", line.label.kind, line.label.site)];
    if line.label.unit == "VM-hour" && world.now() > Time::ZERO {
        let mean =
            Notation::number(ledger.used(id, world.now()).whole as f64 / world.now().elapsed().as_nanos_f64(), 3);
        sentences.push(format!("The mean number of VMs was {mean}."));
    }
    sentences.extend(rounding(line));
    sentences.extend(line.sources.iter().collect::<IndexSet<_>>().into_iter().map(|source| {
        let (date, source) = &ledger.sources[*source];
        format!("Prices{}: {source}.", date.map(|date| format!(" as of {}", date.date())).unwrap_or_default())
    }));
    let Some(cost) = line.closed.cost() else {
        sentences.push("It is in no total. State a price for it, if only \"$0/h\".".to_owned());
        return vec![sentences.join(" ").into()];
    };
    if let Some(monthly) = ledger.monthly()[id.index()].filter(|_| world.now().elapsed() != MONTH) {
        sentences.push(format!("A month like the run would cost {}.", notation.value(Unit::Money, to_float(monthly))));
    }
    let is_named = world.journal.watch.as_ref().is_some_and(|watch| !watch.about.is_empty());
    let months = ledger.months(id, notation).filter(|_| is_named);
    let tables = [Some(ledger.steps(id, notation)), months, bearers(world, line, to_float(cost))];
    [sentences.join(" ").into()].into_iter().chain(tables.into_iter().flatten().map(Reason::from)).collect()
}

/// What the rules for renting VMs have added to a line, or taken off.
fn rounding(line: &Line) -> Option<String> {
    let rentals = line.rentals.as_ref()?;
    let in_units = |whole: i128| amount(line, Used { whole, ..Used::default() }.in_units(line.unit, MONTH));
    let rules = [
        (rentals.increment, "in steps of"),
        (rentals.minimum, "for at least"),
        (rentals.grace, "not at all if taken back within"),
    ];
    let rules = rules.into_iter().filter(|(time, _)| *time > Duration::ZERO);
    let rules = list_of(rules.map(|(time, words)| format!("{words} {}", written(time))), "and");
    Some(match line.used.padding {
        0 => format!("Each VM is paid for {rules}, which made no difference."),
        more @ 1.. => format!("Each VM is paid for {rules}, which added {}.", in_units(more)),
        less => format!("Each VM is paid for {rules}, which took off {}.", in_units(-less)),
    })
}

impl Ledger {
    /// The lines of each month in which one was used, and that line.
    fn statements_of(&self, id: LineId) -> impl Iterator<Item = (&super::Statement, &Priced)> {
        self.statements.iter().filter_map(move |own| Some((own, &own.lines.iter().find(|(line, _)| *line == id)?.1)))
    }

    /// A line's units in each tier of its tariff, and whether other lines climbed those tiers with it.
    fn climb(&self, id: LineId, tiers: &[(Decimal, Decimal)]) -> (Vec<f64>, bool) {
        let (mut units, mut is_shared) = (vec![0.0; tiers.len()], false);
        for (statement, priced) in self.statements_of(id) {
            let fellows = statement.lines.iter().filter(|(other, _)| self.lines[*other].rate == self.lines[id].rate);
            let (own, all) = (to_float(priced.quantity), fellows.map(|(_, it)| to_float(it.quantity)).sum::<f64>());
            is_shared |= own < all;
            let mut start = 0.0;
            for (units, (_, end)) in units.iter_mut().zip(tiers).filter(|_| all > 0.0) {
                let end = to_float(*end).min(all);
                *units += (end - std::mem::replace(&mut start, end)) * own / all;
            }
        }
        (units, is_shared)
    }

    /// From use at list prices, through what was taken off, to the cost.
    fn steps(&self, id: LineId, notation: Notation) -> Table {
        let (line, priced) = (&self.lines[id], &self.lines[id].closed);
        let columns = [("Step", None), (line.label.unit.as_str(), COUNT), ("Price", MONEY), ("Amount", MONEY)];
        let mut table = Table::new("steps", "From use to cost", Section::Cost, &columns);
        let mut add = |step: String, used: Option<(f64, f64)>, money: f64| {
            let [units, price] = used.map_or(["".into(), "".into()], |(units, price)| [units, price].map(Cell::from));
            table.rows.push(vec![step.into(), units, price, money.into()]);
        };
        let (list, quantity) = (to_float(priced.list.unwrap_or_default()), to_float(priced.quantity));
        match self.rate(line).map(|rate| &rate.tariff.tiers[..]).filter(|_| line.used.cost.is_none()) {
            Some(tiers @ [_, _, ..]) => {
                let (units, is_shared) = self.climb(id, tiers);
                let whose = if is_shared { "its share of " } else { "" };
                for ((price, end), units) in tiers.iter().zip(units).filter(|(_, units)| *units > 0.0) {
                    let tier = match *end {
                        end if end == Decimal::MAX => "the last tier".to_owned(),
                        end => format!("the tier up to {} a month", Notation::number(to_float(end), 4)),
                    };
                    add(format!("{whose}{tier}"), Some((units, to_float(*price))), units * to_float(*price));
                }
            }
            Some([(price, _)]) => {
                let step = if line.sources.is_empty() { "at the stated price" } else { "at the list price" };
                add(step.to_owned(), Some((quantity, to_float(*price))), list);
            }
            _ => add("at its mean price".to_owned(), (quantity != 0.0).then(|| (quantity, list / quantity)), list),
        }
        let commitments = priced.committed.iter().map(|part| {
            let name = &self.lines[self.pledges[part.pledge].line].label.subject;
            let [list, cost] = [part.list, part.cost].map(|money| notation.value(Unit::Money, to_float(money)));
            (format!("{name} covered {list} of that for {cost}"), part.list - part.cost)
        });
        let negotiated = format!("negotiated discount of {}", notation.value(Unit::Share, to_float(line.discount)));
        let discounts = [("sustained-use discount".to_owned(), priced.sustained), (negotiated, priced.negotiated)];
        let savings = [("free tier".to_owned(), priced.free)].into_iter().chain(commitments).chain(discounts);
        savings.filter(|(_, saved)| !saved.is_zero()).for_each(|(step, saved)| add(step, None, -to_float(saved)));
        add("cost".to_owned(), None, to_float(priced.cost().unwrap_or_default()));
        table
    }

    fn months(&self, id: LineId, notation: Notation) -> Option<Table> {
        let unit = self.lines[id].label.unit.as_str();
        let columns = [("Month from", None), (unit, COUNT), ("At list prices", MONEY), ("Cost", MONEY)];
        let mut table = Table::new("months", "Each month is priced by itself", Section::Cost, &columns);
        for (statement, priced) in self.statements_of(id) {
            let figures = [Some(priced.quantity), priced.list, priced.cost()].map(|it| Cell::from(it.map(to_float)));
            let month = notation.instant(statement.month.from.as_secs_f64());
            table.rows.push([month.into()].into_iter().chain(figures).collect());
        }
        (table.rows.len() > 1).then_some(table)
    }
}

/// Whose work bears a line's cost.
fn bearers(world: &World, line: &Line, cost: f64) -> Option<Table> {
    let [sources, _] = world.ledger.divide(line, &world.ledger.users());
    let mut shares: IndexMap<&str, f64> = IndexMap::new();
    for (payer, share) in sources.into_iter().map(|(payer, share)| (PayerId::from_index(payer), share)) {
        *shares
            .entry(world.traffic.path_of(payer).or(world.jobs.path_of(payer)).unwrap_or("other work"))
            .or_default() += share;
    }
    shares.sort_by(|_, a, _, b| b.total_cmp(a));
    let columns = [("Work", None), ("Share", Some(Unit::Share)), ("Cost", MONEY)];
    let mut table = Table::new("bearers", "Who bears it, idle time and all", Section::Cost, &columns);
    table.rows.extend(shares.into_iter().map(|(path, share)| vec![path.into(), share.into(), (share * cost).into()]));
    (!table.rows.is_empty()).then_some(table)
}
