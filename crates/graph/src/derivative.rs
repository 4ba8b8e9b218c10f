//! Differentiation. One backward pass gives the derivative by every node, and one forward pass that of every node.
//!
//! Multiplying by a zero adjoint would let the infinity or NaN of an untaken branch through. So each adjoint carries
//! a guard, the condition under which its node affects the result, and is replaced by zero wherever that fails.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{Binary, Builder, Expr, Node, Op, Unary};

#[derive(Clone, Copy)]
struct Adjoint<'a> {
    value: Expr<'a>,
    /// 1 where the value counts and 0 where it does not. `None` is everywhere.
    guard: Option<Expr<'a>>,
}

impl<'a> Adjoint<'a> {
    fn masked(self) -> Expr<'a> {
        self.guard.map_or(self.value, |guard| guard.select(self.value, 0.0))
    }

    fn only_where(self, condition: Expr<'a>) -> Self {
        Self { guard: Some(self.guard.map_or(condition, |guard| guard * condition)), ..self }
    }

    fn plus(self, other: Self) -> Self {
        if self.guard.map(Expr::node) == other.guard.map(Expr::node) {
            return Self { value: self.value + other.value, ..self };
        }
        Self { value: self.masked() + other.masked(), guard: self.guard.zip(other.guard).map(|(a, b)| a.max(b)) }
    }
}

/// The derivative of `result` by each node that it depends on.
pub(crate) fn gradient(builder: &Builder, result: Node) -> FxHashMap<Node, Node> {
    let order = builder.graph().reachable(&[result]);
    let mut adjoints = FxHashMap::default();
    adjoints.insert(result, Adjoint { value: builder.constant(1.0), guard: None });
    let mut derivatives = FxHashMap::default();
    for node in order.into_iter().rev() {
        let Some(adjoint) = adjoints.remove(&node) else { continue };
        let (op, origin) = (builder.graph().op(node), builder.graph().origin(node));
        builder.graph_mut().set_origin(origin);
        if matches!(op, Op::Input(_) | Op::Named(..)) {
            derivatives.insert(node, adjoint.masked().node());
        }
        for (operand, share) in pull_back(builder.expr(node), op, adjoint) {
            if builder.graph().as_constant(operand).is_none() {
                adjoints.entry(operand).and_modify(|sum| *sum = sum.plus(share)).or_insert(share);
            }
        }
    }
    derivatives
}

/// Forward differentiation of some numbered roots. It visits only what moves, so a thousand independent noises cost a
/// thousand small passes.
pub(crate) struct Forward {
    users: FxHashMap<Node, Vec<Node>>,
    numbers: FxHashMap<Node, Vec<usize>>,
}

impl Forward {
    pub fn new(builder: &Builder, roots: impl IntoIterator<Item = (usize, Node)>) -> Self {
        let (mut users, mut numbers) =
            (FxHashMap::<Node, Vec<Node>>::default(), FxHashMap::<Node, Vec<usize>>::default());
        roots.into_iter().for_each(|(number, root)| numbers.entry(root).or_default().push(number));
        let graph = builder.graph();
        for node in graph.reachable(&numbers.keys().copied().collect::<Vec<_>>()) {
            graph.op(node).operands().for_each(|operand| users.entry(operand).or_default().push(node));
        }
        Self { users, numbers }
    }

    /// The derivatives that are not zero, in order, when the nodes of `seeds` move at those rates.
    pub fn tangents<'a>(
        &self,
        builder: &'a Builder,
        seeds: impl IntoIterator<Item = (Node, Expr<'a>)>,
    ) -> Vec<(usize, Expr<'a>)> {
        // What does not move passes nothing on, even where a slope is infinite, as that of `sqrt` is at zero.
        let guarded =
            |value: Expr<'a>| Adjoint { value, guard: value.as_constant().is_none().then(|| value.not_equal(0.0)) };
        let seeds =
            seeds.into_iter().filter(|(node, _)| self.users.contains_key(node) || self.numbers.contains_key(node));
        let mut rates: FxHashMap<Node, Adjoint> = seeds.map(|(node, value)| (node, guarded(value))).collect();
        let (mut pending, mut found): (BTreeSet<Node>, _) = (rates.keys().copied().collect(), Vec::new());
        while let Some(node) = pending.pop_first() {
            let (op, origin) = (builder.graph().op(node), builder.graph().origin(node));
            builder.graph_mut().set_origin(origin);
            let mut moving: Vec<Node> = op.operands().filter(|operand| rates.contains_key(operand)).collect();
            moving.sort_unstable();
            moving.dedup();
            let shares = moving.into_iter().flat_map(|operand| {
                pull_back(builder.expr(node), op, rates[&operand]).into_iter().filter(move |share| share.0 == operand)
            });
            if let Some(rate) = shares.map(|share| share.1).reduce(Adjoint::plus) {
                rates.insert(node, rate);
            }
            if let Some(rate) = rates.get(&node) {
                pending.extend(self.users.get(&node).into_iter().flatten());
                found.extend(self.numbers.get(&node).into_iter().flatten().map(|&number| (number, rate.masked())));
            }
        }
        found.sort_unstable_by_key(|tangent| tangent.0);
        found
    }
}

/// What `result`, which is `op`, passes to each of its operands.
fn pull_back<'a>(result: Expr<'a>, op: Op, adjoint: Adjoint<'a>) -> Vec<(Node, Adjoint<'a>)> {
    let expr = |node| result.builder().expr(node);
    let with = |value| Adjoint { value, ..adjoint };
    let d = adjoint.value;
    let branch = |condition: Expr<'a>, a, b| {
        vec![(a, adjoint.only_where(condition)), (b, adjoint.only_where(condition.equal(0.0)))]
    };
    match op {
        Op::Const(_) | Op::Input(_) => vec![],
        Op::Named(_, a) => vec![(a, adjoint)],
        Op::MulAdd(a, b, c) => vec![(a, with(d * expr(b))), (b, with(d * expr(a))), (c, adjoint)],
        Op::Select(condition, a, b) => branch(expr(condition).not_equal(0.0), a, b),
        Op::Unary(op, a) => {
            let x = expr(a);
            let value = match op {
                Unary::Sign | Unary::Floor | Unary::Detach => return vec![],
                Unary::Neg => -d,
                Unary::Abs => d * x.sign(),
                Unary::Sqrt => 0.5 * d / result,
                Unary::Exp => d * result,
                Unary::Log => d / x,
                Unary::Sin => d * x.cos(),
                Unary::Cos => -d * x.sin(),
                Unary::Tan => d * (1.0 + result * result),
                Unary::Tanh => d * (1.0 - result * result),
            };
            vec![(a, with(value))]
        }
        Op::Binary(op, a, b) => {
            let (x, y) = (expr(a), expr(b));
            let (by_x, by_y) = match op {
                Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => return vec![],
                Binary::Min => return branch(x.less(y), a, b),
                Binary::Max => return branch(x.greater(y), a, b),
                Binary::Mul if a == b => return vec![(a, with(2.0 * d * x))],
                Binary::Add => (d, d),
                Binary::Sub => (d, -d),
                Binary::Mul => (d * y, d * x),
                Binary::Div => (d / y, -(d / y) * result),
                Binary::Pow => (
                    y.equal(0.0).select(0.0, d * y * x.pow(y - 1.0)),
                    result.equal(0.0).select(0.0, d * result * x.log()),
                ),
                Binary::Atan2 => {
                    let scale = d / (x * x + y * y);
                    (scale * y, -scale * x)
                }
            };
            vec![(a, with(by_x)), (b, with(by_y))]
        }
    }
}
