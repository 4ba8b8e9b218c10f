//! The values of flags that are more than one number.

use std::path::Path;

use clap::ValueEnum;
use itoflow::files::{parse_count, parse_list, parse_number};
use itoflow::limits::MAX_SUMMARIES;
use itoflow::{Error, Grid, Result, require};
use itoflow_reports::figure::Span;

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    #[value(alias = "float64")]
    F64,
    #[value(alias = "float32")]
    F32,
}

/// `NAME=...`, which gives a parameter one value or several.
#[derive(Clone)]
pub struct Assignment<V> {
    pub name: String,
    pub value: V,
}

/// A list of times, or the file that holds them.
pub fn read_grid(argument: &str) -> Result<Grid> {
    match parse_list(argument) {
        Err(_) if Path::new(argument).exists() || !argument.contains(',') => Grid::read(argument),
        list => Grid::from_points(list?),
    }
}

/// `LO:HI`.
pub fn parse_range(text: &str) -> Result<Span> {
    match text.split(':').map(parse_number).collect::<Result<Vec<_>>>()?[..] {
        [low, high] if low < high && (high - low).is_normal() => Ok((low, high)),
        _ => Err(Error::input("a range is a low end and a high end", "write -15:15")),
    }
}

fn parse_assignment<V>(text: &str, example: &str, parse: impl Fn(&str) -> Result<V>) -> Result<Assignment<V>> {
    let Some((name, value)) = text.split_once('=') else {
        return Err(Error::input("expected a name, `=` and a value", format!("write {example}")));
    };
    Ok(Assignment { name: name.trim().into(), value: parse(value)? })
}

/// `NAME=VALUE`.
pub fn parse_setting(text: &str) -> Result<Assignment<f64>> {
    parse_assignment(text, "theta=0.5", parse_number)
}

/// `NAME=A,B,C` or `NAME=LO:HI:N`.
pub fn parse_sweep(text: &str) -> Result<Assignment<Vec<f64>>> {
    const EXAMPLE: &str = "theta=0.5,1,2, or theta=0:1:11 for 11 values from 0 to 1";
    parse_assignment(text, EXAMPLE, |values| match values.split(':').collect::<Vec<_>>()[..] {
        [list] => parse_list(list),
        [low, high, count] => {
            let low = parse_number(low)?;
            let high = parse_number(high)?;
            let count = parse_count(count)?;
            require!(
                (1..=MAX_SUMMARIES).contains(&count),
                "a range has from 1 to {MAX_SUMMARIES} values",
                "write {EXAMPLE}"
            );
            Ok(evenly_spaced(low, high, count))
        }
        _ => Err(Error::input("a range has three parts", format!("write {EXAMPLE}"))),
    })
}

/// Both ends are exact.
fn evenly_spaced(low: f64, high: f64, count: u64) -> Vec<f64> {
    let value = |k: u64| match k {
        0 => low,
        _ if k == count - 1 => high,
        _ => low + (high - low) * k as f64 / (count - 1) as f64,
    };
    (0..count).map(value).collect()
}
