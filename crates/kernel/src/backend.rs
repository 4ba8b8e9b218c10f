//! Which back ends this machine has, and which one to use.

use crate::error::{BACKEND_VARIABLE, KernelError};
use crate::row::TILE;

/// A way to run kernels on the processor. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// Machine code for x86-64 with 512-bit vectors.
    Avx512,
    /// Machine code for x86-64 with 256-bit vectors and fused multiply-add.
    Avx2,
    /// An interpreter, which runs anywhere and needs no executable memory.
    Portable,
}

impl Backend {
    /// Every back end, fastest first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Portable];

    /// As reports show it and [`BACKEND_VARIABLE`] takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Portable => "portable",
        }
    }

    /// Whether the processor has its instructions, and the system lets this process run generated code if it needs to.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self != Self::Portable && !crate::executable::is_allowed() {
            return false;
        }
        self.suits_processor()
    }

    pub(crate) fn suits_processor(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        match self {
            Self::Avx512 => return is_x86_feature_detected!("avx512f"),
            Self::Avx2 => return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Self::Portable => {}
        }
        self == Self::Portable
    }

    /// The back ends of this machine, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|backend| backend.is_available())
    }

    /// The one that [`BACKEND_VARIABLE`] names, or else the fastest that is available.
    pub fn from_environment() -> Result<Self, KernelError> {
        let asked = std::env::var_os(BACKEND_VARIABLE).unwrap_or_default();
        let found = Self::available().find(|backend| asked.is_empty() || asked.eq_ignore_ascii_case(backend.name()));
        found.ok_or_else(|| Self::missing(&asked.to_string_lossy()))
    }

    pub(crate) fn missing(asked: &str) -> KernelError {
        let available = Self::available().map(Self::name).collect::<Vec<_>>().join(", ");
        KernelError::NoSuchBackend { asked: asked.into(), available }
    }
}

/// What a kernel is compiled for. Neither field changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// What runs it, unless that needs executable memory and the system denies it. Then the portable one does.
    pub backend: Backend,
    /// How many lanes a call usually has. A few paths run faster in a narrower kernel.
    pub lanes: usize,
}

impl Target {
    /// For a run of so many paths.
    pub fn new(backend: Backend, paths: u64) -> Self {
        Self { backend, lanes: (paths.min(TILE as u64) as usize).next_power_of_two() }
    }
}
