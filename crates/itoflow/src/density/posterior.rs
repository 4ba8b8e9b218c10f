//! What a mixture says about a point, as expressions for the compiler. [`super::batches`] serves larger mixtures.

use ndarray::{Array1, Array2, ArrayView2, Zip};

use super::{Density, Gaussian, Mixture};
use crate::Expr;

/// Past so many products, matrix multiplication beats straight-line code and its compile time.
const MAX_COMPILED_PRODUCTS: usize = 24_000;
/// Modes within this squared distance of the centre, in standard deviations, lose nothing to linear logits in f32.
const COMPACT: f64 = 1000.0;

/// An average over the components, given that `x = alpha X + sigma Z` with X from the mixture and Z standard normal.
///
/// A component with mean `μ` and covariance `Σ` contributes
/// `on_mean μ + (on_covariance Σ + on_identity) (alpha² Σ + sigma²)⁻¹ (x - alpha μ)`.
/// The score and a flow's exact velocity both have this form.
#[derive(Clone, Copy, Debug)]
pub struct Posterior<N> {
    pub alpha: N,
    pub sigma: N,
    pub on_mean: N,
    pub on_covariance: N,
    pub on_identity: N,
}

impl<N: Copy + std::ops::Mul<Output = N>> Posterior<N> {
    /// `E[data X + noise Z | x]`.
    pub fn of(alpha: N, sigma: N, data: N, noise: N) -> Self {
        Self { alpha, sigma, on_mean: data, on_covariance: data * alpha, on_identity: noise * sigma }
    }

    pub(super) fn score(number: impl Fn(f64) -> N) -> Self {
        let [alpha, sigma, on_mean, on_covariance, on_identity] = [1.0, 0.0, 0.0, 0.0, -1.0].map(number);
        Self { alpha, sigma, on_mean, on_covariance, on_identity }
    }
}

impl Mixture {
    /// The average as expressions, unless the mixture is too large to gain from compiling.
    pub fn expect_symbolically<'a>(&self, x: &[Expr<'a>], posterior: &Posterior<Expr<'a>>) -> Option<Vec<Expr<'a>>> {
        let first = &self.components[0];
        let is_tied =
            self.components.iter().all(|other| other.variances == first.variances && other.axes == first.axes);
        let rotated = self.components.iter().filter(|component| component.axes.is_some()).count();
        let products = x.len() * (self.components.len() + x.len() * if is_tied { rotated.min(1) } else { rotated });
        if x.len() != self.dimension() || products > MAX_COMPILED_PRODUCTS {
            return None;
        }
        if is_tied {
            let means = self
                .components
                .iter()
                .map(|component| component.mean.iter().map(|&value| x[0].builder().constant(value)));
            let mean = blend(&self.tied_logits(x, posterior), &means.map(Vec::from_iter).collect::<Vec<_>>());
            return Some(contribution(first, x, &mean, posterior).1);
        }
        let each = self.weights.iter().zip(&self.components).map(|(&weight, component)| {
            let mean: Vec<_> = component.mean.iter().map(|&value| x[0].builder().constant(value)).collect();
            let (logit, own) = contribution(component, x, &mean, posterior);
            (logit + libm::log(weight), own)
        });
        let (logits, own): (Vec<_>, Vec<_>) = each.unzip();
        Some(blend(&logits, &own))
    }

    /// The mean, with zero for each coordinate that is too near zero to be worth subtracting.
    fn centre(&self) -> Array1<f64> {
        Zip::from(&self.mean())
            .and(&self.variances())
            .map_collect(|&mean, variance| if mean * mean < 0.01 * variance { 0.0 } else { mean })
    }

    /// With one covariance for all, the points are rotated once, and the logits' squares of `x` cancel.
    fn tied_logits<'a>(&self, x: &[Expr<'a>], posterior: &Posterior<Expr<'a>>) -> Vec<Expr<'a>> {
        let (first, model, alpha, centre) = (&self.components[0], x[0].builder(), posterior.alpha, self.centre());
        let gaps =
            Array2::from_shape_fn((x.len(), self.weights.len()), |(j, k)| self.components[k].mean[j] - centre[j]);
        let gaps = first.onto_axes(gaps);
        let is_compact = first.variances.mapv(f64::recip).dot(&(&gaps * &gaps)).iter().all(|&square| square <= COMPACT);
        let centred: Vec<_> = x.iter().zip(&centre).map(|(&x, &c)| if c == 0.0 { x } else { x - alpha * c }).collect();
        let z = rotate(first.axes.as_ref().map(|axes| axes.t()), centred);
        let precisions = precisions(first, posterior);
        let logit = |(gap, &weight): (ndarray::ArrayView1<f64>, &f64)| {
            let terms =
                || z.iter().zip(&precisions).zip(gap).map(|((&z, &precision), &gap)| (z, precision, alpha * gap));
            let prior = model.constant(libm::log(weight));
            if is_compact {
                let constant = terms().fold(prior, |sum, (_, precision, gap)| sum - 0.5 * precision * gap * gap);
                terms().fold(constant, |sum, (z, precision, gap)| sum + z * (precision * gap))
            } else {
                terms().fold(prior, |sum, (z, precision, gap)| sum + (z - gap) * (z - gap) * (-0.5 * precision))
            }
        };
        gaps.columns().into_iter().zip(&self.weights).map(logit).collect()
    }
}

fn precisions<'a>(shape: &Gaussian, posterior: &Posterior<Expr<'a>>) -> Vec<Expr<'a>> {
    let Posterior { alpha, sigma, .. } = *posterior;
    shape.variances.iter().map(|&variance| 1.0 / (alpha * alpha * variance + sigma * sigma)).collect()
}

fn rotate<'a>(matrix: Option<ArrayView2<f64>>, x: Vec<Expr<'a>>) -> Vec<Expr<'a>> {
    let Some(matrix) = matrix else { return x };
    let row = |row: ndarray::ArrayView1<f64>| dot(x.iter().zip(row).map(|(&x, &entry)| x * entry));
    matrix.rows().into_iter().map(row).collect()
}

/// The sum of some products, in runs that are long enough to fuse and short enough to overlap.
fn dot<'a>(products: impl Iterator<Item = Expr<'a>>) -> Expr<'a> {
    let products: Vec<_> = products.collect();
    let runs = products.chunks(16).map(|run| run[1..].iter().fold(run[0], |sum, &product| sum + product));
    products[0].builder().sum(&runs.collect::<Vec<_>>())
}

/// The logit and the contribution of a component that has this covariance and this mean.
fn contribution<'a>(
    shape: &Gaussian,
    x: &[Expr<'a>],
    mean: &[Expr<'a>],
    posterior: &Posterior<Expr<'a>>,
) -> (Expr<'a>, Vec<Expr<'a>>) {
    let offsets = x.iter().zip(mean).map(|(&x, &mean)| x - posterior.alpha * mean).collect();
    let (z, precisions) = (rotate(shape.axes.as_ref().map(|axes| axes.t()), offsets), precisions(shape, posterior));
    let logit = dot(precisions.iter().map(|&precision| 0.5 * precision.log()))
        + dot(z.iter().zip(&precisions).map(|(&z, &precision)| z * z * (-0.5 * precision)));
    let gain = |j: usize| (posterior.on_covariance * shape.variances[j] + posterior.on_identity) * precisions[j];
    let pulls = rotate(shape.axes.as_ref().map(|axes| axes.view()), (0..z.len()).map(|j| z[j] * gain(j)).collect());
    let ignores_mean = posterior.on_mean.as_constant() == Some(0.0);
    let own = pulls
        .into_iter()
        .zip(mean)
        .map(|(pull, &mean)| if ignores_mean { pull } else { pull + posterior.on_mean * mean });
    (logit, own.collect())
}

/// The softmax average of some vectors.
fn blend<'a>(logits: &[Expr<'a>], vectors: &[Vec<Expr<'a>>]) -> Vec<Expr<'a>> {
    if let [only] = vectors {
        return only.clone();
    }
    let model = logits[0].builder();
    let top = model.maximum(logits);
    let weights: Vec<_> = logits.iter().map(|&logit| (logit - top).exp()).collect();
    let scale = 1.0 / model.sum(&weights);
    (0..vectors[0].len()).map(|j| dot(weights.iter().zip(vectors).map(|(&w, vector)| w * vector[j])) * scale).collect()
}
