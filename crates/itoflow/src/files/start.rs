//! Matches the columns of a file of starting values to a model.

use std::path::Path;

use itoflow_graph::unknown_name_help;
use ndarray::{Array2, Axis};
use rustc_hash::{FxHashMap, FxHashSet};

use super::table::{Table, is_row_label};
use crate::require;
use crate::{Error, Model, Precision, Real, Result, Simulation};

/// One row for each path. With a header, columns may come in any order, may cover only some states, and may give a
/// parameter for each path.
#[derive(Clone, Debug)]
pub struct StartFile<T> {
    states: Vec<String>,
    values: Array2<T>,
    parameters: Vec<(String, Vec<f64>)>,
}

impl<T: Real> StartFile<T> {
    pub fn read(path: impl AsRef<Path>, model: &Model) -> Result<Self> {
        let table = Table::read(&path)?;
        table.check_header()?;
        let (file, states) = (path.as_ref().display(), model.state_names());
        let Table { names, mut values, .. } = table;
        if names.is_none() && values.dim() == (states.len(), 1) {
            values.swap_axes(0, 1);
        }
        let names = names.unwrap_or_else(|| vec!["no name".into(); values.ncols()]);
        let known = [&states[..], &model.parameter_names(), &model.observable_names()].concat();
        let [exact, is_state] = [&known, &states].map(|names| names.iter().copied().collect::<FxHashSet<&str>>());
        let mut by_lower_case = FxHashMap::default();
        for &name in &known {
            by_lower_case.entry(name.to_lowercase()).and_modify(|only| *only = None).or_insert(Some(name));
        }
        // A column `t` is time, even if the model has a `T`.
        let loose_match =
            |name: &str| by_lower_case.get(&name.to_lowercase()).copied().flatten().filter(|_| name != "t");
        let (mut matched, mut parameters, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for (column, name) in names.iter().enumerate() {
            match exact.get(name.as_str()).copied().or_else(|| loose_match(name)) {
                Some(name) if is_state.contains(name) => matched.push((name.to_string(), column)),
                Some(name) if model.observable_names().contains(&name) => {}
                Some(name) => parameters.push((name.to_string(), values.column(column).to_vec())),
                None if is_row_label(name) => {}
                None if name.eq_ignore_ascii_case("t") => {
                    let times = values.column(column);
                    require!(
                        times.iter().all(|&time| time == times[0]),
                        "{file} holds several times",
                        "keep only the rows of one time"
                    );
                }
                None => unknown.push(column),
            }
        }
        if matched.is_empty() && parameters.is_empty() {
            let (columns, count, listed) = (unknown.len(), states.len(), states[..states.len().min(20)].join(", "));
            require!(
                columns == count,
                "{file} has {columns} columns for {count} states",
                "give one column for each of {listed}, or a header that names the columns"
            );
            matched = states.iter().map(|name| name.to_string()).zip(unknown).collect();
        } else if let Some(&column) = unknown.first() {
            let message = format!("the column `{}` of {file} is no state or parameter of the model", names[column]);
            return Err(Error::input(message, unknown_name_help(&names[column], "names", &known)));
        }
        let (states, columns): (Vec<String>, Vec<usize>) = matched.into_iter().unzip();
        let chosen =
            if columns.iter().copied().eq(0..values.ncols()) { values } else { values.select(Axis(1), &columns) };
        if T::PRECISION != Precision::F64 {
            chosen.iter().try_for_each(|&value| T::checked(value).map(drop))?;
        }
        Ok(Self { states, values: chosen.mapv_into_any(T::narrow), parameters })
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
        let simulation = simulation.start_states(&self.states, &self.values);
        self.parameters
            .iter()
            .fold(simulation, |simulation, (name, values)| simulation.set_per_path(name, values.iter().copied()))
    }
}
