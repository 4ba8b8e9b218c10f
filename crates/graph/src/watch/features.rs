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

pub(super) struct Feature<'a> {
    pub argument: Expr<'a>,
    /// How far that may move in one step.
    pub room: Expr<'a>,
}

/// Angles count where a switch or a feature depends on them, or else if `all_angles` do.
pub(super) fn find<'a>(builder: &'a Builder, locked: &Locked<'a>, all_angles: bool) -> Vec<Feature<'a>> {
    let mut features = Vec::new();
    for &node in &locked.order {
        features.extend(feature_of(builder, locked, node));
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

fn feature_of<'a>(builder: &'a Builder, locked: &Locked<'a>, node: Node) -> Option<Feature<'a>> {
    let moving = |node| Some(locked.get(node)).filter(|held| held.moves && !held.is_detached).map(|held| held.value);
    // The room grows with the distance from where the function acts, so a few dozen steps reach it from anywhere.
    let near_zero = |argument: Expr<'a>| Feature { argument, room: 4.0 + 0.5 * argument.abs() };
    let divisor = |node| {
        let sum = moving(bell(builder, locked, node)?)?;
        Some(Feature { argument: sum, room: sum.abs() })
    };
    match builder.expr(node).op() {
        Op::Unary(Unary::Exp | Unary::Tanh, argument) => moving(argument).map(near_zero),
        Op::Binary(Binary::Div, _, by) => divisor(by),
        Op::Binary(Binary::Pow, base, exponent) => match moving(exponent) {
            Some(exponent) if !locked.get(base).moves => Some(near_zero(exponent * locked.get(base).value.log())),
            _ if builder.expr(exponent).as_constant().is_some_and(|exponent| exponent < 0.0) => divisor(base),
            _ => None,
        },
        _ => None,
    }
}

/// The sum `c + u²` of which a divisor is a multiple or a power, if it is. Its reciprocal is a bell of any width.
fn bell(builder: &Builder, locked: &Locked, mut node: Node) -> Option<Node> {
    let is_fixed = |node| !locked.get(node).moves;
    let is_even_power = |node| {
        let op = builder.expr(core(builder, locked, node)).op();
        let is_even = |exponent| builder.expr(exponent).as_constant().is_none_or(|exponent| exponent % 2.0 == 0.0);
        matches!(op, Op::Binary(Binary::Mul, a, b) if a == b)
            || matches!(op, Op::Binary(Binary::Pow, _, b) if is_even(b))
    };
    loop {
        node = core(builder, locked, node);
        node = match builder.expr(node).op() {
            Op::Unary(Unary::Sqrt, inner) | Op::Binary(Binary::Pow, inner, _) => inner,
            Op::Binary(Binary::Mul, a, b) if a == b => a,
            Op::Binary(Binary::Add, a, b) => {
                return ((is_fixed(a) && is_even_power(b)) || (is_fixed(b) && is_even_power(a))).then_some(node);
            }
            _ => return None,
        };
    }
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
