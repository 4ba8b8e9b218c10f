//! Runs a plan for its paths' values.

use std::ops::Range;

use ndarray::{Array3, Axis, concatenate};

use super::error::Repeater;
use super::stability::{self, Instability};
use crate::base::statistics::Sketches;
use crate::base::threads;
use crate::ensemble::store::Paths;
use crate::ensemble::{Ensemble, in_pool};
use crate::execute::engine::Engine;
use crate::plan::Plan;
use crate::{Error, Field, Precision, Real, Result};

pub(super) struct Probe {
    /// The states and then the observables, of shape (times, rows, quantities).
    pub values: Array3<f64>,
    pub instability: Option<Instability>,
}

impl Probe {
    pub fn run<T: Real>(plan: Plan, field: Option<&dyn Field<T>>) -> Result<Self> {
        let mut paths = Paths::<T>::zeros(&plan, plan.rows() as usize)?;
        let instability = stability::run_checked(&Engine::new(plan, field)?, paths.store())?.instability;
        Ok(Self { values: side_by_side(&paths)?, instability })
    }
}

fn side_by_side<T: Real>(paths: &Paths<T>) -> Result<Array3<f64>> {
    let values = concatenate(Axis(2), &[paths.states.view(), paths.observables.view()]);
    Ok(values.map_err(|error| Error::Other(error.to_string()))?.mapv(T::widen))
}

/// Runs some rows of a plan, in the plan's own precision.
#[derive(Clone, Copy)]
pub(crate) struct Engines<'a, T: Real> {
    pub field: Option<&'a dyn Field<T>>,
}

impl<T: Real> Engines<'_, T> {
    fn run(self, plan: &Plan, rows: Range<u64>) -> Result<Array3<f64>> {
        if plan.precision == Precision::F64 && T::PRECISION != Precision::F64 {
            return Engines::<f64> { field: None }.run(plan, rows);
        }
        let engine = Engine::new(plan.clone(), self.field)?;
        let mut paths = Paths::<T>::zeros(plan, (rows.end - rows.start) as usize)?;
        Ensemble::new(&engine, &[]).branch(rows, paths.store(), &Sketches::new(0))?;
        side_by_side(&paths)
    }
}

/// Starts a stage of the progress for some rows of some plans.
fn begin(plans: &[&Plan], rows: &Range<u64>) {
    let steps: u64 = plans.iter().map(|plan| plan.timeline.steps()).sum();
    plans[0].progress().begin(steps.saturating_mul(rows.end - rows.start));
}

impl<T: Real> Repeater for Engines<'_, T> {
    fn values(&mut self, plan: &Plan, rows: Range<u64>) -> Result<Array3<f64>> {
        begin(&[plan], &rows);
        in_pool(plan, || self.run(plan, rows))
    }

    /// A few long paths are one block, so the two plans are all that there is to share among threads.
    fn pair(&mut self, plans: [&Plan; 2], rows: Range<u64>) -> Result<[Array3<f64>; 2]> {
        begin(&plans, &rows);
        let [first, second] = plans.map(|plan| || self.run(plan, rows.clone()));
        threads::install(plans[0].machine.threads, || {
            let (first, second) = rayon::join(first, second);
            Ok([first?, second?])
        })
    }
}
