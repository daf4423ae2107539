//! Writes Python's dates and times in the formats of their EDI elements.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use recordmill_core::date::{DateCode, DateShape};

/// X12's elements of the types DT and TM.
const X12_DATES: [&str; 46] = [
    "ACK05", "AT705", "B306", "B309", "BAK04", "BAK09", "BCA06", "BCA10", "BCA11", "BCA12",
    "BCD01", "BCD07", "BCD09", "BCH06", "BCH10", "BCH11", "BEG05", "BFR06", "BFR07", "BFR08",
    "BGN03", "BHT04", "BIA04", "BIG01", "BIG03", "BPR16", "BRA02", "BSN03", "BSS03", "DTM02",
    "FST04", "FST05", "G6202", "GS04", "ITD04", "ITD06", "ITD09", "N904", "OTI06", "PLB02",
    "PRF04", "SCH06", "STC02", "STC06", "STC08", "TS303",
];
const X12_TIMES: [&str; 12] = [
    "AT706", "BGN04", "BHT05", "BIA05", "BSN04", "DTM03", "FST07", "G6204", "GS05", "N905",
    "OTI07", "SCH07",
];
/// X12's dates whose format code stands in the element before them.
const X12_CODED_DATES: [(&str, &str); 5] = [
    ("DMG02", "DMG01"),
    ("DTM06", "DTM05"),
    ("DTP03", "DTP02"),
    ("INS12", "INS11"),
    ("PAT06", "PAT05"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Edifact,
    X12,
    /// Before version 4010, whose dates have no century.
    EarlyX12,
    Idoc,
}

impl Dialect {
    /// The dialect of the segments under a GS with this version.
    pub fn for_version(self, version: &str) -> Self {
        match self {
            Self::X12 | Self::EarlyX12 if ("002".."004").contains(&version) => Self::EarlyX12,
            Self::X12 | Self::EarlyX12 => Self::X12,
            Self::Edifact | Self::Idoc => self,
        }
    }
}

/// Each completes a sentence that begins with the value.
#[derive(Debug, thiserror::Error)]
pub enum DateRefusal {
    #[error("is in no element that is known to hold a date or a time; give it as text")]
    UnknownElement,
    #[error("needs its format code in {0}, such as 102 or D8; or give it as text")]
    NoCode(String),
    #[error("is no whole period; give both ends as one text")]
    Period,
    #[error("lacks the {0} that its element needs")]
    Lacks(&'static str),
    #[error("has {0} that its element has no place for; take that off")]
    Exceeds(&'static str),
}

/// What `isoformat` has given.
struct Moment {
    date: Option<Date>,
    time: Option<Time>,
    offset: Option<Offset>,
}

impl Moment {
    fn parse(iso: &str) -> Option<Self> {
        let is_only_time = iso.get(2..3) == Some(":");
        let text = if is_only_time { format!("2000-01-01T{iso}") } else { iso.into() };
        let pieces = Pieces::parse(&text).ok()?;
        let date = if is_only_time { None } else { Some(pieces.date()) };
        Some(Self { date, time: pieces.time(), offset: pieces.to_numeric_offset() })
    }
}

/// The text for the element `key`. `sibling` gives the text of another element of its segment.
pub fn format_date(
    iso: &str,
    dialect: Dialect,
    key: &str,
    sibling: &dyn Fn(&str) -> Option<String>,
) -> Result<String, DateRefusal> {
    let moment = Moment::parse(iso).ok_or(DateRefusal::Lacks("date"))?;
    let code_in = |element: &str| {
        let code = sibling(element).and_then(|code| DateCode::find(code.as_bytes()));
        code.map(|code| code.code).ok_or_else(|| DateRefusal::NoCode(element.into()))
    };
    let code = match (dialect, key) {
        (Dialect::Idoc, _) if moment.date.is_some() => "102",
        (Dialect::Idoc, _) => "402",
        (Dialect::Edifact, "DTM01_2") => code_in("DTM01_3")?,
        (Dialect::Edifact, "UNB04" | "UNG04") if sibling("UNB01_2").as_deref() == Some("4") => {
            "102"
        }
        (Dialect::Edifact, "UNB04" | "UNG04") => "101",
        (Dialect::Edifact, "UNB04_2" | "UNG04_2") => "401",
        (Dialect::Edifact, _) => return Err(DateRefusal::UnknownElement),
        (_, "ISA09" | "TA102") => "D6",
        (_, "ISA10" | "TA103") => "401",
        (Dialect::EarlyX12, _) if X12_DATES.contains(&key) => "D6",
        _ if X12_DATES.contains(&key) => "D8",
        _ if X12_TIMES.contains(&key) => "TM",
        _ => code_in(&x12_code_element(key).ok_or(DateRefusal::UnknownElement)?)?,
    };
    format_by_code(&moment, DateCode::find(code.as_bytes()).ok_or(DateRefusal::UnknownElement)?)
}

fn x12_code_element(key: &str) -> Option<String> {
    if let Some(composite) = key.strip_suffix("_4").filter(|_| key.starts_with("HI")) {
        return Some(format!("{composite}_3"));
    }
    X12_CODED_DATES.iter().find(|(date, _)| *date == key).map(|(_, code)| (*code).into())
}

/// An element for a time may leave out the day, which has an element of its own. Nothing else is cut.
fn format_by_code(moment: &Moment, code: &DateCode) -> Result<String, DateRefusal> {
    let time = moment.time.unwrap_or_default();
    let mut directives = String::from(code.directives);
    match code.shape {
        DateShape::Period { .. } => return Err(DateRefusal::Period),
        DateShape::TimeWithOptionalSeconds if time.second() != 0 => directives += "%S",
        _ => {}
    }
    let has_time = directives.contains("%H");
    let is_only_time = directives.starts_with("%H");
    if is_only_time && moment.time.is_none() {
        return Err(DateRefusal::Lacks("time"));
    }
    if !is_only_time && moment.date.is_none() {
        return Err(DateRefusal::Lacks("date"));
    }
    if !has_time && time != Time::midnight() {
        return Err(DateRefusal::Exceeds("a time of day"));
    }
    if time.subsec_nanosecond() != 0 {
        return Err(DateRefusal::Exceeds("a fraction of a second"));
    }
    if time.second() != 0 && !directives.contains("%S") {
        return Err(DateRefusal::Exceeds("a count of seconds"));
    }
    let text = moment.date.unwrap_or_default().to_datetime(time).strftime(&directives).to_string();
    Ok(text + &zone_text(moment.offset, code.shape)?)
}

fn zone_text(offset: Option<Offset>, shape: DateShape) -> Result<String, DateRefusal> {
    let has_zone = matches!(shape, DateShape::WithOffset | DateShape::WithZone);
    let Some(offset) = offset else {
        return if has_zone { Err(DateRefusal::Lacks("time zone")) } else { Ok(String::new()) };
    };
    let sign = if offset.is_negative() { '-' } else { '+' };
    let minutes = offset.seconds().abs() / 60;
    match shape {
        DateShape::WithOffset => Ok(format!("{sign}{:02}{:02}", minutes / 60, minutes % 60)),
        DateShape::WithZone if minutes % 60 == 0 => Ok(format!("{sign}{:02}", minutes / 60)),
        _ => Err(DateRefusal::Exceeds("a time zone")),
    }
}
