//! NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use ndarray::{Array2, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::reading::unreadable;
use crate::base::memory::zeroed;
use crate::base::numbers::first_not_finite;
use crate::require;
use crate::{Error, Real, Result};

/// The `format_version` entry of a `.npz` result.
pub const NPZ_FORMAT_VERSION: i64 = 1;

fn damaged(error: io::Error) -> Error {
    Error::input(format!("this is not a whole .npy file ({error})"), "write it again with numpy.save")
}

/// Reads a 2-D array of truth values or numbers. A 1-D array is one column, and a leading axis of 1 is dropped.
pub(super) fn read(path: &Path) -> Result<Array2<f64>> {
    let file = File::open(path).map_err(unreadable(path))?;
    let bytes = file.metadata().map_err(unreadable(path))?.len();
    let mut reader = BufReader::new(file);
    check_header(reader.fill_buf().map_err(unreadable(path))?)?;
    let header = NpyHeader::from_reader(&mut reader).map_err(damaged)?;
    let shape = header.shape().to_vec();
    let (rows, columns) = match shape[..] {
        [rows] => (rows, 1),
        [rows, columns] | [1, rows, columns] => (rows, columns),
        _ => {
            return Err(Error::input(
                format!("the array has shape {shape:?}"),
                "save a 2-D array; for a result's last time, that is `states[-1]`",
            ));
        }
    };
    require!(rows > 0 && columns > 0, "the array is empty", "save at least one row");
    require!(
        rows.saturating_mul(columns) <= bytes,
        "the file is too short for its shape {shape:?}",
        "write it again with numpy.save"
    );
    let shape = (rows as usize, columns as usize).set_f(header.order() == Order::Fortran);
    let values = read_widened(&mut reader, &header.dtype(), (rows * columns) as usize)?;
    let values = Array2::from_shape_vec(shape, values).map_err(|error| damaged(io::Error::other(error)))?;
    if let Some(((row, column), value)) = first_not_finite(values.view()) {
        return Err(Error::input(
            format!("element [{row}, {column}] is {value}"),
            "remove that row, or fill in the value",
        ));
    }
    Ok(values)
}

/// The header's parser takes twice as long for each nested bracket, and a plain array's has only two.
fn check_header(start: &[u8]) -> Result<()> {
    let (length, rest) = match *start.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]) as usize, rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => return Ok(()),
    };
    let brackets = rest.iter().take(length).filter(|byte| b"([{".contains(byte)).count();
    require!(
        length <= 4096 && brackets <= 6,
        "the file's header does not describe a plain array",
        "save a 2-D array of numbers with numpy.save"
    );
    Ok(())
}

/// Reads so many numbers of any type as `f64`.
fn read_widened(reader: &mut impl Read, dtype: &DType, count: usize) -> Result<Vec<f64>> {
    let unsupported = || Error::input(format!("the array holds {}", dtype.descr()), "convert it with `.astype(float)`");
    let DType::Plain(kind) = dtype else { return Err(unsupported()) };
    let source = Source { reader, count, order: kind.endianness() };
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => source.read(|value: f64| value),
        (TypeChar::Float, 4) => source.read::<f32>(f64::from),
        (TypeChar::Float, 2) => source.read(widen_half),
        (TypeChar::Int, 8) => source.read(|value: i64| value as f64),
        (TypeChar::Int, 4) => source.read::<i32>(f64::from),
        (TypeChar::Int, 2) => source.read::<i16>(f64::from),
        (TypeChar::Int, 1) => source.read::<i8>(f64::from),
        (TypeChar::Uint, 8) => source.read(|value: u64| value as f64),
        (TypeChar::Uint, 4) => source.read::<u32>(f64::from),
        (TypeChar::Uint, 2) => source.read::<u16>(f64::from),
        (TypeChar::Uint | TypeChar::Bool, 1) => source.read::<u8>(f64::from),
        _ => Err(unsupported()),
    }
}

/// The exact value of a `float16`, which has a sign, 5 bits of exponent and 10 of fraction.
fn widen_half(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff);
    let size = match i32::from(bits >> 10 & 0x1f) {
        0 => libm::ldexp(fraction, -24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => libm::ldexp(1024.0 + fraction, exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

/// The bytes of an array's values.
struct Source<R> {
    reader: R,
    count: usize,
    order: Endianness,
}

impl<R: Read> Source<R> {
    fn read<V: bytemuck::Pod>(mut self, widen: impl Fn(V) -> f64) -> Result<Vec<f64>> {
        let mut values = zeroed::<V>(self.count, "the array", "give a smaller one")?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.reader.read_exact(bytes).map_err(damaged)?;
        if self.order != Endianness::of_machine() {
            bytes.chunks_mut(size_of::<V>()).for_each(<[u8]>::reverse);
        }
        Ok(values.into_iter().map(widen).collect())
    }
}

/// The type with this code, in the machine's byte order.
fn plain(code: &str) -> io::Result<DType> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    format!("{order}{code}").parse().map(DType::Plain).map_err(io::Error::other)
}

/// The bytes that come before the values of an array of floats.
pub(super) fn header<T: Real>(shape: &[usize]) -> io::Result<Vec<u8>> {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    let options = WriteOptions::new_header_only().dtype(plain(&format!("f{}", size_of::<T>()))?).shape(&shape);
    options.writer(Vec::new()).write_header_only()
}

pub(super) fn write_floats(out: &mut impl Write, count: usize, values: impl Iterator<Item = f64>) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    out.write_all(&header::<f64>(&[count])?)?;
    values.into_iter().try_for_each(|value| out.write_all(&value.to_ne_bytes()))?;
    out.flush()
}

pub(super) fn write_integer(out: &mut impl Write, value: i64) -> io::Result<()> {
    let mut writer = WriteOptions::new().default_dtype().shape(&[]).writer(out).begin_nd()?;
    writer.push(&value)?;
    writer.finish()
}

/// Writes fixed-width Unicode strings, which NumPy loads without unpickling.
pub(super) fn write_names(out: &mut impl Write, names: &[&str]) -> io::Result<()> {
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(1);
    let mut writer = WriteOptions::<str>::new()
        .dtype(plain(&format!("U{width}"))?)
        .shape(&[names.len() as u64])
        .writer(out)
        .begin_nd()?;
    names.iter().try_for_each(|name| writer.push(name))?;
    writer.finish()
}

/// Starts the array of this name in a `.npz`.
pub(super) fn start_entry(zip: &mut zip::ZipWriter<impl Write + io::Seek>, name: &str) -> io::Result<()> {
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file(format!("{name}.npy"), options.large_file(true)).map_err(io::Error::from)
}

/// A `.npz` file of these arrays and its `format_version`.
pub fn npz_bytes(arrays: &[(String, ndarray::ArrayD<f64>)]) -> io::Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    start_entry(&mut zip, "format_version")?;
    write_integer(&mut zip, NPZ_FORMAT_VERSION)?;
    for (name, array) in arrays {
        start_entry(&mut zip, name)?;
        zip.write_all(&header::<f64>(array.shape())?)?;
        zip.write_all(bytemuck::cast_slice(&array.iter().copied().collect::<Vec<_>>()))?;
    }
    Ok(zip.finish()?.into_inner())
}
