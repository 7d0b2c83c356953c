//! Finding every mistake at once.
//!
//! Serde stops at the first. So each is recorded, the tree is mended just enough to get past it, and it is read again.
//! What then goes wrong only because of a mend is kept quiet.

use models::language::{nearest, suggestion};
use models::{Key, Problem};
use serde::de::DeserializeOwned;

use crate::layers::Document;
use crate::limits::MOST_MISTAKES;
use crate::reader::{Kind, Mistake};
use crate::tree::{Node, Place, Value};
use crate::{Diagnostic, Diagnostics, schema};

/// What other tools call things, and the key for each here.
const SYNONYMS: [(&[&str], &str); 5] = [
    (&["cpu", "cpus", "vcpu", "vcpus"], "cores"),
    (&["ram", "mem"], "memory"),
    (&["replicas", "instances", "number"], "count"),
    (&["workers"], "concurrency"),
    (&["cost"], "price"),
];

/// The mistakes found so far, and the settings that no longer say what the user wrote.
#[derive(Default)]
pub struct Damage {
    found: Vec<(Place, Diagnostic)>,
    mended: Vec<Key>,
}

/// Reads a document as far as it can be mended.
pub fn read_all<T: DeserializeOwned>(document: &mut Document, damage: &mut Damage) -> Option<T> {
    while damage.mended.len() < 2 * MOST_MISTAKES {
        match T::deserialize(&document.root) {
            Ok(value) => return Some(value),
            Err(mistake) => damage.mend(document, mistake)?,
        }
    }
    None
}

impl Damage {
    pub fn is_empty(&self) -> bool {
        self.mended.is_empty()
    }

    /// Records a mistake in the setting at `key`, unless an earlier mend in it or around it may be the cause.
    pub fn record(&mut self, document: &Document, key: Key, place: &Place, text: String) {
        if self.found.len() < MOST_MISTAKES
            && !self.mended.iter().any(|mended| mended.0.starts_with(&key.0) || key.0.starts_with(&mended.0))
        {
            let diagnostic =
                Diagnostic::from(Problem::new(&key, text)).at(&document.sources[place.source], &place.span);
            self.found.push((place.clone(), diagnostic));
        }
        self.mended.push(key);
    }

    fn mend(&mut self, document: &mut Document, mistake: Mistake) -> Option<()> {
        let key = Key(mistake.path);
        let node = document.root.nearest(&key.0).0;
        match mistake.kind {
            Kind::Value(mut text) => {
                if (1..=2).contains(&key.0.len()) && text.starts_with("expected a table") && key.0[0] != "objectives" {
                    text += &format!("\neach of these is a table with a name of your choice: [{}.NAME]", key.0[0]);
                }
                let place = document.place_of(&key).cloned().unwrap_or_default();
                self.record(document, key.clone(), &place, text);
                let node = document.root.get_mut(&key.0)?;
                (!matches!(std::mem::take(&mut node.value), Value::Blank)).then_some(())
            }
            Kind::MissingKey(name) => {
                let (place, help) = (node.key_place.clone(), schema::example_of(name));
                let help = help.map(|example| format!("\nadd it, such as {name} = {example}"));
                self.record(
                    document,
                    key.at(name),
                    &place,
                    format!("`{key}` needs `{name}`{}", help.unwrap_or_default()),
                );
                document.root.get_mut(&key.0)?.table_mut()?.insert(name.to_owned(), Node::new(Value::Blank, place));
                Some(())
            }
            Kind::UnknownKey { name, known } => {
                let top_keys = schema::top_keys();
                let known =
                    if key.0.is_empty() { top_keys.iter().map(String::as_str).collect() } else { known.to_vec() };
                let synonym =
                    SYNONYMS.iter().find(|(words, own)| words.contains(&name.as_str()) && known.contains(own));
                let guess = synonym.map(|(_, own)| *own).or_else(|| nearest(&name, known.iter().copied()));
                let stray = node.child(&name)?;
                let help = if top_keys.contains(&name) && stray.table().is_none() {
                    Some(format!("`{name}` belongs at the top of the file, above the first [table]"))
                } else {
                    suggestion(guess.unwrap_or(&name), known.iter().copied())
                };
                let text = format!(
                    "there is no key `{name}` here{}",
                    help.map(|help| format!("\n{help}")).unwrap_or_default()
                );
                self.record(document, key.at(&name), &stray.key_place, text);
                if top_keys.contains(&name) {
                    self.mended.push(Key::top(&name));
                }
                let table = document.root.get_mut(&key.0)?;
                let stray = table.take(&name)?;
                // Mistakes inside a whole misnamed kind are real, so those are not kept quiet.
                let is_kind = key.0.is_empty() && stray.table().is_some();
                match guess.map(|guess| (guess, table.child_mut(guess))) {
                    Some((_, Some(others))) if is_kind => others.overlay(stray),
                    Some((guess, None)) => {
                        self.mended.extend((!is_kind).then(|| key.at(guess)));
                        table.table_mut()?.insert(guess.to_owned(), stray);
                    }
                    _ => {}
                }
                Some(())
            }
        }
    }

    /// Whether a problem of meaning may be nothing but the result of a mend.
    fn may_explain(&self, problem: &Problem) -> bool {
        let text = format!("{} {}", problem.message, problem.help.as_deref().unwrap_or_default());
        self.mended.iter().any(|Key(mended)| {
            let Some((name, table)) = mended.split_last() else { return true };
            problem.key.0.starts_with(mended)
                || (problem.key.0.starts_with(table) && text.contains(&format!("`{name}`")))
                || problem
                    .depends_on
                    .as_ref()
                    .is_some_and(|other| mended.starts_with(&other.0) || other.0.starts_with(mended))
        })
    }

    /// These mistakes and the given ones, in the order written.
    pub fn explain(mut self, document: &Document, mut problems: Vec<Problem>) -> Diagnostics {
        problems.retain(|problem| !self.may_explain(problem));
        for problem in problems.into_iter().take(MOST_MISTAKES) {
            let place = document.place_of(&problem.key);
            let diagnostic = match (Diagnostic::from(problem), place) {
                (in_data, _) if in_data.file.is_some() => in_data,
                (diagnostic, Some(place)) => diagnostic.at(&document.sources[place.source], &place.span),
                (diagnostic, None) => diagnostic.in_file(&document.sources[0]),
            };
            self.found.push((place.cloned().unwrap_or_default(), diagnostic));
        }
        self.found.sort_by_key(|(place, _)| (place.source, place.span.start));
        self.found.dedup_by(|a, b| a.0 == b.0 && a.1.message == b.1.message);
        let mut all: Vec<Diagnostic> = self.found.into_iter().map(|(_, diagnostic)| diagnostic).collect();
        if all.len() >= MOST_MISTAKES {
            all.truncate(MOST_MISTAKES);
            all.push(Diagnostic::new(format!("stopped after {MOST_MISTAKES} mistakes")));
        }
        Diagnostics(all)
    }
}
