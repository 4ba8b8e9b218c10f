//! The vectors, registers and memory that generated code works with.

use crate::precision::Precision;
use crate::row::TILE;

/// AVX-512 or else AVX2, in one precision.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub avx512: bool,
    pub precision: Precision,
}

impl Machine {
    pub fn vector_bytes(self) -> usize {
        if self.avx512 { 64 } else { 32 }
    }

    pub fn row_bytes(self) -> usize {
        TILE * self.precision.bytes()
    }

    pub fn lanes(self) -> usize {
        self.vector_bytes() / self.precision.bytes()
    }

    /// The registers that hold values. The one after them is scratch.
    pub fn registers(self) -> usize {
        if self.avx512 { 31 } else { 15 }
    }
}

/// The memory that generated code can address. Its argument is an array of these pointers, in this order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Area {
    Literals,
    Constants,
    PerStep,
    Columns,
    States,
    Stream,
    Outputs,
    Spills,
}

pub(super) const AREAS: usize = Area::Spills as usize + 1;
