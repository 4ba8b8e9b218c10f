//! Prints a model's programs as CUDA C, each inside a kernel with one thread for each path.
//!
//! The text depends on nothing but the programs, so parameters, seeds and step sizes share one compilation.

use itoflow_kernel::{Distribution, Random};

use super::kernels::Kernels;
use super::task::{Compiled, Status, Task};
use crate::device::{shared_struct, statistics};
use crate::{Precision, Real};

/// With more numbers than this in a thread's arrays, they could never stay in registers.
const MOST_UNROLLED: usize = 128;
/// With more draws than this, copies of the generator would not fit the instruction cache.
const MOST_INLINED_DRAWS: usize = 16;

shared_struct! {
    /// The start of a block's memory, which every kernel gets. Places are in bytes from here.
    pub(crate) Header {
        paths,
        first_row,
        group_paths,
        /// The generator's.
        keys,
        /// The launched program's.
        constants,
        status_constants,
        /// The launched program's values that all paths share, and how many to move on by in each iteration.
        shared,
        shared_stride,
        columns,
        values,
        /// For each path, one more than the step at which it was found to have failed, or zero.
        noticed,
        /// The step at which the launch begins.
        step,
        iterations,
        /// What is added to the number of each random stream.
        stream_offset,
        /// The bits of the elapsed time that adaptive paths are to reach.
        until,
        /// How many observables can fail a path.
        checked,
        /// What the launch found: the first path that it was looking for, or the largest number.
        first_found,
        failed,
        stopped,
        attempts,
    }
}

impl Task {
    pub fn kernel_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl<T: Real> Kernels<T> {
    pub fn cuda_source(&self, columns: usize) -> &str {
        self.source.get_or_init(|| {
            let mut source = self.definitions(columns);
            source += include_str!("prelude.cu");
            source += Header::IN_C;
            source += &Random::<T>::source(Distribution::Normal, "normals");
            source += &Random::<T>::source(Distribution::Uniform, "uniforms");
            for compiled in &self.programs {
                source += &compiled.program.source(&format!("{}_program", compiled.task.kernel_name()));
            }
            source += include_str!("kernels.cu");
            let launched = self.programs.iter().filter(|compiled| compiled.task != Task::Status);
            source.extend(launched.map(|compiled| kernel(compiled, self.layout.path.cut.is_some())));
            source + &statistics::source()
        })
    }

    /// The sizes of a thread's arrays, and what follows from them.
    fn definitions(&self, columns: usize) -> String {
        let draws: usize = self.programs.iter().map(|compiled| compiled.draws.total()).sum();
        let is_double = T::PRECISION == Precision::F64;
        let nan_bits = if is_double { f64::NAN.to_bits() } else { f32::NAN.to_bits().into() };
        let values = [
            ("IS_DOUBLE", u64::from(is_double)),
            ("NAN_BITS", nan_bits),
            ("STATES", self.layout.states().count as u64),
            ("CARRIED", self.layout.carried() as u64),
            ("COLUMNS", columns as u64),
            ("UNROLLS", u64::from(self.layout.rows() + columns + draws <= MOST_UNROLLED)),
            ("INLINES_DRAWS", u64::from(draws <= MOST_INLINED_DRAWS)),
        ];
        let mut text: String = values.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        text += &format!("enum Status {{ {}Statuses }};\n", Status::ALL.map(|status| format!("{status:?}, ")).concat());
        text
    }
}

/// A kernel that takes each path through some iterations of a program.
fn kernel<T: Real>(compiled: &Compiled<T>, is_cut: bool) -> String {
    let name = compiled.task.kernel_name();
    let outputs = compiled.program.outputs().len();
    let mut opening = String::new();
    let mut drawing = String::new();
    for (k, set) in compiled.draws.sets().iter().enumerate() {
        let count = set.rows.len();
        let stream = set.draw.stream().0;
        let is_normal = set.draw.distribution() == Distribution::Normal;
        opening += &format!(
            "  Stream set{k} = open(memory, i, {stream} + H->stream_offset, H->step * {count}, {is_normal});\n"
        );
        drawing += &format!("    EACH(k, {count}) z[{} + k] = draw(memory, set{k}, {is_normal});\n", set.rows.start);
    }
    let is_moving = "status(memory, p, s, IsMoving) != 0";
    // A path that cuts its steps is at rest between them.
    let goes_on = if compiled.task == Task::Step && !is_cut { is_moving } else { "true" };
    let ending = match compiled.task {
        Task::Start if outputs > 0 => "if (o[0] != 0) atomicMin(&H->first_found, i);".into(),
        Task::Step => format!("if ({is_moving}) H->first_found = 0;"),
        _ => format!("EACH(k, {outputs}) VALUE(CARRIED + k) = o[k];"),
    };
    let draws = compiled.draws.total();
    format!(
        "KERNEL({name}, H->paths) {{
  LOAD
  real z[{draws} + 1], o[{outputs} + 1];
{opening}  for (u64 left = H->iterations, stride = H->shared_stride; left > 0 && {goes_on}; left--, u += stride) {{
{drawing}    {name}_program(c, u, p, s, z, o);
  }}
  STORE
  {ending}
}}
"
    )
}
