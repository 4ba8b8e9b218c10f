//! Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and the Box–Muller transform.
//!
//! The key is the seed and the counter is (path low, block, path high, stream). Each block gives four draws, so a
//! draw depends on nothing but its seed, stream, path and number.

use std::f64::consts::LN_2;

use crate::kernel::Kernel;
use crate::lane::{Lane, TapeBuilder};
use crate::math::exponential::split_normal;
use crate::math::{coefficients, polynomial, two_to};
use crate::tape::{Primitive, Source};
use crate::{Call, KernelError, Precision, Real, Row, Target, Workspace};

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

/// A compiled generator.
pub struct Random<T: Real> {
    kernel: Kernel<T>,
}

impl<T: Real> Random<T> {
    pub fn new(distribution: Distribution, target: Target) -> Result<Self, KernelError> {
        let tape = TapeBuilder::new(T::PRECISION, target.backend);
        let block = tape.read(Source::State(0));
        let counter = [tape.read(Source::Column(0)), block, tape.read(Source::Column(1)), tape.read(Source::Constant(KEYS as u32))];
        let words = philox(counter, |index| tape.read(Source::Constant(index)));
        let draws = match distribution {
            Distribution::Normal => [normals(words[0], words[1]), normals(words[2], words[3])].concat(),
            Distribution::Uniform => words.map(uniform).to_vec(),
            Distribution::Words => words.to_vec(),
        };
        Ok(Self { kernel: Kernel::new(&tape.finish(0, &[block.int_add(1u64)], &draws), target)? })
    }

    /// Fills `draws` with whole blocks, starting at `first_block`. Lane `i` belongs to path `paths[i]`.
    pub fn fill(&self, seed: u64, stream: u32, paths: &[u64], first_block: u32, draws: &mut [Row<T>], workspace: &mut Workspace<T>) {
        let mut constants = [T::from_lane_bits(stream.into()); KEYS + 1];
        for (index, key) in constants[..KEYS].iter_mut().enumerate() {
            let (round, half) = (index as u32 / 2, index % 2);
            let word = ((seed >> (32 * half)) as u32).wrapping_add(round.wrapping_mul(KEY_INCREMENTS[half]));
            *key = T::from_lane_bits(word.into());
        }
        let mut columns = [Row::default(); 2];
        for (half, column) in columns.iter_mut().enumerate() {
            column.iter_mut().zip(paths).for_each(|(lane, path)| *lane = T::from_lane_bits(path >> (32 * half)));
        }
        let call = Call {
            iterations: draws.len() / DRAWS_PER_BLOCK,
            lanes: paths.len(),
            constants: &constants,
            columns: &columns,
            states: &mut [Row::splat(T::from_lane_bits(first_block.into()))],
            outputs: draws,
            ..Call::default()
        };
        self.kernel.run(call, workspace);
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

/// `bits * 2^exponent + offset`, for a whole number `bits` that fits in a float's fraction.
fn scaled(bits: Lane, exponent: i32, offset: f64) -> Lane {
    let leading_one = two_to(exponent + i32::from(bits.precision().fraction_bits()));
    (bits | leading_one) - (leading_one - offset)
}

fn uniform(word: Lane) -> Lane {
    let count = word.precision().pick(32, 23);
    scaled(field(word, 32 - count, count, 0), -i32::from(count), two_to(-i32::from(count) - 1))
}

/// The radius takes all of `first` and the low byte of `second`; the angle takes the rest.
fn normals<'a>(first: Lane<'a>, second: Lane<'a>) -> [Lane<'a>; 2] {
    let low_byte = field(second, 0, 8, 0);
    let (u, half_turns, sign) = match first.precision() {
        Precision::F64 => (
            scaled(field(first, 0, 32, 8) | low_byte, -40, two_to(-41)),
            scaled(field(second, 8, 23, 8), -31, -0.5),
            field(second, 31, 1, 63),
        ),
        // The second term keeps the digits of a tiny `u`, which are the tails.
        Precision::F32 => (
            scaled(first >> 9, -23, 0.0) + scaled(field(first, 0, 9, 8) | low_byte, -40, two_to(-41)),
            scaled(field(second, 8, 23, 0), -23, -0.5),
            field(second, 31, 1, 31),
        ),
    };
    let (exponent, f) = split_normal(u);
    let radius = f.mul_add(polynomial(f, &coefficients::NOISE_LOG), exponent * (-2.0 * LN_2)).sqrt() ^ sign;
    let square = half_turns * half_turns;
    [radius * polynomial(square, &coefficients::NOISE_COS), radius * (half_turns * polynomial(square, &coefficients::NOISE_SIN))]
}
