//! Hides latency: chooses how many vectors to interleave, and orders instructions so that each finds its operands ready.

use std::collections::BTreeSet;

use super::Machine;
use super::select::{Code, Layout, Op};
use crate::tape::{Primitive, Source};

/// The live computed values of some code, in the order to emit them.
pub(super) struct Order {
    pub before_loop: Vec<usize>,
    pub body: Vec<usize>,
}

/// Counts the values that want a register, as instructions are issued.
struct Pressure<'a> {
    code: &'a Code,
    carries_states: bool,
    uses_left: Vec<u32>,
    live: isize,
}

impl<'a> Pressure<'a> {
    fn new(code: &'a Code, machine: Machine) -> Self {
        let carries_states = code.carries_states(machine);
        let carried = if carries_states { code.next_states.len() } else { 0 };
        let mut uses_left = code.use_counts();
        // The other results go straight to memory.
        code.results().skip(carried).for_each(|result| uses_left[result.value] -= 1);
        Self { code, carries_states, uses_left, live: carried as isize }
    }

    fn holds_register(&self, value: usize) -> bool {
        match self.code.instructions[value].op {
            Op::Read(Source::State(row), _) => {
                self.carries_states && self.code.next_states.iter().any(|next| next.row == row)
            }
            Op::Read(..) => false,
            _ => self.code.varies[value],
        }
    }

    /// The change in live values if `value` were computed now.
    fn growth(&self, value: usize) -> isize {
        let operands = self.code.instructions[value].operands();
        let dies = |(position, operand): &(usize, &usize)| {
            let here = operands.iter().filter(|other| other == operand).count();
            !operands[..*position].contains(operand)
                && self.uses_left[**operand] == here as u32
                && self.holds_register(**operand)
        };
        isize::from(self.uses_left[value] > 0) - operands.iter().enumerate().filter(dies).count() as isize
    }

    fn issue(&mut self, value: usize) {
        self.live += self.growth(value);
        self.code.instructions[value].operands().iter().for_each(|&operand| self.uses_left[operand] -= 1);
    }
}

fn unscheduled(code: &Code) -> Order {
    let uses = code.use_counts();
    let live = (0..uses.len()).filter(|&value| uses[value] > 0 && !code.instructions[value].is_read());
    let (body, before_loop) = live.partition(|&value| code.varies[value]);
    Order { before_loop, body }
}

/// How many vectors to interleave, judged from the code for one. More hide more latency until registers run out.
pub(super) fn layout(single: &Code, machine: Machine, lanes: usize) -> Layout {
    let body = unscheduled(single).body;
    let mut pressure = Pressure::new(single, machine);
    let total: isize = body
        .iter()
        .map(|&value| {
            pressure.issue(value);
            pressure.live
        })
        .sum();
    let typical = (total as usize).div_ceil(body.len().max(1));
    // Some spilling costs less than the latency that it hides. Only the tiniest loops gain from eight.
    let fits = |&copies: &usize| {
        let longest = if copies == 8 { 64 } else { 2500 };
        copies * machine.lanes() <= lanes && copies * typical <= 56 && copies * body.len() <= longest
    };
    let abreast = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
    // The processor overlaps short bodies that follow one another by itself, which spares AVX2's few registers.
    match !machine.avx512 && body.len() <= 64 && 8 * machine.lanes() <= lanes {
        true if typical > 4 => Layout { copies: 8, abreast: abreast.min(2) },
        true => Layout { copies: 8, abreast },
        false => Layout { copies: abreast, abreast },
    }
}

/// Rough cycle counts for recent Intel and AMD cores: until the result is ready, and for which the divider is busy.
fn cost(op: Op, machine: Machine) -> (usize, usize) {
    let divider = |cycles: usize| (cycles + 8, if machine.avx512 { cycles } else { cycles / 2 });
    match op {
        Op::Same(Primitive::Div) => divider(machine.precision.pick(16, 11)),
        Op::Same(Primitive::Sqrt) => divider(machine.precision.pick(20, 12)),
        Op::Same(Primitive::Floor) => (8, 0),
        Op::MulEven => (5, 0),
        Op::Same(Primitive::And | Primitive::Or | Primitive::Xor | Primitive::IntAdd | Primitive::IntSub) => (1, 0),
        Op::Same(Primitive::ShiftLeft(_) | Primitive::ShiftRight(_)) => (1, 0),
        Op::Same(_) => (4, 0),
        _ => (1, 0),
    }
}

/// List scheduling. The tape's order, which needs few registers, is kept except where an instruction would wait;
/// then a later one goes first, if there is a register for it.
pub(super) fn schedule(code: &Code, machine: Machine) -> Order {
    const CANDIDATES: usize = 24;
    let Order { before_loop, body } = unscheduled(code);
    let in_body = |value: usize| code.varies[value] && !code.instructions[value].is_read();
    let mut users = vec![Vec::new(); code.instructions.len()];
    let mut waiting_for = vec![0; code.instructions.len()];
    for &value in &body {
        for &operand in code.instructions[value].operands().iter().filter(|&&operand| in_body(operand)) {
            users[operand].push(value);
            waiting_for[value] += 1;
        }
    }
    let mut ready: BTreeSet<usize> = body.iter().copied().filter(|&value| waiting_for[value] == 0).collect();
    let divides = |value: usize| usize::from(cost(code.instructions[value].op, machine).1 > 0);
    let mut dividers_ready: usize = ready.iter().map(|&value| divides(value)).sum();
    let mut pressure = Pressure::new(code, machine);
    let limit = machine.registers() as isize - 1;
    // Time is counted in issue slots.
    let per_cycle = 2;
    let (mut now, mut divider_free, mut operands_ready) = (0, 0, vec![0; code.instructions.len()]);
    let mut order = Vec::with_capacity(body.len());
    while let Some(&first) = ready.first() {
        let cost = |value: usize| cost(code.instructions[value].op, machine);
        let start = |value: usize| operands_ready[value].max(now).max(if cost(value).1 > 0 { divider_free } else { 0 });
        let allowed = |&value: &usize| {
            value == first || pressure.live < limit || (pressure.live < 2 * limit && pressure.growth(value) <= 0)
        };
        let candidates = ready.iter().copied().take(CANDIDATES).filter(allowed);
        // None can start before now, so the search ends at the first that can, unless a division may be waiting.
        let mut best = (first, (usize::MAX, true));
        for value in candidates {
            let rank = (start(value), cost(value).1 == 0);
            best = if rank < best.1 { (value, rank) } else { best };
            if (rank.0 == now && (!rank.1 || dividers_ready == 0)) || pressure.live >= 2 * limit {
                break;
            }
        }
        let value = best.0;
        let (issued, (latency, divider)) = (start(value), cost(value));
        now = issued + 1;
        divider_free = divider_free.max(issued + divider * per_cycle);
        ready.remove(&value);
        dividers_ready -= divides(value);
        pressure.issue(value);
        order.push(value);
        for &user in &users[value] {
            operands_ready[user] = operands_ready[user].max(issued + latency * per_cycle);
            waiting_for[user] -= 1;
            if waiting_for[user] == 0 {
                ready.insert(user);
                dividers_ready += divides(user);
            }
        }
    }
    Order { before_loop, body: order }
}
