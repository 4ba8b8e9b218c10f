//! The engine's counter-based random numbers, as arrays. A number depends only on its seed, stream, row and column.

use std::ops::Range;
use std::sync::OnceLock;

use itoflow_kernel::{DRAWS_PER_BLOCK, Distribution, KernelError, Random, Row, Streams, TILE, Workspace};
use ndarray::Array2;

use crate::{Backend, Result};

/// Streams with different numbers are independent. itoflow keeps those below 256 and from 2³¹ on for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub u32);

impl Stream {
    /// With `m` noises, step `k` takes columns `k m` to `k m + m - 1`.
    pub const BROWNIAN: Self = Self(0);
    /// One column for each state with a normal start, in the order of the states.
    pub const START_NORMALS: Self = Self(1);
    /// Likewise for uniform starts.
    pub const START_UNIFORMS: Self = Self(2);
    pub(crate) const SAMPLE_NORMALS: Self = Self(3);
    pub(crate) const SAMPLE_UNIFORMS: Self = Self(4);
    pub(crate) const RANDOM_MIXTURE: Self = Self(5);
    pub(crate) const AREAS: Self = Self(6);
    pub(crate) const BARRIERS: Self = Self(7);
    pub(crate) const PROBES: Self = Self(8);

    /// What is added to a stream's number for a later round of a step that is cut short.
    pub(crate) fn round_offset(round: u32) -> u32 {
        1 << 31 | round << 8
    }

    /// Standard normals.
    pub fn normals(self, seed: u64, rows: Range<u64>, columns: usize) -> Result<Array2<f64>> {
        self.draw(Distribution::Normal, seed, rows, 0..columns)
    }

    /// Those of one step, when each step takes so many columns in turn.
    pub fn step_normals(self, seed: u64, rows: Range<u64>, step: usize, columns: usize) -> Result<Array2<f64>> {
        self.draw(Distribution::Normal, seed, rows, step * columns..(step + 1) * columns)
    }

    /// Uniform on (0, 1).
    pub fn uniforms(self, seed: u64, rows: Range<u64>, columns: usize) -> Result<Array2<f64>> {
        self.draw(Distribution::Uniform, seed, rows, 0..columns)
    }

    fn draw(self, kind: Distribution, seed: u64, rows: Range<u64>, columns: Range<usize>) -> Result<Array2<f64>> {
        let generator = generator(kind)?;
        let width = columns.len();
        let first_block = columns.start / DRAWS_PER_BLOCK;
        let mut values = crate::base::memory::zeros::<f64, _>([(rows.end - rows.start) as usize, width])?;
        let skipped = columns.start % DRAWS_PER_BLOCK;
        let mut draws = vec![Row::default(); (skipped + width).next_multiple_of(DRAWS_PER_BLOCK)];
        let mut workspace = Workspace::default();
        let tiles = values.as_slice_mut().unwrap_or_default().chunks_mut(TILE * width.max(1));
        for (tile, first) in tiles.zip(rows.step_by(TILE)) {
            let paths: [u64; TILE] = std::array::from_fn(|lane| first + lane as u64);
            let streams = Streams::new(seed, self.0, &paths[..tile.len() / width]);
            generator.fill(&streams, first_block as u32, &mut draws, &mut workspace);
            for (lane, row) in tile.chunks_mut(width).enumerate() {
                row.iter_mut().zip(&draws[skipped..]).for_each(|(cell, draw)| *cell = draw[lane]);
            }
        }
        Ok(values)
    }
}

/// The one that all of this process shares.
pub(crate) fn generator(kind: Distribution) -> Result<&'static Random<f64>> {
    static NORMALS: OnceLock<Result<Random<f64>, KernelError>> = OnceLock::new();
    static UNIFORMS: OnceLock<Result<Random<f64>, KernelError>> = OnceLock::new();
    let kept = if kind == Distribution::Normal { &NORMALS } else { &UNIFORMS };
    Ok(kept.get_or_init(|| Random::new(kind, Backend::from_environment()?)).as_ref().map_err(Clone::clone)?)
}
