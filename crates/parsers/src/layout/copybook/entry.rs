//! The text of a copybook, as a list of its data description entries.

use nom::branch::alt;
use nom::bytes::complete::{is_not, take_until};
use nom::character::complete::{char, multispace0};
use nom::combinator::recognize;
use nom::multi::{many0, many1_count};
use nom::sequence::preceded;
use nom::{IResult, Parser};
use recordmill_core::settings::Usage;

use super::key_of;

#[derive(Clone, Default)]
pub struct Entry {
    pub line: usize,
    pub level: u8,
    pub name: String,
    pub picture: Option<String>,
    /// With the size of a float.
    pub usage: Option<(Usage, usize)>,
    pub separate_sign: bool,
    pub redefines: bool,
    pub occurs: Option<usize>,
    pub depending: Option<String>,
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
            separate_sign: self.separate_sign
                || may_have_sign && parent.is_some_and(|parent| parent.separate_sign),
            ..self.clone()
        }
    }
}

pub fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let (mut entries, mut sentence, mut first_line) = (Vec::new(), Vec::new(), 0);
    for (index, line) in code_lines(text).enumerate() {
        for word in words(line).map(|(_, words)| words).unwrap_or_default() {
            if sentence.is_empty() {
                first_line = index + 1;
            }
            let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word).to_uppercase();
            let is_listing = matches!(bare.as_str(), "" | "EJECT" | "SKIP1" | "SKIP2" | "SKIP3");
            sentence.extend((!is_listing).then_some(bare));
            if word.ends_with('.') && !sentence.is_empty() {
                entries.extend(entry(first_line, &std::mem::take(&mut sentence))?);
            }
        }
    }
    if !sentence.is_empty() {
        entries.extend(entry(first_line, &sentence)?);
    }
    if entries.is_empty() { Err("it describes no record".into()) } else { Ok(entries) }
}

/// Each line without its comment, and without the margins if the text is in fixed columns.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = || text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}').lines();
    let begins_with_level = |line: &str| {
        let level = line.split_whitespace().next().unwrap_or_default();
        let is_level = matches!(level.len(), 1 | 2) && level.parse::<u8>().is_ok();
        is_level && !line.starts_with('\t') && line.len() - line.trim_start().len() < 6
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
    let is_noise = |word: &&str| ["IS", "ARE", "USAGE", "ON", "TIMES", "SIGN"].contains(word);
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
                entry.depending = words.next().map(key_of);
                while words
                    .next_if(|word| ["OF", "IN"].contains(word))
                    .and_then(|_| words.next())
                    .is_some()
                {}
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
                let is_aligned = word.starts_with("SYNC");
                let aligned = || entry.flaw("is SYNCHRONIZED; write the slack bytes out as FILLER");
                entry.usage = Some(
                    usage(word).ok_or_else(|| if is_aligned { aligned() } else { unknown() })?,
                );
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
