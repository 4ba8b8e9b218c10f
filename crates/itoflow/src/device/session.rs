//! What the engine needs of a GPU: to compile a source, move bytes and launch kernels.

use crate::base::error::Result;

/// Something that can run the engine's CUDA C.
pub trait Device: Sync {
    /// Compiles the source, or finds it compiled, and sets aside so many bytes of zeros.
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>>;
}

/// One source with one block of memory. Offsets count bytes from the start of that memory.
pub trait Session {
    /// Copies `bytes` into the memory, and waits until they are there.
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Fills `bytes` from the memory.
    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Runs at least so many threads, and waits for them. The kernel's only argument is the address at `offset`.
    fn launch_at(&mut self, offset: usize, kernel: &str, threads: usize) -> Result<()>;

    /// The same, with the address of the whole memory.
    fn launch(&mut self, kernel: &str, threads: usize) -> Result<()> {
        self.launch_at(0, kernel, threads)
    }
}
