//! The bill in the columns of FOCUS 1.2, the FinOps Foundation's format: a row for each charge of each month.

use jiff::SignedDuration;
use results::{Cell, RowSink, Section, Table, Unit};
use rust_decimal::Decimal;
use sim_core::Time;

use super::exact::{ratio, rounded, to_float};
use super::pricing::Priced;
use super::{Label, Ledger, LineId, Statement};

/// The rest are only in the file.
const MOST_KEPT: usize = 500;

const TEXTS: [&str; 24] = [
    "BillingAccountId",
    "BillingAccountName",
    "BillingCurrency",
    "BillingPeriodStart",
    "BillingPeriodEnd",
    "ChargePeriodStart",
    "ChargePeriodEnd",
    "ChargeCategory",
    "ChargeClass",
    "ChargeDescription",
    "ChargeFrequency",
    "CommitmentDiscountId",
    "CommitmentDiscountStatus",
    "InvoiceIssuerName",
    "ProviderName",
    "PublisherName",
    "RegionId",
    "ResourceId",
    "ServiceCategory",
    "ServiceName",
    "SubAccountId",
    "x_Site",
    "PricingCategory",
    "PricingUnit",
];
const NUMBERS: [&str; 5] = ["PricingQuantity", "ListCost", "ContractedCost", "BilledCost", "EffectiveCost"];

#[derive(Clone, Copy)]
struct Row<'a> {
    label: &'a Label,
    category: &'static str,
    frequency: &'static str,
    /// What is added to the label's description.
    note: &'static str,
    pricing: &'static str,
    /// The commitment, and whether it was used.
    commitment: (&'a str, &'static str),
    quantity: Option<(Decimal, &'a str)>,
    list: Decimal,
    contracted: Decimal,
    billed: Decimal,
    effective: Decimal,
}

impl<'a> Row<'a> {
    /// A row whose four costs are the same.
    fn new(label: &'a Label, category: &'static str, note: &'static str, cost: Decimal) -> Self {
        let (pricing, frequency) = match category {
            "Usage" => (if label.is_spot { "Dynamic" } else { "Standard" }, "Usage-Based"),
            "Purchase" => ("Standard", "Recurring"),
            _ => ("", "Usage-Based"),
        };
        let (commitment, quantity) = (("", ""), None);
        let [list, contracted, billed, effective] = [cost; 4];
        Row { label, category, frequency, note, pricing, commitment, quantity, list, contracted, billed, effective }
    }

    /// `dates` are those of the billing period and of the charge period.
    fn cells(&self, currency: &str, dates: &[String; 4]) -> Vec<Cell> {
        let label = self.label;
        let (provider, region) =
            label.seller.as_ref().map_or((label.site_name(), ""), |(it, region)| (it.name(), region));
        let products = label.seller.iter().flat_map(|(provider, _)| &provider.facts().products);
        let item = if label.kind == "compute" { "vm" } else { &label.item };
        let product = products.into_iter().find(|(prefix, _)| item.starts_with(*prefix));
        let category = match label.kind {
            _ if item.starts_with("key") => "Security",
            "compute" | "cluster" | "functions" | "hardware" => "Compute",
            "storage" => "Storage",
            "databases" => "Databases",
            "warehouse" | "streaming" => "Analytics",
            "messaging" => "Integration",
            "network" => "Networking",
            _ => "Other",
        };
        let description = if self.category == "Purchase" { "" } else { label.description() };
        let description = format!("{description}{}", self.note);
        let texts: [&str; 24] = [
            &label.account,
            &label.account,
            currency,
            &dates[0],
            &dates[1],
            &dates[2],
            &dates[3],
            self.category,
            "",
            &description,
            self.frequency,
            self.commitment.0,
            self.commitment.1,
            provider,
            provider,
            provider,
            region,
            &label.subject,
            category,
            product.map_or(label.kind, |(_, name)| name),
            label.project.as_deref().unwrap_or_default(),
            label.site_name(),
            self.pricing,
            &self.quantity.map(|(_, unit)| plural(unit)).unwrap_or_default(),
        ];
        let costs = [self.list, self.contracted, self.billed, self.effective].map(Some);
        let numbers = [self.quantity.map(|(quantity, _)| rounded(quantity))].into_iter().chain(costs);
        texts.into_iter().map(Cell::from).chain(numbers.map(|number| number.map(to_float).into())).collect()
    }
}

/// A unit as FOCUS writes it: `GiB-Months`.
fn plural(unit: &str) -> String {
    let (beginning, word) = unit.split_at(unit.rfind(['-', ' ']).map_or(0, |gap| gap + 1));
    match word.split_at_checked(1).filter(|_| word.bytes().all(|letter| letter.is_ascii_lowercase())) {
        Some((first, rest)) => format!("{beginning}{}{}s", first.to_uppercase(), rest.trim_end_matches('s')),
        None => unit.to_owned(),
    }
}

impl Ledger {
    fn usage_rows<'a>(&'a self, id: LineId, priced: &Priced, rows: &mut Vec<Row<'a>>) {
        let (label, Some(list)) = (&self.lines[id].label, priced.list) else { return };
        let usage = |part: Decimal| {
            let share = if list.is_zero() { Decimal::ONE } else { ratio(part, list) };
            Row {
                quantity: Some((priced.quantity.saturating_mul(share), &label.unit)),
                ..Row::new(label, "Usage", "", part)
            }
        };
        let committed = |row: Row<'a>, commitment, effective| Row {
            pricing: "Committed",
            commitment,
            billed: Decimal::ZERO,
            effective,
            ..row
        };
        if label.kind == "credit" {
            return rows.push(Row::new(label, "Credit", "", list));
        }
        if self.pledges.iter().any(|pledge| pledge.line == id) {
            return rows.push(committed(usage(list), (&label.subject, "Unused"), list));
        }
        let mut rest = list;
        for part in &priced.committed {
            let commitment = &self.lines[self.pledges[part.pledge].line].label.subject;
            rows.push(committed(usage(part.list), (commitment, "Used"), part.cost));
            rest -= part.list;
        }
        if priced.committed.is_empty() || !rest.is_zero() {
            let due = rest - priced.negotiated;
            let is_prepaid = self.advances.iter().any(|advance| advance.line == id);
            let billed = if is_prepaid { Decimal::ZERO } else { due };
            rows.push(Row { contracted: due, billed, effective: due, ..usage(rest) });
        }
        let credits = [(": free tier", priced.free), (": sustained-use discount", priced.sustained)];
        let credits = credits.into_iter().filter(|(_, amount)| !amount.is_zero());
        rows.extend(credits.map(|(note, amount)| Row::new(label, "Credit", note, -amount)));
    }

    /// What was paid between two times for commitments and for hardware.
    fn purchase_rows<'a>(&'a self, from: Time, until: Time, rows: &mut Vec<Row<'a>>) {
        let purchase = |line: LineId, note, cost, commitment| {
            let row = Row::new(&self.lines[line].label, "Purchase", note, cost);
            Row {
                effective: Decimal::ZERO,
                quantity: Some((Decimal::ONE, "Units")),
                commitment: (commitment, ""),
                ..row
            }
        };
        let subject = |line: LineId| self.lines[line].label.subject.as_str();
        for pledge in &self.pledges {
            let fee = rounded(pledge.fee.saturating_mul(pledge.hours_within(from, until)));
            let advances = self.advances.iter().filter(|advance| advance.line == pledge.line);
            let due = fee - advances.map(|advance| advance.spread_between(from, until)).sum::<Decimal>();
            rows.extend(
                (due > Decimal::new(1, 8)).then(|| purchase(pledge.line, "commitment", due, subject(pledge.line))),
            );
        }
        for advance in &self.advances {
            let paid = advance.paid_before(until) - advance.paid_before(from);
            let is_pledge = self.pledges.iter().any(|pledge| pledge.line == advance.line);
            let (note, commitment) =
                if is_pledge { ("commitment, upfront", subject(advance.line)) } else { ("purchase", "") };
            let row = Row { frequency: "One-Time", ..purchase(advance.line, note, paid, commitment) };
            rows.extend((!paid.is_zero()).then_some(row));
        }
    }

    fn date(&self, nanos: i64) -> String {
        let start = self.start.unwrap_or(jiff::civil::date(2024, 1, 1).into());
        start.saturating_add(SignedDuration::from_nanos(nanos)).strftime("%FT%TZ").to_string()
    }
}

/// The first rows of a final bill. All of them go to `sink`. What has no price has no row.
pub(crate) fn export(ledger: &Ledger, now: Time, currency: &str, mut sink: Option<&mut Box<dyn RowSink>>) -> Table {
    // A unit would change the heading.
    let columns = TEXTS.map(|name| (name, None)).into_iter().chain(NUMBERS.map(|name| (name, Some(Unit::Count))));
    let mut table = Table::new("focus", "The bill in FOCUS format", Section::Export, &columns.collect::<Vec<_>>());
    for Statement { month, lines } in &ledger.statements {
        let (mut rows, until) = (Vec::new(), month.until.min(now));
        ledger.purchase_rows(month.from, until, &mut rows);
        lines.iter().for_each(|(id, priced)| ledger.usage_rows(*id, priced, &mut rows));
        let [from, until, end] = [month.from, until, month.until].map(|time| time.as_nanos() as i64);
        // Dates have whole seconds, and a period leaves out its end.
        let until = (until.max(from + 1) as u64).next_multiple_of(1_000_000_000) as i64;
        let dates = [end - month.length.as_nanos() as i64, end, from, until].map(|nanos| ledger.date(nanos));
        for row in rows {
            let is_kept = table.rows.len() < MOST_KEPT;
            table.omitted += u64::from(!is_kept);
            if is_kept || sink.is_some() {
                let cells = row.cells(currency, &dates);
                sink.iter_mut().for_each(|sink| sink.row(&table, &cells));
                table.rows.extend(is_kept.then_some(cells));
            }
        }
    }
    table
}
