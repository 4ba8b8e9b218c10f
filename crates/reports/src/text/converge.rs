//! A convergence study as tables.

use itoflow::{Convergence, Curve, Estimate, Level};

use super::layout::{Table, counted, number};
use crate::page::Block;

fn interval(estimate: Estimate) -> String {
    if estimate.stderr > 0.0 {
        format!("{} ± {}", number(estimate.value, 3), number(estimate.margin(), 2))
    } else {
        number(estimate.value, 3)
    }
}

pub fn convergence_blocks(study: &Convergence) -> Vec<Block> {
    let (paths, steps, name) =
        (counted(study.paths, "path"), counted(study.reference_steps, "step"), &study.names[study.headline]);
    let (time, method, moved, noise) =
        (number(study.time, 6), study.reference_method, number(study.reference_moved, 2), study.noise);
    let introduction = format!(
        "{paths} to t = {time}; noise: {noise}. All grids follow the same Brownian paths. The reference is {method} with {steps}; \
         halving those moves it by {moved}. Strong error is the root mean square distance from it, weak error is the bias in the mean of {name}, and ± is a 95% interval."
    );
    let level = |curve: &Curve, level: &Level| {
        let remarks = [
            (!level.is_stable).then(|| "unstable".into()),
            (level.failed > 0).then(|| format!("{} failed", level.failed)),
        ];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        [
            curve.method.to_string(),
            level.steps.to_string(),
            number(level.nfe, 8),
            number(level.seconds, 2),
            interval(level.strong),
            interval(level.weak[study.headline]),
            remarks.join(", "),
        ]
    };
    let levels = study.methods.iter().flat_map(|curve| curve.levels.iter().map(move |each| level(curve, each)));
    let order = |fitted: Option<Estimate>| {
        fitted.map_or("errors too small to fit".into(), |order| format!("{:.2} ± {:.2}", order.value, order.margin()))
    };
    let orders = study.methods.iter().map(|curve| {
        [
            curve.method.to_string(),
            order(curve.strong_order),
            number(curve.expected_strong_order.unwrap_or(f64::NAN), 2),
            order(curve.weak_order),
        ]
    });
    vec![
        Block::Text(introduction),
        Block::Table(
            Table::new(1, ["method", "steps", "evaluations", "seconds", "strong error", "weak error", ""], levels)
                .without_empty_columns(),
        ),
        Block::Table(Table::new(1, ["method", "strong order", "in theory", "weak order"], orders)),
    ]
}
