//! Chooses an SDE's steps. A few paths are run on a grid and on its halving with the same noise, and the grid is
//! doubled until the bias of every reported mean and variance is below the standard error that the run will have.
//!
//! Both grids can step over the same pulse, or share the period of a forcing. So a grid that passes is also compared with
//! steps that are cut at every switch and thin feature. If those find something, the search starts over with them.
//! What cannot be cut at is looked for on a far finer grid.

mod choice;
mod judge;

use self::choice::Level;
pub use self::choice::StepChoice;
use self::judge::{Cell, Excess, Pair};
use super::difference::Statistic;
use super::probe::Probe;
use super::stability::Instability;
use itoflow_kernel::TILE;

use crate::base::saves::Timeline;
use crate::plan::{Plan, SAVED_INTERVALS};
use crate::problem::model::Hazards;
use crate::{Error, Field, Real, Result, Save};

/// The most steps that the pilot will choose.
pub const MAX_CHOSEN_STEPS: u64 = SAVED_INTERVALS << 17;
/// It may always divide its first grid into so many parts. Beyond that, the run must fit into so many instructions.
const FREE_FACTOR: u64 = 1 << 11;
const MOST_WORK: f64 = 4e12;
/// A run whose bias cannot be brought down anyway gets about so many instructions, and its error says what is left.
const MODEST_WORK: f64 = 5e10;
/// The most values that one pilot run keeps.
const MAX_VALUES: u64 = 1 << 23;
/// What the grids have missed is either plain to see or does not matter, so a few paths do to look for it.
const CHECKING_PATHS: u64 = 512;
/// An opaque field cannot be cut. It is checked on a grid so many times finer, which few periods divide.
const PRIME_FACTOR: u64 = 11;
/// A zone in a noisy state is looked for on a grid of so many steps, if that takes at most so many instructions.
const SEARCHING_STEPS: f64 = 1e5;
const SEARCHING_WORK: f64 = 1e9;
/// And on one tile of paths, or on so many for each value of a sweep.
const FEWEST_SEARCHING_PATHS: u64 = 16;
/// If whole steps have not done by this factor, it asks whether cut ones would do better.
const PATIENCE: u64 = 16;
const FIRST_CUT: Level = Level { factor: 1, cut: Some(1) };

/// `None` if the plan has its steps already.
pub(crate) fn choose<T: Real>(draft: &Plan, field: Option<&dyn Field<T>>) -> Result<Option<StepChoice>> {
    if !draft.needs_pilot() {
        return Ok(None);
    }
    let values = draft.problem.rows.groups * (draft.timeline.saves() * draft.problem.quantities()) as u64;
    let paths = (draft.paths() / 16).clamp(2000, 50_000).min(MAX_VALUES / values).max(100);
    let few_times = Timeline::new(draft.refined(1)?.grid().clone(), &Save::Every(SAVED_INTERVALS / 5))?;
    // With a whole tile it shares its kernels with the other probes.
    let few_paths = (TILE as u64).div_ceil(draft.problem.rows.groups);
    let sketch = Probe::run(draft.on(few_times)?.as_probe(few_paths), field)?;
    Pilot { draft, field, paths, sketch }.choose().map(Some)
}

struct Pilot<'a, T: Real> {
    draft: &'a Plan<'a>,
    field: Option<&'a dyn Field<T>>,
    /// In each group.
    paths: u64,
    sketch: Probe,
}

/// What one grid and its halving have shown.
struct Finding {
    choice: StepChoice,
    /// What to try next. `None` if these steps are enough.
    next: Option<Level>,
    certain_ratio: f64,
    instability: Option<Instability>,
}

impl<T: Real> Pilot<'_, T> {
    fn choose(&self) -> Result<StepChoice> {
        let can_hide = self.field.is_some() || self.draft.problem.equations().may_hide_a_zone();
        let mut choice = self.choose_whole_or_cut()?;
        while can_hide && choice.factor < FREE_FACTOR && self.hides_something(&choice)? {
            choice = self.search(Level { factor: 2 * choice.factor, cut: choice.cut }, |_| Ok(false))?;
        }
        Ok(choice)
    }

    fn choose_whole_or_cut(&self) -> Result<StepChoice> {
        let hazards = if self.field.is_some() { Hazards::None } else { self.draft.problem.model.hazards() };
        // Whole steps converge slowly and erratically across a switch, so there is no use in trying them first.
        if hazards == Hazards::Switches && self.cutting_matters(1)? {
            return self.search(FIRST_CUT, |_| Ok(false));
        }
        let is_better_cut = |factor| if hazards == Hazards::None { Ok(false) } else { self.cutting_matters(factor) };
        let choice = self.search(Level::whole(1), |factor| Ok(factor == PATIENCE && is_better_cut(factor)?))?;
        if is_better_cut(choice.factor)? { self.search(FIRST_CUT, |_| Ok(false)) } else { Ok(choice) }
    }

    fn pair<'a>(&'a self, plan: &'a Plan<'a>, coarse: &'a Probe, fine: &'a Probe) -> Pair<'a> {
        Pair { plan, whole_paths: self.draft.paths(), sketch: &self.sketch, coarse, fine }
    }

    /// Whether whole steps give something else than the same steps cut at every switch and thin feature.
    fn cutting_matters(&self, factor: u64) -> Result<bool> {
        let plan = self.draft.refined(factor)?.as_probe(self.paths.min(CHECKING_PATHS));
        let coarse = Probe::run(plan.clone(), self.field)?;
        let fine = Probe::run(plan.cutting(1), self.field)?;
        let pair = self.pair(&plan, &coarse, &fine);
        Ok(pair.differs() || pair.have_parted())
    }

    /// Whether the chosen steps give other statistics than a far finer grid that does not share their periods.
    fn hides_something(&self, choice: &StepChoice) -> Result<bool> {
        let chosen = choice.applied_to(self.draft)?;
        let (plan, parts) = if self.field.is_some() {
            (chosen.as_probe(self.paths.min(CHECKING_PATHS)), PRIME_FACTOR)
        } else {
            let plan = chosen.as_probe((TILE as u64 / chosen.problem.rows.groups).max(FEWEST_SEARCHING_PATHS));
            let steps = SEARCHING_STEPS.min(SEARCHING_WORK / (plan.rows() as f64 * plan.step_cost() as f64));
            (plan, PRIME_FACTOR * (steps as u64 / choice.steps / PRIME_FACTOR).max(1))
        };
        let coarse = Probe::run(plan.following_finer(parts)?, self.field)?;
        let fine = Probe::run(plan.on(plan.timeline.subdivided(parts)?)?, self.field)?;
        Ok(self.pair(&plan, &coarse, &fine).differs())
    }

    /// The largest factor that fits into so many instructions, for the run and for the pilot itself.
    fn affordable_factor(&self, work: f64, level: Level) -> Result<u64> {
        let first = Level { factor: 1, ..level }.plan(self.draft)?;
        let rows = self.draft.rows().max(4 * self.paths * self.draft.problem.rows.groups);
        let each = rows as f64 * first.step_cost() as f64 * SAVED_INTERVALS as f64;
        Ok(((work / each) as u64).clamp(1, MAX_CHOSEN_STEPS / SAVED_INTERVALS))
    }

    /// Refines until the steps are enough, or can get no better, or it `gives_up` at some factor.
    fn search(&self, mut level: Level, gives_up: impl Fn(u64) -> Result<bool>) -> Result<StepChoice> {
        let largest = self.affordable_factor(MOST_WORK, level)?.max(FREE_FACTOR);
        let mut bounds = Vec::new();
        loop {
            let finding = self.try_level(level, &mut bounds)?;
            let Some(next) = finding.next else { return Ok(finding.choice) };
            if gives_up(level.factor)? {
                return Ok(finding.choice);
            }
            if let Some(instability) = &finding.instability {
                self.check_stable_steps(instability, level.factor, largest)?;
            } else {
                // No method here has a weak order above 2.
                let most_to_gain = (largest as f64 / level.fineness() as f64).powi(2);
                let is_hopeless = level.fineness() >= 4 && finding.certain_ratio > most_to_gain;
                let limit = if is_hopeless { self.affordable_factor(MODEST_WORK, level)? } else { largest };
                if next.fineness() > limit || next.cut > Some(FREE_FACTOR) {
                    return Ok(finding.choice);
                }
            }
            level = next;
        }
    }

    fn try_level(&self, level: Level, bounds: &mut Vec<f64>) -> Result<Finding> {
        let plan = level.plan(self.draft)?.as_probe(self.paths);
        let halved = plan.on(plan.timeline.subdivided(2)?)?;
        let coarse = Probe::run(plan.following_finer(2)?, self.field)?;
        let fine = Probe::run(if level.cut.is_some() { halved.cutting(2) } else { halved }, self.field)?;
        let pair = self.pair(&plan, &coarse, &fine);
        let verdict = pair.judge(bounds);
        // After a blow-up, the run itself will say which path failed, and why.
        let is_enough = pair.blows_up() || (verdict.ratio() <= 1.0 && coarse.instability.is_none());
        Ok(Finding {
            choice: self.describe(&plan, level.factor, verdict.worst),
            next: if is_enough { None } else { Some(self.next_level(level, &pair)?) },
            certain_ratio: verdict.certain_ratio,
            instability: coarse.instability,
        })
    }

    /// Of cut steps, only the grid or only the stretches are refined if the other's share of the bias is small.
    fn next_level(&self, level: Level, pair: &Pair) -> Result<Level> {
        let both = Level { factor: 2 * level.factor, cut: level.cut.map(|parts| 2 * parts) };
        if level.cut.is_none() || pair.coarse.instability.is_some() {
            return Ok(both);
        }
        let between = Probe::run(pair.plan.cutting(2).following_finer(2)?, self.field)?;
        let of_stretches = Pair { fine: &between, ..*pair }.judge(&mut Vec::new()).ratio();
        let of_grid = Pair { coarse: &between, ..*pair }.judge(&mut Vec::new()).ratio();
        Ok(if of_grid < 0.25 * of_stretches {
            Level { factor: level.factor, ..both }
        } else if of_stretches < 0.25 * of_grid {
            Level { cut: level.cut, ..both }
        } else {
            both
        })
    }

    /// Refuses equations that would be unstable on the finest grid too.
    fn check_stable_steps(&self, instability: &Instability, factor: u64, largest: u64) -> Result<()> {
        let most_steps = SAVED_INTERVALS * largest;
        let stable_steps = self.draft.grid().elapsed(self.draft.timeline.steps()) / instability.largest_stable_step;
        // The rate may be that of a path which the coarse steps themselves have thrown far out.
        if 2 * factor <= largest && stable_steps <= 64.0 * most_steps as f64 {
            return Ok(());
        }
        Err(Error::input(
            format!("the equations are too stiff for the limit of {most_steps} steps: {instability}"),
            "shorten the run, remove the fast part, or choose the steps yourself with --steps",
        ))
    }

    fn describe(&self, plan: &Plan, factor: u64, worst: Option<Excess>) -> StepChoice {
        let first = Cell { group: 0, quantity: 0, save: 0, statistic: Statistic::Mean };
        let cell = worst.map_or(first, |worst| worst.cell);
        StepChoice {
            steps: plan.timeline.steps(),
            factor,
            cut: plan.cut,
            pilot_paths: self.paths,
            quantity: plan.problem.names().swap_remove(cell.quantity),
            statistic: cell.statistic.name().into(),
            time: plan.timeline.save_time(cell.save),
            bias: worst.map_or(f64::NAN, |worst| worst.bias.most),
            allowed: worst.map_or(f64::NAN, |worst| worst.allowed),
        }
    }
}
