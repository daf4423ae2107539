//! Jobs: they read, map and deliver with transactions, and account for every record in a journal.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! An input passes through these modules, each of which uses only those below it:
//!
//! | Module | Its task |
//! |---|---|
//! | `job` | The public builder |
//! | `driver` | Asks a source for inputs, finds each in the journal, and reads it |
//! | `sources` | Claim inputs: files, inboxes here and elsewhere, queries and a program's own |
//! | `listener` | Stores what partners post, plainly or by AS2 |
//! | `screening` | Finds each message's route, and the duplicates and test traffic |
//! | `alerts`, `metrics` | Tell people and monitors how the job does |
//! | `bucket` | Joins the records of several inputs into batches |
//! | `runner` | Hands one run's records to the outputs, and commits them |
//! | `targets` | Write files and tables, and put all else into the outbox, also the rows for a database that is away |
//! | `outbox` | Sends those, with a worker for each output or database |
//! | `journal` | The SQLite database that remembers all this, and every query of it |
//!
//! A *run* is the work on one input. A *scope* is what an output commits or undoes as a whole: one
//! delivery, one chunk or the run. A record's *ordinal* counts all records of its run from 1.

mod adapters;
mod alerts;
#[cfg_attr(not(feature = "as2"), path = "no_as2.rs")]
mod as2;
mod bucket;
mod check;
mod clock;
mod context;
mod database;
mod disk;
mod driver;
mod error;
mod event;
mod fingerprint;
mod hash;
mod job;
mod journal;
#[cfg_attr(not(feature = "http-input"), path = "no_listener.rs")]
mod listener;
mod metrics;
mod options;
mod outbox;
mod output_identity;
mod queued_rows;
mod run_state;
mod runner;
mod screening;
mod sources;
mod summary;
mod targets;

pub use adapters::{Delivery, Item, Next, Outcome, Output, Rejected, Source};
pub use check::{CheckOutcome, CheckResult, check_job};
pub use clock::Clock;
pub use event::{Event, EventName};
pub use job::Job;
pub use journal::history;
pub use options::Earlier;
pub use run_state::{RunKind, RunState};
pub use summary::Summary;
