//! A queue in the order that a user's policy gives.

use std::collections::BTreeMap;

use sim_core::{Duration, Time};

use super::{Claim, Scheduler, View};
use crate::jobs::JobId;
use crate::policies::Context;

/// Orders waiting jobs. Each queue has its own.
pub trait Ranker {
    /// The job with the least rank starts first, and of equals the oldest. None overtakes it.
    fn rank(&mut self, job: &Claim, waited: Duration) -> f64;

    /// Whether to rank all waiting jobs again whenever one may start, and not only each when it begins to wait.
    fn changes_with_time(&self) -> bool {
        false
    }
}

pub(super) struct ByRanker {
    ranker: Box<dyn Ranker>,
    context: Context,
    /// By rank and serial, with when each began to wait.
    waiting: BTreeMap<(i64, u64), (Claim, Time)>,
    /// By serial.
    ranks: BTreeMap<u64, i64>,
    ranked_at: Time,
}

impl ByRanker {
    pub fn new((ranker, context): (Box<dyn Ranker>, Context)) -> ByRanker {
        ByRanker { ranker, context, waiting: BTreeMap::new(), ranks: BTreeMap::new(), ranked_at: Time::ZERO }
    }

    fn insert(&mut self, claim: Claim, since: Time) {
        let rank = self.ranker.rank(&claim, self.context.now() - since);
        if rank.is_nan() {
            self.context.fail("it gave a job a rank that is not a number\nis zero divided by zero?");
        }
        // The bits of positive numbers sort as the numbers do.
        let rank = rank.abs().to_bits() as i64 * if rank < 0.0 { -1 } else { 1 };
        self.ranks.insert(claim.serial, rank);
        self.waiting.insert((rank, claim.serial), (claim, since));
    }
}

impl Scheduler for ByRanker {
    fn join(&mut self, claim: &Claim) {
        self.insert(*claim, self.context.now());
    }

    fn leave(&mut self, claim: &Claim) {
        self.ranks.remove(&claim.serial).inspect(|rank| _ = self.waiting.remove(&(*rank, claim.serial)));
    }

    fn pick(&mut self, view: View) -> Option<(JobId, u32)> {
        if self.ranker.changes_with_time() && self.ranked_at < view.now && view.most_free_cores() > 0 {
            self.ranked_at = view.now;
            std::mem::take(&mut self.waiting).into_values().for_each(|(claim, since)| self.insert(claim, since));
        }
        let (claim, _) = self.waiting.first_key_value()?.1;
        view.seat((claim.job, claim.size))
    }
}
