//! The operations of the graph and what each one means on plain numbers.
//!
//! `apply` is the definition that every back end is tested against. It calls `libm` rather than the platform's
//! library, so hoisted values have the same bits on every machine.

/// A value's place in a [`Graph`](crate::Graph). Its operands have lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

impl Node {
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Counts from 0 in the order that nodes were added, so it can index a table of their values.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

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
    /// One of the path's states, in the order of their equations.
    State(u32),
    /// A random number that is fresh in each step.
    Noise(u32),
}

/// An operation on one number. A NaN gives a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-x`.
    Neg,
    /// `|x|`.
    Abs,
    /// -1 or 1, and a zero unchanged.
    Sign,
    /// The largest whole number that is not above `x`.
    Floor,
    /// The square root, which is NaN below zero.
    Sqrt,
    /// `e^x`.
    Exp,
    /// The natural logarithm.
    Log,
    /// The sine of an angle in radians.
    Sin,
    /// The cosine of an angle in radians.
    Cos,
    /// The tangent of an angle in radians.
    Tan,
    /// The hyperbolic tangent.
    Tanh,
    /// The identity, with derivative zero.
    Detach,
}

/// An operation on two numbers. A comparison is worth 1 or 0, and only `NotEqual` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// The smaller, or NaN if either is.
    Min,
    /// The larger, or NaN if either is.
    Max,
    /// `a^b`, with the special values of C's `pow`.
    Pow,
    /// The angle of the point `(b, a)`, from -π to π.
    Atan2,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
}

/// How a node's value is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an `f64`.
    Const(u64),
    /// A value that the caller supplies.
    Input(Input),
    /// A function of one earlier node.
    Unary(Unary, Node),
    /// A function of two earlier nodes.
    Binary(Binary, Node, Node),
    /// The second operand where the first is not zero, else the third.
    Select(Node, Node, Node),
    /// `a * b + c`, rounded once.
    MulAdd(Node, Node, Node),
    /// The identity, marking the definition with this number so that it can be overridden or differentiated against.
    Named(u32, Node),
}

impl Unary {
    /// The result on a plain number, with the same bits on every machine.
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
    /// The result on plain numbers, with the same bits on every machine.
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
    /// The nodes that it reads, in order and with any repeats.
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Node> {
        let operands = match self {
            Self::Const(_) | Self::Input(_) => [None; 3],
            Self::Unary(_, a) | Self::Named(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::MulAdd(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }

    /// Whether it is more than a number, an input or a name.
    pub(crate) fn computes(self) -> bool {
        !matches!(self, Self::Const(_) | Self::Input(_) | Self::Named(..))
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
