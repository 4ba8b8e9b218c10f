//! What methods need to know beyond the equations themselves, worked out from their derivatives.

use std::collections::BTreeMap;

use crate::derivative::Forward;
use crate::{BarrierKind, Builder, Calculus, Dependence, Equations, Expr, Graph, Input, ModelError, Node, Op};

/// A model's graph with more nodes. The old ones keep their numbers.
pub struct Derived {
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

pub struct BarrierNoise {
    /// The rate at which the gap's variance grows.
    pub variance: Option<Node>,
    /// For a stop, the same for its covariance with each state that has any.
    pub covariances: BTreeMap<usize, Node>,
}

fn plus<'a>(sum: Option<Node>, term: Expr<'a>) -> Node {
    sum.map_or(term, |sum| term.builder().expr(sum) + term).node()
}

impl Equations {
    /// Whether no noise term depends on a state. Then the two calculi agree.
    pub fn has_additive_noise(&self) -> bool {
        self.states
            .iter()
            .filter_map(|state| state.noise)
            .all(|noise| !self.graph.dependence(noise).includes(Dependence::STATE))
    }

    /// Uses `a_Itô = a_Stratonovich + ½ Σⱼ (gⱼ·∇) gⱼ`, where `gⱼ` is the diffusion's column for noise `j`.
    pub fn derive(&self, calculus: Calculus) -> Result<Derived, ModelError> {
        let m = Builder::extending(self.graph.clone());
        let input = |input| m.add(Op::Input(input));
        let state = |index: usize| input(Input::State(index as u32)).node();
        let noisy = || self.states.iter().enumerate().filter_map(|(index, state)| Some((index, state.noise?)));
        let noises = Forward::new(&m, noisy());
        let gaps = Forward::new(&m, self.barriers.iter().map(|barrier| barrier.gap).enumerate());

        let converts = calculus != self.calculus && !self.has_additive_noise();
        let mut corrections = vec![None; self.states.len()];
        let mut barrier_noises: Vec<_> =
            self.barriers.iter().map(|_| BarrierNoise { variance: None, covariances: BTreeMap::new() }).collect();
        for j in (0..self.noises.len() as u32).filter(|_| converts || !self.barriers.is_empty()) {
            let column = noises.tangents(&m, [(input(Input::Noise(j)).node(), m.constant(1.0))]);
            let direction = || column.iter().map(|&(index, entry)| (state(index), entry));
            if converts {
                let entries = Forward::new(&m, column.iter().map(|&(index, entry)| (index, entry.node())));
                for (index, term) in entries.tangents(&m, direction()) {
                    corrections[index] = Some(plus(corrections[index], term));
                }
            }
            for (barrier, loading) in gaps.tangents(&m, direction()) {
                let BarrierNoise { variance, covariances } = &mut barrier_noises[barrier];
                *variance = Some(plus(*variance, loading * loading));
                for &(index, entry) in column.iter().filter(|_| self.barriers[barrier].kind == BarrierKind::Stop) {
                    covariances.insert(index, plus(covariances.get(&index).copied(), entry * loading));
                }
            }
            m.check_size()?;
        }

        let half = if calculus == Calculus::Ito { 0.5 } else { -0.5 };
        let drift = |(state, correction): (&crate::State, Option<Node>)| {
            correction.map_or(state.drift, |sum| (m.expr(sum) * half + m.expr(state.drift)).node())
        };
        let drifts: Vec<Node> = self.states.iter().zip(corrections).map(drift).collect();
        let slopes = |roots: &Forward, moving: Vec<usize>| {
            let direction = moving.into_iter().map(|k| (state(k), input(Input::Noise((self.noises.len() + k) as u32))));
            let mut all = vec![None; self.states.len()];
            roots.tangents(&m, direction).into_iter().for_each(|(index, slope)| all[index] = Some(slope.node()));
            all
        };
        let noise_slopes = slopes(&noises, noisy().map(|state| state.0).collect());
        let drift_slopes = slopes(&Forward::new(&m, drifts.iter().copied().enumerate()), (0..drifts.len()).collect());
        let graph = m.graph().clone();
        Ok(Derived { graph, drifts, drift_slopes, noise_slopes, barrier_noises })
    }
}
