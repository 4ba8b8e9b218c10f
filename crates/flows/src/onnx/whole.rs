//! Tells whether an ONNX file was cut short.
//!
//! A protobuf has no end mark, and rten takes the end of the file for the end of whatever message it is in. It also does
//! without the operator sets, which writers put after the graph, and then has to guess what each operator means.

use std::fs::File;

use rten_onnx::onnx::OperatorSetIdProto;
use rten_onnx::protobuf::{DecodeMessage, ProtobufError, ReadValue, ValueReader};

/// The number of the field `opset_import` of `ModelProto`.
const OPERATOR_SET: u64 = 8;
/// Protobuf's wire types. `ModelProto` has no others.
const INTEGER: u64 = 0;
const SIZED: u64 = 2;

/// Whether each of the model's fields ends within the file's `length`, and one gives the standard operators' version.
pub(super) fn is_whole(file: File, length: u64) -> Result<bool, ProtobufError> {
    let mut reader = ValueReader::from_file(file);
    let mut has_version = false;
    while reader.position() < length {
        let tag = reader.read_varint()?;
        let value = reader.read_varint()?;
        let remaining = length.saturating_sub(reader.position());
        match (tag >> 3, tag & 7) {
            (_, INTEGER) => {}
            (OPERATOR_SET, SIZED) if value <= remaining => {
                let set = OperatorSetIdProto::decode(ValueReader::from_buf(reader.read_bytes(value as usize)?))?;
                has_version |= matches!(set.domain.as_deref(), None | Some("" | "ai.onnx"));
            }
            (_, SIZED) if value <= remaining => reader.skip(value as usize)?,
            _ => return Ok(false),
        }
    }
    Ok(has_version)
}
