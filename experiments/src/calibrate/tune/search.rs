//! Least squares by Levenberg and Marquardt's method, for errors that come from simulation.

/// The change of a shift over which a slope is taken. Percentiles move in small steps, so it cannot be tiny.
const NUDGE: f64 = 0.04;
/// The most that a shift changes at once, and in all: factors of 2.7 and 1000.
const LONGEST_STEP: f64 = 1.0;
pub const FARTHEST: f64 = 6.9;
/// From nearly Gauss and Newton's step to a short one down the slope.
const DAMPINGS: [f64; 4] = [1e-4, 1e-2, 0.3, 10.0];
/// A step that gains less than this share of the misfit is the last.
const LEAST_GAIN: f64 = 0.01;

/// What is searched.
pub trait Landscape {
    /// The errors at each point, or `None` where the settings are not allowed.
    fn errors(&self, points: &[Vec<f64>]) -> Vec<Option<Vec<f64>>>;

    /// The point nearest to this one that the settings can have.
    fn snapped(&self, point: Vec<f64>) -> Vec<f64>;

    /// The least change in a dimension that is sure to change its setting.
    fn least_step(&self, point: &[f64], dimension: usize) -> f64;
}

/// A point, and the errors there.
#[derive(Clone)]
pub struct Place {
    pub point: Vec<f64>,
    pub errors: Vec<f64>,
}

impl Place {
    pub fn misfit(&self) -> f64 {
        dot(&self.errors, &self.errors)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The best of some points, if any is allowed.
pub fn best_of(landscape: &impl Landscape, points: impl IntoIterator<Item = Vec<f64>>) -> Option<Place> {
    let bounded = |point: Vec<f64>| point.into_iter().map(|shift| shift.clamp(-FARTHEST, FARTHEST)).collect();
    let mut points: Vec<Vec<f64>> = points.into_iter().map(|point| landscape.snapped(bounded(point))).collect();
    points.dedup();
    let places = landscape
        .errors(&points)
        .into_iter()
        .zip(points)
        .filter_map(|(errors, point)| Some(Place { point, errors: errors? }));
    places.min_by(|a, b| a.misfit().total_cmp(&b.misfit()))
}

/// How each error follows each dimension.
pub fn slopes(landscape: &impl Landscape, at: &Place) -> Vec<Vec<f64>> {
    let moved = |dimension: usize, sign: f64| {
        let mut point = at.point.clone();
        point[dimension] += sign * NUDGE.max(landscape.least_step(&at.point, dimension));
        landscape.snapped(point)
    };
    let ahead: Vec<Vec<f64>> = (0..at.point.len()).map(|dimension| moved(dimension, 1.0)).collect();
    let each = landscape.errors(&ahead).into_iter().zip(ahead).enumerate().map(|(dimension, (errors, point))| {
        let behind = || best_of(landscape, [moved(dimension, -1.0)]).filter(|place| place.point != at.point);
        errors.map(|errors| Place { point, errors }).or_else(behind).map_or(vec![0.0; at.errors.len()], |place| {
            let distance = place.point[dimension] - at.point[dimension];
            place.errors.iter().zip(&at.errors).map(|(there, here)| (there - here) / distance).collect()
        })
    });
    each.collect()
}

/// Goes downhill for at most so many steps.
pub fn descend(landscape: &impl Landscape, mut at: Place, steps: usize) -> Place {
    for _ in 0..steps {
        let slopes = slopes(landscape, &at);
        let downhill: Vec<f64> = slopes.iter().map(|slope| -dot(slope, &at.errors)).collect();
        let candidates = DAMPINGS.map(|damping| {
            let step = solve(&slopes, damping, downhill.clone());
            let shrink = step.iter().fold(1.0, |most: f64, change| most.max(change.abs() / LONGEST_STEP));
            at.point.iter().zip(step).map(|(shift, change)| shift + change / shrink).collect()
        });
        let Some(next) = best_of(landscape, candidates).filter(|next| next.misfit() < at.misfit()) else { break };
        let before = std::mem::replace(&mut at, next).misfit();
        if at.misfit() > before * (1.0 - LEAST_GAIN) {
            break;
        }
    }
    at
}

/// How far each shift could move, with the others making up for it, before the errors grew by `noise`.
pub fn leeway(slopes: &[Vec<f64>], noise: f64) -> Vec<f64> {
    let one = |dimension: usize| (0..slopes.len()).map(|other| f64::from(other == dimension)).collect();
    (0..slopes.len()).map(|dimension| noise * solve(slopes, 1e-9, one(dimension))[dimension].sqrt()).collect()
}

/// Solves the damped normal equations. Their matrix is positive definite, so it needs no pivots.
fn solve(slopes: &[Vec<f64>], damping: f64, mut right: Vec<f64>) -> Vec<f64> {
    let mut rows: Vec<Vec<f64>> = slopes.iter().map(|a| slopes.iter().map(|b| dot(a, b)).collect()).collect();
    let usual = slopes.iter().map(|slope| dot(slope, slope)).sum::<f64>() / slopes.len() as f64;
    rows.iter_mut().enumerate().for_each(|(at, row)| row[at] += damping * (row[at] + usual.min(1.0)) + 1e-12);
    for pivot in 0..rows.len() {
        let (own, own_right) = (rows[pivot].clone(), right[pivot]);
        for other in (0..rows.len()).filter(|other| *other != pivot) {
            let factor = rows[other][pivot] / own[pivot];
            rows[other].iter_mut().zip(&own).for_each(|(value, own)| *value -= factor * own);
            right[other] -= factor * own_right;
        }
    }
    right.iter().enumerate().map(|(at, value)| value / rows[at][at]).collect()
}
