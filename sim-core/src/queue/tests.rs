use proptest::prelude::*;

use super::*;
use crate::{Duration, Seed};

/// The slow twin: a list in the order scheduled, searched from end to end.
#[derive(Default)]
struct NaiveQueue {
    entries: Vec<(Time, u32, Option<usize>)>,
}

impl NaiveQueue {
    fn cancel(&mut self, timer: usize) {
        self.entries.retain(|entry| entry.2 != Some(timer));
    }

    fn pop_before(&mut self, limit: Time) -> Option<(Time, u32)> {
        let first = (0..self.entries.len()).min_by_key(|index| self.entries[*index].0)?;
        (self.entries[first].0 < limit).then(|| self.entries.remove(first)).map(|(at, event, _)| (at, event))
    }
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn events_come_out_as_from_a_naive_list(seed: u64, widest in 1..50usize, pops in 0.1..0.55f64) {
        let mut draws = Seed(seed).stream("operations");
        let (mut queue, mut naive) = (EventQueue::<u32>::default(), NaiveQueue::default());
        let mut timers: Vec<Timer> = (0..40).map(|_| Timer::default()).collect();
        let mut alarms: Vec<Alarm> = (0..12).map(|_| Alarm::default()).collect();
        // An alarm's event is its number. One that has rung must be seen to next.
        let mut rung = None;
        for event in 100..2600 {
            let bits = draws.below(widest);
            let at = queue.now() + Duration::from_nanos(draws.below(1 << bits) as u64);
            let timer = draws.below(timers.len());
            if let Some(alarm) = rung.take().or_else(|| draws.chance(0.1).then_some(timer % alarms.len())) {
                let handle = timers.len() + alarm;
                if draws.chance(0.3) {
                    queue.switch_off(&mut alarms[alarm]);
                    naive.cancel(handle);
                } else {
                    queue.set_alarm(&mut alarms[alarm], at, alarm as u32);
                    if !naive.entries.contains(&(at, alarm as u32, Some(handle))) {
                        naive.cancel(handle);
                        naive.entries.push((at, alarm as u32, Some(handle)));
                    }
                }
            } else if draws.chance(pops) {
                let limit = if draws.chance(0.3) { at } else { Time::NEVER };
                let popped = queue.pop_before(limit).map(|event| (queue.now(), event));
                prop_assert_eq!(popped, naive.pop_before(limit));
                rung = popped.map(|(_, event)| event as usize).filter(|event| *event < alarms.len());
            } else if draws.chance(0.6) {
                queue.schedule(at, event);
                naive.entries.push((at, event, None));
            } else if draws.chance(0.01) {
                queue.sweep();
            } else if draws.chance(0.2) {
                queue.cancel(&mut timers[timer]);
                naive.cancel(timer);
            } else if queue.due(&timers[timer]) != Some(at) {
                queue.set(&mut timers[timer], at, event);
                naive.cancel(timer);
                naive.entries.push((at, event, Some(timer)));
            }
            prop_assert_eq!(queue.len(), naive.entries.len());
        }
        while let Some(expected) = naive.pop_before(Time::NEVER) {
            rung.and_then(|alarm| alarms.get_mut(alarm)).into_iter().for_each(|alarm| queue.switch_off(alarm));
            prop_assert_eq!(queue.pop_before(Time::NEVER).map(|event| (queue.now(), event)), Some(expected));
            rung = Some(expected.1 as usize);
        }
    }
}

#[test]
fn a_crowd_at_one_instant_keeps_its_order() {
    let mut queue = EventQueue::<u32>::default();
    let noon = Time::from(Duration::HOUR * 12);
    (0..200_000u32).for_each(|event| queue.schedule(noon, event));
    for expected in 0..400_000 {
        assert_eq!(queue.pop_before(Time::NEVER), Some(expected));
        queue.schedule(noon, expected + 200_000);
    }
}

#[test]
fn canceled_timers_do_not_pile_up() {
    let mut queue = EventQueue::<u32>::default();
    let mut timer = Timer::default();
    for second in 1..1_000_000 {
        queue.set(&mut timer, Time::from(Duration::SECOND * second), 0u32);
    }
    assert_eq!(queue.len(), 1);
    assert!(queue.slots.len() <= SWEEP_MINIMUM + 2);
}
