//! The tests of the library, in one program so that they link once.

mod adaptive;
mod api;
mod check;
mod common;
mod conformance;
mod densities;
mod device;
mod files;
mod golden;
mod langevin;
mod layers;
mod methods;
mod schemes;
mod sizes;
mod statistics;
mod stochastic;
mod switches;
#[cfg(target_os = "linux")]
mod systems;
