//! Errors against their cost, on logarithmic axes.

use super::panel::{Axis, Figure, INK, Mark, Panel, Point, Style};

/// A labelled curve of errors.
pub(super) struct Curve {
    pub label: String,
    pub style: Style,
    pub points: Vec<Point>,
}

/// A labelled horizontal line.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub label: &'static str,
    pub error: f64,
}

/// One way to count what a result of type `R` cost.
pub(super) struct Cost<R> {
    pub name: &'static str,
    pub of: fn(&R) -> f64,
}

pub(super) fn log_panel(
    figure: &mut Figure,
    [x, y]: [&str; 2],
    curves: &[Curve],
    threshold: Option<Threshold>,
) -> Panel {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let x = Axis::log(x, points().map(|&(cost, _)| cost));
    let y = Axis::log(y, points().map(|&(_, error)| error).chain(threshold.map(|threshold| threshold.error)));
    let mut panel = Panel::new("", x, y, (340.0, 260.0));
    for Curve { label, style, points } in curves {
        figure.explain(label, Mark::Line, style);
        panel.draw(Mark::Line(points.clone()), style.clone());
        panel.draw(Mark::Dots(points.clone()), Style::new(&style.colour, 3.0));
    }
    if let Some(Threshold { label, error }) = threshold {
        let style = Style::new(INK, 1.2);
        let (left, right) = panel.x.span;
        figure.explain(label, Mark::Line, &style);
        panel.draw(Mark::Line(vec![(left, error), (right, error)]), style);
    }
    panel
}
