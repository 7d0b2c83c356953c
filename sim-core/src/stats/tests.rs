use super::*;
use crate::Seed;

fn second(count: u64) -> Time {
    (Duration::SECOND * count).into()
}

#[test]
fn a_gauge_is_weighted_by_time_and_ignores_levels_that_last_no_time() {
    let mut stats = Stats::default();
    let gauge = stats.gauge();
    let formulas = [Formula::Mean(gauge), Formula::Peak(gauge), Formula::Final(gauge)];
    let watch = stats.watch(&formulas);
    for (at, change) in [(0, 2), (15, 50), (15, -51), (70, 3)] {
        if at == 70 {
            let window = stats.cut(watch, second(60));
            assert_eq!(formulas.each_ref().map(|formula| formula.evaluate(&window)), [1.25, 2.0, 1.0].map(Some));
        }
        stats.add(gauge, second(at), change);
    }
    let window = stats.cut(watch, second(80));
    assert_eq!(formulas.each_ref().map(|formula| formula.evaluate(&window)), [2.5, 4.0, 4.0].map(Some));
}

#[test]
fn figures_that_do_not_exist_are_none() {
    let mut stats = Stats::default();
    let (counter, histogram, figure) = (stats.counter(), stats.histogram(), stats.figure());
    let count = Formula::Count(vec![counter]);
    let formulas = [
        count.clone().per(count),
        Formula::Samples(vec![histogram], Statistic::Mean),
        Formula::Sum(vec![Formula::Increase(figure)]),
    ];
    let watch = stats.watch(&formulas);
    let window = stats.cut(watch, second(1));
    assert!(formulas.iter().all(|formula| formula.evaluate(&window).is_none()));
}

/// The figures of one random history as a whole, and of a timeline that samples it.
fn sampled(timeline: impl Fn(&mut Stats, Vec<Formula>) -> Timeline) -> (Vec<Option<f64>>, Vec<Point>) {
    let mut stats = Stats::default();
    let (counter, gauge, histogram, figure) = (stats.counter(), stats.gauge(), stats.histogram(), stats.figure());
    let formulas = vec![
        Formula::Count(vec![counter]),
        Formula::Mean(gauge),
        Formula::Peak(gauge),
        Formula::Samples(vec![histogram], Statistic::Quantile(0.9)),
        Formula::Increase(figure),
    ];
    let whole = stats.watch(&formulas);
    let mut timeline = timeline(&mut stats, formulas.clone());
    let mut draws = Seed(1).stream("history");
    for tick in 0..6400 {
        let now = Time::from(Duration::MILLISECOND * 10 * tick);
        while timeline.next_cut() <= now {
            timeline.cut(&mut stats, timeline.next_cut());
        }
        stats.count(counter, 1);
        stats.add(gauge, now, draws.below(100) as i64 - stats.level(gauge));
        stats.record(histogram, Duration::from_secs_f64(draws.exponential()));
        stats.publish(figure, Some(tick as f64));
    }
    let window = stats.cut(whole, second(64));
    (formulas.iter().map(|formula| formula.evaluate(&window)).collect(), timeline.finish(&mut stats, second(64)))
}

#[test]
fn sampling_changes_no_result() {
    let whole = |seconds| sampled(|stats, formulas| Timeline::fixed(stats, formulas, Duration::SECOND * seconds)).0;
    assert_eq!(whole(1)[0], Some(6400.0));
    assert_eq!(whole(1), whole(7));
    assert_eq!(whole(1), whole(60));
}

#[test]
fn a_doubling_timeline_ends_as_if_it_had_its_last_width_all_along() {
    let doubled = sampled(|stats, formulas| Timeline::doubling(stats, formulas, Duration::MILLISECOND * 125, 8)).1;
    let fixed = sampled(|stats, formulas| Timeline::fixed(stats, formulas, Duration::SECOND * 4)).1;
    assert_eq!(doubled.len(), 16);
    assert_eq!(doubled, fixed);
}

#[test]
fn the_recent_past_is_a_span_that_ended_a_delay_ago_and_totals_outlast_cuts() {
    let mut stats = Stats::default();
    let (gauge, counter) = (stats.gauge(), stats.counter());
    let mean = Formula::Mean(gauge);
    let formulas = [&mean, &Formula::Count(vec![counter])];
    let mut recent = Recent::new(&mut stats, formulas, Duration::SECOND * 20, Duration::SECOND * 15);
    // The level is 1 in the first ten seconds, 2 in the next, and so on.
    let means = [10, 20, 30, 40, 50].map(|at| {
        stats.add(gauge, second(at - 10), 1);
        stats.count(counter, 3);
        recent.read(&mut stats, second(at)).and_then(|window| mean.evaluate(&window))
    });
    assert_eq!(means, [None, None, Some(1.0), Some(1.5), Some(2.5)]);
    assert_eq!((stats.total(counter), stats.integral(gauge, second(52))), (15, 160_000_000_000));
}

#[test]
fn scaled_merges_give_every_value_its_share_however_small_they_are() {
    let (mut shape, mut merged) = (super::Histogram::default(), super::Histogram::default());
    (1..=100).for_each(|value| shape.record(value));
    (0..1000).for_each(|step| merged.merge_scaled(&shape, 3, (f64::from(step) + 0.5) / 1000.0));
    assert_eq!(merged.count(), 3000);
    assert_eq!([0.005, 0.495, 0.985].map(|share| merged.quantile(share).unwrap()), [1.0, 50.0, 99.0]);
}
