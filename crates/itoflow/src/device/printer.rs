//! A [`Number`] that prints C: each operation on it becomes one statement.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use crate::base::statistics::{Number, PARTS, Values};

/// The body of a C function, as it is being written.
#[derive(Default)]
pub(super) struct Printer {
    text: RefCell<String>,
    variables: Cell<usize>,
}

impl Printer {
    pub fn line(&self, line: impl Display) {
        *self.text.borrow_mut() += &format!("  {line}\n");
    }

    /// A new `double` with the value of this C expression.
    pub fn number(&self, expression: impl Display) -> Variable<'_> {
        self.declare("double", expression)
    }

    fn bits(&self, expression: impl Display) -> Variable<'_> {
        self.declare("u64", expression)
    }

    fn declare(&self, kind: &str, expression: impl Display) -> Variable<'_> {
        let variable = Variable { printer: self, index: self.variables.get() };
        self.variables.set(variable.index + 1);
        self.line(format!("{kind} {variable} = {expression};"));
        variable
    }

    /// The whole function.
    pub fn finish(self, signature: &str) -> String {
        format!("DEVICE {signature} {{\n{}}}\n", self.text.into_inner())
    }
}

/// A `double` or a `u64` in a [`Printer`]'s function. It displays as its name.
#[derive(Clone, Copy)]
pub(super) struct Variable<'a> {
    printer: &'a Printer,
    index: usize,
}

impl Display for Variable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}", self.index)
    }
}

macro_rules! operator {
    ($name:ident::$method:ident($other:ty) -> $kind:ident, $format:literal) => {
        impl<'a> $name<$other> for Variable<'a> {
            type Output = Self;
            fn $method(self, other: $other) -> Self {
                self.printer.$kind(format!($format, self, other))
            }
        }
    };
}
operator!(Add::add(Self) -> number, "{} + {}");
operator!(Sub::sub(Self) -> number, "{} - {}");
operator!(Mul::mul(Self) -> number, "{} * {}");
operator!(Div::div(Self) -> number, "{} / {}");
operator!(BitXor::bitxor(Self) -> bits, "{} ^ {}");
operator!(BitAnd::bitand(u64) -> bits, "{} & {:#x}ull");
operator!(BitOr::bitor(u64) -> bits, "{} | {:#x}ull");

impl Number for Variable<'_> {
    type Bits = Self;

    fn constant(self, value: f64) -> Self {
        self.printer.number(literal(value))
    }

    fn smaller(self, other: Self) -> Self {
        self.printer.number(format!("{other} < {self} ? {other} : {self}"))
    }

    fn larger(self, other: Self) -> Self {
        self.printer.number(format!("{other} > {self} ? {other} : {self}"))
    }

    fn to_bits(self) -> Self {
        self.printer.bits(format!("(u64)__double_as_longlong({self})"))
    }

    fn from_bits(bits: Self) -> Self {
        bits.printer.number(format!("__longlong_as_double((long long){bits})"))
    }

    fn sign_mask(self) -> Self {
        self.printer.bits(format!("(u64)(__double_as_longlong({self}) >> 63)"))
    }
}

/// A C expression for exactly this value, even a NaN.
pub(super) fn literal(value: f64) -> String {
    format!("__longlong_as_double((long long){:#x}ull)", value.to_bits())
}

/// The arguments `const double* values, int count` of a [`Printer`]'s function.
pub(super) struct Array<'a>(pub &'a Printer);

impl<'a> Array<'a> {
    /// Prints a loop between two positions that takes one value for each of the totals in turn.
    fn fold<const WIDTH: usize>(
        &self,
        [from, to]: [&str; 2],
        start: Variable<'a>,
        step: impl Fn(Variable<'a>, Variable<'a>) -> Variable<'a>,
    ) -> [Variable<'a>; WIDTH] {
        let Self(printer) = *self;
        let totals = [start; WIDTH].map(|start| printer.number(start));
        printer.line(format!("_Pragma(\"unroll 1\") for (int k = {from}; k < {to}; k += {WIDTH}) {{"));
        for (place, &total) in totals.iter().enumerate() {
            let next = step(total, printer.number(format!("values[k + {place}]")));
            printer.line(format!("{total} = {next};"));
        }
        printer.line("}");
        totals
    }

    fn end_of_chunks() -> String {
        format!("count - count % {PARTS}")
    }
}

impl<'a> Values<Variable<'a>> for Array<'a> {
    fn count(&self) -> Variable<'a> {
        self.0.number("count")
    }

    fn first(&self) -> Variable<'a> {
        self.0.number("values[0]")
    }

    fn fold_chunks(
        &self,
        start: Variable<'a>,
        step: impl Fn(Variable<'a>, Variable<'a>) -> Variable<'a>,
    ) -> Option<[Variable<'a>; PARTS]> {
        Some(self.fold(["0", &Self::end_of_chunks()], start, step))
    }

    fn fold_rest(
        &self,
        start: Variable<'a>,
        step: impl Fn(Variable<'a>, Variable<'a>) -> Variable<'a>,
    ) -> Variable<'a> {
        let [total] = self.fold([&Self::end_of_chunks(), "count"], start, step);
        total
    }
}
