//! What each row of a run gets: its parameters and its starting values.

use itoflow_graph::{Start, unknown_name_help};
use rustc_hash::FxHashMap;

use super::Plan;
use crate::files::first_not_finite;
use crate::simulation::{GivenStart, Matrix, Setting};
use crate::{Error, Model, Real, Result, require};

/// The most paths in one run, over all swept values.
pub const MAX_PATHS: u64 = 1_000_000_000_000_000;
const DEFAULT_PATHS: u64 = 10_000;

/// Where a parameter's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Fixed,
    /// Its definition, which uses other parameters.
    Derived,
    /// The [`Varied`] parameter with this number.
    Varied(u32),
}

/// A parameter that differs from row to row.
pub(crate) struct Varied {
    pub name: String,
    pub values: Vec<f64>,
    pub is_swept: bool,
    /// Whether the paths outnumbering the values is no mistake.
    repeats: bool,
    /// After so many rows the values start over.
    period: u64,
    /// How many rows in turn share a value.
    stride: u64,
}

impl Varied {
    #[inline]
    pub fn at(&self, row: u64) -> f64 {
        self.values[(row % self.period / self.stride % self.values.len() as u64) as usize]
    }
}

impl<T: Real> Plan<'_, T> {
    /// The row of the given starts that a path of any group takes, where there are so many: one for each, or one for all.
    #[inline]
    pub fn start_row(&self, path: u64, given: usize) -> usize {
        (self.source_row(path) as usize).min(given - 1)
    }

    pub(super) fn bind(&mut self, settings: &[(String, Setting)]) -> Result<()> {
        let equations = self.model.equations();
        let defaults = equations.parameters.iter().map(|parameter| equations.graph.as_constant(parameter.default));
        (self.bindings, self.parameters) =
            defaults.map(|value| value.map_or((Binding::Derived, f64::NAN), |value| (Binding::Fixed, value))).unzip();
        for (position, (name, setting)) in settings.iter().enumerate() {
            let index = parameter_index(&self.model, name)?;
            require!(
                settings[..position].iter().all(|earlier| earlier.0 != *name),
                "`{name}` is set twice",
                "set or sweep it once"
            );
            let values = match setting {
                Setting::Fixed(value) => std::slice::from_ref(value),
                Setting::PerPath(values) | Setting::Cycled(values) | Setting::Swept(values) => values,
            };
            require!(!values.is_empty(), "`{name}` is given no values", "give at least one");
            for &value in values {
                require!(value.is_finite(), "`{name}` is set to {value}", "give a finite number");
            }
            if let Setting::Fixed(value) = *setting {
                (self.bindings[index], self.parameters[index]) = (Binding::Fixed, value);
            } else {
                values.iter().try_for_each(|&value| T::checked(value).map(drop))?;
                self.bindings[index] = Binding::Varied(self.varied.len() as u32);
                let is_swept = matches!(setting, Setting::Swept(_));
                let (name, values, repeats) = (name.clone(), values.to_vec(), matches!(setting, Setting::Cycled(_)));
                self.varied.push(Varied { name, values, is_swept, repeats, period: u64::MAX, stride: 1 });
            }
        }
        Ok(())
    }

    pub(super) fn count_rows(&mut self, asked: Option<u64>) -> Result<()> {
        let mut is_random = self.draws.noises > 0;
        for (state, given) in self.model.equations().states.iter().zip(self.given_states()) {
            let name = &state.name;
            require!(
                given || state.start.is_some(),
                "the state `{name}` has no start",
                "add `start {name} = ...` to the model, or give starting values (--start)"
            );
            is_random |= !given && !matches!(state.start, Some(Start::Value(_)));
        }
        let start_rows = self.start.as_ref().map(|start| ("starting rows".into(), start.0.nrows()));
        let per_path = self.varied.iter().filter(|varied| !varied.is_swept && !varied.repeats);
        let lengths = start_rows
            .into_iter()
            .chain(per_path.map(|varied| (format!("values of `{}`", varied.name), varied.values.len())));
        let lengths: Vec<(String, usize)> = lengths.collect();
        let implied = lengths.iter().map(|length| length.1 as u64).max();
        let dealt = self.varied.iter().filter(|varied| varied.repeats).map(|varied| varied.values.len() as u64).max();
        let paths = asked.or(implied).unwrap_or(dealt.unwrap_or(1).max(if is_random { DEFAULT_PATHS } else { 1 }));
        require!(paths > 0, "a run needs at least one path", "ask for 1 path or more");
        for (what, length) in lengths {
            require!(
                length == 1 || length as u64 == self.part.as_ref().map_or(paths, |part| part.end - part.start),
                "there are {length} {what} for {paths} paths",
                "give one for each path, or one for all"
            );
        }
        self.varied.iter_mut().filter(|varied| !varied.is_swept).for_each(|varied| varied.period = paths);
        let mut rows = paths;
        for varied in self.varied.iter_mut().rev().filter(|varied| varied.is_swept) {
            varied.stride = rows;
            rows = rows.saturating_mul(varied.values.len() as u64);
        }
        require!(
            rows <= MAX_PATHS,
            "the run has more than the limit of {MAX_PATHS} paths",
            "ask for fewer paths or swept values"
        );
        (self.paths, self.groups) = (paths, rows / paths);
        Ok(())
    }
}

fn parameter_index(model: &Model, name: &str) -> Result<usize> {
    let known = model.parameter_names();
    known.iter().position(|&parameter| parameter == name).ok_or_else(|| {
        let help = if model.state_names().contains(&name) {
            format!(
                "`{name}` is a state; to vary its start, write `{name}0 = 1; start {name} = {name}0` and set `{name}0`"
            )
        } else {
            unknown_name_help(name, "parameters", &known)
        };
        Error::input(format!("the model has no parameter `{name}`"), help)
    })
}

pub(super) fn starting_columns<'a, T: Real>(
    start: &GivenStart<'a, T>,
    model: &Model,
) -> Result<(Matrix<'a, T>, Vec<usize>)> {
    let known = model.state_names();
    let mut unused: FxHashMap<&str, usize> = known.iter().copied().zip(0..).collect();
    let mut state = |name: &String| {
        unused.remove(name.as_str()).ok_or_else(|| match known.contains(&name.as_str()) {
            true => Error::input(format!("`{name}` is given two starts"), "remove one column"),
            false => {
                Error::input(format!("the model has no state `{name}`"), unknown_name_help(name, "states", &known))
            }
        })
    };
    let states: Vec<usize> = match &start.names {
        Some(names) => names.iter().map(&mut state).collect::<Result<_>>()?,
        None => (0..known.len()).collect(),
    };
    let ((rows, columns), needed) = (start.values.dim(), states.len());
    require!(rows > 0, "there are no starting rows", "give one for each path");
    require!(
        columns == needed,
        "the starting values have {columns} columns for {needed} states",
        "give one row for each path and one column for each state"
    );
    if let Some(((row, column), value)) = first_not_finite(start.values) {
        let message = format!("path {row} would start with {} = {value}", known[states[column]]);
        return Err(Error::input(message, "give finite starting values"));
    }
    Ok((start.values, states))
}
