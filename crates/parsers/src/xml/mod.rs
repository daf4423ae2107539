//! XML, of any vocabulary.
//!
//! A record is an element. `token` cuts the text, the `walker` checks that an element is
//! well-formed, and a [`RecordBuilder`] makes its JSON: `elements` for any XML, or one for a
//! known vocabulary such as IDoc. For a small record the framer only finds the end, and a decoder
//! on any thread writes it by the `fast_path`, or else walks it. A large record the framer walks
//! itself, as it comes.

mod ancestors;
mod builder;
mod decoder;
mod doctype;
mod elements;
mod extent;
mod fallback;
mod fast_path;
mod fault;
mod framer;
mod names;
mod outside;
mod pending_text;
mod references;
mod resume_prefix;
mod sniff;
mod suggest;
mod token;
mod unclosed;
mod walker;

pub use builder::{RecordBuilder, TextContent};
pub use elements::Elements;
pub use fault::XmlFault;
pub use framer::XmlFramer;
pub use names::local_name;
pub use pending_text::PendingText;
pub use sniff::{declared_encoding, element_names, starts_document};
pub use suggest::suggest_each;
