//! What the equations say of each quantity: whether it is random, whether an event can move it, and its bounds.

use itoflow_graph::{BarrierKind, Binary, Dependence, Equations, Evaluator, Input, Interval, Node, Op, Start, Unary};

use crate::plan::Plan;
use crate::problem::parameters::{Binding, Variation};

#[derive(Clone, Copy, Default)]
pub(super) struct Nature {
    /// Whether noise or a random start reaches it.
    pub is_random: bool,
    pub is_random_at_start: bool,
    /// Whether they reach it through a switch, so that all paths of a sample can agree though others would not.
    pub is_switched: bool,
    /// Whether it is a discontinuous function of random states.
    pub can_jump: bool,
}

/// Those of the states and then the observables.
pub(crate) struct Natures<'a> {
    each: Vec<Nature>,
    pub(super) states: usize,
    /// `None` if the quantities are not those of the plan's equations.
    plan: Option<&'a Plan<'a>>,
}

impl<'a> Natures<'a> {
    pub fn of(plan: &'a Plan<'a>) -> Self {
        let problem = &plan.problem;
        let equations = problem.equations();
        let given = problem.given_states();
        let is_drawn =
            |&state: &usize| !given[state] && !matches!(equations.states[state].start, Some(Start::Value(_)));
        let drawn: Vec<usize> = (0..problem.states()).filter(is_drawn).collect();
        let each = match drawn.is_empty() && problem.noises() == 0 {
            true => vec![Nature::default(); problem.quantities()],
            false => trace_randomness(plan, &drawn),
        };
        Self { each, states: problem.states(), plan: Some(plan) }
    }

    /// Of states with given starts, and observables of which nothing is known.
    pub fn opaque(states: usize, quantities: usize, is_random: bool) -> Self {
        let nature = |quantity| Nature { is_random, is_switched: quantity >= states, ..Nature::default() };
        Self { each: (0..quantities).map(nature).collect(), states, plan: None }
    }

    pub(super) fn len(&self) -> usize {
        self.each.len()
    }

    pub(super) fn get(&self, quantity: usize) -> Nature {
        self.each[quantity]
    }

    pub(super) fn is_any_random(&self) -> bool {
        self.each.iter().any(|nature| nature.is_random)
    }

    pub(super) fn can_stop(&self) -> bool {
        self.plan.is_some_and(|plan| plan.problem.equations().can_stop())
    }

    pub(super) fn is_stop_time(&self, quantity: usize) -> bool {
        self.plan.is_some_and(|plan| plan.problem.is_stop_time(quantity))
    }

    /// For each quantity, the width of an interval that holds every path of a group, if there is one.
    pub(super) fn widths(&self, group: usize) -> Vec<Option<f64>> {
        let Some(plan) = self.plan else { return vec![None; self.len()] };
        let equations = plan.problem.equations();
        let drifts = equations.states.iter().map(|state| state.drift);
        let roots: Vec<Node> = drifts.chain(equations.observables.iter().map(|each| each.value)).collect();
        let times = Interval::new(plan.grid().start(), plan.grid().end());
        let mut bounds = Evaluator::new(&equations.graph, &roots);
        let input = |input| if input == Input::Time { times } else { Interval::ALL_NUMBERS };
        bounds.run(input, |id| parameter_bounds(plan, group, id));

        let width = |quantity: usize| match equations.states.get(quantity) {
            None if self.is_stop_time(quantity) => Some(times.width()),
            None => Some(bounds.root(quantity).width()),
            Some(state) => {
                let only_drifts = state.noise.is_none() && plan.problem.field.is_none();
                let speeds = bounds.root(quantity).hull(Interval::point(0.0));
                (only_drifts && !self.each[quantity].is_random_at_start).then(|| speeds.width() * times.width())
            }
        };
        (0..self.len()).map(|quantity| width(quantity).filter(|width| width.is_finite())).collect()
    }
}

/// `None` for a name that follows from its definition.
fn parameter_bounds(plan: &Plan, group: usize, id: u32) -> Option<Interval> {
    let parameters = &plan.problem.parameters;
    if let Binding::Varied(column) = *parameters.bindings.get(id as usize)?
        && let varied = &parameters.varied[column as usize]
        && varied.variation != Variation::Swept
    {
        return varied.values.iter().map(|&value| Interval::point(value)).reduce(Interval::hull);
    }
    plan.problem.parameter(id, group as u64 * plan.paths()).map(Interval::point)
}

/// Given the states whose starts are drawn.
fn trace_randomness(plan: &Plan, drawn: &[usize]) -> Vec<Nature> {
    let problem = &plan.problem;
    let equations = problem.equations();
    let graph = &equations.graph;
    let mut influence = Influence::within_expressions(equations);
    let within_expressions = influence.clone();
    let nodes = influence.nodes.clone();

    influence.add_starts(equations, &problem.given_states());
    let drawn: Vec<usize> = drawn.iter().map(|&state| influence.state(state)).collect();
    let is_random_at_start = influence.reached_from(drawn.iter().copied());

    influence.add_motion(equations);
    let mut sources = drawn;
    match problem.field {
        // A field may mix its states in any way.
        Some(_) => sources.extend((0..problem.states()).map(|state| influence.state(state))),
        None => sources.extend(equations.states.iter().filter_map(|state| state.noise).map(Node::index)),
    }
    let is_random = influence.reached_from(sources);

    let is_random_node = |node: Node| is_random[node.index()];
    let jumps = nodes.iter().filter(|&&node| jumps_with(graph.op(node), is_random_node)).map(|node| node.index());
    let kinks = nodes.iter().filter(|&&node| is_kink(graph.op(node)) && is_random_node(node)).map(|node| node.index());
    let barriers = equations.barriers.iter().map(|barrier| barrier.gap.index()).filter(|&gap| is_random[gap]);
    let can_jump = within_expressions.reached_from(jumps.clone());
    let is_switched = influence.reached_from(jumps.chain(kinks).chain(barriers));

    let vertex = |quantity: usize| match quantity.checked_sub(problem.states()) {
        None => influence.state(quantity),
        Some(_) if problem.is_stop_time(quantity) => influence.stopping(),
        Some(observable) => equations.observables[observable].value.index(),
    };
    let nature = |vertex: usize| Nature {
        is_random: is_random[vertex],
        is_random_at_start: is_random_at_start[vertex],
        is_switched: is_switched[vertex],
        can_jump: can_jump[vertex],
    };
    (0..problem.quantities()).map(vertex).map(nature).collect()
}

/// Whether an operation is discontinuous in an operand that is random.
fn jumps_with(op: Op, is_random: impl Fn(Node) -> bool) -> bool {
    match op {
        Op::Select(decider, ..) | Op::Unary(Unary::Sign | Unary::Floor, decider) => is_random(decider),
        Op::Binary(Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual, a, b) => {
            is_random(a) || is_random(b)
        }
        _ => false,
    }
}

/// Whether an operation can be flat over a range, as `exp` is once it underflows.
fn is_kink(op: Op) -> bool {
    matches!(op, Op::Unary(Unary::Abs | Unary::Exp | Unary::Tanh, _) | Op::Binary(Binary::Min | Binary::Max, ..))
}

/// What can change what. Its vertices are the graph's nodes, then the states, and last the stopping of the path.
#[derive(Clone)]
struct Influence {
    /// Those that the equations use.
    nodes: Vec<Node>,
    first_state: usize,
    /// For each vertex, those that it changes directly.
    changes: Vec<Vec<usize>>,
}

impl Influence {
    fn within_expressions(equations: &Equations) -> Self {
        let graph = &equations.graph;
        let mut roots: Vec<Node> = equations.observables.iter().map(|observable| observable.value).collect();
        roots.extend(equations.barriers.iter().map(|barrier| barrier.gap));
        for state in &equations.states {
            roots.push(state.drift);
            roots.extend(state.noise);
            roots.extend(state.start.into_iter().flat_map(Start::arguments));
        }
        let nodes = graph.reachable(&roots);
        let first_state = graph.len();
        let mut changes = vec![Vec::new(); first_state + equations.states.len() + 1];
        for &node in &nodes {
            if let Op::Input(Input::State(state)) = graph.op(node) {
                changes[first_state + state as usize].push(node.index());
            }
            for operand in graph.op(node).operands() {
                changes[operand.index()].push(node.index());
            }
        }
        Self { nodes, first_state, changes }
    }

    fn state(&self, state: usize) -> usize {
        self.first_state + state
    }

    fn stopping(&self) -> usize {
        self.changes.len() - 1
    }

    fn add_starts(&mut self, equations: &Equations, given: &[bool]) {
        for (index, state) in equations.states.iter().enumerate().filter(|&(index, _)| !given[index]) {
            let vertex = self.state(index);
            for argument in state.start.into_iter().flat_map(Start::arguments) {
                self.changes[argument.index()].push(vertex);
            }
        }
    }

    fn add_motion(&mut self, equations: &Equations) {
        let stopping = self.stopping();
        for (index, state) in equations.states.iter().enumerate() {
            let vertex = self.state(index);
            self.changes[state.drift.index()].push(vertex);
            if let Some(noise) = state.noise {
                self.changes[noise.index()].push(vertex);
            }
            self.changes[stopping].push(vertex);
        }
        // A path that has stopped is observed at its own time.
        let observed = equations.observables.iter().map(|observable| observable.value);
        let timed = observed.filter(|&value| equations.graph.dependence(value).includes(Dependence::TIME));
        self.changes[stopping].extend(timed.map(Node::index));
        for barrier in &equations.barriers {
            let changed = match barrier.kind {
                BarrierKind::Stop => stopping,
                BarrierKind::Wall { state, .. } => self.state(state),
            };
            self.changes[barrier.gap.index()].push(changed);
        }
    }

    /// For each vertex, whether it is one of these or is changed by one.
    fn reached_from(&self, sources: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.changes.len()];
        let mut pending = Vec::from_iter(sources);
        while let Some(vertex) = pending.pop() {
            if !std::mem::replace(&mut is_reached[vertex], true) {
                pending.extend(&self.changes[vertex]);
            }
        }
        is_reached
    }
}
