//! Runs a plan for its paths' values.

use ndarray::{Array3, Axis, concatenate};

use super::stability::{self, Instability};
use crate::ensemble::store::Paths;
use crate::execute::engine::Engine;
use crate::plan::Plan;
use crate::{Error, Field, Real, Result};

pub(super) struct Probe {
    /// The states and then the observables, of shape (times, rows, quantities).
    pub values: Array3<f64>,
    pub instability: Option<Instability>,
}

impl Probe {
    pub fn run<T: Real>(plan: Plan, field: Option<&dyn Field<T>>) -> Result<Self> {
        let mut paths = Paths::<T>::zeros(&plan, plan.rows() as usize)?;
        let instability = stability::run_checked(&Engine::new(plan, field)?, paths.store())?.instability;
        let values = concatenate(Axis(2), &[paths.states.view(), paths.observables.view()]);
        let values = values.map_err(|error| Error::Other(error.to_string()))?;
        Ok(Self { values: values.mapv(T::widen), instability })
    }
}
