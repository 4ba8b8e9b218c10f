//! The two floating-point types, and the rows of lanes that kernels read and write.

use std::fmt::{Debug, Display};
use std::ops::{Deref, DerefMut};

use crate::KernelError;

/// The number of paths in a [`Row`].
pub const TILE: usize = 64;

/// One value for each path of a tile, aligned for the widest vector.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Row<T>(pub [T; TILE]);

// SAFETY: a row is an array of floats whose size is a multiple of its alignment, so it has no padding.
#[allow(unsafe_code)]
unsafe impl<T: Real> bytemuck::Pod for Row<T> {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl<T: Real> bytemuck::Zeroable for Row<T> {}

impl<T: Copy> Row<T> {
    pub fn splat(value: T) -> Self {
        Self([value; TILE])
    }
}

impl<T: Real> Default for Row<T> {
    fn default() -> Self {
        Self::splat(T::zero())
    }
}

impl<T> Deref for Row<T> {
    type Target = [T; TILE];
    fn deref(&self) -> &[T; TILE] {
        &self.0
    }
}

impl<T> DerefMut for Row<T> {
    fn deref_mut(&mut self) -> &mut [T; TILE] {
        &mut self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F64,
    F32,
}

impl Precision {
    pub(crate) fn pick<V>(self, double: V, single: V) -> V {
        match self {
            Self::F64 => double,
            Self::F32 => single,
        }
    }

    pub fn name(self) -> &'static str {
        self.pick("f64", "f32")
    }

    pub fn bytes(self) -> usize {
        self.pick(8, 4)
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        self.pick(f64::EPSILON, f32::EPSILON.into())
    }

    /// How many halvings take an interval down to that.
    pub fn bisections(self) -> usize {
        self.fraction_bits().into()
    }

    /// The nearest number of this precision.
    pub fn round(self, value: f64) -> f64 {
        self.pick(value, f64::from(value as f32))
    }

    /// The stored bits of the significand, without the leading one.
    pub(crate) fn fraction_bits(self) -> u8 {
        self.pick(52, 23)
    }

    pub(crate) fn exponent_bias(self) -> f64 {
        self.pick(1023.0, 127.0)
    }

    pub(crate) fn bits_of(self, value: f64) -> u64 {
        self.pick(value.to_bits(), (value as f32).to_bits().into())
    }
}

/// `f64` or `f32`.
pub trait Real:
    num_traits::Float + num_traits::NumAssign + bytemuck::Pod + Debug + Display + Send + Sync + crate::portable::Interpret
{
    const PRECISION: Precision;

    /// The nearest value.
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;

    /// The nearest value, unless the number is too large or too small for this type.
    fn checked(value: f64) -> Result<Self, KernelError> {
        let narrowed = Self::narrow(value);
        if value.is_normal() && !narrowed.is_normal() { Err(KernelError::OutOfRange(value)) } else { Ok(narrowed) }
    }

    /// The lane that holds these bits, which is how integers travel.
    fn from_lane_bits(bits: u64) -> Self;
}

macro_rules! real {
    ($float:ty, $precision:ident) => {
        impl Real for $float {
            const PRECISION: Precision = Precision::$precision;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_lane_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }
        }
    };
}
real!(f64, F64);
real!(f32, F32);
