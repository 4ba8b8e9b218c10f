//! The audit's figures.

use itoflow::ndarray::{Array2, ArrayView2};
use itoflow_flows::AuditReport;
use itoflow_flows::audit::Row;
use itoflow_flows::diffusion::{BudgetReport, BudgetRow};

use super::{Axis, COLOURS, Figure, INK, Mark, Panel, Plane, Point, Style};

/// A labelled curve of errors.
pub(super) struct Curve {
    pub label: String,
    pub style: Style,
    pub points: Vec<Point>,
}

/// Curves on logarithmic axes. `level` is a labelled horizontal line.
pub(super) fn log_panel(figure: &mut Figure, [x, y]: [&str; 2], curves: &[Curve], level: Option<(&str, f64)>) -> Panel {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let x = Axis::log(x, points().map(|point| point.0));
    let y = Axis::log(y, points().map(|point| point.1).chain(level.map(|level| level.1)));
    let mut panel = Panel::new("", x, y, (340.0, 260.0));
    for Curve { label, style, points } in curves {
        figure.explain(label, Mark::Line, style);
        panel.draw(Mark::Line(points.clone()), style.clone());
        panel.draw(Mark::Dots(points.clone()), Style::new(&style.colour, 3.0));
    }
    if let Some((label, level)) = level {
        figure.explain(label, Mark::Line, &Style::new(INK, 1.2));
        panel.draw(Mark::Line(vec![(panel.x.span.0, level), (panel.x.span.1, level)]), Style::new(INK, 1.2));
    }
    panel
}

/// The rows of each field, method and grid.
fn series(report: &AuditReport) -> impl Iterator<Item = &[Row]> {
    report.rows.chunk_by(|a, b| (a.field, &a.label) == (b.field, &b.label))
}

/// Each sampler's error against its network calls.
pub fn budget_figure(report: &BudgetReport) -> Figure {
    let curve = |(k, rows): (usize, &[BudgetRow])| {
        let style = Style { dashed: k >= COLOURS.len(), ..Style::new(COLOURS[k % COLOURS.len()], 1.8) };
        Curve {
            label: rows[0].name.clone(),
            style,
            points: rows.iter().map(|row| (row.nfe as f64, row.error)).collect(),
        }
    };
    let (curves, mut figure): (Vec<_>, _) =
        (report.rows.chunk_by(|a, b| a.name == b.name).enumerate().map(curve).collect(), Figure::default());
    let panel = log_panel(
        &mut figure,
        ["network calls", "solver error"],
        &curves,
        report.settings.error.map(|error| ("error asked for", error)),
    );
    Figure { rows: vec![vec![Panel { size: (520.0, 300.0), ..panel }]], ..figure }
}

/// Solver error against evaluations and against seconds.
pub fn error_figure(report: &AuditReport) -> Figure {
    let mut figure = Figure::default();
    let costs: [(&str, fn(&Row) -> f64); 2] =
        [("field evaluations", |row| row.nfe as f64), ("seconds", |row| row.seconds)];
    let panels = costs.map(|(cost_name, cost)| {
        let curve = |(index, rows): (usize, &[Row])| {
            let style =
                Style::new(COLOURS[index % (series(report).count() / report.converged.len()) % COLOURS.len()], 1.8);
            let mut rows: Vec<&Row> = rows.iter().collect();
            rows.sort_by_key(|row| row.steps);
            Curve {
                label: format!("{} {}", rows[0].field, rows[0].label),
                style: if rows[0].field == "teacher" && report.converged.len() > 1 { style.dashed() } else { style },
                points: rows.iter().map(|row| (cost(row), row.solver_error)).collect(),
            }
        };
        let curves: Vec<_> =
            series(report).enumerate().filter(|own| !own.1[0].method.is_stochastic()).map(curve).collect();
        let learning = report.learning.as_ref().map(|learning| ("learning error", learning.flow.rms));
        log_panel(&mut figure, [cost_name, "solver error"], &curves, learning)
    });
    Figure { rows: vec![panels.into()], ..figure }
}

/// A row for each field and method and a column for each step count, then the converged flows and the target.
pub fn samples_figure(report: &AuditReport) -> Figure {
    let preview = |name: &str| report.previews.iter().find(|preview| preview.0 == name).map(|preview| preview.1.view());
    let (Some(target), Some(noise)) = (preview("target"), preview("noise")) else { return Figure::default() };
    // In one dimension each sample is drawn against its noise.
    let planar = |samples: ArrayView2<f64>| {
        Array2::from_shape_fn((samples.nrows(), 2), |(k, j)| *samples.get((k, j)).unwrap_or(&noise[[k, 0]]))
    };
    let plane = Plane::around(
        [&report.names[0], report.names.get(1).map_or("noise", String::as_str)],
        planar(target).view(),
        None,
    );
    let mut figure = Figure::default();
    let mut panel =
        |title: String, name: String| Some(plane.scatter(&mut figure, &title, planar(preview(&name)?).view(), 150.0));
    let mut rows: Vec<Vec<Panel>> = Vec::new();
    for group in series(report).flat_map(|group| group.chunks(5)) {
        let names = |row: &Row| [row.key().replace('_', " "), row.key()];
        rows.push(group.iter().map(names).filter_map(|[title, name]| panel(title, name)).collect());
    }
    let converged =
        report.converged.iter().map(|each| (format!("{} converged", each.field), format!("{}_reference", each.field)));
    rows.push(
        converged.chain([("target".into(), "target".into())]).filter_map(|(title, name)| panel(title, name)).collect(),
    );
    Figure { rows, ..figure }
}
