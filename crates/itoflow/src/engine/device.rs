//! A block of paths on a [`Device`]. The host only sends shared values and reads back what was asked for.

use std::ops::Range;

use itoflow_kernel::{Distribution, Program, Random, Streams, TILE, Tick};

use super::barriers::TIME_ROW;
use super::{Block, Engine, beyond_a_wall, instant};
use crate::device::{Device, Session, statistics};
use crate::method::adaptive::slot;
use crate::plan::Plan;
use crate::statistics::{LEAF, Moments, Sketch};
use crate::{Precision, Real, Result, Stream};

/// About how many operations one launch does, so that progress and Ctrl-C stay alive.
const LAUNCH_WORK: u64 = 1 << 38;
const MOST_STEPS: u64 = 4096;

/// Where things lie in the memory, in bytes. It is the start of `Header` in kernels.cu.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    paths: u64,
    first_row: u64,
    group_paths: u64,
    constants: u64,
    shared: u64,
    columns: u64,
    values: u64,
    noticed: u64,
}

const ARGUMENTS: usize = size_of::<Header>();
const RESULTS: usize = ARGUMENTS + 3 * 8;
const KEYS: usize = RESULTS + 4 * 8;

impl<T: Real> Engine<T> {
    fn programs(&self) -> [(&'static str, Option<(&Program<T>, &[T])>); 6] {
        let kernels = &*self.kernels;
        let locate = |k: usize| kernels.locate.as_ref().map(|both| (&both[k], &self.locate_constants[k][..]));
        [
            ("start", Some((&kernels.start.program, &self.start_constants[..]))),
            ("step", kernels.step.as_ref().map(|step| (&step.0, &self.step_constants[..]))),
            ("bisect", locate(0)),
            ("settle", locate(1)),
            ("interpolate", kernels.interpolate.as_ref().map(|program| (program, &self.interpolate_constants[..]))),
            ("observe", kernels.observe.as_ref().map(|program| (program, &self.observe_constants[..]))),
        ]
    }

    /// It depends on nothing but the kernels, so parameters, seeds and step sizes share one compilation.
    fn source(&self, plan: &Plan<T>) -> String {
        let (layout, draws, start) = (self.kernels.layout, plan.draws, &self.kernels.start);
        let is_double = T::PRECISION == Precision::F64;
        let sizes = [
            ("IS_DOUBLE", usize::from(is_double)),
            ("IS_ADAPTIVE", usize::from(plan.adaptive.is_some())),
            ("CAN_STOP", usize::from(layout.can_stop())),
            ("STATES", layout.states),
            ("ROWS", layout.observables),
            ("OBSERVABLES", plan.quantities() - layout.states),
            ("COLUMNS", plan.varied.len()),
            ("NOISES", draws.noises),
            ("AREAS", draws.for_method() - draws.noises),
            ("BARRIER_DRAWS", 2 * draws.barriers),
            ("START_NORMALS", start.normals),
            ("START_UNIFORMS", start.uniforms),
            ("STEP_WIDTH", self.kernels.step.as_ref().map_or(0, |step| step.0.per_step_width())),
            ("STOP_TIME", if layout.can_stop() { layout.states + TIME_ROW } else { 0 }),
            ("ELAPSED", layout.walker + slot::ELAPSED),
            ("ATTEMPTS", layout.walker + slot::ATTEMPTS),
            ("OUTCOME", layout.walker + slot::OUTCOME),
        ];
        let streams = [
            ("BROWNIAN", Stream::BROWNIAN),
            ("AREAS", Stream::AREAS),
            ("BARRIERS", Stream::BARRIERS),
            ("START_NORMALS", Stream::START_NORMALS),
            ("START_UNIFORMS", Stream::START_UNIFORMS),
        ];
        let mut source: String = sizes.iter().map(|(name, size)| format!("#define {name} {size}\n")).collect();
        source.extend(streams.iter().map(|(name, stream)| format!("#define STREAM_{name} {}\n", stream.0)));
        source += &format!(
            "#define NAN_BITS {:#x}ull\n",
            if is_double { f64::NAN.to_bits() } else { f32::NAN.to_bits().into() }
        );
        source += include_str!("prelude.cu");
        source.extend(
            [("normals", Distribution::Normal), ("uniforms", Distribution::Uniform)]
                .map(|(name, kind)| Random::<T>::source(kind, name)),
        );
        for (name, program) in self.programs() {
            source += &program.map_or_else(
                || format!("#define {name}_program(c, u, p, s, z, o)\n"),
                |program| program.0.source(&format!("{name}_program")),
            );
        }
        source + include_str!("kernels.cu") + &statistics::source()
    }
}

pub(crate) struct DeviceBlock<'a, T: Real> {
    engine: &'a Engine<T>,
    plan: &'a Plan<'a, T>,
    session: Box<dyn Session>,
    header: Header,
    /// The offset of the area in which statistics are taken.
    scratch: u64,
    pub step: u64,
    /// The most steps in one launch.
    window: u64,
}

impl<'a, T: Real> DeviceBlock<'a, T> {
    /// These rows, at their start. `buckets` is the capacity of a quantile sketch.
    pub fn start(
        device: &dyn Device,
        engine: &'a Engine<T>,
        plan: &'a Plan<'a, T>,
        rows: Range<u64>,
        buckets: usize,
    ) -> Result<Self> {
        let (paths, layout, real) = (rows.end - rows.start, engine.kernels.layout, size_of::<T>() as u64);
        let most = |size: &dyn Fn(&Program<T>, &[T]) -> usize| {
            engine
                .programs()
                .iter()
                .filter_map(|each| each.1)
                .map(|each| size(each.0, each.1) as u64)
                .max()
                .unwrap_or(0)
        };
        let window = (LAUNCH_WORK
            / paths.max(1 << 16)
            / most(&|program, _| program.graph().len() + 100 * plan.draws.per_step()))
        .clamp(1, MOST_STEPS);
        let sizes = [
            most(&|_, constants| constants.len()) * real,
            most(&|program, _| program.per_step_width()) * window * real,
            plan.varied.len() as u64 * paths * real,
            (layout.observables + plan.quantities() - layout.states) as u64 * paths * real,
            paths * 8,
            statistics::scratch_bytes(paths, buckets),
        ];
        let mut end = 512;
        let [constants, shared, columns, values, noticed, scratch] = sizes.map(|size| {
            end += size.next_multiple_of(256);
            end - size.next_multiple_of(256)
        });
        let header = Header {
            paths,
            first_row: rows.start,
            group_paths: plan.paths,
            constants,
            shared,
            columns,
            values,
            noticed,
        };
        let source = engine.kernels.source.get_or_init(|| engine.source(plan));
        let mut block =
            Self { engine, plan, session: device.open(source, end as usize)?, header, scratch, step: 0, window };
        block.session.write(0, bytemuck::bytes_of(&header))?;
        block.session.write(KEYS, bytemuck::cast_slice(Streams::<T>::new(plan.seed, 0, &[]).keys()))?;
        let mut upload = |area: u64, row: usize, value: &dyn Fn(u64) -> T| {
            block.session.write(
                (area + row as u64 * paths * real) as usize,
                bytemuck::cast_slice(&rows.clone().map(value).collect::<Vec<T>>()),
            )
        };
        for (k, varied) in plan.varied.iter().enumerate() {
            upload(columns, k, &|row| T::narrow(varied.at(plan.source_row(row))))?;
        }
        for (column, &state) in plan.start.iter().flat_map(|(given, states)| given.columns().into_iter().zip(states)) {
            upload(values, state, &|row| column[plan.start_row(row % plan.paths, column.len())])?;
        }
        match block.run("start", "start", &[instant(plan.grid.time(0))], [0; 3])? {
            [u64::MAX, ..] => Ok(block),
            [path, ..] => Err(beyond_a_wall(path)),
        }
    }

    /// Returns the results, which start as the largest number and then zeros.
    fn launch(&mut self, kernel: &str, threads: u64, [first, count, extra]: [u64; 3]) -> Result<[u64; 4]> {
        let mut results = [u64::MAX, 0, 0, 0];
        self.session.write(ARGUMENTS, bytemuck::cast_slice(&[&[first, count, extra], &results[..]].concat()))?;
        self.session.launch(kernel, threads as usize)?;
        self.session.read(RESULTS, bytemuck::cast_slice_mut(&mut results))?;
        self.plan.progress().check().map(|()| results)
    }

    /// Launches a kernel with a program's shared values, if the model has that program.
    fn run(&mut self, kernel: &str, program: &str, ticks: &[Tick], arguments: [u64; 3]) -> Result<[u64; 4]> {
        let Some((program, constants)) =
            self.engine.programs().into_iter().find(|each| each.0 == program).and_then(|each| each.1)
        else {
            return Ok([0; 4]);
        };
        let mut table = Vec::new();
        program.per_step(&self.engine.parameters, ticks, &mut table);
        for (offset, values) in [(self.header.constants, constants), (self.header.shared, &table)]
            .into_iter()
            .filter(|part| !part.1.is_empty())
        {
            self.session.write(offset as usize, bytemuck::cast_slice(values))?;
        }
        self.launch(kernel, self.header.paths, arguments)
    }

    /// As [`Engine::advance`].
    pub fn advance(&mut self, until: u64) -> Result<()> {
        let (plan, elapsed) = (self.plan, self.plan.elapsed(until));
        if until == self.step {
            return Ok(());
        }
        while self.step < until {
            let end = if plan.adaptive.is_some() { until } else { until.min(self.step + self.window) };
            if plan.adaptive.is_some() {
                while self.run("walk", "step", &[instant(elapsed)], [0, self.window, elapsed.to_bits()])?[0] == 0 {}
            } else {
                self.run(
                    "step",
                    "step",
                    &(self.step..end).map(|step| plan.grid.tick(step)).collect::<Vec<_>>(),
                    [self.step, end - self.step, 0],
                )?;
            }
            plan.progress().advance((end - std::mem::replace(&mut self.step, end)) * self.header.paths)?;
        }
        for (name, count) in [("bisect", T::PRECISION.bisections() as u64), ("settle", 1), ("interpolate", 1)] {
            self.run(name, name, &[instant(elapsed)], [0, count, 0])?;
        }
        Ok(())
    }

    pub fn observe(&mut self, time: f64) -> Result<()> {
        self.run("observe", "observe", &[instant(time)], [0; 3]).map(drop)
    }

    pub fn mark_failures(&mut self, with_observables: bool) -> Result<()> {
        let observables =
            self.plan.quantities() - self.plan.states() - usize::from(self.engine.kernels.layout.can_stop());
        self.launch("mark", self.header.paths, [self.step, if with_observables { observables as u64 } else { 0 }, 0])
            .map(drop)
    }

    /// Copies some of the rows into a block of the host's.
    pub fn download(&mut self, rows: Range<u64>, block: &mut Block<T>) -> Result<()> {
        block.load(self.plan, self.engine.kernels.layout, rows.clone());
        let mut values = vec![T::zero(); block.len()];
        for row in 0..block.tiles[0].values.len() {
            let position = row as u64 * self.header.paths + rows.start - self.header.first_row;
            self.session.read(
                self.header.values as usize + position as usize * size_of::<T>(),
                bytemuck::cast_slice_mut(&mut values),
            )?;
            block
                .tiles
                .iter_mut()
                .zip(values.chunks(TILE))
                .for_each(|(tile, lanes)| tile.values[row][..lanes.len()].copy_from_slice(lanes));
        }
        block.step = self.step;
        Ok(())
    }

    /// The step at which each of these paths was found to have failed, if it was. They count from the block's first.
    pub fn noticed(&mut self, paths: Range<u64>) -> Result<Vec<Option<u64>>> {
        let mut steps = vec![0u64; (paths.end - paths.start) as usize];
        self.session.read((self.header.noticed + 8 * paths.start) as usize, bytemuck::cast_slice_mut(&mut steps))?;
        Ok(steps.into_iter().map(|step| step.checked_sub(1)).collect())
    }

    /// The first path that failed, if any, and then the numbers of failures, of stops and of adaptive steps.
    pub fn tally(&mut self) -> Result<(Option<u64>, [u64; 3])> {
        let [first, counts @ ..] = self.launch("tally", self.header.paths.div_ceil(LEAF), [0; 3])?;
        Ok(((first < u64::MAX).then_some(first), counts))
    }

    /// A quantity's moments. Its values are also counted into the sketch.
    pub fn summarise(&mut self, quantity: usize, sketch: &std::sync::Mutex<Sketch>) -> Result<Moments> {
        let paths = self.header.paths;
        let row = self.engine.kernels.layout.row_of(quantity) as u64;
        let row = statistics::Row { offset: self.header.values + row * paths * size_of::<T>() as u64, paths };
        let moments = statistics::summarise(&mut *self.session, row, self.scratch, sketch)?;
        self.plan.progress().check().map(|()| moments)
    }
}
