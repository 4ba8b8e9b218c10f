//! Finds the smooth functions that can be flat at every point that a step samples and still do something in between.
//!
//! Each does its work while its argument is in a known range. The argument itself is no thin feature, or else it is
//! made of ones that are watched. So it is enough to limit how far the argument moves in one step.

use rustc_hash::FxHashSet;

use super::switches::Locked;
use crate::expr::{Builder, Expr};
use crate::graph::Dependence;
use crate::op::{Binary, Node, Op, Unary};

/// From this exponent on, a power of a sine is a train of pulses.
const HIGH_POWER: f64 = 8.0;
/// From this exponent on, an inverse power falls off too fast to be felt from afar.
const SHORT_RANGE: f64 = 4.0;

pub(super) struct Feature<'a> {
    pub argument: Expr<'a>,
    /// How far that may move in one step.
    pub room: Expr<'a>,
}

/// Angles count where a switch or a feature depends on them, or else if `all_angles` do.
pub(super) fn find<'a>(builder: &'a Builder, locked: &Locked<'a>, all_angles: bool) -> Vec<Feature<'a>> {
    let mut features = Vec::new();
    // Many nodes may divide by one long sum.
    let mut seen_powers = FxHashSet::default();
    for &node in &locked.order {
        features.extend(exponential(builder, locked, node));
        if let Some(power) = inverse_power(builder, locked, node)
            && seen_powers.insert((power.base, power.exponent.to_bits()))
        {
            features.extend(bell_or_wall(builder, locked, power));
        }
    }
    let radian = builder.constant(1.0);
    let mut periodic: Vec<Node> = features.iter().map(|feature| feature.argument.node()).collect();
    periodic.extend(locked.switches.iter().map(|switch| switch.argument.node()));
    for &node in &locked.order {
        let held = locked.get(node);
        match held.value.op() {
            _ if !held.moves => {}
            Op::Unary(Unary::Sin | Unary::Cos, _) if all_angles => periodic.push(held.value.node()),
            Op::Binary(Binary::Pow, base, exponent) => {
                let exponent = builder.expr(exponent);
                if exponent.as_constant().is_none_or(|exponent| exponent >= HIGH_POWER) {
                    let room = (3.0 / exponent.abs().sqrt()).min(radian);
                    features.extend(angles(builder, &[base]).map(|argument| Feature { argument, room }));
                }
            }
            _ => {}
        }
    }
    features.extend(angles(builder, &periodic).map(|argument| Feature { argument, room: radian }));

    let mut seen = FxHashSet::default();
    features.retain(|feature| seen.insert((feature.argument.node(), feature.room.node())));
    features
}

/// The argument of a feature, unless it stands still or its rate is not known.
fn moving<'a>(locked: &Locked<'a>, node: Node) -> Option<Expr<'a>> {
    Some(locked.get(node)).filter(|held| held.moves && !held.is_detached).map(|held| held.value)
}

fn exponential<'a>(builder: &'a Builder, locked: &Locked<'a>, node: Node) -> Option<Feature<'a>> {
    let argument = match builder.expr(node).op() {
        Op::Unary(Unary::Exp | Unary::Tanh, argument) => moving(locked, argument)?,
        Op::Binary(Binary::Pow, base, exponent) if !locked.get(base).moves => {
            moving(locked, exponent)? * locked.get(base).value.log()
        }
        _ => return None,
    };
    // The room grows with the distance from where the function acts, so a few dozen steps reach it from anywhere.
    Some(Feature { argument, room: 4.0 + 0.5 * argument.abs() })
}

/// The negative power that a node takes or multiplies by, if any.
fn inverse_power(builder: &Builder, locked: &Locked, node: Node) -> Option<Power> {
    let power = match builder.expr(node).op() {
        Op::Binary(Binary::Div, _, by) => Power::of(builder, locked, by, -1.0),
        Op::Binary(Binary::Pow, ..) => Power::of(builder, locked, node, 1.0),
        Op::Binary(Binary::Mul, a, b) if a == b => Power::of(builder, locked, node, 1.0),
        _ => return None,
    };
    (power.exponent < 0.0).then_some(power)
}

/// An inverse power of `c + u²` is a bell of any width, and a high one of anything else is a wall.
fn bell_or_wall<'a>(builder: &'a Builder, locked: &Locked<'a>, power: Power) -> Option<Feature<'a>> {
    let argument = moving(locked, power.base)?;
    let room = match squares(builder, locked, power.base) {
        Some(Squares::AndConstant) => argument.abs(),
        Some(Squares::Only) if -2.0 * power.exponent >= SHORT_RANGE => argument.abs(),
        _ if -power.exponent >= SHORT_RANGE => 0.5 * argument.abs(),
        _ => return None,
    };
    Some(Feature { argument, room })
}

/// What something is a multiple of.
struct Power {
    base: Node,
    exponent: f64,
}

impl Power {
    /// Of a node to this power, with a base that is no power itself.
    fn of(builder: &Builder, locked: &Locked, mut node: Node, mut exponent: f64) -> Self {
        let is_fixed = |node| !locked.get(node).moves;
        loop {
            node = core(builder, locked, node);
            let (base, factor) = match builder.expr(node).op() {
                _ if is_fixed(node) => break,
                Op::Unary(Unary::Sqrt, inner) => (inner, 0.5),
                Op::Binary(Binary::Mul, a, b) if a == b => (a, 2.0),
                Op::Binary(Binary::Div, a, b) if is_fixed(a) => (b, -1.0),
                // A parameter may be as high as any.
                Op::Binary(Binary::Pow, a, b) if is_fixed(b) => {
                    (a, builder.expr(b).as_constant().unwrap_or(SHORT_RANGE))
                }
                _ => break,
            };
            node = base;
            exponent *= factor;
        }
        Self { base: node, exponent }
    }
}

/// The terms of a sum that nothing can make negative.
enum Squares {
    Only,
    AndConstant,
}

/// `None` unless a node is a sum of multiples of even powers, and perhaps of constants.
fn squares(builder: &Builder, locked: &Locked, node: Node) -> Option<Squares> {
    let is_even = |exponent| builder.expr(exponent).as_constant().is_none_or(|exponent| exponent % 2.0 == 0.0);
    let mut found = Squares::Only;
    let mut terms = vec![node];
    let mut seen = FxHashSet::default();
    while let Some(term) = terms.pop() {
        let term = core(builder, locked, term);
        match builder.expr(term).op() {
            _ if !seen.insert(term) => {}
            _ if !locked.get(term).moves => found = Squares::AndConstant,
            Op::Binary(Binary::Add, a, b) => terms.extend([a, b]),
            Op::Binary(Binary::Mul, a, b) if a == b => {}
            Op::Binary(Binary::Pow, _, exponent) if is_even(exponent) => {}
            _ => return None,
        }
    }
    Some(found)
}

/// A node without its name and its fixed factors.
fn core(builder: &Builder, locked: &Locked, mut node: Node) -> Node {
    let is_fixed = |node| !locked.get(node).moves;
    loop {
        node = match builder.expr(node).op() {
            _ if is_fixed(node) => return node,
            Op::Named(_, inner) => inner,
            Op::Binary(Binary::Mul | Binary::Div, a, b) if is_fixed(b) => a,
            Op::Binary(Binary::Mul, a, b) if is_fixed(a) => b,
            _ => return node,
        };
    }
}

/// The argument of each sine and cosine that these nodes need.
fn angles<'a>(builder: &'a Builder, roots: &[Node]) -> impl Iterator<Item = Expr<'a>> + use<'a> {
    let needed = builder.graph().reachable(roots);
    needed.into_iter().filter_map(|node| match builder.expr(node).op() {
        Op::Unary(Unary::Sin | Unary::Cos, angle) if builder.graph().dependence(angle) != Dependence::NONE => {
            Some(builder.expr(angle))
        }
        _ => None,
    })
}
