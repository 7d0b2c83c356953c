//! Trails in words.

use results::Request;
use sim_core::{Duration, Time};

use super::{Doing, Span, Stretch, Trail, What};
use crate::compute::PoolId;
use crate::journal::{Log, Note, note, written};
use crate::monitor::Failure;
use crate::services::{Delay, Hosting};
use crate::world::World;

fn unqualified(path: &str) -> &str {
    path.split_once('.').map_or(path, |(_, name)| name)
}

/// The name of a request of the sender at `path`.
pub(super) fn name(path: &str, number: u64) -> String {
    format!("{}-{number}", unqualified(path))
}

/// Undoes [`name`].
pub(super) fn number_in(name: &str, path: &str) -> Option<u64> {
    number_after(name, unqualified(path))
}

fn number_after(name: &str, stem: &str) -> Option<u64> {
    name.strip_prefix(stem)?.strip_prefix('-')?.parse().ok()
}

/// The seconds of each cause of delay that has any.
pub(super) fn delays(nanos: [f64; Delay::ALL.len()]) -> Vec<(String, f64)> {
    let causes = Delay::ALL.into_iter().zip(nanos).filter(|(_, nanos)| *nanos > 0.0);
    causes.map(|((_, _, label, _), nanos)| (label.to_owned(), nanos / 1e9)).collect()
}

/// Notes the arrival of a request, or its answer once it has one.
pub(super) fn log(world: &mut World, position: usize) {
    if world.journal.is_open(Log::Requests) && may_interest(world, &world.services.trails.trails[position]) {
        note(world, Log::Requests, |world| news(world, &world.services.trails.trails[position]));
    }
}

/// The names by which a request's entries are found, besides its own and its VM's.
fn tags<'a>(world: &'a World, trail: &Trail) -> [&'a str; 3] {
    let path = world.services.path_of(trail.endpoint);
    [path, unqualified(path), world.services.name_of(trail.endpoint)]
}

/// Where a request was answered.
fn server(trail: &Trail) -> Option<&Span> {
    trail.spans.iter().rev().find(|span| span.what == What::Request(trail.endpoint) && span.abandoned.is_none())
}

/// Spares most requests the cost of being put into words.
fn may_interest(world: &World, trail: &Trail) -> bool {
    let (Some(watch), now) = (&world.journal.watch, world.now()) else { return false };
    let (path, vm) = (&world.services.trails.senders[trail.sender].0, server(trail).and_then(|span| span.replica?.1));
    let is_called = |name: &str| {
        let is_vm =
            |(pool, number): (PoolId, u32)| number_after(name, &world.compute.pools[pool].name) == Some(number.into());
        number_in(name, path) == Some(trail.number) || tags(world, trail).contains(&name) || vm.is_some_and(is_vm)
    };
    let has_wanted_end = !watch.only_problems || trail.client().failure.is_some();
    // An entry that is too late closes the journal.
    now > watch.until || (now >= watch.from && has_wanted_end && watch.is_about(path, is_called))
}

fn news(world: &World, trail: &Trail) -> Note {
    let (path, vm) =
        (&world.services.trails.senders[trail.sender].0, server(trail).and_then(|span| vm_name(world, span)));
    let text = match (trail.latency(), &vm) {
        (None, _) => format!("was sent to {}", world.services.name_of(trail.endpoint)),
        (_, None) => outcome(trail, world.now()),
        (_, Some(vm)) => format!("{} (on {vm})", outcome(trail, world.now())),
    };
    let tags = tags(world, trail).map(str::to_owned);
    Note::of(path, name(path, trail.number), text).on(vm).tagged(tags).warns(trail.client().failure.is_some())
}

fn outcome(trail: &Trail, now: Time) -> String {
    match (trail.latency(), trail.client().failure) {
        (None, _) => format!("still had no answer after {}", written(now - trail.client().from)),
        (Some(latency), None) => format!("completed in {}", written(latency)),
        (Some(Duration::ZERO), Some(failure)) => mishap(failure, ""),
        (Some(latency), Some(failure)) => mishap(failure, &format!(" after {}", written(latency))),
    }
}

fn mishap(failure: Failure, when: &str) -> String {
    let verb = if failure.rejected { "was rejected" } else { "failed" };
    // Causes are worded for counts of requests.
    let cause = failure.cause.explanation().replace("them", "it").replace("their callers", "its caller");
    format!("{verb}{when}, because {cause}")
}

fn vm_name(world: &World, span: &Span) -> Option<String> {
    span.replica?.1.map(|(pool, number)| format!("{}-{number}", world.compute.pools[pool].name))
}

pub(super) fn request(world: &World, trail: &Trail) -> Request {
    let (owner, client) = (world.services.trails.senders[trail.sender].0.clone(), trail.client());
    let mut teller = Teller { world, trail, spans: Vec::new() };
    teller.tell(0, 0);
    Request {
        name: name(&owner, trail.number),
        owner,
        arrived: client.from.as_secs_f64(),
        latency: (client.until.unwrap_or(world.now()) - client.from).as_secs_f64(),
        outcome: outcome(trail, world.now()),
        is_completed: client.until.is_some() && client.failure.is_none(),
        spent: delays(trail.spent.0.map(|nanos| nanos as f64)),
        spans: teller.spans,
        omitted: trail.omitted,
    }
}

struct Teller<'a> {
    world: &'a World,
    trail: &'a Trail,
    spans: Vec<results::Span>,
}

impl Teller<'_> {
    fn add(&mut self, depth: u32, (label, delay): (String, Option<Delay>), period: [Time; 2], remark: String) {
        let [from, until] = period.map(|time| (time - self.trail.client().from).as_secs_f64());
        let delay = delay.map(|delay| Delay::ALL[delay as usize].2.to_owned());
        self.spans.push(results::Span { depth, label, is_call: false, delay, from, until, remark });
    }

    /// Adds a span, and then its parts in order of time.
    fn tell(&mut self, position: usize, depth: u32) {
        let (trail, span) = (self.trail, &self.trail.spans[position]);
        let period = [span.from, span.until.unwrap_or(self.world.now())];
        self.add(depth, (self.label(span), None), period, self.remark(span));
        self.spans.last_mut().into_iter().for_each(|own| own.is_call = matches!(span.what, What::Request(_)));
        let mut stretches = trail.stretches.iter().filter(|stretch| stretch.span == position).peekable();
        for child in (position + 1..trail.spans.len()).filter(|child| trail.spans[*child].parent == position) {
            while let Some(stretch) = stretches.next_if(|stretch| stretch.until <= trail.spans[child].from) {
                self.tell_stretch(span, stretch, depth + 1);
            }
            self.tell(child, depth + 1);
        }
        stretches.for_each(|stretch| self.tell_stretch(span, stretch, depth + 1));
    }

    fn hosting(&self, span: &Span) -> Option<Hosting> {
        let What::Request(endpoint) = span.what else { return None };
        Some(self.world.services.services[self.world.services.service_of(endpoint)].hosting)
    }

    fn label(&self, span: &Span) -> String {
        let services = &self.world.services;
        let place = match (vm_name(self.world, span), span.replica, self.hosting(span)) {
            (Some(vm), ..) => format!(" on {vm}"),
            (_, Some((number, _)), Some(Hosting::Function(_))) => format!(" on instance {number}"),
            _ => String::new(),
        };
        match span.what {
            What::Client => name(&services.trails.senders[self.trail.sender].0, self.trail.number),
            What::Request(endpoint) => format!("{}{place}", services.name_of(endpoint)),
            What::Attempts => "attempts".to_owned(),
            What::Block => "steps".to_owned(),
            What::Trip => "round trip".to_owned(),
        }
    }

    fn remark(&self, span: &Span) -> String {
        let given_up = span.abandoned.map(|at| format!("its caller gave up after {}", written(at - span.from)));
        let end = if span.until.is_none() { Some("unfinished".into()) } else { span.failure.map(|it| mishap(it, "")) };
        [given_up, end].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn tell_stretch(&mut self, span: &Span, stretch: &Stretch, depth: u32) {
        let is_function = matches!(self.hosting(span), Some(Hosting::Function(_)));
        let (label, delay) = match stretch.doing {
            Doing::AwaitingWorker if is_function => ("waiting for an instance", Delay::Instance),
            Doing::AwaitingWorker => ("waiting for a worker", Delay::Queue),
            Doing::AwaitingConnection => ("waiting for a connection", Delay::Queue),
            Doing::AwaitingThread => ("waiting for a thread", Delay::Queue),
            Doing::Computing { .. } => ("computing", Delay::Cpu),
            Doing::Waiting => ("waiting", Delay::Wait),
            Doing::BackingOff => ("backing off", Delay::Retry),
            Doing::Accessing => ("reading or writing", Delay::Storage),
            Doing::Operating => ("being served", Delay::Managed),
            Doing::Traveling => ("on the network", Delay::Network),
        };
        let remark = match stretch.doing {
            Doing::Computing { alone } if stretch.until - stretch.from > alone + alone / 100 => {
                format!("{} with a core to itself", written(alone))
            }
            _ => String::new(),
        };
        self.add(depth, (label.to_owned(), Some(delay)), [stretch.from, stretch.until], remark);
    }
}
