//! Reverse differentiation: one pass gives the derivative by every variable. The language's `grad` and `partial`.

use rustc_hash::FxHashMap;

use super::forward::Seed;
use super::rule::{Link, Rate, Share};
use crate::expr::{Builder, Expr, Gradient, IntoExpr};
use crate::grad_calls::GradCall;
use crate::graph::Dependence;
use crate::op::{Node, Op};

/// The derivative of the weighted sum of `outputs` by each node that it depends on and that `is_wanted`.
pub(super) fn gradient(builder: &Builder, outputs: &[Seed], is_wanted: impl Fn(Node) -> bool) -> Gradient {
    let mut adjoints: FxHashMap<Node, Rate> = FxHashMap::default();
    for &Seed { node, weight } in outputs {
        let rate = Rate::new(builder.expr(weight)).added_to(adjoints.get(&node).copied());
        adjoints.insert(node, rate);
    }
    let roots: Vec<Node> = outputs.iter().map(|output| output.node).collect();
    let order = builder.graph().reachable(&roots);
    let mut derivatives = Gradient::default();
    for node in order.into_iter().rev() {
        let Some(adjoint) = adjoints.remove(&node) else { continue };
        let link = Link::enter(builder, node);
        if is_wanted(node) {
            derivatives.insert(node, adjoint.masked().node());
        }
        for Share { operand, rate } in link.shares(adjoint) {
            if builder.graph().as_constant(operand).is_none() {
                adjoints.entry(operand).and_modify(|sum| *sum = sum.plus(rate)).or_insert(rate);
            }
        }
    }
    derivatives
}

impl Expr<'_> {
    /// The exact derivative by a state, a parameter, a definition or time. A whole gradient costs one backward pass.
    ///
    /// It holds the states fixed. So [`Builder::finish`] refuses an observable that differentiates a function of the
    /// states by a parameter that also moves them. If that is what you mean, use [`Self::partial`].
    pub fn grad(self, by: Self) -> Self {
        let builder = self.builder();
        let by = by.into_expr(builder);
        let span = builder.graph().current_origin();
        let derivative = self.partial(by);

        let uses_states = builder.graph().dependence(self.node()).includes(Dependence::STATE);
        let parameters = builder.draft.borrow().parameters.len();
        match by.op() {
            Op::Named(id, _) if uses_states && (id as usize) < parameters => {
                let call = GradCall { parameter: id as usize, node: by.node(), span };
                let calls = builder.draft.borrow_mut().grad_calls.record(call);
                derivative.made_from(Some(calls))
            }
            _ => derivative,
        }
    }

    /// The same derivative as [`Self::grad`], for when holding the states fixed is meant. It is allowed everywhere.
    ///
    /// ```
    /// let m = itoflow_graph::Builder::new();
    /// let k = m.define("k", 2.0);
    /// let x = m.state("x");
    /// m.ode(x, -k * x);
    /// m.observe("square", (k * x * x).partial(k));
    /// assert!(m.finish().is_ok());
    /// ```
    pub fn partial(self, by: Self) -> Self {
        let builder = self.builder();
        let by = by.into_expr(builder);
        if !by.is_variable() {
            builder.reject("a derivative needs a variable to differentiate by", "pass a state, a definition or time");
        }
        let mut gradients = builder.gradients.borrow_mut();
        let derivatives = gradients.entry(self.node()).or_insert_with(|| {
            let output = Seed { node: self.node(), weight: builder.constant(1.0).node() };
            gradient(builder, &[output], |node| builder.expr(node).is_variable())
        });
        let derivative = match derivatives.get(&by.node()) {
            Some(&node) => builder.expr(node),
            None => builder.constant(0.0),
        };
        derivative.made_from(self.grad_calls)
    }
}
