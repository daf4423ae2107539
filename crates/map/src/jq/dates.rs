//! Dates between ISO 8601 and a format: a code of EDIFACT or X12, a picture, or strftime's directives.

use jiff::fmt::strtime;
use recordmill_core::date::DateFormat;
use recordmill_core::{JsonBuffer, quoted};

/// The codes of EDIFACT's element 2379 and X12's 1250. A hyphen parts the ends of a period.
const CODES: [(&str, &str); 24] = [
    ("2", "%d%m%y"),
    ("3", "%m%d%y"),
    ("4", "%d%m%Y"),
    ("101", "%y%m%d"),
    ("102", "%Y%m%d"),
    ("105", "%y%j"),
    ("201", "%y%m%d%H%M"),
    ("202", "%y%m%d%H%M%S"),
    ("203", "%Y%m%d%H%M"),
    ("204", "%Y%m%d%H%M%S"),
    ("205", "%Y%m%d%H%M%z"),
    ("401", "%H%M"),
    ("402", "%H%M%S"),
    ("602", "%Y"),
    ("610", "%Y%m"),
    ("616", "%G%V"),
    ("717", "%y%m%d-%y%m%d"),
    ("718", "%Y%m%d-%Y%m%d"),
    ("719", "%Y%m%d%H%M-%Y%m%d%H%M"),
    ("D6", "%y%m%d"),
    ("D8", "%Y%m%d"),
    ("DT", "%Y%m%d%H%M"),
    ("RD8", "%Y%m%d-%Y%m%d"),
    ("TM", "%H%M"),
];

/// Directives whose ISO form is the same digits with this between the year and the rest.
const PARTIAL: [(&str, &str, usize); 3] = [("%Y", "", 0), ("%Y%m", "-", 12), ("%G%V", "-W", 53)];

fn directives(format: &str) -> Option<&'static str> {
    CODES.iter().find(|(code, _)| *code == format).map(|(_, directives)| *directives)
}

fn misfit(text: &str, format: &str) -> String {
    format!("{} is no date of the format {format}", quoted(text))
}

pub fn read(text: &str, format: &str) -> Result<String, String> {
    let read = match (format, directives(format)) {
        // These end in a zone of three characters, such as `+01` or `UTC`.
        ("303" | "304", _) => {
            text.split_at_checked(text.len().saturating_sub(3)).and_then(|(moment, zone)| {
                let moment = read(moment, if format == "303" { "203" } else { "204" }).ok()?;
                if matches!(zone, "UTC" | "GMT") {
                    Some(moment + "Z")
                } else {
                    (zone.starts_with(['+', '-']) && zone.parse::<i8>().is_ok())
                        .then(|| format!("{moment}{zone}:00"))
                }
            })
        }
        ("TM", _) if text.len() >= 6 => {
            text.get(..6).filter(|_| text.len() <= 8).and_then(|time| read(time, "402").ok())
        }
        ("205", Some(directives)) => strtime::parse(directives, text)
            .and_then(|parsed| parsed.to_string("%FT%H:%M:00%:z"))
            .ok(),
        (_, Some(directives)) if directives.contains('-') => {
            let (half, text) = (&directives[..directives.len() / 2], text.replace('-', ""));
            text.split_at_checked(text.len() / 2).and_then(|(from, to)| {
                Some(format!("{}/{}", read(from, half).ok()?, read(to, half).ok()?))
            })
        }
        (_, Some(directives)) if PARTIAL.iter().any(|partial| partial.0 == directives) => PARTIAL
            .iter()
            .find(|partial| partial.0 == directives)
            .and_then(|&(_, between, most)| {
                let (year, rest) = text
                    .split_at_checked(4)
                    .filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))?;
                (most == 0 && rest.is_empty()
                    || rest.len() == 2 && (1..=most).contains(&rest.parse().ok()?))
                .then(|| format!("{year}{between}{rest}"))
            }),
        (_, directives) => {
            let mut iso = JsonBuffer::default();
            with_format(directives.unwrap_or(format), |format| {
                format.write(text.as_bytes(), &mut iso)
            })?
            .then(|| String::from_utf8_lossy(iso.as_bytes()).replace('"', ""))
        }
    };
    read.ok_or_else(|| misfit(text, format))
}

pub fn write(iso: &str, format: &str) -> Result<String, String> {
    let written = match (format, directives(format)) {
        ("205" | "303" | "304", _) => {
            let zoned = iso.replace('Z', "+00:00");
            let directives = if format == "304" { "%Y%m%d%H%M%S%z" } else { "%Y%m%d%H%M%z" };
            let written = strtime::parse("%FT%T%:z", zoned)
                .and_then(|parsed| parsed.to_string(directives))
                .ok();
            written.and_then(|written| {
                if format == "205" {
                    Some(written)
                } else {
                    written.strip_suffix("00").map(Into::into)
                }
            })
        }
        (_, Some(directives)) if directives.contains('-') => {
            iso.split_once('/').and_then(|(from, to)| {
                let half = &directives[..directives.len() / 2];
                // EDIFACT sends a period without its hyphen.
                Some([write(from, half).ok()?, write(to, half).ok()?].join(if format == "RD8" {
                    "-"
                } else {
                    ""
                }))
            })
        }
        (_, Some(directives)) if PARTIAL.iter().any(|partial| partial.0 == directives) => {
            match iso.parse::<jiff::civil::Date>() {
                Ok(date) => strtime::format(directives, date).ok(),
                Err(_) => Some(iso.replace(['-', 'W'], ""))
                    .filter(|digits| read(digits, format).as_deref() == Ok(iso)),
            }
        }
        (_, directives) => {
            with_format(directives.unwrap_or(format), |format| format.spell(iso.as_bytes()))?
        }
    };
    written.ok_or_else(|| {
        format!("{} is no ISO 8601 date that the format {format} can hold", quoted(iso))
    })
}

/// Compiling a format costs far more than using it.
fn with_format<T>(written: &str, apply: impl FnOnce(&DateFormat) -> T) -> Result<T, String> {
    thread_local!(static KNOWN: std::cell::RefCell<Vec<(String, DateFormat)>> = const { std::cell::RefCell::new(Vec::new()) });
    KNOWN.with_borrow_mut(|known| {
        if let Some((_, format)) = known.iter().find(|(text, _)| text == written) {
            return Ok(apply(format));
        }
        let format = DateFormat::new(&[written.into()])?;
        let result = apply(&format);
        known.truncate(30);
        known.push((written.into(), format));
        Ok(result)
    })
}
