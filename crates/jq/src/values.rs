//! Between record text and jaq's values.

use bytes::Bytes;
use jaq_json::{Map, Num, Rc, Val};
use recordmill_core::{Json, Kind, Pull, Token};

pub fn text(text: &[u8]) -> Val {
    Val::utf8_str(Bytes::copy_from_slice(text))
}

/// A number with its digits as they are.
pub fn number(digits: &str) -> Val {
    let is_integer = digits != "-0" && !digits.contains(['.', 'e', 'E']);
    let integer = is_integer
        .then(|| digits.parse().map(Num::Int).ok().or_else(|| Num::from_str_radix(digits, 10)))
        .flatten();
    Val::Num(integer.unwrap_or_else(|| Num::Dec(Rc::new(digits.into()))))
}

pub fn member(value: &Val, name: &'static str) -> Option<Val> {
    let Val::Obj(members) = value else { return None };
    members.get(&Val::utf8_str(Bytes::from_static(name.as_bytes()))).cloned()
}

/// Text as it is, and anything else as JSON.
pub fn plain(value: &Val) -> Vec<u8> {
    let mut json = Json::default();
    match value {
        Val::TStr(text) | Val::BStr(text) => text.to_vec(),
        other => {
            let _ = write(other, 100, &mut json);
            json.as_bytes().into()
        }
    }
}

/// An error's text, of a length that a message can show.
pub fn words(value: Val) -> String {
    let words: Vec<_> = String::from_utf8_lossy(&plain(&value)).chars().collect();
    match words.len() {
        ..=300 => words.iter().collect(),
        len => words[..200].iter().chain(&['…']).chain(&words[len - 80..]).collect(),
    }
}

#[derive(Default)]
pub struct Reader {
    members: Vec<(Val, Val)>,
}

impl Reader {
    pub fn read(&mut self, json: &[u8]) -> Val {
        // Strings are views of one copy, which saves an allocation for each.
        let shared = Bytes::copy_from_slice(json);
        let mut pull = Pull::new(&shared);
        pull.value().map_or(Val::Null, |token| self.value(&shared, &mut pull, token))
    }

    fn value(&mut self, shared: &Bytes, pull: &mut Pull<'_>, token: Token) -> Val {
        match token.kind {
            Kind::Text => string(shared, pull.text(token)),
            Kind::Number => number(&String::from_utf8_lossy(pull.text(token))),
            Kind::Bool => Val::Bool(pull.text(token) == b"true"),
            Kind::Null => Val::Null,
            Kind::Array => {
                std::iter::from_fn(|| pull.value().map(|item| self.value(shared, pull, item)))
                    .collect()
            }
            Kind::Object => {
                let start = self.members.len();
                while let Some((key, value)) = pull.member() {
                    let member = (string(shared, pull.text(key)), self.value(shared, pull, value));
                    self.members.push(member);
                }
                Val::obj(Map::from_iter(self.members.drain(start..)))
            }
        }
    }
}

#[inline]
fn string(shared: &Bytes, bytes: &[u8]) -> Val {
    if shared.as_ptr_range().contains(&bytes.as_ptr()) {
        Val::utf8_str(shared.slice_ref(bytes))
    } else {
        text(bytes)
    }
}

pub fn write(value: &Val, depth: usize, out: &mut Json) -> Result<(), String> {
    let below = || depth.checked_sub(1).ok_or("what it yields is nested past limits.depth");
    match value {
        Val::Null => out.raw(b"null"),
        Val::Bool(truth) => out.display(truth),
        Val::TStr(text) | Val::BStr(text) if text.is_ascii() => out.string(text),
        Val::TStr(text) | Val::BStr(text) => out.string(String::from_utf8_lossy(text).as_bytes()),
        Val::Num(Num::Int(number @ 0..)) => out.integer(*number as usize),
        Val::Num(Num::Float(number)) if !number.is_finite() => {
            return Err(format!(
                "it yields {number}, which is no number; is something divided by zero?"
            ));
        }
        Val::Num(Num::Float(number)) if *number == 0.0 || (1e-7..1e21).contains(&number.abs()) => {
            out.display(number)
        }
        Val::Num(Num::Float(number)) => out.display(format_args!("{number:e}")),
        Val::Num(Num::Dec(digits)) => write_decimal(digits, out)?,
        Val::Num(number) => out.display(number),
        Val::Arr(items) => {
            out.byte(b'[');
            for (index, item) in items.iter().enumerate() {
                out.prefix(b",", index.min(1));
                write(item, below()?, out)?;
            }
            out.byte(b']');
        }
        Val::Obj(members) => {
            out.byte(b'{');
            for (index, (key, value)) in members.iter().enumerate() {
                out.prefix(b",", index.min(1));
                if matches!(key, Val::TStr(_)) {
                    write(key, 0, out)?;
                } else {
                    out.string(String::from_utf8_lossy(&plain(key)).as_bytes());
                }
                out.byte(b':');
                write(value, below()?, out)?;
            }
            out.byte(b'}');
        }
    }
    Ok(())
}

/// jaq keeps a number as it was spelled, even where JSON does not allow that, as in `007.5`.
fn write_decimal(digits: &str, out: &mut Json) -> Result<(), String> {
    let unsigned = digits.strip_prefix('-').unwrap_or(digits).as_bytes();
    let is_json = matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.' | b'e' | b'E', ..])
        && !digits.ends_with('.')
        && !digits.contains(".e")
        && !digits.contains(".E");
    if is_json {
        out.raw(digits.as_bytes());
        return Ok(());
    }
    out.display(
        recordmill_core::decimal::parse(digits.as_bytes())
            .ok_or_else(|| format!("`{digits}` is no number"))?
            .to_plain_string(),
    );
    Ok(())
}
