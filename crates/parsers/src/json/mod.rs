//! JSON and JSON Lines.

mod compact;
mod extent;
mod framer;
mod path;
mod recovery;
mod survey;

pub use framer::JsonFramer;
use recordmill_core::{Code, EnvelopeLayer, Plan, Window};
pub use survey::{starts_document, suggest_each};

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
fn skip_blanks(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(|&byte| is_blank(byte)) {
        at += 1;
    }
    at
}

fn layer(in_lines: bool) -> EnvelopeLayer {
    if in_lines {
        return EnvelopeLayer { line_end: b"\n", ..EnvelopeLayer::default() };
    }
    EnvelopeLayer {
        opening: "[\n".into(),
        separator: b",\n",
        closing: "\n]\n".into(),
        ..EnvelopeLayer::default()
    }
}

/// Takes a custom parser's line `!warning TEXT`, or `!error TEXT`, which stands for a rejected record.
fn remark(window: Window<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
    let end = memchr::memchr(b'\n', &window.bytes[at..]).map(|len| at + len);
    if plan.refuses("a line is", at..end.unwrap_or(window.bytes.len())) {
        return None;
    }
    let end = end.or(window.last.then_some(window.bytes.len()))?;
    let line = &window.bytes[at + 1..end];
    let words = |text: &[u8]| {
        String::from_utf8_lossy(text[..text.len().min(1000)].trim_ascii()).into_owned()
    };
    if let Some(text) = line.strip_prefix(b"warning") {
        plan.faults.raise(Code::CustomWarning, at..end, || words(text));
    } else {
        plan.begin(at);
        plan.faults.raise(Code::CustomRejected, at..end, || {
            words(line.strip_prefix(b"error").unwrap_or(line))
        });
        plan.end(end);
    }
    Some(end)
}
