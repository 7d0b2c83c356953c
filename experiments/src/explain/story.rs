//! What happened to something, and why.

use models::Log;
use results::{Block, Document, Entry, Notation, Reason, Tone};

use super::{Explanation, how_to_go_on};

pub fn add(document: &mut Document, Explanation { results, journal, problems, watch, .. }: &Explanation) {
    let notation = results.notation();
    if let ([], [name]) = (&journal.entries[..], &watch.about[..]) {
        document.summary.push(Tone::Warning.says(format!("{name} never started. This is what became of its like.")));
    }
    let is_bill = watch.logs == [Log::Bill];
    if is_bill {
        document
            .summary
            .extend(results.summary.iter().filter(|statement| statement.text.starts_with("It cost")).cloned());
    }
    let tell = |entries: &[Entry]| -> Vec<Block> {
        entries.iter().flat_map(|entry| blocks(entry, notation, is_bill)).collect()
    };
    document.add("What went wrong first", tell(problems));
    let more = match is_bill {
        true => {
            journal.cut.map(|_| "These are the dearest lines. Name a part of the bill, or raise --limit.".to_owned())
        }
        false => how_to_go_on(journal, notation),
    };
    let heading = if is_bill { "Lines of the bill" } else { "What happened" };
    document.add(heading, tell(&journal.entries).into_iter().chain(more.map(Block::Note)));
}

fn blocks(entry: &Entry, notation: Notation, is_timeless: bool) -> impl Iterator<Item = Block> {
    let when = if is_timeless { String::new() } else { format!("{}  ", notation.clock(entry.time)) };
    let tone = if entry.is_problem { Tone::Warning } else { Tone::Neutral };
    let reasons = entry.reasons.iter().cloned().map(|reason| match reason {
        Reason::Text(text) => Block::Text(text),
        Reason::Table(table) => Block::Table(table),
    });
    [Block::Statements(vec![tone.says(when + entry.sentence().as_str())])].into_iter().chain(reasons)
}
