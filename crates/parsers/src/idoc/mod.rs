//! SAP IDocs, flat and as XML.

mod cut_off;
mod decoder;
mod framer;
mod record;
mod xml;

pub use framer::FlatFramer;
use memchr::memmem;
pub use xml::XmlSegments;

const CONTROL: &[u8] = b"EDI_DC40";

/// Whether the text begins with a control record of any release.
pub fn starts_flat(text: &[u8]) -> bool {
    [&b"EDI_DC40 "[..], b"EDI_DC40_U", b"EDI_DC  "].iter().any(|start| text.starts_with(start))
}

/// Whether the text begins with a control record beyond doubt, so that it counts even inside a line.
fn is_certain_control(text: &[u8]) -> bool {
    let Some(head) = text.first_chunk::<40>().filter(|_| starts_flat(text)) else { return false };
    let is_number = head[10..29].iter().all(|&byte| byte == b' ' || byte.is_ascii_digit());
    is_number && b"12 ".contains(&head[35]) && head[39] > b' '
}

pub fn has_control_record(text: &[u8]) -> bool {
    memmem::find_iter(text, b"\nEDI_DC40").any(|at| starts_flat(&text[at + 1..]))
}

/// Whether an XML document's first `IDOC` element stands near its root and has a control record.
pub fn is_xml(text: &[u8]) -> bool {
    const WRAPPERS: usize = 6;
    let mut names = crate::xml::element_names(text).take(WRAPPERS + 2);
    names.any(|name| name == b"IDOC")
        && names.next().is_some_and(|name| name.starts_with(b"EDI_DC"))
}
