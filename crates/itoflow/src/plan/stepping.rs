//! Chooses the method and the grid, and refuses a method that does not suit the equations.

use itoflow_graph::{BarrierKind, Dependence};

use super::Plan;
use crate::engine::Draws;
use crate::simulation::Stepping;
use crate::{Error, Grid, Method, Model, NoiseStructure, Precision, Real, Result, Save, Simulation, require};

/// With no fixed steps, `Save::All` gives this many equal intervals.
pub const SAVED_INTERVALS: u64 = 100;
/// An adaptive run's grid holds only the times at which it may be looked at. Figures divide it evenly.
const LOOKS: u64 = 60 * SAVED_INTERVALS;
/// At this tolerance and below, the higher order pays.
const TIGHT: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Adaptive {
    pub tolerance: f64,
    /// Whether the states are wanted anywhere but at the two ends.
    pub is_dense: bool,
}

/// The method, and the tolerance if the steps are adaptive.
pub(super) fn method<T: Real>(
    simulation: &Simulation<T>,
    model: &Model,
    noises: usize,
) -> Result<(Method, Option<f64>)> {
    let (default, least) = if T::PRECISION == Precision::F64 { (1e-8, 1e-14) } else { (1e-5, 1e-7) };
    let tolerance = match simulation.stepping {
        Some(Stepping::Tolerance(tolerance)) => Some(tolerance),
        None if noises == 0 => Some(simulation.default_tolerance.max(default)),
        _ => None,
    };
    let Some(tolerance) = tolerance else {
        let is_additive =
            simulation.field.map_or_else(|| model.equations().has_additive_noise(), |field| field.has_additive_noise());
        let default = match simulation.stepping {
            _ if noises == 0 => Method::Rk4,
            None if is_additive => Method::Sra1,
            _ => Method::Euler,
        };
        return Ok((simulation.method.unwrap_or(default), None));
    };
    require!(
        noises == 0,
        "a tolerance is for ODEs, and this model has noise",
        "give no step option, and the steps are chosen to keep the bias below the standard error"
    );
    let precision = T::PRECISION.name();
    require!(
        (least..=0.1).contains(&tolerance),
        "the tolerance {tolerance:e} is not usable in {precision}",
        "give one from {least:e} to 0.1"
    );
    let method = simulation.method.unwrap_or(if tolerance <= TIGHT { Method::Dop853 } else { Method::Tsit5 });
    require!(
        method.is_adaptive(),
        "{method} has no error estimate, so it needs a step option",
        "give --steps N, --dt H or --grid LIST, or use tsit5 or dop853"
    );
    Ok((method, Some(tolerance)))
}

/// An SDE with no step option gets the coarsest grid that the pilot will try.
pub(super) fn grid<T: Real>(simulation: &Simulation<T>, is_adaptive: bool) -> Result<(Grid, Save)> {
    let (from, mut save) = (simulation.from.unwrap_or(0.0), simulation.save.clone());
    let to = || simulation.to.ok_or_else(|| Error::input("the run has no end time", "give one, as in --to 1"));
    let grid = match &simulation.stepping {
        None | Some(Stepping::Tolerance(_)) => {
            let steps = if is_adaptive { LOOKS } else { SAVED_INTERVALS };
            save = save.on_finer_grid(steps / SAVED_INTERVALS);
            Grid::uniform(from, to()?, steps)?
        }
        Some(Stepping::Steps(steps)) => Grid::uniform(from, to()?, *steps)?,
        Some(Stepping::MaxStep(dt)) => Grid::with_max_step(from, to()?, *dt)?,
        Some(Stepping::Grid(grid)) => {
            let (first, last) = (grid.time(0), grid.time(grid.steps()));
            require!(
                simulation.from.is_none_or(|from| from == first) && simulation.to.is_none_or(|to| to == last),
                "the grid runs from {first} to {last}, which is not the span that was asked for",
                "a grid needs no --from or --to"
            );
            grid.clone()
        }
    };
    Ok((grid, save))
}

impl Draws {
    pub(super) fn new(model: &Model, method: Method, noises: usize) -> Self {
        let barriers = if noises > 0 { model.equations().barriers.len() } else { 0 };
        Self { noises, has_areas: method == Method::Sra1, barriers }
    }
}

impl<T: Real> Plan<'_, T> {
    /// Why this method cannot solve these equations, if it cannot.
    pub fn objection(&self, method: Method) -> Result<Option<Error>> {
        let refuse = |message: String, help: &str| Ok(Some(Error::input(message, help)));
        if self.draws.noises == 0 {
            return Ok(None);
        }
        if method.strong_order(NoiseStructure::Additive).is_none() {
            return refuse(
                format!("{method} is an ODE method, and this model has noise"),
                "use euler or heun, which suit any noise, or milstein or sra1",
            );
        }
        let Some(field) = self.field else {
            // Telling the kinds apart takes work, which the methods for any noise are spared.
            let structure = if method.strong_order(NoiseStructure::General).is_some() {
                NoiseStructure::General
            } else {
                self.noise_structure()?
            };
            return match structure {
                _ if method.strong_order(structure).is_some() => Ok(None),
                NoiseStructure::General => refuse(
                    format!(
                        "{method} would not have its order here, since the noises are not additive and do not commute"
                    ),
                    "use euler or heun, which have strong order ½ on any noise",
                ),
                _ => refuse(
                    format!("{method} needs additive noise, and this model's depends on its states"),
                    "use milstein, which has strong order 1 here",
                ),
            };
        };
        let suitable = if field.calculus() == Method::Euler.calculus() { Method::Euler } else { Method::Heun };
        if field.has_additive_noise() || method == suitable {
            return Ok(None);
        }
        let help = format!(
            "use {suitable}, write the equations so that they can be compiled, or declare the noise additive if it is"
        );
        refuse(
            format!("{method} needs the diffusion's derivatives for this equation, and an opaque field has none"),
            &help,
        )
    }

    pub(super) fn check_barriers(&self) -> Result<()> {
        let equations = self.model.equations();
        require!(
            self.field.is_none() || equations.barriers.is_empty(),
            "`stop` and `reflect` need compiled equations",
            "remove them, or write the field in the equation language"
        );
        let moves = |barrier: &itoflow_graph::Barrier| match barrier.kind {
            BarrierKind::Wall { .. } => [Dependence::TIME, Dependence::STATE]
                .iter()
                .any(|&kind| equations.graph.dependence(barrier.level).includes(kind)),
            BarrierKind::Stop => false,
        };
        require!(
            self.adaptive.is_none() || !equations.barriers.iter().any(moves),
            "a wall that moves needs fixed steps",
            "give --steps N or --dt H"
        );
        Ok(())
    }

    /// For the ways to run that have no pilot.
    pub fn require_given_steps(&self, what: &str) -> Result<()> {
        require!(
            !self.needs_pilot,
            "the steps of an SDE on {what} cannot be chosen automatically",
            "give `steps`, `dt` or `grid`"
        );
        Ok(())
    }

    pub fn has_compiled_fixed_steps(&self) -> bool {
        self.adaptive.is_none() && self.field.is_none()
    }

    /// How long after the start a point of the grid is.
    pub fn elapsed(&self, step: u64) -> f64 {
        (self.grid.time(step) - self.grid.time(0)).abs()
    }

    /// The mean steps and evaluations of a path, given the total number of steps and of stopped paths.
    pub fn effort(&self, steps: u64, stopped: u64) -> (f64, f64) {
        let (rows, each) = (self.rows() as f64, self.method.evaluations_per_step());
        let Some(adaptive) = self.adaptive else {
            let located = if self.draws.noises == 0 {
                stopped as f64 / rows * (T::PRECISION.bisections() + 1) as f64
            } else {
                0.0
            };
            return (self.grid.steps() as f64, (self.grid.steps() as f64 + located) * each as f64);
        };
        (steps as f64 / rows, 1.0 + steps as f64 / rows * self.method.evaluations_per_attempt(adaptive.is_dense) as f64)
    }
}
