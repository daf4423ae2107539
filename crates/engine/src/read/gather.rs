//! Joins a type's own records into one, or into one for each run of a value.

use std::sync::Arc;

use recordmill_core::Format;
use recordmill_settings::Records;
use recordmill_store::{Spool, SwapSpace};

use super::assembler::HeldRecord;
use super::group_key::GroupKey;
use crate::record::RecordText;

/// A longer member is not copied twice.
const SHORT: usize = 64 << 10;

/// A record to be gathered. Its text is in the batch, or else in the record.
pub struct Member<'a> {
    pub slice: Option<&'a [u8]>,
    pub record: HeldRecord,
}

pub struct Gatherer {
    changes: GroupKey,
    space: Arc<SwapSpace>,
    group: Option<HeldRecord>,
    run: Vec<u8>,
}

impl Gatherer {
    pub fn new(records: &Records, format: Option<Format>, space: &Arc<SwapSpace>) -> Self {
        Self {
            changes: GroupKey::new(records, format),
            space: space.clone(),
            group: None,
            run: Vec::new(),
        }
    }

    pub fn reads_members(&self) -> bool {
        self.changes.watches_any()
    }

    /// Returns the group that the member has ended. A rejected member costs its own group.
    pub fn add(&mut self, member: Member<'_>) -> Option<HeldRecord> {
        let Member { slice, record } = member;
        let text = slice.map(RecordText::Slice).or(record.text.as_ref().map(RecordText::of));
        let starts = text.is_some_and(|text| self.changes.take(text, record.rejected.is_some()));
        let ended = if starts { self.finish() } else { None };
        let group = self.group.get_or_insert_with(|| HeldRecord {
            place: record.place,
            context: record.context,
            ..HeldRecord::default()
        });
        group.rejected = group.rejected.take().or(record.rejected);
        if group.rejected.is_some() {
            group.text = None;
        } else {
            let separator: &[u8] = if group.text.is_some() { b"," } else { b"{\"items\":[" };
            let joined = group.text.get_or_insert_with(|| Spool::new(&self.space));
            joined.push(separator);
            match record.text {
                Some(text) => joined.append(text),
                None => joined.push(slice.unwrap_or_default()),
            }
        }
        self.reach(record.place.unwrap_or_default().end);
        ended
    }

    /// Adds sound members for as long as they go on with the open group. Returns how many did.
    pub fn extend<'a>(&mut self, members: impl Iterator<Item = &'a [u8]>) -> usize {
        let Some(joined) = self.group.as_mut().and_then(|group| group.text.as_mut()) else {
            return 0;
        };
        let goes_on = |member: &&[u8]| {
            member.len() < SHORT && self.changes.is_same(RecordText::Slice(member))
        };
        let mut count = 0;
        self.run.clear();
        for member in members.take_while(goes_on) {
            self.run.push(b',');
            self.run.extend_from_slice(member);
            count += 1;
        }
        joined.push(&self.run);
        count
    }

    /// Notes where in the input the open group's last member ends.
    pub fn reach(&mut self, end: u64) {
        self.group.iter_mut().flat_map(|group| &mut group.place).for_each(|place| place.end = end);
    }

    pub fn finish(&mut self) -> Option<HeldRecord> {
        let mut group = self.group.take()?;
        group.text.iter_mut().for_each(|text| text.push(b"]}"));
        Some(group)
    }

    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        self.changes.unseen()
    }
}
