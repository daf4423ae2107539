//! A profile's keys, as they are written.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! Each type here mirrors a table or value of the TOML. Loading checks each key alone; the crates
//! that use the keys check how they fit together. The doc comments on the keys are written for
//! users, since they become the descriptions in `formats/profile.schema.json`.

mod connections;
mod form;
mod input;
mod job;
#[cfg(feature = "json-schema")]
pub mod json_schema;
mod limits;
mod load;
mod mainframe;
mod monitoring;
mod node;
mod partners;
mod profile;
mod records;
mod table;
mod values;
mod write;

pub use connections::{
    AfterReading, As2Cipher, As2Digest, As2Output, As2Partner, As2Station, Connection,
    FILE_CONNECTION, HTTP_CONNECTION, HttpInput, INBOX_CONNECTION, MdnMode, S3, Secret, Sftp,
};
pub use form::{Form, KnownForm, SQLITE_EXTENSIONS, UnwritableExtension};
pub use input::{Input, Unmatched, Widths};
pub use job::{
    Bucket, Chunk, Commit, Duplicates, Http, IfExists, OnFailure, Output, Per, Retry, Split, Sql,
};
pub use limits::Limits;
pub use load::InvalidSettings;
pub use mainframe::{Floats, Framing, Occurs, Rdw};
pub use monitoring::{Alert, AlertEvent, Journal, Metrics};
pub use node::{
    Align, Announces, CheckDigit, Condition, Field, FieldType, Match, Node, Sequence, Sign, Usage,
};
pub use partners::{Ack, AckKind, AckList, AckRules, Route, RouteCondition, Ta1, TestTraffic};
pub use profile::Settings;
pub use records::Records;
pub use table::{ColumnValue, PeriodEnd, Repeat, TableDefinition, TableSource};
pub use values::{Character, Delimiters, Expanded, Label, List, Period, Scalar, Size, ValueError};
pub use write::{Arrays, FormChoice, Map, Write};
