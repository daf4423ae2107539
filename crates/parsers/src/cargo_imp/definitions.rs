//! The lines of the messages, as `formats/cargo-imp.toml` defines them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

pub static DEFINITIONS: LazyLock<MessageDefinitions> = LazyLock::new(|| {
    MessageDefinitions::parse(recordmill_formats::CARGO_IMP)
        .expect("the tests read the bundled definitions")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MessageDefinitions {
    /// All known message types.
    identifiers: Vec<String>,
    /// For each message type, the tags of which one must end it.
    pub endings: BTreeMap<String, Vec<String>>,
    /// Pieces of patterns, which are used as `<<name>>`.
    fragments: BTreeMap<String, String>,
    #[serde(rename = "line")]
    pub lines: Vec<LineDefinition>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LineDefinition {
    /// If this is empty, the pattern's group `tag` gives the tag.
    pub tag: String,
    /// The message types that have this line. If it is empty, all do.
    messages: Vec<String>,
    /// The tags that the segment is nested under.
    pub parents: Vec<String>,
    /// The tags that the line may follow. If it is empty, it may follow any.
    follows: Vec<String>,
    pattern: String,
    then: Vec<Vec<String>>,
    /// `pattern`, compiled.
    #[serde(skip)]
    pub first_line: Option<Regex>,
    /// `then`, compiled: the alternative sequences of lines that add fields to the segment.
    #[serde(skip)]
    pub further_lines: Vec<Vec<Regex>>,
}

#[derive(Debug, thiserror::Error)]
enum BundledDefinitionsError {
    #[error("the definitions do not have the expected shape")]
    Toml(#[from] toml::de::Error),
    #[error("a line's pattern is invalid")]
    Pattern(#[from] regex::Error),
}

impl MessageDefinitions {
    fn parse(text: &str) -> Result<Self, BundledDefinitionsError> {
        let mut definitions: Self = toml::from_str(text)?;
        let compile = |pattern: &String| compile_pattern(pattern, &definitions.fragments);
        for line in &mut definitions.lines {
            line.first_line = Some(compile(&line.pattern)?);
            for patterns in &line.then {
                line.further_lines.push(patterns.iter().map(compile).collect::<Result<_, _>>()?);
            }
        }
        Ok(definitions)
    }

    pub fn knows_type(&self, message_type: &str) -> bool {
        self.identifiers.iter().any(|known| known == message_type)
    }

    /// Whether all lines of this message type are defined, so that any other is a fault.
    pub fn defines_lines_of(&self, message_type: &str) -> bool {
        self.lines.iter().any(|line| line.messages.iter().any(|known| known == message_type))
    }
}

impl LineDefinition {
    /// Whether the line may stand in this message type, after a segment with this tag.
    pub fn applies(&self, message_type: &str, previous_tag: &str) -> bool {
        let allows = |names: &[String], name: &str| {
            names.is_empty() || names.iter().any(|allowed| allowed == name)
        };
        allows(&self.messages, message_type) && allows(&self.follows, previous_tag)
    }
}

/// Compiles a pattern that must match a whole line, and in which `\d` is an ASCII digit.
fn compile_pattern(
    pattern: &str,
    fragments: &BTreeMap<String, String>,
) -> Result<Regex, regex::Error> {
    let mut pattern = pattern.to_owned();
    // One fragment may hold another, so all are filled in twice.
    for (name, fragment) in fragments.iter().chain(fragments) {
        pattern = pattern.replace(&format!("<<{name}>>"), fragment);
    }
    Regex::new(&format!("^(?:{})$", pattern.replace(r"\d", "[0-9]")))
}
