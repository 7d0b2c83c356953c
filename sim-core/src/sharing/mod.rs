//! Exact weighted max-min sharing down a tree of groups.

mod account;
pub(crate) mod class;
mod classes;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use account::Account;
pub use account::{AccountSpec, Quota};
use class::Ending;
use classes::Classes;

use crate::stats::GaugeId;
use crate::{Alarm, Duration, IdVec, Kernel, Time};

crate::id! {
    /// A group in a [`Sharing`].
    pub GroupId
}

/// Trees of groups that share capacity: a host among its VMs, a VM among its requests.
///
/// The members of a group are tasks and other groups. Each gets a rate in proportion to its weight, but no more than
/// its cap or than it can use; what it leaves goes to the others. What groups have reserved is served first. Rates are
/// in work a nanosecond, whatever work is.
///
/// Starting or ending one of a group's n tasks costs O(log n), plus a step for each ancestor and for each distinct
/// ratio of cap to weight in the group. Sibling groups are visited only while their parent is short of capacity.
///
/// Changes take effect at [`reschedule`](Self::reschedule), which must be called before the next event is taken.
/// Each task carries a `T` that names its owner.
pub struct Sharing<T> {
    groups: Groups<T>,
    changed: Vec<GroupId>,
    removed: Vec<GroupId>,
    tasks_started: u64,
    news: VecDeque<Usage>,
}

/// How a group is made.
#[derive(Clone, Copy, Debug)]
pub struct GroupSpec {
    /// The group whose capacity this one shares, if any.
    pub parent: Option<GroupId>,
    /// Its weight among its parent's members. At least 1.
    pub weight: u32,
    /// The most it can use. It must be finite.
    pub cap: f64,
    /// A gauge to which the rate in use is added, in the units of [`gauge_level`].
    pub gauge: Option<GaugeId>,
    /// What it may take from its parent before the rest is shared. Siblings must not reserve more than there is.
    pub reserved: f64,
    /// What it takes from its parent for each unit that its members get.
    pub cost: f64,
    /// With a tag, every change is told by [`Sharing::news`].
    pub tag: Option<u32>,
}

/// The rates of a tagged group, from now on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The group's tag.
    pub tag: u32,
    /// What its members and its background load could use, were there no limit on the group.
    pub wanted: f64,
    /// As much of that as its cap allows.
    pub allowed: f64,
    /// As much of that as its parent grants.
    pub used: f64,
}

impl GroupSpec {
    /// A resource of its own.
    pub fn root(capacity: f64) -> Self {
        Self { parent: None, weight: 1, cap: capacity, gauge: None, reserved: 0.0, cost: 1.0, tag: None }
    }
}

/// How a task is made.
#[derive(Clone, Copy, Debug)]
pub struct TaskSpec {
    /// The work of each member.
    pub work: f64,
    /// The weight of each member. At least 1.
    pub weight: u32,
    /// The highest rate of each member.
    pub cap: f64,
    /// How many like members the task stands for. They end together. At least 1.
    pub count: u32,
}

impl TaskSpec {
    /// One member that takes whatever it can get.
    #[inline]
    pub fn new(work: f64) -> Self {
        Self { work, weight: 1, cap: f64::INFINITY, count: 1 }
    }
}

/// A running task. It is good only until the task ends.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    group: GroupId,
    class: u32,
    weight: u32,
    count: u32,
    ending: Ending,
}

/// The event that a group's next task is done, or that its quota stops it or lets it go. Pass it to [`Sharing::finish`].
#[derive(Clone, Copy, Debug)]
pub struct Due(GroupId);

/// A rate as gauges hold it: in billionths, because whole numbers add up without drift.
#[inline]
pub fn gauge_level(rate: f64) -> i64 {
    crate::time::nearest_whole(rate * 1e9)
}

/// Stands for a class when an alarm is for a group's quota.
const QUOTA: u32 = u32::MAX;

struct Group<T> {
    spec: GroupSpec,
    background: f64,
    classes: Classes<T>,
    /// When the classes' clocks were last brought up to date.
    advanced: Time,
    alarm: Alarm,
    /// The class whose task the alarm is for, or else [`QUOTA`].
    next_class: u32,
    account: Option<Box<Account<T>>>,
    children: Vec<GroupId>,
    /// The sum of the children's `demand`, in the units of [`gauge_level`].
    child_demand: i64,
    /// What the group would take if its parent let it. A root has none.
    demand: f64,
    /// What its parent lets its members use.
    allowance: f64,
    /// Whether some child's allowance is finite.
    rationing: bool,
    /// The level that it gives its gauge.
    used: i64,
    changed: bool,
}

impl<T> Default for Sharing<T> {
    fn default() -> Self {
        Self {
            groups: IdVec::default(),
            changed: Vec::new(),
            removed: Vec::new(),
            tasks_started: 0,
            news: VecDeque::new(),
        }
    }
}

impl<T: Copy> Sharing<T> {
    /// Adds an idle group.
    pub fn add_group(&mut self, spec: GroupSpec) -> GroupId {
        let group = Group {
            spec,
            background: 0.0,
            classes: Classes::default(),
            advanced: Time::ZERO,
            alarm: Alarm::default(),
            next_class: 0,
            account: None,
            children: Vec::new(),
            child_demand: 0,
            demand: 0.0,
            allowance: f64::INFINITY,
            rationing: false,
            used: 0,
            changed: false,
        };
        let id = match self.removed.pop() {
            Some(id) => {
                self.groups[id] = group;
                id
            }
            None => self.groups.push(group),
        };
        if let Some(parent) = spec.parent {
            self.groups[parent].children.push(id);
        }
        id
    }

    /// Counts what an idle group uses from now on, and holds it to any quota.
    pub fn open_account(&mut self, now: Time, id: GroupId, spec: AccountSpec<T>) {
        self.groups[id].account = Some(Box::new(Account::new(now, spec)));
    }

    /// Removes a group that has no tasks and no children. Its id may be given to a later group.
    pub fn remove_group<E: Copy + From<Due>>(&mut self, kernel: &mut Kernel<E>, id: GroupId) {
        self.set_background(id, 0.0);
        self.groups[id].account.iter_mut().for_each(|account| account.held_cap = None);
        self.reschedule(kernel);
        let group = &self.groups[id];
        assert!(group.children.is_empty() && group.classes.claims().next().is_none(), "a group in use");
        if let Some(parent) = group.spec.parent {
            self.groups[parent].children.retain(|child| *child != id);
        }
        self.removed.push(id);
    }

    /// Changes the most that a group can use.
    pub fn set_cap(&mut self, id: GroupId, cap: f64) {
        self.touch(id).spec.cap = cap;
    }

    /// Changes all but the gauge of a group. With another parent, it moves there with its running tasks.
    pub fn reconfigure(&mut self, id: GroupId, spec: GroupSpec) {
        let group = self.touch(id);
        let before = std::mem::replace(&mut group.spec, spec);
        group.spec.gauge = before.gauge;
        if (before.parent, before.weight, before.reserved, before.cost)
            == (spec.parent, spec.weight, spec.reserved, spec.cost)
        {
            return;
        }
        // It makes its claim anew, so that the parent divides again.
        let demand = std::mem::take(&mut group.demand);
        group.allowance = f64::INFINITY;
        if let Some(parent) = before.parent {
            self.touch(parent).child_demand -= gauge_level(demand);
        }
        if before.parent != spec.parent {
            before.parent.inspect(|parent| self.groups[*parent].children.retain(|child| *child != id));
            spec.parent.inspect(|parent| self.groups[*parent].children.push(id));
        }
    }

    /// Changes the caps of a group's running tasks in proportion, so that a cap of `from` becomes `to`. So do the caps,
    /// background loads and units of the groups within it that have accounts, and the caps of their tasks.
    pub fn scale_tasks(&mut self, id: GroupId, from: f64, to: f64) {
        self.touch(id).classes.for_each(|_, class| class.pace_cap = class.pace_cap / from * to);
        for position in 0..self.groups[id].children.len() {
            let child = self.groups[id].children[position];
            let Group { account: Some(account), spec, background, .. } = &mut self.groups[child] else { continue };
            for rate in [&mut spec.cap, background, &mut account.spec.unit].into_iter().chain(&mut account.held_cap) {
                *rate = *rate / from * to;
            }
            self.scale_tasks(child, from, to);
        }
    }

    /// Whether no group has a task. It visits them all.
    pub fn is_idle(&self) -> bool {
        self.groups.iter().all(|group| group.classes.claims().next().is_none())
    }

    /// Whether [`news`](Self::news) has anything to tell.
    #[inline]
    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// The oldest change in a tagged group that has not been told yet.
    #[inline]
    pub fn news(&mut self) -> Option<Usage> {
        self.news.pop_front()
    }

    /// Sets a steady load on a group, which is served before its members.
    pub fn set_background(&mut self, id: GroupId, rate: f64) {
        self.touch(id).background = rate;
    }

    /// Starts a task in a group.
    #[inline(always)]
    pub fn start(&mut self, now: Time, id: GroupId, spec: TaskSpec, owner: T) -> Task {
        self.tasks_started += 1;
        let serial = self.tasks_started;
        let group = self.touch(id);
        group.advance(now);
        let (pace_cap, work_per_weight) = match spec.weight {
            1 => (spec.cap, spec.work),
            weight => (spec.cap / f64::from(weight), spec.work / f64::from(weight)),
        };
        let (position, class) = group.classes.for_cap(pace_cap);
        let weight = u64::from(spec.weight) * u64::from(spec.count);
        let ending = class.start(work_per_weight, weight, serial, owner);
        Task { group: id, class: position, weight: spec.weight, count: spec.count, ending }
    }

    /// Ends the task that is due, and returns its owner, or else that of the group's [`Quota`].
    #[inline(always)]
    pub fn finish(&mut self, now: Time, due: Due) -> T {
        let group = self.touch(due.0);
        group.advance(now);
        match group.classes.get_mut(group.next_class) {
            Some(class) => class.finish_first(),
            None => group.stop_or_go().owner,
        }
    }

    /// Stops a running task, and returns the work that each of its members had left.
    pub fn cancel(&mut self, now: Time, task: Task) -> f64 {
        let left = self.work_left(now, task);
        let class = self.touch(task.group).classes.get_mut(task.class).expect("classes stay");
        class.cancel(task.ending, u64::from(task.weight) * u64::from(task.count));
        left
    }

    /// The work that each member of a running task has left.
    pub fn work_left(&mut self, now: Time, task: Task) -> f64 {
        let group = &mut self.groups[task.group];
        group.advance(now);
        group.classes.get_mut(task.class).expect("classes stay").left(task.ending) * f64::from(task.weight)
    }

    /// Works out the rates that changes have affected, and moves the alarms of their groups.
    #[inline(always)]
    pub fn reschedule<E: Copy + From<Due>>(&mut self, kernel: &mut Kernel<E>) {
        let Sharing { groups, changed, news, .. } = self;
        for &first in changed.iter() {
            let mut id = first;
            while let Some((parent, change)) = divide(groups, news, kernel, id, true) {
                groups[parent].child_demand += change;
                id = parent;
            }
        }
        changed.clear();
    }

    #[inline]
    fn touch(&mut self, id: GroupId) -> &mut Group<T> {
        let group = &mut self.groups[id];
        if !std::mem::replace(&mut group.changed, true) {
            self.changed.push(id);
        }
        group
    }
}

type Groups<T> = IdVec<GroupId, Group<T>>;

/// Divides what a group may use among its members. If it `claims` from its parent too, and that claim has changed,
/// this returns the parent and the change.
#[inline(always)]
fn divide<T, E: Copy + From<Due>>(
    groups: &mut Groups<T>,
    news: &mut VecDeque<Usage>,
    kernel: &mut Kernel<E>,
    id: GroupId,
    claims: bool,
) -> Option<(GroupId, i64)> {
    let mut group = &mut groups[id];
    group.changed = false;
    let besides_tasks = group.background + group.child_demand as f64 * 1e-9;
    let wanted = group.classes.claims().fold(besides_tasks, |wanted, (_, demand)| wanted + demand);
    let available = least(group.spec.cap, group.allowance);
    let pace = if wanted <= available {
        f64::INFINITY
    } else if group.children.is_empty() && group.classes.is_single() {
        let weight = group.classes.claims().next().map(|(weight, _)| weight);
        weight.map_or(0.0, |weight| ((available - group.background) / weight).max(0.0))
    } else {
        let pace = fair_pace(groups, id, available);
        group = &mut groups[id];
        pace
    };

    let (allowed, used) = (least(wanted, group.spec.cap), least(wanted, available));
    if let Some(tag) = group.spec.tag {
        news.push_back(Usage { tag, wanted, allowed, used });
    }
    if let Some(gauge) = group.spec.gauge {
        let level = gauge_level(used);
        if level != group.used {
            kernel.stats.add(gauge, kernel.queue.now(), level - std::mem::replace(&mut group.used, level));
        }
    }
    if group.account.is_some() {
        group.set_pace_within_quota(kernel, id, pace, used);
    } else {
        group.set_pace(kernel, id, pace);
    }
    let claim = group.spec.parent.filter(|_| claims).and_then(|parent| {
        let demand = allowed * group.spec.cost;
        let before = std::mem::replace(&mut group.demand, demand);
        (demand != before).then(|| (parent, gauge_level(demand) - gauge_level(before)))
    });
    if !group.children.is_empty() && (group.rationing || pace < f64::INFINITY) {
        ration(groups, news, kernel, id, pace);
    }
    claim
}

/// The rate for each unit of weight at which the members use up what is available.
#[inline(never)]
fn fair_pace<T>(groups: &Groups<T>, id: GroupId, available: f64) -> f64 {
    let group = &groups[id];
    let children = group.children.iter().map(|child| &groups[*child]);
    let reserved: f64 = children.clone().map(|child| least(child.demand, child.spec.reserved)).sum();
    let unreserved =
        children.map(|child| (f64::from(child.spec.weight), (child.demand - child.spec.reserved).max(0.0)));
    let claims = group.classes.claims().chain(unreserved);
    let mut pace = 0.0;
    // Each round satisfies the members that want no more than the pace, and spreads the rest over the others.
    loop {
        let start = (available - group.background - reserved, 0.0);
        let (left, hungry) = claims.clone().fold(start, |(left, hungry), (weight, demand)| {
            if demand <= weight * pace { (left - demand, hungry) } else { (left, hungry + weight) }
        });
        let next = left / hungry;
        if hungry == 0.0 || next <= pace {
            return pace;
        }
        pace = next;
    }
}

#[inline(never)]
fn ration<T, E: Copy + From<Due>>(
    groups: &mut Groups<T>,
    news: &mut VecDeque<Usage>,
    kernel: &mut Kernel<E>,
    id: GroupId,
    pace: f64,
) {
    groups[id].rationing = pace < f64::INFINITY;
    for position in 0..groups[id].children.len() {
        let child_id = groups[id].children[position];
        let child = &mut groups[child_id];
        let allowance = (child.spec.reserved + pace * f64::from(child.spec.weight)) / child.spec.cost;
        let before = std::mem::replace(&mut child.allowance, allowance);
        if allowance != before && least(allowance, before) < child.demand / child.spec.cost {
            divide(groups, news, kernel, child_id, false);
        }
    }
}

impl<T> Group<T> {
    #[inline]
    fn advance(&mut self, now: Time) {
        if now > self.advanced {
            let nanos = (now - std::mem::replace(&mut self.advanced, now)).as_nanos_f64();
            self.classes.for_each(|_, class| class.advance(nanos));
        }
    }

    #[inline(always)]
    fn set_pace<E: Copy + From<Due>>(&mut self, kernel: &mut Kernel<E>, id: GroupId, pace: f64) {
        let now = kernel.now();
        let soonest = self.pace_classes(now, pace);
        if soonest < f64::INFINITY {
            kernel.queue.set_alarm(&mut self.alarm, now + Duration::from_nanos_f64(soonest), Due(id));
        } else {
            kernel.queue.switch_off(&mut self.alarm);
        }
    }

    #[inline(never)]
    fn set_pace_within_quota<E: Copy + From<Due>>(
        &mut self,
        kernel: &mut Kernel<E>,
        id: GroupId,
        pace: f64,
        used: f64,
    ) {
        let now = kernel.now();
        let mut next = now + Duration::from_nanos_f64(self.pace_classes(now, pace));
        let turn = self.account.as_mut().map_or(Time::NEVER, |account| account.record(&mut kernel.stats, now, used));
        // A task that needs just what is left of the quota ends.
        if turn < next {
            (next, self.next_class) = (turn, QUOTA);
        }
        if next < Time::NEVER {
            kernel.queue.set_alarm(&mut self.alarm, next, Due(id));
        } else {
            kernel.queue.switch_off(&mut self.alarm);
        }
    }

    /// Stops the group because its quota is spent, or lets it go because a period has begun.
    #[cold]
    fn stop_or_go(&mut self) -> &Quota<T> {
        let account = self.account.as_mut().expect("an alarm is for a task or for a quota");
        match account.held_cap.take() {
            Some(cap) => self.spec.cap = cap,
            None => account.held_cap = Some(std::mem::take(&mut self.spec.cap)),
        }
        account.spec.quota.as_ref().expect("only a quota sets a time")
    }

    /// Gives each class its pace, and returns the nanoseconds until the first task ends.
    #[inline(always)]
    fn pace_classes(&mut self, now: Time, pace: f64) -> f64 {
        self.advance(now);
        let mut soonest = f64::INFINITY;
        self.classes.for_each(|position, class| {
            class.pace = if class.weight == 0 { 0.0 } else { least(pace, class.pace_cap) };
            let nanos = class.nanos_to_next_end();
            if nanos < soonest {
                (soonest, self.next_class) = (nanos, position);
            }
        });
        soonest
    }
}

/// One instruction, where `f64::min` also spends some on NaN.
#[inline]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
