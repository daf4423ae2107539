//! A job's outputs.
//!
//! `plan` checks each output's settings, and `open` makes a `Target` of each plan. A table takes
//! rows. Every other output takes documents, which `documents` builds and hands to a sink: `file`
//! or `outbox`.
//!
//! A new kind of output is a variant of `plan::Destination`. The compiler then lists the rest.

mod bucket;
mod delivery;
mod documents;
mod file;
mod file_name;
mod file_scope;
mod growing;
mod kept_types;
mod open;
mod outbox;
mod plan;
mod sent;
mod sink;
mod table;
mod table_group;
mod table_rows;
mod target;
mod transports;

pub use bucket::{SizeLimitedWriter, bucket_output};
pub use open::{OutputResources, add_writers, open_outputs};
pub use plan::{OutputPlan, plan_outputs};
pub use target::{JobOutput, ScopeEnd, Table};
#[cfg(feature = "as2")]
pub use transports::as2_destination;
