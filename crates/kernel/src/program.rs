//! A graph compiled into a loop, with the host's share of the work.

use std::sync::OnceLock;

use itoflow_graph::{Graph, Node};

use crate::backend::{Backend, Target};
use crate::call::{Call, Workspace};
use crate::error::KernelError;
use crate::kernel::Kernel;
use crate::lane::TapeBuilder;
use crate::lower::Lowering;
use crate::math::trigonometry::{Angles, largest_ordinary_angle};
use crate::real::Real;
use crate::row::Row;
use crate::tape::{Source, Tape};
use crate::uniforms::{Slots, Tick, Uniforms};

/// In each iteration a program computes its next states and its outputs from the graph's inputs: `State` and
/// `PathParameter` are a [`Call`]'s states and columns, `Noise` is its stream, and the rest reach the kernel through
/// [`Program::constants`] and [`Program::per_step`].
pub struct Program<T: Real> {
    definition: Definition,
    uniforms: Uniforms,
    kernel: Kernel<T>,
    /// Trigonometry is compiled for ordinary angles, and the kernel tracks the largest in an extra state. The rare
    /// call that meets a huge one is repeated with this kernel, which is compiled only then.
    for_any_angle: Option<LazyKernel<T>>,
}

type LazyKernel<T> = OnceLock<Result<Kernel<T>, KernelError>>;

struct Definition {
    graph: Graph,
    next_states: Vec<Node>,
    outputs: Vec<Node>,
    stream: usize,
    target: Target,
}

struct Lowered {
    tape: Tape,
    slots: Slots,
    /// Whether the tape has the extra state, which comes right after the others.
    tracks_angles: bool,
}

impl Definition {
    fn lower<T: Real>(&self, angles: Angles, backend: Backend) -> Lowered {
        let tape = TapeBuilder::new(T::PRECISION, backend);
        let mut slots = Slots::default();
        let roots = [&self.next_states[..], &self.outputs].concat();
        let mut lowering = Lowering::new(&self.graph, &roots, &tape, &mut slots, angles);
        let mut next_states: Vec<_> = self.next_states.iter().map(|&node| lowering.lane(node)).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|&node| lowering.lane(node)).collect();
        let tracks_angles = angles == Angles::Ordinary && !lowering.seen_angles.is_empty();
        if tracks_angles {
            let mut largest = tape.read(Source::State(next_states.len() as u32));
            for angle in &lowering.seen_angles {
                largest = largest.at_least(angle.abs());
            }
            next_states.push(largest);
        }
        Lowered { tape: tape.finish(self.stream, &next_states, &outputs), slots, tracks_angles }
    }
}

impl<T: Real> Program<T> {
    /// Every state that the graph reads needs an entry in `next_states`, which may be the state itself. `stream` is
    /// the number of `Noise` inputs.
    pub fn new(
        graph: Graph,
        next_states: Vec<Node>,
        outputs: Vec<Node>,
        stream: usize,
        target: Target,
    ) -> Result<Self, KernelError> {
        let definition = Definition { graph, next_states, outputs, stream, target };
        let mut slots = Slots::default();
        let mut tracks_angles = false;
        let kernel = Kernel::new(target, |backend| {
            let tape;
            Lowered { tape, slots, tracks_angles } = definition.lower::<T>(Angles::Ordinary, backend);
            tape
        })?;
        let uniforms = Uniforms::new(&definition.graph, &slots);
        Ok(Self { definition, uniforms, kernel, for_any_angle: tracks_angles.then(OnceLock::new) })
    }

    /// What really runs it: the target's back end, or the portable one if executable memory was denied.
    pub fn backend(&self) -> Backend {
        if self.kernel.is_portable() { Backend::Portable } else { self.definition.target.backend }
    }

    /// One iteration on one lane, as a C function that takes the same constants and shared values.
    pub fn source(&self, name: &str) -> String {
        crate::source::function(name, &self.definition.lower::<T>(Angles::Any, Backend::Portable).tape)
    }

    /// The graph that it was compiled from.
    pub fn graph(&self) -> &Graph {
        &self.definition.graph
    }

    /// The nodes that give each state its value for the next iteration.
    pub fn next_states(&self) -> &[Node] {
        &self.definition.next_states
    }

    /// The nodes that each iteration writes to a call's outputs.
    pub fn outputs(&self) -> &[Node] {
        &self.definition.outputs
    }

    /// A call's `constants` for these values of the `Parameter` inputs.
    pub fn constants(&self, parameters: &[f64]) -> Result<Vec<T>, KernelError> {
        self.uniforms.constants(parameters)
    }

    /// Replaces `table` with a call's `per_step` for these steps.
    pub fn per_step(&self, parameters: &[f64], ticks: &[Tick], table: &mut Vec<T>) {
        self.uniforms.per_step(parameters, ticks, table);
    }

    /// The number of values in `per_step` for each step.
    pub fn per_step_width(&self) -> usize {
        self.uniforms.per_step_width()
    }

    /// Runs the loop on one tile.
    ///
    /// # Panics
    /// If the call's memory is too small for the graph.
    pub fn run(&self, call: Call<T>, workspace: &mut Workspace<T>) -> Result<(), KernelError> {
        let Some(for_any_angle) = &self.for_any_angle else {
            self.kernel.run(call, workspace);
            return Ok(());
        };
        let count = self.definition.next_states.len();
        let mut trial = std::mem::take(&mut workspace.states);
        trial.clear();
        trial.extend_from_slice(&call.states[..count]);
        trial.push(Row::default());
        self.kernel.run(Call { states: &mut trial, outputs: &mut *call.outputs, ..call }, workspace);
        let limit = T::narrow(largest_ordinary_angle(T::PRECISION));
        if trial[count][..call.lanes].iter().all(|&largest| largest <= limit) {
            call.states[..count].copy_from_slice(&trial[..count]);
        } else {
            let tape = |backend| self.definition.lower::<T>(Angles::Any, backend).tape;
            let compile = || Kernel::new(self.definition.target, tape);
            let kernel = for_any_angle.get_or_init(compile).as_ref().map_err(Clone::clone)?;
            kernel.run(call, workspace);
        }
        workspace.states = trial;
        Ok(())
    }
}
