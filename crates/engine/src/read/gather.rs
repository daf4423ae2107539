//! Joins a type's own records into groups: one for the whole input, or one for each run of a key.
//!
//! A group is the record `{"items":[…]}`. A rejected member rejects its own group and no other.

use std::sync::Arc;

use recordmill_core::Format;
use recordmill_settings::Records;
use recordmill_store::{Spool, SwapSpace};

use super::entry::HeldRecord;
use super::group_key::GroupKey;
use crate::record::RecordText;

/// A member of this length or more does not go through the buffer, so that it is copied only once.
const MAX_BUFFERED_MEMBER: usize = 64 << 10;

/// The buffer is emptied at this length, so that it stays in the nearest cache.
const BUFFER_LEN: usize = 16 << 10;

pub(super) struct Gatherer {
    key: GroupKey,
    space: Arc<SwapSpace>,
    /// The open group.
    group: Option<HeldRecord>,
    /// Collects short members, so that the spool takes them in one piece.
    buffer: Vec<u8>,
}

impl Gatherer {
    pub fn new(records: &Records, format: Option<Format>, space: &Arc<SwapSpace>) -> Self {
        Self {
            key: GroupKey::new(records, format),
            space: space.clone(),
            group: None,
            buffer: Vec::new(),
        }
    }

    /// Whether a member's fields decide which group it belongs to.
    pub fn reads_fields(&self) -> bool {
        self.key.watches_any()
    }

    /// The fields of the key that no member has had.
    pub fn unseen_fields(&self) -> impl Iterator<Item = &str> {
        self.key.unseen_fields()
    }

    /// Adds any member. Its text is `text_in_batch`, or else its own. If it begins a new group, the
    /// one before is returned.
    pub fn add(&mut self, member: HeldRecord, text_in_batch: Option<&[u8]>) -> Option<HeldRecord> {
        let text =
            text_in_batch.map(RecordText::Slice).or(member.text.as_ref().map(RecordText::of));
        let starts_group = match text {
            None => false,
            Some(text) if member.rejected.is_some() => self.key.rejected_starts_group(text),
            Some(text) => self.key.starts_group(text),
        };
        let ended = if starts_group { self.finish_group() } else { None };

        let group = self.group.get_or_insert_with(|| HeldRecord {
            place: member.place,
            context: member.context,
            ..HeldRecord::default()
        });
        if group.rejected.is_none() {
            group.rejected = member.rejected;
        }
        if group.rejected.is_some() {
            group.text = None;
        } else {
            let separator: &[u8] = if group.text.is_some() { b"," } else { b"{\"items\":[" };
            let group_text = group.text.get_or_insert_with(|| Spool::new(&self.space));
            group_text.push(separator);
            match member.text {
                Some(text) => group_text.append(text),
                None => group_text.push(text_in_batch.unwrap_or_default()),
            }
        }
        self.set_group_end(member.place.unwrap_or_default().end);
        ended
    }

    /// The fast path: adds sound members for as long as they are short and have the open group's
    /// key. Returns how many it has added.
    pub fn extend_group<'a>(&mut self, members: impl Iterator<Item = &'a [u8]>) -> usize {
        let Some(HeldRecord { text: Some(group_text), .. }) = &mut self.group else { return 0 };
        let mut count = 0;
        self.buffer.clear();
        for member in members {
            if member.len() >= MAX_BUFFERED_MEMBER
                || !self.key.is_unchanged(RecordText::Slice(member))
            {
                break;
            }
            self.buffer.push(b',');
            self.buffer.extend_from_slice(member);
            if self.buffer.len() >= BUFFER_LEN {
                group_text.push(&self.buffer);
                self.buffer.clear();
            }
            count += 1;
        }
        group_text.push(&self.buffer);
        count
    }

    /// Notes where in the input the open group's last member ends.
    pub fn set_group_end(&mut self, end: u64) {
        if let Some(HeldRecord { place: Some(place), .. }) = &mut self.group {
            place.end = end;
        }
    }

    pub fn finish_group(&mut self) -> Option<HeldRecord> {
        let mut group = self.group.take()?;
        if let Some(text) = &mut group.text {
            text.push(b"]}");
        }
        Some(group)
    }
}
