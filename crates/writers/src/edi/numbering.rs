//! Fills in what follows from a message's own structure: the numbers of HL and CPS, and the line
//! counts of CTT and CNT. A value that the record gives is never changed.

use std::ops::RangeInclusive;

use recordmill_definitions::edi::counted_tag;

use super::settings::EdiStandard;
use crate::error::Refusal;
use crate::segments::Fields;

/// The transaction sets whose guides demand HL04, which says whether a level has any under it.
const NEEDS_CHILD_CODE: [&[u8]; 4] = [b"270", b"271", b"278", b"837"];

/// The fields that a segment gets in addition to its own.
pub(super) type AddedFields = Vec<(&'static str, Vec<u8>)>;

/// An HL or CPS segment that later ones may stand under.
struct OpenLevel {
    depth: usize,
    number: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Numbering {
    level_tag: &'static [u8],
    total_tag: &'static [u8],
    /// The tag that the message's total counts. It is empty if that is not known.
    pub line_tag: &'static [u8],
    pub lines: u64,
    /// Whether the latest level is a child of the one before it.
    pub follows_parent: bool,
    latest_number: Vec<u8>,
    needs_child_code: bool,
    open_levels: Vec<OpenLevel>,
    highest_number: u64,
    /// The numbers that levels have been given here, in rising order.
    own_numbers: Vec<RangeInclusive<u64>>,
    /// The count that has been filled in, if any.
    filled_count: Option<u64>,
}

impl Numbering {
    pub fn begin_message(&mut self, standard: EdiStandard, message_type: &[u8]) {
        match standard {
            EdiStandard::Edifact => {
                self.level_tag = b"CPS";
                self.total_tag = b"CNT";
                self.line_tag = b"LIN";
            }
            EdiStandard::X12 => {
                self.level_tag = b"HL";
                self.total_tag = b"CTT";
                self.line_tag = counted_tag(message_type).unwrap_or_default().as_bytes();
            }
        }
        self.lines = 0;
        self.needs_child_code = NEEDS_CHILD_CODE.contains(&message_type);
        self.open_levels.clear();
        self.highest_number = 0;
        self.own_numbers.clear();
        self.filled_count = None;
    }

    /// Refuses a message whose count has been filled in before its last line.
    pub fn end_message(&mut self) -> Result<(), Refusal> {
        if self.filled_count.take().is_some_and(|count| count != self.lines) {
            let tag = String::from_utf8_lossy(self.total_tag);
            return Err(Refusal::shape(format!(
                "lines follow the {tag}, so it must give its own count"
            )));
        }
        Ok(())
    }

    /// Whether a segment with this tag may get further fields.
    #[inline]
    pub fn may_complete(&self, tag: &[u8]) -> bool {
        tag == self.level_tag || tag == self.total_tag
    }

    /// Takes note of any segment. `depth` is the number of those that it stands under.
    #[inline]
    pub fn note(&mut self, depth: usize, tag: &[u8]) {
        // A segment ends the levels at its own depth and below.
        while self.open_levels.pop_if(|level| level.depth >= depth).is_some() {}
        self.lines += u64::from(tag == self.line_tag);
    }

    /// The fields that a segment which has been noted lacks. An added HL04 says that no level follows.
    pub fn complete(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
    ) -> Result<AddedFields, Refusal> {
        let given = |key: &str| {
            let is_key = |own: &[u8]| own.strip_suffix(b"_1").unwrap_or(own) == key.as_bytes();
            let found = fields.iter().find(|(own, value)| is_key(own) && !value.is_empty());
            found.map(|(_, value)| value)
        };
        let mut added = AddedFields::new();
        let count = self.lines.to_string().into_bytes();
        match tag {
            b"HL" => {
                self.number_level(
                    depth,
                    ["HL01", "HL02"].map(|key| (key, given(key))),
                    &mut added,
                )?;
                if self.needs_child_code && given("HL01").is_none() && given("HL04").is_none() {
                    added.push(("HL04", b"0".into()));
                }
            }
            b"CPS" => {
                self.number_level(
                    depth,
                    ["CPS01", "CPS02"].map(|key| (key, given(key))),
                    &mut added,
                )?;
            }
            b"CTT" if given("CTT01").is_none() && !self.line_tag.is_empty() => {
                added.push(("CTT01", count));
            }
            b"CNT" if given("CNT01_2").is_none() => match given("CNT01") {
                None => added.extend([("CNT01", b"2".into()), ("CNT01_2", count)]),
                Some(b"2") => added.push(("CNT01_2", count)),
                Some(_) => {}
            },
            _ => {}
        }
        if tag == self.total_tag && !added.is_empty() {
            self.filled_count.get_or_insert(self.lines);
        }
        Ok(added)
    }

    /// `fields` are the keys of the level's number and of its parent's, each with its given value.
    fn number_level(
        &mut self,
        depth: usize,
        fields: [(&'static str, Option<&[u8]>); 2],
        added: &mut AddedFields,
    ) -> Result<(), Refusal> {
        let [(number_key, given_number), (parent_key, given_parent)] = fields;
        let as_integer = |number: &[u8]| str::from_utf8(number).ok()?.trim().parse::<u64>().ok();
        let next = self.highest_number.saturating_add(1);
        let given_integer = given_number.and_then(as_integer);
        self.highest_number = self.highest_number.max(given_integer.unwrap_or(next));
        let number = given_number.map_or_else(|| next.to_string().into_bytes(), <[u8]>::to_vec);
        if given_number.is_none() {
            added.push((number_key, number.clone()));
            self.note_own_number(next);
        } else if let Some(given) = given_integer
            && self.has_given_out(given)
        {
            return Err(Refusal::value(format!(
                "{number_key} is {given}, which an earlier level without a number has got; number all levels, or none"
            )));
        }
        if let (None, Some(parent)) = (given_parent, self.open_levels.last()) {
            added.push((parent_key, parent.number.clone()));
        }
        self.follows_parent = match given_parent {
            Some(parent) => parent == self.latest_number,
            None => self.open_levels.last().is_some_and(|open| open.number == self.latest_number),
        };
        self.latest_number.clone_from(&number);
        self.open_levels.push(OpenLevel { depth, number });
        Ok(())
    }

    fn note_own_number(&mut self, number: u64) {
        match self.own_numbers.last_mut() {
            Some(run) if run.end().saturating_add(1) == number => *run = *run.start()..=number,
            _ => self.own_numbers.push(number..=number),
        }
    }

    fn has_given_out(&self, number: u64) -> bool {
        let index = self.own_numbers.partition_point(|run| *run.end() < number);
        self.own_numbers.get(index).is_some_and(|run| run.contains(&number))
    }
}
