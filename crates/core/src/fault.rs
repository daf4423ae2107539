//! Faults as parsers raise them. The engine adds the file, the line and an excerpt, and so turns
//! them into diagnostics.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::Span;
use crate::code::{Code, FaultScope, Level, Levels};
use crate::place_marks::PlaceMarker;

/// How many faults of one code get a message in a run. The rest are only counted.
pub const SHOWN_PER_CODE: usize = 100;

/// Where a fault is, in offsets into its batch's input.
#[derive(Clone)]
pub struct FaultPlace {
    pub at: usize,
    /// The line or segment around that byte, which an excerpt may show.
    pub around: Span,
}

impl FaultPlace {
    pub fn within(around: &Span, at: usize) -> Self {
        Self { at, around: around.clone() }
    }
}

impl From<&Span> for FaultPlace {
    fn from(around: &Span) -> Self {
        Self::within(around, around.start)
    }
}

impl From<Span> for FaultPlace {
    fn from(around: Span) -> Self {
        Self::from(&around)
    }
}

impl From<usize> for FaultPlace {
    fn from(at: usize) -> Self {
        Self { at, around: at..at }
    }
}

/// A fault's message, and the part of the document that it is about.
#[derive(Default)]
pub struct FaultDetail {
    /// What was found.
    pub message: String,
    /// The segment's tag, or the node's name.
    pub segment: Option<String>,
    /// The segment's place in its message, from 1.
    pub position: Option<u64>,
    /// The element's, field's or column's name.
    pub element: Option<String>,
    /// The value that is wrong, in offsets into the batch's input. A schema's finding has its own.
    pub value: Option<Span>,
    /// Set where a schema has found the fault.
    pub finding: Option<Box<SchemaFinding>>,
}

/// What an acknowledgement reports about a fault, and how much of the input the fault covers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SchemaFinding {
    /// The element, component and repetition each count from 1. They are 0 where they do not apply.
    pub element: usize,
    pub component: usize,
    pub repetition: usize,
    /// The element's number in its standard, or the loop's name.
    pub id: String,
    pub value: String,
    pub len: usize,
    /// For a fault of structure, how many loops stand around the place that it is about.
    pub depth: Option<usize>,
    /// Whether the guide marks the segment or element as not used.
    pub is_unused: bool,
}

impl FaultDetail {
    pub fn segment(self, tag: &[u8], position: Option<u64>) -> Self {
        // In a damaged input, a whole line may stand in place of a tag.
        const MAX_TAG_LEN: usize = 30;
        let tag = String::from_utf8_lossy(&tag[..tag.len().min(MAX_TAG_LEN)]);
        Self { segment: Some(tag.into()), position, ..self }
    }

    pub fn element(self, name: impl Into<String>) -> Self {
        Self { element: Some(name.into()), ..self }
    }

    pub fn value(self, value: Option<Span>) -> Self {
        Self { value, ..self }
    }
}

impl<T: Into<String>> From<T> for FaultDetail {
    fn from(message: T) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// Something that is wrong with the input.
pub struct Fault {
    pub code: Code,
    /// Absent once the batch has more faults of this code than a run shows.
    pub description: Option<Box<FaultDescription>>,
}

/// All that a diagnostic says about a fault, besides its code.
pub struct FaultDescription {
    pub place: FaultPlace,
    pub detail: FaultDetail,
}

impl Fault {
    pub fn new(code: Code, at: usize, message: String) -> Self {
        let description = FaultDescription { place: at.into(), detail: message.into() };
        Self { code, description: Some(Box::new(description)) }
    }
}

/// Collects faults until the plan or tape that owns it gives them their place among the records.
pub struct Faults {
    /// The marker travels with the faults, because every function that reads a value already gets those.
    pub marker: PlaceMarker,
    pub(crate) pending: Vec<Fault>,
    levels: Levels,
    /// How many faults of each code have been described in this batch.
    described: [u8; Code::ALL.len()],
    raised: u64,
    rejections: u64,
}

impl Faults {
    pub fn new(levels: Levels) -> Self {
        Self {
            marker: PlaceMarker::default(),
            pending: Vec::new(),
            levels,
            described: [0; Code::ALL.len()],
            raised: 0,
            rejections: 0,
        }
    }

    /// Records a fault, unless its code is off. `detail` is called only if the message may be
    /// shown, so that an input with millions of faults stays fast.
    #[cold]
    pub fn raise<D: Into<FaultDetail>>(
        &mut self,
        code: Code,
        place: impl Into<FaultPlace>,
        detail: impl FnOnce() -> D,
    ) {
        if self.levels.of(code) == Level::Off && code.scope() != FaultScope::Unreadable {
            return;
        }
        self.raised += 1;
        if self.levels.rejects(code) {
            self.rejections += 1;
        }
        let mut fault = Fault { code, description: None };
        let described = &mut self.described[code as usize];
        if usize::from(*described) < SHOWN_PER_CODE || self.levels.describes_all {
            *described = described.saturating_add(1);
            let description = FaultDescription { place: place.into(), detail: detail().into() };
            fault.description = Some(Box::new(description));
        }
        self.pending.push(fault);
    }

    /// Raises the fault for an exceeded limit. `subject` begins the message, as in "a line is".
    pub fn raise_limit(
        &mut self,
        code: Code,
        place: impl Into<FaultPlace>,
        subject: &str,
        limit: usize,
    ) {
        let as_size = || ByteSize(limit as u64).to_string();
        let (key, amount) = match code {
            Code::LimitDepth => ("depth", format!("{limit} levels")),
            Code::LimitColumns => ("columns", limit.to_string()),
            Code::LimitEntityExpansion => ("entity_expansion", as_size()),
            _ => ("value_size", as_size()),
        };
        self.raise(code, place, || format!("{subject} past the limit of {amount} (limits.{key})"));
    }

    /// How many faults so far would reject a record. A framer compares this before and after a
    /// header, to learn whether the records under that header must be rejected.
    #[inline]
    pub fn rejections(&self) -> u64 {
        self.rejections
    }

    /// How many faults there have been so far.
    pub fn raised(&self) -> u64 {
        self.raised
    }

    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    /// Prepares for the next batch.
    pub(crate) fn reset(&mut self) {
        self.pending.clear();
        self.described.fill(0);
    }
}
