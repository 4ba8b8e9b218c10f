//! A run that the caller advances one step at a time.

use ndarray::Array2;

use crate::engine::{Block, Engine};
use crate::plan::Plan;
use crate::require;
use crate::{Real, Result};

/// The most values that a stepper holds. It keeps all its paths in memory.
const MAX_VALUES: u64 = 1 << 30;

/// Takes the same steps as [`crate::Simulation::solve`], with the same noise, on the calling thread.
pub struct Stepper<'a, T: Real> {
    plan: Plan<'a, T>,
    engine: Engine<T>,
    block: Block<T>,
}

impl<'a, T: Real> Stepper<'a, T> {
    pub(crate) fn new(plan: Plan<'a, T>) -> Result<Self> {
        require!(plan.adaptive.is_none(), "a stepper needs fixed steps", "give `steps`, `dt` or `grid`");
        require!(plan.device.is_none(), "a stepper runs on the CPU", "leave out the device");
        let rows = plan.rows();
        require!(
            rows.saturating_mul(plan.quantities() as u64 + 32) <= MAX_VALUES,
            "{rows} paths are too many to hold at once",
            "use `run`, which streams"
        );
        let (engine, mut block) = (Engine::new(&plan)?, Block::default());
        engine.start(&plan, &mut block, 0..rows)?;
        Ok(Self { plan, engine, block })
    }

    /// Takes the next step, or returns false if the grid has no more.
    pub fn step(&mut self) -> Result<bool> {
        let next = self.block.step + 1;
        if next > self.plan.grid.steps() {
            return Ok(false);
        }
        self.engine.advance(&self.plan, &mut self.block, next).map(|()| true)
    }

    pub fn time(&self) -> f64 {
        self.plan.grid.time(self.block.step)
    }

    /// Field evaluations so far, for each path.
    pub fn nfe(&self) -> u64 {
        self.block.step * self.plan.method.evaluations_per_step()
    }

    /// The current states, one row for each path.
    pub fn states(&self) -> Array2<T> {
        self.block.states()
    }
}
