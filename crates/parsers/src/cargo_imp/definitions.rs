//! The lines of the messages, as `formats/cargo-imp.toml` defines them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

pub static DEFINITIONS: LazyLock<Definitions> = LazyLock::new(|| {
    Definitions::parse(recordmill_formats::CARGO_IMP)
        .expect("the tests read the bundled definitions")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definitions {
    pub identifiers: Vec<String>,
    /// By message: the tags of which one must end it.
    pub endings: BTreeMap<String, Vec<String>>,
    fragments: BTreeMap<String, String>,
    #[serde(rename = "line")]
    pub lines: Vec<Line>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Line {
    /// Without one, the pattern's group `tag` gives it.
    pub tag: String,
    pub messages: Vec<String>,
    pub parents: Vec<String>,
    pub follows: Vec<String>,
    pattern: String,
    then: Vec<Vec<String>>,
    #[serde(skip)]
    pub first: Option<Regex>,
    #[serde(skip)]
    pub sequels: Vec<Vec<Regex>>,
}

impl Definitions {
    fn parse(text: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let mut all: Self = toml::from_str(text)?;
        let compile = |pattern: &String| {
            let fill = |text: String, (name, fragment): (&String, &String)| {
                text.replace(&format!("<<{name}>>"), fragment)
            };
            // One fragment may hold another.
            let pattern = all.fragments.iter().chain(&all.fragments).fold(pattern.clone(), fill);
            Regex::new(&format!("^(?:{})$", pattern.replace(r"\d", "[0-9]")))
        };
        for line in &mut all.lines {
            line.first = Some(compile(&line.pattern)?);
            let sequel = |patterns: &Vec<String>| patterns.iter().map(compile).collect();
            line.sequels = line.then.iter().map(sequel).collect::<Result<_, _>>()?;
        }
        Ok(all)
    }

    /// Whether the message's lines are all meant to be known.
    pub fn defines(&self, message: &str) -> bool {
        self.lines.iter().any(|line| line.messages.iter().any(|own| own == message))
    }
}
