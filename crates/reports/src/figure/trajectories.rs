//! One quantity through time: some paths, a quantile band, and the histogram at the end beside them.

use std::f64::consts::TAU;

use itoflow::ndarray::{Array1, ArrayView1, ArrayView2, s};

use super::panel::{Axis, Figure, Mark, Panel, Point, Style, patch};
use super::smoothing::{histogram, quantiles};
use super::{COLOURS, INK, Span, span_of};
use crate::text::counted;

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
    /// The mean and standard deviation of a normal law for each path.
    pub theory: Option<[ArrayView2<'a, f64>; 2]>,
    /// A log density, at evenly spaced points across the whole axis.
    pub target: Option<Array1<f64>>,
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
    pub fn panels(&self, figure: &mut Figure, title: &str, [time, span]: [Span; 2], size: (f64, f64)) -> Vec<Panel> {
        let mut panel = Panel::new(title, Axis::new("t", time), Axis::new(self.name, span), size);
        let (lines, paths) = (self.lines(), self.values.ncols());
        let style =
            Style::new(COLOURS[0], if lines < CROWD { 1.3 } else { 0.7 }).faded((2.5 / (lines as f64).sqrt()).min(1.0));
        for path in self.values.columns().into_iter().take(lines) {
            panel.draw(Mark::Line(self.curve(path.iter().copied())), style.clone());
        }
        if paths > 1 {
            figure.explain(counted(lines as u64, "path"), Mark::Line, &style);
        }
        if paths >= CROWD {
            let levels: Vec<_> =
                self.values.rows().into_iter().map(|row| quantiles(row.iter().copied(), BAND)).collect();
            let [low, median, high] = [0, 1, 2].map(|k| self.curve(levels.iter().map(|level| level[k])));
            let (band, middle) = (Style::new(COLOURS[4], 0.0).faded(0.28), Style::new(COLOURS[1], 1.8));
            figure.explain(format!("5% to 95% of {}", counted(paths as u64, "path")), patch, &band);
            figure.explain("median", Mark::Line, &middle);
            let outline = low.into_iter().chain(high.into_iter().rev()).filter(|point| point.1.is_finite());
            panel.marks.insert(0, (patch(outline.collect()), band));
            panel.draw(Mark::Line(median), middle);
        }
        self.draw_theory(figure, &mut panel);
        [panel].into_iter().chain((paths >= CROWD).then(|| self.histogram(figure, span, size))).collect()
    }

    /// The distinct laws' paths. Paths that start apart have laws of their own.
    fn laws(&self) -> Vec<usize> {
        let Some([mean, sd]) = self.theory else { return Vec::new() };
        let differs = |a: usize, b: usize| mean.column(a) != mean.column(b) || sd.column(a) != sd.column(b);
        (0..self.lines().min(SOME_LINES)).filter(|&path| (0..path).all(|earlier| differs(earlier, path))).collect()
    }

    fn draw_theory(&self, figure: &mut Figure, panel: &mut Panel) {
        let (Some([mean, sd]), laws) = (self.theory, self.laws()) else { return };
        let (offsets, label, style) = match laws.len() {
            1 if sd.iter().all(|&sd| sd == 0.0) => (&[0.0][..], "theory", theory_style()),
            1 => (&[-NORMAL_BAND, 0.0, NORMAL_BAND][..], "theory: 5%, 50% and 95%", theory_style()),
            _ => (&[0.0][..], "theory: the mean from each start", Style::new(INK, 0.8).dashed().faded(0.75)),
        };
        for (path, offset) in laws.into_iter().flat_map(|path| offsets.iter().map(move |&offset| (path, offset))) {
            panel.draw(Mark::Line(self.curve(&mean.column(path) + offset * &sd.column(path))), style.clone());
        }
        figure.explain(label, Mark::Line, &style);
    }

    /// The density that the ends should have, across the axis.
    fn expected(&self, span: Span) -> Option<(&'static str, Array1<f64>)> {
        if let Some(target) = &self.target {
            let top = target.iter().copied().filter(|value| value.is_finite()).fold(f64::MIN, f64::max);
            let density = target.mapv(|value| if value.is_finite() { (value - top).exp() } else { 0.0 });
            return Some(("target", &density / (density.mean()? * (span.1 - span.0))));
        }
        let [mean, sd] = self.theory?.map(|values| values.row(values.nrows() - 1).to_vec());
        let normal = |x: f64, k: usize| (-0.5 * ((x - mean[k]) / sd[k]).powi(2)).exp() / (sd[k] * TAU.sqrt());
        let average = |x| (0..mean.len()).map(|k| normal(x, k)).sum::<f64>() / mean.len() as f64;
        sd.iter().all(|&sd| sd > 0.0).then(|| ("theory", Array1::linspace(span.0, span.1, 200).mapv(average)))
    }

    fn histogram(&self, figure: &mut Figure, span: Span, (width, height): (f64, f64)) -> Panel {
        let (bins, expected) = (histogram(self.ends, span), self.expected(span));
        let heights = bins.iter().map(|bin| bin.1).chain(expected.iter().flat_map(|curve| curve.1.iter().copied()));
        let x = Axis::bare((0.0, 1.05 * heights.fold(1e-290, f64::max)));
        let mut panel = Panel::new("", x, Axis::bare(span), (0.2 * width, height));
        let style = Style::new(COLOURS[0], 0.0).faded(0.55);
        figure.explain(format!("histogram of {}", counted(self.ends.len() as u64, "end")), patch, &style);
        panel.draw(
            Mark::Area(bins.into_iter().map(|(bin, density)| Mark::rectangle((0.0, density), bin)).collect()),
            style,
        );
        if let Some((label, density)) = expected {
            let points = Array1::linspace(span.0, span.1, density.len());
            panel.draw(Mark::Line(density.into_iter().zip(points).collect()), Style::new(INK, 1.2));
            figure.explain(format!("density of the {label}"), Mark::Line, &Style::new(INK, 1.2));
        }
        panel
    }
}
