//! One writer for each form of output.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A writer has two halves. Its [`Encoder`] turns each value into [`Frames`] on any thread, or
//! refuses it whole. Its [`Document`] takes the frames in order, and adds what depends on that
//! order: envelopes, counts, totals and columns.

mod edi;
mod frames;
mod idoc;
pub mod json;
pub mod layout;
mod prolog;
mod reorder;
pub mod table;
mod tree;
pub mod xml;

use std::io::{self, Read, Write};
use std::sync::Arc;

use recordmill_core::{Charset, Code, JsonCursor};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::layout::Layout;
use recordmill_settings as settings;
use recordmill_settings::{Form, Limits};
use recordmill_store::{Spool, SwapSpace};

pub use frames::{Frames, each_frame, push_frame};

#[derive(Clone, Copy)]
pub enum ValueText<'a> {
    Slice(&'a [u8]),
    Spooled(&'a Spool),
}

/// What is to be written.
#[derive(Clone, Copy)]
pub struct OutputValue<'a> {
    pub json: ValueText<'a>,
    /// The same text with whatever follows it in memory, which lets its end be read as fast as the rest.
    pub padded: &'a [u8],
    /// What a stylesheet made, which `json` stands for.
    pub markup: Option<&'a [u8]>,
    /// What preceded its record in JSON or XML.
    pub envelope: Option<&'a str>,
}

impl<'a> OutputValue<'a> {
    pub fn of(json: &'a [u8]) -> Self {
        Self { json: ValueText::Slice(json), padded: b"", markup: None, envelope: None }
    }

    #[inline]
    fn pull(&self) -> JsonCursor<'a> {
        match self.json {
            ValueText::Slice([b'{', ..]) if !self.padded.is_empty() => JsonCursor::new(self.padded),
            ValueText::Slice(text) => JsonCursor::new(text),
            ValueText::Spooled(spool) => JsonCursor::streaming(spool.pieces()),
        }
    }
}

/// Why a value is not written. It is boxed so that success is cheap.
pub struct Refusal(pub Box<(Code, String)>);

impl Refusal {
    const UNORDERED: &str = "a record this large must have `type`, `envelope`, `tag` and attributes first, and `segments` last";

    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new((code, message.into())))
    }

    fn shape(message: impl Into<String>) -> Self {
        Self::new(Code::WriteShape, message)
    }

    fn value(message: impl Into<String>) -> Self {
        Self::new(Code::WriteValue, message)
    }

    /// Asks for the value again, with its keys in the order that readers give them.
    fn unordered() -> Self {
        Self::shape(Self::UNORDERED)
    }
}

impl From<(Code, String)> for Refusal {
    fn from(flaw: (Code, String)) -> Self {
        Self(Box::new(flaw))
    }
}

pub trait Encoder: Send {
    /// The frames must not depend on earlier values. After a refusal they are thrown away.
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal>;

    /// As `encode`, for keys in any order.
    #[inline]
    fn encode_any(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let start = out.len();
        let Err(refusal) = self.encode(value, out) else { return Ok(()) };
        out.rewind(start);
        // Keys out of order can look like any other flaw, such as a missing envelope.
        let Some(json) = reorder::reordered(value.json) else { return Err(refusal) };
        self.encode(OutputValue { json: ValueText::Slice(&json), padded: b"", ..value }, out)
            .inspect_err(|_| out.rewind(start))
    }
}

pub trait Document {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()>;

    /// Writes all that it holds back but its end, and returns what another needs to go on from there.
    fn save(&mut self, out: &mut dyn Write) -> io::Result<String>;

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()>;
}

/// Gives control numbers that are never given again.
pub trait Counters: Send + Sync {
    fn next(&self, name: &str) -> io::Result<u64>;
}

/// How a document begins.
pub enum DocumentStart<'a> {
    New,
    /// It holds one record, with nothing round it.
    Single,
    /// From what [`Document::save`] returned.
    Saved(&'a str),
    /// After the whole of a file that something else has written.
    After(&'a mut dyn Read),
}

impl DocumentStart<'_> {
    fn saved<T: serde::de::DeserializeOwned>(&self) -> io::Result<Option<T>> {
        match self {
            Self::Saved(state) => Ok(Some(serde_json::from_str(state)?)),
            _ => Ok(None),
        }
    }

    /// For forms that have one root.
    fn refuse_after(&self) -> io::Result<()> {
        match self {
            Self::After(_) => Err(io::Error::other(
                "a file of this form that the job has not written cannot grow",
            )),
            _ => Ok(()),
        }
    }
}

pub trait Writer: Send + Sync {
    fn encoder(&self) -> Box<dyn Encoder>;

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>>;
}

/// The layout or IDoc definitions that a writer goes by, with the settings of the profile that has them.
#[derive(Clone, Copy)]
pub struct Template<'a> {
    pub settings: &'a settings::Settings,
    pub layout: Option<&'a Arc<Layout>>,
    pub idoc: Option<&'a Arc<IdocDefinitions>>,
}

pub struct WriterOptions<'a> {
    pub write: &'a settings::Write,
    pub limits: &'a Limits,
    /// Whose layout or schema is written by.
    pub definitions: Option<Template<'a>>,
    /// Whether a mapping made the values, so that no sender has vouched for their envelopes.
    pub is_mapped: bool,
    pub space: Arc<SwapSpace>,
    pub counters: Arc<dyn Counters>,
    /// For headers that have no date. If absent, it is the time of writing.
    pub now: Option<jiff::Timestamp>,
}

impl WriterOptions<'_> {
    fn charset(&self) -> Charset {
        self.write.encoding.map_or(Charset::Utf8, |label| label.0)
    }

    fn line_end(&self, usual: &str) -> Vec<u8> {
        self.write.line_end.as_deref().unwrap_or(usual).into()
    }
}

pub fn writer(form: Form, options: &WriterOptions<'_>) -> Result<Arc<dyn Writer>, String> {
    if !matches!(options.write.line_end.as_deref(), None | Some("" | "\n" | "\r\n" | "\r")) {
        return Err(r#"write.line_end must be "\n", "\r\n", "\r" or """#.into());
    }
    let by_layout = options.definitions.is_some_and(|template| template.layout.is_some());
    Ok(match form {
        Form::Csv if !by_layout => Arc::new(table::Csv::new(options)?),
        Form::Csv | Form::Fixed => Arc::new(layout::ByLayout::new(form, options)?),
        Form::Edifact | Form::X12 => Arc::new(edi::Edi::new(form == Form::X12, options)?),
        Form::Idoc | Form::IdocXml => Arc::new(idoc::Idoc::new(form == Form::IdocXml, options)),
        Form::Xml | Form::Isf => Arc::new(xml::Xml::new(form == Form::Isf, options)),
        #[cfg(feature = "xlsx")]
        Form::Xlsx => Arc::new(table::Typed::new(table::xlsx::write, table::xlsx::LIMITS, options)),
        #[cfg(feature = "parquet")]
        Form::Parquet => {
            Arc::new(table::Typed::new(table::parquet::write, [usize::MAX; 3], options))
        }
        Form::Json | Form::JsonLines | Form::Text => Arc::new(json::Lines(form)),
        _ => return Err("this build has the feature for it turned off".into()),
    })
}

/// Refuses text that the set cannot carry.
fn check_charset(charset: Charset, text: &[u8]) -> Result<(), Refusal> {
    if charset == Charset::Utf8 || text.is_ascii() && !charset.is_ebcdic() {
        return Ok(());
    }
    charset
        .encode(&String::from_utf8_lossy(text))
        .map(drop)
        .map_err(|lacking| Refusal::value(format!("{} has no `{lacking}`", charset.name())))
}
