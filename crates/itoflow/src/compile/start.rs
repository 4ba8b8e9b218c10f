//! The program that starts the paths.

use itoflow_graph::{Equations, Input, Node, Start};
use itoflow_kernel::DRAWS_PER_BLOCK;

use super::draws::{Draw, Draws};
use super::layout::{Cut, Passage};
use super::programs::Body;
use super::recipe::Motion;
use super::symbols::Symbols;
use super::task::{Compiled, Task};
use super::watching::Watching;
use crate::method::lookout::Lookout;
use crate::method::{State, Value};
use crate::{Outcome, Real, Result};

/// The standard deviation or the width of a random start.
pub(crate) struct Spread {
    pub state: usize,
    pub node: Node,
}

pub(super) fn compile<'a, T: Real>(symbols: &'a Symbols<'a>) -> Result<(Compiled<T>, Vec<Spread>)> {
    let watching = Watching::new(symbols);
    let now = symbols.input(Input::Time);
    let draws = StartDraws::new(symbols.equations);
    let mut path = symbols.path();
    let x = path.state.x;
    let spreads = place_states(symbols, &draws, now, x);

    if matches!(symbols.recipe.motion, Motion::Fixed { .. }) {
        path.state = State::first(symbols.scheme, now, x).in_precision(symbols.precision);
        path.cut = path.cut.map(|_| Cut::start(now));
    }
    path.passage = path.passage.map(|_| Passage::start(now, symbols.has_crossed(now, x)));
    path.walker =
        symbols.controller(watching.as_ref().map(|each| each as &dyn Lookout)).map(|controller| controller.start(x));
    if let (Some(walker), Some(passage)) = (&mut path.walker, path.passage) {
        walker.outcome = passage.has_ended() * Outcome::Stopped.number();
    }
    let outputs = symbols.is_beyond_a_wall(now, x).map(|is_beyond| symbols.node(is_beyond)).into_iter().collect();
    let body = Body { path, outputs, draws: draws.all, suspects: symbols.each_state(x) };
    Ok((body.compile(Task::Start, symbols)?, spreads))
}

/// A state keeps its draw when the caller gives another state's start.
struct StartDraws {
    /// Whole blocks of each kind.
    all: Draws,
    /// For each state with a random start, its row among those.
    rows: Vec<Option<usize>>,
}

impl StartDraws {
    fn new(equations: &Equations) -> Self {
        let mut all = Draws::default();
        let mut rows = vec![None; equations.states.len()];
        for draw in [Draw::StartNormals, Draw::StartUniforms] {
            let mut count = 0usize;
            for (row, state) in rows.iter_mut().zip(&equations.states) {
                if state.start.and_then(draw_for) == Some(draw) {
                    *row = Some(all.total() + count);
                    count += 1;
                }
            }
            all = all.and(draw, count.next_multiple_of(DRAWS_PER_BLOCK));
        }
        Self { all, rows }
    }
}

fn draw_for(start: Start) -> Option<Draw> {
    match start {
        Start::Value(_) => None,
        Start::Normal { .. } => Some(Draw::StartNormals),
        Start::Uniform { .. } => Some(Draw::StartUniforms),
    }
}

/// Changes `x` in place, since a copy for each state would make this quadratic.
fn place_states<'a>(symbols: &'a Symbols, draws: &StartDraws, now: Value<'a>, x: Value<'a>) -> Vec<Spread> {
    let mut spreads = Vec::new();
    for &state in &symbols.equations.start_order {
        let Some(start) = symbols.equations.states[state].start else { continue };
        if symbols.recipe.given_states[state] {
            continue;
        }
        let arguments = symbols.evaluate(start.arguments().into_iter().map(Some), now, x);
        let mut value = symbols.component(arguments, 0);
        if let Some(row) = draws.rows[state] {
            let second = symbols.component(arguments, 1);
            let spread = if matches!(start, Start::Uniform { .. }) { second - value } else { second };
            spreads.push(Spread { state, node: symbols.node(spread) });
            value = value.plus([symbols.input(Input::Noise(row as u32)).times(1.0, spread)]);
        }
        symbols.replace_component(x, state, value);
    }
    spreads
}
