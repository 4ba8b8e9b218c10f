//! What is kept of one block: its saved values, its statistics and its glimpses. A device's paths come to the host
//! only if they are stored, glimpsed or in groups of a few.

use std::ops::Range;

use super::follow::Keeper;
use super::glimpse::Recorder;
use super::group::Group;
use super::store::{Store, Writer};
use crate::base::lock;
use crate::base::statistics::{Moments, Sketches};
use crate::execute::Tiled;
use crate::plan::Plan;
use crate::{Outcome, Real, Result};

/// Where each cell's statistics go.
pub(super) enum Summariser<'a> {
    /// The block holds all the paths of these groups.
    Whole(&'a mut [Group]),
    /// It is part of one group.
    Streaming { sketches: &'a Sketches, moments: &'a mut Vec<Moments> },
}

/// A cell's values that have yet to be counted into its sketch.
struct PutOff {
    cell: usize,
    values: Vec<f64>,
}

pub(super) struct BlockKeeper<'a, 'b, T> {
    plan: &'a Plan<'a>,
    rows: Range<u64>,
    writer: Writer<'b, T>,
    summariser: Summariser<'a>,
    /// How many of the plan's summarised saves have been.
    summarised: usize,
    put_off: Vec<PutOff>,
    /// One quantity of all the block's paths.
    values: Vec<f64>,
    recorders: &'a [Recorder],
    /// The steps at which a glimpse is still due, last first.
    glimpsed: Vec<u64>,
}

impl<'a, 'b, T: Real> BlockKeeper<'a, 'b, T> {
    pub fn new(
        plan: &'a Plan<'a>,
        rows: Range<u64>,
        recorders: &'a [Recorder],
        store: Store<'b, T>,
        summariser: Summariser<'a>,
    ) -> Self {
        let mut glimpsed: Vec<u64> = recorders.iter().flat_map(|each| each.steps_for(&rows)).copied().collect();
        glimpsed.sort_unstable_by(|a, b| b.cmp(a));
        glimpsed.dedup();
        let writer = store.writer(plan);
        Self {
            plan,
            rows,
            writer,
            summariser,
            summarised: 0,
            put_off: Vec::new(),
            values: Vec::new(),
            recorders,
            glimpsed,
        }
    }

    pub fn needs_outcomes(&self) -> bool {
        self.writer.keeps_outcomes() || matches!(self.summariser, Summariser::Whole(_))
    }

    /// `outcomes` may be empty if all paths finished.
    pub fn finish(self, outcomes: &[Outcome]) -> Result<()> {
        if let Summariser::Streaming { sketches, .. } = self.summariser {
            for PutOff { cell, values } in &self.put_off {
                lock(sketches.own(*cell)).extend(values);
            }
        }
        self.writer.finish(outcomes)
    }

    /// The next save at which statistics are taken, if it comes before `end`. It then counts as done.
    fn take_summarised(&mut self, end: usize) -> Option<usize> {
        let save = self.plan.summarised_save(self.summarised).filter(|&save| save < end)?;
        self.summarised += 1;
        Some(save)
    }

    fn summarise(&mut self, quantity: usize, paths: &mut impl Tiled<T>) -> Result<()> {
        if let Summariser::Streaming { sketches, moments } = &mut self.summariser
            && let Some(found) = paths.summarise_in_place(quantity, sketches.own(moments.len()))?
        {
            moments.push(found);
            return Ok(());
        }
        self.values.clear();
        for slice in paths.view(self.rows.clone())?.quantity(quantity) {
            self.values.extend(slice.iter().map(|value| value.widen()));
        }
        self.add_cell();
        Ok(())
    }

    /// Takes the statistics of `self.values`.
    fn add_cell(&mut self) {
        match &mut self.summariser {
            Summariser::Whole(groups) => {
                for (group, own) in groups.iter_mut().zip(self.values.chunks_mut(self.plan.paths() as usize)) {
                    group.cells.push(own);
                }
            }
            Summariser::Streaming { sketches, moments } => {
                let cell = moments.len();
                // Threads that waited for a busy sketch would go through the cells in single file.
                match sketches.own(cell).try_lock() {
                    Ok(mut sketch) => sketch.extend(&self.values),
                    Err(_) => self.put_off.push(PutOff { cell, values: self.values.clone() }),
                }
                moments.push(Moments::of(&self.values));
            }
        }
    }

    /// Keeps as many saves from `first` on as the paths can go through at once, and returns how many.
    fn keep_trace(&mut self, first: usize, paths: &mut impl Tiled<T>) -> Result<usize> {
        let limit = self.glimpsed.last().map_or(self.plan.timeline.steps(), |step| step - 1);
        let Some(trace) = paths.trace(limit)? else { return Ok(0) };
        self.writer.write_trace(first, trace)?;
        while let Some(save) = self.take_summarised(first + trace.saves) {
            let Summariser::Whole([group]) = &mut self.summariser else { continue };
            for series in [&trace.states, &trace.observables] {
                series.at(save - first).iter().for_each(|value| group.cells.push(&mut [value.widen()]));
            }
        }
        Ok(trace.saves)
    }
}

impl<T: Real, E: Tiled<T>> Keeper<E> for BlockKeeper<'_, '_, T> {
    fn save(&mut self, save: usize, paths: &mut E) -> Result<usize> {
        if self.writer.keeps_values() {
            self.writer.write(save, paths.view(self.rows.clone())?)?;
        }
        if self.take_summarised(save + 1).is_some() {
            for quantity in 0..self.plan.problem.quantities() {
                self.summarise(quantity, paths)?;
            }
        }
        self.keep_trace(save + 1, paths)
    }

    fn next_glimpse(&self) -> Option<u64> {
        self.glimpsed.last().copied()
    }

    fn glimpse(&mut self, paths: &mut E) -> Result<()> {
        let Some(step) = self.glimpsed.pop() else { return Ok(()) };
        self.recorders.iter().try_for_each(|recorder| recorder.record(step, &self.rows, paths))
    }
}
