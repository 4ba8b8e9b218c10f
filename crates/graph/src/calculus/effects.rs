//! The second-order effects of the noise, which are sums over all the noises.

use std::collections::BTreeMap;

use crate::equations::Equations;
use crate::op::Node;

/// How the noise moves one barrier's gap.
#[derive(Clone, Debug, Default)]
pub struct BarrierNoise {
    /// The rate at which the gap's variance grows.
    pub variance: Option<Node>,
    /// For a stop, the same for its covariance with each state that has any.
    pub covariances: BTreeMap<usize, Node>,
}

pub(super) struct NoiseEffects {
    /// For each state, `Σⱼ (gⱼ·∇) gⱼ`, where `gⱼ` is the diffusion's column for noise `j`. All are `None` unless the
    /// calculus changes.
    pub corrections: Vec<Option<Node>>,
    pub barriers: Vec<BarrierNoise>,
}

impl NoiseEffects {
    pub fn none(equations: &Equations) -> Self {
        Self {
            corrections: vec![None; equations.states.len()],
            barriers: vec![BarrierNoise::default(); equations.barriers.len()],
        }
    }

    pub fn nodes(&self) -> Vec<Node> {
        let mut nodes: Vec<Node> = self.corrections.iter().flatten().copied().collect();
        for barrier in &self.barriers {
            nodes.extend(barrier.variance);
            nodes.extend(barrier.covariances.values());
        }
        nodes
    }
}
