//! Charts as SVG and PNG, from one drawing routine and with no need of the system's fonts.

mod bars;
mod canvas;
mod curves;
mod gantt;
mod graph;
mod heat;
mod palette;
mod ticks;

use std::sync::Once;

use canvas::{Canvas, Drawn, INK, QUIET};
pub use palette::Palette;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use results::{Axis, Chart, Notation, Series, Style};
use ticks::Scale;

use crate::Error;

const WIDTH: f64 = 880.0;
const PLOT_HEIGHT: f64 = 210.0;
const BAR_PITCH: f64 = 28.0;
/// Plotters draws thick lines without smoothing, so a PNG has twice the pixels each way.
const PNG_ZOOM: f64 = 2.0;

/// Text cut to at most `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.to_owned() } else { text.chars().take(most - 1).chain(['…']).collect() }
}

/// A chart and its layout, in the pixels of the SVG.
pub struct Figure<'a> {
    chart: &'a Chart,
    notation: Notation<'a>,
    /// The color of each of its [`named`] series.
    colors: Vec<RGBColor>,
    /// Where each entry of the legend begins, and its text.
    legend: Vec<((f64, f64), String)>,
    values: Scale,
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl<'a> Figure<'a> {
    pub fn new(chart: &'a Chart, notation: Notation<'a>, palette: &Palette) -> Figure<'a> {
        static FONTS: Once = Once::new();
        FONTS.call_once(canvas::register_fonts);

        let labels = named(chart).map(|series| &series.label).chain(chart.limits.iter().map(|limit| &limit.label));
        let labels = labels.map(String::as_str).chain(gantt::has_critical_path(chart).then_some("Critical path"));
        let is_heat = chart.style == Style::Heat;
        let is_self_evident = is_heat
            || matches!(named(chart).collect::<Vec<_>>()[..], [only] if only.label.eq_ignore_ascii_case(&chart.quantity) && chart.limits.is_empty());
        let (mut legend, mut x, mut y) = (Vec::new(), 0.0, 38.0);
        for label in labels.filter(|_| !is_self_evident).map(|label| shortened(label, 44)) {
            let width = 40.0 + canvas::width_of(&label);
            if x + width > WIDTH {
                (x, y) = (0.0, y + 18.0);
            }
            legend.push(((x, y), label));
            x += width;
        }

        let values = value_scale(chart, notation);

        let widest =
            |labels: &mut dyn Iterator<Item = String>| labels.map(|label| canvas::width_of(&label)).fold(0.0, f64::max);
        let has_key = is_heat || matches!(chart.axis, Axis::Graph { .. });
        let top = if legend.is_empty() && !has_key { 34.0 } else { y + 20.0 };
        let (left, height, right) = match &chart.axis {
            Axis::Graph { .. } => (24.0, graph::HEIGHT, heat::KEY_WIDTH + 12.0),
            _ if is_heat => {
                let width = widest(&mut chart.series.iter().map(|row| shortened(&row.label, 28)));
                (width + 12.0, (BAR_PITCH * chart.series.len() as f64).clamp(heat::KEY_HEIGHT, 380.0), heat::KEY_WIDTH)
            }
            Axis::Gantt { rows, .. } => (
                widest(&mut rows.iter().map(|label| gantt::row_label(label))) + 12.0,
                gantt::pitch(rows.len()) * rows.len() as f64 + 8.0,
                36.0,
            ),
            Axis::Category(labels) => (
                widest(&mut labels.iter().map(|label| shortened(label, 36))) + 12.0,
                bars::pitch(chart) * labels.len() as f64 + 8.0,
                if chart.style == Style::Ranges { 150.0 } else { 84.0 },
            ),
            _ => {
                let height =
                    if matches!(chart.style, Style::Points | Style::Front) { 1.4 * PLOT_HEIGHT } else { PLOT_HEIGHT };
                (widest(&mut values.ticks.iter().map(|(_, label)| label.clone())).max(34.0) + 30.0, height, 36.0)
            }
        };
        Figure {
            chart,
            notation,
            colors: palette.colors(chart),
            legend,
            values,
            left,
            top,
            right: WIDTH - right,
            bottom: top + height,
        }
    }

    pub fn svg(&self) -> Result<String, Error> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.pixels(1.0)), 1.0)?;
        Ok(text)
    }

    pub fn png(&self) -> Result<Vec<u8>, Error> {
        let (width, height) = self.pixels(PNG_ZOOM);
        let (mut pixels, mut file) = (vec![0; (width * height * 3) as usize], Vec::new());
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)), PNG_ZOOM)?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fastest);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
        written.map_err(|error| Error::Drawing(error.to_string()))?;
        Ok(file)
    }

    fn pixels(&self, zoom: f64) -> (u32, u32) {
        ((WIDTH * zoom) as u32, ((self.bottom + 46.0) * zoom) as u32)
    }

    fn x(&self, share: f64) -> f64 {
        self.left + share * (self.right - self.left)
    }

    fn y(&self, value: f64) -> f64 {
        self.bottom - self.values.share(value) * (self.bottom - self.top)
    }

    fn draw<B: DrawingBackend>(&self, backend: B, zoom: f64) -> Result<(), Error> {
        let canvas = Canvas::new(backend, zoom)?;
        canvas.heading((0.0, 12.0), &shortened(&self.chart.title, 90))?;
        self.draw_legend(&canvas)?;
        match &self.chart.axis {
            Axis::Graph { nodes, edges } => self.draw_graph(&canvas, nodes, edges)?,
            _ if self.chart.style == Style::Heat => self.draw_heat(&canvas)?,
            Axis::Time(edges) => {
                let scale = Scale::of_time(edges.last().copied().unwrap_or(1.0), self.notation);
                self.draw_curves(
                    &canvas,
                    &scale,
                    &edges.windows(2).map(|edges| (edges[0], edges[1])).collect::<Vec<_>>(),
                )?;
            }
            Axis::Percentile(shares) => {
                let nines: Vec<(f64, f64)> =
                    shares.iter().map(|share| -(1.0 - share).log10()).map(|nines| (nines, nines)).collect();
                self.draw_curves(&canvas, &Scale::of_percentiles(nines.last().map_or(1.0, |last| last.0)), &nines)?;
            }
            Axis::Numbers { quantity, unit, values, .. } => {
                let spans: Vec<_> = values.iter().map(|value| (*value, *value)).collect();
                self.draw_curves(&canvas, &Scale::of_numbers(values, *unit, quantity, self.notation), &spans)?;
            }
            Axis::Steps { quantity, labels } => {
                let spans: Vec<_> = (0..labels.len()).map(|step| (step as f64, step as f64 + 1.0)).collect();
                self.draw_curves(&canvas, &Scale::of_steps(quantity, labels, self.right - self.left), &spans)?;
            }
            Axis::Category(labels) => self.draw_bars(&canvas, labels)?,
            Axis::Gantt { rows, bars } => self.draw_gantt(&canvas, rows, bars)?,
        }
        canvas.finish()
    }

    fn draw_legend<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn {
        for (position, ((x, y), label)) in self.legend.iter().enumerate() {
            let ends = [(*x, *y), (x + 18.0, *y)];
            match (self.colors.get(position).copied(), self.chart.style) {
                (None, _) if position >= self.colors.len() + self.chart.limits.len() => {
                    canvas.frame((*x, y - 5.0), (x + 18.0, y + 5.0), INK)?
                }
                (None, _) => canvas.dashes(ends, position - self.colors.len())?,
                (Some(color), Style::Lines | Style::Ranges) => canvas.line(&ends, color, 2.0)?,
                (Some(color), Style::Points | Style::Front) => canvas.dot((x + 12.0, *y), 4.0, color)?,
                (Some(color), Style::Stacked | Style::Heat) => {
                    canvas.rectangle((x + 6.0, y - 6.0), (x + 18.0, y + 6.0), color)?
                }
            }
            canvas.label((x + 24.0, *y), label, HPos::Left, INK)?;
        }
        Ok(())
    }

    /// `ends` gives those of the line at a value.
    fn draw_limits<B: DrawingBackend>(&self, canvas: &Canvas<B>, ends: impl Fn(f64) -> [(f64, f64); 2]) -> Drawn {
        let limits = self.chart.limits.iter().map(|limit| limit.value).enumerate();
        let mut shown = limits.filter(|(_, value)| (self.values.start..=self.values.end).contains(value));
        shown.try_for_each(|(position, value)| canvas.dashes(ends(value), position))
    }

    fn draw_bottom_axis<B: DrawingBackend>(&self, canvas: &Canvas<B>, scale: &Scale) -> Drawn {
        canvas.line(&[(self.left, self.bottom), (self.right, self.bottom)], QUIET, 1.0)?;
        for (at, label) in &scale.ticks {
            let x = self.x(scale.share(*at));
            canvas.line(&[(x, self.bottom), (x, self.bottom + 4.0)], QUIET, 1.0)?;
            canvas.label((x, self.bottom + 15.0), label, HPos::Center, QUIET)?;
        }
        canvas.label((self.x(0.5), self.bottom + 35.0), &scale.title, HPos::Center, QUIET)
    }
}

fn positions(chart: &Chart) -> usize {
    chart.series.first().map_or(0, |series| series.values.len())
}

/// The series that have a color and an entry in the legend.
fn named(chart: &Chart) -> impl Iterator<Item = &Series> {
    chart.series.iter().step_by(if chart.style == Style::Ranges { 3 } else { 1 })
}

fn value_scale(chart: &Chart, notation: Notation) -> Scale {
    if let Axis::Gantt { bars, .. } = &chart.axis {
        let end = bars.iter().enumerate().map(|(position, bar)| bar.from + gantt::length(chart, position));
        return Scale::of_values(0.0, end.fold(0.0, f64::max), chart.unit, &chart.quantity, notation);
    }
    let all = || chart.series.iter().flat_map(|series| series.values.iter().flatten().copied());
    let (lowest, highest) = if chart.style == Style::Stacked {
        // What is above zero and what is below it are stacked apart.
        let stack = |position: usize, side: fn(f64, f64) -> f64| {
            chart.series.iter().filter_map(|series| series.values[position]).map(|value| side(value, 0.0)).sum()
        };
        let extreme =
            |side: fn(f64, f64) -> f64| (0..positions(chart)).map(|position| stack(position, side)).fold(0.0, side);
        (extreme(f64::min), extreme(f64::max))
    } else {
        (all().fold(0.0, f64::min), all().fold(0.0, f64::max))
    };
    // Links that are nearly idle must not be drawn as hot.
    let is_drawn_use = matches!(chart.axis, Axis::Graph { .. }) && chart.unit == results::Unit::Share;
    let highest = if is_drawn_use { highest.max(0.5) } else { highest };
    // A limit far above the data would flatten it. The legend still names it.
    let limits = || chart.limits.iter().map(|limit| limit.value).filter(|limit| *limit <= 8.0 * highest);
    let (lowest, highest) = (limits().fold(lowest, f64::min), limits().fold(highest, f64::max));
    // In a sweep, one overloaded set-up would flatten all the rest.
    let middles = || named(chart).flat_map(|series| series.values.iter().flatten().copied());
    let least = middles().chain(limits()).fold(f64::INFINITY, f64::min);
    let is_sweep = matches!(chart.axis, Axis::Numbers { .. } | Axis::Steps { .. }) && chart.style != Style::Stacked;
    if is_sweep && least > 0.0 && middles().any(|value| value > 20.0 * least) {
        return Scale::of_ratios(least, highest, chart.unit, &chart.quantity, notation);
    }
    // Shades have no length to mislead, and tell most when they span just the values.
    if is_sweep && chart.style == Style::Heat && least < highest {
        return Scale::of_values(least, middles().fold(least, f64::max), chart.unit, &chart.quantity, notation);
    }
    let lowest =
        if middles().all(|value| value >= 0.0) && !matches!(chart.axis, Axis::Category(_)) { 0.0 } else { lowest };
    Scale::of_values(lowest, highest, chart.unit, &chart.quantity, notation)
}
