//! Chooses an SDE's steps. A few paths are run on a grid and on its halving with the same noise, and the grid is
//! doubled until the bias of every reported mean and variance is below the standard error that the run will have.

use std::fmt;

use ndarray::{Array3, Axis, concatenate, s};

use super::difference::{Estimate, Statistic};
use crate::plan::{Plan, SAVED_INTERVALS};
use crate::{Error, Grid, Instability, Method, Real, Result, Save, Simulation, readable};

pub const MAX_CHOSEN_STEPS: u64 = SAVED_INTERVALS << 11;
/// The most values that one pilot run keeps.
const MAX_VALUES: u64 = 1 << 23;
/// A quantity with no noise has no standard error, so it gets this fraction of its largest mean.
const NOISELESS: f64 = 1e-3;
/// Paths that still fail with so many steps are taken to fail with any.
const STEPS_TO_EXCUSE_FAILURES: u64 = 1000;

/// The statistic whose bias came nearest to what is allowed.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct StepChoice {
    pub steps: u64,
    /// How many times finer that is than the first grid that was tried.
    pub factor: u64,
    pub pilot_paths: u64,
    pub quantity: String,
    pub statistic: String,
    pub time: f64,
    /// An estimated upper bound.
    pub bias: f64,
    /// The statistic's standard error in the whole run.
    pub allowed: f64,
}

impl fmt::Display for StepChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { steps, statistic, quantity, .. }, time) = (self, readable(self.time, 6));
        let [bias, allowed] = [self.bias, self.allowed].map(|value| readable(value, 2));
        write!(
            f,
            "with {steps} steps, the worst estimated bias is {bias} against a standard error of {allowed} (the {statistic} of {quantity} at t = {time})"
        )
    }
}

impl<T: Real> Simulation<'_, T> {
    /// With the pilot's first grid cut into so many parts.
    pub(crate) fn refined(&self, method: Method, factor: u64) -> Self {
        self.clone().method(method).steps(SAVED_INTERVALS * factor).save(self.save.clone().on_finer_grid(factor))
    }
}

pub(crate) fn choose<T: Real>(simulation: &Simulation<T>, draft: &Plan<T>) -> Result<StepChoice> {
    let cells = draft.groups * (draft.saves.len() * draft.quantities()) as u64;
    let paths = (draft.paths / 16).clamp(2000, 50_000).min(MAX_VALUES / cells).max(100);
    let (names, mut bounds, mut factor) = (draft.names(), Vec::new(), 1);
    loop {
        let fixed = simulation.refined(draft.method, factor);
        let plan = Plan::draft(&fixed)?;
        let (steps, times) = (
            plan.grid.steps(),
            (0..plan.saves.len()).map(|save| plan.grid.time(plan.saves.step(save))).collect::<Vec<_>>(),
        );
        let probe = Simulation { glimpses: Vec::new(), thinned: Some(paths), device: None, ..fixed.clone() }
            .summarise_at_most(1)
            .save(Save::At(times.clone()));
        let (coarse, instability) = values(&Simulation { refinement: 2, ..probe.clone() }.grid(plan.grid.clone()))?;
        let fine = values(&probe.grid(halved(&plan.grid)?))?.0;

        let (mut worst, mut hopeless, mut cell) = ((-1.0, None), false, 0);
        for (group, quantity) in
            (0..plan.groups as usize).flat_map(|group| (0..names.len()).map(move |quantity| (group, quantity)))
        {
            let [coarse, fine] = [&coarse, &fine]
                .map(|all| all.slice(s![.., group * paths as usize..(group + 1) * paths as usize, quantity]));
            let size = fine.column(0).fold(0.0, |most: f64, x| most.max(x.abs()));
            let can_fail = !(plan.model.equations().can_stop() && quantity + 1 == names.len());
            for (time, statistic) in (0..times.len()).flat_map(|time| Statistic::ALL.map(|statistic| (time, statistic)))
            {
                let [whole, change] = statistic.compare(coarse.row(time), fine.row(time));
                bounds.resize(bounds.len().max(cell + 1), f64::INFINITY);
                let (least, bias) = bias_range(change, std::mem::replace(&mut bounds[cell], f64::INFINITY));
                bounds[cell] = if instability.is_none() { bias } else { f64::INFINITY };
                cell += 1;
                let allowed = match statistic {
                    Statistic::Presence if can_fail && (whole.value < 1.0 || change.value != 0.0) => {
                        if steps < STEPS_TO_EXCUSE_FAILURES {
                            -1.0
                        } else {
                            continue;
                        }
                    }
                    Statistic::Mean if whole.stderr <= 1e-14 * size => NOISELESS * size,
                    // Too few paths have a value to say anything of it.
                    _ if whole.stderr.is_nan()
                        || whole.stderr == 0.0
                        || fine.row(time).iter().filter(|x| x.is_finite()).count() < 30 =>
                    {
                        continue;
                    }
                    _ => whole.stderr * (paths as f64 / draft.paths as f64).sqrt(),
                };
                let excess =
                    if allowed < 0.0 || bias.is_nan() { f64::INFINITY } else { bias / allowed.max(f64::MIN_POSITIVE) };
                // No method here has a weak order above 2.
                hopeless |=
                    allowed > 0.0 && factor >= 4 && least / allowed > (MAX_CHOSEN_STEPS as f64 / steps as f64).powi(2);
                if excess > worst.0 {
                    let quantity = names[quantity].clone();
                    worst = (
                        excess,
                        Some(StepChoice {
                            steps,
                            factor,
                            pilot_paths: paths,
                            quantity,
                            statistic: statistic.name().into(),
                            time: times[time],
                            bias,
                            allowed: allowed.max(0.0),
                        }),
                    );
                }
            }
        }
        let nothing = || StepChoice {
            steps,
            factor,
            pilot_paths: paths,
            quantity: names[0].clone(),
            statistic: "mean".into(),
            time: times[0],
            bias: f64::NAN,
            allowed: f64::NAN,
        };
        let (choice, span) = (worst.1.unwrap_or_else(nothing), plan.elapsed(steps));
        let is_last = SAVED_INTERVALS * factor >= MAX_CHOSEN_STEPS;
        let why = match instability {
            None if worst.0 <= 1.0 => return Ok(choice),
            None => (hopeless || is_last).then(|| choice.to_string()),
            Some(found) => (is_last || span / found.largest_stable_step > 64.0 * MAX_CHOSEN_STEPS as f64)
                .then(|| found.to_string()),
        };
        if let Some(why) = why {
            let message = format!(
                "the bias cannot be brought below the standard error within the limit of {MAX_CHOSEN_STEPS} steps: {why}"
            );
            return Err(Error::input(
                message,
                "choose the steps yourself with --steps (see `converge`), or ask for fewer paths",
            ));
        }
        factor *= 2;
    }
}

/// The least and the most that the coarse grid's bias can be. At weak order 1 it is twice the change from halving.
/// A coarser grid sees its bias through less noise, so half its bound is used unless this grid contradicts that.
fn bias_range(change: Estimate, coarser_bound: f64) -> (f64, f64) {
    let (least, most) =
        (2.0 * (change.value.abs() - 3.0 * change.stderr), 2.0 * (change.value.abs() + 2.0 * change.stderr));
    (least, if least <= coarser_bound / 2.0 { most.min(coarser_bound / 2.0) } else { most })
}

fn halved(grid: &Grid) -> Result<Grid> {
    let steps = grid.steps();
    match grid.uniform_step() {
        Some(_) => Grid::uniform(grid.time(0), grid.time(steps), 2 * steps),
        None => Grid::from_points(
            (0..=2 * steps).map(|k| grid.time(k / 2).midpoint(grid.time(k.div_ceil(2)))).collect::<Vec<_>>(),
        ),
    }
}

/// The states and then the observables, of shape (times, paths, quantities).
pub(super) fn values<T: Real>(simulation: &Simulation<T>) -> Result<(Array3<f64>, Option<Instability>)> {
    let solution = simulation.solve()?;
    let all = concatenate(Axis(2), &[solution.states.view(), solution.observables.view()])
        .map_err(|error| Error::Other(error.to_string()))?;
    Ok((all.mapv(T::widen), solution.report.instability))
}
