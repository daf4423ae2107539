//! Small helpers for making and inspecting jaq's values.

use bytes::Bytes;
use jaq_json::{Num, Rc, Val};
use recordmill_core::number::NumberLiteral;

/// A string with a copy of `text`.
pub fn text(text: &[u8]) -> Val {
    Val::utf8_str(Bytes::copy_from_slice(text))
}

/// A number that keeps its digits: an integer of any size, or else the text itself.
pub fn number(digits: &str) -> Val {
    let is_integer =
        NumberLiteral::parse(digits.as_bytes()).is_some_and(|literal| literal.is_plain_integer());
    // As an integer, `-0` would lose its sign.
    if is_integer && digits != "-0" {
        if let Ok(small) = digits.parse() {
            return Val::Num(Num::Int(small));
        }
        if let Some(big) = Num::from_str_radix(digits, 10) {
            return Val::Num(big);
        }
    }
    Val::Num(Num::Dec(Rc::new(digits.into())))
}

/// Whether `value` is a string with exactly this text.
#[inline]
pub fn is_text(value: &Val, text: &str) -> bool {
    matches!(value, Val::TStr(bytes) | Val::BStr(bytes) if **bytes == *text.as_bytes())
}

#[inline]
pub fn as_text(value: &Val) -> Option<&[u8]> {
    match value {
        Val::TStr(text) | Val::BStr(text) => Some(text),
        _ => None,
    }
}

/// Whether `text` lies in the memory of `source`, as a string does that was read from it.
#[inline]
pub fn is_view_of(text: &[u8], source: &[u8]) -> bool {
    source.as_ptr_range().contains(&text.as_ptr())
}

/// The member of an object. Segments have few keys, and `tag` comes first, so a linear search is
/// quicker than a hash.
#[inline]
pub fn member<'a>(object: &'a Val, name: &str) -> Option<&'a Val> {
    let Val::Obj(members) = object else { return None };
    members.iter().find(|(key, _)| is_text(key, name)).map(|(_, value)| value)
}
