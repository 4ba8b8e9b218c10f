//! The tests of the back ends, in one program so that they link once.

mod common;
mod elementary;
mod random;
mod random_graphs;
