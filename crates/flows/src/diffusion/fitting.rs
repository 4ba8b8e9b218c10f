//! Fits a sampler's grid and weights, with no gradient through the network.
//!
//! Fine trajectories are made once. The grid is the one whose predictions best span the states that follow them,
//! which takes no further call. Then the sampler is run on that grid, and each step's weights are the least-squares fit
//! of the fine state to what this very sampler has seen so far, so every step also mends the errors before it.

use std::ops::Range;

use itoflow::Result;
use itoflow::arrays::FieldArrays;
use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use ndarray::{ArcArray2, Array2, ArrayView2, s};

use super::denoiser::Denoiser;
use super::sampler::Sampler;
use super::schedule::Level;
use super::schemes::{Course, Memory, UniPc};
use super::spacing::Spacing;

/// Fine trajectories. A grid is a list of positions among their levels.
pub(super) struct Fine {
    levels: Vec<Level>,
    /// At each level. The last are the samples.
    states: Vec<ArcArray2<f64>>,
    /// Mean products among the states and then the data that was predicted at each level.
    products: Array2<f64>,
}

/// One row for each array.
fn flatten(arrays: &[ArcArray2<f64>]) -> Array2<f64> {
    let values: Vec<f64> = arrays.iter().flatten().copied().collect();
    Array2::from_shape_vec((arrays.len(), values.len() / arrays.len()), values).unwrap_or_default()
}

/// A tiny ridge keeps nearly equal predictions from getting huge weights of opposite sign.
fn cholesky(size: usize, product: impl Fn(usize, usize) -> f64) -> Option<Cholesky<f64, Dyn>> {
    let ridge = |i: usize| 1e-11 * (product(i, i) + product(size - 1, size - 1)) + 1e-200;
    DMatrix::from_fn(size, size, |i, j| product(i, j) + if i == j { ridge(i) } else { 0.0 }).cholesky()
}

/// The weights of the sum of `basis` that is nearest to `wanted`. They are NaN if the basis is not finite.
fn least_squares(basis: &[ArcArray2<f64>], wanted: &ArcArray2<f64>) -> Vec<f64> {
    let all = flatten(&[basis, std::slice::from_ref(wanted)].concat());
    let products = all.dot(&all.t());
    let Some(factor) = cholesky(basis.len(), |i, j| products[[i, j]]) else { return vec![f64::NAN; basis.len()] };
    let with_wanted = DVector::from_vec(products.slice(s![-1, ..-1]).to_vec());
    factor.solve(&with_wanted).iter().copied().collect()
}

impl Fine {
    pub fn new(model: Denoiser, noise: ArrayView2<f64>, steps: usize) -> Result<Self> {
        let course = Course { path: model.path, levels: Spacing::Karras.levels(model.path, steps)? };
        let arrays = FieldArrays::new(&model);
        let scheme = UniPc(course.clone());
        let mut march = course.begin(&scheme, &arrays, noise.to_shared())?;
        let mut states = Vec::new();
        let mut data = Vec::new();
        for step in 0..steps {
            march = march.step_to((step + 1) as f64, None)?;
            let memory = Memory::unpack(&march.carried()?);
            states.push(memory.x);
            data.push(memory.data);
        }
        states.push(march.x()?);
        let all = flatten(&[&states[..], &data].concat());
        Ok(Self { products: all.dot(&all.t()) / all.ncols() as f64, levels: course.levels, states })
    }

    /// The position of the samples.
    fn last(&self) -> usize {
        self.levels.len() - 1
    }

    /// The position at which each of a grid's steps ends.
    fn step_ends(&self, grid: &[usize]) -> impl Iterator<Item = usize> {
        grid[1..].iter().copied().chain([self.last()])
    }

    /// How far the state after each step lies from the span of the start and the predictions so far. Errors made in
    /// heavy noise grow the most, which dividing by α allows for.
    fn shortfall(&self, grid: &[usize]) -> f64 {
        let predictions = grid.iter().map(|level| self.states.len() + level);
        let basis: Vec<usize> = [0].into_iter().chain(predictions).collect();
        let Some(factor) = cholesky(basis.len(), |i, j| self.products[[basis[i], basis[j]]]) else {
            return f64::INFINITY;
        };
        let mut total = 0.0;
        for (step, end) in self.step_ends(grid).enumerate() {
            let known = step + 2;
            let mut parts = DVector::from_fn(known, |i, _| self.products[[basis[i], end]]);
            factor.l_dirty().view((0, 0), (known, known)).solve_lower_triangular_mut(&mut parts);
            total += (self.products[[end, end]] - parts.norm_squared()).max(0.0) / self.levels[end].alpha;
        }
        total
    }

    /// The grid with a run of its positions moved, if they stay in order.
    fn slide(&self, grid: &[usize], run: Range<usize>, shift: isize) -> Option<Vec<usize>> {
        let mut moved = grid.to_vec();
        for level in &mut moved[run] {
            *level = level.saturating_add_signed(shift);
        }
        let is_in_order = moved.is_sorted_by(|a, b| a < b) && moved[moved.len() - 1] < self.last();
        is_in_order.then_some(moved)
    }

    /// Starts from an even grid, and slides runs of it while that helps.
    fn best_grid(&self, nfe: usize) -> Vec<usize> {
        let mut grid: Vec<usize> = (0..nfe).map(|k| k * self.last() * 9 / (10 * nfe)).collect();
        let mut least = self.shortfall(&grid);
        let mut before = f64::INFINITY;
        while least < before * (1.0 - 1e-4) {
            before = least;
            let runs = (1..nfe).flat_map(|first| (first + 1..=nfe).map(move |end| first..end));
            for run in runs {
                for shift in [-4, 4, -1, 1] {
                    let Some(moved) = self.slide(&grid, run.clone(), shift) else { continue };
                    let shortfall = self.shortfall(&moved);
                    if shortfall < least {
                        grid = moved;
                        least = shortfall;
                    }
                }
            }
        }
        grid
    }

    /// The sampler with so many calls that follows these trajectories best.
    pub fn fit(&self, model: Denoiser, nfe: usize) -> Result<Sampler> {
        let grid = self.best_grid(nfe);
        let mut x = self.states[0].clone();
        let mut basis = vec![x.clone()];
        let mut weights = Vec::new();
        for (&start, end) in grid.iter().zip(self.step_ends(&grid)) {
            basis.push(model.data(self.levels[start], x.view())?.into_shared());
            let row = least_squares(&basis, &self.states[end]);
            let mut sum = Array2::zeros(x.dim());
            for (vector, &weight) in basis.iter().zip(&row) {
                sum = sum + vector * weight;
            }
            x = sum.into_shared();
            weights.push(row);
        }
        Ok(Sampler::Fitted { times: grid.iter().map(|&level| self.levels[level].time).collect(), weights })
    }
}
