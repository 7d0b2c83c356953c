//! Building a world: where a setting is, what is wrong with it, and what its names refer to.

use std::fmt;
use std::path::PathBuf;

use sim_core::Time;

use crate::Scenario;
use crate::inputs::Inputs;
use crate::language::{Currency, Named, Names, OrList, Span, suggestion};
use crate::policies::Library;

/// The path of a setting, such as `service.web.steps.0.cpu`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Vec<String>);

impl Key {
    /// The path of a table at the top of a scenario.
    pub fn of(kind: &str, name: &str) -> Key {
        Key(vec![kind.to_owned(), name.to_owned()])
    }

    /// The path of a key at the top of a scenario.
    pub fn top(name: &str) -> Key {
        Key(vec![name.to_owned()])
    }

    /// The path of something in this table or list.
    pub fn at(&self, part: impl ToString) -> Key {
        Key(self.0.iter().cloned().chain([part.to_string()]).collect())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

/// A mistake in a scenario or in a file that it names.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The setting that is wrong, or that names the file that is.
    pub key: Key,
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// The line that is wrong, if it is in a file of data.
    pub excerpt: Option<Box<Excerpt>>,
    /// Another table that the judgment rests on. If that could not be read, this may be no mistake at all.
    pub depends_on: Option<Box<Key>>,
}

/// A line of a file of data.
#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    /// The file.
    pub file: PathBuf,
    /// The line's number, from 1.
    pub line: u64,
    /// What the line holds.
    pub text: String,
}

impl Problem {
    /// `text` states the cause, and after a line break the fix, if there is one.
    pub fn new(key: &Key, text: impl AsRef<str>) -> Problem {
        let text = text.as_ref();
        let (message, help) = text.split_once('\n').map_or((text, None), |(message, help)| (message, Some(help)));
        let (message, help) = (message.to_owned(), help.map(str::to_owned));
        Problem { key: key.clone(), message, help, excerpt: None, depends_on: None }
    }

    pub(crate) fn depending_on(self, key: Key) -> Problem {
        Problem { depends_on: Some(Box::new(key)), ..self }
    }
}

/// What models have to hand while they build.
pub(crate) struct Setup<'a> {
    pub scenario: &'a Scenario,
    pub inputs: &'a dyn Inputs,
    pub library: &'a dyn Library,
    pub problems: Vec<Problem>,
    /// The currency, and the first setting that used it.
    pub currency: Option<(Currency, Key)>,
}

/// Things that can be looked up by name.
pub(crate) trait Directory {
    fn position(&self, name: &str) -> Option<usize>;
    fn names(&self) -> Vec<&str>;
}

impl<T> Directory for Named<T> {
    fn position(&self, name: &str) -> Option<usize> {
        self.get_index_of(name)
    }

    fn names(&self) -> Vec<&str> {
        self.keys().map(String::as_str).collect()
    }
}

impl Directory for indexmap::IndexSet<String> {
    fn position(&self, name: &str) -> Option<usize> {
        self.get_index_of(name)
    }

    fn names(&self) -> Vec<&str> {
        self.iter().map(String::as_str).collect()
    }
}

impl Directory for Vec<String> {
    fn position(&self, name: &str) -> Option<usize> {
        self.iter().position(|own| own == name)
    }

    fn names(&self) -> Vec<&str> {
        self.iter().map(String::as_str).collect()
    }
}

/// Where a thing called `name` or `kind.name` is among those of its kind. Unlike [`Setup::find`], it reports nothing.
pub(crate) fn position_in(directory: &dyn Directory, kind: &str, name: &str) -> Option<usize> {
    directory.position(name.strip_prefix(kind).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name))
}

impl Setup<'_> {
    /// Reports a mistake. `text` is as for [`Problem::new`].
    pub fn refuse(&mut self, key: &Key, text: impl AsRef<str>) {
        self.problems.push(Problem::new(key, text));
    }

    /// Refuses each of some keys that is stated, since they are only for another `purpose`.
    pub fn refuse_stated(&mut self, key: &Key, stated: &[(&str, bool)], purpose: &str) {
        for (name, _) in stated.iter().filter(|(_, is_stated)| *is_stated) {
            self.refuse(&key.at(name), format!("`{name}` is for {purpose}\nremove it"));
        }
    }

    /// The value, or `None` once its mistake is reported.
    pub fn accept<T>(&mut self, key: &Key, result: Result<T, impl AsRef<str>>) -> Option<T> {
        result.map_err(|text| self.refuse(key, text)).ok()
    }

    /// Names become parts of paths and of file names, so they are kept plain.
    pub fn check_name(&mut self, key: &Key, name: &str) {
        let plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || name.chars().count() > 60 || !name.chars().all(plain) {
            self.refuse(key, format!("{name:?} cannot be a name\nuse up to 60 letters, digits, `-` and `_`"));
        }
    }

    /// A whole number from `least` to `most`, or the nearest such once the mistake is reported.
    pub fn within(&mut self, key: &Key, value: u32, least: u32, most: u32) -> u32 {
        if !(least..=most).contains(&value) {
            self.refuse(key, format!("this must be from {least} to {most}"));
        }
        value.clamp(least, most)
    }

    /// Checks that a time is not zero.
    pub fn lasting(&mut self, key: &Key, span: Option<Span>) -> Option<sim_core::Duration> {
        if span == Some(Span::default()) {
            self.refuse(key, "this must be longer than zero");
        }
        span.filter(|span| *span != Span::default()).map(|span| span.0)
    }

    /// The `from` and `until` of the table at `key`.
    pub fn period(&mut self, key: &Key, from: Option<Span>, until: Option<Span>) -> (Time, Time) {
        let period = (from.map_or(Time::ZERO, Span::time), until.map_or(Time::NEVER, Span::time));
        if period.1 <= period.0 {
            self.refuse(&key.at("until"), "`until` must be after `from`\nboth count from the start of the run");
        }
        period
    }

    /// Checks that at most one of some keys is stated.
    pub fn at_most_one(&mut self, key: &Key, stated: &[(&str, bool)]) {
        let mut names = stated.iter().filter(|(_, is_stated)| *is_stated).map(|(name, _)| name);
        if let (Some(first), Some(second)) = (names.next(), names.next()) {
            self.refuse(&key.at(second), format!("`{first}` and `{second}` do not go together\nremove one of them"));
        }
    }

    /// Checks that all money is in one currency.
    pub fn use_currency(&mut self, key: &Key, currency: Currency) {
        let (first, first_key) = self.currency.get_or_insert_with(|| (currency, key.clone())).clone();
        if first != currency {
            self.refuse(key, format!("this is in {currency}, but `{first_key}` is in {first}\nuse one currency"));
        }
    }

    /// Which of `kinds` has a thing called `name` or `kind.name`, and the thing's position there.
    pub fn find(&mut self, key: &Key, name: &str, kinds: &[(&str, &dyn Directory)]) -> Option<(usize, usize)> {
        let found: Vec<(usize, usize)> = (kinds.iter().enumerate())
            .filter_map(|(which, (kind, directory))| Some((which, position_in(*directory, kind, name)?)))
            .collect();
        let text = match found[..] {
            [only] => return Some(only),
            // Looking for a likely name is slow, and only the first mistakes are shown.
            [] if self.problems.len() >= 200 => format!("there is nothing called `{name}`"),
            [] => {
                let wanted = results::list_of(kinds.iter().map(|(kind, _)| kind), "or");
                let names: Vec<&str> = kinds.iter().flat_map(|(_, directory)| directory.names()).collect();
                let other = self.scenario.tables().find(|(_, other)| *other == name);
                let help = other.map(|(kind, _)| format!("`{name}` is the name of [{kind}.{name}]"));
                let help = help.or_else(|| suggestion(name, names.iter().copied()));
                format!("there is no {wanted} called `{name}`\n{}", help.unwrap_or("there are none so far".into()))
            }
            _ => {
                let qualified = found.iter().map(|(which, _)| format!("`{}.{name}`", kinds[*which].0));
                format!("`{name}` fits more than one thing\nwrite {}", results::list_of(qualified, "or"))
            }
        };
        self.refuse(key, text);
        None
    }

    /// The positions of some things of one kind, of which there must be at least one, each named once.
    pub fn find_all(&mut self, key: &Key, names: &Names, kind: &str, directory: &dyn Directory) -> Vec<usize> {
        if names.as_slice().is_empty() {
            self.refuse(key, "this list is empty");
        }
        let mut positions = Vec::new();
        for (index, name) in names.as_slice().iter().enumerate() {
            let key = if matches!(names, OrList::One(_)) { key.clone() } else { key.at(index) };
            match self.find(&key, name, &[(kind, directory)]) {
                Some((_, position)) if positions.contains(&position) => {
                    self.refuse(&key, format!("`{name}` is listed twice"))
                }
                found => positions.extend(found.map(|(_, position)| position)),
            }
        }
        positions
    }
}
