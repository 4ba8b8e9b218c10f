//! Hides latency: chooses how many vectors to interleave, and orders instructions so that each finds its operands ready.

use std::collections::BTreeSet;

use super::machine::Machine;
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
        for exit in code.exits().skip(carried) {
            uses_left[exit.value] -= 1;
        }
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
        let mut growth = isize::from(self.uses_left[value] > 0);
        for (position, &operand) in operands.iter().enumerate() {
            let is_repeat = operands[..position].contains(&operand);
            let uses_here = operands.iter().filter(|&&other| other == operand).count();
            if !is_repeat && self.uses_left[operand] == uses_here as u32 && self.holds_register(operand) {
                growth -= 1;
            }
        }
        growth
    }

    fn issue(&mut self, value: usize) {
        self.live += self.growth(value);
        for &operand in self.code.instructions[value].operands() {
            self.uses_left[operand] -= 1;
        }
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
    let mut total = 0;
    for &value in &body {
        pressure.issue(value);
        total += pressure.live;
    }
    let typical = (total as usize).div_ceil(body.len().max(1));
    // Some spilling costs less than the latency that it hides. Only the tiniest loops gain from eight.
    let fits = |&copies: &usize| {
        let longest = if copies == 8 { 64 } else { 2500 };
        copies * machine.lanes() <= lanes && copies * typical <= 56 && copies * body.len() <= longest
    };
    let abreast = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
    // The processor overlaps short bodies that follow one another by itself, which spares AVX2's few registers.
    let in_sequence = !machine.avx512 && body.len() <= 64 && 8 * machine.lanes() <= lanes;
    if in_sequence {
        Layout { copies: 8, abreast: if typical > 4 { abreast.min(2) } else { abreast } }
    } else {
        Layout { copies: abreast, abreast }
    }
}

/// Time is counted in issue slots, of which a cycle has so many.
const SLOTS_PER_CYCLE: usize = 2;
/// How many of the instructions that are ready may compete to go next.
const CANDIDATES: usize = 24;

/// Rough cycle counts for recent Intel and AMD cores.
#[derive(Clone, Copy)]
struct Cost {
    /// Until the result is ready.
    latency: usize,
    /// For which the divider is busy.
    divider: usize,
}

impl Cost {
    fn of(op: Op, machine: Machine) -> Self {
        let plain = |latency| Self { latency, divider: 0 };
        let dividing = |cycles| Self { latency: cycles + 8, divider: if machine.avx512 { cycles } else { cycles / 2 } };
        match op {
            Op::Same(Primitive::Div) => dividing(machine.precision.pick(16, 11)),
            Op::Same(Primitive::Sqrt) => dividing(machine.precision.pick(20, 12)),
            Op::Same(Primitive::Floor) => plain(8),
            Op::MulEven => plain(5),
            Op::Same(Primitive::And | Primitive::Or | Primitive::Xor | Primitive::IntAdd | Primitive::IntSub) => {
                plain(1)
            }
            Op::Same(Primitive::ShiftLeft(_) | Primitive::ShiftRight(_)) => plain(1),
            Op::Same(_) => plain(4),
            _ => plain(1),
        }
    }

    fn divides(self) -> bool {
        self.divider > 0
    }
}

/// The least goes first: the one that can start soonest, and among those a division.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    start: usize,
    spares_divider: bool,
}

/// List scheduling. The tape's order, which needs few registers, is kept except where an instruction would wait;
/// then a later one goes first, if there is a register for it.
pub(super) fn schedule(code: &Code, machine: Machine) -> Order {
    let Order { before_loop, body } = unscheduled(code);
    let mut scheduler = Scheduler::new(code, machine, &body);
    let mut order = Vec::with_capacity(body.len());
    while let Some(value) = scheduler.choose() {
        scheduler.issue(value);
        order.push(value);
    }
    Order { before_loop, body: order }
}

/// A model of the processor, part of the way through the loop's body.
struct Scheduler<'a> {
    code: &'a Code,
    machine: Machine,
    pressure: Pressure<'a>,
    /// The instructions that read each value.
    users: Vec<Vec<usize>>,
    /// How many of each instruction's operands are yet to be issued.
    waiting_for: Vec<u32>,
    /// The instructions that wait for none, and how many of those divide.
    ready: BTreeSet<usize>,
    ready_divisions: usize,
    now: usize,
    divider_free_at: usize,
    operands_ready_at: Vec<usize>,
}

impl<'a> Scheduler<'a> {
    fn new(code: &'a Code, machine: Machine, body: &[usize]) -> Self {
        let count = code.instructions.len();
        let is_in_body = |value: usize| code.varies[value] && !code.instructions[value].is_read();
        let mut users = vec![Vec::new(); count];
        let mut waiting_for = vec![0; count];
        for &value in body {
            for &operand in code.instructions[value].operands().iter().filter(|&&operand| is_in_body(operand)) {
                users[operand].push(value);
                waiting_for[value] += 1;
            }
        }
        let ready: BTreeSet<usize> = body.iter().copied().filter(|&value| waiting_for[value] == 0).collect();
        let ready_divisions =
            ready.iter().filter(|&&value| Cost::of(code.instructions[value].op, machine).divides()).count();
        Self {
            code,
            machine,
            pressure: Pressure::new(code, machine),
            users,
            waiting_for,
            ready,
            ready_divisions,
            now: 0,
            divider_free_at: 0,
            operands_ready_at: vec![0; count],
        }
    }

    fn cost(&self, value: usize) -> Cost {
        Cost::of(self.code.instructions[value].op, self.machine)
    }

    fn rank(&self, value: usize) -> Rank {
        let divides = self.cost(value).divides();
        let unit_free_at = if divides { self.divider_free_at } else { 0 };
        Rank { start: self.operands_ready_at[value].max(self.now).max(unit_free_at), spares_divider: !divides }
    }

    /// The instruction to issue next, if any is left.
    fn choose(&self) -> Option<usize> {
        let mut best = *self.ready.first()?;
        let limit = self.machine.registers() as isize - 1;
        if self.pressure.live >= 2 * limit {
            return Some(best);
        }
        let mut best_rank = self.rank(best);
        for &value in self.ready.iter().take(CANDIDATES).skip(1) {
            // None can start before now, so the search ends at the first that can, unless a division may be waiting.
            if best_rank.start == self.now && (!best_rank.spares_divider || self.ready_divisions == 0) {
                break;
            }
            let has_register = self.pressure.live < limit || self.pressure.growth(value) <= 0;
            let rank = self.rank(value);
            if has_register && rank < best_rank {
                best = value;
                best_rank = rank;
            }
        }
        Some(best)
    }

    fn issue(&mut self, value: usize) {
        let start = self.rank(value).start;
        let cost = self.cost(value);
        self.now = start + 1;
        self.divider_free_at = self.divider_free_at.max(start + cost.divider * SLOTS_PER_CYCLE);
        self.ready.remove(&value);
        self.ready_divisions -= usize::from(cost.divides());
        self.pressure.issue(value);
        for &user in &self.users[value] {
            self.operands_ready_at[user] = self.operands_ready_at[user].max(start + cost.latency * SLOTS_PER_CYCLE);
            self.waiting_for[user] -= 1;
            if self.waiting_for[user] == 0 {
                self.ready.insert(user);
                self.ready_divisions += usize::from(self.cost(user).divides());
            }
        }
    }
}
