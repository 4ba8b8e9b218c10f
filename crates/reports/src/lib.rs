//! Results as people and programs read them: [`text`] tables, [`json`], a [`figure`] or an HTML [`page`].
//! The command and the Python package share all of it.

pub mod audit;
pub mod budgets;
mod document;
pub mod figure;
pub mod json;
mod layout;
pub mod page;
pub mod text;
