//! Reads a file in the background, and keeps its records in the store.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use recordmill_core::Charset;
use recordmill_parsers::ValidationLevel;
use recordmill_store::TextLog;

use crate::choices::Choices;
use crate::source::Source;
use crate::{Attempt, lock};
use recordmill_core::Format;
use recordmill_engine::read::RecordEntry;
use recordmill_engine::read::{FrameScan, OpenedInput};
use recordmill_engine::{Diagnostic, Error, Profile, Reader, Report};

const FAULTS_PER_CODE: u64 = 1000;
const WORDS: usize = 10;

/// One reading of a file. It ends when nobody looks at it any more.
pub struct Viewing {
    pub source: Source,
    pub choices: Choices,
    pub profile: Profile,
    pub shelf: Mutex<Shelf>,
}

pub struct Shelf {
    pub texts: TextLog,
    cards: TextLog,
    latest_envelope: (Option<Arc<str>>, Range<u64>),
    pub documents: BTreeMap<u64, (Arc<OpenedInput>, Option<Charset>)>,
    pub faults: Vec<Diagnostic>,
    codes: BTreeMap<&'static str, u64>,
    pub records: u64,
    pub rejected: u64,
    pub bytes_read: u64,
    /// Set once reading has ended.
    pub report: Option<Report>,
    pub failure: Option<String>,
}

/// Where a record stands in its input and on the shelf.
pub struct Card {
    pub document: u64,
    pub bytes: Range<u64>,
    pub line: u64,
    /// Which loop of its message it is, or 0.
    pub part: u64,
    /// Counts the sound records from 1. It is 0 for a rejected one, whose text is the reason.
    pub number: u64,
    pub text: Range<u64>,
    pub envelope: Range<u64>,
}

impl Viewing {
    pub fn begin(source: Source, choices: Choices, profile: &Profile) -> Attempt<Arc<Self>> {
        let profile = choices.over(profile);
        let mut reading =
            profile.clone().reading_only(ValidationLevel::Elements).keep_envelopes(true);
        let (space, rules) = (profile.swap_space(), Arc::new(reading.rules()?));
        let (survey, opened) = FrameScan::begin(source.input(), &rules, &space);
        survey.into_invalid_settings().map_or(Ok(()), |invalid| Err(profile.explain(invalid)))?;
        if opened.as_ref().is_some_and(|opened| opened.format == Some(Format::X12)) {
            reading.settings.records.each.get_or_insert("interchange".into());
        }
        let mut reader = Reader::new([source.input()], &reading)?;
        let shelf = Shelf {
            texts: TextLog::new(&space),
            cards: TextLog::new(&space),
            latest_envelope: Default::default(),
            documents: opened.map(|opened| (0, (Arc::new(opened), None))).into_iter().collect(),
            faults: Vec::new(),
            codes: BTreeMap::new(),
            records: 0,
            rejected: 0,
            bytes_read: 0,
            report: None,
            failure: None,
        };
        let viewing = Arc::new(Self { source, choices, profile, shelf: Mutex::new(shelf) });
        let [own, of_faults, of_progress] = [(); 3].map(|()| Arc::downgrade(&viewing));
        reader.on_diagnostic(move |fault| _ = with(&of_faults, |shelf| shelf.note(fault)));
        reader.on_progress(move |bytes| _ = with(&of_progress, |shelf| shelf.bytes_read = bytes));
        std::thread::Builder::new().name("recordmill-view".into()).spawn(move || {
            let failure = fill(&mut reader, &own).err().map(|error| error.to_string());
            with(&own, |shelf| (shelf.report, shelf.failure) = (Some(reader.report()), failure));
        })?;
        Ok(viewing)
    }
}

fn with<T>(viewing: &Weak<Viewing>, change: impl FnOnce(&mut Shelf) -> T) -> Option<T> {
    viewing.upgrade().map(|viewing| change(&mut lock(&viewing.shelf)))
}

fn fill(reader: &mut Reader, viewing: &Weak<Viewing>) -> Result<(), Error> {
    while let (Some(entry), Some(viewing)) = (reader.stream().next_entry()?, viewing.upgrade()) {
        // The lock is taken for each piece, so that a giant record does not hold up the page.
        let change = |change: &dyn Fn(&mut Shelf) -> io::Result<()>| {
            let mut shelf = lock(&viewing.shelf);
            change(&mut shelf).map_err(|cause| Error::swap(cause, shelf.texts.space()))
        };
        let start = lock(&viewing.shelf).texts.end();
        match entry.text {
            Ok(text) => text.for_each_piece(|piece| change(&|shelf| shelf.texts.push(piece)))?,
            Err(reason) => change(&|shelf| shelf.texts.push(reason.message.as_bytes()))?,
        }
        change(&|shelf| shelf.add(&entry, start))?;
    }
    Ok(())
}

impl Shelf {
    fn note(&mut self, fault: &Diagnostic) {
        let count = self.codes.entry(fault.code).or_default();
        *count += 1;
        if *count <= FAULTS_PER_CODE {
            self.faults.push(fault.clone());
        }
    }

    pub fn fault_count(&self) -> u64 {
        self.codes.values().sum()
    }

    /// Its text stands from `start` to the end.
    fn add(&mut self, entry: &RecordEntry<'_>, start: u64) -> io::Result<()> {
        let (end, place) = (self.texts.end(), entry.place);
        if self.latest_envelope.0 != entry.context.envelope {
            self.texts.push(entry.context.envelope.as_deref().unwrap_or_default().as_bytes())?;
            self.latest_envelope = (entry.context.envelope.clone(), end..self.texts.end());
        }
        self.documents.entry(entry.input.number).or_insert_with(|| (entry.input.clone(), None)).1 =
            entry.charset;
        let (number, envelope) = (
            if entry.text.is_ok() { self.records - self.rejected + 1 } else { 0 },
            &self.latest_envelope.1,
        );
        let words: [u64; WORDS] = [
            entry.input.number,
            place.start,
            place.end,
            place.line.max(1),
            place.part,
            number,
            start,
            end,
            envelope.start,
            envelope.end,
        ];
        self.cards.push(words.map(u64::to_le_bytes).as_flattened())?;
        (self.records, self.rejected) = (self.records + 1, self.rejected + u64::from(number == 0));
        Ok(())
    }

    pub fn card(&self, index: u64) -> Attempt<Card> {
        if index >= self.records {
            return Err(format!("there is no record {}", index.saturating_add(1)).into());
        }
        let (mut words, len) = ([[0; 8]; WORDS], 8 * WORDS as u64);
        self.cards.read(index * len..(index + 1) * len).read_exact(words.as_flattened_mut())?;
        let [
            document,
            start,
            end,
            line,
            part,
            number,
            text_start,
            text_end,
            envelope_start,
            envelope_end,
        ] = words.map(u64::from_le_bytes);
        Ok(Card {
            document,
            bytes: start..end,
            line,
            part,
            number,
            text: text_start..text_end,
            envelope: envelope_start..envelope_end,
        })
    }

    /// The first `most` bytes of a text.
    pub fn text(&self, range: &Range<u64>, most: u64) -> Attempt<Vec<u8>> {
        let mut text = Vec::new();
        self.texts.read(range.clone()).take(most).read_to_end(&mut text)?;
        Ok(text)
    }

    /// The record that has this byte, or else the nearest before it.
    pub fn index_at(&self, document: u64, byte: u64) -> Attempt<Option<u64>> {
        let mut range = 0..self.records;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let card = self.card(middle)?;
            if (card.document, card.bytes.start) <= (document, byte) {
                range.start = middle + 1
            } else {
                range.end = middle
            }
        }
        let Some(last) = range.start.checked_sub(1) else {
            return Ok((self.records > 0).then_some(0));
        };
        Ok(Some(last - self.card(last)?.part.saturating_sub(1)))
    }
}
