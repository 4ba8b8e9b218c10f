//! Which error dominates, and what to do about it.
//!
//! A paired distance alone can mislead: a few points that land in another mode outweigh a solver that shrinks every
//! mode. So the three errors are compared by how far each moves the distribution's statistics.

use itoflow::readable;
use serde::Serialize;

use super::{AuditReport, Row};

/// Solver error no longer matters below this fraction of the learning error's effect.
const NEGLIGIBLE: f64 = 1.0 / 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Solver,
    Learning,
    #[default]
    SamplingNoise,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    /// At the most accurate setting that was tried, for the model if there is one.
    pub dominant: Source,
    /// The position among the rows of the cheapest one whose solver error no longer matters.
    pub cheapest: Option<usize>,
    pub text: String,
}

impl Row {
    /// Its name among the report's arrays.
    pub fn key(&self) -> String {
        format!("{} {} {}", self.field, self.label, self.steps).replace(' ', "_")
    }

    pub fn setting(&self) -> String {
        format!("{} with {} step{}", self.label, self.steps, if self.steps == 1 { "" } else { "s" })
    }
}

impl Verdict {
    pub(super) fn of(report: &AuditReport) -> Self {
        let converged = &report.converged[report.converged.len() - 1];
        let rows = || {
            report
                .rows
                .iter()
                .enumerate()
                .filter(|(_, row)| row.field == converged.field && !row.method.is_stochastic())
        };
        let error = |row: &Row| if row.solver_error.is_nan() { f64::INFINITY } else { row.solver_error };
        let Some((_, best)) = rows().min_by(|a, b| error(a.1).total_cmp(&error(b.1))) else {
            return Self {
                text: "Only stochastic samplers were run, and those are judged by their distribution alone.".into(),
                ..Self::default()
            };
        };
        let learning = report.learning_effect.unwrap_or(0.0);
        let is_learned = learning <= 1.0 || converged.distribution.matches_target;
        let allowed = (NEGLIGIBLE * learning).max(1.0);
        let cheapest = rows().filter(|(_, row)| row.solver_effect <= allowed).min_by_key(|(_, row)| row.nfe);
        let dominant = match best.solver_effect {
            solver if solver > 1.0 && (solver > learning || is_learned) => Source::Solver,
            _ if !is_learned => Source::Learning,
            _ => Source::SamplingNoise,
        };

        let (setting, [solver, learned]) =
            (best.setting(), [best.solver_effect, learning].map(|effect| readable(effect, 2)));
        let mut text = match dominant {
            Source::Solver => format!(
                "Solver error dominates: even {setting} moves the distribution {solver} times as far as sampling noise does. Take more steps, or a method of higher order."
            ),
            Source::Learning => format!(
                "Learning error dominates: it moves the distribution {learned} times as far as sampling noise does, and the solver ({setting}) {solver} times. More steps will not help; train longer, or a larger network, or on more data."
            ),
            Source::SamplingNoise => format!(
                "Sampling noise dominates: at {setting}, no other error stands out from it in {} samples. Draw more samples to see finer ones.",
                report.settings.samples
            ),
        };
        if dominant == Source::SamplingNoise && converged.field == "model" && !converged.distribution.matches_target {
            text += " All seeds together do show a small learning error.";
        }
        text += &match cheapest {
            Some((_, row)) => format!(
                " The cheapest setting whose solver error no longer matters is {} ({} evaluations).",
                row.setting(),
                row.nfe
            ),
            None => {
                let estimate = best
                    .order
                    .filter(|&order| order > 0.5)
                    .map(|order| best.steps as f64 * (best.solver_effect / allowed).powf(order.recip()));
                let guess = |steps: f64| {
                    format!(" By its observed order, {} would need about {} steps.", best.label, steps.ceil())
                };
                format!(
                    " Solver error still matters at every setting tried.{}",
                    estimate.filter(|steps| steps.is_finite()).map(guess).unwrap_or_default()
                )
            }
        };
        Self { dominant, cheapest: cheapest.map(|found| found.0), text }
    }
}
