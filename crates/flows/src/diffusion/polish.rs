//! For a cheap model: moves all of a sampler's times and weights together to lower its final error, by Levenberg and
//! Marquardt's method on finite differences.
//!
//! The error comes mostly from rare points near the border between two modes. So the polish draws a large pool of noise
//! of its own, and each round fits to the pool's worst points and to a weighted sample of the rest.

use itoflow::Result;
use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::{Denoiser, Sampler};

const ROUNDS: usize = 12;
const POOL: u64 = 40_000;
/// Of the worst points, and of the others.
const CHOSEN: usize = 500;
/// Large enough to stand clear of an f32 network's rounding.
const NUDGE: f64 = 1e-4;

pub(super) fn polish(model: Denoiser, sampler: &Sampler, reference: &Sampler) -> Result<Sampler> {
    let Sampler::Fitted { times, weights } = sampler else { return Ok(sampler.clone()) };
    let (schedule, pool) =
        (model.path.schedule(), crate::streams::POLISH.normals(0, 0..POOL, model.network.dimension())?);
    let sample_pool = |sampler: &Sampler| {
        let parts: Vec<_> = pool.axis_chunks_iter(Axis(0), 1000).collect();
        let parts: Vec<_> = parts.into_par_iter().map(|part| model.sample(sampler, part, 0)).collect::<Result<_>>()?;
        Ok::<_, itoflow::Error>(Array2::from_shape_fn(pool.dim(), |(row, column)| {
            parts[row / 1000][[row % 1000, column]]
        }))
    };
    let right = sample_pool(reference)?;
    let build = |parameters: &Array1<f64>| {
        let mut values = parameters.iter().copied();
        let later: Vec<f64> =
            values.by_ref().take(times.len() - 1).map(|log_snr| schedule.with_log_snr(log_snr).time).collect();
        Sampler::Fitted {
            times: [&times[..1], &later].concat(),
            weights: weights.iter().map(|row| values.by_ref().take(row.len()).collect()).collect(),
        }
    };
    let mut parameters: Array1<f64> =
        times[1..].iter().map(|&time| schedule.at(time).log_snr()).chain(weights.concat()).collect();
    let (count, mut damping, mut best) = (parameters.len(), 1e-6, (f64::INFINITY, sampler.clone()));
    for round in 0..=ROUNDS {
        let errors = (sample_pool(&build(&parameters))? - &right).pow2().sum_axis(Axis(1));
        best = if errors.sum() < best.0 { (errors.sum(), build(&parameters)) } else { best };
        if round == ROUNDS {
            break;
        }
        let mut rows: Vec<usize> = (0..errors.len()).collect();
        rows.sort_by(|&a, &b| errors[b].total_cmp(&errors[a]));
        let stride = (rows.len() - CHOSEN) / CHOSEN;
        let rows: Vec<usize> = rows[..CHOSEN].iter().chain(rows[CHOSEN..].iter().step_by(stride)).copied().collect();
        let emphasis =
            Array2::from_shape_fn((rows.len(), 1), |(k, _)| if k < CHOSEN { 1.0 } else { (stride as f64).sqrt() });
        let (noise, wanted) = (pool.select(Axis(0), &rows), right.select(Axis(0), &rows));
        // `None` if the times are out of order.
        let misses = |parameters: &Array1<f64>| -> Result<Option<Array1<f64>>> {
            let sampler = build(parameters);
            sampler
                .check(model.path)
                .ok()
                .map(|()| Ok(((model.sample(&sampler, noise.view(), 0)? - &wanted) * &emphasis).into_flat()))
                .transpose()
        };
        let Some(current) = misses(&parameters)? else { break };
        let slope = |k: usize| {
            let nudged =
                |by: f64| misses(&Array1::from_shape_fn(count, |j| parameters[j] + if j == k { by } else { 0.0 }));
            Ok(nudged(NUDGE)?
                .zip(nudged(-NUDGE)?)
                .map_or_else(|| Array1::zeros(current.len()), |(up, down)| (up - down) / (2.0 * NUDGE)))
        };
        let slopes: Vec<Array1<f64>> = (0..count).into_par_iter().map(slope).collect::<Result<_>>()?;
        let jacobian = Array2::from_shape_fn((count, current.len()), |(k, j)| slopes[k][j]);
        let (curvature, gradient) = (jacobian.dot(&jacobian.t()), DVector::from_vec(jacobian.dot(&current).to_vec()));
        let typical = curvature.diag().mean().unwrap_or(1.0);
        for _ in 0..16 {
            let matrix =
                DMatrix::from_fn(count, count, |i, j| curvature[[i, j]] + if i == j { damping * typical } else { 0.0 });
            let trial = matrix
                .cholesky()
                .map(|factor| &parameters - &Array1::from_iter(factor.solve(&gradient).iter().copied()));
            let found = trial
                .as_ref()
                .map(misses)
                .transpose()?
                .flatten()
                .filter(|found| found.dot(found) < current.dot(&current));
            if let Some(better) = trial.filter(|_| found.is_some()) {
                (parameters, damping) = (better, damping / 8.0);
                break;
            }
            damping *= 4.0;
        }
    }
    Ok(best.1)
}
