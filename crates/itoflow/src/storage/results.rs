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

use super::contents::Contents;
use super::npy::{self, NPZ_FORMAT_VERSION};
use super::reading::extension;
use super::replacement::Replacement;
use crate::{Error, Precision, Progress, Real, Result, readable, require};

/// How many values are converted at a time.
const CHUNK: usize = 1 << 15;

/// An array on disk, which threads write to in any order.
pub(crate) struct Spool {
    file: Mutex<File>,
    header: Vec<u8>,
    /// What to call it in an error.
    destination: PathBuf,
}

impl Spool {
    fn new<T: Real>(mut file: File, shape: &[usize; 3], destination: &Path) -> io::Result<Self> {
        let header = npy::header::<T>(shape)?;
        let bytes = header.len() + shape.iter().product::<usize>() * size_of::<T>();
        // Only for speed, so a file system that cannot reserve the room may do without.
        let _ = fs4::FileExt::allocate(&file, bytes as u64);
        file.write_all(&header)?;
        Ok(Self { file: Mutex::new(file), header, destination: destination.into() })
    }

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

impl Format {
    fn of(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            "npy" => Ok(Self::Npy),
            "npz" => Ok(Self::Npz),
            "csv" => Ok(Self::Csv),
            _ => Err(Error::input(
                format!("the name {} does not say which format to write", path.display()),
                "end it in .npy, .npz or .csv",
            )),
        }
    }

    /// The most bytes on disk at any moment: a converted file stands beside its spools until it is whole.
    fn room_needed<T>(self, contents: &Contents) -> f64 {
        let lines = contents.times as f64 * contents.rows() as f64;
        let size = size_of::<T>() as f64;
        let values = lines * contents.quantities() as f64;
        match self {
            Self::Npy => lines * contents.state_names.len() as f64 * size,
            Self::Npz => 2.0 * values * size,
            // Text takes about this much for each number and line.
            Self::Csv => values * size + values * (2.0 * size + 2.0) + 10.0 * lines,
        }
    }
}

/// An output file from before the run until it is whole.
pub(crate) struct ResultFile {
    format: Format,
    replacement: Replacement,
    /// For the states and, except in a `.npy`, the observables.
    spools: Vec<Spool>,
}

impl ResultFile {
    /// Refuses a file that cannot be written or would not fit on the disk.
    pub fn create<T: Real>(path: &Path, contents: &Contents) -> Result<Self> {
        let name = path.display();
        let format = Format::of(path)?;
        let replacement = Replacement::new(path)?;
        let bytes = format.room_needed::<T>(contents);
        let free = fs4::available_space(replacement.folder()).unwrap_or(u64::MAX) as f64;
        let [needed, room] = [bytes, free].map(|size| readable(size * 1e-9, 3));
        require!(
            bytes <= free,
            "{name} needs about {needed} GB and the disk has {room} GB free",
            "save fewer times or paths"
        );

        let files = match format {
            Format::Npy => vec![replacement.file().try_clone()],
            Format::Npz | Format::Csv => (0..2).map(|_| tempfile::tempfile_in(replacement.folder())).collect(),
        };
        let spools = files.into_iter().zip(contents.shapes()).map(|(file, shape)| Spool::new::<T>(file?, &shape, path));
        let spools = spools.collect::<io::Result<_>>().map_err(Error::writing(path))?;
        Ok(Self { format, replacement, spools })
    }

    /// For the states and for the observables, if the format keeps them.
    pub fn spools(&self) -> [Option<&Spool>; 2] {
        [self.spools.first(), self.spools.get(1)]
    }

    /// Converts the spools if need be, and puts the file in place.
    pub fn finish<T: Real>(self, contents: &Contents, progress: &Progress) -> Result<()> {
        progress.begin((contents.times * contents.quantities()) as u64 * contents.rows());
        match self.format {
            Format::Npy => {}
            Format::Npz => self.write_npz::<T>(contents, progress)?,
            Format::Csv => self.write_csv::<T>(contents, progress)?,
        }
        progress.check()?;
        self.replacement.commit()
    }

    fn write_npz<T: Real>(&self, contents: &Contents, progress: &Progress) -> Result<()> {
        let failed = Error::writing(self.replacement.destination());
        let mut zip = zip::ZipWriter::new(self.replacement.file());
        for ((spool, shape), name) in self.spools.iter().zip(contents.shapes()).zip(["states", "observables"]) {
            npy::start_entry(&mut zip, name).and_then(|()| zip.write_all(&spool.header)).map_err(&failed)?;
            let length: usize = shape.iter().product();
            for start in (0..length).step_by(CHUNK) {
                let values = spool.read::<T>(start..length.min(start + CHUNK))?;
                zip.write_all(bytemuck::cast_slice(&values)).map_err(&failed)?;
                progress.advance(values.len() as u64)?;
            }
        }
        write_description(&mut zip, contents).map_err(&failed)?;
        zip.finish().map(drop).map_err(|error| failed(error.into()))
    }

    fn write_csv<T: Real>(&self, contents: &Contents, progress: &Progress) -> Result<()> {
        let failed = Error::writing(self.replacement.destination());
        let mut file = self.replacement.file();
        file.write_all(&csv_header(contents).map_err(&failed)?).map_err(&failed)?;
        let lines = contents.times * contents.rows() as usize;
        let per_chunk = CHUNK.div_ceil(contents.quantities());
        let per_round = per_chunk * 4 * rayon::current_num_threads();
        let mut texts: Vec<Vec<u8>> = Vec::new();
        // Each round is written while the next is formatted, so the last one has no lines of its own.
        for first in (0..lines + per_round).step_by(per_round) {
            let end = lines.min(first + per_round).max(first);
            let chunks = (first..end)
                .into_par_iter()
                .step_by(per_chunk)
                .map(|line| self.csv_lines::<T>(contents, line..end.min(line + per_chunk)));
            let (written, next) = rayon::join(
                || texts.iter().try_for_each(|text| file.write_all(text)),
                || chunks.collect::<Result<Vec<_>>>(),
            );
            written.map_err(&failed)?;
            texts = next?;
            progress.advance(((end - first) * contents.quantities()) as u64)?;
        }
        Ok(())
    }

    /// Numbers need no quoting. Each has the fewest digits that read back as the same float.
    fn csv_lines<T: Real>(&self, contents: &Contents, lines: Range<usize>) -> Result<Vec<u8>> {
        let widths = contents.shapes().map(|[_, _, width]| width);
        let mut arrays = Vec::new();
        for (spool, width) in self.spools.iter().zip(widths) {
            arrays.push(spool.read::<T>(lines.start * width..lines.end * width)?);
        }
        let mut text = Vec::with_capacity(lines.len() * 24 * (contents.quantities() + 1));
        let mut time = Vec::new();
        let mut floats = zmij::Buffer::new();
        let mut integers = itoa::Buffer::new();
        let rows = contents.rows();
        let mut save = lines.start / rows as usize;
        let mut row = lines.start as u64 % rows;
        for offset in 0..lines.len() {
            if row == 0 || offset == 0 {
                time.clear();
                time.extend_from_slice(floats.format((contents.time)(save)).as_bytes());
            }
            text.extend_from_slice(&time);
            push_cell(&mut text, integers.format(if contents.groups == 1 { row } else { row % contents.paths }));
            for parameter in &contents.parameters {
                push_cell(&mut text, floats.format((parameter.value)(row)));
            }
            for (values, width) in arrays.iter().zip(widths) {
                for value in &values[offset * width..][..width] {
                    let number = match T::PRECISION {
                        Precision::F32 => floats.format(value.widen() as f32),
                        Precision::F64 => floats.format(value.widen()),
                    };
                    push_cell(&mut text, number);
                }
            }
            text.push(b'\n');
            row += 1;
            if row == rows {
                row = 0;
                save += 1;
            }
        }
        Ok(text)
    }
}

/// The entries of a `.npz` that say what its two large arrays hold.
fn write_description(zip: &mut zip::ZipWriter<impl Write + Seek>, contents: &Contents) -> io::Result<()> {
    npy::start_entry(zip, "format_version")?;
    npy::write_integer(zip, NPZ_FORMAT_VERSION)?;
    npy::start_entry(zip, "times")?;
    npy::write_floats(zip, contents.times, (0..contents.times).map(&contents.time))?;
    npy::start_entry(zip, "state_names")?;
    npy::write_names(zip, &contents.state_names)?;
    npy::start_entry(zip, "observable_names")?;
    npy::write_names(zip, &contents.observable_names)?;
    for parameter in &contents.parameters {
        npy::start_entry(zip, &format!("param_{}", parameter.name))?;
        npy::write_floats(zip, contents.rows() as usize, (0..contents.rows()).map(&parameter.value))?;
    }
    Ok(())
}

#[inline]
fn push_cell(text: &mut Vec<u8>, number: &str) {
    text.push(b',');
    text.extend_from_slice(number.as_bytes());
}

fn csv_header(contents: &Contents) -> io::Result<Vec<u8>> {
    let mut names: Vec<&str> = contents.parameters.iter().map(|parameter| parameter.name).collect();
    names.extend(&contents.state_names);
    names.extend(&contents.observable_names);
    let path = if names.contains(&"path") { "path number" } else { "path" };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["t", path].into_iter().chain(names))?;
    writer.into_inner().map_err(|error| error.into_error())
}
