//! Matches the columns of a file of starting values to a model.

use std::path::Path;

use itoflow_graph::unknown_name_help;
use ndarray::{Array2, Axis};
use rustc_hash::FxHashMap;

use crate::require;
use crate::storage::Table;
use crate::storage::cells::is_row_label;
use crate::{Error, Model, Precision, Real, Result, Simulation};

/// One row for each path. With a header, columns may come in any order, may cover only some states, and may give a
/// parameter for each path. Columns of text, such as names, are passed over.
#[derive(Clone, Debug)]
pub struct StartFile<T> {
    states: Vec<String>,
    values: Array2<T>,
    parameters: Vec<Parameter>,
}

/// A parameter with a value for each path.
#[derive(Clone, Debug)]
struct Parameter {
    name: String,
    values: Vec<f64>,
}

impl<T: Real> StartFile<T> {
    /// Reads delimited text or `.npy`, and refuses a column of numbers that `model` has no use for.
    pub fn read(path: impl AsRef<Path>, model: &Model) -> Result<Self> {
        let path = path.as_ref();
        let mut table = Table::read(path)?;
        table.check_header()?;
        let is_bare = table.names.is_none() && table.text_columns.is_empty();
        if is_bare && table.values.dim() == (model.state_names().len(), 1) {
            table.values.swap_axes(0, 1);
        }
        let Columns { states, positions, parameters } = Columns::of(&table, model, path)?;
        let is_whole = positions.iter().copied().eq(0..table.values.ncols());
        let values = if is_whole { table.values } else { table.values.select(Axis(1), &positions) };
        if T::PRECISION != Precision::F64 {
            values.iter().try_for_each(|&value| T::checked(value).map(drop))?;
        }
        Ok(Self { states, values: values.mapv_into_any(T::narrow), parameters })
    }

    /// Replaces each value, given the name of its state.
    pub fn map(mut self, change: impl Fn(&str, f64) -> f64) -> Self {
        for (mut column, name) in self.values.columns_mut().into_iter().zip(&self.states) {
            column.mapv_inplace(|value| T::narrow(change(name, value.widen())));
        }
        self
    }

    /// `simulation`, starting from these values.
    pub fn apply<'a>(&'a self, simulation: Simulation<'a, T>) -> Simulation<'a, T> {
        let mut simulation = simulation.start_states(&self.states, &self.values);
        for Parameter { name, values } in &self.parameters {
            simulation = simulation.set_per_path(name, values.iter().copied());
        }
        simulation
    }
}

/// What the columns of a table give.
#[derive(Default)]
struct Columns {
    states: Vec<String>,
    /// The column of each of those states.
    positions: Vec<usize>,
    parameters: Vec<Parameter>,
}

impl Columns {
    fn of(table: &Table, model: &Model, path: &Path) -> Result<Self> {
        let file = path.display();
        let vocabulary = Vocabulary::of(model);
        for column in &table.text_columns {
            let role = column.name.as_deref().map(|name| vocabulary.role(name));
            if matches!(role, Some(Role::State(_) | Role::Parameter(_) | Role::Time)) {
                return Err(column.refusal().about(file));
            }
        }
        let names = table.names.as_deref().unwrap_or_default();
        let mut columns = Self::default();
        let mut unknown: Vec<usize> = (names.len()..table.values.ncols()).collect();
        for (column, name) in names.iter().enumerate() {
            match vocabulary.role(name) {
                Role::State(name) => {
                    columns.states.push(name.into());
                    columns.positions.push(column);
                }
                Role::Parameter(name) => {
                    let values = table.values.column(column).to_vec();
                    columns.parameters.push(Parameter { name: name.into(), values });
                }
                Role::Time => table.require_one_time(column, path)?,
                Role::Unused => {}
                Role::Unknown => unknown.push(column),
            }
        }
        if columns.states.is_empty() && columns.parameters.is_empty() {
            return Self::in_order(table, unknown, &model.state_names(), path);
        }
        if let Some(&column) = unknown.first() {
            let message = format!("the column `{}` of {file} is no state or parameter of the model", names[column]);
            return Err(Error::input(message, unknown_name_help(&names[column], "names", &vocabulary.names)));
        }
        Ok(columns)
    }

    /// With no name to go by, the columns are the states in their order.
    fn in_order(table: &Table, positions: Vec<usize>, states: &[&str], path: &Path) -> Result<Self> {
        let file = path.display();
        let listed = states[..states.len().min(20)].join(", ");
        let mut texts = table.text_columns.iter().flat_map(|column| &column.first_cells);
        require!(
            !texts.any(|cell| states.contains(&cell.as_str())),
            "{file} names the states down a column",
            "give one row for each path, under a header that names {listed}"
        );
        require!(
            states.len() == 1 || !table.upper_names.iter().any(|name| states.contains(&name.as_str())),
            "{file} has another row, such as units, between the names of the states and the numbers",
            "remove that row"
        );
        let columns = positions.len();
        let count = states.len();
        if let Some(text) = table.text_columns.last().filter(|_| columns < count) {
            return Err(text.refusal().about(file));
        }
        require!(
            columns == count,
            "{file} has {columns} columns for {count} states",
            "give one column for each of {listed}, or a header that names the columns"
        );
        Ok(Self { states: states.iter().map(ToString::to_string).collect(), positions, parameters: Vec::new() })
    }
}

/// What a heading says that its column is for. The names are spelled as in the model.
#[derive(Clone, Copy)]
enum Role<'a> {
    State(&'a str),
    Parameter(&'a str),
    Time,
    /// An observable or the number of the row, as an earlier result has them.
    Unused,
    Unknown,
}

/// The names of a model, as a header may spell them.
struct Vocabulary<'a> {
    names: Vec<&'a str>,
    exact: FxHashMap<&'a str, Role<'a>>,
    /// `None` where several names differ only in letter case.
    by_lower_case: FxHashMap<String, Option<Role<'a>>>,
}

impl<'a> Vocabulary<'a> {
    fn of(model: &'a Model) -> Self {
        let states = model.state_names().into_iter().map(|name| (name, Role::State(name)));
        let parameters = model.parameter_names().into_iter().map(|name| (name, Role::Parameter(name)));
        let observables = model.observable_names().into_iter().map(|name| (name, Role::Unused));
        let mut vocabulary =
            Self { names: Vec::new(), exact: FxHashMap::default(), by_lower_case: FxHashMap::default() };
        for (name, role) in states.chain(observables).chain(parameters) {
            vocabulary.names.push(name);
            vocabulary.exact.entry(name).or_insert(role);
            vocabulary.by_lower_case.entry(name.to_lowercase()).and_modify(|only| *only = None).or_insert(Some(role));
        }
        vocabulary
    }

    fn role(&self, heading: &str) -> Role<'a> {
        // A column `t` is time, even if the model has a `T`.
        let loosely = || self.by_lower_case.get(&heading.to_lowercase()).copied().flatten().filter(|_| heading != "t");
        match self.exact.get(heading).copied().or_else(loosely) {
            Some(role) => role,
            None if is_row_label(heading) => Role::Unused,
            None if heading.eq_ignore_ascii_case("t") => Role::Time,
            None => Role::Unknown,
        }
    }
}
