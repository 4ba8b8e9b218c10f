//! The tests of the library, in one program so that they link once.

mod adaptive;
mod api;
mod check;
mod conformance;
mod densities;
mod device;
mod files;
mod golden;
mod langevin;
mod methods;
mod sizes;
mod statistics;
mod stochastic;
#[cfg(target_os = "linux")]
mod systems;
