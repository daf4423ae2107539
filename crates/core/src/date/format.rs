//! Reads dates and times by a stated format, and writes them as ISO 8601.
//!
//! A format is a picture such as `DD.MM.YYYY`, or strftime's directives. Other spellings are
//! accepted only where they cannot be mistaken for another date.

use jiff::civil::{DateTime, Time, date};
use jiff::fmt::strtime::{self, BrokenDownTime};

use super::digits::DigitPattern;
use crate::column::ColumnType;
use crate::json::JsonBuffer;

/// Spellings that can be read in only one way, and so are accepted whatever the format says.
const UNAMBIGUOUS: [&str; 8] = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
/// Spellings that are also accepted where no format is given.
const DEFAULTS: [&str; 2] = ["%Y%m%d", "%d.%m.%Y"];
/// These may stand for one another between the day, the month and the year.
const SEPARATORS: &[u8] = b"./-";
const MAX_DATE_LEN: usize = 64;

/// A format that does not describe a whole date or time.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is no format for a whole date or time; write it as in DD.MM.YYYY or %d.%m.%Y")]
pub struct DateFormatError(String);

/// The spellings that a date may have, in the order in which they are tried.
#[derive(Clone)]
pub struct DateFormat {
    /// Never empty.
    patterns: Vec<DatePattern>,
    /// The formats as a message names them.
    pub shown: String,
}

impl DateFormat {
    pub fn new(formats: &[String]) -> Result<Self, DateFormatError> {
        let mut stated: Vec<&str> = formats.iter().map(String::as_str).collect();
        let mut shown = formats.join(" or ");
        if formats.is_empty() {
            stated.extend(DEFAULTS);
            shown = "YYYY-MM-DD, YYYYMMDD or DD.MM.YYYY".into();
        }
        let patterns = stated.into_iter().chain(UNAMBIGUOUS).map(DatePattern::new);
        Ok(Self { patterns: patterns.collect::<Result<_, _>>()?, shown })
    }

    /// Adds the date to `out` as an ISO 8601 string. Returns false, and adds nothing, if `text`
    /// is no date.
    pub fn write(&self, text: &[u8], out: &mut JsonBuffer) -> bool {
        self.patterns.iter().any(|pattern| pattern.write(text, out).is_some())
    }

    /// The date in ISO 8601, if `text` is one.
    pub fn to_iso(&self, text: &[u8]) -> Option<String> {
        let mut json = JsonBuffer::default();
        if !self.write(text, &mut json) {
            return None;
        }
        let [_, iso @ .., _] = json.as_bytes() else { return None };
        str::from_utf8(iso).ok().map(String::from)
    }

    /// Rewrites a date in the first format, if that can hold it. A year of two digits holds only
    /// the years around 2000.
    pub fn reformat(&self, text: &[u8]) -> Option<ReformattedDate> {
        let iso = self.to_iso(text).or_else(|| iso_with_time(text))?;
        let moment = moment_of(&iso)?;
        let pattern = &self.patterns[0];
        let text = strtime::format(&pattern.directives, moment).ok()?;
        let read_back = self.to_iso(text.as_bytes())?;
        let is_time_alone = pattern.column_type == ColumnType::Text;
        let keeps_year = read_back.get(..4) == iso.get(..4);
        let fits = if is_time_alone { iso.contains(':') } else { keeps_year };
        fits.then_some(ReformattedDate { text, moment, read_back })
    }

    /// Writes some parts of an ISO 8601 date, by a format such as `YYYY-MM` that is no whole date.
    pub fn write_parts(format: &str, iso: &str) -> Option<String> {
        let directives = directives_of(format);
        // Letters that are left over, as in `TT.MM.JJJJ`, were meant as parts of the date.
        let is_picture = !format.contains('%');
        let letters = directives.bytes().filter(u8::is_ascii_alphabetic).count();
        let has_letters = letters > directives.matches('%').count();
        if !directives.contains('%') || is_picture && has_letters {
            return None;
        }
        strtime::format(directives, iso.parse::<DateTime>().ok()?).ok()
    }

    /// The type that holds what the stated formats give. A time of day alone is text.
    pub fn column_type(&self) -> ColumnType {
        let stated = &self.patterns[..self.patterns.len() - UNAMBIGUOUS.len()];
        let types = stated.iter().map(|pattern| pattern.column_type);
        types.reduce(|a, b| a.common(b).unwrap_or(ColumnType::Text)).unwrap_or(ColumnType::Text)
    }

    /// Whether the text is the zeros that stand for no date.
    pub fn is_unset(text: &[u8]) -> bool {
        text.iter().all(|byte| b"0 :./-".contains(byte))
    }
}

/// A date in another format.
pub struct ReformattedDate {
    pub text: String,
    /// What the original named.
    moment: DateTime,
    /// What `text` names, in ISO 8601.
    read_back: String,
}

impl ReformattedDate {
    /// Whether it names the same moment as the original. A day stands for its midnight.
    pub fn is_exact(&self) -> bool {
        moment_of(&self.read_back) == Some(self.moment)
    }
}

/// Takes the other spellings of ISO 8601 that have a time and no zone, such as `09:15` or one with milliseconds.
fn iso_with_time(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let time = text.rsplit(['T', ' ']).next()?;
    let is_time = time.contains(':') && time.bytes().all(|byte| b"0123456789:.".contains(&byte));
    is_time.then(|| text.into())
}

/// A time of day alone is put on an arbitrary day.
fn moment_of(iso: &str) -> Option<DateTime> {
    match iso.parse::<DateTime>() {
        Ok(moment) => Some(moment),
        Err(_) => Some(date(2000, 1, 1).to_datetime(iso.parse::<Time>().ok()?)),
    }
}

/// One spelling of a date.
#[derive(Clone)]
struct DatePattern {
    directives: String,
    /// The length that a value must have. It is set if nothing separates two numbers, because a
    /// lost digit would then go unseen.
    exact_len: Option<usize>,
    /// The separator between day, month and year, if the pattern has only one kind.
    separator: Option<u8>,
    column_type: ColumnType,
    /// Set if the pattern is a whole date of numbers with fixed widths.
    digits: Option<DigitPattern>,
}

impl DatePattern {
    fn new(format: &str) -> Result<Self, DateFormatError> {
        let directives = directives_of(format);
        let mut pattern = Self {
            digits: DigitPattern::new(&directives),
            directives,
            exact_len: None,
            separator: None,
            column_type: ColumnType::Text,
        };
        let example = pattern.example().ok_or_else(|| DateFormatError(format.into()))?;
        pattern.column_type = match pattern.parse(example.as_bytes()) {
            Some(parsed) if parsed.year().is_some() && parsed.hour().is_some() => {
                ColumnType::Timestamp
            }
            Some(parsed) if parsed.year().is_some() => ColumnType::Date,
            _ => ColumnType::Text,
        };

        let are_adjacent = |four: &[u8]| four[0] == b'%' && four[2] == b'%';
        if pattern.directives.as_bytes().windows(4).any(are_adjacent) {
            pattern.exact_len = Some(example.len());
        }
        let mut separators = example.bytes().filter(|byte| SEPARATORS.contains(byte));
        if let Some(first) = separators.next()
            && separators.all(|other| other == first)
        {
            pattern.separator = Some(first);
        }
        Ok(pattern)
    }

    /// A moment in this spelling, if the pattern can read back what it writes.
    fn example(&self) -> Option<String> {
        let moment = date(2001, 12, 28).at(23, 59, 58, 0);
        let example = strtime::format(&self.directives, moment).ok()?;
        self.write(example.as_bytes(), &mut JsonBuffer::default())?;
        Some(example)
    }

    fn write(&self, text: &[u8], out: &mut JsonBuffer) -> Option<()> {
        if let Some(digits) = &self.digits
            && digits.write(text, out).is_some()
        {
            return Some(());
        }
        let parsed = self.parse(text)?;
        let start = out.len();
        out.byte(b'"');
        let written = match (parsed.year(), parsed.hour()) {
            (Some(_), None) => parsed.to_date().map(|date| out.display(date)),
            (Some(_), Some(_)) => parsed.to_datetime().map(|moment| out.display(moment)),
            (None, Some(_)) if parsed.day().is_none() => {
                parsed.to_time().map(|time| out.display(time))
            }
            (None, _) => parsed.to_date().map(drop),
        };
        match written {
            Ok(()) => out.byte(b'"'),
            Err(_) => out.truncate(start),
        }
        written.ok()
    }

    #[inline]
    fn parse(&self, text: &[u8]) -> Option<BrokenDownTime> {
        if self.exact_len.is_some_and(|len| len != text.len()) {
            return None;
        }
        let mut buffer = [0; MAX_DATE_LEN];
        let normalised = buffer.get_mut(..text.len())?;
        for (to, from) in normalised.iter_mut().zip(text) {
            *to = match self.separator {
                Some(separator) if SEPARATORS.contains(from) => separator,
                _ => *from,
            };
        }
        let parsed = strtime::parse(&self.directives, &*normalised).ok()?;

        // Another separator may come with another order, as in 03/04/2025 for the 4th of March.
        if normalised != text && self.could_swap_day_and_month(&parsed) {
            return None;
        }
        // `%Y` would take a year of two digits for one of the first century.
        let is_early = parsed.year().is_some_and(|year| year < 1000);
        if is_early && !text.windows(4).any(|four| four == b"0001") {
            return None;
        }
        Some(parsed)
    }

    fn could_swap_day_and_month(&self, parsed: &BrokenDownTime) -> bool {
        let (Some(day), Some(month)) = (parsed.day(), parsed.month()) else { return false };
        let has_clear_order = self.directives.starts_with("%Y") || self.directives.contains("%b");
        day <= 12 && day != month && !has_clear_order
    }
}

/// The tokens of a picture, with their directives. A longer token comes before its own beginning.
const PICTURE_TOKENS: [(&str, &str); 22] = [
    ("AM/PM", "%p"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("YYYY", "%Y"),
    ("CCYY", "%Y"),
    ("YY", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MONTH", "%B"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("MI", "%M"),
    ("M", "%m"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("D", "%d"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%H"),
    ("H:", "%H:"),
    (".SSS", "%.3f"),
    ("SS", "%S"),
];

fn directives_of(format: &str) -> String {
    if format.contains('%') { format.into() } else { picture_to_directives(format) }
}

/// Turns a picture such as `DD.MM.YYYY HH:MM` into strftime's directives.
fn picture_to_directives(picture: &str) -> String {
    let mut directives = String::new();
    let mut rest = picture;
    while let Some(first) = rest.chars().next() {
        let found = PICTURE_TOKENS.iter().find(|(token, _)| {
            rest.get(..token.len()).is_some_and(|head| head.eq_ignore_ascii_case(token))
        });
        let Some(&(token, directive)) = found else {
            directives.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        };
        // `MM` means minutes where it follows the hour, unless a blank stands before it.
        let follows_hour =
            directives.rfind('%').is_some_and(|at| directives[at..].starts_with("%H"));
        let is_minutes = token == "MM" && follows_hour && !directives.ends_with(' ');
        directives += if is_minutes { "%M" } else { directive };
        rest = &rest[token.len()..];
    }
    if directives.contains("%p") { directives.replace("%H", "%I") } else { directives }
}
