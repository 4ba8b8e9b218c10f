//! A user's ONNX network as a velocity field.

use std::path::Path;
use std::sync::Arc;

use itoflow::{Error, Field, FieldResult, Result, require};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use rten::{Dimension, Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value};

const EXPORT: &str = "export with torch.onnx.export(net, (x, t), path, input_names=['x', 't'], \
                      dynamic_shapes=({0: 'n'}, {0: 'n'})), where x has shape (n, d) and t has shape (n,)";

pub(crate) struct Onnx {
    model: Model,
    /// x, then t.
    inputs: [NodeId; 2],
    dimension: usize,
    /// `None` stands for the batch size.
    time_shape: Vec<Option<usize>>,
}

impl Onnx {
    pub fn read(path: &Path) -> Result<Self> {
        std::fs::File::open(path).map_err(itoflow::files::unreadable(path))?;
        let load = || {
            let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(path).map_err(|error| {
                Error::input(
                    format!("could not load the network: {error}"),
                    format!("check that the file is whole, with any .data file beside it; {EXPORT}"),
                )
            })?;
            let network = Self::describe(model)?;
            // Two sizes show up a batch size that the export baked into a reshape.
            for rows in [2, 3] {
                network.run(&[0.5], Array2::zeros((rows, network.dimension)).view())?;
            }
            Ok(network)
        };
        load().map_err(|error: Error| error.about(path.display()))
    }

    fn describe(model: Model) -> Result<Self> {
        let (count, outputs) = (model.input_ids().len(), model.output_ids().len());
        require!(
            count == 2 && outputs == 1,
            "the network has {count} inputs and {outputs} outputs, not x and t in and one out",
            "{EXPORT}"
        );
        let mut inputs = [model.input_ids()[0], model.input_ids()[1]];
        let shape = |input| -> Vec<Option<usize>> {
            let dimensions = model.node_info(input).and_then(|info| info.shape()).unwrap_or_default();
            dimensions
                .into_iter()
                .map(|size| if let Dimension::Fixed(size) = size { Some(size) } else { None })
                .collect()
        };
        let is_named = |input, name| model.node_info(input).and_then(|info| info.name()) == Some(name);
        let looks_like_time = |input| matches!(shape(input)[..], [] | [_] | [_, Some(1)]);
        if is_named(inputs[0], "t")
            || is_named(inputs[1], "x")
            || (looks_like_time(inputs[0]) && !looks_like_time(inputs[1]))
        {
            inputs.reverse();
        }
        let [x, time_shape] = inputs.map(shape);
        let written = |shape: &[Option<usize>]| {
            shape.iter().map(|size| size.map_or("n".into(), |size| size.to_string())).collect::<Vec<_>>().join(", ")
        };
        let dimension = match x[..] {
            [None, Some(dimension @ 1..=1_000_000)] => dimension,
            [Some(rows), Some(_)] => {
                return Err(Error::input(format!("the network takes a fixed batch size of {rows}"), EXPORT));
            }
            _ => return Err(Error::input(format!("the input x has shape ({})", written(&x)), EXPORT)),
        };
        let time = written(&time_shape);
        require!(
            matches!(time_shape[..], [] | [None | Some(1)] | [None | Some(1), Some(1)]),
            "the input t has shape ({time})",
            "{EXPORT}"
        );
        Ok(Self { model, inputs, dimension, time_shape })
    }

    /// There is one time for each row, or one for all.
    fn run(&self, times: &[f64], x: ArrayView2<f64>) -> Result<Vec<f32>> {
        let failed = |error: &dyn std::fmt::Display| {
            Error::input(format!("the network failed on {} rows of float32: {error}", x.nrows()), EXPORT)
        };
        let time_shape: Vec<usize> = self.time_shape.iter().map(|size| size.unwrap_or(x.nrows())).collect();
        let times = Value::from_shape(
            &time_shape[..],
            times.iter().cycle().take(time_shape.iter().product()).map(|&t| t as f32).collect(),
        )
        .map_err(|error| failed(&error))?;
        let points = Value::from_shape(x.shape(), x.iter().map(|&value| value as f32).collect())
            .map_err(|error| failed(&error))?;
        let inputs = vec![(self.inputs[0], points.into()), (self.inputs[1], times.into())];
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
        self.dimension
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.iter_mut().zip(self.run(&[t], x)?).for_each(|(out, value)| *out = value.into());
        Ok(())
    }

    fn drift_at_times(&self, times: &[f64], x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        if !self.time_shape.contains(&None) {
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
