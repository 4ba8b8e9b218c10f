//! The model file: safetensors, with the names that PyTorch's `nn.Sequential` would give its layers.

use std::path::Path;

use itoflow::files::{Replacement, unreadable};
use itoflow::{Error, Result, require};
use ndarray::{Array1, s};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::Mlp;
use crate::{Frame, TrainingRecord};

pub const MODEL_FORMAT_VERSION: u64 = 1;
/// The one metadata entry. Several would be written in a random order.
const KEY: &str = "itoflow";
const MAX_BYTES: u64 = 1 << 30;
const HELP: &str = "give a whole file from `itoflow train`, or export your own network to .onnx";

/// A trained network and what is needed to use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// It works in the frame's standard units.
    pub mlp: Mlp,
    pub frame: Frame,
    pub names: Vec<String>,
    pub training: Option<TrainingRecord>,
}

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

fn tensor_names(layer: usize) -> [String; 2] {
    ["weight", "bias"].map(|part| format!("{}.{part}", 2 * layer))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::input(format!("this is not a whole itoflow model ({error})"), HELP)
}

impl Network {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let failed = |error: &dyn std::fmt::Display| Error::Other(format!("could not store the model: {error}"));
        let mut tensors: Vec<(String, Vec<usize>, Vec<f32>)> = Vec::new();
        for layer in 0..self.mlp.sizes.len() - 1 {
            let (all, [weight, bias]) = (self.mlp.layer(layer), tensor_names(layer));
            let matrix = all.slice(s![..-1, ..]).reversed_axes();
            tensors.push((weight, matrix.shape().into(), matrix.iter().copied().collect()));
            tensors.push((bias, vec![all.ncols()], all.row(all.nrows() - 1).to_vec()));
        }
        let views = tensors.iter().map(|(name, shape, values)| {
            Ok((name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?))
        });
        let description = Description {
            format_version: MODEL_FORMAT_VERSION,
            sizes: self.mlp.sizes.clone(),
            activation: "silu".into(),
            names: self.names.clone(),
            shift: self.frame.shift.to_vec(),
            scale: self.frame.scale.to_vec(),
            training: self.training.clone(),
        };
        let metadata = [(KEY.into(), serde_json::to_string(&description).map_err(|error| failed(&error))?)].into();
        let views = views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>();
        views.and_then(|views| safetensors::serialize(views, Some(metadata))).map_err(|error| failed(&error))
    }

    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        Replacement::new(path.as_ref())?.commit_with(&self.to_bytes()?)
    }

    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display());
        let metadata = path.metadata().map_err(unreadable(path))?;
        require!(metadata.is_file() && metadata.len() <= MAX_BYTES, "{name} is not a file of up to 1 GiB", "{HELP}");
        Self::from_bytes(&std::fs::read(path).map_err(unreadable(path))?).map_err(|error| error.about(name))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (tensors, (_, header)) =
            (SafeTensors::deserialize(bytes).map_err(damaged)?, SafeTensors::read_metadata(bytes).map_err(damaged)?);
        let text = header.metadata().as_ref().and_then(|entries| entries.get(KEY));
        let text = text.ok_or_else(|| Error::input("this safetensors file was not written by itoflow", HELP))?;
        let json: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
        let version = &json["format_version"];
        require!(
            *version == MODEL_FORMAT_VERSION,
            "the format version is {version}, and this itoflow reads {MODEL_FORMAT_VERSION}",
            "upgrade itoflow"
        );
        let Description { sizes, activation, names, shift, scale, training, .. } =
            serde_json::from_value(json).map_err(damaged)?;
        let dimension = shift.len();
        let fits = sizes.len() > 1
            && !sizes.contains(&0)
            && [sizes[0] - 1, sizes[sizes.len() - 1], scale.len(), names.len()] == [dimension; 4];
        if !(fits && activation == "silu" && scale.iter().all(|&scale| scale > 0.0)) {
            return Err(damaged("its description is inconsistent"));
        }
        let read = |name: &str, shape: &[usize]| -> Result<Vec<f32>> {
            let tensor = tensors.tensor(name).map_err(damaged)?;
            let is_right = tensor.dtype() == Dtype::F32 && tensor.shape() == shape;
            let values = is_right.then(|| bytemuck::pod_collect_to_vec::<u8, f32>(tensor.data()));
            values
                .filter(|values| values.iter().all(|value| value.is_finite()))
                .ok_or_else(|| damaged(format!("`{name}` is not finite float32 of shape {shape:?}")))
        };
        let mut weights = Vec::new();
        for (layer, pair) in sizes.windows(2).enumerate() {
            let ([weight, bias], [inputs, outputs]) = (tensor_names(layer), [pair[0], pair[1]]);
            let matrix = read(&weight, &[outputs, inputs])?;
            weights.extend((0..inputs).flat_map(|input| matrix[input..].iter().step_by(inputs)));
            weights.extend(read(&bias, &[outputs])?);
        }
        Ok(Self {
            mlp: Mlp { sizes, weights },
            frame: Frame { shift: Array1::from(shift), scale: Array1::from(scale) },
            names,
            training,
        })
    }
}
