//! Gantt charts: bars that begin at times of their own, with those of the critical path outlined.

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;
use results::{Axis, Bar, Chart};

use super::Figure;
use super::canvas::{Canvas, Drawn, GRID, INK, QUIET};

const LONGEST_LABEL: usize = 36;

/// The height of a row.
pub fn pitch(rows: usize) -> f64 {
    if rows <= 16 { 24.0 } else { 16.0 }
}

/// Long names are cut in the middle, because those of tasks often differ only at the end.
pub fn row_label(name: &str) -> String {
    let (length, kept) = (name.chars().count(), LONGEST_LABEL / 2);
    if length <= LONGEST_LABEL {
        return name.to_owned();
    }
    name.chars().take(kept - 1).chain(['…']).chain(name.chars().skip(length - kept)).collect()
}

pub fn has_critical_path(chart: &Chart) -> bool {
    matches!(&chart.axis, Axis::Gantt { bars, .. } if bars.iter().any(|bar| bar.is_critical))
}

pub fn length(chart: &Chart, position: usize) -> f64 {
    chart.series.iter().filter_map(|series| series.values[position]).sum()
}

impl Figure<'_> {
    pub(super) fn draw_gantt<B: DrawingBackend>(&self, canvas: &Canvas<B>, rows: &[String], bars: &[Bar]) -> Drawn {
        for (value, _) in &self.values.ticks {
            canvas.line(&[(self.along(*value), self.top), (self.along(*value), self.bottom)], GRID, 1.0)?;
        }
        let (pitch, has_path) = (pitch(rows.len()), has_critical_path(self.chart));
        let (middle, half) = (|row: usize| self.top + 4.0 + pitch * (row as f64 + 0.5), (pitch * 0.33).round());
        for (row, name) in rows.iter().enumerate() {
            let stands_out = !has_path || bars.iter().any(|bar| bar.row == row && bar.is_critical);
            let color = if stands_out { INK } else { QUIET };
            canvas.label((self.left - 8.0, middle(row)), &row_label(name), HPos::Right, color)?;
        }
        for (position, bar) in bars.iter().enumerate() {
            let (top, bottom, mut end) = (middle(bar.row) - half, middle(bar.row) + half, bar.from);
            for (series, color) in self.chart.series.iter().zip(&self.colors) {
                let Some(value) = series.values[position].filter(|value| *value > 0.0) else { continue };
                // Even the shortest is seen.
                let (left, right) = (self.along(end), self.along(end + value));
                canvas.rectangle((left, top), (right.max(left + 1.0), bottom), *color)?;
                end += value;
            }
            if bar.is_critical {
                canvas.frame((self.along(bar.from) - 1.0, top - 1.0), (self.along(end) + 1.0, bottom + 1.0), INK)?;
            }
        }
        self.draw_limits(canvas, |value| [(self.along(value), self.top), (self.along(value), self.bottom)])?;
        self.draw_bottom_axis(canvas, &self.values)
    }
}
