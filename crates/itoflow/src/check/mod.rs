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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// The solver lacks what the check needs.
    Skip,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    pub name: String,
    pub theory: f64,
    pub measured: f64,
    pub tolerance: f64,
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

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checks {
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

    pub fn of_solver(solver: &mut dyn OwnSolver, seed: u64) -> Result<Self> {
        experiments::common(&mut Own(solver), seed).map(Self::judged)
    }

    fn judged(checks: Vec<Check>) -> Self {
        Self { likely_bug: diagnosis::likely_bug(&checks), checks }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.checks.iter().filter(|check| check.verdict == verdict).count()
    }

    pub fn passed(&self) -> bool {
        self.count(Verdict::Fail) == 0
    }
}
