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
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, Zip, aview1, s};

use super::posterior::{Posterior, curvature, falloff};
use super::{Density, Gaussian, Mixture, check_points};
use crate::{Backend, Result};

/// Modes within this squared distance of the centre, in standard deviations, keep ten digits of an expanded logit.
const COMPACT: f64 = 1e6;
/// A smaller weight, relative to the largest, changes no sum.
const NEGLIGIBLE_LOGIT: f64 = -40.0;
/// So many components are weighed at a time: many for a matrix product, and few if each keeps its own offsets.
const EXPANDED_RUN: usize = 128;
const PLAIN_RUN: usize = 8;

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
        let mut view = Viewpoint::new(self, &Posterior::score(|value| value));
        let mut all = Vec::new();
        for tile in x.axis_chunks_iter(Axis(0), TILE) {
            all.extend(&view.log_densities(tile)?[..tile.nrows()]);
        }
        Ok(all.into())
    }

    /// How the rows of `x` divide among the components.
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
        let mut view = Viewpoint::new(self, posterior);
        let mut all = Array2::zeros(x.dim());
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

fn is_round(component: &Gaussian) -> bool {
    component.variances.iter().all(|&variance| variance == component.variances[0])
}

fn matrix(rows: &mut [Row<f64>]) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((rows.len(), TILE), bytemuck::cast_slice_mut(rows)).expect("rows have no gaps")
}

impl Expansion {
    /// `None` unless the components share their axes and lie close enough together.
    fn new(mixture: &Mixture, posterior: &Posterior<f64>, peaks: &[f64]) -> Option<Self> {
        let components = &mixture.components;
        if components.iter().any(|other| other.axes != components[0].axes) {
            return None;
        }
        let size = mixture.dimension();
        let centre = mixture.mean();
        let mut means = Array2::zeros((components.len(), size));
        for (mut row, component) in means.rows_mut().into_iter().zip(components) {
            row.assign(&(&component.mean - &centre));
        }
        let means = components[0].onto_axes(means.reversed_axes());

        let squares = if components.iter().all(is_round) { 1 } else { size };
        let ones = Array2::ones((components.len(), size + squares + 1));
        let mut expansion = Self { centre, squares, logits: ones.clone(), contributions: ones };
        for (k, component) in components.iter().enumerate() {
            let mut below_peak = 0.0;
            for (j, &variance) in component.variances.iter().enumerate() {
                let precision = posterior.precision(variance);
                let gain = posterior.gain(variance) * precision;
                let at_centre = posterior.offset(0.0, means[[j, k]]);
                let square = expansion.square_of(j);
                expansion.logits[[k, j]] = -precision * at_centre;
                expansion.logits[[k, square]] = curvature(precision);
                expansion.contributions[[k, j]] = posterior.contribution(gain * at_centre, means[[j, k]]);
                expansion.contributions[[k, square]] = gain;
                below_peak += falloff(precision, at_centre);
            }
            let is_compact = 2.0 * below_peak <= COMPACT;
            if !is_compact {
                return None;
            }
            expansion.logits[[k, size + squares]] = peaks[k] - below_peak;
        }
        Some(expansion)
    }

    /// The feature that holds the square of coordinate `j`.
    fn square_of(&self, j: usize) -> usize {
        self.centre.len() + j.min(self.squares - 1)
    }
}

/// A component's logit at its own mean.
fn peak(weight: f64, component: &Gaussian, posterior: &Posterior<f64>) -> f64 {
    let along_axis = |&variance: &f64| 0.5 * libm::log(posterior.precision(variance) / TAU);
    let log_height = match is_round(component) {
        true => component.variances.len() as f64 * along_axis(&component.variances[0]),
        false => component.variances.iter().map(along_axis).sum(),
    };
    libm::log(weight) + log_height
}

impl<'a> Viewpoint<'a> {
    fn new(mixture: &'a Mixture, posterior: &Posterior<f64>) -> Self {
        let components = mixture.weights.iter().zip(&mixture.components);
        let peaks: Vec<f64> = components.map(|(&weight, component)| peak(weight, component, posterior)).collect();
        let expansion = Expansion::new(mixture, posterior, &peaks);
        let run = if expansion.is_some() { EXPANDED_RUN } else { PLAIN_RUN };
        let rows = vec![Row::default(); 1 + peaks.len().min(run)];
        Self {
            mixture,
            posterior: *posterior,
            peaks,
            expansion,
            points: Array2::default((0, 0)),
            offsets: Vec::new(),
            logits: rows.clone(),
            weights: rows,
        }
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.peaks.len();
        let length = self.logits.len() - 1;
        (0..count).step_by(length).map(move |first| first..count.min(first + length))
    }

    fn load(&mut self, tile: ArrayView2<f64>) {
        let size = tile.ncols();
        let mut points = Array2::zeros((size, TILE));
        points.slice_mut(s![.., ..tile.nrows()]).assign(&tile.t());
        let Some(expansion) = &self.expansion else {
            self.points = points;
            return;
        };
        let along = self.mixture.components[0].onto_axes(offsets(&self.posterior, points, expansion.centre.view()));
        self.points = Array2::zeros((size + expansion.squares + 1, TILE));
        for (j, row) in along.rows().into_iter().enumerate() {
            self.points.row_mut(j).assign(&row);
            self.points.row_mut(expansion.square_of(j)).zip_mut_with(&row, |sum, z| *sum += z * z);
        }
        self.points.row_mut(size + expansion.squares).fill(1.0);
    }

    fn find_logits(&mut self, run: Range<usize>) {
        let mut logits = matrix(&mut self.logits[1..=run.len()]);
        if let Some(expansion) = &self.expansion {
            return general_mat_mul(1.0, &expansion.logits.slice(s![run, ..]), &self.points, 0.0, &mut logits);
        }
        self.offsets.clear();
        for (k, mut logits) in run.zip(logits.rows_mut()) {
            let component = &self.mixture.components[k];
            let mut offsets = component.onto_axes(offsets(&self.posterior, self.points.clone(), component.mean.view()));
            logits.fill(self.peaks[k]);
            for (mut row, &variance) in offsets.rows_mut().into_iter().zip(&component.variances) {
                let precision = self.posterior.precision(variance);
                logits.zip_mut_with(&row, |logit, &offset| *logit -= falloff(precision, offset));
                row *= precision;
            }
            self.offsets.push(offsets);
        }
    }

    /// Sets the weights of the spare row and of so many more to `exp(logit - reference)`.
    fn weigh(&mut self, count: usize, reference: Row<f64>) -> Result<()> {
        static EXPONENTIAL: OnceLock<Result<Exponential, KernelError>> = OnceLock::new();
        let Exponential { program, constants } =
            EXPONENTIAL.get_or_init(Exponential::compile).as_ref().map_err(Clone::clone)?;
        let call = Call {
            iterations: count + 1,
            constants,
            columns: &[reference],
            stream: &self.logits,
            outputs: &mut self.weights,
            ..Call::default()
        };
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
        let mut top = Row::splat(f64::MIN);
        let mut total = [0.0; TILE];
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
        let size = tile.ncols();
        // The last row sums the weights.
        let rows = self.expansion.as_ref().map_or(size + 1, |expansion| expansion.contributions.ncols());
        let mut sums = Array2::<f64>::zeros((rows, TILE));
        let mut top = Row::splat(f64::MIN);
        for run in self.runs() {
            self.weigh_run(run.clone(), &mut top)?;
            sums.rows_mut().into_iter().for_each(|mut row| row *= &aview1(&self.weights[0][..]));
            self.add_contributions(run, &mut sums);
        }
        let mut average = sums.slice(s![..size, ..]).to_owned();
        let scale = sums.row(rows - 1).recip();
        for (j, mut row) in average.rows_mut().into_iter().enumerate() {
            if let Some(expansion) = &self.expansion {
                let gains = sums.row(expansion.square_of(j));
                Zip::from(&mut row).and(gains).and(self.points.row(j)).for_each(|sum, gain, z| *sum += gain * z);
            }
            row *= &scale;
        }
        let Some(expansion) = &self.expansion else { return Ok(average) };
        Ok(contributions(&self.posterior, self.mixture.components[0].off_axes(average), expansion.centre.view()))
    }

    /// Adds the weighted contributions of the run that was weighed last.
    fn add_contributions(&mut self, run: Range<usize>, sums: &mut Array2<f64>) {
        let weights = matrix(&mut self.weights[1..=run.len()]);
        if let Some(expansion) = &self.expansion {
            return general_mat_mul(1.0, &expansion.contributions.slice(s![run, ..]).t(), &weights, 1.0, sums);
        }
        let components = self.mixture.components[run].iter().zip(weights.rows());
        for ((component, weights), mut pulls) in components.zip(self.offsets.drain(..)) {
            for (mut row, &variance) in pulls.rows_mut().into_iter().zip(&component.variances) {
                row *= self.posterior.gain(variance);
            }
            let own = contributions(&self.posterior, component.off_axes(pulls), component.mean.view());
            for (sum, own) in sums.rows_mut().into_iter().zip(own.rows()) {
                Zip::from(sum).and(own).and(weights).for_each(|sum, own, weight| *sum += weight * own);
            }
            sums.row_mut(own.nrows()).scaled_add(1.0, &weights);
        }
    }
}

fn offsets(posterior: &Posterior<f64>, points: Array2<f64>, mean: ArrayView1<f64>) -> Array2<f64> {
    with_each_coordinate(points, mean, |x, mean| posterior.offset(x, mean))
}

fn contributions(posterior: &Posterior<f64>, pulls: Array2<f64>, mean: ArrayView1<f64>) -> Array2<f64> {
    with_each_coordinate(pulls, mean, |pull, mean| posterior.contribution(pull, mean))
}

/// Combines every point, in place, with the same coordinate of `other`.
fn with_each_coordinate(
    mut points: Array2<f64>,
    other: ArrayView1<f64>,
    combine: impl Fn(f64, f64) -> f64,
) -> Array2<f64> {
    for (mut row, &other) in points.rows_mut().into_iter().zip(other) {
        row.mapv_inplace(|value| combine(value, other));
    }
    points
}

/// The engine's own `exp` of its stream less its column.
struct Exponential {
    program: Program<f64>,
    constants: Vec<f64>,
}

impl Exponential {
    fn compile() -> Result<Self, KernelError> {
        let mut graph = Graph::default();
        let logit = graph.input(Input::Noise(0));
        let reference = graph.input(Input::PathParameter(0));
        let lowest = graph.constant(NEGLIGIBLE_LOGIT);
        let zero = graph.constant(0.0);
        let gap = graph.binary(Binary::Sub, logit, reference);
        let is_negligible = graph.binary(Binary::Less, gap, lowest);
        // Clamping keeps the weights that are thrown away from being subnormal, which is slow.
        let clamped = graph.binary(Binary::Max, gap, lowest);
        let weight = graph.unary(Unary::Exp, clamped);
        let result = graph.add(Op::Select(is_negligible, zero, weight));
        let target = Target::new(Backend::from_environment()?, TILE as u64);
        let program = Program::new(graph, Vec::new(), vec![result], 1, target)?;
        let constants = program.constants(&[])?;
        Ok(Self { program, constants })
    }
}
