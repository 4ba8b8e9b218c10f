//! Where each parameter's value comes from: the model, the caller, or a list that differs from row to row.

use itoflow_graph::unknown_name_help;

use super::model::Model;
use crate::{Error, Real, Result, require};

/// What the caller said of a parameter.
#[derive(Clone)]
pub(crate) struct Setting {
    pub name: String,
    pub values: SettingValues,
}

#[derive(Clone)]
pub(crate) enum SettingValues {
    One(f64),
    Many(Variation, Vec<f64>),
}

/// How a list of values is shared among the rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variation {
    /// One for each path.
    PerPath,
    /// Dealt out to the paths in turn, over and over.
    Cycled,
    /// One for each group.
    Swept,
}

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
    pub variation: Variation,
    /// After so many rows the values start over.
    period: u64,
    /// How many rows in turn share a value.
    stride: u64,
}

impl Varied {
    /// The value for a row of the whole run.
    #[inline]
    pub fn at(&self, row: u64) -> f64 {
        self.values[(row % self.period / self.stride % self.values.len() as u64) as usize]
    }
}

pub(crate) struct Parameters {
    /// One for each of the model's parameters.
    pub bindings: Vec<Binding>,
    /// Likewise. Only a fixed parameter's is read.
    pub values: Vec<f64>,
    pub varied: Vec<Varied>,
}

impl Parameters {
    pub(super) fn bind<T: Real>(model: &Model, settings: &[Setting]) -> Result<Self> {
        let equations = model.equations();
        let mut bound = Self { bindings: Vec::new(), values: Vec::new(), varied: Vec::new() };
        for parameter in &equations.parameters {
            let constant = equations.graph.as_constant(parameter.default);
            bound.bindings.push(if constant.is_some() { Binding::Fixed } else { Binding::Derived });
            bound.values.push(constant.unwrap_or_default());
        }
        for (position, setting) in settings.iter().enumerate() {
            let name = &setting.name;
            let index = position_of(model, name)?;
            require!(
                settings[..position].iter().all(|earlier| earlier.name != *name),
                "`{name}` is set twice",
                "set or sweep it once"
            );
            bound.set::<T>(index, setting)?;
        }
        Ok(bound)
    }

    fn set<T: Real>(&mut self, index: usize, Setting { name, values }: &Setting) -> Result<()> {
        let check = |value: f64| {
            require!(value.is_finite(), "`{name}` is set to {value}", "give a finite number");
            Ok(())
        };
        match values {
            &SettingValues::One(value) => {
                check(value)?;
                self.bindings[index] = Binding::Fixed;
                self.values[index] = value;
            }
            SettingValues::Many(variation, values) => {
                require!(!values.is_empty(), "`{name}` is given no values", "give at least one");
                for &value in values {
                    check(value)?;
                    T::checked(value)?;
                }
                self.bindings[index] = Binding::Varied(self.varied.len() as u32);
                self.varied.push(Varied {
                    name: name.clone(),
                    values: values.clone(),
                    variation: *variation,
                    period: u64::MAX,
                    stride: 1,
                });
            }
        }
        Ok(())
    }

    /// Lays the lists over groups of so many paths. The last sweep varies fastest.
    pub(super) fn deal_out(&mut self, paths: u64) {
        let mut stride = paths;
        for varied in self.varied.iter_mut().rev() {
            if varied.variation == Variation::Swept {
                varied.stride = stride;
                stride *= varied.values.len() as u64;
            } else {
                varied.period = paths;
            }
        }
    }

    pub fn of_kind(&self, variation: Variation) -> impl Iterator<Item = &Varied> {
        self.varied.iter().filter(move |varied| varied.variation == variation)
    }

    /// The name and the value of each parameter that all paths share and that no other defines.
    pub fn fixed(&self, model: &Model) -> Vec<(String, f64)> {
        let names = model.parameter_names();
        let fixed = (0..names.len()).filter(|&index| self.bindings[index] == Binding::Fixed);
        fixed.map(|index| (names[index].into(), self.values[index])).collect()
    }
}

fn position_of(model: &Model, name: &str) -> Result<usize> {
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
