//! What the caller wants of reading, beyond what a profile can say.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use recordmill_core::{Code, Level, Levels};
use recordmill_settings::Settings;

/// The options that the command, a job or a binding sets for its own needs.
#[derive(Clone, Default)]
pub struct ReadOptions {
    /// What becomes of the records.
    pub purpose: Purpose,
    /// How closely EDI is checked.
    pub validation: ValidationLevel,
    /// Codes that are errors, unless the profile sets their level.
    pub errors: Vec<Code>,
    /// Whether EDI headers, trailers and all faults are reported, for an acknowledgement.
    pub audits: bool,
    /// Whether each message is routed by itself. A record of X12 is then a message by default.
    pub is_routed: bool,
    /// Whether to keep what precedes each JSON or XML record.
    pub keep_envelopes: bool,
    /// Whether to keep each record's source text, and that of the envelopes round it.
    pub keep_source: bool,
    /// Whether to ask a database for the types of a query's columns.
    pub wants_column_types: bool,
    /// Whether reading may later have to resume in the middle of the input.
    pub keep_bookmarks: bool,
    /// Whether the layout or schema may be meant for a writer alone, and so not fit the input.
    pub shares_definitions: bool,
    /// Whether every fault becomes a diagnostic, and not only the first ones of each code.
    pub describes_all: bool,
    /// The values in and round these bytes of each document get [marks](recordmill_core::PlaceMarker).
    pub marked_bytes: Option<Range<u64>>,
    /// Once this is set, reading and mapping end with an error.
    pub stop: Option<Arc<AtomicBool>>,
    /// How much input a batch takes, if not the engine's own choice.
    pub window_size: Option<usize>,
}

/// What becomes of the records.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// The caller takes them, and sees the report.
    #[default]
    Convert,
    /// They are delivered with nobody watching, so an input that may be incomplete is an error.
    Deliver,
    /// They are shown beside their faults, so a record with an error is given out all the same.
    Show,
    /// A job wants to know which messages the input has. Each is a record, even with an error.
    /// Any other document is not read, and gives the record `null`.
    Screen,
}

/// How closely EDI is checked. Each level includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValidationLevel {
    /// Envelopes and the order of segments are checked.
    #[default]
    Structure,
    /// Each element and control number is checked too.
    Elements,
    /// Every fault gets its message, and the text of the records is not built.
    FaultsOnly,
}

impl ReadOptions {
    /// The level of each code: its default, then what these options call for, then the profile's
    /// choice.
    pub fn levels(&self, settings: &Settings) -> Levels {
        let mut errors = self.errors.clone();
        if settings.records.may_cut_loops() {
            // A loop must not be delivered under the wrong parent.
            errors.extend([Code::SchemaParent, Code::IdocParentMissing]);
        }
        // A misspelled key would join all records into one. Chunks raise this code for a single
        // record that lacks their field, which is no such danger.
        if settings.chunk.batch.is_none() && settings.chunk.amount.is_none() {
            errors.push(Code::FieldUnseen);
        }
        if self.purpose == Purpose::Deliver {
            errors.extend([Code::InputEmpty, Code::SchemaRule]);
        }
        let errors = errors.into_iter().map(|code| (code, Level::Error));
        let mut levels = Levels::new(errors.chain(settings.chosen_levels()));
        if settings.input.strict {
            levels.make_warnings_errors();
        }
        levels.keeps_records = matches!(self.purpose, Purpose::Show | Purpose::Screen);
        levels.reports_all =
            self.validation >= ValidationLevel::Elements && self.purpose != Purpose::Deliver;
        levels.shares_input = self.is_routed;
        // A job keeps the reason of each rejected record.
        let keeps_reasons = self.audits || self.purpose == Purpose::Deliver;
        levels.describes_all = levels.reports_all || keeps_reasons || self.describes_all;
        levels.lists_all = levels.reports_all || self.describes_all;
        levels
    }
}
