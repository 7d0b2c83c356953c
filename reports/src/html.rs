//! A report as one page that opens offline and prints well.

use askama::Template;
use results::{Block, Cell, Document, Table, Tone};

use crate::{Error, Filed, excerpt, map};

/// A longer text may wrap in its cell.
const LONGEST_LABEL: usize = 30;
/// A longer table may be split between printed pages.
const MOST_ROWS_TOGETHER: usize = 14;
/// A table with more is printed smaller.
const MOST_COLUMNS_AT_EASE: usize = 10;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    document: &'a Document,
    /// Headings, and what stands under them.
    parts: Vec<(&'a str, Vec<(&'a Block, &'a Filed)>)>,
}

struct Shown {
    headings: Vec<ShownCell>,
    rows: Vec<Vec<ShownCell>>,
    note: Option<String>,
}

struct ShownCell {
    text: String,
    class: &'static str,
    badge: Option<Tone>,
}

/// `filed` has an entry for each block.
pub fn page(document: &Document, filed: &[Filed]) -> Result<String, Error> {
    let mut filed = filed.iter();
    let parts = document.parts.iter().filter(|part| !part.blocks.is_empty());
    let parts = parts.map(|part| (part.heading.as_str(), part.blocks.iter().zip(&mut filed).collect())).collect();
    Page { document, parts }.render().map_err(|error| Error::Drawing(error.to_string()))
}

impl Page<'_> {
    fn class(&self, tone: &Tone) -> &'static str {
        match tone {
            Tone::Good => "good",
            Tone::Neutral => "neutral",
            Tone::Warning => "warning",
            Tone::Bad => "bad",
        }
    }

    /// The pieces of a sentence. Every second one was between backticks.
    fn spans<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let are_paired = text.matches('`').count().is_multiple_of(2);
        if are_paired { text.split('`').collect() } else { vec![text] }
    }

    /// The pieces of a path, between which a line may break.
    fn pieces<'t>(&self, path: &'t str) -> Vec<&'t str> {
        path.split_inclusive(['.', '_']).collect()
    }

    /// A column that is blank in every row is left out.
    fn shown(&self, table: &Table) -> Shown {
        let (written, note) = excerpt(table, self.document);
        let is_filled = |at: &usize| written.is_empty() || written.iter().any(|row| !row[*at].is_empty());
        let columns: Vec<(usize, &'static str)> = (0..table.columns.len())
            .filter(is_filled)
            .map(|at| (at, if table.is_numeric(at) { "number" } else { "" }))
            .collect();
        let cell = |text: &str, cell: &Cell, class: &'static str| ShownCell {
            class: if class.is_empty() && text.chars().count() > LONGEST_LABEL { "prose" } else { class },
            badge: if let Cell::Marked(statement) = cell { Some(statement.tone) } else { None },
            // A number keeps its unit, and only its margin may go to a second line.
            text: if class == "number" {
                text.replace(' ', "\u{a0}").replace("\u{a0}±", " ±")
            } else {
                text.to_owned()
            },
        };
        let rows = written
            .iter()
            .zip(&table.rows)
            .map(|(texts, cells)| columns.iter().map(|&(at, class)| cell(&texts[at], &cells[at], class)).collect());
        let headings =
            columns.iter().map(|&(at, class)| ShownCell { text: table.columns[at].label.clone(), class, badge: None });
        Shown { headings: headings.collect(), rows: rows.collect(), note }
    }
}
