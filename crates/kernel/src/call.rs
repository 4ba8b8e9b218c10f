//! The memory that a call to a kernel works on.

use crate::row::{Row, Scalar, TILE};
use crate::tape::Shape;

/// One call: some iterations of a kernel's loop on one tile of paths.
pub struct Call<'a, T> {
    /// How often the loop runs, carrying the states along.
    pub iterations: usize,
    /// How many lanes of each row matter. The others may be computed too.
    pub lanes: usize,
    /// The values shared by all lanes and iterations.
    pub constants: &'a [T],
    /// The values shared by all lanes, one group for each iteration.
    pub per_step: &'a [T],
    /// The values that differ by lane but not by iteration.
    pub columns: &'a [Row<T>],
    /// Read before the first iteration and written after the last.
    pub states: &'a mut [Row<T>],
    /// One group of rows to read for each iteration.
    pub stream: &'a [Row<T>],
    /// One group of rows to write for each iteration.
    pub outputs: &'a mut [Row<T>],
}

impl<T> Default for Call<'_, T> {
    /// One iteration on a whole tile, with no memory.
    fn default() -> Self {
        Self {
            iterations: 1,
            lanes: TILE,
            constants: &[],
            per_step: &[],
            columns: &[],
            states: &mut [],
            stream: &[],
            outputs: &mut [],
        }
    }
}

impl<T> Call<'_, T> {
    /// Whether every access of a tape of this shape stays inside the call's memory.
    pub(crate) fn fits(&self, shape: Shape) -> bool {
        let holds =
            |length: usize, each: usize| each.checked_mul(self.iterations).is_some_and(|needed| needed <= length);
        self.lanes <= TILE
            && self.constants.len() >= shape.constants
            && self.columns.len() >= shape.columns
            && self.states.len() >= shape.states
            && holds(self.per_step.len(), shape.per_step)
            && holds(self.stream.len(), shape.stream)
            && holds(self.outputs.len(), shape.outputs)
    }
}

/// Scratch memory that one thread reuses from call to call.
pub struct Workspace<T> {
    /// The interpreter's rows, or the spills of machine code.
    pub(crate) registers: Vec<Row<T>>,
    /// A copy of the states, for a call that may have to be repeated.
    pub(crate) states: Vec<Row<T>>,
}

impl<T> Default for Workspace<T> {
    fn default() -> Self {
        Self { registers: Vec::new(), states: Vec::new() }
    }
}

impl<T: Scalar> Workspace<T> {
    pub(crate) fn registers(&mut self, count: usize) -> &mut [Row<T>] {
        if self.registers.len() < count {
            self.registers.resize(count, Row::default());
        }
        &mut self.registers[..count]
    }
}
