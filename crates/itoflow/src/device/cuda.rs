//! An NVIDIA GPU, through its driver and NVRTC. Both are loaded at run time, so building needs no toolkit.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::{CudaContext, CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, Ptx, compile_ptx_with_opts};
use rustc_hash::FxHashMap;

use super::{Device, Session};
use crate::{Error, Result};

const BLOCK: u32 = 128;

pub struct Cuda {
    context: Arc<CudaContext>,
    /// By source.
    modules: Mutex<FxHashMap<String, Arc<CudaModule>>>,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Other(format!("the GPU failed: {error}\nhelp: check `nvidia-smi`, or use the device cpu"))
}

impl Cuda {
    pub fn first() -> Result<&'static Self> {
        static FIRST: OnceLock<Result<Cuda, String>> = OnceLock::new();
        FIRST
            .get_or_init(|| Self::connect().map_err(|error| error.to_string()))
            .as_ref()
            .map_err(|said| Error::Other(said.clone()))
    }

    #[allow(unsafe_code)]
    fn connect() -> Result<Self> {
        // cudarc panics on a missing library, so ask first.
        // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
        if !unsafe { cudarc::driver::sys::is_culib_present() } {
            return Err(Error::Other("no NVIDIA driver was found\nhelp: install one, or use the device cpu".into()));
        }
        Self::check_nvrtc()?;
        let absent = |error| {
            Error::Other(format!("no usable GPU was found: {error}\nhelp: check `nvidia-smi` and CUDA_VISIBLE_DEVICES"))
        };
        Ok(Self { context: CudaContext::new(0).map_err(absent)?, modules: Mutex::default() })
    }

    #[allow(unsafe_code)]
    pub fn check_nvrtc() -> Result<()> {
        // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
        let is_present = unsafe { cudarc::nvrtc::sys::is_culib_present() };
        let help = "pip install 'itoflow[cuda]', or put the folder of libnvrtc on LD_LIBRARY_PATH";
        if is_present {
            Ok(())
        } else {
            Err(Error::Other(format!("NVRTC, NVIDIA's compiler, was not found\nhelp: {help}")))
        }
    }

    /// For an architecture such as `sm_90`. It needs no GPU.
    pub fn compile(source: &str, architecture: &str) -> Result<Ptx> {
        Self::check_nvrtc()?;
        let exact = CompileOptions {
            fmad: Some(false),
            ftz: Some(false),
            prec_div: Some(true),
            prec_sqrt: Some(true),
            ..Default::default()
        };
        let options = CompileOptions { options: vec![format!("--gpu-architecture={architecture}")], ..exact };
        compile_ptx_with_opts(source, options).map_err(|error| {
            Error::Other(format!("NVRTC could not compile the kernel: {error}\nhelp: use the device cpu"))
        })
    }
}

impl Device for Cuda {
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if !modules.contains_key(source) {
            let (major, minor) = self.context.compute_capability().map_err(failed)?;
            let too_old = |error| {
                Error::Other(format!(
                    "the driver could not load the kernel: {error}\nhelp: use a driver at least as new as NVRTC"
                ))
            };
            modules.insert(
                source.into(),
                self.context
                    .load_module(Self::compile(source, &format!("compute_{major}{minor}"))?)
                    .map_err(too_old)?,
            );
        }
        let stream = self.context.new_stream().map_err(failed)?;
        Ok(Box::new(CudaSession {
            module: modules[source].clone(),
            memory: stream.alloc_zeros(bytes).map_err(failed)?,
            stream,
        }))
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
    fn launch(&mut self, kernel: &str, threads: usize) -> Result<()> {
        let function = self.module.load_function(kernel).map_err(failed)?;
        let shape = LaunchConfig {
            grid_dim: ((threads as u32).div_ceil(BLOCK), 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: every kernel of the engine's takes one pointer, to this memory, which is borrowed exclusively until
        // the stream has finished.
        unsafe { self.stream.launch_builder(&function).arg(&mut self.memory).launch(shape) }.map_err(failed)?;
        self.stream.synchronize().map_err(failed)
    }
}
