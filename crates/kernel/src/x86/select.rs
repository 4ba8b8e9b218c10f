//! Instruction selection: repeats a tape for several vectors of paths, in x86's own operations.

use rustc_hash::FxHashMap;

use super::machine::Machine;
use crate::precision::Precision;
use crate::tape::{Primitive, Source, Tape, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// A value in memory, for the vector with this number.
    Read(Source, u8),
    /// A primitive that x86 has as it is.
    Same(Primitive),
    /// Any function of three bits, given by its truth table.
    Logic(u8),
    /// The 64-bit products of the even 32-bit words.
    MulEven,
    /// Moves each odd word down to the even place, and clears the odd one.
    OddDown,
    /// The even words of two vectors, as `a0 a2 b0 b2`.
    GatherEven,
    /// Swaps the middle two of every four words.
    SwapMiddle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Instruction {
    pub op: Op,
    slots: [usize; 4],
}

impl Instruction {
    pub fn operands(&self) -> &[usize] {
        let arity = match self.op {
            Op::Read(..) => 0,
            Op::Same(primitive) => primitive.arity(),
            Op::OddDown | Op::SwapMiddle => 1,
            Op::MulEven | Op::GatherEven => 2,
            Op::Logic(_) => 3,
        };
        &self.slots[..arity]
    }

    pub fn is_read(&self) -> bool {
        matches!(self.op, Op::Read(..))
    }
}

/// A value that leaves the loop body.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub value: usize,
    /// The number of the state or output.
    pub row: u32,
    pub copy: u8,
}

/// A loop body whose values are the positions of its instructions, and have no registers yet.
#[derive(Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// Whether each value can change from one iteration to the next.
    pub varies: Vec<bool>,
    pub next_states: Vec<Exit>,
    pub outputs: Vec<Exit>,
    known: FxHashMap<Instruction, usize>,
}

/// x86 multiplies only the even 32-bit words, so f32 lanes stay split in two vectors from one Philox round to the next.
#[derive(Clone, Copy)]
enum Words {
    Packed(usize),
    Split { even: usize, odd: usize },
}

/// How many vectors of paths one iteration takes, and how many of those advance together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub copies: usize,
    pub abreast: usize,
}

/// Work that is the same for every copy is shared among them, because equal instructions are merged.
pub(super) fn select(tape: &Tape, machine: Machine, Layout { copies, abreast }: Layout) -> Code {
    let mut code = Code::default();
    let mut values = vec![Words::Packed(0); tape.instructions.len() * copies];
    code.known.reserve(values.len());
    for first in (0..copies).step_by(abreast) {
        for (position, instruction) in tape.instructions.iter().enumerate() {
            for copy in first..first + abreast {
                let operand = |position: usize| values[instruction.slots[position] as usize * copies + copy];
                values[position * copies + copy] =
                    code.translate(instruction.op, operand, copy as u8, machine.precision);
            }
        }
    }
    let mut exits = |roots: &[Value]| {
        let mut exits = Vec::with_capacity(roots.len() * copies);
        for (row, &root) in roots.iter().enumerate() {
            for copy in 0..copies {
                let value = code.packed(values[root as usize * copies + copy]);
                exits.push(Exit { value, row: row as u32, copy: copy as u8 });
            }
        }
        exits
    };
    let mut next_states = exits(&tape.next_states);
    let mut outputs = exits(&tape.outputs);
    next_states.retain(|next| code.instructions[next.value].op != Op::Read(Source::State(next.row), next.copy));
    // A state that is handed on as it is gets copied first, since its own memory is about to change.
    for exit in next_states.iter_mut().chain(&mut outputs) {
        if matches!(code.instructions[exit.value].op, Op::Read(Source::State(_), _)) {
            exit.value = code.add(Op::Same(Primitive::Or), &[exit.value; 2]);
        }
    }
    code.next_states = next_states;
    code.outputs = outputs;
    if machine.avx512 {
        code.fuse_logic();
    }
    code
}

impl Code {
    pub fn exits(&self) -> impl Iterator<Item = &Exit> {
        self.next_states.iter().chain(&self.outputs)
    }

    /// The value that reads this input, if any does.
    pub fn read(&self, source: Source, copy: u8) -> Option<usize> {
        self.known.get(&Instruction { op: Op::Read(source, copy), slots: [0; 4] }).copied()
    }

    /// Whether the states are few enough to stay in registers from one iteration to the next.
    pub fn carries_states(&self, machine: Machine) -> bool {
        self.next_states.len() <= machine.registers().div_ceil(2)
    }

    /// How often each value is used. Dead values have zero.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.instructions.len()];
        for exit in self.exits() {
            uses[exit.value] += 1;
        }
        for (value, instruction) in self.instructions.iter().enumerate().rev() {
            if uses[value] > 0 {
                for &operand in instruction.operands() {
                    uses[operand] += 1;
                }
            }
        }
        uses
    }

    fn add(&mut self, op: Op, operands: &[usize]) -> usize {
        let mut slots = [0; 4];
        slots[..operands.len()].copy_from_slice(operands);
        *self.known.entry(Instruction { op, slots }).or_insert_with_key(|&instruction| {
            let fresh = matches!(op, Op::Read(Source::PerStep(_) | Source::State(_) | Source::Stream(_), _));
            self.varies.push(fresh || operands.iter().any(|&operand| self.varies[operand]));
            self.instructions.push(instruction);
            self.instructions.len() - 1
        })
    }

    fn translate(&mut self, op: Primitive, operand: impl Fn(usize) -> Words, copy: u8, precision: Precision) -> Words {
        let is_split = |position| matches!(operand(position), Words::Split { .. });
        Words::Packed(match op {
            Primitive::Read(source) => self.add(Op::Read(source, if source.is_shared() { 0 } else { copy }), &[]),
            Primitive::MulLow | Primitive::MulHigh => {
                let a = self.split(operand(0));
                let b = self.split(operand(1));
                let [even, odd] = [0, 1].map(|half| {
                    let product = self.add(Op::MulEven, &[a[half], b[half]]);
                    if op == Primitive::MulHigh { self.add(Op::OddDown, &[product]) } else { product }
                });
                return precision.pick(Words::Packed(even), Words::Split { even, odd });
            }
            Primitive::Xor if is_split(0) || is_split(1) => {
                let a = self.split(operand(0));
                let b = self.split(operand(1));
                let [even, odd] = [0, 1].map(|half| self.add(Op::Same(op), &[a[half], b[half]]));
                return Words::Split { even, odd };
            }
            _ => {
                let operands: [usize; 4] =
                    std::array::from_fn(|k| if k < op.arity() { self.packed(operand(k)) } else { 0 });
                self.add(Op::Same(op), &operands[..op.arity()])
            }
        })
    }

    /// Two vectors whose even places hold the even words and the odd words.
    fn split(&mut self, words: Words) -> [usize; 2] {
        match words {
            Words::Split { even, odd } => [even, odd],
            Words::Packed(value) => match self.instructions[value].op {
                Op::Read(source, _) if source.is_shared() => [value; 2],
                _ => [value, self.add(Op::OddDown, &[value])],
            },
        }
    }

    fn packed(&mut self, words: Words) -> usize {
        match words {
            Words::Packed(value) => value,
            Words::Split { even, odd } => {
                let gathered = self.add(Op::GatherEven, &[even, odd]);
                self.add(Op::SwapMiddle, &[gathered])
            }
        }
    }

    /// Merges pairs of bitwise operations into one `vpternlog`.
    fn fuse_logic(&mut self) {
        let uses = self.use_counts();
        for value in 0..self.instructions.len() {
            let outer = self.instructions[value].op;
            let [first, second, ..] = self.instructions[value].slots;
            for (fused, other) in [(first, second), (second, first)] {
                if let Some(inner) = bitwise(self.instructions[fused].op, TRUTH[0], TRUTH[1])
                    && let Some(table) = bitwise(outer, inner, TRUTH[2])
                    && uses[fused] == 1
                    && self.varies[fused] == self.varies[value]
                {
                    let [a, b, ..] = self.instructions[fused].slots;
                    self.instructions[value] = Instruction { op: Op::Logic(table), slots: [a, b, other, 0] };
                    break;
                }
            }
        }
    }
}

/// The truth table of `op` from those of its operands, if it is a bitwise operation.
fn bitwise(op: Op, a: u8, b: u8) -> Option<u8> {
    match op {
        Op::Same(Primitive::And) => Some(a & b),
        Op::Same(Primitive::Or) => Some(a | b),
        Op::Same(Primitive::Xor) => Some(a ^ b),
        _ => None,
    }
}

/// The truth table of each of `vpternlog`'s operands on its own.
const TRUTH: [u8; 3] = [0xF0, 0xCC, 0xAA];

/// The table of the same function when operand `order[k]` is passed in place `k`.
pub(super) fn reorder_table(table: u8, order: [usize; 3]) -> u8 {
    (0..8).fold(0, |reordered, row| {
        let original: u8 = (0..3).map(|place| ((row >> (2 - place)) & 1) << (2 - order[place])).sum();
        reordered | ((table >> original) & 1) << row
    })
}
