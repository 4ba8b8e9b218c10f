//! Builds a model's three programs: its start, one step of a method, and its observables.

use itoflow_graph::{Binary, Equations, Graph, Input, Node, Op, Start, Unary};
use itoflow_kernel::{DRAWS_PER_BLOCK, Program};

use super::{KernelKey, instant};
use crate::method::{Algebra, Scale, Term};
use crate::plan::{Binding, Plan};
use crate::require;
use crate::{Method, Real, Result};

/// The method algebra on graph nodes.
struct Symbols<'a> {
    equations: &'a Equations,
    key: &'a KernelKey,
    graph: Graph,
}

impl<'a> Symbols<'a> {
    /// Also returns the states as the program receives them.
    fn new(equations: &'a Equations, key: &'a KernelKey) -> (Self, Vec<Node>) {
        let mut graph = Graph::default();
        let states = (0..equations.states.len() as u32).map(|index| graph.input(Input::State(index))).collect();
        (Self { equations, key, graph }, states)
    }

    /// Some of the model's expressions, at a fraction of the step and at these states.
    fn evaluate(&mut self, roots: &[Node], when: f64, states: &[Node]) -> Vec<Node> {
        let time = match when {
            // The end of the last step must be the end of the run exactly, or `sqrt(1 - t)` could fail there.
            1.0 => self.graph.input(Input::NextTime),
            0.0 => self.graph.input(Input::Time),
            _ => {
                let (start, offset) = (self.graph.input(Input::Time), self.weight(when, Scale::Step));
                self.graph.binary(Binary::Add, start, offset)
            }
        };
        let bindings = &self.key.bindings;
        self.graph.import(&self.equations.graph, roots, |graph, op| match op {
            Op::Input(Input::Time) => Some(time),
            Op::Input(Input::State(index)) => Some(states[index as usize]),
            Op::Named(id, _) => match bindings.get(id as usize)? {
                Binding::Fixed => Some(graph.input(Input::Parameter(id))),
                Binding::Varied(column) => Some(graph.input(Input::PathParameter(*column))),
                Binding::Derived => None,
            },
            _ => None,
        })
    }

    fn weight(&mut self, coefficient: f64, scale: Scale) -> Node {
        let graph = &mut self.graph;
        let step = graph.input(if self.key.has_uniform_step {
            Input::Parameter(self.key.bindings.len() as u32)
        } else {
            Input::Step
        });
        let scale = match scale {
            Scale::Step => step,
            Scale::RootStep => {
                let size = graph.unary(Unary::Abs, step);
                graph.unary(Unary::Sqrt, size)
            }
        };
        let coefficient = graph.constant(coefficient);
        graph.binary(Binary::Mul, coefficient, scale)
    }

    /// `node` as a factor that all paths share, times the rest. The host multiplies that factor by the step size, so
    /// the kernel does not have to.
    fn factor(&mut self, mut rest: Node) -> (Node, Node) {
        let graph = &mut self.graph;
        let mut factor = graph.constant(1.0);
        loop {
            let is_shared = |node| graph.dependence(node).is_uniform();
            let (op, by, inner) = match graph.op(rest) {
                _ if is_shared(rest) => return (graph.binary(Binary::Mul, factor, rest), graph.constant(1.0)),
                Op::Binary(Binary::Mul, a, b) if is_shared(a) => (Binary::Mul, a, b),
                Op::Binary(op @ (Binary::Mul | Binary::Div), a, b) if is_shared(b) => (op, b, a),
                Op::Unary(Unary::Neg, a) => (Binary::Mul, graph.constant(-1.0), a),
                _ => return (factor, rest),
            };
            graph.set_origin(graph.origin(rest));
            (factor, rest) = (graph.binary(op, factor, by), inner);
            graph.set_origin(None);
        }
    }

    fn combine_one(&mut self, x: Node, terms: &[(f64, Scale, Node)]) -> Node {
        let mut parts = Vec::new();
        for &(coefficient, scale, node) in terms {
            if self.graph.as_constant(node) != Some(0.0) {
                let (factor, rest) = self.factor(node);
                let unit = self.weight(1.0, scale);
                parts.push((coefficient, self.graph.binary(Binary::Mul, unit, factor), rest));
            }
        }
        let Some((&(first, common, rest), others)) = parts.split_first() else { return x };
        let graph = &mut self.graph;
        let times = |graph: &mut Graph, coefficient: f64, node| {
            let coefficient = graph.constant(coefficient);
            graph.binary(Binary::Mul, coefficient, node)
        };
        if others.iter().all(|part| part.1 == common) {
            let sum = others.iter().fold(rest, |sum, &(coefficient, _, rest)| {
                let ratio = graph.constant(coefficient / first);
                graph.add(Op::MulAdd(ratio, rest, sum))
            });
            let weight = times(graph, first, common);
            return graph.add(Op::MulAdd(weight, sum, x));
        }
        let weight = times(graph, first, common);
        let sum = others.iter().fold(graph.binary(Binary::Mul, weight, rest), |sum, &(coefficient, unit, rest)| {
            let weight = times(graph, coefficient, unit);
            graph.add(Op::MulAdd(weight, rest, sum))
        });
        graph.binary(Binary::Add, x, sum)
    }
}

impl Algebra for Symbols<'_> {
    type Vector = Vec<Node>;

    fn drift(&mut self, when: f64, x: &Vec<Node>) -> Result<Vec<Node>> {
        Ok(self.evaluate(&self.equations.states.iter().map(|state| state.drift).collect::<Vec<_>>(), when, x))
    }

    fn diffusion(&mut self, when: f64, x: &Vec<Node>) -> Result<Vec<Node>> {
        let states = &self.equations.states;
        let mut noises =
            self.evaluate(&states.iter().filter_map(|state| state.noise).collect::<Vec<_>>(), when, x).into_iter();
        let zero = self.graph.constant(0.0);
        Ok(states.iter().map(|state| state.noise.and_then(|_| noises.next()).unwrap_or(zero)).collect())
    }

    fn combine(&mut self, x: &Vec<Node>, terms: &[Term<Vec<Node>>]) -> Vec<Node> {
        let component = |(index, &x): (usize, &Node)| {
            self.combine_one(
                x,
                &terms.iter().map(|term| (term.coefficient, term.scale, term.vector[index])).collect::<Vec<_>>(),
            )
        };
        x.iter().enumerate().map(component).collect()
    }
}

pub(super) fn step<T: Real>(equations: &Equations, key: &KernelKey, method: Method) -> Result<Program<T>> {
    let (mut symbols, states) = Symbols::new(equations, key);
    let next = method.step(&mut symbols, &states, key.has_noise)?;
    Ok(Program::new(symbols.graph, next, Vec::new(), equations.noises.len(), key.target)?)
}

pub(super) fn observe<T: Real>(equations: &Equations, key: &KernelKey) -> Result<Program<T>> {
    let (mut symbols, states) = Symbols::new(equations, key);
    let outputs = symbols.evaluate(&equations.observables.iter().map(|o| o.value).collect::<Vec<_>>(), 0.0, &states);
    Ok(Program::new(symbols.graph, states, outputs, 0, key.target)?)
}

/// Its stream is `normals` rows of normals, then `uniforms` rows of uniforms. Both are whole blocks.
pub(super) struct StartProgram<T: Real> {
    pub program: Program<T>,
    pub normals: usize,
    pub uniforms: usize,
    /// The standard deviation or width of each random start.
    spreads: Vec<(usize, Node)>,
}

pub(super) fn start<T: Real>(equations: &Equations, key: &KernelKey) -> Result<StartProgram<T>> {
    let (mut symbols, mut states) = Symbols::new(equations, key);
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
    let mut spreads = Vec::new();
    for &index in equations.start_order.iter().filter(|&&index| !key.given_states[index]) {
        let Some(start) = equations.states[index].start else { continue };
        let arguments = symbols.evaluate(&start.arguments(), 0.0, &states);
        let graph = &mut symbols.graph;
        let (spread, row) = match start {
            Start::Value(_) => {
                states[index] = arguments[0];
                continue;
            }
            Start::Normal { .. } => (arguments[1], draws[index]),
            Start::Uniform { .. } => (graph.binary(Binary::Sub, arguments[1], arguments[0]), normals + draws[index]),
        };
        let draw = graph.input(Input::Noise(row as u32));
        states[index] = graph.add(Op::MulAdd(spread, draw, arguments[0]));
        spreads.push((index, spread));
    }
    let program = Program::new(symbols.graph, states, Vec::new(), normals + uniforms, key.target)?;
    Ok(StartProgram { program, normals, uniforms, spreads })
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
