//! A run that the caller advances one step at a time.

use ndarray::Array2;

use crate::execute::Executor;
use crate::execute::engine::Engine;
use crate::execute::host::{Host, HostMemory};
use crate::{Real, Result, Simulation, require};

/// The most values that a stepper holds. It keeps all its paths in memory.
const MAX_VALUES: u64 = 1 << 30;

/// Takes the same steps as [`Simulation::solve`], with the same noise, on the calling thread.
pub struct Stepper<'a, T: Real> {
    engine: Engine<'a, T>,
    memory: HostMemory<T>,
}

impl<'a, T: Real> Simulation<'a, T> {
    /// Leaves the stepping to the caller.
    pub fn stepper(&self) -> Result<Stepper<'a, T>> {
        let draft = self.draft()?;
        require!(draft.plan.adaptive().is_none(), "a stepper needs fixed steps", "give `steps`, `dt` or `grid`");
        require!(self.machine.device.is_none(), "a stepper runs on the CPU", "leave out the device");
        let rows = draft.plan.rows();
        require!(
            rows.saturating_mul(draft.plan.problem.quantities() as u64 + 32) <= MAX_VALUES,
            "{rows} paths are too many to hold at once",
            "use `run`, which streams"
        );
        let engine = draft.settle()?.engine;
        let mut memory = HostMemory::new(&engine);
        Host::start(&engine, &mut memory, 0..rows)?;
        Ok(Stepper { engine, memory })
    }
}

impl<T: Real> Stepper<'_, T> {
    /// Takes the next step, or returns false if the grid has no more.
    pub fn step(&mut self) -> Result<bool> {
        let next = self.memory.block.step + 1;
        if next > self.engine.plan.timeline.steps() {
            return Ok(false);
        }
        Host::resume(&self.engine, &mut self.memory).advance(next)?;
        Ok(true)
    }

    /// The time that the paths have reached.
    pub fn time(&self) -> f64 {
        self.engine.plan.grid().time(self.memory.block.step)
    }

    /// Field evaluations so far, for each path.
    pub fn nfe(&self) -> u64 {
        self.engine.plan.scheme().evaluations(self.memory.block.step)
    }

    /// The current states, one row for each path.
    pub fn states(&self) -> Array2<T> {
        self.memory.block.states()
    }
}
