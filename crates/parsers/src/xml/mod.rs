//! XML, of any vocabulary.

mod ancestors;
mod decoder;
mod doctype;
mod elements;
mod extent;
mod fallback;
mod framer;
mod held;
mod outside;
mod references;
mod resume_prefix;
mod survey;
mod token;
mod unclosed;
mod walker;

pub use elements::Elements;
pub use framer::XmlFramer;
pub use held::Held;
pub use survey::{declared_encoding, element_names, starts_document, suggest_each};
pub use walker::{Builder, Problem};

pub fn local_name(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b':').next().unwrap_or(name)
}

/// Whether `name` is what the user wrote: the whole name if that has a prefix, else the local one.
/// Bars part alternatives.
fn is_named(name: &[u8], written: &str) -> bool {
    let mut prefixes =
        written.as_bytes().split(|&byte| byte == b'|').filter_map(|one| name.strip_suffix(one));
    prefixes.any(|prefix| matches!(prefix.last(), None | Some(b':')))
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}
