//! Each method, written once against a small [`Algebra`].

pub(crate) mod adaptive;
pub(crate) mod algebra;
#[rustfmt::skip]
mod pairs;
mod stochastic;
mod tableau;

use std::fmt;
use std::str::FromStr;

use itoflow_graph::{Calculus, unknown_name_help};

pub(crate) use self::algebra::{Algebra, Clock, Id, Term, Value};
pub(crate) use self::stochastic::Noise;
use self::tableau::{Pair, Slopes, Tableau};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Euler–Maruyama on an SDE.
    Euler,
    Heun,
    Midpoint,
    Rk4,
    Tsit5,
    Dop853,
    Milstein,
    Sra1,
}

/// How the noise terms depend on the states, from the most special kind to the most general.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoiseStructure {
    None,
    Additive,
    /// Each state has its own noise, whose strength depends on that state alone.
    Diagonal,
    Commuting,
    General,
}

impl NoiseStructure {
    pub fn name(self) -> &'static str {
        ["none", "additive", "diagonal", "commuting", "general"][self as usize]
    }
}

impl Method {
    pub const ALL: [Self; 8] =
        [Self::Euler, Self::Heun, Self::Midpoint, Self::Rk4, Self::Tsit5, Self::Dop853, Self::Milstein, Self::Sra1];

    pub fn name(self) -> &'static str {
        ["euler", "heun", "midpoint", "rk4", "tsit5", "dop853", "milstein", "sra1"][self as usize]
    }

    /// On an ODE.
    pub fn order(self) -> u32 {
        [1, 2, 2, 4, 5, 8, 1, 2][self as usize]
    }

    /// How many times one fixed step evaluates the field.
    pub fn evaluations_per_step(self) -> u64 {
        self.tableau().stages.len() as u64
    }

    pub fn is_adaptive(self) -> bool {
        self.pair().is_some()
    }

    /// The strong order on noise of this kind, or `None` if the method is not made for it.
    pub fn strong_order(self, noise: NoiseStructure) -> Option<f64> {
        use NoiseStructure::{Additive, General};
        match (self, noise) {
            (_, NoiseStructure::None) => Some(self.order().into()),
            (Self::Sra1, Additive) => Some(1.5),
            (Self::Euler, Additive) => Some(1.0),
            (Self::Euler, _) | (Self::Heun, General) => Some(0.5),
            (Self::Heun | Self::Milstein, noise) if noise != General => Some(1.0),
            _ => None,
        }
    }

    /// The calculus in which it takes the drift.
    pub(crate) fn calculus(self) -> Calculus {
        if matches!(self, Self::Heun | Self::Milstein) { Calculus::Stratonovich } else { Calculus::Ito }
    }

    /// What one step multiplies the solution of `x' = λx` by, where `z = hλ`.
    pub(crate) fn amplification(self, z: nalgebra::Complex<f64>) -> f64 {
        self.tableau().amplification(z)
    }

    fn pair(self) -> Option<&'static Pair> {
        match self {
            Self::Tsit5 => Some(&pairs::TSIT5),
            Self::Dop853 => Some(&pairs::DOP853),
            _ => None,
        }
    }

    fn tableau(self) -> &'static Tableau {
        match self {
            Self::Euler | Self::Milstein => &tableau::EULER,
            Self::Heun => &tableau::HEUN,
            Self::Midpoint => &tableau::MIDPOINT,
            Self::Rk4 => &tableau::RK4,
            Self::Tsit5 => &pairs::TSIT5.tableau,
            Self::Dop853 => &pairs::DOP853.tableau,
            Self::Sra1 => &tableau::SRA1,
        }
    }

    /// One fixed step. Only the SDE methods may be given noise.
    pub(crate) fn step<'a>(self, clock: Clock<'a>, x: Value<'a>, noise: Option<Noise<'a>>) -> Value<'a> {
        match (self, noise) {
            (Self::Heun, Some(noise)) => stochastic::heun(clock, x, noise),
            (Self::Milstein, Some(noise)) => stochastic::milstein(clock, x, noise),
            (Self::Sra1, Some(noise)) => stochastic::sra1(clock, x, noise),
            (_, Some(noise)) => stochastic::euler_maruyama(clock, x, noise),
            (_, None) => {
                let mut slopes = Slopes { step: clock.step, taken: Vec::new() };
                slopes.take(self.tableau().stages, x, |when| clock.at(when));
                slopes.added_to(x, self.tableau().weights)
            }
        }
    }
}

impl serde::Serialize for Method {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Method {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::input(
                format!("unknown method `{name}`"),
                unknown_name_help(name, "methods", &Self::ALL.map(Self::name)),
            )
        })
    }
}
