//! The clock and the pending events.

mod agenda;
mod alarms;
#[cfg(test)]
mod tests;

use agenda::Agenda;
pub use alarms::Alarm;
use alarms::Alarms;

use crate::Time;

/// Pending events in order of time. Events at the same instant come out in the order they were scheduled, and moving
/// a [`Timer`] or an [`Alarm`] to another instant counts as scheduling it anew.
pub struct EventQueue<E> {
    now: Time,
    agenda: Agenda<Entry<E>>,
    alarms: Alarms<E>,
    slots: Vec<Slot>,
    free_slots: Vec<u32>,
    /// Events in the agenda that will happen.
    pending: usize,
    /// Entries of canceled timers. They stay in the agenda until their time, or until they are the majority.
    canceled: usize,
    /// How many times anything has been scheduled or set.
    serial: u64,
}

/// A handle to an event that can be moved or canceled. The default is not set, and neither is one that has fired.
#[derive(Debug, Default)]
pub struct Timer {
    slot: u32,
    /// Tells this use of the slot from every other. Zero is never used.
    serial: u64,
}

#[derive(Clone, Copy)]
struct Entry<E> {
    serial: u64,
    slot: u32,
    event: E,
}

/// The state of one timer's entry in the agenda.
#[derive(Clone, Copy)]
struct Slot {
    serial: u64,
    at: Time,
}

const NO_SLOT: u32 = u32::MAX;
const DEAD: u64 = u64::MAX;
/// Sweeping visits every bucket, so it is not worth doing for fewer entries than this.
const SWEEP_MINIMUM: usize = 4096;

impl<E> Default for EventQueue<E> {
    fn default() -> Self {
        Self {
            now: Time::ZERO,
            agenda: Agenda::default(),
            alarms: Alarms::default(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            pending: 0,
            canceled: 0,
            serial: 0,
        }
    }
}

impl<E: Copy> EventQueue<E> {
    /// The simulated time.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// How many events are pending.
    pub fn len(&self) -> usize {
        self.pending + self.alarms.len()
    }

    /// Whether nothing more will happen.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Schedules an event that cannot be taken back. Panics if `at` has passed.
    #[inline]
    pub fn schedule(&mut self, at: Time, event: impl Into<E> + Copy) {
        self.push(at, NO_SLOT, event);
    }

    /// Sets a timer, or moves it if it is set. A timer that is already set for `at` is left as it is, with its event.
    /// Panics if `at` has passed.
    #[inline(always)]
    pub fn set(&mut self, timer: &mut Timer, at: Time, event: impl Into<E> + Copy) {
        match self.due(timer) {
            Some(due) if due == at => return,
            Some(_) => self.discard(timer.slot),
            None => {}
        }
        let state = Slot { serial: self.serial + 1, at };
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(state);
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize] = state;
        *timer = Timer { slot, serial: state.serial };
        self.push(at, slot, event);
    }

    /// When a timer will fire, if it is set.
    #[inline]
    pub fn due(&self, timer: &Timer) -> Option<Time> {
        if timer.serial == 0 {
            return None;
        }
        self.slots.get(timer.slot as usize).filter(|slot| slot.serial == timer.serial).map(|slot| slot.at)
    }

    /// Stops a timer from firing, if it is set.
    #[inline]
    pub fn cancel(&mut self, timer: &mut Timer) {
        if self.due(timer).is_some() {
            self.discard(timer.slot);
        }
    }

    /// Sets an alarm, or moves it. It keeps its event until it is switched off. Panics if `at` has passed.
    #[inline(always)]
    pub fn set_alarm(&mut self, alarm: &mut Alarm, at: Time, event: impl Into<E>) {
        assert!(at >= self.now, "time never goes back");
        self.serial += 1;
        self.alarms.set(alarm, at, self.serial, event);
    }

    /// Stops an alarm from ringing, if it is set.
    #[inline(always)]
    pub fn switch_off(&mut self, alarm: &mut Alarm) {
        self.alarms.switch_off(alarm);
    }

    #[inline]
    fn discard(&mut self, slot: u32) {
        self.slots[slot as usize].serial = DEAD;
        self.pending -= 1;
        self.canceled += 1;
        if self.canceled > self.pending + SWEEP_MINIMUM {
            self.sweep();
        }
    }

    /// Takes the next event and moves the clock to it, unless it is at or after `limit`.
    #[inline(always)]
    pub fn pop_before(&mut self, limit: Time) -> Option<E> {
        let ring = self.alarms.first();
        // Looking past the alarm, or taking canceled entries with nothing behind them, would carry the agenda ahead
        // of the clock.
        let horizon = limit.as_nanos().min(ring.at.as_nanos() + 1);
        while self.pending > 0
            && let Some((nanos, entry)) = self.agenda.first_before(horizon)
        {
            let at = Time::from_nanos(*nanos);
            if ring.is_before(at, entry.serial) {
                break;
            }
            let Entry { slot: position, event, .. } = *entry;
            self.agenda.take_first();
            if let Some(slot) = self.slots.get_mut(position as usize) {
                self.free_slots.push(position);
                if std::mem::replace(&mut slot.serial, DEAD) == DEAD {
                    self.canceled -= 1;
                    continue;
                }
            }
            (self.pending, self.now) = (self.pending - 1, at);
            return Some(event);
        }
        if ring.at >= limit {
            return None;
        }
        self.now = ring.at;
        Some(self.alarms.ring(ring))
    }

    /// Moves the clock on to `time`. No pending event may be earlier.
    pub fn advance_to(&mut self, time: Time) {
        self.now = self.now.max(time);
    }

    #[inline(always)]
    fn push(&mut self, at: Time, slot: u32, event: impl Into<E> + Copy) {
        assert!(at >= self.now, "time never goes back");
        (self.pending, self.serial) = (self.pending + 1, self.serial + 1);
        let serial = self.serial;
        self.agenda.push(at.as_nanos(), || Entry { serial, slot, event: event.into() });
    }

    #[cold]
    fn sweep(&mut self) {
        self.agenda.retain(|entry| {
            let canceled = self.slots.get(entry.slot as usize).is_some_and(|slot| slot.serial == DEAD);
            if canceled {
                self.free_slots.push(entry.slot);
            }
            !canceled
        });
        self.canceled = 0;
    }
}
