//! How noise grows with time.

use std::f64::consts::FRAC_PI_2;
use std::str::FromStr;

use itoflow::{Error, Result, require};
use serde::{Deserialize, Serialize};

use super::names::choose;

/// What some of diffusers' schedulers put in place of a last `α²` of zero. The entries before it may be smaller.
const DIFFUSERS_FLOOR: f64 = 1.0 / (1 << 24) as f64;

/// `α` and `σ` as functions of time. Each schedule has its own time, in which its network is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Schedule {
    /// `α = t` and `σ = 1 − t`: noise at 0 and data at 1.
    #[default]
    Straight,
    /// The straight bridge on another clock.
    Flow {
        /// The time of pure noise.
        noise_time: f64,
        /// The time of pure data.
        data_time: f64,
    },
    /// Variance preserving, with a rate that grows linearly from data at 0 to noise at 1.
    Linear {
        /// The rate at 0.
        beta_min: f64,
        /// The rate at 1.
        beta_max: f64,
    },
    /// Variance preserving, after Nichol and Dhariwal (2021).
    Cosine,
    /// Variance preserving. Between whole times `log(σ/α)` is linear, or `α` on the way to pure noise.
    Table {
        /// `α²` at the times 0, 1, 2, ...
        alphas_cumprod: Vec<f64>,
    },
    /// `α = 1`, and the time is `σ`.
    Exploding {
        /// The cleanest time that samplers use.
        sigma_min: f64,
        /// Where samplers start.
        sigma_max: f64,
    },
    /// `X + s Z`, divided by `√(s² + sigma_data²)` so that the network's input has variance 1 (Karras and others, 2022).
    Preconditioned {
        /// The least `s` that samplers use.
        sigma_min: f64,
        /// The `s` at which samplers start.
        sigma_max: f64,
        /// The standard deviation that the data is taken to have.
        sigma_data: f64,
        /// The time, as a function of `s`.
        label: NoiseLabel,
    },
}

/// How a preconditioned network is told the size `s` of its noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoiseLabel {
    /// `log(s) / 4`.
    Logarithm,
    /// `atan(s)`, in right angles.
    Angle,
}

impl NoiseLabel {
    fn time(self, size: f64) -> f64 {
        match self {
            Self::Logarithm => libm::log(size) / 4.0,
            Self::Angle => libm::atan(size) / FRAC_PI_2,
        }
    }

    fn size(self, time: f64) -> f64 {
        match self {
            Self::Logarithm => libm::exp(4.0 * time),
            Self::Angle => libm::tan(time * FRAC_PI_2),
        }
    }
}

/// One point of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// As the network is told it.
    pub time: f64,
    /// The weight of the data.
    pub alpha: f64,
    /// The weight of the noise.
    pub sigma: f64,
}

impl Level {
    /// Divided by this, a state lies on the straight bridge.
    pub(crate) fn bridge_scale(self) -> f64 {
        self.alpha + self.sigma
    }

    /// The straight bridge's time there.
    pub(crate) fn bridge_time(self) -> f64 {
        self.alpha / self.bridge_scale()
    }

    /// Pure data, at the straight bridge's time.
    pub const CLEAN: Self = Self { time: 1.0, alpha: 1.0, sigma: 0.0 };

    /// `log(α/σ)`, which is infinite at pure noise and at pure data.
    pub fn log_snr(self) -> f64 {
        libm::log(self.alpha / self.sigma)
    }

    /// With `α² + σ² = 1`.
    fn preserving(time: f64, log_alpha: f64) -> Self {
        Self { time, alpha: libm::exp(log_alpha), sigma: (-libm::expm1(2.0 * log_alpha)).sqrt() }
    }

    /// `X + size Z`, scaled to variance 1 for data of this spread.
    fn normalised(time: f64, size: f64, spread: f64) -> Self {
        let whole = size.hypot(spread);
        Self { time, alpha: whole.recip(), sigma: size / whole }
    }

    fn in_table(time: f64, alphas_cumprod: &[f64]) -> Self {
        let below = (time as usize).min(alphas_cumprod.len() - 2);
        let fraction = time - below as f64;
        if alphas_cumprod[below + 1] == 0.0 {
            let alpha = alphas_cumprod[below].sqrt() * (1.0 - fraction);
            return Self { time, alpha, sigma: (1.0 - alpha * alpha).sqrt() };
        }
        let log_ratio = |k: usize| 0.5 * libm::log(1.0 / alphas_cumprod[k] - 1.0);
        let ratio = libm::exp(log_ratio(below) + fraction * (log_ratio(below + 1) - log_ratio(below)));
        Self::normalised(time, ratio, 1.0)
    }
}

/// A stretch of time. It may run either way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// The end with more noise.
    pub noisy: f64,
    /// The end with less.
    pub clean: f64,
}

impl Span {
    /// The time that lies so many of so many equal parts from the noisy end.
    pub fn part_way(self, parts: f64, of: f64) -> f64 {
        self.noisy + (self.clean - self.noisy) * parts / of
    }

    /// 0 at the noisy end and 1 at the clean one.
    pub fn progress(self, time: f64) -> f64 {
        (time - self.noisy) / (self.clean - self.noisy)
    }
}

impl Schedule {
    /// The level at a time, which may lie between a table's entries.
    pub fn at(&self, time: f64) -> Level {
        match *self {
            Self::Straight => Level { time, alpha: time, sigma: 1.0 - time },
            Self::Flow { noise_time, data_time } => {
                let alpha = Span { noisy: noise_time, clean: data_time }.progress(time);
                Level { time, alpha, sigma: 1.0 - alpha }
            }
            Self::Linear { beta_min, beta_max } => {
                Level::preserving(time, -0.25 * time * time * (beta_max - beta_min) - 0.5 * time * beta_min)
            }
            Self::Cosine => {
                let wave = |time: f64| libm::cos((time + 0.008) / 1.008 * FRAC_PI_2);
                Level::preserving(time, libm::log(wave(time) / wave(0.0)))
            }
            Self::Table { ref alphas_cumprod } => Level::in_table(time, alphas_cumprod),
            Self::Exploding { .. } => Level { time, alpha: 1.0, sigma: time },
            Self::Preconditioned { sigma_data, label, .. } => Level::normalised(time, label.size(time), sigma_data),
        }
    }

    /// From pure noise to pure data, if the schedule is a straight line between them.
    pub fn line(&self) -> Option<Span> {
        match *self {
            Self::Straight => Some(Span { noisy: 0.0, clean: 1.0 }),
            Self::Flow { noise_time, data_time } => Some(Span { noisy: noise_time, clean: data_time }),
            _ => None,
        }
    }

    /// The times at which samplers call the network.
    pub fn span(&self) -> Span {
        match *self {
            Self::Straight => Span { noisy: 0.0, clean: 0.998 },
            Self::Flow { noise_time, data_time } => {
                Span { noisy: noise_time, clean: noise_time + 0.998 * (data_time - noise_time) }
            }
            Self::Linear { .. } => Span { noisy: 1.0, clean: 1e-3 },
            Self::Cosine => Span { noisy: 0.9946, clean: 1e-3 },
            Self::Table { ref alphas_cumprod } => Span { noisy: alphas_cumprod.len() as f64 - 1.0, clean: 0.0 },
            Self::Exploding { sigma_min, sigma_max } => Span { noisy: sigma_max, clean: sigma_min },
            Self::Preconditioned { sigma_min, sigma_max, label, .. } => {
                Span { noisy: label.time(sigma_max), clean: label.time(sigma_min) }
            }
        }
    }

    /// The level within the span that has this `log(α/σ)`.
    pub fn with_log_snr(&self, log_snr: f64) -> Level {
        let mut bracket = self.span();
        for _ in 0..70 {
            let middle = bracket.noisy.midpoint(bracket.clean);
            if self.at(middle).log_snr() < log_snr {
                bracket.noisy = middle;
            } else {
                bracket.clean = middle;
            }
        }
        self.at(bracket.clean)
    }

    /// Whether a network can be called at this time.
    pub(super) fn has_noise_at(&self, time: f64) -> bool {
        let level = self.at(time);
        let starts_at_zero = matches!(self, Self::Linear { .. } | Self::Cosine | Self::Table { .. });
        level.alpha >= 0.0 && level.sigma > 0.0 && !(starts_at_zero && time < 0.0)
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_range = |least: f64, most: f64| 0.0 < least && least < most && most.is_finite();
        let is_sound = match *self {
            Self::Straight | Self::Cosine => true,
            Self::Flow { noise_time, data_time } => (data_time - noise_time).is_normal(),
            Self::Linear { beta_min, beta_max } => 0.0 < beta_min && beta_min <= beta_max && beta_max < 100.0,
            Self::Table { ref alphas_cumprod } => falls_steadily(alphas_cumprod),
            Self::Exploding { sigma_min, sigma_max } => is_range(sigma_min, sigma_max),
            Self::Preconditioned { sigma_min, sigma_max, sigma_data, .. } => {
                is_range(sigma_min, sigma_max) && sigma_data > 0.0 && sigma_data.is_finite()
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

fn falls_steadily(alphas_cumprod: &[f64]) -> bool {
    let [first, .., last] = *alphas_cumprod else { return false };
    let before = &alphas_cumprod[..alphas_cumprod.len() - 1];
    let least = before[before.len() - 1];
    let ends_well = (0.0..least).contains(&last) || (last == DIFFUSERS_FLOOR && least > 0.0 && last < first);
    first < 1.0 && before.is_sorted_by(|a, b| a > b) && ends_well
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let choices = [
            ("straight", Self::Straight),
            ("linear", Self::Linear { beta_min: 0.1, beta_max: 20.0 }),
            ("cosine", Self::Cosine),
            ("exploding", Self::Exploding { sigma_min: 0.002, sigma_max: 80.0 }),
        ];
        choose(name, "schedule", &choices)
    }
}
