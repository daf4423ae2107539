//! Imports a grammar of the translator Bots, which is a file of Python.
//!
//! Its `structure` nests the segments, and `recorddefs` defines them. Either may be imported from
//! a file beside it. Only the file's name says which message it is.

mod literals;
mod records;

use std::collections::HashMap;
use std::rc::Rc;

use recordmill_core::{Charset, quoted};
use thiserror::Error;

use super::message::{
    ENVELOPE_TAGS, Group, Line, MANY, MAX_LOOP_DEPTH, MINIMUM_NOTE, Message, Standard, count,
    for_each_line,
};
use super::outcome::Notes;
use super::pattern::{Pattern, pattern};
use super::segment::Usage;
use super::source::{Source, SourceError, folder_of, stem};
use crate::edi::is_tag;
use literals::{Literal, LiteralError, Module};
use records::Records;

const STRUCTURE: &str = "structure";
const RECORDS: &str = "recorddefs";
/// X12's grammars write this count where the standard has no bound.
const X12_MANY: u64 = 99_999;
/// A longer chain of imports is taken for a circle.
const MAX_IMPORT_DEPTH: usize = 8;

static GRAMMAR: Pattern = pattern!(r"(?m)^structure\s*=\s*\[");
/// `850004010` or `837005010X222A1`, perhaps with a partner's name around it.
static X12_NAME: Pattern = pattern!(r"(?:^|\D)(\d{3})_?(00\d{4}(?:X\d{3}(?:A\d)?)?)?");
/// `ORDERSD96AUN`, or `CONTRL22UN` with the version of a syntax.
static EDIFACT_NAME: Pattern = pattern!(r"([A-Z]{6})_?(?:([DS])_?(\d\d[A-Z])|[D\d]\d|\b)");

#[derive(Debug, Error)]
pub(super) enum BotsError {
    #[error(transparent)]
    Literal(#[from] LiteralError),
    #[error(transparent)]
    Read(#[from] SourceError),
    #[error("line {line}: expected {expected}")]
    Expected { line: usize, expected: &'static str },
    #[error(
        "line {line}: its structure begins with {found}; only grammars for X12 (ST) and EDIFACT (UNH) are imported"
    )]
    OtherStandard { line: usize, found: String },
    #[error(
        "its name does not say which message it is; name it like 850004010.py or ORDERSD96AUN.py"
    )]
    Nameless,
    #[error("it neither defines nor imports `recorddefs`")]
    NoRecords,
    #[error("it imports `recorddefs` from {0}.py; put that file beside it")]
    MissingModule(String),
    #[error("its imports go round in a circle")]
    CircularImports,
    #[error("in {path}: {source}")]
    InModule { path: String, source: Box<Self> },
}

impl BotsError {
    fn expected(found: &Literal<'_>, expected: &'static str) -> Self {
        Self::Expected { line: found.line, expected }
    }
}

pub(super) fn is_grammar(text: &str) -> bool {
    GRAMMAR.is_match(text)
}

pub(super) struct GrammarReader<'a> {
    source: &'a Source,
    /// The segments of each imported file so far. A whole release shares one.
    records: HashMap<String, Rc<Records>>,
}

impl<'a> GrammarReader<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, records: HashMap::new() }
    }

    /// Returns `None` for the grammar of an envelope.
    pub fn read(
        &mut self,
        path: &str,
        text: &str,
        notes: &mut Notes,
    ) -> Result<Option<Message>, BotsError> {
        let module = literals::parse(text, &[STRUCTURE, RECORDS])?;
        let Some(structure) = module.values.get(STRUCTURE) else { return Ok(None) };
        let Some((standard, members)) = find_message(structure)? else { return Ok(None) };
        let mut lines = read_lines(members, standard, 0, notes)?;
        let records = self.records_of(path, &module, standard, 0)?;
        for_each_line(&mut lines, &mut |line| {
            line.segment = records.get(&line.tag).cloned();
            if line.segment.is_none() && !ENVELOPE_TAGS.contains(&line.tag.as_str()) {
                notes.add(
                    &line.tag,
                    "`recorddefs` lacks the segment, so its elements are not checked",
                );
            }
        });
        let (message_type, version) = identify(stem(path), standard).ok_or(BotsError::Nameless)?;
        if version.is_none() {
            notes.add("", "its name gives no release, so the schema fits every version");
        }
        let versions = version.into_iter().collect();
        Ok(Some(Message { standard, message_type, versions, guide: String::new(), lines }))
    }

    fn records_of(
        &mut self,
        path: &str,
        module: &Module<'_>,
        standard: Standard,
        depth: usize,
    ) -> Result<Rc<Records>, BotsError> {
        if let Some(written) = module.values.get(RECORDS) {
            return Ok(Rc::new(records::read(written, standard)?));
        }
        if depth > MAX_IMPORT_DEPTH {
            return Err(BotsError::CircularImports);
        }
        let named = module.imports.iter().rfind(|(name, _)| *name == RECORDS);
        let starred =
            module.imports.iter().rfind(|(name, from)| *name == "*" && *from != "botsconfig");
        let (_, from) = named.or(starred).ok_or(BotsError::NoRecords)?;
        let path = format!("{}{from}.py", folder_of(path));
        if let Some(records) = self.records.get(&path) {
            return Ok(records.clone());
        }
        if !self.source.has(&path) {
            return Err(BotsError::MissingModule((*from).into()));
        }
        let records = match self.read_records(&path, standard, depth + 1) {
            Ok(records) => records,
            Err(BotsError::CircularImports) => return Err(BotsError::CircularImports),
            Err(error) => return Err(BotsError::InModule { path, source: Box::new(error) }),
        };
        self.records.insert(path, records.clone());
        Ok(records)
    }

    fn read_records(
        &mut self,
        path: &str,
        standard: Standard,
        depth: usize,
    ) -> Result<Rc<Records>, BotsError> {
        let bytes = self.source.read(path)?;
        let text = Charset::decode_file(&bytes);
        self.records_of(path, &literals::parse(&text, &[RECORDS])?, standard, depth)
    }
}

/// The message's type and version, from the name of its file.
fn identify(name: &str, standard: Standard) -> Option<(String, Option<String>)> {
    if standard == Standard::X12 {
        let parts = X12_NAME.captures(name)?;
        return Some((parts[1].into(), parts.get(2).map(|version| version.as_str().into())));
    }
    let name = name.to_uppercase();
    let all: Vec<_> = EDIFACT_NAME.captures_iter(&name).collect();
    match all.iter().find(|parts| parts.get(2).is_some()) {
        Some(parts) => Some((parts[1].into(), Some(format!("{}.{}", &parts[2], &parts[3])))),
        None => Some((all.first()?[1].into(), None)),
    }
}

/// The members of the ST or UNH, which may stand inside envelopes.
fn find_message<'a, 'b>(
    structure: &'a Literal<'b>,
) -> Result<Option<(Standard, &'a Literal<'b>)>, BotsError> {
    let Some(top @ [first, ..]) = structure.items() else {
        return Err(BotsError::expected(structure, "a list of segments"));
    };
    let mut pending: Vec<&Literal<'_>> = top.iter().collect();
    while let Some(entry) = pending.pop() {
        let Some(members) = entry.get("LEVEL") else { continue };
        match id(entry)? {
            "ST" => return Ok(Some((Standard::X12, members))),
            "UNH" => return Ok(Some((Standard::Edifact, members))),
            _ => pending.extend(members.items().unwrap_or_default()),
        }
    }
    if ENVELOPE_TAGS.contains(&id(first)?) {
        return Ok(None);
    }
    Err(BotsError::OtherStandard { line: first.line, found: quoted(id(first)?) })
}

fn id<'a>(entry: &Literal<'a>) -> Result<&'a str, BotsError> {
    let id = entry.get("ID").and_then(Literal::text);
    id.ok_or_else(|| BotsError::expected(entry, "an entry such as {ID: 'N1', MIN: 0, MAX: 1}"))
}

fn read_lines(
    level: &Literal<'_>,
    standard: Standard,
    depth: usize,
    notes: &mut Notes,
) -> Result<Vec<Line>, BotsError> {
    let Some(entries) = level.items().filter(|_| depth <= MAX_LOOP_DEPTH) else {
        return Err(BotsError::expected(level, "a list of segments, in no more than 24 loops"));
    };
    let mut lines = Vec::new();
    for entry in entries {
        let name = id(entry)?;
        let number = |key| entry.get(key).and_then(Literal::number);
        let (Some(min), Some(max)) = (number("MIN"), number("MAX")) else {
            return Err(BotsError::expected(entry, "numbers for MIN and MAX"));
        };
        if min > 1 {
            notes.add(name, MINIMUM_NOTE);
        }
        let usage = if max == 0 { Usage::Unused } else { Usage::of_min(min) };
        let max = if standard == Standard::X12 && max == X12_MANY { MANY } else { count(max) };
        let children = match entry.get("LEVEL") {
            Some(inner) => read_lines(inner, standard, depth + 1, notes)?,
            None => Vec::new(),
        };
        if entry.get("CONTAINER").and_then(Literal::text) == Some("True") {
            Group { name: name.into(), usage, max, members: children }
                .add_as_loop(&mut lines, notes);
        } else if is_tag(name) {
            lines.push(Line {
                tag: name.into(),
                segment: None,
                usage,
                max,
                loop_name: String::new(),
                children,
            });
        } else {
            return Err(BotsError::expected(entry, "a tag of two or three characters as ID"));
        }
    }
    Ok(lines)
}
