//! Faults as parsers raise them. The engine adds file, line and excerpt, and makes diagnostics.

use crate::{Code, FaultScope, Level, Levels, Span};

/// How many faults of one code are worded and kept in a run. The rest are only counted.
pub const SHOWN_PER_CODE: usize = 100;

/// Where a fault is: a byte, and the line or segment round it that an excerpt may show.
#[derive(Clone)]
pub struct FaultPlace {
    pub at: usize,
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
    /// Set where a schema has found the fault.
    pub finding: Option<Box<SchemaFinding>>,
}

/// What an acknowledgement tells of a fault, and how much of the input it covers.
#[derive(Clone, Default)]
pub struct SchemaFinding {
    /// Each from 1, or 0 if it does not apply.
    pub element: usize,
    pub component: usize,
    pub repetition: usize,
    /// The element's number in its standard, or the loop's name.
    pub id: String,
    pub value: String,
    pub len: usize,
    /// For a fault of structure, how many loops stand round the place that it is about.
    pub depth: Option<usize>,
    /// Whether the guide marks the segment or element as not used.
    pub is_unused: bool,
}

impl FaultDetail {
    pub fn segment(self, tag: &[u8], position: Option<u64>) -> Self {
        let tag = String::from_utf8_lossy(&tag[..tag.len().min(30)]);
        Self { segment: Some(tag.into()), position, ..self }
    }

    pub fn element(self, name: impl Into<String>) -> Self {
        Self { element: Some(name.into()), ..self }
    }
}

impl<T: Into<String>> From<T> for FaultDetail {
    fn from(message: T) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

pub struct Fault {
    pub code: Code,
    /// Absent once the batch has more of this code than a run shows.
    pub told: Option<Box<(FaultPlace, FaultDetail)>>,
}

impl Fault {
    pub fn new(code: Code, at: usize, message: String) -> Self {
        Self { code, told: Some(Box::new((at.into(), message.into()))) }
    }
}

/// Collects faults until the plan or tape that owns it gives them their place among the records.
pub struct Faults {
    pub(crate) pending: Vec<Fault>,
    levels: Levels,
    told: [u8; Code::ALL.len()],
    rejections: u64,
}

impl Faults {
    pub fn new(levels: Levels) -> Self {
        Self { pending: Vec::new(), levels, told: [0; Code::ALL.len()], rejections: 0 }
    }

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
        self.rejections += u64::from(self.levels.rejects(code));
        let count = &mut self.told[code as usize];
        let told = (usize::from(*count) < SHOWN_PER_CODE || self.levels.reports_all).then(|| {
            *count = count.saturating_add(1);
            Box::new((place.into(), detail().into()))
        });
        self.pending.push(Fault { code, told });
    }

    /// Raises the fault for something that is `what` more than `limit` times over.
    pub fn exceed(&mut self, code: Code, place: impl Into<FaultPlace>, what: &str, limit: usize) {
        let (key, amount) = match code {
            Code::LimitDepth => ("depth", format!("{limit} levels")),
            Code::LimitColumns => ("columns", limit.to_string()),
            Code::LimitEntityExpansion => ("entity_expansion", size(limit)),
            _ => ("value_size", size(limit)),
        };
        self.raise(code, place, || format!("{what} past the limit of {amount} (limits.{key})"));
    }

    /// Grows with each fault that would reject a record, so that a caller can tell whether a
    /// header spoils the records under it.
    pub fn rejections(&self) -> u64 {
        self.rejections
    }

    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    pub(crate) fn reset(&mut self) {
        self.pending.clear();
        self.told.fill(0);
    }
}

fn size(bytes: usize) -> String {
    bytesize::ByteSize(bytes as u64).to_string()
}
