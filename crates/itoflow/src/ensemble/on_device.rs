//! One block's run on a GPU. Paths come to the host only if they are stored, glimpsed or in groups of a few.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Ensemble, Sketches, Store};
use crate::device::Device;
use crate::engine::{Block, DeviceBlock};
use crate::statistics::Moments;
use crate::{Outcome, Real, Result};

/// Where each cell's statistics are taken.
pub(super) enum Summariser<'a> {
    Device(&'a Sketches),
    /// This gets the cell's values.
    Host(&'a mut dyn FnMut(&mut [f64])),
}

/// The failures and stops, the moments that were taken on the device, and the outcomes if the paths came to the host.
type Ending = ([u64; 2], Vec<Moments>, Vec<Outcome>);

impl<T: Real> Ensemble<'_, T> {
    pub(super) fn block_on(
        &self,
        device: &dyn Device,
        rows: Range<u64>,
        store: Store<T>,
        mut summariser: Summariser,
    ) -> Result<Ending> {
        let (plan, mut host) = (self.plan, Block::default());
        let comes_home = !matches!((&store, &summariser), (Store::Nowhere, Summariser::Device(_)));
        let mut block = DeviceBlock::start(device, &self.engine, plan, rows.clone(), Sketches::capacity(self.cells()))?;
        let mut glimpsed = self.glimpsed_steps(&rows);
        let mut advance = |block: &mut DeviceBlock<T>, until: u64| {
            while let Some(step) = glimpsed.pop_if(|step| *step <= until) {
                block.advance(step)?;
                block.observe(plan.grid.time(step))?;
                for recorder in self.recorders.iter().filter(|recorder| recorder.steps.contains(&step)) {
                    for kept in recorder
                        .rows
                        .iter()
                        .map(|kept| kept.start.max(rows.start)..kept.end.min(rows.end))
                        .filter(|kept| !kept.is_empty())
                    {
                        let mut some = Block::default();
                        block.download(kept, &mut some)?;
                        recorder.record(&some);
                    }
                }
            }
            block.advance(until)
        };
        let (mut writer, mut moments, mut summarised) =
            (store.writer(plan), Vec::new(), plan.summarised.iter().peekable());
        for (save, time) in plan.save_times().enumerate() {
            advance(&mut block, plan.saves.step(save))?;
            block.observe(time)?;
            block.mark_failures(true)?;
            if comes_home {
                block.download(rows.clone(), &mut host)?;
                writer.write(save, &host)?;
            }
            for quantity in summarised.next_if_eq(&&save).into_iter().flat_map(|_| 0..plan.quantities()) {
                match &mut summariser {
                    Summariser::Device(sketches) => {
                        moments.push(block.summarise(quantity, sketches.own(moments.len()))?)
                    }
                    Summariser::Host(summarise) => {
                        summarise(&mut host.quantity(quantity).flatten().map(|value| value.widen()).collect::<Vec<_>>())
                    }
                }
            }
        }
        advance(&mut block, plan.grid.steps())?;
        block.mark_failures(false)?;
        let (first, [failed, stopped, attempts]) = block.tally()?;
        self.attempts.fetch_add(attempts, Relaxed);
        if let Some(path) = first {
            self.note_failure(rows.start + path, block.noticed(path..path + 1)?[0].unwrap_or(0));
        }
        let mut outcomes = Vec::new();
        if comes_home {
            block.download(rows.clone(), &mut host)?;
            outcomes = super::with_failures(host.outcomes(), &block.noticed(0..rows.end - rows.start)?);
        }
        writer.finish(&outcomes)?;
        Ok(([failed, stopped], moments, outcomes))
    }
}
