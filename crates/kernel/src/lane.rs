//! Handles for writing tape code as ordinary arithmetic on one lane.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use rustc_hash::FxHashMap;

use crate::backend::Backend;
use crate::precision::Precision;
use crate::tape::{Comparison, Instruction, Primitive, Source, Tape, Value};

/// A tape as it is being written. Equal instructions are merged.
pub(crate) struct TapeBuilder {
    pub precision: Precision,
    /// Whether the back end has [`Primitive::Scale`] and [`Primitive::Exponent`].
    pub has_exponent_primitives: bool,
    instructions: RefCell<Vec<Instruction>>,
    known: RefCell<FxHashMap<Instruction, Value>>,
}

impl TapeBuilder {
    pub fn new(precision: Precision, backend: Backend) -> Self {
        Self {
            precision,
            has_exponent_primitives: backend == Backend::Avx512,
            instructions: RefCell::default(),
            known: RefCell::default(),
        }
    }

    pub fn read(&self, source: Source) -> Lane<'_> {
        self.apply(Primitive::Read(source), &[])
    }

    pub fn apply(&self, op: Primitive, operands: &[Lane]) -> Lane<'_> {
        let mut slots = [0; 4];
        for (slot, operand) in slots.iter_mut().zip(operands) {
            *slot = operand.value;
        }
        if op.commutes() {
            slots[..2].sort_unstable();
        }
        let value = *self.known.borrow_mut().entry(Instruction { op, slots }).or_insert_with_key(|&instruction| {
            let instructions = &mut *self.instructions.borrow_mut();
            instructions.push(instruction);
            instructions.len() as Value - 1
        });
        Lane { tape: self, value }
    }

    /// `stream` is the number of rows that an iteration takes from the input stream, read or not.
    pub fn finish(&self, stream: usize, next_states: &[Lane], outputs: &[Lane]) -> Tape {
        let values = |lanes: &[Lane]| lanes.iter().map(|lane| lane.value).collect::<Vec<_>>();
        Tape::new(self.precision, stream, &self.instructions.borrow(), &values(next_states), &values(outputs))
    }
}

/// A value on a tape. Operating on it writes an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Lane<'a> {
    pub tape: &'a TapeBuilder,
    value: Value,
}

/// A lane, a float, or (as `u64`) raw bits.
pub(crate) trait Operand<'a>: Copy {
    fn lane(self, tape: &'a TapeBuilder) -> Lane<'a>;
}

impl<'a> Operand<'a> for Lane<'a> {
    fn lane(self, _: &'a TapeBuilder) -> Lane<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn lane(self, tape: &'a TapeBuilder) -> Lane<'a> {
        tape.precision.bits_of(self).lane(tape)
    }
}

impl<'a> Operand<'a> for u64 {
    fn lane(self, tape: &'a TapeBuilder) -> Lane<'a> {
        tape.read(Source::Literal(self & tape.precision.pick(u64::MAX, u32::MAX.into())))
    }
}

/// A comparison that is waiting for its two outcomes.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    comparison: Comparison,
    left: Lane<'a>,
    right: Lane<'a>,
}

impl<'a> Condition<'a> {
    pub fn choose(self, then: impl Operand<'a>, otherwise: impl Operand<'a>) -> Lane<'a> {
        let Self { comparison, left, right } = self;
        left.tape.apply(Primitive::Choose(comparison), &[left, right, left.with(then), left.with(otherwise)])
    }
}

impl<'a> Lane<'a> {
    pub fn precision(self) -> Precision {
        self.tape.precision
    }

    /// `other`, on the same tape as this.
    pub fn with(self, other: impl Operand<'a>) -> Self {
        other.lane(self.tape)
    }

    pub fn unary(self, op: Primitive) -> Self {
        self.tape.apply(op, &[self])
    }

    pub fn binary(self, op: Primitive, other: impl Operand<'a>) -> Self {
        self.tape.apply(op, &[self, self.with(other)])
    }

    /// `±(self * b) ± c`, rounded once.
    pub fn fused(self, b: impl Operand<'a>, c: impl Operand<'a>, negate_product: bool, negate_addend: bool) -> Self {
        self.tape.apply(Primitive::MulAdd { negate_product, negate_addend }, &[self, self.with(b), self.with(c)])
    }

    /// `self * b + c`
    pub fn mul_add(self, b: impl Operand<'a>, c: impl Operand<'a>) -> Self {
        self.fused(b, c, false, false)
    }

    /// `self * b - c`
    pub fn mul_sub(self, b: impl Operand<'a>, c: impl Operand<'a>) -> Self {
        self.fused(b, c, false, true)
    }

    /// `self - a * b`
    pub fn sub_mul(self, a: Self, b: impl Operand<'a>) -> Self {
        a.fused(b, self, true, false)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Primitive::Sqrt)
    }

    pub fn floor(self) -> Self {
        self.unary(Primitive::Floor)
    }

    pub fn int_add(self, other: impl Operand<'a>) -> Self {
        self.binary(Primitive::IntAdd, other)
    }

    pub fn int_sub(self, other: impl Operand<'a>) -> Self {
        self.binary(Primitive::IntSub, other)
    }

    /// A NaN in `self` passes through; one in `limit` does not.
    pub fn at_most(self, limit: impl Operand<'a>) -> Self {
        self.with(limit).binary(Primitive::Min, self)
    }

    /// A NaN in `self` passes through; one in `limit` does not.
    pub fn at_least(self, limit: impl Operand<'a>) -> Self {
        self.with(limit).binary(Primitive::Max, self)
    }

    pub fn abs(self) -> Self {
        self & !self.precision().bits_of(-0.0)
    }

    pub fn sign_bit(self) -> Self {
        self & -0.0
    }

    pub fn less(self, other: impl Operand<'a>) -> Condition<'a> {
        Condition { comparison: Comparison::Less, left: self, right: self.with(other) }
    }

    pub fn less_equal(self, other: impl Operand<'a>) -> Condition<'a> {
        Condition { comparison: Comparison::LessEqual, left: self, right: self.with(other) }
    }

    pub fn greater(self, other: impl Operand<'a>) -> Condition<'a> {
        self.with(other).less(self)
    }

    pub fn equal(self, other: impl Operand<'a>) -> Condition<'a> {
        Condition { comparison: Comparison::Equal, left: self, right: self.with(other) }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $primitive:ident),*) => {$(
        impl<'a, R: Operand<'a>> $operator<R> for Lane<'a> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Primitive::$primitive, other)
            }
        }

        impl<'a> $operator<Lane<'a>> for f64 {
            type Output = Lane<'a>;
            fn $method(self, other: Lane<'a>) -> Lane<'a> {
                other.with(self).binary(Primitive::$primitive, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl Neg for Lane<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self ^ -0.0
    }
}

impl Shl<u8> for Lane<'_> {
    type Output = Self;
    fn shl(self, bits: u8) -> Self {
        self.unary(Primitive::ShiftLeft(bits))
    }
}

impl Shr<u8> for Lane<'_> {
    type Output = Self;
    fn shr(self, bits: u8) -> Self {
        self.unary(Primitive::ShiftRight(bits))
    }
}
