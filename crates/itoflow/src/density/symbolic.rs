//! What a mixture says about a point, as expressions for the compiler. [`super::batches`] serves larger mixtures.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Zip};

use super::posterior::{Posterior, curvature, falloff};
use super::{Density, Gaussian, Mixture};
use crate::Expr;

/// Past so many products, matrix multiplication beats straight-line code and its compile time.
const MAX_COMPILED_PRODUCTS: usize = 24_000;
/// Modes within this squared distance of the centre, in standard deviations, lose nothing to linear logits in f32.
const COMPACT: f64 = 1000.0;

impl Mixture {
    /// The average as expressions, unless the mixture is too large to gain from compiling.
    pub fn expect_symbolically<'a>(&self, x: &[Expr<'a>], posterior: &Posterior<Expr<'a>>) -> Option<Vec<Expr<'a>>> {
        let first = &self.components[0];
        let is_tied =
            self.components.iter().all(|other| other.variances == first.variances && other.axes == first.axes);
        let rotated = self.components.iter().filter(|component| component.axes.is_some()).count();
        let rotations = if is_tied { rotated.min(1) } else { rotated };
        let products = x.len() * (self.components.len() + x.len() * rotations);
        if x.len() != self.dimension() || products > MAX_COMPILED_PRODUCTS {
            return None;
        }
        let mean_of = |component: &Gaussian| -> Vec<Expr<'a>> {
            component.mean.iter().map(|&value| x[0].builder().constant(value)).collect()
        };
        if is_tied {
            // A contribution is linear in the mean, so it is enough to average the means.
            let logits = self.tied_logits(x, posterior);
            let means: Vec<_> = self.components.iter().map(mean_of).collect();
            return Some(Term::of(first, x, &blend(&logits, &means), posterior).contribution);
        }
        let mut logits = Vec::new();
        let mut contributions = Vec::new();
        for (&weight, component) in self.weights.iter().zip(&self.components) {
            let term = Term::of(component, x, &mean_of(component), posterior);
            logits.push(term.logit + libm::log(weight));
            contributions.push(term.contribution);
        }
        Some(blend(&logits, &contributions))
    }

    /// The mean, with zero for each coordinate that is too near zero to be worth subtracting.
    fn centre(&self) -> Array1<f64> {
        Zip::from(&self.mean())
            .and(&self.variances())
            .map_collect(|&mean, variance| if mean * mean < 0.01 * variance { 0.0 } else { mean })
    }

    /// With one covariance for all, the points are rotated once, and the logits' squares of `x` cancel.
    fn tied_logits<'a>(&self, x: &[Expr<'a>], posterior: &Posterior<Expr<'a>>) -> Vec<Expr<'a>> {
        let first = &self.components[0];
        let model = x[0].builder();
        let centre = self.centre();
        let gaps =
            Array2::from_shape_fn((x.len(), self.weights.len()), |(j, k)| self.components[k].mean[j] - centre[j]);
        let gaps = first.onto_axes(gaps);
        let is_compact = first.variances.mapv(f64::recip).dot(&(&gaps * &gaps)).iter().all(|&square| square <= COMPACT);
        let centred = |(&x, &centre): (&Expr<'a>, &f64)| match centre {
            0.0 => x,
            _ => posterior.offset(x, model.constant(centre)),
        };
        let centred = x.iter().zip(&centre).map(centred).collect();
        let z = rotate(first.axes.as_ref().map(|axes| axes.t()), centred);
        let precisions = precisions(first, posterior);
        let mut logits = Vec::new();
        for (gap, &weight) in gaps.columns().into_iter().zip(&self.weights) {
            let mut logit = model.constant(libm::log(weight));
            let expected = |j: usize| posterior.alpha * gap[j];
            if is_compact {
                // The terms without `z` come first, so that their sum is computed outside the loop.
                for (j, &precision) in precisions.iter().enumerate() {
                    logit = logit - falloff(precision, expected(j));
                }
                for (j, &precision) in precisions.iter().enumerate() {
                    logit = logit + z[j] * (precision * expected(j));
                }
            } else {
                for (j, &precision) in precisions.iter().enumerate() {
                    let offset = z[j] - expected(j);
                    logit = logit + offset * offset * curvature(precision);
                }
            }
            logits.push(logit);
        }
        logits
    }
}

fn precisions<'a>(shape: &Gaussian, posterior: &Posterior<Expr<'a>>) -> Vec<Expr<'a>> {
    shape.variances.iter().map(|&variance| posterior.precision(variance)).collect()
}

/// The matrix times `x`, where `None` is the identity.
fn rotate<'a>(matrix: Option<ArrayView2<f64>>, x: Vec<Expr<'a>>) -> Vec<Expr<'a>> {
    let Some(matrix) = matrix else { return x };
    let row = |row: ArrayView1<f64>| dot(x.iter().zip(row).map(|(&x, &entry)| x * entry));
    matrix.rows().into_iter().map(row).collect()
}

/// The sum of some products, in runs that are long enough to fuse and short enough to overlap.
fn dot<'a>(products: impl Iterator<Item = Expr<'a>>) -> Expr<'a> {
    let products: Vec<_> = products.collect();
    let runs = products.chunks(16).map(|run| run[1..].iter().fold(run[0], |sum, &product| sum + product));
    products[0].builder().sum(&runs.collect::<Vec<_>>())
}

/// One component's part in the average.
struct Term<'a> {
    /// Without the component's weight, and up to a constant that all share.
    logit: Expr<'a>,
    contribution: Vec<Expr<'a>>,
}

impl<'a> Term<'a> {
    /// For a component that has the covariance of `shape` and this mean.
    fn of(shape: &Gaussian, x: &[Expr<'a>], mean: &[Expr<'a>], posterior: &Posterior<Expr<'a>>) -> Self {
        let offsets = x.iter().zip(mean).map(|(&x, &mean)| posterior.offset(x, mean)).collect();
        let z = rotate(shape.axes.as_ref().map(|axes| axes.t()), offsets);
        let precisions = precisions(shape, posterior);
        let peak = dot(precisions.iter().map(|&precision| 0.5 * precision.log()));
        let logit = peak + dot(z.iter().zip(&precisions).map(|(&z, &precision)| z * z * curvature(precision)));
        let pull = |j: usize| z[j] * (posterior.gain(shape.variances[j]) * precisions[j]);
        let pulls = rotate(shape.axes.as_ref().map(|axes| axes.view()), (0..z.len()).map(pull).collect());
        if posterior.on_mean.as_constant() == Some(0.0) {
            return Self { logit, contribution: pulls };
        }
        let contribution = pulls.into_iter().zip(mean).map(|(pull, &mean)| posterior.contribution(pull, mean));
        Self { logit, contribution: contribution.collect() }
    }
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
    let sum = |j: usize| dot(weights.iter().zip(vectors).map(|(&weight, vector)| weight * vector[j]));
    (0..vectors[0].len()).map(|j| sum(j) * scale).collect()
}
