//! What the common standards in XML use as structure.

use super::tokens::local_name;
use crate::redact::names::may_be_name;

/// The starts of standard namespaces. Any other namespace may name a company.
const NAMESPACES: [&str; 12] = [
    "http://ns.editeur.org/",
    "http://schemas.xmlsoap.org/",
    "http://www.bmecat.org/",
    "http://www.editeur.org/",
    "http://www.opentrans.org/",
    "http://www.w3.org/",
    "urn:gs1:",
    "urn:hl7-org:",
    "urn:iso:",
    "urn:oasis:",
    "urn:sap-com:",
    "urn:un:",
];

/// A part of a namespace may be a year, a version or a standard's number such as 20022.
const MAX_NUMBER_LEN: usize = 5;

/// The whole text is checked, because a namespace whose closing quote is missing runs on into data.
pub fn is_standard_namespace(name: &[u8]) -> bool {
    let has_known_start = NAMESPACES.iter().any(|start| name.starts_with(start.as_bytes()));
    let mut parts = name.split(|byte| b"/:.#-_".contains(byte));
    has_known_start && parts.all(may_be_namespace_part)
}

fn may_be_namespace_part(part: &[u8]) -> bool {
    if part.iter().all(u8::is_ascii_digit) {
        return part.len() <= MAX_NUMBER_LEN;
    }
    part.iter().all(u8::is_ascii_alphanumeric) && may_be_name(part)
}

/// How long the code in the attribute or element of this name can be, if it holds one.
pub fn code_len(name: &[u8]) -> Option<usize> {
    match local_name(name) {
        b"BEGIN" | b"SEGMENT" => Some(1),
        b"Ccy"
        | b"DocumentCurrencyCode"
        | b"InvoiceCurrencyCode"
        | b"PmtMtd"
        | b"currencyID"
        | b"unitCode" => Some(3),
        b"CreditNoteTypeCode" | b"InvoiceTypeCode" | b"PaymentMeansCode" | b"TypeCode" => Some(3),
        b"AllowanceChargeReasonCode"
        | b"CdtDbtInd"
        | b"ChrgBr"
        | b"Sts"
        | b"format"
        | b"schemeID" => Some(4),
        b"NotificationType" | b"ProductIDType" => Some(2),
        b"ChargeIndicator" | b"RvslInd" | b"UBLVersionID" | b"nil" | b"release" | b"standalone"
        | b"version" => Some(5),
        _ => None,
    }
}
