//! Events that are moved more often than they happen, such as the end of a VM's next task.
//!
//! A moved [`Timer`](super::Timer) leaves a dead entry to be sorted and skipped. An alarm has one place in a
//! tournament for as long as it is in use, and leaves nothing.

use std::hint::select_unpredictable;

use crate::{Summary, Time, Tournament};

/// A handle to an event that happens again and again. After each time it must be set anew or switched off.
#[derive(Debug, Default)]
pub struct Alarm(Option<u32>);

#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub at: Time,
    /// Its turn among all that was scheduled.
    pub serial: u64,
    place: u32,
}

impl Ring {
    #[inline(always)]
    pub fn is_before(self, at: Time, serial: u64) -> bool {
        let key = |at: Time, serial: u64| u128::from(at.as_nanos()) << 64 | u128::from(serial);
        key(self.at, self.serial) < key(at, serial)
    }
}

impl PartialEq for Ring {
    #[inline(always)]
    fn eq(&self, other: &Ring) -> bool {
        self.serial == other.serial
    }
}

// Measure before changing the fields: with a wider `place`, the compiler makes `merge` a branch, which is far slower.
impl Summary for Ring {
    const ABSENT: Ring = Ring { at: Time::NEVER, serial: u64::MAX, place: 0 };

    #[inline(always)]
    fn merge(self, other: Ring) -> Ring {
        select_unpredictable(self.is_before(other.at, other.serial), self, other)
    }
}

pub(super) struct Alarms<E> {
    rings: Tournament<Ring>,
    /// By place.
    events: Vec<E>,
    vacant: Vec<u32>,
    /// The one that has just rung. It stays in the tournament, since it is about to be set again.
    rung: Option<u32>,
}

impl<E> Default for Alarms<E> {
    fn default() -> Self {
        Alarms { rings: Tournament::default(), events: Vec::new(), vacant: Vec::new(), rung: None }
    }
}

impl<E: Copy> Alarms<E> {
    /// How many are set.
    #[inline]
    pub fn len(&self) -> usize {
        self.events.len() - self.vacant.len() - usize::from(self.rung.is_some())
    }

    /// The next to ring, or [`Ring::ABSENT`].
    #[inline(always)]
    pub fn first(&self) -> Ring {
        debug_assert!(self.rung.is_none(), "an alarm that has rung is set anew or switched off");
        self.rings.summary()
    }

    #[inline(always)]
    pub fn ring(&mut self, first: Ring) -> E {
        self.rung = Some(first.place);
        self.events[first.place as usize]
    }

    #[inline(always)]
    pub fn set(&mut self, alarm: &mut Alarm, at: Time, serial: u64, event: impl Into<E>) {
        let place = match alarm.0 {
            Some(place) if self.rung.take_if(|rung| *rung == place).is_some() => place,
            Some(place) if self.rings.get(place as usize).at == at => return,
            Some(place) => place,
            None => *alarm.0.insert(self.add(event.into())),
        };
        self.rings.set(place as usize, Ring { at, serial, place });
    }

    #[inline(always)]
    fn add(&mut self, event: E) -> u32 {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.events.push(event);
            self.events.len() as u32 - 1
        });
        self.events[place as usize] = event;
        place
    }

    #[inline(always)]
    pub fn switch_off(&mut self, alarm: &mut Alarm) {
        if let Some(place) = alarm.0.take() {
            self.rung.take_if(|rung| *rung == place);
            self.rings.set(place as usize, Ring::ABSENT);
            self.vacant.push(place);
        }
    }
}
