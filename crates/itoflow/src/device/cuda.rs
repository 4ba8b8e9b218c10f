//! An NVIDIA GPU, through its driver. That is loaded at run time, so building needs no toolkit.
//!
//! cudarc looks up each of the driver's functions on its first call, and panics if there is none. So the driver's
//! version is checked first, and only functions of CUDA 12.0 may be called. The tests' stand-in driver has no others.

use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::{CudaContext, CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, sys};
use cudarc::nvrtc::Ptx;
use rustc_hash::FxHashMap;

use super::nvrtc::{Architecture, CUDA_VERSIONS, Nvrtc};
use super::session::{Device, Session};
use crate::base::error::{Error, Result};

const THREADS_PER_BLOCK: u32 = 128;

/// An NVIDIA GPU, with the kernels that have been compiled for it.
pub struct Cuda {
    context: Arc<CudaContext>,
    compiler: Nvrtc,
    architecture: Architecture,
    /// By source.
    modules: Mutex<FxHashMap<String, Arc<CudaModule>>>,
}

impl Cuda {
    /// The first GPU that `CUDA_VISIBLE_DEVICES` allows. The error says if a driver, a card or NVRTC is lacking.
    pub fn first() -> Result<&'static Self> {
        static FIRST: OnceLock<Result<Cuda, String>> = OnceLock::new();
        let first = FIRST.get_or_init(|| Self::connect().map_err(|error| error.to_string()));
        first.as_ref().map_err(|message| Error::Other(message.clone()))
    }

    fn connect() -> Result<Self> {
        let driver = driver_version()?;
        let context = CudaContext::new(0).map_err(absent)?;
        let (major, minor) = context.compute_capability().map_err(failed)?;
        let (compiler, architecture) = Nvrtc::choose(driver, Architecture { major, minor })?;
        Ok(Self { context, compiler, architecture, modules: Mutex::default() })
    }

    fn module(&self, source: &str) -> Result<Arc<CudaModule>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.get(source) {
            return Ok(module.clone());
        }
        let cubin = self.compiler.compile(source, self.architecture)?.cubin;
        let module = self.context.load_module(Ptx::from_binary(cubin)).map_err(|error| {
            Error::Other(format!("the driver could not load the kernel: {error}\nhelp: update the NVIDIA driver"))
        })?;
        modules.insert(source.into(), module.clone());
        Ok(module)
    }
}

/// The newest major version of CUDA that the driver runs.
#[allow(unsafe_code)]
fn driver_version() -> Result<u32> {
    // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Other("no NVIDIA driver was found\nhelp: install one, or use the device cpu".into()));
    }
    let mut thousands = 0;
    // SAFETY: it writes one integer, and may be called before the driver is initialised.
    unsafe { sys::cuDriverGetVersion(&mut thousands) }.result().map_err(absent)?;
    let version = thousands as u32 / 1000;
    let [.., oldest] = CUDA_VERSIONS;
    if version < oldest {
        return Err(Error::Other(format!(
            "the NVIDIA driver is for CUDA {version}, and CUDA {oldest} or later is needed\n\
             help: update the driver, or use the device cpu"
        )));
    }
    Ok(version)
}

fn absent(error: impl Display) -> Error {
    Error::Other(format!("no usable GPU was found: {error}\nhelp: check `nvidia-smi` and CUDA_VISIBLE_DEVICES"))
}

fn failed(error: impl Display) -> Error {
    Error::Other(format!("the GPU failed: {error}\nhelp: check `nvidia-smi`, or use the device cpu"))
}

impl Device for Cuda {
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>> {
        let module = self.module(source)?;
        let stream = self.context.new_stream().map_err(failed)?;
        let memory = stream.alloc_zeros(bytes).map_err(failed)?;
        Ok(Box::new(CudaSession { module, stream, memory }))
    }
}

struct CudaSession {
    module: Arc<CudaModule>,
    stream: Arc<CudaStream>,
    memory: CudaSlice<u8>,
}

impl Session for CudaSession {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.stream.memcpy_htod(bytes, &mut self.memory.slice_mut(offset..offset + bytes.len())).map_err(failed)?;
        self.stream.synchronize().map_err(failed)
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.stream.memcpy_dtoh(&self.memory.slice(offset..offset + bytes.len()), bytes).map_err(failed)?;
        self.stream.synchronize().map_err(failed)
    }

    #[allow(unsafe_code)]
    fn launch_at(&mut self, offset: usize, kernel: &str, threads: usize) -> Result<()> {
        let function = self.module.load_function(kernel).map_err(failed)?;
        let shape = LaunchConfig {
            grid_dim: ((threads as u32).div_ceil(THREADS_PER_BLOCK), 1, 1),
            block_dim: (THREADS_PER_BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut argument = self.memory.slice_mut(offset..);
        // SAFETY: every kernel of the engine's takes one pointer, into this memory, which is borrowed exclusively
        // until the stream has finished.
        unsafe { self.stream.launch_builder(&function).arg(&mut argument).launch(shape) }.map_err(failed)?;
        self.stream.synchronize().map_err(failed)
    }
}
