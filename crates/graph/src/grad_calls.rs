//! Remembers which calls of `grad` by a parameter went into each expression.
//!
//! The graph cannot tell: a derivative is often a plain 0, which is the same node as every other 0.

use crate::error::Span;
use crate::op::Node;

#[derive(Clone, Copy)]
pub(crate) struct GradCall {
    /// The parameter's number.
    pub parameter: usize,
    /// Its `Op::Named`.
    pub node: Node,
    pub span: Option<Span>,
}

/// One or more calls, as a place in [`GradCalls`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallSet(u32);

enum Entry {
    Call(GradCall),
    Union([CallSet; 2]),
}

#[derive(Default)]
pub(crate) struct GradCalls {
    entries: Vec<Entry>,
}

impl GradCalls {
    pub fn record(&mut self, call: GradCall) -> CallSet {
        self.push(Entry::Call(call))
    }

    pub fn union(&mut self, a: Option<CallSet>, b: Option<CallSet>) -> Option<CallSet> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.push(Entry::Union([a, b]))),
            _ => a.or(b),
        }
    }

    /// The members of `set`, in the order in which they were made.
    pub fn members(&self, set: CallSet) -> Vec<GradCall> {
        let mut is_member = vec![false; self.entries.len()];
        is_member[set.0 as usize] = true;
        let mut calls = Vec::new();
        for (index, entry) in self.entries.iter().enumerate().rev() {
            match entry {
                _ if !is_member[index] => {}
                Entry::Call(call) => calls.push(*call),
                Entry::Union(parts) => parts.iter().for_each(|part| is_member[part.0 as usize] = true),
            }
        }
        calls.reverse();
        calls
    }

    fn push(&mut self, entry: Entry) -> CallSet {
        self.entries.push(entry);
        CallSet(self.entries.len() as u32 - 1)
    }
}
