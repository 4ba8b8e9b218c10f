//! Results as people and programs read them: [`text`] tables, [`json`], a [`figure`] or an HTML [`page`].
//! The command and the Python package share all of it.

pub mod audit;
pub mod budgets;
pub mod figure;
pub mod json;
pub mod page;
pub mod text;
