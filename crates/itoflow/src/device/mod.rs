//! Running on a GPU. The engine prints its programs as CUDA C and drives them through a [`Device`].

mod cuda;
mod nvrtc;
mod printer;
mod session;
mod shared;
pub(crate) mod statistics;

pub use self::cuda::Cuda;
pub use self::nvrtc::{Architecture, Compiled, Nvrtc};
pub use self::session::{Device, Session};
pub(crate) use self::shared::shared_struct;
use crate::base::error::{Error, Result};

/// `None` for `cpu`, and the first GPU for `cuda`.
pub fn named(name: &str) -> Result<Option<&'static dyn Device>> {
    match name.to_ascii_lowercase().as_str() {
        "cpu" => Ok(None),
        "cuda" | "cuda:0" => Ok(Some(Cuda::first()?)),
        _ => Err(Error::input(
            format!("unknown device `{name}`"),
            "use cpu or cuda; CUDA_VISIBLE_DEVICES chooses among GPUs",
        )),
    }
}
