//! The tests of the library, in one program so that they link once.

mod api;
mod conformance;
mod files;
mod methods;
mod statistics;
