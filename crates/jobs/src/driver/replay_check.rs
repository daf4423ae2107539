//! Checks before a replay that the profile, as it is now, finds the rejected records again.
//!
//! A reject is known by its bytes. Under another sheet or a coarser record rule those may belong to
//! other records, of which some have been delivered.

use std::path::Path;

use recordmill_core::Format;

use super::Driver;
use super::records::open_reader;
use crate::error::JobResult;
use crate::journal::Run;
use crate::screening::RejectMatcher;

#[derive(Debug, thiserror::Error)]
pub(super) enum ReplayMisfit {
    #[error(
        "the rejected record {0} was read with another input.sheet; set that back to replay it"
    )]
    OtherSheet(u64),
    #[error(
        "by the profile as it is now, the rejected record {0} would be read together with others; \
         set the record rule back to replay it"
    )]
    LargerRecord(u64),
}

impl Driver {
    /// `path` is the kept input of `parent`, whose rejects `matcher` has.
    pub(super) fn find_replay_misfit(
        &self,
        parent: &Run,
        path: &Path,
        matcher: &RejectMatcher,
    ) -> JobResult<Option<ReplayMisfit>> {
        let route = self.routes.iter().find(|own| own.records.route == parent.route);
        let Some(route) = route.filter(|_| !matcher.has_strangers()) else { return Ok(None) };
        let context = &route.records.context;
        let sheet = context.settings().input.sheet.as_ref().map_or("", |sheet| &sheet.text);
        if let Some(reject) = matcher.of_other_sheet(sheet) {
            return Ok(Some(ReplayMisfit::OtherSheet(reject.id)));
        }
        let mut reader = open_reader(context, parent, path)?;
        // The replay itself reports an input that cannot be read.
        while let Ok(Some(entry)) = reader.stream().next_entry() {
            // A larger record of messages keeps only the rejected ones.
            if entry.input.format.is_some_and(Format::has_messages) {
                continue;
            }
            let bytes = entry.place.start..entry.place.end;
            if let Some(reject) = matcher.exceeded_by(entry.input.number, bytes) {
                return Ok(Some(ReplayMisfit::LargerRecord(reject.id)));
            }
        }
        Ok(None)
    }
}
