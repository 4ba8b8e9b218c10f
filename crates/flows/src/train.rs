//! Flow matching: regress the network on `X₁ − X₀` at random points of the straight bridge.

use std::ops::Range;

use itoflow::{DataSet, Progress, Result, Sampler, Target, require};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::mlp::Pass;
use crate::{Frame, Mlp, Network, streams};

/// A batch is cut into shards of this size whatever the number of threads, so the threads do not change the result.
const SHARD: u64 = 256;
/// The most shards that are in memory at once.
const MAX_SHARDS: u64 = 256;
const FEWEST_ROWS: usize = 20;
const HELD_OUT_POINTS: u64 = 32 * SHARD;
const CHECKPOINTS: u64 = 20;
/// An earlier checkpoint is kept if the last one's held-out loss is higher by more than this.
const OVERFIT: f64 = 1.02;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Training {
    pub width: usize,
    /// The number of hidden layers.
    pub depth: usize,
    pub steps: u64,
    pub batch: u64,
    /// Adam's peak rate. It rises over the first 2% of the steps and falls to zero along a cosine.
    pub rate: f64,
    /// The fraction of a data set that is never trained on.
    pub held_out: f64,
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { width: 128, depth: 3, steps: 8000, batch: 512, rate: 0.005, held_out: 0.1, seed: 0 }
    }
}

/// How a network was trained. Losses are mean squares per coordinate, in standard units; even the exact field has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainingRecord {
    #[serde(flatten)]
    pub settings: Training,
    /// As the user named it.
    pub target: String,
    /// A hash of the data set, by which the audit knows which of its rows were held out.
    pub data_hash: Option<String>,
    /// The step whose weights were kept.
    pub kept_step: u64,
    pub training_loss: f64,
    pub held_out_loss: f64,
}

fn hash(data: &DataSet) -> String {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    data.rows().iter().for_each(|value| hasher.update(&value.to_le_bytes()));
    format!("{:016x}", hasher.digest())
}

impl TrainingRecord {
    /// The rows that training never saw, if this is the data set that it used.
    pub fn held_out_rows(&self, data: &DataSet) -> Result<Option<DataSet>> {
        (self.data_hash == Some(hash(data))).then(|| Ok(self.settings.split(data)?.1)).transpose()
    }
}

/// Points on bridges from noise to a sampler's draws.
struct Bridges<'a> {
    sampler: &'a dyn Sampler,
    frame: &'a Frame,
    seed: u64,
}

#[derive(Default)]
struct Shard {
    pass: Pass,
    gradient: Vec<f32>,
}

impl Bridges<'_> {
    /// Runs the network on these draws, and returns the velocities that it should have given and its squared error.
    fn try_out(&self, mlp: &Mlp, pass: &mut Pass, draws: Range<u64>, is_training: bool) -> Result<(Array2<f32>, f64)> {
        let ends = self.frame.to_standard(self.sampler.sample(self.seed, draws.clone())?.view());
        let starts = streams::BRIDGE_NOISE.normals(self.seed, draws.clone(), ends.ncols())?;
        let times = streams::BRIDGE_TIMES.uniforms(self.seed, draws, 1)?;
        let velocities = ends - &starts;
        let input = |row, column| match starts.get((row, column)) {
            Some(start) => (start + times[[row, 0]] * velocities[[row, column]]) as f32,
            None => times[[row, 0]] as f32,
        };
        let wanted = velocities.mapv(|value| value as f32);
        let given: ArrayView2<f32> = mlp.forward(pass, wanted.nrows(), input, is_training);
        let error = given.iter().zip(&wanted).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        Ok((wanted, error))
    }

    /// On the same points every time.
    fn loss(&self, mlp: &Mlp) -> Result<f64> {
        let firsts = (0..HELD_OUT_POINTS / SHARD).into_par_iter().map(|shard| streams::HELD_OUT_DRAWS + shard * SHARD);
        let errors =
            firsts.map_init(Pass::default, |pass, first| Ok(self.try_out(mlp, pass, first..first + SHARD, false)?.1));
        Ok(errors.collect::<Result<Vec<f64>>>()?.iter().sum::<f64>()
            / (HELD_OUT_POINTS as f64 * self.frame.shift.len() as f64))
    }
}

/// Kingma and Ba's optimiser.
struct Adam {
    means: Vec<f32>,
    squares: Vec<f32>,
}

impl Adam {
    const DECAYS: [f32; 2] = [0.9, 0.999];

    /// The gradient is the sum over the shards. Steps count from 1.
    fn update(&mut self, weights: &mut [f32], shards: &[Shard], step: u64, rate: f64) {
        const PART: usize = 4096;
        let [first, second] = Self::DECAYS;
        let [mean_bias, square_bias] = Self::DECAYS.map(|decay| 1.0 - libm::pow(decay.into(), step as f64));
        let rate = (rate * square_bias.sqrt() / mean_bias) as f32;
        let parts =
            weights.par_chunks_mut(PART).zip(self.means.par_chunks_mut(PART)).zip(self.squares.par_chunks_mut(PART));
        parts.enumerate().with_min_len(4).for_each(|(part, ((weights, means), squares))| {
            let mut gradient = [0f32; PART];
            for shard in shards {
                gradient.iter_mut().zip(&shard.gradient[part * PART..]).for_each(|(sum, slope)| *sum += slope);
            }
            for (((weight, mean), square), slope) in weights.iter_mut().zip(means).zip(squares).zip(&gradient) {
                // The tiny terms keep an unused weight's moments from turning subnormal, which is slow.
                *mean = first * *mean + (1.0 - first) * slope + 1e-30;
                *square = second * *square + (1.0 - second) * slope * slope + 1e-30;
                *weight -= rate * *mean / (square.sqrt() + 1e-8);
            }
        });
    }
}

impl Training {
    /// The rows to train on, and those that are held out.
    fn split(&self, data: &DataSet) -> Result<(DataSet, DataSet)> {
        let count = data.rows().nrows();
        require!(
            count >= FEWEST_ROWS,
            "the data has {count} rows",
            "give at least {FEWEST_ROWS} samples, one to a row"
        );
        let keys = streams::SPLIT.uniforms(self.seed, 0..count as u64, 1)?;
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&a, &b| keys[[a, 0]].total_cmp(&keys[[b, 0]]));
        let (held_out, kept) = order.split_at(((self.held_out * count as f64).round() as usize).clamp(1, count - 1));
        Ok((data.select(kept), data.select(held_out)))
    }

    fn check(&self) -> Result<()> {
        let (Self { steps, batch, rate, held_out, .. }, most) = (self, MAX_SHARDS * SHARD);
        require!((1..=1_000_000_000).contains(steps), "{steps} steps cannot be trained", "give from 1 to 1e9");
        require!((1..=most).contains(batch), "a batch of {batch} is not usable", "give from 1 to {most}");
        require!(*rate > 0.0 && rate.is_finite(), "the rate is {rate}", "give a positive one, such as 0.005");
        require!(
            *held_out > 0.0 && *held_out < 1.0,
            "the held-out fraction is {held_out}",
            "give one between 0 and 1, such as 0.1"
        );
        Ok(())
    }

    fn rate_at(&self, step: u64) -> f64 {
        let done = (step as f64 - 0.5) / self.steps as f64;
        self.rate * (done / 0.02).min(1.0) * 0.5 * (1.0 + libm::cos(std::f64::consts::PI * done))
    }

    /// `name` is recorded as the target's.
    pub fn run(&self, target: &Target, name: &str, progress: &Progress) -> Result<Network> {
        self.check()?;
        let data = if let Target::Data(data) = target { Some(data) } else { None };
        let (parts, whole) = (data.map(|data| self.split(data)).transpose()?, target.sampler()?);
        let samplers: [&dyn Sampler; 2] = parts.as_ref().map_or([whole; 2], |(kept, held_out)| [kept, held_out]);
        let frame = match (target.mixture(), &parts) {
            (Some(mixture), _) => Frame::of_moments(mixture.mean(), &mixture.variances()),
            (_, Some((kept, _))) => Frame::of_samples(kept.rows()),
            _ => Frame::of_samples(whole.sample(0, 0..10_000)?.view()),
        };
        let frame = frame.unless_needless();
        let [seen, unseen] = samplers.map(|sampler| Bridges { sampler, frame: &frame, seed: self.seed });
        // Inside the pool, handing out a step's shards wakes no thread from sleep.
        let (mlp, kept_step, held_out_loss) = rayon::scope(|_| self.descend(&seen, &unseen, data.is_some(), progress))?;
        let training = Some(TrainingRecord {
            settings: self.clone(),
            target: name.into(),
            data_hash: data.map(hash),
            training_loss: seen.loss(&mlp)?,
            kept_step,
            held_out_loss,
        });
        Ok(Network { mlp, names: whole.names(), frame, training })
    }

    /// Returns the network to keep, its step and its held-out loss.
    fn descend(
        &self,
        seen: &Bridges,
        unseen: &Bridges,
        can_overfit: bool,
        progress: &Progress,
    ) -> Result<(Mlp, u64, f64)> {
        let dimension = seen.frame.shift.len();
        let mut mlp = Mlp::new(dimension, self.width, self.depth, self.seed)?;
        let zeros = || vec![0.0; mlp.weights.len()];
        let (size, count) = (self.batch, self.batch.div_ceil(SHARD));
        require!(
            count * mlp.weights.len() as u64 <= 1 << 30,
            "a batch of {size} is too large for this network",
            "make one of them smaller"
        );
        let mut shards: Vec<_> = (0..count).map(|_| Shard { gradient: zeros(), ..Shard::default() }).collect();
        let (mut adam, mut best) = (Adam { means: zeros(), squares: zeros() }, (mlp.clone(), 0, f64::INFINITY));
        let scale = 2.0 / (self.batch as f32 * dimension as f32);
        progress.begin(self.steps);
        for step in 1..=self.steps {
            shards.par_iter_mut().enumerate().try_for_each(|(index, Shard { pass, gradient })| {
                let first = (step - 1) * self.batch + index as u64 * SHARD;
                let (wanted, error) = seen.try_out(&mlp, pass, first..(first + SHARD).min(step * self.batch), true)?;
                require!(error < 1e30, "training diverged at step {step}", "lower the rate");
                mlp.backward(pass, wanted.view(), scale, gradient);
                Ok(())
            })?;
            adam.update(&mut mlp.weights, &shards, step, self.rate_at(step));
            if can_overfit && step % self.steps.div_ceil(CHECKPOINTS) == 0 {
                let loss = unseen.loss(&mlp)?;
                best = if loss < best.2 { (mlp.clone(), step, loss) } else { best };
            }
            progress.advance(1)?;
        }
        let loss = unseen.loss(&mlp)?;
        require!(loss.is_finite(), "training diverged", "lower the rate");
        Ok(if loss > OVERFIT * best.2 { best } else { (mlp, self.steps, loss) })
    }
}
