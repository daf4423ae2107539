//! Which segments the line count of an X12 message, CTT01, is about.

/// Returns nothing for a transaction set that has no CTT, or whose CTT is not known here.
pub fn counted_tag(message_type: &[u8]) -> Option<&'static str> {
    match message_type {
        b"810" => Some("IT1"),
        b"840" | b"843" | b"850" | b"855" => Some("PO1"),
        b"860" | b"865" => Some("POC"),
        b"856" | b"869" | b"870" => Some("HL"),
        b"830" | b"832" | b"846" | b"852" | b"862" => Some("LIN"),
        b"861" => Some("RCD"),
        _ => None,
    }
}
