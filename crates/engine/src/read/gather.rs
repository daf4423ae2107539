//! Joins a type's own records into groups: one for the whole input, or one for each run of a key.
//!
//! A group is the record `{"items":[…]}`. A rejected member rejects its own group. If its key cannot be
//! read, it may belong to the group before it or to the one after it, so both are rejected as one.

use std::collections::BTreeMap;
use std::sync::Arc;

use recordmill_core::Format;
use recordmill_settings::Records;
use recordmill_store::{Spool, SwapSpace};
use serde_json::value::RawValue;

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
    /// Whether the latest member's key could not be read.
    follows_unknown_key: bool,
    /// The envelope of the latest member, which the group's has been compared with.
    latest_envelope: Option<Arc<str>>,
    /// Collects short members, so that the spool takes them in one piece.
    buffer: Vec<u8>,
}

impl Gatherer {
    pub fn new(records: &Records, format: Option<Format>, space: &Arc<SwapSpace>) -> Self {
        Self {
            key: GroupKey::new(records, format),
            space: space.clone(),
            group: None,
            follows_unknown_key: false,
            latest_envelope: None,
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
        let keyed_text = text.filter(|&text| match &member.rejected {
            Some(rejection) => self.key.is_readable_in(text, rejection.code),
            None => true,
        });
        let has_new_key = keyed_text.is_some_and(|text| self.key.starts_group(text));
        let starts_group = has_new_key && !self.follows_unknown_key;
        self.follows_unknown_key = keyed_text.is_none();
        let ended = if starts_group { self.finish_group() } else { None };

        self.share_envelope(member.context.envelope.as_ref());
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

    /// Takes the envelope of further members. The open group keeps only what all of its members have in theirs.
    pub fn share_envelope(&mut self, envelope: Option<&Arc<str>>) {
        let Some(envelope) = envelope else { return };
        let latest = self.latest_envelope.replace(envelope.clone());
        let is_new = latest.is_none_or(|latest| !Arc::ptr_eq(&latest, envelope));
        if is_new
            && let Some(group) = &mut self.group
            && let Some(shared) = &mut group.context.envelope
            && let Ok(common) = common_members(shared, envelope)
        {
            *shared = common.into();
        }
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

/// The members that two JSON objects both have with the same value.
fn common_members(first: &str, second: &str) -> serde_json::Result<String> {
    let mut common: BTreeMap<String, &RawValue> = serde_json::from_str(first)?;
    let others: BTreeMap<String, &RawValue> = serde_json::from_str(second)?;
    common.retain(|key, value| others.get(key).is_some_and(|other| other.get() == value.get()));
    serde_json::to_string(&common)
}
