//! Prints a tape as a C function of one lane, for a GPU's compiler. It holds only numbers, and no name of a user's.

use std::fmt::Write;

use crate::tape::{Comparison, Primitive, Source, Tape};

/// The function reads `c` (constants), `u` (one step's shared values), `p` (columns), `s` (states) and `z` (the
/// stream), and then writes `s` and `o` (outputs). The caller defines `real`, `word`, `B` and `F` (a real's bits and
/// back), and exactly rounded `FMA`, `SQRT` and `FLOOR`; it must compile with implicit fusing off.
pub(crate) fn function(name: &str, tape: &Tape) -> String {
    let mut text = format!(
        "DEVICE void {name}(const real* c, const real* u, const real* p, real* s, const real* z, real* o) {{\n"
    );
    for (position, instruction) in tape.instructions.iter().enumerate() {
        let [a, b, c, d] = instruction.slots.map(|slot| format!("v{slot}"));
        let bitwise = |op: &str| format!("F(B({a}) {op} B({b}))");
        let product = format!("(unsigned long long)(unsigned)B({a}) * (unsigned)B({b})");
        let sign = |negate: bool| if negate { "-" } else { "" };
        let value = match instruction.op {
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
        };
        writeln!(text, "  const real v{position} = {value};").unwrap_or_default();
    }
    for (array, values) in [("s", &tape.next_states), ("o", &tape.outputs)] {
        values
            .iter()
            .enumerate()
            .for_each(|(k, value)| writeln!(text, "  {array}[{k}] = v{value};").unwrap_or_default());
    }
    text + "}\n"
}
