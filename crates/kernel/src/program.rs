//! A graph compiled into a loop, with the host's share of the work.

use std::sync::OnceLock;

use itoflow_graph::{Graph, Node};

use crate::kernel::Kernel;
use crate::lane::TapeBuilder;
use crate::lower::Lowering;
use crate::math::trigonometry::{Angles, largest_ordinary_angle};
use crate::tape::{Source, Tape};
use crate::uniforms::{Slots, Uniforms};
use crate::{Backend, Call, KernelError, Real, Row, Target, Tick, Workspace};

/// In each iteration a program computes its next states and its outputs from the graph's inputs: `State` and
/// `PathParameter` are a [`Call`]'s states and columns, `Noise` is its stream, and the rest reach the kernel through
/// [`Program::constants`] and [`Program::per_step`].
pub struct Program<T: Real> {
    source: Definition,
    uniforms: Uniforms,
    kernel: Kernel<T>,
    /// Trigonometry is compiled for ordinary angles, and the kernel tracks the largest in an extra state. The rare
    /// call that meets a huge one is repeated with this kernel, which is compiled only then.
    for_any_angle: Option<OnceLock<Result<Kernel<T>, KernelError>>>,
}

struct Definition {
    graph: Graph,
    next_states: Vec<Node>,
    outputs: Vec<Node>,
    stream: usize,
    target: Target,
}

impl Definition {
    /// The tape, and whether it has the extra state. That state comes right after the others.
    fn lower<T: Real>(&self, slots: &mut Slots, angles: Angles, backend: Backend) -> (Tape, bool) {
        let tape = TapeBuilder::new(T::PRECISION, backend);
        let roots = [&self.next_states[..], &self.outputs].concat();
        let mut lowering = Lowering::new(&self.graph, &roots, &tape, slots, angles);
        let mut next_states: Vec<_> = self.next_states.iter().map(|&node| lowering.lane(node)).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|&node| lowering.lane(node)).collect();
        let watches = angles == Angles::Ordinary && !lowering.seen_angles.is_empty();
        if watches {
            let before = tape.read(Source::State(next_states.len() as u32));
            next_states.push(lowering.seen_angles.iter().fold(before, |largest, angle| largest.at_least(angle.abs())));
        }
        (tape.finish(self.stream, &next_states, &outputs), watches)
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
        let source = Definition { graph, next_states, outputs, stream, target };
        let mut slots = Slots::default();
        let (tape, watches) = source.lower::<T>(&mut slots, Angles::Ordinary, target.backend);
        let (uniforms, kernel) = (Uniforms::new(&source.graph, &slots), Kernel::new(&tape, target)?);
        Ok(Self { source, uniforms, kernel, for_any_angle: watches.then(OnceLock::new) })
    }

    /// One iteration on one lane, as a C function that takes the same constants and shared values.
    pub fn source(&self, name: &str) -> String {
        crate::source::function(name, &self.source.lower::<T>(&mut Slots::default(), Angles::Any, Backend::Portable).0)
    }

    pub fn graph(&self) -> &Graph {
        &self.source.graph
    }

    pub fn next_states(&self) -> &[Node] {
        &self.source.next_states
    }

    pub fn outputs(&self) -> &[Node] {
        &self.source.outputs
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

    /// # Panics
    /// If the call's memory is too small for the graph.
    pub fn run(&self, call: Call<T>, workspace: &mut Workspace<T>) -> Result<(), KernelError> {
        let Some(for_any_angle) = &self.for_any_angle else {
            self.kernel.run(call, workspace);
            return Ok(());
        };
        let count = self.source.next_states.len();
        let mut trial = std::mem::take(&mut workspace.states);
        trial.clear();
        trial.extend_from_slice(&call.states[..count]);
        trial.push(Row::default());
        self.kernel.run(Call { states: &mut trial, outputs: &mut *call.outputs, ..call }, workspace);
        let limit = T::narrow(largest_ordinary_angle(T::PRECISION));
        if trial[count][..call.lanes].iter().all(|&largest| largest <= limit) {
            call.states[..count].copy_from_slice(&trial[..count]);
        } else {
            let compile = || {
                Kernel::new(
                    &self.source.lower::<T>(&mut Slots::default(), Angles::Any, self.source.target.backend).0,
                    self.source.target,
                )
            };
            for_any_angle.get_or_init(compile).as_ref().map_err(Clone::clone)?.run(call, workspace);
        }
        workspace.states = trial;
        Ok(())
    }
}
