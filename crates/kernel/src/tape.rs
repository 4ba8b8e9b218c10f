//! The tape: the body of a loop, in the primitives that a back end must provide.
//!
//! A value is the bits of one lane, as wide as the float type. Each primitive reads them as a float or an unsigned
//! integer and has exactly one right result, apart from the sign and payload of a NaN.

use crate::precision::Precision;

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

#[cfg(target_arch = "x86_64")]
impl Source {
    /// Whether all lanes get one value.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Literal(_) | Self::Constant(_) | Self::PerStep(_))
    }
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

impl Shape {
    /// Makes room for an input.
    fn include(&mut self, source: Source) {
        let (count, index) = match source {
            Source::Literal(_) => return,
            Source::Constant(index) => (&mut self.constants, index),
            Source::PerStep(index) => (&mut self.per_step, index),
            Source::Column(index) => (&mut self.columns, index),
            Source::State(index) => (&mut self.states, index),
            Source::Stream(index) => (&mut self.stream, index),
        };
        *count = (*count).max(index as usize + 1);
    }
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
        let mut order = DepthFirst::new(all);
        let next_states: Vec<Value> = next_states.iter().map(|&value| order.place(value)).collect();
        let outputs: Vec<Value> = outputs.iter().map(|&value| order.place(value)).collect();
        let mut shape = Shape { states: next_states.len(), stream, outputs: outputs.len(), ..Shape::default() };
        for instruction in all {
            if let Primitive::Read(source) = instruction.op {
                shape.include(source);
            }
        }
        Self { precision, shape, instructions: order.placed, next_states, outputs }
    }

    /// The next states, and then the outputs.
    pub fn results(&self) -> impl Iterator<Item = Value> {
        self.next_states.iter().chain(&self.outputs).copied()
    }

    /// For each value, the position of the last instruction that reads it, or its own if none does.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last_uses: Vec<usize> = (0..self.instructions.len()).collect();
        for (position, instruction) in self.instructions.iter().enumerate() {
            for &operand in instruction.operands() {
                last_uses[operand as usize] = position;
            }
        }
        last_uses
    }
}

/// Copies instructions into a new order.
struct DepthFirst<'a> {
    all: &'a [Instruction],
    /// The length of the longest chain that leads to each.
    heights: Vec<u32>,
    /// Where each is in `placed`.
    positions: Vec<Option<Value>>,
    placed: Vec<Instruction>,
}

impl<'a> DepthFirst<'a> {
    fn new(all: &'a [Instruction]) -> Self {
        let mut heights: Vec<u32> = Vec::with_capacity(all.len());
        for instruction in all {
            let above_operands = instruction.operands().iter().map(|&operand| heights[operand as usize] + 1);
            heights.push(above_operands.max().unwrap_or(0));
        }
        Self { all, heights, positions: vec![None; all.len()], placed: Vec::new() }
    }

    /// Places `root` after whatever it needs, and returns its new position.
    fn place(&mut self, root: Value) -> Value {
        let mut trail = Vec::new();
        let mut current = root as usize;
        loop {
            if let Some(position) = self.positions[current] {
                let Some(user) = trail.pop() else { return position };
                current = user;
            } else if let Some(operand) = self.highest_unplaced_operand(current) {
                trail.push(current);
                current = operand;
            } else {
                self.append(current);
            }
        }
    }

    /// The first, among equals.
    fn highest_unplaced_operand(&self, value: usize) -> Option<usize> {
        let operands = self.all[value].operands().iter().map(|&operand| operand as usize);
        let unplaced = operands.filter(|&operand| self.positions[operand].is_none());
        unplaced.rev().max_by_key(|&operand| self.heights[operand])
    }

    fn append(&mut self, value: usize) {
        let mut instruction = self.all[value];
        for slot in &mut instruction.slots[..instruction.op.arity()] {
            *slot = self.positions[*slot as usize].expect("operands are placed first");
        }
        self.positions[value] = Some(self.placed.len() as Value);
        self.placed.push(instruction);
    }
}
