//! The model against the teacher: field against field, and converged flow against converged flow.

use itoflow::{Mixture, Progress, Result, Sampler, Summary};
use ndarray::{Array1, Array2, Axis};
use serde::Serialize;

use super::distance;
use crate::diffusion::Level;
use crate::{Flow, streams};

const SPANS: usize = 10;
const TIMES_PER_SPAN: usize = 5;
const POINTS_PER_TIME: u64 = 1000;

/// Euclidean distances between two things that should be equal.
#[derive(Clone, Debug, Serialize)]
pub struct Distances {
    pub rms: f64,
    pub median: f64,
    pub percentile_99: f64,
    pub max: f64,
}

impl Distances {
    fn between(a: &Array2<f64>, b: &Array2<f64>) -> Self {
        let each = Summary::of(&mut (a - b).pow2().sum_axis(Axis(1)).sqrt().to_vec());
        Self {
            rms: distance(a.view(), b.view()),
            median: each.quantiles[3],
            percentile_99: each.quantiles[6],
            max: each.max,
        }
    }
}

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

impl Learning {
    /// Each pair is the teacher's and the model's.
    pub(super) fn measure(
        mixture: &Mixture,
        flows: [&Flow; 2],
        converged: [&Array2<f64>; 2],
        seed: u64,
        progress: &Progress,
    ) -> Result<Self> {
        let (times, dimension) = (SPANS * TIMES_PER_SPAN, converged[0].ncols());
        let mut velocities = [(); 2].map(|()| Array2::zeros((0, dimension)));
        for index in 0..times {
            progress.check()?;
            let (schedule, frame) = (flows[0].path().schedule(), flows[0].frame());
            let ((noisy, clean), first) = (
                if flows[0].path().is_flow() { (0.0, 1.0) } else { schedule.span() },
                streams::AUDIT_DRAWS + index as u64 * POINTS_PER_TIME,
            );
            let Level { time: t, alpha, sigma } =
                schedule.at(noisy + (clean - noisy) * (index as f64 + 0.5) / times as f64);
            let noise = streams::BRIDGE_NOISE.normals(seed, first..first + POINTS_PER_TIME, dimension)?;
            let data = frame.to_standard(mixture.sample(seed, first..first + POINTS_PER_TIME)?.view());
            let points = frame.to_data((alpha * data + sigma * noise).view());
            for (all, flow) in velocities.iter_mut().zip(flows) {
                all.append(Axis(0), flow.velocity(t, points.view())?.view())
                    .map_err(|error| itoflow::Error::Other(error.to_string()))?;
            }
        }
        let spans = velocities.each_ref().map(|all| all.axis_chunks_iter(Axis(0), all.nrows() / SPANS));
        let [teacher, model] = spans;
        Ok(Self {
            by_time: teacher.zip(model).map(|(a, b)| Distances::between(&a.to_owned(), &b.to_owned())).collect(),
            field: Distances::between(&velocities[0], &velocities[1]),
            teacher_speed: (velocities[0].pow2().sum() / velocities[0].nrows() as f64).sqrt(),
            flow: Distances::between(converged[0], converged[1]),
            mean_shift: (converged[1] - converged[0]).mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(0)).to_vec(),
        })
    }
}
