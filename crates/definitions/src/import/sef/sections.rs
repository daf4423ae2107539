//! Splits a SEF file into its sections, and those into entries such as `N1=…`.

use std::collections::HashMap;

use super::SefError;
use crate::import::outcome::Notes;
use crate::import::pattern::{Pattern, pattern};

static SECTION: Pattern = pattern!(r"^\.([A-Z]+(?:,[A-Z]+)?)(?:\s|$)");
static ENTRY: Pattern = pattern!(r"^(\w+)=");

#[derive(Default)]
pub(super) struct Entry {
    pub line: usize,
    pub key: String,
    /// It has no blanks, and the lines of a wrapped entry are joined.
    pub value: String,
}

#[derive(Default)]
pub(super) struct Sections {
    /// The line of `.INI`, with its blanks.
    pub identity: Option<Entry>,
    pub sets: Vec<Entry>,
    pub segments: Vec<Entry>,
    pub composites: Vec<Entry>,
    pub elements: Vec<Entry>,
    pub codes: Vec<Entry>,
    pub segment_names: HashMap<String, String>,
    /// The names of elements and composites.
    pub element_names: HashMap<String, String>,
}

impl Sections {
    pub fn read(text: &str, notes: &mut Notes) -> Result<Self, SefError> {
        let mut sections = Self::default();
        let mut section = "";
        let mut is_private = false;
        for (line, text) in (1..).zip(text.lines()) {
            let text = text.trim_matches(|sign: char| sign.is_whitespace() || sign == '\x1A');
            let name = SECTION.captures(text).and_then(|found| found.get(1));
            match name.map(|name| name.as_str()) {
                Some("PRIVATE") => is_private = true,
                Some("PUBLIC") => is_private = false,
                _ if is_private || text.is_empty() => {}
                Some(name) => section = name,
                // A wrapped line may begin with the `*` of a mask's number, but a comment never does.
                None if text.starts_with('*')
                    && !text[1..].starts_with(|sign: char| sign.is_ascii_digit()) => {}
                None => sections.add_line(section, line, text, notes)?,
            }
        }
        Ok(sections)
    }

    fn add_line(
        &mut self,
        section: &str,
        line: usize,
        text: &str,
        notes: &mut Notes,
    ) -> Result<(), SefError> {
        let entries = match section {
            "SETS" => &mut self.sets,
            "SEGS" => &mut self.segments,
            "COMS" => &mut self.composites,
            "ELMS" => &mut self.elements,
            "CODES" => &mut self.codes,
            _ => {
                self.add_other_line(section, line, text, notes);
                return Ok(());
            }
        };
        let text = text.replace([' ', '\t'], "");
        if let Some(found) = ENTRY.captures(&text) {
            entries.push(Entry {
                line,
                key: found[1].into(),
                value: text[found[0].len()..].into(),
            });
        } else if let Some(wrapped) = entries.last_mut() {
            wrapped.value += &text;
        } else {
            return Err(SefError::expected(line, "an entry such as N1=…", &text));
        }
        Ok(())
    }

    fn add_other_line(&mut self, section: &str, line: usize, text: &str, notes: &mut Notes) {
        match section {
            "INI" => {
                _ = self.identity.get_or_insert(Entry {
                    line,
                    key: String::new(),
                    value: text.into(),
                })
            }
            "TEXT,SEGS" => add_name(text, &mut self.segment_names),
            "TEXT,COMS" | "TEXT,ELMS" => add_name(text, &mut self.element_names),
            "TEXT,SETS" => {
                notes.add(&format!("line {line}"), "a guide's notes in prose are not kept")
            }
            "" | "VER" | "STD" | "OVERHEAD" => {}
            "SEMREFS" | "OBJVARS" => notes
                .add(&format!("line {line}"), "semantic rules (.SEMREFS, .OBJVARS) are not kept"),
            "VALREFS" | "VALLISTS" => notes.add(
                &format!("line {line}"),
                "application value lists (.VALREFS, .VALLISTS) are not kept",
            ),
            _ => notes.add(&format!("line {line}"), "a section of an unknown kind is passed over"),
        }
    }
}

/// A text of the kind 0, for a whole segment or element, is its title.
fn add_name(text: &str, names: &mut HashMap<String, String>) {
    if let Some((key, rest)) = text.split_once(',')
        && let Some(title) = rest.strip_prefix("0,")
        && !key.contains('~')
    {
        names.insert(key.into(), title.trim().into());
    }
}
