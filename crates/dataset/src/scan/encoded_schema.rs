//! An Arrow schema as text, without loss of types or field metadata.

use std::io::{self, Cursor};

use arrow_array::RecordBatchIterator;
use arrow_schema::SchemaRef;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nestwright_formats::Format;
use nestwright_io::{Control, Options};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The base64 text of an IPC stream without batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct EncodedSchema(String);

impl EncodedSchema {
    pub(crate) fn new(schema: SchemaRef) -> Result<Self> {
        let mut bytes = Vec::new();
        let batches = RecordBatchIterator::new([], schema);
        Format::IpcStream.write(
            batches,
            &mut bytes,
            &Options::default(),
            &Control::default(),
        )?;
        Ok(Self(BASE64_STANDARD.encode(bytes)))
    }

    pub(crate) fn decode(&self) -> Result<SchemaRef> {
        let bytes = BASE64_STANDARD
            .decode(&self.0)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        let reader = Format::IpcStream.read_pipe(Cursor::new(bytes), None, &Control::default())?;
        Ok(reader.schema())
    }
}
