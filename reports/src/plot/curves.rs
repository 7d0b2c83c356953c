//! Lines, bands, stacks and points over a horizontal axis.

use plotters::prelude::{Color, DrawingBackend, RGBColor};
use plotters::style::text_anchor::HPos;
use results::{Axis, Series, Style};

use super::canvas::{Canvas, Drawn, GRID, INK, QUIET, width_of};
use super::ticks::Scale;
use super::{Figure, WIDTH, named, shortened};

/// More points than this along a line are not marked one by one.
const MOST_MARKED: usize = 30;

type Point = (f64, f64);

impl Figure<'_> {
    /// `spans` is where each position begins and ends on `scale`.
    pub(super) fn draw_curves<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        scale: &Scale,
        spans: &[(f64, f64)],
    ) -> Drawn {
        for (value, label) in &self.values.ticks {
            let color = if *value == 0.0 { QUIET } else { GRID };
            canvas.line(&[(self.left, self.y(*value)), (self.right, self.y(*value))], color, 1.0)?;
            canvas.label((self.left - 7.0, self.y(*value)), label, HPos::Right, QUIET)?;
        }
        let room = ((self.bottom - self.top + 50.0) / 6.4) as usize;
        canvas.upright_label((8.0, (self.top + self.bottom) / 2.0), &shortened(&self.values.title, room))?;

        let spans: Vec<_> =
            spans.iter().map(|span| (self.x(scale.share(span.0)), self.x(scale.share(span.1)))).collect();
        let points = |series: &Series| -> Vec<Option<Point>> {
            spans
                .iter()
                .zip(&series.values)
                .map(|(span, value)| Some(((span.0 + span.1) / 2.0, self.y((*value)?))))
                .collect()
        };
        let mut lines: Vec<_> = named(self.chart).map(points).zip(self.colors.iter().copied()).collect();
        match self.chart.style {
            Style::Stacked => self.draw_stack(canvas, &spans)?,
            Style::Points | Style::Front => {
                let radius = if spans.len() > 300 { 2.0 } else { 3.5 };
                for (points, color) in lines.iter().rev() {
                    points.iter().flatten().try_for_each(|point| canvas.dot(*point, radius, *color))?;
                }
                lines.truncate(usize::from(self.chart.style == Style::Front));
                lines.iter().try_for_each(|(points, color)| self.draw_front(canvas, points, *color))?;
            }
            Style::Lines | Style::Ranges | Style::Heat => {
                let bands = self.chart.series.chunks_exact(3).filter(|_| self.chart.style == Style::Ranges);
                for (three, color) in bands.zip(&self.colors) {
                    let ends: Vec<_> =
                        points(&three[1]).into_iter().zip(points(&three[2])).map(|(low, high)| low.zip(high)).collect();
                    for stretch in ends.split(Option::is_none) {
                        let (low, high) = stretch.iter().flatten().copied().unzip();
                        canvas.area(high, low, color.mix(0.2))?;
                    }
                }
                let is_marked =
                    spans.len() <= MOST_MARKED && matches!(self.chart.axis, Axis::Numbers { .. } | Axis::Steps { .. });
                for (points, color) in lines {
                    let stretches = points.split(Option::is_none).filter(|stretch| !stretch.is_empty());
                    // Scraps of line would read as spikes.
                    let is_scattered = !is_marked && stretches.clone().count() * 4 > points.iter().flatten().count();
                    for stretch in stretches.filter(|_| !is_scattered) {
                        canvas.line(&stretch.iter().flatten().copied().collect::<Vec<_>>(), color, 2.0)?;
                    }
                    for point in points.iter().flatten().filter(|_| is_marked || is_scattered) {
                        canvas.dot(*point, if is_marked { 3.0 } else { 2.0 }, color)?;
                    }
                }
            }
        }
        self.draw_limits(canvas, |value| [(self.left, self.y(value)), (self.right, self.y(value))])?;
        self.draw_bottom_axis(canvas, scale)
    }

    /// `spans` is in pixels. What is below zero hangs down from it.
    fn draw_stack<B: DrawingBackend>(&self, canvas: &Canvas<B>, spans: &[(f64, f64)]) -> Drawn {
        let outline = |levels: &[f64]| -> Vec<Point> {
            spans
                .iter()
                .zip(levels)
                .flat_map(|(span, level)| [(span.0, self.y(*level)), (span.1, self.y(*level))])
                .collect()
        };
        for side in [f64::max, f64::min] {
            let mut floor = vec![0.0; spans.len()];
            for (series, RGBColor(red, green, blue)) in self.chart.series.iter().zip(&self.colors) {
                let below = outline(&floor);
                floor
                    .iter_mut()
                    .zip(&series.values)
                    .for_each(|(level, value)| *level += side(value.unwrap_or(0.0), 0.0));
                // Large areas in a full color would drown the lines of other charts.
                let [red, green, blue] = [red, green, blue].map(|channel| channel + (255 - channel) / 4);
                let above = outline(&floor);
                if above != below {
                    canvas.area(above, below, RGBColor(red, green, blue).to_rgba())?;
                }
            }
        }
        Ok(())
    }

    /// Joins points by steps, and names those that there is room to.
    fn draw_front<B: DrawingBackend>(&self, canvas: &Canvas<B>, points: &[Option<Point>], color: RGBColor) -> Drawn {
        let mut front: Vec<(usize, Point)> =
            points.iter().enumerate().filter_map(|(at, point)| Some((at, (*point)?))).collect();
        front.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
        let steps = front.windows(2).flat_map(|pair| [pair[0].1, (pair[1].1.0, pair[0].1.1), pair[1].1]);
        canvas.line(&steps.collect::<Vec<_>>(), color, 1.0)?;
        let Axis::Numbers { names, .. } = &self.chart.axis else { return Ok(()) };
        let mut taken: Vec<(Point, f64)> = Vec::new();
        for (name, (x, y)) in front.iter().filter_map(|(at, point)| Some((shortened(names.get(*at)?, 40), point))) {
            let width = width_of(&name);
            let corner = ((x + 6.0).min(WIDTH - width), y - 11.0);
            let overlaps = |(other, length): &(Point, f64)| {
                (other.1 - corner.1).abs() < 14.0
                    && other.0 < corner.0 + width + 6.0
                    && corner.0 < other.0 + length + 6.0
            };
            if !taken.iter().any(overlaps) {
                taken.push((corner, width));
                canvas.label(corner, &name, HPos::Left, INK)?;
            }
        }
        Ok(())
    }
}
