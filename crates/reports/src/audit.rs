//! An audit as a document, which the terminal and the HTML report share.

use itoflow::Result;
use itoflow_flows::AuditReport;
use itoflow_flows::audit::{Distances, Gaps, Moments, Row};

use crate::document::Block;
use crate::figure::{error_figure, samples_figure};
use crate::layout::{Table, counted, number};

const MAX_SHARES: usize = 6;

fn with_spread(value: f64, sd: f64, digits: usize) -> String {
    if sd.is_nan() { number(value, digits) } else { format!("{} ± {}", number(value, digits), number(sd, 1)) }
}

fn solver(report: &AuditReport) -> Vec<Block> {
    let row = |row: &Row| {
        let order = row.order.map_or("-".into(), |order| format!("{order:.2}"));
        let error = with_spread(row.solver_error, row.solver_error_sd, 3);
        [
            row.field.into(),
            row.label.clone(),
            row.steps.to_string(),
            row.nfe.to_string(),
            number(row.seconds, 2),
            error,
            order,
            number(row.solver_effect, 2),
        ]
    };
    let header = ["field", "method", "steps", "evaluations", "seconds", "error ± sd", "order", "effect"];
    let mut blocks = vec![
        Block::Heading("Solver error".into()),
        Block::Text(
            "The error is the root mean square distance to the same field's fine solution from the same noise. \
             The effect is how far that moves the distribution, in units of sampling noise."
                .into(),
        ),
        Block::Table(Table::new(2, header, report.rows.iter().map(row))),
    ];
    for reference in &report.references {
        blocks.push(Block::Text(format!(
            "The {}'s reference is {} with {} steps; the last doubling moved it by {}.",
            reference.field,
            reference.method,
            reference.steps,
            number(reference.moved, 2)
        )));
    }
    blocks
}

/// For the last field, the methods side by side at each budget that more than one can be judged at.
fn comparisons(report: &AuditReport) -> Option<Block> {
    let field = report.rows.last()?.field;
    let rows: Vec<&Row> = report.rows.iter().filter(|row| row.field == field && !row.method.is_stochastic()).collect();
    let labels: Vec<&str> = rows.chunk_by(|a, b| a.label == b.label).map(|own| own[0].label.as_str()).collect();
    let mut lines = Vec::new();
    let mut compare = |basis: &str, budget: String, fits: &dyn Fn(&Row) -> bool| {
        let best = |method: &str| {
            rows.iter()
                .filter(|row| row.label == method && fits(row))
                .min_by(|a, b| a.solver_error.total_cmp(&b.solver_error))
        };
        let found: Vec<_> = labels.iter().map(|&method| best(method)).collect();
        let cells = found.iter().map(|row| {
            row.map_or("-".into(), |row| format!("{} ({})", number(row.solver_error, 3), counted(row.steps, "step")))
        });
        let line: Vec<String> = [basis.into(), budget].into_iter().chain(cells).collect();
        if found.iter().flatten().count() > 1 && !lines.contains(&line) {
            lines.push(line);
        }
    };
    for own in &rows {
        compare("equal steps", own.steps.to_string(), &|row| row.steps == own.steps);
    }
    for own in &rows {
        compare("equal evaluations", own.nfe.to_string(), &|row| row.nfe == own.nfe);
    }
    // Timings are noisy, so a tenth more still counts as within the budget.
    let longest = rows.iter().filter(|row| row.label == rows[0].label).map(|row| row.seconds).fold(0.0, f64::max);
    for seconds in [0.55 * longest, 1.1 * longest] {
        compare("measured time", format!("{} s", number(seconds, 2)), &|row| row.seconds <= seconds);
    }
    let header =
        [format!("{field}'s error at"), "budget".into()].into_iter().chain(labels.iter().map(ToString::to_string));
    (!lines.is_empty()).then(|| Block::Table(Table::new(1, header, lines)))
}

fn learning(report: &AuditReport) -> Vec<Block> {
    let heading = Block::Heading("Learning error".into());
    let Some(learning) = &report.learning else {
        let why = match report.learning_effect {
            None => "None: the teacher is exact. Give a model to measure one.".into(),
            Some(effect) => format!(
                "There is no teacher. The model's converged samples are {} times as far from the data as exact samples \
                 would be.",
                number(effect, 2)
            ),
        };
        return vec![heading, Block::Text(why)];
    };
    let line = |what: String, of: &Distances| {
        [what, number(of.rms, 3), number(of.median, 3), number(of.percentile_99, 3), number(of.max, 3)]
    };
    let mut lines = vec![line("converged flows".into(), &learning.flow), line("fields".into(), &learning.field)];
    let percent = |k: usize| 100.0 * k as f64 / learning.by_time.len() as f64;
    for (k, distances) in learning.by_time.iter().enumerate() {
        lines.push(line(format!("  {}% to {}% of the way", percent(k), percent(k + 1)), distances));
    }
    let speed = number(learning.teacher_speed, 3);
    let effect = report.learning_effect.map_or("-".into(), |effect| number(effect, 2));
    vec![
        heading,
        Block::Text(format!(
            "The model against the teacher, whose own speed is {speed}. Fields are compared on fresh bridge \
             points. The effect on the distribution is {effect}."
        )),
        Block::Table(Table::new(1, ["distance between", "rms", "median", "99%", "worst"], lines)),
    ]
}

/// Some samples, measured against the target.
struct Measured<'a> {
    label: String,
    moments: &'a Moments,
    gaps: &'a Gaps,
    /// Whether they passed the test.
    verdict: String,
}

impl Measured<'_> {
    fn moments_row(&self) -> [String; 5] {
        let Moments { var, var_sd, within_mode_spread, shares, .. } = self.moments;
        let mut listed: Vec<String> = shares.iter().take(MAX_SHARES).map(|share| format!("{share:.3}")).collect();
        if shares.len() > MAX_SHARES {
            listed.push("...".into());
        }
        [
            self.label.clone(),
            with_spread(*var, *var_sd, 4),
            number(*within_mode_spread, 3),
            listed.join(" "),
            self.verdict.clone(),
        ]
    }

    fn gaps_row(&self) -> Vec<String> {
        [self.label.clone()].into_iter().chain(self.gaps.values().map(|gap| number(gap, 2))).collect()
    }
}

/// Exact samples, and then each field's at every setting and converged.
fn measured(report: &AuditReport) -> Vec<Measured<'_>> {
    let verdict = |matches: bool, p: f64| format!("{} (p = {})", if matches { "yes" } else { "no" }, number(p, 2));
    let exact = &report.exact;
    let mut all = vec![Measured {
        label: "exact samples".into(),
        moments: &exact.samples,
        gaps: &exact.gaps,
        verdict: "-".into(),
    }];
    for converged in &report.converged {
        for row in report.rows.iter().filter(|row| row.field == converged.field) {
            all.push(Measured {
                label: format!("{} {} {}", row.field, row.label, row.steps),
                moments: &row.samples,
                gaps: &row.gaps,
                verdict: verdict(row.matches_target, row.p_value),
            });
        }
        let found = &converged.distribution;
        all.push(Measured {
            label: format!("{} converged", converged.field),
            moments: &found.samples,
            gaps: &found.gaps,
            verdict: verdict(found.matches_target, found.p_value),
        });
    }
    all
}

fn distribution(report: &AuditReport) -> Vec<Block> {
    let measured = measured(report);
    let header = ["samples", "variance ± sd", "spread in modes", "mode shares", "matches target"];
    let moments = Table::new(1, header, measured.iter().map(Measured::moments_row));
    let header = [&["distance from the target in"], &Gaps::NAMES[..]].concat();
    let gaps = Table::new(1, header, measured.iter().map(Measured::gaps_row));
    let mut blocks = vec![
        Block::Heading("Distribution".into()),
        Block::Text(format!(
            "The test takes all seeds' samples together, and rejects exact ones {}% of the time.",
            100.0 * report.exact.level
        )),
        Block::Table(moments.without_empty_columns()),
        Block::Table(gaps.without_empty_columns()),
    ];
    for control in &report.controls {
        let outcome = if control.flagged { "flagged, as it must be" } else { "NOT FLAGGED" };
        let is_rounding = control.var < 1e-24 * report.exact.samples.var;
        let var = number(if is_rounding { 0.0 } else { control.var }, 3);
        blocks.push(Block::Text(format!(
            "Control: one {} step of the teacher {} (variance {var}): {outcome}.",
            control.method, control.does
        )));
    }
    blocks
}

fn introduction(report: &AuditReport) -> Block {
    let samples = counted(report.settings.samples, "sample");
    let seeds = counted(report.settings.seeds.len() as u64, "seed");
    Block::Text(format!(
        "{samples} for each of {seeds}; ± is the standard deviation over them. {}",
        report.notes.join(" ")
    ))
}

/// The tables, and then the verdict.
pub fn tables(report: &AuditReport) -> Vec<Block> {
    let verdict = vec![Block::Heading("Verdict".into()), Block::Verdict(report.verdict.text.clone())];
    [
        vec![introduction(report)],
        solver(report),
        comparisons(report).into_iter().collect(),
        learning(report),
        distribution(report),
        verdict,
    ]
    .concat()
}

/// The verdict and the figures.
pub fn highlights(report: &AuditReport) -> Result<Vec<Block>> {
    let mut blocks: Vec<_> =
        [&report.verdict.text].into_iter().chain(&report.warnings).cloned().map(Block::Verdict).collect();
    blocks.push(Block::figure("Solver error against evaluations and against seconds", &error_figure(report))?);
    blocks.push(Block::figure("Samples at each setting, from the same noise", &samples_figure(report))?);
    Ok(blocks)
}
