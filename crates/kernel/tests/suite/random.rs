//! The generator against published vectors, a plain Box–Muller, and the normal law.

use std::f64::consts::{PI, SQRT_2};

use itoflow_kernel::{Backend, Distribution, Random, Real, Row, Streams, TILE, Workspace};

use crate::common::backends;

/// `count` draws from `first_block` on, for each path.
fn draw<T: Real>(
    backend: Backend,
    distribution: Distribution,
    streams: &Streams<T>,
    first_block: u32,
    count: usize,
) -> Vec<Row<T>> {
    let mut rows = vec![Row::default(); count];
    let random = Random::new(distribution, backend).unwrap();
    random.fill(streams, first_block, &mut rows, &mut Workspace::default());
    rows
}

struct KnownAnswer {
    counter: [u32; 4],
    key: [u32; 2],
    output: [u32; 4],
}

/// From the known-answer file of Random123 (D. E. Shaw Research).
const KNOWN_ANSWERS: [KnownAnswer; 3] = [
    KnownAnswer { counter: [0; 4], key: [0; 2], output: [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8] },
    KnownAnswer {
        counter: [u32::MAX; 4],
        key: [u32::MAX; 2],
        output: [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
    },
    KnownAnswer {
        counter: [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        key: [0xa4093822, 0x299f31d0],
        output: [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    },
];

impl KnownAnswer {
    /// The generator's words for this counter and key, when it makes them in this lane.
    fn words<T: Real>(&self, backend: Backend, lane: usize) -> [T; 4] {
        let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let [path_low, block, path_high, stream] = self.counter;
        let mut paths = [12345; TILE];
        paths[lane] = join(path_low, path_high);
        let streams = Streams::new(join(self.key[0], self.key[1]), stream, &paths);
        let rows = draw(backend, Distribution::Words, &streams, block, 4);
        std::array::from_fn(|k| rows[k][lane])
    }
}

#[test]
fn philox_matches_its_published_vectors_in_every_lane() {
    for backend in backends() {
        for known in KNOWN_ANSWERS {
            for lane in 0..TILE {
                let wide = known.words::<f64>(backend, lane).map(|word| word.to_bits() as u32);
                let narrow = known.words::<f32>(backend, lane).map(f32::to_bits);
                assert_eq!([wide, narrow], [known.output; 2], "{backend:?}");
            }
        }
    }
}

/// Two normal numbers from two words, by the standard library's functions.
fn box_muller(first: u32, second: u32) -> [f64; 2] {
    let u = (f64::from(first) * 256.0 + f64::from(second & 255) + 0.5) / 2f64.powi(40);
    let radius = (-2.0 * u.ln()).sqrt();
    let angle = PI * (f64::from(second >> 8) / 2f64.powi(23) - 0.5);
    [radius * angle.cos(), radius * angle.sin()]
}

#[test]
fn normals_and_uniforms_are_the_plain_transforms_of_the_words() {
    const DRAWS: usize = 8000;
    let paths: Vec<u64> = (0..64).collect();
    for backend in backends() {
        let wide = |distribution| draw::<f64>(backend, distribution, &Streams::new(5, 0, &paths), 0, DRAWS);
        let words = wide(Distribution::Words);
        let normals = wide(Distribution::Normal);
        let uniforms = wide(Distribution::Uniform);
        let narrow = draw::<f32>(backend, Distribution::Normal, &Streams::new(5, 0, &paths), 0, DRAWS);
        for pair in (0..DRAWS).step_by(2) {
            for lane in 0..TILE {
                let [first, second] = [0, 1].map(|k| words[pair + k][lane].to_bits() as u32);
                assert_eq!(uniforms[pair][lane], (f64::from(first) + 0.5) / 2f64.powi(32));
                let exact = box_muller(first, second);
                let radius = exact[0].hypot(exact[1]);
                for k in 0..2 {
                    let wide_error = (normals[pair + k][lane] - exact[k]).abs();
                    let narrow_error = (f64::from(narrow[pair + k][lane]) - exact[k]).abs();
                    assert!(wide_error <= 2e-8 * radius, "{backend:?}");
                    assert!(narrow_error <= 1e-6 * radius + 1e-7 / radius, "{backend:?}");
                }
            }
        }
    }
}

fn for_each_tile<T: Real>(tiles: u64, draws: usize, mut visit: impl FnMut(&[Row<T>])) {
    let random = Random::new(Distribution::Normal, Backend::from_environment().unwrap()).unwrap();
    let mut rows = vec![Row::default(); draws];
    let mut workspace = Workspace::default();
    for tile in 0..tiles {
        let paths: [u64; TILE] = std::array::from_fn(|lane| tile * TILE as u64 + lane as u64);
        random.fill(&Streams::new(11, 0, &paths), 0, &mut rows, &mut workspace);
        visit(&rows);
    }
}

/// The draw so many steps and paths on from the current one.
type Neighbour<'a> = &'a dyn Fn(usize, usize) -> f64;

/// A function of neighbouring draws whose mean and variance are known.
struct Statistic {
    name: &'static str,
    of: fn(Neighbour) -> f64,
    mean: f64,
    variance: f64,
}

const STATISTICS: [Statistic; 13] = [
    Statistic { name: "mean", of: |z| z(0, 0), mean: 0.0, variance: 1.0 },
    Statistic { name: "variance", of: |z| z(0, 0).powi(2), mean: 1.0, variance: 2.0 },
    Statistic { name: "skewness", of: |z| z(0, 0).powi(3), mean: 0.0, variance: 15.0 },
    Statistic { name: "kurtosis", of: |z| z(0, 0).powi(4), mean: 3.0, variance: 96.0 },
    Statistic { name: "sixth moment", of: |z| z(0, 0).powi(6), mean: 15.0, variance: 10170.0 },
    Statistic { name: "next component", of: |z| z(0, 0) * z(1, 0), mean: 0.0, variance: 1.0 },
    Statistic { name: "next pair", of: |z| z(0, 0) * z(2, 0), mean: 0.0, variance: 1.0 },
    Statistic { name: "third component", of: |z| z(0, 0) * z(3, 0), mean: 0.0, variance: 1.0 },
    Statistic { name: "next block", of: |z| z(0, 0) * z(4, 0), mean: 0.0, variance: 1.0 },
    Statistic { name: "next path", of: |z| z(0, 0) * z(0, 1), mean: 0.0, variance: 1.0 },
    Statistic { name: "next path and step", of: |z| z(0, 1) * z(4, 0), mean: 0.0, variance: 1.0 },
    Statistic {
        name: "squares of neighbouring components",
        of: |z| (z(0, 0).powi(2) - 1.0) * (z(1, 0).powi(2) - 1.0),
        mean: 0.0,
        variance: 4.0,
    },
    Statistic {
        name: "squares of neighbouring paths",
        of: |z| (z(0, 0).powi(2) - 1.0) * (z(0, 1).powi(2) - 1.0),
        mean: 0.0,
        variance: 4.0,
    },
];

fn moments_and_correlations<T: Real>() {
    // Each of a block's four places is tested on its own.
    let mut sums = [[0.0; 4]; STATISTICS.len()];
    let mut count = 0f64;
    for_each_tile::<T>(2000, 68, |rows| {
        for row in 0..64 {
            for lane in 0..TILE - 1 {
                for (sum, statistic) in sums.iter_mut().zip(&STATISTICS) {
                    sum[row % 4] += (statistic.of)(&|step, path| rows[row + step][lane + path].widen());
                }
                count += 0.25;
            }
        }
    });
    for (sums, Statistic { name, mean, variance, .. }) in sums.into_iter().zip(STATISTICS) {
        let scores = sums.map(|sum| (sum / count - mean) / (variance / count).sqrt());
        assert!(scores.iter().all(|score| score.abs() < 4.5), "{name}: {scores:?} standard errors");
    }
}

#[test]
fn normals_have_the_right_moments_and_no_correlations() {
    moments_and_correlations::<f64>();
    moments_and_correlations::<f32>();
}

/// Of 8.6e9 draws, 17 should be beyond 6σ.
fn tails<T: Real>() {
    const LEVELS: [f64; 5] = [4.0, 4.5, 5.0, 5.5, 6.0];
    const TILES: u64 = 1 << 21;
    const DRAWS: usize = 64;
    let mut beyond = [0.0; LEVELS.len()];
    for_each_tile::<T>(TILES, DRAWS, |rows| {
        // Unlike `any`, this vectorises.
        let has_far_draw = |row: &&Row<T>| row.iter().fold(false, |any, z| any | (z.abs() > T::narrow(LEVELS[0])));
        for z in rows.iter().filter(has_far_draw).flat_map(|row| row.iter()) {
            for (count, level) in beyond.iter_mut().zip(LEVELS) {
                *count += f64::from(z.abs().widen() > level);
            }
        }
    });
    for (count, level) in beyond.into_iter().zip(LEVELS) {
        let expected = libm::erfc(level / SQRT_2) * (TILES as usize * DRAWS * TILE) as f64;
        assert!((count - expected).abs() < 3.5 * expected.sqrt(), "{count} beyond {level}σ, and {expected} expected");
    }
}

#[test]
fn f64_normals_have_the_right_tails_to_6_sigma() {
    tails::<f64>();
}

#[test]
fn f32_normals_have_the_right_tails_to_6_sigma() {
    tails::<f32>();
}
