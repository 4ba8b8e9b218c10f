//! Moves a [`Block`] of paths through time, by a compiled kernel or by calling a field.

mod block;
mod diagnosis;
mod graphs;
mod noise;
mod opaque;

use std::ops::Range;
use std::sync::Arc;

use itoflow_kernel::{Call, Distribution, Program, Random, Streams, TILE, Target, Tick};

pub(crate) use self::block::Block;
use self::graphs::StartProgram;
use crate::plan::{Binding, Plan};
use crate::{Method, Real, Result, Stream};

/// All that a model's kernels depend on, besides the float type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KernelKey {
    target: Target,
    bindings: Vec<Binding>,
    given_states: Vec<bool>,
    /// `None` if a field does the stepping.
    method: Option<Method>,
    /// If so, the step size is the parameter after the model's own.
    has_uniform_step: bool,
    has_noise: bool,
}

struct Kernels<T: Real> {
    start: StartProgram<T>,
    step: Option<Program<T>>,
    observe: Option<Program<T>>,
    normals: Option<Random<T>>,
    uniforms: Option<Random<T>>,
}

impl<T: Real> Kernels<T> {
    fn new(plan: &Plan<T>, key: &KernelKey) -> Result<Self> {
        let equations = plan.model.equations();
        let start = graphs::start(equations, key)?;
        let generator = |needed: bool, distribution| needed.then(|| Random::new(distribution, key.target)).transpose();
        Ok(Self {
            step: key.method.map(|method| graphs::step(equations, key, method)).transpose()?,
            observe: (!equations.observables.is_empty()).then(|| graphs::observe(equations, key)).transpose()?,
            normals: generator(key.has_noise || start.normals > 0, Distribution::Normal)?,
            uniforms: generator(start.uniforms > 0, Distribution::Uniform)?,
            start,
        })
    }
}

/// A model's kernels, with the constants of one run.
pub(crate) struct Engine<T: Real> {
    kernels: Arc<Kernels<T>>,
    parameters: Vec<f64>,
    start_constants: Vec<T>,
    step_constants: Vec<T>,
    observe_constants: Vec<T>,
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
            method: plan.field.is_none().then_some(plan.method),
            has_uniform_step: plan.grid.uniform_step().is_some(),
            has_noise: plan.noises > 0,
        };
        let kernels = plan.model.kernels(&key, || Kernels::new(plan, &key))?;
        let parameters: Vec<f64> = plan.parameters.iter().copied().chain(plan.grid.uniform_step()).collect();
        kernels.start.check_spreads(plan, &parameters)?;
        let constants =
            |program: Option<&Program<T>>| program.map_or(Ok(Vec::new()), |program| program.constants(&parameters));
        Ok(Self {
            start_constants: constants(Some(&kernels.start.program))?,
            step_constants: constants(kernels.step.as_ref())?,
            observe_constants: constants(kernels.observe.as_ref())?,
            kernels,
            parameters,
        })
    }

    /// Puts these rows of the plan into `block`, at their start.
    pub fn start(&self, plan: &Plan<T>, block: &mut Block<T>, rows: Range<u64>) -> Result<()> {
        block.load(plan, rows);
        let StartProgram { program, normals, uniforms, .. } = &self.kernels.start;
        program.per_step(&self.parameters, &[instant(plan.grid.time(0))], &mut block.instant_table);
        block.draws.resize(normals + uniforms, Default::default());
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
                constants: &self.start_constants,
                per_step: &block.instant_table,
                columns: &tile.parameters,
                states: &mut tile.values,
                stream: &block.draws,
                ..Call::default()
            };
            program.run(call, &mut block.workspace)?;
        }
        Ok(())
    }

    /// Takes steps until `until` of them have been taken in all.
    pub fn advance(&self, plan: &Plan<T>, block: &mut Block<T>, until: u64) -> Result<()> {
        match (&self.kernels.step, plan.field) {
            (Some(program), _) => self.advance_compiled(program, plan, block, until),
            (None, field) => {
                field.map_or(Ok(()), |field| opaque::advance(field, self.kernels.normals.as_ref(), plan, block, until))
            }
        }
    }

    fn advance_compiled(&self, program: &Program<T>, plan: &Plan<T>, block: &mut Block<T>, until: u64) -> Result<()> {
        let width = program.per_step_width();
        // The steps that share one table of per-step values, and one look at whether the run is cancelled.
        let window = 1u64 << ((1 << 20) / program.graph().len()).clamp(1, 1024).ilog2();
        while block.step < until {
            let first = block.step / window * window;
            let end = until.min(first + window);
            if width > 0 && block.step_table_start != Some(first) {
                block.ticks.clear();
                block.ticks.extend((first..plan.grid.steps().min(first + window)).map(|step| plan.grid.tick(step)));
                program.per_step(&self.parameters, &block.ticks, &mut block.step_table);
                block.step_table_start = Some(first);
            }
            for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
                let mut step = block.step;
                while step < end {
                    let (steps, stream) =
                        tile.noise.from(step, self.kernels.normals.as_ref(), plan, paths, &mut block.workspace);
                    let steps = steps.min(end - step);
                    let call = Call {
                        iterations: steps as usize,
                        lanes: paths.len(),
                        constants: &self.step_constants,
                        per_step: &block.step_table[(step - first) as usize * width..],
                        columns: &tile.parameters,
                        states: &mut tile.values,
                        stream,
                        outputs: &mut [],
                    };
                    program.run(call, &mut block.workspace)?;
                    step += steps;
                }
                plan.progress().check()?;
            }
            block.count_steps(plan, end)?;
        }
        Ok(())
    }

    /// Brings the block's observables up to date with its states.
    pub fn observe(&self, plan: &Plan<T>, block: &mut Block<T>, time: f64) -> Result<()> {
        let Some(program) = &self.kernels.observe else { return Ok(()) };
        program.per_step(&self.parameters, &[instant(time)], &mut block.instant_table);
        for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
            let (states, outputs) = tile.values.split_at_mut(plan.states());
            let (constants, per_step) = (&self.observe_constants, &block.instant_table);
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
