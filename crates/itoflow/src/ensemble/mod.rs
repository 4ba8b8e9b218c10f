//! Runs a plan: divides it into blocks of paths, follows each through the saves, and merges their statistics in a
//! fixed order, so that neither threads nor the size of a block change a bit.

pub(crate) mod follow;
pub(crate) mod glimpse;
pub(crate) mod group;
mod keeper;
mod nesting;
pub(crate) mod store;

use std::ops::Range;
use std::sync::Mutex;

use self::follow::follow;
use self::glimpse::Recorder;
use self::group::{Cells, Group};
use self::keeper::{BlockKeeper, Summariser};
use self::nesting::InBlock;
use self::store::Store;
use crate::base::outcome::Endings;
use crate::base::statistics::{LEAF, Moments, Sketches};
use crate::base::{lock, threads};
use crate::execute::device::OnDevice;
use crate::execute::engine::Engine;
use crate::execute::host::{Host, HostMemory};
use crate::execute::{Tally, Tiled};
use crate::plan::Plan;
use crate::{Outcome, Real, Result};

/// Runs `work` where its parallel parts use the threads that the plan asks for.
pub(crate) fn in_pool<R: Send>(plan: &Plan, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    // Waking a pool takes longer than a tiny run does.
    let is_tiny = plan.machine.threads.is_none() && plan.rows() <= LEAF;
    if is_tiny { work() } else { threads::install(plan.machine.threads, work) }
}

/// The statistics of some whole groups.
pub(crate) struct Groups {
    pub groups: Vec<Group>,
    pub tally: Tally,
}

/// Those of some rows of one group, but for the quantiles.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Branch {
    pub moments: Vec<Moments>,
    pub tally: Tally,
}

impl Branch {
    pub fn merge(mut self, later: Self) -> Self {
        for (moments, more) in self.moments.iter_mut().zip(later.moments) {
            *moments = moments.merge(more);
        }
        Self { tally: self.tally.merge(later.tally), ..self }
    }
}

/// A block's tally, and each path's outcome if anything needed them.
struct BlockEnd {
    tally: Tally,
    outcomes: Vec<Outcome>,
}

/// Memory that is not in use.
struct Spare<T> {
    /// The thread whose cache it is in.
    thread: Option<usize>,
    memory: Box<HostMemory<T>>,
}

pub(crate) struct Ensemble<'a, T: Real> {
    engine: &'a Engine<'a, T>,
    plan: &'a Plan<'a>,
    recorders: &'a [Recorder],
    block_size: u64,
    spare: Mutex<Vec<Spare<T>>>,
}

impl<'a, T: Real> Ensemble<'a, T> {
    pub fn new(engine: &'a Engine<'a, T>, recorders: &'a [Recorder]) -> Self {
        let plan = &engine.plan;
        Self { engine, plan, recorders, block_size: plan.block_size(), spare: Mutex::default() }
    }

    /// The whole plan.
    pub fn run(&self, store: Store<T>) -> Result<Groups> {
        self.plan.progress().begin(self.plan.rows().saturating_mul(self.plan.timeline.steps()));
        in_pool(self.plan, || self.groups(0..self.plan.problem.rows.groups, store))
    }

    fn groups(&self, groups: Range<u64>, store: Store<T>) -> Result<Groups> {
        let paths = self.plan.paths();
        let count = groups.end - groups.start;
        if paths <= LEAF && count * paths <= self.block_size {
            return self.small_groups(groups, store);
        }
        if count == 1 {
            let sketches = Sketches::new(self.plan.cells());
            let Branch { moments, tally } = self.branch(groups.start * paths..groups.end * paths, store, &sketches)?;
            let cells = Cells::Summaries(sketches.summaries(moments));
            return Ok(Groups { groups: vec![Group::new(self.plan, groups.start, tally.endings, cells)], tally });
        }
        // Splitting at a whole number of blocks keeps the kernel's lanes full.
        let per_block = (self.block_size / paths).max(1);
        let left = if count > per_block { count.div_ceil(per_block) / 2 * per_block } else { count / 2 };
        let middle = groups.start + left;
        let (first_store, second_store) = store.split(left * paths);
        let (mut first, mut second) = nesting::join(
            || self.groups(groups.start..middle, first_store),
            || self.groups(middle..groups.end, second_store),
        )?;
        first.groups.append(&mut second.groups);
        Ok(Groups { tally: first.tally.merge(second.tally), ..first })
    }

    /// Groups that share one block, and so can be summarised on the spot.
    fn small_groups(&self, indices: Range<u64>, store: Store<T>) -> Result<Groups> {
        let paths = self.plan.paths();
        let cells = self.plan.cells();
        let empty = |index| Group::new(self.plan, index, Endings::default(), Cells::with_room(paths, cells));
        let mut groups: Vec<Group> = indices.clone().map(empty).collect();
        let end = self.block(indices.start * paths..indices.end * paths, store, Summariser::Whole(&mut groups))?;
        for (group, outcomes) in groups.iter_mut().zip(end.outcomes.chunks(paths as usize)) {
            let endings = Endings::of(outcomes);
            group.failed = endings.failed;
            group.stopped = endings.stopped;
        }
        Ok(Groups { groups, tally: end.tally })
    }

    /// Some rows of one group. The split continues the tree that [`Moments::of`] makes within a block.
    pub fn branch(&self, rows: Range<u64>, store: Store<T>, sketches: &Sketches) -> Result<Branch> {
        self.plan.progress().check()?;
        let count = rows.end - rows.start;
        if count <= self.block_size {
            let mut moments = Vec::with_capacity(self.plan.cells());
            let end = self.block(rows, store, Summariser::Streaming { sketches, moments: &mut moments })?;
            return Ok(Branch { moments, tally: end.tally });
        }
        let left = count.next_power_of_two() / 2;
        let middle = rows.start + left;
        let (first_store, second_store) = store.split(left);
        let (first, second) = nesting::join(
            || self.branch(rows.start..middle, first_store, sketches),
            || self.branch(middle..rows.end, second_store, sketches),
        )?;
        Ok(first.merge(second))
    }

    /// Runs some rows only for what the recorders keep of them.
    pub fn record(&self, rows: Range<u64>) -> Result<()> {
        self.block(rows, Store::Nowhere, Summariser::Whole(&mut [])).map(drop)
    }

    fn block(&self, rows: Range<u64>, store: Store<T>, summariser: Summariser) -> Result<BlockEnd> {
        let keeper = BlockKeeper::new(self.plan, rows.clone(), self.recorders, store, summariser);
        if let Some(device) = self.plan.machine.device {
            return self.follow_block(&mut OnDevice::start(device, self.engine, rows)?, keeper);
        }
        let _in_block = InBlock::enter();
        let mut memory = self.borrow_memory();
        let end = self.follow_block(&mut Host::start(self.engine, &mut memory, rows)?, keeper)?;
        lock(&self.spare).push(Spare { thread: rayon::current_thread_index(), memory });
        Ok(end)
    }

    fn follow_block(&self, paths: &mut impl Tiled<T>, mut keeper: BlockKeeper<T>) -> Result<BlockEnd> {
        let tally = follow(&self.plan.timeline, paths, &mut keeper)?;
        let outcomes = if keeper.needs_outcomes() { paths.outcomes()? } else { Vec::new() };
        keeper.finish(&outcomes)?;
        Ok(BlockEnd { tally, outcomes })
    }

    fn borrow_memory(&self) -> Box<HostMemory<T>> {
        let mut spare = lock(&self.spare);
        match spare.iter().position(|spare| spare.thread == rayon::current_thread_index()) {
            Some(index) => spare.swap_remove(index).memory,
            None => Box::new(HostMemory::new(self.engine)),
        }
    }
}
