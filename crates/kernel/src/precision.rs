//! The two widths of floating-point number, and facts about each.

/// The type in which a run computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// About 16 digits.
    F64,
    /// About 7 digits, with twice as many lanes to a vector.
    F32,
}

impl Precision {
    /// The first for f64 and the second for f32.
    pub(crate) fn pick<V>(self, double: V, single: V) -> V {
        match self {
            Self::F64 => double,
            Self::F32 => single,
        }
    }

    /// `f64` or `f32`.
    pub fn name(self) -> &'static str {
        self.pick("f64", "f32")
    }

    /// The size of one number.
    pub fn bytes(self) -> usize {
        self.pick(8, 4)
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        self.pick(f64::EPSILON, f32::EPSILON.into())
    }

    /// How many halvings take an interval down to that.
    pub fn bisections(self) -> usize {
        self.fraction_bits().into()
    }

    /// The nearest number of this precision.
    pub fn round(self, value: f64) -> f64 {
        self.pick(value, f64::from(value as f32))
    }

    /// The stored bits of the significand, without the leading one.
    pub(crate) fn fraction_bits(self) -> u8 {
        self.pick(52, 23)
    }

    pub(crate) fn exponent_bias(self) -> f64 {
        self.pick(1023.0, 127.0)
    }

    pub(crate) fn bits_of(self, value: f64) -> u64 {
        self.pick(value.to_bits(), (value as f32).to_bits().into())
    }
}
