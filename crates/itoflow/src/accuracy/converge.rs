//! Each method's error on the user's own equations: nested grids on the same Brownian paths, against a much finer one.

use std::time::Instant;

use ndarray::{Array2, ArrayView2, Axis, s};
use serde::Serialize;

use super::difference::{Estimate, Statistic};
use super::order::{Point, fitted_order};
use super::probe::Probe;
use super::stability;
use crate::ensemble::store::Store;
use crate::execute::engine::Engine;
use crate::plan::Plan;
use crate::problem::simulation::StepOption;
use crate::{Field, Method, NoiseStructure, Precision, Real, Result, Save, Simulation, Summary, require};

/// The reference has so many steps for each of the finest grid's.
const REFERENCE_FACTOR: u64 = 16;
const FEWEST_STEPS: u64 = 8;
/// The search for a stable first grid ends here.
const MOST_FIRST_STEPS: u64 = 1 << 14;
const MAX_LEVELS: u32 = 16;

/// What to study. The simulation's own step option, if it has one, gives the coarsest grid.
#[derive(Clone, Debug)]
pub struct ConvergenceStudy {
    /// If empty, all that suit the equations.
    pub methods: Vec<Method>,
    /// How many grids, each with twice the steps of the last.
    pub levels: u32,
}

impl Default for ConvergenceStudy {
    fn default() -> Self {
        Self { methods: Vec::new(), levels: 6 }
    }
}

/// What a study found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Convergence {
    /// The name of its [`NoiseStructure`].
    pub noise: &'static str,
    /// In each run.
    pub paths: u64,
    /// The end of the runs, where errors are measured.
    pub time: f64,
    /// The method of highest order that suits the equations.
    pub reference_method: Method,
    /// Sixteen times those of the finest grid.
    pub reference_steps: u64,
    /// The strong error of the reference with half its steps. Errors near this are not measured well.
    pub reference_moved: f64,
    /// The states, then the observables.
    pub names: Vec<String>,
    /// The position among those of the one whose weak order is fitted: the first observable, or else the first state.
    pub headline: usize,
    /// In the order that they were asked for.
    pub methods: Vec<Curve>,
    /// Reasons to doubt the study.
    pub warnings: Vec<String>,
}

/// One method's errors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The one that was studied.
    pub method: Method,
    /// From the coarsest grid to the finest.
    pub levels: Vec<Level>,
    /// What theory promises for smooth equations with this kind of noise.
    pub expected_strong_order: Option<f64>,
    /// Fitted to the finest levels whose errors stand clear of noise and of the reference's own. `None` if too few do.
    pub strong_order: Option<Estimate>,
    /// Likewise, for the mean of the headline quantity.
    pub weak_order: Option<Estimate>,
}

/// One method on one grid.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Level {
    /// For each path.
    pub steps: u64,
    /// Field evaluations for each path.
    pub nfe: f64,
    /// Of a plain run with this setting.
    pub seconds: f64,
    /// How many paths the errors leave out.
    pub failed: u64,
    /// Whether the steps were within the method's stability limit.
    pub is_stable: bool,
    /// The root mean square Euclidean distance of the final states from the reference's.
    pub strong: Estimate,
    /// For each name, its mean less the reference's.
    pub weak: Vec<Estimate>,
}

impl<T: Real> Simulation<'_, T> {
    /// Measures each method's strong and weak error and order, with no exact solution.
    pub fn converge(&self, study: &ConvergenceStudy) -> Result<Convergence> {
        require!(
            (2..=MAX_LEVELS).contains(&study.levels),
            "a study has from 2 to {MAX_LEVELS} levels",
            "ask for a number in that range"
        );
        require!(
            !matches!(self.timing.steps, Some(StepOption::Grid(_) | StepOption::Tolerance(_))),
            "a study needs equal steps",
            "give the coarsest grid as --steps N or --dt H, or leave it out"
        );
        require!(
            self.machine.device.is_none(),
            "a study runs on the CPU",
            "leave out the device; the bits would be the same"
        );
        let mut base = self.clone().save(Save::Final);
        base.output.glimpses.clear();
        base.timing.steps.get_or_insert(StepOption::Count(FEWEST_STEPS));
        let plan = Plan::draft(&base)?;
        require!(
            plan.problem.rows.groups == 1,
            "a study takes one value of each parameter",
            "use --set in place of --sweep"
        );

        let noise = plan.problem.noise_structure(plan.grid(), plan.progress())?;
        let runner = Runner { plan, field: self.field, noise };
        let suitable = runner.suitable_methods(&study.methods)?;
        let methods = if study.methods.is_empty() { &suitable } else { &study.methods };
        let coarsest = match self.timing.steps {
            Some(_) => runner.plan.timeline.steps(),
            None => runner.fewest_stable_steps(methods[0])?,
        };
        let grids: Vec<u64> = (0..study.levels).map(|level| coarsest << level).collect();
        let reference = runner.reference(&suitable, grids[grids.len() - 1].saturating_mul(REFERENCE_FACTOR))?;
        let curves = methods.iter().map(|&method| runner.curve(method, &grids, &reference));
        Ok(runner.conclude(curves.collect::<Result<_>>()?, &reference))
    }
}

/// The run that stands in for the exact solution.
struct Reference {
    method: Method,
    steps: u64,
    /// Of shape (paths, quantities).
    values: Array2<f64>,
    /// The strong error that it has with half its steps.
    moved: f64,
    /// The root mean square length of its final states.
    size: f64,
}

struct Runner<'a, T: Real> {
    plan: Plan<'a>,
    field: Option<&'a dyn Field<T>>,
    noise: NoiseStructure,
}

impl<T: Real> Runner<'_, T> {
    /// Those that can solve the equations and add something. Any that is `asked` for must be able to.
    fn suitable_methods(&self, asked: &[Method]) -> Result<Vec<Method>> {
        let mut suitable = Vec::new();
        for method in Method::ALL {
            // What a method does with the noise, or with its derivative, is all that sets it apart.
            let needs = method.scheme().needs();
            let is_repeat = (needs.areas && self.noise == NoiseStructure::None)
                || (needs.diffusion_slope && self.noise <= NoiseStructure::Additive);
            match self.plan.objection(method.scheme())? {
                Some(error) if asked.contains(&method) => return Err(error),
                None if !is_repeat => suitable.push(method),
                _ => {}
            }
        }
        Ok(suitable)
    }

    fn fewest_stable_steps(&self, method: Method) -> Result<u64> {
        let mut steps = self.plan.timeline.steps();
        while steps < MOST_FIRST_STEPS {
            let plan = self.plan.by(method).with_steps(steps)?.as_probe(4);
            if Probe::run(plan, self.field)?.instability.is_none() {
                break;
            }
            steps *= 2;
        }
        Ok(steps)
    }

    /// The final values of a run on the Brownian paths of one with `finest` steps.
    fn coupled(&self, method: Method, steps: u64, finest: u64) -> Result<Array2<f64>> {
        let plan = self.plan.by(method).with_steps(steps)?.following_finer(finest / steps)?;
        Ok(Probe::run(plan.as_probe(plan.paths()), self.field)?.values.index_axis_move(Axis(0), 0))
    }

    fn reference(&self, suitable: &[Method], steps: u64) -> Result<Reference> {
        let order = |method: &Method| method.strong_order(self.noise).unwrap_or(0.0);
        let method = suitable.iter().copied().max_by(|a, b| order(a).total_cmp(&order(b))).unwrap_or(Method::Euler);
        let values = self.coupled(method, steps, steps)?;
        let moved = self.strong_error(self.coupled(method, steps / 2, steps)?.view(), values.view()).value;
        let size = self.strong_error(Array2::zeros(values.dim()).view(), values.view()).value;
        Ok(Reference { method, steps, values, moved, size })
    }

    fn strong_error(&self, coarse: ArrayView2<f64>, fine: ArrayView2<f64>) -> Estimate {
        let states = s![.., ..self.plan.problem.states()];
        let distances = (&coarse.slice(states) - &fine.slice(states)).pow2().sum_axis(Axis(1));
        let squares = Summary::moments_of(&distances.to_vec());
        let value = squares.mean.sqrt();
        Estimate { value, stderr: if value > 0.0 { squares.stderr / (2.0 * value) } else { value } }
    }

    fn level(&self, method: Method, steps: u64, reference: &Reference) -> Result<Level> {
        let values = self.coupled(method, steps, reference.steps)?;
        let pairs = values.columns().into_iter().zip(reference.values.columns());
        let weak = pairs.map(|(coarse, fine)| Statistic::Mean.compare(coarse, fine).change).collect();

        let began = Instant::now();
        let engine = Engine::new(self.plan.by(method).with_steps(steps)?, self.field)?;
        let plain = stability::run_checked(&engine, Store::Nowhere)?;
        let tally = plain.found.tally;
        Ok(Level {
            steps,
            nfe: engine.plan.effort(tally.attempts, tally.endings.stopped).evaluations,
            seconds: began.elapsed().as_secs_f64(),
            failed: tally.endings.failed,
            is_stable: plain.instability.is_none(),
            strong: self.strong_error(values.view(), reference.values.view()),
            weak,
        })
    }

    fn curve(&self, method: Method, grids: &[u64], reference: &Reference) -> Result<Curve> {
        let levels: Vec<Level> =
            grids.iter().map(|&steps| self.level(method, steps, reference)).collect::<Result<_>>()?;
        let order = |floor: f64, error: &dyn Fn(&Level) -> Estimate| {
            let stable = levels.iter().filter(|level| level.is_stable);
            fitted_order(stable.map(|level| Point { steps: level.steps, error: error(level) }), floor)
        };
        let rounding = reference.size * if T::PRECISION == Precision::F64 { 1e-13 } else { 1e-5 };
        let strong_floor = rounding.max(3.0 * reference.moved);
        let weak_floor = if self.noise == NoiseStructure::None { strong_floor } else { rounding };
        Ok(Curve {
            method,
            expected_strong_order: method.strong_order(self.noise),
            strong_order: order(strong_floor, &|level| level.strong),
            weak_order: order(weak_floor, &|level| level.weak[self.headline()]),
            levels,
        })
    }

    fn headline(&self) -> usize {
        if self.plan.problem.observables() > 0 { self.plan.problem.states() } else { 0 }
    }

    fn conclude(&self, curves: Vec<Curve>, reference: &Reference) -> Convergence {
        let mut warnings = Vec::new();
        if reference.moved.is_nan() || reference.moved > 0.05 * reference.size {
            warnings.push(
                "the reference itself has not converged, so strong errors mean little; the system may be chaotic, or \
                 need more --steps"
                    .into(),
            );
        }
        if curves.iter().flat_map(|curve| &curve.levels).any(|level| level.failed > 0) {
            warnings.push("some paths failed, and the errors leave them out".into());
        }
        Convergence {
            noise: self.noise.name(),
            paths: self.plan.paths(),
            time: self.plan.grid().end(),
            reference_method: reference.method,
            reference_steps: reference.steps,
            reference_moved: reference.moved,
            names: self.plan.problem.names(),
            headline: self.headline(),
            methods: curves,
            warnings,
        }
    }
}
