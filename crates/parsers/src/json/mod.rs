//! JSON and JSON Lines.

mod compact;
mod extent;
mod framer;
mod path;
mod recovery;
mod survey;

pub use framer::JsonFramer;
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
