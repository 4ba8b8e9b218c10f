//! Runs a graph on every back end that this machine has.

use std::io::Write;
use std::sync::Once;

use itoflow_graph::{Graph, Input, Node};
use itoflow_kernel::{Backend, Call, Program, Real, Row, TILE, Target, Workspace};

/// The back ends of this machine. The others are reported as skipped.
pub fn backends() -> Vec<Backend> {
    static REPORT: Once = Once::new();
    REPORT.call_once(|| {
        for backend in Backend::ALL.into_iter().filter(|backend| !backend.is_available()) {
            // The test harness hides what `eprintln!` says in a test that passes.
            let line = format!("skipped: the {} back end, which this machine lacks\n", backend.name());
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
    });
    Backend::available().collect()
}

/// Equal bits, counting all NaNs as one.
pub fn same<T: Real>(a: T, b: T) -> bool {
    a.widen().to_bits() == b.widen().to_bits() || (a.is_nan() && b.is_nan())
}

/// A graph as the body of a loop.
#[derive(Default)]
pub struct Loop {
    pub graph: Graph,
    pub next_states: Vec<Node>,
    pub outputs: Vec<Node>,
    /// How many values of the stream each iteration takes.
    pub stream: usize,
    pub iterations: usize,
}

/// What one path brings to a loop.
#[derive(Clone, Debug)]
pub struct Path<T> {
    pub states: Vec<T>,
    pub columns: Vec<T>,
    /// For all the iterations, one after another.
    pub stream: Vec<T>,
}

impl Loop {
    /// Each path's last states, followed by the outputs of every iteration. It checks that all back ends agree to the
    /// bit, in wide and narrow kernels.
    pub fn run<T: Real>(&self, paths: &[Path<T>]) -> Vec<Vec<T>> {
        let reference = self.run_on(Target::new(Backend::Portable, 64), paths);
        for backend in backends() {
            for target in [1, 64].map(|lanes| Target::new(backend, lanes)) {
                for ((got, wanted), path) in self.run_on(target, paths).iter().zip(&reference).zip(paths) {
                    let agree = got.iter().zip(wanted).all(|(&a, &b)| same(a, b));
                    assert!(agree, "{target:?} at {path:?}: {got:?} and {wanted:?}");
                }
            }
        }
        reference
    }

    fn run_on<T: Real>(&self, target: Target, paths: &[Path<T>]) -> Vec<Vec<T>> {
        let program =
            Program::<T>::new(self.graph.clone(), self.next_states.clone(), self.outputs.clone(), self.stream, target)
                .unwrap();
        let constants = program.constants(&[]).unwrap();
        let mut workspace = Workspace::default();
        let mut results = Vec::new();
        for tile in paths.chunks(TILE) {
            let mut states = rows(tile, |path| &path.states);
            let mut outputs = vec![Row::default(); self.iterations * self.outputs.len()];
            let call = Call {
                iterations: self.iterations,
                lanes: tile.len(),
                constants: &constants,
                per_step: &[],
                columns: &rows(tile, |path| &path.columns),
                states: &mut states,
                stream: &rows(tile, |path| &path.stream),
                outputs: &mut outputs,
            };
            program.run(call, &mut workspace).unwrap();
            for lane in 0..tile.len() {
                results.push(states.iter().chain(&outputs).map(|row| row[lane]).collect());
            }
        }
        results
    }
}

/// One part of each path, with a path to a lane. A short tile is repeated.
fn rows<T: Real>(tile: &[Path<T>], part: impl Fn(&Path<T>) -> &[T]) -> Vec<Row<T>> {
    let row = |k: usize| Row(std::array::from_fn(|lane| part(&tile[lane % tile.len()])[k]));
    (0..part(&tile[0]).len()).map(row).collect()
}

/// The value of `result` where the states are each of the `points`, on which all back ends must agree.
pub fn values_at<T: Real>(graph: Graph, result: Node, points: &[Vec<T>]) -> Vec<T> {
    let mut once = Loop { graph, iterations: 1, ..Loop::default() };
    once.next_states.push(result);
    for k in 1..points[0].len() {
        once.next_states.push(once.graph.input(Input::State(k as u32)));
    }
    let path = |point: &Vec<T>| Path { states: point.clone(), columns: Vec::new(), stream: Vec::new() };
    let paths: Vec<_> = points.iter().map(path).collect();
    once.run(&paths).into_iter().map(|results| results[0]).collect()
}

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.bits() as usize % choices.len()]
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }
}
