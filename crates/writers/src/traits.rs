//! The contract that every writer keeps.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use recordmill_core::column::ExpectedColumns;
use recordmill_value::Value;
use serde::de::DeserializeOwned;

use crate::edi::SentMessage;
use crate::error::{DocumentError, Refusal};
use crate::frames::{FrameKind, Frames};
use crate::reorder::reorder_keys;
use crate::value::{OutputValue, ValueSource, ValueText};

/// A form of output with its settings. One writer serves many threads and many documents.
pub trait Writer: Send + Sync {
    /// Makes an encoder for one thread. Its frames suit every document of this writer.
    fn encoder(&self) -> Box<dyn Encoder>;

    /// Begins a document, such as a file or a request's body. Fails if the form cannot start so.
    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>>;
}

/// Turns values into frames. Several encoders run at once, each on its share of the values.
pub trait Encoder: Send {
    /// Appends the frames of `value` to `out`, and leaves none open.
    ///
    /// The frames must not depend on earlier values. After a refusal the caller drops what was
    /// appended, and the encoder must be fit for the next value.
    ///
    /// An encoder reads its value once, so it may refuse keys that are in an unexpected order.
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal>;

    /// Whether it has an [`encode_mapped`](Self::encode_mapped). If not, it gets a mapping's
    /// values as JSON text.
    fn takes_mapped_values(&self) -> bool {
        false
    }

    /// The same as [`encode`](Self::encode), for a value that comes straight from a mapping.
    fn encode_mapped(
        &mut self,
        _: &Value<'_>,
        _: &ValueSource<'_>,
        _: &mut Frames,
    ) -> Result<(), Refusal> {
        Err(Refusal::shape("this form takes only JSON text"))
    }

    /// Calls [`encode`](Self::encode), and after a refusal tries again with the keys reordered.
    /// A refused value leaves `out` as it was.
    #[inline]
    fn encode_in_any_key_order(
        &mut self,
        value: OutputValue<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let start = out.len();
        let Err(refusal) = self.encode(value, out) else { return Ok(()) };
        out.rewind(start);
        // Keys out of order can look like any other fault, such as a missing envelope.
        let Some(json) = reorder_keys(value.json) else { return Err(refusal) };
        let reordered = OutputValue { json: ValueText::Slice(&json), padded: b"", ..value };
        self.encode(reordered, out).inspect_err(|_| out.rewind(start))
    }
}

/// Writes frames as one document, on one thread.
///
/// The caller passes the frames of whole values, in order, to [`write_frame`](Self::write_frame).
/// It may call [`save`](Self::save) between two values, and calls [`finish`](Self::finish) last.
/// Each call's `out` continues the same stream of bytes. After an error the document is dropped.
pub trait Document {
    /// Says, before the first frame, what is known of all values that will come.
    fn expect(&mut self, _expected: &Arc<ExpectedColumns>) {}

    /// Asks, before the first frame, for a list of the EDI messages that it writes. `key_fields` has
    /// the element behind the name of each business key.
    fn list_sent(&mut self, _key_fields: &BTreeMap<String, String>) {}

    /// The messages that have been completed since the last call.
    fn take_sent(&mut self) -> Vec<SentMessage> {
        Vec::new()
    }

    /// Writes what need not be held back, since the next value may be long in coming.
    fn flush(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Takes the next frame. The document may hold its bytes back until a later call.
    fn write_frame(&mut self, kind: FrameKind, frame: &[u8], out: &mut dyn Write)
    -> io::Result<()>;

    /// Writes what has been held back, but not the document's end, and returns the state from which
    /// [`DocumentStart::Saved`] goes on. Journals store this state, so every earlier shape must still be read.
    fn save(&mut self, out: &mut dyn Write) -> io::Result<String>;

    /// Writes what has been held back, and the document's end.
    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()>;
}

/// How a document begins.
pub enum DocumentStart<'a> {
    New,
    /// It will hold one record, with no list or root element round it.
    Single,
    /// It goes on from the state that [`Document::save`] returned.
    Saved(&'a str),
    /// It is appended to this file, which something else has written.
    After(&'a mut dyn Read),
}

impl DocumentStart<'_> {
    /// Parses the saved state, if there is one.
    pub(crate) fn saved_state<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        match self {
            Self::Saved(state) => {
                Ok(Some(serde_json::from_str(state).map_err(|_| DocumentError::OtherSettings)?))
            }
            Self::New | Self::Single | Self::After(_) => Ok(None),
        }
    }

    /// Fails for a file that is there already. A workbook or a Parquet file is written only once.
    #[cfg(any(feature = "xlsx", feature = "parquet"))]
    pub(crate) fn forbid_reopening(&self) -> Result<(), DocumentError> {
        match self {
            Self::Saved(_) | Self::After(_) => Err(DocumentError::CannotReopenTable),
            Self::New | Self::Single => Ok(()),
        }
    }

    /// Fails for [`After`](Self::After). A form with one root cannot follow a finished file.
    pub(crate) fn forbid_appending(&self) -> Result<(), DocumentError> {
        match self {
            Self::After(_) => Err(DocumentError::CannotAppend),
            Self::New | Self::Single | Self::Saved(_) => Ok(()),
        }
    }
}
