//! Between record text and jaq's values.

use bytes::Bytes;
use jaq_json::{Map, Num, Rc, Val};
use recordmill_core::{JsonBuffer, JsonCursor, JsonKind, JsonToken};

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

#[inline]
pub fn is_text(value: &Val, text: &str) -> bool {
    matches!(value, Val::TStr(own) | Val::BStr(own) if **own == *text.as_bytes())
}

#[inline]
pub fn as_text(value: &Val) -> Option<&[u8]> {
    match value {
        Val::TStr(text) | Val::BStr(text) => Some(text),
        _ => None,
    }
}

/// Whether `text` lies in `source`, as a string does that was read from it.
#[inline]
pub fn is_view_of(text: &[u8], source: &[u8]) -> bool {
    source.as_ptr_range().contains(&text.as_ptr())
}

/// Segments have few keys, and `tag` first, so a search is quicker than a hash.
#[inline]
pub fn get<'a>(members: &'a Map, name: &str) -> Option<&'a Val> {
    members.iter().find(|(key, _)| is_text(key, name)).map(|(_, value)| value)
}

pub fn member(value: &Val, name: &str) -> Option<Val> {
    if let Val::Obj(members) = value { get(members, name).cloned() } else { None }
}

/// Text as it is, and anything else as JSON.
pub fn plain(value: &Val) -> Vec<u8> {
    let mut json = JsonBuffer::default();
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

/// How much text may be read before the spare objects, which hold on to theirs, are let go.
const SPARED: usize = 2 << 20;

/// Objects with the same keys, of which the first `lent` are in the present record.
#[derive(Default)]
struct Spares {
    objects: Vec<Rc<Map>>,
    lent: usize,
    record: u64,
}

/// Making a map costs many times as much as filling one, so flat objects are used again.
#[derive(Default)]
pub struct Reader {
    members: Vec<(JsonToken, JsonToken)>,
    keys: Vec<u8>,
    spares: foldhash::HashMap<Vec<u8>, Spares>,
    record: u64,
    read: usize,
}

impl Reader {
    /// Strings are views of `json`, which saves an allocation for each and tells where they come from.
    pub fn read(&mut self, json: &Bytes) -> Val {
        (self.record, self.read) = (self.record + 1, self.read + json.len());
        let mut pull = JsonCursor::new(json);
        let value = pull.value().map_or(Val::Null, |token| self.value(json, &mut pull, token));
        if self.read > SPARED {
            (self.spares, self.read) = Default::default();
        }
        value
    }

    fn value(&mut self, shared: &Bytes, pull: &mut JsonCursor<'_>, token: JsonToken) -> Val {
        match token.kind {
            JsonKind::Array => {
                std::iter::from_fn(|| pull.value().map(|item| self.value(shared, pull, item)))
                    .collect()
            }
            JsonKind::Object => self.object(shared, pull),
            _ => scalar(shared, pull, token),
        }
    }

    fn object(&mut self, shared: &Bytes, pull: &mut JsonCursor<'_>) -> Val {
        self.members.clear();
        self.keys.clear();
        let mut next = pull.member();
        while let Some((key, value)) = next.filter(|(_, value)| !value.is_container()) {
            self.members.push((key, value));
            pull.word(key).copy_to(&mut self.keys);
            self.keys.push(0xFF);
            next = pull.member();
        }
        let new = |members: &[(JsonToken, JsonToken)], pull: &JsonCursor<'_>| {
            members
                .iter()
                .map(|&(key, value)| (scalar(shared, pull, key), scalar(shared, pull, value)))
                .collect::<Map>()
        };
        if next.is_some() {
            let mut object = new(&self.members, pull);
            while let Some((key, value)) = next {
                object.insert(scalar(shared, pull, key), self.value(shared, pull, value));
                next = pull.member();
            }
            return Val::obj(object);
        }
        let spares = match self.spares.get_mut(&self.keys) {
            Some(spares) => spares,
            None => self.spares.entry(self.keys.clone()).or_default(),
        };
        spares.lent = if std::mem::replace(&mut spares.record, self.record) == self.record {
            spares.lent + 1
        } else {
            1
        };
        match spares
            .objects
            .get_mut(spares.lent - 1)
            .and_then(Rc::get_mut)
            .filter(|object| object.len() == self.members.len())
        {
            Some(object) => {
                for (old, &(_, value)) in object.values_mut().zip(&self.members) {
                    match (old, value.kind) {
                        (Val::TStr(old), JsonKind::Text) => **old = view(shared, pull.text(value)),
                        (old, _) => *old = scalar(shared, pull, value),
                    }
                }
            }
            None => {
                spares.objects.truncate(spares.lent - 1);
                spares.objects.push(Rc::new(new(&self.members, pull)));
            }
        }
        Val::Obj(spares.objects[spares.lent - 1].clone())
    }
}

fn scalar(shared: &Bytes, pull: &JsonCursor<'_>, token: JsonToken) -> Val {
    match token.kind {
        JsonKind::Text => Val::utf8_str(view(shared, pull.text(token))),
        JsonKind::Number => number(&String::from_utf8_lossy(pull.text(token))),
        JsonKind::Bool => Val::Bool(pull.text(token) == b"true"),
        _ => Val::Null,
    }
}

#[inline]
fn view(shared: &Bytes, text: &[u8]) -> Bytes {
    if is_view_of(text, shared) { shared.slice_ref(text) } else { Bytes::copy_from_slice(text) }
}

pub fn write(value: &Val, depth: usize, out: &mut JsonBuffer) -> Result<(), String> {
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
fn write_decimal(digits: &str, out: &mut JsonBuffer) -> Result<(), String> {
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
