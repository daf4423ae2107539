//! The date format codes of EDIFACT's element 2379 and X12's element 1250.
//!
//! Validation and mappings both read this one table.

/// How a code's values are built from its [directives](DateCode::directives).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateShape {
    /// A whole date, a time, or both.
    Single,
    /// Hours and minutes, which seconds and their decimals may follow.
    TimeWithOptionalSeconds,
    /// A date and time, then an offset such as `+0100`.
    WithOffset,
    /// A date and time, then a zone of three characters such as `+01` or `UTC`.
    WithZone,
    /// A start and an end, written with `separator` between them.
    Period {
        separator: &'static str,
    },
    Year,
    YearAndMonth,
    /// An ISO 8601 year and week.
    YearAndWeek,
}

/// One format code.
#[derive(Debug)]
pub struct DateCode {
    pub code: &'static str,
    pub shape: DateShape,
    /// The strftime directives of a value, without any offset or zone. For a period they describe
    /// one of its ends.
    pub directives: &'static str,
    /// The format as the standard prints it. Validation checks only codes that have one.
    pub picture: Option<&'static str>,
}

impl DateCode {
    #[inline]
    pub fn find(code: &[u8]) -> Option<&'static Self> {
        CODES.iter().find(|known| known.code.as_bytes() == code)
    }

    const fn new(code: &'static str, shape: DateShape, directives: &'static str) -> Self {
        Self { code, shape, directives, picture: None }
    }

    const fn validated_as(self, picture: &'static str) -> Self {
        Self { picture: Some(picture), ..self }
    }
}

/// EDIFACT prints a hyphen in a period's picture, but does not send it.
const EDIFACT_PERIOD: DateShape = DateShape::Period { separator: "" };
const X12_PERIOD: DateShape = DateShape::Period { separator: "-" };

/// The commonest codes come first, since the table is searched for each date.
static CODES: [DateCode; 26] = [
    DateCode::new("102", DateShape::Single, "%Y%m%d").validated_as("CCYYMMDD"),
    DateCode::new("203", DateShape::Single, "%Y%m%d%H%M").validated_as("CCYYMMDDHHMM"),
    DateCode::new("D8", DateShape::Single, "%Y%m%d").validated_as("CCYYMMDD"),
    // The rest of X12.
    DateCode::new("D6", DateShape::Single, "%y%m%d").validated_as("YYMMDD"),
    DateCode::new("DT", DateShape::Single, "%Y%m%d%H%M").validated_as("CCYYMMDDHHMM"),
    DateCode::new("RD8", X12_PERIOD, "%Y%m%d").validated_as("CCYYMMDD-CCYYMMDD"),
    DateCode::new("TM", DateShape::TimeWithOptionalSeconds, "%H%M").validated_as("HHMM"),
    // The rest of EDIFACT.
    DateCode::new("2", DateShape::Single, "%d%m%y"),
    DateCode::new("3", DateShape::Single, "%m%d%y"),
    DateCode::new("4", DateShape::Single, "%d%m%Y"),
    DateCode::new("101", DateShape::Single, "%y%m%d").validated_as("YYMMDD"),
    DateCode::new("105", DateShape::Single, "%y%j"),
    DateCode::new("201", DateShape::Single, "%y%m%d%H%M").validated_as("YYMMDDHHMM"),
    DateCode::new("202", DateShape::Single, "%y%m%d%H%M%S").validated_as("YYMMDDHHMMSS"),
    DateCode::new("204", DateShape::Single, "%Y%m%d%H%M%S").validated_as("CCYYMMDDHHMMSS"),
    DateCode::new("205", DateShape::WithOffset, "%Y%m%d%H%M").validated_as("CCYYMMDDHHMMZHHMM"),
    DateCode::new("303", DateShape::WithZone, "%Y%m%d%H%M").validated_as("CCYYMMDDHHMMZZZ"),
    DateCode::new("304", DateShape::WithZone, "%Y%m%d%H%M%S").validated_as("CCYYMMDDHHMMSSZZZ"),
    DateCode::new("401", DateShape::Single, "%H%M").validated_as("HHMM"),
    DateCode::new("402", DateShape::Single, "%H%M%S").validated_as("HHMMSS"),
    DateCode::new("602", DateShape::Year, "%Y"),
    DateCode::new("610", DateShape::YearAndMonth, "%Y%m"),
    DateCode::new("616", DateShape::YearAndWeek, "%G%V"),
    DateCode::new("717", EDIFACT_PERIOD, "%y%m%d").validated_as("YYMMDD-YYMMDD"),
    DateCode::new("718", EDIFACT_PERIOD, "%Y%m%d").validated_as("CCYYMMDD-CCYYMMDD"),
    DateCode::new("719", EDIFACT_PERIOD, "%Y%m%d%H%M"),
];
