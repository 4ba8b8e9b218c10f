//! The equation language and the expression graph behind it.
//!
//! Text ([`parse`]) and Rust expression handles ([`Builder`]) both produce [`Equations`]: named roots in one [`Graph`].
//! This crate knows nothing about methods or machines.

// Each group of modules uses only the groups above it.

mod error;
mod limits;
mod name;
mod order;

mod graph;
mod magnitude;
mod op;

mod evaluator;
mod interval;

mod draft;
mod equations;
mod grad_calls;

mod differential;
mod expr;
mod reductions;
mod special;

mod budget;
mod builder;
mod calculus;
mod derivative;

mod text;
mod watch;

pub use calculus::{BarrierNoise, Derived};
pub use derivative::{JacobianEntry, Seed};
pub use differential::Differential;
pub use equations::{Barrier, BarrierKind, Calculus, Equations, Observable, Parameter, STOP_TIME, Start, State};
pub use error::{ModelError, Span, closest, unknown_name_help};
pub use evaluator::{Evaluator, Value};
pub use expr::{Builder, Expr, IntoExpr};
pub use graph::{Dependence, Graph};
pub use interval::Interval;
pub use limits::{MAX_NESTING, MAX_NODES, MAX_STATES, MAX_TEXT_BYTES, MAX_TOKENS};
pub use op::{Binary, Input, Node, Op, Unary};
pub use special::special_function;
pub use text::parse;
pub use watch::{Margin, Watcher, Watches};
