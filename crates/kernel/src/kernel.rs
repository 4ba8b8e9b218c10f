//! A tape compiled for one back end.

use crate::backend::{Backend, Target};
use crate::call::{Call, Workspace};
use crate::error::KernelError;
use crate::portable::Interpreter;
use crate::real::Real;
use crate::tape::Tape;
#[cfg(target_arch = "x86_64")]
use crate::{executable, x86::Function};

pub(crate) enum Kernel<T> {
    #[cfg(target_arch = "x86_64")]
    Native(Function<T>),
    Portable(Interpreter<T>),
}

impl<T: Real> Kernel<T> {
    /// `tape` writes the tape for a back end. That is the portable one if executable memory is denied.
    pub fn new(target: Target, mut tape: impl FnMut(Backend) -> Tape) -> Result<Self, KernelError> {
        if !target.backend.suits_processor() {
            return Err(Backend::missing(target.backend.name()));
        }
        #[cfg(target_arch = "x86_64")]
        if target.backend != Backend::Portable && executable::is_allowed() {
            let function = Function::new(&tape(target.backend), target);
            // This attempt may be the first to be denied.
            if executable::is_allowed() {
                return function.map(Self::Native);
            }
        }
        Ok(Self::Portable(Interpreter::new(&tape(Backend::Portable))))
    }

    pub fn is_portable(&self) -> bool {
        matches!(self, Self::Portable(_))
    }

    /// # Panics
    /// If the call's memory is too small for the tape.
    pub fn run(&self, call: Call<T>, workspace: &mut Workspace<T>) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Native(function) => function.run(call, workspace),
            Self::Portable(interpreter) => interpreter.run(call, workspace),
        }
    }
}
