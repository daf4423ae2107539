//! Where a job's inputs come from.
//!
//! A new source is a module that implements [`ItemSource`], and a line in [`profile_source`].

mod contract;
mod custom;
mod files;
mod inbox;
mod kept;
mod query;

use std::rc::Rc;

use recordmill_settings::Settings;

use crate::context::JobContext;
use crate::error::JobResult;
pub use contract::{ClaimedItem, ItemSource, KnownBy, NoSource, Offer, Repetition, Succession};
pub use custom::CustomSource;
pub use files::FileSource;
use inbox::InboxSource;
pub use query::QuerySource;

pub type OpenSource = fn(&Rc<JobContext>) -> JobResult<Box<dyn ItemSource>>;

/// The source of a job that is given no files. An inbox wins over a query.
pub fn profile_source(settings: &Settings) -> Option<OpenSource> {
    if settings.input.inbox.is_some() {
        Some(|context| Ok(Box::new(InboxSource::new(context)?)))
    } else if settings.input.url.is_some() {
        Some(|context| Ok(Box::new(QuerySource::new(context)?)))
    } else {
        None
    }
}
