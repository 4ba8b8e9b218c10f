//! NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use ndarray::{Array2, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::{first_not_finite, unreadable};
use crate::memory::zeroed;
use crate::require;
use crate::{Error, Real, Result};

/// Reads a 2-D array of any integer or float type. A 1-D array is one column, and a leading axis of length 1 is dropped.
pub(super) fn read(path: &Path) -> Result<Array2<f64>> {
    let damaged = |error: io::Error| {
        Error::input(format!("this is not a whole .npy file ({error})"), "write it again with numpy.save")
    };
    let file = File::open(path).map_err(unreadable(path))?;
    let bytes = file.metadata().map_err(unreadable(path))?.len();
    let mut reader = BufReader::new(file);
    check_header(reader.fill_buf().map_err(unreadable(path))?)?;
    let file = NpyHeader::from_reader(&mut reader).map_err(damaged)?;
    let shape = file.shape().to_vec();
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
    let shape = (rows as usize, columns as usize).set_f(file.order() == Order::Fortran);
    let kind = match file.dtype() {
        DType::Plain(kind) => Some((kind.type_char(), kind.size_field(), kind.endianness())),
        _ => None,
    };
    macro_rules! widened {
        ($($character:ident $size:literal $number:ty),*) => {
            match kind {
                $(Some((TypeChar::$character, $size, order)) => {
                    let mut values = zeroed::<$number>((rows * columns) as usize, "the array", "give a smaller one")?;
                    read_numbers(&mut reader, &mut values, order).map_err(damaged)?;
                    values.into_iter().map(|value| value as f64).collect()
                })*
                _ => return Err(Error::input(format!("the array holds {}", file.dtype().descr()), "convert it with `.astype(float)`")),
            }
        };
    }
    let values: Vec<f64> = widened!(Float 8 f64, Float 4 f32, Int 8 i64, Int 4 i32, Int 2 i16, Int 1 i8, Uint 8 u64, Uint 4 u32, Uint 2 u16, Uint 1 u8);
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

fn read_numbers<V: bytemuck::Pod>(reader: &mut impl Read, values: &mut [V], order: Endianness) -> io::Result<()> {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
    reader.read_exact(bytes)?;
    if order != Endianness::of_machine() {
        bytes.chunks_mut(size_of::<V>()).for_each(<[u8]>::reverse);
    }
    Ok(())
}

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
    write_integer(&mut zip, super::NPZ_FORMAT_VERSION)?;
    for (name, array) in arrays {
        start_entry(&mut zip, name)?;
        zip.write_all(&header::<f64>(array.shape())?)?;
        zip.write_all(bytemuck::cast_slice(&array.iter().copied().collect::<Vec<_>>()))?;
    }
    Ok(zip.finish()?.into_inner())
}
