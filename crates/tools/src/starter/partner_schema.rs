//! Learns how a partner's messages differ from their schema: the segments that they never have, those
//! that they add, and the codes that they use.

use std::collections::{BTreeMap, BTreeSet};
use std::path;

use recordmill_core::{Format, counted};
use recordmill_definitions::edi::is_tag;
use recordmill_definitions::schema::{
    MessageSchema, OutlineNode, Schemas, SegmentSchema, is_level,
};
use serde_json::Value;

use super::toml_text::{array, quoted};

/// The elements that say what a segment means. Other coded elements vary too much to be learned.
const QUALIFIERS: [&str; 44] = [
    "ALC01", "AMT01", "BAK01", "BAK02", "BEG01", "BEG02", "BGM01", "BGM03", "BIG07", "BSN01",
    "CAS01", "COM01_2", "CTA01", "CUR02", "CUX01_2", "DTM01", "DTM01_3", "DTP01", "FTX01", "IMD01",
    "IT103", "IT106", "LIN02", "LIN03_2", "LOC01", "MEA01", "MOA01", "N101", "N103", "NAD01",
    "NM101", "NM108", "PER01", "PIA01", "PO103", "PO106", "PRI01", "QTY01", "QTY01_3", "REF01",
    "RFF01", "SAC01", "TAX01", "TAX02",
];
/// With more different values, an element holds no codes.
const MAX_CODES: usize = 30;
/// The header and the trailer of a message are not in its structure.
const SERVICE_TAGS: [&str; 4] = ["UNH", "UNT", "ST", "SE"];

/// The tags of a segment's loops, and then its own.
type TagPath = Vec<String>;

/// What the messages of each schema have, by that schema's index.
pub struct PartnerUsage<'a> {
    schemas: &'a Schemas,
    format: Format,
    messages: BTreeMap<usize, MessageUsage>,
}

#[derive(Default)]
struct MessageUsage {
    message_type: String,
    count: u64,
    /// Each path, with the tags of the siblings that came before it when it was first seen.
    paths: BTreeMap<TagPath, Vec<String>>,
    /// By the tag and the element's key.
    codes: BTreeMap<(String, String), BTreeSet<String>>,
}

pub struct PartnerSchema {
    pub file_name: String,
    pub text: String,
}

impl<'a> PartnerUsage<'a> {
    pub fn new(schemas: &'a Schemas, format: Format) -> Self {
        Self { schemas, format, messages: BTreeMap::new() }
    }

    /// Takes a message's record, which has its loops.
    pub fn add_record(&mut self, json: &str) {
        let Ok(record) = serde_json::from_str::<Value>(json) else { return };
        let header = &record["segments"][0];
        let message_type = text_of(&record["type"]);
        let version = match self.format {
            Format::Edifact => {
                format!("{}.{}", text_of(&header["UNH02_2"]), text_of(&header["UNH02_3"]))
            }
            _ => header["ST03"].as_str().unwrap_or(text_of(&record["envelope"]["GS08"])).into(),
        };
        let Some(index) = self.schemas.find(self.format, message_type, &version) else { return };
        let usage = self.messages.entry(index).or_default();
        usage.message_type = message_type.into();
        usage.count += 1;
        usage.add_segments(&record, &[]);
    }

    /// A schema for each kind of message. The segments with the `doubtful` tags stay as they are.
    pub fn schemas(&self, doubtful: &BTreeSet<String>) -> Vec<PartnerSchema> {
        let mut learned: Vec<PartnerSchema> = Vec::new();
        for (&index, usage) in &self.messages {
            let name: String =
                usage.message_type.chars().filter(char::is_ascii_alphanumeric).collect();
            let mut file_name = format!("{name}.toml");
            if learned.iter().any(|other| other.file_name == file_name) {
                file_name = format!("{name}-{}.toml", learned.len() + 1);
            }
            let message = &self.schemas.messages[index];
            learned.push(PartnerSchema {
                file_name,
                text: usage.to_toml(message, &self.schemas.outline(message), doubtful),
            });
        }
        learned
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A level stands under the one that it names, whatever the schema says. So only the innermost counts.
fn path_of(parent: &[String], tag: &str) -> TagPath {
    let outer = parent.iter().take_while(|other| !is_level(tag.as_bytes()) || *other != tag);
    outer.cloned().chain([tag.into()]).collect()
}

/// The parts of a partner's schema, and what is gathered on the way to them.
#[derive(Default)]
struct Differences<'a> {
    unused: Vec<String>,
    /// Where a path leads in the schema, if `add` can name that place.
    places: BTreeMap<TagPath, Option<String>>,
    segments: BTreeMap<&'a str, &'a SegmentSchema>,
}

impl MessageUsage {
    fn add_segments(&mut self, parent: &Value, parent_path: &[String]) {
        let mut earlier: Vec<String> = Vec::new();
        for segment in parent["segments"].as_array().into_iter().flatten() {
            let tag = text_of(&segment["tag"]);
            if SERVICE_TAGS.contains(&tag) {
                continue;
            }
            let path = path_of(parent_path, tag);
            self.paths.entry(path.clone()).or_insert_with(|| earlier.clone());
            earlier.retain(|other| other != tag);
            earlier.push(tag.into());
            for key in QUALIFIERS.into_iter().filter(|key| key.starts_with(tag)) {
                if let Some(code) = segment[key].as_str() {
                    self.codes.entry((tag.into(), key.into())).or_default().insert(code.into());
                }
            }
            self.add_segments(segment, &path);
        }
    }

    fn to_toml(
        &self,
        message: &MessageSchema,
        outline: &[OutlineNode<'_>],
        doubtful: &BTreeSet<String>,
    ) -> String {
        let mut differences = Differences::default();
        self.compare(outline, &[], Some(""), doubtful, &mut differences);
        let base = match &message.file {
            Some(file) => {
                path::absolute(file).unwrap_or(file.clone()).to_string_lossy().into_owned()
            }
            None => "bundled".into(),
        };
        let mut toml = format!(
            "# Learned from {}. What those happen to lack is a fault, so ask the partner or give more samples.\n",
            counted(self.count, "message")
        );
        toml += &format!("extends = {}\ntype = {}\n", quoted(&base), quoted(&self.message_type));
        toml += &self.additions(&differences, doubtful);
        if !differences.unused.is_empty() {
            toml += "\n# No sample has these.\n[change]\n";
            toml.extend(
                differences.unused.iter().map(|place| format!("{} = \"unused\"\n", quoted(place))),
            );
        }
        toml + &self.code_lists(&differences, doubtful)
    }

    /// `prefix` is the place of these nodes' loop with a slash after it, if a path can name that.
    fn compare<'a>(
        &self,
        nodes: &[OutlineNode<'a>],
        parent: &[String],
        prefix: Option<&str>,
        doubtful: &BTreeSet<String>,
        found: &mut Differences<'a>,
    ) {
        for node in nodes {
            let tag = &node.segment.tag;
            let path = path_of(parent, tag);
            let place = prefix.zip(node.step).map(|(prefix, step)| format!("{prefix}{step}"));
            if !self.paths.contains_key(&path) {
                found.unused.extend(place.filter(|_| node.is_optional && !doubtful.contains(tag)));
                continue;
            }
            found.segments.entry(tag).or_insert(node.segment);
            found.places.entry(path.clone()).or_insert(place.clone());
            let prefix = place.map(|place| place + "/");
            self.compare(&node.children, &path, prefix.as_deref(), doubtful, found);
        }
    }

    fn additions(&self, differences: &Differences<'_>, doubtful: &BTreeSet<String>) -> String {
        let place_of = |path: &[String]| differences.places.get(path).cloned().flatten();
        let mut added: Vec<_> =
            self.paths.iter().filter(|(path, _)| !differences.places.contains_key(*path)).collect();
        added.sort_by_key(|(_, earlier)| earlier.len());
        let mut lines: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (path, earlier) in added {
            let Some((tag, parent)) = path.split_last() else { continue };

            let after =
                earlier.iter().rev().find_map(|sibling| place_of(&path_of(parent, sibling)));
            if let Some(place) = after.or_else(|| Some(place_of(parent)? + "/"))
                && is_tag(tag)
                && !doubtful.contains(tag)
            {
                lines.entry(place).or_default().push(format!("{tag} many"));
            }
        }
        if lines.is_empty() {
            return String::new();
        }
        let mut toml = String::from(
            "\n# The samples have these where the schema does not. Is that agreed, or a fault?\n[add]\n",
        );
        toml.extend(
            lines.iter().map(|(place, lines)| {
                format!("{} = {}\n", quoted(place), quoted(&lines.join("\n")))
            }),
        );
        toml
    }

    fn code_lists(&self, differences: &Differences<'_>, doubtful: &BTreeSet<String>) -> String {
        let mut toml = String::new();
        let mut latest_tag = "";
        for ((tag, key), codes) in &self.codes {
            let position = differences
                .segments
                .get(tag.as_str())
                .and_then(|segment| position_in(segment, &key[tag.len()..]));
            let Some(position) =
                position.filter(|_| codes.len() <= MAX_CODES && !doubtful.contains(tag))
            else {
                continue;
            };
            if latest_tag != tag {
                toml += &format!("\n[segments.{tag}]\n");
                latest_tag = tag;
            }
            toml += &format!(
                "{position}.codes = {}\n",
                array(&codes.iter().cloned().collect::<Vec<_>>())
            );
        }
        toml
    }
}

/// How a schema spells a record's position, such as `01_1` for `01`, if it defines that element.
fn position_in(segment: &SegmentSchema, position: &str) -> Option<String> {
    let (number, component) = position.split_once('_').unwrap_or((position, "1"));
    let element = segment.elements.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
    if element.components.is_empty() {
        return if component == "1" { Some(number.into()) } else { None };
    }
    element.components.get(component.parse::<usize>().ok()? - 1)?;
    Some(format!("{number}_{component}"))
}
