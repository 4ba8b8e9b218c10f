//! The portable back end: interprets a tape one instruction at a time over a whole tile, on whatever SIMD the
//! processor has.

use std::marker::PhantomData;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::call::{Call, Workspace};
use crate::row::{Row, Scalar, TILE};
use crate::tape::{Comparison, Primitive, Shape, Source, Tape, Value};

/// An instruction whose operands and result are numbered rows of the workspace.
#[derive(Clone, Copy)]
pub struct Step {
    op: Primitive,
    operands: [usize; 4],
    result: usize,
}

/// A tape whose values have been given rows.
pub struct Interpreter<T> {
    level: Level,
    shape: Shape,
    rows: usize,
    /// Reads that do not change during a call.
    once: Vec<Step>,
    body: Vec<Step>,
    next_states: Vec<usize>,
    outputs: Vec<usize>,
    precision: PhantomData<T>,
}

/// So many unchanging values keep a row to themselves. The rest are read again where they are needed.
const RESIDENT_ROWS: usize = 256;

impl<T: Interpret> Interpreter<T> {
    pub(crate) fn new(tape: &Tape) -> Self {
        // The position at which each value gives up its row, if it ever does.
        let mut release: Vec<Option<usize>> = tape.last_uses().into_iter().map(Some).collect();
        for result in tape.results() {
            release[result as usize] = None;
        }
        let mut once = Vec::new();
        let mut body = Vec::new();
        let mut free = Vec::new();
        let mut row_of = Vec::<usize>::new();
        let mut rows = 0;
        for (position, instruction) in tape.instructions.iter().enumerate() {
            for &operand in instruction.operands() {
                if release[operand as usize].take_if(|last| *last == position).is_some() {
                    free.push(row_of[operand as usize]);
                }
            }
            let op = instruction.op;
            let is_unchanging =
                matches!(op, Primitive::Read(Source::Literal(_) | Source::Constant(_) | Source::Column(_)));
            let is_resident = is_unchanging && once.len() < RESIDENT_ROWS;
            let result = if is_resident { rows } else { free.pop().unwrap_or(rows) };
            rows = rows.max(result + 1);
            row_of.push(result);
            let step = Step { op, operands: instruction.slots.map(|slot| row_of[slot as usize]), result };
            if is_resident {
                release[position] = None;
                once.push(step);
            } else {
                body.push(step);
            }
        }
        let rows_of = |values: &[Value]| values.iter().map(|&value| row_of[value as usize]).collect();
        Self {
            level: Level::new(),
            shape: tape.shape,
            rows,
            once,
            body,
            next_states: rows_of(&tape.next_states),
            outputs: rows_of(&tape.outputs),
            precision: PhantomData,
        }
    }

    pub(crate) fn run(&self, mut call: Call<T>, workspace: &mut Workspace<T>) {
        assert!(call.fits(self.shape), "the call's memory is too small for the kernel");
        T::dispatch(self, &mut call, workspace.registers(self.rows));
    }

    #[inline(always)]
    fn run_with<S: Simd, const LANES: usize>(&self, simd: S, call: &mut Call<T>, rows: &mut [Row<T>]) {
        let shape = self.shape;
        for iteration in 0..call.iterations {
            let once = if iteration == 0 { &self.once[..] } else { &[] };
            for step in once.iter().chain(&self.body) {
                let Primitive::Read(source) = step.op else {
                    T::interpret::<S, LANES>(simd, step, rows);
                    continue;
                };
                let row = &mut rows[step.result][..LANES];
                match source {
                    Source::Literal(bits) => row.fill(T::literal(bits)),
                    Source::Constant(index) => row.fill(call.constants[index as usize]),
                    Source::PerStep(index) => row.fill(call.per_step[iteration * shape.per_step + index as usize]),
                    Source::Column(index) => row.copy_from_slice(&call.columns[index as usize][..LANES]),
                    Source::State(index) => row.copy_from_slice(&call.states[index as usize][..LANES]),
                    Source::Stream(index) => {
                        row.copy_from_slice(&call.stream[iteration * shape.stream + index as usize][..LANES])
                    }
                }
            }
            for (state, &row) in call.states.iter_mut().zip(&self.next_states) {
                state[..LANES].copy_from_slice(&rows[row][..LANES]);
            }
            for (output, &row) in call.outputs[iteration * shape.outputs..].iter_mut().zip(&self.outputs) {
                output[..LANES].copy_from_slice(&rows[row][..LANES]);
            }
        }
    }
}

/// The arithmetic of one float type.
pub trait Interpret: Scalar {
    /// The number with these bits.
    fn literal(bits: u64) -> Self;
    /// This is not generic, so the interpreter is compiled here once and not in every crate that uses it.
    fn dispatch(interpreter: &Interpreter<Self>, call: &mut Call<Self>, rows: &mut [Row<Self>]);
    /// Does one step, which must not be a read, in the first `LANES` lanes.
    fn interpret<S: Simd, const LANES: usize>(simd: S, step: &Step, rows: &mut [Row<Self>]);
}

/// Takes the float, its vectors of floats and of integers, and how to compute `MulLow` and `MulHigh` on those.
macro_rules! interpret {
    ($float:ty, $floats:ident, $integers:ident, |$x:ident, $y:ident| $low:expr, $high:expr) => {
        impl Interpret for $float {
            #[inline(always)]
            fn literal(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(never)]
            fn dispatch(interpreter: &Interpreter<Self>, call: &mut Call<Self>, rows: &mut [Row<Self>]) {
                // A few paths compute only the start of each row.
                match call.lanes {
                    ..=4 => dispatch!(interpreter.level, simd => interpreter.run_with::<_, 4>(simd, call, rows)),
                    5..=16 => dispatch!(interpreter.level, simd => interpreter.run_with::<_, 16>(simd, call, rows)),
                    _ => dispatch!(interpreter.level, simd => interpreter.run_with::<_, TILE>(simd, call, rows)),
                }
            }

            #[inline(always)]
            fn interpret<S: Simd, const LANES: usize>(simd: S, step: &Step, rows: &mut [Row<Self>]) {
                let width = S::$floats::LEN;
                // The result may share a row with an operand, so each vector is loaded before it is stored.
                macro_rules! each {
                    (|$a:pat_param, $b:pat_param, $c:pat_param, $d:pat_param| $result:expr) => {
                        for at in (0..LANES.div_ceil(width)).map(|vector| vector * width) {
                            let $a = S::$floats::from_slice(simd, &rows[step.operands[0]][at..at + width]);
                            let $b = S::$floats::from_slice(simd, &rows[step.operands[1]][at..at + width]);
                            let $c = S::$floats::from_slice(simd, &rows[step.operands[2]][at..at + width]);
                            let $d = S::$floats::from_slice(simd, &rows[step.operands[3]][at..at + width]);
                            let result: S::$floats = $result;
                            result.store_slice(&mut rows[step.result][at..at + width]);
                        }
                    };
                }
                macro_rules! bits {
                    (|$a:pat_param, $b:pat_param| $result:expr) => {
                        each!(|a, b, _, _| {
                            let $a: S::$integers = a.bitcast();
                            let $b: S::$integers = b.bitcast();
                            let result: S::$integers = $result;
                            result.bitcast()
                        })
                    };
                }
                assert!(step.result < rows.len() && step.operands.iter().all(|&row| row < rows.len()));
                match step.op {
                    Primitive::Add => each!(|a, b, _, _| a + b),
                    Primitive::Sub => each!(|a, b, _, _| a - b),
                    Primitive::Mul => each!(|a, b, _, _| a * b),
                    Primitive::Div => each!(|a, b, _, _| a / b),
                    Primitive::Sqrt => each!(|a, _, _, _| a.sqrt()),
                    Primitive::Floor => each!(|a, _, _, _| a.floor()),
                    Primitive::MulAdd { negate_product, negate_addend } => match (negate_product, negate_addend) {
                        (false, false) => each!(|a, b, c, _| a.mul_add_precise(b, c)),
                        (false, true) => each!(|a, b, c, _| a.mul_add_precise(b, -c)),
                        (true, false) => each!(|a, b, c, _| (-a).mul_add_precise(b, c)),
                        (true, true) => each!(|a, b, c, _| (-a).mul_add_precise(b, -c)),
                    },
                    Primitive::Min => each!(|a, b, _, _| a.simd_lt(b).select(a, b)),
                    Primitive::Max => each!(|a, b, _, _| a.simd_gt(b).select(a, b)),
                    Primitive::Choose(Comparison::Less) => each!(|a, b, c, d| a.simd_lt(b).select(c, d)),
                    Primitive::Choose(Comparison::LessEqual) => each!(|a, b, c, d| a.simd_le(b).select(c, d)),
                    Primitive::Choose(Comparison::Equal) => each!(|a, b, c, d| a.simd_eq(b).select(c, d)),
                    Primitive::And => bits!(|a, b| a & b),
                    Primitive::Or => bits!(|a, b| a | b),
                    Primitive::Xor => bits!(|a, b| a ^ b),
                    Primitive::IntAdd => bits!(|a, b| a + b),
                    Primitive::IntSub => bits!(|a, b| a - b),
                    Primitive::ShiftLeft(count) => bits!(|a, _| a << u32::from(count)),
                    Primitive::ShiftRight(count) => bits!(|a, _| a >> u32::from(count)),
                    Primitive::MulLow => bits!(|$x, $y| $low),
                    Primitive::MulHigh => bits!(|$x, $y| $high),
                    Primitive::Read(_) | Primitive::Scale | Primitive::Exponent => {
                        unreachable!("not arithmetic of this back end")
                    }
                }
            }
        }
    };
}

const WORD: u64 = u32::MAX as u64;
interpret!(f64, f64s, u64s, |a, b| (a & WORD) * (b & WORD), ((a & WORD) * (b & WORD)) >> 32);
interpret!(f32, f32s, u32s, |a, b| a * b, {
    let (first, second) = a.widening_mul(b);
    (first >> 32).narrow(second >> 32)
});
