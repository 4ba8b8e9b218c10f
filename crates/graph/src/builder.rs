//! The statements of a model, as methods of [`Builder`]. The parser goes through them too.

use crate::differential::Differential;
use crate::draft::{DraftState, Equation, misplaced_wall};
use crate::equations::{Barrier, BarrierKind, Calculus, Equations, Observable, Parameter, Start};
use crate::error::ModelError;
use crate::expr::{Builder, Expr, IntoExpr};
use crate::graph::Dependence;
use crate::name::is_name;
use crate::op::{Input, Node, Op};

impl Builder {
    /// Declares the next state.
    pub fn state(&self, name: &str) -> Expr<'_> {
        self.claim(name);
        let states = &mut self.draft.borrow_mut().states;
        states.push(DraftState { name: name.into(), equation: None, start: None });
        self.add(Op::Input(Input::State(states.len() as u32 - 1)))
    }

    /// Names a value. If it is constant it is a parameter, which a run can set or sweep.
    pub fn define<'a>(&'a self, name: &str, value: impl IntoExpr<'a>) -> Expr<'a> {
        self.claim(name);
        let value = value.into_expr(self);
        let default = value.node();
        let draft = &mut *self.draft.borrow_mut();
        let id = if self.graph().dependence(default) == Dependence::NONE {
            draft.parameters.push(Parameter { name: name.into(), default });
            draft.parameters.len() as u32 - 1
        } else {
            draft.other_definitions += 1;
            u32::MAX - draft.other_definitions
        };
        value.then(Op::Named(id, default))
    }

    /// The increment of time, by which a drift is multiplied.
    pub fn dt(&self) -> Differential<'_> {
        Differential { drift: Some(self.constant(1.0)), noise: None }
    }

    /// The increment of a Brownian motion. Each distinct name is an independent one.
    pub fn brownian(&self, name: &str) -> Differential<'_> {
        let noises = &mut self.draft.borrow_mut().noises;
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
        let drift = self.node_of(change.drift.unwrap_or(self.constant(0.0)));
        let noise = change.noise.map(|noise| self.node_of(noise));
        self.set_once(state, "equation", |state| state.equation.replace(Equation { drift, noise }));
    }

    /// The starting value, which may use parameters, the starting time and other states' starting values.
    pub fn start<'a>(&'a self, state: Expr<'a>, value: impl IntoExpr<'a>) {
        self.set_start(state, Start::Value(self.node_of(value)));
    }

    /// A start that each path draws from a normal distribution with standard deviation `sd`.
    pub fn start_normal<'a>(&'a self, state: Expr<'a>, mean: impl IntoExpr<'a>, sd: impl IntoExpr<'a>) {
        self.set_start(state, Start::Normal { mean: self.node_of(mean), sd: self.node_of(sd) });
    }

    /// A start that each path draws uniformly between `low` and `high`.
    pub fn start_uniform<'a>(&'a self, state: Expr<'a>, low: impl IntoExpr<'a>, high: impl IntoExpr<'a>) {
        self.set_start(state, Start::Uniform { low: self.node_of(low), high: self.node_of(high) });
    }

    /// Whether this is a state that has been given a start of any kind.
    pub fn has_start<'a>(&'a self, state: Expr<'a>) -> bool {
        self.state_index(state).is_some_and(|index| self.draft.borrow().states[index].start.is_some())
    }

    /// `name`, with as many underscores after it as make it new.
    pub fn unused_name(&self, name: &str) -> String {
        let mut name = name.to_string();
        while self.draft.borrow().names.contains(&name) {
            name.push('_');
        }
        name
    }

    /// A function of state and time that is summarised like a state.
    pub fn observe<'a>(&'a self, name: &str, value: impl IntoExpr<'a>) {
        self.check_name(name);
        let value = value.into_expr(self);
        let draft = &mut *self.draft.borrow_mut();
        draft.observables.push(Observable { name: name.into(), value: value.node() });
        draft.observed_calls = draft.grad_calls.union(draft.observed_calls, value.grad_calls);
    }

    /// Sets the sense in which all the model's SDEs are read.
    pub fn calculus(&self, calculus: Calculus) {
        self.draft.borrow_mut().calculus = calculus;
    }

    /// Ends a path when `high >= low` first holds.
    pub fn stop_when<'a>(&'a self, high: impl IntoExpr<'a>, low: impl IntoExpr<'a>) {
        let gap = (low.into_expr(self) - high).node();
        self.draft.borrow_mut().barriers.push(Barrier { kind: BarrierKind::Stop, gap, level: gap });
    }

    /// A reflecting wall that keeps `state >= level`.
    pub fn floor<'a>(&'a self, state: Expr<'a>, level: impl IntoExpr<'a>) {
        self.wall(state, level.into_expr(self), true);
    }

    /// A reflecting wall that keeps `state <= level`.
    pub fn ceiling<'a>(&'a self, state: Expr<'a>, level: impl IntoExpr<'a>) {
        self.wall(state, level.into_expr(self), false);
    }

    /// The model so far, or the first mistake that was made in it.
    pub fn finish(&self) -> Result<Equations, ModelError> {
        let unknown = self.constant(f64::NAN).node();
        self.draft.borrow().finish(&self.graph(), unknown)
    }

    /// Keeps the text that the graph's origins point into. Later nodes point nowhere.
    pub(crate) fn close_source(&self, text: &str) {
        self.draft.borrow_mut().source = Some(text.into());
        self.graph_mut().set_origin(None);
    }

    fn wall<'a>(&'a self, own: Expr<'a>, level: Expr<'a>, is_below: bool) {
        let gap = if is_below { own - level } else { level - own };
        let Some(state) = self.state_index(own) else {
            self.draft.borrow_mut().first_error.get_or_insert_with(misplaced_wall);
            return;
        };
        let kind = BarrierKind::Wall { state, is_below };
        self.draft.borrow_mut().barriers.push(Barrier { kind, gap: gap.node(), level: level.node() });
    }

    fn node_of<'a>(&'a self, value: impl IntoExpr<'a>) -> Node {
        value.into_expr(self).node()
    }

    fn state_index<'a>(&'a self, state: Expr<'a>) -> Option<usize> {
        match state.into_expr(self).op() {
            Op::Input(Input::State(index)) => Some(index as usize),
            _ => None,
        }
    }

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
        if !self.draft.borrow_mut().names.insert(name.into()) {
            self.reject(format!("`{name}` is defined twice"), "give each state and definition its own name");
        }
    }

    fn set_start<'a>(&'a self, state: Expr<'a>, start: Start) {
        self.set_once(state, "start", |state| state.start.replace(start));
    }

    /// `replace` sets the state's `what`, and returns the one that it had before.
    fn set_once<'a, V>(&'a self, state: Expr<'a>, what: &str, replace: impl FnOnce(&mut DraftState) -> Option<V>) {
        let Some(index) = self.state_index(state) else {
            return self.reject(format!("only a state can have its own {what}"), "pass a handle made by `state`");
        };
        let earlier = replace(&mut self.draft.borrow_mut().states[index]);
        if earlier.is_some() {
            let name = self.draft.borrow().states[index].name.clone();
            self.reject(format!("`{name}` has more than one {what}"), "remove one");
        }
    }
}
