//! Runs a graph on every back end that this machine has.

use itoflow_graph::{Graph, Node};
use itoflow_kernel::{Backend, Call, Program, Real, Row, TILE, Target, Workspace};

/// Says which back ends are skipped, and returns the rest.
pub fn backends() -> Vec<Backend> {
    Backend::ALL
        .iter()
        .filter(|backend| !backend.is_available())
        .for_each(|backend| eprintln!("skipped: no {}", backend.name()));
    Backend::available().collect()
}

/// Equal bits, counting all NaNs as one.
pub fn same<T: Real>(a: T, b: T) -> bool {
    a.widen().to_bits() == b.widen().to_bits() || (a.is_nan() && b.is_nan())
}

/// Iterates `next` from each of the `points`, on every back end and in wide and narrow kernels, and checks that all
/// agree to the bit.
pub fn iterate<T: Real>(graph: &Graph, next: &[Node], points: &[Vec<T>], iterations: usize) -> Vec<Vec<T>> {
    let run = |target: Target| {
        let program = Program::<T>::new(graph.clone(), next.to_vec(), vec![], 0, target).unwrap();
        let (constants, mut workspace) = (program.constants(&[]).unwrap(), Workspace::default());
        let mut results = Vec::new();
        for tile in points.chunks(TILE) {
            let mut states: Vec<_> =
                (0..next.len()).map(|k| Row(std::array::from_fn(|lane| tile[lane % tile.len()][k]))).collect();
            let call =
                Call { iterations, lanes: tile.len(), constants: &constants, states: &mut states, ..Call::default() };
            program.run(call, &mut workspace).unwrap();
            results.extend((0..tile.len()).map(|lane| states.iter().map(|row| row[lane]).collect::<Vec<_>>()));
        }
        results
    };
    let reference = run(Target::new(Backend::Portable, 64));
    for target in backends().into_iter().flat_map(|backend| [1, 64].map(|paths| Target::new(backend, paths))) {
        for ((got, wanted), point) in run(target).iter().zip(&reference).zip(points) {
            assert!(
                got.iter().zip(wanted).all(|(&a, &b)| same(a, b)),
                "{target:?} at {point:?}: {got:?} and {wanted:?}"
            );
        }
    }
    reference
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

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }
}
