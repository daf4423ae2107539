//! SAP IDocs, flat and as XML. Both give the same records.
//!
//! A flat IDoc is a control record and the data records after it. It has no trailer. Each data
//! record is one segment, and names its parent by number, so the tree has to be built from those.

mod control;
mod cut_off;
mod data_record;
mod decoder;
mod fast_path;
mod framer;
mod framing;
mod recognise;
mod segment_text;
mod streamed;
mod tree;
mod xml;

pub use framer::FlatFramer;
pub use framing::IdocFraming;
pub use recognise::{has_control_record, is_certain_control, is_xml, starts_flat};
pub use xml::XmlSegments;
