//! The x86-64 JIT, for AVX-512 and AVX2.
//!
//! [`select`] picks instructions for a few interleaved vectors of paths, [`schedule`] orders them, [`allocate`] gives
//! them registers and [`assembler`] encodes them. This file runs the result.

mod allocate;
mod assembler;
mod machine;
mod opcodes;
mod schedule;
mod select;

use memmap2::Mmap;

use self::machine::{AREAS, Machine};
use crate::backend::{Backend, Target};
use crate::call::{Call, Workspace};
use crate::error::KernelError;
use crate::executable;
use crate::real::Real;
use crate::row::Row;
use crate::tape::{Shape, Tape};

/// A tape as machine code.
pub(crate) struct Function<T> {
    code: Mmap,
    literals: Vec<T>,
    shape: Shape,
    /// How many lanes one run of the code covers. It divides a row.
    lanes: usize,
    spill_rows: usize,
}

impl<T: Real> Function<T> {
    pub fn new(tape: &Tape, target: Target) -> Result<Self, KernelError> {
        assert!(target.backend.suits_processor() && tape.precision == T::PRECISION);
        let machine = Machine { avx512: target.backend == Backend::Avx512, precision: tape.precision };
        let single = select::select(tape, machine, select::Layout { copies: 1, abreast: 1 });
        let layout = schedule::layout(&single, machine, target.lanes);
        let code = if layout.copies == 1 { single } else { select::select(tape, machine, layout) };
        let order = schedule::schedule(&code, machine);
        let failed = |error: &dyn std::error::Error| KernelError::Codegen(error.to_string());
        let output = allocate::generate(&code, &order, tape.shape, machine).map_err(|error| failed(&error))?;
        Ok(Self {
            code: executable::load(&output.bytes).map_err(|error| failed(&error))?,
            literals: output.literals.into_iter().map(T::from_lane_bits).collect(),
            shape: tape.shape,
            lanes: layout.copies * machine.lanes(),
            spill_rows: output.spill_bytes.div_ceil(size_of::<Row<T>>()),
        })
    }

    #[allow(unsafe_code)]
    pub fn run(&self, call: Call<T>, workspace: &mut Workspace<T>) {
        assert!(call.fits(self.shape), "the call's memory is too small for the kernel");
        if call.iterations == 0 {
            return;
        }
        type Entry<T> = unsafe extern "sysv64" fn(areas: *const [*const T; AREAS], iterations: usize);
        // SAFETY: the mapping is executable and starts with a function that follows this convention.
        let entry: Entry<T> = unsafe { std::mem::transmute(self.code.as_ptr()) };
        let spills = workspace.registers(self.spill_rows).as_mut_ptr();
        let states = call.states.as_mut_ptr();
        let outputs = call.outputs.as_mut_ptr();
        for first in (0..call.lanes).step_by(self.lanes) {
            let lanes = |rows: *const Row<T>| rows.cast::<T>().wrapping_add(first);
            let areas = [
                self.literals.as_ptr(),
                call.constants.as_ptr(),
                call.per_step.as_ptr(),
                lanes(call.columns.as_ptr()),
                lanes(states),
                lanes(call.stream.as_ptr()),
                lanes(outputs),
                spills.cast(),
            ];
            // SAFETY: `new` checked that the processor has the instructions. The code touches only the rows counted
            // in `shape`, which `fits` checked, in lanes `first..first + self.lanes`, which are inside a row. It
            // writes only to states, outputs and spills, whose pointers come from exclusive borrows.
            unsafe { entry(&areas, call.iterations) };
        }
    }
}
