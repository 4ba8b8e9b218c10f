//! A tape compiled for one back end, and the memory that a call to it works on.

use crate::portable::Interpreter;
use crate::tape::{Shape, Tape};
use crate::{Backend, KernelError, Real, Row, TILE, Target};

/// One call: some iterations of a kernel's loop on one tile of paths.
pub struct Call<'a, T> {
    pub iterations: usize,
    /// How many lanes of each row matter. The others may be computed too.
    pub lanes: usize,
    pub constants: &'a [T],
    /// The values shared by all lanes, one group for each iteration.
    pub per_step: &'a [T],
    pub columns: &'a [Row<T>],
    /// Read before the first iteration and written after the last.
    pub states: &'a mut [Row<T>],
    /// One group of rows for each iteration.
    pub stream: &'a [Row<T>],
    /// One group of rows for each iteration.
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
    pub(crate) registers: Vec<Row<T>>,
    pub(crate) states: Vec<Row<T>>,
}

impl<T> Default for Workspace<T> {
    fn default() -> Self {
        Self { registers: Vec::new(), states: Vec::new() }
    }
}

impl<T: Real> Workspace<T> {
    pub(crate) fn registers(&mut self, count: usize) -> &mut [Row<T>] {
        if self.registers.len() < count {
            self.registers.resize(count, Row::default());
        }
        &mut self.registers[..count]
    }
}

pub(crate) enum Kernel<T> {
    #[cfg(target_arch = "x86_64")]
    Native(crate::x86::Function<T>),
    Portable(Interpreter<T>),
}

impl<T: Real> Kernel<T> {
    pub fn new(tape: &Tape, target: Target) -> Result<Self, KernelError> {
        match target.backend {
            Backend::Portable => Ok(Self::Portable(Interpreter::new(tape))),
            #[cfg(target_arch = "x86_64")]
            backend if backend.is_available() => Ok(Self::Native(crate::x86::Function::new(tape, target)?)),
            backend => Err(Backend::missing(backend.name())),
        }
    }

    /// # Panics
    /// If the call's memory is too small for the tape.
    pub fn run(&self, call: Call<T>, workspace: &mut Workspace<T>) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Native(function) => function.run(call, workspace),
            Self::Portable(interpreter) => interpreter.run(call, workspace),
        }
    }
}
