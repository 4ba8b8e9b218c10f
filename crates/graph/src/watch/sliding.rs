//! A path that both sides of a jump push into slides along it, as dry friction holds a block at rest.
//!
//! After Filippov, its drift is then its own side's plus a *share* of the jump to the other side's: just enough that it
//! stays on the switch. It leaves when that share reaches 0 or 1. Where it slides along several switches, their shares
//! solve a linear system.

use std::collections::BTreeMap;

use super::switches::{Arrival, Clearance, Kind, Switch, next_modes};
use super::tools::{derivatives, substitute};
use crate::expr::{Builder, Expr};
use crate::op::{Input, Op};

/// Each switch takes a pass over the model. Past so many nodes in all, or so many products in the linear system, no
/// path slides, and one that should runs out of steps.
const MOST_WORK: usize = 20_000_000;
const MOST_PRODUCTS: usize = 200_000;
/// A share is computed from many terms, each rounded.
const SHARE_SIZE: f64 = 32.0;

/// A switch whose jump changes the rate at which paths approach it.
struct Slider<'a> {
    /// Among the switches.
    position: usize,
    /// The mode that says whether the path is sliding along it.
    flag: Expr<'a>,
    /// The mode on the nearest other side, and the margin to there.
    other_mode: Expr<'a>,
    margin: Expr<'a>,
    /// What crossing adds to each state's drift.
    jump: Vec<Option<Expr<'a>>>,
    /// And to the margin's rate. If that is positive, a path that is pushed in from one side can be pushed back.
    push_back: Expr<'a>,
}

pub(super) struct Sliding<'a, 'b> {
    builder: &'a Builder,
    switches: &'b [Switch<'a>],
    own_drifts: &'b [Expr<'a>],
    sliders: Vec<Slider<'a>>,
    /// For each slider. Zero unless its flag is set.
    shares: Vec<Expr<'a>>,
}

impl<'a, 'b> Sliding<'a, 'b> {
    pub fn new(builder: &'a Builder, switches: &'b [Switch<'a>], own_drifts: &'b [Expr<'a>]) -> Self {
        let mut sliding = Self { builder, switches, own_drifts, sliders: Vec::new(), shares: Vec::new() };
        let jumps: Vec<usize> = (0..switches.len()).filter(|&position| switches[position].is_jump).collect();
        let arguments: Vec<Expr> = jumps.iter().map(|&position| switches[position].argument).collect();
        let moved = derivatives(builder, &arguments, false, &vec![Some(builder.time()); own_drifts.len()]);
        let candidates: Vec<usize> =
            jumps.iter().zip(moved).filter_map(|(&position, rate)| rate.map(|_| position)).collect();
        if candidates.len() * builder.graph().len() <= MOST_WORK {
            for position in candidates {
                let slider = sliding.slider(position);
                sliding.sliders.extend(slider);
            }
        }
        match sliding.solve_shares() {
            Some(shares) => sliding.shares = shares,
            None => sliding.sliders.clear(),
        }
        sliding
    }

    fn slider(&self, position: usize) -> Option<Slider<'a>> {
        let Switch { kind, argument, mode, input, .. } = self.switches[position];
        let is_low = (argument - mode).less(0.5);
        let other_mode = if kind == Kind::Side { -mode } else { mode + is_low.select(-1.0, 1.0) };
        let margin =
            if kind == Kind::Side { mode * argument } else { is_low.select(argument - mode, mode + 1.0 - argument) };

        let across = substitute(self.builder, self.own_drifts, |each, _| (each == input).then_some(other_mode));
        let change =
            |&own: &Expr<'a>| Some(across.of(own)).filter(|other| other.node() != own.node()).map(|other| other - own);
        let jump: Vec<_> = self.own_drifts.iter().map(change).collect();
        let push_back = derivatives(self.builder, &[margin], false, &jump)[0]?;
        let flag = self.builder.add(Op::Input(Input::State((self.first_flag() + self.sliders.len()) as u32)));
        Some(Slider { position, flag, other_mode, margin, jump, push_back })
    }

    /// The flags follow the switches' own modes.
    fn first_flag(&self) -> usize {
        self.own_drifts.len() + self.switches.len()
    }

    /// `None` if that takes too many operations.
    fn solve_shares(&self) -> Option<Vec<Expr<'a>>> {
        let margins: Vec<Expr> = self.sliders.iter().map(|slider| slider.margin).collect();
        let own: Vec<_> = self.own_drifts.iter().copied().map(Some).collect();
        let own_rates = derivatives(self.builder, &margins, true, &own);
        // The equation of a switch that the path is not on says that its share is zero.
        let mut equations = Vec::new();
        for (slider, rate) in self.sliders.iter().zip(own_rates) {
            let right = rate.map_or(self.builder.constant(0.0), |rate| slider.flag.select(-rate, 0.0));
            equations.push(Equation { terms: BTreeMap::new(), right });
        }
        for (column, slider) in self.sliders.iter().enumerate() {
            for (row, entry) in derivatives(self.builder, &margins, false, &slider.jump).into_iter().enumerate() {
                let is_active = self.sliders[row].flag.min(slider.flag);
                equations[row]
                    .terms
                    .extend(entry.map(|entry| (column, is_active.select(entry, f64::from(row == column)))));
            }
        }
        solve(equations)
    }

    fn find(&self, position: usize) -> Option<usize> {
        self.sliders.binary_search_by_key(&position, |slider| slider.position).ok()
    }

    pub fn can_slide(&self, position: usize) -> bool {
        self.find(position).is_some()
    }

    pub fn drifts(&self) -> Vec<Expr<'a>> {
        let mut drifts = self.own_drifts.to_vec();
        for (slider, &share) in self.sliders.iter().zip(&self.shares) {
            for (drift, jump) in drifts.iter_mut().zip(&slider.jump) {
                *drift = jump.map_or(*drift, |jump| *drift + slider.flag.select(share * jump, 0.0));
            }
        }
        drifts
    }

    /// While a path slides along a switch, the two ends of its share take the place of the switch's own clearances.
    pub fn clearances(&self, position: usize, own: Vec<Clearance<'a>>) -> Vec<Clearance<'a>> {
        let Some(index) = self.find(position) else { return own };
        let flag = self.sliders[index].flag;
        let ends = [self.shares[index], 1.0 - self.shares[index]];
        let clearance = |(k, end): (usize, Expr<'a>)| Clearance {
            value: flag.select(end, own.get(k).map_or(self.builder.constant(f64::INFINITY), |own| own.value)),
            size: flag.select(SHARE_SIZE, own[0].size),
        };
        ends.into_iter().enumerate().map(clearance).collect()
    }

    /// The switches' modes at a new point, and then the flags.
    pub fn next_modes(&self) -> Vec<Expr<'a>> {
        let mut flags: Vec<Expr> = self.sliders.iter().map(|slider| slider.flag).collect();
        let mut fresh = flags.clone();
        let mut modes = next_modes(self.builder, self.switches, |position, arrival| {
            let Some(index) = self.find(position) else { return arrival.mode };
            let trial = self.trial(index, arrival);
            flags[index] = trial.is_on_switch;
            fresh[index] = arrival.mode;
            trial.mode
        });
        // One switch's release changes the others' shares.
        for _ in 0..self.sliders.len().min(2) {
            self.release(&mut modes, &mut flags, &fresh);
        }
        modes.extend(flags);
        modes
    }

    /// A path that has just crossed a switch, or is on it, is first taken to slide.
    fn trial(&self, index: usize, arrival: Arrival<'a>) -> Trial<'a> {
        let slider = &self.sliders[index];
        let Switch { kind, argument, mode, .. } = self.switches[slider.position];
        // The argument may itself have jumped, which carries the path off the switch or over it.
        let is_continuous = arrival.argument.equal(argument);
        let goes_on = slider.flag.min(is_continuous);
        let (is_exactly_on, has_crossed, side) = match kind {
            Kind::Side => {
                let is_zero = arrival.mode.equal(0.0);
                (is_zero, (arrival.mode * mode).less(0.0), is_zero.select(1.0, arrival.mode))
            }
            Kind::Whole => {
                let is_near = (arrival.argument - arrival.mode.max(mode)).abs().less(1e-3);
                (arrival.argument.equal(arrival.mode), arrival.mode.not_equal(mode).min(is_near), arrival.mode)
            }
        };
        let is_on_switch = goes_on.max(is_exactly_on).max(has_crossed.min(is_continuous));
        Trial { is_on_switch, mode: goes_on.select(mode, side) }
    }

    /// Clears the flag of each switch that does not hold the path, and gives it the mode of the side that it leaves by.
    fn release(&self, modes: &mut [Expr<'a>], flags: &mut [Expr<'a>], fresh: &[Expr<'a>]) {
        let mut roots = self.shares.clone();
        roots.extend(self.sliders.iter().flat_map(|slider| [slider.push_back, slider.other_mode]));
        let values = [&*modes, &*flags].concat();
        let tried =
            substitute(self.builder, &roots, |input, _| Some(values[input.checked_sub(self.own_drifts.len())?]));
        let direction = self.builder.add(Op::Input(Input::Step));
        for (index, slider) in self.sliders.iter().enumerate() {
            let share = tried.of(self.shares[index]);
            let attracts = (direction * tried.of(slider.push_back)).greater(0.0);
            let mode = modes[slider.position];
            let exit = attracts.select(share.less(1.0).select(mode, tried.of(slider.other_mode)), fresh[index]);
            modes[slider.position] = flags[index].select(exit, mode);
            flags[index] = flags[index].min(attracts).min(share.greater(0.0)).min(share.less(1.0));
        }
    }
}

struct Trial<'a> {
    is_on_switch: Expr<'a>,
    mode: Expr<'a>,
}

/// One row of a sparse linear system, which has a term on the diagonal.
#[derive(Clone)]
struct Equation<'a> {
    terms: BTreeMap<usize, Expr<'a>>,
    right: Expr<'a>,
}

/// Gaussian elimination in the given order, which suits friction's definite matrices. An unknown whose equation repeats
/// earlier ones is zero.
fn solve(mut equations: Vec<Equation>) -> Option<Vec<Expr>> {
    let diagonal: Vec<Expr> = equations.iter().enumerate().map(|(k, equation)| equation.terms[&k]).collect();
    let mut inverses = Vec::new();
    let mut products = 0;
    for k in 0..equations.len() {
        let pivot = equations[k].terms.remove(&k)?;
        let inverse = pivot.abs().greater(1e-5 * diagonal[k].abs()).select(1.0 / pivot, 0.0);
        inverses.push(inverse);
        let source = equations[k].clone();
        for equation in &mut equations[k + 1..] {
            let Some(entry) = equation.terms.remove(&k) else { continue };
            let factor = entry * inverse;
            for (&column, &term) in &source.terms {
                let before = equation.terms.get(&column).copied().unwrap_or(term.builder().constant(0.0));
                equation.terms.insert(column, before - factor * term);
            }
            equation.right = equation.right - factor * source.right;
            products += source.terms.len() + 1;
        }
        if products > MOST_PRODUCTS {
            return None;
        }
    }
    let mut unknowns: Vec<Expr> = equations.iter().map(|equation| equation.right).collect();
    for (k, equation) in equations.iter().enumerate().rev() {
        let rest = equation.terms.iter().fold(equation.right, |rest, (&column, &term)| rest - term * unknowns[column]);
        unknowns[k] = rest * inverses[k];
    }
    Some(unknowns)
}
