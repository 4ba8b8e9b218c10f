//! Equations that can be compiled, with the kernels compiled from them so far.

use std::any::Any;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use itoflow_graph::{Builder, Equations, MAX_TEXT_BYTES};

use crate::engine::KernelKey;
use crate::{Error, Real, Result, Simulation};

/// A system of ODEs or SDEs. Clones share their compiled kernels, and so do runs that differ only in parameter
/// values, seed or step size.
#[derive(Clone)]
pub struct Model {
    shared: Arc<Shared>,
}

struct Shared {
    equations: Equations,
    kernels: Mutex<Vec<(KernelKey, Arc<dyn Any + Send + Sync>)>>,
}

impl Model {
    /// Reads the equation language.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(itoflow_graph::parse(text)?.into())
    }

    /// Reads a `.sde` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&crate::files::read_text(path.as_ref(), MAX_TEXT_BYTES as u64)?)
    }

    /// Either, as users give it: the name of a file, or the equations themselves.
    pub fn resolve(model: &str) -> Result<Self> {
        let looks_like_a_name = !model.is_empty() && (model.ends_with(".sde") || !model.contains(['=', '\'', '~']));
        if looks_like_a_name || Path::new(model).exists() { Self::read(model) } else { Self::parse(model) }
    }

    /// Builds a model from expression handles.
    ///
    /// ```
    /// let model = itoflow::Model::build(|m| {
    ///     let (theta, x) = (m.define("theta", 0.7), m.state("x"));
    ///     m.sde(x, -theta * x * m.dt() + 1.5 * m.brownian("dW"));
    ///     m.start(x, 2.0);
    /// })?;
    /// # Ok::<(), itoflow::Error>(())
    /// ```
    pub fn build(write: impl FnOnce(&Builder)) -> Result<Self> {
        let builder = Builder::new();
        write(&builder);
        Ok(builder.finish()?.into())
    }

    /// Starts to describe a run in f64.
    pub fn simulate<'a>(&self) -> Simulation<'a, f64> {
        self.simulate_as()
    }

    /// Starts to describe a run in `f32` or `f64`.
    pub fn simulate_as<'a, T: Real>(&self) -> Simulation<'a, T> {
        Simulation::of_model(self.clone())
    }

    pub fn state_names(&self) -> Vec<&str> {
        self.equations().states.iter().map(|state| state.name.as_str()).collect()
    }

    pub fn parameter_names(&self) -> Vec<&str> {
        self.equations().parameters.iter().map(|parameter| parameter.name.as_str()).collect()
    }

    pub fn observable_names(&self) -> Vec<&str> {
        self.equations().observables.iter().map(|observable| observable.name.as_str()).collect()
    }

    /// Whether the equations have noise.
    pub fn is_stochastic(&self) -> bool {
        self.equations().is_stochastic()
    }

    /// How many times kernels have been compiled for this model.
    pub fn compilations(&self) -> usize {
        self.shared.kernels.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    pub(crate) fn equations(&self) -> &Equations {
        &self.shared.equations
    }

    pub(crate) fn kernels<K: Any + Send + Sync>(
        &self,
        key: &KernelKey,
        compile: impl FnOnce() -> Result<K>,
    ) -> Result<Arc<K>> {
        let mut cache = self.shared.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) =
            cache.iter().filter(|entry| entry.0 == *key).find_map(|entry| entry.1.clone().downcast().ok())
        {
            return Ok(found);
        }
        let kernels = Arc::new(compile()?);
        cache.push((key.clone(), kernels.clone()));
        Ok(kernels)
    }
}

impl From<Equations> for Model {
    fn from(equations: Equations) -> Self {
        Self { shared: Arc::new(Shared { equations, kernels: Mutex::default() }) }
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model")
            .field("states", &self.state_names())
            .field("parameters", &self.parameter_names())
            .finish()
    }
}
