//! Finds the switches of a model, and writes its expressions with each held to a mode.

use rustc_hash::FxHashMap;

use super::tools::{add_like, substitute};
use crate::equations::Equations;
use crate::expr::{Builder, Expr};
use crate::graph::{Dependence, Graph};
use crate::op::{Binary, Input, Node, Op, Unary};

/// Whether nothing that these nodes need can switch or make a thin feature.
pub(super) fn are_plain(graph: &Graph, roots: &[Node]) -> bool {
    graph.reachable(roots).into_iter().all(|node| match graph.op(node) {
        Op::Unary(op, _) => matches!(op, Unary::Neg | Unary::Sqrt | Unary::Log | Unary::Detach),
        Op::Binary(op, ..) => matches!(op, Binary::Add | Binary::Sub | Binary::Mul),
        _ => true,
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// The mode is the argument's sign. Comparisons, `sign`, `abs`, `min` and `max` of one difference share it.
    Side,
    /// The mode is the argument's floor.
    Whole,
}

pub(super) struct Switch<'a> {
    pub kind: Kind,
    /// Under the modes of earlier switches.
    pub argument: Expr<'a>,
    pub mode: Expr<'a>,
    /// The number of that `State` input.
    pub input: usize,
    /// Whether a value jumps here. If not, it only has a kink, along which nothing slides.
    pub is_jump: bool,
    /// Whether the argument depends on a state that has noise of its own.
    pub is_noisy: bool,
}

/// A margin before its rate is known.
pub(super) struct Clearance<'a> {
    pub value: Expr<'a>,
    pub size: Expr<'a>,
}

impl<'a> Switch<'a> {
    pub fn mode_for(&self, argument: Expr<'a>) -> Expr<'a> {
        match self.kind {
            Kind::Side => argument.sign(),
            Kind::Whole => argument.floor(),
        }
    }

    /// One for each way out of the mode.
    pub fn clearances(&self) -> Vec<Clearance<'a>> {
        let Self { argument, mode, .. } = *self;
        let builder = argument.builder();
        let size = builder.graph_mut().magnitudes(&[argument.node()])[0];
        let values = match self.kind {
            Kind::Side => vec![mode.equal(0.0).select(-argument.abs(), mode * argument)],
            Kind::Whole => vec![argument - mode, mode + 1.0 - argument],
        };
        values.into_iter().map(|value| Clearance { value, size: builder.expr(size) }).collect()
    }
}

/// Each switch's mode at a new point. `choose` gets its position and the mode that its argument has there.
pub(super) fn next_modes<'a>(
    builder: &'a Builder,
    switches: &[Switch<'a>],
    mut choose: impl FnMut(usize, Arrival<'a>) -> Expr<'a>,
) -> Vec<Expr<'a>> {
    let roots: Vec<Expr> = switches.iter().flat_map(|switch| [switch.argument, switch.mode]).collect();
    let copies = substitute(builder, &roots, |input, copies| {
        let position = input.checked_sub(switches[0].input)?;
        let argument = copies.of(switches[position].argument);
        Some(choose(position, Arrival { argument, mode: switches[position].mode_for(argument) }))
    });
    switches.iter().map(|switch| copies.of(switch.mode)).collect()
}

/// A switch at a new point, under the new modes of earlier ones.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub argument: Expr<'a>,
    pub mode: Expr<'a>,
}

/// One of the model's nodes under the modes.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub value: Expr<'a>,
    /// Whether it changes while the modes stay as they are.
    pub moves: bool,
    is_noisy: bool,
    /// Whether it is made from something that derivatives do not see, as the weights of a `logsumexp` are.
    pub is_detached: bool,
    /// Whether it takes a root, a logarithm or a power, and so may be undefined just past a switch.
    has_domain: bool,
}

/// A difference whose sign is a switch's mode, or minus that.
struct Side<'a> {
    position: usize,
    is_flipped: bool,
    mode: Expr<'a>,
}

pub(super) struct Locked<'a> {
    builder: &'a Builder,
    equations: &'a Equations,
    held: FxHashMap<Node, Held<'a>>,
    /// The nodes that depend on time or on a state, operands first.
    pub order: Vec<Node>,
    pub switches: Vec<Switch<'a>>,
    positions: FxHashMap<(Kind, Node), usize>,
}

impl<'a> Locked<'a> {
    /// Each of the `gaps`, which are among the roots, is a switch too.
    pub fn new(builder: &'a Builder, equations: &'a Equations, roots: &[Node], gaps: &[Node]) -> Self {
        let order = {
            let graph = builder.graph();
            let varies = |node| graph.dependence(node).includes(Dependence::TIME | Dependence::STATE);
            let is_detach = |node| matches!(graph.op(node), Op::Unary(Unary::Detach, _));
            let mut order = graph.reachable_where(roots, |node| varies(node) && !is_detach(node));
            order.retain(|&node| varies(node));
            order
        };
        let mut locked = Self {
            builder,
            equations,
            held: FxHashMap::default(),
            order: order.clone(),
            switches: Vec::new(),
            positions: FxHashMap::default(),
        };
        for node in order {
            let held = locked.hold(node);
            locked.held.insert(node, held);
        }
        for &gap in gaps {
            let gap = locked.get(gap);
            if gap.moves {
                locked.side(gap.value, builder.constant(0.0), gap.is_noisy);
            }
        }
        locked
    }

    pub fn get(&self, node: Node) -> Held<'a> {
        let constant = || Held {
            value: self.builder.expr(node),
            moves: false,
            is_noisy: false,
            is_detached: false,
            has_domain: false,
        };
        self.held.get(&node).copied().unwrap_or_else(constant)
    }

    /// A branch such as that of `where(x > 0, sqrt(x), 0)` has no value past its switch. There the model's own counts.
    pub fn defined_past_switches(&self, node: Node) -> Expr<'a> {
        let Held { value, has_domain, .. } = self.get(node);
        if has_domain { value.equal(value).select(value, self.builder.expr(node)) } else { value }
    }

    fn hold(&mut self, node: Node) -> Held<'a> {
        let own = self.builder.expr(node);
        let op = own.op();
        let any = |flag: fn(Held) -> bool| op.operands().any(|operand| flag(self.get(operand)));
        let mut held = Held {
            value: own,
            moves: any(|held| held.moves),
            is_noisy: any(|held| held.is_noisy),
            is_detached: any(|held| held.is_detached),
            has_domain: any(|held| held.has_domain),
        };
        match op {
            // That is the direction of time.
            Op::Input(Input::Step) => return held,
            Op::Input(input) => {
                let is_noisy = matches!(input, Input::State(k) if self.equations.states[k as usize].noise.is_some());
                return Held { moves: true, is_noisy, ..held };
            }
            Op::Unary(Unary::Detach, _) => return Held { moves: true, is_detached: true, ..held },
            // Without its name, a definition shows how large its terms are.
            Op::Named(_, inner) => return self.get(inner),
            Op::Unary(Unary::Sqrt | Unary::Log, _) | Op::Binary(Binary::Pow, ..) => held.has_domain = true,
            _ => {}
        }
        let op = op.map(|operand| self.get(operand).value.node());
        held.value = add_like(self.builder, node, op);
        if held.moves { self.hold_switch(op, held) } else { held }
    }

    /// `op` has its operands under the modes, and one of them moves.
    fn hold_switch(&mut self, op: Op, held: Held<'a>) -> Held<'a> {
        let builder = self.builder;
        let zero = builder.constant(0.0);
        let mut side = |a: Node, b: Node| self.side(builder.expr(a), builder.expr(b), held.is_noisy);
        let (position, value) = match op {
            // Equality holds only at an instant, unless nothing moves.
            Op::Binary(Binary::Equal | Binary::NotEqual, ..) => return Held { moves: false, ..held },
            Op::Unary(Unary::Abs, a) => {
                let sign = side(a, zero.node()).sign();
                return Held { value: sign.equal(0.0).select(held.value, sign * builder.expr(a)), ..held };
            }
            Op::Binary(extreme @ (Binary::Min | Binary::Max), a, b) => {
                let sign = side(a, b).sign();
                let lead = if extreme == Binary::Max { sign } else { -sign };
                let otherwise = lead.less(0.0).select(builder.expr(b), held.value);
                return Held { value: lead.greater(0.0).select(builder.expr(a), otherwise), ..held };
            }
            Op::Binary(comparison @ (Binary::Less | Binary::LessEqual), a, b) => {
                let side = side(a, b);
                (side.position, side.sign().binary(comparison, zero))
            }
            Op::Unary(Unary::Sign, a) => {
                let side = side(a, zero.node());
                (side.position, side.sign())
            }
            Op::Unary(Unary::Floor, a) => {
                let position = self.switch(Kind::Whole, builder.expr(a), held.is_noisy);
                (position, self.switches[position].mode)
            }
            _ => return held,
        };
        self.switches[position].is_jump = true;
        Held { value, moves: false, ..held }
    }

    /// The switch at `a = b`, which is the same however the difference is written.
    fn side(&mut self, mut a: Expr<'a>, mut b: Expr<'a>, is_noisy: bool) -> Side<'a> {
        let builder = self.builder;
        let mut is_flipped = false;
        loop {
            if a.as_constant() == Some(0.0) && b.as_constant() != Some(0.0) {
                std::mem::swap(&mut a, &mut b);
                is_flipped = !is_flipped;
            }
            match a.op() {
                _ if b.as_constant() != Some(0.0) => break,
                Op::Unary(Unary::Neg, inner) => {
                    a = builder.expr(inner);
                    is_flipped = !is_flipped;
                }
                Op::Binary(Binary::Sub, left, right) => {
                    a = builder.expr(left);
                    b = builder.expr(right);
                }
                _ => break,
            }
        }
        if b.as_constant() != Some(0.0) && a.node() > b.node() {
            std::mem::swap(&mut a, &mut b);
            is_flipped = !is_flipped;
        }
        let position = self.switch(Kind::Side, a - b, is_noisy);
        Side { position, is_flipped, mode: self.switches[position].mode }
    }

    fn switch(&mut self, kind: Kind, argument: Expr<'a>, is_noisy: bool) -> usize {
        *self.positions.entry((kind, argument.node())).or_insert_with(|| {
            let input = self.equations.states.len() + self.switches.len();
            let mode = self.builder.add(Op::Input(Input::State(input as u32)));
            self.switches.push(Switch { kind, argument, mode, input, is_jump: false, is_noisy });
            self.switches.len() - 1
        })
    }
}

impl<'a> Side<'a> {
    fn sign(&self) -> Expr<'a> {
        if self.is_flipped { -self.mode } else { self.mode }
    }
}
