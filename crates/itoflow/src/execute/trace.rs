//! One path that is saved at nearly every step. Leaving the kernel for each save would cost ten times the step, so a
//! second kernel writes out the states as it goes.

use itoflow_kernel::{Call, Row};

use super::engine::Ready;
use super::host::{Host, HostMemory};
use crate::base::grid::instant;
use crate::compile::Task;
use crate::{Real, Result};

/// A path's values at some consecutive saves.
pub(crate) struct Trace<T> {
    pub saves: usize,
    pub states: Series<T>,
    pub observables: Series<T>,
}

impl<T> Default for Trace<T> {
    fn default() -> Self {
        Self { saves: 0, states: Series::default(), observables: Series::default() }
    }
}

pub(crate) struct Series<T> {
    /// Save by save.
    pub values: Vec<T>,
    /// As the kernel wrote them, step by step, in the first lane.
    rows: Vec<Row<T>>,
    width: usize,
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self { values: Vec::new(), rows: Vec::new(), width: 0 }
    }
}

impl<T: Real> Series<T> {
    /// The values at one of the trace's saves.
    pub fn at(&self, save: usize) -> &[T] {
        &self.values[save * self.width..][..self.width]
    }

    fn make_room(&mut self, steps: usize, width: usize) {
        self.width = width;
        self.rows.resize(steps * width, Row::default());
    }

    /// Keeps the last step of each stride, and returns whether all those values are finite.
    fn pick(&mut self, stride: usize) -> bool {
        self.values.clear();
        for steps in self.rows.chunks((stride * self.width).max(1)) {
            self.values.extend(steps[steps.len() - self.width..].iter().map(|row| row[0]));
        }
        self.values.iter().all(|value| value.is_finite())
    }
}

impl<T: Real> Host<'_, T> {
    /// Takes a block that stands at a save through the next few, but not past the step `limit`. Returns false, and
    /// leaves it to the ordinary steps, if the run is not one to trace or if a value would not be finite.
    pub(super) fn take_trace(&mut self, limit: u64) -> Result<bool> {
        let engine = self.engine;
        let Some(step) = engine.program(Task::TracedStep) else { return Ok(false) };
        let Some(stride) = engine.plan.traced_stride() else { return Ok(false) };
        let first = self.memory.block.step;
        let saves = engine.plan.traced_steps().min(limit.saturating_sub(first)) / stride;
        if saves == 0 || !self.memory.failures.0.is_empty() {
            return Ok(false);
        }
        let steps = saves * stride;
        let before = self.memory.block.tiles[0].values.clone();

        let mut trace = std::mem::take(&mut self.memory.trace);
        trace.saves = saves as usize;
        trace.states.make_room(steps as usize, engine.plan.problem.states());
        trace.observables.make_room(steps as usize, engine.plan.problem.observables());
        self.take_fixed_steps(step, first + steps, &mut trace.states.rows)?;
        if let Some(observe) = engine.program(Task::TracedObserve).filter(|_| trace.observables.width > 0) {
            self.observe_trace(observe, first, &mut trace)?;
        }
        let is_finite = trace.states.pick(stride as usize) && trace.observables.pick(stride as usize);
        self.memory.trace = trace;
        if !is_finite {
            self.memory.block.step = first;
            self.memory.block.tiles[0].values = before;
        }
        Ok(is_finite)
    }

    fn observe_trace(&mut self, observe: Ready<T>, first: u64, trace: &mut Trace<T>) -> Result<()> {
        let HostMemory { block, workspace, instant_table, .. } = self.memory;
        let grid = self.engine.plan.grid();
        let instants: Vec<_> = (first + 1..=block.step).map(|step| instant(grid.time(step))).collect();
        observe.program.per_step(&self.engine.inputs, &instants, instant_table);
        let call = Call {
            iterations: instants.len(),
            lanes: 1,
            constants: observe.constants,
            per_step: instant_table,
            columns: &block.tiles[0].parameters,
            states: &mut [],
            stream: &trace.states.rows,
            outputs: &mut trace.observables.rows,
        };
        Ok(observe.program.run(call, workspace)?)
    }
}
