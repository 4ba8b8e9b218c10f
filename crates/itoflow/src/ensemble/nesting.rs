//! Keeps the stack shallow when a field uses rayon itself.
//!
//! A thread that waits for such a field takes up other blocks meanwhile, on top of the one that it is in. If it went on
//! splitting them there would always be another to take, until its stack overflowed.

use std::cell::Cell;

use crate::Result;

thread_local! {
    static BLOCKS: Cell<usize> = const { Cell::new(0) };
}

/// Marks this thread as being in a block, for as long as it lives.
pub(super) struct InBlock(());

impl InBlock {
    pub fn enter() -> Self {
        BLOCKS.set(BLOCKS.get() + 1);
        Self(())
    }
}

impl Drop for InBlock {
    fn drop(&mut self) {
        BLOCKS.set(BLOCKS.get() - 1);
    }
}

/// `rayon::join`, except inside a block. If both fail, the first error is the one returned.
pub(super) fn join<R: Send>(
    first: impl FnOnce() -> Result<R> + Send,
    second: impl FnOnce() -> Result<R> + Send,
) -> Result<(R, R)> {
    if BLOCKS.get() > 0 {
        return Ok((first()?, second()?));
    }
    let (first, second) = rayon::join(first, second);
    Ok((first?, second?))
}
