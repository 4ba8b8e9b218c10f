//! What a path carries from one call of a program to the next, and in which rows of a tile.
//!
//! One set of types describes it three ways: by each part's [`Extent`], by its [`Slot`], and by its symbolic value.
//! `map` goes from one to the next, so no row is ever numbered by hand.

use std::ops::Range;

use itoflow_graph::{Equations, Watches};
use itoflow_kernel::Precision;

use super::recipe::{Motion, Recipe};
use crate::method::walker::Walker;
use crate::method::{Extent, Scheme, State, Value};

#[derive(Clone, Debug)]
pub(crate) struct Path<V> {
    /// Where the path is now. An adaptive path's walker is ahead of this.
    pub state: State<V>,
    /// If it can stop.
    pub passage: Option<Passage<V>>,
    /// If its steps are adaptive.
    pub walker: Option<Walker<V>>,
    /// If its fixed steps are cut at switches and thin features.
    pub cut: Option<Cut<V>>,
}

impl<V> Path<V> {
    /// Visits the parts in the order of their rows.
    pub fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> Path<W> {
        Path {
            state: self.state.map(f),
            passage: self.passage.as_ref().map(|passage| passage.map(f)),
            walker: self.walker.as_ref().map(|walker| walker.map(f)),
            cut: self.cut.as_ref().map(|cut| cut.map(f)),
        }
    }

    pub fn parts(&self) -> Vec<V>
    where
        V: Copy,
    {
        let mut parts = Vec::new();
        self.map(&mut |&part| parts.push(part));
        parts
    }
}

impl<'a> Path<Value<'a>> {
    /// This where the condition is not zero, and else the other.
    pub fn where_else(&self, condition: Value<'a>, other: &Self) -> Self {
        let mut others = other.parts().into_iter();
        self.map(&mut |&this| others.next().map_or(this, |other| condition.select(this, other)))
    }
}

/// When a path stops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Passage<V> {
    /// Infinite until it does.
    pub time: V,
    /// The bracket around a crossing that is still to be located, in fractions of a step. Its width is zero if there is
    /// none.
    pub low: V,
    pub width: V,
    /// The start and the size of that step.
    pub start: V,
    pub step: V,
}

impl<V> Passage<V> {
    pub fn all(part: V) -> Self
    where
        V: Copy,
    {
        Self { time: part, low: part, width: part, start: part, step: part }
    }

    fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> Passage<W> {
        Passage {
            time: f(&self.time),
            low: f(&self.low),
            width: f(&self.width),
            start: f(&self.start),
            step: f(&self.step),
        }
    }
}

/// How far a path is through a step that it has cut short. Lengths of time are positive in either direction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut<V> {
    /// Of the step. It is zero once the step is done.
    pub left: V,
    /// Each Brownian motion's, over what is left.
    pub increments: V,
    /// Of the stretch that leads up to the next switch or through a feature, and the size of that stretch's parts.
    pub stretch_left: V,
    pub stride: V,
    pub slack: V,
}

impl<V> Cut<V> {
    fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> Cut<W> {
        Cut {
            left: f(&self.left),
            increments: f(&self.increments),
            stretch_left: f(&self.stretch_left),
            stride: f(&self.stride),
            slack: f(&self.slack),
        }
    }
}

/// The rows of one part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    /// The first, which for most is the only one.
    pub row: usize,
    pub count: usize,
}

impl Slot {
    pub fn rows(self) -> Range<usize> {
        self.row..self.row + self.count
    }
}

/// A tile's rows: the path, with its states first, and then the observables.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub path: Path<Slot>,
    pub observables: Slot,
}

impl Layout {
    pub(super) fn new(
        equations: &Equations,
        scheme: &dyn Scheme,
        recipe: &Recipe,
        precision: Precision,
        watches: Option<&Watches>,
    ) -> Self {
        use Extent::{Count, EachState, One};
        let is_fixed = matches!(recipe.motion, Motion::Fixed { .. });
        let state = if is_fixed {
            State::extents(scheme.needs().carried, precision)
        } else {
            State { x: EachState, carried: Vec::new(), residue: None }
        };
        let cut =
            Cut { left: One, increments: Count(equations.noises.len()), stretch_left: One, stride: One, slack: One };
        let walker = match (recipe.motion, scheme.embedded()) {
            (Motion::Adaptive { is_dense }, Some(embedded)) => {
                Some(Walker::extents(embedded, precision, is_dense, watches.map(|watches| watches.next_modes.len())))
            }
            _ => None,
        };
        let extents = Path {
            state,
            passage: equations.can_stop().then(|| Passage::all(One)),
            walker,
            cut: (is_fixed && watches.is_some()).then_some(cut),
        };

        let mut next_row = 0;
        let mut allot = |count: usize| {
            next_row += count;
            Slot { row: next_row - count, count }
        };
        let path = extents.map(&mut |extent| match extent {
            One => allot(1),
            &Count(count) => allot(count),
            EachState => allot(equations.states.len()),
        });
        Self { path, observables: allot(equations.observables.len()) }
    }

    pub fn states(&self) -> Slot {
        self.path.state.x
    }

    /// How many rows the programs carry.
    pub fn carried(&self) -> usize {
        self.observables.row
    }

    pub fn rows(&self) -> usize {
        self.observables.rows().end
    }

    /// The row of a state or an observable.
    pub fn row_of(&self, quantity: usize) -> usize {
        match quantity.checked_sub(self.states().count) {
            Some(observable) => self.observables.row + observable,
            None => self.states().row + quantity,
        }
    }

    /// The observables that fail a path by not being finite, of which there are none at a time that is not saved. A path
    /// that has not stopped has no stopping time, and that is no failure.
    pub fn checked_observables(&self, is_saved: bool) -> Slot {
        let count = self.observables.count - usize::from(self.path.passage.is_some());
        Slot { count: if is_saved { count } else { 0 }, ..self.observables }
    }
}
