//! Stopping a run that gets nowhere.

use results::{Notation, Unit};
use sim_core::Time;
use sim_core::stats::{Formula, Stats, WatchId};

use crate::monitor::Monitor;
use crate::{Key, Problem};

/// Past this, time is taken to be stuck.
const MOST_EVENTS_AT_ONE_INSTANT: u64 = 30_000_000;
/// Work that can never be done would keep a run without a duration going for as long as any timer ticks.
const MOST_EVENTS_WITHOUT_WORK: u64 = 10_000_000;

#[derive(Default)]
pub(crate) struct Watchdog {
    /// The latest instant at which it looked, and the number of events before it.
    instant: (Time, u64),
    /// In a run without a duration: how much work comes and goes, and the number of events when that was last read.
    work: Option<(Formula, WatchId, u64)>,
}

impl Watchdog {
    pub fn new(monitor: &Monitor, stats: &mut Stats, has_duration: bool) -> Watchdog {
        let work = (!has_duration).then(|| {
            let paths = monitor.metrics().map(|metric| metric.path);
            let signs = paths.filter(|path| is_sign_of_life(path));
            let work = Formula::Sum(signs.filter_map(|path| Some(monitor.look_up(path).ok()?.0)).collect());
            let watch = stats.watch([&work]);
            (work, watch, 0)
        });
        Watchdog { work, ..Watchdog::default() }
    }

    /// Call it every so many events.
    pub fn look(&mut self, stats: &mut Stats, now: Time, events: u64) -> Result<(), Problem> {
        let at = || Notation::PLAIN.value(Unit::Seconds, now.as_secs_f64());
        if now > self.instant.0 {
            self.instant = (now, events);
        } else if events - self.instant.1 > MOST_EVENTS_AT_ONE_INSTANT {
            let text = format!(
                "time is stuck at {}, after {MOST_EVENTS_AT_ONE_INSTANT} events at that instant\n\
                 something repeats without taking time, such as users who do not `think` and are refused at once",
                at()
            );
            return Err(Problem::new(&Key::default(), text));
        }
        if let Some((work, watch, read_at)) = &mut self.work
            && events - *read_at >= MOST_EVENTS_WITHOUT_WORK
        {
            *read_at = events;
            if work.evaluate(&stats.cut(*watch, now)) == Some(0.0) {
                let text = format!(
                    "no work came or ended in {MOST_EVENTS_WITHOUT_WORK} events, by {}, so some may never be done\n\
                     add a `duration`, and the report will say what is left unfinished",
                    at()
                );
                return Err(Problem::new(&Key::top("duration"), text));
            }
        }
        Ok(())
    }
}

/// Whether a metric counts work as it comes or goes. A call that fails does not, since it may be retried for ever.
fn is_sign_of_life(path: &str) -> bool {
    let (kind, name) = (path.split('.').next().unwrap_or_default(), path.rsplit('.').next().unwrap_or_default());
    let is_demand = ["traffic", "jobs", "transfers", "pods", "workflow"].contains(&kind);
    ["completed", "published", "acknowledged", "dead_lettered"].contains(&name)
        || (is_demand && ["arrived", "failed", "rejected"].contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_that_fails_is_no_progress() {
        assert!(["jobs.a.failed", "traffic.a.arrived", "database.a.completed"].into_iter().all(is_sign_of_life));
        assert!(!["database.a.arrived", "service.a.failed", "fault.a.strikes"].into_iter().any(is_sign_of_life));
    }
}
