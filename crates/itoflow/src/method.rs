//! Each method, written once against a small [`Algebra`]. One algebra builds a graph to compile; another works on
//! batches of numbers for an opaque field.

use std::fmt;
use std::str::FromStr;

use itoflow_graph::unknown_name_help;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Euler–Maruyama on an SDE.
    Euler,
    Heun,
    Midpoint,
    Rk4,
}

/// An explicit Runge–Kutta method.
struct Tableau {
    /// Each stage's time as a fraction of the step, and its weights on the earlier slopes.
    stages: &'static [(f64, &'static [f64])],
    weights: &'static [f64],
}

const EULER: Tableau = Tableau { stages: &[(0.0, &[])], weights: &[1.0] };
const HEUN: Tableau = Tableau { stages: &[(0.0, &[]), (1.0, &[1.0])], weights: &[0.5, 0.5] };
const MIDPOINT: Tableau = Tableau { stages: &[(0.0, &[]), (0.5, &[0.5])], weights: &[0.0, 1.0] };
const RK4: Tableau = Tableau {
    stages: &[(0.0, &[]), (0.5, &[0.5]), (0.5, &[0.0, 0.5]), (1.0, &[0.0, 0.0, 1.0])],
    weights: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
};

/// What a term is multiplied by besides its coefficient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    /// The step `h`.
    Step,
    /// `√|h|`, which turns a standard normal into a Brownian increment.
    RootStep,
}

pub(crate) struct Term<'a, V> {
    pub coefficient: f64,
    pub scale: Scale,
    pub vector: &'a V,
}

/// What a method may do. `when` is a fraction of the current step.
pub(crate) trait Algebra {
    /// A value for each state.
    type Vector;

    fn drift(&mut self, when: f64, x: &Self::Vector) -> Result<Self::Vector>;
    /// The diffusion matrix times this step's standard normals.
    fn diffusion(&mut self, when: f64, x: &Self::Vector) -> Result<Self::Vector>;
    /// `x` plus the terms, which are summed first so that small ones are not lost.
    fn combine(&mut self, x: &Self::Vector, terms: &[Term<Self::Vector>]) -> Self::Vector;
}

impl Method {
    pub const ALL: [Self; 4] = [Self::Euler, Self::Heun, Self::Midpoint, Self::Rk4];

    pub fn name(self) -> &'static str {
        match self {
            Self::Euler => "euler",
            Self::Heun => "heun",
            Self::Midpoint => "midpoint",
            Self::Rk4 => "rk4",
        }
    }

    /// How many times one step evaluates the field.
    pub fn evaluations_per_step(self) -> u64 {
        self.tableau().stages.len() as u64
    }

    pub fn solves_sdes(self) -> bool {
        self == Self::Euler
    }

    fn tableau(self) -> &'static Tableau {
        match self {
            Self::Euler => &EULER,
            Self::Heun => &HEUN,
            Self::Midpoint => &MIDPOINT,
            Self::Rk4 => &RK4,
        }
    }

    pub(crate) fn step<A: Algebra>(self, algebra: &mut A, x: &A::Vector, stochastic: bool) -> Result<A::Vector> {
        if stochastic { euler_maruyama(algebra, x) } else { runge_kutta(self.tableau(), algebra, x) }
    }
}

fn runge_kutta<A: Algebra>(tableau: &Tableau, algebra: &mut A, x: &A::Vector) -> Result<A::Vector> {
    let advance = |algebra: &mut A, weights: &[f64], slopes: &[A::Vector]| {
        let terms =
            weights.iter().zip(slopes).map(|(&coefficient, vector)| Term { coefficient, scale: Scale::Step, vector });
        algebra.combine(x, &terms.filter(|term| term.coefficient != 0.0).collect::<Vec<_>>())
    };
    let mut slopes = Vec::with_capacity(tableau.stages.len());
    for &(when, weights) in tableau.stages {
        let point = (!weights.is_empty()).then(|| advance(algebra, weights, &slopes));
        slopes.push(algebra.drift(when, point.as_ref().unwrap_or(x))?);
    }
    Ok(advance(algebra, tableau.weights, &slopes))
}

fn euler_maruyama<A: Algebra>(algebra: &mut A, x: &A::Vector) -> Result<A::Vector> {
    let (drift, diffusion) = (algebra.drift(0.0, x)?, algebra.diffusion(0.0, x)?);
    let term = |scale, vector| Term { coefficient: 1.0, scale, vector };
    Ok(algebra.combine(x, &[term(Scale::RootStep, &diffusion), term(Scale::Step, &drift)]))
}

impl serde::Serialize for Method {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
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
