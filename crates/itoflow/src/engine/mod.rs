//! Moves a [`Block`] of paths through time, by a compiled kernel or by calling a field.

mod barriers;
mod block;
mod device;
mod diagnosis;
mod fixed;
mod graphs;
mod lanes;
mod noise;
mod opaque;
mod symbols;
mod trace;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use itoflow_graph::{Derived, Node};
use itoflow_kernel::{Call, Distribution, Program, Random, Row, Streams, TILE, Target, Tick};

use self::barriers::WIDTH_ROW;
pub(crate) use self::block::Block;
pub(crate) use self::device::DeviceBlock;
use self::graphs::{Layout, StartProgram};
pub(crate) use self::noise::Draws;
pub use self::opaque::FieldArrays;
use self::symbols::Symbols;
pub(crate) use self::trace::Trace;
use self::trace::Tracer;
use crate::plan::{Binding, Plan};
use crate::{Error, Method, Real, Result, Stream, require, require_memory};

/// All that a model's kernels depend on, besides the float type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KernelKey {
    target: Target,
    bindings: Vec<Binding>,
    given_states: Vec<bool>,
    method: Method,
    /// If not, a field does the stepping.
    is_compiled: bool,
    /// For adaptive steps, whether they keep their dense output.
    adaptive: Option<bool>,
    has_uniform_step: bool,
    is_traced: bool,
    draws: Draws,
}

struct Kernels<T: Real> {
    layout: Layout,
    derived: Derived,
    /// All of it as CUDA C, once a GPU has wanted it.
    source: OnceLock<String>,
    start: StartProgram<T>,
    /// With the nodes that hold what a step tried.
    step: Option<(Program<T>, Vec<Node>)>,
    /// For an ODE that can stop.
    locate: Option<[Program<T>; 2]>,
    /// For adaptive steps.
    interpolate: Option<Program<T>>,
    observe: Option<Program<T>>,
    tracer: Option<Tracer<T>>,
    normals: Option<Random<T>>,
    uniforms: Option<Random<T>>,
}

impl<T: Real> Kernels<T> {
    fn new(plan: &Plan<T>, key: &KernelKey) -> Result<Self> {
        let equations = plan.model.equations();
        let (derived, layout) =
            (equations.derive(key.method.calculus())?, Layout::new(plan.states(), equations.can_stop(), key));
        check_size(plan, &derived)?;
        let symbols = || Symbols::new(equations, &derived, key);
        let start = graphs::start(&symbols(), layout)?;
        let generator =
            |needed: bool, distribution| needed.then(|| Random::new(distribution, key.target.backend)).transpose();
        let step = key.is_compiled.then(|| graphs::step(&symbols(), layout)).transpose()?;
        Ok(Self {
            tracer: step
                .as_ref()
                .filter(|_| key.is_traced)
                .map(|step| Tracer::new(&step.0, &symbols(), layout))
                .transpose()?,
            step,
            locate: (layout.can_stop() && key.draws.noises == 0)
                .then(|| graphs::locate(&symbols(), layout))
                .transpose()?,
            interpolate: (key.is_compiled && key.adaptive.is_some())
                .then(|| graphs::interpolate(&symbols(), layout))
                .transpose()?,
            observe: (!equations.observables.is_empty()).then(|| graphs::observe(&symbols(), layout)).transpose()?,
            normals: generator(key.draws.noises > 0 || start.normals > 0, Distribution::Normal)?,
            uniforms: generator(start.uniforms > 0, Distribution::Uniform)?,
            start,
            layout,
            derived,
            source: OnceLock::new(),
        })
    }
}

/// The most instructions in a step. Compiling takes about 1.5 µs and 400 bytes for each.
pub const MAX_INSTRUCTIONS: u64 = 10_000_000;

fn check_size<T: Real>(plan: &Plan<T>, derived: &Derived) -> Result<()> {
    let (method, count) = (plan.method, plan.instructions(&derived.graph, &derived.drifts));
    let help = "take fixed steps of a method with fewer stages, or write the system on arrays (opaque=True in Python)";
    require!(
        count <= MAX_INSTRUCTIONS,
        "a step of {method} would have about {count} instructions, past the limit of {MAX_INSTRUCTIONS}",
        "{help}"
    );
    require_memory(400.0 * count as f64, "compiling the model", help)
}

/// A model's kernels, with the constants of one run.
pub(crate) struct Engine<T: Real> {
    kernels: Arc<Kernels<T>>,
    parameters: Vec<f64>,
    start_constants: Vec<T>,
    step_constants: Vec<T>,
    locate_constants: [Vec<T>; 2],
    interpolate_constants: Vec<T>,
    observe_constants: Vec<T>,
    trace_constants: Vec<T>,
}

fn beyond_a_wall(path: u64) -> Error {
    Error::input(format!("path {path} starts on the wrong side of a wall"), "start on the side that `reflect` allows")
}

fn instant(time: f64) -> Tick {
    Tick { time, step: 0.0, next_time: time }
}

impl<T: Real> Engine<T> {
    pub fn new(plan: &Plan<T>) -> Result<Self> {
        let key = KernelKey {
            target: Target::new(plan.backend, plan.rows()),
            bindings: plan.bindings.clone(),
            given_states: plan.given_states(),
            method: plan.method,
            is_compiled: plan.field.is_none(),
            adaptive: plan.adaptive.map(|adaptive| adaptive.is_dense),
            has_uniform_step: plan.grid.uniform_step().is_some() && plan.adaptive.is_none(),
            is_traced: plan.traced_stride().is_some(),
            draws: plan.draws,
        };
        let kernels = plan.model.kernels(&key, || Kernels::new(plan, &key))?;
        let (step, tolerance) = (plan.grid.uniform_step(), plan.adaptive.map(|adaptive| adaptive.tolerance));
        // In the order of `Setting`.
        let settings =
            [step.unwrap_or(0.0), plan.grid.time(0), plan.grid.time(plan.grid.steps()), tolerance.unwrap_or(0.0)];
        let parameters = [&plan.parameters[..], &settings].concat();
        kernels.start.check_spreads(plan, &parameters)?;
        let constants =
            |program: Option<&Program<T>>| program.map_or(Ok(Vec::new()), |program| program.constants(&parameters));
        Ok(Self {
            start_constants: constants(Some(&kernels.start.program))?,
            step_constants: constants(kernels.step.as_ref().map(|step| &step.0))?,
            locate_constants: [
                constants(kernels.locate.as_ref().map(|both| &both[0]))?,
                constants(kernels.locate.as_ref().map(|both| &both[1]))?,
            ],
            interpolate_constants: constants(kernels.interpolate.as_ref())?,
            observe_constants: constants(kernels.observe.as_ref())?,
            trace_constants: constants(kernels.tracer.as_ref().map(|tracer| &tracer.observe))?,
            kernels,
            parameters,
        })
    }

    pub fn derived(&self) -> &Derived {
        &self.kernels.derived
    }

    /// Puts these rows of the plan into `block`, at their start.
    pub fn start(&self, plan: &Plan<T>, block: &mut Block<T>, rows: Range<u64>) -> Result<()> {
        block.load(plan, self.kernels.layout, rows);
        let StartProgram { program, normals, uniforms, .. } = &self.kernels.start;
        program.per_step(&self.parameters, &[instant(plan.grid.time(0))], &mut block.instant_table);
        block.draws.resize(normals + uniforms, Default::default());
        let mut is_outside = [Row::default()];
        let has_walls = !program.outputs().is_empty();
        for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
            let (normal_rows, uniform_rows) = block.draws.split_at_mut(*normals);
            for (random, stream, rows) in [
                (&self.kernels.normals, Stream::START_NORMALS, normal_rows),
                (&self.kernels.uniforms, Stream::START_UNIFORMS, uniform_rows),
            ] {
                if let Some(random) = random.as_ref().filter(|_| !rows.is_empty()) {
                    random.fill(&Streams::new(plan.seed, stream.0, paths), 0, rows, &mut block.workspace);
                }
            }
            let call = Call {
                lanes: paths.len(),
                outputs: &mut is_outside,
                constants: &self.start_constants,
                per_step: &block.instant_table,
                columns: &tile.parameters,
                states: &mut tile.values,
                stream: &block.draws,
                iterations: 1,
            };
            program.run(call, &mut block.workspace)?;
            if has_walls && let Some((path, _)) = paths.iter().zip(is_outside[0].iter()).find(|lane| !lane.1.is_zero())
            {
                return Err(beyond_a_wall(*path));
            }
        }
        Ok(())
    }

    /// Takes steps until `until` of them have been taken in all.
    pub fn advance(&self, plan: &Plan<T>, block: &mut Block<T>, until: u64) -> Result<()> {
        match (&self.kernels.step, plan.field) {
            _ if until == block.step => Ok(()),
            (Some((program, _)), _) if plan.adaptive.is_some() => {
                self.walk(program, plan, block, plan.elapsed(until))?;
                self.locate_crossings(block)?;
                let mut interpolate = self.kernels.interpolate.iter();
                interpolate.try_for_each(|program| {
                    self.run_at(program, &self.interpolate_constants, block, plan.elapsed(until))
                })?;
                block.count_steps(plan, until)
            }
            (Some((program, _)), _) => {
                self.advance_compiled(program, plan, block, until, &mut [])?;
                self.locate_crossings(block)
            }
            (None, field) => {
                field.map_or(Ok(()), |field| opaque::advance(field, self.kernels.normals.as_ref(), plan, block, until))
            }
        }
    }

    fn locate_crossings(&self, block: &mut Block<T>) -> Result<()> {
        let Some(programs) = &self.kernels.locate else { return Ok(()) };
        for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
            if tile.values[block.layout.states + WIDTH_ROW][..paths.len()].iter().any(|width| !width.is_zero()) {
                for ((program, constants), iterations) in
                    programs.iter().zip(&self.locate_constants).zip([T::PRECISION.bisections(), 1])
                {
                    let call = Call {
                        iterations,
                        lanes: paths.len(),
                        constants,
                        columns: &tile.parameters,
                        states: &mut tile.values,
                        ..Call::default()
                    };
                    program.run(call, &mut block.workspace)?;
                }
            }
        }
        Ok(())
    }

    /// Brings the block's observables up to date with its states.
    pub fn observe(&self, block: &mut Block<T>, time: f64) -> Result<()> {
        self.kernels.observe.iter().try_for_each(|program| self.run_at(program, &self.observe_constants, block, time))
    }

    /// Runs a program once on each tile. Its outputs are the observables.
    fn run_at(&self, program: &Program<T>, constants: &[T], block: &mut Block<T>, time: f64) -> Result<()> {
        program.per_step(&self.parameters, &[instant(time)], &mut block.instant_table);
        for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
            let ((states, outputs), per_step) =
                (tile.values.split_at_mut(block.layout.observables), &block.instant_table);
            let call = Call {
                lanes: paths.len(),
                constants,
                per_step,
                columns: &tile.parameters,
                states,
                outputs,
                ..Call::default()
            };
            program.run(call, &mut block.workspace)?;
        }
        Ok(())
    }
}
