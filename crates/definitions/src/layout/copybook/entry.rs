//! The text of a copybook, as a list of its data description entries.

use nom::branch::alt;
use nom::bytes::complete::{is_not, take_until};
use nom::character::complete::{char, multispace0};
use nom::combinator::recognize;
use nom::multi::{many0, many1_count};
use nom::sequence::preceded;
use nom::{IResult, Parser};
use recordmill_settings::Usage;

use super::key_of;
use super::program::Program;

#[derive(Clone, Default)]
pub struct Entry {
    pub line: usize,
    pub level: u8,
    pub name: String,
    pub picture: Option<String>,
    /// With the size of a float.
    pub usage: Option<(Usage, usize)>,
    /// Whether its usage is NATIONAL.
    pub is_national: bool,
    pub is_synchronized: bool,
    pub separate_sign: bool,
    pub redefines: bool,
    pub occurs: Option<usize>,
    /// The name of the table's counter, and then those of the groups that it is in.
    pub depending: Vec<String>,
}

impl Entry {
    pub fn flaw(&self, what: &str) -> String {
        format!("line {}: `{}` {what}", self.line, self.name)
    }

    /// With the clauses that a group passes on to its items.
    pub fn inheriting(&self, parent: Option<&Self>) -> Self {
        let may_have_sign = self.picture.as_ref().is_none_or(|picture| picture.starts_with('S'));
        Self {
            usage: self.usage.or(parent.and_then(|parent| parent.usage)),
            is_national: self.is_national
                || self.usage.is_none() && parent.is_some_and(|parent| parent.is_national),
            is_synchronized: self.is_synchronized
                || parent.is_some_and(|parent| parent.is_synchronized),
            separate_sign: self.separate_sign
                || may_have_sign && parent.is_some_and(|parent| parent.separate_sign),
            ..self.clone()
        }
    }
}

/// `program` learns what the text says beyond its entries.
pub fn parse(text: &str, program: &mut Program) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    let mut take = |line: usize, sentence: &[String]| -> Result<(), String> {
        if let Some(words) = program.entry_in(sentence) {
            entries.extend(entry(line, words)?);
        }
        Ok(())
    };
    let mut sentence = Vec::new();
    let mut first_line = 0;
    for (index, line) in code_lines(text).enumerate() {
        for word in words(line).map(|(_, words)| words).unwrap_or_default() {
            if sentence.is_empty() {
                first_line = index + 1;
            }
            let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word).to_uppercase();
            let is_listing = matches!(bare.as_str(), "" | "EJECT" | "SKIP1" | "SKIP2" | "SKIP3");
            sentence.extend((!is_listing).then_some(bare));
            if word.ends_with('.') && !sentence.is_empty() {
                take(first_line, &std::mem::take(&mut sentence))?;
            }
        }
    }
    take(first_line, &sentence)?;
    if entries.is_empty() { Err("it describes no record".into()) } else { Ok(entries) }
}

/// Like a level number, these words cannot stand in the left margin of fixed columns.
const HEADINGS: [&str; 3] = ["IDENTIFICATION", "SPECIAL-NAMES", "DECIMAL-POINT"];

/// Each line without its comment, and without the margins if the text is in fixed columns.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = || text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}').lines();
    let begins_with_level = |line: &str| {
        let level = line.split_whitespace().next().unwrap_or_default();
        let is_level = matches!(level.len(), 1 | 2) && level.parse::<u8>().is_ok();
        let is_heading = HEADINGS
            .iter()
            .any(|heading| level.trim_end_matches('.').eq_ignore_ascii_case(heading));
        (is_level || is_heading)
            && !line.starts_with('\t')
            && line.len() - line.trim_start().len() < 6
    };
    let is_fixed = !lines().any(begins_with_level);
    lines().map(move |mut line| {
        let is_comment = |line: &str| line.trim_start().starts_with('*');
        if is_fixed && !is_comment(line) && !line.bytes().take(6).any(|byte| byte == b'\t') {
            let runs_on = line.trim_end().ends_with('.');
            line = line.get(6..72).filter(|_| !runs_on).or(line.get(6..)).unwrap_or_default();
            line = if line.starts_with('/') { "" } else { line.trim_start_matches('-') };
        }
        if is_comment(line) { "" } else { line.split("*>").next().unwrap_or_default() }
    })
}

fn words(line: &str) -> IResult<&str, Vec<&str>> {
    let literal =
        |quote: &'static str, sign| recognize((char(sign), take_until(quote), char(sign)));
    let unclosed = recognize((alt((char('"'), char('\''))), nom::combinator::rest));
    let piece = alt((literal("\"", '"'), literal("'", '\''), unclosed, is_not(" \t\"'")));
    many0(preceded(multispace0, recognize(many1_count(piece)))).parse(line)
}

/// Gives nothing for an entry that takes no room in a record.
fn entry(line: usize, words: &[String]) -> Result<Option<Entry>, String> {
    let level = match words[0].parse() {
        Ok(66 | 77 | 78 | 88) => return Ok(None),
        Ok(level @ 1..=49) => level,
        _ => {
            return Err(format!("line {line}: `{}` stands where a level number belongs", words[0]));
        }
    };
    let is_noise =
        |word: &&str| ["IS", "ARE", "USAGE", "GROUP-USAGE", "ON", "TIMES", "SIGN"].contains(word);
    let mut words = words[1..].iter().map(String::as_str).filter(|word| !is_noise(word)).peekable();
    let name = words.next_if(|word| !begins_clause(word)).map_or("FILLER".into(), key_of);
    let mut entry = Entry { line, level, name, ..Entry::default() };
    while let Some(word) = words.next() {
        match word {
            "PIC" | "PICTURE" => entry.picture = words.next().map(Into::into),
            "REDEFINES" => entry.redefines = words.next().is_some(),
            "OCCURS" | "TO" => {
                let count = words.next().and_then(|count| count.parse().ok());
                entry.occurs = Some(count.ok_or_else(|| entry.flaw("has no number after OCCURS"))?);
            }
            "DEPENDING" => {
                entry.depending.extend(words.next().map(key_of));
                while words.next_if(|word| ["OF", "IN"].contains(word)).is_some() {
                    entry.depending.extend(words.next().map(key_of));
                }
            }
            "SYNC" | "SYNCHRONIZED" | "SYNCHRONISED" => {
                entry.is_synchronized = true;
                words.next_if(|word| ["LEFT", "RIGHT"].contains(word));
            }
            "NATIONAL" => {
                entry.is_national = true;
                entry.usage = Some((Usage::Display, 0));
            }
            "SEPARATE" => entry.separate_sign = true,
            "LEADING" | "TRAILING" | "CHARACTER" | "GLOBAL" | "EXTERNAL" => {}
            _ if WITHOUT_EFFECT.contains(&word) => {
                let is_operand = |word: &&str| !begins_clause(word) && word.parse::<u8>().is_err();
                words.next_if(|word| word.parse::<u8>().is_ok());
                while words.next_if(is_operand).is_some() {}
            }
            _ => {
                let unknown = || {
                    entry.flaw(&format!(
                        "has `{word}`, which cannot be read; is a period missing before it?"
                    ))
                };
                entry.usage = Some(usage(word).ok_or_else(unknown)?);
            }
        }
    }
    Ok(Some(entry))
}

const WITHOUT_EFFECT: [&str; 8] =
    ["VALUE", "VALUES", "BLANK", "JUST", "JUSTIFIED", "INDEXED", "ASCENDING", "DESCENDING"];

fn begins_clause(word: &str) -> bool {
    let others = [
        "PIC",
        "PICTURE",
        "REDEFINES",
        "OCCURS",
        "DEPENDING",
        "LEADING",
        "TRAILING",
        "SYNC",
        "SYNCHRONIZED",
        "SYNCHRONISED",
        "NATIONAL",
    ];
    others.contains(&word) || WITHOUT_EFFECT.contains(&word) || usage(word).is_some()
}

fn usage(word: &str) -> Option<(Usage, usize)> {
    Some(match word.replace("COMPUTATIONAL", "COMP").as_str() {
        "DISPLAY" => (Usage::Display, 0),
        "COMP" | "COMP-0" | "COMP-4" | "COMP-5" | "BINARY" => (Usage::Binary, 0),
        "COMP-3" | "PACKED-DECIMAL" => (Usage::Packed, 0),
        "COMP-1" => (Usage::Float, 4),
        "COMP-2" => (Usage::Float, 8),
        _ => return None,
    })
}
