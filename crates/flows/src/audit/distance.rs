//! The distance between two sets of samples from the same noise.

use ndarray::{ArrayView2, Zip};

/// The root mean square Euclidean distance between paired rows.
pub(super) fn distance(a: ArrayView2<f64>, b: ArrayView2<f64>) -> f64 {
    let squares = Zip::from(a).and(b).fold(0.0, |sum, a, b| sum + (a - b) * (a - b));
    (squares / a.nrows() as f64).sqrt()
}
