//! How noise grows along a path, and what a network predicts of it.

use std::f64::consts::FRAC_PI_2;
use std::str::FromStr;

use itoflow::{Error, Result, require};
use serde::{Deserialize, Serialize};

use super::choose;

/// Each has its own time, in which its network is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Schedule {
    /// `α = t` and `σ = 1 − t`: noise at 0 and data at 1.
    #[default]
    Straight,
    /// Variance preserving, with a rate that grows linearly from data at 0 to noise at 1.
    Linear { beta_min: f64, beta_max: f64 },
    /// Variance preserving, after Nichol and Dhariwal (2021).
    Cosine,
    /// Variance preserving, with `α²` given at the times 0, 1, 2, ... Between them `log(σ/α)` is linear.
    Table { alphas_cumprod: Vec<f64> },
    /// `α = 1`, and the time is `σ`.
    Exploding { sigma_min: f64, sigma_max: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub time: f64,
    pub alpha: f64,
    pub sigma: f64,
}

impl Level {
    /// Where every sampler ends.
    pub const CLEAN: Self = Self { time: 1.0, alpha: 1.0, sigma: 0.0 };

    /// `log(α/σ)`, which is infinite at pure noise and at pure data.
    pub fn log_snr(self) -> f64 {
        libm::log(self.alpha / self.sigma)
    }
}

impl Schedule {
    pub fn at(&self, time: f64) -> Level {
        let preserving = |log_alpha: f64| (libm::exp(log_alpha), (-libm::expm1(2.0 * log_alpha)).sqrt());
        let (alpha, sigma) = match *self {
            Self::Straight => (time, 1.0 - time),
            Self::Linear { beta_min, beta_max } => {
                preserving(-0.25 * time * time * (beta_max - beta_min) - 0.5 * time * beta_min)
            }
            Self::Cosine => preserving(libm::log(
                libm::cos((time + 0.008) / 1.008 * FRAC_PI_2) / libm::cos(0.008 / 1.008 * FRAC_PI_2),
            )),
            Self::Table { ref alphas_cumprod } => {
                // A table that ends in pure noise gets the floor that diffusers gives it.
                let log_ratio = |k: usize| 0.5 * libm::log(1.0 / alphas_cumprod[k].max(2f64.powi(-24)) - 1.0);
                let below = (time as usize).min(alphas_cumprod.len() - 2);
                let ratio =
                    libm::exp(log_ratio(below) + (time - below as f64) * (log_ratio(below + 1) - log_ratio(below)));
                (ratio.hypot(1.0).recip(), ratio / ratio.hypot(1.0))
            }
            Self::Exploding { .. } => (1.0, time),
        };
        Level { time, alpha, sigma }
    }

    /// The noisiest and the cleanest time that samplers use.
    pub fn span(&self) -> (f64, f64) {
        match *self {
            Self::Straight => (0.0, 0.998),
            Self::Linear { .. } => (1.0, 1e-3),
            Self::Cosine => (0.9946, 1e-3),
            Self::Table { ref alphas_cumprod } => (alphas_cumprod.len() as f64 - 1.0, 0.0),
            Self::Exploding { sigma_min, sigma_max } => (sigma_max, sigma_min),
        }
    }

    /// The level within the span that has this `log(α/σ)`.
    pub fn with_log_snr(&self, log_snr: f64) -> Level {
        let halve = |(noisy, clean): (f64, f64), _| {
            if self.at(noisy.midpoint(clean)).log_snr() < log_snr {
                (noisy.midpoint(clean), clean)
            } else {
                (noisy, noisy.midpoint(clean))
            }
        };
        self.at((0..70).fold(self.span(), halve).1)
    }

    fn check(&self) -> Result<()> {
        let is_sound = match *self {
            Self::Straight | Self::Cosine => true,
            Self::Linear { beta_min, beta_max } => 0.0 < beta_min && beta_min <= beta_max && beta_max < 100.0,
            Self::Table { alphas_cumprod: ref table } => {
                table.len() > 1 && table[0] < 1.0 && table[table.len() - 1] >= 0.0 && table.is_sorted_by(|a, b| a > b)
            }
            Self::Exploding { sigma_min, sigma_max } => {
                0.0 < sigma_min && sigma_min < sigma_max && sigma_max.is_finite()
            }
        };
        require!(
            is_sound,
            "the schedule's noise does not grow steadily from a positive start",
            "give 0 < min < max (below 100 for β), or a table of α² that falls from below 1"
        );
        Ok(())
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (linear, exploding) =
            (Self::Linear { beta_min: 0.1, beta_max: 20.0 }, Self::Exploding { sigma_min: 0.002, sigma_max: 80.0 });
        choose(
            name,
            "schedule",
            &[("straight", Self::Straight), ("linear", linear), ("cosine", Self::Cosine), ("exploding", exploding)],
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prediction {
    /// `dx/dt`, in the schedule's own time.
    #[default]
    Velocity,
    Noise,
    Data,
    /// `α Z − σ X`.
    V,
    Score,
}

impl FromStr for Prediction {
    type Err = Error;

    /// diffusers' names are understood too.
    fn from_str(name: &str) -> Result<Self> {
        use Prediction::{Data, Noise, Score, V, Velocity};
        let own = [("velocity", Velocity), ("noise", Noise), ("data", Data), ("v", V), ("score", Score)];
        choose(name, "prediction", &[("epsilon", Noise), ("sample", Data), ("v_prediction", V)])
            .or_else(|_| choose(name, "prediction", &own))
    }
}

/// A schedule, and what a network predicts on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Path {
    schedule: Schedule,
    predicts: Prediction,
}

impl Path {
    pub fn new(schedule: Schedule, predicts: Prediction) -> Result<Self> {
        schedule.check().map(|()| Self { schedule, predicts })
    }

    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// Whether the network is the velocity of the straight bridge, and so an ordinary ODE from 0 to 1.
    pub fn is_flow(&self) -> bool {
        *self == Self::default()
    }

    /// The schedule's span. At pure noise, a predicted noise says nothing of the data, so that end is left out.
    pub fn span(&self) -> (f64, f64) {
        let (noisy, clean) = self.schedule.span();
        let is_blind =
            self.schedule == Schedule::Straight && matches!(self.predicts, Prediction::Noise | Prediction::Score);
        (if is_blind { 1e-3 } else { noisy }, clean)
    }

    /// What standard normal noise is multiplied by to start at this level.
    pub fn start_scale(&self, level: Level) -> f64 {
        if matches!(self.schedule, Schedule::Exploding { .. } | Schedule::Straight) { level.sigma } else { 1.0 }
    }

    /// `(a, b)`, where the network predicts `a X + b Z`.
    pub fn mixes(&self, level: Level) -> (f64, f64) {
        self.mixes_of(self.predicts, level)
    }

    fn mixes_of(&self, prediction: Prediction, level: Level) -> (f64, f64) {
        match prediction {
            Prediction::Noise => (0.0, 1.0),
            Prediction::Data => (1.0, 0.0),
            Prediction::V => (-level.sigma, level.alpha),
            Prediction::Score => (0.0, -level.sigma.recip()),
            Prediction::Velocity if self.schedule == Schedule::Straight => (1.0, -1.0),
            Prediction::Velocity => {
                let [before, after] =
                    [-1e-6, 1e-6].map(|shift| self.schedule.at(level.time + shift * level.time.abs().max(1e-2)));
                (
                    (after.alpha - before.alpha) / (after.time - before.time),
                    (after.sigma - before.sigma) / (after.time - before.time),
                )
            }
        }
    }

    /// `(p, q)`, where another prediction is `p x + q output`.
    pub fn conversion(&self, wanted: Prediction, level: Level) -> (f64, f64) {
        if wanted == self.predicts {
            return (0.0, 1.0);
        }
        let ((a, b), (c, d)) = (self.mixes(level), self.mixes_of(wanted, level));
        let determinant = level.alpha * b - level.sigma * a;
        ((c * b - d * a) / determinant, (d * level.alpha - c * level.sigma) / determinant)
    }
}
