//! A run in parts, for other processes or machines. A part is a branch of the tree in which statistics merge, so the
//! whole has the same bits as a run in one piece.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::report::Report;
use crate::accuracy::pilot::{self, StepChoice};
use crate::accuracy::stability::{self, CheckedRun};
use crate::base::statistics::{LEAF, Sketch, Sketches};
use crate::ensemble::group::{Cells, Group};
use crate::ensemble::store::{Paths, Store};
use crate::ensemble::{Branch, Ensemble, Groups, in_pool};
use crate::{Error, Real, Result, Simulation, require};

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
    branch: Branch,
    sketches: Vec<Sketch>,
}

impl Part {
    /// In the tree that a run in one piece has.
    fn merge(mut parts: Vec<Self>) -> Option<Self> {
        if parts.len() < 2 {
            return parts.pop();
        }
        let later = Self::merge(parts.split_off(parts.len().next_power_of_two() / 2))?;
        let earlier = Self::merge(parts)?;
        Some(Self {
            rows: earlier.rows.start..later.rows.end,
            branch: earlier.branch.merge(later.branch),
            sketches: earlier.sketches.into_iter().zip(later.sketches).map(|(a, b)| a.merge(b)).collect(),
        })
    }
}

impl<T: Real> Simulation<'_, T> {
    /// Runs the pilot, if one is needed, so that no part has to.
    pub fn divide(&self) -> Result<Division> {
        let plan = self.draft()?.plan;
        require!(
            plan.problem.rows.groups == 1,
            "a sweep cannot be run in parts",
            "give the parameter one value for each path"
        );
        plan.check_summaries()?;
        Ok(Division {
            paths: plan.paths(),
            size: plan.paths().div_ceil(MOST_PARTS).max(LEAF).next_power_of_two(),
            choice: pilot::choose(&plan, self.field)?,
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
        let mut own = self.clone().paths(division.paths);
        own.sample.part = Some(rows.clone());
        let engine = own.draft()?.settle_on(division.choice.clone())?.engine;
        let plan = &engine.plan;
        let mut paths = keeps_paths.then(|| Paths::zeros(plan, (rows.end - rows.start) as usize)).transpose()?;
        let store = paths.as_mut().map_or(Store::Nowhere, Paths::store);
        let part = in_pool(plan, || {
            let sketches = Sketches::new(plan.cells());
            let branch = Ensemble::new(&engine, &[]).branch(rows.clone(), store, &sketches)?;
            Ok(Part { rows, branch, sketches: sketches.merged() })
        })?;
        Ok((part, paths))
    }

    /// The report of the whole run, from all its parts in order. Its seconds are only those of the merging.
    pub fn merge(&self, division: &Division, parts: Vec<Part>) -> Result<Report> {
        let mut on_host = self.clone();
        on_host.machine.device = None;
        let settled = on_host.draft()?.settle_on(division.choice.clone())?;
        let plan = &settled.engine.plan;
        let has_all_rows = parts.iter().map(|part| part.rows.clone()).eq(division.ranges());
        let has_all_cells = parts.iter().all(|part| part.sketches.len() == plan.cells());
        let Some(whole) = Part::merge(parts).filter(|_| has_all_rows && has_all_cells) else {
            return Err(Error::input("the parts are not those of this run", "give one for each range, in order"));
        };

        let Branch { moments, tally } = whole.branch;
        let cells = moments.into_iter().zip(whole.sketches);
        let summaries = cells.map(|(moments, sketch)| moments.summary(sketch.quantiles(moments.range())));
        let group = Group::new(plan, 0, tally.endings, Cells::Summaries(summaries.collect()));
        settled.report(CheckedRun {
            found: Groups { groups: vec![group], tally },
            glimpses: Vec::new(),
            instability: stability::check(&settled.engine)?,
        })
    }
}
