//! One block's run on the processor.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::nesting::InBlock;
use super::{Ensemble, Store, Summariser, lock, with_failures};
use crate::engine::{Block, Trace};
use crate::method::adaptive::slot;
use crate::{Outcome, Real, Result};

pub(super) struct Scratch<T> {
    block: Block<T>,
    values: Vec<f64>,
    trace: Trace<T>,
}

impl<T: Real> Ensemble<'_, T> {
    /// Runs one block from start to end. `summarise` gets the values of each cell in turn. Returns how each
    /// path ended, or nothing if all finished.
    pub(super) fn block(
        &self,
        rows: Range<u64>,
        store: Store<T>,
        mut summarise: impl FnMut(&mut [f64]),
    ) -> Result<Vec<Outcome>> {
        let (plan, engine) = (self.plan, &self.engine);
        if let Some(device) = plan.device {
            return self.block_on(device, rows, store, Summariser::Host(&mut summarise)).map(|ending| ending.2);
        }
        let (_in_block, mut scratch) = (InBlock::enter(), self.borrow_scratch());
        let Scratch { block, values, trace } = &mut *scratch;
        engine.start(plan, block, rows.clone())?;

        let (mut noticed, mut glimpsed) = (Vec::new(), self.glimpsed_steps(&rows));
        let (mut writer, mut summarised) = (store.writer(plan), plan.summarised.iter().peekable());
        let mut save = 0;
        while save < plan.saves.len() {
            self.advance(block, plan.saves.step(save), &mut glimpsed)?;
            engine.observe(block, plan.saves.time(save, &plan.grid))?;
            mark_failures(block, &mut noticed);
            writer.write(save, block)?;
            if summarised.next_if_eq(&&save).is_some() {
                for quantity in 0..plan.quantities() {
                    values.clear();
                    block.quantity(quantity).for_each(|slice| values.extend(slice.iter().map(|value| value.widen())));
                    summarise(values);
                }
            }
            save += 1;

            let limit = glimpsed.last().map_or(plan.grid.steps(), |step| step - 1);
            if noticed.is_empty()
                && let traced @ 1.. = engine.trace(plan, block, limit, trace)?
            {
                writer.write_trace(save..save + traced, trace)?;
                let widths = trace.values.each_ref().map(|values| values.len() / traced);
                while let Some(&at) = summarised.next_if(|&&at| at < save + traced) {
                    for (values, width) in trace.values.iter().zip(widths) {
                        values[(at - save) * width..][..width].iter().for_each(|value| summarise(&mut [value.widen()]));
                    }
                }
                save += traced;
            }
        }
        if block.step < plan.grid.steps() {
            self.advance(block, plan.grid.steps(), &mut glimpsed)?;
            block.forget_observables();
            mark_failures(block, &mut noticed);
        }

        let outcomes = with_failures(block.outcomes(), &noticed);
        self.attempts.fetch_add(block.walker_slot(slot::ATTEMPTS).iter().sum::<f64>() as u64, Relaxed);
        lock(&self.spare).push((rayon::current_thread_index(), scratch));
        if let Some((row, step)) = rows.zip(noticed).find_map(|(row, step)| Some((row, step?))) {
            self.note_failure(row, step);
        }
        writer.finish(&outcomes)?;
        Ok(outcomes)
    }

    /// Stops on the way wherever a glimpse is due.
    fn advance(&self, block: &mut Block<T>, until: u64, glimpsed: &mut Vec<u64>) -> Result<()> {
        while let Some(step) = glimpsed.pop_if(|step| *step <= until) {
            self.engine.advance(self.plan, block, step)?;
            self.engine.observe(block, self.plan.grid.time(step))?;
            self.recorders.iter().for_each(|recorder| recorder.record(block));
        }
        self.engine.advance(self.plan, block, until)
    }

    fn borrow_scratch(&self) -> Box<Scratch<T>> {
        let mut spare = lock(&self.spare);
        match spare.iter().position(|piece| piece.0 == rayon::current_thread_index()) {
            Some(index) => spare.swap_remove(index).1,
            None => Box::new(Scratch { block: Block::default(), values: Vec::new(), trace: Trace::default() }),
        }
    }
}

/// Keeps the step at which each path was first seen to have failed. The list stays empty until one has.
fn mark_failures<T: Real>(block: &mut Block<T>, noticed: &mut Vec<Option<u64>>) {
    let (step, count) = (block.step, block.len());
    block.mark_failures(|position| {
        noticed.resize(count, None);
        noticed[position].get_or_insert(step);
    });
}
