//! What a pilot has chosen.

use std::fmt;

use crate::plan::Plan;
use crate::{Result, readable};

/// The steps that a pilot chose, and the statistic whose bias came nearest to what is allowed.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct StepChoice {
    /// For each path.
    pub steps: u64,
    /// How many times finer that is than the first grid that was tried.
    pub factor: u64,
    /// If each path also cuts them short at switches and thin features, into how many parts it divides the way to each.
    pub cut: Option<u64>,
    /// How many paths the pilot ran.
    pub pilot_paths: u64,
    /// The name of a state or an observable.
    pub quantity: String,
    /// Its `mean`, `variance` or `count`.
    pub statistic: String,
    /// The saved time at which that was taken.
    pub time: f64,
    /// An estimated upper bound.
    pub bias: f64,
    /// The statistic's standard error in the whole run.
    pub allowed: f64,
}

impl fmt::Display for StepChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, statistic, quantity, .. } = self;
        let cut = if self.cut.is_some() { " that are cut at switches and pulses" } else { "" };
        let time = readable(self.time, 6);
        let [bias, allowed] = [self.bias, self.allowed].map(|value| readable(value, 2));
        write!(
            f,
            "with {steps} steps{cut}, the worst estimated bias is {bias} against a standard error of {allowed} (the {statistic} of {quantity} at t = {time})"
        )
    }
}

impl StepChoice {
    /// The plan that takes these steps.
    pub(crate) fn applied_to<'a>(&self, draft: &Plan<'a>) -> Result<Plan<'a>> {
        Level { factor: self.factor, cut: self.cut }.plan(draft)
    }
}

/// Steps that a pilot may try.
#[derive(Clone, Copy)]
pub(super) struct Level {
    /// Into how many parts the first grid is divided.
    pub factor: u64,
    pub cut: Option<u64>,
}

impl Level {
    pub fn whole(factor: u64) -> Self {
        Self { factor, cut: None }
    }

    pub fn plan<'a>(self, draft: &Plan<'a>) -> Result<Plan<'a>> {
        let plan = draft.refined(self.factor)?;
        Ok(self.cut.map_or_else(|| plan.clone(), |parts| plan.cutting(parts)))
    }

    /// The larger of its two divisions.
    pub fn fineness(self) -> u64 {
        self.factor.max(self.cut.unwrap_or(1))
    }
}
