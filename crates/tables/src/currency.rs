//! The minor units of ISO 4217, for amounts that are written without a decimal mark.

const NO_DECIMALS: [&[u8]; 17] = [
    b"BIF", b"CLP", b"DJF", b"GNF", b"ISK", b"JPY", b"KMF", b"KRW", b"PYG", b"RWF", b"UGX", b"UYI",
    b"VND", b"VUV", b"XAF", b"XOF", b"XPF",
];
const THREE_DECIMALS: [&[u8]; 7] = [b"BHD", b"IQD", b"JOD", b"KWD", b"LYD", b"OMR", b"TND"];
const FOUR_DECIMALS: [&[u8]; 2] = [b"CLF", b"UYW"];

pub(crate) fn decimal_places(currency: &[u8]) -> u8 {
    let is_in = |codes: &[&[u8]]| codes.iter().any(|code| code.eq_ignore_ascii_case(currency));
    if is_in(&NO_DECIMALS) {
        0
    } else if is_in(&THREE_DECIMALS) {
        3
    } else if is_in(&FOUR_DECIMALS) {
        4
    } else {
        2
    }
}
