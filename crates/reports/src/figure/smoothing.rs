//! From samples to what is drawn of them: quantiles, histograms, kernel densities and contours.

use std::f64::consts::{PI, TAU};

use itoflow::ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::panel::{Point, Span, span_of};

/// The number of points along each side of a surface.
pub(super) const GRID: usize = 120;

/// Of the finite values, or NaN if there are none.
pub(super) fn quantiles<const N: usize>(values: impl IntoIterator<Item = f64>, levels: [f64; N]) -> [f64; N] {
    let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    levels.map(|level| {
        let rank = level * (values.len().max(1) - 1) as f64;
        let [low, high] = [rank.floor(), rank.ceil()].map(|k| values.get(k as usize).copied().unwrap_or(f64::NAN));
        low + rank.fract() * (high - low)
    })
}

/// One bar of a histogram.
pub(super) struct Bin {
    pub span: Span,
    pub density: f64,
}

/// Values outside the axis count toward the total.
pub(super) fn histogram(values: ArrayView1<f64>, (bottom, top): Span) -> Vec<Bin> {
    let (low, high) = span_of(values.iter().copied());
    // The bins cover at least a tenth of the axis, so that they can be seen.
    let padding = (0.5 * (0.1 * (top - bottom) - (high - low))).max(0.0);
    let low = (low - padding).max(bottom);
    let high = (high + padding).min(top);
    let bins = ((values.len() as f64).cbrt() * 2.0).clamp(10.0, 80.0) as usize;
    let width = (high - low) / bins as f64;
    let mut counts = vec![0.0; bins];
    for value in values.iter().filter(|&value| (low..high).contains(value)) {
        counts[(((value - low) / width) as usize).min(bins - 1)] += 1.0;
    }
    let total = values.iter().filter(|value| value.is_finite()).count().max(1) as f64;
    let edge = |k: usize| low + k as f64 * width;
    (0..bins).map(|k| Bin { span: (edge(k), edge(k + 1)), density: counts[k] / total / width }).collect()
}

/// Values on a square grid, one row for each y.
pub(super) struct Surface {
    pub values: Array2<f64>,
    pub spans: [Span; 2],
}

impl Surface {
    /// The centres of the cells, row by row.
    pub fn points(spans: [Span; 2]) -> Array2<f64> {
        Array2::from_shape_fn((GRID * GRID, 2), |(cell, axis)| {
            let index = if axis == 0 { cell % GRID } else { cell / GRID };
            let (low, high) = spans[axis];
            low + (high - low) * (index as f64 + 0.5) / GRID as f64
        })
    }

    /// A Gaussian kernel estimate, from binned points. Scott's rule would blur narrow modes that lie far apart, so
    /// the bandwidth comes from how crowded a typical point's surroundings are, which is refined a few times.
    pub fn kernel_density(points: ArrayView2<f64>, spans: [Span; 2]) -> Self {
        let mut mass = Array2::zeros((GRID, GRID));
        let cell = |value: f64, (low, high): Span| {
            (low..high).contains(&value).then(|| (((value - low) / (high - low) * GRID as f64) as usize).min(GRID - 1))
        };
        for point in points.rows() {
            if let (Some(column), Some(row)) = (cell(point[0], spans[0]), cell(point[1], spans[1])) {
                mass[[row, column]] += 1.0 / points.nrows() as f64;
            }
        }
        let mut values = blurred(&mass, 3.0);
        for _ in 0..3 {
            // A round Gaussian of standard deviation s has a mean density of 1/4πs².
            let spread = (4.0 * PI * (values * &mass).sum()).sqrt().recip();
            let bandwidth = 0.8 * spread * (points.nrows() as f64).powf(-1.0 / 6.0);
            values = blurred(&mass, bandwidth.clamp(1.0, 12.0));
        }
        Self { values, spans }
    }

    /// The largest finite value.
    pub fn top(&self) -> f64 {
        self.values.iter().copied().filter(|value| value.is_finite()).fold(f64::MIN, f64::max)
    }

    /// The outlines of the region at or above a level.
    pub fn above(&self, level: f64) -> Vec<Vec<Point>> {
        let [(left, right), (bottom, top)] = self.spans;
        let values: Vec<f64> =
            self.values.iter().map(|&value| if value.is_nan() { -1e300 } else { value.clamp(-1e300, 1e300) }).collect();
        let contours = contour::ContourBuilder::new(GRID, GRID, true).contours(&values, &[level]).unwrap_or_default();
        let place =
            |x: f64, y: f64| (left + (right - left) * x / GRID as f64, bottom + (top - bottom) * y / GRID as f64);
        let polygons = contours.iter().flat_map(|contour| contour.geometry().iter());
        let rings = polygons.flat_map(|polygon| [polygon.exterior()].into_iter().chain(polygon.interiors()));
        rings.map(|ring| ring.coords().map(|point| place(point.x, point.y)).collect()).collect()
    }
}

/// A square grid under a Gaussian blur, whose bandwidth is in cells.
fn blurred(mass: &Array2<f64>, bandwidth: f64) -> Array2<f64> {
    let bell = |gap: usize| (-0.5 * (gap as f64 / bandwidth).powi(2)).exp() / (bandwidth * TAU.sqrt());
    let weights = Array1::from_shape_fn(GRID, bell).mapv(|weight| if weight > 1e-9 { weight } else { 0.0 });
    let blur = Array2::from_shape_fn((GRID, GRID), |(i, j)| weights[i.abs_diff(j)]);
    blur.dot(mass).dot(&blur)
}
