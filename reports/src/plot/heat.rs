//! Heat maps.

use plotters::prelude::{DrawingBackend, RGBColor, WHITE};
use plotters::style::text_anchor::HPos;
use results::Axis;

use super::canvas::{Canvas, Drawn, INK, QUIET};
use super::ticks::Scale;
use super::{Figure, WIDTH, positions, shortened};

pub const KEY_WIDTH: f64 = 104.0;
pub const KEY_HEIGHT: f64 = 112.0;
/// Few enough that neighbors often match, and are drawn as one.
const STEPS: f64 = 24.0;
const LINE_PITCH: f64 = 14.0;

/// From pale yellow through teal to navy, ever darker, so that it reads without color too.
const SHADES: [[f64; 3]; 4] = [[250.0, 248.0, 214.0], [134.0, 206.0, 184.0], [32.0, 132.0, 186.0], [14.0, 34.0, 96.0]];

pub fn shade(stops: &[[f64; 3]; 4], share: f64) -> RGBColor {
    let along = (share.clamp(0.0, 1.0) * STEPS).round() / STEPS * 3.0;
    let stop = (along as usize).min(2);
    let channel = |which: usize| {
        (stops[stop][which] + (stops[stop + 1][which] - stops[stop][which]) * (along - stop as f64)) as u8
    };
    RGBColor(channel(0), channel(1), channel(2))
}

impl Figure<'_> {
    pub(super) fn draw_heat<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn {
        let columns = positions(self.chart);
        let steps = |quantity: &str, labels: &[String]| {
            (Scale::of_steps(quantity, labels, self.right - self.left), (0..=columns).map(|edge| edge as f64).collect())
        };
        let (scale, edges) = match &self.chart.axis {
            Axis::Time(edges) => (Scale::of_time(edges[columns], self.notation), edges.clone()),
            Axis::Category(labels) => steps("", labels),
            Axis::Steps { quantity, labels } => steps(quantity, labels),
            Axis::Numbers { quantity, unit, values, .. } => {
                steps(quantity, &values.iter().map(|value| self.notation.value(*unit, *value)).collect::<Vec<_>>())
            }
            Axis::Percentile(_) | Axis::Graph { .. } | Axis::Gantt { .. } => return Ok(()),
        };
        let x = |column: usize| self.x(edges[column] / scale.end);
        let pitch = (self.bottom - self.top) / self.chart.series.len() as f64;
        let labeled_every = (LINE_PITCH / pitch).ceil() as usize;
        // Rows that each have a name are set apart.
        let gap = if labeled_every == 1 { 2.0 } else { 0.0 };
        for (row, series) in self.chart.series.iter().enumerate() {
            let top = self.top + pitch * row as f64;
            let shades: Vec<_> =
                series.values.iter().map(|value| value.map(|value| shade(&SHADES, self.values.share(value)))).collect();
            let mut column = 0;
            for run in shades.chunk_by(|a, b| a == b) {
                run[0].map_or(Ok(()), |color| {
                    canvas.rectangle((x(column), top), (x(column + run.len()), top + pitch - gap), color)
                })?;
                column += run.len();
            }
            if row % labeled_every == 0 {
                canvas.label((self.left - 8.0, top + pitch / 2.0), &shortened(&series.label, 28), HPos::Right, INK)?;
            }
            let has_room = |column: usize| pitch >= LINE_PITCH && x(column + 1) - x(column) >= 70.0;
            for (column, value) in
                series.values.iter().enumerate().filter_map(|(column, value)| Some((column, (*value)?)))
            {
                if has_room(column) {
                    let (middle, text) =
                        ((x(column) + x(column + 1)) / 2.0, self.notation.value(self.chart.unit, value));
                    canvas.label(
                        (middle, top + pitch / 2.0),
                        &text,
                        HPos::Center,
                        if self.values.share(value) > 0.5 { WHITE } else { INK },
                    )?;
                }
            }
        }
        self.draw_key(canvas, &SHADES)?;
        self.draw_bottom_axis(canvas, &scale)
    }

    pub(super) fn draw_key<B: DrawingBackend>(&self, canvas: &Canvas<B>, stops: &[[f64; 3]; 4]) -> Drawn {
        let left = self.right + 22.0;
        for step in 0..STEPS as u32 {
            let [low, high] = [step, step + 1].map(|step| f64::from(step) / STEPS);
            let y = |share: f64| self.bottom - share * (self.bottom - self.top);
            canvas.rectangle((left, y(high)), (left + 12.0, y(low)), shade(stops, (low + high) / 2.0))?;
        }
        for (value, label) in &self.values.ticks {
            canvas.label((left + 17.0, self.y(*value)), label, HPos::Left, QUIET)?;
        }
        canvas.label((WIDTH - 2.0, self.top - 20.0), &shortened(&self.values.title, 70), HPos::Right, QUIET)
    }
}
