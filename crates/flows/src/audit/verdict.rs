//! Which error dominates, and what to do about it.
//!
//! A paired distance alone can mislead: a few points that land in another mode outweigh a solver that shrinks every
//! mode. So the three errors are compared by how far each moves the distribution's statistics.

use itoflow::support::readable;

use super::report::{AuditReport, Row, Source, Verdict};

/// Solver error no longer matters below this fraction of the learning error's effect.
const NEGLIGIBLE: f64 = 1.0 / 3.0;

impl Verdict {
    pub(super) fn of(report: &AuditReport) -> Self {
        let converged = &report.converged[report.converged.len() - 1];
        let is_paired = |row: &Row| row.field == converged.field && !row.method.is_stochastic();
        let error = |row: &Row| if row.solver_error.is_nan() { f64::INFINITY } else { row.solver_error };
        let Some(best) = report.rows.iter().filter(|row| is_paired(row)).min_by(|a, b| error(a).total_cmp(&error(b)))
        else {
            return Self {
                text: "Only stochastic samplers were run, and those are judged by their distribution alone.".into(),
                ..Self::default()
            };
        };
        let learning = report.learning_effect.unwrap_or(0.0);
        let is_learned = learning <= 1.0 || converged.distribution.matches_target;
        let allowed = (NEGLIGIBLE * learning).max(1.0);
        let is_enough = |row: &Row| is_paired(row) && row.solver_effect <= allowed;
        let cheapest =
            (0..report.rows.len()).filter(|&k| is_enough(&report.rows[k])).min_by_key(|&k| report.rows[k].nfe);
        let dominant = match best.solver_effect {
            solver if solver > 1.0 && (solver > learning || is_learned) => Source::Solver,
            _ if !is_learned => Source::Learning,
            _ => Source::SamplingNoise,
        };

        let mut text = explain(dominant, best, learning, report.settings.samples);
        if dominant == Source::SamplingNoise && converged.field == "model" && !converged.distribution.matches_target {
            text += " All seeds together do show a small learning error.";
        }
        text += &match cheapest {
            Some(position) => recommend(&report.rows[position]),
            None => extrapolate(best, allowed),
        };
        Self { dominant, cheapest, text }
    }
}

/// `best` is the most accurate row, and `learning` is the effect of learning error.
fn explain(dominant: Source, best: &Row, learning: f64, samples: u64) -> String {
    let setting = best.setting();
    let solver = readable(best.solver_effect, 2);
    let learned = readable(learning, 2);
    match dominant {
        Source::Solver => format!(
            "Solver error dominates: even {setting} moves the distribution {solver} times as far as sampling noise does. Take more steps, or a method of higher order."
        ),
        Source::Learning => format!(
            "Learning error dominates: it moves the distribution {learned} times as far as sampling noise does, and the solver ({setting}) {solver} times. More steps will not help; train longer, or a larger network, or on more data."
        ),
        Source::SamplingNoise => format!(
            "Sampling noise dominates: at {setting}, no other error stands out from it in {samples} samples. Draw more samples to see finer ones."
        ),
    }
}

fn recommend(row: &Row) -> String {
    format!(
        " The cheapest setting whose solver error no longer matters is {} ({} evaluations).",
        row.setting(),
        row.nfe
    )
}

/// No row was good enough, so this says how many steps would bring the best one's effect down to `allowed`.
fn extrapolate(best: &Row, allowed: f64) -> String {
    let mut text = String::from(" Solver error still matters at every setting tried.");
    if let Some(order) = best.order.filter(|&order| order > 0.5) {
        let steps = best.steps as f64 * (best.solver_effect / allowed).powf(order.recip());
        if steps.is_finite() {
            text += &format!(" By its observed order, {} would need about {} steps.", best.label, steps.ceil());
        }
    }
    text
}
