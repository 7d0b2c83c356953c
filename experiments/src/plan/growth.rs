//! How demand has grown, and is expected to.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use models::inputs::{Series, SeriesFile};
use models::language::{Moment, OrList, OrTable};
use models::questions::{Capacity, Growth, GrowthRange, Outlook};
use models::{Key, Problem};
use scenarios::{Diagnostics, Loaded};
use sim_core::Duration;

use super::headroom::rounded;

const WEEK: f64 = 7.0 * 86_400.0;
/// A trend needs so many periods...
const FEWEST_PERIODS: usize = 6;
/// ...and looks no further back than so many.
const MOST_PERIODS: usize = 104;
/// The level of a period is this quantile of its samples, so that it follows the peaks but not one spike.
const BUSY: f64 = 0.95;
/// A stretch of a file stands for its peak if that is at most so many times as busy.
const NEARLY_AS_BUSY: f64 = 1.1;

fn month() -> f64 {
    Growth::MONTH.as_secs_f64()
}

/// Past demand.
pub struct History {
    pub file: String,
    /// For each week, or each sample if they are further apart: the months before the end at which its middle lies,
    /// which are negative, and the logarithm of its busy level.
    levels: Vec<(f64, f64)>,
    /// When it ends, if it has dates.
    end: Option<DateTime>,
    /// If the scenario replays a part of it, the months from the end of that part to its own.
    replay_age: f64,
}

impl History {
    /// `None` if it is too short to show a trend.
    fn new(series: &Series, file: &SeriesFile, replayed: Option<Duration>) -> Option<History> {
        let seconds = |moment: Moment| match moment {
            Moment::After(span) => Some(span.0.as_secs_f64()),
            Moment::Date(date) => series.origin.map(|origin| date.0.duration_since(origin).as_secs_f64()),
        };
        let (from, until) = (
            file.start(series, replayed).and_then(seconds).unwrap_or(0.0),
            file.until.and_then(seconds).unwrap_or(f64::MAX),
        );
        let samples = series.samples.iter().map(|(time, value)| (time.as_secs_f64(), *value));
        let samples: Vec<(f64, f64)> =
            samples.filter(|(time, _)| replayed.is_some() || (from..until).contains(time)).collect();
        let step = median(samples.windows(2).map(|pair| pair[1].0 - pair[0].0).collect())?;
        let (first, end) = (samples[0].0, samples[samples.len() - 1].0 + step);
        let level = |period: &[(f64, f64)]| {
            let mut values: Vec<f64> = period.iter().map(|sample| sample.1).collect();
            let rank = (values.len() as f64 * BUSY).ceil() as usize - 1;
            let busy = *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            let middle = (period[0].0 + period[period.len() - 1].0 + step) / 2.0;
            (busy > 0.0).then(|| ((middle - end) / month(), busy.ln()))
        };
        let weeks_back = |time: f64| ((end - time) / WEEK).ceil();
        let whole = samples.chunk_by(|a, b| weeks_back(a.0) == weeks_back(b.0));
        let whole = whole.filter(|period| step >= WEEK || end - weeks_back(period[0].0) * WEEK >= first);
        let mut levels: Vec<(f64, f64)> = whole.filter_map(level).collect();
        levels.drain(..levels.len().saturating_sub(MOST_PERIODS));
        (levels.len() >= FEWEST_PERIODS).then(|| History {
            file: file.file.clone(),
            levels,
            end: series.origin.and_then(|origin| origin.checked_add(SignedDuration::try_from_secs_f64(end).ok()?).ok()),
            // Within the last week, a day differs from another by its place in the week, and not by growth.
            replay_age: replayed
                .map_or(0.0, |length| ((end - from - length.as_secs_f64()) / WEEK).floor().max(0.0) * WEEK / month()),
        })
    }

    /// The trend of the whole, between the slowest and the fastest trend of any half of it.
    fn growth(&self) -> GrowthRange {
        let expected = trend(&self.levels);
        let halves: Vec<f64> = self.levels.windows(self.levels.len().div_ceil(2)).map(trend).collect();
        let extreme = |pick: fn(f64, f64) -> f64| Growth(halves.iter().copied().fold(expected, pick));
        GrowthRange { low: extreme(f64::min), expected: Growth(expected), high: extreme(f64::max) }
    }

    /// How many months it covers.
    pub fn months(&self) -> f64 {
        self.levels[self.levels.len() - 1].0.abs() - self.levels[0].0
    }

    /// For each period, the months from the end, and its level as a multiple of the trend's at the end.
    pub fn relative_levels(&self) -> Vec<(f64, f64)> {
        let slope = trend(&self.levels);
        let now = median(self.levels.iter().map(|(months, level)| level - slope * months).collect()).unwrap_or(0.0);
        self.levels.iter().map(|(months, level)| (*months, (level - now).exp())).collect()
    }
}

/// The median of the slopes between all pairs of points (Theil and Sen), which a few odd weeks do not move.
fn trend(points: &[(f64, f64)]) -> f64 {
    let slopes = points.iter().enumerate().flat_map(|(position, later)| {
        points[..position].iter().map(move |earlier| (later.1 - earlier.1) / (later.0 - earlier.0))
    });
    median(slopes.collect()).unwrap_or(0.0)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}

/// What is expected of demand.
pub struct Forecast {
    /// `None` if there is neither a stated rate nor a history.
    pub growth: Option<GrowthRange>,
    pub is_fitted: bool,
    pub history: Option<History>,
    pub today: Option<DateTime>,
    /// In months.
    pub horizon: f64,
}

impl Forecast {
    pub fn new(loaded: &Loaded, capacity: &Capacity) -> Result<Forecast, Diagnostics> {
        let key = Key::top("capacity");
        let refuse = |name: &str, text: &str| loaded.explain(vec![Problem::new(&key.at(name), text)]);
        let length = loaded.scenario().duration.map_or(Duration::MAX, |span| span.0);
        let replayed =
            replayed_file(loaded).map(|(key, file)| Ok::<_, Diagnostics>((loaded.series(&key, file)?, key, file)));
        let replayed = replayed.transpose()?;
        if let Some((series, key, SeriesFile { from: None, .. })) = &replayed
            && starts_off_peak(series, length)
        {
            let cause = "this would plan for the beginning of the file, and other times of the week are busier";
            let fix = "add from = \"peak\" beside `file`, or the date to replay";
            return Err(loaded.explain(vec![Problem::new(key, format!("{cause}\n{fix}"))]));
        }
        let history = match (&capacity.history, replayed) {
            (Some(file), _) => {
                Some(History::new(&loaded.series(&key.at("history"), file)?, file, None).ok_or_else(|| {
                    refuse(
                        "history",
                        "this history is too short to show a trend\nit needs six weeks, or else state `growth`",
                    )
                })?)
            }
            (None, Some((series, _, file))) => History::new(&series, file, Some(length)),
            (None, None) => None,
        };
        let growth = match capacity.growth {
            Some(OrTable::Plain(rate)) => Some(GrowthRange { low: rate, expected: rate, high: rate }),
            Some(OrTable::Table(range)) if range.low > range.expected || range.expected > range.high => {
                return Err(refuse(
                    "growth",
                    "these rates are out of order\n`low` is the slowest and `high` the fastest",
                ));
            }
            Some(OrTable::Table(range)) => Some(range),
            None => history.as_ref().map(History::growth),
        };
        let horizon = capacity.horizon.map_or(12.0, |horizon| horizon.0.as_secs_f64() / month());
        if horizon == 0.0 {
            return Err(refuse("horizon", "this must be longer than zero"));
        }
        if growth.is_none()
            && (capacity.horizon.is_some() || capacity.plan_for.is_some_and(|outlook| outlook != Outlook::Today))
        {
            let text =
                "there is no growth to look ahead with\nadd growth = \"5%/mo\", or a `history` of six weeks or more";
            return Err(refuse(if capacity.horizon.is_some() { "horizon" } else { "plan_for" }, text));
        }
        let start = loaded.scenario().start.map(|date| date.0);
        let today = capacity.today.map(|date| date.0).or(history.as_ref().and_then(|history| history.end)).or(start);
        Ok(Forecast { growth, is_fitted: capacity.growth.is_none(), history, today, horizon })
    }

    /// Low, expected and high, if there is growth.
    pub fn rates(&self) -> Vec<(Outlook, Growth)> {
        let each = |range: GrowthRange| {
            [(Outlook::Low, range.low), (Outlook::Expected, range.expected), (Outlook::High, range.high)]
        };
        self.growth.into_iter().flat_map(each).collect()
    }

    /// The most demand within the horizon, as a multiple of today's.
    pub fn demand(&self, outlook: Outlook) -> f64 {
        let rate = self.rates().into_iter().find(|(other, _)| *other == outlook);
        rate.map_or(1.0, |(_, rate)| rounded(rate.factor_after(self.horizon).max(1.0)))
    }

    /// Today's demand, as a multiple of that of the part of the history which the scenario replays.
    pub fn catch_up(&self) -> f64 {
        self.history.as_ref().map_or(1.0, |history| rounded(history.growth().expected.factor_after(history.replay_age)))
    }

    /// The date so many months from today, if today has one.
    pub fn date_after(&self, months: f64) -> Option<DateTime> {
        self.today?.checked_add(SignedDuration::try_from_secs_f64(months * month()).ok()?).ok()
    }
}

/// Whether a stretch of the first week is much busier than the one that the series begins with. Growth after that is
/// allowed for.
fn starts_off_peak(series: &Series, length: Duration) -> bool {
    let samples = series.samples.iter().copied().take_while(|(time, _)| time.as_secs_f64() < WEEK).collect();
    Series { samples, ..Series::default() }.peak(Some(length)).is_some_and(|peak| peak.over_first > NEARLY_AS_BUSY)
}

/// The file that the scenario's traffic follows, if there is just one.
fn replayed_file(loaded: &Loaded) -> Option<(Key, &SeriesFile)> {
    let mut files =
        loaded.scenario().traffic.iter().filter_map(|(name, traffic)| match (&traffic.rate, &traffic.users) {
            (Some(OrList::One(OrTable::Table(file))), _) => Some((Key::of("traffic", name).at("rate"), file)),
            (_, Some(OrList::One(OrTable::Table(file)))) => Some((Key::of("traffic", name).at("users"), file)),
            _ => None,
        });
    files.next().filter(|_| files.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_hour_is_not_planned_for_unless_it_is_asked_for() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios/examples/grafana.toml");
        let forecast = |change: &str| {
            let loaded = scenarios::load(path.as_ref(), &[change]).unwrap();
            Forecast::new(&loaded, loaded.scenario().capacity.as_ref().unwrap()).err().map(|it| it.to_string())
        };
        assert!(forecast("remove=traffic.users.rate.from").unwrap().contains("from = \"peak\""));
        assert_eq!(forecast("traffic.users.rate.from=0s"), None);
    }
}
