//! The model file: safetensors, with the names that PyTorch's `nn.Sequential` would give its layers.

use std::path::Path;

use itoflow::files::{Replacement, unreadable};
use itoflow::{Error, Result, require};
use ndarray::{Array1, s};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::frame::Frame;
use crate::mlp::Mlp;
use crate::recipe::TrainingRecord;

/// Of the model file. Any other version is refused.
pub const MODEL_FORMAT_VERSION: u64 = 1;
/// The one metadata entry. Several would be written in a random order.
const KEY: &str = "itoflow";
const ACTIVATION: &str = "silu";
const MAX_BYTES: u64 = 1 << 30;
const HELP: &str = "give a whole file from `itoflow train`, or export your own network to .onnx";

/// A trained network and what is needed to use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// It works in the frame's standard units.
    pub mlp: Mlp,
    /// How standard units relate to the data's.
    pub frame: Frame,
    /// Of the coordinates.
    pub names: Vec<String>,
    /// `None` for a file that does not say how it was trained.
    pub training: Option<TrainingRecord>,
}

/// The metadata entry.
#[derive(Serialize, Deserialize)]
struct Description {
    format_version: u64,
    sizes: Vec<usize>,
    activation: String,
    names: Vec<String>,
    shift: Vec<f64>,
    scale: Vec<f64>,
    training: Option<TrainingRecord>,
}

impl Description {
    fn read(bytes: &[u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let text = header.metadata().as_ref().and_then(|entries| entries.get(KEY));
        let text = text.ok_or_else(|| Error::input("this safetensors file was not written by itoflow", HELP))?;
        let json: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
        let version = &json["format_version"];
        require!(
            *version == MODEL_FORMAT_VERSION,
            "the format version is {version}, and this itoflow reads {MODEL_FORMAT_VERSION}",
            "upgrade itoflow"
        );
        let description: Self = serde_json::from_value(json).map_err(damaged)?;
        if description.is_consistent() { Ok(description) } else { Err(damaged("its description is inconsistent")) }
    }

    fn is_consistent(&self) -> bool {
        let dimension = self.shift.len();
        let [inputs, .., outputs] = self.sizes[..] else { return false };
        inputs == dimension + 1
            && [outputs, self.scale.len(), self.names.len()] == [dimension; 3]
            && !self.sizes.contains(&0)
            && self.activation == ACTIVATION
            && self.scale.iter().all(|&scale| scale > 0.0)
    }
}

/// One entry of the file, on its way there.
struct Tensor {
    name: String,
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// An activation between each two layers takes up the odd numbers.
fn tensor_name(layer: usize, part: &str) -> String {
    format!("{}.{part}", 2 * layer)
}

fn read_tensor(tensors: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let tensor = tensors.tensor(name).map_err(damaged)?;
    if tensor.dtype() == Dtype::F32 && tensor.shape() == shape {
        let values = bytemuck::pod_collect_to_vec::<u8, f32>(tensor.data());
        if values.iter().all(|value| value.is_finite()) {
            return Ok(values);
        }
    }
    Err(damaged(format!("`{name}` is not finite float32 of shape {shape:?}")))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::input(format!("this is not a whole itoflow model ({error})"), HELP)
}

impl Network {
    fn tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        for layer in 0..self.mlp.sizes().len() - 1 {
            let all = self.mlp.layer(layer);
            let matrix = all.slice(s![..-1, ..]).reversed_axes();
            let bias = all.row(all.nrows() - 1);
            for (part, values) in [("weight", matrix.into_dyn()), ("bias", bias.into_dyn())] {
                let name = tensor_name(layer, part);
                tensors.push(Tensor { name, shape: values.shape().into(), values: values.iter().copied().collect() });
            }
        }
        tensors
    }

    /// The contents of a model file. The same network always gives the same bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let failed = |error: &dyn std::fmt::Display| Error::Other(format!("could not store the model: {error}"));
        let tensors = self.tensors();
        let mut views = Vec::new();
        for Tensor { name, shape, values } in &tensors {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            views.push((name, view.map_err(|error| failed(&error))?));
        }
        let description = Description {
            format_version: MODEL_FORMAT_VERSION,
            sizes: self.mlp.sizes().into(),
            activation: ACTIVATION.into(),
            names: self.names.clone(),
            shift: self.frame.shift.to_vec(),
            scale: self.frame.scale.to_vec(),
            training: self.training.clone(),
        };
        let description = serde_json::to_string(&description).map_err(|error| failed(&error))?;
        safetensors::serialize(views, Some([(KEY.into(), description)].into())).map_err(|error| failed(&error))
    }

    /// A file that is already there is replaced only once the new one is whole.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Replacement::new(path.as_ref())?.commit_with(&self.to_bytes()?)
    }

    /// Reads a model file of up to 1 GiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display();
        let metadata = path.metadata().map_err(unreadable(path))?;
        require!(metadata.is_file() && metadata.len() <= MAX_BYTES, "{name} is not a file of up to 1 GiB", "{HELP}");
        Self::from_bytes(&std::fs::read(path).map_err(unreadable(path))?).map_err(|error| error.about(name))
    }

    /// Refuses a file that is damaged, foreign, or has a weight that is not finite.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let Description { sizes, names, shift, scale, training, .. } = Description::read(bytes)?;
        let mut weights = Vec::new();
        for layer in 0..sizes.len() - 1 {
            let inputs = sizes[layer];
            let outputs = sizes[layer + 1];
            let matrix = read_tensor(&tensors, &tensor_name(layer, "weight"), &[outputs, inputs])?;
            // The file has a row for each output, and the network a row for each input.
            for input in 0..inputs {
                weights.extend(matrix[input..].iter().step_by(inputs));
            }
            weights.extend(read_tensor(&tensors, &tensor_name(layer, "bias"), &[outputs])?);
        }
        let frame = Frame { shift: Array1::from(shift), scale: Array1::from(scale) };
        Ok(Self { mlp: Mlp::with_weights(sizes, weights), frame, names, training })
    }
}
