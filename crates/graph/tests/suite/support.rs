//! Seeded settings, and random graphs.

use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

pub const UNARY: [Unary; 12] = {
    use Unary::*;
    [Neg, Abs, Sign, Floor, Sqrt, Exp, Log, Sin, Cos, Tan, Tanh, Detach]
};

pub const BINARY: [Binary; 12] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Min, Max, Pow, Atan2, Less, LessEqual, Equal, NotEqual]
};

/// A random graph's inputs: one of each kind that differs by path, and time.
pub const INPUTS: [Input; 4] = [Input::State(0), Input::Noise(0), Input::PathParameter(0), Input::Time];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// `count` copies of `pattern`, with each copy's number in place of `#`.
pub fn numbered(count: usize, pattern: &str, separator: &str) -> String {
    let parts: Vec<_> = (0..count).map(|k| pattern.replace('#', &k.to_string())).collect();
    parts.join(separator)
}

/// The entry of `values` that belongs to one of [`INPUTS`].
pub fn of_input<V: Copy>(values: &[V], input: Input) -> V {
    values[INPUTS.iter().position(|&known| known == input).unwrap()]
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Unary(Unary),
    Binary(Binary),
    Select,
    MulAdd,
    Named,
}

#[derive(Clone, Debug)]
pub struct RandomGraph {
    pub graph: Graph,
    /// In the order of [`INPUTS`].
    pub inputs: Vec<Node>,
    /// The result of every operation that was asked for.
    pub outputs: Vec<Node>,
}

/// Up to 20 operations of every kind but `Detach`, on the inputs, a few numbers and each other.
pub fn random_graph() -> impl Strategy<Value = RandomGraph> {
    let unary: Vec<_> = UNARY.into_iter().filter(|&op| op != Unary::Detach).collect();
    let kind = prop_oneof![
        5 => prop::sample::select(unary).prop_map(Kind::Unary),
        8 => prop::sample::select(BINARY.to_vec()).prop_map(Kind::Binary),
        1 => Just(Kind::Select),
        1 => Just(Kind::MulAdd),
        1 => Just(Kind::Named),
    ];
    prop::collection::vec((kind, any::<[Index; 3]>()), 1..20).prop_map(|steps| {
        let mut graph = Graph::default();
        let inputs = INPUTS.map(|input| graph.input(input)).to_vec();
        let mut pool = inputs.clone();
        pool.extend([3.0, -0.5].map(|value| graph.constant(value)));
        let leaves = pool.len();
        for (kind, picks) in steps {
            let [a, b, c] = picks.map(|pick| *pick.get(&pool));
            pool.push(graph.add(match kind {
                Kind::Unary(op) => Op::Unary(op, a),
                Kind::Binary(op) => Op::Binary(op, a, b),
                Kind::Select => Op::Select(a, b, c),
                Kind::MulAdd => Op::MulAdd(a, b, c),
                Kind::Named => Op::Named(pool.len() as u32, a),
            }));
        }
        RandomGraph { graph, inputs, outputs: pool.split_off(leaves) }
    })
}
