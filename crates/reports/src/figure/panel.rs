//! What a figure shows, with no word of how it is drawn.

/// Okabe and Ito's colours, which stay apart with any kind of colour blindness.
pub const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
/// For text, and for lines that are not data.
pub(super) const INK: &str = "#1a1a1a";

/// The low and the high end of an axis.
pub type Span = (f64, f64);

/// A span with a margin around the finite values.
pub fn span_of(values: impl IntoIterator<Item = f64>) -> Span {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| value.clamp(-1e300, 1e300));
    let mut low = f64::MAX;
    let mut high = f64::MIN;
    for value in finite {
        low = low.min(value);
        high = high.max(value);
    }
    let margin = if high > low {
        (0.04 * (high - low)).max(1e-12 * high.abs()).max(1e-290)
    } else {
        (0.1 * high.abs()).max(1e-3)
    };
    if low <= high { (low - margin, high + margin) } else { (0.0, 1.0) }
}

/// Across and up, in the units of the axes.
pub type Point = (f64, f64);

/// Width and height, in pixels.
pub type Size = (f64, f64);

/// How a mark looks.
#[derive(Clone, Debug)]
pub struct Style {
    /// As in CSS.
    pub colour: String,
    /// Of a line, or the radius of a dot.
    pub width: f64,
    /// From 0 for invisible to 1 for solid.
    pub opacity: f64,
    /// Only lines can be.
    pub dashed: bool,
}

impl Style {
    /// Opaque and not dashed.
    pub fn new(colour: impl Into<String>, width: f64) -> Self {
        Self { colour: colour.into(), width, opacity: 1.0, dashed: false }
    }

    /// The same with this opacity.
    pub fn faded(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }

    /// The same with a dashed line.
    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }
}

/// Something drawn in a panel. A point that is not finite is left out, and breaks a line.
#[derive(Clone, Debug)]
pub enum Mark {
    /// Straight pieces from each point to the next.
    Line(Vec<Point>),
    /// A disc at each point.
    Dots(Vec<Point>),
    /// Closed outlines. One that runs the other way round is a hole.
    Area(Vec<Vec<Point>>),
}

impl Mark {
    /// An outline for [`Self::Area`].
    pub fn rectangle((left, right): Span, (bottom, top): Span) -> Vec<Point> {
        vec![(left, bottom), (right, bottom), (right, top), (left, top)]
    }
}

/// One side of a panel.
#[derive(Clone, Debug)]
pub struct Axis {
    /// The name of the quantity.
    pub label: String,
    /// What lies outside is clipped.
    pub span: Span,
    /// Whether equal ratios get equal lengths.
    pub is_log: bool,
    /// Whether numbers are written along it.
    pub has_ticks: bool,
    /// Whether only whole numbers are.
    pub is_integer: bool,
}

impl Axis {
    /// A linear axis with ticks.
    pub fn new(label: impl Into<String>, span: Span) -> Self {
        Self { label: label.into(), span, is_log: false, has_ticks: true, is_integer: false }
    }

    /// With a margin around the positive values.
    pub fn log(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = span_of(values.into_iter().map(f64::log10));
        let margin = (0.5 * (1.0 - (high - low))).max(0.0);
        Self { is_log: true, ..Self::new(label, (10f64.powf(low - margin), 10f64.powf(high + margin))) }
    }

    /// With no label and no ticks.
    pub fn bare(span: Span) -> Self {
        Self { has_ticks: false, ..Self::new("", span) }
    }
}

/// A pair of axes and what is drawn between them.
#[derive(Clone, Debug)]
pub struct Panel {
    /// It stands above the panel, and may be empty.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// Of the area inside the axes.
    pub size: Size,
    /// Later ones cover earlier ones.
    pub marks: Vec<(Mark, Style)>,
}

impl Panel {
    /// With no marks yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, size: Size) -> Self {
        Self { title: title.into(), x, y, size, marks: Vec::new() }
    }

    /// Adds a mark on top of the others.
    pub fn draw(&mut self, mark: Mark, style: Style) {
        self.marks.push((mark, style));
    }
}

/// Panels that share a legend.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    /// From the top down, each from left to right.
    pub rows: Vec<Vec<Panel>>,
    /// Shown under the panels.
    pub legend: Vec<LegendEntry>,
}

/// What the marks of one kind and style mean.
#[derive(Clone, Debug)]
pub struct LegendEntry {
    /// The text beside the sample.
    pub label: String,
    /// Only its variant matters.
    pub kind: Mark,
    /// How the sample is drawn.
    pub style: Style,
}

impl Figure {
    /// Adds an entry to the legend, once.
    pub fn explain(&mut self, label: impl Into<String>, kind: fn(Vec<Point>) -> Mark, style: &Style) {
        let label = label.into();
        if self.legend.iter().all(|entry| entry.label != label) {
            self.legend.push(LegendEntry { label, kind: kind(Vec::new()), style: style.clone() });
        }
    }
}

/// An area with one outline.
pub fn patch(outline: Vec<Point>) -> Mark {
    Mark::Area(vec![outline])
}
