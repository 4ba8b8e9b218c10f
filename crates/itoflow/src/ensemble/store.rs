//! Where each path's saved values go.

use std::ops::Range;

use ndarray::{ArrayViewMut3, Axis};

use crate::engine::{Block, Trace};
use crate::files::Spool;
use crate::plan::Plan;
use crate::{Outcome, Real, Result};

/// Each pair is for the states and for the observables.
pub(crate) enum Store<'a, T> {
    Nowhere,
    /// The part of the arrays that belongs to the rows at hand.
    Memory([ArrayViewMut3<'a, T>; 2], &'a mut [Outcome]),
    Files([Option<&'a Spool>; 2]),
}

impl<'a, T: Real> Store<'a, T> {
    /// The stores for the first so many rows and for the rest.
    pub fn split(self, rows: u64) -> (Self, Self) {
        match self {
            Self::Nowhere => (Self::Nowhere, Self::Nowhere),
            Self::Files(spools) => (Self::Files(spools), Self::Files(spools)),
            Self::Memory(arrays, outcomes) => {
                let outcomes = outcomes.split_at_mut(rows as usize);
                let [states, observables] = arrays.map(|array| array.split_at(Axis(1), rows as usize));
                (
                    Self::Memory([states.0, observables.0], outcomes.0),
                    Self::Memory([states.1, observables.1], outcomes.1),
                )
            }
        }
    }

    pub fn writer(self, plan: &Plan<T>) -> Writer<'a, T> {
        let quantities = [0..plan.states(), plan.states()..plan.quantities()];
        Writer { store: self, quantities, rows: plan.rows(), pending: [(0, Vec::new()), (0, Vec::new())] }
    }
}

/// Takes one block's values, save by save.
pub(crate) struct Writer<'a, T> {
    store: Store<'a, T>,
    quantities: [Range<usize>; 2],
    rows: u64,
    /// Values for a file and their position in it. When a block has all the paths, its saves join into large writes.
    pending: [(u64, Vec<T>); 2],
}

const LARGE_WRITE: usize = 1 << 16;

impl<T: Real> Writer<'_, T> {
    pub fn write(&mut self, save: usize, block: &Block<T>) -> Result<()> {
        (0..2).try_for_each(|part| {
            let quantities = self.quantities[part].clone();
            self.put(part, save..save + 1, block.rows.clone(), |out| block.copy_out(quantities, out))
        })
    }

    /// Several saves of a run's only path.
    pub fn write_trace(&mut self, saves: Range<usize>, trace: &Trace<T>) -> Result<()> {
        (0..2).try_for_each(|part| self.put(part, saves.clone(), 0..1, |out| out.copy_from_slice(&trace.values[part])))
    }

    /// There is one save, or else the rows are all there are.
    fn put(&mut self, part: usize, saves: Range<usize>, rows: Range<u64>, fill: impl FnOnce(&mut [T])) -> Result<()> {
        let width = self.quantities[part].len();
        match &mut self.store {
            Store::Memory(arrays, _) if width > 0 => {
                let values = arrays[part].slice_axis_mut(Axis(0), saves.into()).into_slice();
                fill(values.expect("whole rows of one time are contiguous"));
            }
            Store::Files(spools) if width > 0 => {
                let (Some(spool), (start, values)) = (spools[part], &mut self.pending[part]) else { return Ok(()) };
                let position = (saves.start as u64 * self.rows + rows.start) * width as u64;
                if position != *start + values.len() as u64 || values.len() >= LARGE_WRITE {
                    spool.write(*start, values)?;
                    values.clear();
                    *start = position;
                }
                let filled = values.len();
                values.resize(filled + saves.len() * (rows.end - rows.start) as usize * width, T::zero());
                fill(&mut values[filled..]);
            }
            _ => {}
        }
        Ok(())
    }

    /// `outcomes` may be empty if all paths finished.
    pub fn finish(self, outcomes: &[Outcome]) -> Result<()> {
        let spools = match self.store {
            Store::Files(spools) => spools,
            Store::Nowhere => [None; 2],
            Store::Memory(_, kept) => {
                kept[..outcomes.len()].copy_from_slice(outcomes);
                [None; 2]
            }
        };
        spools
            .iter()
            .zip(&self.pending)
            .try_for_each(|(spool, (start, values))| spool.map_or(Ok(()), |spool| spool.write(*start, values)))
    }
}
