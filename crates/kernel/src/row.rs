//! The rows of lanes that kernels read and write.

use std::ops::{Deref, DerefMut};

/// What a lane holds. Only this crate can name it, so it is always `f64` or `f32`.
pub trait Scalar: num_traits::Float + bytemuck::Pod {}

impl Scalar for f64 {}
impl Scalar for f32 {}

/// The number of paths in a [`Row`].
pub const TILE: usize = 64;

/// One value for each path of a tile, aligned for the widest vector.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Row<T>(pub [T; TILE]);

// SAFETY: a row is an array of floats whose size is a multiple of its alignment, so it has no padding.
#[allow(unsafe_code)]
unsafe impl<T: Scalar> bytemuck::Pod for Row<T> {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl<T: Scalar> bytemuck::Zeroable for Row<T> {}

impl<T: Copy> Row<T> {
    /// The same value in every lane.
    pub fn splat(value: T) -> Self {
        Self([value; TILE])
    }
}

impl<T: Scalar> Default for Row<T> {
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
