//! Streamed statistics against a plain two-pass computation on the saved paths.

use itoflow::{Model, QUANTILE_LEVELS, Summary};

/// The summary of `expression` of a standard normal `z`, and the sorted values behind it.
fn sample(expression: &str, paths: u64) -> (Summary, Vec<f64>) {
    let model = Model::parse(&format!("z' = 0; start z ~ normal(0, 1); observe y = {expression}")).unwrap();
    let solution = model.simulate().to(1.0).steps(1).paths(paths).solve().unwrap();
    let mut values: Vec<f64> = solution.observables.into_iter().filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    (solution.report.last("y").unwrap(), values)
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

#[test]
fn moments_match_two_passes_at_any_offset_and_scale() {
    for (shape, paths) in SHAPES.into_iter().flat_map(|shape| [7, 256, 257, 30_001].map(|paths| (shape, paths))) {
        let (summary, values) = sample(shape, paths);
        let (count, middle, unit) =
            (values.len() as f64, values[values.len() / 2], values[values.len() - 1] - values[0]);
        let shift = values.iter().map(|value| (value - middle) / unit).sum::<f64>() / count;
        let moment =
            |power| values.iter().map(|value| ((value - middle) / unit - shift).powi(power)).sum::<f64>() / count;
        let var = moment(2) * count / (count - 1.0);
        let pairs = [
            ((summary.mean - middle) / unit, shift),
            (summary.var / unit / unit / var, 1.0),
            (summary.stderr / unit / (var / count).sqrt(), 1.0),
            (summary.skewness, moment(3) / moment(2).powf(1.5)),
            (summary.kurtosis, moment(4) / moment(2).powi(2)),
        ];
        assert!(
            pairs.iter().all(|(got, wanted)| (got - wanted).abs() < 1e-7 * (1.0 + wanted.abs())),
            "{shape}, {paths}: {pairs:?}"
        );
        assert_eq!(
            (summary.count, summary.min, summary.max),
            (values.len() as u64, values[0], values[values.len() - 1])
        );
    }
}

#[test]
fn quantiles_keep_their_stated_bound() {
    for (shape, paths) in
        SHAPES.into_iter().flat_map(|shape| [1, 100, 4096, 16_385, 500_000].map(|paths| (shape, paths)))
    {
        let (summary, values) = sample(shape, paths);
        for (got, level) in summary.quantiles.into_iter().zip(QUANTILE_LEVELS).filter(|_| !values.is_empty()) {
            let position = level * (values.len() - 1) as f64;
            let (below, above) = (values[position as usize], values[position.ceil() as usize]);
            let exact = below + (above - below) * position.fract();
            assert!(
                (got - exact).abs() <= summary.quantile_error + 1e-15 * exact.abs(),
                "{shape}, {paths}: {got} and {exact}"
            );
            // In rank, every estimate is far inside the sampling error.
            let ranks = values.partition_point(|&value| value < got)..=values.partition_point(|&value| value <= got);
            assert!(
                (*ranks.start() as f64 - 200.0..*ranks.end() as f64 + 200.0).contains(&position)
                    || shape.contains("sign"),
                "{shape}"
            );
        }
        assert!(paths > 4096 || summary.quantile_error == 0.0 || values.is_empty());
    }
    for (shape, bound) in [("z", 0.032), ("1e8 + z", 0.004), ("where(z > 3.5, 1e50, 1e8 + z)", 0.004)] {
        assert!(sample(shape, 500_000).0.quantile_error <= bound, "{shape}");
    }
    assert_eq!(sample("max(z, 0)", 500_000).0.quantiles[2], 0.0);
}

#[test]
fn equal_values_have_no_spread_and_no_values_have_no_mean() {
    let (summary, _) = sample("0.1 + 0*z", 10_000);
    assert_eq!((summary.mean, summary.var, summary.quantiles), (0.1, 0.0, [0.1; 7]));
    let (summary, _) = sample("log(-z^2)", 10_000);
    assert!(summary.count == 0 && summary.mean.is_nan() && summary.quantiles[3].is_nan());
    assert_eq!(Summary::of(&mut [-1.7e308, 1.7e308]).mean, 0.0);
}
