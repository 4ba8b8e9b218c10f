//! A convergence study's errors against their cost.

use itoflow::{Convergence, Estimate, Level};

use super::curves::{Cost, Curve, log_panel};
use super::panel::{COLOURS, Figure, Mark, Panel, Style};

const COSTS: [Cost<Level>; 2] =
    [Cost { name: "field evaluations", of: |level| level.nfe }, Cost { name: "seconds", of: |level| level.seconds }];

/// Strong error above weak, against evaluations and against seconds, with 95% intervals.
pub fn convergence_figure(study: &Convergence) -> Figure {
    let mut figure = Figure::default();
    let weak_name = format!("weak error of {}", study.names[study.headline]);
    let strong = COSTS.map(|cost| error_panel(&mut figure, study, &cost, "strong error", |level| level.strong));
    let weak = COSTS.map(|cost| error_panel(&mut figure, study, &cost, &weak_name, |level| level.weak[study.headline]));
    Figure { rows: vec![strong.into(), weak.into()], ..figure }
}

fn error_panel(
    figure: &mut Figure,
    study: &Convergence,
    cost: &Cost<Level>,
    error_name: &str,
    error: impl Fn(&Level) -> Estimate,
) -> Panel {
    let mut curves = Vec::new();
    for (found, &colour) in study.methods.iter().zip(COLOURS.iter().cycle()) {
        let label = match found.strong_order {
            Some(order) => format!("{} (strong order {:.2})", found.method, order.value),
            None => found.method.to_string(),
        };
        let points = found.levels.iter().map(|level| ((cost.of)(level), error(level).value.abs())).collect();
        curves.push(Curve { label, style: Style::new(colour, 1.8), points });
    }
    let mut panel = log_panel(figure, [cost.name, error_name], &curves, None);
    let (floor, _) = panel.y.span;
    for (found, curve) in study.methods.iter().zip(&curves) {
        for (level, &(x, y)) in found.levels.iter().zip(&curve.points) {
            let margin = error(level).margin();
            let bar = vec![(x, (y - margin).max(floor)), (x, y + margin)];
            panel.draw(Mark::Line(bar), Style { width: 1.0, ..curve.style.clone() });
        }
    }
    panel
}
