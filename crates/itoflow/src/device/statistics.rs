//! Statistics of values that lie on a device, with the host's bits. The kernels are in `statistics.cu`.

use std::sync::{Mutex, PoisonError};

use super::printer::{Array, Printer, literal};
use super::session::Session;
use super::shared::shared_struct;
use crate::base::error::Result;
use crate::base::statistics::{CountedBucket, FlatMoments, GOLDEN_RATIO, LEAF, Moments, Resolution, Sketch, key};

/// The hash table has so many slots for each bucket that a sketch may keep.
const SLOTS_PER_BUCKET: usize = 4;

shared_struct! {
    /// The kernels' arguments. Places are in bytes from here, and wrap around to reach what lies before.
    Request {
        paths,
        values,
        /// One for each leaf.
        moments,
        /// How many leaves apart the moments to merge are.
        gap,
        table,
        slots,
        dropped_bits,
        /// The table is void if more buckets than this are occupied.
        capacity,
        /// Counted by the kernel.
        occupied,
    }
}

shared_struct! {
    /// A slot of the hash table, which starts as zeros.
    Bucket {
        /// One more than its keys' leading bits.
        tag,
        highest,
        /// The complement of the lowest key, so that it too only grows.
        not_lowest,
        count,
    }
}

/// Where one `real` for each path lies in a session's memory.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// In bytes.
    pub offset: u64,
    pub paths: u64,
}

/// The CUDA C that [`summarise`] needs. It must follow the definitions of `real`, `u64` and `DEVICE`.
pub(crate) fn source() -> String {
    let words = FlatMoments::<f64>::default().len();
    let empty = Moments::EMPTY.to_flat().map(literal).join(", ");
    [
        &format!("#define LEAF {LEAF}\n"),
        &format!("#define GOLDEN_RATIO {GOLDEN_RATIO:#x}ull\n"),
        Request::IN_C,
        Bucket::IN_C,
        &format!("struct Moments {{ double flat[{words}]; }};\n"),
        "DEVICE bool is_empty(const Moments& moments) { return moments.flat[0] == 0; }\n",
        &format!("DEVICE Moments no_moments() {{ return Moments{{{{{empty}}}}}; }}\n"),
        &leaf_function(),
        &join_function(),
        &key_function(),
        include_str!("statistics.cu"),
    ]
    .concat()
}

fn return_moments(flat: FlatMoments<impl ToString>) -> String {
    format!("return Moments{{{{{}}}}};", flat.map(|number| number.to_string()).join(", "))
}

fn leaf_function() -> String {
    let printer = Printer::default();
    printer.line(return_moments(Moments::of_leaf(&Array(&printer)).to_flat()));
    printer.finish("Moments leaf_moments(const double* values, int count)")
}

fn join_function() -> String {
    let printer = Printer::default();
    let argument = |name| Moments::from_flat(std::array::from_fn(|k| printer.number(format!("{name}.flat[{k}]"))));
    printer.line(return_moments(argument("left").join(argument("right")).to_flat()));
    printer.finish("Moments joined_moments(Moments left, Moments right)")
}

fn key_function() -> String {
    let printer = Printer::default();
    printer.line(format!("return {};", key(printer.number("value"))));
    printer.finish("u64 sketch_key(double value)")
}

/// The scratch area holds the request, each leaf's moments and then the table, which starts here.
fn table_place(paths: u64) -> u64 {
    size_of::<Request>() as u64 + paths.div_ceil(LEAF) * size_of::<FlatMoments>() as u64
}

/// The size of the scratch area for so many paths and a sketch of this capacity. It must be aligned to 8 bytes.
pub(crate) fn scratch_bytes(paths: u64, capacity: usize) -> u64 {
    table_place(paths) + (SLOTS_PER_BUCKET * capacity * size_of::<Bucket>()) as u64
}

/// The moments of the row's finite values, which are also counted into the sketch. `scratch` is that area's offset.
pub(crate) fn summarise(session: &mut dyn Session, row: Row, scratch: u64, sketch: &Mutex<Sketch>) -> Result<Moments> {
    let request = Request {
        paths: row.paths,
        values: row.offset.wrapping_sub(scratch),
        moments: size_of::<Request>() as u64,
        table: table_place(row.paths),
        ..Request::default()
    };
    let mut job = Job { session, scratch: scratch as usize, request };
    let moments = job.moments()?;
    // Other blocks may use the sketch while the device counts.
    let lock = || sketch.lock().unwrap_or_else(PoisonError::into_inner);
    let resolution = lock().resolution();
    let table = job.count_buckets(resolution)?;
    let counted =
        |bucket: Bucket| CountedBucket { lowest: !bucket.not_lowest, highest: bucket.highest, count: bucket.count };
    lock().absorb(job.request.dropped_bits as u32, table.into_iter().map(counted));
    Ok(moments)
}

/// One row's statistics, as they are being taken.
struct Job<'a> {
    session: &'a mut dyn Session,
    scratch: usize,
    request: Request,
}

impl Job<'_> {
    fn launch(&mut self, kernel: &str, threads: u64) -> Result<()> {
        self.session.write(self.scratch, bytemuck::bytes_of(&self.request))?;
        self.session.launch_at(self.scratch, kernel, threads as usize)
    }

    fn moments(&mut self) -> Result<Moments> {
        let leaves = self.request.paths.div_ceil(LEAF);
        self.launch("take_moments", leaves)?;
        self.request.gap = 1;
        while self.request.gap < leaves {
            self.launch("merge_moments", leaves.div_ceil(2 * self.request.gap))?;
            self.request.gap *= 2;
        }
        let mut root = FlatMoments::<f64>::default();
        self.session.read(self.scratch + self.request.moments as usize, bytemuck::bytes_of_mut(&mut root))?;
        Ok(Moments::from_flat(root))
    }

    /// Counts again with one more bit dropped until the buckets fit, and leaves that number of bits in the request.
    fn count_buckets(&mut self, resolution: Resolution) -> Result<Vec<Bucket>> {
        let place = self.scratch + self.request.table as usize;
        let mut table = vec![Bucket::default(); SLOTS_PER_BUCKET * resolution.capacity];
        self.request.slots = table.len() as u64;
        self.request.capacity = resolution.capacity as u64;
        self.request.dropped_bits = resolution.dropped_bits.into();
        loop {
            self.session.write(place, bytemuck::cast_slice(&table))?;
            self.launch("count_buckets", self.request.paths)?;
            let mut answer = Request::default();
            self.session.read(self.scratch, bytemuck::bytes_of_mut(&mut answer))?;
            if answer.occupied <= self.request.capacity {
                self.session.read(place, bytemuck::cast_slice_mut(&mut table))?;
                return Ok(table);
            }
            self.request.dropped_bits += 1;
        }
    }
}
