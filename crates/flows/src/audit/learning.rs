//! The model against the teacher: field against field, and converged flow against converged flow.

use itoflow::{Error, Mixture, Progress, Result, Sampler, Summary};
use ndarray::{Array2, ArrayView2, Axis};
use serde::Serialize;

use super::distance::distance;
use crate::diffusion::{Level, Span};
use crate::flow::Flow;
use crate::streams;

const SPANS: usize = 10;
const TIMES_PER_SPAN: usize = 5;
const TIMES: usize = SPANS * TIMES_PER_SPAN;
const POINTS_PER_TIME: u64 = 1000;

/// Euclidean distances between two things that should be equal.
#[derive(Clone, Debug, Serialize)]
pub struct Distances {
    /// The root mean square.
    pub rms: f64,
    /// What a typical point has.
    pub median: f64,
    /// One point in a hundred is further.
    pub percentile_99: f64,
    /// At the worst point.
    pub max: f64,
}

impl Distances {
    fn between(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Self {
        let each = Summary::of(&mut (&a - &b).pow2().sum_axis(Axis(1)).sqrt().to_vec());
        Self { rms: distance(a, b), median: each.quantiles[3], percentile_99: each.quantiles[6], max: each.max }
    }
}

/// What training left unlearned, with no solver error in it.
#[derive(Clone, Debug, Serialize)]
pub struct Learning {
    /// On fresh points of the bridge.
    pub field: Distances,
    /// The root mean square of the teacher's velocity on those points.
    pub teacher_speed: f64,
    /// The field's error in equal spans of time, from noise to data.
    pub by_time: Vec<Distances>,
    /// Between the two converged flows from the same noise.
    pub flow: Distances,
    /// The mean of the model's converged samples less the teacher's.
    pub mean_shift: Vec<f64>,
}

/// A flow and its converged samples.
pub(super) struct Solved<'a> {
    pub flow: &'a Flow,
    pub samples: &'a Array2<f64>,
}

impl Learning {
    pub(super) fn measure(
        mixture: &Mixture,
        teacher: Solved,
        model: Solved,
        seed: u64,
        progress: &Progress,
    ) -> Result<Self> {
        let path = teacher.flow.path();
        let span = if path.is_flow() { Span { noisy: 0.0, clean: 1.0 } } else { path.schedule().span() };
        let mut right = Array2::zeros((0, teacher.samples.ncols()));
        let mut learned = right.clone();
        for index in 0..TIMES {
            progress.check()?;
            let level = path.schedule().at(span.part_way(index as f64 + 0.5, TIMES as f64));
            let points = noisy_points(mixture, teacher.flow, level, seed, index as u64)?;
            for (all, flow) in [(&mut right, teacher.flow), (&mut learned, model.flow)] {
                let velocities = flow.velocity(level.time, points.view())?;
                all.append(Axis(0), velocities.view()).map_err(|error| Error::Other(error.to_string()))?;
            }
        }
        let rows = right.nrows() / SPANS;
        let spans = right.axis_chunks_iter(Axis(0), rows).zip(learned.axis_chunks_iter(Axis(0), rows));
        Ok(Self {
            by_time: spans.map(|(a, b)| Distances::between(a, b)).collect(),
            field: Distances::between(right.view(), learned.view()),
            teacher_speed: (right.pow2().sum() / right.nrows() as f64).sqrt(),
            flow: Distances::between(teacher.samples.view(), model.samples.view()),
            mean_shift: (model.samples - teacher.samples).mean_axis(Axis(0)).unwrap_or_default().to_vec(),
        })
    }
}

/// Points of the flow's path at one level, in the data's units. Each `set` has draws of its own.
fn noisy_points(mixture: &Mixture, flow: &Flow, level: Level, seed: u64, set: u64) -> Result<Array2<f64>> {
    let first = streams::AUDIT_DRAWS + set * POINTS_PER_TIME;
    let draws = first..first + POINTS_PER_TIME;
    let data = flow.frame().to_standard(mixture.sample(seed, draws.clone())?.view());
    let noise = streams::BRIDGE_NOISE.normals(seed, draws, data.ncols())?;
    Ok(flow.frame().to_data((level.alpha * data + level.sigma * noise).view()))
}
