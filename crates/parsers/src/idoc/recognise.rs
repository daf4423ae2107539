//! Tells an IDoc's control record from other text.

use memchr::memmem;
use recordmill_core::{Code, Faults};

use crate::xml::element_names;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// How a control record begins since SAP release 4.0.
pub const CONTROL_TAG: &[u8] = b"EDI_DC40";
/// How it began before.
pub const OLD_CONTROL_TAG: &[u8] = b"EDI_DC  ";

/// How many elements may stand before the first `IDOC`, such as those of a SOAP envelope.
const MAX_WRAPPERS: usize = 6;

/// Whether the text begins with a control record of any release.
pub fn starts_flat(text: &[u8]) -> bool {
    [&b"EDI_DC40 "[..], b"EDI_DC40_U", OLD_CONTROL_TAG].iter().any(|start| text.starts_with(start))
}

/// Whether the text begins with a control record beyond doubt, so that it counts even in a line.
pub fn is_certain_control(text: &[u8]) -> bool {
    let Some(head) = text.first_chunk::<40>() else { return false };
    let client_and_number = &head[10..29];
    let direction = head[35];
    let first_of_type = head[39];
    starts_flat(text)
        && client_and_number.iter().all(|&byte| byte == b' ' || byte.is_ascii_digit())
        && b"12 ".contains(&direction)
        && first_of_type > b' '
}

/// Whether any line but the first is a control record.
pub fn has_control_record(text: &[u8]) -> bool {
    memmem::find_iter(text, b"\nEDI_DC40").any(|at| starts_flat(&text[at + 1..]))
}

/// Whether an XML document's first `IDOC` element stands near its root and has a control record.
pub fn is_xml(text: &[u8]) -> bool {
    let mut names = element_names(text).take(MAX_WRAPPERS + 2);
    names.any(|name| name == b"IDOC")
        && names.next().is_some_and(|name| name.starts_with(b"EDI_DC"))
}

/// Whether what follows `text` begins a line, or a file that was joined to another.
pub fn ends_line(text: &[u8]) -> bool {
    matches!(
        text.strip_suffix(BYTE_ORDER_MARK).unwrap_or(text).last(),
        Some(&(b'\n' | b'\r' | DOS_END_MARK))
    )
}

/// Raises a fault if the control record that follows `before` does not begin a line.
pub fn check_control_begins_line(before: &[u8], faults: &mut Faults) {
    if !ends_line(before) {
        let message = "a control record begins inside a line, and starts the next IDoc";
        faults.raise(Code::IdocJoined, before.len(), || message);
    }
}
