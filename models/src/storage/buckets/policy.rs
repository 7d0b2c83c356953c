//! A bucket's rules, compiled into the course that an object of each size takes through life.

use indexmap::IndexSet;
use results::{Notation, Unit};
use sim_core::{Duration, Time};

use super::classes::{Class, Upload};
use super::inventory::{Lot, Nanos, State, nanos};
use super::protection::Protection;
use super::{Bucket, BulkReads, Churn, LifecycleRule};
use crate::Key;
use crate::language::{Share, Span};
use crate::network::Provider;
use crate::setup::Setup;

/// All of a cohort, as a share in whole parts.
pub(super) const WHOLE: u64 = 1_000_000_000;
/// Unless a rule says otherwise, S3 moves no smaller object.
const S3_LEAST_MOVED: u64 = 128 << 10;
/// However many objects are written, a run has at most about this many cohorts at each point of a course.
const MOST_COHORTS: u64 = 1_000_000;
const MOST_RULES: usize = 100;

/// In the order in which they happen at one age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Delete(u64),
    Replace(u64),
    Move(usize),
    Read(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Step {
    pub age: Nanos,
    pub action: Action,
}

/// What happens to an object in one state.
#[derive(Default)]
pub(super) struct Course {
    pub steps: Vec<Step>,
    /// The age at which it is deleted, if nothing protects it.
    pub expiry: Option<Nanos>,
}

pub(super) struct Courses {
    pub live: Course,
    noncurrent: Course,
}

/// What of a class decides how much an object is billed for.
pub(super) struct Terms {
    pub min_duration: Nanos,
    min_size: u64,
    overhead: u64,
}

impl Terms {
    /// The bytes that objects of one size band are billed as.
    pub fn billed(&self, lot: Lot) -> u128 {
        let each = |size: u64| u128::from(lot.count) * u128::from(size);
        each(self.min_size).max(lot.bytes.into()) + each(self.overhead)
    }
}

pub(super) struct Policy {
    pub classes: Vec<Terms>,
    /// That of new objects.
    pub class: usize,
    pub upload: Upload,
    /// The sizes from which some rule or class treats objects differently, in order.
    size_limits: Vec<u64>,
    /// By size band.
    pub courses: Vec<Courses>,
    soft_deleted: Course,
    is_read_when_new: bool,
    pub versioning: bool,
    pub soft_delete: Nanos,
    pub protection: Protection,
    /// Whether a move ends one minimum duration and begins another. Otherwise it counts from an object's creation.
    pub moves_restart_minimum: bool,
    /// Objects that are closer than this in time may share a cohort.
    pub grain: Nanos,
}

/// What a policy is made from.
pub(super) struct Source<'a> {
    pub key: &'a Key,
    pub settings: &'a Bucket,
    pub provider: Option<Provider>,
    pub names: &'a IndexSet<String>,
    pub classes: &'a [Class],
    pub end: Option<Time>,
}

/// A lifecycle rule, checked.
struct Rule {
    is_for_live: bool,
    age: Nanos,
    sizes: std::ops::Range<u64>,
    /// `None` deletes.
    class: Option<usize>,
}

impl Policy {
    pub fn new(setup: &mut Setup, source: &Source) -> Policy {
        let Source { key, settings, provider, classes, end, .. } = *source;
        let class = source.class(setup, &key.at("class"), settings.class.as_deref()).unwrap_or(0);
        let rules: Vec<Rule> = (few(setup, &key.at("lifecycle"), &settings.lifecycle).iter().enumerate())
            .filter_map(|(position, rule)| source.rule(setup, &key.at("lifecycle").at(position), rule, class))
            .collect();
        let reads = settings.reads.as_ref().map_or(&[][..], |reads| few(setup, &key.at("reads"), reads.as_slice()));
        let read_age = |reads: &BulkReads| nanos(reads.age.unwrap_or_default().0);
        if !reads.is_sorted_by(|a, b| read_age(a) < read_age(b)) {
            setup.refuse(&key.at("reads"), "each entry needs a greater `age` than the one before it");
        }
        let read_steps =
            reads.iter().zip(1..).map(|(reads, entry)| Step { age: read_age(reads), action: Action::Read(entry) });
        let churn = few(setup, &key.at("churn"), &settings.churn).iter().enumerate();
        let common: Vec<Step> = (churn
            .filter_map(|(position, churn)| source.churn(setup, &key.at("churn").at(position), churn)))
        .chain(read_steps.filter(|step| step.age > 0))
        .collect();

        let rule_limits = rules.iter().flat_map(|rule| [rule.sizes.start, rule.sizes.end]);
        let limits = rule_limits.chain(classes.iter().map(|class| class.min_size));
        let limits: std::collections::BTreeSet<u64> = limits.filter(|limit| (1..u64::MAX).contains(limit)).collect();
        let courses = [0].iter().chain(&limits).map(|size| {
            let rules =
                |live: bool| rules.iter().filter(move |rule| rule.is_for_live == live && rule.sizes.contains(size));
            Courses { live: Course::new(rules(true), &common), noncurrent: Course::new(rules(false), &[]) }
        });

        let usual_soft_delete = if provider == Some(Provider::Gcp) { Duration::DAY * 7 } else { Duration::ZERO };
        let soft_delete = nanos(settings.soft_delete.map_or(usual_soft_delete, |span| span.0));
        let ages = rules.iter().map(|rule| rule.age).chain(common.iter().map(|step| step.age));
        let grain = ages.filter(|age| *age > 0).min().unwrap_or(nanos(Duration::DAY)) / 1000;
        let finest = end.map(|end| nanos(end.elapsed() / MOST_COHORTS));
        let terms = |class: &Class| Terms {
            min_duration: nanos(class.min_duration),
            min_size: class.min_size,
            overhead: class.overhead,
        };
        Policy {
            classes: classes.iter().map(terms).collect(),
            class,
            upload: Upload::new(setup, key, provider, settings),
            courses: courses.collect(),
            size_limits: limits.into_iter().collect(),
            soft_deleted: Course { steps: Vec::new(), expiry: Some(soft_delete) },
            is_read_when_new: reads.first().is_some_and(|reads| read_age(reads) == 0),
            versioning: settings.versioning,
            soft_delete,
            protection: Protection::new(setup, key, settings),
            moves_restart_minimum: provider != Some(Provider::Gcp),
            grain: finest.map_or(grain, |finest| grain.clamp(finest, 10 * finest)).max(1),
        }
    }

    pub fn size_band(&self, size: u64) -> usize {
        self.size_limits.partition_point(|limit| *limit <= size)
    }

    pub fn course(&self, size_band: usize, state: State) -> &Course {
        match state {
            State::Live(_) => &self.courses[size_band].live,
            State::Noncurrent => &self.courses[size_band].noncurrent,
            State::SoftDeleted => &self.soft_deleted,
        }
    }

    pub fn first_state(&self) -> State {
        State::Live(self.is_read_when_new.into())
    }

    pub fn keeps_old_versions(&self) -> bool {
        self.versioning || self.soft_delete > 0
    }

    /// The classes that rules move objects to.
    pub fn destinations(&self) -> impl Iterator<Item = usize> {
        let steps = self.courses.iter().flat_map(|courses| courses.live.steps.iter().chain(&courses.noncurrent.steps));
        steps.filter_map(|step| if let Action::Move(class) = step.action { Some(class) } else { None })
    }
}

impl Course {
    fn new<'a>(rules: impl Iterator<Item = &'a Rule> + Clone, others: &[Step]) -> Course {
        // Of the moves that are due at once, only that to the coldest class is made.
        let coldest = |age: Nanos| rules.clone().filter(|rule| rule.age == age).filter_map(|rule| rule.class).max();
        let moves = rules.clone().filter_map(|rule| {
            let class = rule.class.filter(|_| rule.class == coldest(rule.age))?;
            Some(Step { age: rule.age, action: Action::Move(class) })
        });
        let mut steps: Vec<Step> = moves.chain(others.iter().copied()).collect();
        steps.sort();
        Course { steps, expiry: rules.filter(|rule| rule.class.is_none()).map(|rule| rule.age).min() }
    }
}

/// A list, cut to the length that is allowed once any excess is reported.
fn few<'a, T>(setup: &mut Setup, key: &Key, list: &'a [T]) -> &'a [T] {
    if list.len() > MOST_RULES {
        setup.refuse(key, format!("this list can have at most {MOST_RULES} entries"));
    }
    &list[..list.len().min(MOST_RULES)]
}

impl Source<'_> {
    /// The class that the setting at `key` names, if it is stated and right.
    pub fn class(&self, setup: &mut Setup, key: &Key, name: Option<&str>) -> Option<usize> {
        super::find_class(setup, key, name, self.names, self.settings.blob)
    }

    fn rule(&self, setup: &mut Setup, key: &Key, rule: &LifecycleRule, first_class: usize) -> Option<Rule> {
        setup.at_most_one(key, &[("age", rule.age.is_some()), ("noncurrent", rule.noncurrent.is_some())]);
        setup.at_most_one(key, &[("class", rule.class.is_some()), ("delete", rule.delete)]);
        let unsaid = "this rule does not say when it acts\nadd `age`, or `noncurrent` for old versions";
        let age = setup.accept(key, rule.age.or(rule.noncurrent).ok_or(unsaid))?.0;
        if rule.class.is_none() && !rule.delete {
            setup.refuse(key, "this rule does nothing\nadd `class`, or delete = true");
        }
        if rule.noncurrent.is_some() && !self.settings.versioning {
            setup.refuse(&key.at("noncurrent"), "this bucket keeps no old versions\nadd versioning = true");
        }
        let class = self.class(setup, &key.at("class"), rule.class.as_deref());
        if let Some(class) = class {
            let (name, least) = (&self.names[class], self.classes[class].min_age);
            let is_overtaken = |other: &LifecycleRule| {
                let is_alike = (other.min_size, other.max_size) == (rule.min_size, rule.max_size);
                let is_sooner = |of: fn(&LifecycleRule) -> Option<Span>| of(other).is_some() && of(other) < of(rule);
                let is_colder = other.class.as_ref().and_then(|name| self.names.get_index_of(name)) > Some(class);
                is_alike && is_colder && (is_sooner(|rule| rule.age) || is_sooner(|rule| rule.noncurrent))
            };
            let has_others = self.settings.objects.iter().flat_map(|all| all.as_slice()).any(|one| one.class.is_some())
                || self.settings.ingest.iter().flat_map(|all| all.as_slice()).any(|one| one.class.is_some());
            if (class <= first_class && !has_others)
                || self.settings.lifecycle.iter().take(MOST_RULES).any(is_overtaken)
            {
                let order = results::list_of(self.names.iter().map(|name| format!("`{name}`")), "and");
                let cause =
                    format!("by then objects are in `{name}` or a colder class, and rules move only to colder ones");
                setup.refuse(&key.at("class"), format!("{cause}\nfrom warm to cold, the classes are {order}"));
            } else if age < least {
                let least = Notation::PLAIN.value(Unit::Seconds, least.as_secs_f64());
                setup.refuse(
                    key,
                    format!("no rule may move objects to `{name}` sooner than after {least}\nmake it later"),
                );
            }
        }
        let usual_least = if class.is_some() && self.provider == Some(Provider::Aws) { S3_LEAST_MOVED } else { 0 };
        let sizes = rule.min_size.map_or(usual_least, |size| size.0)..rule.max_size.map_or(u64::MAX, |size| size.0 + 1);
        if sizes.is_empty() {
            let least = crate::storage::written_size(sizes.start);
            setup.refuse(&key.at("max_size"), format!("this is below the rule's `min_size` of {least}"));
        }
        Some(Rule { is_for_live: rule.age.is_some(), age: nanos(age), sizes, class })
    }

    fn churn(&self, setup: &mut Setup, key: &Key, churn: &Churn) -> Option<Step> {
        setup.at_most_one(key, &[("replace", churn.replace.is_some()), ("delete", churn.delete.is_some())]);
        let parts = |share: Share| (share.0 * WHOLE as f64).round() as u64;
        let action = churn.replace.map(parts).map(Action::Replace).or(churn.delete.map(parts).map(Action::Delete));
        let action = setup.accept(key, action.ok_or("this does nothing\nadd `replace` or `delete`, with a share"))?;
        let age = setup.lasting(&key.at("age"), Some(churn.age))?;
        if churn.replace.is_some() {
            match self.end {
                None => setup.refuse(key, "objects would be replaced for ever\nadd a `duration`"),
                Some(end) if age * MOST_COHORTS < end.elapsed() => {
                    setup.refuse(&key.at("age"), "objects would be replaced over a million times\nuse a greater age");
                }
                Some(_) => {}
            }
        }
        Some(Step { age: nanos(age), action })
    }
}
