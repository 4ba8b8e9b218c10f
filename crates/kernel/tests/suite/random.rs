//! The generator against published vectors, a plain Box–Muller, and the normal law.

use std::f64::consts::{PI, SQRT_2};

use itoflow_kernel::{Backend, Distribution, Random, Real, Row, Streams, TILE, Workspace};

/// `draws` numbers from `first_block` on, for each path.
fn draw<T: Real>(
    backend: Backend,
    distribution: Distribution,
    (seed, stream): (u64, u32),
    paths: &[u64],
    first_block: u32,
    draws: usize,
) -> Vec<Row<T>> {
    let mut rows = vec![Row::default(); draws];
    let random = Random::new(distribution, backend).unwrap();
    random.fill(&Streams::new(seed, stream, paths), first_block, &mut rows, &mut Workspace::default());
    rows
}

/// From the known-answer file of Random123 (D. E. Shaw Research): counter, key, output.
const VECTORS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

#[test]
fn philox_matches_its_published_vectors_in_every_lane() {
    let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    for backend in Backend::available() {
        for ((counter, key, output), lane) in
            VECTORS.into_iter().flat_map(|vector| (0..TILE).map(move |lane| (vector, lane)))
        {
            let mut paths = [12345; TILE];
            paths[lane] = join(counter[0], counter[2]);
            let stream = (join(key[0], key[1]), counter[3]);
            let wide = draw::<f64>(backend, Distribution::Words, stream, &paths, counter[1], 4);
            let narrow = draw::<f32>(backend, Distribution::Words, stream, &paths, counter[1], 4);
            assert_eq!([0, 1, 2, 3].map(|k| wide[k][lane].to_bits() as u32), output, "{backend:?}");
            assert_eq!([0, 1, 2, 3].map(|k| narrow[k][lane].to_bits()), output, "{backend:?}");
        }
    }
}

#[test]
fn normals_and_uniforms_are_the_plain_transforms_of_the_words() {
    let paths: Vec<u64> = (0..64).collect();
    for backend in Backend::available() {
        let wide = |distribution| draw::<f64>(backend, distribution, (5, 0), &paths, 0, 8000);
        let (words, normals, uniforms) =
            (wide(Distribution::Words), wide(Distribution::Normal), wide(Distribution::Uniform));
        let narrow = draw::<f32>(backend, Distribution::Normal, (5, 0), &paths, 0, 8000);
        for (pair, lane) in (0..8000).step_by(2).flat_map(|pair| (0..TILE).map(move |lane| (pair, lane))) {
            let [first, second] = [0, 1].map(|k| words[pair + k][lane].to_bits() as u32);
            assert_eq!(uniforms[pair][lane], (f64::from(first) + 0.5) / 2f64.powi(32));
            let radius =
                (-2.0 * ((f64::from(first) * 256.0 + f64::from(second & 255) + 0.5) / 2f64.powi(40)).ln()).sqrt();
            let angle = PI * (f64::from(second >> 8) / 2f64.powi(23) - 0.5);
            for (k, exact) in [radius * angle.cos(), radius * angle.sin()].into_iter().enumerate() {
                assert!((normals[pair + k][lane] - exact).abs() <= 2e-8 * radius, "{backend:?}");
                assert!(
                    (f64::from(narrow[pair + k][lane]) - exact).abs() <= 1e-6 * radius + 1e-7 / radius,
                    "{backend:?}"
                );
            }
        }
    }
}

fn for_each_tile<T: Real>(tiles: u64, draws: usize, mut visit: impl FnMut(&[Row<T>])) {
    let random = Random::new(Distribution::Normal, Backend::from_environment().unwrap()).unwrap();
    let (mut rows, mut workspace) = (vec![Row::default(); draws], Workspace::default());
    for tile in 0..tiles {
        let paths: [u64; TILE] = std::array::from_fn(|lane| tile * TILE as u64 + lane as u64);
        random.fill(&Streams::new(11, 0, &paths), 0, &mut rows, &mut workspace);
        visit(&rows);
    }
}

fn moments_and_correlations<T: Real>() {
    type Statistic = fn(&dyn Fn(usize, usize) -> f64) -> f64;
    // Each has a mean and variance that are known. `z(step, path)` is a draw near the current one.
    let statistics: [(&str, Statistic, f64, f64); 13] = [
        ("mean", |z| z(0, 0), 0.0, 1.0),
        ("variance", |z| z(0, 0).powi(2), 1.0, 2.0),
        ("skewness", |z| z(0, 0).powi(3), 0.0, 15.0),
        ("kurtosis", |z| z(0, 0).powi(4), 3.0, 96.0),
        ("sixth moment", |z| z(0, 0).powi(6), 15.0, 10170.0),
        ("next component", |z| z(0, 0) * z(1, 0), 0.0, 1.0),
        ("next pair", |z| z(0, 0) * z(2, 0), 0.0, 1.0),
        ("third component", |z| z(0, 0) * z(3, 0), 0.0, 1.0),
        ("next block", |z| z(0, 0) * z(4, 0), 0.0, 1.0),
        ("next path", |z| z(0, 0) * z(0, 1), 0.0, 1.0),
        ("next path and step", |z| z(0, 1) * z(4, 0), 0.0, 1.0),
        ("squares of neighbouring components", |z| (z(0, 0).powi(2) - 1.0) * (z(1, 0).powi(2) - 1.0), 0.0, 4.0),
        ("squares of neighbouring paths", |z| (z(0, 0).powi(2) - 1.0) * (z(0, 1).powi(2) - 1.0), 0.0, 4.0),
    ];
    // Each of a block's four places is tested on its own.
    let (mut sums, mut count) = ([[0.0; 4]; 13], 0.0f64);
    for_each_tile::<T>(2000, 68, |rows| {
        for (row, lane) in (0..64).flat_map(|row| (0..TILE - 1).map(move |lane| (row, lane))) {
            for (sum, statistic) in sums.iter_mut().zip(&statistics) {
                sum[row % 4] += statistic.1(&|step, path| rows[row + step][lane + path].widen());
            }
            count += 0.25;
        }
    });
    for (sums, (name, _, mean, variance)) in sums.into_iter().zip(statistics) {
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
    let (tiles, draws) = (1 << 21, 64);
    let mut beyond = [0.0; LEVELS.len()];
    for_each_tile::<T>(tiles, draws, |rows| {
        let is_far = |z: &T| z.abs() > T::narrow(LEVELS[0]);
        for z in rows.iter().filter(|row| row.iter().fold(false, |any, z| any | is_far(z))).flat_map(|row| row.iter()) {
            beyond.iter_mut().zip(LEVELS).for_each(|(count, level)| *count += f64::from(z.abs().widen() > level));
        }
    });
    for (count, level) in beyond.into_iter().zip(LEVELS) {
        let expected = libm::erfc(level / SQRT_2) * (tiles as usize * draws * TILE) as f64;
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
