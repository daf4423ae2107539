//! Joins a type's own records into one, or into one for each run of a value.

use std::sync::Arc;

use recordmill_core::Format;
use recordmill_core::settings::Records;
use recordmill_store::{Space, Spool};

use super::assembler::Open;
use super::lookup::{Search, look_up};
use crate::record::Text;

/// A field that names a whole list must not pull that into memory.
const LONGEST_VALUE: usize = 1 << 20;

/// A record to be gathered. Its text is in the batch, or else in the record.
pub struct Member<'a> {
    pub slice: Option<&'a [u8]>,
    pub record: Open,
}

struct Watched {
    field: String,
    wanted: Option<String>,
    previous: Option<String>,
    seen: bool,
}

pub struct Gatherer {
    watched: Vec<Watched>,
    search: Search,
    space: Arc<Space>,
    group: Option<Open>,
    /// Whether some member's fields have been read.
    has_previous: bool,
    run: Vec<u8>,
}

impl Gatherer {
    pub fn new(records: &Records, format: Option<Format>, space: &Arc<Space>) -> Self {
        let watch = |(field, wanted): (&str, Option<&str>)| Watched {
            field: field.into(),
            wanted: wanted.map(Into::into),
            previous: None,
            seen: false,
        };
        let search = match format {
            Some(Format::Csv | Format::Fixed) => Search::Column,
            Some(Format::Edifact | Format::X12 | Format::Idoc) => Search::Segments,
            _ => Search::Path,
        };
        Self {
            watched: records.watched().map(watch).collect(),
            search,
            space: space.clone(),
            group: None,
            has_previous: false,
            run: Vec::new(),
        }
    }

    pub fn reads_members(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Returns the group that the member has ended. A rejected member costs its own group.
    pub fn add(&mut self, member: Member<'_>) -> Option<Open> {
        let Member { slice, record } = member;
        let text = slice.map(Text::Slice).or(record.text.as_ref().map(Text::of));
        let ended = if text.is_some_and(|text| self.changes(text, record.rejected)) {
            self.finish()
        } else {
            None
        };
        let group = self.group.get_or_insert_with(|| Open {
            byte: record.byte,
            envelope: record.envelope,
            ..Open::default()
        });
        group.rejected |= record.rejected;
        if group.rejected {
            group.text = None;
            return ended;
        }
        let separator: &[u8] = if group.text.is_some() { b"," } else { b"{\"items\":[" };
        let joined = group.text.get_or_insert_with(|| Spool::new(&self.space));
        joined.push(separator);
        match record.text {
            Some(text) => joined.append(text),
            None => joined.push(slice.unwrap_or_default()),
        }
        ended
    }

    /// Adds sound members for as long as they go on with the open group. Returns how many did.
    pub fn extend<'a>(&mut self, members: impl Iterator<Item = &'a [u8]>) -> usize {
        let Some(joined) = self.group.as_mut().and_then(|group| group.text.as_mut()) else {
            return 0;
        };
        let is_same = |watched: &Watched, member| {
            look_up(Text::Slice(member), &watched.field, self.search, LONGEST_VALUE)
                == watched.previous
        };
        let goes_on = |member: &&'a [u8]| {
            member.len() < LONGEST_VALUE && self.watched.iter().all(|one| is_same(one, member))
        };
        self.run.clear();
        let add = |member| {
            [&b","[..], member].iter().for_each(|piece: &&[u8]| self.run.extend_from_slice(piece))
        };
        let count = members.take_while(goes_on).map(add).count();
        joined.push(&self.run);
        count
    }

    pub fn finish(&mut self) -> Option<Open> {
        let mut group = self.group.take()?;
        group.text.iter_mut().for_each(|text| text.push(b"]}"));
        Some(group)
    }

    /// The watched fields that no member has had.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        self.watched
            .iter()
            .filter(|watched| self.has_previous && !watched.seen)
            .map(|watched| watched.field.as_str())
    }

    fn changes(&mut self, text: Text<'_>, rejected: bool) -> bool {
        let values: Vec<_> = self
            .watched
            .iter()
            .map(|watched| look_up(text, &watched.field, self.search, LONGEST_VALUE))
            .collect();
        // A damaged record that does not show its fields is taken for part of the open group.
        if values.is_empty() || rejected && values.iter().any(Option::is_none) {
            return false;
        }
        let mut all = std::mem::replace(&mut self.has_previous, true);
        for (watched, value) in self.watched.iter_mut().zip(values) {
            let is_wanted = |wanted: &str| value.as_deref().unwrap_or_default() == wanted;
            all &= value != watched.previous && watched.wanted.as_deref().is_none_or(is_wanted);
            watched.seen |= value.is_some();
            watched.previous = value;
        }
        all
    }
}
