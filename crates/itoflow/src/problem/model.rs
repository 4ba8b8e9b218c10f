//! Equations that can be compiled, with the kernels compiled from them so far.

use std::any::Any;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, OnceLock};

use itoflow_graph::{Builder, Equations, MAX_TEXT_BYTES, Watcher};

use crate::base::lock;
use crate::{Error, Result};

/// A system of ODEs or SDEs. Clones share their compiled kernels, and so do runs that differ only in parameter
/// values, seed or step size.
#[derive(Clone)]
pub struct Model {
    shared: Arc<Shared>,
}

struct Shared {
    equations: Equations,
    hazards: OnceLock<Hazards>,
    /// Whatever the layers above have made from the equations.
    compiled: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// The worst that a fixed step could pass over, and that cutting it would find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hazards {
    None,
    SmoothFeatures,
    Switches,
}

impl Model {
    /// Reads the equation language.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(itoflow_graph::parse(text)?.into())
    }

    /// Reads a `.sde` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&crate::storage::read_text(path.as_ref(), MAX_TEXT_BYTES as u64)?)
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
    ///     let theta = m.define("theta", 0.7);
    ///     let x = m.state("x");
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

    /// In the order of their equations.
    pub fn state_names(&self) -> Vec<&str> {
        self.equations().states.iter().map(|state| state.name.as_str()).collect()
    }

    /// The definitions that are constant, and so can be set.
    pub fn parameter_names(&self) -> Vec<&str> {
        self.equations().parameters.iter().map(|parameter| parameter.name.as_str()).collect()
    }

    /// If a path can stop, the last is its stopping time.
    pub fn observable_names(&self) -> Vec<&str> {
        self.equations().observables.iter().map(|observable| observable.name.as_str()).collect()
    }

    /// Whether the equations have noise.
    pub fn is_stochastic(&self) -> bool {
        self.equations().is_stochastic()
    }

    /// How many times kernels have been compiled for this model.
    pub fn compilations(&self) -> usize {
        lock(&self.shared.compiled).len()
    }

    pub(crate) fn equations(&self) -> &Equations {
        &self.shared.equations
    }

    pub(crate) fn hazards(&self) -> Hazards {
        *self.shared.hazards.get_or_init(|| {
            let equations = self.equations();
            let drifts: Vec<_> = equations.states.iter().map(|state| state.drift).collect();
            match equations.watches(&equations.graph, &drifts, Watcher::Cut) {
                None => Hazards::None,
                Some(watches) if watches.margins.is_empty() => Hazards::SmoothFeatures,
                Some(_) => Hazards::Switches,
            }
        })
    }

    /// Something compiled earlier that `fits`, or else what `compile` makes now, which is then kept.
    pub(crate) fn cached<K: Any + Send + Sync>(
        &self,
        fits: impl Fn(&K) -> bool,
        compile: impl FnOnce() -> Result<K>,
    ) -> Result<Arc<K>> {
        let mut cache = lock(&self.shared.compiled);
        let found = cache.iter().find(|entry| entry.downcast_ref().is_some_and(&fits));
        if let Some(found) = found.and_then(|entry| entry.clone().downcast().ok()) {
            return Ok(found);
        }
        let made = Arc::new(compile()?);
        cache.push(made.clone());
        Ok(made)
    }
}

impl From<Equations> for Model {
    fn from(equations: Equations) -> Self {
        Self { shared: Arc::new(Shared { equations, hazards: OnceLock::new(), compiled: Mutex::default() }) }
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
