//! `--group-by` and `--new-record-on`, for the records of an input without a layout.

use recordmill_core::Format;
use recordmill_settings::Records;

use super::lookup::{Search, look_up};
use crate::record::RecordText;

struct Watched {
    field: String,
    wanted: Option<String>,
    previous: Option<String>,
    seen: bool,
}

pub struct GroupKey {
    watched: Vec<Watched>,
    /// Whether one changed field starts a group. Otherwise all must change.
    one_is_enough: bool,
    search: Search,
    /// Whether some record's fields have been read.
    has_previous: bool,
}

impl GroupKey {
    pub fn new(records: &Records, format: Option<Format>) -> Self {
        let watch = |(field, wanted): (&str, Option<&str>)| Watched {
            field: field.into(),
            wanted: wanted.map(Into::into),
            previous: None,
            seen: false,
        };
        Self {
            watched: records.watched().map(watch).collect(),
            one_is_enough: !records.group_by.is_empty(),
            search: Search::of(format),
            has_previous: false,
        }
    }

    pub fn watches_any(&self) -> bool {
        !self.watched.is_empty()
    }

    /// The watched fields that no record has had.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        let unseen = self.watched.iter().filter(|watched| self.has_previous && !watched.seen);
        unseen.map(|watched| watched.field.as_str())
    }

    /// Whether the record has all the values of the one before it.
    pub fn is_same(&self, text: RecordText<'_>) -> bool {
        self.watched
            .iter()
            .all(|watched| look_up(text, &watched.field, self.search) == watched.previous)
    }

    /// Takes the next record, and says whether it begins a group.
    pub fn starts_group(&mut self, text: RecordText<'_>) -> bool {
        self.take(text, false)
    }

    pub(super) fn take(&mut self, text: RecordText<'_>, rejected: bool) -> bool {
        let values: Vec<_> =
            self.watched.iter().map(|watched| look_up(text, &watched.field, self.search)).collect();
        // A damaged record that does not show its fields is taken for part of the open group.
        if values.is_empty() || rejected && values.iter().any(Option::is_none) {
            return false;
        }
        let had_previous = std::mem::replace(&mut self.has_previous, true);
        let mut changed = 0;
        for (watched, value) in self.watched.iter_mut().zip(values) {
            let is_wanted = |wanted: &str| value.as_deref().unwrap_or_default() == wanted;
            if value != watched.previous && watched.wanted.as_deref().is_none_or(is_wanted) {
                changed += 1;
            }
            watched.seen |= value.is_some();
            watched.previous = value;
        }
        let needed = if self.one_is_enough { 1 } else { self.watched.len() };
        had_previous && changed >= needed
    }
}
