//! A plain description of a run's saved values, which is all that a result file knows of the run.

/// A number for each of very many positions. They are computed on demand, since a list might not fit in memory.
pub(crate) type Lookup<'a, Position> = Box<dyn Fn(Position) -> f64 + Sync + 'a>;

pub(crate) struct Contents<'a> {
    pub state_names: Vec<&'a str>,
    pub observable_names: Vec<&'a str>,
    /// How many times are saved.
    pub times: usize,
    pub time: Lookup<'a, usize>,
    /// In each group. The rows are the paths of one group after another.
    pub paths: u64,
    pub groups: u64,
    /// The parameters that differ between rows.
    pub parameters: Vec<Parameter<'a>>,
}

pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub value: Lookup<'a, u64>,
}

impl Contents<'_> {
    pub fn rows(&self) -> u64 {
        self.groups * self.paths
    }

    pub fn quantities(&self) -> usize {
        self.state_names.len() + self.observable_names.len()
    }

    /// Of the states and of the observables: times by rows by quantities.
    pub fn shapes(&self) -> [[usize; 3]; 2] {
        [&self.state_names, &self.observable_names].map(|names| [self.times, self.rows() as usize, names.len()])
    }
}
