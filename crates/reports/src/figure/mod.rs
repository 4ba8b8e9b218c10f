//! Figures. A [`Figure`] is rows of [`Panel`]s with marks in data coordinates; it is drawn as SVG by kuva and
//! rasterised by resvg with a font of its own. [`Plot`] picks the figure that suits a run.

mod audit;
mod converge;
mod curves;
mod drawing;
mod export;
mod panel;
mod plane;
mod plot;
mod smoothing;
mod trajectories;
mod view;

pub use audit::{budget_figure, error_figure, samples_figure};
pub use converge::convergence_figure;
pub use export::{Animation, Format, image_strip};
pub use panel::{Axis, COLOURS, Figure, LegendEntry, Mark, Panel, Point, Size, Span, Style, patch, span_of};
pub use plane::{Plane, density_figure};
pub use plot::Plot;
