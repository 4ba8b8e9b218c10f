//! The graph crate's tests, as one program so that they link once.

mod conversion;
mod derivatives;
mod intervals;
mod language;
mod layers;
mod limits;
mod support;
