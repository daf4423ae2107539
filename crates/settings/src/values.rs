//! Values that a profile and the command line spell alike.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::{Deserialize, Deserializer, de};

use recordmill_core::{Charset, Code, did_you_mean};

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

/// A delimiter, or none.
#[derive(Clone, Copy)]
pub struct Character(pub Option<char>);

impl FromStr for Character {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut characters = match text {
            "\\t" | "tab" | "TAB" => "\t",
            "\\n" | "\r\n" => "\n",
            other => other,
        }
        .chars();
        match (characters.next(), characters.next()) {
            (only, None) if !only.is_some_and(|c| c.is_ascii_alphanumeric()) => Ok(Self(only)),
            _ => Err(format!("`{text}` is no delimiter: give one sign, such as `;`, or `tab`")),
        }
    }
}

/// The name of a character set.
#[derive(Clone, Copy)]
pub struct Label(pub Charset);

impl FromStr for Label {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        Charset::for_label(label).map(Self).ok_or_else(|| {
            format!("`{label}` is no known encoding: try utf-8, utf-16, windows-1252, iso-8859-1 or cp037")
        })
    }
}

/// An index into [`Code::ALL`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeName(pub(super) usize);

impl FromStr for CodeName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Code::ALL.iter().map(|code| code.name());
        names().position(|known| known == name).map(Self).ok_or_else(|| {
            if names().any(|known| known.split('.').next() == Some(name)) {
                format!("put the whole code in quotes, as in diagnostics.\"{name}.…\"")
            } else {
                format!("unknown diagnostic code `{name}`{}", did_you_mean(name, names()))
            }
        })
    }
}

/// A number of bytes, written as a number or as in `64MiB`.
#[derive(Clone, Copy)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size: bytesize::ByteSize =
            text.parse().map_err(|_| format!("`{text}` is no size: write it as in 64MiB"))?;
        Ok(Self(size.0.try_into().unwrap_or(usize::MAX)))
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

/// A list, whose only item may stand without brackets.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for List<T> {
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
    /// For messages and logs, which must not hold what the environment gave.
    pub written: String,
}

impl Expanded {
    pub fn literal(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { written: text.clone(), text }
    }
}

impl FromStr for Expanded {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (mut text, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let name;
            (name, rest) = after.split_once('}').ok_or("a `${` is never closed")?;
            text += &std::env::var(name)
                .map_err(|_| format!("the environment has no variable `{name}`"))?;
        }
        Ok(Self { text: text + rest, written: written.into() })
    }
}

/// Text, a number, a date or a truth value.
#[derive(Clone)]
pub struct Scalar {
    pub text: String,
    /// Whether it was written in quotes.
    pub is_text: bool,
}

impl Scalar {
    /// A number if it is an integer in its plain spelling, and else text.
    pub fn guessed(text: String) -> Self {
        Self {
            is_text: text.parse::<i64>().map(|number| number.to_string()).as_ref() != Ok(&text),
            text,
        }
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
pub struct Period(pub std::time::Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days)?.try_into());
        span.map(Self).map_err(|_| {
            format!("`{text}` is no length of time: write it as in 500ms, 60s, 5m or 30d")
        })
    }
}
