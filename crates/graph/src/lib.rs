//! The equation language and the expression graph behind it.
//!
//! Text ([`parse`]) and Rust expression handles ([`Builder`]) both produce [`Equations`]: named roots in one [`Graph`].
//! This crate knows nothing about methods or machines.

mod builder;
mod calculus;
mod derivative;
mod equations;
mod error;
mod expr;
mod graph;
mod magnitude;
mod op;
mod order;
mod special;
mod text;

pub use builder::Builder;
pub use calculus::{BarrierNoise, Derived};
pub use equations::{Barrier, BarrierKind, Calculus, Equations, Observable, Parameter, STOP_TIME, Start, State};
pub use error::{ModelError, Span, closest, unknown_name_help};
pub use expr::{Differential, Expr, IntoExpr};
pub use graph::{Dependence, Graph, MAX_NODES, Node};
pub use op::{Binary, Input, Op, Unary};
pub use special::special_function;
pub use text::{MAX_NESTING, MAX_STATES, MAX_TEXT_BYTES, MAX_TOKENS, parse};
