//! The operations of the graph and what each one means on plain numbers.
//!
//! `apply` is the definition that every back end is tested against. It calls `libm` rather than the platform's
//! library, so hoisted values have the same bits on every machine.

use crate::Node;

/// A value that comes from outside the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The time at which the step starts.
    Time,
    /// The time at which the step ends.
    NextTime,
    /// The signed length of the step.
    Step,
    /// A number that is fixed for the run.
    Parameter(u32),
    /// A number that is fixed for each path.
    PathParameter(u32),
    State(u32),
    /// A random number that is fresh in each step.
    Noise(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sign,
    Floor,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Tanh,
    /// The identity, with derivative zero.
    Detach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Pow,
    Atan2,
    Less,
    LessEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an `f64`.
    Const(u64),
    Input(Input),
    Unary(Unary, Node),
    Binary(Binary, Node, Node),
    /// The second operand where the first is not zero, else the third.
    Select(Node, Node, Node),
    /// `a * b + c`, rounded once.
    MulAdd(Node, Node, Node),
    /// The identity, marking the definition with this number so that it can be overridden or differentiated against.
    Named(u32, Node),
}

impl Unary {
    #[inline]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sign if x == 0.0 => x,
            Self::Sign => x.signum(),
            Self::Floor => x.floor(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => libm::exp(x),
            Self::Log => libm::log(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::Tan => libm::tan(x),
            Self::Tanh => libm::tanh(x),
            Self::Detach => x,
        }
    }

    /// How the language spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Abs => "abs",
            Self::Sign => "sign",
            Self::Floor => "floor",
            Self::Sqrt => "sqrt",
            Self::Exp => "exp",
            Self::Log => "log",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tan => "tan",
            Self::Tanh => "tanh",
            Self::Detach => "",
        }
    }
}

impl Binary {
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            // A NaN passes through, so that `max(sqrt(x), 0)` cannot hide a failure.
            Self::Min if a < b || a.is_nan() => a,
            Self::Max if a > b || a.is_nan() => a,
            Self::Min | Self::Max => b,
            Self::Pow => libm::pow(a, b),
            Self::Atan2 => libm::atan2(a, b),
            Self::Less => f64::from(a < b),
            Self::LessEqual => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
            Self::NotEqual => f64::from(a != b),
        }
    }

    /// How the language spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Min => "min",
            Self::Max => "max",
            Self::Pow => "^",
            Self::Atan2 => "atan2",
            Self::Less => "<",
            Self::LessEqual => "<=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
        }
    }
}

impl Op {
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Node> {
        let operands = match self {
            Self::Const(_) | Self::Input(_) => [None; 3],
            Self::Unary(_, a) | Self::Named(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::MulAdd(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }

    /// The same operation on other operands.
    pub fn map(self, mut f: impl FnMut(Node) -> Node) -> Self {
        match self {
            Self::Const(_) | Self::Input(_) => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Named(id, a) => Self::Named(id, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(a, b, c) => Self::Select(f(a), f(b), f(c)),
            Self::MulAdd(a, b, c) => Self::MulAdd(f(a), f(b), f(c)),
        }
    }

    /// The result, given the values of the operands and the inputs.
    #[inline(always)]
    pub fn apply(self, value: impl Fn(Node) -> f64, input: impl FnOnce(Input) -> f64) -> f64 {
        match self {
            Self::Const(bits) => f64::from_bits(bits),
            Self::Input(which) => input(which),
            Self::Unary(op, a) => op.apply(value(a)),
            Self::Binary(op, a, b) => op.apply(value(a), value(b)),
            Self::Select(condition, a, b) => value(if value(condition) != 0.0 { a } else { b }),
            Self::MulAdd(a, b, c) => value(a).mul_add(value(b), value(c)),
            Self::Named(_, a) => value(a),
        }
    }
}
