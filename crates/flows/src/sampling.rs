//! Runs any sampler on a [`Flow`], through the engine.

use itoflow::{Method, Real, Result, Simulation};

use crate::Flow;
use crate::diffusion::{Sampler, Scheme, Spacing};
use crate::framed::{FramedScheme, NetworkOutput};

/// A sampler on a flow, which gets the engine's blocks, threads, noise, statistics and files.
pub struct Sampling<'a> {
    flow: &'a Flow,
    sampler: Sampler,
    scheme: FramedScheme<'a>,
    field: NetworkOutput<'a>,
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
        let scheme = FramedScheme::new(self, &sampler)?;
        let field = NetworkOutput { network: self.network(), is_stochastic: sampler.is_stochastic() };
        Ok(Sampling { flow: self, sampler, scheme, field })
    }
}

impl Sampling<'_> {
    /// The method, if the sampler is an ordinary fixed-step run, which may be compiled.
    fn plain_method(&self) -> Option<Method> {
        let path = self.flow.path();
        let Sampler::Stock { method: Scheme::RungeKutta(method), grid: Spacing::Uniform, .. } = self.sampler else {
            return None;
        };
        (path.is_flow() && self.sampler.spare_calls(path) == 0).then_some(method)
    }

    /// Whether the run's times between 0 and 1 are the flow's own. If not, they only count the sampler's steps.
    pub fn has_trajectories(&self) -> bool {
        self.plain_method().is_some()
    }

    /// A run from noise to samples, to which paths, a start and outputs can be added. The sampler has fixed its steps
    /// and its method.
    pub fn simulate<T: Real>(&self) -> Simulation<'_, T> {
        let run = match self.plain_method() {
            Some(method) => self.flow.simulate().method(method),
            None => self.flow.model().simulate_as().to(1.0).driven_by(&self.field).scheme(&self.scheme),
        };
        run.steps(self.sampler.steps(self.flow.path()) as u64)
    }
}
