//! A convergence study as tables.

use itoflow::{Convergence, Curve, Estimate, Level};

use crate::document::Block;
use crate::layout::{Table, counted, number};

fn interval(estimate: Estimate) -> String {
    if estimate.stderr > 0.0 {
        format!("{} ± {}", number(estimate.value, 3), number(estimate.margin(), 2))
    } else {
        number(estimate.value, 3)
    }
}

/// What was compared, the errors on each grid, and the orders that they give.
pub fn convergence_blocks(study: &Convergence) -> Vec<Block> {
    vec![Block::Text(introduction(study)), Block::Table(errors(study)), Block::Table(orders(study))]
}

fn introduction(study: &Convergence) -> String {
    format!(
        "{paths} to t = {time}; noise: {noise}. All grids follow the same Brownian paths. The reference is {method} \
         with {steps}; halving those moves it by {moved}. Strong error is the root mean square distance from it, \
         weak error is the bias in the mean of {name}, and ± is a 95% interval.",
        paths = counted(study.paths, "path"),
        time = number(study.time, 6),
        noise = study.noise,
        method = study.reference_method,
        steps = counted(study.reference_steps, "step"),
        moved = number(study.reference_moved, 2),
        name = study.names[study.headline],
    )
}

fn errors(study: &Convergence) -> Table {
    let mut rows = Vec::new();
    for curve in &study.methods {
        for level in &curve.levels {
            rows.push([
                curve.method.to_string(),
                level.steps.to_string(),
                number(level.nfe, 8),
                number(level.seconds, 2),
                interval(level.strong),
                interval(level.weak[study.headline]),
                remarks(level),
            ]);
        }
    }
    let header = ["method", "steps", "evaluations", "seconds", "strong error", "weak error", ""];
    Table::new(1, header, rows).without_empty_columns()
}

fn remarks(level: &Level) -> String {
    let mut remarks = Vec::new();
    if !level.is_stable {
        remarks.push("unstable".to_string());
    }
    if level.failed > 0 {
        remarks.push(format!("{} failed", level.failed));
    }
    remarks.join(", ")
}

fn orders(study: &Convergence) -> Table {
    let order = |fitted: Option<Estimate>| match fitted {
        Some(order) => format!("{:.2} ± {:.2}", order.value, order.margin()),
        None => "errors too small to fit".into(),
    };
    let row = |curve: &Curve| {
        let in_theory = curve.expected_strong_order.map_or("-".into(), |order| number(order, 2));
        [curve.method.to_string(), order(curve.strong_order), in_theory, order(curve.weak_order)]
    };
    Table::new(1, ["method", "strong order", "in theory", "weak order"], study.methods.iter().map(row))
}
