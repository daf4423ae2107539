//! The sources that a profile or a command line can name.
//!
//! A new source is a module that implements [`Source`], and a variant of [`BuiltinSource`].

mod files;
mod inbox;
mod query;

use std::path::PathBuf;
use std::rc::Rc;

use recordmill_settings::Settings;

use crate::adapters::Source;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::run_state::RunKind;
use files::FileSource;
use inbox::InboxSource;
use query::QuerySource;

pub enum BuiltinSource {
    Files(Vec<PathBuf>),
    Inbox,
    Query,
}

impl BuiltinSource {
    /// The source of a job that is given no files. An inbox wins over a query.
    pub fn named_in(settings: &Settings) -> Option<Self> {
        if settings.input.inbox.is_some() {
            Some(Self::Inbox)
        } else if settings.input.url.is_some() {
            Some(Self::Query)
        } else {
            None
        }
    }

    pub fn run_kind(&self) -> RunKind {
        match self {
            Self::Files(_) => RunKind::File,
            Self::Inbox => RunKind::Inbox,
            Self::Query => RunKind::Query,
        }
    }

    pub fn open(self, context: &Rc<JobContext>) -> JobResult<Box<dyn Source>> {
        Ok(match self {
            Self::Files(paths) => Box::new(FileSource::new(paths, context)),
            Self::Inbox => Box::new(InboxSource::new(context)?),
            Self::Query => Box::new(QuerySource::new(context)?),
        })
    }
}
