//! Dates and times by a stated format, written as ISO 8601.

use crate::JsonBuffer;
use jiff::civil::date;
use jiff::fmt::strtime;

/// Spellings that can be read in only one way, and so are taken whatever the format says.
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
/// Taken too where no format is given.
const USUAL: [&str; 2] = ["%Y%m%d", "%d.%m.%Y"];
const SEPARATORS: &[u8] = b"./-";

#[derive(Clone)]
struct Pattern {
    text: String,
    /// Set if nothing separates its numbers, so that a lost digit would go unseen.
    len: Option<usize>,
    /// The one sign between its day, month and year, for which the others are taken too.
    separator: Option<u8>,
}

#[derive(Clone)]
pub struct DateFormat {
    patterns: Vec<Pattern>,
    pub shown: String,
}

impl DateFormat {
    pub fn new(written: &[String]) -> Result<Self, String> {
        let mut patterns =
            written.iter().map(|text| Pattern::new(text)).collect::<Result<Vec<_>, _>>()?;
        for text in USUAL.iter().filter(|_| written.is_empty()).chain(&UNAMBIGUOUS) {
            patterns.push(Pattern::new(text)?);
        }
        let shown = if written.is_empty() {
            "YYYY-MM-DD, YYYYMMDD or DD.MM.YYYY".into()
        } else {
            written.join(" or ")
        };
        Ok(Self { patterns, shown })
    }

    /// Writes the value, and says whether there was one.
    pub fn write(&self, text: &[u8], out: &mut JsonBuffer) -> bool {
        self.patterns.iter().any(|pattern| pattern.write(text, out).is_some())
    }

    /// The date in the first format, if that can hold it: two digits hold only the years round 2000.
    pub fn spell(&self, text: &[u8]) -> Option<String> {
        let read = |text: &[u8]| {
            let mut iso = JsonBuffer::default();
            self.write(text, &mut iso)
                .then(|| String::from_utf8_lossy(iso.as_bytes()).replace('"', ""))
        };
        let iso = read(text)?;
        let moment = iso
            .parse::<jiff::civil::DateTime>()
            .or_else(|_| iso.parse().map(|time| date(2000, 1, 1).to_datetime(time)))
            .ok()?;
        let spelled = strtime::format(&self.patterns[0].text, moment).ok()?;
        (read(spelled.as_bytes())?.get(..4) == iso.get(..4)).then_some(spelled)
    }

    /// Whether the text is the zeros that stand for no date.
    pub fn is_unset(text: &[u8]) -> bool {
        text.iter().all(|byte| b"0 :./-".contains(byte))
    }
}

impl Pattern {
    fn new(written: &str) -> Result<Self, String> {
        let text = if written.contains('%') { written.into() } else { directives(written) };
        let example = strtime::format(&text, date(2001, 12, 28).at(23, 59, 58, 0));
        let mut pattern = Self { text, len: None, separator: None };
        let example = example.ok().filter(|example| {
            pattern.write(example.as_bytes(), &mut JsonBuffer::default()).is_some()
        });
        let example = example.ok_or_else(|| {
            format!("`{written}` is no format for a whole date or time; write it as in DD.MM.YYYY or %d.%m.%Y")
        })?;
        let adjoins = |four: &[u8]| four[0] == b'%' && four[2] == b'%';
        pattern.len = pattern.text.as_bytes().windows(4).any(adjoins).then_some(example.len());
        let mut separators = example.bytes().filter(|byte| SEPARATORS.contains(byte));
        pattern.separator =
            separators.next().filter(|&first| separators.all(|other| other == first));
        Ok(pattern)
    }

    fn write(&self, text: &[u8], out: &mut JsonBuffer) -> Option<()> {
        let mut buffer = [0; 64];
        let spelled = buffer
            .get_mut(..text.len())
            .filter(|_| self.len.is_none_or(|len| len == text.len()))?;
        for (to, from) in spelled.iter_mut().zip(text) {
            *to = self.separator.filter(|_| SEPARATORS.contains(from)).unwrap_or(*from);
        }
        let parsed = strtime::parse(&self.text, &*spelled).ok()?;
        // Another separator may come with another order, as in 03/04/2025 for the 4th of March.
        let swappable =
            parsed.day().zip(parsed.month()).is_some_and(|(day, month)| day <= 12 && day != month);
        if spelled != text && swappable && !self.text.starts_with("%Y") && !self.text.contains("%b")
        {
            return None;
        }
        // `%Y` takes a year of two digits for one of the first century.
        if parsed
            .year()
            .is_some_and(|year| year < 1000 && !text.windows(4).any(|four| four == b"0001"))
        {
            return None;
        }
        let start = out.len();
        out.byte(b'"');
        let written = match (parsed.year(), parsed.hour()) {
            (Some(_), None) => parsed.to_date().map(|date| out.display(date)),
            (Some(_), Some(_)) => parsed.to_datetime().map(|both| out.display(both)),
            (None, _) if parsed.day().is_none() && parsed.hour().is_some() => {
                parsed.to_time().map(|time| out.display(time))
            }
            _ => parsed.to_date().map(drop),
        };
        match written {
            Ok(()) => out.byte(b'"'),
            Err(_) => out.truncate(start),
        }
        written.ok()
    }
}

/// Turns a picture such as `DD.MM.YYYY HH:MM` into strftime's directives.
fn directives(picture: &str) -> String {
    const TOKENS: [(&str, &str); 14] = [
        ("YYYY", "%Y"),
        ("CCYY", "%Y"),
        ("YY", "%y"),
        ("MMMM", "%B"),
        ("MMM", "%b"),
        ("MON", "%b"),
        ("MM", "%m"),
        ("MI", "%M"),
        ("M", "%m"),
        ("DDD", "%j"),
        ("DD", "%d"),
        ("D", "%d"),
        ("HH", "%H"),
        ("SS", "%S"),
    ];
    let (mut rest, mut text) = (picture, String::new());
    while let Some(first) = rest.chars().next() {
        let starts = |(token, _): &&(&str, &str)| {
            rest.get(..token.len()).is_some_and(|head| head.eq_ignore_ascii_case(token))
        };
        let after_hour = text.rfind('%').is_some_and(|at| text[at..].starts_with("%H"));
        let (taken, directive) = match TOKENS.iter().find(starts) {
            Some(&("MM", _)) if after_hour && !text.ends_with(' ') => ("MM", "%M"),
            Some(&token) => token,
            None => (&rest[..first.len_utf8()], &rest[..first.len_utf8()]),
        };
        text += directive;
        rest = &rest[taken.len()..];
    }
    text
}
