//! A quantity over time, in straight pieces.

use results::{Notation, Tone, Unit, count_of};
use sim_core::{Duration, Time};

use super::{Change, Profile};
use crate::Key;
use crate::inputs::{Gaps, SeriesFile, usual_step};
use crate::language::{Measure, Moment, OrList, OrTable, Span};
use crate::questions::Growth;
use crate::setup::Setup;
use crate::world::World;

const MOST_CORNERS: u64 = 20_000_000;

/// A stretch of time over which a quantity changes steadily.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    /// The value at its start.
    pub value: f64,
    /// The change in each nanosecond.
    pub slope: f64,
    pub until: Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Curve {
    /// The start, value and slope of each piece. The first starts at time zero.
    corners: Vec<(Time, f64, f64)>,
    /// After this, the quantity is zero or the curve starts again.
    length: Duration,
    repeats: bool,
}

impl Curve {
    /// Values for equal parts of `length`, over and over.
    pub fn cycle(values: &[f64], length: Duration) -> Curve {
        let start = |part: usize| Duration::from_nanos_f64(length.as_nanos_f64() * part as f64 / values.len() as f64);
        Curve {
            corners: values.iter().enumerate().map(|(part, value)| (start(part).into(), *value, 0.0)).collect(),
            length,
            repeats: true,
        }
    }

    /// Values that each hold until the next, from zero. After `length`, the curve is zero or starts again.
    pub fn steps(steps: impl IntoIterator<Item = (Duration, f64)>, length: Duration, repeats: bool) -> Curve {
        let steps = steps.into_iter().map(|(time, value)| (time.into(), value, 0.0));
        let mut corners: Vec<_> = [(Time::ZERO, 0.0, 0.0)].into_iter().chain(steps).collect();
        corners.dedup_by(|later, earlier| later.1 == earlier.1);
        corners.shrink_to_fit();
        Curve { corners, length, repeats }
    }

    /// The same, but where it would end, its last value holds.
    pub fn held(self) -> Curve {
        Curve { length: if self.repeats { self.length } else { Duration::MAX }, ..self }
    }

    /// Whether it changes for ever.
    pub fn repeats(&self) -> bool {
        self.repeats
    }

    /// The least value that it has before it ends.
    pub fn least(&self) -> f64 {
        let last_at_each_time = self.corners.chunk_by(|a, b| a.0 == b.0).filter_map(|corners| corners.last());
        last_at_each_time.map(|corner| corner.1).fold(f64::INFINITY, f64::min)
    }

    /// The piece from `time` on.
    pub fn piece_from(&self, time: Time) -> Piece {
        self.piece_near(time, &mut 0)
    }

    /// The same, with no search if it follows the piece that was found last with this `bookmark`.
    #[inline]
    pub fn piece_near(&self, time: Time, bookmark: &mut u32) -> Piece {
        if !self.repeats && time.elapsed() >= self.length {
            return Piece { value: 0.0, slope: 0.0, until: Time::NEVER };
        }
        let within = Time::from(Duration::from_nanos(time.as_nanos() % self.length.as_nanos()));
        let next = match self.corners.get(*bookmark as usize..) {
            Some([this, after, ..]) if this.0 <= within && within < after.0 => *bookmark as usize + 1,
            _ => self.corners.partition_point(|corner| corner.0 <= within),
        };
        *bookmark = next as u32;
        let (start, value, slope) = self.corners[next - 1];
        let until = self.corners.get(next).map_or(self.length.into(), |corner| corner.0);
        Piece {
            value: (value + slope * (within - start).as_nanos_f64()).max(0.0),
            slope,
            until: time + (until - within),
        }
    }

    /// When the quantity drops to zero for good.
    pub fn end(&self) -> Time {
        match self.corners.iter().rposition(|(_, value, slope)| *value > 0.0 || *slope > 0.0) {
            None => Time::ZERO,
            Some(_) if self.repeats => Time::NEVER,
            Some(last) => self.corners.get(last + 1).map_or(self.length.into(), |corner| corner.0),
        }
    }

    pub fn peak(&self) -> f64 {
        self.corners.iter().map(|corner| corner.1).fold(0.0, f64::max)
    }

    /// The curve of the setting at `key`, which must last `until` then. A file's values are counts for each interval
    /// if `is_rate`, and otherwise plain numbers.
    pub fn new<Q: Measure>(
        world: &mut World,
        setup: &mut Setup,
        key: &Key,
        profile: &Profile<Q>,
        until: Time,
        is_rate: bool,
    ) -> Curve {
        let lasting = |corners| Curve { corners, length: Duration::MAX, repeats: false };
        match profile {
            OrList::One(OrTable::Plain(value)) => lasting(vec![(Time::ZERO, value.amount(), 0.0)]),
            OrList::List(changes) => lasting(corners_of(setup, key, changes)),
            OrList::One(OrTable::Table(file)) => from_file(world, setup, key, file, until, is_rate)
                .unwrap_or_else(|| lasting(vec![(Time::ZERO, 0.0, 0.0)])),
        }
    }
}

fn corners_of<Q: Measure>(setup: &mut Setup, key: &Key, changes: &[Change<Q>]) -> Vec<(Time, f64, f64)> {
    if changes.is_empty() {
        setup.refuse(key, "this list is empty");
    }
    let mut corners = vec![(Time::ZERO, 0.0, 0.0)];
    let mut previous_start = None;
    for (position, change) in changes.iter().enumerate() {
        let (from, value) = (change.from.map_or(Time::ZERO, Span::time), change.value.amount());
        let (settled, before, _) = corners[corners.len() - 1];
        let ramp = change.ramp.map_or(Duration::ZERO, |ramp| ramp.0);
        if from < settled || previous_start == Some((from, Duration::ZERO)) && ramp == Duration::ZERO {
            let settled = Notation::PLAIN.value(Unit::Seconds, settled.as_secs_f64());
            let text = format!(
                "this change must come after the one before, which is done at {settled}\n`from` counts from the start of the run"
            );
            setup.refuse(&key.at(position).at("from"), text);
            continue;
        }
        if ramp > Duration::ZERO {
            corners.push((from, before, (value - before) / ramp.as_nanos_f64()));
        }
        corners.push((from + ramp, value, 0.0));
        previous_start = Some((from, ramp));
    }
    corners
}

fn from_file(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    file: &SeriesFile,
    until: Time,
    is_rate: bool,
) -> Option<Curve> {
    let series = setup.inputs.series(key, file).map_err(|problem| setup.problems.push(problem)).ok()?;
    match (file.unit, is_rate) {
        (None, true) if !series.is_rate => setup.refuse(
            key,
            "this does not say what interval the file's counts are for\nadd a `unit`, such as unit = \"/min\"",
        ),
        (Some(_), false) => setup.refuse(&key.at("unit"), "these values are not rates\nremove `unit`"),
        _ => {}
    }
    let notation = Notation { start: series.origin, ..Notation::PLAIN };
    let written = |time: Duration| notation.instant(time.as_secs_f64());
    let Some(step) = usual_step(&series.samples) else {
        setup.refuse(&key.at("file"), "a series needs at least two rows, to show how long each lasts");
        return None;
    };
    let (first, end) = (series.samples[0].0, series.samples[series.samples.len() - 1].0 + step);
    let mut locate = |name: &str, moment: Option<Moment>, default: Duration| {
        let found = match (moment, series.origin) {
            (None, _) => Ok(default),
            (Some(Moment::After(span)), _) => Ok(span.0),
            (Some(Moment::Date(_)), None) => {
                Err("the file has no dates\nwrite a time from its beginning, such as \"36h\"".into())
            }
            (Some(Moment::Date(date)), Some(origin)) => (u64::try_from(date.0.duration_since(origin).as_nanos())
                .map(Duration::from_nanos))
            .map_err(|_| format!("the file covers only {} to {}", written(first), written(end))),
        };
        setup.accept(&key.at(name), found)
    };
    let start = file.start(&series, world.run.end.map(Time::elapsed));
    let (from, stop) = (locate("from", start, Duration::ZERO), locate("until", file.until, end));
    let (from, stop) = (from?, stop?.min(end));
    if from >= stop {
        let name = if from >= end { "from" } else { "until" };
        setup.refuse(
            &key.at(name),
            format!("this leaves nothing of the file, which covers {} to {}", written(first), written(end)),
        );
        return None;
    }

    let length = stop - from;
    let needed = world.run.end.map(|end| end.min(until).elapsed());
    if let Some(needed) = needed.filter(|needed| *needed > length && !file.repeat && file.until.is_none()) {
        let [length, needed] = [length, needed].map(|time| Notation::PLAIN.value(Unit::Seconds, time.as_secs_f64()));
        let fix = "shorten `duration`, add repeat = true, or state an `until` after which there is no demand";
        setup.refuse(&key.at("file"), format!("the series lasts {length}, but the run lasts {needed}\n{fix}"));
    }
    world.run.start = world.run.start.or(notation.date(from.as_secs_f64()));
    let stop = stop.min(from + needed.unwrap_or(Duration::MAX));
    let held = series.samples.partition_point(|sample| sample.0 <= from).saturating_sub(1);
    // With the sample after the last, which ends any gap there.
    let used = &series.samples[held..series.samples.len().min(series.samples.partition_point(|it| it.0 < stop) + 1)];
    let gaps: Vec<&[(Duration, f64); 2]> = used.array_windows().filter(|[a, b]| b.0 - a.0 > step + step / 2).collect();
    if let (Some([(start, _), (end, _)]), Gaps::Refuse) = (gaps.first(), file.gaps) {
        let cause = format!("the file has no samples between {} and {}", written(*start), written(*end));
        setup.refuse(&key.at("gaps"), format!("{cause}\nmend it, or choose \"hold\", \"zero\" or \"line\""));
    }
    note_gaps(world, key, &gaps, step, file.gaps);
    series
        .notes
        .iter()
        .for_each(|it| world.monitor.notice(None, Tone::Warning, format!("The series of {key} has {it}.")));

    let factor = file.scale.unwrap_or_default().0 * file.unit.map_or(1.0, |unit| unit.0.0);
    let mut corners = vec![(Time::ZERO, 0.0, 0.0)];
    for (position, &(time, value)) in used.iter().enumerate() {
        let next = used.get(position + 1).filter(|next| next.0 - time > step + step / 2);
        let filling = next.and_then(|(end, after)| match file.gaps {
            Gaps::Zero => Some((time + step, 0.0, 0.0)),
            Gaps::Line => Some((time + step, value, (after - value) / (*end - time - step).as_nanos_f64())),
            Gaps::Hold | Gaps::Refuse => None,
        });
        for (start, value, slope) in [(time, value, 0.0)].into_iter().chain(filling).filter(|it| it.0 < stop) {
            let passed = (from.max(start) - start).as_nanos_f64();
            corners.push(((from.max(start) - from).into(), (value + slope * passed) * factor, slope * factor));
        }
    }
    let curve = Curve { corners, length, repeats: file.repeat };
    match file.growth {
        Some(growth) => setup.accept(&key.at("growth"), curve.grown(growth, needed)),
        None => Some(curve),
    }
}

impl Curve {
    /// Each piece is multiplied by the growth up to its start, so a curve that repeats is written out for as long as is
    /// `needed`.
    fn grown(self, growth: Growth, needed: Option<Duration>) -> Result<Curve, &'static str> {
        let rounds = match (self.repeats, needed) {
            (false, _) => 1,
            (true, Some(needed)) => needed.as_nanos() / self.length.as_nanos() + 1,
            (true, None) => return Err("this would grow for ever\nadd a `duration`"),
        };
        if rounds.saturating_mul(self.corners.len() as u64) > MOST_CORNERS {
            return Err("a series that grows can have at most 20 million samples in a run\nuse a coarser one");
        }
        let corners = (0..rounds).flat_map(|round| {
            self.corners.iter().map(move |(time, value, slope)| {
                let time = *time + self.length * round;
                let factor = growth.factor_after(time.as_secs_f64() / Growth::MONTH.as_secs_f64());
                (time, value * factor, slope * factor)
            })
        });
        let grown = Curve { corners: corners.collect(), length: self.length * rounds, repeats: false };
        if grown.peak() < 1e18 { Ok(grown) } else { Err("this grows past all bounds\nstate a slower rate") }
    }
}

fn note_gaps(world: &mut World, key: &Key, gaps: &[&[(Duration, f64); 2]], step: Duration, rule: Gaps) {
    if let Some(longest) = gaps.iter().map(|[before, after]| after.0 - before.0).max() {
        let [step, longest] = [step, longest].map(|time| Notation::PLAIN.value(Unit::Seconds, time.as_secs_f64()));
        let gaps = count_of(gaps.len() as u64, "gap");
        let rule = match rule {
            Gaps::Hold | Gaps::Refuse => "The sample before a gap holds through it.",
            Gaps::Zero => "A gap counts as zero.",
            Gaps::Line => "A straight line crosses each gap.",
        };
        let text = format!("The series of {key} has a sample every {step}, but for {gaps} of up to {longest}. {rule}");
        world.monitor.notice(None, Tone::Warning, text);
    }
}
