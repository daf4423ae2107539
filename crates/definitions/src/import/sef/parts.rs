//! Parses an entry of `.SEGS` or `.COMS`: its parts, its rules, and its masks.
//!
//! `[98,M][93]{2[66][67]}+P0304,..#.` has six parts, one rule and one mask. A mask is a guide's
//! variant of the entry, with a sign for each part.

use super::SefError;
use super::scanner::Scanner;
use super::sections::Entry;
use crate::import::outcome::Notes;
use crate::import::segment::{MAX_ELEMENTS, Usage, rule};

/// What a guide says of a place: unused, must be used, recommended, not recommended, dependent.
pub(super) const GUIDE_SIGNS: &str = ".!$-&";
const MAX_GROUP_DEPTH: usize = 8;

/// An element or composite in a segment, or a component in a composite.
#[derive(Clone, Default)]
pub(super) struct Part<'a> {
    pub id: &'a str,
    pub usage: Usage,
    /// Each replaces that of the dictionary.
    pub min_len: Option<u32>,
    pub max_len: Option<u32>,
    pub repeats: u32,
    /// Which mask of the composite applies, from 1.
    pub mask: Option<u32>,
}

pub(super) struct Parts<'a> {
    pub line: usize,
    pub parts: Vec<Part<'a>>,
    pub rules: Vec<String>,
    masks: Vec<&'a str>,
}

/// The usage for a guide's sign, and for the standard's letter of requirement.
pub(super) fn usage(sign: Option<char>, letter: &str, place: &str, notes: &mut Notes) -> Usage {
    if matches!(sign, Some('$' | '-' | '&' | '@')) {
        notes.add(
            place,
            "marks such as recommended or dependent are not kept; the standard's requirement holds",
        );
    }
    match (sign, letter) {
        (Some('.'), _) => Usage::Unused,
        (Some('!'), _) | (_, "M") => Usage::Required,
        _ => Usage::Optional,
    }
}

impl<'a> Parts<'a> {
    pub fn parse(entry: &'a Entry, notes: &mut Notes) -> Result<Self, SefError> {
        let mut scanner = Scanner::new(entry);
        let parts = read_parts(&mut scanner, &entry.key, 0, notes)?;
        let mut rules = Vec::new();
        while !scanner.rest.is_empty() && !scanner.skip(",") {
            scanner.skip("+");
            read_rule(&mut scanner, &mut rules)?;
        }
        Ok(Self { line: entry.line, parts, rules, masks: scanner.rest.split(',').collect() })
    }

    /// The parts as a mask changes them. Those beyond the mask's end are unused.
    pub fn masked(
        &self,
        key: &str,
        mask: Option<u32>,
        notes: &mut Notes,
    ) -> Result<Vec<Part<'a>>, SefError> {
        let mut parts = self.parts.clone();
        let Some(number @ 1..) = mask else { return Ok(parts) };
        let Some(mask) = self.masks.get(number as usize - 1).filter(|mask| !mask.is_empty()) else {
            return Err(SefError::NoSuchMask { line: self.line, key: key.into(), number });
        };
        let mut scanner = Scanner { line: self.line, rest: mask };
        for part in &mut parts {
            if scanner.rest.is_empty() {
                part.usage = Usage::Unused;
            } else {
                apply_mask(&mut scanner, part, key, notes)?;
            }
        }
        if !scanner.rest.is_empty() {
            notes.add(key, "what a mask says beyond its last element is not kept");
        }
        Ok(parts)
    }
}

fn read_parts<'a>(
    scanner: &mut Scanner<'a>,
    key: &str,
    depth: usize,
    notes: &mut Notes,
) -> Result<Vec<Part<'a>>, SefError> {
    let mut parts = Vec::new();
    loop {
        if scanner.skip("[") {
            parts.push(read_part(scanner, key, notes)?);
        } else if depth < MAX_GROUP_DEPTH && scanner.skip("{") {
            let times = scanner.number().ok_or_else(|| scanner.expected("a count"))?;
            let group = read_parts(scanner, key, depth + 1, notes)?;
            scanner.expect("}")?;
            for _ in 0..times.min(MAX_ELEMENTS as u32 + 1) {
                parts.extend_from_slice(&group);
            }
        } else {
            return Ok(parts);
        }
        if parts.len() > MAX_ELEMENTS {
            return Err(SefError::TooManyParts { line: scanner.line, key: key.into() });
        }
    }
}

/// Reads a part such as `.98@2;2:3,M,5]`. All but the id may be missing.
fn read_part<'a>(
    scanner: &mut Scanner<'a>,
    key: &str,
    notes: &mut Notes,
) -> Result<Part<'a>, SefError> {
    let sign = scanner.take_any(GUIDE_SIGNS);
    let mut part = Part { id: scanner.word(), ..Part::default() };
    part.mask = scanner.number_after("*");
    // The ordinal after `@` does not matter to a schema.
    scanner.number_after("@");
    if scanner.skip(";") {
        read_lengths(scanner, &mut part);
    }
    let letter = if scanner.skip(",") { scanner.word() } else { "" };
    part.usage = usage(sign, letter, key, notes);
    if scanner.skip(",") {
        part.repeats = scanner.count().unwrap_or(1);
    }
    scanner.expect("]")?;
    Ok(part)
}

fn read_lengths(scanner: &mut Scanner<'_>, part: &mut Part<'_>) {
    part.min_len = scanner.number().or(part.min_len);
    part.max_len = scanner.number_after(":").or(part.max_len);
}

/// Reads a part's sign, and what follows it: a requirement, lengths, repeats or a composite's mask.
fn apply_mask(
    scanner: &mut Scanner<'_>,
    part: &mut Part<'_>,
    key: &str,
    notes: &mut Notes,
) -> Result<(), SefError> {
    let sign = match scanner.take_any(".#+!$-&@") {
        None => return Err(scanner.expected("a sign of a mask, such as . or #")),
        Some('.') => None,
        Some('#') => Some('.'),
        Some('+') => Some('!'),
        other => other,
    };
    let mut is_mandatory = part.usage == Usage::Required;
    loop {
        if let Some(letter) = scanner.take_any("MOCXF") {
            is_mandatory = letter == 'M';
        } else if scanner.skip("[") {
            read_lengths(scanner, part);
            scanner.expect("]")?;
        } else if scanner.skip("*") {
            part.mask = scanner.number();
        } else if scanner.skip("^") || scanner.rest.starts_with(|sign: char| sign.is_ascii_digit())
        {
            part.repeats = scanner.count().unwrap_or(1);
        } else {
            break;
        }
    }
    if sign.is_some() || part.usage != Usage::Unused {
        part.usage = usage(sign, if is_mandatory { "M" } else { "O" }, key, notes);
    }
    Ok(())
}

/// Reads a rule of X12, such as `P0304`, or a dependency note of EDIFACT, such as `D2(030,040)`.
fn read_rule(scanner: &mut Scanner<'_>, rules: &mut Vec<String>) -> Result<(), SefError> {
    let malformed = scanner.expected("a rule such as P0304 or D2(030,040)");
    let letter = scanner.take_any("PRECLD");
    let digits = scanner.take_while(|sign| sign.is_ascii_digit());
    match letter {
        Some('D') if scanner.skip("(") => {
            let list = scanner.take_while(|sign| sign != ')');
            scanner.expect(")")?;
            rules.extend(dependency_rules(digits, list).ok_or(malformed)?);
        }
        Some(letter) if letter != 'D' && digits.len() >= 4 && digits.len().is_multiple_of(2) => {
            rules.push(format!("{letter}{digits}"));
        }
        _ => return Err(malformed),
    }
    Ok(())
}

fn dependency_rules(kind: &str, list: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for number in list.split(',') {
        numbers.push(number.parse::<usize>().ok()?);
    }
    // The directories number a segment's elements 010, 020 and so on.
    if numbers.iter().all(|number| number % 10 == 0) {
        for number in &mut numbers {
            *number /= 10;
        }
    }
    if numbers.len() < 2 || numbers.iter().any(|number| *number > MAX_ELEMENTS) {
        return None;
    }
    let letters = match kind {
        "1" => "RE",
        "2" => "P",
        "3" => "R",
        "4" => "E",
        "5" => "C",
        "6" => "L",
        // The first excludes each of the others.
        "7" => {
            return Some(
                numbers[1..].iter().map(|other| rule('E', &[numbers[0], *other])).collect(),
            );
        }
        _ => return None,
    };
    Some(letters.chars().map(|letter| rule(letter, &numbers)).collect())
}
