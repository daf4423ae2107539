//! Finds the spellings of dates and times that a field's values fit.

/// Dates without separators. The years of a short one are taken to lie from 1969 to 2068.
pub const COMPACT_DATES: [&str; 6] =
    ["YYYYMMDD", "DDMMYYYY", "MMDDYYYY", "YYMMDD", "DDMMYY", "MMDDYY"];
/// A `-` stands for any of the [`SEPARATORS`].
const SEPARATED_DATES: [&str; 8] = [
    "YYYY-MM-DD",
    "DD-MM-YYYY",
    "MM-DD-YYYY",
    "DD-MM-YY",
    "MM-DD-YY",
    "YY-MM-DD",
    "DD-MMM-YYYY",
    "DD-MMM-YY",
];
const SEPARATORS: [&str; 4] = ["-", ".", "/", " "];
const TIMES: [&str; 5] = ["", " HH:MI", " HH:MI:SS", "THH:MI", "THH:MI:SS"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Date {
    pub year: u32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// Counts days as if each month had 31, which is enough to compare dates.
    pub fn ordinal(self) -> u32 {
        (self.year * 12 + self.month) * 31 + self.day
    }

    fn is_valid(self) -> bool {
        let days = match self.month {
            4 | 6 | 9 | 11 => 30,
            2 if self.year.is_multiple_of(4) && self.year != 1900 => 29,
            2 => 28,
            _ => 31,
        };
        (1900..2100).contains(&self.year)
            && (1..=12).contains(&self.month)
            && (1..=days).contains(&self.day)
    }
}

/// All pictures that a field may have.
pub fn all_pictures() -> Vec<String> {
    let mut pictures: Vec<String> = COMPACT_DATES.map(String::from).into();
    pictures.extend(["YYYYMMDDHHMI", "YYYYMMDDHHMISS", "DDMMMYYYY", "DDMMMYY"].map(String::from));
    for date in SEPARATED_DATES {
        for separator in SEPARATORS {
            pictures.extend(TIMES.map(|time| date.replace('-', separator) + time));
        }
    }
    pictures
}

/// Whether a value stands for "no date".
pub fn is_unset(text: &[char]) -> bool {
    text.iter().all(|character| matches!(character, '0' | ' ' | '-' | '.' | '/'))
}

/// Reads the whole text by a picture. Between separators, a day, a month or an hour may have one digit.
pub fn parse(mut text: &[char], mut picture: &str) -> Option<Date> {
    let has_separators = picture.contains(['-', '.', '/']);
    let mut date = Date::default();
    while let Some(first) = picture.chars().next() {
        let part = ["YYYY", "YY", "MMM", "MM", "DD", "HH", "MI", "SS"]
            .into_iter()
            .find(|part| picture.starts_with(part));
        let Some(part) = part else {
            text = text.strip_prefix(&[first])?;
            picture = &picture[1..];
            continue;
        };
        picture = &picture[part.len()..];
        if part == "MMM" {
            let name = text.split_off(..3)?.iter().collect::<String>().to_ascii_lowercase();
            date.month = MONTHS.iter().position(|month| *month == name)? as u32 + 1;
            continue;
        }
        let len = text.iter().take(part.len()).take_while(|digit| digit.is_ascii_digit()).count();
        let may_be_short = has_separators && matches!(part, "MM" | "DD" | "HH");
        if len == 0 || len < part.len() && !may_be_short {
            return None;
        }
        let number = text
            .split_off(..len)?
            .iter()
            .fold(0, |sum, &digit| sum * 10 + digit as u32 - '0' as u32);
        match part {
            "YYYY" => date.year = number,
            "YY" => date.year = number + if number < 69 { 2000 } else { 1900 },
            "MM" => date.month = number,
            "DD" => date.day = number,
            "HH" if number < 24 => {}
            "MI" | "SS" if number < 60 => {}
            _ => return None,
        }
    }
    if text.is_empty() && date.is_valid() { Some(date) } else { None }
}
