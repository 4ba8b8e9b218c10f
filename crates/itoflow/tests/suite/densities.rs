//! Densities and samplers against closed forms and against each other.

use itoflow::ndarray::{Array2, ArrayView1, Axis, array, s};
use itoflow::{
    Checkerboard, Density, Gaussian, Langevin, LogDensity, Mixture, Moons, Sampler, Stream, Summary, Target,
};

pub fn tilted() -> Mixture {
    Mixture::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mixture.json")).unwrap()
}

fn correlated(mean: &[f64], seed: u64) -> Gaussian {
    let factor = Stream(300).normals(seed, 0..mean.len() as u64, mean.len()).unwrap();
    Gaussian::new(mean, &(factor.dot(&factor.t()) / mean.len() as f64 + Array2::<f64>::eye(mean.len()))).unwrap()
}

fn assert_close(got: &Array2<f64>, right: &Array2<f64>, tolerance: f64) {
    for (a, b) in got.iter().zip(right) {
        assert!((a - b).abs() <= tolerance * (1.0 + b.abs()), "{a} is not {b}");
    }
}

#[test]
fn a_full_covariance_mixture_equals_its_typed_formula() {
    // The inverses and determinants of the two covariances are worked out by hand.
    let typed = LogDensity::parse(
        "a = x + 1.5; b = x - 1.5; c = y - 0.5
         logsumexp(log(0.3/(2*pi*sqrt(0.64))) - (a^2 - 1.2*a*y + y^2)/1.28,
                   log(0.7/(2*pi*sqrt(0.32))) - (0.6*b^2 + 0.8*b*c + 0.8*c^2)/0.64)",
    )
    .unwrap();
    for reach in [2.0, 1e3, 1e100] {
        let x = reach * Stream(300).normals(0, 0..200, 2).unwrap();
        assert_close(&tilted().score(x.view()).unwrap(), &typed.score(x.view()).unwrap(), 1e-11);
        let logs = |density: &dyn Density| density.log_density(x.view()).unwrap().insert_axis(Axis(1));
        assert_close(&logs(&tilted()), &logs(&typed), 1e-12);
    }
}

/// A component with independent coordinates, written out plainly.
struct Mode {
    mean: [f64; 3],
    sds: [f64; 3],
}

impl Mode {
    /// In standard deviations.
    fn squared_distance(&self, x: ArrayView1<f64>) -> f64 {
        (0..3).map(|j| ((x[j] - self.mean[j]) / self.sds[j]).powi(2)).sum()
    }

    fn density(&self, x: ArrayView1<f64>) -> f64 {
        (-0.5 * self.squared_distance(x)).exp() / (self.sds.iter().product::<f64>() * std::f64::consts::TAU.powf(1.5))
    }
}

#[test]
fn large_mixtures_equal_a_plain_sum_over_their_components() {
    let draws = Stream(300).normals(1, 0..300, 6).unwrap();
    // Round or diagonal, and near enough to expand their logits or not.
    for (is_round, reach) in [(true, 2.0), (false, 2.0), (true, 1e4), (false, 1e4)] {
        let mode = |row: ArrayView1<f64>| Mode {
            mean: [0, 1, 2].map(|j| 50.0 + reach * row[j]),
            sds: [3, 4, 5].map(|j| (0.3 * row[if is_round { 3 } else { j }]).exp()),
        };
        let modes: Vec<Mode> = draws.rows().into_iter().map(mode).collect();
        let gaussians = modes.iter().map(|mode| Gaussian::diagonal(&mode.mean, &mode.sds).unwrap());
        let mixture = Mixture::new(draws.column(5).exp().into_iter().zip(gaussians)).unwrap();
        let x = mixture.sample(0, 0..70).unwrap();

        let mut logs = Array2::zeros((70, 1));
        let mut scores = Array2::zeros((70, 3));
        let mut counts = Array2::zeros((1, 300));
        let mut squares = 0.0;
        for (point, x) in x.rows().into_iter().enumerate() {
            let height = |k: usize| mixture.weights()[k] * modes[k].density(x);
            let total: f64 = (0..300).map(height).sum();
            logs[[point, 0]] = total.ln();
            for (k, mode) in modes.iter().enumerate() {
                let chance = height(k) / total;
                for j in 0..3 {
                    scores[[point, j]] += chance * (mode.mean[j] - x[j]) / mode.sds[j].powi(2);
                }
                counts[[0, k]] += chance;
                squares += chance * mode.squared_distance(x);
            }
        }
        let membership = mixture.membership(x.view()).unwrap();
        assert_close(&mixture.log_density(x.view()).unwrap().insert_axis(Axis(1)), &logs, 1e-11);
        assert_close(&mixture.score(x.view()).unwrap(), &scores, 1e-10);
        assert_close(&membership.counts.insert_axis(Axis(0)), &counts, 1e-11);
        assert!((membership.squares / squares - 1.0).abs() < 1e-11);
        // A point's result does not depend on its place in a batch.
        assert_eq!(mixture.score(x.slice(s![65.., ..])).unwrap(), mixture.score(x.view()).unwrap().slice(s![65.., ..]));
    }
}

#[test]
fn langevin_steps_by_the_score_whether_compiled_or_not() {
    let tied = Mixture::new([1.0, -2.0, 4.0].map(|at| (at * at, correlated(&[at, 0.0, -at], 1)))).unwrap();
    let wide = Mixture::new((0..3).map(|k| (1.0, correlated(&[k as f64 / 9.0; 100], k)))).unwrap();
    let many = Mixture::random(1000, 2, 30.0, 0.5, 0).unwrap();
    for mixture in
        [tilted(), tied, wide, many, Mixture::named("five-modes").unwrap(), correlated(&[1.0; 100], 5).into()]
    {
        let langevin = Langevin::new(mixture.clone(), 1.5).unwrap();
        for reach in [3.0, 1e6] {
            let x = reach * Stream(300).normals(0, 0..70, mixture.dimension()).unwrap();
            let moved = langevin.simulate().start(&x).to(0.25).steps(1).solve().unwrap();
            let noise = 0.75 * Stream::BROWNIAN.normals(0, 0..70, mixture.dimension()).unwrap();
            let right = &x + 0.5 * 2.25 * 0.25 * mixture.score(x.view()).unwrap() + noise;
            assert_close(&moved.last().to_owned(), &right, 1e-9);
        }
    }
}

#[test]
fn samples_have_the_mixtures_moments_and_do_not_depend_on_the_batch() {
    let mixture = tilted();
    let count = 200_000;
    let x = mixture.sample(3, 0..count).unwrap();
    let centred = &x - &mixture.mean();
    assert_close(&mixture.mean().insert_axis(Axis(0)), &array![[0.6, 0.35]], 1e-12);
    assert_close(&mixture.covariance(), &array![[2.75, 0.215], [0.215, 0.7725]], 1e-12);
    assert_close(&(centred.t().dot(&centred) / count as f64), &mixture.covariance(), 0.012);
    assert_eq!(mixture.sample(3, 70..71).unwrap().row(0), x.row(70));
}

#[test]
fn built_in_data_has_its_shape() {
    let board = Checkerboard.sample(0, 0..10_000).unwrap().mapv(|x| (x / 2.0).floor() + 2.0);
    let mut squares = [[0; 4]; 4];
    for point in board.rows() {
        squares[point[0] as usize][point[1] as usize] += 1;
    }
    for (column, counts) in squares.into_iter().enumerate() {
        for (row, count) in counts.into_iter().enumerate() {
            let is_dark = (column + row) % 2 == 0;
            assert!(if is_dark { count > 1100 } else { count == 0 }, "{count} in column {column}, row {row}");
        }
    }
    let moons = Moons.sample(0, 0..100_000).unwrap();
    let [x, y] = [0, 1].map(|axis| Summary::moments_of(&moons.column(axis).to_vec()));
    assert!((x.mean - 0.5).abs() < 0.015 && (y.mean - 0.25).abs() < 0.01 && (x.var - 0.76).abs() < 0.015);
}

#[test]
fn a_gradient_of_a_hundred_variables_is_right_and_in_order() {
    let terms: Vec<_> = (1..=100).map(|k| format!("{k}*x{k}^2")).collect();
    let density = LogDensity::parse(&format!("-sqrt({})", terms.join(" + "))).unwrap();
    let right = Array2::from_shape_fn((1, 100), |(_, k)| -(k as f64 + 1.0) / 5050f64.sqrt());
    assert_close(&density.score(Array2::ones((1, 100)).view()).unwrap(), &right, 1e-14);
}

#[test]
fn mixture_files_are_read_as_people_save_them() {
    let clean = Mixture::from_json(r#"{"means": [[-1], [2]], "sd": [0.5, 0.5], "weights": [0.25, 0.75]}"#).unwrap();
    for text in [
        "\u{feff}{\r\n\"Means\": [−1, 2], \"SD\": 0.5, \"Weights\": [25, 75]}\r\n",
        r#"{"weights_": [1, 3], "means_": [[-1], [2]], "covariances_": [[[0.25]], [[0.25]]], "format_version": 1.0}"#,
    ] {
        assert_eq!(Mixture::from_json(text).unwrap(), clean);
    }
}

#[test]
fn a_stored_version_1_mixture_keeps_its_meaning() {
    let stored = Mixture::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version-1-mixture.json")).unwrap();
    let left = Gaussian::new(&[-1.5, 0.0], &array![[1.0, 0.6], [0.6, 1.0]]).unwrap();
    let right = Gaussian::new(&[1.5, 0.5], &array![[0.8, -0.4], [-0.4, 0.6]]).unwrap();
    assert_eq!(stored, Mixture::new([(0.3, left), (0.7, right)]).unwrap());
}

#[test]
fn bad_targets_are_explained() {
    for (text, says) in [
        (r#"{"means": [[0, 0]], "covariances": [[[1, 2], [2, 1]]]}"#, "positive definite"),
        (r#"{"means": [[0, 0]], "covariances": [[[1, 0], [0.5, 1]]]}"#, "not symmetric"),
        (r#"{"means": [[0, 0], [1]], "sd": 1}"#, "component 2 has 1 coordinates"),
        (r#"{"means": [0, 1], "sd": 1, "weights": [1]}"#, "2 means and 1 entries"),
        (r#"{"means": [0], "sd": 1, "weight": [1]}"#, "did you mean `weights`"),
        (r#"{"means": [0], "sd": 0}"#, "cannot be a standard deviation"),
        (r#"{"means": [], "sd": 1}"#, "no components"),
        (r#"{"means": [0], "sd": 1, "format_version": 2}"#, "upgrade"),
        (r#"{"means": [0], "sd"#, "not a JSON object"),
    ] {
        let said = Mixture::from_json(text).unwrap_err().to_string();
        assert!(said.contains(says), "{said}");
    }
    for (text, says) in [
        ("four-cluster", "did you mean `four-clusters`"),
        ("moons", "no density"),
        ("-t^2", "cannot use `t`"),
        ("a = 1", "no log density"),
        ("-x^2; observe r = y", "`y` is neither defined"),
        ("x' = -x", "no equations"),
        ("-(x^2", "clos"),
        ("2 + 2", "no variables"),
    ] {
        let said = Target::resolve(text).and_then(|target| target.density()).err().unwrap().to_string();
        assert!(said.contains(says), "{said}");
    }
}
