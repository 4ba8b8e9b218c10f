//! All the programs of one recipe, and the limit on their size.

use std::sync::{Arc, OnceLock};

use itoflow_graph::{Derived, Equations, Graph, Node, Watcher};
use itoflow_kernel::{Distribution, Random, instruction_count};

use super::draws::Draws;
use super::layout::Layout;
use super::programs;
use super::recipe::{Motion, Recipe};
use super::start::{self, Spread};
use super::symbols::Symbols;
use super::task::Compiled;
use crate::method::Scheme;
use crate::{Error, Progress, Real, Result, require, require_memory};

/// The most instructions in a step. Compiling takes about 1.5 µs and 400 bytes for each.
pub const MAX_INSTRUCTIONS: u64 = 10_000_000;

/// Everything that is compiled for one recipe. Parameters, seeds and step sizes are inputs, so runs can share it.
pub(crate) struct Kernels<T: Real> {
    pub recipe: Recipe,
    pub layout: Arc<Layout>,
    pub derived: Derived,
    pub programs: Vec<Compiled<T>>,
    /// Of the random starts, in the start's graph.
    pub spreads: Vec<Spread>,
    normals: Option<Random<T>>,
    uniforms: Option<Random<T>>,
    /// All of it as CUDA C, once a GPU has wanted it.
    pub(super) source: OnceLock<String>,
}

impl<T: Real> Kernels<T> {
    pub fn new(equations: &Equations, scheme: &dyn Scheme, recipe: Recipe, progress: &Progress) -> Result<Self> {
        let derived =
            equations.derive_until(scheme.needs().calculus, || progress.check().is_err())?.ok_or(Error::Cancelled)?;
        check_size(step_instructions(equations, &derived.graph, &derived.drifts, scheme, recipe.motion), scheme)?;
        let watcher = match recipe.motion {
            Motion::Adaptive { .. } => Some(Watcher::Adaptive),
            Motion::Fixed { is_cut, .. } => is_cut.then_some(Watcher::Cut),
            Motion::ByField => None,
        };
        let watches = watcher.and_then(|watcher| equations.watches(&derived.graph, &derived.drifts, watcher));
        let layout = Arc::new(Layout::new(equations, scheme, &recipe, T::PRECISION, watches.as_ref()));
        let symbols = || Symbols::new(equations, &derived, watches.as_ref(), scheme, &recipe, &layout, T::PRECISION);

        let (start, spreads) = start::compile(&symbols())?;
        let mut programs = vec![start];
        for task in programs::tasks(equations, &recipe) {
            programs.push(programs::compile(task, &symbols())?);
        }
        let generator = |distribution| {
            let mut sets = programs.iter().map(|each| &each.draws).chain([&recipe.draws]).flat_map(Draws::sets);
            let is_needed = sets.any(|set| set.draw.distribution() == distribution);
            is_needed.then(|| Random::new(distribution, recipe.target.backend)).transpose()
        };
        let normals = generator(Distribution::Normal)?;
        let uniforms = generator(Distribution::Uniform)?;
        Ok(Self { recipe, layout, derived, programs, spreads, normals, uniforms, source: OnceLock::new() })
    }

    /// It exists if any program draws from it, or if the equations have noise.
    pub fn generator(&self, distribution: Distribution) -> Option<&Random<T>> {
        if distribution == Distribution::Normal { self.normals.as_ref() } else { self.uniforms.as_ref() }
    }
}

/// About how many instructions a step and its observables take, given the drifts in some calculus.
pub(crate) fn step_instructions(
    equations: &Equations,
    graph: &Graph,
    drifts: &[Node],
    scheme: &dyn Scheme,
    motion: Motion,
) -> u64 {
    let stages = match (motion, scheme.embedded()) {
        (Motion::ByField, _) => 0,
        (Motion::Adaptive { .. }, Some(embedded)) => embedded.evaluations_per_attempt(true),
        _ => scheme.evaluations_per_step(),
    };
    let noises = equations.states.iter().filter_map(|state| state.noise);
    let field: Vec<Node> = drifts.iter().copied().chain(noises).collect();
    let observables: Vec<Node> = equations.observables.iter().map(|observable| observable.value).collect();
    let combining = stages * (stages + 1) / 2 * equations.states.len() as u64;
    stages * instruction_count(graph, &field) + combining + instruction_count(graph, &observables)
}

fn check_size(count: u64, scheme: &dyn Scheme) -> Result<()> {
    let method = scheme.name();
    let help = "take fixed steps of a method with fewer stages, or write the system on arrays (opaque=True in Python)";
    require!(
        count <= MAX_INSTRUCTIONS,
        "a step of {method} would have about {count} instructions, past the limit of {MAX_INSTRUCTIONS}",
        "{help}"
    );
    require_memory(400.0 * count as f64, "compiling the model", help)
}
