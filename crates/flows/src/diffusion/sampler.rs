//! A sampler: a scheme, a grid and a budget; or times and weights that were fitted.

use std::fmt;
use std::str::FromStr;

use itoflow::{Error, Method, Result, require};
use serde::{Deserialize, Serialize};

use super::names::{choose, stored_as_text};
use super::path::Path;
use super::schedule::Level;
use super::spacing::Spacing;

const MAX_CALLS: u64 = 100_000;
const DEFAULT_CALLS: u64 = 20;

/// How a sampler takes a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    /// On the straight bridge into which every path can be rescaled. Euler's method there is DDIM.
    RungeKutta(Method),
    /// Holds the predicted data constant over the step (Song and others, 2021).
    Ddim,
    /// DPM-Solver++ (2M).
    DpmSolver,
    /// Of order 2 with its corrector, in the variant that diffusers calls bh2.
    UniPc,
    /// The flow plus a Langevin term of this strength. At 1 it is the reverse SDE, and at 0 it is [`Self::DpmSolver`].
    Sde(f64),
}

impl Scheme {
    /// Whether it draws noise as it goes, and so does not follow the flow.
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
        let runge_kutta = Method::ALL.map(|method| (method.name(), method.into()));
        choose(name, "method", &[&own[..], &runge_kutta].concat())
    }
}

stored_as_text!(Scheme);

/// A whole recipe for turning noise into samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Sampler {
    /// A published method.
    Stock {
        /// How each step is taken.
        method: Scheme,
        /// Where each step starts.
        grid: Spacing,
        /// The exact number of network calls.
        nfe: u64,
    },
    /// The input of each call after the first, and then the sample, is a weighted sum of the start and of the data that
    /// was predicted so far.
    Fitted {
        /// Of each call.
        times: Vec<f64>,
        /// A row for each call: the weight of the start, and then of each prediction up to its own.
        weights: Vec<Vec<f64>>,
    },
}

impl Sampler {
    /// The stock sampler whose budget makes so many whole steps.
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
        let method = method.unwrap_or(Scheme::UniPc);
        let given_steps = if let Spacing::Given(times) = &grid { Some(times.len() as u64) } else { None };
        let sampler = match (nfe, steps.or(given_steps)) {
            (None, Some(steps)) => Self::with_steps(path, method, grid, steps),
            _ => Self::Stock { method, grid, nfe: nfe.unwrap_or(DEFAULT_CALLS) },
        };
        sampler.check(path)?;
        Ok(sampler)
    }

    /// A stock sampler for each budget, or just one if the grid is given, as that fixes the budget.
    pub(crate) fn for_budgets(path: &Path, method: Scheme, grid: &Spacing, budgets: &[u64]) -> Vec<Self> {
        match grid {
            Spacing::Given(times) => vec![Self::with_steps(path, method, grid.clone(), times.len() as u64)],
            _ => budgets.iter().map(|&nfe| Self::Stock { method, grid: grid.clone(), nfe }).collect(),
        }
    }

    /// The sampler against which others are measured, given enough calls.
    pub(crate) fn reference(nfe: u64) -> Self {
        Self::Stock { method: Scheme::UniPc, grid: Spacing::Karras, nfe }
    }

    /// Refuses a budget, grid or weights that cannot be run on this path.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.levels(path).map(drop)
    }

    /// The number of network calls for each sample.
    pub fn nfe(&self) -> u64 {
        match self {
            Self::Stock { nfe, .. } => *nfe,
            Self::Fitted { times, .. } => times.len() as u64,
        }
    }

    /// Whether it draws noise as it goes.
    pub fn is_stochastic(&self) -> bool {
        matches!(self, Self::Stock { method, .. } if method.is_stochastic())
    }

    /// How many steps its calls make. A Runge–Kutta method spends those that do not make a whole step on Euler steps at
    /// the start. Its last step is Euler's too, unless the network can be called on clean data.
    pub fn steps(&self, path: &Path) -> usize {
        let per_step = self.calls_per_step();
        let whole_steps = self.calls_for_whole_steps(path) / per_step;
        let euler_steps = self.nfe() - whole_steps * per_step;
        (whole_steps + euler_steps) as usize
    }

    /// The calls that make no whole step.
    pub(crate) fn spare_calls(&self, path: &Path) -> usize {
        (self.calls_for_whole_steps(path) % self.calls_per_step()) as usize
    }

    /// All but that of a last step that has to be Euler's.
    fn calls_for_whole_steps(&self, path: &Path) -> u64 {
        self.nfe().saturating_sub(u64::from(!path.is_flow()))
    }

    fn calls_per_step(&self) -> u64 {
        if let Self::Stock { method, .. } = self { method.calls_per_step() } else { 1 }
    }

    pub(super) fn levels(&self, path: &Path) -> Result<Vec<Level>> {
        let nfe = self.nfe();
        let steps = self.steps(path);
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
