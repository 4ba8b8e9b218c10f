//! What a simulation can aim at. Knowing a density and being able to sample it are separate abilities: a typed log
//! density has only the first, a data set only the second, and a Gaussian mixture both.

mod batches;
mod data;
mod gaussian;
mod mixture;
mod posterior;
mod symbolic;
mod target;
mod typed;

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2};

pub use self::batches::Membership;
pub use self::data::{Checkerboard, DataSet, Moons};
pub use self::gaussian::Gaussian;
pub use self::mixture::Mixture;
pub use self::posterior::Posterior;
pub use self::target::Target;
pub use self::typed::LogDensity;
use crate::require;
use crate::{Builder, Expr, Result};

/// The variables of a density as states of a model, and the score at them if it can be compiled.
type Expressed<'a> = (Vec<Expr<'a>>, Option<Vec<Expr<'a>>>);

/// A law known by its density. Each array has one row for each point.
pub trait Density: Send + Sync {
    /// How many coordinates a point has.
    fn dimension(&self) -> usize;

    /// The logarithm of the density, which may lack its normalising constant.
    fn log_density(&self, x: ArrayView2<f64>) -> Result<Array1<f64>>;

    /// The gradient of the log density.
    fn score(&self, x: ArrayView2<f64>) -> Result<Array2<f64>>;

    /// Declares the variables as states of a model. Returns them, and the score if it can be compiled.
    fn express<'a>(&self, model: &'a Builder) -> Result<Expressed<'a>> {
        Ok((coordinate_names(self.dimension()).iter().map(|name| model.state(name)).collect(), None))
    }

    /// The same density with other values of its parameters, if it has any. Other names are passed over.
    fn with_parameters(&self, _values: &[(String, f64)]) -> Option<Box<dyn Density>> {
        None
    }

    /// The density itself if it is a mixture, whose modes and moments are known exactly.
    fn as_mixture(&self) -> Option<&Mixture> {
        None
    }
}

/// A law that can be drawn from exactly.
pub trait Sampler: Send + Sync {
    /// The name of each coordinate.
    fn names(&self) -> Vec<String>;

    /// The draws with these numbers, one to a row. Each depends only on the seed and its number.
    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>>;
}

/// `x`, `y` and `z` in up to three dimensions, and `x1`, `x2`, ... beyond.
pub fn coordinate_names(dimension: usize) -> Vec<String> {
    (0..dimension).map(|k| if dimension <= 3 { ["x", "y", "z"][k].into() } else { format!("x{}", k + 1) }).collect()
}

fn check_points(x: ArrayView2<f64>, dimension: usize) -> Result<()> {
    let columns = x.ncols();
    require!(
        columns == dimension,
        "the points have {columns} coordinates and the density has {dimension}",
        "give one row for each point"
    );
    Ok(())
}
