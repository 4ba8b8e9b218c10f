//! Forward differentiation by many sources at once. Each node carries a sparse row of rates.
//!
//! A row with one reader is handed on and not copied, so a sum of `n` terms costs about `n` however it is bracketed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::rule::{Link, Rate};
use crate::budget::{Budget, Halt};
use crate::expr::Builder;
use crate::limits::MAX_NODES;
use crate::op::Node;

/// The budget for rows, which keeps them to a few seconds and a few hundred megabytes.
pub(crate) const MAX_ROW_WORK: usize = 10_000_000;

/// Many of the rates and guards on the way to a result end up unused, so they may take more than a model's limit.
const MAX_SCRATCH_OPERATIONS: usize = 3 * MAX_NODES;

pub(crate) fn check_room(builder: &Builder) -> Result<(), Halt> {
    if builder.graph().operations() <= MAX_SCRATCH_OPERATIONS { Ok(()) } else { Err(Halt::TooLarge) }
}

/// Holds the operations that `results` really need to a model's limit.
pub(crate) fn check_results(builder: &Builder, results: impl IntoIterator<Item = Node>) -> Result<(), Halt> {
    let graph = builder.graph();
    if graph.operations() <= MAX_NODES {
        return Ok(());
    }
    let needed = graph.reachable(&results.into_iter().collect::<Vec<_>>());
    let operations = needed.into_iter().filter(|&node| graph.op(node).computes()).count();
    if operations <= MAX_NODES { Ok(()) } else { Err(Halt::TooLarge) }
}

/// A node's derivative by each source that it depends on.
pub(crate) type Row<'a, S> = BTreeMap<S, Rate<'a>>;

pub(crate) type Rows<'a, S> = FxHashMap<Node, Row<'a, S>>;

/// What decides whether a row would be cheaper as a source of its own.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub readers: usize,
    /// How often it has been both rescaled and lengthened, as at each link of a long product or maximum.
    pub rescalings: usize,
}

/// Rewrites a row in fewer sources, or leaves it as it is.
pub(crate) trait Condense<'a, S>: FnMut(&mut Row<'a, S>, Usage) {}

impl<'a, S, F: FnMut(&mut Row<'a, S>, Usage)> Condense<'a, S> for F {}

/// The row of each of `roots` that moves, when the nodes of `seeds` have those rows of their own. A root should be
/// listed as often as its row will be read.
pub(crate) fn rows<'a, S: Copy + Ord>(
    builder: &'a Builder,
    roots: &[Node],
    mut seeds: Rows<'a, S>,
    mut condense: impl Condense<'a, S>,
    budget: &mut Budget,
) -> Result<Rows<'a, S>, Halt> {
    let order = builder.graph().reachable(roots);
    let mut readers = count_readers(builder, roots, &order);
    let mut rescalings = vec![0; readers.len()];
    let mut rows = Rows::default();
    for node in order {
        let link = Link::enter(builder, node);
        let mut row = seeds.remove(&node).unwrap_or_default();
        let mut usage = Usage { readers: readers[node.index()], rescalings: 0 };
        let mut longest_part = 0;
        let mut is_rescaled = false;
        for (position, operand) in link.op.operands().enumerate() {
            readers[operand.index()] -= 1;
            let is_last_reader = readers[operand.index()] == 0;
            let part = if is_last_reader { rows.remove(&operand) } else { rows.get(&operand).cloned() };
            let Some(mut part) = part else { continue };
            let is_unchanged = link.passes_unchanged(position);
            budget.spend(if is_last_reader && is_unchanged { 1 } else { part.len() })?;
            if !is_unchanged {
                part = rescaled(part, link, position);
            }
            if part.len() > longest_part {
                longest_part = part.len();
                is_rescaled = !is_unchanged;
                usage.rescalings = rescalings[operand.index()];
            }
            row = merged(row, part);
        }
        check_room(builder)?;
        if !row.is_empty() {
            let length = row.len();
            usage.rescalings += usize::from(is_rescaled && length > longest_part);
            condense(&mut row, usage);
            rescalings[node.index()] = if row.len() < length { 0 } else { usage.rescalings };
            rows.insert(node, row);
        }
    }
    Ok(rows)
}

/// By node. Each mention in `roots` counts as a reader.
fn count_readers(builder: &Builder, roots: &[Node], order: &[Node]) -> Vec<usize> {
    let graph = builder.graph();
    let mut readers = vec![0; graph.len()];
    let operands = order.iter().flat_map(|&node| graph.op(node).operands());
    for node in operands.chain(roots.iter().copied()) {
        readers[node.index()] += 1;
    }
    readers
}

fn rescaled<'a, S: Copy + Ord>(row: Row<'a, S>, link: Link<'a>, position: usize) -> Row<'a, S> {
    row.into_iter().filter_map(|(source, rate)| Some((source, link.share(position, rate)?))).collect()
}

/// The sum, at a cost that goes with the shorter row.
fn merged<'a, S: Copy + Ord>(mut long: Row<'a, S>, mut short: Row<'a, S>) -> Row<'a, S> {
    if long.len() < short.len() {
        std::mem::swap(&mut long, &mut short);
    }
    for (source, rate) in short {
        accumulate(&mut long, source, rate);
    }
    long
}

pub(crate) fn accumulate<'a, S: Ord>(row: &mut Row<'a, S>, source: S, rate: Rate<'a>) {
    row.entry(source).and_modify(|sum| *sum = sum.plus(rate)).or_insert(rate);
}
