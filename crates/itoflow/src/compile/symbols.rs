//! The algebra of schemes on the nodes of a graph, from which one program is made.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::Range;

use itoflow_graph::{Binary, Dependence, Derived, Equations, Graph, Input, Node, Op, Unary, Watches};
use itoflow_kernel::Program;

use super::draws::Draw;
use super::layout::{Layout, Path};
use super::recipe::{Motion, Recipe, RunInput};
use super::sums::weighted_sum;
use crate::method::controller::Controller;
use crate::method::lookout::Lookout;
use crate::method::{Algebra, Id, Scheme, Term, Value};
use crate::problem::parameters::Binding;
use crate::{Precision, Real, Result};

pub(super) struct Symbols<'a> {
    pub equations: &'a Equations,
    pub derived: &'a Derived,
    /// If the steps look out for anything.
    pub watches: Option<&'a Watches>,
    pub scheme: &'a dyn Scheme,
    pub recipe: &'a Recipe,
    pub layout: &'a Layout,
    pub precision: Precision,
    /// The modes that are held.
    modes: Cell<Option<Id>>,
    graph: RefCell<Graph>,
    /// One node, or one for each state or noise.
    values: RefCell<Vec<Vec<Node>>>,
}

impl<'a> Symbols<'a> {
    pub fn new(
        equations: &'a Equations,
        derived: &'a Derived,
        watches: Option<&'a Watches>,
        scheme: &'a dyn Scheme,
        recipe: &'a Recipe,
        layout: &'a Layout,
        precision: Precision,
    ) -> Self {
        Self {
            equations,
            derived,
            watches,
            modes: Cell::default(),
            scheme,
            recipe,
            layout,
            precision,
            graph: RefCell::default(),
            values: RefCell::default(),
        }
    }

    fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    fn value(&self, nodes: Vec<Node>) -> Value<'_> {
        let mut values = self.values.borrow_mut();
        values.push(nodes);
        Value { algebra: self, id: values.len() - 1 }
    }

    fn get(&self, id: Id) -> Vec<Node> {
        self.values.borrow()[id].clone()
    }

    /// A value with one node stretches to any number.
    fn nth(&self, id: Id, k: usize) -> Node {
        let nodes = &self.values.borrow()[id];
        nodes[k.min(nodes.len() - 1)]
    }

    /// Of a value that has just one.
    pub fn node(&self, value: Value) -> Node {
        self.nth(value.id, 0)
    }

    /// Stretched to this many.
    pub fn nodes(&self, value: Value, count: usize) -> Vec<Node> {
        (0..count).map(|k| self.nth(value.id, k)).collect()
    }

    pub fn each_state(&self, value: Value) -> Vec<Node> {
        self.nodes(value, self.equations.states.len())
    }

    pub fn component(&self, value: Value, k: usize) -> Value<'_> {
        self.value(vec![self.nth(value.id, k)])
    }

    /// A value for each state, whose components can be replaced without changing `x`.
    pub fn copy(&self, x: Value) -> Value<'_> {
        self.value(self.each_state(x))
    }

    /// Changes what every handle to `x` means.
    pub fn replace_component(&self, x: Value, k: usize, part: Value) {
        let node = self.node(part);
        self.values.borrow_mut()[x.id][k] = node;
    }

    pub fn input(&self, input: Input) -> Value<'_> {
        let node = self.graph().input(input);
        self.value(vec![node])
    }

    /// A value cannot be empty, so no rows give a zero.
    pub fn inputs(&self, kind: fn(u32) -> Input, rows: Range<usize>) -> Value<'_> {
        if rows.is_empty() {
            return Value { algebra: self, id: self.number(0.0) };
        }
        self.value(rows.map(|row| self.graph().input(kind(row as u32))).collect())
    }

    pub fn run_input(&self, input: RunInput) -> Value<'_> {
        self.input(Input::Parameter((self.recipe.bindings.len() + input as usize) as u32))
    }

    /// A step's draws of one kind, if it has any.
    pub fn draws(&self, draw: Draw) -> Option<Value<'_>> {
        let rows = self.recipe.draws.rows(draw);
        (!rows.is_empty()).then(|| self.inputs(Input::Noise, rows))
    }

    /// One of them.
    pub fn draw(&self, draw: Draw, k: usize) -> Value<'_> {
        self.input(Input::Noise((self.recipe.draws.rows(draw).start + k) as u32))
    }

    /// 1 if time runs forward, and else -1.
    pub fn direction(&self) -> Value<'_> {
        (self.run_input(RunInput::To) - self.run_input(RunInput::From)).sign()
    }

    /// From now on, whatever depends on the modes takes these.
    pub fn hold(&self, modes: Value) {
        self.modes.set(Some(modes.id));
    }

    /// The path as an iteration finds it.
    pub fn path(&self) -> Path<Value<'_>> {
        self.layout.path.map(&mut |slot| self.inputs(Input::State, slot.rows()))
    }

    /// A path's node for each row of the layout.
    pub fn rows(&self, path: &Path<Value>) -> Vec<Node> {
        let parts = path.parts().into_iter().zip(self.layout.path.parts());
        parts.flat_map(|(value, slot)| self.nodes(value, slot.count)).collect()
    }

    /// If the steps are adaptive.
    pub fn controller<'b>(&'b self, lookout: Option<&'b dyn Lookout<'b>>) -> Option<Controller<'b>> {
        let Motion::Adaptive { is_dense } = self.recipe.motion else { return None };
        let is_timed = |&drift: &Node| self.derived.graph.dependence(drift).includes(Dependence::TIME);
        let can_hide = !self.equations.barriers.is_empty() || self.derived.drifts.iter().any(is_timed);
        Some(Controller {
            scheme: self.scheme.embedded()?,
            precision: self.precision,
            from: self.run_input(RunInput::From),
            to: self.run_input(RunInput::To),
            tolerance: self.run_input(RunInput::Tolerance),
            can_hide,
            is_opaque: false,
            lookout,
            is_dense,
        })
    }

    /// Some of the model's expressions at a time and at some states, with zero for any that is missing.
    pub fn evaluate(&self, roots: impl IntoIterator<Item = Option<Node>>, t: Value, x: Value) -> Value<'_> {
        self.import(roots, t.id, x.id, &[])
    }

    /// The same for rates along a slope.
    pub fn evaluate_along(&self, roots: Vec<Option<Node>>, t: Value, x: Value, slope: Value) -> Value<'_> {
        self.import(roots, t.id, x.id, &self.each_state(slope))
    }

    fn import(&self, roots: impl IntoIterator<Item = Option<Node>>, t: Id, x: Id, noises: &[Node]) -> Value<'_> {
        let roots: Vec<Option<Node>> = roots.into_iter().collect();
        let present: Vec<Node> = roots.iter().flatten().copied().collect();
        let states = self.equations.states.len() as u32;
        let direction = self.watches.map(|_| self.node(self.direction()));
        let source = self.watches.map_or(&self.derived.graph, |watches| &watches.graph);
        let mut graph = self.graph();
        let copies = graph.import(source, &present, |graph, op| match op {
            Op::Input(Input::Step) => direction,
            Op::Input(Input::State(index)) if index >= states => {
                Some(self.nth(self.modes.get()?, (index - states) as usize))
            }
            Op::Input(Input::Time) => Some(self.nth(t, 0)),
            Op::Input(Input::State(index)) => Some(self.nth(x, index as usize)),
            Op::Input(Input::Noise(index)) => Some(noises[index as usize]),
            Op::Named(id, _) => match self.recipe.bindings.get(id as usize)? {
                Binding::Fixed => Some(graph.input(Input::Parameter(id))),
                Binding::Varied(column) => Some(graph.input(Input::PathParameter(*column))),
                Binding::Derived => None,
            },
            _ => None,
        });
        let zero = graph.constant(0.0);
        let mut copies = copies.into_iter();
        self.value(roots.iter().map(|root| root.and_then(|_| copies.next()).unwrap_or(zero)).collect())
    }

    /// Uses up the graph. `stream` is the number of random inputs.
    pub fn compile<T: Real>(&self, next_states: Vec<Node>, outputs: Vec<Node>, stream: usize) -> Result<Program<T>> {
        Ok(Program::new(self.graph.take(), next_states, outputs, stream, self.recipe.target)?)
    }

    /// Makes a value component by component, as long as the longest operand.
    fn map(&self, operands: &[Id], make: impl Fn(&mut Graph, usize) -> Node) -> Id {
        let count = operands.iter().map(|&id| self.values.borrow()[id].len()).max().unwrap_or(1);
        self.value((0..count).map(|k| make(&mut self.graph(), k)).collect()).id
    }
}

impl Algebra for Symbols<'_> {
    fn number(&self, value: f64) -> Id {
        self.per_state(&[value])
    }

    fn per_state(&self, values: &[f64]) -> Id {
        self.value(values.iter().map(|&value| self.graph().constant(value)).collect()).id
    }

    fn unary(&self, op: Unary, a: Id) -> Id {
        self.map(&[a], |graph, k| graph.unary(op, self.nth(a, k)))
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> Id {
        self.map(&[a, b], |graph, k| graph.binary(op, self.nth(a, k), self.nth(b, k)))
    }

    fn select(&self, condition: Id, a: Id, b: Id) -> Id {
        self.map(&[condition, a, b], |graph, k| {
            graph.add(Op::Select(self.nth(condition, k), self.nth(a, k), self.nth(b, k)))
        })
    }

    fn largest(&self, a: Id) -> Id {
        let nodes = self.get(a);
        self.map(&[], |graph, _| nodes[1..].iter().fold(nodes[0], |most, &node| graph.binary(Binary::Max, most, node)))
    }

    fn combine(&self, x: Option<Id>, terms: &[Term<Id>]) -> Id {
        let x = x.unwrap_or_else(|| self.number(0.0));
        let operands: Vec<Id> = terms.iter().map(|term| term.vector).chain([x]).collect();
        self.map(&operands, |graph, k| {
            let component = |term: &Term<Id>| Term {
                coefficient: term.coefficient,
                scale: self.nth(term.scale, k),
                vector: self.nth(term.vector, k),
            };
            weighted_sum(graph, self.nth(x, k), terms.iter().map(component))
        })
    }

    fn drift(&self, t: Id, x: Id) -> Id {
        let drifts = match (self.recipe.motion, self.watches) {
            (Motion::Adaptive { .. }, Some(watches)) => &watches.drifts,
            _ => &self.derived.drifts,
        };
        self.import(drifts.iter().copied().map(Some), t, x, &[]).id
    }

    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id {
        self.import(self.equations.states.iter().map(|state| state.noise), t, x, &self.get(z)).id
    }

    fn diffusion_slope(&self, t: Id, x: Id, z: Id, direction: Id) -> Id {
        let noises = [self.get(z), self.get(direction)].concat();
        self.import(self.derived.noise_slopes.iter().copied(), t, x, &noises).id
    }

    fn magnitude(&self, drift: Id) -> Option<Id> {
        let nodes = self.graph().magnitudes(&self.get(drift));
        Some(self.value(nodes).id)
    }
}
