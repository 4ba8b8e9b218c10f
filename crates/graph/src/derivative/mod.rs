//! Exact derivatives, as more nodes of the same graph.

pub(crate) mod forward;
mod reverse;
pub(crate) mod rule;
pub(crate) mod sparse;

use std::convert::Infallible;

use rustc_hash::FxHashSet;

use self::forward::Forward;
pub use self::forward::Seed;
use self::rule::Rate;
use self::sparse::{MAX_ROW_WORK, Row, Rows};
use crate::budget::Budget;
use crate::error::ModelError;
use crate::expr::Builder;
use crate::graph::Graph;
use crate::limits::{MAX_NODES, too_many};
use crate::op::Node;

/// An entry of a Jacobian that is not always zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JacobianEntry {
    /// The output's place in its list.
    pub row: usize,
    /// The variable's place in its list.
    pub column: usize,
    /// The derivative of that output by that variable.
    pub value: Node,
}

/// A variable is any node but a constant: usually an input, or the `Op::Named` of a parameter. Moving it moves all
/// that is computed from it, other variables included. An untaken branch spoils no derivative.
impl Graph {
    /// The Jacobian times a vector: each output's derivative along `direction`, or `None` where that is always zero.
    /// It takes one forward pass.
    ///
    /// ```
    /// use itoflow_graph::{Binary, Graph, Input, Seed};
    ///
    /// let mut graph = Graph::default();
    /// let x = graph.input(Input::State(0));
    /// let square = graph.binary(Binary::Mul, x, x);
    /// let direction = [Seed { node: x, weight: graph.constant(5.0) }];
    /// let slope = graph.jvp(&[square], &direction)[0].unwrap();
    /// assert_eq!(graph.evaluate(|_| 3.0, |_, value| value)[slope.index()], 30.0);
    /// ```
    pub fn jvp(&mut self, outputs: &[Node], direction: &[Seed]) -> Vec<Option<Node>> {
        let direction = self.without_zeros(direction);
        self.extend(|builder| {
            let forward = Forward::new(builder, outputs.iter().copied().enumerate());
            let Ok(tangents) = forward.tangents(direction, || Ok::<(), Infallible>(()));
            let mut slopes = vec![None; outputs.len()];
            for tangent in tangents {
                slopes[tangent.root] = Some(tangent.value.node());
            }
            slopes
        })
    }

    /// A vector times the Jacobian: the derivative of the weighted sum of `outputs` by each variable, or `None` where
    /// that is always zero. It takes one backward pass.
    pub fn vjp(&mut self, outputs: &[Seed], variables: &[Node]) -> Vec<Option<Node>> {
        let outputs = self.without_zeros(outputs);
        let wanted: FxHashSet<Node> = variables.iter().copied().collect();
        let gradient = self.extend(|builder| reverse::gradient(builder, &outputs, |node| wanted.contains(&node)));
        variables.iter().map(|variable| gradient.get(variable).copied()).collect()
    }

    /// The entries of the Jacobian that are not always zero, by row and then by column. For sums and local couplings,
    /// the cost goes with their number. One that needs over [`MAX_NODES`] operations, or ten times as many
    /// entries, is refused.
    pub fn jacobian(&mut self, outputs: &[Node], variables: &[Node]) -> Result<Vec<JacobianEntry>, ModelError> {
        let entries = self.extend(|builder| {
            let one = Rate::new(builder.constant(1.0));
            let mut seeds = Rows::default();
            for (column, &variable) in variables.iter().enumerate() {
                seeds.entry(variable).or_default().insert(column, one);
            }
            let mut budget = Budget::new(MAX_ROW_WORK, &|| false);
            let keep_whole = |_: &mut Row<usize>, _| {};
            let rows = sparse::rows(builder, outputs, seeds, keep_whole, &mut budget).ok()?;
            let mut entries = Vec::new();
            for (row, output) in outputs.iter().enumerate() {
                for (&column, rate) in rows.get(output).into_iter().flatten() {
                    budget.spend(1).ok()?;
                    entries.push(JacobianEntry { row, column, value: rate.masked().node() });
                }
            }
            sparse::check_results(builder, entries.iter().map(|entry| entry.value)).ok()?;
            Some(entries)
        });
        entries.ok_or_else(|| too_many(MAX_NODES, "operations, with its Jacobian"))
    }

    fn without_zeros(&self, seeds: &[Seed]) -> Vec<Seed> {
        seeds.iter().copied().filter(|seed| self.as_constant(seed.weight) != Some(0.0)).collect()
    }

    /// Lends the graph to a builder, whose handles have operators.
    fn extend<R>(&mut self, add_nodes: impl FnOnce(&Builder) -> R) -> R {
        let origin = self.current_origin();
        let builder = Builder::extending(std::mem::take(self));
        let result = add_nodes(&builder);
        *self = builder.into_graph();
        self.set_origin(origin);
        result
    }
}
