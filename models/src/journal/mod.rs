//! What happens to whom, written down only in a run that is watched.
//!
//! A model writes to it with one call, whose closure runs only if its log is watched:
//!
//! ```text
//! note(world, Log::Jobs, |world| Note::of(path, name, format!("started on {vm}")).on(vm).enters("running"));
//! ```
//!
//! The closure can only read the world, so watching changes no result.

#[cfg(test)]
mod tests;
mod watch;

use indexmap::IndexMap;
use results::{Cast, Entry, Notation, Reason, Results, Tone, Unit};
use sim_core::{Duration, Time};
pub use watch::{Log, Pick, Watch};

use crate::world::World;

#[derive(Default)]
pub(crate) struct Journal {
    /// A bit for each log that is being written.
    open: u16,
    pub watch: Option<Watch>,
    kept: results::Journal,
    /// By owner and subject.
    earlier: IndexMap<(String, String), Entry>,
    cast: IndexMap<String, [String; 2]>,
}

/// An entry in the making.
pub(crate) struct Note {
    entry: Entry,
    /// Other names by which it is found.
    tags: Vec<String>,
}

impl Note {
    /// `owner` is the path of a table, `subject` the name of one of its things, and `text` the rest of the sentence.
    pub fn of(owner: &str, subject: impl Into<String>, text: impl Into<String>) -> Note {
        let entry = Entry { owner: owner.to_owned(), subject: subject.into(), text: text.into(), ..Entry::default() };
        Note { entry, tags: Vec::new() }
    }

    /// About a table as a whole.
    pub fn about(owner: &str, text: impl Into<String>) -> Note {
        Note::of(owner, owner, text)
    }

    /// Names the machine, so that the entry is found by that name too.
    pub fn on(self, place: impl Into<Option<String>>) -> Note {
        Note { entry: Entry { place: place.into(), ..self.entry }, ..self }
    }

    /// Gives more names by which the entry is found.
    pub fn tagged(self, tags: impl IntoIterator<Item = String>) -> Note {
        Note { tags: tags.into_iter().collect(), ..self }
    }

    /// Says whether something went wrong, or had to do without.
    pub fn warns(self, is_problem: bool) -> Note {
        Note { entry: Entry { is_problem, ..self.entry }, ..self }
    }

    /// Begins a state of the subject, such as "running", which a trace draws as a bar.
    pub fn enters(self, state: &str) -> Note {
        Note { entry: Entry { state: Some(state.to_owned()), ..self.entry }, ..self }
    }

    /// Ends the subject's last state.
    pub fn ends(self) -> Note {
        Note { entry: Entry { is_last: true, ..self.entry }, ..self }
    }
}

/// Writes an entry if its log is watched, and says whether to [`add_reasons`](Journal::add_reasons) to it.
#[inline(always)]
pub(crate) fn note(world: &mut World, log: Log, make: impl FnOnce(&World) -> Note) -> bool {
    #[cold]
    #[inline(never)]
    fn write(world: &mut World, log: Log, make: impl FnOnce(&World) -> Note) -> bool {
        let note = make(world);
        world.journal.write(world.kernel.now(), log, note)
    }
    world.journal.is_open(log) && write(world, log, make)
}

/// A length of time as people write it.
pub(crate) fn written(time: Duration) -> String {
    Notation::PLAIN.value(Unit::Seconds, time.as_secs_f64())
}

impl Journal {
    #[inline(always)]
    pub fn is_open(&self, log: Log) -> bool {
        self.open & 1 << log as u16 != 0
    }

    /// Says why the latest entry happened.
    pub fn add_reasons(&mut self, reasons: impl IntoIterator<Item = impl Into<Reason>>) {
        if let Some(entry) = self.kept.entries.last_mut() {
            entry.reasons.extend(reasons.into_iter().map(Into::into));
        }
    }

    /// Notes that a subject exists, so that a name that fits none can be told from one to whom nothing happened.
    pub fn introduce(&mut self, owner: &str, subject: &str) {
        match self.cast.get_mut(owner) {
            Some([_, last]) if (subject.len(), subject) > (last.len(), last.as_str()) => subject.clone_into(last),
            Some(_) => {}
            None => _ = self.cast.insert(owner.to_owned(), [subject; 2].map(str::to_owned)),
        }
    }

    fn write(&mut self, now: Time, log: Log, Note { entry, tags }: Note) -> bool {
        self.introduce(&entry.owner, &entry.subject);
        let Some(watch) = &self.watch else { return false };
        let is_subject =
            |name: &str| [&entry.subject].into_iter().chain(&entry.place).chain(&tags).any(|own| own == name);
        if now > watch.until {
            self.open = 0;
            return false;
        } else if !watch.is_about(&entry.owner, is_subject) || (watch.only_problems && !entry.is_problem) {
            return false;
        }
        let entry = Entry { time: now.as_secs_f64(), log: log.name().to_owned(), ..entry };
        if now < watch.from {
            let key = (entry.owner.clone(), entry.subject.clone());
            if entry.is_last {
                self.earlier.swap_remove(&key);
            } else if entry.state.is_some() && self.earlier.len() < watch.most {
                self.earlier.insert(key, entry);
            }
            return false;
        }
        if self.kept.entries.len() >= watch.most {
            (self.open, self.kept.cut) = (0, Some(entry.time));
            return false;
        }
        self.kept.entries.push(entry);
        watch.with_reasons
    }

    /// Puts the run's notices among the entries.
    fn add_notices(&mut self, watch: &Watch, results: &Results) {
        let period = watch.from.as_secs_f64()..=self.kept.cut.unwrap_or(watch.until.as_secs_f64());
        for notice in &results.notices {
            let mut words = notice.text.split(' ').map(|word| word.trim_end_matches([',', '.', ':']));
            let is_problem = matches!(notice.tone, Tone::Warning | Tone::Bad);
            if let Some(time) = notice.time.filter(|time| period.contains(time))
                && (is_problem || !watch.only_problems)
                && words.any(|word| watch.is_about(word, |_| false))
            {
                let (log, text) = (Log::Notices.name().to_owned(), notice.text.clone());
                self.kept.entries.push(Entry { time, log, text, is_problem, ..Entry::default() });
            }
        }
        self.kept.entries.sort_by(|a, b| a.time.total_cmp(&b.time));
        self.kept.cut = self.kept.entries.get(watch.most).map(|first| first.time).or(self.kept.cut);
        self.kept.entries.truncate(watch.most);
    }
}

impl World {
    /// Has the results carry a [`Journal`](results::Journal) of what `watch` asks for. Call it before the run begins.
    /// It changes nothing else in them.
    pub fn watch(&mut self, watch: Watch) {
        self.journal.open = watch.logs.iter().fold(0, |open, log| open | 1 << *log as u16);
        self.services.trails.follow(&watch);
        self.journal.watch = Some(watch);
    }
}

/// Hands over the journal of a run that has ended.
pub(crate) fn close(world: &mut World, results: &mut Results) {
    let Some(watch) = world.journal.watch.clone() else { return };
    crate::billing::show_workings(world);
    let (requests, field) = crate::services::close_trails(world);
    let mut journal = std::mem::take(&mut world.journal);
    if watch.logs.contains(&Log::Notices) {
        journal.add_notices(&watch, results);
    }
    let cast = journal.cast.into_iter().map(|(owner, [first, last])| Cast { owner, first, last }).collect();
    let earlier = journal.earlier.into_values().collect();
    results.journal = Some(results::Journal { earlier, cast, requests, field, ..journal.kept });
}
