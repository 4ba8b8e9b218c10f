//! What a figure shows, with no word of how it is drawn.

use super::Span;

pub type Point = (f64, f64);

#[derive(Clone, Debug)]
pub struct Style {
    pub colour: String,
    /// Of a line, or the radius of a dot.
    pub width: f64,
    pub opacity: f64,
    pub dashed: bool,
}

impl Style {
    pub fn new(colour: impl Into<String>, width: f64) -> Self {
        Self { colour: colour.into(), width, opacity: 1.0, dashed: false }
    }

    pub fn faded(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }

    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }
}

/// A point that is not finite is left out, and breaks a line.
#[derive(Clone, Debug)]
pub enum Mark {
    Line(Vec<Point>),
    Dots(Vec<Point>),
    /// Closed outlines. One that runs the other way round is a hole.
    Area(Vec<Vec<Point>>),
}

impl Mark {
    pub fn rectangle((left, right): Span, (bottom, top): Span) -> Vec<Point> {
        vec![(left, bottom), (right, bottom), (right, top), (left, top)]
    }
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub span: Span,
    pub is_log: bool,
    pub has_ticks: bool,
    pub is_integer: bool,
}

impl Axis {
    pub fn new(label: impl Into<String>, span: Span) -> Self {
        Self { label: label.into(), span, is_log: false, has_ticks: true, is_integer: false }
    }

    /// With a margin around the positive values.
    pub fn log(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = super::span_of(values.into_iter().map(f64::log10));
        let margin = (0.5 * (1.0 - (high - low))).max(0.0);
        Self { is_log: true, ..Self::new(label, (10f64.powf(low - margin), 10f64.powf(high + margin))) }
    }

    pub fn bare(span: Span) -> Self {
        Self { has_ticks: false, ..Self::new("", span) }
    }
}

#[derive(Clone, Debug)]
pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Of the area inside the axes, in pixels.
    pub size: (f64, f64),
    pub marks: Vec<(Mark, Style)>,
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, size: (f64, f64)) -> Self {
        Self { title: title.into(), x, y, size, marks: Vec::new() }
    }

    pub fn draw(&mut self, mark: Mark, style: Style) {
        self.marks.push((mark, style));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub rows: Vec<Vec<Panel>>,
    /// Each entry is shown by the kind of its mark.
    pub legend: Vec<(String, Mark, Style)>,
}

impl Figure {
    /// Adds an entry to the legend, once.
    pub fn explain(&mut self, label: impl Into<String>, kind: fn(Vec<Point>) -> Mark, style: &Style) {
        let label = label.into();
        if self.legend.iter().all(|entry| entry.0 != label) {
            self.legend.push((label, kind(Vec::new()), style.clone()));
        }
    }
}

/// For [`Figure::explain`].
pub fn patch(outline: Vec<Point>) -> Mark {
    Mark::Area(vec![outline])
}
