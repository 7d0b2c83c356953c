//! The frames that can go on, in the order that they came to.

use std::collections::VecDeque;

use super::FrameId;

/// There is seldom more than one, so the first is kept out of the line.
#[derive(Default)]
pub(super) struct Ready {
    first: Option<FrameId>,
    line: VecDeque<FrameId>,
}

impl Ready {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline(always)]
    pub fn push(&mut self, frame: FrameId) {
        if self.first.is_none() { self.first = Some(frame) } else { self.line.push_back(frame) }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<FrameId> {
        let first = self.first?;
        self.first = self.line.pop_front();
        Some(first)
    }

    /// Undoes the last [`push`](Self::push).
    pub fn take_back(&mut self) {
        self.line.pop_back().or_else(|| self.first.take());
    }
}
