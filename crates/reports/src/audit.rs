//! An audit as a document, which the terminal and the HTML report share.

use itoflow::Result;
use itoflow_flows::AuditReport;
use itoflow_flows::audit::{Distances, Gaps, Moments, Row};

use crate::figure::{error_figure, samples_figure};
use crate::page::Block;
use crate::text::{Table, counted, number};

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
        Block::Text("The error is the root mean square distance to the same field's fine solution from the same noise. The effect is how far that moves the distribution, in units of sampling noise.".into()),
        Block::Table(Table::new(2, header, report.rows.iter().map(row))),
    ];
    blocks.extend(report.references.iter().map(|reference| {
        let (field, method, moved) = (reference.field, reference.method, number(reference.moved, 2));
        Block::Text(format!(
            "The {field}'s reference is {method} with {} steps; the last doubling moved it by {moved}.",
            reference.steps
        ))
    }));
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
    rows.iter().for_each(|own| compare("equal steps", own.steps.to_string(), &|row| row.steps == own.steps));
    rows.iter().for_each(|own| compare("equal evaluations", own.nfe.to_string(), &|row| row.nfe == own.nfe));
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
                "There is no teacher. The model's converged samples are {} times as far from the data as exact samples would be.",
                number(effect, 2)
            ),
        };
        return vec![heading, Block::Text(why)];
    };
    let line = |what: String, of: &Distances| {
        [&[what], &[of.rms, of.median, of.percentile_99, of.max].map(|value| number(value, 3))[..]].concat()
    };
    let spans = learning.by_time.len() as f64;
    let by_time = (0..).zip(&learning.by_time).map(|(k, of)| {
        line(format!("  {}% to {}% of the way", 100.0 * k as f64 / spans, 100.0 * (k + 1) as f64 / spans), of)
    });
    let lines = [line("converged flows".into(), &learning.flow), line("fields".into(), &learning.field)]
        .into_iter()
        .chain(by_time);
    let (speed, effect) = (number(learning.teacher_speed, 3), number(report.learning_effect.unwrap_or(f64::NAN), 2));
    vec![
        heading,
        Block::Text(format!(
            "The model against the teacher, whose own speed is {speed}. Fields are compared on fresh bridge points. The effect on the distribution is {effect}."
        )),
        Block::Table(Table::new(1, ["distance between", "rms", "median", "99%", "worst"], lines)),
    ]
}

fn distribution(report: &AuditReport) -> Vec<Block> {
    let line = |label: String, moments: &Moments, gaps: &Gaps, verdict: Option<(bool, f64)>| {
        let shares = moments
            .shares
            .iter()
            .take(MAX_SHARES)
            .map(|share| format!("{share:.3}"))
            .chain((moments.shares.len() > MAX_SHARES).then(|| "...".into()));
        let verdict = verdict.map_or("-".into(), |(matches, p)| {
            format!("{} (p = {})", if matches { "yes" } else { "no" }, number(p, 2))
        });
        let moments = [
            with_spread(moments.var, moments.var_sd, 4),
            number(moments.within_mode_spread, 3),
            shares.collect::<Vec<_>>().join(" "),
        ];
        [
            [std::slice::from_ref(&label), &moments[..], &[verdict]].concat(),
            [&[label], &gaps.values().map(|gap| number(gap, 2))[..]].concat(),
        ]
    };
    let mut lines = vec![line("exact samples".into(), &report.exact.samples, &report.exact.gaps, None)];
    for converged in &report.converged {
        let (rows, found) = (report.rows.iter().filter(|row| row.field == converged.field), &converged.distribution);
        lines.extend(rows.map(|row| {
            line(
                format!("{} {} {}", row.field, row.label, row.steps),
                &row.samples,
                &row.gaps,
                Some((row.matches_target, row.p_value)),
            )
        }));
        lines.push(line(
            format!("{} converged", converged.field),
            &found.samples,
            &found.gaps,
            Some((found.matches_target, found.p_value)),
        ));
    }
    let (moments, gaps): (Vec<_>, Vec<_>) = lines.into_iter().map(|[moments, gaps]| (moments, gaps)).unzip();
    let mut blocks = vec![
        Block::Heading("Distribution".into()),
        Block::Text(format!(
            "The test takes all seeds' samples together, and rejects exact ones {}% of the time.",
            100.0 * report.exact.level
        )),
        Block::Table(
            Table::new(1, ["samples", "variance ± sd", "spread in modes", "mode shares", "matches target"], moments)
                .without_empty_columns(),
        ),
        Block::Table(
            Table::new(1, [&["distance from the target in"], &Gaps::NAMES[..]].concat(), gaps).without_empty_columns(),
        ),
    ];
    blocks.extend(report.controls.iter().map(|control| {
        let outcome = if control.flagged { "flagged, as it must be" } else { "NOT FLAGGED" };
        let var = number(if control.var < 1e-24 * report.exact.samples.var { 0.0 } else { control.var }, 3);
        Block::Text(format!(
            "Control: one {} step of the teacher {} (variance {var}): {outcome}.",
            control.method, control.does
        ))
    }));
    blocks
}

fn introduction(report: &AuditReport) -> Block {
    let (samples, seeds) =
        (counted(report.settings.samples, "sample"), counted(report.settings.seeds.len() as u64, "seed"));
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
