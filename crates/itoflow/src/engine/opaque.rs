//! The method algebra on batches of numbers, for a [`Field`].

use itoflow_kernel::{Random, TILE, Tick};
use ndarray::{Array2, Axis};

use super::Block;
use crate::method::{Algebra, Scale, Term};
use crate::plan::Plan;
use crate::{Error, Field, Real, Result};

struct Batches<'a, T: Real> {
    field: &'a dyn Field<T>,
    tick: Tick,
    normals: Array2<T>,
}

pub(super) fn advance<T: Real>(
    field: &dyn Field<T>,
    random: Option<&Random<T>>,
    plan: &Plan<T>,
    block: &mut Block<T>,
    until: u64,
) -> Result<()> {
    let mut x = block.states();
    let mut batches = Batches { field, tick: Tick::default(), normals: Array2::zeros((block.len(), plan.noises)) };
    for step in block.step..until {
        batches.tick = plan.grid.tick(step);
        let tiles = block.tiles.iter_mut().zip(block.paths.chunks(TILE));
        for ((tile, paths), mut normals) in tiles.zip(batches.normals.axis_chunks_iter_mut(Axis(0), TILE)) {
            let (_, rows) = tile.noise.from(step, random, plan, paths, &mut block.workspace);
            for (mut column, row) in normals.columns_mut().into_iter().zip(rows) {
                column.assign(&ndarray::aview1(&row[..paths.len()]));
            }
        }
        x = plan.method.step(&mut batches, &x, plan.noises > 0)?;
        block.count_steps(plan, step + 1)?;
    }
    block.set_states(x.view());
    Ok(())
}

impl<T: Real> Batches<'_, T> {
    fn time(&self, when: f64) -> f64 {
        if when == 1.0 { self.tick.next_time } else { self.tick.time + when * self.tick.step }
    }
}

impl<T: Real> Algebra for Batches<'_, T> {
    type Vector = Array2<T>;

    fn drift(&mut self, when: f64, x: &Array2<T>) -> Result<Array2<T>> {
        let mut out = Array2::zeros(x.dim());
        self.field.drift(self.time(when), x.view(), out.view_mut()).map_err(Error::Field)?;
        Ok(out)
    }

    fn diffusion(&mut self, when: f64, x: &Array2<T>) -> Result<Array2<T>> {
        let mut out = Array2::zeros(x.dim());
        self.field.diffusion(self.time(when), x.view(), self.normals.view(), out.view_mut()).map_err(Error::Field)?;
        Ok(out)
    }

    fn combine(&mut self, x: &Array2<T>, terms: &[Term<Array2<T>>]) -> Array2<T> {
        let mut sum = Array2::zeros(x.dim());
        for term in terms {
            let scale = match term.scale {
                Scale::Step => self.tick.step,
                Scale::RootStep => self.tick.step.abs().sqrt(),
            };
            sum.scaled_add(T::narrow(term.coefficient * scale), term.vector);
        }
        sum + x
    }
}
