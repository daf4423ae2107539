//! What the redaction of every type works with: the replacer, the list of what is kept, the
//! amounts, and the output.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use recordmill_core::Charset;

use super::amounts::{Amount, Ledger, Progress};
use super::error::RedactError;
use super::kept::{KeptKind, KeptValues};
use super::names::may_be_code;
use super::replace::{Replacer, is_binary};
use super::windows::{TextWindow, for_each_window};
use super::written_number::WrittenNumber;

/// So many amounts wait for their totals at most.
const MAX_OPEN_AMOUNTS: usize = 20_000;
/// A count up to this is kept even in a shorter file.
const MIN_MAX_COUNT: u64 = 999;
/// It overwrites binary data. It is no UTF-8, no usual delimiter, and no part of a packed number.
const FILLER: u8 = 0xFA;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AmountPolicy {
    Replace,
    /// The last resort, if a total could not be kept right.
    Keep,
}

pub struct Redactor {
    pub replacer: Replacer,
    pub kept: KeptValues,
    /// Whether a table's first row was replaced, since it may be data.
    pub has_doubtful_header: bool,
    /// The names of `--keep`, each with whether it has been met.
    chosen: Vec<(String, bool)>,
    amount_policy: AmountPolicy,
    ledger: Ledger,
    /// No count or length can be greater than the file is long.
    max_count: u64,
    output: File,
    /// New texts of amounts, with their offsets.
    patches: Vec<(u64, Vec<u8>)>,
}

/// What a [`Redactor`] has made.
pub struct Draft {
    pub file: File,
    pub kept: KeptValues,
    pub has_doubtful_header: bool,
    /// The names of `--keep` that the file lacks.
    pub unmet_names: Vec<String>,
}

impl Redactor {
    pub fn new(
        charset: Charset,
        file_len: u64,
        keep: &[String],
        amount_policy: AmountPolicy,
        output: File,
    ) -> Result<Self, RedactError> {
        Ok(Self {
            replacer: Replacer::new(charset)?,
            kept: KeptValues::default(),
            has_doubtful_header: false,
            chosen: keep.iter().map(|name| (name.trim().into(), false)).collect(),
            amount_policy,
            ledger: Ledger::default(),
            max_count: file_len.max(MIN_MAX_COUNT),
            output,
            patches: Vec::new(),
        })
    }

    /// Writes the text, as `redact` changes a copy of each window. It returns how far it has come.
    pub fn rewrite(
        &mut self,
        text: &mut dyn Read,
        mut redact: impl FnMut(&mut Self, TextWindow<'_>, &mut [u8]) -> Result<usize, RedactError>,
    ) -> Result<(), RedactError> {
        let mut out = Vec::new();
        for_each_window(text, |window| {
            window.bytes.clone_into(&mut out);
            let len = redact(self, window, &mut out)?;
            if self.ledger.new_count() > MAX_OPEN_AMOUNTS {
                self.settle_amounts(Progress::Midway);
            }
            self.write(window.offset, &mut out[..len])?;
            Ok(len)
        })
    }

    /// Writes `text` at `offset`, and the patches into it or into what came before.
    fn write(&mut self, offset: u64, text: &mut [u8]) -> io::Result<()> {
        self.patches.sort_by_key(|&(at, _)| at);
        let in_text = self.patches.partition_point(|&(at, _)| at < offset);
        for (at, patch) in self.patches.split_off(in_text) {
            text[(at - offset) as usize..][..patch.len()].copy_from_slice(&patch);
        }
        for (at, patch) in self.patches.drain(..) {
            self.output.seek(SeekFrom::Start(at))?;
            self.output.write_all(&patch)?;
        }
        self.output.seek(SeekFrom::Start(offset))?;
        self.output.write_all(text)
    }

    pub fn finish(mut self) -> io::Result<Draft> {
        self.settle_amounts(Progress::Complete);
        let end = self.output.stream_position()?;
        self.write(end, &mut [])?;
        let unmet = self.chosen.into_iter().filter(|(_, is_met)| !is_met);
        Ok(Draft {
            file: self.output,
            kept: self.kept,
            has_doubtful_header: self.has_doubtful_header,
            unmet_names: unmet.map(|(name, _)| name).collect(),
        })
    }

    /// Whether `--keep` names it. If so, it is noted as kept.
    pub fn is_chosen(&mut self, name: impl AsRef<[u8]>) -> bool {
        let name = name.as_ref().trim_ascii();
        let is_named =
            |(chosen, _): &&mut (String, bool)| chosen.as_bytes().eq_ignore_ascii_case(name);
        let Some((_, is_met)) = self.chosen.iter_mut().find(is_named) else { return false };
        *is_met = true;
        self.kept.note(KeptKind::Chosen, name);
        true
    }

    /// Replaces the value of this field, unless `--keep` names that.
    pub fn value(&mut self, name: impl AsRef<[u8]>, text: &mut [u8]) {
        if !self.is_chosen(name) {
            self.replacer.replace(text);
        }
    }

    /// Keeps what looks like a code of up to `max_len` characters, and replaces anything else.
    pub fn code(&mut self, name: impl AsRef<[u8]>, text: &mut [u8], max_len: usize) {
        let code = text.trim_ascii();
        if code.len() > max_len || !may_be_code(code) {
            return self.value(name, text);
        }
        self.kept.note_code(name, code);
    }

    /// Whether the text can be a count of something in the file.
    pub fn is_count(&self, text: &[u8]) -> bool {
        let number = str::from_utf8(text).ok().and_then(|text| text.trim().parse::<u64>().ok());
        number.is_some_and(|number| number <= self.max_count)
    }

    /// Keeps a count, and replaces anything else.
    pub fn count(&mut self, name: impl AsRef<[u8]>, text: &mut [u8]) {
        if self.is_count(text) {
            self.kept.note(KeptKind::Count, name);
        } else {
            self.value(name, text);
        }
    }

    /// Replaces text word by word, and overwrites anything else but for its line breaks.
    pub fn payload(&mut self, bytes: &mut [u8]) {
        if str::from_utf8(bytes).is_ok() && !bytes.iter().any(|&byte| byte == 0 || is_binary(byte))
        {
            return self.replacer.replace_words(bytes);
        }
        overwrite(bytes, b"\r\n");
    }

    /// Takes a number that is or goes into a total. Its text is replaced when the amounts are settled.
    /// `owner` is its segment's tag, or its node's name.
    pub fn amount(&mut self, owner: &[u8], name: &str, number: WrittenNumber) -> Amount {
        let is_chosen = self.is_chosen(owner) || self.is_chosen(name);
        self.ledger.add(number, name, !is_chosen && self.amount_policy == AmountPolicy::Replace)
    }

    pub fn settle_amounts(&mut self, progress: Progress) {
        self.ledger.change_parts(progress, || self.replacer.random());
        self.ledger.settle(progress, |outcome| {
            let text = outcome.number.in_place(outcome.value);
            let is_chosen =
                self.chosen.iter().any(|(name, _)| name.eq_ignore_ascii_case(outcome.name));
            if !is_chosen && (text.is_none() || outcome.is_unchanged && outcome.value != 0) {
                self.kept.note(KeptKind::Amount, outcome.name);
            }
            self.patches.extend(text.map(|text| (outcome.number.at, text)));
        });
    }
}

/// Overwrites binary data, but for the `spared` bytes.
pub fn overwrite(bytes: &mut [u8], spared: &[u8]) {
    for byte in bytes.iter_mut().filter(|byte| !spared.contains(byte)) {
        *byte = FILLER;
    }
}
