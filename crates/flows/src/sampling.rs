//! Runs any sampler on a [`Flow`], through the engine.

use itoflow::{Error, Field, FieldResult, Method, Real, Report, Result, Simulation, arrays::FieldArrays};
use ndarray::{ArrayView2, ArrayViewMut2, s};

use crate::Flow;
use crate::diffusion::{Sampler, Scheme, Spacing};

/// A sampler that is no method of the engine's is given to it as a field whose one Euler step is the whole sampler.
/// So it gets the engine's blocks, threads, noise, statistics and files.
pub struct Sampling<'a> {
    flow: &'a Flow,
    sampler: Sampler,
}

impl Flow {
    /// The sampler that these choices describe, or `None` if they leave the flow to adaptive steps.
    pub fn choose_sampler(
        &self,
        method: Option<Scheme>,
        grid: Option<Spacing>,
        steps: Option<u64>,
        nfe: Option<u64>,
    ) -> Result<Option<Sampler>> {
        let is_adaptive = |scheme| matches!(scheme, Scheme::RungeKutta(method) if method.is_adaptive());
        if self.path().is_flow() && grid.is_none() && steps.or(nfe).is_none() && method.is_none_or(is_adaptive) {
            return Ok(None);
        }
        let method = method.or((self.path().is_flow() && steps.is_some()).then_some(Method::Rk4.into()));
        Sampler::choose(self.path(), method, grid, steps, nfe).map(Some)
    }

    /// Refuses a sampler that cannot run on this flow's path.
    pub fn sampling(&self, sampler: Sampler) -> Result<Sampling<'_>> {
        sampler.check(self.path()).map(|()| Sampling { flow: self, sampler })
    }
}

impl Sampling<'_> {
    /// The method and the steps, if the sampler is an ordinary fixed-step run.
    fn as_plain(&self) -> Option<(Method, u64)> {
        match (&self.sampler, self.sampler.steps(self.flow.path())) {
            (&Sampler::Stock { method: Scheme::RungeKutta(method), grid: Spacing::Uniform, .. }, (0, steps))
                if self.flow.path().is_flow() =>
            {
                Some((method, steps as u64))
            }
            _ => None,
        }
    }

    /// Whether it has states between the noise and the samples.
    pub fn has_trajectories(&self) -> bool {
        self.as_plain().is_some()
    }

    /// A run from noise to samples, to which paths, a start and outputs can be added.
    pub fn simulate<T: Real>(&self) -> Simulation<'_, T> {
        match self.as_plain() {
            Some((method, steps)) => self.flow.simulate().method(method).steps(steps),
            None => self.flow.model().simulate_as().to(1.0).driven_by(self).method(Method::Euler).steps(1),
        }
    }

    /// Makes a report of [`Self::simulate`] speak of the sampler.
    pub fn label(&self, mut report: Report) -> Report {
        (report.steps, report.nfe) = (self.sampler.steps(self.flow.path()).1 as f64, self.sampler.nfe() as f64);
        report.sampler = Some(self.sampler.to_string());
        report
    }

    fn jump<T: Real>(&self, x: ArrayView2<T>, z: Option<ArrayView2<T>>, mut out: ArrayViewMut2<T>) -> FieldResult {
        let (frame, x, width) = (self.flow.frame(), x.mapv(T::widen), x.ncols());
        let normals = |step: usize| {
            Ok(z.map(|z| z.slice(s![.., step * width..(step + 1) * width]).mapv(T::widen))
                .unwrap_or_default()
                .into_shared())
        };
        let samples = self.sampler.run(
            self.flow.path(),
            &FieldArrays::new(self.flow.network()),
            frame.to_standard(x.view()).into_shared(),
            &normals,
        );
        let samples = samples.map_err(|error| if let Error::Field(own) = error { own } else { error.into() })?;
        out.zip_mut_with(&(frame.to_data(samples.view()) - x), |out, &change| *out = T::narrow(change));
        Ok(())
    }
}

impl<T: Real> Field<T> for Sampling<'_> {
    fn dimension(&self) -> usize {
        self.flow.frame().shift.len()
    }

    fn noises(&self) -> usize {
        if self.sampler.is_stochastic() { self.flow.frame().shift.len() * self.sampler.nfe() as usize } else { 0 }
    }

    fn drift(&self, _: f64, x: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        if self.sampler.is_stochastic() { Ok(()) } else { self.jump(x, None, out) }
    }

    fn diffusion(&self, _: f64, x: ArrayView2<T>, z: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        self.jump(x, Some(z), out)
    }
}
