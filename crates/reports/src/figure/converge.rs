//! A convergence study's errors against their cost.

use itoflow::{Convergence, Estimate, Level};

use super::audit::{Curve, log_panel};
use super::{COLOURS, Figure, Mark, Style};

/// Strong error above weak, against evaluations and against seconds, with 95% intervals.
pub fn convergence_figure(study: &Convergence) -> Figure {
    let (mut figure, weak) = (Figure::default(), format!("weak error of {}", study.names[study.headline]));
    let errors: [(&str, &dyn Fn(&Level) -> Estimate); 2] =
        [("strong error", &|level| level.strong), (&weak, &|level| level.weak[study.headline])];
    let costs: [(&str, fn(&Level) -> f64); 2] =
        [("field evaluations", |level| level.nfe), ("seconds", |level| level.seconds)];
    for (error_name, error) in errors {
        let panels = costs.map(|(cost_name, cost)| {
            let curve = |(curve, colour): (&itoflow::Curve, &&str)| Curve {
                label: curve.strong_order.map_or(curve.method.to_string(), |order| {
                    format!("{} (strong order {:.2})", curve.method, order.value)
                }),
                style: Style::new(*colour, 1.8),
                points: curve.levels.iter().map(|level| (cost(level), error(level).value.abs())).collect(),
            };
            let curves: Vec<_> = study.methods.iter().zip(COLOURS.iter().cycle()).map(curve).collect();
            let mut panel = log_panel(&mut figure, [cost_name, error_name], &curves, None);
            for (curve, drawn) in study.methods.iter().zip(&curves) {
                for (level, &(x, y)) in curve.levels.iter().zip(&drawn.points) {
                    let ends = [(y - error(level).margin()).max(panel.y.span.0), y + error(level).margin()];
                    panel
                        .draw(Mark::Line(ends.map(|end| (x, end)).into()), Style { width: 1.0, ..drawn.style.clone() });
                }
            }
            panel
        });
        figure.rows.push(panels.into());
    }
    figure
}
