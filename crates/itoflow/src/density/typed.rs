//! A log density written in the equation language. Its score comes from one backward pass.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::{Density, Expressed, check_points};
use crate::{Builder, Expr, Model, Result, Save};

/// Declares the variables as states, and returns them and the log density.
type Writer = dyn for<'a> Fn(&'a Builder) -> Result<(Vec<Expr<'a>>, Expr<'a>)> + Send + Sync;

/// A density given by a formula for its logarithm, which need not be normalised.
///
/// ```
/// use itoflow::{Density, LogDensity, ndarray::array};
///
/// let well = LogDensity::parse("depth = 2; -depth*(x^2 - 1)^2")?;
/// assert_eq!(well.score(array![[2.0]].view())?[[0, 0]], -48.0);
/// # Ok::<(), itoflow::Error>(())
/// ```
#[derive(Clone)]
pub struct LogDensity {
    write: Arc<Writer>,
    /// A model that stands still. Its last observables are the score and the log density.
    probe: Model,
    settings: Vec<(String, f64)>,
}

impl LogDensity {
    /// The text is an expression or `logp = ...`, with any definitions. Names that are not defined are the variables.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.to_string();
        Self::build(move |model| Ok(model.read_density(&text)?))
    }

    /// `write` declares the variables as states, and returns them and the log density.
    pub fn build(
        write: impl for<'a> Fn(&'a Builder) -> Result<(Vec<Expr<'a>>, Expr<'a>)> + Send + Sync + 'static,
    ) -> Result<Self> {
        let model = Builder::new();
        let (x, log_density) = write(&model)?;
        for (k, &x) in x.iter().enumerate() {
            model.ode(x, 0.0);
            model.observe(&model.unused_name(&format!("score{k}")), log_density.grad(x));
        }
        model.observe(&model.unused_name("log_density"), log_density);
        Ok(Self { write: Arc::new(write), probe: model.finish()?.into(), settings: Vec::new() })
    }

    /// The variables, in the order of a point's coordinates.
    pub fn names(&self) -> Vec<&str> {
        self.probe.state_names()
    }

    /// The probe's observables at these points.
    fn observe(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        check_points(x, self.dimension())?;
        let mut run = self.probe.simulate().start(x).to(1.0).steps(1).save(Save::At(vec![0.0]));
        for (name, value) in &self.settings {
            run = run.set(name, *value);
        }
        Ok(run.without_errors().solve()?.observables.index_axis_move(Axis(0), 0))
    }
}

impl Density for LogDensity {
    fn dimension(&self) -> usize {
        self.names().len()
    }

    fn log_density(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        Ok(self.observe(x)?.slice(s![.., -1]).to_owned())
    }

    fn score(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        Ok(self.observe(x)?.slice(s![.., -1 - x.ncols() as isize..-1]).to_owned())
    }

    fn express<'a>(&self, model: &'a Builder) -> Result<Expressed<'a>> {
        let (x, log_density) = (self.write)(model)?;
        let score = x.iter().map(|&x| log_density.grad(x)).collect();
        Ok((x, Some(score)))
    }

    fn with_parameters(&self, values: &[(String, f64)]) -> Option<Box<dyn Density>> {
        let known = self.probe.parameter_names();
        let settings = values.iter().filter(|(name, _)| known.contains(&name.as_str())).cloned().collect();
        Some(Box::new(Self { settings, ..self.clone() }))
    }
}
