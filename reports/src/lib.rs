//! Results in; a terminal summary, JSON, CSV tables, plots and an HTML report out. It knows no model by name.

mod explanation;
mod folder;
mod html;
mod map;
mod markdown;
mod perfetto;
mod plot;
mod run;
mod sheets;
mod terminal;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

pub use explanation::{event_log, explanation};
use folder::Folder;
pub use perfetto::perfetto;
use rayon::prelude::*;
use results::{Block, Document, Results, RowSink, Section, Table, count_of};
pub use run::document;
use sheets::Streams;
pub use sheets::table as csv;
pub use terminal::document_summary;

/// The names of the files that every command writes.
const REPORT: &str = "report.html";
const MARKDOWN: &str = "report.md";
const RESULTS: &str = "results.json";

/// Why output could not be written. Whatever was there before is still there.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file is in the way.
    #[error(
        "`{0}` was not written by cirrosim, or has been changed since; move it, or choose another folder with --out"
    )]
    Foreign(PathBuf),
    /// Another run has the folder.
    #[error("another run is writing to `{0}`; choose another folder with --out")]
    Busy(PathBuf),
    /// The system refused.
    #[error("`{0}` cannot be written: {1}")]
    Io(PathBuf, io::Error),
    /// A chart or page could not be made.
    #[error("the report cannot be drawn: {0}")]
    Drawing(String),
}

/// The text of `results.json`.
pub fn json(results: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(results).expect("results hold nothing that JSON cannot") + "\n"
}

/// The answer and the main tables of a run, for a terminal of so many columns, if that is known.
pub fn summary(results: &Results, columns: Option<usize>, in_color: bool) -> String {
    document_summary(&document(results), columns, in_color)
}

/// What a block has become: the path of its files without their extension, and for a chart its picture.
#[derive(Default)]
struct Filed {
    path: String,
    svg: String,
}

/// The rows of a table that a page shows, as people read them, and a note if its CSV file has more.
fn excerpt(table: &Table, document: &Document) -> (Vec<Vec<String>>, Option<String>) {
    let most = if table.section == Section::Study { 60 } else { 25 };
    let rows = table.rows.iter().take(most).map(|row| {
        row.iter().zip(&table.columns).map(|(cell, column)| cell.written(column.unit, document.notation())).collect()
    });
    let (rows, all): (Vec<_>, _) = (rows.collect(), table.rows.len() as u64 + table.omitted);
    let note = (all > rows.len() as u64).then(|| format!("The first {} of {}.", rows.len(), count_of(all, "row")));
    (rows, note)
}

/// The files of one run or study. None appears until [`finish`](Self::finish) has made them all.
pub struct Output {
    folder: Folder,
    streams: Streams,
}

impl Output {
    /// Claims a folder, so that a run does not find out only at its end that it cannot write there.
    pub fn new(path: &Path) -> Result<Output, Error> {
        Ok(Output { folder: Folder::claim(path, &[REPORT, MARKDOWN, RESULTS])?, streams: Streams::default() })
    }

    /// Where a run should send the rows of its long tables. Rows sent to an earlier sink are dropped.
    pub fn row_sink(&mut self) -> Box<dyn RowSink> {
        self.streams = Streams::new(self.folder.staged("tables"));
        Box::new(self.streams.clone())
    }

    /// Adds a file of the caller's own.
    pub fn add_file(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.folder.write(name, bytes)
    }

    /// Writes everything about a run, and returns the path of the report.
    pub fn finish(mut self, results: &Results) -> Result<PathBuf, Error> {
        self.add_file("metrics.csv", &sheets::metrics(results))?;
        self.finish_document(&document(results), &json(results))
    }

    /// Writes a report, its tables and plots, and `json` as `results.json`. It returns the path of the report.
    pub fn finish_document(self, document: &Document, json: &str) -> Result<PathBuf, Error> {
        let Output { folder, streams } = self;
        let (streamed, notation) = (streams.close()?, document.notation());
        // Names that differ only in case are one name to some file systems.
        let mut taken = HashSet::new();
        let mut unique = |stem: String| {
            let mut copies = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}-{copy}") });
            copies.find(|path| taken.insert(path.to_lowercase())).unwrap_or_default()
        };
        let mut path_of = |block: &Block| match block {
            Block::Data(table) if table.section == Section::Study => unique(file_name(&table.name)),
            Block::Table(table) | Block::Data(table) => unique(format!("tables/{}", file_name(&table.name))),
            Block::Chart(chart) => unique(format!("plots/{}", file_name(&chart.name))),
            _ => String::new(),
        };
        let blocks: Vec<(&Block, String)> = document.blocks().map(|block| (block, path_of(block))).collect();
        let palette = plot::Palette::of(document);
        let filed = blocks.into_par_iter().map(|(block, path)| {
            let mut svg = String::new();
            match block {
                Block::Table(table) | Block::Data(table) if !streamed.contains(&table.name) => {
                    folder.write(&format!("{path}.csv"), &sheets::table(table, notation))?;
                }
                Block::Chart(chart) => {
                    let figure = plot::Figure::new(chart, notation, &palette);
                    svg = figure.svg()?.replace(is_barred_from_xml, " ");
                    folder.write(&format!("{path}.svg"), svg.as_bytes())?;
                    folder.write(&format!("{path}.png"), &figure.png()?)?;
                    folder.write(&format!("{path}.csv"), &sheets::chart(chart, notation))?;
                }
                _ => {}
            }
            Ok(Filed { path, svg })
        });
        let filed: Vec<Filed> = filed.collect::<Result<_, Error>>()?;
        folder.write(RESULTS, json.as_bytes())?;
        folder.write(MARKDOWN, markdown::page(document, &filed).as_bytes())?;
        folder.write(REPORT, html::page(document, &filed)?.as_bytes())?;
        Ok(folder.publish()?.join(REPORT))
    }
}

/// A study names its plots after paths that the user wrote.
fn file_name(name: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "-_.".contains(c) { c } else { '-' };
    let name: String = name.chars().map(plain).collect();
    name[..name.floor_char_boundary(200)].to_owned()
}

/// One such character in a label would keep a viewer from opening the picture.
fn is_barred_from_xml(c: char) -> bool {
    (c.is_control() && c != '\n') || c == '\u{fffe}' || c == '\u{ffff}'
}
