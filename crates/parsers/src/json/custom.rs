//! The lines with which a custom parser reports its faults.

use recordmill_core::{Code, Plan, Window};

const MAX_MESSAGE_LEN: usize = 1000;

/// Reads the line at `at`: `!warning TEXT`, or `!error TEXT`, which stands for a rejected record.
/// Returns the line's end, or `None` if that is not in the window.
pub fn read_fault_line(window: Window<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
    let line_len = memchr::memchr(b'\n', &window.bytes[at..]);
    let end = line_len.map_or(window.bytes.len(), |len| at + len);
    if plan.stop_if_too_long("a line is", at..end) || line_len.is_none() && !window.last {
        return None;
    }
    let line = &window.bytes[at + 1..end];
    if let Some(text) = line.strip_prefix(b"warning") {
        plan.faults.raise(Code::CustomWarning, at..end, || message(text));
    } else {
        let text = line.strip_prefix(b"error").unwrap_or(line);
        plan.begin(at);
        plan.faults.raise(Code::CustomRejected, at..end, || message(text));
        plan.end(end);
    }
    Some(end)
}

fn message(text: &[u8]) -> String {
    String::from_utf8_lossy(text[..text.len().min(MAX_MESSAGE_LEN)].trim_ascii()).into_owned()
}
