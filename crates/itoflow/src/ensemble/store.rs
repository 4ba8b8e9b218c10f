//! Where each path's saved values go.

use std::ops::Range;

use ndarray::{Array3, ArrayViewMut3, Axis};

use crate::base::memory::zeros;
use crate::execute::block::Block;
use crate::execute::trace::Trace;
use crate::plan::Plan;
use crate::storage::Spool;
use crate::{Outcome, Real, Result};

/// So many values make one write to a file.
const LARGE_WRITE: usize = 1 << 16;

/// The saved values of some paths.
#[derive(Clone, Debug)]
pub struct Paths<T> {
    /// Of shape (times, paths, states). A path that has failed is NaN.
    pub states: Array3<T>,
    /// Of shape (times, paths, observables).
    pub observables: Array3<T>,
    /// One for each path.
    pub outcomes: Vec<Outcome>,
}

impl<T: Real> Paths<T> {
    /// Room for so many of a plan's rows.
    pub(crate) fn zeros(plan: &Plan, rows: usize) -> Result<Self> {
        let times = plan.timeline.saves();
        Ok(Self {
            states: zeros([times, rows, plan.problem.states()])?,
            observables: zeros([times, rows, plan.problem.observables()])?,
            outcomes: vec![Outcome::Finished; rows],
        })
    }

    pub(crate) fn store(&mut self) -> Store<'_, T> {
        Store::Memory {
            states: self.states.view_mut(),
            observables: self.observables.view_mut(),
            outcomes: &mut self.outcomes,
        }
    }
}

pub(crate) enum Store<'a, T> {
    Nowhere,
    /// The part of the arrays that belongs to the rows at hand.
    Memory {
        states: ArrayViewMut3<'a, T>,
        observables: ArrayViewMut3<'a, T>,
        outcomes: &'a mut [Outcome],
    },
    Files {
        states: Option<&'a Spool>,
        observables: Option<&'a Spool>,
    },
}

impl<'a, T: Real> Store<'a, T> {
    /// The stores for the first so many rows and for the rest.
    pub(super) fn split(self, rows: u64) -> (Self, Self) {
        match self {
            Self::Nowhere => (Self::Nowhere, Self::Nowhere),
            Self::Files { states, observables } => {
                (Self::Files { states, observables }, Self::Files { states, observables })
            }
            Self::Memory { states, observables, outcomes } => {
                let states = states.split_at(Axis(1), rows as usize);
                let observables = observables.split_at(Axis(1), rows as usize);
                let outcomes = outcomes.split_at_mut(rows as usize);
                (
                    Self::Memory { states: states.0, observables: observables.0, outcomes: outcomes.0 },
                    Self::Memory { states: states.1, observables: observables.1, outcomes: outcomes.1 },
                )
            }
        }
    }

    pub(super) fn writer(self, plan: &Plan) -> Writer<'a, T> {
        let file = |spool: Option<&'a Spool>| {
            spool.map(|spool| Target::File { spool, rows: plan.rows(), position: 0, pending: Vec::new() })
        };
        let (states, observables, outcomes) = match self {
            Self::Nowhere => (None, None, None),
            Self::Files { states, observables } => (file(states), file(observables), None),
            Self::Memory { states, observables, outcomes } => {
                (Some(Target::Memory(states)), Some(Target::Memory(observables)), Some(outcomes))
            }
        };
        let problem = &plan.problem;
        Writer {
            states: Sink { target: states, quantities: 0..problem.states() },
            observables: Sink { target: observables, quantities: problem.states()..problem.quantities() },
            outcomes,
        }
    }
}

/// Takes one block's values, save by save.
pub(super) struct Writer<'a, T> {
    states: Sink<'a, T>,
    observables: Sink<'a, T>,
    outcomes: Option<&'a mut [Outcome]>,
}

impl<T: Real> Writer<'_, T> {
    pub fn keeps_values(&self) -> bool {
        self.states.target.is_some()
    }

    pub fn keeps_outcomes(&self) -> bool {
        self.outcomes.is_some()
    }

    pub fn write(&mut self, save: usize, block: &Block<T>) -> Result<()> {
        for sink in [&mut self.states, &mut self.observables] {
            let quantities = sink.quantities.clone();
            sink.put(save..save + 1, block.rows.clone(), |out| block.copy_out(quantities, out))?;
        }
        Ok(())
    }

    /// Several saves of a run's only path.
    pub fn write_trace(&mut self, first: usize, trace: &Trace<T>) -> Result<()> {
        let saves = first..first + trace.saves;
        self.states.put(saves.clone(), 0..1, |out| out.copy_from_slice(&trace.states.values))?;
        self.observables.put(saves, 0..1, |out| out.copy_from_slice(&trace.observables.values))
    }

    /// `outcomes` may be empty if all paths finished.
    pub fn finish(self, outcomes: &[Outcome]) -> Result<()> {
        if let Some(kept) = self.outcomes {
            kept[..outcomes.len()].copy_from_slice(outcomes);
        }
        for sink in [self.states, self.observables] {
            if let Some(Target::File { spool, position, pending, .. }) = sink.target {
                spool.write(position, &pending)?;
            }
        }
        Ok(())
    }
}

/// Takes the states, or the observables.
struct Sink<'a, T> {
    target: Option<Target<'a, T>>,
    quantities: Range<usize>,
}

enum Target<'a, T> {
    Memory(ArrayViewMut3<'a, T>),
    /// When a block has all the `rows`, its saves join into large writes, which wait in `pending` for `position`.
    File {
        spool: &'a Spool,
        rows: u64,
        position: u64,
        pending: Vec<T>,
    },
}

impl<T: Real> Sink<'_, T> {
    /// There is one save, or else the rows are all there are.
    fn put(&mut self, saves: Range<usize>, own_rows: Range<u64>, fill: impl FnOnce(&mut [T])) -> Result<()> {
        let width = self.quantities.len();
        match self.target.as_mut().filter(|_| width > 0) {
            None => {}
            Some(Target::Memory(array)) => {
                let values = array.slice_axis_mut(Axis(0), saves.into()).into_slice();
                fill(values.expect("whole rows of one time are contiguous"));
            }
            Some(Target::File { spool, rows, position, pending }) => {
                let first = (saves.start as u64 * *rows + own_rows.start) * width as u64;
                if first != *position + pending.len() as u64 || pending.len() >= LARGE_WRITE {
                    spool.write(*position, pending)?;
                    pending.clear();
                    *position = first;
                }
                let filled = pending.len();
                pending.resize(filled + saves.len() * (own_rows.end - own_rows.start) as usize * width, T::zero());
                fill(&mut pending[filled..]);
            }
        }
        Ok(())
    }
}
