//! The few marks that charts are made of, at any zoom.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Error;

pub const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
pub const QUIET: RGBColor = RGBColor(0x5c, 0x66, 0x75);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe8, 0xed);

const FAMILY: &str = "sans-serif";
/// Plotters measures a font by the height of a line, which is about 1.2 times its size.
const LABEL_HEIGHT: f64 = 15.0;
const HEADING_HEIGHT: f64 = 18.5;
/// The lengths of a dash and of a gap.
const DASHES: [(f64, f64); 3] = [(7.0, 4.0), (2.0, 3.0), (13.0, 3.0)];

pub type Drawn = Result<(), Error>;
type Point = (f64, f64);

pub fn register_fonts() {
    for (style, font) in [(FontStyle::Normal, dejavu::sans::regular()), (FontStyle::Bold, dejavu::sans::bold())] {
        assert!(register_font(FAMILY, style, font).is_ok(), "the built-in font is sound");
    }
}

/// The width of a label. An SVG is shown in the viewer's font, and few are wider than the built-in one.
pub fn width_of(label: &str) -> f64 {
    (FAMILY, LABEL_HEIGHT).into_font().box_size(label).map_or(0.0, |(width, _)| f64::from(width))
}

pub struct Canvas<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    zoom: f64,
}

fn checked(outcome: Result<(), impl std::error::Error>) -> Drawn {
    outcome.map_err(|error| Error::Drawing(error.to_string()))
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B, zoom: f64) -> Result<Self, Error> {
        let area = backend.into_drawing_area();
        checked(area.fill(&WHITE))?;
        Ok(Self { area, zoom })
    }

    pub fn finish(self) -> Drawn {
        checked(self.area.present())
    }

    fn pixel(&self, (x, y): Point) -> (i32, i32) {
        // The nudge keeps a level line that falls between two pixels from flickering with the last bit.
        ((x * self.zoom + 0.01).round() as i32, (y * self.zoom + 0.01).round() as i32)
    }

    fn text(&self, at: Point, text: &str, font: FontDesc, align: HPos, color: RGBColor) -> Drawn {
        let style = font.color(&color).pos(Pos::new(align, VPos::Center));
        checked(self.area.draw(&Text::new(text, self.pixel(at), style)))
    }

    pub fn heading(&self, at: Point, text: &str) -> Drawn {
        self.text(at, text, (FAMILY, HEADING_HEIGHT * self.zoom, FontStyle::Bold).into_font(), HPos::Left, INK)
    }

    pub fn label(&self, at: Point, text: &str, align: HPos, color: RGBColor) -> Drawn {
        self.text(at, text, (FAMILY, LABEL_HEIGHT * self.zoom).into_font(), align, color)
    }

    pub fn upright_label(&self, at: Point, text: &str) -> Drawn {
        self.text(
            at,
            text,
            (FAMILY, LABEL_HEIGHT * self.zoom).into_font().transform(FontTransform::Rotate270),
            HPos::Center,
            QUIET,
        )
    }

    /// A single point becomes a dot.
    pub fn line(&self, points: &[Point], color: RGBColor, width: f64) -> Drawn {
        let (mut pixels, width): (Vec<_>, _) =
            (points.iter().map(|point| self.pixel(*point)).collect(), (width * self.zoom) as u32);
        pixels.dedup();
        let stroke =
            |pixels: &[(i32, i32)]| checked(self.area.draw(&PathElement::new(pixels, color.stroke_width(width))));
        match pixels[..] {
            [] => Ok(()),
            [only] => checked(self.area.draw(&Circle::new(only, width, color.filled()))),
            // In a bitmap, plotters gives sharp corners long spikes.
            _ if self.zoom > 1.0 => pixels.windows(2).try_for_each(stroke),
            _ => stroke(&pixels),
        }
    }

    /// A straight line of dashes. Those with neighboring numbers as `pattern` look different.
    pub fn dashes(&self, [from, to]: [Point; 2], pattern: usize) -> Drawn {
        let (dash, gap) = DASHES[pattern % DASHES.len()];
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        let at = |along: f64| (from.0 + (to.0 - from.0) * along / length, from.1 + (to.1 - from.1) * along / length);
        let mut starts = (0..).map(|count| (dash + gap) * f64::from(count)).take_while(|start| *start < length);
        starts.try_for_each(|start| self.line(&[at(start), at(length.min(start + dash))], INK, 1.0))
    }

    pub fn rectangle(&self, corner: Point, opposite: Point, color: RGBColor) -> Drawn {
        let corners = [self.pixel(corner), self.pixel(opposite)];
        if corners[0].0 == corners[1].0 {
            Ok(())
        } else {
            checked(self.area.draw(&Rectangle::new(corners, color.filled())))
        }
    }

    /// The outline of a rectangle.
    pub fn frame(&self, corner: Point, opposite: Point, color: RGBColor) -> Drawn {
        self.line(&[corner, (opposite.0, corner.1), opposite, (corner.0, opposite.1), corner], color, 1.0)
    }

    pub fn dot(&self, center: Point, radius: f64, color: RGBColor) -> Drawn {
        checked(self.area.draw(&Circle::new(self.pixel(center), (radius * self.zoom).round() as u32, color.filled())))
    }

    /// The band between two lines, both from left to right.
    pub fn area(&self, top: Vec<Point>, bottom: Vec<Point>, color: RGBAColor) -> Drawn {
        let mut pixels: Vec<(i32, i32)> =
            top.into_iter().chain(bottom.into_iter().rev()).map(|point| self.pixel(point)).collect();
        pixels.dedup();
        if pixels.len() < 3 { Ok(()) } else { checked(self.area.draw(&Polygon::new(pixels, color.filled()))) }
    }
}
