//! A data description entry: a level, a name, and the clauses that affect a record's bytes.

use std::iter::Peekable;

use recordmill_settings::Usage;

use super::error::{CopybookError, EntryError};

/// These words may be left out without changing an entry's meaning.
const NOISE_WORDS: [&str; 7] = ["IS", "ARE", "USAGE", "GROUP-USAGE", "ON", "TIMES", "SIGN"];

/// These clauses say nothing of how a record is stored.
const IGNORED_CLAUSES: [&str; 8] =
    ["VALUE", "VALUES", "BLANK", "JUST", "JUSTIFIED", "INDEXED", "ASCENDING", "DESCENDING"];

/// The words that begin any other clause, except a usage.
const CLAUSE_WORDS: [&str; 11] = [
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

#[derive(Clone, Copy, Default)]
pub(super) enum UsageClause {
    #[default]
    Display,
    Binary,
    Packed,
    Float {
        size: usize,
    },
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub line: usize,
    pub level: u8,
    pub name: String,
    pub picture: Option<String>,
    pub usage: Option<UsageClause>,
    /// Whether its usage is NATIONAL.
    pub is_national: bool,
    pub is_synchronized: bool,
    pub has_separate_sign: bool,
    pub redefines: bool,
    /// How often it occurs at most.
    pub occurs: Option<usize>,
    /// The name of the table's counter, and then those of the groups that the counter is in.
    pub depending: Vec<String>,
}

/// A name as records have it. COBOL knows no case, and a hyphen would be a minus in a mapping.
pub(super) fn normalize_name(name: &str) -> String {
    name.trim().to_uppercase().replace('-', "_")
}

impl Entry {
    /// Returns `None` for an entry that takes no room in a record. `words` is not empty.
    pub fn parse(line: usize, words: &[String]) -> Result<Option<Self>, CopybookError> {
        let level = match words[0].parse() {
            Ok(66 | 77 | 78 | 88) => return Ok(None),
            Ok(level @ 1..=49) => level,
            _ => return Err(CopybookError::MissingLevel { line, word: words[0].clone() }),
        };
        let words = words[1..].iter().map(String::as_str);
        let mut words = words.filter(|word| !NOISE_WORDS.contains(word)).peekable();
        let name =
            words.next_if(|word| !begins_clause(word)).map_or("FILLER".into(), normalize_name);
        let mut entry = Self { line, level, name, ..Self::default() };
        while let Some(word) = words.next() {
            entry.read_clause(word, &mut words).map_err(|error| entry.error(error))?;
        }
        Ok(Some(entry))
    }

    /// Reads the clause that begins with `word`.
    fn read_clause<'a>(
        &mut self,
        word: &str,
        rest: &mut Peekable<impl Iterator<Item = &'a str>>,
    ) -> Result<(), EntryError> {
        match word {
            "PIC" | "PICTURE" => self.picture = rest.next().map(Into::into),
            "REDEFINES" => self.redefines = rest.next().is_some(),
            // In `OCCURS 1 TO 9`, the second number replaces the first.
            "OCCURS" | "TO" => {
                let count = rest.next().and_then(|count| count.parse().ok());
                self.occurs = Some(count.ok_or(EntryError::MissingOccursCount)?);
            }
            "DEPENDING" => {
                self.depending.extend(rest.next().map(normalize_name));
                while rest.next_if(|word| ["OF", "IN"].contains(word)).is_some() {
                    self.depending.extend(rest.next().map(normalize_name));
                }
            }
            "SYNC" | "SYNCHRONIZED" | "SYNCHRONISED" => {
                self.is_synchronized = true;
                rest.next_if(|word| ["LEFT", "RIGHT"].contains(word));
            }
            "NATIONAL" => {
                self.is_national = true;
                self.usage = Some(UsageClause::Display);
            }
            "SEPARATE" => self.has_separate_sign = true,
            "LEADING" | "TRAILING" | "CHARACTER" | "GLOBAL" | "EXTERNAL" => {}
            _ if IGNORED_CLAUSES.contains(&word) => skip_operands(rest),
            _ => {
                let usage = UsageClause::parse(word);
                self.usage = Some(usage.ok_or_else(|| EntryError::UnknownWord(word.into()))?);
            }
        }
        Ok(())
    }

    pub fn error(&self, source: EntryError) -> CopybookError {
        CopybookError::Entry { line: self.line, name: self.name.clone(), source }
    }

    /// The entry with the clauses that a group passes on to its items.
    pub fn inheriting(&self, parent: Option<&Self>) -> Self {
        let mut entry = self.clone();
        let Some(parent) = parent else { return entry };
        if entry.usage.is_none() {
            entry.usage = parent.usage;
            entry.is_national |= parent.is_national;
        }
        entry.is_synchronized |= parent.is_synchronized;
        let may_have_sign = self.picture.as_ref().is_none_or(|picture| picture.starts_with('S'));
        entry.has_separate_sign |= may_have_sign && parent.has_separate_sign;
        entry
    }
}

impl UsageClause {
    fn parse(word: &str) -> Option<Self> {
        Some(match word.replace("COMPUTATIONAL", "COMP").as_str() {
            "DISPLAY" => Self::Display,
            "COMP" | "COMP-0" | "COMP-4" | "COMP-5" | "BINARY" => Self::Binary,
            "COMP-3" | "PACKED-DECIMAL" => Self::Packed,
            "COMP-1" => Self::Float { size: 4 },
            "COMP-2" => Self::Float { size: 8 },
            _ => return None,
        })
    }

    /// How a layout's field stores a value of this usage, if its picture has a sign.
    pub fn signed_usage(self) -> Usage {
        match self {
            Self::Display => Usage::Display,
            Self::Binary => Usage::Binary,
            Self::Packed => Usage::Packed,
            Self::Float { .. } => Usage::Float,
        }
    }
}

/// Only the first operand may be a small number. A later one is most likely the next entry's level,
/// after a missing period, and is left to raise an error.
fn skip_operands<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) {
    let may_be_level = |word: &str| word.parse::<u8>().is_ok();
    words.next_if(|word| may_be_level(word));
    while words.next_if(|word| !begins_clause(word) && !may_be_level(word)).is_some() {}
}

fn begins_clause(word: &str) -> bool {
    CLAUSE_WORDS.contains(&word)
        || IGNORED_CLAUSES.contains(&word)
        || UsageClause::parse(word).is_some()
}
