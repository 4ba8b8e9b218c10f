//! The graphs of the programs that step the paths and read them.

use itoflow_graph::{Equations, Input, Node};
use itoflow_kernel::Program;

use super::cuts::plan_round;
use super::draws::{Draw, Draws};
use super::layout::{Passage, Path};
use super::recipe::{Motion, Recipe, RunInput};
use super::symbols::Symbols;
use super::task::{Compiled, Status, Task};
use super::watching::Watching;
use crate::method::lookout::Lookout;
use crate::method::{Clock, Noise, Value};
use crate::{Outcome, Real, Result};

/// The programs that a recipe needs after its start.
pub(super) fn tasks(equations: &Equations, recipe: &Recipe) -> Vec<Task> {
    let mut tasks = match recipe.motion {
        Motion::ByField => vec![],
        Motion::Fixed { is_traced: false, .. } => vec![Task::Step],
        Motion::Fixed { is_traced: true, .. } => vec![Task::Step, Task::TracedStep, Task::TracedObserve],
        Motion::Adaptive { .. } => vec![Task::Step, Task::Interpolate],
    };
    if equations.can_stop() && !equations.is_stochastic() && matches!(recipe.motion, Motion::Fixed { .. }) {
        tasks.extend([Task::Bisect, Task::Settle]);
    }
    if !equations.observables.is_empty() {
        tasks.push(Task::Observe);
    }
    if recipe.is_on_device {
        tasks.push(Task::Status);
    }
    tasks
}

/// What one iteration of a program computes.
pub(super) struct Body<'a> {
    pub path: Path<Value<'a>>,
    pub outputs: Vec<Node>,
    pub draws: Draws,
    pub suspects: Vec<Node>,
}

impl<'a> Body<'a> {
    fn of(path: Path<Value<'a>>) -> Self {
        Self { path, outputs: Vec::new(), draws: Draws::default(), suspects: Vec::new() }
    }

    pub fn compile<T: Real>(self, task: Task, symbols: &Symbols) -> Result<Compiled<T>> {
        let program = symbols.compile(symbols.rows(&self.path), self.outputs, self.draws.total())?;
        Ok(Compiled { task, program, draws: self.draws, suspects: self.suspects })
    }
}

impl<T: Real> Compiled<T> {
    /// For a program whose stream holds something other than random numbers.
    fn without_draws(task: Task, program: Result<Program<T>>) -> Result<Self> {
        Ok(Self { task, program: program?, draws: Draws::default(), suspects: Vec::new() })
    }
}

pub(super) fn compile<'a, T: Real>(task: Task, symbols: &'a Symbols<'a>) -> Result<Compiled<T>> {
    let watching = Watching::new(symbols);
    let path = symbols.path();
    let body = match task {
        Task::Start => unreachable!("the start is compiled by itself"),
        Task::Step if path.walker.is_some() => {
            adaptive_step(symbols, watching.as_ref().map(|each| each as &dyn Lookout), path)
        }
        Task::Step => fixed_step(symbols, path),
        Task::TracedStep => {
            let step = fixed_step(symbols, path);
            Body { outputs: symbols.each_state(step.path.state.x), ..step }
        }
        Task::Bisect => bisect(symbols, path),
        Task::Settle => settle(symbols, path),
        Task::Interpolate => interpolate(symbols, path),
        Task::Observe => observe(symbols, path),
        Task::Status => {
            let outputs = Status::ALL.map(|wanted| symbols.node(status(symbols, &path, wanted))).to_vec();
            return Compiled::without_draws(task, symbols.compile(symbols.rows(&path), outputs, 1));
        }
        Task::TracedObserve => {
            let states = symbols.layout.states();
            let outputs = observables(symbols, symbols.inputs(Input::Noise, states.rows()));
            return Compiled::without_draws(task, symbols.compile(Vec::new(), outputs, states.count));
        }
    };
    body.compile(task, symbols)
}

fn fixed_step<'a>(symbols: &'a Symbols, path: Path<Value<'a>>) -> Body<'a> {
    let is_uniform = matches!(symbols.recipe.motion, Motion::Fixed { is_uniform: true, .. });
    let mut clock = Clock {
        start: symbols.input(Input::Time),
        step: if is_uniform { symbols.run_input(RunInput::Step) } else { symbols.input(Input::Step) },
        end: symbols.input(Input::NextTime),
        index: None,
    };
    let mut noise = symbols.draws(Draw::Increments).map(|increments| {
        let areas = symbols.draws(Draw::Areas).unwrap_or(increments.constant(0.0));
        Noise { increments, areas }
    });
    let round =
        Watching::new(symbols).zip(path.cut).map(|(lookout, cut)| plan_round(symbols, lookout, &path, &cut, noise));
    if let Some(round) = &round {
        clock = round.clock;
        noise = round.noise;
    }
    let free = symbols.scheme.step(clock, path.state.clone(), noise);
    let suspects = symbols.each_state(free.x);
    let mut next = symbols.meet_barriers(clock, path.clone(), free);
    if let Some(round) = round {
        next = Path { cut: Some(round.cut), ..next.where_else(round.is_taken, &path) };
    }
    Body { draws: symbols.recipe.draws.clone(), suspects, ..Body::of(next) }
}

fn adaptive_step<'a>(
    symbols: &'a Symbols,
    lookout: Option<&'a dyn Lookout<'a>>,
    mut path: Path<Value<'a>>,
) -> Body<'a> {
    let (Some(controller), Some(walker)) = (symbols.controller(lookout), &path.walker) else { return Body::of(path) };
    let mut advance = controller.attempt(walker, symbols.input(Input::Time));
    if path.passage.is_some() {
        let walker = &mut advance.walker;
        let has_crossed = symbols.has_crossed(controller.time(walker.elapsed), walker.state.x);
        walker.outcome = has_crossed.select(Outcome::Stopped.number(), walker.outcome);
    }
    path.walker = Some(advance.walker);
    let suspects = advance.tried.into_iter().flat_map(|value| symbols.each_state(value)).collect();
    Body { suspects, ..Body::of(path) }
}

/// A time, and the states then.
struct Moment<'a> {
    t: Value<'a>,
    x: Value<'a>,
}

/// An ODE at a fraction of the step in which it crossed.
fn within_crossing<'a>(
    symbols: &'a Symbols,
    path: &Path<Value<'a>>,
    passage: Passage<Value<'a>>,
    fraction: Value<'a>,
) -> Moment<'a> {
    let step = fraction * passage.step;
    let end = passage.start + step;
    let clock = Clock { start: passage.start, step, end, index: None };
    Moment { t: end, x: symbols.scheme.step(clock, path.state.clone(), None).x }
}

fn bisect<'a>(symbols: &'a Symbols, mut path: Path<Value<'a>>) -> Body<'a> {
    if let Some(passage) = path.passage {
        let middle = within_crossing(symbols, &path, passage, passage.low + passage.width * 0.5);
        path.passage = Some(passage.halved(symbols.has_crossed(middle.t, middle.x)));
    }
    Body::of(path)
}

fn settle<'a>(symbols: &'a Symbols, mut path: Path<Value<'a>>) -> Body<'a> {
    if let Some(passage) = path.passage {
        let fraction = passage.low + passage.width;
        let crossing = within_crossing(symbols, &path, passage, fraction);
        path.passage = Some(passage.located(crossing.t));
        path.state.x = passage.is_open().select(crossing.x, path.state.x);
    }
    Body::of(path)
}

fn interpolate<'a>(symbols: &'a Symbols, mut path: Path<Value<'a>>) -> Body<'a> {
    let (Some(controller), Some(walker)) = (symbols.controller(None), &path.walker) else { return Body::of(path) };
    let mut elapsed = symbols.input(Input::Time);
    if let Some(passage) = &mut path.passage {
        let has_stopped = walker.outcome.equals(Outcome::Stopped.number()) * walker.elapsed.at_most(elapsed);
        elapsed = has_stopped.select(walker.elapsed, elapsed);
        passage.time = has_stopped.select(controller.time(elapsed), f64::INFINITY);
    }
    path.state.x = symbols.clamp_to_walls(controller.time(elapsed), controller.states_at(walker, elapsed));
    Body::of(path)
}

fn observe<'a>(symbols: &'a Symbols, path: Path<Value<'a>>) -> Body<'a> {
    let mut outputs = observables(symbols, path.state.x);
    if let (Some(passage), Some(stop_time)) = (path.passage, outputs.last_mut()) {
        *stop_time = symbols.node(passage.has_ended().select(passage.time, f64::NAN));
    }
    Body { suspects: outputs.clone(), outputs, ..Body::of(path) }
}

fn status<'a>(symbols: &'a Symbols, path: &Path<Value<'a>>, wanted: Status) -> Value<'a> {
    let until = symbols.input(Input::Noise(0));
    let has_stopped = path.passage.map_or(until.constant(0.0), Passage::has_ended);
    match (wanted, &path.walker) {
        (Status::IsMoving, Some(walker)) => walker.is_moving(until),
        (Status::IsMoving, None) => path.cut.map_or(1.0 - has_stopped, |cut| cut.left),
        (Status::HasStopped, _) => has_stopped,
        (Status::Attempts, walker) => walker.as_ref().map_or(until.constant(0.0), |walker| walker.attempts),
    }
}

fn observables(symbols: &Symbols, x: Value) -> Vec<Node> {
    let observables = &symbols.equations.observables;
    let values = symbols.evaluate(observables.iter().map(|each| Some(each.value)), symbols.input(Input::Time), x);
    symbols.nodes(values, observables.len())
}
