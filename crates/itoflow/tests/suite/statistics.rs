//! Streamed statistics against a plain two-pass computation on the saved paths.

use itoflow::{Model, QUANTILE_LEVELS, Summary};

struct Sample {
    summary: Summary,
    /// The finite values behind it, in order.
    values: Vec<f64>,
}

/// Of `expression` of a standard normal `z`.
fn sample(expression: &str, paths: u64) -> Sample {
    let model = Model::parse(&format!("z' = 0; start z ~ normal(0, 1); observe y = {expression}")).unwrap();
    let solution = model.simulate().to(1.0).steps(1).paths(paths).solve().unwrap();
    let mut values: Vec<f64> = solution.observables.into_iter().filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    Sample { summary: solution.report.last("y").unwrap(), values }
}

const SHAPES: [&str; 9] = [
    "z",
    "1e8 + z",
    "1e-120*exp(z)",
    "-1e120*z^2",
    "exp(8*z)",
    "max(z, 0)",
    "1e6*sign(z) + z",
    "log(z + 1)",
    "where(z > 3.5, 1e50, 1e8 + z)",
];

fn check_moments(shape: &str, paths: u64) {
    let Sample { summary, values } = sample(shape, paths);
    let count = values.len() as f64;
    let least = values[0];
    let greatest = values[values.len() - 1];
    let middle = values[values.len() / 2];
    let unit = greatest - least;
    let scaled: Vec<f64> = values.iter().map(|value| (value - middle) / unit).collect();
    let mean = scaled.iter().sum::<f64>() / count;
    let moment = |power| scaled.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / count;
    let var = moment(2) * count / (count - 1.0);
    let check = |name: &str, got: f64, wanted: f64| {
        assert!((got - wanted).abs() < 1e-7 * (1.0 + wanted.abs()), "{name} of {shape}, {paths}: {got} and {wanted}");
    };
    check("mean", (summary.mean - middle) / unit, mean);
    check("variance", summary.var / unit / unit / var, 1.0);
    check("standard error", summary.stderr / unit / (var / count).sqrt(), 1.0);
    check("skewness", summary.skewness, moment(3) / moment(2).powf(1.5));
    check("kurtosis", summary.kurtosis, moment(4) / moment(2).powi(2));
    assert_eq!(summary.count, values.len() as u64);
    assert_eq!([summary.min, summary.max], [least, greatest]);
}

#[test]
fn moments_match_two_passes_at_any_offset_and_scale() {
    for shape in SHAPES {
        for paths in [7, 256, 257, 30_001] {
            check_moments(shape, paths);
        }
    }
}

fn check_quantiles(shape: &str, paths: u64) {
    let Sample { summary, values } = sample(shape, paths);
    if values.is_empty() {
        return;
    }
    for (got, level) in summary.quantiles.into_iter().zip(QUANTILE_LEVELS) {
        let position = level * (values.len() - 1) as f64;
        let below = values[position as usize];
        let above = values[position.ceil() as usize];
        let exact = below + (above - below) * position.fract();
        let bound = summary.quantile_error + 1e-15 * exact.abs();
        assert!((got - exact).abs() <= bound, "{shape}, {paths}: {got} and {exact}");
        // In rank, every estimate is far inside the sampling error.
        let first_rank = values.partition_point(|&value| value < got) as f64;
        let last_rank = values.partition_point(|&value| value <= got) as f64;
        let is_near = (first_rank - 200.0..last_rank + 200.0).contains(&position);
        assert!(is_near || shape.contains("sign"), "{shape}");
    }
    assert!(paths > 4096 || summary.quantile_error == 0.0);
}

#[test]
fn quantiles_keep_their_stated_bound() {
    for shape in SHAPES {
        for paths in [1, 100, 4096, 16_385, 500_000] {
            check_quantiles(shape, paths);
        }
    }
    for (shape, bound) in [("z", 0.032), ("1e8 + z", 0.004), ("where(z > 3.5, 1e50, 1e8 + z)", 0.004)] {
        assert!(sample(shape, 500_000).summary.quantile_error <= bound, "{shape}");
    }
    assert_eq!(sample("max(z, 0)", 500_000).summary.quantiles[2], 0.0);
}

#[test]
fn equal_values_have_no_spread_and_no_values_have_no_mean() {
    let summary = sample("0.1 + 0*z", 10_000).summary;
    assert_eq!((summary.mean, summary.var, summary.quantiles), (0.1, 0.0, [0.1; 7]));
    let summary = sample("log(-z^2)", 10_000).summary;
    assert!(summary.count == 0 && summary.mean.is_nan() && summary.quantiles[3].is_nan());
    assert_eq!(Summary::of(&mut [-1.7e308, 1.7e308]).mean, 0.0);
}
