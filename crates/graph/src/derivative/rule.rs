//! The chain rule for one operation, which is the same forwards and backwards.
//!
//! Multiplying by a zero rate would let the infinity or NaN of an untaken branch through. So each rate carries a
//! guard, the condition under which it counts, and is replaced by zero wherever that fails.

use crate::expr::{Builder, Expr};
use crate::op::{Binary, Node, Op, Unary};

/// How fast a node moves (forwards), or how much it moves the result (backwards).
#[derive(Clone, Copy)]
pub(crate) struct Rate<'a> {
    value: Expr<'a>,
    /// 1 where the value counts and 0 where it does not. `None` is everywhere.
    guard: Option<Expr<'a>>,
}

impl<'a> Rate<'a> {
    /// A rate that passes nothing on where it is zero, even through an infinite slope such as that of `sqrt` at zero.
    pub fn new(value: Expr<'a>) -> Self {
        Self { value, guard: value.as_constant().is_none().then(|| value.not_equal(0.0)) }
    }

    /// The rate as a plain value.
    pub fn masked(self) -> Expr<'a> {
        self.guard.map_or(self.value, |guard| guard.select(self.value, 0.0))
    }

    pub fn plus(self, other: Self) -> Self {
        if self.guard.map(Expr::node) == other.guard.map(Expr::node) {
            return Self { value: self.value + other.value, ..self };
        }
        Self { value: self.masked() + other.masked(), guard: self.guard.zip(other.guard).map(|(a, b)| a.max(b)) }
    }

    /// `sum` plus this, where a missing sum is zero.
    pub fn added_to(self, sum: Option<Self>) -> Self {
        sum.map_or(self, |sum| sum.plus(self))
    }

    pub fn times(self, other: Self) -> Self {
        let product = Self { value: self.value * other.value, ..self };
        other.guard.map_or(product, |guard| product.only_where(guard))
    }

    fn only_where(self, condition: Expr<'a>) -> Self {
        Self { guard: Some(self.guard.map_or(condition, |guard| guard * condition)), ..self }
    }
}

/// One operation, ready to be differentiated.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    result: Expr<'a>,
    pub op: Op,
}

/// What passes between an operation and one of its operands.
pub(crate) struct Share<'a> {
    pub operand: Node,
    pub rate: Rate<'a>,
}

impl<'a> Link<'a> {
    /// From now on, new nodes point to the place in the text that `node` came from.
    pub fn enter(builder: &'a Builder, node: Node) -> Self {
        let origin = builder.graph().origin(node);
        builder.graph_mut().set_origin(origin);
        let result = builder.expr(node);
        Self { result, op: result.op() }
    }

    /// `rate` times the slope by each operand that has one.
    pub fn shares(self, rate: Rate<'a>) -> Vec<Share<'a>> {
        let share = |(position, operand)| Some(Share { operand, rate: self.share(position, rate)? });
        self.op.operands().enumerate().filter_map(share).collect()
    }

    /// Whether the slope by the operand at `position` is 1.
    pub fn passes_unchanged(self, position: usize) -> bool {
        matches!(
            (self.op, position),
            (Op::Named(..) | Op::Binary(Binary::Add, ..), _) | (Op::Binary(Binary::Sub, ..), 0) | (Op::MulAdd(..), 2)
        )
    }

    /// `rate` times the slope by the operand at `position`, or `None` if that slope is always zero.
    pub fn share(self, position: usize, rate: Rate<'a>) -> Option<Rate<'a>> {
        let expr = |node| self.result.builder().expr(node);
        let branch = |condition: Expr<'a>, is_first: bool| {
            Some(rate.only_where(if is_first { condition } else { condition.equal(0.0) }))
        };
        let is_first = position == 0;
        let value = match self.op {
            Op::Const(_) | Op::Input(_) => return None,
            Op::Named(..) => rate.value,
            Op::Select(..) if is_first => return None,
            Op::Select(condition, ..) => return branch(expr(condition).not_equal(0.0), position == 1),
            Op::Binary(Binary::Min, a, b) => return branch(expr(a).less(expr(b)), is_first),
            Op::Binary(Binary::Max, a, b) => return branch(expr(a).greater(expr(b)), is_first),
            Op::Binary(Binary::Mul, a, b) if a == b => is_first.then(|| 2.0 * rate.value * expr(a))?,
            Op::Binary(op, a, b) if is_first => self.by_left(op, expr(a), expr(b), rate.value)?,
            Op::Binary(op, a, b) => self.by_right(op, expr(a), expr(b), rate.value)?,
            Op::Unary(op, a) => self.by_argument(op, expr(a), rate.value)?,
            Op::MulAdd(a, b, _) => match position {
                0 => rate.value * expr(b),
                1 => rate.value * expr(a),
                _ => rate.value,
            },
        };
        Some(Rate { value, ..rate })
    }

    /// `d` times the slope of `op(x)`.
    fn by_argument(self, op: Unary, x: Expr<'a>, d: Expr<'a>) -> Option<Expr<'a>> {
        let result = self.result;
        Some(match op {
            Unary::Sign | Unary::Floor | Unary::Detach => return None,
            Unary::Neg => -d,
            Unary::Abs => d * x.sign(),
            Unary::Sqrt => 0.5 * d / result,
            Unary::Exp => d * result,
            Unary::Log => d / x,
            Unary::Sin => d * x.cos(),
            Unary::Cos => -d * x.sin(),
            Unary::Tan => d * (1.0 + result * result),
            Unary::Tanh => d * (1.0 - result * result),
        })
    }

    /// `d` times the slope of `op(x, y)` by `x`.
    fn by_left(self, op: Binary, x: Expr<'a>, y: Expr<'a>, d: Expr<'a>) -> Option<Expr<'a>> {
        Some(match op {
            Binary::Add | Binary::Sub => d,
            Binary::Mul => d * y,
            Binary::Div => d / y,
            Binary::Pow => y.equal(0.0).select(0.0, d * y * x.pow(y - 1.0)),
            Binary::Atan2 => d / (x * x + y * y) * y,
            Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => return None,
            Binary::Min | Binary::Max => unreachable!("{op:?} is a branch"),
        })
    }

    /// `d` times the slope of `op(x, y)` by `y`.
    fn by_right(self, op: Binary, x: Expr<'a>, y: Expr<'a>, d: Expr<'a>) -> Option<Expr<'a>> {
        let result = self.result;
        Some(match op {
            Binary::Add => d,
            Binary::Sub => -d,
            Binary::Mul => d * x,
            Binary::Div => -(d / y) * result,
            Binary::Pow => result.equal(0.0).select(0.0, d * result * x.log()),
            Binary::Atan2 => -(d / (x * x + y * y)) * x,
            Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => return None,
            Binary::Min | Binary::Max => unreachable!("{op:?} is a branch"),
        })
    }
}
