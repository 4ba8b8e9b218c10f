//! The audit's figures.

use itoflow::ndarray::{Array2, ArrayView2};
use itoflow_flows::AuditReport;
use itoflow_flows::audit::Row;
use itoflow_flows::diffusion::BudgetReport;

use super::curves::{Cost, Curve, Threshold, log_panel};
use super::panel::{COLOURS, Figure, Panel, Style};
use super::plane::Plane;

const COSTS: [Cost<Row>; 2] =
    [Cost { name: "field evaluations", of: |row| row.nfe as f64 }, Cost { name: "seconds", of: |row| row.seconds }];
/// So many panels of samples stand side by side.
const ACROSS: usize = 5;

/// The rows of each field, method and grid.
fn series(report: &AuditReport) -> impl Iterator<Item = &[Row]> {
    report.rows.chunk_by(|a, b| a.field == b.field && a.label == b.label)
}

/// Each sampler's error against its network calls.
pub fn budget_figure(report: &BudgetReport) -> Figure {
    let mut curves = Vec::new();
    for (k, rows) in report.rows.chunk_by(|a, b| a.name == b.name).enumerate() {
        let style = Style { dashed: k >= COLOURS.len(), ..Style::new(COLOURS[k % COLOURS.len()], 1.8) };
        let points = rows.iter().map(|row| (row.nfe as f64, row.error)).collect();
        curves.push(Curve { label: rows[0].name.clone(), style, points });
    }
    let wanted = report.settings.error.map(|error| Threshold { label: "error asked for", error });
    let mut figure = Figure::default();
    let panel = log_panel(&mut figure, ["network calls", "solver error"], &curves, wanted);
    Figure { rows: vec![vec![Panel { size: (520.0, 300.0), ..panel }]], ..figure }
}

/// Solver error against evaluations and against seconds.
pub fn error_figure(report: &AuditReport) -> Figure {
    let learning = report.learning.as_ref().map(|found| Threshold { label: "learning error", error: found.flow.rms });
    let mut figure = Figure::default();
    let panels =
        COSTS.map(|cost| log_panel(&mut figure, [cost.name, "solver error"], &error_curves(report, &cost), learning));
    Figure { rows: vec![panels.into()], ..figure }
}

/// A method has one colour for both fields, and beside a model the teacher is dashed.
fn error_curves(report: &AuditReport, cost: &Cost<Row>) -> Vec<Curve> {
    let fields = report.converged.len();
    let mut curves = Vec::new();
    for (index, rows) in series(report).enumerate() {
        if rows[0].method.is_stochastic() {
            continue;
        }
        let method = index % (series(report).count() / fields);
        let dashed = rows[0].field == "teacher" && fields > 1;
        let mut rows: Vec<&Row> = rows.iter().collect();
        rows.sort_by_key(|row| row.steps);
        curves.push(Curve {
            label: format!("{} {}", rows[0].field, rows[0].label),
            style: Style { dashed, ..Style::new(COLOURS[method % COLOURS.len()], 1.8) },
            points: rows.iter().map(|row| ((cost.of)(row), row.solver_error)).collect(),
        });
    }
    curves
}

/// A row for each field and method and a column for each step count, then the converged flows and the target.
pub fn samples_figure(report: &AuditReport) -> Figure {
    let preview = |name: &str| report.previews.iter().find(|preview| preview.0 == name).map(|preview| preview.1.view());
    let (Some(target), Some(noise)) = (preview("target"), preview("noise")) else { return Figure::default() };
    // In one dimension each sample is drawn against its noise.
    let planar = |samples: ArrayView2<f64>| {
        Array2::from_shape_fn((samples.nrows(), 2), |(k, j)| *samples.get((k, j)).unwrap_or(&noise[[k, 0]]))
    };
    let names = [report.names[0].as_str(), report.names.get(1).map_or("noise", String::as_str)];
    let plane = Plane::around(names, planar(target).view(), None);
    let mut figure = Figure::default();
    let mut panel =
        |title: &str, name: &str| Some(plane.scatter(&mut figure, title, planar(preview(name)?).view(), 150.0));
    let mut rows: Vec<Vec<Panel>> = Vec::new();
    for group in series(report).flat_map(|group| group.chunks(ACROSS)) {
        rows.push(group.iter().filter_map(|row| panel(&row.key().replace('_', " "), &row.key())).collect());
    }
    let mut last_row = Vec::new();
    for field in report.converged.iter().map(|converged| converged.field) {
        last_row.extend(panel(&format!("{field} converged"), &format!("{field}_reference")));
    }
    last_row.extend(panel("target", "target"));
    rows.push(last_row);
    Figure { rows, ..figure }
}
