//! Moves a block by calling a [`Field`], with ndarray as the array library.

use std::cell::RefCell;

use itoflow_kernel::{Random, TILE};
use ndarray::{ArcArray2, Array2, ArrayView2, Axis, Zip};

use super::Block;
use crate::arrays::{Arrays, Batch, Binary, Operand, Unary};
use crate::method::adaptive::slot;
use crate::plan::Plan;
use crate::{Error, Field, Real, Result};

/// A [`Field`] as [`Arrays`]. It remembers which rows are still moving, if some are not.
pub struct FieldArrays<'a, T: Real>(&'a dyn Field<T>, RefCell<Option<Vec<usize>>>);

impl<'a, T: Real> FieldArrays<'a, T> {
    pub fn new(field: &'a dyn Field<T>) -> Self {
        Self(field, RefCell::default())
    }
}

pub(super) fn advance<T: Real>(
    field: &dyn Field<T>,
    random: Option<&Random<T>>,
    plan: &Plan<T>,
    block: &mut Block<T>,
    until: u64,
) -> Result<()> {
    let (arrays, noises) = (FieldArrays::new(field), plan.draws.noises);
    let mut batch = block.batch.take().unwrap_or_else(|| Batch::new(block.states().into_shared()));
    if plan.adaptive.is_some() {
        batch.walk(&arrays, plan, until)?;
        block.count_steps(plan, until)?;
    }
    for step in block.step..until {
        let mut normals = vec![Array2::zeros((block.len(), noises)); plan.draws.for_method() / noises.max(1)];
        for (index, (tile, paths)) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)).enumerate() {
            let (_, rows) = tile.noise.from(step..until, random, plan, paths, &mut block.workspace);
            for (mut column, row) in normals.iter_mut().flat_map(|normals| normals.columns_mut()).zip(rows) {
                column
                    .slice_mut(ndarray::s![index * TILE..index * TILE + paths.len()])
                    .assign(&ndarray::aview1(&row[..paths.len()]));
            }
        }
        batch.step(
            &arrays,
            plan.method,
            plan.grid.tick(step),
            normals.into_iter().map(Array2::into_shared).collect(),
        )?;
        block.count_steps(plan, step + 1)?;
    }
    block.set_states(batch.x.view());
    block.walked = [slot::ELAPSED, slot::STEP, slot::ATTEMPTS, slot::OUTCOME]
        .map(|slot| batch.slot(&arrays, slot).unwrap_or_default());
    block.batch = Some(batch);
    Ok(())
}

/// Applies `f` to operands that have been stretched to one shape.
fn map<T: Real>(operands: [&Operand<ArcArray2<T>>; 3], f: impl Fn(T, T, T) -> T) -> ArcArray2<T> {
    let arrays = operands.map(|operand| match operand {
        Operand::Number(value) => ArcArray2::from_elem((1, 1), T::narrow(*value)),
        Operand::Array(array) => array.clone(),
    });
    let shape = arrays.iter().fold((1, 1), |shape, array| (array.nrows().max(shape.0), array.ncols().max(shape.1)));
    let [a, b, c]: [ArrayView2<T>; 3] =
        arrays.each_ref().map(|array| array.broadcast(shape).expect("an axis has one entry or all"));
    let mut out = Array2::zeros(shape);
    Zip::from(&mut out).and(a).and(b).and(c).for_each(|out, &a, &b, &c| *out = f(a, b, c));
    out.into_shared()
}

impl<T: Real> Arrays for FieldArrays<'_, T> {
    type Array = ArcArray2<T>;

    fn unary(&self, op: Unary, a: &Self::Array) -> Result<Self::Array> {
        Ok(a.mapv(|a| T::narrow(op.apply(a.widen()))).into_shared())
    }

    fn binary(&self, op: Binary, a: &Operand<Self::Array>, b: &Operand<Self::Array>) -> Result<Self::Array> {
        Ok(map([a, b, b], |a, b, _| T::narrow(op.apply(a.widen(), b.widen()))))
    }

    fn select(
        &self,
        condition: &Self::Array,
        then: &Operand<Self::Array>,
        otherwise: &Operand<Self::Array>,
    ) -> Result<Self::Array> {
        Ok(map(
            [&Operand::Array(condition.clone()), then, otherwise],
            |condition, a, b| if condition.is_zero() { b } else { a },
        ))
    }

    fn largest(&self, a: &Self::Array) -> Result<Self::Array> {
        let largest = a.map_axis(Axis(1), |row| {
            T::narrow(row.fold(f64::NEG_INFINITY, |most, x| Binary::Max.apply(most, x.widen())))
        });
        Ok(largest.insert_axis(Axis(1)).into_shared())
    }

    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array> {
        let mut sum = Array2::zeros(terms[0].1.dim());
        terms.iter().for_each(|(weight, array)| sum.scaled_add(T::narrow(*weight), array));
        Ok(sum.into_shared())
    }

    fn read(&self, a: &Self::Array) -> Result<Vec<f64>> {
        Ok(a.iter().map(|value| value.widen()).collect())
    }

    fn focus(&self, flags: &[f64]) {
        self.1.replace(flags.contains(&0.0).then(|| (0..flags.len()).filter(|&row| flags[row] != 0.0).collect()));
    }

    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array> {
        let mut out = Array2::zeros(x.dim());
        if let (Some(rows), Operand::Array(times)) = (&*self.1.borrow(), t) {
            let [times, x] = [times, x].map(|array| {
                Array2::from_shape_fn((rows.len(), array.ncols()), |(k, j)| array[[rows[k], j]]).into_shared()
            });
            let some = Self::new(self.0).drift(&Operand::Array(times), &x)?;
            rows.iter().zip(some.rows()).for_each(|(&row, slope)| out.row_mut(row).assign(&slope));
            return Ok(out.into_shared());
        }
        let done = match t {
            Operand::Number(t) => self.0.drift(*t, x.view(), out.view_mut()),
            Operand::Array(times) => self.0.drift_at_times(&self.read(times)?, x.view(), out.view_mut()),
        };
        done.map(|()| out.into_shared()).map_err(Error::Field)
    }

    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        let mut out = Array2::zeros(x.dim());
        self.0.diffusion(t, x.view(), z.view(), out.view_mut()).map(|()| out.into_shared()).map_err(Error::Field)
    }
}
