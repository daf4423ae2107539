//! What describes a document, for parsers and writers alike: layouts and copybooks, the syntax and
//! schemas of EDI, and the definitions of IDocs.
//!
//! [`load`] reads what a profile's `input.schema` names, and `import` makes schema files from a
//! published standard or from another tool's definitions.
//!
//! Internal to `recordmill`, with no stable API.

pub mod edi;
pub mod idoc;
#[cfg(feature = "import")]
pub mod import;
pub mod layout;
pub mod load;
pub mod schema;
pub mod sheet;
pub mod table;
mod xsd;
