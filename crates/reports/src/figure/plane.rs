//! Figures in two dimensions: samples, over a log density if there is one.

use itoflow::ndarray::{Array1, Array2, ArrayView2, Axis as ArrayAxis};
use itoflow::support::readable;
use itoflow::{Density, Error, Mixing, Result};

use super::panel::{Axis, COLOURS, Figure, INK, Mark, Panel, Size, Span, Style, patch, span_of};
use super::smoothing::{GRID, Surface, quantiles};
use crate::layout::counted;

const MAX_DOTS: usize = 2000;
/// How far below the peak each band of a log density begins. A Gaussian's bands are 1 standard deviation wide.
const DEPTHS: [f64; 10] = [50.0, 40.5, 32.0, 24.5, 18.0, 12.5, 8.0, 4.5, 2.0, 0.5];
/// A kernel density's contours, as fractions of its peak.
const HEIGHTS: [f64; 6] = [0.03, 0.1, 0.2, 0.4, 0.6, 0.8];

fn shade(gradient: colorous::Gradient, from: f64, to: f64, step: usize, steps: usize) -> String {
    format!("#{:x}", gradient.eval_continuous(from + (to - from) * step as f64 / (steps - 1) as f64))
}

/// Axes that several panels share.
pub struct Plane {
    names: [String; 2],
    spans: [Span; 2],
    background: Vec<(Mark, Style)>,
}

impl Plane {
    /// Axes that hold nearly all of these points. They share a scale if the two spreads are alike.
    pub fn around(names: [&str; 2], points: ArrayView2<f64>, range: Option<Span>) -> Self {
        let mut spans = [0, 1].map(|axis| {
            let (low, high) = span_of(quantiles(points.column(axis).iter().copied(), [0.0005, 0.9995]));
            range.unwrap_or((low - 0.08 * (high - low), high + 0.08 * (high - low)))
        });
        let widths = spans.map(|(low, high)| high - low);
        if (1.0 / 3.0..3.0).contains(&(widths[0] / widths[1])) {
            let half = widths[0].max(widths[1]) / 2.0;
            spans = spans.map(|(low, high)| (low.midpoint(high) - half, low.midpoint(high) + half));
        }
        Self { names: names.map(String::from), spans, background: Vec::new() }
    }

    /// With bands of this log density behind the samples.
    pub fn over(self, density: &dyn Density) -> Result<Self> {
        let values = density.log_density(Surface::points(self.spans).view())?;
        let surface =
            Surface { values: Array2::from_shape_fn((GRID, GRID), |(i, j)| values[i * GRID + j]), spans: self.spans };
        let band = |(k, depth): (usize, f64)| {
            let colour = shade(colorous::BLUES, 0.05, 0.75, k, DEPTHS.len());
            (Mark::Area(surface.above(surface.top() - depth)), Style::new(colour, 0.0))
        };
        Ok(Self { background: DEPTHS.into_iter().enumerate().map(band).collect(), ..self })
    }

    fn panel(&self, title: &str, side: f64) -> Panel {
        let [x, y] = [0, 1].map(|axis| Axis::new(&self.names[axis], self.spans[axis]));
        Panel::new(title, x, y, (side, side))
    }

    /// The panel with no samples.
    fn backdrop(&self, figure: &mut Figure, title: &str, side: f64) -> Panel {
        if let Some((_, style)) = self.background.get(DEPTHS.len() - 3) {
            figure.explain("log density: 0.5, 2, 4.5, 8, ... below its peak", patch, style);
        }
        Panel { marks: self.background.clone(), ..self.panel(title, side) }
    }

    /// A square panel with a dot for each of the first samples.
    pub fn scatter(&self, figure: &mut Figure, title: &str, points: ArrayView2<f64>, side: f64) -> Panel {
        let dots: Vec<_> = points.rows().into_iter().take(MAX_DOTS).map(|point| (point[0], point[1])).collect();
        let style = Style::new(if self.background.is_empty() { COLOURS[0] } else { "#c1272d" }, 1.1).faded(0.6);
        figure.explain(counted(dots.len() as u64, "sample"), Mark::Dots, &style);
        let mut panel = self.backdrop(figure, title, side);
        panel.draw(Mark::Dots(dots), style);
        panel
    }

    /// A square panel with a kernel density of the samples.
    pub fn contours(&self, figure: &mut Figure, points: ArrayView2<f64>, side: f64) -> Panel {
        let surface = Surface::kernel_density(points, self.spans);
        let mut panel = self.panel("", side);
        for (k, height) in HEIGHTS.into_iter().enumerate().filter(|_| surface.top() > 0.0) {
            let style = Style::new(shade(colorous::ORANGE_RED, 0.15, 0.95, k, HEIGHTS.len()), 0.0);
            if k == HEIGHTS.len() / 2 {
                let label = format!("kernel density of {}", counted(points.nrows() as u64, "sample"));
                figure.explain(label, patch, &style);
            }
            panel.draw(Mark::Area(surface.above(height * surface.top())), style);
        }
        panel
    }
}

/// One panel for each density in one or two dimensions, given with its title and the names of its coordinates.
pub fn density_figure(densities: &[(String, Vec<String>, &dyn Density)], range: Option<Span>) -> Result<Figure> {
    const SIDE: f64 = 280.0;
    let mut figure = Figure::default();
    let mut panels = Vec::new();
    for &(ref title, ref names, density) in densities {
        let corners = corners(density);
        panels.push(match &names[..] {
            [x, y] => Plane::around([x, y], corners.view(), range).over(density)?.backdrop(&mut figure, title, SIDE),
            [x] => profile(density, title, Axis::new(x, range.unwrap_or_else(|| span_of(corners))), SIDE)?,
            _ => {
                let message = format!("{title} has {} dimensions, which cannot be drawn", names.len());
                return Err(Error::input(message, "plot a run of `langevin` on it"));
            }
        });
    }
    Ok(Figure { rows: panels.chunks(3).map(<[Panel]>::to_vec).collect(), ..figure })
}

/// Points to fit the axes to: four standard deviations to each side of every mode, or of a standard normal.
fn corners(density: &dyn Density) -> Array2<f64> {
    const REACH: [f64; 2] = [-4.0, 4.0];
    let mut corners: Vec<Array1<f64>> = Vec::new();
    match density.as_mixture() {
        Some(mixture) => {
            for component in mixture.components() {
                corners.extend(REACH.map(|sds| component.mean() + sds * component.coordinate_variances().sqrt()));
            }
        }
        None => corners.extend(REACH.map(|end| Array1::from_elem(density.dimension(), end))),
    }
    Array2::from_shape_fn((corners.len(), density.dimension()), |(k, axis)| corners[k][axis])
}

/// A log density in one dimension, as a curve.
fn profile(density: &dyn Density, title: &str, x: Axis, side: f64) -> Result<Panel> {
    let points = Array1::linspace(x.span.0, x.span.1, 400);
    let values = density.log_density(points.view().insert_axis(ArrayAxis(1)))?;
    let (low, high) = span_of(values.iter().copied());
    let y = Axis::new("log density", (low.max(high - 4.0 * DEPTHS[0]), high));
    let mut panel = Panel::new(title, x, y, (side, side));
    panel.draw(Mark::Line(points.into_iter().zip(values).collect()), Style::new(COLOURS[0], 2.0));
    Ok(panel)
}

/// Each mode's share of the paths beside its weight.
pub fn shares_panel(figure: &mut Figure, mixing: &Mixing, time: f64, size: Size) -> Panel {
    let highest = mixing.modes.iter().map(|mode| mode.share.max(mode.weight)).fold(0.0, f64::max);
    let x = Axis { is_integer: true, ..Axis::new("mode", (0.4, mixing.modes.len() as f64 + 0.6)) };
    let mut panel =
        Panel::new(format!("shares at t = {}", readable(time, 4)), x, Axis::new("share", (0.0, 1.1 * highest)), size);
    let bar = Style::new(COLOURS[6], 0.0).faded(0.45);
    let weight = Style::new(INK, 2.0);
    for (k, mode) in (1..).map(f64::from).zip(&mixing.modes) {
        panel.draw(patch(Mark::rectangle((k - 0.35, k + 0.35), (0.0, mode.share))), bar.clone());
        panel.draw(Mark::Line(vec![(k - 0.45, mode.weight), (k + 0.45, mode.weight)]), weight.clone());
    }
    figure.explain("share of the paths", patch, &bar);
    figure.explain("true weight", Mark::Line, &weight);
    panel
}
