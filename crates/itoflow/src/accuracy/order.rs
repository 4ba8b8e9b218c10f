//! Fits an order of convergence to errors on finer and finer grids.

use super::difference::Estimate;

/// The fit takes no more than so many of the finest grids.
const MOST_POINTS: usize = 4;

pub(super) struct Point {
    pub steps: u64,
    pub error: Estimate,
}

/// Minus the least-squares slope of log error against log steps, over the finest points whose errors stand clear of
/// `floor` and of their own noise. `None` if fewer than two do.
pub(super) fn fitted_order(points: impl DoubleEndedIterator<Item = Point>, floor: f64) -> Option<Estimate> {
    let is_clear = |point: &Point| point.error.value.abs() > floor.max(4.0 * point.error.stderr);
    let points: Vec<Point> = points.rev().filter(is_clear).take(MOST_POINTS).collect();
    if points.len() < 2 {
        return None;
    }
    let xs = centred(points.iter().map(|point| (point.steps as f64).ln()).collect());
    let ys = centred(points.iter().map(|point| point.error.value.abs().ln()).collect());
    let sum = |term: &dyn Fn(usize) -> f64| (0..points.len()).map(term).sum::<f64>();
    let spread = sum(&|k| xs[k] * xs[k]);
    let slope = sum(&|k| xs[k] * ys[k]) / spread;
    // Two estimates of the slope's variance: from the misfit, and from each error's own noise.
    let freedom = (points.len() as f64 - 2.0).max(1.0);
    let scatter = sum(&|k| (ys[k] - slope * xs[k]).powi(2)) / freedom / spread;
    let noise = sum(&|k| (xs[k] * points[k].error.stderr / points[k].error.value / spread).powi(2));
    Some(Estimate { value: -slope, stderr: scatter.max(noise).sqrt() })
}

fn centred(values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.into_iter().map(|value| value - mean).collect()
}
