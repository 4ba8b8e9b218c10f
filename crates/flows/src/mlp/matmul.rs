//! `gemm` behind a safe signature.

use ndarray::{ArrayView2, ArrayViewMut2};

/// `out = a b`, on the calling thread.
#[allow(unsafe_code)]
pub(super) fn multiply(a: ArrayView2<f32>, b: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
    let (rows, inner) = a.dim();
    let columns = b.ncols();
    assert!(b.nrows() == inner && out.dim() == (rows, columns));
    let pair = |strides: &[isize]| [strides[0], strides[1]];
    let [a_row, a_column] = pair(a.strides());
    let [b_row, b_column] = pair(b.strides());
    let [out_row, out_column] = pair(out.strides());
    // SAFETY: each pointer comes with the strides of its own view, and the shapes agree as asserted, so every access
    // is to an element of a view. `out` is borrowed exclusively, so it overlaps neither input.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            inner,
            out.as_mut_ptr(),
            out_column,
            out_row,
            false,
            a.as_ptr(),
            a_column,
            a_row,
            b.as_ptr(),
            b_column,
            b_row,
            0.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
