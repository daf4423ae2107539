//! Notes which of the input's fields a mapping reads, so that a failure can name them.
//!
//! Only a record that has failed is traced, in a second run.

use std::collections::VecDeque;

use recordmill_core::quoted;
use recordmill_value::{Value, View};

use super::stop::shorten;

/// A failure concerns one of the latest reads.
const MAX_READS: usize = 64;
/// jq's messages cut a value after about this many characters.
const SHOWN_PREFIX_LEN: usize = 8;
const MAX_SHOWN_LEN: usize = 60;

#[derive(Default)]
pub struct Trace<'a> {
    reads: VecDeque<FieldRead<'a>>,
}

struct FieldRead<'a> {
    /// An object of the input, or null.
    object: Value<'a>,
    name: String,
}

impl<'a> Trace<'a> {
    /// Keeps a read of a plain value, unless the mapping itself has made the object.
    #[cold]
    pub fn add_read(&mut self, object: &Value<'a>, name: &str, record_json: &str) {
        let is_input = object.is_null() || offset_in(record_json, object).is_some();
        let is_container =
            |value: &Value<'_>| matches!(value.view(), View::Array(_) | View::Object(_));
        if !is_input || object.get(name).is_some_and(is_container) {
            return;
        }
        if self.reads.len() == MAX_READS {
            self.reads.pop_front();
        }
        self.reads.push_back(FieldRead { object: object.clone(), name: name.into() });
    }

    /// Describes the latest fields whose values `message` shows, or else the very latest.
    pub fn fields_behind(&self, message: &str, record_json: &str) -> Vec<String> {
        // An operator's error shows both operands, as in `string ("a") and number (1) cannot be added`.
        let operand_count = if message.contains(") and ") { 2 } else { 1 };
        let shown = self.reads.iter().rev().filter(|read| read.is_shown_in(message));
        let mut reads: Vec<_> = shown.take(operand_count).collect();
        if reads.is_empty() {
            reads.extend(self.reads.back());
        }
        let mut fields: Vec<_> = reads.iter().map(|read| read.describe(record_json)).collect();
        fields.dedup();
        fields
    }
}

impl FieldRead<'_> {
    fn is_shown_in(&self, message: &str) -> bool {
        let value = self.object.get(&self.name).cloned().unwrap_or_default();
        let text = value.as_text().map_or_else(|| value.to_json(), |text| text.trim().into());
        !text.is_empty() && message.contains(&text[..text.floor_char_boundary(SHOWN_PREFIX_LEN)])
    }

    fn describe(&self, record_json: &str) -> String {
        let name = quoted(&self.name);
        let name = name.trim_matches(['"', '`']);
        let first_key = self.object.as_object().and_then(<[_]>::first).map(|member| member.key);
        let mut place = name.to_string();
        if first_key == Some("tag")
            && let Some(tag) = self.object.get("tag").and_then(Value::as_text)
            && let Some(offset) = offset_in(record_json, &self.object)
        {
            let number = record_json[..offset].matches(&format!("{{\"tag\":\"{tag}\"")).count() + 1;
            place += &format!(" of {} number {number}", tag.escape_debug());
        }
        match self.object.get(&self.name) {
            Some(value) => {
                let value = value.as_text().map_or_else(|| shorten(value, MAX_SHOWN_LEN), quoted);
                format!("{value} stands in {place}")
            }
            None => format!("{place} is missing"),
        }
    }
}

/// Where an object's first key stands in the record's text, if it was read from there.
fn offset_in(record_json: &str, object: &Value<'_>) -> Option<usize> {
    let key = object.as_object()?.first()?.key;
    let offset = key.as_ptr().addr().checked_sub(record_json.as_ptr().addr())?;
    if offset < record_json.len() { Some(offset) } else { None }
}
