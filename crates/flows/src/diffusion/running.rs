//! Turns a sampler into its scheme, and runs that on arrays of any library.

use itoflow::Result;
use itoflow::arrays::Arrays;
use itoflow::scheme;

use super::path::Path;
use super::sampler::{Sampler, Scheme};
use super::schemes::{Course, Ddim, DpmSolver, Fitted, OnBridge, UniPc};

impl Sampler {
    /// Refuses what [`Self::check`] does.
    pub(crate) fn course<'p>(&self, path: &'p Path) -> Result<Course<'p>> {
        Ok(Course { path, levels: self.levels(path)? })
    }

    /// On the sampler's own course, all of whose steps it must take.
    pub(crate) fn scheme<'p>(&self, course: Course<'p>) -> Box<dyn scheme::Scheme + Send + 'p> {
        match self {
            Self::Fitted { weights, .. } => Box::new(Fitted { course, weights: weights.clone() }),
            Self::Stock { method, .. } => match *method {
                Scheme::Ddim => Box::new(Ddim(course)),
                Scheme::DpmSolver => Box::new(DpmSolver { course, strength: 0.0 }),
                Scheme::Sde(strength) => Box::new(DpmSolver { course, strength }),
                Scheme::UniPc => Box::new(UniPc(course)),
                Scheme::RungeKutta(method) => {
                    Box::new(OnBridge { method, euler_steps: self.spare_calls(course.path), course })
                }
            },
        }
    }

    /// Samples from standard normal `noise`. The arrays' drift is the network, and `normals(step)` gives fresh noise.
    pub fn run<A: Arrays>(
        &self,
        path: &Path,
        arrays: &A,
        noise: A::Array,
        normals: &dyn Fn(usize) -> Result<A::Array>,
    ) -> Result<A::Array> {
        let course = self.course(path)?;
        let scheme = self.scheme(course.clone());
        let mut march = course.begin(scheme.as_ref(), arrays, noise)?;
        for step in 0..course.steps() {
            let normals = self.is_stochastic().then(|| normals(step)).transpose()?;
            march = march.step_to((step + 1) as f64, normals)?;
        }
        march.x()
    }
}
