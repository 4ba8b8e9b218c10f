//! The tests of the library, in one program so that they link once.

mod adaptive;
mod api;
mod check;
mod conformance;
mod coverage;
mod densities;
mod device;
mod errors;
mod files;
mod golden;
mod known;
mod langevin;
mod layers;
mod methods;
mod schemes;
mod sizes;
mod statistics;
mod stochastic;
#[cfg(target_os = "linux")]
mod systems;
