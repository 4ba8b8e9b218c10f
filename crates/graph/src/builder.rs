//! Builds [`Equations`] from expression handles. The parser goes through it too.

use std::cell::{Ref, RefCell, RefMut};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::derivative::gradient;
use crate::order::dependency_order;
use crate::text::is_name;
use crate::{
    Barrier, BarrierKind, Calculus, Dependence, Differential, Equations, Expr, Graph, Input, IntoExpr, MAX_NODES,
    ModelError, Node, Observable, Op, Parameter, STOP_TIME, Start, State, Unary,
};

pub(crate) const TOO_LARGE: &str =
    "write a system of this size on arrays: as a `Field` in Rust, or with opaque=True in Python";

/// A model under construction. Mistakes are reported by [`Builder::finish`].
///
/// ```
/// let m = itoflow_graph::Builder::new();
/// let (theta, x) = (m.define("theta", 0.7), m.state("x"));
/// m.sde(x, -theta * x * m.dt() + 1.5 * m.brownian("dW"));
/// m.start(x, 2.0);
/// assert!(m.finish().unwrap().is_stochastic());
/// ```
#[derive(Default)]
pub struct Builder {
    graph: RefCell<Graph>,
    parts: RefCell<Parts>,
    gradients: RefCell<FxHashMap<Node, FxHashMap<Node, Node>>>,
}

#[derive(Default)]
struct Parts {
    names: FxHashSet<String>,
    states: Vec<DraftState>,
    noises: FxHashMap<String, u32>,
    parameters: Vec<Parameter>,
    other_definitions: u32,
    observables: Vec<Observable>,
    calculus: Calculus,
    barriers: Vec<Barrier>,
    first_error: Option<ModelError>,
    source: Option<String>,
}

struct DraftState {
    name: String,
    equation: Option<(Node, Option<Node>)>,
    start: Option<Start>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// For adding nodes to a finished model's graph.
    pub(crate) fn extending(graph: Graph) -> Self {
        Self { graph: graph.into(), ..Self::default() }
    }

    pub fn constant(&self, value: f64) -> Expr<'_> {
        self.add(Op::Const(value.to_bits()))
    }

    pub fn time(&self) -> Expr<'_> {
        self.add(Op::Input(Input::Time))
    }

    /// Declares the next state.
    pub fn state(&self, name: &str) -> Expr<'_> {
        self.claim(name);
        let states = &mut self.parts.borrow_mut().states;
        states.push(DraftState { name: name.into(), equation: None, start: None });
        self.add(Op::Input(Input::State(states.len() as u32 - 1)))
    }

    /// Names a value. If it is constant it is a parameter, which a run can set or sweep.
    pub fn define<'a>(&'a self, name: &str, value: impl IntoExpr<'a>) -> Expr<'a> {
        self.claim(name);
        let default = value.into_expr(self).node();
        let parts = &mut *self.parts.borrow_mut();
        let id = if self.graph().dependence(default) == Dependence::NONE {
            parts.parameters.push(Parameter { name: name.into(), default });
            parts.parameters.len() as u32 - 1
        } else {
            parts.other_definitions += 1;
            u32::MAX - parts.other_definitions
        };
        self.add(Op::Named(id, default))
    }

    pub fn dt(&self) -> Differential<'_> {
        Differential { drift: Some(self.constant(1.0)), noise: None }
    }

    /// The increment of a Brownian motion. Each distinct name is an independent one.
    pub fn brownian(&self, name: &str) -> Differential<'_> {
        let noises = &mut self.parts.borrow_mut().noises;
        let next = noises.len() as u32;
        let index = *noises.entry(name.into()).or_insert(next);
        Differential { drift: None, noise: Some(self.add(Op::Input(Input::Noise(index)))) }
    }

    /// `state' = slope`.
    pub fn ode<'a>(&'a self, state: Expr<'a>, slope: impl IntoExpr<'a>) {
        self.sde(state, self.dt() * slope);
    }

    /// `d state = change`, in the sense of Itô unless [`Self::calculus`] says otherwise.
    pub fn sde<'a>(&'a self, state: Expr<'a>, change: Differential<'a>) {
        let node = |part: Expr<'a>| part.into_expr(self).node();
        let equation = (node(change.drift.unwrap_or(self.constant(0.0))), change.noise.map(node));
        self.set_once(state, "equation", equation, |state| &mut state.equation);
    }

    /// The starting value, which may use parameters, the starting time and other states' starting values.
    pub fn start<'a>(&'a self, state: Expr<'a>, value: impl IntoExpr<'a>) {
        self.set_start(state, Start::Value(value.into_expr(self).node()));
    }

    pub fn start_normal<'a>(&'a self, state: Expr<'a>, mean: impl IntoExpr<'a>, sd: impl IntoExpr<'a>) {
        self.set_start(state, Start::Normal { mean: mean.into_expr(self).node(), sd: sd.into_expr(self).node() });
    }

    pub fn start_uniform<'a>(&'a self, state: Expr<'a>, low: impl IntoExpr<'a>, high: impl IntoExpr<'a>) {
        self.set_start(state, Start::Uniform { low: low.into_expr(self).node(), high: high.into_expr(self).node() });
    }

    pub fn has_start<'a>(&'a self, state: Expr<'a>) -> bool {
        let op = self.graph().op(state.into_expr(self).node());
        matches!(op, Op::Input(Input::State(index)) if self.parts.borrow().states[index as usize].start.is_some())
    }

    /// `name`, with as many underscores after it as make it new.
    pub fn unused_name(&self, name: &str) -> String {
        if self.parts.borrow().names.contains(name) { self.unused_name(&format!("{name}_")) } else { name.into() }
    }

    /// A function of state and time that is summarised like a state.
    pub fn observe<'a>(&'a self, name: &str, value: impl IntoExpr<'a>) {
        self.check_name(name);
        let value = value.into_expr(self).node();
        self.parts.borrow_mut().observables.push(Observable { name: name.into(), value });
    }

    pub fn calculus(&self, calculus: Calculus) {
        self.parts.borrow_mut().calculus = calculus;
    }

    /// Ends a path when `high >= low` first holds.
    pub fn stop_when<'a>(&'a self, high: impl IntoExpr<'a>, low: impl IntoExpr<'a>) {
        let gap = (low.into_expr(self) - high).node();
        self.parts.borrow_mut().barriers.push(Barrier { kind: BarrierKind::Stop, gap, level: gap });
    }

    /// A reflecting wall that keeps `state >= level`.
    pub fn floor<'a>(&'a self, state: Expr<'a>, level: impl IntoExpr<'a>) {
        self.wall(state, level.into_expr(self), true);
    }

    /// A reflecting wall that keeps `state <= level`.
    pub fn ceiling<'a>(&'a self, state: Expr<'a>, level: impl IntoExpr<'a>) {
        self.wall(state, level.into_expr(self), false);
    }

    fn wall<'a>(&'a self, own: Expr<'a>, level: Expr<'a>, is_below: bool) {
        let (gap, level) = (if is_below { own - level } else { level - own }.node(), level.node());
        match self.graph().op(own.node()) {
            Op::Input(Input::State(state)) if !self.graph().reachable(&[level]).contains(&own.node()) => {
                let kind = BarrierKind::Wall { state: state as usize, is_below };
                self.parts.borrow_mut().barriers.push(Barrier { kind, gap, level });
            }
            _ => self.reject(
                "a wall has a state on its left and not on its right",
                "write `reflect x >= 0` or `reflect x <= a`",
            ),
        }
    }

    /// `log(exp(a) + exp(b) + ...)`, which neither overflows nor underflows.
    pub fn logsumexp<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        let top = match terms {
            [only] => return *only,
            _ => self.maximum(terms),
        };
        // The value does not depend on the shift, so nothing is lost by hiding it from derivatives.
        let shift = top.abs().less(f64::INFINITY).select(top, 0.0).unary(Unary::Detach);
        let weights: Vec<_> = terms.iter().map(|&term| (term - shift).exp()).collect();
        shift + self.sum(&weights).log()
    }

    pub fn maximum<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        pairwise(terms, Expr::max).unwrap_or(self.constant(f64::NEG_INFINITY))
    }

    /// The sum, added pairwise for accuracy and to keep the processor busy.
    pub fn sum<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        pairwise(terms, |a, b| a + b).unwrap_or(self.constant(0.0))
    }

    pub fn finish(&self) -> Result<Equations, ModelError> {
        let unknown = self.constant(f64::NAN).node();
        let (graph, parts) = (self.graph(), self.parts.borrow());
        let mut observables = parts.observables.clone();
        if parts.barriers.iter().any(|barrier| barrier.kind == BarrierKind::Stop) {
            observables.push(Observable { name: STOP_TIME.into(), value: unknown });
        }
        if let Some(error) = &parts.first_error {
            return Err(error.clone());
        }
        self.check_size()?;
        if parts.states.is_empty() {
            let help = "write an ODE as `x' = -x` or an SDE as `dx = -x*dt + dW`";
            return Err(ModelError::new("the model has no equations", help));
        }
        let mut reported = FxHashSet::default();
        let mut names = parts.states.iter().map(|s| &s.name).chain(observables.iter().map(|o| &o.name));
        if let Some(name) = names.find(|name| !reported.insert(*name)) {
            return Err(ModelError::new(format!("`{name}` would be reported twice"), "rename the observable"));
        }
        let states = parts.states.iter().map(|DraftState { name, equation, start }| {
            let missing =
                || ModelError::new(format!("the state `{name}` has no equation"), "call `ode` or `sde` on it");
            let (drift, noise) = equation.ok_or_else(missing)?;
            Ok(State { name: name.clone(), drift, noise, start: *start })
        });
        let states: Vec<State> = states.collect::<Result<_, ModelError>>()?;
        let mut noises: Vec<String> = Vec::new();
        if states.iter().any(|state| state.noise.is_some()) {
            noises.extend(parts.noises.keys().cloned());
            noises.sort_by_key(|name| parts.noises[name]);
        }
        Ok(Equations {
            start_order: start_order(&graph, &states)?,
            graph: graph.clone(),
            states,
            noises,
            parameters: parts.parameters.clone(),
            calculus: parts.calculus,
            barriers: parts.barriers.clone(),
            observables,
            source: parts.source.clone(),
        })
    }

    /// Keeps the text that the graph's origins point into. Later nodes point nowhere.
    pub(crate) fn close_source(&self, text: &str) {
        self.parts.borrow_mut().source = Some(text.into());
        self.graph_mut().set_origin(None);
    }

    pub(crate) fn check_size(&self) -> Result<(), ModelError> {
        if self.graph().len() <= MAX_NODES {
            return Ok(());
        }
        Err(ModelError::new(format!("the model has more than {MAX_NODES} operations"), TOO_LARGE))
    }

    pub(crate) fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    pub(crate) fn graph_mut(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub(crate) fn expr(&self, node: Node) -> Expr<'_> {
        Expr::new(self, node)
    }

    pub(crate) fn add(&self, op: Op) -> Expr<'_> {
        self.expr(self.graph_mut().add(op))
    }

    pub(crate) fn derivative(&self, of: Node, by: Node) -> Expr<'_> {
        if !self.expr(by).is_variable() {
            self.reject("`grad` needs a variable to differentiate by", "pass a state, a definition or time");
        }
        let mut gradients = self.gradients.borrow_mut();
        let derivatives = gradients.entry(of).or_insert_with(|| gradient(self, of));
        derivatives.get(&by).map_or_else(|| self.constant(0.0), |&node| self.expr(node))
    }

    pub(crate) fn reject(&self, message: impl Into<String>, help: &str) {
        self.parts.borrow_mut().first_error.get_or_insert_with(|| ModelError::new(message, help));
    }

    /// Names go into files and figures, so they follow the language's rule whichever way a model is made.
    fn check_name(&self, name: &str) {
        if !is_name(name) || name == "t" {
            self.reject(
                format!("{name:?} cannot be a name"),
                "use letters, digits and _, starting with a letter; `t` is time",
            );
        }
    }

    fn claim(&self, name: &str) {
        self.check_name(name);
        if !self.parts.borrow_mut().names.insert(name.into()) {
            self.reject(format!("`{name}` is defined twice"), "give each state and definition its own name");
        }
    }

    fn set_start<'a>(&'a self, state: Expr<'a>, start: Start) {
        self.set_once(state, "start", start, |state| &mut state.start);
    }

    fn set_once<'a, V>(&'a self, state: Expr<'a>, what: &str, value: V, field: fn(&mut DraftState) -> &mut Option<V>) {
        let node = state.into_expr(self).node();
        let Op::Input(Input::State(index)) = self.graph().op(node) else {
            return self.reject(format!("only a state can have its own {what}"), "pass a handle made by `state`");
        };
        if field(&mut self.parts.borrow_mut().states[index as usize]).replace(value).is_some() {
            let name = self.parts.borrow().states[index as usize].name.clone();
            self.reject(format!("`{name}` has more than one {what}"), "remove one");
        }
    }
}

fn pairwise<'a>(terms: &[Expr<'a>], join: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Option<Expr<'a>> {
    if terms.len() < 2 {
        return terms.first().copied();
    }
    let (left, right) = terms.split_at(terms.len().div_ceil(2));
    Some(join(pairwise(left, join)?, pairwise(right, join)?))
}

fn start_order(graph: &Graph, states: &[State]) -> Result<Vec<usize>, ModelError> {
    let uses_state = |node| graph.dependence(node).includes(Dependence::STATE);
    let needs = states.iter().map(|state| {
        let nodes = graph.reachable_where(&state.start.map_or(vec![], Start::arguments), uses_state);
        let state_index = |node| match graph.op(node) {
            Op::Input(Input::State(index)) => Some(index as usize),
            _ => None,
        };
        nodes.into_iter().filter_map(state_index).collect()
    });
    dependency_order(&needs.collect::<Vec<_>>()).map_err(|cycle| {
        let message = format!("the start of `{}` depends on itself", states[cycle[0]].name);
        ModelError::new(message, "a state's name inside `start` means its starting value; give one of them a number")
    })
}
