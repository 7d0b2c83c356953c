//! CSV files. Numbers are in full and in base units, which the headings name.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use results::{Axis, Cell, Chart, Notation, Results, RowSink, Statement, Table, Unit};

use crate::Error;

struct Sheet<W: Write> {
    writer: csv::Writer<W>,
    text: String,
}

impl<W: Write> Sheet<W> {
    fn new(output: W) -> Self {
        Self { writer: csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(output), text: String::new() }
    }

    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for cell in cells {
            self.text.clear();
            _ = match cell {
                Cell::Number(None) | Cell::Figure { value: None, .. } => Ok(()),
                Cell::Number(Some(number)) | Cell::Figure { value: Some(number), .. } => write!(self.text, "{number}"),
                // A spreadsheet would run this as a formula.
                Cell::Text(text) | Cell::Marked(Statement { text, .. })
                    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) =>
                {
                    write!(self.text, "'{text}")
                }
                Cell::Text(text) | Cell::Marked(Statement { text, .. }) => self.text.write_str(text),
            };
            self.writer.write_field(&self.text)?;
        }
        Ok(self.writer.write_record(None::<&[u8]>)?)
    }
}

fn in_memory(rows: impl IntoIterator<Item = Vec<Cell>>) -> Vec<u8> {
    let mut sheet = Sheet::new(Vec::new());
    rows.into_iter().try_for_each(|row| sheet.row(&row)).expect("the rows of a sheet are equally long");
    sheet.writer.into_inner().expect("memory can be written to")
}

fn unit_name(unit: Unit, currency: &str) -> String {
    unit.name().replace("money", currency)
}

fn heading(label: &str, unit: Option<Unit>, currency: &str) -> Cell {
    match unit {
        None | Some(Unit::Count) => label.into(),
        Some(unit) => format!("{label} ({})", unit_name(unit, currency)).into(),
    }
}

fn headings(table: &Table, currency: &str) -> Vec<Cell> {
    table.columns.iter().map(|column| heading(&column.label, column.unit, currency)).collect()
}

/// A column of figures is followed by their margins if they have any, and by their units if it has none of its own.
pub fn table(table: &Table, notation: Notation) -> Vec<u8> {
    let margin = |cell: &Cell| if let Cell::Figure { margin, .. } = cell { *margin } else { None };
    let unit = |cell: &Cell| if let Cell::Figure { unit, .. } = cell { Some(*unit) } else { None };
    let (mut first, mut extras) = (Vec::new(), Vec::new());
    for (position, column) in table.columns.iter().enumerate() {
        let cells = || table.rows.iter().map(|row| &row[position]);
        let has_margins = cells().any(|cell| margin(cell).is_some());
        let has_units = column.unit.is_none() && cells().any(|cell| unit(cell).is_some());
        first.push(heading(&column.label, column.unit, notation.currency));
        first
            .extend(has_margins.then(|| heading(&format!("{}, margin", column.label), column.unit, notation.currency)));
        first.extend(has_units.then(|| format!("{}, unit", column.label).into()));
        extras.push((has_margins, has_units));
    }
    let widened = |(cell, (has_margins, has_units)): (&Cell, &(bool, bool))| {
        let unit =
            has_units.then(|| unit(cell).map(|unit| unit_name(unit, notation.currency)).unwrap_or_default().into());
        [cell.clone()].into_iter().chain(has_margins.then(|| margin(cell).into())).chain(unit)
    };
    let rows = table.rows.iter().map(|row| row.iter().zip(&extras).flat_map(widened).collect());
    in_memory([first].into_iter().chain(rows))
}

pub fn metrics(results: &Results) -> Vec<u8> {
    let width = if results.intervals.is_empty() { 3 } else { 5 };
    let rows = results.metrics.iter().map(|(path, value)| {
        let unit = results.units.get(path).map(|unit| unit_name(*unit, &results.currency));
        let [low, high] = [0, 1].map(|end| results.intervals.get(path).and_then(|limits| Some((*limits)?[end])).into());
        [path.as_str().into(), (*value).into(), unit.unwrap_or_default().into(), low, high]
    });
    let headings = ["Metric", "Value", "Unit", "Low", "High"].map(Cell::from);
    in_memory([headings].into_iter().chain(rows).map(|row| row[..width].to_vec()))
}

pub fn chart(chart: &Chart, notation: Notation) -> Vec<u8> {
    let (mut first, positions): (Vec<Cell>, Vec<Vec<Cell>>) = match &chart.axis {
        Axis::Time(edges) => {
            let date = |seconds: f64| {
                // There are no dates after the year 9999.
                let date = notation.date(seconds).map(|date| date.strftime("%F %T%.f").to_string());
                notation.start.map(|_| date.unwrap_or_default().into())
            };
            let labels = ["From (s)", "Until (s)"].into_iter().chain(notation.start.map(|_| "From (date)"));
            let windows = edges
                .windows(2)
                .map(|edges| [edges[0].into(), edges[1].into()].into_iter().chain(date(edges[0])).collect());
            (labels.map(Cell::from).collect(), windows.collect())
        }
        Axis::Percentile(shares) => {
            (vec!["Percentile (share)".into()], shares.iter().map(|share| vec![(*share).into()]).collect())
        }
        Axis::Graph { nodes, edges } => {
            let ends = edges.iter().map(|edge| edge.map(|end| nodes[end].label.as_str().into()).to_vec());
            (vec!["One end".into(), "Other end".into()], ends.collect())
        }
        Axis::Numbers { quantity, unit, values, names } => {
            let name = |position: usize| names.get(position).map(|name| Cell::from(name.as_str()));
            let rows =
                values.iter().enumerate().map(|(at, value)| name(at).into_iter().chain([(*value).into()]).collect());
            let headings =
                name(0).map(|_| "Name".into()).into_iter().chain([heading(quantity, Some(*unit), notation.currency)]);
            (headings.collect(), rows.collect())
        }
        Axis::Steps { quantity, labels } => {
            (vec![quantity.as_str().into()], labels.iter().map(|label| vec![label.as_str().into()]).collect())
        }
        Axis::Gantt { rows, bars } => {
            let cells = |bar: &results::Bar| {
                vec![rows[bar.row].as_str().into(), bar.from.into(), if bar.is_critical { "yes" } else { "no" }.into()]
            };
            (["Name", "From (s)", "Critical"].map(Cell::from).to_vec(), bars.iter().map(cells).collect())
        }
        Axis::Category(labels) => {
            (vec!["Name".into()], labels.iter().map(|label| vec![label.as_str().into()]).collect())
        }
    };
    first.extend(chart.series.iter().map(|series| heading(&series.label, Some(chart.unit), notation.currency)));
    let rows = positions.into_iter().enumerate().map(|(position, mut row)| {
        row.extend(chart.series.iter().map(|series| Cell::from(series.values[position])));
        row
    });
    in_memory([first].into_iter().chain(rows))
}

/// Tables that are written while the run goes on. Its clones are the same tables.
#[derive(Clone, Default)]
pub struct Streams(Arc<Mutex<OpenSheets>>);

#[derive(Default)]
struct OpenSheets {
    folder: PathBuf,
    sheets: BTreeMap<String, Sheet<File>>,
    /// The first thing that went wrong. Nothing is written after it.
    error: Option<io::Error>,
}

impl Streams {
    pub fn new(folder: PathBuf) -> Streams {
        Streams(Arc::new(Mutex::new(OpenSheets { folder, ..OpenSheets::default() })))
    }

    /// Finishes the files, and returns the names of their tables.
    pub fn close(self) -> Result<Vec<String>, Error> {
        let OpenSheets { folder, mut sheets, error } =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        crate::folder::at(
            &folder,
            error.map_or_else(|| sheets.values_mut().try_for_each(|sheet| sheet.writer.flush()), Err),
        )?;
        Ok(sheets.into_keys().collect())
    }
}

impl OpenSheets {
    fn row(&mut self, table: &Table, cells: &[Cell]) -> io::Result<()> {
        if let Some(sheet) = self.sheets.get_mut(&table.name) {
            return sheet.row(cells);
        }
        fs::create_dir_all(&self.folder)?;
        let mut sheet = Sheet::new(File::create(self.folder.join(format!("{}.csv", table.name)))?);
        sheet.row(&headings(table, "money"))?;
        self.sheets.entry(table.name.clone()).or_insert(sheet).row(cells)
    }
}

impl RowSink for Streams {
    fn row(&mut self, table: &Table, cells: &[Cell]) {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if open.error.is_none() {
            open.error = open.row(table, cells).err();
        }
    }
}
