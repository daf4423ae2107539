//! The formats `@csv`, `@base64` and so on.

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::STANDARD as BASE64;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use recordmill_value::{Value, View, budget};

use super::Returns::Text;
use super::strings::{text_of, to_string};
use super::{Builtin, Implementation, wrong_type};
use crate::jq::eval::{Context, Outcome, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("@text", 0, Text, to_string),
    Builtin::single("@json", 0, Text, |run, input, _| Ok(run.arena.owned_text(input.to_json()))),
    Builtin::single("@csv", 0, Text, |run, input, _| row(run, input, &CSV)),
    Builtin::single("@tsv", 0, Text, |run, input, _| row(run, input, &TSV)),
    Builtin::single("@sh", 0, Text, |run, input, _| match input.as_array() {
        Some(_) => row(run, input, &SHELL),
        None => row(run, &Value::from_iter([input.clone()]), &SHELL),
    }),
    Builtin::single("@html", 0, Text, |run, input, _| {
        convert(run, input, |text| escape(text, HTML_ESCAPES))
    }),
    Builtin::single("@htmld", 0, Text, |run, input, _| convert(run, input, unescape_html)),
    Builtin::single("@uri", 0, Text, |run, input, _| {
        convert(run, input, |text| utf8_percent_encode(text, RESERVED).to_string())
    }),
    Builtin::single("@urid", 0, Text, |run, input, _| {
        convert(run, input, |text| percent_decode_str(text).decode_utf8_lossy().into())
    }),
    Builtin::single("@base64", 0, Text, |run, input, _| {
        convert(run, input, |text| BASE64.encode(text))
    }),
    Builtin::single("@base64d", 0, Text, decode_base64),
    Builtin::single("format", 1, Text, by_name),
];

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The ampersand comes last, so that unescaping takes it last.
const HTML_ESCAPES: Escapes =
    &[('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;"), ('&', "&amp;")];
/// No format makes a text longer than this many times.
const MAX_GROWTH: usize = 6;

type Escapes = &'static [(char, &'static str)];

/// How the items of an array stand in one line.
struct RowFormat {
    name: &'static str,
    separator: char,
    quote: &'static str,
    escapes: Escapes,
    null: &'static str,
}

const CSV: RowFormat =
    RowFormat { name: "csv", separator: ',', quote: "\"", escapes: &[('"', "\"\"")], null: "" };
const TSV: RowFormat = RowFormat {
    name: "tsv",
    separator: '\t',
    quote: "",
    escapes: &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")],
    null: "",
};
const SHELL: RowFormat = RowFormat {
    name: "shell",
    separator: ' ',
    quote: "'",
    escapes: &[('\'', "'\\''")],
    null: "null",
};

fn convert<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    change: impl Fn(&str) -> String,
) -> Outcome<'a> {
    let text = text_of(input);
    budget::check_room(MAX_GROWTH * text.len());
    Ok(run.arena.owned_text(change(&text)))
}

fn escape(text: &str, escapes: Escapes) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, replacement)) => escaped += replacement,
            None => escaped.push(character),
        }
    }
    escaped
}

fn unescape_html(text: &str) -> String {
    let mut text = text.replace("&#39;", "'");
    for (character, escaped) in HTML_ESCAPES {
        text = text.replace(escaped, &character.to_string());
    }
    text
}

fn row<'a>(run: &Context<'a>, input: &Value<'a>, format: &RowFormat) -> Outcome<'a> {
    let name = format.name;
    let refuse = || wrong_type(input, &format!("cannot be {name}-formatted, only an array can be"));
    let mut line = String::new();
    for (index, item) in input.as_array().ok_or_else(refuse)?.iter().enumerate() {
        if index > 0 {
            line.push(format.separator);
        }
        match item.view() {
            View::Null => line += format.null,
            View::Text(text) => {
                budget::check_room(2 * line.len() + MAX_GROWTH * text.len());
                line.extend([format.quote, &escape(text, format.escapes), format.quote]);
            }
            View::Bool(_) | View::Number(_) => line += &text_of(item),
            View::Array(_) | View::Object(_) => {
                return Err(wrong_type(item, &format!("is not valid in a {name} row")));
            }
        }
    }
    Ok(run.arena.owned_text(line))
}

fn decode_base64<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &ALPHABET,
        GeneralPurposeConfig::new()
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true),
    );
    match LENIENT.decode(text_of(input).trim_end_matches('=')) {
        Ok(bytes) => Ok(run.arena.text(&String::from_utf8_lossy(&bytes))),
        Err(base64::DecodeError::InvalidLength(_)) => {
            Err(wrong_type(input, "trailing base64 byte found"))
        }
        Err(_) => Err(wrong_type(input, "is not valid base64 data")),
    }
}

fn by_name<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let name = text_of(&arguments[0]);
    let format = BUILTINS.iter().find(|format| format.name.strip_prefix('@') == Some(&name));
    match format.map(|format| &format.implementation) {
        Some(Implementation::Single(function)) => function(run, input, &[]),
        _ => Err(fail(format!("{name} is not a valid format"))),
    }
}
