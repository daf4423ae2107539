//! Finds the decimal marks of a mapping's value, for the mapping of an output that comes after it.
//!
//! That mapping gets the value as JSON, which does not show whether a text such as `1.234` has come
//! from the input, from a look-up table or from a computation.

use recordmill_core::decimal::{DecimalMarks, MarksOfText, SharedMarks};
use recordmill_value::{Value, View};
use recordmill_writers::ValueSource;

/// The value must have been printed, which limits its depth.
pub(super) fn marks_of_value(value: &Value<'_>, source: &ValueSource<'_>) -> DecimalMarks {
    let mut shared = SharedMarks::default();
    if let Some(marks_of) = source.marks_of {
        add_texts(value, marks_of, &mut shared);
    }
    shared.or(source.marks)
}

fn add_texts(value: &Value<'_>, marks_of: MarksOfText<'_>, shared: &mut SharedMarks) {
    match value.view() {
        View::Text(text) if DecimalMarks::is_ambiguous(text.as_bytes()) => {
            shared.add(text, marks_of(text));
        }
        View::Array(items) => {
            for item in items {
                add_texts(item, marks_of, shared);
            }
        }
        View::Object(members) => {
            for member in members {
                add_texts(&member.value, marks_of, shared);
            }
        }
        View::Null | View::Bool(_) | View::Number(_) | View::Text(_) => {}
    }
}
