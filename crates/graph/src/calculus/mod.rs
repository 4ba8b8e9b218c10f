//! What methods need to know beyond the equations themselves, worked out from their derivatives.

mod columns;
mod effects;
mod moments;
mod sources;

pub use self::effects::BarrierNoise;
use self::effects::NoiseEffects;
use crate::budget::{Budget, Halt};
use crate::derivative::forward::{Forward, Seed};
use crate::derivative::sparse::MAX_ROW_WORK;
use crate::equations::{Calculus, Equations};
use crate::error::ModelError;
use crate::expr::Builder;
use crate::graph::Graph;
use crate::limits::{MAX_NODES, too_many};
use crate::op::{Input, Node, Op};

/// The first try by columns may do this much work, which takes under a tenth of a second ...
const COLUMN_WORK: usize = 300_000;
/// ... and this much more for each node of the model. Independent noises need less.
const COLUMN_WORK_PER_NODE: usize = 4;

/// The last try by columns may take some ten seconds.
const LAST_COLUMN_WORK: usize = 50_000_000;

/// A model's graph with more nodes. The old ones keep their numbers.
pub struct Derived {
    /// Holds the model's nodes and all those named here.
    pub graph: Graph,
    /// Each state's drift in the calculus that was asked for.
    pub drifts: Vec<Node>,
    /// Each drift's derivative along a direction. With `m` noises, state `i`'s part of it is `Input::Noise(m + i)`.
    pub drift_slopes: Vec<Option<Node>>,
    /// The same for each noise term, along a direction that moves only the states that have noise.
    pub noise_slopes: Vec<Option<Node>>,
    /// For each barrier.
    pub barrier_noises: Vec<BarrierNoise>,
}

/// A way to sum the noise's effects.
#[derive(Clone, Copy)]
enum Route {
    Columns,
    Moments,
}

impl Equations {
    /// The drifts in `calculus`, and the derivatives that methods and barriers need.
    ///
    /// Uses `a_Itô = a_Stratonovich + ½ Σⱼ (gⱼ·∇) gⱼ`, where `gⱼ` is the diffusion's column for noise `j`.
    pub fn derive(&self, calculus: Calculus) -> Result<Derived, ModelError> {
        self.try_derive(calculus, &|| false).map_err(|_| too_many(MAX_NODES, "operations"))
    }

    /// Like [`Self::derive`], but `None` soon after `should_stop` returns true. It is asked every few milliseconds, so
    /// a small model never asks it.
    pub fn derive_until(
        &self,
        calculus: Calculus,
        should_stop: impl Fn() -> bool,
    ) -> Result<Option<Derived>, ModelError> {
        match self.try_derive(calculus, &should_stop) {
            Ok(derived) => Ok(Some(derived)),
            Err(Halt::Cancelled) => Ok(None),
            Err(Halt::TooLarge) => Err(too_many(MAX_NODES, "operations")),
        }
    }

    fn try_derive(&self, calculus: Calculus, should_stop: &dyn Fn() -> bool) -> Result<Derived, Halt> {
        let first_try = COLUMN_WORK + COLUMN_WORK_PER_NODE * self.graph.len();
        // Columns come again last because they make fewer nodes, so a dense model may fit only that way.
        let tries = [(Route::Columns, first_try), (Route::Moments, MAX_ROW_WORK), (Route::Columns, LAST_COLUMN_WORK)];
        for (route, limit) in tries {
            match self.derive_by(route, calculus, Budget::new(limit, should_stop), should_stop) {
                Err(Halt::TooLarge) => {}
                result => return result,
            }
        }
        Err(Halt::TooLarge)
    }

    /// `budget` is for the noise's effects. The rest takes one pass.
    fn derive_by(
        &self,
        route: Route,
        calculus: Calculus,
        mut budget: Budget,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Derived, Halt> {
        let builder = Builder::extending(self.graph.clone());
        let converts = calculus != self.calculus && !self.has_additive_noise();
        let effects = match route {
            _ if !converts && self.barriers.is_empty() => NoiseEffects::none(self),
            Route::Columns => columns::noise_effects(&builder, self, converts, &mut budget)?,
            Route::Moments => moments::noise_effects(&builder, self, converts, &mut budget)?,
        };

        let half = if calculus == Calculus::Ito { 0.5 } else { -0.5 };
        let mut drifts = Vec::with_capacity(self.states.len());
        for (state, correction) in self.states.iter().zip(effects.corrections) {
            let corrected = |sum| (builder.expr(sum) * half + builder.expr(state.drift)).node();
            drifts.push(correction.map_or(state.drift, corrected));
        }

        let mut budget = Budget::unlimited(should_stop);
        let noise_slopes = self.slopes(&builder, self.noise_terms(), &mut budget)?;
        let drift_slopes = self.slopes(&builder, drifts.iter().copied().enumerate(), &mut budget)?;
        let graph = builder.into_graph();
        Ok(Derived { graph, drifts, drift_slopes, noise_slopes, barrier_noises: effects.barriers })
    }

    /// The derivative of each state's term, along a direction that moves the states that have one.
    fn slopes(
        &self,
        builder: &Builder,
        terms: impl Iterator<Item = (usize, Node)> + Clone,
        budget: &mut Budget,
    ) -> Result<Vec<Option<Node>>, Halt> {
        let input = |input| builder.add(Op::Input(input)).node();
        let direction = terms.clone().map(|(state, _)| Seed {
            node: input(Input::State(state as u32)),
            weight: input(Input::Noise((self.noises.len() + state) as u32)),
        });
        let mut slopes = vec![None; self.states.len()];
        for tangent in Forward::new(builder, terms).tangents(direction, || budget.spend(1))? {
            slopes[tangent.root] = Some(tangent.value.node());
        }
        Ok(slopes)
    }
}

#[cfg(test)]
mod tests;
