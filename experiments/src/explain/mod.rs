//! Answers to questions about a run. Runs are deterministic, so each is found by making the run and watching one thing.

mod story;
mod waterfall;

use models::language::{OrTable, suggestion};
use models::{Log, Pick, Watch, World};
use results::{Document, Entry, Journal, Notation, Results, Tone, Unit, list_of};
use scenarios::Loaded;

use crate::Error;

/// The most mishaps that are put before a story that is too long to be told whole.
const MOST_PROBLEMS: usize = 5;

/// What a watched run showed.
pub struct Explanation {
    /// The run's results, which are those of any other run on its seed.
    pub results: Results,
    /// What was written down.
    pub journal: Journal,
    /// What went wrong, where the journal itself may not get as far.
    pub problems: Vec<Entry>,
    watch: Watch,
    is_sampled: bool,
}

/// Makes a run that writes down what `watch` asks for. `drive` is as for [`Loaded::run_with`].
pub fn observe(loaded: &Loaded, watch: &Watch, mut drive: impl FnMut(&mut World)) -> Result<(Results, Journal), Error> {
    if watch.until < watch.from {
        return Err(Error::Other("--until is before --from; both count from the start of the run".to_owned()));
    }
    let mut results = loaded.run_with(|world| {
        world.watch(watch.clone());
        drive(world);
    })?;
    let journal = results.journal.take().unwrap_or_default();
    if watch.from.as_secs_f64() > results.duration {
        let length = Notation::PLAIN.value(Unit::Seconds, results.duration);
        return Err(Error::Other(format!("--from is after the end of the run, which lasts {length}")));
    }
    Ok((results, journal))
}

/// Finds a request, if `watch` picks one, and otherwise the story of what it is about.
pub fn explain(loaded: &Loaded, watch: Watch, mut drive: impl FnMut(&mut World)) -> Result<Explanation, Error> {
    let loaded = loaded.clone().without_plots();
    let (results, journal) = observe(&loaded, &watch, &mut drive)?;
    let mut problems = Vec::new();
    let is_lifelong = matches!(watch.logs[..], [Log::Vms | Log::Pods | Log::Jobs]);
    // A VM that never started has no entries of its own, but its pool has.
    let pool =
        watch.about.first().and_then(|name| Some(name.rsplit_once('-')?.0)).filter(|_| journal.entries.is_empty());
    if is_lifelong && (journal.cut.is_some() || (pool.is_some() && watch.logs == [Log::Vms])) {
        let about = pool.map_or(watch.about.clone(), |pool| vec![pool.to_owned()]);
        let mishaps = Watch { about, only_problems: true, most: MOST_PROBLEMS, ..watch.clone() };
        problems = observe(&loaded, &mishaps, drive)?.1.entries;
    }
    if journal.entries.is_empty() && journal.requests.is_empty() && problems.is_empty() {
        return Err(Error::Other(nothing_found(&watch, &journal)));
    }
    let is_sampled = !matches!(loaded.scenario().sampling, None | Some(OrTable::Plain(false)));
    Ok(Explanation { results, journal, problems, watch, is_sampled })
}

impl Explanation {
    /// The answer. Unless it `is_drawn` on a page, it has bars of text in place of charts.
    pub fn document(&self, is_drawn: bool) -> Document {
        let results = &self.results;
        let length = Notation::PLAIN.value(Unit::Seconds, results.duration);
        let mut document = Document {
            title: results.title.clone(),
            subtitle: format!("{length} simulated, seed {}.", results.seed),
            command: results.command.clone(),
            currency: results.currency.clone(),
            start: results.start,
            footnote: format!("Simulated by cirrosim {} with seed {}.", results.version, results.seed),
            ..Document::default()
        };
        match (self.watch.pick, self.journal.requests.first()) {
            (Some(pick), Some(request)) => {
                waterfall::add(&mut document, request, (pick, &self.journal.field), is_drawn)
            }
            _ => story::add(&mut document, self),
        }
        if self.is_sampled && self.journal.field.is_some() {
            let text = "With `sampling`, only some requests are simulated, and more of them in hard times. These counts \
                and percentiles are of those alone, and so differ from the report's.";
            document.summary.push(Tone::Warning.says(text));
        }
        document
    }
}

/// Why a watch found nothing, and what could be asked instead.
pub fn nothing_found(watch: &Watch, journal: &Journal) -> String {
    let names = list_of(watch.about.iter().map(|name| format!("`{name}`")), "or");
    let is_narrowed = watch.from > sim_core::Time::ZERO || watch.until < sim_core::Time::NEVER;
    let when = if is_narrowed { " in that time" } else { "" };
    if let Some(field) = journal.field.as_ref().filter(|field| field.completed + field.failed + field.unfinished > 0) {
        let (what, counts) = (
            match watch.pick {
                Some(Pick::Failed) => "failed",
                Some(Pick::Unfinished) => "was unfinished at the end",
                _ => "completed",
            },
            [(field.completed, "slowest"), (field.failed, "failed"), (field.unfinished, "unfinished")],
        );
        let others = counts.into_iter().filter(|(count, _)| *count > 0).map(|(_, which)| format!("`{which}`"));
        return format!("no request {what}{when}; ask for {}", list_of(others, "or"));
    }
    let things = match watch.logs[..] {
        [] => "requests",
        [Log::Vms] => "VMs",
        [Log::Pods] => "pods",
        [Log::Jobs] => "jobs",
        [Log::Scaling] => "decisions of autoscalers",
        [Log::Bill] => "lines on its bill",
        _ if watch.only_problems => "such problems",
        _ => "such events",
    };
    if journal.cast.is_empty() || watch.about.is_empty() {
        return format!("the run has no {things}{when}");
    }
    let known = journal.cast.iter().map(|cast| match (&cast.first, &cast.last) {
        (first, _) if *first == cast.owner => cast.owner.clone(),
        (first, last) if first == last => format!("{} ({first})", cast.owner),
        (first, last) => format!("{} ({first} to {last})", cast.owner),
    });
    let unqualified = journal.cast.iter().filter_map(|cast| Some(cast.owner.split_once('.')?.1));
    let guess = suggestion(&watch.about[0], unqualified.filter(|name| *name != watch.about[0]));
    let guess = guess.filter(|guess| guess.ends_with('?') && !watch.about[0].ends_with(|c: char| c.is_ascii_digit()));
    let guess = guess.map(|guess| format!("; {guess}")).unwrap_or_default();
    format!("the run has no {things} for {names}{when}, only for {}{guess}", list_of(known, "and"))
}

/// What to do about a journal that had no room for everything.
pub fn how_to_go_on(journal: &Journal, notation: Notation) -> Option<String> {
    let (cut, shown) = (journal.cut?, Notation::number(journal.entries.len() as f64, 1));
    let is_stuck = journal.entries.first().is_none_or(|first| first.time == cut);
    // Rounded down, so that nothing is skipped.
    let later = if is_stuck { String::new() } else { format!(", or go on with --from {}s", (cut * 1e3).floor() / 1e3) };
    Some(format!(
        "The limit of {shown} was reached at {}. Ask about less, or raise --limit{later}.",
        notation.clock(cut)
    ))
}
