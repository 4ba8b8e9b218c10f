//! Divides a run into blocks of paths, runs them on all cores, and merges their statistics in a fixed order.

mod glimpse;
mod nesting;
mod on_device;
mod on_host;
mod parts;
mod sketches;
mod store;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use self::glimpse::Recorder;
pub(crate) use self::glimpse::spread;
pub use self::glimpse::{Glimpse, GlimpseRequest};
use self::on_device::Summariser;
use self::on_host::Scratch;
pub use self::parts::{Division, Part, Paths};
pub(crate) use self::sketches::Sketches;
pub(crate) use self::store::Store;
use crate::accuracy::stability;
use crate::engine::Engine;
use crate::memory::{collected, with_room};
use crate::plan::Plan;
use crate::report::Cells;
use crate::statistics::{LEAF, Moments};
use crate::{Group, Outcome, Real, Report, Result};

pub(crate) fn run<T: Real>(plan: &Plan<T>, store: Store<T>, began: Instant) -> Result<Report> {
    let recorders = plan.glimpses.iter().map(|(label, request)| Recorder::new(label, request, plan)).collect();
    let mut ensemble = Ensemble::new(plan, recorders)?;
    ensemble.add_probe();
    plan.progress().begin(plan.rows().saturating_mul(plan.grid.steps()));
    let groups = plan.in_pool(|| ensemble.groups(0..plan.groups, store))?;
    ensemble.report(groups, began)
}

/// How many failed, and how many stopped.
fn tally(outcomes: &[Outcome]) -> [u64; 2] {
    outcomes.iter().fold([0; 2], |[failed, stopped], &outcome| {
        [failed + u64::from(outcome.is_failure()), stopped + u64::from(outcome == Outcome::Stopped)]
    })
}

/// Either list may be empty if it has nothing to tell.
fn with_failures(mut outcomes: Vec<Outcome>, noticed: &[Option<u64>]) -> Vec<Outcome> {
    outcomes.resize(outcomes.len().max(noticed.len()), Outcome::Finished);
    for (outcome, _) in
        outcomes.iter_mut().zip(noticed).filter(|(outcome, step)| step.is_some() && !outcome.is_failure())
    {
        *outcome = Outcome::NotFinite;
    }
    outcomes
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Ensemble<'a, T: Real> {
    plan: &'a Plan<'a, T>,
    engine: Engine<T>,
    recorders: Vec<Recorder>,
    /// The adaptive steps of all paths.
    attempts: AtomicU64,
    /// Memory that is not in use, each piece with the thread whose cache it is in.
    spare: Mutex<Vec<(Option<usize>, Box<Scratch<T>>)>>,
    /// The lowest failed row, and the step at which it was noticed.
    first_failure: Mutex<Option<(u64, u64)>>,
}

impl<'a, T: Real> Ensemble<'a, T> {
    fn new(plan: &'a Plan<'a, T>, recorders: Vec<Recorder>) -> Result<Self> {
        let (engine, attempts) = (Engine::new(plan)?, AtomicU64::new(0));
        Ok(Self { plan, engine, recorders, attempts, spare: Mutex::default(), first_failure: Mutex::default() })
    }

    /// The last recorder, which keeps what the stability check needs.
    fn add_probe(&mut self) {
        self.recorders.extend(
            self.plan.has_compiled_fixed_steps().then(|| Recorder::probing(self.plan, stability::probes(self.plan))),
        );
    }

    fn report(mut self, groups: Vec<Group>, began: Instant) -> Result<Report> {
        let plan = self.plan;
        let first_failure =
            lock(&self.first_failure).map(|(row, step)| self.engine.explain(plan, row, step)).transpose()?;
        let instability = self.recorders.pop_if(|_| plan.has_compiled_fixed_steps()).and_then(|probe| {
            let steps = probe.steps.clone();
            stability::find(plan, self.engine.derived(), &probe.finish(), &steps)
        });
        let stopped = groups.iter().map(|group| group.stopped).sum();
        let (steps, nfe) = plan.effort(self.attempts.into_inner(), stopped);
        Ok(Report {
            method: plan.method,
            sampler: None,
            precision: T::PRECISION,
            backend: plan.backend,
            is_on_gpu: plan.device.is_some(),
            paths: plan.paths,
            steps,
            nfe,
            stopped,
            instability,
            tolerance: plan.adaptive.map(|adaptive| adaptive.tolerance),
            choice: plan.choice.clone(),
            seed: plan.seed,
            failed: groups.iter().map(|group| group.failed).sum(),
            first_failure,
            times: collected(plan.summarised.iter().map(|&save| plan.saves.time(save, &plan.grid))),
            saves: (plan.saves.clone(), plan.grid.clone()),
            names: plan.names(),
            states: plan.states(),
            parameters: plan.fixed_parameters(),
            glimpses: self.recorders.into_iter().map(Recorder::finish).collect(),
            swept: plan.swept().map(|varied| varied.name.clone()).collect(),
            groups,
            seconds: began.elapsed().as_secs_f64(),
        })
    }

    fn cells(&self) -> usize {
        self.plan.summarised.len() * self.plan.quantities()
    }

    fn group(&self, index: u64, [failed, stopped]: [u64; 2], cells: Cells) -> Group {
        let values = self.plan.swept().map(|varied| varied.at(self.plan.source_row(index * self.plan.paths))).collect();
        Group { values, failed, stopped, cells, quantities: self.plan.quantities() }
    }

    fn groups(&self, groups: Range<u64>, store: Store<T>) -> Result<Vec<Group>> {
        let (paths, count) = (self.plan.paths, groups.end - groups.start);
        let rows = groups.start * paths..groups.end * paths;
        if paths <= LEAF && count * paths <= self.plan.block_size {
            return self.small_groups(groups, store);
        }
        if count == 1 {
            let sketches = Sketches::new(self.cells());
            let (ended, moments) = self.part_of_group(rows, store, &sketches)?;
            return Ok(vec![self.group(groups.start, ended, Cells::Summaries(sketches.summaries(moments)))]);
        }
        // Splitting at a whole number of blocks keeps the kernel's lanes full.
        let per_block = (self.plan.block_size / paths).max(1);
        let left = if count > per_block { count.div_ceil(per_block) / 2 * per_block } else { count / 2 };
        let (middle, stores) = (groups.start + left, store.split(left * paths));
        let (first, second) =
            nesting::join(|| self.groups(groups.start..middle, stores.0), || self.groups(middle..groups.end, stores.1));
        let mut all = first?;
        all.append(&mut second?);
        Ok(all)
    }

    /// Groups that share one block, and so can be summarised on the spot.
    fn small_groups(&self, groups: Range<u64>, store: Store<T>) -> Result<Vec<Group>> {
        let paths = self.plan.paths;
        let empty = || match paths {
            1 => Cells::Values(with_room(self.cells())),
            _ => Cells::Summaries(with_room(self.cells())),
        };
        let mut found: Vec<Group> = groups.clone().map(|index| self.group(index, [0; 2], empty())).collect();
        let outcomes = self.block(groups.start * paths..groups.end * paths, store, |values| match &mut found[..] {
            [only] => only.cells.push(values),
            all => all.iter_mut().zip(values.chunks_mut(paths as usize)).for_each(|(group, own)| group.cells.push(own)),
        })?;
        found
            .iter_mut()
            .zip(outcomes.chunks(paths as usize))
            .for_each(|(group, own)| [group.failed, group.stopped] = tally(own));
        Ok(found)
    }

    /// The tally and moments of some rows of one group. The split continues the tree that [`Moments::of`] makes
    /// within a block, so the block size has no effect on the result.
    fn part_of_group(
        &self,
        rows: Range<u64>,
        store: Store<T>,
        sketches: &Sketches,
    ) -> Result<([u64; 2], Vec<Moments>)> {
        self.plan.progress().check()?;
        let count = rows.end - rows.start;
        if count <= self.plan.block_size {
            if let Some(device) = self.plan.device {
                return self
                    .block_on(device, rows, store, Summariser::Device(sketches))
                    .map(|(ended, moments, _)| (ended, moments));
            }
            let (mut moments, mut put_off) = (Vec::with_capacity(self.cells()), Vec::new());
            let outcomes = self.block(rows, store, |values| {
                // Threads that waited for a busy sketch would go through the cells in single file.
                match sketches.own(moments.len()).try_lock() {
                    Ok(mut sketch) => sketch.extend(values),
                    Err(_) => put_off.push((moments.len(), values.to_vec())),
                }
                moments.push(Moments::of(values));
            })?;
            put_off.iter().for_each(|(cell, values)| lock(sketches.own(*cell)).extend(values));
            return Ok((tally(&outcomes), moments));
        }
        let left = count.next_power_of_two() / 2;
        let (middle, stores) = (rows.start + left, store.split(left));
        let (first, second) = nesting::join(
            || self.part_of_group(rows.start..middle, stores.0, sketches),
            || self.part_of_group(middle..rows.end, stores.1, sketches),
        );
        let ((ended, mut moments), (more_ended, more)) = match (first, second) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(error), _) | (_, Err(error)) => return Err(error),
        };
        moments.iter_mut().zip(more).for_each(|(moments, more)| *moments = moments.merge(more));
        Ok(([0, 1].map(|k| ended[k] + more_ended[k]), moments))
    }

    /// The steps at which these rows must be recorded, last first.
    fn glimpsed_steps(&self, rows: &Range<u64>) -> Vec<u64> {
        let mut steps: Vec<u64> = self.recorders.iter().flat_map(|each| each.steps_for(rows)).copied().collect();
        steps.sort_unstable_by(|a, b| b.cmp(a));
        steps.dedup();
        steps
    }

    fn note_failure(&self, row: u64, step: u64) {
        let first = &mut *lock(&self.first_failure);
        *first = Some(first.map_or((row, step), |first| first.min((row, step))));
    }
}
