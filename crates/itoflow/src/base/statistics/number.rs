//! The arithmetic that statistics are written in. `f64` computes it, and a device's number prints it as C. So each
//! formula exists once, and has the same bits in both places.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

/// Sums run in this many interleaved parts on every machine, which fixes their rounding and lets them vectorise.
pub(crate) const PARTS: usize = 16;

/// An `f64`, or something that stands for one.
pub(crate) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The same for a `u64`.
    type Bits: Copy + BitAnd<u64, Output = Self::Bits> + BitOr<u64, Output = Self::Bits> + BitXor<Output = Self::Bits>;

    /// A constant that can be combined with this number.
    fn constant(self, value: f64) -> Self;
    /// `other` if it is less, and otherwise this.
    fn smaller(self, other: Self) -> Self;
    /// `other` if it is greater, and otherwise this.
    fn larger(self, other: Self) -> Self;
    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    /// The sign bit, in all 64 places.
    fn sign_mask(self) -> Self::Bits;
}

/// One or more finite values, in chunks of [`PARTS`] and then a shorter rest.
pub(crate) trait Values<N: Number> {
    fn count(&self) -> N;
    fn first(&self) -> N;
    /// A fold over the chunks for each place in a chunk. It may be `None` if there are no chunks.
    fn fold_chunks(&self, start: N, step: impl Fn(N, N) -> N) -> Option<[N; PARTS]>;
    fn fold_rest(&self, start: N, step: impl Fn(N, N) -> N) -> N;
}

// All of this is inlined, so that it is compiled for the vector instructions of its caller.
impl Number for f64 {
    type Bits = u64;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        f64::to_bits(self)
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        f64::from_bits(bits)
    }

    #[inline(always)]
    fn sign_mask(self) -> u64 {
        (f64::to_bits(self) as i64 >> 63) as u64
    }
}

impl Values<f64> for [f64] {
    #[inline(always)]
    fn count(&self) -> f64 {
        self.len() as f64
    }

    #[inline(always)]
    fn first(&self) -> f64 {
        self[0]
    }

    #[inline(always)]
    fn fold_chunks(&self, start: f64, step: impl Fn(f64, f64) -> f64) -> Option<[f64; PARTS]> {
        let (chunks, _) = self.as_chunks::<PARTS>();
        if chunks.is_empty() {
            return None;
        }
        let mut parts = [start; PARTS];
        for chunk in chunks {
            for k in 0..PARTS {
                parts[k] = step(parts[k], chunk[k]);
            }
        }
        Some(parts)
    }

    #[inline(always)]
    fn fold_rest(&self, start: f64, step: impl Fn(f64, f64) -> f64) -> f64 {
        let (_, rest) = self.as_chunks::<PARTS>();
        rest.iter().fold(start, |total, &value| step(total, value))
    }
}
