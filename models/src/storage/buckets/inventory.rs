//! What a bucket holds, as cohorts: objects that were written together and that every rule treats alike.
//!
//! A cohort waits in a queue for the next thing that will happen to it, and leaves the queue for good if nothing will.
//! What is billed is summed on shelves, so the cost of a run follows its number of cohorts and not of objects.

use std::collections::BTreeMap;

use sim_core::Duration;

use super::policy::{Action, Policy, WHOLE};

/// An instant or a length of time. Objects that are there at the start were written at negative instants.
pub(super) type Nanos = i64;
pub(super) const NEVER: Nanos = Nanos::MAX;

pub(super) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos() as Nanos
}

/// Some objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lot {
    pub count: u64,
    pub bytes: u64,
}

impl Lot {
    pub fn of(count: u64, size: u64) -> Lot {
        Lot { count, bytes: count * size }
    }

    pub fn plus(self, other: Lot) -> Lot {
        Lot { count: self.count + other.count, bytes: self.bytes + other.bytes }
    }

    fn minus(self, other: Lot) -> Lot {
        Lot { count: self.count - other.count, bytes: self.bytes - other.bytes }
    }

    pub fn mean_size(self) -> u64 {
        self.bytes.checked_div(self.count).unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    /// With its place in the bucket's `reads`, counted from 1. At 0 it is too young for any.
    Live(usize),
    Noncurrent,
    SoftDeleted,
}

#[derive(Clone, Copy)]
struct Cohort {
    lot: Lot,
    size_band: usize,
    class: usize,
    state: State,
    /// How many steps of its course it has taken.
    step: usize,
    created: Nanos,
    /// When its class's minimum duration began to count.
    entered: Nanos,
    /// When it was created, if it is live, and otherwise when it came into its state.
    since: Nanos,
}

/// Objects, bytes and billed bytes, or those times nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measures {
    pub objects: u128,
    pub bytes: u128,
    pub billed: u128,
}

/// The objects in one class and one state.
pub(super) struct Shelf {
    pub class: usize,
    pub state: State,
    pub lot: Lot,
    billed: u128,
    changed: Nanos,
    held: Measures,
}

impl Shelf {
    /// What it has held, integrated over time.
    pub fn held_by(&self, now: Nanos) -> Measures {
        let over =
            |before: u128, level: u128| before.saturating_add(level.saturating_mul((now - self.changed) as u128));
        Measures {
            objects: over(self.held.objects, self.lot.count.into()),
            bytes: over(self.held.bytes, self.lot.bytes.into()),
            billed: over(self.held.billed, self.billed),
        }
    }
}

/// What has been done in one class.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Activity {
    /// Requests that wrote to it.
    pub writes: u128,
    /// Objects that rules moved into it.
    pub moves: u128,
    /// The billed bytes of what left early, times the nanoseconds by which it did.
    pub unserved: u128,
}

pub(super) struct Inventory {
    pub policy: Policy,
    /// Nothing later than this needs to be queued.
    horizon: Nanos,
    /// By when each is due, then in the order queued.
    queue: BTreeMap<(Nanos, u64), Cohort>,
    queued: u64,
    /// The cohort that was last queued at each point of each course, which the next may join.
    newest: BTreeMap<(usize, usize, State, usize), (Nanos, u64)>,
    /// The fraction of an object that each step of churn has carried over, by size band and step.
    carried: BTreeMap<(usize, usize), u64>,
    pub shelves: Vec<Shelf>,
    /// By class.
    pub activity: Vec<Activity>,
    pub total: Lot,
    /// The objects and bytes written during the run.
    pub written: (u128, u128),
    /// Objects that are gone for good.
    pub removed: u128,
    /// Objects that retention or a hold kept their owners from replacing or deleting.
    pub protected: u128,
}

impl Inventory {
    pub fn new(policy: Policy, horizon: Nanos) -> Inventory {
        Inventory {
            activity: vec![Activity::default(); policy.classes.len()],
            policy,
            horizon,
            queue: BTreeMap::new(),
            queued: 0,
            newest: BTreeMap::new(),
            carried: BTreeMap::new(),
            shelves: Vec::new(),
            total: Lot::default(),
            written: (0, 0),
            removed: 0,
            protected: 0,
        }
    }

    /// When [`act`](Self::act) next has something to do.
    pub fn next_due(&self) -> Option<Nanos> {
        self.queue.first_key_value().map(|((due, _), _)| *due)
    }

    /// Adds objects that were written `age` before the start. What rules did to them before it costs nothing.
    pub fn stock(&mut self, lot: Lot, class: usize, age: Nanos) {
        let mut cohort = self.cohort(lot, class, -age);
        for step in self.policy.courses[cohort.size_band].live.steps.iter().take_while(|step| step.age < age) {
            cohort.step += 1;
            match step.action {
                Action::Move(class) if class > cohort.class => cohort.enter(&self.policy, class, step.age - age),
                Action::Read(entry) => cohort.state = State::Live(entry),
                _ => {}
            }
        }
        self.put(0, cohort);
    }

    pub fn write(&mut self, now: Nanos, lot: Lot, class: usize) {
        let requests = self.policy.upload.requests(lot.mean_size());
        self.activity[class].writes += u128::from(lot.count) * u128::from(requests);
        self.written = (self.written.0 + u128::from(lot.count), self.written.1 + u128::from(lot.bytes));
        self.put(now, self.cohort(lot, class, now));
    }

    fn cohort(&self, lot: Lot, class: usize, created: Nanos) -> Cohort {
        let (size_band, state) = (self.policy.size_band(lot.mean_size()), self.policy.first_state());
        Cohort { lot, size_band, class, state, step: 0, created, entered: created, since: created }
    }

    /// The objects for which the next thing that is due needs room: replacements, if their old versions stay.
    pub fn room_wanted(&self, now: Nanos) -> Lot {
        let next = self.queue.first_key_value().filter(|_| self.policy.keeps_old_versions());
        let Some((_, cohort)) = next.filter(|(_, cohort)| self.expiry(now, cohort) > now) else {
            return Lot::default();
        };
        match self.policy.course(cohort.size_band, cohort.state).steps[cohort.step].action {
            Action::Replace(share) if !self.is_protected(now, cohort) => {
                Lot::of(self.part_of(cohort, share).0, cohort.lot.mean_size())
            }
            _ => Lot::default(),
        }
    }

    /// Does the next thing that is due, with room for `granted` of the objects that it [wants](Self::room_wanted).
    pub fn act(&mut self, now: Nanos, granted: u64) {
        let Some((_, mut cohort)) = self.queue.pop_first() else { return };
        self.shelve(now, &cohort, false);
        // Deleting comes before anything else that is due with it.
        if self.expiry(now, &cohort) <= now {
            return self.retire(now, cohort);
        }
        let action = self.policy.course(cohort.size_band, cohort.state).steps[cohort.step].action;
        match action {
            Action::Move(class) if class > cohort.class => {
                if self.policy.moves_restart_minimum {
                    self.charge_early(now, &cohort);
                }
                self.activity[class].moves += u128::from(cohort.lot.count);
                cohort.enter(&self.policy, class, now);
            }
            Action::Move(_) => {}
            Action::Read(entry) => cohort.state = State::Live(entry),
            Action::Delete(share) => {
                let count = self.churned(now, &cohort, share);
                self.retire(now, cohort.split(count));
            }
            Action::Replace(share) => {
                let (count, size) = (self.churned(now, &cohort, share), cohort.lot.mean_size());
                let count = if self.policy.keeps_old_versions() { granted } else { count };
                self.retire(now, cohort.split(count));
                self.write(now, Lot::of(count, size), self.policy.class);
            }
        }
        self.put(now, Cohort { step: cohort.step + 1, ..cohort });
    }

    /// The whole objects in a share of a cohort, and the fraction that is carried over to the next at its step.
    fn part_of(&self, cohort: &Cohort, share: u64) -> (u64, u64) {
        let carried = self.carried.get(&(cohort.size_band, cohort.step)).copied().unwrap_or(0);
        let parts = u128::from(cohort.lot.count) * u128::from(share) + u128::from(carried);
        ((parts / u128::from(WHOLE)) as u64, (parts % u128::from(WHOLE)) as u64)
    }

    /// Nothing keeps a live object from becoming a noncurrent one.
    fn is_protected(&self, now: Nanos, cohort: &Cohort) -> bool {
        !self.policy.versioning && self.policy.protection.free_from(cohort.created, now) > now
    }

    /// How many objects of a cohort their owners get to replace or delete.
    fn churned(&mut self, now: Nanos, cohort: &Cohort, share: u64) -> u64 {
        let (count, carried) = self.part_of(cohort, share);
        self.carried.insert((cohort.size_band, cohort.step), carried);
        if self.is_protected(now, cohort) {
            self.protected += u128::from(count);
            return 0;
        }
        count
    }

    /// Takes a cohort that is off the shelves one state nearer to being gone.
    fn retire(&mut self, now: Nanos, cohort: Cohort) {
        let state = match cohort.state {
            State::Live(_) if self.policy.versioning => State::Noncurrent,
            State::Live(_) | State::Noncurrent if self.policy.soft_delete > 0 => State::SoftDeleted,
            _ => {
                self.removed += u128::from(cohort.lot.count);
                return self.charge_early(now, &cohort);
            }
        };
        self.put(now, Cohort { state, step: 0, since: now, ..cohort });
    }

    fn charge_early(&mut self, now: Nanos, cohort: &Cohort) {
        let class = &self.policy.classes[cohort.class];
        let early = (class.min_duration - (now - cohort.entered)).max(0);
        let unserved = &mut self.activity[cohort.class].unserved;
        *unserved = unserved.saturating_add(class.billed(cohort.lot).saturating_mul(early as u128));
    }

    /// When a rule deletes a cohort, or its time as a deleted one ends.
    fn expiry(&self, now: Nanos, cohort: &Cohort) -> Nanos {
        let Cohort { size_band, state, created, since, .. } = *cohort;
        let due = self.policy.course(size_band, state).expiry.map_or(NEVER, |age| since.saturating_add(age).max(now));
        match state {
            State::Live(_) if self.policy.versioning => due,
            State::SoftDeleted => due,
            _ => self.policy.protection.free_from(created, due),
        }
    }

    /// Puts a cohort on its shelf, and in the queue if anything is to happen to it.
    fn put(&mut self, now: Nanos, cohort: Cohort) {
        if cohort.lot.count == 0 {
            return;
        }
        self.shelve(now, &cohort, true);
        let step = self.policy.course(cohort.size_band, cohort.state).steps.get(cohort.step);
        let due = step.map_or(NEVER, |step| cohort.since.saturating_add(step.age)).min(self.expiry(now, &cohort));
        if due > self.horizon {
            return;
        }
        let point = (cohort.size_band, cohort.class, cohort.state, cohort.step);
        if let Some(newest) = self.newest.get(&point).and_then(|place| self.queue.get_mut(place))
            && newest.is_near(&cohort, self.policy.grain)
        {
            newest.lot = newest.lot.plus(cohort.lot);
            return;
        }
        self.queued += 1;
        self.newest.insert(point, (due, self.queued));
        self.queue.insert((due, self.queued), cohort);
    }

    fn shelve(&mut self, now: Nanos, &Cohort { lot, class, state, .. }: &Cohort, is_added: bool) {
        let position = self.shelves.iter().position(|shelf| (shelf.class, shelf.state) == (class, state));
        let position = position.unwrap_or_else(|| {
            let held = Measures::default();
            self.shelves.push(Shelf { class, state, lot: Lot::default(), billed: 0, changed: now, held });
            self.shelves.len() - 1
        });
        let (shelf, billed) = (&mut self.shelves[position], self.policy.classes[class].billed(lot));
        (shelf.held, shelf.changed) = (shelf.held_by(now), now);
        (shelf.lot, shelf.billed, self.total) = match is_added {
            true => (shelf.lot.plus(lot), shelf.billed + billed, self.total.plus(lot)),
            false => (shelf.lot.minus(lot), shelf.billed - billed, self.total.minus(lot)),
        };
    }
}

impl Cohort {
    fn enter(&mut self, policy: &Policy, class: usize, time: Nanos) {
        self.class = class;
        if policy.moves_restart_minimum {
            self.entered = time;
        }
    }

    /// Takes out some of its objects.
    fn split(&mut self, count: u64) -> Cohort {
        let bytes = u128::from(self.lot.bytes) * u128::from(count) / u128::from(self.lot.count);
        let lot = Lot { count, bytes: bytes as u64 };
        self.lot = self.lot.minus(lot);
        Cohort { lot, ..*self }
    }

    fn is_near(&self, other: &Cohort, grain: Nanos) -> bool {
        let pairs = [(self.created, other.created), (self.entered, other.entered), (self.since, other.since)];
        pairs.iter().all(|(own, other)| own.abs_diff(*other) < grain as u64)
    }
}
