//! A multilayer perceptron from `(x, t)` to a velocity, with SiLU between its layers and a direct backward pass.
//!
//! Activations have one row for each point and a last column of ones, so a layer and its bias are one product.

mod matmul;

use std::cell::RefCell;
use std::ops::Range;

use itoflow::{Field, FieldResult, Result, require};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rten_simd::SimdUnaryOp;
use rten_vecmath::{Sigmoid, Silu};

use self::matmul::multiply;
use crate::streams;

const MAX_WEIGHTS: usize = 100_000_000;
const MAX_DEPTH: usize = 100;
/// So many points' activations stay in cache.
const CHUNK: usize = 128;

/// A network in f32 whose input is a point and then its time.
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

/// What a forward pass is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Inference,
    /// It also keeps what the backward pass needs.
    Training,
}

impl Pass {
    /// Makes room for so many points in layers of these sizes, unless there is just that room already.
    fn prepare(&mut self, rows: usize, sizes: &[usize]) {
        let shapes = sizes[1..].iter().map(|&size| (rows, size));
        if !self.outputs.iter().map(Array2::dim).eq(shapes.clone()) {
            self.inputs = sizes[..sizes.len() - 1].iter().map(|size| Array2::ones((rows, size + 1))).collect();
            self.outputs = shapes.map(Array2::zeros).collect();
            self.errors = self.outputs.clone();
        }
    }

    /// Gives the next layer the SiLU of this one's output, and leaves its slope in the output's place.
    fn activate_keeping_slopes(&mut self, layer: usize) {
        let width = self.outputs[layer].ncols();
        let sums = flat(&mut self.outputs[layer]);
        // The errors are not needed until the backward pass, so their memory is borrowed.
        let gates = flat(&mut self.errors[layer]);
        gates.copy_from_slice(sums);
        Sigmoid {}.map_mut(gates);
        let activations = flat(&mut self.inputs[layer + 1]).chunks_mut(width + 1);
        for ((activations, sums), gates) in activations.zip(sums.chunks_mut(width)).zip(gates.chunks(width)) {
            for ((activation, sum), gate) in activations.iter_mut().zip(sums).zip(gates) {
                *activation = *sum * gate;
                *sum = gate + *activation * (1.0 - gate);
            }
        }
    }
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
        let mut weights = Vec::with_capacity(count as usize);
        for pair in sizes.windows(2) {
            let spread = (pair[0] as f64).sqrt().recip();
            weights.extend(normals.by_ref().take((pair[0] + 1) * pair[1]).map(|z| (spread * z) as f32));
        }
        Ok(Self { sizes, weights })
    }

    /// The weights must be as many as the sizes need.
    pub(crate) fn with_weights(sizes: Vec<usize>, weights: Vec<f32>) -> Self {
        Self { sizes, weights }
    }

    /// Of the input, each hidden layer and the output.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn shape(&self, layer: usize) -> [usize; 2] {
        [self.sizes[layer] + 1, self.sizes[layer + 1]]
    }

    /// Where a layer lies among the weights.
    fn place(&self, layer: usize) -> Range<usize> {
        let count = |layer: usize| self.shape(layer).iter().product::<usize>();
        let start = (0..layer).map(count).sum();
        start..start + count(layer)
    }

    pub(crate) fn layer(&self, layer: usize) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape(layer), &self.weights[self.place(layer)])
            .expect("a layer's place has its shape")
    }

    /// `input(row, column)` gives each point's coordinates and then its time.
    pub(crate) fn forward<'a>(
        &self,
        pass: &'a mut Pass,
        rows: usize,
        input: impl Fn(usize, usize) -> f32,
        purpose: Purpose,
    ) -> ArrayView2<'a, f32> {
        pass.prepare(rows, &self.sizes);
        for (row, cells) in flat(&mut pass.inputs[0]).chunks_mut(self.sizes[0] + 1).enumerate() {
            for (column, cell) in cells[..self.sizes[0]].iter_mut().enumerate() {
                *cell = input(row, column);
            }
        }
        let last = self.sizes.len() - 2;
        for layer in 0..last {
            if purpose == Purpose::Training {
                multiply(pass.inputs[layer].view(), self.layer(layer), pass.outputs[layer].view_mut());
                pass.activate_keeping_slopes(layer);
            } else {
                // Nothing is kept, so the product goes straight into the next layer's input.
                let width = self.sizes[layer + 1];
                let (done, next) = pass.inputs.split_at_mut(layer + 1);
                multiply(done[layer].view(), self.layer(layer), next[0].slice_mut(s![.., ..width]));
                Silu {}.map_mut(flat(&mut next[0]));
                next[0].column_mut(width).fill(1.0);
            }
        }
        multiply(pass.inputs[last].view(), self.layer(last), pass.outputs[last].view_mut());
        pass.outputs[last].view()
    }

    /// After a training pass: writes the gradient of `scale / 2` times the squared distance to `wanted`.
    pub(crate) fn backward(&self, pass: &mut Pass, wanted: ArrayView2<f32>, scale: f32, gradient: &mut [f32]) {
        let last = self.sizes.len() - 2;
        pass.errors[last].assign(&((&pass.outputs[last] - &wanted) * scale));
        for layer in (0..=last).rev() {
            let (earlier, errors) = pass.errors.split_at_mut(layer);
            let out = ArrayViewMut2::from_shape(self.shape(layer), &mut gradient[self.place(layer)])
                .expect("a layer's place has its shape");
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
                let velocities = self.forward(pass, CHUNK, input, Purpose::Inference);
                out.zip_mut_with(&velocities.slice(s![..x.nrows(), ..]), |out, &value| *out = value.into());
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
        let mut mlp = Mlp::new(2, 7, 3, 0).unwrap();
        let mut pass = Pass::default();
        let input = |row: usize, column: usize| ((3 * row + column) as f32).sin();
        let wanted = Array2::from_shape_fn((5, 2), |(row, column)| input(column, row + 4));
        let mut gradient = vec![0.0; mlp.weights.len()];
        mlp.forward(&mut pass, 5, input, Purpose::Training);
        mlp.backward(&mut pass, wanted.view(), 1.0, &mut gradient);
        for (k, &slope) in gradient.iter().enumerate() {
            let weight = mlp.weights[k];
            let [low, high, _] = [-0.01, 0.01, 0.0].map(|change| {
                mlp.weights[k] = weight + change;
                0.5 * (&mlp.forward(&mut pass, 5, input, Purpose::Inference) - &wanted)
                    .mapv(|gap| f64::from(gap).powi(2))
                    .sum()
            });
            assert!(((high - low) / 0.02 - f64::from(slope)).abs() < 3e-4, "weight {k}");
        }
        assert!(gradient.iter().filter(|slope| slope.abs() > 0.01).count() > gradient.len() / 2);
    }
}
