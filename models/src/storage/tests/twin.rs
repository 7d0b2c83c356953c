//! Cohorts against a naive twin, which looks at every object on every day.

use proptest::option::of;
use proptest::prelude::*;

use crate::testing::{metric, run, seeded};

const DAYS: u32 = 60;
const MINIMUM_DAYS: [u32; 3] = [0, 30, 90];
/// For a day of each object, which is 1 GiB.
const STORAGE: [f64; 3] = [9.0, 5.0, 2.0];
const RETRIEVAL: [f64; 3] = [0.0, 1.0, 3.0];

#[derive(Clone, Debug)]
struct Case {
    is_gcs: bool,
    initial: u32,
    /// How many are written, and how many days apart.
    batches: (u32, u32),
    /// The age of the move to the second class, and how much later that to the third is.
    moves: (u32, u32),
    expiry: Option<u32>,
    /// With versioning, when old versions go to the third class and when they are deleted.
    versions: Option<(u32, u32)>,
    /// An age and a percentage.
    replaced: (u32, u32),
    deleted: (u32, u32),
    soft_delete: u32,
    retention: u32,
    /// Its first day, its length, and whether it is event-based.
    hold: Option<(u32, u32, bool)>,
    /// From this age, each live object is read once a day.
    read_from: u32,
}

fn cases() -> impl Strategy<Value = Case> {
    let (age, churn) = (|| 1..25u32, || (1..15u32, 0..=100u32));
    let objects = (any::<bool>(), 0..20u32, (0..8u32, 1..9u32));
    let rules = ((age(), age()), of(age()), of((age(), age())), churn(), churn());
    let others = (0..5u32, 0..20u32, of((0..40u32, age(), any::<bool>())), 0..20u32);
    (objects, rules, others).prop_map(
        |((is_gcs, initial, batches), rules, (soft_delete, retention, hold, read_from))| {
            let (moves, expiry, versions, replaced, deleted) = rules;
            Case {
                is_gcs,
                initial,
                batches,
                moves,
                expiry,
                versions,
                replaced,
                deleted,
                soft_delete,
                retention,
                hold,
                read_from,
            }
        },
    )
}

impl Case {
    fn classes(&self) -> [&str; 3] {
        if self.is_gcs { ["standard", "nearline", "coldline"] } else { ["hot", "cool", "cold"] }
    }

    fn scenario(&self) -> String {
        let Case {
            initial, batches: (count, every), moves, replaced, deleted, soft_delete, retention, read_from, ..
        } = self;
        let (provider, [_, cool, cold]) = (if self.is_gcs { "gcp" } else { "azure" }, self.classes());
        let mut rules = format!(
            "{{ age = '{}d', class = '{cool}' }}, {{ age = '{}d', class = '{cold}' }}",
            moves.0,
            moves.0 + moves.1
        );
        rules.extend(self.expiry.map(|age| format!(", {{ age = '{age}d', delete = true }}")));
        rules.extend(self.versions.map(|(moved, gone)| {
            format!(", {{ noncurrent = '{moved}d', class = '{cold}' }}, {{ noncurrent = '{gone}d', delete = true }}")
        }));
        let hold = self.hold.map(|(from, length, event)| {
            format!("{{ from = '{from}d', until = '{}d', event_based = {event} }}", from + length)
        });
        let prices = (0..3).map(|class| {
            let (name, storage, retrieval) = (self.classes()[class], STORAGE[class], RETRIEVAL[class]);
            format!("classes.{name}.prices = {{ storage = '${storage}/GiB/d', write = '$1000/1000', read = '$0/1000', retrieval = '${retrieval}/GiB' }}\n")
        });
        format!(
            "duration = '{DAYS}d'
            cloud.c.provider = '{provider}'
            [bucket.b]
            at = 'c'
            objects = {{ count = {initial}, size = '1GiB' }}
            ingest = {{ count = {count}, every = '{every}d', size = '1GiB' }}
            lifecycle = [{rules}]
            churn = [{{ age = '{}d', replace = '{}%' }}, {{ age = '{}d', delete = '{}%' }}]
            versioning = {}
            soft_delete = '{soft_delete}d'
            retention = '{retention}d'
            holds = [{}]
            reads = {{ age = '{read_from}d', rate = '1/d' }}
            {}",
            replaced.0,
            replaced.1,
            deleted.0,
            deleted.1,
            self.versions.is_some(),
            hold.unwrap_or_default(),
            prices.collect::<String>(),
        )
    }

    fn protects(&self, object: &Object, day: u32) -> bool {
        let (from, length, is_event_based) = self.hold.unwrap_or_default();
        let restart = if is_event_based && day >= from + length { from + length } else { 0 };
        (from..from + length).contains(&day) || day < object.created.max(restart) + self.retention
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Live,
    Noncurrent,
    SoftDeleted,
    Gone,
}

struct Object {
    created: u32,
    class: usize,
    entered: u32,
    state: State,
    since: u32,
}

#[derive(Default)]
struct Twin {
    storage: f64,
    early: f64,
    retrieval: f64,
    writes: u32,
    moves: u32,
    refused: u32,
    /// The percentage points toward the next object that is deleted, and the next that is replaced.
    owed: [u32; 2],
}

impl Twin {
    fn leave_class(&mut self, object: &Object, day: u32) {
        self.early +=
            f64::from(MINIMUM_DAYS[object.class].saturating_sub(day - object.entered)) * STORAGE[object.class];
    }

    fn delete(&mut self, case: &Case, object: &mut Object, day: u32) {
        object.since = day;
        object.state = match object.state {
            State::Live if case.versions.is_some() => State::Noncurrent,
            State::Live | State::Noncurrent if case.soft_delete > 0 => State::SoftDeleted,
            _ => State::Gone,
        };
        if object.state == State::Gone {
            self.leave_class(object, day);
        }
    }

    fn cool(&mut self, case: &Case, object: &mut Object, class: usize, day: u32) {
        if class > object.class {
            if !case.is_gcs {
                self.leave_class(object, day);
                object.entered = day;
            }
            (object.class, self.moves) = (class, self.moves + 1);
        }
    }

    /// Applies the rules to one object, and says whether it was replaced.
    fn visit(&mut self, case: &Case, object: &mut Object, day: u32) -> bool {
        let (age, is_live) = (day - object.since, object.state == State::Live);
        let is_free = (is_live && case.versions.is_some()) || !case.protects(object, day);
        let is_due = match object.state {
            State::Live => is_free && case.expiry.is_some_and(|expiry| age >= expiry),
            State::Noncurrent => is_free && case.versions.is_some_and(|(_, gone)| age >= gone),
            State::SoftDeleted => age == case.soft_delete,
            State::Gone => false,
        };
        if is_due {
            self.delete(case, object, day);
            return false;
        }
        for (which, (when, percent)) in [case.deleted, case.replaced].into_iter().enumerate() {
            self.owed[which] += if is_live && age == when { percent } else { 0 };
            if self.owed[which] >= 100 {
                self.owed[which] -= 100;
                if is_free {
                    self.delete(case, object, day);
                    return which == 1;
                }
                self.refused += 1;
            }
        }
        match object.state {
            State::Live if age == case.moves.0 => self.cool(case, object, 1, day),
            State::Live if age == case.moves.0 + case.moves.1 => self.cool(case, object, 2, day),
            State::Noncurrent if case.versions.is_some_and(|(moved, _)| age == moved) => {
                self.cool(case, object, 2, day)
            }
            _ => {}
        }
        false
    }
}

fn naively(case: &Case) -> Vec<(&'static str, f64)> {
    let new = |day: u32| Object { created: day, class: 0, entered: day, state: State::Live, since: day };
    let (mut twin, mut objects) = (Twin::default(), (0..case.initial).map(|_| new(0)).collect::<Vec<_>>());
    for day in 0..=DAYS {
        let replaced: u32 = objects.iter_mut().map(|object| u32::from(twin.visit(case, object, day))).sum();
        let written = replaced + if day < DAYS && day % case.batches.1 == 0 { case.batches.0 } else { 0 };
        objects.extend((0..written).map(|_| new(day)));
        twin.writes += written;
        for object in objects.iter().filter(|object| day < DAYS && object.state != State::Gone) {
            twin.storage += STORAGE[object.class];
            if object.state == State::Live && day - object.created >= case.read_from {
                twin.retrieval += RETRIEVAL[object.class];
            }
        }
    }
    let count = |state: State| objects.iter().filter(|object| object.state == state).count() as f64;
    vec![
        ("cost.storage", twin.storage),
        ("cost.early_deletion", twin.early),
        ("cost.retrieval", twin.retrieval),
        ("cost.requests", f64::from(twin.writes + twin.moves)),
        ("cost.total", twin.storage + twin.early + twin.retrieval + f64::from(twin.writes + twin.moves)),
        ("written_objects", twin.writes.into()),
        ("refused.protected", twin.refused.into()),
        ("removed", count(State::Gone)),
        ("live_bytes", count(State::Live) * super::GIB),
        ("noncurrent_bytes", count(State::Noncurrent) * super::GIB),
        ("soft_deleted_bytes", count(State::SoftDeleted) * super::GIB),
    ]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn cohorts_are_billed_as_their_objects_would_be(case in cases()) {
        let results = run(&case.scenario());
        for (name, expected) in naively(&case) {
            let value = metric(&results, &format!("bucket.b.{name}"));
            prop_assert!((value - expected).abs() <= 1e-7 * expected.max(1.0), "{name} is {value}, not {expected}");
        }
    }
}
