//! The programs that a run can have.

use itoflow_graph::Node;
use itoflow_kernel::Program;

use super::draws::Draws;
use crate::Real;

/// What a program is for. All but the last carry the rows of a [`Layout`] as their states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// If there are walls, its output is 1 for a path that starts beyond one.
    Start,
    /// In an adaptive step, the time input is the elapsed time that the paths are to reach.
    Step,
    /// For an ODE on fixed steps that can stop: one halving of the bracket around each new crossing.
    Bisect,
    /// What ends that search.
    Settle,
    /// Brings an adaptive path's states, and its stopping time, to the elapsed time in the time input.
    Interpolate,
    /// Its outputs are the observables.
    Observe,
    /// For a device, whose host cannot look at the rows: its outputs are each [`Status`]. Its stream is the elapsed time
    /// that adaptive paths are to reach.
    Status,
    /// A step with the same bits, and the states as its outputs.
    TracedStep,
    /// The observables, of a stream of states.
    TracedObserve,
}

/// What a device's own loops need to know of a path.
#[derive(Clone, Copy, Debug)]
pub(super) enum Status {
    IsMoving,
    HasStopped,
    Attempts,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::IsMoving, Self::HasStopped, Self::Attempts];
}

pub(crate) struct Compiled<T: Real> {
    pub task: Task,
    pub program: Program<T>,
    /// What its stream holds.
    pub draws: Draws,
    /// The nodes from which to look for the cause of a failure.
    pub suspects: Vec<Node>,
}
