//! Streams a run's saved values to `.npy`, `.npz` or CSV.
//!
//! Blocks finish in any order, so they write to their own places in a [`Spool`], which is a `.npy` file. The other
//! two formats must be written from first byte to last, and are converted from spools afterwards.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Replacement, extension, npy};
use crate::plan::Plan;
use crate::require;
use crate::{Error, Precision, Real, Result};

/// The `format_version` entry of a `.npz` result.
pub const NPZ_FORMAT_VERSION: i64 = 1;

/// How many values are converted at a time.
const CHUNK: usize = 1 << 15;

pub(crate) struct Spool {
    file: Mutex<File>,
    header: Vec<u8>,
    /// What to call it in an error.
    destination: PathBuf,
}

impl Spool {
    fn at<R>(&self, byte: u64, access: impl FnOnce(&mut File) -> io::Result<R>) -> Result<R> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(byte)).and_then(|_| access(&mut file)).map_err(Error::writing(&self.destination))
    }

    fn byte_of<T>(&self, position: u64) -> u64 {
        self.header.len() as u64 + position * size_of::<T>() as u64
    }

    /// Writes values from this position in the array on.
    pub fn write<T: Real>(&self, position: u64, values: &[T]) -> Result<()> {
        if values.is_empty() {
            Ok(())
        } else {
            self.at(self.byte_of::<T>(position), |file| file.write_all(bytemuck::cast_slice(values)))
        }
    }

    fn read<T: Real>(&self, positions: Range<usize>) -> Result<Vec<T>> {
        let mut values = vec![T::zero(); positions.len()];
        self.at(self.byte_of::<T>(positions.start as u64), |file| {
            file.read_exact(bytemuck::cast_slice_mut(&mut values))
        })?;
        Ok(values)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Npz,
    Csv,
}

pub(crate) struct ResultFile {
    format: Format,
    replacement: Replacement,
    /// For the states and, except in a `.npy`, the observables.
    spools: Vec<Spool>,
}

impl ResultFile {
    pub fn create<T: Real>(path: &Path, plan: &Plan<T>) -> Result<Self> {
        let name = path.display();
        let format = match extension(path).as_str() {
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "csv" => Format::Csv,
            _ => {
                return Err(Error::input(
                    format!("the name {name} does not say which format to write"),
                    "end it in .npy, .npz or .csv",
                ));
            }
        };
        let replacement = Replacement::new(path)?;
        let shapes = &plan.shapes()[..if format == Format::Npy { 1 } else { 2 }];
        let values: f64 = shapes.iter().map(|shape| shape.iter().map(|&size| size as f64).product::<f64>()).sum();
        let lines = plan.saves.len() as f64 * plan.rows() as f64;
        // A converted file stands beside its spools for a moment. Text takes about this much for each number and line.
        let converted = match format {
            Format::Npy => 0.0,
            Format::Npz => values * size_of::<T>() as f64,
            Format::Csv => values * (2 * size_of::<T>() + 2) as f64 + 10.0 * lines,
        };
        let gigabytes = 1e-9 * (values * size_of::<T>() as f64 + converted);
        let free = fs4::available_space(replacement.folder()).unwrap_or(u64::MAX) as f64 * 1e-9;
        let [needed, room] = [gigabytes, free].map(|size| crate::readable(size, 3));
        require!(
            gigabytes <= free,
            "{name} needs about {needed} GB and the disk has {room} GB free",
            "save fewer times or paths"
        );
        let spool = |shape: &[usize; 3]| {
            let mut file = if format == Format::Npy {
                replacement.file().try_clone()?
            } else {
                tempfile::tempfile_in(replacement.folder())?
            };
            let header = npy::header::<T>(shape)?;
            // Only for speed, so a file system that cannot reserve the room may do without.
            let _ =
                fs4::FileExt::allocate(&file, (header.len() + shape.iter().product::<usize>() * size_of::<T>()) as u64);
            file.write_all(&header)?;
            Ok(Spool { file: Mutex::new(file), header, destination: path.into() })
        };
        let spools = shapes.iter().map(spool).collect::<io::Result<_>>().map_err(Error::writing(path))?;
        Ok(Self { format, replacement, spools })
    }

    pub fn spools(&self) -> [Option<&Spool>; 2] {
        [self.spools.first(), self.spools.get(1)]
    }

    pub fn finish<T: Real>(self, plan: &Plan<T>) -> Result<()> {
        plan.progress().begin((plan.saves.len() * plan.quantities()) as u64 * plan.rows());
        match self.format {
            Format::Npy => {}
            Format::Npz => self.write_npz(plan)?,
            Format::Csv => self.write_csv(plan)?,
        }
        plan.progress().check()?;
        self.replacement.commit()
    }

    fn write_npz<T: Real>(&self, plan: &Plan<T>) -> Result<()> {
        let failed = Error::writing(self.replacement.destination());
        let mut zip = zip::ZipWriter::new(self.replacement.file());
        for ((spool, shape), name) in self.spools.iter().zip(plan.shapes()).zip(["states", "observables"]) {
            npy::start_entry(&mut zip, name).and_then(|()| zip.write_all(&spool.header)).map_err(&failed)?;
            let length: usize = shape.iter().product();
            for start in (0..length).step_by(CHUNK) {
                let values = spool.read::<T>(start..length.min(start + CHUNK))?;
                zip.write_all(bytemuck::cast_slice(&values)).map_err(&failed)?;
                plan.progress().advance(values.len() as u64)?;
            }
        }
        let describe = || {
            npy::start_entry(&mut zip, "format_version")?;
            npy::write_integer(&mut zip, NPZ_FORMAT_VERSION)?;
            npy::start_entry(&mut zip, "times")?;
            npy::write_floats(&mut zip, plan.saves.len(), plan.save_times())?;
            for (name, names) in
                [("state_names", plan.model.state_names()), ("observable_names", plan.model.observable_names())]
            {
                npy::start_entry(&mut zip, name)?;
                npy::write_names(&mut zip, &names)?;
            }
            for varied in &plan.varied {
                npy::start_entry(&mut zip, &format!("param_{}", varied.name))?;
                npy::write_floats(&mut zip, plan.rows() as usize, (0..plan.rows()).map(|row| varied.at(row)))?;
            }
            zip.finish().map(drop).map_err(io::Error::from)
        };
        describe().map_err(&failed)
    }

    fn write_csv<T: Real>(&self, plan: &Plan<T>) -> Result<()> {
        let failed = Error::writing(self.replacement.destination());
        let mut file = self.replacement.file();
        file.write_all(&csv_header(plan).map_err(&failed)?).map_err(&failed)?;
        let (lines, per_chunk) = (plan.saves.len() * plan.rows() as usize, CHUNK.div_ceil(plan.quantities()));
        let per_round = per_chunk * 4 * rayon::current_num_threads();
        let mut texts: Vec<Vec<u8>> = Vec::new();
        // Each round is written while the next is formatted, so the last one has no lines of its own.
        for first in (0..lines + per_round).step_by(per_round) {
            let end = lines.min(first + per_round).max(first);
            let chunks = (first..end)
                .into_par_iter()
                .step_by(per_chunk)
                .map(|line| self.csv_lines(plan, line..end.min(line + per_chunk)));
            let (written, next) = rayon::join(
                || texts.iter().try_for_each(|text| file.write_all(text)),
                || chunks.collect::<Result<Vec<_>>>(),
            );
            written.map_err(&failed)?;
            texts = next?;
            plan.progress().advance(((end - first) * plan.quantities()) as u64)?;
        }
        Ok(())
    }

    /// Numbers need no quoting. Each has the fewest digits that read back as the same float.
    fn csv_lines<T: Real>(&self, plan: &Plan<T>, lines: Range<usize>) -> Result<Vec<u8>> {
        let parts = self
            .spools
            .iter()
            .zip(plan.shapes())
            .map(|(spool, [_, _, width])| Ok((spool.read::<T>(lines.start * width..lines.end * width)?, width)));
        let parts: Vec<(Vec<T>, usize)> = parts.collect::<Result<_>>()?;
        let (mut text, mut time) = (Vec::with_capacity(lines.len() * 24 * (plan.quantities() + 1)), Vec::new());
        let (mut floats, mut integers) = (zmij::Buffer::new(), itoa::Buffer::new());
        let cell = |text: &mut Vec<u8>, number: &str| {
            text.push(b',');
            text.extend_from_slice(number.as_bytes());
        };
        let (mut save, mut row) = (lines.start / plan.rows() as usize, lines.start as u64 % plan.rows());
        for offset in 0..lines.len() {
            if row == 0 || offset == 0 {
                time.clear();
                time.extend_from_slice(floats.format(plan.saves.time(save, &plan.grid)).as_bytes());
            }
            text.extend_from_slice(&time);
            cell(&mut text, integers.format(if plan.groups == 1 { row } else { row % plan.paths }));
            plan.varied.iter().for_each(|varied| cell(&mut text, floats.format(varied.at(row))));
            for (values, width) in &parts {
                for value in values[offset * width..][..*width].iter().map(|value| value.widen()) {
                    cell(
                        &mut text,
                        if T::PRECISION == Precision::F32 { floats.format(value as f32) } else { floats.format(value) },
                    );
                }
            }
            text.push(b'\n');
            (save, row) = if row + 1 == plan.rows() { (save + 1, 0) } else { (save, row + 1) };
        }
        Ok(text)
    }
}

fn csv_header<T: Real>(plan: &Plan<T>) -> io::Result<Vec<u8>> {
    let varied = plan.varied.iter().map(|varied| varied.name.as_str());
    let names: Vec<&str> = varied.chain(plan.model.state_names()).chain(plan.model.observable_names()).collect();
    let path = if names.contains(&"path") { "path number" } else { "path" };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["t", path].into_iter().chain(names))?;
    writer.into_inner().map_err(|error| error.into_error())
}
