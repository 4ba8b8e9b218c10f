//! A page's blocks on the terminal.

use std::io::{self, Write};

use crate::document::Block;

const WIDTH: usize = 110;

/// Writes a document as text. Images are left out.
pub fn write_blocks(out: &mut impl Write, blocks: &[Block]) -> io::Result<()> {
    let mut follows_table = false;
    for block in blocks {
        let gap = if follows_table { "\n" } else { "" };
        match block {
            Block::Heading(text) => writeln!(out, "\n{}", text.to_uppercase())?,
            Block::Text(text) | Block::Verdict(text) => writeln!(out, "{gap}{}", textwrap::fill(text, WIDTH))?,
            Block::Command(text) => writeln!(out, "{gap}{text}")?,
            Block::Table(table) => write!(out, "\n{table}")?,
            Block::Image { .. } | Block::Gallery(_) => continue,
        }
        follows_table = matches!(block, Block::Table(_));
    }
    Ok(())
}
