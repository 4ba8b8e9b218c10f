//! Moves a block by calling a [`Field`], with ndarray as the array library.

use std::cell::RefCell;
use std::ops::Range;

use itoflow_graph::{Binary, Unary};
use itoflow_kernel::TILE;
use ndarray::{ArcArray2, Array2, ArrayView2, Axis, Zip};

use super::arrays::ArrayPaths;
use super::host::{Host, HostMemory};
use super::noise::NoiseArrays;
use crate::method::arrays::{Arrays, Operand};
use crate::method::walker::WalkerPart;
use crate::{Error, Field, Real, Result};

#[derive(Clone)]
pub(super) enum FieldPaths<T> {
    Own(ArrayPaths<ArcArray2<T>>),
    /// For a field that wants its steps taken in f64.
    Wide(ArrayPaths<ArcArray2<f64>>),
}

impl<T: Real> FieldPaths<T> {
    pub fn walker_numbers(&self, part: WalkerPart) -> Vec<f64> {
        let numbers = match self {
            Self::Own(paths) => paths.walker_numbers(part, |values| Ok(widened(values))),
            Self::Wide(paths) => paths.walker_numbers(part, |values| Ok(widened(values))),
        };
        numbers.unwrap_or_default()
    }
}

fn converted<T: Real, U: Real>(values: ArrayView2<T>) -> ArcArray2<U> {
    values.mapv(|value| U::narrow(value.widen())).into_shared()
}

impl<T: Real> Host<'_, T> {
    pub(super) fn advance_by_field(&mut self, until: u64) -> Result<()> {
        let Some(field) = self.engine.field else { return Ok(()) };
        let paths = match (self.memory.field_paths.take(), field.in_f64()) {
            (Some(FieldPaths::Own(paths)), _) => FieldPaths::Own(self.advance_as(field, Some(paths), until)?),
            (Some(FieldPaths::Wide(paths)), Some(wide)) => {
                FieldPaths::Wide(self.advance_as(wide, Some(paths), until)?)
            }
            (_, Some(wide)) => FieldPaths::Wide(self.advance_as(wide, None, until)?),
            (_, None) => FieldPaths::Own(self.advance_as(field, None, until)?),
        };
        self.memory.field_paths = Some(paths);
        Ok(())
    }

    /// In the field's own precision, from where the `earlier` paths are or else from the block's states.
    fn advance_as<U: Real>(
        &mut self,
        field: &dyn Field<U>,
        earlier: Option<ArrayPaths<ArcArray2<U>>>,
        until: u64,
    ) -> Result<ArrayPaths<ArcArray2<U>>> {
        let plan = &self.engine.plan;
        let arrays = FieldArrays::new(field);
        let mut paths = earlier.unwrap_or_else(|| ArrayPaths::new(converted(self.memory.block.states().view())));
        if let Some(adaptive) = plan.adaptive() {
            paths.walk(&arrays, plan, adaptive, until)?;
            self.count_steps(until)?;
        }
        for step in self.memory.block.step..until {
            let normals = self.normals(step..until).iter().map(|normals| converted(normals.view())).collect();
            paths.step(&arrays, plan, step, normals)?;
            self.count_steps(step + 1)?;
        }
        self.memory.block.set_states(converted(paths.x.view()).view());
        Ok(paths)
    }

    /// Those of the first of some steps.
    fn normals(&mut self, steps: Range<u64>) -> Vec<Array2<T>> {
        let Some(source) = self.engine.noise() else { return Vec::new() };
        let HostMemory { block, workspace, .. } = self.memory;
        let mut normals = NoiseArrays::new(source.draws, block.len());
        for (index, (tile, paths)) in block.tiles_mut().enumerate() {
            let noise = tile.noise.from(&source, steps.clone(), paths, workspace);
            normals.put(index * TILE..index * TILE + paths.len(), &noise);
        }
        normals.0
    }
}

/// A [`Field`] as [`Arrays`].
pub struct FieldArrays<'a, T: Real> {
    field: &'a dyn Field<T>,
    /// The rows that are still moving, if some are not.
    moving: RefCell<Option<Vec<usize>>>,
}

impl<'a, T: Real> FieldArrays<'a, T> {
    /// Its arrays have one row for each path.
    pub fn new(field: &'a dyn Field<T>) -> Self {
        Self { field, moving: RefCell::default() }
    }

    fn drift_at_times(&self, times: &ArcArray2<T>, x: ArrayView2<T>) -> Result<Array2<T>> {
        let mut out = Array2::zeros(x.dim());
        self.field.drift_at_times(&widened(times), x, out.view_mut()).map_err(Error::Field)?;
        Ok(out)
    }

    /// The other rows get zeros.
    fn drift_of_some(&self, rows: &[usize], times: &ArcArray2<T>, x: &ArcArray2<T>) -> Result<Array2<T>> {
        let pick = |all: &ArcArray2<T>| Array2::from_shape_fn((rows.len(), all.ncols()), |(k, j)| all[[rows[k], j]]);
        let some = self.drift_at_times(&pick(times).into_shared(), pick(x).view())?;
        let mut out = Array2::zeros(x.dim());
        for (&row, slope) in rows.iter().zip(some.rows()) {
            out.row_mut(row).assign(&slope);
        }
        Ok(out)
    }
}

fn widened<T: Real>(values: &ArcArray2<T>) -> Vec<f64> {
    values.iter().map(|value| value.widen()).collect()
}

/// Applies `f` to operands that have been stretched to one shape.
fn map<T: Real>(operands: [&Operand<ArcArray2<T>>; 3], f: impl Fn(T, T, T) -> T) -> ArcArray2<T> {
    let arrays = operands.map(|operand| match operand {
        Operand::Number(value) => ArcArray2::from_elem((1, 1), T::narrow(*value)),
        Operand::Array(array) => array.clone(),
    });
    let longest = |axis| arrays.iter().map(|array| array.len_of(Axis(axis))).fold(1, usize::max);
    let shape = (longest(0), longest(1));
    let [a, b, c] = arrays.each_ref().map(|array| array.broadcast(shape).expect("an axis has one entry or all"));
    let mut out = Array2::zeros(shape);
    Zip::from(&mut out).and(a).and(b).and(c).for_each(|out, &a, &b, &c| *out = f(a, b, c));
    out.into_shared()
}

impl<T: Real> Arrays for FieldArrays<'_, T> {
    type Array = ArcArray2<T>;

    fn per_state(&self, values: &[f64]) -> Result<Self::Array> {
        Ok(ArcArray2::from_shape_fn((1, values.len()), |(_, state)| T::narrow(values[state])))
    }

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
        let condition = Operand::Array(condition.clone());
        Ok(map([&condition, then, otherwise], |condition, a, b| if condition.is_zero() { b } else { a }))
    }

    fn largest(&self, a: &Self::Array) -> Result<Self::Array> {
        let largest = a.map_axis(Axis(1), |row| {
            T::narrow(row.fold(f64::NEG_INFINITY, |most, x| Binary::Max.apply(most, x.widen())))
        });
        Ok(largest.insert_axis(Axis(1)).into_shared())
    }

    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array> {
        let mut sum = Array2::zeros(terms[0].1.dim());
        for (weight, array) in terms {
            sum.scaled_add(T::narrow(*weight), array);
        }
        Ok(sum.into_shared())
    }

    fn read(&self, a: &Self::Array) -> Result<Vec<f64>> {
        Ok(widened(a))
    }

    fn are_finite(&self, a: &Self::Array) -> Result<Vec<bool>> {
        Ok(a.rows().into_iter().map(|row| row.iter().all(|value| value.is_finite())).collect())
    }

    fn focus(&self, flags: &[f64]) {
        let moving = || (0..flags.len()).filter(|&row| flags[row] != 0.0).collect();
        self.moving.replace(flags.contains(&0.0).then(moving));
    }

    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array> {
        let slopes = match (t, &*self.moving.borrow()) {
            (Operand::Array(times), Some(rows)) => self.drift_of_some(rows, times, x)?,
            (Operand::Array(times), None) => self.drift_at_times(times, x.view())?,
            (&Operand::Number(t), _) => {
                let mut out = Array2::zeros(x.dim());
                self.field.drift(t, x.view(), out.view_mut()).map_err(Error::Field)?;
                out
            }
        };
        Ok(slopes.into_shared())
    }

    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        let mut out = Array2::zeros(x.dim());
        self.field.diffusion(t, x.view(), z.view(), out.view_mut()).map_err(Error::Field)?;
        Ok(out.into_shared())
    }
}
