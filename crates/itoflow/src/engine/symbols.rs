//! The method algebra on graph nodes.

use std::cell::{RefCell, RefMut};

use itoflow_graph::{Binary, Derived, Equations, Graph, Input, Node, Op, Unary};
use itoflow_kernel::Program;

use super::KernelKey;
use crate::method::{Algebra, Id, Term, Value};
use crate::plan::Binding;
use crate::{Real, Result};

/// The numbers that follow the model's own parameters.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Step,
    From,
    To,
    Tolerance,
}

pub(super) struct Symbols<'a> {
    pub equations: &'a Equations,
    pub derived: &'a Derived,
    pub key: &'a KernelKey,
    graph: RefCell<Graph>,
    /// One node, or one for each state or noise.
    values: RefCell<Vec<Vec<Node>>>,
}

impl<'a> Symbols<'a> {
    pub fn new(equations: &'a Equations, derived: &'a Derived, key: &'a KernelKey) -> Self {
        Self { equations, derived, key, graph: RefCell::default(), values: RefCell::default() }
    }

    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub fn value(&self, nodes: Vec<Node>) -> Value<'_> {
        self.values.borrow_mut().push(nodes);
        Value { algebra: self, id: self.values.borrow().len() - 1 }
    }

    /// Stretched to this many.
    pub fn nodes(&self, value: Value, count: usize) -> Vec<Node> {
        (0..count).map(|k| self.node(value.id, k)).collect()
    }

    fn node(&self, id: Id, k: usize) -> Node {
        let nodes = &self.values.borrow()[id];
        nodes[k.min(nodes.len() - 1)]
    }

    pub fn component(&self, value: Value, k: usize) -> Value<'_> {
        self.value(vec![self.node(value.id, k)])
    }

    /// A value for each state, whose components can be replaced without changing `x`.
    pub fn copy(&self, x: Value) -> Value<'_> {
        self.value(self.nodes(x, self.equations.states.len()))
    }

    /// Changes what every handle to `x` means.
    pub fn replace_component(&self, x: Value, k: usize, part: Value) {
        let node = self.node(part.id, 0);
        self.values.borrow_mut()[x.id][k] = node;
    }

    pub fn input(&self, input: Input) -> Value<'_> {
        let node = self.graph().input(input);
        self.value(vec![node])
    }

    pub fn inputs(&self, kind: fn(u32) -> Input, first: usize, count: usize) -> Value<'_> {
        self.value((first..first + count).map(|k| self.graph().input(kind(k as u32))).collect())
    }

    pub fn setting(&self, setting: Setting) -> Value<'_> {
        self.input(Input::Parameter((self.key.bindings.len() + setting as usize) as u32))
    }

    /// Some of the model's expressions at a time and at some states, with zero for any that is missing.
    pub fn evaluate(&self, roots: impl IntoIterator<Item = Option<Node>>, t: Value, x: Value) -> Value<'_> {
        self.value(self.import(roots, t.id, x.id, &[]))
    }

    fn import(&self, roots: impl IntoIterator<Item = Option<Node>>, t: Id, x: Id, noises: &[Node]) -> Vec<Node> {
        let (roots, mut graph): (Vec<_>, _) = (roots.into_iter().collect(), self.graph());
        let present: Vec<Node> = roots.iter().flatten().copied().collect();
        let copies = graph.import(&self.derived.graph, &present, |graph, op| match op {
            Op::Input(Input::Time) => Some(self.node(t, 0)),
            Op::Input(Input::State(index)) => Some(self.node(x, index as usize)),
            Op::Input(Input::Noise(index)) => Some(noises[index as usize]),
            Op::Named(id, _) => match self.key.bindings.get(id as usize)? {
                Binding::Fixed => Some(graph.input(Input::Parameter(id))),
                Binding::Varied(column) => Some(graph.input(Input::PathParameter(*column))),
                Binding::Derived => None,
            },
            _ => None,
        });
        let (mut copies, zero) = (copies.into_iter(), graph.constant(0.0));
        roots.iter().map(|root| root.and_then(|_| copies.next()).unwrap_or(zero)).collect()
    }

    /// `stream` is the number of random inputs.
    pub fn compile<T: Real>(&self, next_states: Vec<Node>, outputs: Vec<Node>, stream: usize) -> Result<Program<T>> {
        Ok(Program::new(self.graph.take(), next_states, outputs, stream, self.key.target)?)
    }

    /// Makes a value component by component.
    fn map(&self, operands: &[Id], make: impl Fn(&mut Graph, usize) -> Node) -> Id {
        let count = operands.iter().map(|&id| self.values.borrow()[id].len()).max().unwrap_or(1);
        self.value((0..count).map(|k| make(&mut self.graph(), k)).collect()).id
    }

    fn get(&self, id: Id) -> Vec<Node> {
        self.values.borrow()[id].clone()
    }
}

impl Algebra for Symbols<'_> {
    fn number(&self, value: f64) -> Id {
        self.map(&[], |graph, _| graph.constant(value))
    }

    fn unary(&self, op: Unary, a: Id) -> Id {
        self.map(&[a], |graph, k| graph.unary(op, self.node(a, k)))
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> Id {
        self.map(&[a, b], |graph, k| graph.binary(op, self.node(a, k), self.node(b, k)))
    }

    fn select(&self, condition: Id, a: Id, b: Id) -> Id {
        self.map(&[condition, a, b], |graph, k| {
            graph.add(Op::Select(self.node(condition, k), self.node(a, k), self.node(b, k)))
        })
    }

    fn largest(&self, a: Id) -> Id {
        self.map(&[], |graph, _| {
            self.get(a).into_iter().reduce(|a, b| graph.binary(Binary::Max, a, b)).unwrap_or(self.node(a, 0))
        })
    }

    fn combine(&self, x: Id, terms: &[Term]) -> Id {
        self.map(&terms.iter().map(|term| term.vector).chain([x]).collect::<Vec<_>>(), |graph, k| {
            let terms =
                terms.iter().map(|term| (term.coefficient, self.node(term.scale, k), self.node(term.vector, k)));
            combine_one(graph, self.node(x, k), &terms.collect::<Vec<_>>())
        })
    }

    fn drift(&self, t: Id, x: Id) -> Id {
        let free = self.value(self.import(self.derived.drifts.iter().copied().map(Some), t, x, &[]));
        if self.key.adaptive.is_some() {
            self.slide_along_walls(Value { id: t, ..free }, Value { id: x, ..free }, free).id
        } else {
            free.id
        }
    }

    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id {
        self.value(self.import(self.equations.states.iter().map(|state| state.noise), t, x, &self.get(z))).id
    }

    fn diffusion_slope(&self, t: Id, x: Id, z: Id, direction: Id) -> Id {
        self.value(self.import(
            self.derived.noise_slopes.iter().copied(),
            t,
            x,
            &[self.get(z), self.get(direction)].concat(),
        ))
        .id
    }

    fn magnitude(&self, drift: Id) -> Option<Id> {
        let nodes = self.graph().magnitudes(&self.get(drift));
        Some(self.value(nodes).id)
    }
}

/// `node` as a factor that all paths share, times the rest. The host multiplies that factor by the step size, so
/// the kernel does not have to.
fn factor(graph: &mut Graph, mut rest: Node) -> (Node, Node) {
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

fn combine_one(graph: &mut Graph, x: Node, terms: &[(f64, Node, Node)]) -> Node {
    let mut parts = Vec::new();
    for &(coefficient, scale, node) in terms {
        if graph.as_constant(node) != Some(0.0) {
            let (factor, rest) = factor(graph, node);
            parts.push((coefficient, graph.binary(Binary::Mul, scale, factor), rest));
        }
    }
    let Some((&(first, common, rest), others)) = parts.split_first() else { return x };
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
