//! Gathers imported messages, and writes them as schemas.
//!
//! A folder of schemas is loaded in each run. So the messages of one release share a file, with
//! the code lists and with each segment that is the same in all of them.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::file_names::{FileNames, plain_word};
use super::message::{Line, MANY, Message, Standard, for_each_line};
use super::outcome::{ImportedFile, Notes};
use super::segment::{Segment, Usage};
use super::segment_text::CodeDictionary;
use super::toml_text::{self, list, string};

/// The different definitions of each tag, in the order in which they come.
#[derive(Default)]
struct Definitions(BTreeMap<String, Vec<Rc<Segment>>>);

/// The messages with the same key share a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReleaseKey {
    standard: Standard,
    version: String,
    guide: String,
}

#[derive(Default)]
pub(super) struct Releases {
    messages: BTreeMap<ReleaseKey, Vec<Message>>,
    /// Equal definitions are kept once, so that their addresses tell them apart.
    segments: foldhash::HashSet<Rc<Segment>>,
    /// The type and the version of each message so far.
    identities: HashSet<(String, String)>,
}

impl Releases {
    pub fn add(&mut self, mut message: Message, notes: &mut Notes) {
        message.tidy();
        for_each_line(&mut message.lines, &mut |line| {
            let Some(segment) = &mut line.segment else { return };
            match self.segments.get(segment) {
                Some(known) => *segment = known.clone(),
                None => _ = self.segments.insert(segment.clone()),
            }
        });
        let version = message.versions.first().cloned().unwrap_or_default();
        if !self.identities.insert((message.message_type.clone(), version.clone())) {
            let remark = "another schema has the same type and version, and a folder uses the one \
                          whose name comes last; to choose, give --schema its file";
            notes.add(&message.message_type, remark);
        }
        let key = ReleaseKey { standard: message.standard, version, guide: message.guide.clone() };
        self.messages.entry(key).or_default().push(message);
    }

    pub fn write(self, names: &mut FileNames, files: &mut Vec<ImportedFile>) {
        for (key, messages) in self.messages {
            write_release(&key, &messages, names, files);
        }
    }
}

fn write_release(
    key: &ReleaseKey,
    messages: &[Message],
    names: &mut FileNames,
    files: &mut Vec<ImportedFile>,
) {
    let mut shared = Definitions::default();
    for message in messages {
        shared.add(&message.lines);
    }
    let mut dictionary = CodeDictionary::default();
    for segment in shared.0.values().flatten() {
        dictionary.add(&segment.elements);
    }
    // A variant inherits from the plain tag, so a tag with several definitions cannot be shared.
    shared.0.retain(|_, segments| segments.len() == 1);
    let shared_tables = shared.tables(&dictionary) + &dictionary.table();

    let standard = match key.standard {
        Standard::X12 => "x12",
        Standard::Edifact => "edifact",
    };
    let mut head = format!("standard = \"{standard}\"\n");
    let mut tail = shared_tables.as_str();
    if messages.len() > 1 {
        // With the hash in its name, a later import cannot change it under the files that need it.
        let mut hasher = DefaultHasher::new();
        shared_tables.hash(&mut hasher);
        let hash = format!("{:08x}", hasher.finish() as u32);
        let name = names.take(&joined(&[standard, &hash, &key.version]));
        let text = head + tail;
        head = format!("extends = \"{name}.toml\"\n");
        tail = "";
        files.push(ImportedFile::schema(name, text));
    }
    for message in messages {
        let mut own = Definitions::default();
        own.add(&message.lines);
        own.0.retain(|tag, _| !shared.0.contains_key(tag));
        let mut structure = String::new();
        own.write_lines(&message.lines, 0, &mut structure);
        let text = format!(
            "{head}type = {}\nversions = {}\n{}{}{tail}",
            string(&message.message_type),
            list(message.versions.iter().map(String::as_str)),
            toml_text::structure(&structure),
            own.tables(&dictionary),
        );
        let name = names.take(&joined(&[&message.message_type, &key.version, &key.guide]));
        files.push(ImportedFile::schema(name, text));
    }
}

fn joined(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

impl Definitions {
    fn add(&mut self, lines: &[Line]) {
        for line in lines {
            if let Some(segment) = &line.segment {
                let known = self.0.entry(line.tag.clone()).or_default();
                if !known.iter().any(|known| Rc::ptr_eq(known, segment)) {
                    known.push(segment.clone());
                }
            }
            self.add(&line.children);
        }
    }

    /// The tag, and after a dot the definition's number if the tag has several.
    fn key(&self, tag: &str, segment: Option<&Rc<Segment>>) -> String {
        let known = self.0.get(tag).map_or(&[][..], Vec::as_slice);
        let is_it = |known| segment.is_some_and(|segment| Rc::ptr_eq(known, segment));
        match known.iter().position(is_it) {
            Some(index) if known.len() > 1 => format!("{tag}.{}", index + 1),
            _ => tag.into(),
        }
    }

    fn tables(&self, dictionary: &CodeDictionary) -> String {
        let mut out = String::new();
        for (tag, segments) in &self.0 {
            for segment in segments {
                out += &dictionary.segment_table(&self.key(tag, Some(segment)), segment);
            }
        }
        out
    }

    fn write_lines(&self, lines: &[Line], depth: usize, out: &mut String) {
        for line in lines {
            *out += &"  ".repeat(depth);
            *out += &self.key(&line.tag, line.segment.as_ref());
            match line.usage {
                Usage::Required => *out += " required",
                Usage::Unused => *out += " unused",
                Usage::Optional => {}
            }
            match line.max {
                MANY => *out += " many",
                0 | 1 => {}
                max => *out += &format!(" {max}"),
            }
            if !line.loop_name.is_empty() {
                *out += &format!(" loop={}", plain_word(&line.loop_name));
            }
            out.push('\n');
            self.write_lines(&line.children, depth + 1, out);
        }
    }
}
