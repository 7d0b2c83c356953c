//! Explanations and the event log, for a terminal. Unlike a summary, they are not cut to one screen.

use results::{Block, Document, Entry, Notation, Reason, Statement, Table, Tone};

use crate::terminal::{WIDTHS, aligned, plain};

const INDENT: &str = "    ";

/// Lines of text for a terminal.
struct Sheet<'a> {
    text: String,
    width: usize,
    in_color: bool,
    notation: Notation<'a>,
}

impl<'a> Sheet<'a> {
    fn new(notation: Notation<'a>, columns: Option<usize>, in_color: bool) -> Self {
        Sheet {
            text: String::new(),
            width: columns.unwrap_or(usize::MAX).clamp(WIDTHS.0, WIDTHS.1),
            in_color,
            notation,
        }
    }

    /// `style` is an ANSI code, or empty.
    fn line(&mut self, style: &str, text: &str) {
        match self.in_color && !style.is_empty() {
            true => self.text += &format!("\x1b[{style}m{text}\x1b[0m\n"),
            false => self.text.extend([text, "\n"]),
        }
    }

    fn paragraph(&mut self, style: &str, [first, rest]: [&str; 2], text: &str) {
        let options = textwrap::Options::new(self.width)
            .initial_indent(first)
            .subsequent_indent(rest)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&plain(text), options).iter().for_each(|line| self.line(style, line));
    }

    fn statement(&mut self, statement: &Statement) {
        let (style, sign) = if statement.tone == Tone::Warning { ("33", "! ") } else { ("", "· ") };
        self.paragraph(style, [sign, "  "], &statement.text);
    }

    fn table(&mut self, indent: &str, table: &Table) {
        if !table.title.is_empty() {
            self.line("", "");
            self.paragraph("2", [indent; 2], &format!("{}:", table.title));
        }
        for (position, row) in aligned(table, table.rows.len(), usize::MAX, self.notation).iter().enumerate() {
            self.line(if position == 0 { "1" } else { "" }, &format!("{indent}{row}"));
        }
        if table.omitted > 0 {
            self.line("2", &format!("{indent}… and {} more", Notation::number(table.omitted as f64, 1)));
        }
    }
}

/// All the sentences and tables of a document. What follows a statement is indented under it.
pub fn explanation(document: &Document, columns: Option<usize>, in_color: bool) -> String {
    let mut sheet = Sheet::new(document.notation(), columns, in_color);
    sheet.paragraph("1", [""; 2], &document.title);
    sheet.paragraph("2", [""; 2], &document.subtitle);
    if !document.summary.is_empty() {
        sheet.line("", "");
        document.summary.iter().for_each(|statement| sheet.statement(statement));
    }
    for part in document.parts.iter().filter(|part| !part.blocks.is_empty()) {
        sheet.line("", "");
        sheet.line("1;4", &plain(&part.heading));
        let (mut indent, mut follows_table) = ("", false);
        for block in &part.blocks {
            match block {
                Block::Statements(statements) => {
                    sheet.text.extend(follows_table.then_some("\n"));
                    statements.iter().for_each(|statement| sheet.statement(statement));
                    indent = INDENT;
                }
                Block::Text(text) => sheet.paragraph("", [indent; 2], text),
                Block::Note(text) => {
                    sheet.line("", "");
                    sheet.paragraph("2", [""; 2], text);
                }
                Block::Table(table) => sheet.table(indent, table),
                _ => {}
            }
            follows_table = matches!(block, Block::Table(_));
        }
    }
    sheet.text
}

/// A line for each entry, which is never wrapped, so that it can be searched. Its reasons follow it.
pub fn event_log(entries: &[Entry], notation: Notation, columns: Option<usize>, in_color: bool) -> String {
    let mut sheet = Sheet::new(notation, columns, in_color);
    for entry in entries {
        let (style, sign) = if entry.is_problem { ("33", '!') } else { ("", ' ') };
        let (time, log) = (notation.clock(entry.time), &entry.log);
        sheet.line(style, &format!("{time}  {log:8} {sign} {}", plain(&entry.sentence())));
        for reason in &entry.reasons {
            match reason {
                Reason::Text(text) => sheet.paragraph("2", [INDENT; 2], text),
                Reason::Table(table) => sheet.table(INDENT, table),
            }
        }
        sheet.text.extend(matches!(entry.reasons.last(), Some(Reason::Table(_))).then_some("\n"));
    }
    sheet.text
}
