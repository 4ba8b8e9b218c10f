//! One quantity through time: some paths, a quantile band, and the histogram at the end beside them.

use std::f64::consts::TAU;

use itoflow::ndarray::{Array1, ArrayView1, ArrayView2, s};

use super::panel::{Axis, COLOURS, Figure, INK, Mark, Panel, Point, Size, Span, Style, patch, span_of};
use super::smoothing::{histogram, quantiles};
use crate::layout::counted;

/// All paths are drawn up to the first number, and the second number of them beyond it.
const ALL_LINES: usize = 500;
const SOME_LINES: usize = 40;
/// Fewer paths have no band and no histogram.
const CROWD: usize = 20;
const BAND: [f64; 3] = [0.05, 0.5, 0.95];
/// The standard normal's 95% quantile.
const NORMAL_BAND: f64 = 1.644_853_626_951_472;

/// Each array has one row for each time and one column for each path.
pub(super) struct Trajectories<'a> {
    pub name: &'a str,
    pub times: &'a [f64],
    pub values: ArrayView2<'a, f64>,
    /// The values at the last time, of more paths.
    pub ends: ArrayView1<'a, f64>,
    pub theory: Option<Theory<'a>>,
    /// A log density, at evenly spaced points across the whole axis.
    pub target: Option<Array1<f64>>,
}

/// A normal law for each time and path.
#[derive(Clone, Copy)]
pub(super) struct Theory<'a> {
    pub mean: ArrayView2<'a, f64>,
    pub sd: ArrayView2<'a, f64>,
}

/// The density that the ends should have.
struct Expected {
    source: &'static str,
    /// At evenly spaced points across the axis.
    density: Array1<f64>,
}

/// For the range from 5% to 95%.
pub(super) fn band_style() -> Style {
    Style::new(COLOURS[4], 0.0).faded(0.28)
}

fn theory_style() -> Style {
    Style::new(INK, 1.4).dashed()
}

impl Trajectories<'_> {
    fn lines(&self) -> usize {
        if self.values.ncols() <= ALL_LINES { self.values.ncols() } else { SOME_LINES }
    }

    /// The axis that holds the lines and nearly all the ends.
    pub fn span(&self) -> Span {
        let drawn = self.values.slice(s![.., ..self.lines()]);
        span_of(drawn.iter().copied().chain(quantiles(self.ends.iter().copied(), [0.001, 0.999])))
    }

    fn curve(&self, values: impl IntoIterator<Item = f64>) -> Vec<Point> {
        self.times.iter().copied().zip(values).collect()
    }

    /// The panel of paths, and the one of the histogram if there are enough.
    pub fn panels(&self, figure: &mut Figure, title: &str, [time, span]: [Span; 2], size: Size) -> Vec<Panel> {
        let mut panel = Panel::new(title, Axis::new("t", time), Axis::new(self.name, span), size);
        let lines = self.lines();
        let paths = self.values.ncols();
        let width = if lines < CROWD { 1.3 } else { 0.7 };
        let style = Style::new(COLOURS[0], width).faded((2.5 / (lines as f64).sqrt()).min(1.0));
        for path in self.values.columns().into_iter().take(lines) {
            panel.draw(Mark::Line(self.curve(path.iter().copied())), style.clone());
        }
        if paths > 1 {
            figure.explain(counted(lines as u64, "path"), Mark::Line, &style);
        }
        if paths >= CROWD {
            self.draw_band(figure, &mut panel);
        }
        self.draw_theory(figure, &mut panel);
        [panel].into_iter().chain((paths >= CROWD).then(|| self.histogram(figure, span, size))).collect()
    }

    /// The band behind the lines, and the median in front of them.
    fn draw_band(&self, figure: &mut Figure, panel: &mut Panel) {
        let levels: Vec<_> = self.values.rows().into_iter().map(|row| quantiles(row.iter().copied(), BAND)).collect();
        let [low, median, high] = [0, 1, 2].map(|k| self.curve(levels.iter().map(|level| level[k])));
        let band = band_style();
        let middle = Style::new(COLOURS[1], 1.8);
        figure.explain(format!("5% to 95% of {}", counted(self.values.ncols() as u64, "path")), patch, &band);
        figure.explain("median", Mark::Line, &middle);
        let outline = low.into_iter().chain(high.into_iter().rev()).filter(|(_, value)| value.is_finite());
        panel.marks.insert(0, (patch(outline.collect()), band));
        panel.draw(Mark::Line(median), middle);
    }

    /// One path for each distinct law. Paths that start apart have laws of their own.
    fn laws(&self, Theory { mean, sd }: Theory) -> Vec<usize> {
        let differs = |a: usize, b: usize| mean.column(a) != mean.column(b) || sd.column(a) != sd.column(b);
        (0..self.lines().min(SOME_LINES)).filter(|&path| (0..path).all(|earlier| differs(earlier, path))).collect()
    }

    fn draw_theory(&self, figure: &mut Figure, panel: &mut Panel) {
        let Some(theory) = self.theory else { return };
        let laws = self.laws(theory);
        let mut draw = |label: &str, offsets: &[f64], style: Style| {
            for &path in &laws {
                for &offset in offsets {
                    let values = &theory.mean.column(path) + offset * &theory.sd.column(path);
                    panel.draw(Mark::Line(self.curve(values)), style.clone());
                }
            }
            figure.explain(label, Mark::Line, &style);
        };
        match laws.len() {
            1 if theory.sd.iter().all(|&sd| sd == 0.0) => draw("theory", &[0.0], theory_style()),
            1 => draw("theory: 5%, 50% and 95%", &[-NORMAL_BAND, 0.0, NORMAL_BAND], theory_style()),
            _ => draw("theory: the mean from each start", &[0.0], Style::new(INK, 0.8).dashed().faded(0.75)),
        }
    }

    fn expected(&self, (low, high): Span) -> Option<Expected> {
        if let Some(target) = &self.target {
            let top = target.iter().copied().filter(|value| value.is_finite()).fold(f64::MIN, f64::max);
            let heights = target.mapv(|value| if value.is_finite() { (value - top).exp() } else { 0.0 });
            let area = heights.mean()? * (high - low);
            return Some(Expected { source: "target", density: heights / area });
        }
        let Theory { mean, sd } = self.theory?;
        let mean = mean.row(mean.nrows() - 1);
        let sd = sd.row(sd.nrows() - 1);
        let normal = |x: f64, k: usize| (-0.5 * ((x - mean[k]) / sd[k]).powi(2)).exp() / (sd[k] * TAU.sqrt());
        let average = |x| (0..mean.len()).map(|k| normal(x, k)).sum::<f64>() / mean.len() as f64;
        let has_density = sd.iter().all(|&sd| sd > 0.0);
        has_density.then(|| Expected { source: "theory", density: Array1::linspace(low, high, 200).mapv(average) })
    }

    fn histogram(&self, figure: &mut Figure, span: Span, (width, height): Size) -> Panel {
        let bins = histogram(self.ends, span);
        let expected = self.expected(span);
        let curve = expected.iter().flat_map(|expected| expected.density.iter().copied());
        let highest = bins.iter().map(|bin| bin.density).chain(curve).fold(1e-290, f64::max);
        let mut panel = Panel::new("", Axis::bare((0.0, 1.05 * highest)), Axis::bare(span), (0.2 * width, height));
        let style = Style::new(COLOURS[0], 0.0).faded(0.55);
        figure.explain(format!("histogram of {}", counted(self.ends.len() as u64, "end")), patch, &style);
        let bars = bins.iter().map(|bin| Mark::rectangle((0.0, bin.density), bin.span));
        panel.draw(Mark::Area(bars.collect()), style);
        if let Some(Expected { source, density }) = expected {
            let style = Style::new(INK, 1.2);
            figure.explain(format!("density of the {source}"), Mark::Line, &style);
            let points = Array1::linspace(span.0, span.1, density.len());
            panel.draw(Mark::Line(density.into_iter().zip(points).collect()), style);
        }
        panel
    }
}
