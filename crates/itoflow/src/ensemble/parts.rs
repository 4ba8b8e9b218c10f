//! A run in parts, for other processes or machines. A part is a branch of the tree in which statistics merge, so the
//! whole has the same bits as a run in one piece.

use std::ops::Range;
use std::time::Instant;

use ndarray::Array3;
use serde::{Deserialize, Serialize};

use super::{Ensemble, Sketches, Store, lock};
use crate::memory::zeros;
use crate::plan::Plan;
use crate::report::Cells;
use crate::statistics::{LEAF, Moments, Sketch};
use crate::{Outcome, Real, Report, Result, Simulation, StepChoice, require};

/// Enough for a large cluster to stay busy, and to lose little with a worker.
const MOST_PARTS: u64 = 64;

/// How a run is divided. It serialises, like [`Part`], but only between copies of one version of itoflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Division {
    paths: u64,
    size: u64,
    choice: Option<StepChoice>,
}

impl Division {
    /// The paths of each part. A run that is too small to divide has none.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let firsts = (0..self.paths).step_by(self.size as usize).filter(|_| self.paths > LEAF);
        firsts.map(|first| first..self.paths.min(first + self.size)).collect()
    }
}

/// The statistics of some paths.
#[derive(Serialize, Deserialize)]
pub struct Part {
    rows: Range<u64>,
    ended: [u64; 2],
    attempts: u64,
    first_failure: Option<(u64, u64)>,
    cells: Vec<(Moments, Sketch)>,
}

/// Some paths' states, observables and outcomes, as in a [`crate::Solution`].
pub type Paths<T> = (Array3<T>, Array3<T>, Vec<Outcome>);

impl Part {
    fn merge(mut parts: Vec<Self>) -> Option<Self> {
        if parts.len() < 2 {
            return parts.pop();
        }
        let later = parts.split_off(parts.len().next_power_of_two() / 2);
        let (a, b) = (Self::merge(parts)?, Self::merge(later)?);
        Some(Self {
            rows: a.rows.start..b.rows.end,
            ended: [0, 1].map(|k| a.ended[k] + b.ended[k]),
            attempts: a.attempts + b.attempts,
            first_failure: a.first_failure.or(b.first_failure),
            cells: a.cells.into_iter().zip(b.cells).map(|(a, b)| (a.0.merge(b.0), a.1.merge(b.1))).collect(),
        })
    }
}

impl<T: Real> Simulation<'_, T> {
    /// Runs the pilot, if one is needed, so that no part has to.
    pub fn divide(&self) -> Result<Division> {
        let plan = Plan::new(self)?;
        require!(plan.groups == 1, "a sweep cannot be run in parts", "give the parameter one value for each path");
        Ok(Division {
            paths: plan.paths,
            size: plan.paths.div_ceil(MOST_PARTS).max(LEAF).next_power_of_two(),
            choice: plan.choice,
        })
    }

    /// Runs one of the division's ranges. Starts and per-path parameters must be those of that range alone.
    pub fn run_part(
        &self,
        division: &Division,
        rows: Range<u64>,
        keeps_paths: bool,
    ) -> Result<(Part, Option<Paths<T>>)> {
        require!(
            division.ranges().contains(&rows),
            "the paths {rows:?} are no part of the run",
            "take them from `Division::ranges`"
        );
        let own = Simulation { part: Some(rows.clone()), ..self.clone() }.paths(division.paths);
        let plan = Plan::as_chosen(&own, division.choice.as_ref())?;
        let count = if keeps_paths { (rows.end - rows.start) as usize } else { 0 };
        let [states, observables] = plan.shapes().map(|[times, _, width]| zeros([times, count, width]));
        let mut paths = (states?, observables?, vec![Outcome::Finished; count]);
        let store = if keeps_paths {
            Store::Memory([paths.0.view_mut(), paths.1.view_mut()], &mut paths.2)
        } else {
            Store::Nowhere
        };
        let ensemble = Ensemble::new(&plan, Vec::new())?;
        let sketches = Sketches::new(ensemble.cells());
        let (ended, moments) = plan.in_pool(|| ensemble.part_of_group(rows.clone(), store, &sketches))?;
        let (first_failure, cells) =
            (*lock(&ensemble.first_failure), moments.into_iter().zip(sketches.merged()).collect());
        let part = Part { rows, ended, attempts: ensemble.attempts.into_inner(), first_failure, cells };
        Ok((part, keeps_paths.then_some(paths)))
    }

    /// The report of the whole run, from all its parts in order. Its seconds are only those of the merging.
    pub fn merge(&self, division: &Division, parts: Vec<Part>) -> Result<Report> {
        let (began, plan) =
            (Instant::now(), Plan::as_chosen(&Simulation { device: None, ..self.clone() }, division.choice.as_ref())?);
        let mut ensemble = Ensemble::new(&plan, Vec::new())?;
        let fits = parts.iter().map(|part| part.rows.clone()).eq(division.ranges())
            && parts.iter().all(|part| part.cells.len() == ensemble.cells());
        let Some(whole) = Part::merge(parts).filter(|_| fits) else {
            return Err(crate::Error::input(
                "the parts are not those of this run",
                "give one for each range, in order",
            ));
        };
        ensemble.add_probe();
        for rows in ensemble.recorders.iter().flat_map(|probe| &probe.rows) {
            ensemble.block(rows.clone(), Store::Nowhere, |_| ())?;
        }
        (ensemble.attempts, ensemble.first_failure) = (whole.attempts.into(), whole.first_failure.into());
        let summaries =
            whole.cells.into_iter().map(|(moments, sketch)| moments.summary(sketch.quantiles(moments.range())));
        let group = ensemble.group(0, whole.ended, Cells::Summaries(summaries.collect()));
        ensemble.report(vec![group], began)
    }
}
