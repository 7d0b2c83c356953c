//! Queries and streaming inserts, from the call to its answer.

use std::task::Poll;

use results::{Notation, Unit, count_of};
use sim_core::{Duration, Id, Task, TaskSpec, Time, Timer};

use super::history::Run;
use super::tables::BLOCK;
use super::{Event, WarehouseId, WarehouseState, Warehouses, slots};
use crate::billing::Ledger;
use crate::journal::{Log, Note, note, written};
use crate::managed::{self, is_down};
use crate::monitor::Cause;
use crate::network::{self, End, Shipment};
use crate::quotas::{self, Limit};
use crate::services::{self, Operation};
use crate::storage::{self, AccessId, Requester};
use crate::world::{Waiter, World};

const MIB: u64 = 1 << 20;
/// For each table that a query reads, and for each streamed row.
const LEAST_SCAN: u64 = 10 * MIB;
const LEAST_ROW: f64 = 1024.0;
const CACHED_FOR: Duration = Duration::DAY;
const LONGEST_QUERY: Duration = Duration::from_nanos(6 * Duration::HOUR.as_nanos());
const MOST_QUEUED: usize = 1000;

slotmap::new_key_type! {
    /// Names a [`Call`].
    pub(crate) struct Ticket;
}

pub(super) struct Call {
    warehouse: WarehouseId,
    operation: Operation,
    stage: Stage,
    /// For a query.
    run: Run,
    variant: u32,
    /// The state of its tables when it began, if its result can be cached.
    state: Option<i128>,
    /// The nanoseconds of a slot that each of its phases takes, and the most slots that it uses.
    work: [f64; 3],
    width: u32,
    /// Whether it counts among the queries that run.
    has_room: bool,
    task: Option<Task>,
    deadline: Timer,
}

/// What a call is waiting for.
#[derive(Clone, Copy)]
enum Stage {
    Outward,
    Accepted,
    Queued,
    /// So many external tables.
    Fetching(usize),
    /// The end of reading, computing or shuffling.
    Phase(usize),
    Homeward,
}

impl Call {
    fn query(&self) -> usize {
        self.operation.which as usize
    }
}

pub(super) fn begin(world: &mut World, operation: Operation) {
    let warehouse = WarehouseId::from_index(operation.number as usize);
    if world.warehouse.calls.len() >= world.run.max_in_flight as usize {
        return services::turn_away(world, operation.frame, Cause::Overload);
    }
    let own = &world.warehouse.all[warehouse];
    let (to, bytes) = (own.end, own.insert(&operation).map_or(operation.sizes[0].unwrap_or(0.0), |(_, bytes)| bytes));
    let id = world.warehouse.calls.insert(Call {
        warehouse,
        operation,
        stage: Stage::Outward,
        run: Run::default(),
        variant: 0,
        state: None,
        work: [0.0; 3],
        width: 0,
        has_room: false,
        task: None,
        deadline: Timer::default(),
    });
    send(world, id, [operation.from, to], bytes);
}

impl WarehouseState {
    /// The table that a call adds to and its bytes, unless it is a query.
    fn insert(&self, operation: &Operation) -> Option<(usize, f64)> {
        let table = (operation.which as usize).checked_sub(self.queries.len())?;
        Some((table, operation.sizes[0].unwrap_or(self.tables[table].row_size as f64)))
    }
}

fn send(world: &mut World, id: Ticket, [from, to]: [End; 2], bytes: f64) {
    let luck = network::luck(&mut world.warehouse.all[world.warehouse.calls[id].warehouse].luck);
    let shipment = Shipment::new(from, to, bytes, luck);
    if let Poll::Ready(failure) = managed::send(world, shipment, Waiter::Warehouses(id), Event::Due(id)) {
        told(world, id, failure);
    }
}

/// Takes a call on from the stage that has just ended.
pub(crate) fn told(world: &mut World, id: Ticket, failure: Option<Cause>) {
    let Some(call) = world.warehouse.calls.get_mut(id) else { return };
    let (stage, own) = (call.stage, &mut world.warehouse.all[call.warehouse]);
    if call.task.take().is_some() {
        own.slots.wanted -= u64::from(call.width);
    }
    let (end, service) = (own.end, own.service);
    match stage {
        Stage::Homeward => finish(world, id, failure),
        _ if failure.is_some() => finish(world, id, failure),
        _ if is_down(world, end) || world.services.impairment(service).errors >= 1.0 => {
            finish(world, id, Some(Cause::Crash));
        }
        Stage::Outward => arrive(world, id),
        Stage::Accepted => accept(world, id),
        Stage::Queued => start(world, id),
        Stage::Fetching(1) => enter(world, id, 0),
        Stage::Fetching(left) => world.warehouse.calls[id].stage = Stage::Fetching(left - 1),
        Stage::Phase(phase) => {
            let (call, now) = (&mut world.warehouse.calls[id], world.kernel.now());
            // The rest of the phase was spent waiting for slots.
            call.run.times[phase + 1] += Duration::from_nanos_f64(call.work[phase] / f64::from(call.width));
            call.run.marks[phase + 2] = now;
            enter(world, id, phase + 1);
        }
    }
}

fn arrive(world: &mut World, id: Ticket) {
    let (call, now) = (&mut world.warehouse.calls[id], world.kernel.now());
    (call.stage, call.run.marks[0]) = (Stage::Accepted, now);
    let own = &mut world.warehouse.all[call.warehouse];
    if let Some(query) = own.queries.get_mut(call.query()) {
        (call.run.query, call.run.number) = (call.query(), query.arrived);
        query.arrived += 1;
    }
    match &mut own.latency {
        Some(latency) => world.kernel.queue.schedule(now + latency.duration(), Event::Due(id)),
        None => accept(world, id),
    }
}

fn accept(world: &mut World, id: Ticket) {
    let (Warehouses { all, calls }, now) = (&mut world.warehouse, world.kernel.now());
    let call = &mut calls[id];
    let own = &mut all[call.warehouse];
    if let Some((table, bytes)) = own.insert(&call.operation) {
        return insert(world, id, table, bytes);
    }
    let query = &mut own.queries[call.query()];
    call.variant = query.luck.below(query.variants as usize) as u32;
    let (variant, state) = (call.variant, own.state_for(call.query(), &mut world.ledger, now));
    let cached = own.queries[call.query()].cache.as_ref().and_then(|cache| cache.get(&variant));
    if cached.is_some_and(|(since, then)| now < *since + CACHED_FOR && state == Some(*then)) {
        call.run.is_cached = true;
        call.run.marks[1..].fill(now);
        return complete(world, id);
    }
    if own.room > 0 {
        (own.room, call.has_room) = (own.room - 1, true);
        start(world, id);
    } else if own.queue.len() < MOST_QUEUED {
        call.stage = Stage::Queued;
        own.queue.push_back(id);
        note(world, Log::Data, |world| news(world, id, "waits for its turn").enters("queued"));
    } else {
        finish(world, id, Some(Cause::QueueFull));
    }
}

fn insert(world: &mut World, id: Ticket, table: usize, bytes: f64) {
    let Call { warehouse, operation, .. } = world.warehouse.calls[id];
    let own = &world.warehouse.all[warehouse];
    if let Some(account) = own.account
        && let path = own.path.clone()
        && quotas::take(world, account, &[(Limit::Inserted, bytes as u64)], 1, &path) == 0
    {
        return finish(world, id, Some(Cause::Quota));
    }
    let World { warehouse: Warehouses { all, .. }, ledger, kernel, .. } = world;
    let (line, table) = (all[warehouse].inserts, &mut all[warehouse].tables[table]);
    table.add(ledger, kernel.now(), bytes as u64, true);
    table.inserted.add(&mut kernel.stats, bytes);
    let billed = (bytes * (LEAST_ROW / table.row_size as f64).max(1.0)).max(LEAST_ROW);
    line.inspect(|line| ledger.consume(*line, billed.round() as u128));
    line.iter().chain(table.lines.iter().flatten()).for_each(|line| ledger.attribute(*line, operation.payer, billed));
    answer(world, id, 0.0);
}

impl WarehouseState {
    /// Brings a query's tables up to date, and gives a number that changes with any of them, if its result can be cached.
    fn state_for(&mut self, query: usize, ledger: &mut Ledger, now: Time) -> Option<i128> {
        let reads = &self.queries[query].reads;
        reads.iter().for_each(|read| self.tables[read.table].catch_up(ledger, now));
        reads.iter().map(|read| self.tables[read.table].state_for(read, now)).sum()
    }

    /// Works out what a query reads and does. Returns what it needs of external tables.
    fn plan(&mut self, call: &mut Call, slowdown: f64, now: Time) -> Vec<(AccessId, u64)> {
        let (query, mut fetches, mut reading) = (&mut self.queries[call.query()], Vec::new(), 0.0);
        for read in &query.reads {
            let table = &self.tables[read.table];
            let bytes = table.bytes_for(read, now);
            let memory = self.memory.as_mut();
            let speedup = memory.and_then(|memory| memory.serves(&self.tables, read, now).then_some(memory.speedup));
            call.run.scanned += bytes as f64;
            call.run.unpruned += table.size() as f64;
            match speedup {
                Some(_) => call.run.from_memory += bytes as f64,
                None => call.run.billed = call.run.billed.saturating_add(bytes.next_multiple_of(MIB).max(LEAST_SCAN)),
            }
            reading += bytes as f64 / self.scan_rate / speedup.unwrap_or(1.0);
            fetches.extend(read.access.filter(|_| bytes > 0).map(|access| (access, bytes)));
        }
        let scanned = call.run.scanned;
        let computing = scanned * query.work_per_byte + query.work.as_mut().map_or(0.0, |work| work.amount());
        let shuffling = scanned * query.shuffle / self.shuffle_rate;
        call.work = [reading * 1e9, computing, shuffling * 1e9].map(|nanos| (nanos * slowdown).min(1e30));
        call.width = query.parallelism.unwrap_or((scanned / BLOCK).ceil() as u32).clamp(1, self.slots.most);
        fetches
    }
}

fn start(world: &mut World, id: Ticket) {
    let (Warehouses { all, calls }, now) = (&mut world.warehouse, world.kernel.now());
    let call = &mut calls[id];
    let own = &mut all[call.warehouse];
    call.state = own.state_for(call.query(), &mut world.ledger, now);
    let fetches = own.plan(call, world.services.impairment(own.service).slowdown, now);
    call.run.marks[1] = now;
    world.kernel.queue.set(&mut call.deadline, now + LONGEST_QUERY, Event::Overdue(id));
    call.stage = Stage::Fetching(fetches.len());
    let (query, billed, payer, end) = (&own.queries[call.query()], call.run.billed, call.operation.payer, own.end);
    let quota = query.account.map(|account| (account, query.path.clone()));
    if billed > query.max_billed
        || quota.is_some_and(|(account, path)| quotas::take(world, account, &[(Limit::Scanned, billed)], 1, &path) == 0)
    {
        return finish(world, id, Some(Cause::Quota));
    }
    note(world, Log::Data, |world| {
        let Call { run, width, .. } = world.warehouse.calls[id];
        let [read, all] = [run.scanned, run.unpruned].map(|bytes| Notation::PLAIN.value(Unit::Bytes, bytes));
        news(world, id, format!("began to read {read} of {all}, on up to {}", count_of(width.into(), "slot")))
            .enters("running")
    });
    if fetches.is_empty() {
        return enter(world, id, 0);
    }
    for (access, bytes) in fetches {
        storage::begin_sized(world, access, bytes, Requester::Told(Waiter::Warehouses(id), Some(payer)), end);
    }
}

/// Begins the first phase from `first` on that has any work.
fn enter(world: &mut World, id: Ticket, first: usize) {
    let (Warehouses { all, calls }, now) = (&mut world.warehouse, world.kernel.now());
    let call = &mut calls[id];
    let (warehouse, own) = (call.warehouse, &mut all[call.warehouse]);
    if first == 0 {
        call.run.times[1] = now - call.run.marks[1];
    }
    call.run.marks[first + 2..].fill(now);
    let Some(phase) = (first..call.work.len()).find(|phase| call.work[*phase] > 0.0) else {
        return complete(world, id);
    };
    let spec = TaskSpec { cap: call.width.into(), ..TaskSpec::new(call.work[phase]) };
    call.task = Some(world.sharing.start(now, own.queries[call.query()].group, spec, Waiter::Warehouses(id)));
    call.stage = Stage::Phase(phase);
    own.slots.wanted += u64::from(call.width);
    slots::review(world, warehouse);
}

/// Bills a query that has its result, and answers it.
fn complete(world: &mut World, id: Ticket) {
    note(world, Log::Data, |world| match world.warehouse.calls[id].run {
        Run { is_cached: true, .. } => news(world, id, "was answered from the cache").ends(),
        Run { marks, .. } => news(world, id, format!("ended after {}", written(world.kernel.now() - marks[0]))).ends(),
    });
    leave(world, id);
    let World { warehouse: Warehouses { all, calls }, ledger, kernel, .. } = world;
    let (call, now) = (&mut calls[id], kernel.now());
    let (own, position) = (&mut all[call.warehouse], call.query());
    let (query, run, payer) = (&mut own.queries[position], &mut call.run, call.operation.payer);
    run.work = call.work.iter().sum::<f64>() / 1e9;
    run.times[0] = run.times[1..].iter().fold(now - run.marks[0], |left, time| left - *time);
    if let Some((cache, state)) = query.cache.as_mut().zip(call.state) {
        cache.insert(call.variant, (now, state));
    }
    query.line.inspect(|line| ledger.consume(*line, run.billed.into()));
    let stored = query.reads.iter().flat_map(|read| own.tables[read.table].lines).map(|line| (line, run.scanned));
    let shares = [
        (query.line, run.billed as f64),
        (own.slots.reservation.as_ref().and_then(|slots| slots.line), run.work),
        (own.memory.as_ref().and_then(|memory| memory.line), run.from_memory),
    ];
    for (line, weight) in shares.into_iter().chain(stored) {
        line.inspect(|line| ledger.attribute(*line, payer, weight));
    }
    query.into.inspect(|table| own.tables[*table].add(ledger, now, query.result, false));
    query.probes.record(&mut kernel.stats, run);
    own.history.add(*run);
    let bytes = call.operation.sizes[1].unwrap_or(if query.into.is_some() { 0.0 } else { query.result as f64 });
    answer(world, id, bytes);
}

fn answer(world: &mut World, id: Ticket, bytes: f64) {
    let call = &mut world.warehouse.calls[id];
    call.stage = Stage::Homeward;
    let ends = [world.warehouse.all[call.warehouse].end, call.operation.from];
    send(world, id, ends, bytes);
}

/// Takes a query off its slots, and lets the next one run.
fn leave(world: &mut World, id: Ticket) {
    let (Warehouses { all, calls }, now) = (&mut world.warehouse, world.kernel.now());
    let call = &mut calls[id];
    if !std::mem::take(&mut call.has_room) {
        return;
    }
    let (warehouse, own) = (call.warehouse, &mut all[call.warehouse]);
    world.kernel.queue.cancel(&mut call.deadline);
    if let Some(task) = call.task.take() {
        world.sharing.cancel(now, task);
        own.slots.wanted -= u64::from(call.width);
    }
    match own.queue.pop_front() {
        Some(next) => {
            calls[next].has_room = true;
            world.kernel.queue.schedule(now, Event::Due(next));
        }
        None => own.room += 1,
    }
    slots::review(world, warehouse);
}

pub(super) fn give_up(world: &mut World, id: Ticket) {
    finish(world, id, Some(Cause::Timeout));
}

fn finish(world: &mut World, id: Ticket, failure: Option<Cause>) {
    let call = &world.warehouse.calls[id];
    let is_query = call.query() < world.warehouse.all[call.warehouse].queries.len();
    if let Some(cause) = failure.filter(|_| is_query && !matches!(call.stage, Stage::Outward | Stage::Homeward)) {
        note(world, Log::Data, |world| {
            news(world, id, format!("failed, because {}", cause.explanation())).warns(true).ends()
        });
    }
    leave(world, id);
    let call = world.warehouse.calls.remove(id).expect("a call ends once");
    services::operated(world, call.operation.frame, failure);
}

fn news(world: &World, id: Ticket, text: impl Into<String>) -> Note {
    let call = &world.warehouse.calls[id];
    let own = &world.warehouse.all[call.warehouse];
    Note::of(&own.path, own.name_of(&call.run), text)
}
