//! A velocity field that carries noise at t = 0 to samples at t = 1. It is solved like any other field.

use std::sync::Arc;

use itoflow::files::extension;
use itoflow::support::coordinate_names;
use itoflow::{Builder, Error, Expr, Field, FieldResult, Model, Precision, Real, Result, Simulation};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use crate::diffusion::Path;
use crate::frame::Frame;
use crate::network::Network;
use crate::onnx::Onnx;
use crate::recipe::TrainingRecord;

/// Its states are in the data's units, and start from the [`Frame`]'s normal law.
#[derive(Clone)]
pub struct Flow {
    /// In the frame's standard units.
    velocity: Arc<dyn Field + Send>,
    frame: Frame,
    /// The names and starts, and the velocity too if it is compiled.
    model: Model,
    is_compiled: bool,
    /// Of the velocity's own arithmetic.
    pub(crate) precision: Precision,
    path: Path,
    pub(crate) training: Option<TrainingRecord>,
}

impl Flow {
    /// A field of the caller's own, from a standard normal.
    pub fn of_field(velocity: impl Field + Send + 'static, precision: Precision) -> Result<Self> {
        let dimension = velocity.dimension();
        Self::new(Arc::new(velocity), Frame::identity(dimension), &[], precision, |_, _| None)
    }

    /// One of our `.safetensors` files, or an `.onnx` network.
    pub fn read(path: impl AsRef<std::path::Path>) -> Result<Self> {
        match extension(path.as_ref()).as_str() {
            "onnx" => Self::of_field(Onnx::read(path.as_ref())?, Precision::F32),
            _ => Network::read(path)?.try_into(),
        }
    }

    /// `express` gives the velocity at some standard coordinates, if it can be compiled.
    pub(crate) fn new(
        velocity: Arc<dyn Field + Send>,
        frame: Frame,
        names: &[String],
        precision: Precision,
        express: impl for<'a> Fn(&'a Builder, &[Expr<'a>]) -> Option<Vec<Expr<'a>>>,
    ) -> Result<Self> {
        let mut is_compiled = false;
        let mut build = |names: &[String]| {
            Model::build(|m| {
                let states: Vec<_> = names.iter().map(|name| m.state(name)).collect();
                let standard: Vec<_> =
                    (0..names.len()).map(|j| (states[j] - frame.shift[j]) * frame.scale[j].recip()).collect();
                let slopes = express(m, &standard);
                is_compiled = slopes.is_some();
                for (j, &state) in states.iter().enumerate() {
                    m.ode(state, slopes.as_ref().map_or(m.constant(0.0), |slopes| slopes[j] * frame.scale[j]));
                    m.start_normal(state, frame.shift[j], frame.scale[j]);
                }
            })
        };
        // A data file's headings need not be names of the language.
        let tidied: Vec<_> = names.iter().map(|name| name.replace(|c: char| !c.is_alphanumeric(), "_")).collect();
        let model = build(&tidied).or_else(|_| build(&coordinate_names(frame.shift.len())))?;
        Ok(Self { velocity, frame, model, is_compiled, precision, path: Path::default(), training: None })
    }

    /// Says that the network is not the straight bridge's velocity. Only a [`Self::sampling`] can then run it.
    pub fn on_path(self, path: Path) -> Result<Self> {
        itoflow::require!(
            self.training.is_none() || path.is_flow(),
            "this model was trained as a velocity on the straight bridge",
            "leave out the schedule and the prediction"
        );
        Ok(Self { path, ..self })
    }

    /// What the network's time and output mean.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In standard units.
    pub fn network(&self) -> &dyn Field {
        self.velocity.as_ref()
    }

    /// How the network's standard units relate to the data's.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The names and the start. It has the velocity too only if that could be compiled.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// `None` unless itoflow trained the network.
    pub fn training(&self) -> Option<&TrainingRecord> {
        self.training.as_ref()
    }

    /// A run from 0 to 1. With no given start, path `k` starts from row `k` of [`itoflow::Stream::START_NORMALS`].
    pub fn simulate<T: Real>(&self) -> Simulation<'_, T> {
        // Adaptive steps must not chase an f32 network's rounding.
        let tolerance = if self.precision == Precision::F32 { 1e-5 } else { 0.0 };
        let run = self.model.simulate_as().to(1.0).default_tolerance(tolerance);
        if self.is_compiled { run } else { run.driven_by(self) }
    }

    /// In the data's units.
    pub fn velocity(&self, t: f64, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        let given = x.ncols();
        let own = self.frame.shift.len();
        itoflow::require!(
            given == own,
            "the points have {given} coordinates and the flow has {own}",
            "give one row for each point"
        );
        let mut out = Array2::zeros(x.dim());
        self.drift(t, x, out.view_mut()).map_err(Error::Field)?;
        Ok(out)
    }

    fn in_data_units<T: Real>(
        &self,
        x: ArrayView2<T>,
        mut out: ArrayViewMut2<T>,
        call: impl FnOnce(ArrayView2<f64>, ArrayViewMut2<f64>) -> FieldResult,
    ) -> FieldResult {
        let mut velocity = Array2::zeros(x.dim());
        let standard = self.frame.to_standard(x.mapv(T::widen).view());
        call(standard.view(), velocity.view_mut())?;
        out.zip_mut_with(&(velocity * &self.frame.scale), |out, &value| *out = T::narrow(value));
        Ok(())
    }
}

impl<T: Real> Field<T> for Flow {
    fn dimension(&self) -> usize {
        self.frame.shift.len()
    }

    fn drift(&self, t: f64, x: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        self.in_data_units(x, out, |x, out| self.velocity.drift(t, x, out))
    }

    fn drift_at_times(&self, times: &[f64], x: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        self.in_data_units(x, out, |x, out| self.velocity.drift_at_times(times, x, out))
    }
}

impl TryFrom<Network> for Flow {
    type Error = Error;

    fn try_from(Network { mlp, frame, names, training }: Network) -> Result<Self> {
        Ok(Self { training, ..Self::new(Arc::new(mlp), frame, &names, Precision::F32, |_, _| None)? })
    }
}
