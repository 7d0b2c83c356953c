//! What to write down.

use sim_core::Time;

/// A kind of entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    /// VMs are placed, boot, move and stop.
    Vms,
    /// Hosts are switched on and off.
    Hosts,
    /// Pods are created, scheduled, evicted and removed.
    Pods,
    /// Jobs are submitted, start and end.
    Jobs,
    /// The tasks of workflows and data platforms do likewise.
    Tasks,
    /// Requests arrive and are answered.
    Requests,
    /// What streams and warehouses do.
    Data,
    /// Autoscalers act, or are held back.
    Scaling,
    /// Faults begin and end.
    Faults,
    /// The events that a report lists.
    Notices,
    /// At the end, each line of the bill.
    Bill,
}

impl Log {
    /// Those of things that happen in the course of a run.
    pub const EVENTS: [Log; 10] = {
        use Log::*;
        [Vms, Hosts, Pods, Jobs, Tasks, Requests, Data, Scaling, Faults, Notices]
    };

    /// What users call it.
    pub fn name(self) -> &'static str {
        ["vms", "hosts", "pods", "jobs", "tasks", "requests", "data", "scaling", "faults", "notices", "bill"]
            [self as usize]
    }
}

/// Which requests to keep from end to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    /// The slowest that completed after the warm-up.
    Slowest,
    /// Of those, one whose latency is within 1% of this quantile, and whose time went as that of its like did.
    Quantile(f64),
    /// The first to fail or be rejected.
    Failed,
    /// The oldest that had no answer at the end.
    Unfinished,
    /// Up to so many, evenly spread.
    Sample(usize),
}

/// What a run is to write down.
#[derive(Clone, Debug)]
pub struct Watch {
    /// The logs to write.
    pub logs: Vec<Log>,
    /// The names of tables, of their things or of machines. With none, everything is of interest.
    pub about: Vec<String>,
    /// Whether only what went wrong is of interest.
    pub only_problems: bool,
    /// When to begin.
    pub from: Time,
    /// The last instant of interest.
    pub until: Time,
    /// The most entries to keep.
    pub most: usize,
    /// Whether entries are to say why. That can take a look at every host for each.
    pub with_reasons: bool,
    /// Which requests to keep from end to end.
    pub pick: Option<Pick>,
}

impl Default for Watch {
    fn default() -> Self {
        let (logs, about, only_problems) = Default::default();
        Watch {
            logs,
            about,
            only_problems,
            from: Time::ZERO,
            until: Time::NEVER,
            most: 1000,
            with_reasons: false,
            pick: None,
        }
    }
}

impl Watch {
    /// Whether a thing of the table at `owner` is of interest.
    pub(crate) fn is_about(&self, owner: &str, is_called: impl Fn(&str) -> bool) -> bool {
        let is_in =
            |path: &str, name: &str| path.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        let unqualified = owner.split_once('.').map_or(owner, |(_, name)| name);
        let fits = |name: &String| is_in(owner, name) || is_in(unqualified, name) || is_called(name);
        self.about.is_empty() || self.about.iter().any(fits)
    }
}
