//! The fast way through delimited text that holds nothing but finite numbers and separators, on all cores.

use rayon::prelude::*;

use crate::Result;
use crate::base::memory::zeroed;

/// About how many bytes a thread takes at a time.
const PIECE: usize = 1 << 20;

/// The values row by row, or `None` if the text is not that plain.
pub(super) fn read(text: &str, separator: u8, width: usize) -> Result<Option<Vec<f64>>> {
    let pieces = whole_lines(text.trim_end().as_bytes());
    let lines_in = |piece: &[u8]| 1 + memchr::memchr_iter(b'\n', &piece[..piece.len() - 1]).count();
    let lengths: Vec<usize> = pieces.par_iter().map(|piece| lines_in(piece).saturating_mul(width)).collect();
    let length = lengths.iter().fold(0usize, |sum, &length| sum.saturating_add(length));
    if length > text.len() {
        return Ok(None);
    }
    let mut values = zeroed(length, "the table", "give a smaller one")?;
    let mut room = &mut values[..];
    let rooms: Vec<&mut [f64]> = lengths.iter().filter_map(|&length| room.split_off_mut(..length)).collect();
    let read = pieces.into_par_iter().zip(rooms).try_for_each(|(piece, room)| fill(room, piece, separator, width));
    Ok(read.map(|()| values))
}

/// Cuts the text into pieces that end where lines do.
fn whole_lines(mut text: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let line_end = text.iter().skip(PIECE).position(|&byte| byte == b'\n');
        let length = line_end.map_or(text.len(), |at| PIECE + at + 1);
        pieces.extend(text.split_off(..length));
    }
    pieces
}

fn fill(values: &mut [f64], mut text: &[u8], separator: u8, width: usize) -> Option<()> {
    for row in values.chunks_mut(width) {
        for (column, cell) in (1..).zip(row) {
            let (value, length) = fast_float2::parse_partial::<f64, _>(text).ok()?;
            if !value.is_finite() {
                return None;
            }
            let ends_row = column == width;
            text = match &text[length..] {
                [next, b' ', rest @ ..] | [next, rest @ ..] if !ends_row && *next == separator => rest,
                [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | rest @ [] if ends_row => rest,
                _ => return None,
            };
            *cell = value;
        }
    }
    Some(())
}
