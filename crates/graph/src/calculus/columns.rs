//! Sums the noise's effects one noise at a time. This gives the shortest code while each noise reaches little of the
//! model, and takes quadratic time when all of them pass through one shared sum.

use super::effects::{BarrierNoise, NoiseEffects};
use crate::budget::{Budget, Halt};
use crate::derivative::forward::{Forward, Seed, Tangent};
use crate::derivative::sparse::MAX_ROW_WORK;
use crate::equations::{BarrierKind, Equations};
use crate::expr::{Builder, Expr};
use crate::op::{Input, Node, Op};

pub(super) fn noise_effects(
    builder: &Builder,
    equations: &Equations,
    converts: bool,
    budget: &mut Budget,
) -> Result<NoiseEffects, Halt> {
    let noise_terms = Forward::new(builder, equations.noise_terms());
    let gaps = Forward::new(builder, equations.barriers.iter().map(|barrier| barrier.gap).enumerate());
    let mut effects = NoiseEffects::none(equations);
    // Covariances can all be one node, so the graph's limit does not bound the memory that they take.
    let mut covariances = 0;
    for noise in 0..equations.noises.len() as u32 {
        let unit =
            Seed { node: builder.add(Op::Input(Input::Noise(noise))).node(), weight: builder.constant(1.0).node() };
        let column = noise_terms.tangents([unit], || budget.spend(1))?;
        let direction = || column.iter().map(|entry| along_state(builder, entry));
        if converts {
            let entries = Forward::new(builder, column.iter().map(|entry| (entry.root, entry.value.node())));
            budget.spend(entries.size())?;
            for Tangent { root: state, value } in entries.tangents(direction(), || budget.spend(1))? {
                effects.corrections[state] = Some(plus(effects.corrections[state], value));
            }
        }
        for Tangent { root: barrier, value: loading } in gaps.tangents(direction(), || budget.spend(1))? {
            let sums = &mut effects.barriers[barrier];
            sums.variance = Some(plus(sums.variance, loading * loading));
            if equations.barriers[barrier].kind == BarrierKind::Stop {
                covariances += add_covariances(sums, &column, loading);
                budget.spend(column.len())?;
                check_size(builder, covariances)?;
            }
        }
        check_size(builder, covariances)?;
    }
    Ok(effects)
}

fn along_state(builder: &Builder, entry: &Tangent) -> Seed {
    Seed { node: builder.add(Op::Input(Input::State(entry.root as u32))).node(), weight: entry.value.node() }
}

/// Returns how many of them are new.
fn add_covariances<'a>(sums: &mut BarrierNoise, column: &[Tangent<'a>], loading: Expr<'a>) -> usize {
    let before = sums.covariances.len();
    for entry in column {
        let sum = plus(sums.covariances.get(&entry.root).copied(), entry.value * loading);
        sums.covariances.insert(entry.root, sum);
    }
    sums.covariances.len() - before
}

fn check_size(builder: &Builder, covariances: usize) -> Result<(), Halt> {
    let fits = builder.graph().check_size().is_ok() && covariances <= MAX_ROW_WORK;
    if fits { Ok(()) } else { Err(Halt::TooLarge) }
}

fn plus(sum: Option<Node>, term: Expr) -> Node {
    sum.map_or(term, |sum| term.builder().expr(sum) + term).node()
}
