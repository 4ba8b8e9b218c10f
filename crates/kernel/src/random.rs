//! Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and the Box–Muller transform.
//!
//! The key is the seed and the counter is (path low, block, path high, stream). Each block gives four draws, so a
//! draw depends on nothing but its seed, stream, path and number.

use std::sync::OnceLock;

use crate::backend::{Backend, Target};
use crate::call::{Call, Workspace};
use crate::error::KernelError;
use crate::kernel::Kernel;
use crate::lane::{Lane, TapeBuilder};
use crate::math::laws::{normals, uniform};
use crate::real::Real;
use crate::row::{Row, TILE};
use crate::tape::{Primitive, Source, Tape};

/// How many draws each value of the counter gives.
pub const DRAWS_PER_BLOCK: usize = 4;
/// The most draws that one stream has for one path.
pub const MAX_DRAWS: u64 = (DRAWS_PER_BLOCK as u64) << 32;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const KEYS: usize = 2 * ROUNDS as usize;

/// The law of each draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// From 40 bits of radius and 24 of angle, so up to 7.5σ. f32 gets the same numbers to within its rounding.
    Normal,
    /// On (0, 1), from 32 bits (23 in f32).
    Uniform,
    /// Philox's own output, in the low 32 bits of each lane.
    Words,
}

/// Up to so many paths would leave much of a vector idle, so their blocks are made side by side.
const FEW_PATHS: usize = 12;

/// A compiled generator.
pub struct Random<T: Real> {
    distribution: Distribution,
    backend: Backend,
    kernel: Kernel<T>,
    /// Makes only the first two draws of a block.
    half: OnceLock<Option<Kernel<T>>>,
}

impl<T: Real> Random<T> {
    /// Compiles the generator. One serves all seeds, streams and threads.
    pub fn new(distribution: Distribution, backend: Backend) -> Result<Self, KernelError> {
        let kernel = Self::compile(distribution, backend, DRAWS_PER_BLOCK)?;
        Ok(Self { distribution, backend, kernel, half: OnceLock::new() })
    }

    fn compile(distribution: Distribution, backend: Backend, draws: usize) -> Result<Kernel<T>, KernelError> {
        Kernel::new(Target::new(backend, TILE as u64), |backend| Self::tape(distribution, backend, draws))
    }

    /// One block, as a C function. Its constants are [`Streams::keys`] and the stream's number, its columns the path's
    /// low and high words, and its state the block's number.
    pub fn source(distribution: Distribution, name: &str) -> String {
        crate::source::function(name, &Self::tape(distribution, Backend::Portable, DRAWS_PER_BLOCK))
    }

    fn tape(distribution: Distribution, backend: Backend, count: usize) -> Tape {
        let tape = TapeBuilder::new(T::PRECISION, backend);
        let block = tape.read(Source::State(0));
        let counter = [
            tape.read(Source::Column(0)),
            block,
            tape.read(Source::Column(1)),
            tape.read(Source::Constant(KEYS as u32)),
        ];
        let words = philox(counter, |index| tape.read(Source::Constant(index)));
        let draws = match distribution {
            Distribution::Normal => [normals(words[0], words[1]), normals(words[2], words[3])].concat(),
            Distribution::Uniform => words.map(uniform).to_vec(),
            Distribution::Words => words.to_vec(),
        };
        tape.finish(0, &[block.int_add(1u64)], &draws[..count])
    }

    /// Fills `draws` with each lane's stream from `first_block` on. Its length is whole blocks, or else 2.
    pub fn fill(&self, streams: &Streams<T>, first_block: u32, draws: &mut [Row<T>], workspace: &mut Workspace<T>) {
        let kernel = if streams.lanes <= FEW_PATHS {
            None
        } else if draws.len() == 2 {
            self.half.get_or_init(|| Self::compile(self.distribution, self.backend, 2).ok()).as_ref()
        } else {
            Some(&self.kernel)
        };
        let Some(kernel) = kernel else { return self.fill_abreast(streams, first_block, draws, workspace) };
        let iterations = draws.len().div_ceil(DRAWS_PER_BLOCK);
        let mut blocks = [Row::splat(T::from_lane_bits(first_block.into()))];
        kernel.run(Call { iterations, ..streams.call(&mut blocks, draws) }, workspace);
    }

    /// The same, with successive blocks of each path side by side in one row.
    fn fill_abreast(&self, streams: &Streams<T>, first_block: u32, draws: &mut [Row<T>], workspace: &mut Workspace<T>) {
        let paths = streams.lanes;
        let abreast = streams.abreast();
        // How many blocks each lane is ahead of the first. One path is common enough to be spared the divisions.
        let ahead: [u32; TILE] =
            std::array::from_fn(|lane| if paths == 1 { lane as u32 } else { lane as u32 / paths as u32 });
        let mut made = [Row::default(); DRAWS_PER_BLOCK];
        let mut first = first_block;
        for draws in draws.chunks_mut(DRAWS_PER_BLOCK * abreast) {
            let mut blocks = [Row(ahead.map(|ahead| T::from_lane_bits(first.wrapping_add(ahead).into())))];
            let lanes = draws.len().div_ceil(DRAWS_PER_BLOCK) * paths;
            self.kernel.run(Call { lanes, ..streams.call(&mut blocks, &mut made) }, workspace);
            for (k, row) in draws.iter_mut().enumerate() {
                match &made[k % DRAWS_PER_BLOCK][k / DRAWS_PER_BLOCK * paths..][..paths] {
                    &[only] => row[0] = only,
                    several => row[..paths].copy_from_slice(several),
                }
            }
            first = first.wrapping_add(abreast as u32);
        }
    }
}

/// The streams with one number, of the paths of one tile.
pub struct Streams<T> {
    /// Each round's key, then the streams' number.
    constants: [T; KEYS + 1],
    /// Their low and high words. A few paths are repeated along the row.
    paths: [Row<T>; 2],
    lanes: usize,
}

impl<T: Real> Streams<T> {
    /// The two words of each of Philox's round keys, as the bits of lanes.
    pub fn keys(&self) -> &[T] {
        &self.constants[..KEYS]
    }

    /// A call that makes one block for each path.
    fn call<'a>(&'a self, blocks: &'a mut [Row<T>], outputs: &'a mut [Row<T>]) -> Call<'a, T> {
        Call {
            lanes: self.lanes,
            constants: &self.constants,
            columns: &self.paths,
            states: blocks,
            outputs,
            ..Call::default()
        }
    }

    /// How many blocks one iteration makes for each path.
    fn abreast(&self) -> usize {
        if self.lanes > FEW_PATHS { 1 } else { TILE / self.lanes }
    }

    /// For up to [`TILE`] paths, given by their numbers.
    pub fn new(seed: u64, stream: u32, paths: &[u64]) -> Self {
        let mut streams = Self {
            constants: [T::from_lane_bits(stream.into()); KEYS + 1],
            paths: [Row::default(); 2],
            lanes: paths.len(),
        };
        for (index, key) in streams.constants[..KEYS].iter_mut().enumerate() {
            let round = index as u32 / 2;
            let half = index % 2;
            let word = ((seed >> (32 * half)) as u32).wrapping_add(round.wrapping_mul(KEY_INCREMENTS[half]));
            *key = T::from_lane_bits(word.into());
        }
        streams.move_to(paths);
        streams
    }

    /// Turns to other paths' streams.
    pub fn move_to(&mut self, paths: &[u64]) {
        self.lanes = paths.len().max(1);
        let filled = self.abreast() * self.lanes;
        for (half, row) in self.paths.iter_mut().enumerate() {
            for lanes in row[..filled].chunks_mut(self.lanes) {
                for (lane, path) in lanes.iter_mut().zip(paths) {
                    *lane = T::from_lane_bits(path >> (32 * half));
                }
            }
        }
    }
}

/// In 64-bit lanes the high half of each word is left dirty: the multiplications ignore it.
fn philox<'a>(counter: [Lane<'a>; 4], key: impl Fn(u32) -> Lane<'a>) -> [Lane<'a>; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
        let a_high = a.binary(Primitive::MulHigh, MULTIPLIERS[0]);
        let a_low = a.binary(Primitive::MulLow, MULTIPLIERS[0]);
        let c_high = c.binary(Primitive::MulHigh, MULTIPLIERS[1]);
        let c_low = c.binary(Primitive::MulLow, MULTIPLIERS[1]);
        [c_high ^ (b ^ key(2 * round)), c_low, a_high ^ (d ^ key(2 * round + 1)), a_low]
    })
}
