//! A sampler: a scheme, a grid and a budget; or times and weights that were fitted.

use std::fmt;
use std::str::FromStr;

use itoflow::{Error, Method, Result, require};
use serde::{Deserialize, Serialize};

use super::{Level, Path, Schedule, choose};

const MAX_CALLS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    /// On the straight bridge into which every path can be rescaled. Euler's method there is DDIM.
    RungeKutta(Method),
    Ddim,
    /// DPM-Solver++ (2M).
    DpmSolver,
    /// Of order 2 with its corrector, in the variant that diffusers calls bh2.
    UniPc,
    /// The flow plus a Langevin term of this strength. At 1 it is the reverse SDE, and at 0 it is [`Self::DpmSolver`].
    Sde(f64),
}

impl Scheme {
    pub fn is_stochastic(self) -> bool {
        matches!(self, Self::Sde(strength) if strength > 0.0)
    }

    pub(super) fn calls_per_step(self) -> u64 {
        if let Self::RungeKutta(method) = self { method.evaluations_per_step() } else { 1 }
    }
}

impl From<Method> for Scheme {
    fn from(method: Method) -> Self {
        Self::RungeKutta(method)
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RungeKutta(method) => method.fmt(f),
            Self::Ddim => f.write_str("ddim"),
            Self::DpmSolver => f.write_str("dpm++"),
            Self::UniPc => f.write_str("unipc"),
            Self::Sde(1.0) => f.write_str("sde"),
            Self::Sde(strength) => write!(f, "sde:{strength}"),
        }
    }
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(strength) = name.strip_prefix("sde:") {
            let strength = itoflow::files::parse_number(strength)?;
            require!(strength >= 0.0, "the strength {strength} is negative", "write sde:0.5");
            return Ok(Self::Sde(strength));
        }
        let own = [
            ("ddim", Self::Ddim),
            ("dpm++", Self::DpmSolver),
            ("dpmsolver++", Self::DpmSolver),
            ("unipc", Self::UniPc),
            ("sde", Self::Sde(1.0)),
        ];
        choose(
            name,
            "method",
            &own.into_iter().chain(Method::ALL.map(|method| (method.name(), method.into()))).collect::<Vec<_>>(),
        )
    }
}

/// Where the network is called. One more step then goes to the clean data.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Spacing {
    /// In the schedule's own time.
    #[default]
    Uniform,
    LogSnr,
    /// Uniform in `(σ/α)^(1/7)`, after Karras and others (2022).
    Karras,
    /// The time at which each step starts.
    Given(Vec<f64>),
}

impl fmt::Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform"),
            Self::LogSnr => f.write_str("logsnr"),
            Self::Karras => f.write_str("karras"),
            Self::Given(times) => f.write_str(&times.iter().map(f64::to_string).collect::<Vec<_>>().join(",")),
        }
    }
}

impl FromStr for Spacing {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = || {
            choose(
                &name.replace('-', ""),
                "grid",
                &[("uniform", Self::Uniform), ("logsnr", Self::LogSnr), ("karras", Self::Karras)],
            )
        };
        itoflow::files::parse_list(name).map(Self::Given).or_else(|_| named())
    }
}

macro_rules! stored_as_text {
    ($($kind:ty),*) => {$(
        impl Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
stored_as_text!(Scheme, Spacing);

impl Spacing {
    /// The start of each step, and then [`Level::CLEAN`].
    pub(super) fn levels(&self, path: &Path, steps: usize) -> Result<Vec<Level>> {
        let (schedule, (noisy, clean)) = (path.schedule(), path.span());
        // Pure noise has no logarithm, so those grids are laid out from where σ is 80 α.
        let [low, high] = [noisy, clean]
            .map(|time| schedule.at(time).log_snr())
            .map(|end| if end.is_finite() { end } else { -libm::log(80.0) });
        let between = |from: f64, to: f64, k: usize, gaps: usize| from + (to - from) * k as f64 / gaps as f64;
        let level = |k: usize| match self {
            Self::Given(times) => schedule.at(times[k]),
            _ if k == 0 => schedule.at(noisy),
            Self::Uniform => {
                schedule.at(between(noisy, if *schedule == Schedule::Straight { 1.0 } else { clean }, k, steps))
            }
            Self::LogSnr => schedule.with_log_snr(between(low, high, k, steps - 1)),
            Self::Karras => schedule
                .with_log_snr(-7.0 * libm::log(between(libm::exp(-low / 7.0), libm::exp(-high / 7.0), k, steps - 1))),
        };
        let levels: Vec<Level> = (0..steps).map(level).chain([Level::CLEAN]).collect();
        let is_usable = |level: &Level| {
            (level.time - noisy) * (clean - noisy) >= -1e-6 * noisy.abs()
                && level.alpha >= 0.0
                && level.sigma > 0.0
                && level.time >= 0.0
        };
        require!(
            levels[..steps].iter().all(is_usable) && levels.is_sorted_by(|a, b| a.log_snr() < b.log_snr()),
            "the grid's times do not run steadily from noise toward data",
            "give the time at which each step starts, from {noisy} toward {clean}; the last step goes to the data by itself"
        );
        Ok(levels)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Sampler {
    /// `nfe` is the exact number of network calls.
    Stock { method: Scheme, grid: Spacing, nfe: u64 },
    /// The input of each call after the first, and then the sample, is a weighted sum of the start and of the data that
    /// was predicted so far.
    Fitted { times: Vec<f64>, weights: Vec<Vec<f64>> },
}

impl Sampler {
    pub fn with_steps(path: &Path, method: Scheme, grid: Spacing, steps: u64) -> Self {
        let spared = if path.is_flow() { 0 } else { method.calls_per_step() - 1 };
        Self::Stock { method, grid, nfe: steps.saturating_mul(method.calls_per_step()).saturating_sub(spared) }
    }

    /// Fills in what was not given: UniPC on the Karras grid with 20 calls, or another method on a uniform grid.
    pub fn choose(
        path: &Path,
        method: Option<Scheme>,
        grid: Option<Spacing>,
        steps: Option<u64>,
        nfe: Option<u64>,
    ) -> Result<Self> {
        let grid = grid.unwrap_or(if method.is_some() { Spacing::Uniform } else { Spacing::Karras });
        let (method, given) = (
            method.unwrap_or(Scheme::UniPc),
            if let Spacing::Given(times) = &grid { Some(times.len() as u64) } else { None },
        );
        let sampler = match (nfe, steps.or(given)) {
            (None, Some(steps)) => Self::with_steps(path, method, grid, steps),
            _ => Self::Stock { method, grid, nfe: nfe.unwrap_or(20) },
        };
        sampler.check(path).map(|()| sampler)
    }

    pub fn check(&self, path: &Path) -> Result<()> {
        self.levels(path).map(drop)
    }

    pub fn nfe(&self) -> u64 {
        match self {
            Self::Stock { nfe, .. } => *nfe,
            Self::Fitted { times, .. } => times.len() as u64,
        }
    }

    pub fn is_stochastic(&self) -> bool {
        matches!(self, Self::Stock { method, .. } if method.is_stochastic())
    }

    /// A Runge–Kutta method spends the calls that do not make a whole step on Euler steps at the start. Its last step
    /// is Euler's too, unless the network can be called on clean data. Returns how many of those come first, and how
    /// many steps there are in all.
    pub fn steps(&self, path: &Path) -> (usize, usize) {
        let Self::Stock { method, nfe, .. } = *self else { return (0, self.nfe() as usize) };
        let (last, each) = (u64::from(!path.is_flow()).min(nfe), method.calls_per_step());
        let spare = (nfe - last) % each;
        (spare as usize, (spare + (nfe - last) / each + last) as usize)
    }

    pub(super) fn levels(&self, path: &Path) -> Result<Vec<Level>> {
        let (nfe, steps) = (self.nfe(), self.steps(path).1);
        require!((1..=MAX_CALLS).contains(&nfe), "a sampler cannot make {nfe} calls", "give from 1 to {MAX_CALLS}");
        match self {
            Self::Stock { grid: Spacing::Given(times), .. } if times.len() != steps => Err(Error::input(
                format!("the grid has {} steps, and {nfe} calls make {steps}", times.len()),
                "leave out the number of steps or calls",
            )),
            Self::Stock { grid, .. } => grid.levels(path, steps),
            Self::Fitted { times, weights } => {
                let fits = weights.len() == steps && weights.iter().zip(2..).all(|(row, length)| row.len() == length);
                require!(fits, "the sampler's weights do not fit its times", "tune it again");
                Spacing::Given(times.clone()).levels(path, steps)
            }
        }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stock { method, grid: Spacing::Uniform, .. } => method.fmt(f),
            Self::Stock { method, grid: Spacing::Given(_), .. } => write!(f, "{method} on the given grid"),
            Self::Stock { method, grid, .. } => write!(f, "{method} {grid}"),
            Self::Fitted { .. } => f.write_str("tuned"),
        }
    }
}
