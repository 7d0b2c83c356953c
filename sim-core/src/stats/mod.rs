//! Measurement in bounded memory.
//!
//! Models write to *probes*: counters, gauges, histograms and figures. A *watch* on some probes is cut into
//! [`Window`]s, and a [`Formula`] turns a window into a number. Probes hold whole numbers, so however often one watch
//! is cut, every other sees exactly the same.
//!
//! Work that is not simulated can be [carried](Stats::carry): the probes then go on as they did in a [`Sample`] of it.

mod carry;
mod formula;
mod histogram;
mod recent;
mod sample;
#[cfg(test)]
mod tests;
mod timeline;
mod window;

use carry::Carry;
pub use carry::PatternId;
pub use formula::{Formula, Statistic};
pub use histogram::Histogram;
pub use recent::Recent;
pub use sample::Sample;
pub use timeline::{Point, Timeline};
pub use window::Window;
use window::{Level, Reading, Tallies, Tally};

use crate::{Duration, Id, IdVec, Time, id};

id! {
    /// A count of things that happened.
    pub CounterId
}
id! {
    /// A level that holds between changes, such as the length of a queue.
    pub GaugeId
}
id! {
    /// Samples of a whole number, such as latency in nanoseconds.
    pub HistogramId
}
id! {
    /// A number that a model works out when asked, such as the cost so far.
    pub FigureId
}
id! {
    /// An open window on some probes.
    pub WatchId
}

/// All probes and watches of a run. A probe holds what it has recorded since a watch last asked.
#[derive(Default)]
pub struct Stats {
    counters: IdVec<CounterId, u64>,
    gauges: IdVec<GaugeId, Gauge>,
    /// What each counter and gauge has handed to watches, kept apart from what every event touches.
    earlier: (IdVec<CounterId, u64>, IdVec<GaugeId, i128>),
    histograms: IdVec<HistogramId, Histogram>,
    figures: IdVec<FigureId, Option<f64>>,
    watches: IdVec<WatchId, Window>,
    /// For counters, gauges, histograms and figures.
    audiences: [Audiences; 4],
    balances: Vec<Balance>,
    carry: Option<Box<Carry>>,
}

/// Probes that account for every arrival.
pub struct Balance {
    /// What arrived.
    pub arrived: CounterId,
    /// What ended well.
    pub completed: HistogramId,
    /// What ended otherwise, each thing in one of these.
    pub lost: [CounterId; 2],
}

/// The watches that have each probe of one kind, so that a cut costs nothing for the others.
#[derive(Default)]
struct Audiences(Vec<Vec<WatchId>>);

impl Audiences {
    fn add<I: Id + Ord, T: Tally>(&mut self, watch: WatchId, tallies: &mut Tallies<I, T>) {
        tallies.sort();
        for index in (0..tallies.len()).map(|position| tallies.id(position).index()) {
            self.0.resize_with(self.0.len().max(index + 1), Vec::new);
            self.0[index].push(watch);
        }
    }

    /// Empties one watch's probes into every watch that has them.
    fn hand_out<I: Id + Ord, T: Tally>(
        &self,
        watches: &mut IdVec<WatchId, Window>,
        watch: WatchId,
        tallies: impl Fn(&mut Window) -> &mut Tallies<I, T>,
        mut take: impl FnMut(I) -> T,
    ) {
        for position in 0..tallies(&mut watches[watch]).len() {
            let id = tallies(&mut watches[watch]).id(position);
            let recorded = take(id);
            self.0[id.index()].iter().for_each(|other| tallies(&mut watches[*other]).offer(id, &recorded));
        }
    }
}

#[derive(Default)]
struct Gauge {
    tally: Level,
    since: Time,
}

impl Gauge {
    #[inline]
    fn advance(&mut self, now: Time) {
        let nanos = (now.as_nanos() - std::mem::replace(&mut self.since, now).as_nanos()) as i64;
        self.tally.area += i128::from(self.tally.last) * i128::from(nanos);
        if self.tally.last > self.tally.peak && nanos > 0 {
            std::hint::cold_path();
            self.tally.peak = self.tally.last;
        }
    }
}

impl Stats {
    /// Adds a counter at zero.
    pub fn counter(&mut self) -> CounterId {
        self.earlier.0.push(0);
        self.counters.push(0)
    }

    /// Adds a gauge at zero.
    pub fn gauge(&mut self) -> GaugeId {
        self.earlier.1.push(0);
        self.gauges.push(Gauge::default())
    }

    /// Adds an empty histogram.
    pub fn histogram(&mut self) -> HistogramId {
        self.histograms.push(Histogram::default())
    }

    /// Adds a figure with no value.
    pub fn figure(&mut self) -> FigureId {
        self.figures.push(None)
    }

    /// Counts `count` more.
    #[inline]
    pub fn count(&mut self, counter: CounterId, count: u64) {
        self.counters[counter] = self.counters[counter].saturating_add(count);
    }

    /// Raises a gauge by `change`, or lowers it.
    #[inline]
    pub fn add(&mut self, gauge: GaugeId, now: Time, change: i64) {
        let gauge = &mut self.gauges[gauge];
        gauge.advance(now);
        gauge.tally.last += change;
    }

    /// A gauge's present level.
    #[inline]
    pub fn level(&self, gauge: GaugeId) -> i64 {
        self.gauges[gauge].tally.last
    }

    /// What a counter has counted since the start.
    pub fn total(&self, counter: CounterId) -> u64 {
        self.earlier.0[counter].saturating_add(self.counters[counter])
    }

    /// The same, with what has been carried up to `now`.
    pub fn total_at(&self, counter: CounterId, now: Time) -> u64 {
        self.total(counter) + self.carry.as_ref().map_or(0, |carry| carry.count_due(counter, now))
    }

    /// A gauge's integral over nanoseconds since the start.
    pub fn integral(&self, id: GaugeId, now: Time) -> i128 {
        let Gauge { tally, since } = &self.gauges[id];
        let carried = self.carry.as_ref().filter(|_| tally.last == 0).map_or(0, |carry| carry.area_due(id, now));
        self.earlier.1[id] + carried + tally.area + i128::from(tally.last) * i128::from((now - *since).as_nanos())
    }

    /// Records a length of time, in nanoseconds.
    #[inline]
    pub fn record(&mut self, histogram: HistogramId, duration: Duration) {
        self.histograms[histogram].record(duration.as_nanos());
    }

    /// Records a value that stands for `count` of them.
    #[inline]
    pub fn record_many(&mut self, histogram: HistogramId, value: u64, count: u64) {
        self.histograms[histogram].record_many(value, count);
    }

    /// Gives a figure its present value.
    pub fn publish(&mut self, figure: FigureId, value: Option<f64>) {
        self.figures[figure] = value;
    }

    /// Notes that some probes must still add up when work is carried.
    pub fn balance(&mut self, balance: Balance) {
        self.balances.push(balance);
    }

    /// A formula that reads every counter, gauge and histogram, for a watch on them all.
    pub fn everything(&self) -> Formula {
        let counts = Formula::Count(self.counters.ids().collect());
        let samples = Formula::Samples(self.histograms.ids().collect(), Statistic::Count);
        Formula::Sum(self.gauges.ids().map(Formula::Mean).chain([counts, samples]).collect())
    }

    /// Opens a window at time zero on the probes that `formulas` read. Call it before the first cut of any watch.
    pub fn watch<'a>(&mut self, formulas: impl IntoIterator<Item = &'a Formula>) -> WatchId {
        let mut window = Window::default();
        formulas.into_iter().for_each(|formula| formula.subscribe(&mut window));
        let ([counters, gauges, histograms, figures], watch) = (&mut self.audiences, self.watches.next_id());
        counters.add(watch, &mut window.counters);
        gauges.add(watch, &mut window.gauges);
        histograms.add(watch, &mut window.histograms);
        figures.add(watch, &mut window.figures);
        self.watches.push(window)
    }

    /// Closes a watch's window, returns it, and opens the next.
    pub fn cut(&mut self, watch: WatchId, now: Time) -> Window {
        self.catch_up(now);
        let (watches, [counters, gauges, histograms, figures]) = (&mut self.watches, &self.audiences);
        counters.hand_out(
            watches,
            watch,
            |window| &mut window.counters,
            |id| {
                self.earlier.0[id] = self.earlier.0[id].saturating_add(self.counters[id]);
                std::mem::take(&mut self.counters[id])
            },
        );
        histograms.hand_out(
            watches,
            watch,
            |window| &mut window.histograms,
            |id| {
                let mut recorded = std::mem::take(&mut self.histograms[id]);
                self.carry.iter_mut().for_each(|carry| carry.deliver(id, &mut recorded));
                recorded
            },
        );
        figures.hand_out(
            watches,
            watch,
            |window| &mut window.figures,
            |id| Reading { before: None, last: self.figures[id] },
        );
        gauges.hand_out(
            watches,
            watch,
            |window| &mut window.gauges,
            |id| {
                let gauge = &mut self.gauges[id];
                gauge.advance(now);
                self.earlier.1[id] += gauge.tally.area;
                let next = gauge.tally.successor();
                std::mem::replace(&mut gauge.tally, next)
            },
        );
        let window = &mut watches[watch];
        window.until = now;
        let next = window.successor();
        std::mem::replace(window, next)
    }
}
