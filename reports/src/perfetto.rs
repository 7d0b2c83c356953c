//! A journal in the Trace Event Format, which Perfetto opens.
//!
//! Each table of the scenario is a process, and its things are threads. Perfetto needs the slices of a thread to nest,
//! and the ids of threads to differ between processes and not to be zero. Times are whole microseconds, which it reads
//! exactly.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::iter::Peekable;

use indexmap::IndexMap;
use results::{Axis, Entry, Journal, Request, Results, Span};
use serde_json::{Value, json};

/// With more things than this, a table's threads are lanes, which things take turns in.
const MOST_NAMED_THREADS: usize = 64;

fn micros(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

struct Slice {
    name: String,
    from: u64,
    until: u64,
    remark: String,
    /// In order of time.
    parts: Vec<Slice>,
}

impl Slice {
    fn new(name: &str, [from, until]: [f64; 2], remark: String) -> Slice {
        Slice { name: name.to_owned(), from: micros(from), until: micros(until), remark, parts: Vec::new() }
    }

    /// Takes out the parts, at any depth, that overlap an earlier one or outlast their whole.
    fn shed(&mut self, loose: &mut Vec<Slice>) {
        let mut free_from = self.from;
        for mut part in std::mem::take(&mut self.parts) {
            part.shed(loose);
            if free_from <= part.from && part.until <= self.until {
                free_from = part.until;
                self.parts.push(part);
            } else {
                loose.push(part);
            }
        }
    }
}

#[derive(Default)]
struct Trace {
    text: String,
    /// The last id that a process or a thread was given.
    last_id: u32,
}

impl Trace {
    fn add(&mut self, event: Value) {
        self.text += if self.text.is_empty() { "{\"traceEvents\":[\n" } else { ",\n" };
        self.text += &event.to_string();
    }

    fn process(&mut self, name: &str) -> u32 {
        self.last_id += 1;
        let pid = self.last_id;
        self.add(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
        pid
    }

    fn thread(&mut self, pid: u32, name: &str) -> [u32; 2] {
        self.last_id += 1;
        let tid = self.last_id;
        self.add(json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } }));
        [pid, tid]
    }

    /// A whole goes before its parts, since that is how Perfetto orders slices that begin together.
    fn slice(&mut self, [pid, tid]: [u32; 2], slice: &Slice) {
        let Slice { name, from, until, remark, parts } = slice;
        let mut event = json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": from, "dur": until - from });
        if !remark.is_empty() {
            event["args"] = json!({ "what": remark });
        }
        self.add(event);
        parts.iter().for_each(|part| self.slice([pid, tid], part));
    }

    /// Puts each slice on the first lane that is free.
    fn lanes(&mut self, pid: u32, mut slices: Vec<Slice>) {
        slices.sort_by_key(|slice| slice.from);
        let (mut lanes, mut free, mut busy) = (Vec::new(), BTreeSet::new(), BinaryHeap::new());
        for slice in slices {
            while let Some(&Reverse((until, lane))) = busy.peek()
                && until <= slice.from
            {
                busy.pop();
                free.insert(lane);
            }
            let lane = free.pop_first().unwrap_or_else(|| {
                lanes.push(self.thread(pid, &format!("lane {}", lanes.len())));
                lanes.len() - 1
            });
            self.slice(lanes[lane], &slice);
            busy.push(Reverse((slice.until, lane)));
        }
    }

    /// The states and events of the things of one table.
    fn things(&mut self, pid: u32, things: IndexMap<&str, Vec<&Entry>>, period: [f64; 2]) {
        let (is_crowded, mut lives) = (things.len() > MOST_NAMED_THREADS, Vec::new());
        for (subject, entries) in things {
            let own = lives_of(subject, &entries, period);
            if is_crowded {
                lives.extend(own);
            } else if !own.is_empty() {
                let thread = self.thread(pid, subject);
                own.iter().flat_map(|life| &life.parts).for_each(|state| self.slice(thread, state));
            }
            for entry in entries.iter().filter(|entry| entry.state.is_none() && (!entry.is_last || entry.is_problem)) {
                self.add(
                    json!({ "ph": "i", "s": "p", "name": entry.sentence(), "pid": pid, "ts": micros(entry.time) }),
                );
            }
        }
        self.lanes(pid, lives);
    }

    /// The figures that the report plots over time.
    fn counters(&mut self, results: &Results, [from, until]: [f64; 2]) {
        let pid = self.process("plots");
        for chart in &results.charts {
            let Axis::Time(edges) = &chart.axis else { continue };
            let name = format!("{} ({}):", chart.title, chart.unit.name());
            for (position, window) in edges.windows(2).enumerate().filter(|(_, it)| it[1] > from && it[0] <= until) {
                let values = chart.series.iter().filter_map(|it| Some((it.label.clone(), it.values[position]?.into())));
                let values: serde_json::Map<String, Value> = values.collect();
                if !values.is_empty() {
                    self.add(json!({ "ph": "C", "name": name, "pid": pid, "ts": micros(window[0].max(from)), "args": values }));
                }
            }
        }
    }
}

/// A slice for each time from a subject's first state to its end, made of its states.
fn lives_of(subject: &str, entries: &[&Entry], [from, until]: [f64; 2]) -> Vec<Slice> {
    let turns: Vec<&Entry> = entries.iter().copied().filter(|entry| entry.state.is_some() || entry.is_last).collect();
    let lives = turns.split_inclusive(|entry| entry.is_last).filter_map(|life| {
        let ends = life.iter().skip(1).map(|next| next.time).chain([until]);
        let states = life.iter().zip(ends).filter_map(|(entry, end)| {
            Some(Slice::new(entry.state.as_ref()?, [entry.time.max(from), end], entry.sentence()))
        });
        let parts: Vec<Slice> = states.filter(|state| state.from < state.until).collect();
        let (from, until, remark) = (parts.first()?.from, parts.last()?.until, life.last()?.sentence());
        Some(Slice { name: subject.to_owned(), from, until, remark, parts })
    });
    lives.collect()
}

/// The next of some spans, with those that it is made of.
fn slice_of<'a>(request: &Request, spans: &mut Peekable<impl Iterator<Item = &'a Span>>, depth: u32) -> Option<Slice> {
    let span = spans.next_if(|span| span.depth == depth)?;
    let remark = if depth == 0 { format!("{} {}", request.name, request.outcome) } else { span.remark.clone() };
    let own = Slice::new(&span.label, [span.from, span.until].map(|time| request.arrived + time), remark);
    Some(Slice { parts: std::iter::from_fn(|| slice_of(request, spans, depth + 1)).collect(), ..own })
}

/// The text of a trace of what was watched in a period, given in seconds.
pub fn perfetto(results: &Results, journal: &Journal, [from, until]: [f64; 2]) -> String {
    let (mut trace, until) = (Trace::default(), until.min(results.duration));
    let mut tables: IndexMap<(&str, &str), IndexMap<&str, Vec<&Entry>>> = IndexMap::new();
    for entry in journal.earlier.iter().chain(&journal.entries) {
        tables.entry((&entry.log, &entry.owner)).or_default().entry(&entry.subject).or_default().push(entry);
    }
    for ((log, owner), things) in tables {
        let name = match owner {
            "" => log.to_owned(),
            _ if owner.starts_with(log) => owner.to_owned(),
            _ => format!("{log} of {owner}"),
        };
        let pid = trace.process(&name);
        trace.things(pid, things, [from, journal.cut.unwrap_or(until)]);
    }
    let mut senders: IndexMap<&str, Vec<Slice>> = IndexMap::new();
    for request in &journal.requests {
        let (Some(mut whole), mut loose) = (slice_of(request, &mut request.spans.iter().peekable(), 0), Vec::new())
        else {
            continue;
        };
        whole.shed(&mut loose);
        loose.iter_mut().for_each(|part| part.name += &format!(" ({})", request.name));
        senders.entry(&request.owner).or_default().extend([whole].into_iter().chain(loose));
    }
    for (owner, slices) in senders {
        let pid = trace.process(&format!("requests of {owner}"));
        trace.lanes(pid, slices);
    }
    trace.counters(results, [from, until]);
    trace.text + "\n]}\n"
}
