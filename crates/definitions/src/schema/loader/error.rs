//! What can be wrong with a schema file.

use std::io;
use std::path::PathBuf;

use thiserror::Error;

/// The text goes on a sentence that names the file.
#[derive(Debug, Error)]
pub enum SchemaError {
    #[error("{0}")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Toml(#[source] Box<toml::de::Error>),
    #[error("no such schema is bundled")]
    NotBundled,
    #[error("`standard` must be \"edifact\" or \"x12\"")]
    UnknownStandard,

    #[error("it extends {}: {source}", path.display())]
    InBase { path: PathBuf, source: Box<Self> },
    #[error("to extend a bundled schema, it needs its `type`")]
    ExtendsWithoutType,
    #[error("its `extends` go round in a circle")]
    CircularExtends,

    #[error("it has no `structure`")]
    NoStructure,
    #[error("structure: `{line}` does not begin with a tag")]
    MissingTag { line: String },
    #[error("structure: its loops are nested too deeply")]
    TooDeep,
    #[error("{key}: `{word}` is not required, optional, unused, many, a number or loop=NAME")]
    UnknownWord { key: String, word: String },
    #[error("change: the structure has no `{path}`")]
    NothingToChange { path: String },
    #[error("add: the structure has no `{path}`")]
    NowhereToAdd { path: String },
    #[error("a loop or message may have {max} members, and one has {count}")]
    TooManyMembers { max: usize, count: usize },

    #[error("the segment {key}: {source}")]
    InSegment { key: String, source: Box<Self> },
    #[error("{number:02}: {source}")]
    InElement { number: usize, source: Box<Self> },
    #[error("{key}: {}", source.message())]
    BadValue { key: String, source: Box<toml::de::Error> },
    #[error("`{0}` is no position such as 01 or 02_3")]
    BadPosition(String),
    #[error("`{0}` is no format such as an..35, n3 or date8")]
    BadFormat(String),
    #[error("`{0}` is no rule such as P0304")]
    BadRule(String),
    #[error("{0}")]
    BadPattern(#[from] regex::Error),
    #[error("its `qualifier` has no codes")]
    QualifierWithoutCodes,

    #[error("the rule {code}: {source}")]
    InRule { code: String, source: Box<Self> },
    #[error(
        "the structure has no loop `{0}`; give a loop's name, or a tag as in CLM or CLM/NM1[82]"
    )]
    NoSuchLoop(String),
}
