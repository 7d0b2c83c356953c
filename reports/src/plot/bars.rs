//! A row for each named thing: a bar, or a dot with whiskers.

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;
use results::{Chart, Style};

use super::canvas::{Canvas, Drawn, GRID, INK, QUIET};
use super::{BAR_PITCH, Figure, named, shortened};

const WHISKER_PITCH: f64 = 15.0;

/// The height of a row.
pub fn pitch(chart: &Chart) -> f64 {
    if chart.style == Style::Ranges {
        BAR_PITCH + WHISKER_PITCH * (named(chart).count().max(1) - 1) as f64
    } else {
        BAR_PITCH
    }
}

impl Figure<'_> {
    pub(super) fn draw_bars<B: DrawingBackend>(&self, canvas: &Canvas<B>, labels: &[String]) -> Drawn {
        let upright = |value: f64| [(self.along(value), self.top), (self.along(value), self.bottom)];
        for (value, _) in &self.values.ticks {
            canvas.line(&upright(*value), if *value == 0.0 && self.values.start < 0.0 { QUIET } else { GRID }, 1.0)?;
        }
        for (position, label) in labels.iter().enumerate() {
            let y = self.top + 4.0 + pitch(self.chart) * (position as f64 + 0.5);
            canvas.label((self.left - 8.0, y), &shortened(label, 36), HPos::Right, INK)?;
            match self.chart.style {
                Style::Ranges => self.draw_whiskers(canvas, position, y)?,
                _ => self.draw_bar(canvas, position, y)?,
            }
        }
        self.draw_limits(canvas, upright)?;
        self.draw_bottom_axis(canvas, &self.values)
    }

    pub(super) fn along(&self, value: f64) -> f64 {
        self.x(self.values.share(value))
    }

    fn draw_bar<B: DrawingBackend>(&self, canvas: &Canvas<B>, position: usize, y: f64) -> Drawn {
        let (mut below, mut above) = (0.0, 0.0);
        for (series, color) in self.chart.series.iter().zip(&self.colors) {
            let value = series.values[position].unwrap_or(0.0);
            let end = if value < 0.0 { &mut below } else { &mut above };
            canvas.rectangle((self.along(*end), y - 9.0), (self.along(*end + value), y + 9.0), *color)?;
            *end += value;
        }
        canvas.label(
            (self.along(above) + 6.0, y),
            &self.notation.value(self.chart.unit, above + below),
            HPos::Left,
            INK,
        )
    }

    fn draw_whiskers<B: DrawingBackend>(&self, canvas: &Canvas<B>, position: usize, middle: f64) -> Drawn {
        for (row, (three, color)) in self.chart.series.chunks_exact(3).zip(&self.colors).enumerate() {
            let y = middle + WHISKER_PITCH * (row as f64 - (self.colors.len() - 1) as f64 / 2.0);
            let [Some(value), Some(low), Some(high)] = [0, 1, 2].map(|part| three[part].values[position]) else {
                continue;
            };
            canvas.line(&[(self.along(low), y), (self.along(high), y)], *color, 2.0)?;
            canvas.dot((self.along(value), y), 4.0, *color)?;
            let is_even = high > low && (high + low - 2.0 * value).abs() < 1e-6 * (high - low);
            let text = if is_even {
                self.notation.estimate(self.chart.unit, value, high - value)
            } else {
                self.notation.value(self.chart.unit, value)
            };
            canvas.label((self.along(high) + 9.0, y), &text, HPos::Left, INK)?;
        }
        Ok(())
    }
}
