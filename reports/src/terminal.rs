//! A summary that fits one screen.

use results::{Block, Column, Document, Notation, Statement, Table, Tone};
use textwrap::core::display_width;

/// Lines are as long as the terminal allows, within these limits.
pub(crate) const WIDTHS: (usize, usize) = (40, 100);
/// Tables are cut, or left out, to keep within this many lines.
const HEIGHT: usize = 34;
const MOST_STATEMENTS: usize = 8;
const MOST_ROWS: usize = 8;

/// The answer and the main tables, for a terminal of so many columns, if that is known.
pub fn document_summary(document: &Document, columns: Option<usize>, in_color: bool) -> String {
    let width = columns.unwrap_or(usize::MAX).clamp(WIDTHS.0, WIDTHS.1);
    let paint = |code: &str, text: &str| if in_color { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() };
    let mut lines = vec![
        paint("1", &textwrap::fill(&plain(&document.title), width)),
        paint("2", &textwrap::fill(&plain(&document.subtitle), width)),
        String::new(),
    ];
    let statements = foremost(document);
    for statement in &statements {
        let (code, sign) = match statement.tone {
            Tone::Good => ("32", "✓"),
            Tone::Neutral => ("2", "·"),
            Tone::Warning => ("33", "!"),
            Tone::Bad => ("31", "✗"),
        };
        let indent = format!("{} ", paint(code, sign));
        let options = textwrap::Options::new(width)
            .initial_indent(&indent)
            .subsequent_indent("  ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        lines.extend(textwrap::wrap(&plain(&statement.text), options).into_iter().map(String::from));
    }
    if statements.len() < document.summary.len() {
        lines.push(format!("  … and {} more in the report", document.summary.len() - statements.len()));
    }
    let tables = document.blocks().filter_map(|block| if let Block::Table(table) = block { Some(table) } else { None });
    let tables: Vec<&Table> = tables.filter(|table| table.brief).collect();
    for table in &tables {
        // The tables of a run name their subjects in their first heading.
        let is_titled = table.section == results::Section::Study && tables.len() > 1 && !table.title.is_empty();
        let most = if table.section == results::Section::Study { 2 * MOST_ROWS } else { MOST_ROWS };
        let room = HEIGHT.saturating_sub(lines.len() + 3 + usize::from(is_titled)).min(most).min(table.rows.len());
        if room == 0 {
            continue;
        }
        let mut rows = aligned(table, room, width, document.notation()).into_iter();
        lines.push(String::new());
        lines.extend(is_titled.then(|| paint("2", &plain(&table.title))));
        lines.push(paint("1", &rows.next().unwrap_or_default()));
        lines.extend(rows);
        if room < table.rows.len() {
            lines.push(paint("2", &format!("… and {} more", table.rows.len() - room)));
        }
    }
    lines.join("\n") + "\n"
}

/// The statements that there is room for, in their order. The first is the verdict and the last says what ran out.
/// Those stay, and so does the one that quotes the last highlight, which is the cost.
fn foremost(document: &Document) -> Vec<&Statement> {
    let all = &document.summary;
    let quoting = |(_, figure): &(String, String)| all.iter().rposition(|statement| statement.text.contains(figure));
    let quotes: Vec<Option<usize>> = document.highlights.iter().map(quoting).collect();
    let mut positions: Vec<usize> = (0..all.len()).collect();
    positions.sort_by_key(|position| match all[*position].tone {
        _ if [0, all.len() - 1].contains(position) || quotes.last() == Some(&Some(*position)) => 0,
        Tone::Bad => 1,
        Tone::Warning => 2,
        _ if quotes.contains(&Some(*position)) => 3,
        _ => 4,
    });
    positions.truncate(MOST_STATEMENTS);
    positions.sort_unstable();
    positions.into_iter().map(|position| &all[position]).collect()
}

/// Users' text must not be able to command the terminal.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The headings and the first `count` rows, in as many columns as fit.
pub(crate) fn aligned(table: &Table, count: usize, width: usize, notation: Notation) -> Vec<String> {
    let padded = |(position, column): (usize, &Column)| -> Vec<String> {
        let cells = table.rows[..count].iter().map(|row| plain(&row[position].written(column.unit, notation)));
        let cells: Vec<String> = [plain(&column.label)].into_iter().chain(cells).collect();
        let width = cells.iter().map(|cell| display_width(cell)).max().unwrap_or(0);
        let is_numeric = table.is_numeric(position);
        let pad = |cell: &String| {
            let padding = " ".repeat(width - display_width(cell));
            if is_numeric { padding + cell } else { format!("{cell}{padding}") }
        };
        cells.iter().map(pad).collect()
    };
    let mut columns: Vec<Vec<String>> = table.columns.iter().enumerate().map(padded).collect();
    let line = |columns: &[Vec<String>], row: usize| {
        columns.iter().map(|cells| cells[row].as_str()).collect::<Vec<_>>().join("  ")
    };
    while columns.len() > 2 && display_width(&line(&columns, 0)) > width {
        // A column that is the same in every row says least.
        let is_uniform = |cells: &Vec<String>| count > 1 && cells[2..].iter().all(|cell| *cell == cells[1]);
        let dullest = (1..columns.len()).find(|position| is_uniform(&columns[*position]));
        columns.remove(dullest.unwrap_or(columns.len() - 1));
    }
    (0..=count).map(|row| line(&columns, row).trim_end().to_owned()).collect()
}
