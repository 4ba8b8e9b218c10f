//! A block of paths on a [`Device`]. The host only sends shared values and reads back what was asked for.

use std::ops::Range;
use std::sync::Mutex;

use itoflow_kernel::{Streams, TILE, Tick};

use super::block::Block;
use super::cuts::{later_rounds, later_tick};
use super::engine::{Engine, Ready, beyond_a_wall};
use super::executor::{Executor, Tiled};
use super::tally::{Checked, FailedRow, Failures, Tally};
use crate::base::grid::instant;
use crate::base::outcome::Endings;
use crate::base::statistics::{LEAF, Moments, Sketch, Sketches};
use crate::compile::Task;
use crate::compile::cuda::Header;
use crate::device::{Device, Session, statistics};
use crate::{Outcome, Real, Result, Stream};

/// About how many operations one launch does, so that progress and Ctrl-C stay alive.
const LAUNCH_WORK: u64 = 1 << 38;
const MOST_STEPS: u64 = 4096;

pub(crate) struct OnDevice<'a, T: Real> {
    engine: &'a Engine<'a, T>,
    session: Box<dyn Session>,
    /// What is the same in every launch.
    header: Header,
    /// The place of the area in which statistics are taken.
    scratch: u64,
    step: u64,
    /// The most steps in one launch.
    window: u64,
    /// The rows that were last brought to the host, and whether the device has moved on since.
    copy: Block<T>,
    is_copy_stale: bool,
}

/// Hands out aligned places in a session's memory.
struct Places {
    end: u64,
}

impl Places {
    fn take<V>(&mut self, count: u64) -> u64 {
        let place = self.end.next_multiple_of(256);
        self.end = place + count * size_of::<V>() as u64;
        place
    }
}

impl<'a, T: Real> OnDevice<'a, T> {
    /// These rows of the plan, at their start.
    pub fn start(device: &dyn Device, engine: &'a Engine<'a, T>, rows: Range<u64>) -> Result<Self> {
        let plan = &engine.plan;
        let paths = rows.end - rows.start;
        let columns = plan.problem.parameters.varied.len();
        let most = |size: fn(Ready<T>) -> usize| engine.programs().map(size).max().unwrap_or(0) as u64;
        let work = most(|ready| ready.program.graph().len() + 100 * ready.compiled.draws.total());
        let window = (LAUNCH_WORK / paths.max(1 << 16) / work).clamp(1, MOST_STEPS);
        let streams = Streams::<T>::new(plan.seed, 0, &[]);

        let mut places = Places { end: size_of::<Header>() as u64 };
        let header = Header {
            paths,
            first_row: rows.start,
            group_paths: plan.paths(),
            keys: places.take::<T>(streams.keys().len() as u64),
            constants: places.take::<T>(most(|ready| ready.constants.len())),
            status_constants: places.take::<T>(most(|ready| ready.constants.len())),
            shared: places.take::<T>(most(|ready| ready.program.per_step_width()) * window),
            columns: places.take::<T>(columns as u64 * paths),
            values: places.take::<T>(engine.layout().rows() as u64 * paths),
            noticed: places.take::<u64>(paths),
            iterations: 1,
            first_found: u64::MAX,
            ..Header::default()
        };
        let scratch = places.take::<u8>(statistics::scratch_bytes(paths, Sketches::capacity(plan.cells())));
        let session = device.open(engine.kernels.cuda_source(columns), places.end as usize)?;
        let copy = Block::empty(engine.layout().clone());
        let mut paths = Self { engine, session, header, scratch, step: 0, window, copy, is_copy_stale: true };

        paths.write(header.keys, streams.keys())?;
        paths.write(header.status_constants, engine.program(Task::Status).map_or(&[], |status| status.constants))?;
        paths.upload_given(rows)?;
        paths.run_start()?;
        Ok(paths)
    }

    fn write(&mut self, place: u64, values: &[T]) -> Result<()> {
        if values.is_empty() { Ok(()) } else { self.session.write(place as usize, bytemuck::cast_slice(values)) }
    }

    /// The place of a row in an area that has one number for each path.
    fn row_place(&self, area: u64, row: usize) -> u64 {
        area + row as u64 * self.header.paths * size_of::<T>() as u64
    }

    /// Sends the parameters and the starts that differ from path to path.
    fn upload_given(&mut self, rows: Range<u64>) -> Result<()> {
        let problem = &self.engine.plan.problem;
        for (column, varied) in problem.parameters.varied.iter().enumerate() {
            let values: Vec<T> = rows.clone().map(|row| T::narrow(problem.value_of(varied, row))).collect();
            self.write(self.row_place(self.header.columns, column), &values)?;
        }
        let Some(start) = &problem.start else { return Ok(()) };
        let paths: Vec<u64> = rows.map(|row| row % problem.rows.paths).collect();
        let sources: Vec<usize> = start.rows_of(problem.rows, &paths).collect();
        let mut values = vec![0.0; paths.len()];
        for (column, &state) in start.states.iter().enumerate() {
            start.gather(column, &sources, &mut values);
            let narrowed: Vec<T> = values.iter().map(|&value| T::narrow(value)).collect();
            self.write(self.row_place(self.header.values, state), &narrowed)?;
        }
        Ok(())
    }

    fn run_start(&mut self) -> Result<()> {
        let plan = &self.engine.plan;
        let Some(start) = self.engine.program(Task::Start) else { return Ok(()) };
        match found(self.run(start, &[instant(plan.grid().start())], self.header)?) {
            Some(position) => Err(beyond_a_wall((self.header.first_row + position) % plan.paths())),
            None => Ok(()),
        }
    }

    /// Returns the header as the kernel left it.
    fn launch(&mut self, kernel: &str, threads: u64, mut header: Header) -> Result<Header> {
        self.is_copy_stale = true;
        self.session.write(0, bytemuck::bytes_of(&header))?;
        self.session.launch(kernel, threads as usize)?;
        self.session.read(0, bytemuck::bytes_of_mut(&mut header))?;
        self.engine.plan.progress().check()?;
        Ok(header)
    }

    /// Launches a program's kernel. With one tick, all iterations share it.
    fn run(&mut self, ready: Ready<T>, ticks: &[Tick], header: Header) -> Result<Header> {
        let mut shared = Vec::new();
        ready.program.per_step(&self.engine.inputs, ticks, &mut shared);
        self.write(header.constants, ready.constants)?;
        self.write(header.shared, &shared)?;
        let shared_stride = if ticks.len() > 1 { ready.program.per_step_width() as u64 } else { 0 };
        self.launch(&ready.compiled.task.kernel_name(), header.paths, Header { shared_stride, ..header })
    }

    /// Takes fixed steps toward a point of the grid, and returns the one that they reached.
    fn take_fixed_steps(&mut self, step: Ready<T>, until: u64) -> Result<u64> {
        if self.engine.layout().path.cut.is_some() {
            return self.take_cut_step(step).map(|()| self.step + 1);
        }
        let end = until.min(self.step + self.window);
        let ticks: Vec<Tick> = (self.step..end).map(|index| self.engine.plan.grid().tick(index)).collect();
        self.run(step, &ticks, Header { step: self.step, iterations: end - self.step, ..self.header })?;
        Ok(end)
    }

    fn take_cut_step(&mut self, step: Ready<T>) -> Result<()> {
        let tick = self.engine.plan.grid().tick(self.step);
        let header = Header { step: self.step, ..self.header };
        let mut unfinished = found(self.run(step, &[tick], header)?);
        for round in later_rounds(tick) {
            if unfinished.is_none() {
                break;
            }
            let stream_offset = Stream::round_offset(round?).into();
            unfinished = found(self.run(step, &[later_tick(tick)], Header { stream_offset, ..header })?);
        }
        Ok(())
    }

    fn walk(&mut self, step: Ready<T>, elapsed: f64) -> Result<()> {
        let header = Header { iterations: self.window, until: elapsed.to_bits(), ..self.header };
        while found(self.run(step, &[instant(elapsed)], header)?).is_some() {}
        Ok(())
    }

    /// Of some paths, which count from the block's first.
    fn failures(&mut self, paths: Range<u64>) -> Result<Failures> {
        let mut marks = vec![0u64; (paths.end - paths.start) as usize];
        let place = self.header.noticed + paths.start * size_of::<u64>() as u64;
        self.session.read(place as usize, bytemuck::cast_slice_mut(&mut marks))?;
        Ok(Failures(marks.into_iter().map(|mark| mark.checked_sub(1)).collect()))
    }
}

/// The position of the path that a launch was looking for, if there is one.
fn found(header: Header) -> Option<u64> {
    (header.first_found < u64::MAX).then_some(header.first_found)
}

impl<T: Real> Executor for OnDevice<'_, T> {
    fn advance(&mut self, until: u64) -> Result<()> {
        let engine = self.engine;
        let Some(step) = engine.program(Task::Step).filter(|_| until > self.step) else { return Ok(()) };
        let elapsed = engine.plan.grid().elapsed(until);
        while self.step < until {
            let reached = match engine.plan.adaptive() {
                Some(_) => self.walk(step, elapsed).map(|()| until)?,
                None => self.take_fixed_steps(step, until)?,
            };
            engine.plan.progress().advance((reached - self.step) * self.header.paths)?;
            self.step = reached;
        }
        for (ready, iterations) in engine.finishing_programs() {
            self.run(ready, &[instant(elapsed)], Header { iterations: iterations as u64, ..self.header })?;
        }
        Ok(())
    }

    fn observe(&mut self, time: f64) -> Result<()> {
        if let Some(observe) = self.engine.program(Task::Observe) {
            self.run(observe, &[instant(time)], self.header)?;
        }
        Ok(())
    }

    fn mark_failures(&mut self, checked: Checked) -> Result<()> {
        let checked = self.engine.layout().checked_observables(checked == Checked::StatesAndObservables).count as u64;
        self.launch("mark", self.header.paths, Header { step: self.step, checked, ..self.header }).map(drop)
    }

    fn tally(&mut self) -> Result<Tally> {
        let counted =
            self.launch("tally", self.header.paths.div_ceil(LEAF), Header { iterations: LEAF, ..self.header })?;
        let mut first_failure = None;
        if let Some(position) = found(counted) {
            let noticed = self.failures(position..position + 1)?.0[0];
            first_failure = noticed.map(|noticed| FailedRow { row: self.header.first_row + position, noticed });
        }
        let endings = Endings { failed: counted.failed, stopped: counted.stopped };
        Ok(Tally { endings, attempts: counted.attempts, first_failure })
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        let Header { first_row, paths, .. } = self.header;
        let own = self.view(first_row..first_row + paths)?.outcomes();
        Ok(self.failures(0..paths)?.add_to(own))
    }
}

impl<T: Real> Tiled<T> for OnDevice<'_, T> {
    fn view(&mut self, rows: Range<u64>) -> Result<&Block<T>> {
        if !self.is_copy_stale && self.copy.rows == rows {
            return Ok(&self.copy);
        }
        self.copy.load(&self.engine.plan.problem, rows.clone());
        self.copy.step = self.step;
        let skipped = (rows.start - self.header.first_row) * size_of::<T>() as u64;
        let mut values = vec![T::zero(); self.copy.len()];
        for row in 0..self.engine.layout().rows() {
            let place = self.row_place(self.header.values, row) + skipped;
            self.session.read(place as usize, bytemuck::cast_slice_mut(&mut values))?;
            for (tile, lanes) in self.copy.tiles.iter_mut().zip(values.chunks(TILE)) {
                tile.values[row][..lanes.len()].copy_from_slice(lanes);
            }
        }
        self.is_copy_stale = false;
        Ok(&self.copy)
    }

    fn summarise_in_place(&mut self, quantity: usize, sketch: &Mutex<Sketch>) -> Result<Option<Moments>> {
        let offset = self.row_place(self.header.values, self.engine.layout().row_of(quantity));
        let row = statistics::Row { offset, paths: self.header.paths };
        let moments = statistics::summarise(&mut *self.session, row, self.scratch, sketch)?;
        self.engine.plan.progress().check()?;
        Ok(Some(moments))
    }
}
