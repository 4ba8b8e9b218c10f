//! Replays one failed path to find when it failed and why.

use std::fmt;

use itoflow_graph::Input;
use itoflow_kernel::{Row, Tick};

use super::culprit::{Cause, Culprit, GROWTH, find_culprit};
use super::engine::Engine;
use super::executor::Executor;
use super::host::{Host, HostMemory};
use super::tally::FailedRow;
use crate::base::grid::instant;
use crate::compile::Task;
use crate::method::controller::max_adaptive_steps;
use crate::method::walker::WalkerPart;
use crate::plan::Plan;
use crate::{Outcome, Real, Result, readable};

const STIFFNESS: &str = "the equations are stiff or slide along a jump, or the span is very long; every method here is \
                         explicit, so shorten the span, remove the fast part, or give fixed steps";
/// A message names no more states than this.
const MOST_STATES_SHOWN: usize = 8;

/// When and why a path failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Its position among the paths of all groups.
    pub path: u64,
    /// What kind of failure it was.
    pub outcome: Outcome,
    /// The first grid time at which it was not finite, or the last time that adaptive steps reached.
    pub time: f64,
    /// The function or operator that did it, as the language spells it, where that is known.
    pub operation: Option<&'static str>,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Failure {
    /// Of a path that cannot be replayed, because its arrays are another library's.
    pub(crate) fn unexplained(plan: &Plan, path: u64, outcome: Outcome) -> Self {
        let Cause { what, help } = cause_of(plan, outcome, None);
        let message = format!("path {path} failed: {what}\nhelp: {help}");
        Self { path, outcome, time: plan.grid().end(), operation: None, message }
    }
}

/// The iteration in which a path failed.
struct Scene {
    task: Task,
    tick: Tick,
    draws: Vec<f64>,
    /// In words.
    when: String,
}

pub(crate) fn explain<T: Real>(engine: &Engine<T>, FailedRow { row, noticed }: FailedRow) -> Result<Failure> {
    let plan = &engine.plan;
    let mut memory = HostMemory::new(engine);
    let mut host = Host::start(engine, &mut memory, row..row + 1)?;
    let scene = host.replay(noticed)?;
    let outcome =
        host.outcomes()?.first().copied().filter(|outcome| outcome.is_failure()).unwrap_or(Outcome::NotFinite);
    let culprit = host.culprit(&scene).filter(|_| outcome == Outcome::NotFinite);
    let Cause { what, help } = match &culprit {
        Some(culprit) => culprit.describe(T::PRECISION),
        None => cause_of(plan, outcome, host.walker_numbers(WalkerPart::Step).first().copied()),
    };

    let mut message = format!("path {} failed {}: {what}", row % plan.paths(), scene.when);
    let origin = culprit.as_ref().and_then(|culprit| culprit.origin);
    if let (Some(span), Some(source)) = (origin, &plan.problem.equations().source) {
        message = span.annotate(source, &message);
    }
    let values = host.last_values(row);
    if !values.is_empty() {
        message += &format!("\nnote: it had {}", values.join(", "));
    }
    message += &format!("\nhelp: {help}");
    Ok(Failure {
        path: row,
        outcome,
        time: scene.tick.next_time,
        operation: culprit.map(|culprit| culprit.name()),
        message,
    })
}

/// What can be said without knowing the operation. `step` is the size of the last adaptive one.
fn cause_of(plan: &Plan, outcome: Outcome, step: Option<f64>) -> Cause {
    match outcome {
        Outcome::BlewUp => Cause {
            what: "its steps shrank to nothing".into(),
            help: "the solution blows up here, or the equations are singular; end the run before this time",
        },
        Outcome::Stiff => {
            let size = step.map_or(String::new(), |step| format!(" of {}", readable(step, 2)));
            let limit = max_adaptive_steps(plan.precision);
            Cause { what: format!("its steps{size} would pass the limit of {limit:e}"), help: STIFFNESS }
        }
        _ if plan.problem.field.is_some() => {
            Cause { what: "the field's value was not finite".into(), help: "call the field on these states to see why" }
        }
        _ => Cause { what: "a value was not finite".into(), help: GROWTH },
    }
}

fn first_lanes<T: Real>(rows: &[Row<T>]) -> Vec<f64> {
    rows.iter().map(|row| row[0].widen()).collect()
}

/// For a block of one path.
impl<T: Real> Host<'_, T> {
    fn values(&self) -> &[Row<T>] {
        &self.memory.block.tiles[0].values
    }

    fn is_finite(&self) -> bool {
        self.values()[self.engine.layout().states().rows()].iter().all(|row| row[0].is_finite())
    }

    /// Leaves the path as it was just before it failed, which it was seen to have done after so many steps.
    fn replay(&mut self, noticed: u64) -> Result<Scene> {
        let grid = self.engine.plan.grid();
        let shown = |time| readable(time, 10);
        if !self.is_finite() {
            let draws = first_lanes(&self.memory.start_draws);
            return Ok(Scene { task: Task::Start, tick: instant(grid.start()), draws, when: "at its start".into() });
        }
        if self.engine.plan.adaptive().is_some() {
            self.advance(noticed)?;
            if !self.is_finite() {
                let time = grid.start() + grid.tick(0).step.signum() * self.walker_numbers(WalkerPart::Elapsed)[0];
                let when = format!("at t = {}", shown(time));
                return Ok(Scene { task: Task::Step, tick: instant(time), draws: Vec::new(), when });
            }
        } else if self.replay_to_failing_step(noticed)? {
            let tick = grid.tick(self.memory.block.step);
            let when = format!("in the step from t = {} to {}", shown(tick.time), shown(tick.next_time));
            return Ok(Scene { task: Task::Step, tick, draws: self.next_draws(), when });
        }
        let time = grid.time(noticed);
        let when = format!("in an observable at t = {}", shown(time));
        Ok(Scene { task: Task::Observe, tick: instant(time), draws: Vec::new(), when })
    }

    /// Leaves the block just before the step that makes a state non-finite, or at `until` if there is none.
    /// Such a state never turns finite again, so long strides can come first.
    fn replay_to_failing_step(&mut self, until: u64) -> Result<bool> {
        for stride in [1024, 1] {
            while self.memory.block.step < until {
                let step = self.memory.block.step;
                let values = self.values().to_vec();
                let field_paths = self.memory.field_paths.clone();
                self.advance(until.min(step + stride))?;
                if !self.is_finite() {
                    self.memory.block.step = step;
                    self.memory.block.tiles[0].values = values;
                    self.memory.field_paths = field_paths;
                    break;
                }
            }
        }
        Ok(self.memory.block.step < until)
    }

    fn next_draws(&mut self) -> Vec<f64> {
        let Some(source) = self.engine.noise() else { return Vec::new() };
        let HostMemory { block, workspace, .. } = self.memory;
        let noise = block.tiles[0].noise.from(&source, block.step..u64::MAX, &block.paths, workspace);
        first_lanes(&noise.rows[..source.draws.total()])
    }

    fn culprit(&self, scene: &Scene) -> Option<Culprit> {
        let ready = self.engine.program(scene.task)?;
        let tile = &self.memory.block.tiles[0];
        let input = |input| match input {
            Input::Parameter(index) => self.engine.inputs[index as usize],
            Input::PathParameter(index) => tile.parameters[index as usize][0].widen(),
            Input::State(index) => tile.values[index as usize][0].widen(),
            Input::Noise(index) => scene.draws[index as usize],
            _ => scene.tick.input(input).unwrap_or(f64::NAN),
        };
        find_culprit(ready.program, &ready.compiled.suspects, input)
    }

    /// The first few finite states, and the parameters that are the path's own, each as `name = value`.
    fn last_values(&self, row: u64) -> Vec<String> {
        let problem = &self.engine.plan.problem;
        let path = &self.engine.layout().path;
        let slot = path.walker.as_ref().map_or(path.state.x, |walker| walker.state.x);
        let states = problem.model.state_names().into_iter().zip(first_lanes(&self.values()[slot.rows()]));
        let states = states.filter(|(_, value)| value.is_finite()).take(MOST_STATES_SHOWN);
        let varied =
            problem.parameters.varied.iter().map(|varied| (varied.name.as_str(), problem.value_of(varied, row)));
        states.chain(varied).map(|(name, value)| format!("{name} = {}", readable(value, 6))).collect()
    }
}
