//! The audit. Each seed's noise is drawn once and given to every field, method and step count, and three things are
//! measured apart: the solver's error, the model's error, and how the samples' distribution compares with exact ones.
//!
//! Imports run one way: `settings`, `distance`, `distribution`, `learning`, `reference`, `report`, `verdict`, `judge`, `run`.

mod distance;
mod distribution;
mod judge;
mod learning;
mod reference;
mod report;
mod run;
mod settings;
mod verdict;

pub use self::distribution::{DistributionTest, Features, Gaps, LEVEL};
pub use self::learning::{Distances, Learning};
pub use self::reference::Reference;
pub use self::report::{AuditReport, Control, Converged, Distribution, Exact, Moments, Row, Source, Verdict};
pub use self::settings::Audit;
