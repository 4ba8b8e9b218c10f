//! One path that is saved at nearly every step. Leaving the kernel for each save would cost ten times the step, so a
//! second kernel writes out the states as it goes.

use itoflow_kernel::{Call, Program, Row};

use super::graphs::{self, Layout};
use super::symbols::Symbols;
use super::{Block, Engine, instant};
use crate::grid::Saves;
use crate::plan::Plan;
use crate::{Real, Result};

/// So many rows, of which one lane is used, stay in the cache.
const ROWS: usize = 512;
const LONGEST_STRIDE: u64 = 16;

pub(super) struct Tracer<T: Real> {
    /// The step, with the same constants and bits, and the states as its outputs.
    step: Program<T>,
    /// The observables, of a stream of states.
    pub observe: Program<T>,
}

impl<T: Real> Tracer<T> {
    pub fn new(step: &Program<T>, symbols: &Symbols, layout: Layout) -> Result<Self> {
        let (graph, states) = (step.graph().clone(), step.next_states().to_vec());
        let step = Program::new(graph, states.clone(), states, symbols.key.draws.per_step(), symbols.key.target)?;
        Ok(Self { step, observe: graphs::observe_stream(symbols, layout)? })
    }
}

impl<T: Real> Plan<'_, T> {
    /// The steps between saves, if the run is one to trace.
    pub fn traced_stride(&self) -> Option<u64> {
        let is_plain = self.has_compiled_fixed_steps() && self.device.is_none() && !self.model.equations().can_stop();
        let suits = is_plain && self.rows() == 1 && self.saves.len() > ROWS;
        match self.saves {
            Saves::Every { stride, .. } if suits && stride <= LONGEST_STRIDE => {
                (stride as usize * self.quantities() <= ROWS).then_some(stride)
            }
            _ => None,
        }
    }
}

/// The states and the observables at some saves, time by time.
pub(crate) struct Trace<T> {
    pub values: [Vec<T>; 2],
    rows: [Vec<Row<T>>; 2],
}

impl<T> Default for Trace<T> {
    fn default() -> Self {
        Self { values: Default::default(), rows: Default::default() }
    }
}

impl<T: Real> Engine<T> {
    /// Takes a block that stands at a save through the next few, but not past the step `limit`, and returns how many.
    /// That is none if a value would not be finite, which is left to the ordinary steps.
    pub fn trace(&self, plan: &Plan<T>, block: &mut Block<T>, limit: u64, trace: &mut Trace<T>) -> Result<usize> {
        let Some(tracer) = &self.kernels.tracer else { return Ok(0) };
        let Some(stride) = plan.traced_stride() else { return Ok(0) };
        let (first, widths) = (block.step, [plan.states(), plan.quantities() - plan.states()]);
        let saves = ((ROWS / plan.quantities()) as u64).min(limit - first) / stride;
        let (steps, before) = ((saves * stride) as usize, block.tiles[0].values.clone());
        for (rows, width) in trace.rows.iter_mut().zip(widths) {
            rows.resize(steps * width, Row::default());
        }
        let [states, outputs] = &mut trace.rows;
        self.advance_compiled(&tracer.step, plan, block, first + steps as u64, states)?;
        if !outputs.is_empty() {
            let instants: Vec<_> = (first + 1..=block.step).map(|step| instant(plan.grid.time(step))).collect();
            tracer.observe.per_step(&self.parameters, &instants, &mut block.instant_table);
            let (constants, per_step, columns) =
                (&self.trace_constants, &block.instant_table, &block.tiles[0].parameters);
            let call = Call {
                iterations: steps,
                lanes: 1,
                constants,
                per_step,
                columns,
                stream: states,
                outputs,
                states: &mut [],
            };
            tracer.observe.run(call, &mut block.workspace)?;
        }
        for ((values, rows), width) in trace.values.iter_mut().zip(&trace.rows).zip(widths) {
            values.clear();
            for last in (1..=saves as usize).map(|save| save * stride as usize - 1).filter(|_| width > 0) {
                rows[last * width..][..width].iter().for_each(|row| values.push(row[0]));
            }
        }
        if trace.values.iter().all(|values| values.iter().all(|value| value.is_finite())) {
            return Ok(saves as usize);
        }
        (block.step, block.tiles[0].values) = (first, before);
        Ok(0)
    }
}
