//! Sums the noise's effects for all noises at once, as covariances. Shared sums cost no more than they do in the model.
//!
//! A noise term is linear in the noises, so it is made of sums, branches and products `amplitude * noise`. The
//! correction `Σⱼ (gⱼ·∇) gⱼ` of such a product is the covariance of `noise` with the change that the states' noise
//! terms make in `amplitude`, plus `amplitude` times the correction of `noise`.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::effects::NoiseEffects;
use super::sources::{Combination, Source, Sources, guarded, sums_in};
use crate::budget::{Budget, Halt};
use crate::derivative::forward::{Forward, Seed};
use crate::derivative::sparse::{self, Rows};
use crate::equations::{BarrierKind, Equations};
use crate::expr::Builder;
use crate::graph::{Dependence, Graph};
use crate::op::{Binary, Input, Node, Op};

/// A part of a noise term that is `noise` times or over an `amplitude` that depends on the states.
struct Product {
    node: Node,
    amplitude: Node,
    noise: Node,
    is_quotient: bool,
}

/// The random part of each value's change over a short time.
struct Fluctuations<'a> {
    builder: &'a Builder,
    sources: Sources<'a>,
    /// Those of the noise terms, and of the products' noises.
    of_terms: Rows<'a, Source>,
    /// Those of the barriers' gaps, and of the products' amplitudes.
    of_values: Rows<'a, Source>,
}

pub(super) fn noise_effects(
    builder: &Builder,
    equations: &Equations,
    converts: bool,
    budget: &mut Budget,
) -> Result<NoiseEffects, Halt> {
    let products = if converts { products(equations) } else { Vec::new() };
    let mut fluctuations = Fluctuations::new(builder, equations, &products, budget)?;
    let mut effects = NoiseEffects::none(equations);

    let own_corrections = fluctuations.own_corrections(&products, budget)?;
    let noise_terms = Forward::new(builder, equations.noise_terms());
    for tangent in noise_terms.tangents(own_corrections, || budget.spend(1))? {
        effects.corrections[tangent.root] = Some(tangent.value.node());
    }

    let Fluctuations { sources, of_terms, of_values, .. } = &mut fluctuations;
    let states = StateIndex::new(equations, of_terms);
    for (barrier, noise) in equations.barriers.iter().zip(&mut effects.barriers) {
        let Some(gap) = of_values.get(&barrier.gap) else { continue };
        noise.variance = sources.covariance(gap, gap, budget)?.map(|variance| variance.node());
        if barrier.kind == BarrierKind::Stop {
            for state in states.near(gap) {
                let covariance = sources.covariance(gap, states.terms[&state], budget)?;
                noise.covariances.extend(covariance.map(|covariance| (state, covariance.node())));
            }
        }
    }
    sparse::check_results(builder, effects.nodes())?;
    Ok(effects)
}

fn products(equations: &Equations) -> Vec<Product> {
    let graph = &equations.graph;
    let terms: Vec<Node> = equations.noise_terms().map(|(_, term)| term).collect();
    graph.reachable(&terms).into_iter().filter_map(|node| as_product(graph, node)).collect()
}

fn as_product(graph: &Graph, node: Node) -> Option<Product> {
    let has_noise = |node| graph.dependence(node).includes(Dependence::NOISE);
    let product = match graph.op(node) {
        Op::Binary(Binary::Mul, amplitude, noise) | Op::Binary(Binary::Mul, noise, amplitude) if has_noise(noise) => {
            Product { node, amplitude, noise, is_quotient: false }
        }
        Op::Binary(Binary::Div, noise, amplitude) if has_noise(noise) => {
            Product { node, amplitude, noise, is_quotient: true }
        }
        _ => return None,
    };
    graph.dependence(product.amplitude).includes(Dependence::STATE).then_some(product)
}

impl<'a> Fluctuations<'a> {
    fn new(
        builder: &'a Builder,
        equations: &Equations,
        products: &[Product],
        budget: &mut Budget,
    ) -> Result<Self, Halt> {
        let input = |input| builder.add(Op::Input(input)).node();
        let mut sources = Sources::new(builder, equations.noises.len());

        let mut noises = Rows::default();
        for noise in 0..equations.noises.len() as u32 {
            noises.insert(input(Input::Noise(noise)), sources.alone(Source::Noise(noise)));
        }
        let mut terms: Vec<Node> = equations.noise_terms().map(|(_, term)| term).collect();
        terms.extend(products.iter().map(|product| product.noise));
        let condense = |row: &mut Combination<'a>, usage| sources.condense(row, usage);
        let of_terms = sparse::rows(builder, &terms, noises, condense, budget)?;

        let mut states = Rows::default();
        for (state, term) in equations.noise_terms() {
            let Some(row) = of_terms.get(&term) else { continue };
            budget.spend(row.len())?;
            states.insert(input(Input::State(state as u32)), guarded(row));
        }
        let mut values: Vec<Node> = equations.barriers.iter().map(|barrier| barrier.gap).collect();
        values.extend(products.iter().map(|product| product.amplitude));
        let condense = |row: &mut Combination<'a>, usage| sources.condense(row, usage);
        let mut of_values = sparse::rows(builder, &values, states, condense, budget)?;

        // A stop's gap is also read once for each state.
        let usage = sparse::Usage { readers: equations.states.len(), rescalings: 0 };
        for stop in equations.barriers.iter().filter(|barrier| barrier.kind == BarrierKind::Stop) {
            if let Some(gap) = of_values.get_mut(&stop.gap) {
                sources.condense(gap, usage);
            }
        }
        Ok(Self { builder, sources, of_terms, of_values })
    }

    /// The part of each product's correction that comes from its own amplitude. The rest follows by linearity.
    fn own_corrections(&mut self, products: &[Product], budget: &mut Budget) -> Result<Vec<Seed>, Halt> {
        let mut corrections = Vec::new();
        for product in products {
            let Some(change) = self.of_values.get(&product.amplitude) else { continue };
            let Some(noise) = self.of_terms.get(&product.noise) else { continue };
            let origin = self.builder.graph().origin(product.node);
            self.builder.graph_mut().set_origin(origin);
            let Some(covariance) = self.sources.covariance(change, noise, budget)? else { continue };
            let amplitude = self.builder.expr(product.amplitude);
            let correction = if product.is_quotient { -(covariance / amplitude) / amplitude } else { covariance };
            corrections.push(Seed { node: product.node, weight: correction.node() });
        }
        Ok(corrections)
    }
}

/// Finds the states that may share a noise with a gap, without trying them all.
struct StateIndex<'r, 'a> {
    /// The noise term of each state that has one.
    terms: BTreeMap<usize, &'r Combination<'a>>,
    by_source: FxHashMap<Source, Vec<usize>>,
    with_sums: BTreeSet<usize>,
}

impl<'r, 'a> StateIndex<'r, 'a> {
    fn new(equations: &Equations, rows: &'r Rows<'a, Source>) -> Self {
        let mut index = Self { terms: BTreeMap::new(), by_source: FxHashMap::default(), with_sums: BTreeSet::new() };
        for (state, term) in equations.noise_terms() {
            let Some(row) = rows.get(&term) else { continue };
            index.terms.insert(state, row);
            for &source in row.keys() {
                index.by_source.entry(source).or_default().push(state);
            }
            if sums_in(row).next().is_some() {
                index.with_sums.insert(state);
            }
        }
        index
    }

    fn near(&self, gap: &Combination<'a>) -> BTreeSet<usize> {
        if sums_in(gap).next().is_some() {
            return self.terms.keys().copied().collect();
        }
        let mut states = self.with_sums.clone();
        for source in gap.keys() {
            states.extend(self.by_source.get(source).into_iter().flatten());
        }
        states
    }
}
