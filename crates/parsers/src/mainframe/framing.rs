//! The ways in which a file of binary records is cut, and how to recognise each in a sample.

use recordmill_core::{Charset, Span, Window};
use recordmill_definitions::layout::Layout;
use recordmill_settings::{Framing, Input};

use crate::{BYTE_ORDER_MARK, DOS_END_MARK, Sample};

/// The length of a record's or block's prefix.
const PREFIX_LEN: usize = 4;
const EBCDIC_NEW_LINE: u8 = 0x15;
pub(super) const EBCDIC_LINE_FEED: u8 = 0x25;

/// The form of a record descriptor word (RDW), which is two bytes of length and two zeros.
#[derive(Clone, Copy)]
pub(super) struct RdwForm {
    counts_itself: bool,
    little_endian: bool,
    /// Whether the records stand in blocks, which have prefixes of the same form.
    pub blocks: bool,
}

#[derive(Clone, Copy)]
pub(super) enum RecordFraming {
    /// Either of these bytes ends a record.
    Lines([u8; 2]),
    /// Each record has this length.
    Fixed(usize),
    Prefixed(RdwForm),
}

/// What stands at a place of the input.
pub(super) enum Piece {
    /// `span` has the record without its prefix. It is not whole if the input ends inside it.
    Record {
        span: Span,
        is_whole: bool,
    },
    /// Bytes that stand between records, and end here.
    Gap(usize),
    BeyondWindow,
    BadPrefix,
}

impl RecordFraming {
    /// The framing that the profile states, completed by what the sample shows.
    pub fn choose(layout: &Layout, input: &Input, charset: Charset, sample: &Sample<'_>) -> Self {
        let length =
            input.record_length.map_or(layout.record_length(), |length| length.get() as usize);
        let fixed = Self::Fixed(length.max(1));
        let line_breaks =
            if charset.is_ebcdic() { [EBCDIC_NEW_LINE, EBCDIC_LINE_FEED] } else { *b"\r\n" };
        let fitting_prefix = || {
            let mut framings = RdwForm::candidates(input).into_iter().map(Self::Prefixed);
            framings.find(|framing| framing.fits(sample))
        };
        match input.framing {
            Some(Framing::Rdw) => {
                fitting_prefix().unwrap_or(Self::Prefixed(RdwForm::stated(input)))
            }
            Some(Framing::Lines) => Self::Lines(line_breaks),
            Some(Framing::Fixed) => fixed,
            None if input.record_length.is_some() => fixed,
            None if is_lines_of_text(sample.text, charset) => Self::Lines(line_breaks),
            None => match fitting_prefix() {
                // Where prefix and record together have the layout's length, it describes both.
                Some(prefixed) if !prefixed.cuts_every(length, sample) => prefixed,
                None if layout.has_only_text() && has_short_lines(sample, line_breaks, length) => {
                    Self::Lines(line_breaks)
                }
                _ => fixed,
            },
        }
    }

    /// Whether a line end follows each fixed record, for which the layout leaves no room.
    pub fn misses_line_ends(self, sample: &Sample<'_>) -> bool {
        let Self::Fixed(len) = self else { return false };
        let follows_each_record = |line_end: &[u8]| {
            let mut lines = sample.text.chunks_exact(len + line_end.len());
            let has_whole_lines = !sample.whole || [0, len].contains(&lines.remainder().len());
            lines.len() > 1 && has_whole_lines && lines.all(|line| line.ends_with(line_end))
        };
        let line_ends: [&[u8]; 5] =
            [b"\n", b"\r\n", b"\r", &[EBCDIC_NEW_LINE], &[EBCDIC_LINE_FEED]];
        line_ends.into_iter().any(follows_each_record)
    }

    /// The whole records in the sample.
    pub fn first_records<'a>(self, sample: &Sample<'a>) -> Vec<&'a [u8]> {
        let mut records = Vec::new();
        let mut block_left = 0;
        let mut at = 0;
        while at < sample.text.len() {
            at = match self.piece_at(window_of(sample), at, &mut block_left) {
                Piece::Record { span, is_whole: true } => {
                    records.push(&sample.text[span.clone()]);
                    span.end
                }
                Piece::Gap(end) => end,
                Piece::Record { is_whole: false, .. } | Piece::BeyondWindow | Piece::BadPrefix => {
                    break;
                }
            };
        }
        records
    }

    /// Whether prefixes lead from the sample's start to its end.
    fn fits(self, sample: &Sample<'_>) -> bool {
        let mut records = 0;
        let mut block_left = 0;
        let mut at = 0;
        while at < sample.text.len() {
            at = match self.piece_at(window_of(sample), at, &mut block_left) {
                Piece::Record { span, is_whole: true } if !span.is_empty() => {
                    records += 1;
                    span.end
                }
                Piece::Gap(end) => end,
                // A file that is cut off still shows its framing.
                Piece::Record { is_whole: false, .. } | Piece::BeyondWindow => return records > 1,
                Piece::Record { .. } | Piece::BadPrefix => return false,
            };
        }
        records > 0
    }

    /// Whether each of the first hundred records takes `length` bytes with its prefix.
    fn cuts_every(self, length: usize, sample: &Sample<'_>) -> bool {
        if length == 0 || sample.text.len() < length {
            return false;
        }
        let has_length = |at: usize| match self.piece_at(window_of(sample), at, &mut 0) {
            Piece::Record { span, .. } => span.end - at == length,
            Piece::Gap(_) | Piece::BeyondWindow | Piece::BadPrefix => false,
        };
        (0..sample.text.len() / length).take(100).all(|index| has_length(index * length))
    }

    /// What stands at `at`. `block_left` keeps count of the bytes left in the present block.
    pub fn piece_at(self, window: Window<'_>, at: usize, block_left: &mut usize) -> Piece {
        match self {
            Self::Lines(breaks) => line_at(window, at, breaks),
            Self::Fixed(len) => record_at(window, at, len),
            Self::Prefixed(form) => form.piece_at(window, at, block_left),
        }
    }

    /// The framing as reports and messages show it.
    pub fn name(self) -> String {
        match self {
            Self::Lines(_) => "lines".into(),
            Self::Fixed(len) => format!("{len} bytes"),
            Self::Prefixed(RdwForm { counts_itself, little_endian, blocks }) => format!(
                "rdw, counts_itself = {counts_itself}, little_endian = {little_endian}, \
                 blocks = {blocks}"
            ),
        }
    }
}

impl RdwForm {
    /// The form that the profile states, with that of z/OS for the rest.
    fn stated(input: &Input) -> Self {
        Self {
            counts_itself: input.rdw.counts_itself.unwrap_or(true),
            little_endian: input.rdw.little_endian.unwrap_or(false),
            blocks: input.rdw.blocks.unwrap_or(false),
        }
    }

    /// The forms that the profile leaves open, in the order in which they are tried. Blocks come
    /// first, since a file of blocks would also pass for one of long records.
    fn candidates(input: &Input) -> Vec<Self> {
        let choices = |stated: Option<bool>, both: [bool; 2]| match stated {
            Some(stated) => vec![stated],
            None => both.to_vec(),
        };
        let mut forms = Vec::new();
        for blocks in choices(input.rdw.blocks, [true, false]) {
            for little_endian in choices(input.rdw.little_endian, [false, true]) {
                for counts_itself in choices(input.rdw.counts_itself, [true, false]) {
                    forms.push(Self { counts_itself, little_endian, blocks });
                }
            }
        }
        forms
    }

    fn piece_at(self, window: Window<'_>, at: usize, block_left: &mut usize) -> Piece {
        let Some(&prefix) = window.bytes[at..].first_chunk() else {
            return record_at(window, at + PREFIX_LEN, 0);
        };
        let Some(len) = self.length_after(prefix) else { return Piece::BadPrefix };
        if !self.blocks {
            return record_at(window, at + PREFIX_LEN, len);
        }
        if *block_left == 0 {
            *block_left = len;
            return Piece::Gap(at + PREFIX_LEN);
        }
        if *block_left < PREFIX_LEN + len {
            return Piece::BadPrefix;
        }
        let piece = record_at(window, at + PREFIX_LEN, len);
        if matches!(piece, Piece::Record { .. }) {
            *block_left -= PREFIX_LEN + len;
        }
        piece
    }

    /// How many bytes a prefix says to follow it, if it has this form.
    fn length_after(self, prefix: [u8; PREFIX_LEN]) -> Option<usize> {
        let stated = match (self.little_endian, prefix) {
            (false, [high, low, 0, 0]) | (true, [low, high, 0, 0] | [0, 0, low, high]) => {
                usize::from(u16::from_be_bytes([high, low]))
            }
            _ => return None,
        };
        if self.counts_itself { stated.checked_sub(PREFIX_LEN) } else { Some(stated) }
    }
}

fn line_at(window: Window<'_>, at: usize, breaks: [u8; 2]) -> Piece {
    let rest = &window.bytes[at..];
    if rest.first().is_some_and(|first| breaks.contains(first) || *first == DOS_END_MARK) {
        return Piece::Gap(at + 1);
    }
    if rest.starts_with(BYTE_ORDER_MARK) {
        return Piece::Gap(at + BYTE_ORDER_MARK.len());
    }
    match memchr::memchr2(breaks[0], breaks[1], rest) {
        Some(len) => record_at(window, at, len),
        None if window.last => record_at(window, at, rest.len()),
        None => Piece::BeyondWindow,
    }
}

fn record_at(window: Window<'_>, start: usize, len: usize) -> Piece {
    let available = window.bytes.len();
    let is_whole = start + len <= available;
    if !is_whole && !window.last {
        return Piece::BeyondWindow;
    }
    Piece::Record { span: available.min(start)..available.min(start + len), is_whole }
}

/// Cutting looks only at bytes, so the character set does not matter.
fn window_of<'a>(sample: &Sample<'a>) -> Window<'a> {
    Window { bytes: sample.text, last: sample.whole, charset: Charset::Utf8 }
}

fn is_lines_of_text(bytes: &[u8], charset: Charset) -> bool {
    let text = charset.decode(bytes).0;
    let is_binary = |c: char| c.is_control() && !"\r\n\t\u{1A}".contains(c);
    text.contains('\n') && !text.contains(is_binary)
}

/// Whether the sample has several lines, and none is longer than a record. That shows lines even
/// where values hold control characters, such as LOW-VALUES.
fn has_short_lines(sample: &Sample<'_>, breaks: [u8; 2], record_len: usize) -> bool {
    let mut lines = sample.text.split(|byte| breaks.contains(byte));
    sample.text.len() > record_len && lines.all(|line| line.len() <= record_len)
}
