//! Encodes instructions.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::machine::{AREAS, Area, Machine};
use super::opcodes::{self, Forms};
use super::select::{Op, reorder_table};
use crate::tape::{Comparison, Primitive, Shape};

type Result<T = ()> = std::result::Result<T, IcedError>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub area: Area,
    pub offset: usize,
    /// Whether one number there fills every lane.
    pub broadcast: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(usize),
    Memory(Address),
}

/// The register that points to each [`Area`]. All of these, and every vector register, are the callee's to change.
const BASES: [Register; AREAS] = [
    Register::RDI,
    Register::RAX,
    Register::RDX,
    Register::RCX,
    Register::R8,
    Register::R9,
    Register::R10,
    Register::R11,
];
const ITERATIONS: Register = Register::RSI;

pub(super) struct Assembler {
    machine: Machine,
    encoder: Encoder,
    length: u64,
    loop_start: u64,
}

impl Assembler {
    /// Starts a function by loading the address of each area.
    pub fn new(machine: Machine) -> Result<Self> {
        let mut assembler = Self { machine, encoder: Encoder::new(64), length: 0, loop_start: 0 };
        // Backwards, since the first base is also the argument that points to them all.
        for (index, &base) in BASES.iter().enumerate().rev() {
            let pointer = MemoryOperand::with_base_displ(Register::RDI, 8 * index as i64);
            assembler.emit(Instruction::with2(Code::Mov_r64_rm64, base, pointer)?)?;
        }
        Ok(assembler)
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        self.emit(Instruction::with(Code::VEX_Vzeroupper))?;
        self.emit(Instruction::with(Code::Retnq))?;
        Ok(self.encoder.take_buffer())
    }

    pub fn start_loop(&mut self) {
        self.loop_start = self.length;
    }

    /// Moves on to the memory of the next iteration, and jumps back if there is one.
    pub fn end_loop(&mut self, shape: Shape) -> Result {
        let number = self.machine.precision.bytes();
        let row = self.machine.row_bytes();
        let strides = [
            (Area::PerStep, shape.per_step * number),
            (Area::Stream, shape.stream * row),
            (Area::Outputs, shape.outputs * row),
        ];
        for (area, bytes) in strides.into_iter().filter(|&(_, bytes)| bytes > 0) {
            let next = self.memory(Address { area, offset: bytes, broadcast: false });
            self.emit(Instruction::with2(Code::Lea_r64_m, BASES[area as usize], next)?)?;
        }
        self.emit(Instruction::with1(Code::Dec_rm64, ITERATIONS)?)?;
        self.emit(Instruction::with_branch(Code::Jne_rel32_64, self.loop_start)?)
    }

    pub fn load(&mut self, to: usize, from: Address) -> Result {
        let code = self.form(if from.broadcast { opcodes::BROADCAST } else { opcodes::LOAD });
        self.emit(Instruction::with2(code, self.vector(to), self.memory(Address { broadcast: false, ..from }))?)
    }

    pub fn store(&mut self, to: Address, from: usize) -> Result {
        self.emit(Instruction::with2(self.form(opcodes::STORE), self.memory(to), self.vector(from))?)
    }

    pub fn copy(&mut self, to: usize, from: usize) -> Result {
        self.emit(Instruction::with2(self.form(opcodes::LOAD), self.vector(to), self.vector(from))?)
    }

    /// An operation that leaves its operands alone. Only the second of two may be in memory.
    pub fn operation(&mut self, op: Op, to: usize, operands: &[Operand]) -> Result {
        let code = self.form(opcodes::of(op));
        let to = self.vector(to);
        let register = |position: usize| match operands[position] {
            Operand::Register(index) => self.vector(index),
            Operand::Memory(_) => Register::None,
        };
        let with_immediate = |immediate: u8| Instruction::with3(code, to, register(0), u32::from(immediate));
        let instruction = match op {
            Op::Same(Primitive::Choose(comparison)) => {
                return self.choose(code, comparison, to, [0, 1, 2, 3].map(register));
            }
            Op::Same(Primitive::Sqrt | Primitive::Exponent) => Instruction::with2(code, to, register(0)),
            // Round down, and raise no exception.
            Op::Same(Primitive::Floor) => with_immediate(0b1001),
            Op::Same(Primitive::ShiftLeft(count) | Primitive::ShiftRight(count)) => with_immediate(count),
            Op::OddDown => with_immediate(32),
            Op::SwapMiddle => with_immediate(0b11_01_10_00),
            Op::GatherEven => self.three(code, to, register(0), operands[1], Some(0b10_00_10_00)),
            _ => self.three(code, to, register(0), operands[1], None),
        };
        self.emit(instruction?)
    }

    /// An operation that overwrites `first`. Place `k` holds the operation's operand `order[k]`.
    pub fn in_place(&mut self, op: Op, order: [usize; 3], first: usize, second: usize, third: Operand) -> Result {
        let first = self.vector(first);
        let second = self.vector(second);
        let instruction = match op {
            Op::Same(Primitive::MulAdd { negate_product, negate_addend }) => {
                let forms = opcodes::mul_add(negate_product, negate_addend, order);
                self.three(self.form(forms), first, second, third, None)
            }
            Op::Logic(table) => {
                self.three(self.form(opcodes::of(op)), first, second, third, Some(reorder_table(table, order)))
            }
            _ => unreachable!("{op:?} does not work in place"),
        };
        self.emit(instruction?)
    }

    /// Compares into a mask, which on AVX2 is the scratch register, and blends by it.
    fn choose(
        &mut self,
        blend: Code,
        comparison: Comparison,
        to: Register,
        [a, b, then, otherwise]: [Register; 4],
    ) -> Result {
        let predicate: u32 = match comparison {
            Comparison::Equal => 0,
            Comparison::Less => 1,
            Comparison::LessEqual => 2,
        };
        let mask = if self.machine.avx512 { Register::K1 } else { self.vector(self.machine.registers()) };
        self.emit(Instruction::with4(self.form(opcodes::COMPARE), mask, a, b, predicate)?)?;
        if !self.machine.avx512 {
            return self.emit(Instruction::with4(blend, to, otherwise, then, mask)?);
        }
        let mut instruction = Instruction::with3(blend, to, otherwise, then)?;
        instruction.set_op_mask(mask);
        self.emit(instruction)
    }

    /// An instruction with three operands, and perhaps a byte after them.
    fn three(&self, code: Code, a: Register, b: Register, c: Operand, immediate: Option<u8>) -> Result<Instruction> {
        match (c, immediate.map(u32::from)) {
            (Operand::Register(c), None) => Instruction::with3(code, a, b, self.vector(c)),
            (Operand::Register(c), Some(immediate)) => Instruction::with4(code, a, b, self.vector(c), immediate),
            (Operand::Memory(c), None) => Instruction::with3(code, a, b, self.memory(c)),
            (Operand::Memory(c), Some(immediate)) => Instruction::with4(code, a, b, self.memory(c), immediate),
        }
    }

    fn form(&self, forms: Forms) -> Code {
        let [wide_f64, wide_f32, narrow_f64, narrow_f32] = forms;
        let precision = self.machine.precision;
        if self.machine.avx512 { precision.pick(wide_f64, wide_f32) } else { precision.pick(narrow_f64, narrow_f32) }
    }

    fn vector(&self, index: usize) -> Register {
        (if self.machine.avx512 { Register::ZMM0 } else { Register::YMM0 }) + index as u32
    }

    fn memory(&self, Address { area, offset, broadcast }: Address) -> MemoryOperand {
        MemoryOperand::with_base_displ_bcst_seg(BASES[area as usize], offset as i64, broadcast, Register::None)
    }

    fn emit(&mut self, instruction: Instruction) -> Result {
        self.length += self.encoder.encode(&instruction, self.length)? as u64;
        Ok(())
    }
}
