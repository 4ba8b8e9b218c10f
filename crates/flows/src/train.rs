//! Flow matching: regress the network on `X₁ − X₀` at random points of the straight bridge.

use std::ops::Range;

use itoflow::{Progress, Result, Sampler, Target, require};
use ndarray::Array2;
use rayon::prelude::*;

use crate::frame::Frame;
use crate::mlp::{Mlp, Pass, Purpose};
use crate::network::Network;
use crate::recipe::{Split, Training, TrainingRecord, hash};
use crate::streams;

/// A batch is cut into shards of this size whatever the number of threads, so the threads do not change the result.
const SHARD: u64 = 256;
/// The most shards that are in memory at once.
const MAX_SHARDS: u64 = 256;
const HELD_OUT_POINTS: u64 = 32 * SHARD;
const CHECKPOINTS: u64 = 20;
/// An earlier checkpoint is kept if the last one's held-out loss is higher by more than this.
const OVERFIT: f64 = 1.02;

/// Points on bridges from noise to a sampler's draws.
struct Bridges<'a> {
    sampler: &'a dyn Sampler,
    frame: &'a Frame,
    seed: u64,
}

/// The memory of one part of a batch.
struct Shard {
    pass: Pass,
    gradient: Vec<f32>,
}

/// How a network did on some points.
struct Attempt {
    /// The velocities that it should have given.
    wanted: Array2<f32>,
    squared_error: f64,
}

/// The network as it was after some step.
struct Checkpoint {
    mlp: Mlp,
    step: u64,
    held_out_loss: f64,
}

impl Bridges<'_> {
    fn attempt(&self, mlp: &Mlp, pass: &mut Pass, draws: Range<u64>, purpose: Purpose) -> Result<Attempt> {
        let ends = self.frame.to_standard(self.sampler.sample(self.seed, draws.clone())?.view());
        let starts = streams::BRIDGE_NOISE.normals(self.seed, draws.clone(), ends.ncols())?;
        let times = streams::BRIDGE_TIMES.uniforms(self.seed, draws, 1)?;
        let velocities = ends - &starts;
        let input = |row, column| match starts.get((row, column)) {
            Some(start) => (start + times[[row, 0]] * velocities[[row, column]]) as f32,
            None => times[[row, 0]] as f32,
        };
        let wanted = velocities.mapv(|value| value as f32);
        let given = mlp.forward(pass, wanted.nrows(), input, purpose);
        let squared_error = given.iter().zip(&wanted).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        Ok(Attempt { wanted, squared_error })
    }

    /// On the same points every time.
    fn loss(&self, mlp: &Mlp) -> Result<f64> {
        let error = |pass: &mut Pass, shard: u64| {
            let first = streams::HELD_OUT_DRAWS + shard * SHARD;
            Ok(self.attempt(mlp, pass, first..first + SHARD, Purpose::Inference)?.squared_error)
        };
        let shards = (0..HELD_OUT_POINTS / SHARD).into_par_iter();
        let errors: Vec<f64> = shards.map_init(Pass::default, error).collect::<Result<_>>()?;
        Ok(errors.iter().sum::<f64>() / (HELD_OUT_POINTS as f64 * self.frame.shift.len() as f64))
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
    fn check(&self) -> Result<()> {
        let Self { steps, batch, rate, held_out, .. } = self;
        let most = MAX_SHARDS * SHARD;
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

    /// Trains a network on the target's samples. `name` is recorded as the target's.
    pub fn run(&self, target: &Target, name: &str, progress: &Progress) -> Result<Network> {
        self.check()?;
        let data = if let Target::Data(data) = target { Some(data) } else { None };
        let split = data.map(|data| self.split(data)).transpose()?;
        let whole = target.sampler()?;
        let frame = match (target.mixture(), &split) {
            (Some(mixture), _) => Frame::of_moments(mixture.mean(), &mixture.variances()),
            (_, Some(split)) => Frame::of_samples(split.kept.rows()),
            _ => Frame::of_samples(whole.sample(0, 0..10_000)?.view()),
        };
        let frame = frame.unless_needless();
        let samplers: [&dyn Sampler; 2] = match &split {
            Some(Split { kept, held_out }) => [kept, held_out],
            None => [whole; 2],
        };
        let [seen, unseen] = samplers.map(|sampler| Bridges { sampler, frame: &frame, seed: self.seed });

        // Inside the pool, handing out a step's shards wakes no thread from sleep.
        let kept = rayon::scope(|_| self.descend(&seen, &unseen, data.is_some(), progress))?;
        let record = TrainingRecord {
            settings: self.clone(),
            target: name.into(),
            data_hash: data.map(hash),
            kept_step: kept.step,
            training_loss: seen.loss(&kept.mlp)?,
            held_out_loss: kept.held_out_loss,
        };
        Ok(Network { mlp: kept.mlp, names: whole.names(), frame, training: Some(record) })
    }

    fn shards(&self, mlp: &Mlp) -> Result<Vec<Shard>> {
        let batch = self.batch;
        let count = batch.div_ceil(SHARD);
        require!(
            count * mlp.weights.len() as u64 <= 1 << 30,
            "a batch of {batch} is too large for this network",
            "make one of them smaller"
        );
        Ok((0..count).map(|_| Shard { pass: Pass::default(), gradient: vec![0.0; mlp.weights.len()] }).collect())
    }

    /// Gives each shard the gradient of its part of this step's loss.
    fn find_gradients(&self, mlp: &Mlp, seen: &Bridges, shards: &mut [Shard], step: u64) -> Result<()> {
        let scale = 2.0 / (self.batch as f32 * seen.frame.shift.len() as f32);
        shards.par_iter_mut().enumerate().try_for_each(|(index, Shard { pass, gradient })| {
            let first = (step - 1) * self.batch + index as u64 * SHARD;
            let end = (first + SHARD).min(step * self.batch);
            let attempt = seen.attempt(mlp, pass, first..end, Purpose::Training)?;
            require!(attempt.squared_error < 1e30, "training diverged at step {step}", "lower the rate");
            mlp.backward(pass, attempt.wanted.view(), scale, gradient);
            Ok(())
        })
    }

    /// Takes every step, and returns the network to keep.
    fn descend(&self, seen: &Bridges, unseen: &Bridges, can_overfit: bool, progress: &Progress) -> Result<Checkpoint> {
        let mut mlp = Mlp::new(seen.frame.shift.len(), self.width, self.depth, self.seed)?;
        let mut shards = self.shards(&mlp)?;
        let mut adam = Adam { means: vec![0.0; mlp.weights.len()], squares: vec![0.0; mlp.weights.len()] };
        let mut best: Option<Checkpoint> = None;
        progress.begin(self.steps);
        for step in 1..=self.steps {
            self.find_gradients(&mlp, seen, &mut shards, step)?;
            adam.update(&mut mlp.weights, &shards, step, self.rate_at(step));
            if can_overfit && step % self.steps.div_ceil(CHECKPOINTS) == 0 {
                let held_out_loss = unseen.loss(&mlp)?;
                if held_out_loss < best.as_ref().map_or(f64::INFINITY, |best| best.held_out_loss) {
                    best = Some(Checkpoint { mlp: mlp.clone(), step, held_out_loss });
                }
            }
            progress.advance(1)?;
        }
        let last = Checkpoint { held_out_loss: unseen.loss(&mlp)?, step: self.steps, mlp };
        require!(last.held_out_loss.is_finite(), "training diverged", "lower the rate");
        Ok(best.filter(|best| last.held_out_loss > OVERFIT * best.held_out_loss).unwrap_or(last))
    }
}
