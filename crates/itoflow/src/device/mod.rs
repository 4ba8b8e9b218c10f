//! Running on a GPU. The engine prints its programs as CUDA C and drives them through a [`Device`].

mod cuda;

pub use self::cuda::Cuda;
use crate::{Error, Result};

/// Something that can run the engine's CUDA C.
pub trait Device: Sync {
    /// Compiles the source, or finds it compiled, and sets aside so many bytes of zeros.
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>>;
}

/// One source with one block of memory, whose address is each kernel's only argument.
pub trait Session {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    /// Runs at least so many threads, and waits for them.
    fn launch(&mut self, kernel: &str, threads: usize) -> Result<()>;
}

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
