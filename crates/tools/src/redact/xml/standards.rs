//! What the common standards in XML use as structure.

use super::tokens::local_name;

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

pub fn is_standard_namespace(name: &[u8]) -> bool {
    NAMESPACES.iter().any(|start| name.starts_with(start.as_bytes()))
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
