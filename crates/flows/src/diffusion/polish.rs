//! For a cheap model: moves all of a sampler's times and weights together to lower its final error, by Levenberg and
//! Marquardt's method on finite differences.
//!
//! The error comes mostly from rare points near the border between two modes. So the polish draws a large pool of noise
//! of its own, and each round fits to the pool's worst points and to a weighted sample of the rest.

use itoflow::Result;
use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::denoiser::Denoiser;
use super::sampler::Sampler;
use crate::streams;

const ROUNDS: usize = 12;
const POOL: u64 = 40_000;
/// The pool is sampled in parts of so many rows, one to a thread.
const PART: usize = 1000;
/// Of the worst points, and of the others.
const CHOSEN: usize = 500;
/// Large enough to stand clear of an f32 network's rounding.
const NUDGE: f64 = 1e-4;
/// How many ever stronger dampings one round tries.
const ATTEMPTS: usize = 16;

/// Fitted samplers of one budget as vectors: `log(α/σ)` at each time but the first, and then the rows of weights.
#[derive(Clone, Copy)]
struct Family<'a> {
    model: Denoiser<'a>,
    first_time: f64,
    nfe: usize,
}

impl Family<'_> {
    fn parameters(&self, times: &[f64], weights: &[Vec<f64>]) -> Array1<f64> {
        let log_snrs = times[1..].iter().map(|&time| self.model.path.schedule().at(time).log_snr());
        log_snrs.chain(weights.concat()).collect()
    }

    fn sampler(&self, parameters: &Array1<f64>) -> Sampler {
        let mut values = parameters.iter().copied();
        let mut times = vec![self.first_time];
        for log_snr in values.by_ref().take(self.nfe - 1) {
            times.push(self.model.path.schedule().with_log_snr(log_snr).time);
        }
        let weights = (0..self.nfe).map(|step| values.by_ref().take(step + 2).collect()).collect();
        Sampler::Fitted { times, weights }
    }
}

/// Rows of noise, and the reference's samples from them.
struct Points {
    noise: Array2<f64>,
    wanted: Array2<f64>,
}

fn sample_in_parts(model: Denoiser, sampler: &Sampler, noise: &Array2<f64>) -> Result<Array2<f64>> {
    let parts: Vec<_> = noise.axis_chunks_iter(Axis(0), PART).collect();
    let parts: Vec<_> = parts.into_par_iter().map(|part| model.sample(sampler, part, 0)).collect::<Result<_>>()?;
    Ok(Array2::from_shape_fn(noise.dim(), |(row, column)| parts[row / PART][[row % PART, column]]))
}

/// One round's least-squares problem.
struct Round<'a> {
    family: Family<'a>,
    points: Points,
    /// A column: the root of the number of the pool's points that each one stands for.
    emphasis: Array2<f64>,
}

impl<'a> Round<'a> {
    /// On the pool's points with the largest `errors`, and on evenly spaced ones among the rest.
    fn new(family: Family<'a>, pool: &Points, errors: &Array1<f64>) -> Self {
        let mut ranked: Vec<usize> = (0..errors.len()).collect();
        ranked.sort_by(|&a, &b| errors[b].total_cmp(&errors[a]));
        let (worst, rest) = ranked.split_at(CHOSEN);
        let stride = rest.len() / CHOSEN;
        let rows: Vec<usize> = worst.iter().chain(rest.iter().step_by(stride)).copied().collect();
        let emphasis = |(k, _)| if k < CHOSEN { 1.0 } else { (stride as f64).sqrt() };
        Self {
            family,
            points: Points { noise: pool.noise.select(Axis(0), &rows), wanted: pool.wanted.select(Axis(0), &rows) },
            emphasis: Array2::from_shape_fn((rows.len(), 1), emphasis),
        }
    }

    /// `None` if the times are out of order.
    fn misses(&self, parameters: &Array1<f64>) -> Result<Option<Array1<f64>>> {
        let model = self.family.model;
        let sampler = self.family.sampler(parameters);
        if sampler.check(model.path).is_err() {
            return Ok(None);
        }
        let samples = model.sample(&sampler, self.points.noise.view(), 0)?;
        Ok(Some(((samples - &self.points.wanted) * &self.emphasis).into_flat()))
    }

    /// A row for each parameter, which is zero if a nudge puts the times out of order.
    fn jacobian(&self, parameters: &Array1<f64>) -> Result<Array2<f64>> {
        let count = self.points.wanted.len();
        let slope = |k: usize| {
            let nudged = |by: f64| {
                let mut moved = parameters.clone();
                moved[k] += by;
                self.misses(&moved)
            };
            Ok(match (nudged(NUDGE)?, nudged(-NUDGE)?) {
                (Some(up), Some(down)) => (up - down) / (2.0 * NUDGE),
                _ => Array1::zeros(count),
            })
        };
        let slopes: Vec<Array1<f64>> = (0..parameters.len()).into_par_iter().map(slope).collect::<Result<_>>()?;
        Ok(Array2::from_shape_fn((parameters.len(), count), |(k, j)| slopes[k][j]))
    }

    /// One step, with more damping until it lowers the error, and less for the next.
    fn improve(&self, parameters: &mut Array1<f64>, damping: &mut f64) -> Result<()> {
        let Some(current) = self.misses(parameters)? else { return Ok(()) };
        let jacobian = self.jacobian(parameters)?;
        let curvature = jacobian.dot(&jacobian.t());
        let gradient = DVector::from_vec(jacobian.dot(&current).to_vec());
        let typical = curvature.diag().mean().unwrap_or(1.0);
        for _ in 0..ATTEMPTS {
            let damped = |i: usize, j: usize| curvature[[i, j]] + if i == j { *damping * typical } else { 0.0 };
            if let Some(factor) = DMatrix::from_fn(parameters.len(), parameters.len(), damped).cholesky() {
                let trial = &*parameters - &Array1::from_iter(factor.solve(&gradient).iter().copied());
                if self.misses(&trial)?.is_some_and(|found| found.dot(&found) < current.dot(&current)) {
                    *parameters = trial;
                    *damping /= 8.0;
                    break;
                }
            }
            *damping *= 4.0;
        }
        Ok(())
    }
}

/// The best sampler on the whole pool that any round reached.
pub(super) fn polish(model: Denoiser, sampler: &Sampler, reference: &Sampler) -> Result<Sampler> {
    let Sampler::Fitted { times, weights } = sampler else { return Ok(sampler.clone()) };
    let noise = streams::POLISH.normals(0, 0..POOL, model.network.dimension())?;
    let pool = Points { wanted: sample_in_parts(model, reference, &noise)?, noise };
    let family = Family { model, first_time: times[0], nfe: times.len() };

    let mut parameters = family.parameters(times, weights);
    let mut damping = 1e-6;
    let mut best = sampler.clone();
    let mut least = f64::INFINITY;
    for round in 0..=ROUNDS {
        let candidate = family.sampler(&parameters);
        let errors = (sample_in_parts(model, &candidate, &pool.noise)? - &pool.wanted).pow2().sum_axis(Axis(1));
        if errors.sum() < least {
            least = errors.sum();
            best = candidate;
        }
        if round < ROUNDS {
            Round::new(family, &pool, &errors).improve(&mut parameters, &mut damping)?;
        }
    }
    Ok(best)
}
