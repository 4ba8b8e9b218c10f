//! The methods that come with itoflow. A new one is a file in this folder and an entry here.

mod dop853;
mod euler;
mod heun;
mod midpoint;
mod milstein;
mod rk4;
mod sra1;
mod tsit5;

use std::fmt;
use std::str::FromStr;

use itoflow_graph::unknown_name_help;

use super::scheme::{NoiseStructure, Scheme};
use crate::{Error, Result};

macro_rules! methods {
    ($($(#[$doc:meta])* $variant:ident => $file:ident::$scheme:ident,)*) => {
        /// The schemes that come with itoflow.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Method {
            $($(#[$doc])* $variant,)*
        }

        impl Method {
            /// In the order of the manual's table.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            /// Its mathematics.
            pub fn scheme(self) -> &'static dyn Scheme {
                match self {
                    $(Self::$variant => &$file::$scheme,)*
                }
            }
        }
    };
}

methods! {
    /// Euler–Maruyama on an SDE.
    Euler => euler::Euler,
    /// The explicit trapezoid rule, which also solves Stratonovich SDEs.
    Heun => heun::Heun,
    /// The explicit midpoint rule.
    Midpoint => midpoint::MIDPOINT,
    /// The classical Runge–Kutta method.
    Rk4 => rk4::RK4,
    /// Tsitouras's adaptive pair of order 5.
    Tsit5 => tsit5::TSIT5,
    /// Dormand and Prince's adaptive pair of order 8.
    Dop853 => dop853::DOP853,
    /// Strong order 1 for commuting noise.
    Milstein => milstein::Milstein,
    /// Rößler's method of strong order 1.5 for additive noise.
    Sra1 => sra1::Sra1,
}

impl Method {
    /// As `--method` spells it.
    pub fn name(self) -> &'static str {
        self.scheme().name()
    }

    /// On an ODE.
    pub fn order(self) -> u32 {
        self.scheme().order()
    }

    /// How many times one fixed step evaluates the field.
    pub fn evaluations_per_step(self) -> u64 {
        self.scheme().evaluations_per_step()
    }

    /// Whether it estimates its error, and so can choose its own steps.
    pub fn is_adaptive(self) -> bool {
        self.scheme().embedded().is_some()
    }

    /// The strong order on noise of this kind, or `None` if the method is not made for it.
    pub fn strong_order(self, noise: NoiseStructure) -> Option<f64> {
        match noise {
            NoiseStructure::None => Some(self.order().into()),
            _ => self.scheme().strong_order(noise),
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
        let found = Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let help = unknown_name_help(name, "methods", &Self::ALL.map(Self::name));
            Error::input(format!("unknown method `{name}`"), help)
        })
    }
}

#[cfg(test)]
mod order_conditions;
