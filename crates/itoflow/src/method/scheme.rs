//! What a method is to the rest of the engine.

use itoflow_graph::Calculus;
use itoflow_kernel::Precision;

use super::algebra::{Term, Value};

/// One way to take a step.
///
/// ```
/// use itoflow::scheme::{Clock, Extent, Needs, Noise, Scheme, State, Value};
///
/// /// Adams and Bashforth's method with two steps, which begins with Euler's.
/// struct Adams;
///
/// impl Scheme for Adams {
///     fn name(&self) -> &str {
///         "adams"
///     }
///
///     fn order(&self) -> u32 {
///         2
///     }
///
///     fn evaluations_per_step(&self) -> u64 {
///         1
///     }
///
///     fn needs(&self) -> Needs {
///         Needs { carried: vec![Extent::EachState], ..Needs::default() }
///     }
///
///     fn begin<'a>(&self, t: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
///         vec![x.drift(t)]
///     }
///
///     fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
///         let slope = state.x.drift(clock.start);
///         let terms = [slope.times(1.5, clock.step), state.carried[0].times(-0.5, clock.step)];
///         State { carried: vec![slope], ..state.moved_by(terms) }
///     }
/// }
///
/// let model = itoflow::Model::parse("x' = -x; start x = 1")?;
/// let x = model.simulate().to(1.0).steps(1000).scheme(&Adams).run()?.last("x")?;
/// assert!((x.mean - (-1f64).exp()).abs() < 1e-7);
/// # Ok::<(), itoflow::Error>(())
/// ```
pub trait Scheme: Sync {
    /// What reports call it.
    fn name(&self) -> &str;

    /// On an ODE.
    fn order(&self) -> u32;

    /// The strong order on an SDE with noise of this kind, or `None` if the scheme is not made for it.
    fn strong_order(&self, _noise: NoiseStructure) -> Option<f64> {
        None
    }

    /// How many times one fixed step evaluates the field.
    fn evaluations_per_step(&self) -> u64;

    /// The same for a whole run, where not all steps are alike.
    fn evaluations(&self, steps: u64) -> u64 {
        steps * self.evaluations_per_step()
    }

    /// What it asks of the engine, beyond the drift, the diffusion and the Brownian increments.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// What it carries into its first step, as [`Needs::carried`] lists it.
    fn begin<'a>(&self, _t: Value<'a>, _x: Value<'a>) -> Vec<Value<'a>> {
        Vec::new()
    }

    /// One step of a given size. There is noise only if the equations have some.
    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>>;

    /// Its error estimate and interpolant, if it has them. It can then take adaptive steps.
    fn embedded(&self) -> Option<&dyn Embedded> {
        None
    }
}

/// What a [`Scheme`] asks of the engine.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The calculus in which it takes the drift.
    pub calculus: Calculus,
    /// What it keeps from one step for the next, in [`State::carried`].
    pub carried: Vec<Extent>,
    /// Whether it draws [`Noise::areas`].
    pub areas: bool,
    /// Whether it calls [`Value::diffusion_slope`], which an opaque field has only if it is zero.
    pub diffusion_slope: bool,
    /// Whether it reads [`Clock::index`]. It then runs only on fields and arrays, and only on the grid it was made for.
    pub step_index: bool,
}

/// How many numbers a path has of some value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// One in all.
    One,
    /// One for each of its states.
    EachState,
    /// So many, whatever the number of states.
    Count(usize),
}

/// A path between two steps.
#[derive(Clone, Debug)]
pub struct State<V> {
    /// The states of the equations.
    pub x: V,
    /// The scheme's own memory.
    pub carried: Vec<V>,
    /// In f32, what rounding has so far kept out of `x`. Only [`Self::moved_by`] needs it.
    pub residue: Option<V>,
}

impl<V> State<V> {
    pub(crate) fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> State<W> {
        State {
            x: f(&self.x),
            residue: self.residue.as_ref().map(&mut *f),
            carried: self.carried.iter().map(f).collect(),
        }
    }
}

impl<'a> State<Value<'a>> {
    /// Before a scheme's first step.
    pub(crate) fn first(scheme: &dyn Scheme, t: Value<'a>, x: Value<'a>) -> Self {
        Self { x, carried: scheme.begin(t, x), residue: None }
    }

    /// With a residue, if the precision calls for one.
    pub(crate) fn in_precision(self, precision: Precision) -> Self {
        Self { residue: needs_residue(precision).then(|| self.x.constant(0.0)), ..self }
    }

    /// This where the condition is not zero, and else the other.
    pub(crate) fn where_else(self, condition: Value<'a>, other: &Self) -> Self {
        let choose = |(&this, &other): (&Value<'a>, &Value<'a>)| condition.select(this, other);
        Self {
            x: choose((&self.x, &other.x)),
            carried: self.carried.iter().zip(&other.carried).map(choose).collect(),
            residue: self.residue.as_ref().zip(other.residue.as_ref()).map(choose),
        }
    }

    /// With these terms added to the states.
    pub fn moved_by(self, terms: impl IntoIterator<Item = Term<Value<'a>>>) -> Self {
        let Some(residue) = self.residue else { return Self { x: self.x.plus(terms), ..self } };
        // Kahan's sum, without which a large state would swallow small increments.
        let change = residue.plus(terms);
        let x = self.x + change;
        Self { x, residue: Some(change - (x - self.x)), ..self }
    }
}

impl State<Extent> {
    pub(crate) fn extents(carried: Vec<Extent>, precision: Precision) -> Self {
        Self { x: Extent::EachState, carried, residue: needs_residue(precision).then_some(Extent::EachState) }
    }
}

fn needs_residue(precision: Precision) -> bool {
    precision == Precision::F32
}

/// The times of one step.
#[derive(Clone, Copy)]
pub struct Clock<'a> {
    /// When it starts.
    pub start: Value<'a>,
    /// Its size, which is negative if time runs backward.
    pub step: Value<'a>,
    /// When it ends, which rounding may set apart from the sum of those two.
    pub end: Value<'a>,
    /// How many steps came before. A compiled step serves for all, and so has none.
    pub index: Option<usize>,
}

impl<'a> Clock<'a> {
    /// The time at a fraction of the step. The last step ends where the run does exactly, or `sqrt(1 - t)` could fail.
    pub fn at(self, fraction: f64) -> Value<'a> {
        match fraction {
            0.0 => self.start,
            1.0 => self.end,
            _ => self.start + fraction * self.step,
        }
    }

    /// What turns a standard normal into a Brownian increment.
    pub fn root(self) -> Value<'a> {
        self.step.abs().sqrt()
    }
}

/// One step's standard normals, one for each Brownian motion.
#[derive(Clone, Copy)]
pub struct Noise<'a> {
    /// The increment is this times `√h`.
    pub increments: Value<'a>,
    /// The path's mean height above its chord is this times `√(h/12)`. Zero unless [`Needs::areas`] asks for it.
    pub areas: Value<'a>,
}

/// How the noise terms depend on the states, from the most special kind to the most general.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoiseStructure {
    /// An ODE.
    None,
    /// No noise term depends on a state.
    Additive,
    /// Each state has its own noise, whose strength depends on that state alone.
    Diagonal,
    /// The order in which the noises act does not matter.
    Commuting,
    /// Any other.
    General,
}

impl NoiseStructure {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Additive => "additive",
            Self::Diagonal => "diagonal",
            Self::Commuting => "commuting",
            Self::General => "general",
        }
    }
}

/// The part of a [`Scheme`] that a controller needs. It knows nothing of tolerances or of how steps are chosen.
pub trait Embedded: Sync {
    /// The power of the step size by which its error estimate shrinks.
    fn error_order(&self) -> u32;

    /// How many times one attempt evaluates the field, with or without the interpolant.
    fn evaluations_per_attempt(&self, interpolates: bool) -> u64;

    /// How many values [`Attempt::interpolant`] holds.
    fn interpolant_terms(&self) -> usize;

    /// Tries a step.
    fn attempt<'a>(&self, trial: Trial<'a, '_>) -> Attempt<'a>;

    /// One figure for the error, from the size of each of [`Attempt::errors`] relative to what is allowed.
    fn combine_errors<'a>(&self, sizes: &[Value<'a>]) -> Value<'a> {
        sizes[0]
    }

    /// The states at a fraction of the step that gave this interpolant.
    fn interpolate<'a>(&self, interpolant: &[Value<'a>], fraction: Value<'a>) -> Value<'a>;
}

/// A step that a controller wants tried.
pub struct Trial<'a, 'b> {
    /// The path at its start.
    pub state: State<Value<'a>>,
    /// The drift there.
    pub slope: Value<'a>,
    /// Its size, which is negative if time runs backward.
    pub step: Value<'a>,
    /// The time at a fraction of it.
    pub time: &'b dyn Fn(f64) -> Value<'a>,
    /// Whether the interpolant is wanted.
    pub interpolates: bool,
}

/// What came of a [`Trial`].
pub struct Attempt<'a> {
    /// The path at its end.
    pub state: State<Value<'a>>,
    /// The drift there.
    pub slope: Value<'a>,
    /// At least one estimate of each state's error.
    pub errors: Vec<Value<'a>>,
    /// Values with one number for each state. Empty unless it was wanted.
    pub interpolant: Vec<Value<'a>>,
}
