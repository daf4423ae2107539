//! Cuts COBOL source text into sentences of words, in fixed columns or in free form.

use std::mem;
use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{is_not, take_until};
use nom::character::complete::{char, multispace0};
use nom::combinator::{recognize, rest};
use nom::multi::{many0, many1_count};
use nom::sequence::preceded;
use nom::{IResult, Parser};

/// The code in fixed columns, from its indicator on. Sequence numbers stand on either side.
const CODE_COLUMNS: Range<usize> = 6..72;

/// Like a level number, these words cannot stand in the left margin of fixed columns.
const HEADINGS: [&str; 3] = ["IDENTIFICATION", "SPECIAL-NAMES", "DECIMAL-POINT"];

/// These words only shape a compiler's listing.
const LISTING_DIRECTIVES: [&str; 4] = ["EJECT", "SKIP1", "SKIP2", "SKIP3"];

#[derive(Default)]
pub(super) struct Sentence {
    /// The line that it begins in, from 1.
    pub line: usize,
    /// Its words in upper case, without punctuation. There is at least one.
    pub words: Vec<String>,
}

pub(super) fn split(text: &str) -> Vec<Sentence> {
    let text = text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}');
    let has_fixed_columns = !text.lines().any(has_code_in_margin);
    let mut sentences = Vec::new();
    let mut sentence = Sentence::default();
    for (index, line) in text.lines().enumerate() {
        let line = if has_fixed_columns { without_margins(line) } else { line };
        let Ok((_, words)) = words(without_comment(line)) else { continue };
        for word in words {
            if sentence.words.is_empty() {
                sentence.line = index + 1;
            }
            let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word).to_uppercase();
            if !bare.is_empty() && !LISTING_DIRECTIVES.contains(&bare.as_str()) {
                sentence.words.push(bare);
            }
            if word.ends_with('.') && !sentence.words.is_empty() {
                sentences.push(mem::take(&mut sentence));
            }
        }
    }
    if !sentence.words.is_empty() {
        sentences.push(sentence);
    }
    sentences
}

fn has_code_in_margin(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    let is_level = matches!(word.len(), 1 | 2) && word.parse::<u8>().is_ok();
    let is_heading =
        HEADINGS.iter().any(|heading| word.trim_end_matches('.').eq_ignore_ascii_case(heading));
    let indent = line.len() - line.trim_start().len();
    (is_level || is_heading) && !line.starts_with('\t') && indent < CODE_COLUMNS.start
}

fn without_margins(line: &str) -> &str {
    let has_tab_in_margin = line.bytes().take(CODE_COLUMNS.start).any(|byte| byte == b'\t');
    if is_comment(line) || has_tab_in_margin {
        return line;
    }
    // A line that ends with a period has no sequence number on the right, however long it is.
    let code = match line.get(CODE_COLUMNS) {
        Some(code) if !line.trim_end().ends_with('.') => code,
        _ => line.get(CODE_COLUMNS.start..).unwrap_or_default(),
    };
    // The indicator `/` marks a comment, and `-` a continuation.
    if code.starts_with('/') { "" } else { code.trim_start_matches('-') }
}

fn without_comment(line: &str) -> &str {
    if is_comment(line) { "" } else { line.split("*>").next().unwrap_or_default() }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('*')
}

/// Splits a line at the blanks outside its literals.
fn words(line: &str) -> IResult<&str, Vec<&str>> {
    let literal =
        |closing: &'static str, quote| recognize((char(quote), take_until(closing), char(quote)));
    let unclosed_literal = recognize((alt((char('"'), char('\''))), rest));
    let piece = alt((literal("\"", '"'), literal("'", '\''), unclosed_literal, is_not(" \t\"'")));
    many0(preceded(multispace0, recognize(many1_count(piece)))).parse(line)
}
