//! Axes with round ticks.

use results::{Notation, Unit};

use super::canvas::width_of;
use super::shortened;

/// An axis.
#[derive(Default)]
pub struct Scale {
    pub start: f64,
    pub end: f64,
    /// Whether equal ratios get equal room.
    pub is_log: bool,
    pub ticks: Vec<(f64, String)>,
    pub title: String,
}

const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.0 * DAY;
const MOST_TIME_TICKS: f64 = 9.0;

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|step| *step >= least * (1.0 - 1e-9))
        .unwrap_or(10.0 * power)
}

fn multiples(first: f64, step: f64, end: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |count| first + step * f64::from(count)).take_while(move |at| *at <= end * (1.0 + 1e-9))
}

fn titled(quantity: &str, symbol: &str) -> String {
    match symbol {
        "" => quantity.to_owned(),
        "/s" => format!("{quantity} per second"),
        symbol => format!("{quantity} ({symbol})"),
    }
}

fn dated_title(start: jiff::civil::DateTime) -> String {
    format!("Time, from {}", start.strftime("%A %-d %B %Y"))
}

impl Scale {
    /// How far along the axis a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let value = value.clamp(self.start, self.end);
        if self.is_log {
            (value / self.start).ln() / (self.end / self.start).ln()
        } else {
            (value - self.start) / (self.end - self.start)
        }
    }

    /// For values from `lowest` to `highest`.
    pub fn of_values(lowest: f64, highest: f64, unit: Unit, quantity: &str, notation: Notation) -> Scale {
        // Use is best seen against all there is.
        let highest = if unit == Unit::Share && highest > 0.3 && lowest == 0.0 { highest.max(1.0) } else { highest };
        let highest =
            if highest - lowest > 1e-12 * highest.abs().max(1.0) { highest } else { lowest + lowest.abs().max(1.0) };
        let (factor, symbol) = notation.scale(unit, highest.max(-lowest));
        // There is no half a VM.
        let is_whole = unit == Unit::Count && [lowest, highest].iter().all(|end| (end - end.round()).abs() < 1e-6);
        let is_whole = is_whole && highest - lowest > 0.5;
        let step = round_step((highest - lowest) / factor / 6.0).max(if is_whole { 1.0 / factor } else { 0.0 });
        let (first, last) =
            ((lowest / factor / step + 1e-6).floor() as i64, (highest / factor / step - 1e-6).ceil() as i64);
        let ticks =
            (first..=last).map(|count| count as f64 * step).map(|at| (at * factor, Notation::number(at, 6))).collect();
        let [start, end] = [first, last].map(|count| count as f64 * step * factor);
        Scale { start, end, is_log: false, ticks, title: titled(quantity, &symbol) }
    }

    /// For values above zero that differ many times over.
    pub fn of_ratios(lowest: f64, highest: f64, unit: Unit, quantity: &str, notation: Notation) -> Scale {
        let (start, end) = (lowest / 1.25, highest * 1.25);
        let powers = start.log10().floor() as i32..=end.log10().ceil() as i32;
        let digits: &[f64] = if end / start > 500.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let every = ((end / start).log10() / 8.0).ceil() as usize;
        let round = powers.step_by(every).flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
        let label = |at: f64| match unit {
            // Minutes and hours would not be round.
            Unit::Seconds if at >= 1.0 => format!("{} s", Notation::number(at, 1)),
            _ => notation.value(unit, at),
        };
        let ticks = round.filter(|at| (start..=end).contains(at)).map(|at| (at, label(at))).collect();
        Scale { start, end, is_log: true, ticks, title: format!("{quantity} (log scale)") }
    }

    /// For the values of an input, which need not come near zero.
    pub fn of_numbers(values: &[f64], unit: Unit, quantity: &str, notation: Notation) -> Scale {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted.dedup();
        let (lowest, highest) = (sorted.first().copied().unwrap_or(0.0), sorted.last().copied().unwrap_or(0.0));
        let is_log = lowest > 0.0 && highest >= 15.0 * lowest && sorted[(sorted.len() - 1) / 2] < 0.26 * highest;
        let mut scale = if is_log {
            Scale::of_ratios(lowest, highest, unit, quantity, notation)
        } else {
            Scale::of_values(lowest, highest, unit, quantity, notation)
        };
        if is_log
            && sorted.len() <= 10
            && sorted.windows(2).all(|pair| scale.share(pair[1]) - scale.share(pair[0]) > 0.08)
        {
            scale.ticks = sorted.iter().map(|value| (*value, notation.value(unit, *value))).collect();
        } else if unit == Unit::Count && sorted.iter().all(|value| value.fract() == 0.0) {
            scale.ticks.retain(|(at, _)| (at - at.round()).abs() < 1e-6);
        }
        scale
    }

    /// For named choices side by side, in so many pixels.
    pub fn of_steps(quantity: &str, labels: &[String], room: f64) -> Scale {
        let widest = labels.iter().map(|label| width_of(label)).fold(0.0, f64::max).min(70.0) + 10.0;
        let every = (widest * labels.len() as f64 / room).ceil().max(1.0);
        let most = (room * every / labels.len() as f64 / 7.0).max(2.0) as usize;
        let ticks = labels
            .iter()
            .enumerate()
            .step_by(every as usize)
            .map(|(step, label)| (step as f64 + 0.5, shortened(label, most)));
        Scale {
            end: labels.len().max(1) as f64,
            ticks: ticks.collect(),
            title: quantity.to_owned(),
            ..Scale::default()
        }
    }

    /// From the start of the run to `end` seconds, by the clock if the run has a date.
    pub fn of_time(end: f64, notation: Notation) -> Scale {
        if end >= 2.0 * YEAR {
            return Scale::of_years(end, notation);
        }
        if let Some(start) = notation.start.filter(|_| end >= YEAR / 3.0) {
            return Scale::of_months(start, end);
        }
        let least = end / MOST_TIME_TICKS;
        let on_the_clock = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].into_iter().flat_map(|step| [step, 60.0 * step]);
        let steps = on_the_clock.chain([1.0, 2.0, 3.0, 6.0, 12.0, 24.0].map(|hours| hours * 3600.0));
        let step = match steps.filter(|step| *step >= least).reduce(f64::min) {
            _ if least < 0.5 => round_step(least),
            Some(step) => step,
            None => round_step(least / DAY) * DAY,
        };
        let Some(start) = notation.start.filter(|_| step >= 1.0) else {
            let (factor, symbol) = notation.scale(Unit::Seconds, 2.0 * step);
            let ticks = multiples(0.0, step, end).map(|at| (at, Notation::number(at / factor, 6))).collect();
            return Scale { end, ticks, title: titled("Time", &symbol), ..Scale::default() };
        };
        let into_day = start.time().duration_since(jiff::civil::Time::midnight()).as_secs_f64();
        let ticks = multiples((-into_day).rem_euclid(step.min(DAY)), step, end).filter_map(|at| {
            let date = notation.date(at.round())?;
            let format = match step {
                _ if at > 0.0 && date.time() == jiff::civil::Time::midnight() || step >= DAY => "%-d %b",
                60.0.. => "%H:%M",
                _ => "%T",
            };
            Some((at, date.strftime(format).to_string()))
        });
        Scale { end, ticks: ticks.collect(), title: dated_title(start), ..Scale::default() }
    }

    /// The ticks are on the first days of months.
    fn of_months(start: jiff::civil::DateTime, end: f64) -> Scale {
        let step = (end / YEAR * 12.0 / MOST_TIME_TICKS).ceil() as i8;
        let firsts = start.first_of_month().start_of_day().series(jiff::Span::new().months(1));
        let ticks = firsts.filter(|date| *date >= start && (date.month() - 1) % step == 0);
        let ticks = ticks.map(|date| (date.duration_since(start).as_secs_f64(), date.strftime("%b %Y").to_string()));
        let ticks = ticks.take_while(|(at, _)| *at <= end).collect();
        Scale { end, ticks, title: dated_title(start), ..Scale::default() }
    }

    /// With a date, the ticks are on New Year's Days.
    fn of_years(end: f64, notation: Notation) -> Scale {
        let step = round_step(end / YEAR / MOST_TIME_TICKS).max(1.0);
        let Some(start) = notation.start else {
            let ticks = multiples(0.0, step * YEAR, end).map(|at| (at, Notation::number(at / YEAR, 6))).collect();
            return Scale { end, ticks, title: titled("Time", "years"), ..Scale::default() };
        };
        let years = (start.year()..=9999).filter(|year| f64::from(*year) % step == 0.0);
        let since_start = |year: i16| jiff::civil::date(year, 1, 1).at(0, 0, 0, 0).duration_since(start).as_secs_f64();
        let ticks = years.map(|year| (since_start(year), year.to_string())).skip_while(|(at, _)| *at < 0.0);
        let ticks = ticks.take_while(|(at, _)| *at <= end).collect();
        Scale { end, ticks, title: dated_title(start), ..Scale::default() }
    }

    /// Each nine of a percentile gets the same room.
    pub fn of_percentiles(nines: f64) -> Scale {
        let tails = [
            (1.0, "least"),
            (0.5, "p50"),
            (0.1, "p90"),
            (0.05, "p95"),
            (0.01, "p99"),
            (1e-3, "p99.9"),
            (1e-4, "p99.99"),
        ];
        let ticks = tails.map(|(tail, label): (f64, _)| (-tail.log10(), label.to_owned()));
        Scale {
            end: nines,
            ticks: ticks.into_iter().filter(|(at, _)| *at <= nines + 1e-4).collect(),
            title: "Percentile".to_owned(),
            ..Scale::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: &Scale) -> Vec<&str> {
        scale.ticks.iter().map(|(_, label)| label.as_str()).collect()
    }

    #[test]
    fn values_get_round_ticks_in_a_fitting_unit() {
        let scale = Scale::of_values(0.0, 0.0515, Unit::Seconds, "Latency", Notation::PLAIN);
        assert_eq!(
            (labels(&scale), scale.title.as_str()),
            (vec!["0", "10", "20", "30", "40", "50", "60"], "Latency (ms)")
        );
    }

    #[test]
    fn whole_counts_get_whole_ticks() {
        let counts = |highest| Scale::of_values(0.0, highest, Unit::Count, "VMs", Notation::PLAIN);
        assert_eq!(labels(&counts(2.0)), ["0", "1", "2"]);
        assert_eq!(labels(&counts(1.5)), ["0", "0.5", "1", "1.5"]);
    }

    #[test]
    fn a_dated_axis_that_spans_months_ticks_at_months() {
        let start = Some(jiff::civil::date(2027, 8, 15).at(0, 0, 0, 0));
        let scale = Scale::of_time(YEAR, Notation { start, ..Notation::PLAIN });
        assert_eq!(labels(&scale), ["Sep 2027", "Nov 2027", "Jan 2028", "Mar 2028", "May 2028", "Jul 2028"]);
        assert_eq!(scale.ticks[0].0, 17.0 * DAY);
    }

    #[test]
    fn an_axis_can_pass_zero_or_go_by_ratios() {
        let signed = Scale::of_values(-1.2, 3.0, Unit::Count, "Profit", Notation::PLAIN);
        assert_eq!((labels(&signed), signed.share(0.0)), (vec!["-2", "-1", "0", "1", "2", "3"], 0.4));
        let wide = Scale::of_ratios(0.02, 30.0, Unit::Seconds, "Latency", Notation::PLAIN);
        assert_eq!(labels(&wide), ["100 ms", "1 s", "10 s"]);
        assert!((wide.share(1.0) - wide.share(0.1) - (wide.share(10.0) - wide.share(1.0))).abs() < 1e-12);
    }

    #[test]
    fn an_axis_that_spans_years_ticks_at_years() {
        let plain = Scale::of_time(5.0 * YEAR, Notation::PLAIN);
        assert_eq!((labels(&plain), plain.title.as_str()), (vec!["0", "1", "2", "3", "4", "5"], "Time (years)"));
        let dated = Notation { start: Some(jiff::civil::date(2027, 12, 1).at(0, 0, 0, 0)), ..Notation::PLAIN };
        let scale = Scale::of_time(3.0 * YEAR, dated);
        assert_eq!(labels(&scale), ["2028", "2029", "2030"]);
        assert_eq!([scale.ticks[0].0, scale.ticks[1].0], [31.0 * DAY, (31.0 + 366.0) * DAY]);
        assert_eq!(labels(&Scale::of_time(20.0 * YEAR, dated)), ["2030", "2035", "2040", "2045"]);
    }

    #[test]
    fn ticks_fall_on_the_clock_when_the_run_has_a_date() {
        let start = Some(jiff::civil::date(1998, 7, 7).at(21, 40, 0, 0));
        let scale = Scale::of_time(5.0 * 3600.0, Notation { start, ..Notation::PLAIN });
        assert_eq!(labels(&scale), ["22:00", "23:00", "8 Jul", "01:00", "02:00"]);
        assert_eq!(scale.ticks[0].0, 1200.0);
    }
}
