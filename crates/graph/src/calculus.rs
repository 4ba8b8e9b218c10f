//! What methods need to know beyond the equations themselves, worked out from their derivatives.

use rustc_hash::FxHashMap;

use crate::derivative::tangents;
use crate::{Builder, Calculus, Dependence, Equations, Expr, Graph, Input, ModelError, Node, Op};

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
    /// The same for its covariance with each state.
    pub covariances: Vec<Option<Node>>,
}

fn add_to<'a>(sum: &mut Option<Expr<'a>>, term: Option<Expr<'a>>) {
    *sum = sum.zip(term).map(|(sum, term)| sum + term).or(*sum).or(term);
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
        let noises: Vec<Option<Node>> = self.states.iter().map(|state| state.noise).collect();
        let gaps: Vec<Option<Node>> = self.barriers.iter().map(|barrier| Some(barrier.gap)).collect();
        let orders =
            [&noises, &gaps].map(|roots| self.graph.reachable(&roots.iter().flatten().copied().collect::<Vec<_>>()));
        let [noise_order, gap_order] = &orders;
        let along = |roots: &[Option<Node>], order: &[Node], direction: &[Option<Node>]| {
            let parts =
                (0..).zip(direction).filter_map(|(i, part)| Some((input(Input::State(i)).node(), m.expr((*part)?))));
            tangents(&m, roots, order, parts.collect())
        };
        let nodes = |exprs: &[Option<Expr>]| exprs.iter().map(|expr| expr.map(Expr::node)).collect::<Vec<_>>();

        let converts = calculus != self.calculus && !self.has_additive_noise();
        let mut corrections = vec![None; noises.len()];
        let mut barriers = vec![(None, vec![None; noises.len()]); gaps.len()];
        for j in (0..self.noises.len() as u32).filter(|_| converts || !gaps.is_empty()) {
            let seed = FxHashMap::from_iter([(input(Input::Noise(j)).node(), m.constant(1.0))]);
            let column = tangents(&m, &noises, noise_order, seed);
            if converts {
                let roots = nodes(&column);
                let order = m.graph().reachable(&roots.iter().flatten().copied().collect::<Vec<_>>());
                corrections.iter_mut().zip(along(&roots, &order, &roots)).for_each(|(sum, term)| add_to(sum, term));
            }
            for ((variance, covariances), loading) in barriers.iter_mut().zip(along(&gaps, gap_order, &nodes(&column)))
            {
                add_to(variance, loading.map(|loading| loading * loading));
                covariances
                    .iter_mut()
                    .zip(&column)
                    .for_each(|(sum, entry)| add_to(sum, entry.zip(loading).map(|(a, b)| a * b)));
            }
            m.check_size()?;
        }
        let half = if calculus == Calculus::Ito { 0.5 } else { -0.5 };
        let drift = |(state, correction): (&crate::State, Option<Expr>)| {
            correction.map_or(state.drift, |sum| (sum * half + sum.builder().expr(state.drift)).node())
        };
        let drifts: Vec<Node> = self.states.iter().zip(corrections).map(drift).collect();

        let direction =
            (self.noises.len() as u32..).zip(&noises).map(|(k, noise)| noise.map(|_| input(Input::Noise(k)).node()));
        let noise_slopes = nodes(&along(&noises, noise_order, &direction.collect::<Vec<_>>()));
        let direction: Vec<_> =
            (self.noises.len() as u32..).take(noises.len()).map(|k| Some(input(Input::Noise(k)).node())).collect();
        let (roots, order) = (drifts.iter().copied().map(Some).collect::<Vec<_>>(), m.graph().reachable(&drifts));
        let drift_slopes = nodes(&along(&roots, &order, &direction));
        let barrier = |(variance, covariances): &(Option<Expr>, Vec<_>)| BarrierNoise {
            variance: variance.map(Expr::node),
            covariances: nodes(covariances),
        };
        let (barrier_noises, graph) = (barriers.iter().map(barrier).collect(), m.graph().clone());
        Ok(Derived { graph, drifts, drift_slopes, noise_slopes, barrier_noises })
    }
}
