//! Schemes, each written once against a small algebra, and the controller that chooses adaptive steps for them.
//!
//! A [`Scheme`] computes with [`Value`]s. For compiled equations those build a graph, and for anything else they are
//! whole arrays. So one function serves every back end.

mod algebra;
mod amplification;
pub(crate) mod arrays;
pub(crate) mod controller;
pub(crate) mod lookout;
pub(crate) mod march;
mod runge_kutta;
mod scheme;
mod schemes;
mod tape;
pub(crate) mod walker;

pub(crate) use self::algebra::{Algebra, Id};
pub use self::algebra::{IntoValue, Term, Value};
pub(crate) use self::amplification::amplification;
pub use self::scheme::{Attempt, Clock, Embedded, Extent, Needs, Noise, NoiseStructure, Scheme, State, Trial};
pub use self::schemes::Method;
