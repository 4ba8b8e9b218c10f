//! The error of every reported mean: sampling, steps and rounding together, or the reason why none can be given.
//!
//! It is one pass after the run, which solves some paths again with other steps. The size of that pass comes from a
//! model of the work and never from a clock, so the same seed gives the same errors on any machine.

mod anchors;
mod budget;
mod nature;
mod paired;
mod reference;
mod sampling;
mod single;

use std::ops::Range;

use itoflow_kernel::TILE;
use ndarray::Array3;

use self::anchors::Anchors;
pub(crate) use self::nature::Natures;
use crate::base::spread;
use crate::base::statistics::Margin;
use crate::ensemble::group::{Group, Margins};
use crate::plan::Plan;
use crate::{Doubt, Error, ErrorSource, Result, StepChoice};

/// Solves some of a run's paths again, under a plan that was derived from the run's.
pub(crate) trait Repeater {
    /// The states and then the observables, of shape (saves, rows, quantities).
    fn values(&mut self, plan: &Plan, rows: Range<u64>) -> Result<Array3<f64>>;

    /// Those of two plans, which may be run side by side.
    fn pair(&mut self, plans: [&Plan; 2], rows: Range<u64>) -> Result<[Array3<f64>; 2]> {
        Ok([self.values(plans[0], rows.clone())?, self.values(plans[1], rows)?])
    }

    /// Whether some paths can be run without the others.
    fn is_divisible(&self) -> bool {
        true
    }
}

/// A run that has ended.
pub(crate) struct Finished<'a> {
    pub plan: &'a Plan<'a>,
    pub groups: &'a [Group],
    pub natures: Natures<'a>,
    /// For each path. The mean, if they were adaptive.
    pub steps: f64,
    /// If a pilot chose the steps.
    pub choice: Option<&'a StepChoice>,
    pub is_unstable: bool,
}

/// The errors of one group.
pub(crate) struct GroupErrors {
    pub group: usize,
    pub margins: Margins,
}

/// Of at most so many groups, evenly spread.
pub(crate) fn estimate(run: &Finished, most_groups: usize, repeater: &mut impl Repeater) -> Result<Vec<GroupErrors>> {
    let wanted: Vec<usize> = spread(most_groups, run.groups.len() as u64 - 1).map(|group| group as usize).collect();
    let anchors = Anchors::new(run.plan, run.natures.len());
    let withhold_all = |doubt| {
        let margins = |group: usize| anchors.margins_of_doubt(&run.groups[group], doubt);
        Ok(wanted.iter().map(|&group| GroupErrors { group, margins: margins(group) }).collect())
    };
    if run.is_unstable {
        return withhold_all(Doubt::Unstable);
    }
    if run.plan.paths() == 1 && run.natures.is_any_random() {
        return withhold_all(Doubt::TooFewPaths);
    }
    if run.plan.scheme().needs().step_index {
        return withhold_all(Doubt::Unchecked);
    }
    let found = if run.plan.paths() == 1 || (repeater.is_divisible() && run.has_identical_paths()) {
        single::estimate(run, &anchors, &wanted, repeater)
    } else {
        paired::estimate(run, &anchors, &wanted, repeater)
    };
    match found {
        // Other steps can pass a limit that the run itself kept, which must not lose its result.
        Err(Error::Input { .. } | Error::Kernel(_)) => withhold_all(Doubt::Unchecked),
        found => found,
    }
}

/// Divides some groups, which are in order, into those that are run together with all that lie between them.
fn batches(wanted: &[usize], paths: u64, most_rows: u64) -> Vec<&[usize]> {
    let rows = |groups: usize| groups as u64 * paths;
    let mut batches = Vec::new();
    let mut first = 0;
    for next in 1..wanted.len() {
        let is_far = rows(wanted[next] - wanted[next - 1] - 1) >= TILE as u64;
        if is_far || rows(wanted[next] - wanted[first] + 1) > most_rows {
            batches.push(&wanted[first..next]);
            first = next;
        }
    }
    batches.push(&wanted[first..]);
    batches
}

/// The rows of a batch, with so many paths in each group.
fn rows_of(batch: &[usize], paths: u64) -> Range<u64> {
    batch[0] as u64 * paths..(batch[batch.len() - 1] as u64 + 1) * paths
}

/// What each source adds to the half-width of an interval.
#[derive(Clone, Copy, Default)]
struct Parts {
    sampling: f64,
    /// From the change that other steps were seen to make.
    steps: f64,
    /// From the noise in that change.
    unresolved: f64,
    rounding: f64,
    failures: f64,
}

impl Parts {
    /// The two that are random are independent, or nearly so. The rest are bounds, which add.
    fn total(self) -> f64 {
        libm::hypot(self.sampling, self.unresolved) + self.steps + self.rounding + self.failures
    }

    fn margin(self) -> Margin {
        let of_steps = if self.steps > self.unresolved { ErrorSource::Steps } else { ErrorSource::UnresolvedSteps };
        let others = [
            (ErrorSource::Sampling, self.sampling),
            (of_steps, self.steps + self.unresolved),
            (ErrorSource::FailedPaths, self.failures),
        ];
        let mut source = ErrorSource::Rounding;
        let mut largest = self.rounding;
        for (other, size) in others {
            if size > largest {
                source = other;
                largest = size;
            }
        }
        let error = self.total();
        if error.is_finite() { Margin::Within { error, source } } else { Margin::Withheld(Doubt::Parted) }
    }
}

impl Finished<'_> {
    /// Whether each group is one path many times over.
    fn has_identical_paths(&self) -> bool {
        let is_one_value = |group: &Group, quantity| {
            group
                .series(quantity)
                .all(|each| each.count == 0 || (each.count == self.plan.paths() && each.min == each.max))
        };
        let is_one_path = |group| (0..self.natures.len()).all(|quantity| is_one_value(group, quantity));
        !self.natures.is_any_random() && self.groups.iter().all(is_one_path)
    }

    /// The most that rounding adds to a value of this size by a save, beyond what a comparison would show.
    fn rounding(&self, size: f64, save: usize) -> f64 {
        let timeline = &self.plan.timeline;
        let steps = self.steps * timeline.save_step(save) as f64 / timeline.steps() as f64;
        size * (self.plan.precision.epsilon() + 0.5 * steps * reference::precision(self.plan).epsilon())
    }
}
