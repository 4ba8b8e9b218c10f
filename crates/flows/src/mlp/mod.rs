//! A multilayer perceptron from `(x, t)` to a velocity, with SiLU between its layers and a direct backward pass.
//!
//! Activations have one row for each point and a last column of ones, so a layer and its bias are one product.

mod file;
mod matmul;

use std::cell::RefCell;

use itoflow::{Field, FieldResult, Result, require};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rten_simd::SimdUnaryOp;
use rten_vecmath::{Sigmoid, Silu};

pub use self::file::{MODEL_FORMAT_VERSION, Network};
use self::matmul::multiply;
use crate::streams;

const MAX_WEIGHTS: usize = 100_000_000;
const MAX_DEPTH: usize = 100;
/// So many points' activations stay in cache.
const CHUNK: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub struct Mlp {
    /// Of the input, each hidden layer and the output.
    sizes: Vec<usize>,
    /// Layer by layer: a row for each input and one for the bias, and a column for each output.
    pub(crate) weights: Vec<f32>,
}

/// The memory of one pass, which is reused.
#[derive(Default)]
pub(crate) struct Pass {
    /// Each layer's input.
    inputs: Vec<Array2<f32>>,
    /// Each layer's output. Training turns a hidden one into the slope of SiLU there.
    outputs: Vec<Array2<f32>>,
    /// The loss's derivative by each layer's output.
    errors: Vec<Array2<f32>>,
}

fn flat(array: &mut Array2<f32>) -> &mut [f32] {
    array.as_slice_mut().unwrap_or_default()
}

impl Mlp {
    /// With `depth` hidden layers and random weights.
    pub fn new(dimension: usize, width: usize, depth: usize, seed: u64) -> Result<Self> {
        require!(
            width > 0 && (1..=MAX_DEPTH).contains(&depth),
            "a network of width {width} and depth {depth} is not usable",
            "give a positive width, and a depth from 1 to {MAX_DEPTH}"
        );
        let sizes = [&[dimension + 1], &vec![width; depth][..], &[dimension]].concat();
        let count = sizes.windows(2).map(|pair| (pair[0] as f64 + 1.0) * pair[1] as f64).sum::<f64>();
        require!(
            count <= MAX_WEIGHTS as f64,
            "the network would have more than {MAX_WEIGHTS} weights",
            "make it narrower, or train it in PyTorch and export it to ONNX"
        );
        let mut normals = streams::WEIGHTS.normals(seed, 0..(count as u64).div_ceil(4), 4)?.into_iter();
        let spreads = sizes
            .windows(2)
            .flat_map(|pair| std::iter::repeat_n((pair[0] as f64).sqrt().recip(), (pair[0] + 1) * pair[1]));
        Ok(Self { weights: spreads.zip(&mut normals).map(|(spread, z)| (spread * z) as f32).collect(), sizes })
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// A layer's shape, and where its weights lie.
    fn place(&self, layer: usize) -> ((usize, usize), std::ops::Range<usize>) {
        let count = |layer: usize| (self.sizes[layer] + 1) * self.sizes[layer + 1];
        let start = (0..layer).map(count).sum();
        ((self.sizes[layer] + 1, self.sizes[layer + 1]), start..start + count(layer))
    }

    fn layer(&self, layer: usize) -> ArrayView2<'_, f32> {
        let (shape, range) = self.place(layer);
        ArrayView2::from_shape(shape, &self.weights[range]).expect("a layer's place has its shape")
    }

    /// `input(row, column)` gives each point's coordinates and then its time.
    pub(crate) fn forward<'a>(
        &self,
        pass: &'a mut Pass,
        rows: usize,
        input: impl Fn(usize, usize) -> f32,
        is_training: bool,
    ) -> ArrayView2<'a, f32> {
        let layers = self.sizes.len() - 1;
        if !pass.outputs.iter().map(Array2::dim).eq(self.sizes[1..].iter().map(|&size| (rows, size))) {
            pass.inputs = self.sizes[..layers].iter().map(|size| Array2::ones((rows, size + 1))).collect();
            pass.outputs = self.sizes[1..].iter().map(|&size| Array2::zeros((rows, size))).collect();
            pass.errors = pass.outputs.clone();
        }
        for (row, cells) in flat(&mut pass.inputs[0]).chunks_mut(self.sizes[0] + 1).enumerate() {
            cells[..self.sizes[0]].iter_mut().enumerate().for_each(|(column, cell)| *cell = input(row, column));
        }
        for layer in 0..layers {
            let width = self.sizes[layer + 1];
            if layer + 1 < layers && !is_training {
                let (done, next) = pass.inputs.split_at_mut(layer + 1);
                multiply(done[layer].view(), self.layer(layer), next[0].slice_mut(s![.., ..width]));
                Silu {}.map_mut(flat(&mut next[0]));
                next[0].column_mut(width).fill(1.0);
                continue;
            }
            multiply(pass.inputs[layer].view(), self.layer(layer), pass.outputs[layer].view_mut());
            if layer + 1 < layers {
                let (sums, gates) = (flat(&mut pass.outputs[layer]), flat(&mut pass.errors[layer]));
                gates.copy_from_slice(sums);
                Sigmoid {}.map_mut(gates);
                let rows = flat(&mut pass.inputs[layer + 1])
                    .chunks_mut(width + 1)
                    .zip(sums.chunks_mut(width))
                    .zip(gates.chunks(width));
                for ((activations, sums), gates) in rows {
                    for ((activation, sum), gate) in activations.iter_mut().zip(sums).zip(gates) {
                        *activation = *sum * gate;
                        *sum = gate + *activation * (1.0 - gate);
                    }
                }
            }
        }
        pass.outputs[layers - 1].view()
    }

    /// After a training pass: writes the gradient of `scale / 2` times the squared distance to `wanted`.
    pub(crate) fn backward(&self, pass: &mut Pass, wanted: ArrayView2<f32>, scale: f32, gradient: &mut [f32]) {
        let last = self.sizes.len() - 2;
        pass.errors[last].assign(&((&pass.outputs[last] - &wanted) * scale));
        for layer in (0..=last).rev() {
            let ((shape, range), (earlier, errors)) = (self.place(layer), pass.errors.split_at_mut(layer));
            let out = ArrayViewMut2::from_shape(shape, &mut gradient[range]).expect("a layer's place has its shape");
            multiply(pass.inputs[layer].t(), errors[0].view(), out);
            if let Some(earlier) = earlier.last_mut() {
                multiply(errors[0].view(), self.layer(layer).slice(s![..-1, ..]).t(), earlier.view_mut());
                *earlier *= &pass.outputs[layer - 1];
            }
        }
    }
}

impl Field for Mlp {
    fn dimension(&self) -> usize {
        self.sizes[0] - 1
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, out: ArrayViewMut2<f64>) -> FieldResult {
        self.drift_at_times(&vec![t; x.nrows()], x, out)
    }

    fn drift_at_times(&self, times: &[f64], x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        thread_local!(static PASS: RefCell<Pass> = RefCell::default());
        PASS.with_borrow_mut(|pass| {
            let chunks = x.axis_chunks_iter(Axis(0), CHUNK).zip(out.axis_chunks_iter_mut(Axis(0), CHUNK));
            for ((x, mut out), times) in chunks.zip(times.chunks(CHUNK)) {
                // A short chunk is padded, so that a point's rounding does not depend on how many others there are.
                let input = |row, column| x.get((row, column)).or(times.get(row)).map_or(0.0, |&value| value as f32);
                out.zip_mut_with(&self.forward(pass, CHUNK, input, false).slice(s![..x.nrows(), ..]), |out, &value| {
                    *out = value.into()
                });
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        let (mut mlp, mut pass) = (Mlp::new(2, 7, 3, 0).unwrap(), Pass::default());
        let input = |row: usize, column: usize| ((3 * row + column) as f32).sin();
        let wanted = Array2::from_shape_fn((5, 2), |(row, column)| input(column, row + 4));
        let mut gradient = vec![0.0; mlp.weights.len()];
        mlp.forward(&mut pass, 5, input, true);
        mlp.backward(&mut pass, wanted.view(), 1.0, &mut gradient);
        for (k, &slope) in gradient.iter().enumerate() {
            let weight = mlp.weights[k];
            let [low, high, _] = [-0.01, 0.01, 0.0].map(|change| {
                mlp.weights[k] = weight + change;
                0.5 * (&mlp.forward(&mut pass, 5, input, false) - &wanted).mapv(|gap| f64::from(gap).powi(2)).sum()
            });
            assert!(((high - low) / 0.02 - f64::from(slope)).abs() < 3e-4, "weight {k}");
        }
        assert!(gradient.iter().filter(|slope| slope.abs() > 0.01).count() > gradient.len() / 2);
    }
}
