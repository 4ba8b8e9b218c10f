//! Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and the Box–Muller transform.
//!
//! The key is the seed and the counter is (path low, block, path high, stream). Each block gives four draws, so a
//! draw depends on nothing but its seed, stream, path and number.

use std::sync::OnceLock;

use crate::kernel::Kernel;
use crate::lane::{Lane, TapeBuilder};
use crate::math::exponential::{exponent, fraction};
use crate::math::{coefficients, polynomial, two_to};
use crate::tape::{Primitive, Source, Tape};
use crate::{Backend, Call, KernelError, Precision, Real, Row, TILE, Target, Workspace};

pub const DRAWS_PER_BLOCK: usize = 4;
/// The most draws that one stream has for one path.
pub const MAX_DRAWS: u64 = (DRAWS_PER_BLOCK as u64) << 32;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const KEYS: usize = 2 * ROUNDS as usize;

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
    pub fn new(distribution: Distribution, backend: Backend) -> Result<Self, KernelError> {
        let kernel = Self::compile(distribution, backend, DRAWS_PER_BLOCK)?;
        Ok(Self { distribution, backend, kernel, half: OnceLock::new() })
    }

    fn compile(distribution: Distribution, backend: Backend, draws: usize) -> Result<Kernel<T>, KernelError> {
        Kernel::new(&Self::tape(distribution, backend, draws), Target::new(backend, TILE as u64))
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
        let mut run = |kernel: &Kernel<T>, iterations, lanes, blocks: Row<T>, outputs: &mut [Row<T>]| {
            let (constants, columns, states) = (&streams.constants, &streams.paths, &mut [blocks]);
            kernel.run(Call { iterations, lanes, constants, columns, states, outputs, ..Call::default() }, workspace);
        };
        let (paths, block) = (streams.lanes, |number: u32| T::from_lane_bits(number.into()));
        if paths > FEW_PATHS {
            let half = || self.half.get_or_init(|| Self::compile(self.distribution, self.backend, 2).ok()).as_ref();
            if let Some(kernel) = if draws.len() == 2 { half() } else { Some(&self.kernel) } {
                return run(
                    kernel,
                    draws.len().div_ceil(DRAWS_PER_BLOCK),
                    paths,
                    Row::splat(block(first_block)),
                    draws,
                );
            }
        }
        let (abreast, mut made) = (streams.abreast(), [Row::default(); DRAWS_PER_BLOCK]);
        let ahead: [u32; TILE] =
            std::array::from_fn(|lane| if paths == 1 { lane as u32 } else { lane as u32 / paths as u32 });
        for (draws, first) in
            draws.chunks_mut(DRAWS_PER_BLOCK * abreast).zip((u64::from(first_block)..).step_by(abreast))
        {
            let blocks = Row(ahead.map(|ahead| block((first as u32).wrapping_add(ahead))));
            run(&self.kernel, 1, draws.len().div_ceil(DRAWS_PER_BLOCK) * paths, blocks, &mut made);
            for (k, row) in draws.iter_mut().enumerate() {
                match &made[k % DRAWS_PER_BLOCK][k / DRAWS_PER_BLOCK * paths..][..paths] {
                    &[only] => row[0] = only,
                    several => row[..paths].copy_from_slice(several),
                }
            }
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
    pub fn keys(&self) -> &[T] {
        &self.constants[..KEYS]
    }

    /// How many blocks one iteration makes for each path.
    fn abreast(&self) -> usize {
        if self.lanes > FEW_PATHS { 1 } else { TILE / self.lanes }
    }

    pub fn new(seed: u64, stream: u32, paths: &[u64]) -> Self {
        let mut streams = Self {
            constants: [T::from_lane_bits(stream.into()); KEYS + 1],
            paths: [Row::default(); 2],
            lanes: paths.len(),
        };
        for (index, key) in streams.constants[..KEYS].iter_mut().enumerate() {
            let (round, half) = (index as u32 / 2, index % 2);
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
                lanes.iter_mut().zip(paths).for_each(|(lane, path)| *lane = T::from_lane_bits(path >> (32 * half)));
            }
        }
    }
}

/// In 64-bit lanes the high half of each word is left dirty: the multiplications ignore it.
fn philox<'a>(counter: [Lane<'a>; 4], key: impl Fn(u32) -> Lane<'a>) -> [Lane<'a>; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
        let product = |word: Lane<'a>, by| (word.binary(Primitive::MulHigh, by), word.binary(Primitive::MulLow, by));
        let (first, second) = (product(a, MULTIPLIERS[0]), product(c, MULTIPLIERS[1]));
        [second.0 ^ (b ^ key(2 * round)), second.1, first.0 ^ (d ^ key(2 * round + 1)), first.1]
    })
}

/// Bits `from..from + count` of `word`, moved to start at bit `to` of an otherwise empty lane.
fn field(word: Lane, from: u8, count: u8, to: u8) -> Lane {
    let moved = match to.cmp(&from) {
        std::cmp::Ordering::Less => word >> (from - to),
        std::cmp::Ordering::Equal => word,
        std::cmp::Ordering::Greater => word << (to - from),
    };
    moved & (((1u64 << count) - 1) << to)
}

/// `(bits | more) * 2^exponent + offset`, for a whole number that fits in a float's fraction.
fn scaled<'a>(bits: Lane<'a>, more: Option<Lane<'a>>, exponent: i32, offset: f64) -> Lane<'a> {
    let leading_one = two_to(exponent + i32::from(bits.precision().fraction_bits()));
    more.into_iter().fold(bits | leading_one, |bits, more| bits | more) - (leading_one - offset)
}

fn uniform(word: Lane) -> Lane {
    let count = word.precision().pick(32, 23);
    scaled(field(word, 32 - count, count, 0), None, -i32::from(count), two_to(-i32::from(count) - 1))
}

/// An f64 square root to 1e-8. The exact one would keep the divider busy for longer than all of Philox takes.
fn rough_sqrt(x: Lane) -> Lane {
    // Halving and negating the bits estimates 1/√x, such that x times its square lies between ¾ and 27/32.
    let inverse = x.with(0x5FE4_0000_0000_0000u64).int_sub(x >> 1);
    let root = x * inverse;
    root * polynomial(root * inverse, &coefficients::NOISE_ROOT)
}

/// The radius takes all of `first` and the low byte of `second`; the angle takes the rest.
fn normals<'a>(first: Lane<'a>, second: Lane<'a>) -> [Lane<'a>; 2] {
    let (twice_u, half_turns, sign) = match first.precision() {
        Precision::F64 => (
            scaled(field(first, 0, 32, 8), Some(field(second, 0, 8, 0)), -39, two_to(-40)),
            scaled(field(second, 8, 23, 8), None, -31, -0.5),
            field(second, 31, 1, 63),
        ),
        // The second term keeps the digits of a tiny `u`, which are the tails.
        Precision::F32 => (
            scaled(first >> 9, None, -22, 0.0)
                + scaled(field(first, 0, 9, 8), Some(field(second, 0, 8, 0)), -39, two_to(-40)),
            scaled(field(second, 8, 23, 0), None, -23, -0.5),
            field(second, 31, 1, 31),
        ),
    };
    // u = 2^e (1 + f) with -½ ≤ f < 0. The factor √(2 ln 2) that the radius lacks is in the other two polynomials.
    let f = (fraction(twice_u) | 0.5) - 1.0;
    let minus_log = f.mul_sub(polynomial(f, &coefficients::NOISE_LOG), exponent(twice_u));
    // In f32, u can round up to 1.
    let radius = first.precision().pick(rough_sqrt(minus_log), minus_log.abs().sqrt()) ^ sign;
    let square = half_turns * half_turns;
    [
        radius * polynomial(square, &coefficients::NOISE_COS),
        radius * (half_turns * polynomial(square, &coefficients::NOISE_SIN)),
    ]
}
