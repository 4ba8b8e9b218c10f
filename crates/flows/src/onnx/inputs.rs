//! Finds which of an ONNX network's two inputs is the point and which is the time.

use itoflow::{Error, Result, require};
use rten::{Dimension, Model, NodeId};

/// The help for a network that cannot be used as it is.
pub(super) const EXPORT: &str = "export with torch.onnx.export(net, (x, t), path, input_names=['x', 't'], \
                                 dynamic_shapes=({0: 'n'}, {0: 'n'})), where x has shape (n, d) and t has shape (n,)";
const POINT_WORDS: [&str; 10] = ["x", "xt", "y", "z", "state", "states", "sample", "samples", "latent", "latents"];
const TIME_WORDS: [&str; 6] = ["t", "time", "times", "timestep", "timesteps", "tau"];
const MAX_DIMENSION: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Point,
    Time,
}

/// One input, as the file declares it.
pub(super) struct Input {
    pub id: NodeId,
    name: String,
    /// `None` stands for the batch size.
    pub shape: Vec<Option<usize>>,
}

impl Input {
    fn of(model: &Model, id: NodeId) -> Self {
        let info = model.node_info(id);
        let name = info.as_ref().and_then(|info| info.name()).unwrap_or_default().into();
        let dimensions = info.and_then(|info| info.shape()).unwrap_or_default();
        let fixed = |size| if let Dimension::Fixed(size) = size { Some(size) } else { None };
        Self { id, name, shape: dimensions.into_iter().map(fixed).collect() }
    }

    /// By the first word of its name that tells, so `x_t` is a point and `input_t` a time.
    fn named_role(&self) -> Option<Role> {
        self.name.to_lowercase().split(|c: char| !c.is_alphabetic()).find_map(|word| match word {
            _ if POINT_WORDS.contains(&word) => Some(Role::Point),
            _ if TIME_WORDS.contains(&word) => Some(Role::Time),
            _ => None,
        })
    }

    /// A column with a free batch size could be either.
    fn shaped_role(&self) -> Option<Role> {
        match self.shape[..] {
            [None, Some(1)] => None,
            [] | [_] | [_, Some(1)] => Some(Role::Time),
            _ => Some(Role::Point),
        }
    }

    fn written_shape(&self) -> String {
        let sizes: Vec<String> =
            self.shape.iter().map(|size| size.map_or("n".into(), |size| size.to_string())).collect();
        format!("({})", sizes.join(", "))
    }
}

/// What the role of the first of two inputs must be, if the evidence on each tells them apart.
fn role_of_first(first: Option<Role>, second: Option<Role>) -> Option<Role> {
    match (first, second) {
        _ if first == second => None,
        (Some(role), _) => Some(role),
        (None, Some(Role::Time)) => Some(Role::Point),
        (None, _) => Some(Role::Time),
    }
}

/// A network's inputs, checked to have usable shapes.
pub(super) struct Inputs {
    pub point: Input,
    pub time: Input,
    pub dimension: usize,
}

impl Inputs {
    pub fn of(model: &Model) -> Result<Self> {
        let inputs = model.input_ids().len();
        let outputs = model.output_ids().len();
        require!(
            inputs == 2 && outputs == 1,
            "the network has {inputs} inputs and {outputs} outputs, not x and t in and one out",
            "{EXPORT}"
        );
        let first = Input::of(model, model.input_ids()[0]);
        let second = Input::of(model, model.input_ids()[1]);
        let by_name = role_of_first(first.named_role(), second.named_role());
        let by_shape = role_of_first(first.shaped_role(), second.shaped_role());
        // Two inputs whose shapes have the same role are refused below, whichever is taken for which.
        match by_name.or(by_shape).or(first.shaped_role()) {
            Some(Role::Point) => Self::checked(first, second),
            Some(Role::Time) => Self::checked(second, first),
            None => Err(Error::input(
                format!(
                    "the inputs `{}` and `{}` both have shape (n, 1), so either may be the time",
                    first.name, second.name
                ),
                "name them `x` and `t`, as with input_names in torch.onnx.export",
            )),
        }
    }

    fn checked(point: Input, time: Input) -> Result<Self> {
        let refusal = |input: &Input, role: &str| {
            Error::input(
                format!("the input `{}`, taken for {role}, has shape {}", input.name, input.written_shape()),
                EXPORT,
            )
        };
        let dimension = match point.shape[..] {
            [None, Some(dimension @ 1..=MAX_DIMENSION)] => dimension,
            [Some(rows), Some(_)] => {
                return Err(Error::input(format!("the network takes a fixed batch size of {rows}"), EXPORT));
            }
            _ => return Err(refusal(&point, "x")),
        };
        if !matches!(time.shape[..], [] | [None | Some(1)] | [None | Some(1), Some(1)]) {
            return Err(refusal(&time, "t"));
        }
        Ok(Self { point, time, dimension })
    }
}
