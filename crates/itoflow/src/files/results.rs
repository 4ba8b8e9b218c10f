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
const CHUNK: usize = 1 << 16;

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
        // A converted file stands beside its spools for a moment.
        let gigabytes = values * size_of::<T>() as f64 * if format == Format::Npy { 1e-9 } else { 2e-9 };
        let free = fs4::available_space(replacement.folder()).unwrap_or(u64::MAX) as f64 * 1e-9;
        let [needed, room] = [gigabytes, free].map(|size| crate::readable(size, 3));
        require!(
            gigabytes <= free,
            "{name} needs at least {needed} GB and the disk has {room} GB free",
            "save fewer times or paths"
        );
        let spool = |shape: &[usize; 3]| {
            let mut file = if format == Format::Npy {
                replacement.file().try_clone()?
            } else {
                tempfile::tempfile_in(replacement.folder())?
            };
            let header = npy::header::<T>(shape)?;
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
        let per_round = per_chunk * 2 * rayon::current_num_threads();
        for first in (0..lines).step_by(per_round) {
            let end = lines.min(first + per_round);
            let chunks = (first..end)
                .into_par_iter()
                .step_by(per_chunk)
                .map(|line| self.csv_lines(plan, line..end.min(line + per_chunk)));
            for text in chunks.collect::<Result<Vec<_>>>()? {
                file.write_all(text.as_bytes()).map_err(&failed)?;
            }
            plan.progress().advance(((end - first) * plan.quantities()) as u64)?;
        }
        Ok(())
    }

    /// Numbers need no quoting. Each has the fewest digits that read back as the same float.
    fn csv_lines<T: Real>(&self, plan: &Plan<T>, lines: Range<usize>) -> Result<String> {
        let parts = self
            .spools
            .iter()
            .zip(plan.shapes())
            .map(|(spool, [_, _, width])| Ok((spool.read::<T>(lines.start * width..lines.end * width)?, width)));
        let parts: Vec<(Vec<T>, usize)> = parts.collect::<Result<_>>()?;
        let (mut text, mut time) = (String::with_capacity(lines.len() * 24 * (plan.quantities() + 1)), String::new());
        let (mut floats, mut integers) = (zmij::Buffer::new(), itoa::Buffer::new());
        for (offset, line) in lines.enumerate() {
            let (save, row) = (line / plan.rows() as usize, line as u64 % plan.rows());
            if row == 0 || offset == 0 {
                time.clear();
                time.push_str(floats.format(plan.saves.time(save, &plan.grid)));
            }
            text.extend([time.as_str(), ",", integers.format(row % plan.paths)]);
            for varied in &plan.varied {
                text.extend([",", floats.format(varied.at(row))]);
            }
            for value in
                parts.iter().flat_map(|(values, width)| &values[offset * width..][..*width]).map(|value| value.widen())
            {
                text.extend([
                    ",",
                    if T::PRECISION == Precision::F32 { floats.format(value as f32) } else { floats.format(value) },
                ]);
            }
            text.push('\n');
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
