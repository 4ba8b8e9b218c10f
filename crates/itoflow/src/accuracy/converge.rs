//! Each method's error on the user's own equations: nested grids on the same Brownian paths, against a much finer one.

use ndarray::{ArrayView2, Axis, s};
use serde::Serialize;

use super::difference::{Estimate, Statistic};
use super::pilot::values;
use crate::plan::Plan;
use crate::simulation::Stepping;
use crate::{Method, NoiseStructure, Precision, Real, Result, Save, Simulation, Summary, require};

/// The reference has so many steps for each of the finest grid's.
const REFERENCE_FACTOR: u64 = 16;
const FEWEST_STEPS: u64 = 8;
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

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Convergence {
    pub noise: &'static str,
    pub paths: u64,
    pub time: f64,
    pub reference_method: Method,
    pub reference_steps: u64,
    /// The strong error of the reference with half its steps. Errors near this are not measured well.
    pub reference_moved: f64,
    /// The states, then the observables.
    pub names: Vec<String>,
    /// The position among those of the one whose weak order is fitted: the first observable, or else the first state.
    pub headline: usize,
    pub methods: Vec<Curve>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    pub method: Method,
    pub levels: Vec<Level>,
    /// What theory promises for smooth equations with this kind of noise.
    pub expected_strong_order: Option<f64>,
    /// Fitted to the finest levels whose errors stand clear of noise and of the reference's own. `None` if too few do.
    pub strong_order: Option<Estimate>,
    pub weak_order: Option<Estimate>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Level {
    pub steps: u64,
    pub nfe: f64,
    /// Of a plain run with this setting.
    pub seconds: f64,
    pub failed: u64,
    pub is_stable: bool,
    /// The root mean square Euclidean distance of the final states from the reference's.
    pub strong: Estimate,
    /// For each name, its mean less the reference's.
    pub weak: Vec<Estimate>,
}

fn strong_error(coarse: ArrayView2<f64>, fine: ArrayView2<f64>) -> Estimate {
    let squares = Summary::moments_of(&(&coarse - &fine).pow2().sum_axis(Axis(1)).to_vec());
    let value = squares.mean.sqrt();
    Estimate { value, stderr: if value > 0.0 { squares.stderr / (2.0 * value) } else { value } }
}

/// Minus the least-squares slope of log error against log steps.
fn fit(levels: &[Level], floor: f64, error: impl Fn(&Level) -> Estimate) -> Option<Estimate> {
    let is_clear = |level: &&Level| level.is_stable && error(level).value.abs() > floor.max(4.0 * error(level).stderr);
    let point = |level: &Level| {
        ((level.steps as f64).ln(), error(level).value.abs().ln(), error(level).stderr / error(level).value)
    };
    let points: Vec<_> = levels.iter().rev().filter(is_clear).take(4).map(point).collect();
    let count = points.len() as f64;
    let (x, y) = points.iter().fold((0.0, 0.0), |sum, point| (sum.0 + point.0 / count, sum.1 + point.1 / count));
    let sum = |term: &dyn Fn(&(f64, f64, f64)) -> f64| points.iter().map(term).sum::<f64>();
    let spread = sum(&|point| (point.0 - x).powi(2));
    let slope = sum(&|point| (point.0 - x) * (point.1 - y)) / spread;
    let scatter = sum(&|point| (point.1 - y - slope * (point.0 - x)).powi(2)) / (count - 2.0).max(1.0) / spread;
    let noise = sum(&|point| ((point.0 - x) * point.2 / spread).powi(2));
    (points.len() >= 2).then(|| Estimate { value: -slope, stderr: scatter.max(noise).sqrt() })
}

impl<T: Real> Simulation<'_, T> {
    pub fn converge(&self, study: &ConvergenceStudy) -> Result<Convergence> {
        require!(
            (2..=MAX_LEVELS).contains(&study.levels),
            "a study has from 2 to {MAX_LEVELS} levels",
            "ask for a number in that range"
        );
        require!(
            !matches!(self.stepping, Some(Stepping::Grid(_) | Stepping::Tolerance(_))),
            "a study needs equal steps",
            "give the coarsest grid as --steps N or --dt H, or leave it out"
        );
        require!(self.device.is_none(), "a study runs on the CPU", "leave out the device; the bits would be the same");
        let base = Simulation { glimpses: Vec::new(), ..self.clone() }.save(Save::Final);
        let base = if self.stepping.is_some() { base } else { base.steps(FEWEST_STEPS) };
        let plan = Plan::draft(&base)?;
        require!(plan.groups == 1, "a study takes one value of each parameter", "use --set in place of --sweep");
        let (noise, states) = (plan.noise_structure()?, plan.states());
        let mut suitable = Vec::new();
        for method in Method::ALL {
            let is_repeat = matches!(
                (method, noise),
                (Method::Milstein | Method::Sra1, NoiseStructure::None) | (Method::Milstein, NoiseStructure::Additive)
            );
            match plan.objection(method)? {
                Some(error) if study.methods.contains(&method) => return Err(error),
                None if !is_repeat => suitable.push(method),
                _ => {}
            }
        }
        let order = |method: &Method| method.strong_order(noise).unwrap_or(0.0);
        let best = suitable.iter().copied().max_by(|a, b| order(a).total_cmp(&order(b))).unwrap_or(plan.method);
        let methods = if study.methods.is_empty() { suitable } else { study.methods.clone() };

        let mut coarsest = plan.grid.steps();
        let is_unstable = |steps| {
            Ok::<_, crate::Error>(
                Simulation { thinned: Some(4), ..base.clone() }
                    .method(methods[0])
                    .steps(steps)
                    .run()?
                    .instability
                    .is_some(),
            )
        };
        while self.stepping.is_none() && coarsest < 1 << 14 && is_unstable(coarsest)? {
            coarsest *= 2;
        }
        let reference_steps = (coarsest << (study.levels - 1)).saturating_mul(REFERENCE_FACTOR);
        let coupled = |method, steps: u64| {
            let run = Simulation {
                refinement: if noise == NoiseStructure::None { 1 } else { reference_steps / steps },
                ..base.clone()
            };
            Ok::<_, crate::Error>(values(&run.method(method).steps(steps))?.0.index_axis_move(Axis(0), 0))
        };
        let reference = coupled(best, reference_steps)?;
        let strong =
            |values: ArrayView2<f64>| strong_error(values.slice(s![.., ..states]), reference.slice(s![.., ..states]));
        let reference_moved = strong(coupled(best, reference_steps / 2)?.view()).value;
        let size =
            Summary::moments_of(&reference.slice(s![.., ..states]).pow2().sum_axis(Axis(1)).to_vec()).mean.sqrt();
        let rounding = size * if T::PRECISION == Precision::F64 { 1e-13 } else { 1e-5 };
        let headline = if plan.quantities() > states { states } else { 0 };

        let mut curves = Vec::new();
        for method in methods {
            let level = |steps: u64| {
                let (values, report) = (coupled(method, steps)?, base.clone().method(method).steps(steps).run()?);
                let weak = values
                    .columns()
                    .into_iter()
                    .zip(reference.columns())
                    .map(|(coarse, fine)| Statistic::Mean.compare(coarse, fine)[1])
                    .collect();
                Ok(Level {
                    steps,
                    nfe: report.nfe,
                    seconds: report.seconds,
                    failed: report.failed,
                    is_stable: report.instability.is_none(),
                    strong: strong(values.view()),
                    weak,
                })
            };
            let levels: Vec<Level> = (0..study.levels).map(|k| level(coarsest << k)).collect::<Result<_>>()?;
            let strong_order = fit(&levels, rounding.max(3.0 * reference_moved), |level| level.strong);
            let weak_order = fit(
                &levels,
                if noise == NoiseStructure::None { rounding.max(3.0 * reference_moved) } else { rounding },
                |level| level.weak[headline],
            );
            curves.push(Curve {
                method,
                levels,
                expected_strong_order: method.strong_order(noise),
                strong_order,
                weak_order,
            });
        }
        let mut warnings = Vec::new();
        if reference_moved.is_nan() || reference_moved > 0.05 * size {
            warnings.push("the reference itself has not converged, so strong errors mean little; the system may be chaotic, or need more --steps".into());
        }
        if curves.iter().flat_map(|curve| &curve.levels).any(|level| level.failed > 0) {
            warnings.push("some paths failed, and the errors leave them out".into());
        }
        let (paths, time, names) = (plan.paths, plan.grid.time(plan.grid.steps()), plan.names());
        Ok(Convergence {
            noise: noise.name(),
            paths,
            time,
            reference_method: best,
            reference_steps,
            reference_moved,
            names,
            headline,
            methods: curves,
            warnings,
        })
    }
}
