//! The two floating-point types that kernels compute in.

use std::fmt::{Debug, Display};

use crate::error::KernelError;
use crate::portable::Interpret;
use crate::precision::Precision;
use crate::row::Scalar;

/// `f64` or `f32`.
pub trait Real: Scalar + num_traits::NumAssign + Debug + Display + Send + Sync + Interpret {
    /// This type, as a value.
    const PRECISION: Precision;

    /// The nearest value.
    fn narrow(value: f64) -> Self;
    /// The same number, exactly.
    fn widen(self) -> f64;

    /// The nearest value, unless the number is too large or too small for this type.
    fn checked(value: f64) -> Result<Self, KernelError> {
        let narrowed = Self::narrow(value);
        if value.is_normal() && !narrowed.is_normal() { Err(KernelError::OutOfRange(value)) } else { Ok(narrowed) }
    }

    /// The lane that holds these bits, which is how integers travel.
    #[inline(always)]
    fn from_lane_bits(bits: u64) -> Self {
        Self::literal(bits)
    }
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
        }
    };
}
real!(f64, F64);
real!(f32, F32);
