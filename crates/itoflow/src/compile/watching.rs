//! A model's [`Watches`] as the lookout of the steps that are being compiled.

use itoflow_graph::{Node, Watches};

use super::symbols::Symbols;
use crate::method::Value;
use crate::method::lookout::{Lookout, Reading};

#[derive(Clone, Copy)]
pub(super) struct Watching<'a> {
    symbols: &'a Symbols<'a>,
    watches: &'a Watches,
}

impl<'a> Watching<'a> {
    /// `None` if there is nothing to watch.
    pub fn new(symbols: &'a Symbols<'a>) -> Option<Self> {
        Some(Self { symbols, watches: symbols.watches? })
    }
}

impl<'a> Lookout<'a> for Watching<'a> {
    fn take_modes(&self, t: Value<'a>, x: Value<'a>, old: Value<'a>) -> Value<'a> {
        self.hold(old);
        let modes = self.symbols.evaluate(or_zero(self.watches.next_modes.iter().copied()), t, x);
        self.hold(modes);
        modes
    }

    fn hold(&self, modes: Value<'a>) {
        self.symbols.hold(modes);
    }

    fn read(&self, t: Value<'a>, x: Value<'a>, slope: Value<'a>) -> Reading<'a> {
        let Watches { margins, paces, .. } = self.watches;
        let evaluate = |roots| self.symbols.evaluate_along(roots, t, x, slope);
        Reading {
            margins: evaluate(or_zero(margins.iter().map(|margin| margin.value))),
            rates: self.symbols.direction() * evaluate(or_zero(margins.iter().map(|margin| margin.rate))),
            sizes: evaluate(or_zero(margins.iter().map(|margin| margin.size))),
            paces: evaluate(or_zero(paces.iter().copied())),
        }
    }
}

/// A value cannot be empty, and a lone zero costs nothing, since the host computes whatever follows from it.
fn or_zero(nodes: impl Iterator<Item = Node>) -> Vec<Option<Node>> {
    let mut roots: Vec<_> = nodes.map(Some).collect();
    roots.resize(roots.len().max(1), None);
    roots
}
