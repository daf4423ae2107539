//! The elements of X12 that hold dates and times.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// Of the type DT.
    Date,
    /// Of the type TM.
    Time,
    /// Six digits in every version.
    ShortDate,
    /// Four digits in every version.
    ShortTime,
    /// Its format code stands in the element before it.
    Coded,
}

/// Each element's number, and what it holds.
#[inline]
pub(super) fn date_elements(tag: &[u8]) -> &'static [(usize, Content)] {
    use Content::{Coded, Date, ShortDate, ShortTime, Time};
    match tag {
        b"ACK" | b"BEG" => &[(5, Date)],
        b"AT7" => &[(5, Date), (6, Time)],
        b"B3" => &[(6, Date), (9, Date)],
        b"BAK" => &[(4, Date), (9, Date)],
        b"BCA" => &[(6, Date), (10, Date), (11, Date), (12, Date)],
        b"BCD" => &[(1, Date), (6, Date), (9, Date)],
        b"BCH" => &[(6, Date), (10, Date), (11, Date)],
        b"BFR" => &[(6, Date), (7, Date), (8, Date)],
        b"BGN" | b"BSN" => &[(3, Date), (4, Time)],
        b"BHT" | b"BIA" | b"GS" | b"N9" => &[(4, Date), (5, Time)],
        b"BIG" => &[(1, Date), (3, Date)],
        b"BPR" => &[(16, Date)],
        b"BRA" | b"PLB" => &[(2, Date)],
        b"BSS" | b"TS3" => &[(3, Date)],
        b"DMG" => &[(2, Coded)],
        // Before version 4010, the coded date is the seventh element.
        b"DTM" => &[(2, Date), (3, Time), (6, Coded), (7, Coded)],
        b"DTP" => &[(3, Coded)],
        b"FST" => &[(4, Date), (5, Date), (7, Time)],
        b"G62" => &[(2, Date), (4, Time)],
        b"INS" => &[(12, Coded)],
        b"ISA" => &[(9, ShortDate), (10, ShortTime)],
        b"ITD" => &[(4, Date), (6, Date), (9, Date)],
        b"OTI" | b"SCH" => &[(6, Date), (7, Time)],
        b"PAT" => &[(6, Coded)],
        b"PRF" => &[(4, Date)],
        b"STC" => &[(2, Date), (6, Date), (8, Date)],
        b"TA1" => &[(2, ShortDate), (3, ShortTime)],
        _ => &[],
    }
}

/// What the element of a key such as `DTM02` holds, if that is a date or a time.
pub(super) fn content_of(key: &str) -> Option<Content> {
    if key.starts_with("HI") && key.ends_with("_4") {
        return Some(Content::Coded);
    }
    let (tag, number) = key.split_at_checked(key.len().checked_sub(2)?)?;
    let number: usize = number.parse().ok()?;
    let known = date_elements(tag.as_bytes()).iter().find(|(known, _)| *known == number)?;
    Some(known.1)
}

/// The key of the element or component before that of `key`, which must end in a digit above 0.
pub(super) fn key_before(key: &str) -> String {
    let mut before = String::from(key);
    let last = before.pop().and_then(|digit| digit.to_digit(10)).unwrap_or(1);
    format!("{before}{}", last.saturating_sub(1))
}
