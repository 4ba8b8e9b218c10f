//! Experiments with known answers, for the engine and for a solver of the user's own.
//!
//! A wrong stochastic solver still draws plausible pictures. These checks are chosen so that each classic mistake
//! fails at least one. A random quantity may miss by five standard errors, plus the bias that Euler's step is known
//! to have, so a right solver fails about once in 100,000 runs.

mod diagnosis;
mod experiments;
mod subjects;

use serde::Serialize;

pub use self::subjects::{Drift, OwnSolver};
use self::subjects::{Engine, Own};
use crate::Result;

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Within the tolerance.
    Pass,
    /// Outside it, or not a number.
    Fail,
    /// The solver lacks what the check needs.
    Skip,
}

/// One measurement beside its right answer. The numbers of a skipped one are NaN.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was measured, in words.
    pub name: String,
    /// The value from a closed form.
    pub theory: f64,
    /// The value from the solver.
    pub measured: f64,
    /// How far apart the two may be.
    pub tolerance: f64,
    /// Whether they were that close.
    pub verdict: Verdict,
}

impl Check {
    fn new(name: impl Into<String>, theory: f64, measured: f64, tolerance: f64) -> Self {
        let verdict = if (measured - theory).abs() <= tolerance { Verdict::Pass } else { Verdict::Fail };
        Self { name: name.into(), theory, measured, tolerance, verdict }
    }

    fn skipped(name: &str) -> Self {
        Self { verdict: Verdict::Skip, ..Self::new(name, f64::NAN, f64::NAN, f64::NAN) }
    }
}

/// All the checks of one solver.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// In the order in which they ran.
    pub checks: Vec<Check>,
    /// The classic mistake that would explain the failures, if there is one.
    pub likely_bug: Option<&'static str>,
}

impl Checks {
    /// The engine, on this machine.
    pub fn of_engine(seed: u64) -> Result<Self> {
        let mut checks = experiments::common(&mut Engine, seed)?;
        checks.extend(experiments::engine_only(seed)?);
        Ok(Self::judged(checks))
    }

    /// A user's own step. An error that it returns ends the checks.
    pub fn of_solver(solver: &mut dyn OwnSolver, seed: u64) -> Result<Self> {
        experiments::common(&mut Own(solver), seed).map(Self::judged)
    }

    fn judged(checks: Vec<Check>) -> Self {
        Self { likely_bug: diagnosis::likely_bug(&checks), checks }
    }

    /// How many checks came out so.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.checks.iter().filter(|check| check.verdict == verdict).count()
    }

    /// Whether none failed. Some may have been skipped.
    pub fn passed(&self) -> bool {
        self.count(Verdict::Fail) == 0
    }
}
