//! The kinds of document that tables can be made from. Each names its values in its own way.

/// The bundled layouts whose files have tables.
pub const BANK_FILES: [&str; 2] = ["nacha", "bai2"];

/// The bundled XML profiles whose files have tables, each with the name that its records go by.
pub const XML_DOCUMENTS: [(&str, &str); 2] = [("camt", "Ntry"), ("ubl", "InvoiceLine")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DocumentKind {
    /// An EDIFACT or X12 message. A field such as `CLP04` names its segment too.
    Edi,
    /// The lines of a layout, with named fields.
    Layout,
    Xml,
}

impl DocumentKind {
    pub fn of(document: &str) -> Self {
        if BANK_FILES.contains(&document) {
            Self::Layout
        } else if XML_DOCUMENTS.iter().any(|(name, _)| *name == document) {
            Self::Xml
        } else {
            Self::Edi
        }
    }
}
