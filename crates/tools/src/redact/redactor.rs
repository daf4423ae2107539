//! What the redaction of every type works with: the replacer, the list of what is kept, the
//! amounts, and the output.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use recordmill_core::Charset;

use super::amounts::{Amount, AmountGraph, Progress};
use super::error::RedactError;
use super::kept::{KeptKind, KeptValues};
use super::names::may_be_code;
use super::replace::{Replacer, has_binary_bytes};
use super::windows::{TextWindow, for_each_window};
use super::written_number::WrittenNumber;

/// With more new amounts than this, the redactor settles them before their totals have come.
const MAX_OPEN_AMOUNTS: usize = 20_000;
/// A count up to this is kept, even if the file has fewer bytes.
const SMALL_COUNT: u64 = 999;
/// This byte overwrites binary data. It is not UTF-8, a usual delimiter or part of a packed number.
const FILLER: u8 = 0xFA;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AmountPolicy {
    Replace,
    /// The last resort, if a total could not be kept right.
    Keep,
}

/// A name that the user has given to `--keep`.
struct KeepName {
    name: String,
    is_in_file: bool,
}

/// Replaces the values that a file type finds, and writes the result.
pub struct Redactor {
    pub replacer: Replacer,
    pub kept: KeptValues,
    /// Whether a table's first row was replaced, since it may be data.
    pub has_doubtful_header: bool,
    keep_names: Vec<KeepName>,
    amount_policy: AmountPolicy,
    graph: AmountGraph,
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
    pub unmatched_keep_names: Vec<String>,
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
            keep_names: keep
                .iter()
                .map(|name| KeepName { name: name.trim().into(), is_in_file: false })
                .collect(),
            amount_policy,
            graph: AmountGraph::default(),
            max_count: file_len.max(SMALL_COUNT),
            output,
            patches: Vec::new(),
        })
    }

    /// Redacts the whole text, a window at a time.
    ///
    /// `redact` changes a copy of the window in place, and returns how many bytes it has finished.
    /// The rest comes again in the next window.
    pub fn rewrite(
        &mut self,
        text: &mut dyn Read,
        mut redact: impl FnMut(&mut Self, TextWindow<'_>, &mut [u8]) -> Result<usize, RedactError>,
    ) -> Result<(), RedactError> {
        let mut out = Vec::new();
        for_each_window(text, |window| {
            window.bytes.clone_into(&mut out);
            let len = redact(self, window, &mut out)?;
            if self.graph.new_count() > MAX_OPEN_AMOUNTS {
                self.settle_amounts(Progress::Midway);
            }
            self.write(window.offset, &mut out[..len])?;
            Ok(len)
        })
    }

    /// Writes `text` at `offset`, and applies the waiting patches to it and to the earlier output.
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
        let unmatched = self.keep_names.into_iter().filter(|keep| !keep.is_in_file);
        Ok(Draft {
            file: self.output,
            kept: self.kept,
            has_doubtful_header: self.has_doubtful_header,
            unmatched_keep_names: unmatched.map(|keep| keep.name).collect(),
        })
    }

    /// Whether `--keep` has this name. If so, the name is added to the list of what is kept.
    pub fn keeps(&mut self, name: impl AsRef<[u8]>) -> bool {
        let name = name.as_ref().trim_ascii();
        let is_named = |keep: &&mut KeepName| keep.name.as_bytes().eq_ignore_ascii_case(name);
        let Some(keep) = self.keep_names.iter_mut().find(is_named) else { return false };
        keep.is_in_file = true;
        self.kept.note(KeptKind::Requested, name);
        true
    }

    /// Replaces the value of this field, unless `--keep` names that.
    pub fn redact_value(&mut self, name: impl AsRef<[u8]>, text: &mut [u8]) {
        if !self.keeps(name) {
            self.replacer.replace(text);
        }
    }

    /// Keeps what looks like a code of up to `max_len` characters, and replaces anything else.
    pub fn redact_code(&mut self, name: impl AsRef<[u8]>, text: &mut [u8], max_len: usize) {
        let code = text.trim_ascii();
        if code.len() > max_len || !may_be_code(code) {
            return self.redact_value(name, text);
        }
        self.kept.note_code(name, code);
    }

    /// Whether the text can be a count of something in the file.
    pub fn is_count(&self, text: &[u8]) -> bool {
        let number = str::from_utf8(text).ok().and_then(|text| text.trim().parse::<u64>().ok());
        number.is_some_and(|number| number <= self.max_count)
    }

    /// Keeps a count, and replaces anything else.
    pub fn redact_count(&mut self, name: impl AsRef<[u8]>, text: &mut [u8]) {
        if self.is_count(text) {
            self.kept.note(KeptKind::Count, name);
        } else {
            self.redact_value(name, text);
        }
    }

    /// Replaces text word by word, and overwrites anything else but for its line breaks.
    pub fn redact_payload(&mut self, bytes: &mut [u8]) {
        if str::from_utf8(bytes).is_ok() && !has_binary_bytes(bytes) {
            self.replacer.replace_words(bytes);
        } else {
            overwrite(bytes, b"\r\n");
        }
    }

    /// Takes a number that is or goes into a total. Its text is replaced when the amounts are settled.
    /// `owner` is its segment's tag, or its node's name.
    pub fn add_amount(&mut self, owner: &[u8], name: &str, number: WrittenNumber) -> Amount {
        let is_requested = self.keeps(owner) || self.keeps(name);
        let may_change = !is_requested && self.amount_policy == AmountPolicy::Replace;
        self.graph.add(number, name, may_change)
    }

    /// Gives the waiting amounts new values, and queues their new texts as patches.
    pub fn settle_amounts(&mut self, progress: Progress) {
        self.graph.change_parts(progress, || self.replacer.random());
        self.graph.settle(progress, |amount| {
            let new_text = amount.number.in_place(amount.value);
            let stays = new_text.is_none() || amount.is_unchanged && amount.value != 0;
            let is_requested =
                self.keep_names.iter().any(|keep| keep.name.eq_ignore_ascii_case(amount.name));
            if stays && !is_requested {
                self.kept.note(KeptKind::Amount, amount.name);
            }
            if let Some(text) = new_text {
                self.patches.push((amount.number.at, text));
            }
        });
    }
}

/// Overwrites binary data, but for the `spared` bytes.
pub fn overwrite(bytes: &mut [u8], spared: &[u8]) {
    for byte in bytes.iter_mut().filter(|byte| !spared.contains(byte)) {
        *byte = FILLER;
    }
}
