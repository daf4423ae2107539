//! The widths of a flat IDoc's control record and data records.

/// The length of a control record, in characters.
pub const CONTROL_LEN: usize = 524;
/// The length of a data record, with its prefix.
pub const DATA_LEN: usize = 1063;
/// The length of the part of a data record that stands before its segment's fields.
pub const PREFIX_LEN: usize = 63;

/// The name and the width of each field of a control record.
#[rustfmt::skip]
pub const CONTROL_FIELDS: [(&str, usize); 36] = [
    ("TABNAM", 10), ("MANDT", 3), ("DOCNUM", 16), ("DOCREL", 4), ("STATUS", 2), ("DIRECT", 1),
    ("OUTMOD", 1), ("EXPRSS", 1), ("TEST", 1), ("IDOCTYP", 30), ("CIMTYP", 30), ("MESTYP", 30),
    ("MESCOD", 3), ("MESFCT", 3), ("STD", 1), ("STDVRS", 6), ("STDMES", 6),
    ("SNDPOR", 10), ("SNDPRT", 2), ("SNDPFC", 2), ("SNDPRN", 10), ("SNDSAD", 21), ("SNDLAD", 70),
    ("RCVPOR", 10), ("RCVPRT", 2), ("RCVPFC", 2), ("RCVPRN", 10), ("RCVSAD", 21), ("RCVLAD", 70),
    ("CREDAT", 8), ("CRETIM", 6), ("REFINT", 14), ("REFGRP", 14), ("REFMES", 14), ("ARCKEY", 70),
    ("SERIAL", 20),
];
