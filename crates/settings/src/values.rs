//! The kinds of value that keys take. The command line spells them as a profile does.

use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use bytesize::ByteSize;
use recordmill_core::{Charset, Code, did_you_mean};
use serde::de::value::{
    I64Deserializer, MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer,
};
use serde::{Deserialize, Deserializer, de};

/// Why text is no value of the kind that its key or flag takes.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("`{0}` is no delimiter: give one sign, such as `;`, or `tab`")]
    Delimiter(String),
    #[error("`{0}` is no known encoding: try utf-8, utf-16, windows-1252, iso-8859-1 or cp037")]
    Encoding(String),
    /// Without quotes, TOML splits a code at its dot.
    #[error("put the whole code in quotes, as in diagnostics.\"{prefix}.…\"")]
    UnquotedCode { prefix: String },
    #[error("unknown diagnostic code `{0}`{suggestion}", suggestion = did_you_mean(.0, code_names()))]
    UnknownCode(String),
    #[error("`{0}` is no size: write it as in 64MiB")]
    Size(String),
    #[error("a `${{` is never closed")]
    UnclosedVariable,
    /// It has no source, because `VarError` can hold the variable's value, which may be a secret.
    #[error("the environment has no variable `{0}`")]
    MissingVariable(String),
    #[error("`{text}` is no length of time: write it as in 500ms, 60s, 5m or 30d")]
    Period { text: String, source: jiff::Error },
}

macro_rules! deserialize_from_str {
    ($($kind:ty),*) => {$(
        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_from_str!(Character, Label, CodeName, Expanded, Period);

/// A delimiter. The empty string gives `None`, which turns that delimiter off.
#[derive(Clone, Copy)]
pub struct Character(pub Option<char>);

impl FromStr for Character {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text {
            "" => Ok(Self(None)),
            "\\t" | "tab" | "TAB" => Ok(Self(Some('\t'))),
            "\\n" | "\r\n" => Ok(Self(Some('\n'))),
            _ => match text.parse::<char>() {
                Ok(character) if !character.is_ascii_alphanumeric() => Ok(Self(Some(character))),
                _ => Err(ValueError::Delimiter(text.into())),
            },
        }
    }
}

/// EDI delimiters: those of an input that declares none, or those to write.
#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Delimiters {
    pub element: Option<Character>,
    pub component: Option<Character>,
    pub repetition: Option<Character>,
    pub release: Option<Character>,
    pub terminator: Option<Character>,
}

/// The name of a character set.
#[derive(Clone, Copy)]
pub struct Label(pub Charset);

impl FromStr for Label {
    type Err = ValueError;

    fn from_str(label: &str) -> Result<Self, ValueError> {
        Charset::for_label(label).map(Self).ok_or_else(|| ValueError::Encoding(label.into()))
    }
}

/// A diagnostic code as a key of `[diagnostics]`. It holds the code's index in [`Code::ALL`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeName(usize);

impl CodeName {
    pub(crate) fn code(self) -> Code {
        Code::ALL[self.0]
    }
}

impl FromStr for CodeName {
    type Err = ValueError;

    fn from_str(name: &str) -> Result<Self, ValueError> {
        if let Some(index) = code_names().position(|known| known == name) {
            return Ok(Self(index));
        }
        if code_names().any(|known| known.split('.').next() == Some(name)) {
            return Err(ValueError::UnquotedCode { prefix: name.into() });
        }
        Err(ValueError::UnknownCode(name.into()))
    }
}

fn code_names() -> impl Iterator<Item = &'static str> {
    Code::ALL.iter().map(|code| code.name())
}

/// A number of bytes, written as a number or as in `64MiB`.
#[derive(Clone, Copy)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let ByteSize(bytes) = text.parse().map_err(|_| ValueError::Size(text.into()))?;
        Ok(Self(bytes.try_into().unwrap_or(usize::MAX)))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(de::Error::custom)
    }
}

/// A list. If it has only one item, that may be written without brackets.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list, or its only item")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(text))?])
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(I64Deserializer::new(number))?])
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(table))?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

/// Text in which `${NAME}` has been read from the environment. `$${` stands for `${`.
#[derive(Clone, Default)]
pub struct Expanded {
    pub text: String,
    /// The text as the profile has it. Messages and logs use this, since a variable may hold a secret.
    pub written: String,
}

impl Expanded {
    /// Text that is taken as it is, with no variables.
    pub fn literal(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { written: text.clone(), text }
    }
}

impl FromStr for Expanded {
    type Err = ValueError;

    fn from_str(written: &str) -> Result<Self, ValueError> {
        let mut text = String::new();
        let mut rest = written;
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            // Of an escaped `$${`, the first `$` has just been copied.
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (name, after_name) = after.split_once('}').ok_or(ValueError::UnclosedVariable)?;
            text += &env::var(name).map_err(|_| ValueError::MissingVariable(name.into()))?;
            rest = after_name;
        }
        text += rest;
        Ok(Self { text, written: written.into() })
    }
}

/// Text, a number, a date or a Boolean.
#[derive(Clone)]
pub struct Scalar {
    pub text: String,
    /// Whether it is text or a date, and not a number or a Boolean.
    pub is_text: bool,
}

impl Scalar {
    /// A value from the command line, which has no quotes to show its type. Only a number in its
    /// shortest spelling is one, so `007` and `1.10` stay text.
    pub fn guessed(text: String) -> Self {
        let is_integer = text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
        let is_decimal = text.contains('.')
            && text.parse::<f64>().is_ok_and(|number| number.to_string() == text);
        Self { text, is_text: !is_integer && !is_decimal }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => {
                let text = text.parse::<Expanded>().map_err(de::Error::custom)?.text;
                Ok(Self { text, is_text: true })
            }
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(de::Error::custom("expected text or a number"))
            }
            other => Ok(Self { text: other.to_string(), is_text: other.is_datetime() }),
        }
    }
}

/// A length of time, as in `500ms`, `60s` or `30d`.
#[derive(Clone, Copy)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Period {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        parse_duration(text)
            .map(Self)
            .map_err(|source| ValueError::Period { text: text.into(), source })
    }
}

fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
    let span: jiff::Span = text.parse()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?.try_into()
}
