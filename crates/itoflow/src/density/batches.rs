//! What a mixture says about many points, a tile of them and a run of components at a time.
//!
//! If the components share their axes, a logit and a contribution are both linear in the point's coordinates and their
//! squares. All the work is then two matrix products with an `exp` between them.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;

use itoflow_graph::{Binary, Graph, Input, Op, Unary};
use itoflow_kernel::{Call, KernelError, Program, Row, TILE, Target, Workspace};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, aview1, s};

use super::{Density, Gaussian, Mixture, Posterior, check_points};
use crate::{Backend, Result};

/// Modes within this squared distance of the centre, in standard deviations, keep ten digits of an expanded logit.
const COMPACT: f64 = 1e6;
/// A smaller weight, relative to the largest, changes no sum.
const NEGLIGIBLE_LOGIT: f64 = -40.0;

/// Of some points, by the chances that each came from each component.
#[derive(Clone, Debug)]
pub struct Membership {
    /// The sum of the chances, for each component.
    pub counts: Array1<f64>,
    /// The sum of the squared distances from the components' means, in their standard deviations.
    pub squares: f64,
}

impl Mixture {
    pub(super) fn log_densities(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        let (mut view, mut all) = (Viewpoint::new(self, &Posterior::score(|value| value)), Vec::new());
        for tile in x.axis_chunks_iter(Axis(0), TILE) {
            all.extend(&view.log_densities(tile)?[..tile.nrows()]);
        }
        Ok(all.into())
    }

    pub fn membership(&self, x: ArrayView2<f64>) -> Result<Membership> {
        check_points(x, self.dimension())?;
        let mut view = Viewpoint::new(self, &Posterior::score(|value| value));
        let mut found = Membership { counts: Array1::zeros(self.weights.len()), squares: 0.0 };
        for tile in x.axis_chunks_iter(Axis(0), TILE) {
            let whole = view.log_densities(tile)?;
            for run in view.runs() {
                // A single run's logits are still there.
                if run.len() < self.weights.len() {
                    view.find_logits(run.clone());
                }
                view.weigh(run.len(), whole)?;
                for (k, (chances, logits)) in run.zip(view.weights[1..].iter().zip(&view.logits[1..])) {
                    let [chances, logits] = [chances, logits].map(|row| aview1(&row[..tile.nrows()]));
                    found.counts[k] += chances.sum();
                    found.squares += 2.0 * (view.peaks[k] * chances.sum() - chances.dot(&logits));
                }
            }
        }
        Ok(found)
    }

    /// The average at each row of `x`.
    pub fn expect(&self, x: ArrayView2<f64>, posterior: &Posterior<f64>) -> Result<Array2<f64>> {
        check_points(x, self.dimension())?;
        let (mut view, mut all) = (Viewpoint::new(self, posterior), Array2::zeros(x.dim()));
        for (tile, mut out) in x.axis_chunks_iter(Axis(0), TILE).zip(all.axis_chunks_iter_mut(Axis(0), TILE)) {
            out.assign(&view.average(tile)?.slice(s![.., ..tile.nrows()]).t());
        }
        Ok(all)
    }
}

/// A mixture as one [`Posterior`] sees it, and the tile at hand. Its arrays have one point to a column.
struct Viewpoint<'a> {
    mixture: &'a Mixture,
    posterior: Posterior<f64>,
    /// Each component's logit at its own mean.
    peaks: Vec<f64>,
    expansion: Option<Expansion>,
    /// The coordinates, or an expansion's features of them.
    points: Array2<f64>,
    /// With no expansion, the points' offsets along each component's axes, divided by the variances there.
    offsets: Vec<Array2<f64>>,
    /// A run's come after one spare row.
    logits: Vec<Row<f64>>,
    weights: Vec<Row<f64>>,
}

/// The features are the coordinates along the axes from the centre, their squares (summed, if all components are
/// round), and 1.
struct Expansion {
    centre: Array1<f64>,
    squares: usize,
    /// One row for each component and one column for each feature.
    logits: Array2<f64>,
    /// Likewise: a contribution's constant part, its gains on the coordinates, and 1.
    contributions: Array2<f64>,
}

impl Posterior<f64> {
    fn precision(&self, variance: f64) -> f64 {
        (self.alpha * self.alpha * variance + self.sigma * self.sigma).recip()
    }

    fn gain(&self, variance: f64) -> f64 {
        self.on_covariance * variance + self.on_identity
    }
}

fn is_round(component: &Gaussian) -> bool {
    component.variances.iter().all(|&variance| variance == component.variances[0])
}

fn matrix(rows: &mut [Row<f64>]) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((rows.len(), TILE), bytemuck::cast_slice_mut(rows)).expect("rows have no gaps")
}

impl Expansion {
    fn new(mixture: &Mixture, posterior: &Posterior<f64>, peaks: &[f64]) -> Option<Self> {
        let (components, size, centre) = (&mixture.components, mixture.dimension(), mixture.mean());
        components.iter().all(|other| other.axes == components[0].axes).then_some(())?;
        let squares = if components.iter().all(is_round) { 1 } else { size };
        let mut means = Array2::zeros((components.len(), size));
        means.rows_mut().into_iter().zip(components).for_each(|(mut row, own)| row.assign(&(&own.mean - &centre)));
        let means = components[0].onto_axes(means.reversed_axes());
        let [mut logits, mut contributions] = [(); 2].map(|()| Array2::ones((components.len(), size + squares + 1)));
        for (k, component) in components.iter().enumerate() {
            let mut distance = 0.0;
            for (j, &variance) in component.variances.iter().enumerate() {
                let (precision, gap) = (posterior.precision(variance), posterior.alpha * means[[j, k]]);
                let (gain, square) = (posterior.gain(variance) * precision, size + j.min(squares - 1));
                (logits[[k, j]], logits[[k, square]]) = (precision * gap, -0.5 * precision);
                contributions[[k, j]] = posterior.on_mean * means[[j, k]] - gain * gap;
                contributions[[k, square]] = gain;
                distance += precision * gap * gap;
            }
            (distance <= COMPACT).then_some(())?;
            logits[[k, size + squares]] = peaks[k] - 0.5 * distance;
        }
        Some(Self { centre, squares, logits, contributions })
    }
}

impl<'a> Viewpoint<'a> {
    fn new(mixture: &'a Mixture, posterior: &Posterior<f64>) -> Self {
        let peak = |(&weight, component): (&f64, &Gaussian)| {
            let log_height = |&variance: &f64| 0.5 * libm::log(posterior.precision(variance) / TAU);
            libm::log(weight)
                + match is_round(component) {
                    true => component.variances.len() as f64 * log_height(&component.variances[0]),
                    false => component.variances.iter().map(log_height).sum(),
                }
        };
        let peaks: Vec<f64> = mixture.weights.iter().zip(&mixture.components).map(peak).collect();
        let expansion = Expansion::new(mixture, posterior, &peaks);
        let rows = vec![Row::default(); 1 + peaks.len().min(if expansion.is_some() { 128 } else { 8 })];
        let (points, offsets) = (Array2::default((0, 0)), Vec::new());
        Self { mixture, posterior: *posterior, peaks, expansion, points, offsets, logits: rows.clone(), weights: rows }
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, length) = (self.peaks.len(), self.logits.len() - 1);
        (0..count).step_by(length).map(move |first| first..count.min(first + length))
    }

    fn load(&mut self, tile: ArrayView2<f64>) {
        let size = tile.ncols();
        let mut points = Array2::zeros((size, TILE));
        points.slice_mut(s![.., ..tile.nrows()]).assign(&tile.t());
        let Some(Expansion { centre, squares, .. }) = &self.expansion else { return self.points = points };
        let along = self.mixture.components[0].onto_axes(shifted(points, -self.posterior.alpha, centre.view()));
        self.points = Array2::zeros((size + squares + 1, TILE));
        for (j, row) in along.rows().into_iter().enumerate() {
            self.points.row_mut(j).assign(&row);
            self.points.row_mut(size + j.min(squares - 1)).zip_mut_with(&row, |sum, z| *sum += z * z);
        }
        self.points.row_mut(size + squares).fill(1.0);
    }

    fn find_logits(&mut self, run: Range<usize>) {
        let mut logits = matrix(&mut self.logits[1..=run.len()]);
        if let Some(expansion) = &self.expansion {
            return general_mat_mul(1.0, &expansion.logits.slice(s![run, ..]), &self.points, 0.0, &mut logits);
        }
        self.offsets.clear();
        for (k, mut logits) in run.zip(logits.rows_mut()) {
            let component = &self.mixture.components[k];
            let mut offsets =
                component.onto_axes(shifted(self.points.clone(), -self.posterior.alpha, component.mean.view()));
            logits.fill(self.peaks[k]);
            for (mut row, &variance) in offsets.rows_mut().into_iter().zip(&component.variances) {
                let precision = self.posterior.precision(variance);
                logits.zip_mut_with(&row, |logit, offset| *logit -= 0.5 * precision * offset * offset);
                row *= precision;
            }
            self.offsets.push(offsets);
        }
    }

    /// Sets the weights of the spare row and of so many more to `exp(logit - reference)`.
    fn weigh(&mut self, count: usize, reference: Row<f64>) -> Result<()> {
        static EXPONENTIAL: OnceLock<Result<(Program<f64>, Vec<f64>), KernelError>> = OnceLock::new();
        let (program, constants) = EXPONENTIAL.get_or_init(exponential).as_ref().map_err(Clone::clone)?;
        let (columns, stream) = (&[reference], &self.logits);
        let call =
            Call { iterations: count + 1, constants, columns, stream, outputs: &mut self.weights, ..Call::default() };
        Ok(program.run(call, &mut Workspace::default())?)
    }

    /// Weighs a run against the largest logit so far, which it updates. The spare row gets the factor by which earlier
    /// weights shrink.
    fn weigh_run(&mut self, run: Range<usize>, top: &mut Row<f64>) -> Result<()> {
        self.find_logits(run.clone());
        self.logits[0] = *top;
        for logits in &self.logits[1..=run.len()] {
            top.iter_mut().zip(logits.iter()).for_each(|(top, &logit)| *top = if logit > *top { logit } else { *top });
        }
        self.weigh(run.len(), *top)
    }

    fn log_densities(&mut self, tile: ArrayView2<f64>) -> Result<Row<f64>> {
        self.load(tile);
        let (mut top, mut total) = (Row::splat(f64::MIN), [0.0; TILE]);
        for run in self.runs() {
            self.weigh_run(run.clone(), &mut top)?;
            total.iter_mut().zip(self.weights[0].iter()).for_each(|(total, factor)| *total *= factor);
            for weights in &self.weights[1..=run.len()] {
                total.iter_mut().zip(weights.iter()).for_each(|(total, weight)| *total += weight);
            }
        }
        Ok(Row(std::array::from_fn(|lane| top[lane] + libm::log(total[lane]))))
    }

    fn average(&mut self, tile: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.load(tile);
        let (size, components, posterior) = (tile.ncols(), &self.mixture.components, self.posterior);
        // The last row sums the weights.
        let rows = self.expansion.as_ref().map_or(size + 1, |expansion| expansion.contributions.ncols());
        let (mut top, mut sums) = (Row::splat(f64::MIN), Array2::<f64>::zeros((rows, TILE)));
        for run in self.runs() {
            self.weigh_run(run.clone(), &mut top)?;
            sums.rows_mut().into_iter().for_each(|mut row| row *= &aview1(&self.weights[0][..]));
            let weights = matrix(&mut self.weights[1..=run.len()]);
            if let Some(expansion) = &self.expansion {
                general_mat_mul(1.0, &expansion.contributions.slice(s![run, ..]).t(), &weights, 1.0, &mut sums);
                continue;
            }
            for ((component, mut pulls), weights) in
                components[run].iter().zip(self.offsets.drain(..)).zip(weights.rows())
            {
                for (mut row, &variance) in pulls.rows_mut().into_iter().zip(&component.variances) {
                    row *= posterior.gain(variance);
                }
                let own = shifted(component.off_axes(pulls), posterior.on_mean, component.mean.view());
                for (sum, own) in sums.rows_mut().into_iter().zip(own.rows()) {
                    ndarray::Zip::from(sum).and(own).and(weights).for_each(|sum, own, weight| *sum += weight * own);
                }
                sums.row_mut(size).scaled_add(1.0, &weights);
            }
        }
        let (mut average, scale) = (sums.slice(s![..size, ..]).to_owned(), sums.row(rows - 1).recip());
        for (j, mut row) in average.rows_mut().into_iter().enumerate() {
            if let Some(Expansion { squares, .. }) = &self.expansion {
                let (gains, along) = (sums.row(size + j.min(squares - 1)), self.points.row(j));
                ndarray::Zip::from(&mut row).and(gains).and(along).for_each(|sum, gain, z| *sum += gain * z);
            }
            row *= &scale;
        }
        Ok(match &self.expansion {
            Some(expansion) => shifted(components[0].off_axes(average), posterior.on_mean, expansion.centre.view()),
            None => average,
        })
    }
}

fn shifted(mut points: Array2<f64>, factor: f64, by: ArrayView1<f64>) -> Array2<f64> {
    points.rows_mut().into_iter().zip(by).for_each(|(mut row, &shift)| row += factor * shift);
    points
}

/// The engine's own `exp` of its stream less its column, and that program's constants.
fn exponential() -> Result<(Program<f64>, Vec<f64>), KernelError> {
    let mut graph = Graph::default();
    let [logit, reference] = [Input::Noise(0), Input::PathParameter(0)].map(|input| graph.input(input));
    let [lowest, zero] = [NEGLIGIBLE_LOGIT, 0.0].map(|value| graph.constant(value));
    let gap = graph.binary(Binary::Sub, logit, reference);
    // Clamping keeps the weights that are thrown away from being subnormal, which is slow.
    let (is_negligible, clamped) = (graph.binary(Binary::Less, gap, lowest), graph.binary(Binary::Max, gap, lowest));
    let weight = graph.unary(Unary::Exp, clamped);
    let result = graph.add(Op::Select(is_negligible, zero, weight));
    let program =
        Program::new(graph, Vec::new(), vec![result], 1, Target::new(Backend::from_environment()?, TILE as u64))?;
    program.constants(&[]).map(|constants| (program, constants))
}
