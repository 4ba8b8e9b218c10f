//! Figures. A [`Figure`] is rows of [`Panel`]s with marks in data coordinates; it is drawn as SVG by kuva and
//! rasterised by resvg with a font of its own. [`Plot`] picks the figure that suits a run.

mod audit;
mod converge;
mod drawing;
mod export;
mod panel;
mod plane;
mod plot;
mod smoothing;
mod trajectories;

pub use audit::{budget_figure, error_figure, samples_figure};
pub use converge::convergence_figure;
pub use export::{Animation, Format, image_strip};
pub use panel::{Axis, Figure, Mark, Panel, Point, Style, patch};
pub use plane::{Plane, density_figure};
pub use plot::Plot;

/// Okabe and Ito's colours, which stay apart with any kind of colour blindness.
pub const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
const INK: &str = "#1a1a1a";

/// The ends of an axis.
pub type Span = (f64, f64);

/// A span with a margin around the finite values.
pub fn span_of(values: impl IntoIterator<Item = f64>) -> Span {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| value.clamp(-1e300, 1e300));
    let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let margin = if high > low {
        (0.04 * (high - low)).max(1e-12 * high.abs()).max(1e-290)
    } else {
        (0.1 * high.abs()).max(1e-3)
    };
    if low <= high { (low - margin, high + margin) } else { (0.0, 1.0) }
}
