//! Handles to graph nodes, with the operators and functions of the language, and the builder that owns the nodes.

use std::cell::{Ref, RefCell, RefMut};
use std::ops::{Add, Div, Mul, Neg, Sub};

use rustc_hash::FxHashMap;

use crate::draft::Draft;
use crate::error::ModelError;
use crate::grad_calls::CallSet;
use crate::graph::Graph;
use crate::op::{Binary, Input, Node, Op, Unary};

/// The derivative of one value by each variable that it depends on.
pub(crate) type Gradient = FxHashMap<Node, Node>;

/// A model under construction. Mistakes are reported by [`Builder::finish`].
///
/// ```
/// let m = itoflow_graph::Builder::new();
/// let theta = m.define("theta", 0.7);
/// let x = m.state("x");
/// m.sde(x, -theta * x * m.dt() + 1.5 * m.brownian("dW"));
/// m.start(x, 2.0);
/// assert!(m.finish().unwrap().is_stochastic());
/// ```
#[derive(Default)]
pub struct Builder {
    graph: RefCell<Graph>,
    pub(crate) draft: RefCell<Draft>,
    /// Kept so that all derivatives of one expression share a backward pass.
    pub(crate) gradients: RefCell<FxHashMap<Node, Gradient>>,
}

impl Builder {
    /// A model with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// For adding nodes to a finished model's graph.
    pub(crate) fn extending(graph: Graph) -> Self {
        Self { graph: graph.into(), ..Self::default() }
    }

    pub(crate) fn into_graph(self) -> Graph {
        self.graph.into_inner()
    }

    /// A plain number. Unlike a parameter, a run cannot change it.
    pub fn constant(&self, value: f64) -> Expr<'_> {
        self.add(Op::Const(value.to_bits()))
    }

    /// The language's `t`.
    pub fn time(&self) -> Expr<'_> {
        self.add(Op::Input(Input::Time))
    }

    pub(crate) fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    pub(crate) fn graph_mut(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub(crate) fn expr(&self, node: Node) -> Expr<'_> {
        Expr { builder: self, node, grad_calls: None }
    }

    pub(crate) fn add(&self, op: Op) -> Expr<'_> {
        self.expr(self.graph_mut().add(op))
    }

    /// Keeps the first mistake for `finish` to report.
    pub(crate) fn reject(&self, message: impl Into<String>, help: &str) {
        self.draft.borrow_mut().first_error.get_or_insert_with(|| ModelError::new(message, help));
    }
}

/// A real-valued expression. Handles are `Copy`, and mix with `f64` in arithmetic.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    builder: &'a Builder,
    node: Node,
    /// The calls of `grad` by a parameter that this was made from.
    pub(crate) grad_calls: Option<CallSet>,
}

/// An [`Expr`] or a number.
pub trait IntoExpr<'a>: Copy {
    /// The value as a handle of `builder`. A handle of another builder is a mistake, which `builder` records.
    fn into_expr(self, builder: &'a Builder) -> Expr<'a>;
}

impl<'a> IntoExpr<'a> for Expr<'a> {
    fn into_expr(self, builder: &'a Builder) -> Expr<'a> {
        if std::ptr::eq(self.builder, builder) {
            return self;
        }
        builder.reject("an expression from another Builder was used", "make all of a model's handles from one Builder");
        builder.constant(f64::NAN)
    }
}

impl<'a> IntoExpr<'a> for f64 {
    fn into_expr(self, builder: &'a Builder) -> Expr<'a> {
        builder.constant(self)
    }
}

macro_rules! unary_functions {
    ($($name:ident $op:ident $doc:literal;)*) => {$(
        #[doc = $doc]
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

macro_rules! binary_functions {
    ($($name:ident $op:ident $doc:literal;)*) => {$(
        #[doc = $doc]
        pub fn $name(self, other: impl IntoExpr<'a>) -> Self {
            self.binary(Binary::$op, other)
        }
    )*};
}

impl<'a> Expr<'a> {
    /// Its place in the graph, which stays the same in the finished equations.
    pub fn node(self) -> Node {
        self.node
    }

    /// The builder that made this handle.
    pub fn builder(self) -> &'a Builder {
        self.builder
    }

    /// The value, if it is a plain number.
    pub fn as_constant(self) -> Option<f64> {
        self.builder.graph().as_constant(self.node)
    }

    pub(crate) fn op(self) -> Op {
        self.builder.graph().op(self.node)
    }

    /// Whether something can be differentiated by this.
    pub(crate) fn is_variable(self) -> bool {
        matches!(self.op(), Op::Input(_) | Op::Named(..))
    }

    /// The same value, with `calls` among those that it was made from.
    pub(crate) fn made_from(self, calls: Option<CallSet>) -> Self {
        if calls.is_none() {
            return self;
        }
        Self { grad_calls: self.builder.draft.borrow_mut().grad_calls.union(self.grad_calls, calls), ..self }
    }

    /// The result of `op`, which has this among its operands.
    pub(crate) fn then(self, op: Op) -> Self {
        Self { node: self.builder.graph_mut().add(op), ..self }
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.then(Op::Unary(op, self.node))
    }

    pub(crate) fn binary(self, op: Binary, other: impl IntoExpr<'a>) -> Self {
        let other = other.into_expr(self.builder);
        self.then(Op::Binary(op, self.node, other.node)).made_from(other.grad_calls)
    }

    unary_functions! {
        abs Abs "The absolute value. Its derivative at zero is zero.";
        sign Sign "-1, 0 or 1.";
        floor Floor "The largest whole number that is not above this.";
        sqrt Sqrt "The square root, which is NaN below zero.";
        exp Exp "e to this power.";
        log Log "The natural logarithm.";
        sin Sin "The sine of an angle in radians.";
        cos Cos "The cosine of an angle in radians.";
        tan Tan "The tangent of an angle in radians.";
        tanh Tanh "The hyperbolic tangent.";
    }

    binary_functions! {
        min Min "The smaller of the two, or NaN if either is.";
        max Max "The larger of the two, or NaN if either is.";
        pow Pow "This to the power `other`. A negative base needs a whole exponent.";
        atan2 Atan2 "The angle of the point `(other, self)`, from -π to π.";
        less Less "1 where `self < other`, else 0.";
        less_equal LessEqual "1 where `self <= other`, else 0.";
        equal Equal "1 where `self == other`, else 0.";
        not_equal NotEqual "1 where `self != other`, else 0.";
    }

    /// 1 where `self > other`, else 0.
    pub fn greater(self, other: impl IntoExpr<'a>) -> Self {
        other.into_expr(self.builder).less(self)
    }

    /// 1 where `self >= other`, else 0.
    pub fn greater_equal(self, other: impl IntoExpr<'a>) -> Self {
        other.into_expr(self.builder).less_equal(self)
    }

    /// The language's `where(self, then, otherwise)`.
    pub fn select(self, then: impl IntoExpr<'a>, otherwise: impl IntoExpr<'a>) -> Self {
        let then = then.into_expr(self.builder);
        let otherwise = otherwise.into_expr(self.builder);
        let chosen = self.then(Op::Select(self.node, then.node, otherwise.node));
        chosen.made_from(then.grad_calls).made_from(otherwise.grad_calls)
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<'a, R: IntoExpr<'a>> $op<R> for Expr<'a> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'a> $op<Expr<'a>> for f64 {
            type Output = Expr<'a>;
            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                other.builder.constant(self).binary(Binary::$op, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);
