//! Writes dates and times in the formats of their EDI elements.

mod mapped;
mod x12;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use recordmill_core::date::{DateCode, DateShape};

pub(crate) use self::mapped::{ISO_SIGNS, MappedDates, may_hold_date};
use self::x12::Content;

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

/// Why a date cannot be written. Each text completes a sentence that begins with the date.
#[derive(Debug, thiserror::Error)]
pub enum DateRefusal {
    #[error("is in no element that is known to hold a date or a time; give it as text")]
    UnknownElement,
    #[error("is no date or time")]
    NoDate,
    #[error("needs its format code in {0}, such as 102 or D8")]
    NoCode(String),
    #[error("has a format code in {0} that is not known; give it as text")]
    UnknownCode(String),
    #[error("is no whole period; give both ends as one text")]
    Period,
    #[error("lacks the {0} that its element needs")]
    Lacks(&'static str),
    #[error("has {0} that its element has no place for; take that off")]
    Exceeds(&'static str),
}

/// A date, a time or both.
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

/// The text for the element `key`, from one in ISO 8601. `sibling` gives the text of another element of its segment.
pub fn format_date(
    iso: &str,
    dialect: Dialect,
    key: &str,
    sibling: &dyn Fn(&str) -> Option<String>,
) -> Result<String, DateRefusal> {
    let moment = Moment::parse(iso);
    let code_in = |element: &str| {
        let code = sibling(element).ok_or_else(|| DateRefusal::NoCode(element.into()))?;
        let known = DateCode::find(code.as_bytes());
        known.map(|known| known.code).ok_or_else(|| DateRefusal::UnknownCode(element.into()))
    };
    let code = match (dialect, key) {
        (Dialect::Idoc, _) if moment.as_ref().is_some_and(|moment| moment.date.is_some()) => "102",
        (Dialect::Idoc, _) => "402",
        (Dialect::Edifact, "DTM01_2") => code_in("DTM01_3")?,
        (Dialect::Edifact, "UNB04" | "UNG04") if sibling("UNB01_2").as_deref() == Some("4") => {
            "102"
        }
        (Dialect::Edifact, "UNB04" | "UNG04") => "101",
        (Dialect::Edifact, "UNB04_2" | "UNG04_2") => "401",
        (Dialect::Edifact, _) => return Err(DateRefusal::UnknownElement),
        _ => match x12::content_of(key).ok_or(DateRefusal::UnknownElement)? {
            Content::Date if dialect == Dialect::X12 => "D8",
            Content::Date | Content::ShortDate => "D6",
            Content::Time => "TM",
            Content::ShortTime => "401",
            Content::Coded => code_in(&x12::key_before(key))?,
        },
    };
    let moment = moment.ok_or(DateRefusal::NoDate)?;
    format_by_code(&moment, DateCode::find(code.as_bytes()).ok_or(DateRefusal::UnknownElement)?)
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
