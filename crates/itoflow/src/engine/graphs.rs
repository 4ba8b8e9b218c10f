//! Builds a model's programs: its start, one step of a method, and what is read off the paths.

use itoflow_graph::{Dependence, Input, Node, Start};
use itoflow_kernel::{DRAWS_PER_BLOCK, Program};

use super::barriers::{PASSAGE_ROWS, Passage};
use super::symbols::{Setting, Symbols};
use super::{KernelKey, instant};
use crate::method::adaptive::{Course, Walker, slot};
use crate::method::{Clock, Noise, Value};
use crate::plan::Plan;
use crate::{Outcome, Real, Result, require};

/// A field can hide a pulse or a crossing between the stages of a long step. This many steps keep them close.
const CAUTIOUS_STEPS: f64 = 64.0;

/// Where a path's values lie among a tile's rows: its states, its passage if it can stop, its walker if it is adaptive,
/// and then its observables. The programs carry all but the last.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub states: usize,
    pub walker: usize,
    pub observables: usize,
}

impl Layout {
    pub(super) fn new(states: usize, can_stop: bool, key: &KernelKey) -> Self {
        let walker = states + if can_stop { PASSAGE_ROWS } else { 0 };
        let vectors = key.adaptive.filter(|_| key.is_compiled).map(|is_dense| key.method.walker_vectors(is_dense));
        Self { states, walker, observables: walker + vectors.map_or(0, |vectors| slot::STATES + vectors * states) }
    }

    /// The row of a state or an observable.
    pub fn row_of(self, quantity: usize) -> usize {
        if quantity < self.states { quantity } else { quantity - self.states + self.observables }
    }

    pub fn can_stop(self) -> bool {
        self.walker > self.states
    }
}

/// The values of [`Layout`] as symbols.
struct Path<'a> {
    x: Value<'a>,
    passage: Option<Passage<'a>>,
    walker: Option<Walker<'a>>,
}

impl<'a> Path<'a> {
    fn read(symbols: &'a Symbols, layout: Layout) -> Self {
        let rows = |first, count| symbols.inputs(Input::State, first, count);
        let scalars = (0..slot::STATES).map(|k| rows(layout.walker + k, 1));
        let vectors = (layout.walker + slot::STATES..layout.observables)
            .step_by(layout.states)
            .map(|first| rows(first, layout.states));
        Self {
            x: rows(0, layout.states),
            passage: layout.can_stop().then(|| Passage::unpack(std::array::from_fn(|k| rows(layout.states + k, 1)))),
            walker: (layout.observables > layout.walker)
                .then(|| Walker::unpack(&scalars.chain(vectors).collect::<Vec<_>>())),
        }
    }

    fn rows(&self, symbols: &Symbols) -> Vec<Node> {
        let states = symbols.equations.states.len();
        let passage = self.passage.iter().flat_map(Passage::pack).map(|value| (value, 1));
        let walker = self
            .walker
            .iter()
            .flat_map(Walker::pack)
            .enumerate()
            .map(|(k, value)| (value, if k < slot::STATES { 1 } else { states }));
        [(self.x, states)]
            .into_iter()
            .chain(passage)
            .chain(walker)
            .flat_map(|(value, count)| symbols.nodes(value, count))
            .collect()
    }
}

impl Symbols<'_> {
    fn course<T: Real>(&self) -> Course<'_> {
        let is_timed = |&drift: &Node| self.derived.graph.dependence(drift).includes(Dependence::TIME);
        let is_cautious = !self.equations.barriers.is_empty() || self.derived.drifts.iter().any(is_timed);
        Course {
            method: self.key.method,
            precision: T::PRECISION,
            from: self.setting(Setting::From),
            to: self.setting(Setting::To),
            tolerance: self.setting(Setting::Tolerance),
            fewest_steps: if is_cautious { CAUTIOUS_STEPS } else { 4.0 },
            is_dense: self.key.adaptive == Some(true),
        }
    }

    /// An ODE's time and states at a fraction of the step in which it crossed.
    fn within_crossing<'a, T: Real>(
        &'a self,
        path: &Path<'a>,
        passage: &Passage<'a>,
        fraction: Value<'a>,
    ) -> (Value<'a>, Value<'a>) {
        let (start, step) = (passage.start, fraction * passage.step);
        match &path.walker {
            Some(walker) => (self.course::<T>().time(start + step), walker.within_last_step(fraction)),
            None => (start + step, self.key.method.step(Clock { start, step, end: start + step }, path.x, None)),
        }
    }
}

/// Also returns the nodes that hold what the step tried, which a diagnosis starts from. In an adaptive step, the time
/// input is how far the paths are to get.
pub(super) fn step<T: Real>(symbols: &Symbols, layout: Layout) -> Result<(Program<T>, Vec<Node>)> {
    let (mut path, key, now) = (Path::read(symbols, layout), symbols.key, symbols.input(Input::Time));
    let tried = if let Some(walker) = &path.walker {
        let course = symbols.course::<T>();
        let (mut walker, tried) = walker.attempt(course, now);
        path.passage = path.passage.map(|passage| symbols.watch_walker(course, &mut walker, passage));
        path.walker = Some(walker);
        tried.to_vec()
    } else {
        let step = if key.has_uniform_step { symbols.setting(Setting::Step) } else { symbols.input(Input::Step) };
        let (clock, noises) = (Clock { start: now, step, end: symbols.input(Input::NextTime) }, key.draws.noises);
        let draws = |first| symbols.inputs(Input::Noise, first, noises);
        let free = key.method.step(clock, path.x, (noises > 0).then(|| Noise { z: draws(0), area: draws(noises) }));
        (path.x, path.passage) = symbols.meet_barriers(clock, path.x, free, path.passage);
        vec![free]
    };
    let tried = tried.into_iter().flat_map(|value| symbols.nodes(value, layout.states)).collect();
    Ok((symbols.compile(path.rows(symbols), Vec::new(), key.draws.per_step())?, tried))
}

/// For an ODE: one halving of the bracket around each new crossing, and what ends the search.
pub(super) fn locate<T: Real>(symbols: &Symbols, layout: Layout) -> Result<[Program<T>; 2]> {
    let program = |is_last: bool| {
        let mut path = Path::read(symbols, layout);
        if let Some(passage) = path.passage {
            let fraction = passage.low + passage.width * if is_last { 1.0 } else { 0.5 };
            let (t, x) = symbols.within_crossing::<T>(&path, &passage, fraction);
            path.passage =
                Some(if is_last { passage.located(t, fraction) } else { passage.halved(symbols.has_crossed(t, x)) });
            path.x = if is_last && path.walker.is_none() { passage.is_open().select(x, path.x) } else { path.x };
        }
        symbols.compile(path.rows(symbols), Vec::new(), 0)
    };
    Ok([program(false)?, program(true)?])
}

/// Brings an adaptive path's states, and its stopping time, to the elapsed time in the time input.
pub(super) fn interpolate<T: Real>(symbols: &Symbols, layout: Layout) -> Result<Program<T>> {
    let (mut path, mut elapsed, course) =
        (Path::read(symbols, layout), symbols.input(Input::Time), symbols.course::<T>());
    if let Some(walker) = &path.walker {
        if let Some(passage) = &mut path.passage {
            let has_stopped = walker.outcome.equals(Outcome::Stopped.number()) * passage.start.at_most(elapsed);
            elapsed = has_stopped.select(passage.start, elapsed);
            passage.time = has_stopped.select(course.time(elapsed), f64::INFINITY);
        }
        path.x = symbols.clamp_to_walls(course.time(elapsed), walker.at(elapsed));
    }
    symbols.compile(path.rows(symbols), Vec::new(), 0)
}

pub(super) fn observe<T: Real>(symbols: &Symbols, layout: Layout) -> Result<Program<T>> {
    let (path, observables) = (Path::read(symbols, layout), &symbols.equations.observables);
    let values = symbols.evaluate(observables.iter().map(|each| Some(each.value)), symbols.input(Input::Time), path.x);
    let mut outputs = symbols.nodes(values, observables.len());
    if let Some((passage, last)) = path.passage.zip(outputs.last_mut()) {
        *last = symbols.nodes(passage.time.less(f64::INFINITY).select(passage.time, f64::NAN), 1)[0];
    }
    symbols.compile(path.rows(symbols), outputs, 0)
}

/// The same for states that come in the stream, of a path that cannot stop.
pub(super) fn observe_stream<T: Real>(symbols: &Symbols, layout: Layout) -> Result<Program<T>> {
    let (x, observables) = (symbols.inputs(Input::Noise, 0, layout.states), &symbols.equations.observables);
    let values = symbols.evaluate(observables.iter().map(|each| Some(each.value)), symbols.input(Input::Time), x);
    symbols.compile(Vec::new(), symbols.nodes(values, observables.len()), layout.states)
}

/// Its stream is `normals` rows of normals, then `uniforms` rows of uniforms. Both are whole blocks. If there are
/// walls, its output is 1 for a path that starts beyond one.
pub(super) struct StartProgram<T: Real> {
    pub program: Program<T>,
    pub normals: usize,
    pub uniforms: usize,
    /// The standard deviation or width of each random start.
    spreads: Vec<(usize, Node)>,
}

pub(super) fn start<T: Real>(symbols: &Symbols, layout: Layout) -> Result<StartProgram<T>> {
    let (equations, now) = (symbols.equations, symbols.input(Input::Time));
    // A state keeps its draw when the caller gives another state's start.
    let (mut normals, mut uniforms) = (0usize, 0usize);
    let draws = equations.states.iter().map(|state| {
        let count = match state.start {
            Some(Start::Normal { .. }) => &mut normals,
            Some(Start::Uniform { .. }) => &mut uniforms,
            _ => return 0,
        };
        std::mem::replace(count, *count + 1)
    });
    let draws: Vec<usize> = draws.collect();
    let [normals, uniforms] = [normals, uniforms].map(|count| count.next_multiple_of(DRAWS_PER_BLOCK));
    let (mut path, mut spreads) = (Path::read(symbols, layout), Vec::new());
    // The states' value is changed in place, since a copy for each would make this quadratic.
    let x = path.x;
    for &index in equations.start_order.iter().filter(|&&index| !symbols.key.given_states[index]) {
        let Some(start) = equations.states[index].start else { continue };
        let arguments = symbols.evaluate(start.arguments().into_iter().map(Some), now, x);
        let [first, second] = [0, 1].map(|k| symbols.component(arguments, k));
        let random = match start {
            Start::Value(_) => None,
            Start::Normal { .. } => Some((second, draws[index])),
            Start::Uniform { .. } => Some((second - first, normals + draws[index])),
        };
        spreads.extend(random.map(|(spread, _)| (index, symbols.nodes(spread, 1)[0])));
        let value =
            random.map_or(first, |(spread, row)| first.plus([(1.0, spread, symbols.input(Input::Noise(row as u32)))]));
        symbols.replace_component(x, index, value);
    }
    path.passage = path.passage.map(|_| Passage::start(now, symbols.has_crossed(now, x)));
    path.walker = path.walker.map(|_| {
        let mut walker = Walker::start(symbols.course::<T>(), x);
        path.passage.iter().for_each(|passage| walker.outcome = passage.has_ended() * Outcome::Stopped.number());
        walker
    });
    let outside = symbols.is_beyond_a_wall(now, x).map_or(Vec::new(), |outside| symbols.nodes(outside, 1));
    Ok(StartProgram {
        program: symbols.compile(path.rows(symbols), outside, normals + uniforms)?,
        normals,
        uniforms,
        spreads,
    })
}

impl<T: Real> StartProgram<T> {
    /// Refuses a negative standard deviation or a reversed interval, where all paths share it.
    pub fn check_spreads(&self, plan: &Plan<T>, parameters: &[f64]) -> Result<()> {
        let (graph, tick) = (self.program.graph(), instant(plan.grid.time(0)));
        let input = |input| match input {
            Input::Parameter(index) => parameters[index as usize],
            _ => tick.input(input).unwrap_or(f64::NAN),
        };
        let values = graph.evaluate(input, |_, value| value);
        for &(state, spread) in &self.spreads {
            let (name, value) = (&plan.model.equations().states[state].name, values[spread.index()]);
            require!(
                !(graph.dependence(spread).is_uniform() && value < 0.0),
                "the start of `{name}` has a negative spread ({value})",
                "write `normal(mean, sd)` with sd ≥ 0, or `uniform(lo, hi)` with lo ≤ hi"
            );
        }
        Ok(())
    }
}
