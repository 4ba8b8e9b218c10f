//! What a model's programs depend on, and the numbers that they take as inputs in place of depending on them.

use itoflow_kernel::Target;

use super::draws::Draws;
use crate::Method;
use crate::problem::parameters::Binding;

/// All that the programs depend on, besides the equations and the float type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub target: Target,
    pub is_on_device: bool,
    pub bindings: Vec<Binding>,
    /// For each state, whether the caller gives its start.
    pub given_states: Vec<bool>,
    /// `None` for a scheme of the caller's own.
    pub method: Option<Method>,
    pub motion: Motion,
    /// Those of one step.
    pub draws: Draws,
}

/// How the paths move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Motion {
    /// A field moves them, and the programs only start and observe them.
    ByField,
    Fixed {
        /// Whether all steps have one size, which is then a constant of the run.
        is_uniform: bool,
        /// Whether the states are written out at every step.
        is_traced: bool,
        /// Whether each path cuts them short at switches and thin features.
        is_cut: bool,
    },
    Adaptive {
        /// Whether the states are wanted between steps.
        is_dense: bool,
    },
}

/// The `Parameter` inputs that follow the model's own.
#[derive(Clone, Copy)]
pub(crate) enum RunInput {
    /// Zero unless all steps have one size.
    Step,
    From,
    To,
    /// Zero unless the steps are adaptive.
    Tolerance,
    /// Into how many parts cut steps divide each stretch.
    Parts,
}

impl RunInput {
    const ALL: [Self; 5] = [Self::Step, Self::From, Self::To, Self::Tolerance, Self::Parts];

    /// The values of all `Parameter` inputs.
    pub fn after(parameters: &[f64], value: impl Fn(Self) -> f64) -> Vec<f64> {
        parameters.iter().copied().chain(Self::ALL.map(value)).collect()
    }
}
