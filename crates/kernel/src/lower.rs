//! Turns a graph into a tape: hoists shared values, expands functions, and fuses products into sums.
//!
//! Fusing changes the last bit. That is harmless except on the way into a root, logarithm, power or jump, where
//! `a*a - b*b` must be zero and not -1e-17. Values that feed one of those are computed exactly as written.

use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary};
use rustc_hash::FxHashMap;

use crate::lane::{Condition, Lane, TapeBuilder};
use crate::math::trigonometry::{self, Angles};
use crate::math::{exponential, power};
use crate::softmax::{Softmaxes, Weight};
use crate::tape::Source;
use crate::uniforms::{Part, Slot, Slots};

/// A value whose negation is put off, since the next operation can usually absorb it.
#[derive(Clone, Copy)]
struct Signed<'a> {
    lane: Lane<'a>,
    negated: bool,
}

impl<'a> From<Lane<'a>> for Signed<'a> {
    fn from(lane: Lane<'a>) -> Self {
        Self { lane, negated: false }
    }
}

/// `a * b`, or its negative, which is yet to be fused into a sum.
#[derive(Clone, Copy)]
struct Product {
    a: Node,
    b: Node,
    negated: bool,
}

/// How each node is read, by its index.
struct Usage {
    /// By how many nodes and roots.
    counts: Vec<u32>,
    /// Whether its last bit matters to a reader, so that nothing may be fused.
    as_written: Vec<bool>,
}

impl Usage {
    /// `order` holds what `roots` need, operands first.
    fn new(graph: &Graph, roots: &[Node], order: &[Node]) -> Self {
        let mut counts = vec![0; graph.len()];
        let mut as_written = vec![false; graph.len()];
        for root in roots {
            counts[root.index()] += 1;
        }
        for &node in order.iter().rev() {
            for (position, operand) in graph.op(node).operands().enumerate() {
                counts[operand.index()] += 1;
                as_written[operand.index()] |= match graph.op(node) {
                    // A method's stage, which the user did not write.
                    Op::MulAdd(..) => false,
                    op => as_written[node.index()] || is_sensitive(op, position),
                };
            }
        }
        Self { counts, as_written }
    }
}

pub(crate) struct Lowering<'a> {
    graph: &'a Graph,
    tape: &'a TapeBuilder,
    slots: &'a mut Slots,
    angles: Angles,
    values: Vec<Option<Signed<'a>>>,
    usage: Usage,
    softmaxes: Softmaxes,
    /// The maximum of each softmax, without the care for NaN that its weights make needless.
    maxima: FxHashMap<Node, Lane<'a>>,
    /// The argument of each `sin`, `cos` and `tan`.
    pub seen_angles: Vec<Lane<'a>>,
}

impl<'a> Lowering<'a> {
    /// Lowers everything that `roots` need. Read the results with [`Self::lane`].
    pub fn new(graph: &'a Graph, roots: &[Node], tape: &'a TapeBuilder, slots: &'a mut Slots, angles: Angles) -> Self {
        let is_per_path = |node| !graph.dependence(node).is_uniform();
        let mut order = graph.reachable_where(roots, is_per_path);
        order.retain(|&node| is_per_path(node));
        let usage = Usage::new(graph, roots, &order);
        let inexact = order.iter().copied().filter(|node| !usage.as_written[node.index()]);
        let softmaxes = Softmaxes::find(graph, inexact, &usage.counts);
        let values = vec![None; graph.len()];
        let mut lowering = Self {
            graph,
            tape,
            slots,
            angles,
            values,
            usage,
            softmaxes,
            maxima: FxHashMap::default(),
            seen_angles: Vec::new(),
        };
        for node in order {
            lowering.values[node.index()] = Some(lowering.lower(node));
        }
        lowering
    }

    pub fn lane(&mut self, node: Node) -> Lane<'a> {
        let Signed { lane, negated } = self.signed(node);
        if negated { -lane } else { lane }
    }

    fn signed(&mut self, node: Node) -> Signed<'a> {
        self.values[node.index()].unwrap_or_else(|| self.shared(node, Part::Whole, false).into())
    }

    fn shared(&mut self, node: Node, part: Part, negated: bool) -> Lane<'a> {
        self.tape.read(self.slots.source(self.graph, Slot { node, part, negated }))
    }

    fn is_shared(&self, node: Node) -> bool {
        self.graph.dependence(node).is_uniform()
    }

    fn lower(&mut self, node: Node) -> Signed<'a> {
        let as_written = self.usage.as_written[node.index()];
        match self.graph.op(node) {
            Op::Input(Input::State(index)) => self.tape.read(Source::State(index)).into(),
            Op::Input(Input::Noise(index)) => self.tape.read(Source::Stream(index)).into(),
            Op::Input(Input::PathParameter(index)) => self.tape.read(Source::Column(index)).into(),
            Op::Const(_) | Op::Input(_) => self.signed(node),
            Op::Named(_, a) => self.signed(a),
            Op::Unary(op, a) => match self.softmaxes.weights.get(&node) {
                Some(&weight) => self.softmax_weight(weight).into(),
                None => self.unary(op, a),
            },
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => self.sum(a, b, op == Binary::Sub, as_written),
            Op::Binary(Binary::Mul, a, b) => self.product(a, b),
            Op::Binary(Binary::Div, a, b) => self.quotient(node, a, b),
            Op::Binary(op, a, b) => self.binary(op, a, b).into(),
            Op::MulAdd(a, b, c) => {
                let addend = self.signed(c);
                self.fused(Product { a, b, negated: false }, addend)
            }
            Op::Select(condition, a, b) => self.select(condition, a, b).into(),
        }
    }

    fn select(&mut self, condition: Node, a: Node, b: Node) -> Lane<'a> {
        let then = self.lane(a);
        let otherwise = self.lane(b);
        if let Op::Binary(op, left, right) = self.graph.op(condition)
            && !self.is_shared(condition)
            && let Some(chosen) = self.choose(op, left, right, then, otherwise)
        {
            return chosen;
        }
        self.lane(condition).equal(0.0).choose(otherwise, then)
    }

    fn softmax_weight(&mut self, Weight { logit, maximum }: Weight) -> Lane<'a> {
        if !self.maxima.contains_key(&maximum) {
            let logits = self.softmaxes.logits[&maximum].clone();
            let lanes = logits.into_iter().map(|logit| self.lane(logit)).collect();
            self.maxima.insert(maximum, greatest(lanes));
        }
        exponential::relative_weight(self.lane(logit) - self.maxima[&maximum])
    }

    fn unary(&mut self, op: Unary, a: Node) -> Signed<'a> {
        let signed = self.signed(a);
        let x = self.lane(a);
        if matches!(op, Unary::Sin | Unary::Cos | Unary::Tan) {
            self.seen_angles.push(x);
        }
        Signed::from(match op {
            Unary::Neg => return Signed { negated: !signed.negated, ..signed },
            Unary::Detach => return signed,
            Unary::Abs => signed.lane.abs(),
            Unary::Sign => x.greater(0.0).choose(1.0, x.less(0.0).choose(-1.0, x)),
            Unary::Floor => x.floor(),
            Unary::Sqrt => x.sqrt(),
            Unary::Exp => exponential::exp(x),
            Unary::Log => exponential::log(x),
            Unary::Tanh => exponential::tanh(x),
            Unary::Sin => trigonometry::sin(x, self.angles),
            Unary::Cos => trigonometry::cos(x, self.angles),
            Unary::Tan => trigonometry::tan(x, self.angles),
        })
    }

    fn binary(&mut self, op: Binary, a: Node, b: Node) -> Lane<'a> {
        let x = self.lane(a);
        let y = self.lane(b);
        match op {
            Binary::Pow => {
                let fixed = self.graph.as_constant(b).and_then(|exponent| power::fixed_power(x, exponent));
                fixed.unwrap_or_else(|| power::pow(x, y))
            }
            Binary::Atan2 => trigonometry::atan2(x, y),
            Binary::Min | Binary::Max => {
                let bound = |value: Lane<'a>, limit| {
                    if op == Binary::Min { value.at_most(limit) } else { value.at_least(limit) }
                };
                let is_number = |node| self.graph.as_constant(node).is_some_and(|value| !value.is_nan());
                match (is_number(a), is_number(b)) {
                    (true, _) => bound(y, x),
                    (_, true) => bound(x, y),
                    _ => x.equal(x).choose(bound(y, x), x),
                }
            }
            _ => {
                self.choose(op, a, b, x.with(1.0), x.with(0.0)).unwrap_or_else(|| unreachable!("{op:?} is arithmetic"))
            }
        }
    }

    /// `then` where the comparison holds and `otherwise` elsewhere, or `None` if `op` is no comparison.
    fn choose(&mut self, op: Binary, a: Node, b: Node, then: Lane<'a>, otherwise: Lane<'a>) -> Option<Lane<'a>> {
        let compare: fn(Lane<'a>, Lane<'a>) -> Condition<'a> = match op {
            Binary::Less => Lane::less,
            Binary::LessEqual => Lane::less_equal,
            Binary::Equal => Lane::equal,
            Binary::NotEqual => return self.choose(Binary::Equal, a, b, otherwise, then),
            _ => return None,
        };
        Some(compare(self.lane(a), self.lane(b)).choose(then, otherwise))
    }

    fn product(&mut self, a: Node, b: Node) -> Signed<'a> {
        // A shared factor goes second, where the host can take over the sign.
        let (a, b) = if self.is_shared(a) { (b, a) } else { (a, b) };
        let x = self.signed(a);
        if self.is_shared(b) {
            return (x.lane * self.shared(b, Part::Whole, x.negated)).into();
        }
        let y = self.signed(b);
        Signed { lane: x.lane * y.lane, negated: x.negated != y.negated }
    }

    fn quotient(&mut self, node: Node, a: Node, b: Node) -> Signed<'a> {
        let x = self.signed(a);
        if self.is_shared(b) && !self.usage.as_written[node.index()] {
            if self.softmaxes.private_logits.contains(&node) {
                return (x.lane * self.shared(b, Part::Inverse, x.negated)).into();
            }
            // Far faster than a division. Unlike a plain reciprocal it still gives 49/49 = 1.
            let [high, low] = [Part::InverseHigh, Part::InverseLow].map(|part| self.shared(b, part, x.negated));
            return x.lane.mul_add(high, x.lane * low).into();
        }
        let y = self.signed(b);
        Signed { lane: x.lane / y.lane, negated: x.negated != y.negated }
    }

    fn sum(&mut self, a: Node, b: Node, subtract: bool, as_written: bool) -> Signed<'a> {
        if as_written {
            let x = self.lane(a);
            let y = self.lane(b);
            return if subtract { x - y } else { x + y }.into();
        }
        let x = self.signed(a);
        let y = self.signed(b);
        let y = Signed { negated: y.negated != subtract, ..y };
        if let Some(product) = self.fusable(b, subtract) {
            return self.fused(product, x);
        }
        if let Some(product) = self.fusable(a, false) {
            return self.fused(product, y);
        }
        match (x.negated, y.negated) {
            (false, true) => (x.lane - y.lane).into(),
            (true, false) => (y.lane - x.lane).into(),
            (negated, _) => Signed { lane: x.lane + y.lane, negated },
        }
    }

    /// A product that nothing else uses. One that is used twice must be rounded the same
    /// way both times, or `a - max(a, b)` would not be zero.
    fn fusable(&self, node: Node, negated: bool) -> Option<Product> {
        match self.graph.op(node) {
            _ if self.usage.counts[node.index()] != 1 || self.is_shared(node) => None,
            Op::Unary(Unary::Neg, inner) => self.fusable(inner, !negated),
            Op::Binary(Binary::Mul, a, b) => Some(Product { a, b, negated }),
            _ => None,
        }
    }

    fn fused(&mut self, Product { a, b, negated }: Product, addend: Signed<'a>) -> Signed<'a> {
        let x = self.signed(a);
        let y = self.signed(b);
        x.lane.fused(y.lane, addend.lane, negated ^ x.negated ^ y.negated, addend.negated).into()
    }
}

/// The maximum of one or more lanes, taken as a balanced tree to keep the chain short.
fn greatest(mut lanes: Vec<Lane>) -> Lane {
    while lanes.len() > 1 {
        let pairs = lanes.chunks(2);
        lanes = pairs.map(|pair| if let &[a, b] = pair { a.at_least(b) } else { pair[0] }).collect();
    }
    lanes[0]
}

/// Whether the last bit of this operand can change the result by far more than a bit.
fn is_sensitive(op: Op, position: usize) -> bool {
    match op {
        Op::Unary(op, _) => matches!(op, Unary::Sqrt | Unary::Log | Unary::Floor | Unary::Sign),
        Op::Binary(op, ..) => {
            !matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Min | Binary::Max)
        }
        Op::Select(..) => position == 0,
        _ => false,
    }
}

/// About how many instructions these roots become, found without lowering them.
pub fn instruction_count(graph: &Graph, roots: &[Node]) -> u64 {
    let count = |node: Node| match graph.op(node) {
        Op::Input(_) | Op::Named(..) => 0,
        _ if graph.dependence(node).is_uniform() => 0,
        Op::Unary(Unary::Exp | Unary::Log | Unary::Sin | Unary::Cos | Unary::Tan | Unary::Tanh, _) => 25,
        Op::Binary(Binary::Pow, _, exponent)
            if graph.as_constant(exponent).is_some_and(|y| y.fract() == 0.0 && y.abs() <= 64.0) =>
        {
            10
        }
        Op::Binary(Binary::Pow, ..) => 130,
        Op::Binary(Binary::Atan2, ..) => 50,
        _ => 1,
    };
    graph.reachable(roots).into_iter().map(count).sum()
}
