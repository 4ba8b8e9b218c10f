//! Prints a tape as a C function of one lane, for a GPU's compiler. It holds only numbers, and no name of a user's.
//!
//! That compiler's time grows faster than the length of a function. So a large tape is cut into pieces, each a
//! function of its own, which pass values on through an array.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::tape::{Comparison, Instruction, Primitive, Source, Tape};

/// A tape is one function, whose values can all stay in registers, if it has at most so many instructions.
const LONGEST_WHOLE: usize = 8192;
/// And if it reads and writes at most so many of a lane's own values, which cost the compiler most.
const WIDEST_WHOLE: usize = 256;
/// The instructions in each piece of any other tape. Shorter and longer pieces both compile more slowly.
const PIECE: usize = 512;
const PIECE_ARGUMENTS: &str = "const real* c, const real* u, const real* p, const real* s, const real* z, real* t";

/// The function reads `c` (constants), `u` (one step's shared values), `p` (columns), `s` (states) and `z` (the
/// stream), and then writes `s` and `o` (outputs). The caller defines `real`, `word`, `B` and `F` (a real's bits and
/// back), exactly rounded `FMA`, `SQRT` and `FLOOR`, and `DEVICE` and `APART` (which declare a function that is
/// inlined and one that is not). It must compile with implicit fusing off.
pub(crate) fn function(name: &str, tape: &Tape) -> String {
    let head = format!(
        "DEVICE void {name}(const real* c, const real* u, const real* p, real* s, const real* z, real* o) {{\n"
    );
    let width = tape.shape.columns + tape.shape.states + tape.shape.stream + tape.results().count();
    if tape.instructions.len() <= LONGEST_WHOLE && width <= WIDEST_WHOLE {
        return head + &whole_body(tape) + "}\n";
    }
    let kept = Kept::new(tape);
    let mut pieces = String::new();
    let mut body = format!("  real t[{}];\n", kept.length);
    for first in (0..tape.instructions.len()).step_by(PIECE) {
        pieces += &format!("APART void {name}_{first}({PIECE_ARGUMENTS}) {{\n");
        pieces += &piece_body(tape, first..tape.instructions.len().min(first + PIECE), &kept);
        pieces += "}\n";
        body += &format!("  {name}_{first}(c, u, p, s, z, t);\n");
    }
    body += &copy_results("s", 0, tape.next_states.len());
    body += &copy_results("o", tape.next_states.len(), tape.outputs.len());
    pieces + &head + &body + "}\n"
}

fn whole_body(tape: &Tape) -> String {
    let mut text = String::new();
    for (value, instruction) in tape.instructions.iter().enumerate() {
        text += &definition(value, &expression(instruction));
    }
    for (array, results) in [("s", &tape.next_states), ("o", &tape.outputs)] {
        for (k, value) in results.iter().enumerate() {
            text += &format!("  {array}[{k}] = v{value};\n");
        }
    }
    text
}

fn piece_body(tape: &Tape, piece: Range<usize>, kept: &Kept) -> String {
    let mut text = String::new();
    let mut fetched = BTreeSet::new();
    for value in piece.clone() {
        let instruction = &tape.instructions[value];
        for operand in instruction.operands().iter().map(|&operand| operand as usize) {
            if operand < piece.start && fetched.insert(operand) {
                let again = match kept.places[operand].first() {
                    Some(place) => format!("t[{place}]"),
                    None => expression(&tape.instructions[operand]),
                };
                text += &definition(operand, &again);
            }
        }
        text += &definition(value, &expression(instruction));
        for place in &kept.places[value] {
            text += &format!("  t[{place}] = v{value};\n");
        }
    }
    text
}

fn copy_results(array: &str, from: usize, count: usize) -> String {
    if count == 0 {
        return String::new();
    }
    format!("  _Pragma(\"unroll 4\") for (int k = 0; k < {count}; k++) {array}[k] = t[{from} + k];\n")
}

/// Where values wait in the array `t`. It starts with the next states and the outputs, and goes on with what later
/// pieces need. Inputs are not kept for them, but read again.
struct Kept {
    /// For each value. One that is several results has several places.
    places: Vec<Vec<usize>>,
    length: usize,
}

impl Kept {
    fn new(tape: &Tape) -> Self {
        let mut kept = Self { places: vec![Vec::new(); tape.instructions.len()], length: 0 };
        for result in tape.results() {
            let place = kept.grow();
            kept.places[result as usize].push(place);
        }
        let last_uses = tape.last_uses();
        let mut free = Vec::new();
        let mut freed_by_piece = vec![Vec::new(); tape.instructions.len().div_ceil(PIECE)];
        for (value, instruction) in tape.instructions.iter().enumerate() {
            let piece = value / PIECE;
            if piece > 0 {
                free.append(&mut freed_by_piece[piece - 1]);
            }
            let last_piece = last_uses[value] / PIECE;
            if last_piece > piece && kept.places[value].is_empty() && !matches!(instruction.op, Primitive::Read(_)) {
                let place = free.pop().unwrap_or_else(|| kept.grow());
                kept.places[value].push(place);
                freed_by_piece[last_piece].push(place);
            }
        }
        kept
    }

    /// A new place.
    fn grow(&mut self) -> usize {
        self.length += 1;
        self.length - 1
    }
}

fn definition(value: usize, expression: &str) -> String {
    format!("  const real v{value} = {expression};\n")
}

fn expression(instruction: &Instruction) -> String {
    let [a, b, c, d] = instruction.slots.map(|slot| format!("v{slot}"));
    let bitwise = |op: &str| format!("F(B({a}) {op} B({b}))");
    let product = format!("(unsigned long long)(unsigned)B({a}) * (unsigned)B({b})");
    let sign = |negate: bool| if negate { "-" } else { "" };
    match instruction.op {
        Primitive::Read(Source::Literal(bits)) => format!("F({bits:#x}ull)"),
        Primitive::Read(Source::Constant(k)) => format!("c[{k}]"),
        Primitive::Read(Source::PerStep(k)) => format!("u[{k}]"),
        Primitive::Read(Source::Column(k)) => format!("p[{k}]"),
        Primitive::Read(Source::State(k)) => format!("s[{k}]"),
        Primitive::Read(Source::Stream(k)) => format!("z[{k}]"),
        Primitive::Add => format!("{a} + {b}"),
        Primitive::Sub => format!("{a} - {b}"),
        Primitive::Mul => format!("{a} * {b}"),
        Primitive::Div => format!("{a} / {b}"),
        Primitive::Sqrt => format!("SQRT({a})"),
        Primitive::Floor => format!("FLOOR({a})"),
        Primitive::MulAdd { negate_product, negate_addend } => {
            format!("FMA({}{a}, {b}, {}{c})", sign(negate_product), sign(negate_addend))
        }
        Primitive::Min => format!("{a} < {b} ? {a} : {b}"),
        Primitive::Max => format!("{a} > {b} ? {a} : {b}"),
        Primitive::Choose(Comparison::Less) => format!("{a} < {b} ? {c} : {d}"),
        Primitive::Choose(Comparison::LessEqual) => format!("{a} <= {b} ? {c} : {d}"),
        Primitive::Choose(Comparison::Equal) => format!("{a} == {b} ? {c} : {d}"),
        Primitive::And => bitwise("&"),
        Primitive::Or => bitwise("|"),
        Primitive::Xor => bitwise("^"),
        Primitive::IntAdd => bitwise("+"),
        Primitive::IntSub => bitwise("-"),
        Primitive::ShiftLeft(count) => format!("F(B({a}) << {count})"),
        Primitive::ShiftRight(count) => format!("F(B({a}) >> {count})"),
        Primitive::MulLow => format!("F({product})"),
        Primitive::MulHigh => format!("F({product} >> 32)"),
        Primitive::Scale | Primitive::Exponent => unreachable!("only AVX-512 tapes hold these"),
    }
}
