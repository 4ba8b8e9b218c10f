//! The tape: the body of a loop, in the primitives that a back end must provide.
//!
//! A value is the bits of one lane, as wide as the float type. Each primitive reads them as a float or an unsigned
//! integer and has exactly one right result, apart from the sign and payload of a NaN.

use crate::Precision;

/// The position of an instruction in its tape, and so its result.
pub(crate) type Value = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// These bits, in every lane.
    Literal(u64),
    /// Shared by all lanes and iterations.
    Constant(u32),
    /// Shared by all lanes, with a new row of values in each iteration.
    PerStep(u32),
    /// One value for each lane.
    Column(u32),
    /// One value for each lane, carried from one iteration to the next.
    State(u32),
    /// One value for each lane and iteration.
    Stream(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Less,
    LessEqual,
    Equal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Read(Source),
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Floor,
    /// `±(a * b) ± c`, rounded once.
    MulAdd {
        negate_product: bool,
        negate_addend: bool,
    },
    /// `if a < b { a } else { b }`, so a NaN on either side gives `b`.
    Min,
    /// `if a > b { a } else { b }`.
    Max,
    /// `a * 2^b` for a whole number `b`. Only AVX-512 tapes hold it.
    Scale,
    /// `floor(log2(a))` for a positive normal `a`. Only AVX-512 tapes hold it.
    Exponent,
    /// `if a ? b { c } else { d }`.
    Choose(Comparison),
    And,
    Or,
    Xor,
    IntAdd,
    IntSub,
    ShiftLeft(u8),
    ShiftRight(u8),
    /// As much as fits of the product of the operands' low 32 bits.
    MulLow,
    /// Bits 32 to 63 of that product.
    MulHigh,
}

impl Primitive {
    pub fn arity(self) -> usize {
        match self {
            Self::Read(_) => 0,
            Self::Sqrt | Self::Floor | Self::Exponent | Self::ShiftLeft(_) | Self::ShiftRight(_) => 1,
            Self::MulAdd { .. } => 3,
            Self::Choose(_) => 4,
            _ => 2,
        }
    }

    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::IntAdd)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub op: Primitive,
    /// Those past the arity are zero.
    pub slots: [Value; 4],
}

impl Instruction {
    pub fn operands(&self) -> &[Value] {
        &self.slots[..self.op.arity()]
    }
}

/// How many of each kind of input and output a tape has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub constants: usize,
    pub per_step: usize,
    pub columns: usize,
    pub states: usize,
    pub stream: usize,
    pub outputs: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Tape {
    pub precision: Precision,
    pub shape: Shape,
    /// Operands come first, and nothing is dead.
    pub instructions: Vec<Instruction>,
    /// What the first states hold in the next iteration. Any others are only read.
    pub next_states: Vec<Value>,
    /// Written to the output stream in each iteration.
    pub outputs: Vec<Value>,
}

impl Tape {
    /// Keeps what the results need, in depth-first order with the longest chain first, so few values are live at once.
    pub fn new(
        precision: Precision,
        stream: usize,
        all: &[Instruction],
        next_states: &[Value],
        outputs: &[Value],
    ) -> Self {
        let mut height: Vec<u32> = Vec::with_capacity(all.len());
        for instruction in all {
            height.push(instruction.operands().iter().map(|&operand| height[operand as usize] + 1).max().unwrap_or(0));
        }
        let mut position: Vec<Option<Value>> = vec![None; all.len()];
        let mut instructions = Vec::new();
        let mut place = |root: &Value| {
            let mut trail = vec![*root as usize];
            while let Some(&top) = trail.last().filter(|_| position[*root as usize].is_none()) {
                let waiting = all[top].operands().iter().map(|&v| v as usize).filter(|&v| position[v].is_none());
                if let Some(operand) = waiting.rev().max_by_key(|&operand| height[operand]) {
                    trail.push(operand);
                    continue;
                }
                let mut instruction = all[top];
                for slot in &mut instruction.slots[..all[top].op.arity()] {
                    *slot = position[*slot as usize].unwrap_or_default();
                }
                position[top] = Some(instructions.len() as Value);
                instructions.push(instruction);
                trail.pop();
            }
            position[*root as usize].unwrap_or_default()
        };
        let next_states: Vec<Value> = next_states.iter().map(&mut place).collect();
        let outputs: Vec<Value> = outputs.iter().map(&mut place).collect();

        let mut shape = Shape { states: next_states.len(), stream, outputs: outputs.len(), ..Shape::default() };
        for instruction in all {
            let (count, index) = match instruction.op {
                Primitive::Read(Source::Constant(index)) => (&mut shape.constants, index),
                Primitive::Read(Source::PerStep(index)) => (&mut shape.per_step, index),
                Primitive::Read(Source::Column(index)) => (&mut shape.columns, index),
                Primitive::Read(Source::State(index)) => (&mut shape.states, index),
                Primitive::Read(Source::Stream(index)) => (&mut shape.stream, index),
                _ => continue,
            };
            *count = (*count).max(index as usize + 1);
        }
        Self { precision, shape, instructions, next_states, outputs }
    }
}
