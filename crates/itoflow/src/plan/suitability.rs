//! Refuses a scheme, a barrier or a machine that does not suit the problem.

use itoflow_graph::{Barrier, BarrierKind, Dependence};

use super::{MAX_THREADS, Plan};
use crate::method::Scheme;
use crate::problem::field::FieldFacts;
use crate::{Error, Method, NoiseStructure, Result, require};

impl Plan<'_> {
    /// Why a scheme cannot solve these equations, if it cannot.
    pub fn objection(&self, scheme: &dyn Scheme) -> Result<Option<Error>> {
        let name = scheme.name();
        if scheme.needs().step_index && self.problem.field.is_none() {
            let message = format!("{name} differs from step to step, so it cannot be compiled");
            return Ok(Some(Error::input(message, "give the equations as a field")));
        }
        if self.problem.noises() == 0 {
            return Ok(None);
        }
        if scheme.strong_order(NoiseStructure::Additive).is_none() {
            let message = format!("{name} is an ODE method, and this model has noise");
            return Ok(Some(Error::input(message, "use euler or heun, which suit any noise, or milstein or sra1")));
        }
        match self.problem.field {
            Some(field) => Ok(objection_to_field(scheme, field)),
            // Telling the kinds apart takes work, which the methods for any noise are spared.
            None if scheme.strong_order(NoiseStructure::General).is_some() => Ok(None),
            None => Ok(objection_to_noise(scheme, self.problem.noise_structure(self.grid(), self.progress())?)),
        }
    }

    pub(super) fn check_barriers(&self) -> Result<()> {
        let equations = self.problem.equations();
        require!(
            self.problem.field.is_none() || equations.barriers.is_empty(),
            "`stop` and `reflect` need compiled equations",
            "remove them, or write the field in the equation language"
        );
        let is_moving_wall = |barrier: &Barrier| {
            let level = equations.graph.dependence(barrier.level);
            barrier.kind != BarrierKind::Stop && level.includes(Dependence::TIME | Dependence::STATE)
        };
        require!(
            self.adaptive().is_none() || !equations.barriers.iter().any(is_moving_wall),
            "a wall that moves needs fixed steps",
            "give --steps N or --dt H"
        );
        Ok(())
    }

    pub(super) fn check_machine(&self) -> Result<()> {
        require!(
            self.machine.threads.is_none_or(|threads| (1..=MAX_THREADS).contains(&threads)),
            "the number of threads must be from 1 to {MAX_THREADS}",
            "leave it out to use all cores"
        );
        require!(
            self.machine.device.is_none() || self.problem.field.is_none(),
            "only compiled equations run on a GPU, and this field is opaque",
            "use the device cpu"
        );
        Ok(())
    }
}

fn objection_to_noise(scheme: &dyn Scheme, noise: NoiseStructure) -> Option<Error> {
    let name = scheme.name();
    match noise {
        _ if scheme.strong_order(noise).is_some() => None,
        NoiseStructure::General => Some(Error::input(
            format!("{name} would not have its order here, since the noises are not additive and do not commute"),
            "use euler or heun, which have strong order ½ on any noise",
        )),
        _ => Some(Error::input(
            format!("{name} needs additive noise, and this model's depends on its states"),
            "use milstein, which has strong order 1 here",
        )),
    }
}

/// With no derivatives, a field's drift cannot be converted and its noise cannot be shown to commute.
fn objection_to_field(scheme: &dyn Scheme, field: FieldFacts) -> Option<Error> {
    let suits = |scheme: &dyn Scheme| {
        let needs = scheme.needs();
        needs.calculus == field.calculus
            && !needs.diffusion_slope
            && scheme.strong_order(NoiseStructure::General).is_some()
    };
    if field.has_additive_noise || suits(scheme) {
        return None;
    }
    let suitable = Method::ALL.into_iter().find(|method| suits(method.scheme())).unwrap_or(Method::Euler);
    Some(Error::input(
        format!("{} needs the diffusion's derivatives for this equation, and an opaque field has none", scheme.name()),
        format!(
            "use {suitable}, write the equations so that they can be compiled, or declare the noise additive if it is"
        ),
    ))
}
