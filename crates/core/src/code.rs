//! The diagnostic codes, and the level that each has in a run.
//!
//! Users name codes in profiles and scripts, so their names are stable: add codes, but never
//! rename one.

use serde::{Deserialize, Serialize};

/// How seriously a code's faults are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Warning,
    Error,
}

/// What a fault rejects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultScope {
    /// As an error, it rejects the record that it stands in. Outside a record it is an error of
    /// the input.
    Record,
    /// It rejects no record. As an error it fails the run, but complete records are still written.
    Input,
    /// It rejects its record at any level, since nothing is left that could be written.
    Unreadable,
}

/// Defines [`Code`] from rows of a variant, a name, a default level, a scope and a help text.
macro_rules! codes {
    ($($variant:ident $name:literal $level:ident $scope:ident $help:expr;)*) => {
        /// A kind of fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Code { $($variant),* }

        impl Code {
            /// Every code, each at the index `code as usize`.
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name),* }
            }

            pub fn default_level(self) -> Level {
                match self { $(Code::$variant => Level::$level),* }
            }

            pub fn scope(self) -> FaultScope {
                match self { $(Code::$variant => FaultScope::$scope),* }
            }

            /// What the user can do about it.
            pub fn help(self) -> &'static str {
                match self { $(Code::$variant => $help),* }
            }
        }
    };
}

// Help texts that several codes share.
const RESEND: &str = "part of the file is missing; ask the sender to send it again";
const COUNT: &str =
    "tell the sender; if their counts are always off, set this code to \"off\" in the profile";
const REFERENCE: &str =
    "check that nothing is missing between the header and this trailer, and tell the sender";
const ENVELOPE: &str =
    "ask the sender for complete envelopes, or set this code to \"off\" in the profile";
const STRAY: &str =
    "a header is missing or damaged before this point; ask the sender for a sound file";
const SKIPPED: &str =
    "check that the text is no data, then set this code to \"off\" in the profile";
const TAG: &str =
    "look for a terminator inside the value before it, and ask the sender to correct it";
const HARMLESS: &str =
    "no data is lost; tell the sender, or set this code to \"off\" in the profile";
const LENGTH: &str = "the stated length is wrong, or a transfer changed the payload; have it sent again in binary mode";
const ENCODING: &str = "name the file's character set with --encoding";
const GUIDE: &str = "ask the sender to follow the guide, or change the schema";
const TOTAL: &str = "a line is missing or a figure is wrong; ask the sender, or set this code to \"off\" in the profile if they count in another way";
const BALANCE: &str =
    "an amount or an adjustment is missing or wrong; ask the sender for a message that balances";
const CORRECT: &str = "correct the file at this place, or ask the sender to";

codes! {
    InputUnreadable "input.unreadable" Error Unreadable "check what the message names: a path and its permissions, a sheet or a query; and that the file came whole";
    InputUnknownType "input.unknown-type" Error Unreadable "if it is of a known type, name that with --from or a profile";
    InputEmpty "input.empty" Warning Input "if an upload has failed, ask the sender for the file again; if empty files are normal here, set this code to \"off\" in the profile";
    EncodingInvalid "encoding.invalid" Error Record ENCODING;
    EncodingGuessed "encoding.guessed" Warning Input ENCODING;
    EncodingMismatch "encoding.mismatch" Warning Record "ask the sender to declare the right character set, or name it with --encoding";

    LimitValueSize "limit.value-size" Error Unreadable "look for a quote or terminator that is missing here; if the input is sound, raise limits.value_size in the profile";
    LimitDepth "limit.depth" Error Unreadable "if the input is sound, raise limits.depth in the profile";
    LimitLevels "limit.levels" Error Unreadable "use --each message, or ask the sender to write each level directly under its parent";
    LimitColumns "limit.columns" Error Unreadable "if the input is sound, raise limits.columns in the profile";
    LimitEntityExpansion "limit.entity-expansion" Error Unreadable "if the input is sound, raise limits.entity_expansion in the profile";
    LimitDecompressionRatio "limit.decompression-ratio" Error Unreadable "if the input is sound, raise limits.decompression_ratio in the profile";

    ForceSingleIgnored "records.force-single-ignored" Warning Input "leave out one of the two";
    FirstOnly "records.first-only" Warning Input "remove records.first_only from the profile to read it all";
    EachUnmatched "records.each-unmatched" Warning Input "check the spelling; `recordmill inspect` suggests an --each";
    EachNoSchema "records.no-schema" Error Record "name a schema for this type and version; to pass over such messages, set this code to \"off\" in the profile";
    FieldUnseen "records.field-unseen" Warning Input "name the field as it stands in the records";
    TableOtherDocument "table.other-document" Error Record "`recordmill inspect` says which tables a file has; to pass over other documents, set this code to \"off\" in the profile";
    TableDate "table.date" Warning Record "the row has a null there; ask the sender to correct the date";
    TableSum "table.sum" Warning Record "the row has a null there; map the segments yourself to get each part";
    TableValue "table.value" Error Record "ask the sender to correct it; to get the row with a null there, set this code to \"warning\" in the profile";

    CsvTitle "csv.title" Warning Input "pass over titles with --skip-rows, or use --no-header if this row is data";
    CsvAmbiguousDelimiter "csv.ambiguous-delimiter" Warning Input "name the delimiter with --delimiter";
    CsvSpaced "csv.spaced" Warning Input "name the delimiter with --delimiter to keep them";
    CsvRepeatedHeader "csv.repeated-header" Warning Input "if files were joined on purpose, set this code to \"off\" in the profile";
    CsvChangedHeader "csv.changed-header" Error Input "the rest is not read; read the joined files one by one, or set this code to \"off\" if the row is data";
    CsvMissingColumn "csv.missing-column" Error Unreadable "correct the name, or use --skip-rows if the header stands lower";
    CsvShortRow "csv.short-row" Warning Record "check that no cell is missing in the middle of the row";
    CsvLongRow "csv.long-row" Error Record "put quotes round a cell that holds the delimiter; use --skip-rows if the header stands lower, or --no-header if there is none";
    CsvUnclosedQuote "csv.unclosed-quote" Error Record "close the quote, or set input.quote = \"\" in the profile if quotes are plain text in this file";
    CsvCutShort "csv.cut-short" Error Record "ask the sender for the whole file; if this row is whole, end it with a line break";
    CsvInnerQuote "csv.inner-quote" Error Record "double each quote inside a quoted cell; if a backslash escapes them, set input.escape = '\\' in the profile";
    CsvEscapedQuote "csv.escaped-quote" Error Record "set input.escape in the profile: '\\' if a backslash escapes quotes in this file, or \"\" if it is text";
    CsvStrayQuote "csv.stray-quote" Warning Record "double each quote inside a quoted cell, or set input.quote = \"\" in the profile";
    ExcelOtherSheets "excel.other-sheets" Warning Input "choose a sheet with --sheet, or all with --sheet '*'";
    ExcelJoinedHeader "excel.joined-header" Warning Input "if the lower row is data, unmerge the header, or use --skip-rows and --no-header";
    ExcelErrorCell "excel.error-cell" Error Record "mend the formula, or set this code to \"warning\" in the profile to read the error as text";
    ExcelNoResult "excel.no-result" Error Record "open the workbook in a spreadsheet program and save it, so that it holds its results";
    FixedBadPrefix "fixed.bad-prefix" Error Unreadable "check input.framing and input.rdw, and that the file was transferred in binary mode";
    FixedGuessed "fixed.guessed" Warning Input "state it in the profile";
    FixedCutShort "fixed.cut-short" Error Record "check that the file came whole, and input.record_length and input.widths; if a last line is whole, end it with a line break";

    LayoutUnmatched "layout.unmatched" Error Record "add a node for such lines, or set input.unmatched = \"skip\" in the profile";
    LayoutDoubtfulEnvelope "layout.doubtful-envelope" Error Record "mend that line; if it was no header, add a node for it, or set input.unmatched = \"skip\" in the profile";
    LayoutExtraText "layout.extra-text" Warning Record "add a field for it, or check the fields before it";
    LayoutTotal "layout.total" Error Record "a line is missing, doubled or changed; ask the sender for a sound file";
    LayoutReference "layout.reference" Warning Record REFERENCE;
    LayoutMissingNode "layout.missing-node" Error Record "ask the sender for a whole file, or lower the node's `min`; `min = 0` makes a trailer optional";
    LayoutTooMany "layout.too-many" Error Record "look for a line that is missing before this one, or raise the node's `max`";
    FieldCheckDigit "field.check-digit" Error Record "check the number with the sender";
    FieldOccurs "field.occurs" Error Record "check that the layout, or the copybook and input.occurs, fit the file";
    FieldNumber "field.number" Error Record "correct the value, or the field's type, sign or decimal_mark in the layout";
    FieldAmbiguousNumber "field.ambiguous-number" Error Record "set input.decimal_mark to \".\" or \",\" in the profile";
    FieldDate "field.date" Error Record "correct the value, or add its spelling to the field's format in the layout";
    FieldCutShort "field.cut-short" Error Record "check the widths in the layout, and that the line came whole";

    UntCount "edifact.unt-count" Warning Record COUNT;
    UntReference "edifact.unt-reference" Warning Record REFERENCE;
    UneCount "edifact.une-count" Warning Record COUNT;
    UneReference "edifact.une-reference" Warning Record REFERENCE;
    UnzCount "edifact.unz-count" Warning Record COUNT;
    UnzReference "edifact.unz-reference" Warning Record REFERENCE;
    EdifactMissingSegments "edifact.missing-segments" Error Record RESEND;
    X12MissingSegments "x12.missing-segments" Error Record RESEND;
    EdifactMissingContent "edifact.missing-content" Error Input RESEND;
    EdifactUnclosedMessage "edifact.unclosed-message" Error Record RESEND;
    EdifactUnclosedEnvelope "edifact.unclosed-envelope" Error Input RESEND;
    EdifactNoEnvelope "edifact.no-envelope" Warning Record ENVELOPE;
    EdifactLostHeader "edifact.lost-header" Error Input "ask the sender for the file with a sound UNB, in capital letters";
    EdifactMixedGrouping "edifact.mixed-grouping" Warning Record HARMLESS;
    EdifactStraySegment "edifact.stray-segment" Error Record STRAY;
    EdifactSkippedText "edifact.skipped-text" Warning Input SKIPPED;
    EdifactBadHeader "edifact.bad-header" Error Unreadable "ask the sender for a sound UNA, or name the delimiters under [input.delimiters] in the profile";
    EdifactBadTag "edifact.bad-tag" Error Record TAG;
    EdifactOddTag "edifact.odd-tag" Warning Record TAG;
    EdifactTerminator "edifact.terminator" Warning Record HARMLESS;
    EdifactNeedlessRelease "edifact.needless-release" Warning Record "if the character was meant as text, ask the sender to double it";
    EdifactPackage "edifact.package" Error Record LENGTH;

    SeCount "x12.se-count" Warning Record COUNT;
    SeReference "x12.se-reference" Warning Record REFERENCE;
    GeCount "x12.ge-count" Warning Record COUNT;
    GeReference "x12.ge-reference" Warning Record REFERENCE;
    IeaCount "x12.iea-count" Warning Record COUNT;
    IeaReference "x12.iea-reference" Warning Record REFERENCE;
    X12MissingContent "x12.missing-content" Error Input RESEND;
    X12UnclosedMessage "x12.unclosed-message" Error Record RESEND;
    X12UnclosedEnvelope "x12.unclosed-envelope" Error Input RESEND;
    X12NoEnvelope "x12.no-envelope" Warning Record ENVELOPE;
    X12LostHeader "x12.lost-header" Error Input "ask the sender for the file with a sound ISA, in capital letters";
    X12StraySegment "x12.stray-segment" Error Record STRAY;
    X12SkippedText "x12.skipped-text" Warning Input SKIPPED;
    X12BadHeader "x12.bad-header" Error Unreadable "an ISA has 16 elements and a terminator; ask the sender for a sound one";
    X12BadTag "x12.bad-tag" Error Record TAG;
    X12OddTag "x12.odd-tag" Warning Record TAG;
    X12Terminator "x12.terminator" Warning Record HARMLESS;
    X12IsaPadding "x12.isa-padding" Warning Record HARMLESS;
    X12BinLength "x12.bin-length" Error Record LENGTH;

    IdocNoControl "idoc.no-control" Error Record "an IDoc begins with an EDI_DC40 control record; ask the sender for a whole one";
    IdocOldRelease "idoc.old-release" Error Unreadable "set the port to the record types of SAP release 4.x, or read the file as fixed-length with a layout";
    IdocBadSegment "idoc.bad-segment" Error Record "look for a line break or shifted text in this record or the one before it";
    IdocCutShort "idoc.cut-short" Error Record RESEND;
    IdocJoined "idoc.joined" Warning Input HARMLESS;
    IdocLongRecord "idoc.long-record" Error Record "look for a missing line break, or name the character set with --encoding";
    IdocParentMissing "idoc.parent-missing" Warning Record "check where the segment belongs, and tell the sender";
    IdocParentDistant "idoc.parent-distant" Error Record "ask the sender to write each segment directly under its parent";
    IdocDocnum "idoc.docnum" Error Record "look for a control record that is missing before this segment; if the sender's numbers are always off, set this code to \"off\" in the profile";

    IdocBeyondDefinition "idoc.beyond-definition" Warning Record "export the definitions again from the sender's release";

    CargoImpNoMessage "cargo-imp.no-message" Error Record "a message begins with a line such as FWB/17; ask the sender for a whole one";
    CargoImpUnclosed "cargo-imp.unclosed" Error Record RESEND;
    CargoImpUnknownLine "cargo-imp.unknown-line" Warning Record HARMLESS;
    CargoImpCheckDigit "cargo-imp.check-digit" Warning Record "check the waybill's number with the sender";
    BwaBadId "bwa.bad-id" Error Record "look for a line break inside the line before it";
    CustomWarning "custom.warning" Warning Input CORRECT;
    CustomRejected "custom.rejected" Error Unreadable CORRECT;

    SchemaUnknownMessage "schema.unknown-message" Warning Input "name a schema for this type and version; `recordmill schema import` makes them";
    SchemaUnknownSegment "schema.unknown-segment" Warning Record GUIDE;
    SchemaUnexpectedSegment "schema.unexpected-segment" Warning Record GUIDE;
    SchemaOutOfOrder "schema.out-of-order" Warning Record GUIDE;
    SchemaMissingSegment "schema.missing-segment" Warning Record GUIDE;
    SchemaTooManySegments "schema.too-many-segments" Warning Record GUIDE;
    SchemaTooManyLoops "schema.too-many-loops" Warning Record GUIDE;
    SchemaParent "schema.parent" Warning Record "a level or loop is missing or wrongly numbered; ask the sender for a sound message";
    SchemaMissingElement "schema.missing-element" Warning Record GUIDE;
    SchemaExtraElement "schema.extra-element" Warning Record GUIDE;
    SchemaExtraComponent "schema.extra-component" Warning Record GUIDE;
    SchemaTooManyRepetitions "schema.too-many-repetitions" Warning Record GUIDE;
    SchemaTooShort "schema.too-short" Warning Record GUIDE;
    SchemaTooLong "schema.too-long" Warning Record GUIDE;
    SchemaCharacter "schema.character" Warning Record GUIDE;
    SchemaUnknownCode "schema.code" Warning Record GUIDE;
    SchemaDate "schema.date" Warning Record GUIDE;
    SchemaTime "schema.time" Warning Record GUIDE;
    SchemaCondition "schema.condition" Warning Record GUIDE;
    SchemaExclusion "schema.exclusion" Warning Record GUIDE;
    SchemaDuplicate "schema.duplicate" Warning Record "ask the sender whether it was sent twice";
    SchemaRule "schema.rule" Warning Record GUIDE;
    TotalCount "total.count" Warning Record TOTAL;
    TotalQuantity "total.quantity" Warning Record TOTAL;
    TotalInvoice "total.invoice" Warning Record TOTAL;
    BalanceLine "balance.line" Warning Record BALANCE;
    BalanceClaim "balance.claim" Warning Record BALANCE;
    BalancePayment "balance.payment" Warning Record BALANCE;
    MapFailed "map.failed" Error Unreadable "mend the mapping or the input; in jq, `?` and `//` guard an expression";
    MapTooLarge "map.too-large" Error Unreadable "cut the input into smaller records with --each, or raise limits.mapping_memory";
    WriteShape "write.shape" Error Unreadable "a writer takes the shape that its reader gives; map the record to that";
    WriteValue "write.value" Error Unreadable "mend the value in the input or the mapping; nothing is ever cut or rounded";
    WriteIncomplete "write.incomplete" Warning Input "add what is missing under [write] in the profile";
    WriteSchema "write.schema" Error Unreadable "mend the input or the mapping, or change the schema; no control number has been used";
    WriteRefused "write.refused" Error Unreadable "mend the record or the table, and replay the record";
    ChunkAmount "chunk.amount" Error Unreadable "correct the value, or chunk.amount in the profile";
    BucketTooLarge "bucket.too-large" Error Unreadable "raise bucket.max_bytes, and replay the record";
    RouteNone "route.none" Error Unreadable "add a [[route]] that fits, and replay the record; or dismiss it";
    RecordMixed "records.mixed" Error Unreadable "set records.each = \"message\", and replay the record";
    JsonSyntax "json.syntax" Error Unreadable CORRECT;
    JsonAbandoned "json.abandoned" Error Unreadable "the rest of the input is not read; correct the fault above, and read it again";
    JsonUnclosed "json.unclosed" Error Input RESEND;
    JsonComma "json.comma" Warning Input HARMLESS;
    JsonSeveralArrays "json.several-arrays" Warning Input "if each line is one record, give the file the extension .jsonl";

    XmlSyntax "xml.syntax" Error Unreadable CORRECT;
    XmlUnclosed "xml.unclosed" Error Input RESEND;
    XmlEntity "xml.entity" Error Record "write & as &amp;, and other characters as themselves or by number; external entities are never loaded";
    XmlSeveralRoots "xml.several-roots" Warning Input HARMLESS;
    XmlDtdIgnored "xml.dtd-ignored" Warning Input "ask the sender to write the values out";
}

impl Code {
    /// Whether it is about what a message says, and not about its syntax.
    pub fn is_about_content(self) -> bool {
        self == Code::SchemaRule
            || ["total.", "balance."].iter().any(|it| self.name().starts_with(it))
    }
}

/// The level of each code in one run.
#[derive(Clone, Copy)]
pub struct Levels {
    levels: [Level; Code::ALL.len()],
    /// Whether every fault gets a message, and not just the first ones of each code.
    pub reports_all: bool,
    /// Whether every fault becomes a diagnostic.
    pub lists_all: bool,
    /// Whether every fault gets its details, even if the report leaves it out.
    pub describes_all: bool,
    /// Whether records are kept despite their errors, unless they are unreadable.
    pub keeps_records: bool,
    /// Whether other readings take some of the input's messages. One that the schemas do not fit is
    /// then no error of the whole input.
    pub shares_input: bool,
}

impl Levels {
    /// The default levels, except for those that are `chosen`. A later choice overrides an earlier.
    pub fn new(chosen: impl IntoIterator<Item = (Code, Level)>) -> Self {
        let mut levels = std::array::from_fn(|index| Code::ALL[index].default_level());
        for (code, level) in chosen {
            levels[code as usize] = level;
        }
        Self {
            levels,
            reports_all: false,
            lists_all: false,
            describes_all: false,
            keeps_records: false,
            shares_input: false,
        }
    }

    /// Applies `--strict`.
    pub fn make_warnings_errors(&mut self) {
        for level in &mut self.levels {
            if *level == Level::Warning {
                *level = Level::Error;
            }
        }
    }

    pub fn of(&self, code: Code) -> Level {
        self.levels[code as usize]
    }

    /// Whether a fault of this code rejects the record that it stands in.
    pub fn rejects(&self, code: Code) -> bool {
        match code.scope() {
            FaultScope::Record => self.of(code) == Level::Error && !self.keeps_records,
            FaultScope::Input => {
                let is_of_message =
                    matches!(code, Code::SchemaUnknownMessage | Code::EachUnmatched);
                self.shares_input && is_of_message && self.of(code) == Level::Error
            }
            FaultScope::Unreadable => true,
        }
    }
}
