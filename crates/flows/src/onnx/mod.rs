//! A user's ONNX network as a velocity field.

mod inputs;
mod whole;

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use itoflow::files::unreadable;
use itoflow::{Error, Field, FieldResult, Result, require};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};

use self::inputs::{EXPORT, Inputs};
use self::whole::is_whole;

pub(crate) struct Onnx {
    model: Model,
    inputs: Inputs,
}

impl Onnx {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(unreadable(path))?;
        let length = file.metadata().map_err(unreadable(path))?.len();
        Self::load(path, file, length).map_err(|error| error.about(path.display()))
    }

    fn load(path: &Path, file: File, length: u64) -> Result<Self> {
        let unloadable = |cause: &dyn std::fmt::Display| {
            Error::input(
                format!("could not load the network: {cause}"),
                format!("check that the file is whole, with any .data file beside it; {EXPORT}"),
            )
        };
        if !matches!(is_whole(file, length), Ok(true)) {
            return Err(unloadable(&"the file is cut short, or is not ONNX"));
        }
        let mut options = ModelOptions::with_all_ops();
        // Both of these run on rten's global pool, and take no other.
        options.enable_optimization(owns_global_pool()).prepack_weights(owns_global_pool());
        let model = options.load_file(path).map_err(|error| unloadable(&error))?;
        let network = Self { inputs: Inputs::of(&model)?, model };
        // Two sizes show up a batch size that the export baked into a reshape.
        for rows in [2, 3] {
            network.run(&[0.5], Array2::zeros((rows, network.inputs.dimension)).view())?;
        }
        Ok(network)
    }

    /// There is one time for each row, or one for all.
    fn run(&self, times: &[f64], x: ArrayView2<f64>) -> Result<Vec<f32>> {
        let failed = |error: &dyn std::fmt::Display| {
            Error::input(format!("the network failed on {} rows of float32: {error}", x.nrows()), EXPORT)
        };
        let Inputs { point, time, .. } = &self.inputs;
        let time_shape: Vec<usize> = time.shape.iter().map(|size| size.unwrap_or(x.nrows())).collect();
        let times = times.iter().cycle().take(time_shape.iter().product()).map(|&t| t as f32).collect();
        let times = Value::from_shape(&time_shape[..], times).map_err(|error| failed(&error))?;
        let points = x.iter().map(|&value| value as f32).collect();
        let points = Value::from_shape(x.shape(), points).map_err(|error| failed(&error))?;
        let inputs = vec![(point.id, points.into()), (time.id, times.into())];

        let [output] = on_own_share(|options| self.model.run_n(inputs, [self.model.output_ids()[0]], options))
            .map_err(|error| failed(&error))?;
        let (shape, values) = output.into_shape_vec::<f32, 2>().map_err(|error| failed(&error))?;
        let given = x.shape();
        require!(
            shape == given,
            "the network returns shape {shape:?} for an x of shape {given:?}",
            "return a velocity of x's shape"
        );
        Ok(values)
    }
}

/// A forked child inherits rten's global pool, but not its threads.
fn owns_global_pool() -> bool {
    static OWNER: OnceLock<u32> = OnceLock::new();
    *OWNER.get_or_init(std::process::id) == std::process::id()
}

/// Where blocks of paths already keep every core busy, each gets one thread of rten's and not a share of them all.
fn on_own_share<R: Send>(run: impl FnOnce(Option<RunOptions>) -> R + Send) -> R {
    thread_local! { static POOL: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1)); }
    if rayon::current_thread_index().is_none() {
        return run(None);
    }
    let options = RunOptions::default().with_thread_pool(Some(POOL.with(Arc::clone)));
    // A worker that waited on the pool directly would take up further blocks meanwhile.
    let finished = std::thread::scope(|scope| scope.spawn(|| run(Some(options))).join());
    finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Field for Onnx {
    fn dimension(&self) -> usize {
        self.inputs.dimension
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.iter_mut().zip(self.run(&[t], x)?).for_each(|(out, value)| *out = value.into());
        Ok(())
    }

    fn drift_at_times(&self, times: &[f64], x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        if !self.inputs.time.shape.contains(&None) {
            let help = "give a number of steps, or export a t of shape (n,)";
            return Err(Error::input(
                "adaptive steps need a time for each row, and this network takes one for all",
                help,
            )
            .into());
        }
        out.iter_mut().zip(self.run(times, x)?).for_each(|(out, value)| *out = value.into());
        Ok(())
    }
}
