//! NVRTC, NVIDIA's run-time compiler: choosing one that suits the driver and the card, and compiling with it.
//!
//! It makes a cubin, which loads on every driver of the compiler's major version or a later one. PTX would need a
//! driver as new as the compiler. cudarc's own binding is of no use here: it gives no cubin, and takes the first
//! version that it finds, whatever the driver.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt;
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::base::error::{Error, Result};

/// The major versions of CUDA that work, newest first.
pub(super) const CUDA_VERSIONS: [u32; 2] = [13, 12];

/// Every operation is rounded on its own, as on the CPU.
const EXACT: [&CStr; 4] = [c"--fmad=false", c"--ftz=false", c"--prec-div=true", c"--prec-sqrt=true"];

/// A compute capability, such as 9.0 for an H100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    /// The family. Machine code runs within one family only.
    pub major: i32,
    /// A card also runs the code of its family's lower numbers.
    pub minor: i32,
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// What NVRTC makes of a source.
pub struct Compiled {
    /// The machine code, as the driver loads it.
    pub cubin: Vec<u8>,
    /// The assembly that it came from.
    pub ptx: String,
}

/// Zero is success.
type Status = c_int;
type Program = *mut c_void;
type Strings = *const *const c_char;
type GetNumbers = unsafe extern "C" fn(*mut c_int) -> Status;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> Status;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Status;
type Destroy = unsafe extern "C" fn(*mut Program) -> Status;

/// One installed version of the compiler. It needs no GPU.
pub struct Nvrtc {
    /// Never unloaded, since the compiler keeps state for each thread that has used it.
    library: &'static Library,
    version: u32,
}

impl Nvrtc {
    /// The compiler of this major version of CUDA, if it is on the library path or the process has already loaded it.
    pub fn load(version: u32) -> Option<Self> {
        let name = if cfg!(windows) { format!("nvrtc64_{version}0_0.dll") } else { format!("libnvrtc.so.{version}") };
        // SAFETY: this only loads NVIDIA's library, whose initialisers have no preconditions.
        let library = unsafe { Library::new(name) }.ok()?;
        Some(Self { library: Box::leak(Box::new(library)), version })
    }

    /// The newest compiler whose code runs on this card under a driver of this major version, and what to compile for.
    pub(super) fn choose(driver: u32, card: Architecture) -> Result<(Self, Architecture)> {
        let mut known = Vec::new();
        for nvrtc in CUDA_VERSIONS.into_iter().filter(|&version| version <= driver).filter_map(Self::load) {
            let architectures = nvrtc.architectures()?;
            let suitable = architectures.iter().filter(|each| each.major == card.major && each.minor <= card.minor);
            if let Some(&architecture) = suitable.max() {
                return Ok((nvrtc, architecture));
            }
            known.extend(architectures);
        }
        known.sort_unstable();
        Err(match known[..] {
            [oldest, .., newest] => unsupported(card, oldest, newest),
            _ => missing(driver),
        })
    }

    /// Compiles CUDA C so that every operation is exactly rounded.
    pub fn compile(&self, source: &str, architecture: Architecture) -> Result<Compiled> {
        let source = CString::new(source).map_err(|error| self.failed(error))?;
        let mut program = null_mut();
        // SAFETY: the types are those of nvrtc.h. The program is used only while it and its source exist.
        unsafe {
            let create = self.function::<Create>("nvrtcCreateProgram")?;
            let destroy = self.function::<Destroy>("nvrtcDestroyProgram")?;
            self.check(create(&mut program, source.as_ptr(), null(), 0, null(), null()))?;
            let compiled = self.build(program, architecture);
            destroy(&mut program);
            compiled
        }
    }

    /// # Safety
    /// `program` must be a live program of this compiler.
    unsafe fn build(&self, program: Program, Architecture { major, minor }: Architecture) -> Result<Compiled> {
        let target = format!("--gpu-architecture=sm_{major}{minor}\0");
        let mut options = EXACT.map(CStr::as_ptr).to_vec();
        options.push(target.as_ptr().cast());
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).to_owned();
        // SAFETY: the type is that of nvrtc.h, and each option ends with a zero and outlives the call.
        unsafe {
            let compile = self.function::<Compile>("nvrtcCompileProgram")?;
            let status = compile(program, options.len() as c_int, options.as_ptr());
            if status != 0 {
                let log = text(self.product(program, "ProgramLog")?);
                return Err(self.failed(format!("status {status}: {log}")));
            }
            Ok(Compiled { cubin: self.product(program, "CUBIN")?, ptx: text(self.product(program, "PTX")?) })
        }
    }

    /// # Safety
    /// `program` must be a live program of this compiler, and `name` one of its products.
    unsafe fn product(&self, program: Program, name: &str) -> Result<Vec<u8>> {
        // SAFETY: every product has these two functions, and the second writes as many bytes as the first says.
        unsafe {
            let mut size = 0;
            self.check(self.function::<GetSize>(&format!("nvrtcGet{name}Size"))?(program, &mut size))?;
            let mut bytes = vec![0; size];
            self.check(self.function::<GetBytes>(&format!("nvrtcGet{name}"))?(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    /// Those that it can compile for.
    fn architectures(&self) -> Result<Vec<Architecture>> {
        // SAFETY: the types are those of nvrtc.h, and the second call writes as many numbers as the first says.
        let numbers = unsafe {
            let mut count = 0;
            self.check(self.function::<GetNumbers>("nvrtcGetNumSupportedArchs")?(&mut count))?;
            let mut numbers = vec![0; count as usize];
            self.check(self.function::<GetNumbers>("nvrtcGetSupportedArchs")?(numbers.as_mut_ptr()))?;
            numbers
        };
        Ok(numbers.into_iter().map(|number| Architecture { major: number / 10, minor: number % 10 }).collect())
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        let symbol = unsafe { self.library.get::<F>(name.as_bytes()) };
        symbol.map(|function| *function).map_err(|error| self.failed(error))
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failed(format!("status {status}"))) }
    }

    fn failed(&self, cause: impl fmt::Display) -> Error {
        let version = self.version;
        Error::Other(format!("NVRTC {version} could not compile the kernel: {cause}\nhelp: use the device cpu"))
    }
}

fn how_to_install(what: &str) -> String {
    let variable = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
    format!("pip install 'itoflow[cuda]', or put the folder of {what} on {variable}")
}

fn missing(driver: u32) -> Error {
    let usable: Vec<_> = CUDA_VERSIONS.iter().filter(|&&version| version <= driver).map(u32::to_string).collect();
    let help = how_to_install(&format!("NVRTC {}", usable.join(" or ")));
    Error::Other(format!("no NVRTC, NVIDIA's compiler, was found that suits a CUDA {driver} driver\nhelp: {help}"))
}

/// `oldest` and `newest` are what the installed compilers know.
fn unsupported(card: Architecture, oldest: Architecture, newest: Architecture) -> Error {
    /// What CUDA 12 goes back to.
    const OLDEST_OF_ALL: Architecture = Architecture { major: 5, minor: 0 };
    let help = if card < OLDEST_OF_ALL {
        format!("use the device cpu, or a GPU of compute capability {OLDEST_OF_ALL} or more")
    } else if card < oldest {
        how_to_install("NVRTC 12")
    } else {
        "install a newer NVRTC, or use the device cpu".into()
    };
    Error::Other(format!(
        "this GPU has compute capability {card}, which the installed NVRTC does not support \
         (its oldest is {oldest} and its newest {newest})\nhelp: {help}"
    ))
}
