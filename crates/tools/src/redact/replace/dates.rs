//! The ways in which a text can be read as a date or a time.
//!
//! Few values say what their format is. So a replacement must be valid in just the same readings
//! as its original.

use jiff::civil::Date;
use recordmill_core::Span;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// The year 9999 stands for "no end".
const USUAL_CENTURIES: [u32; 4] = [18, 19, 20, 99];
const MAX_DATE_LEN: usize = "September 30, 2000".len();
const ZONE_NAMES: &str = "Z UTC GMT AM PM am pm BST CDT CEST CET CST EDT EST MDT MST PDT PST";
const MAX_ZONE_LEN: usize = " +01:00".len();

#[derive(Clone, Default, PartialEq, Eq)]
pub struct DateReadings {
    /// Whether it is a day with the year first, with the day first, and with the month first.
    days: [bool; 3],
    /// Whether it is a time from the start of the text, and from the end of six digits.
    times: [bool; 2],
    /// Whether a time's hour fits the clock of twelve hours.
    fits_half_day: bool,
    /// Whether it is two days of six digits each.
    is_short_period: bool,
    /// Whether it is a day of eight digits, in any century, and a time.
    is_day_and_time: bool,
    /// Whether it is two days of eight digits each, in any century.
    is_long_period: bool,
    /// Whether it is a year and a month, as `2024-06` is.
    is_month: bool,
    /// The first two digits of the year, if they are usual ones. A replacement keeps them.
    pub century: Option<Span>,
}

impl DateReadings {
    pub fn of(text: &[u8]) -> Self {
        let mut readings = Self::default();
        if text.len() > MAX_DATE_LEN {
            return readings;
        }
        if text.iter().all(u8::is_ascii_digit) {
            readings.read_digits(text);
        } else if let Some(groups) = date_groups(text).filter(|groups| groups[2].end == text.len())
        {
            let [first, second, third] = groups;
            readings.read_day(text, 0, [first.clone(), second.clone(), third.clone()]);
            readings.read_day(text, 1, [third.clone(), second.clone(), first.clone()]);
            readings.read_day(text, 2, [third, first, second]);
        } else if let [_, _, _, _, b'-' | b'/' | b'.', _, _] = text {
            readings.read_month(text, 0..4, 5..7);
        } else if let [_, _, b'-' | b'/' | b'.', _, _, _, _] = text {
            readings.read_month(text, 3..7, 0..2);
        } else if clock_len(text) == Some(text.len()) {
            let hour = text.split(|&byte| byte == b':').next().and_then(number);
            readings.times[0] = true;
            readings.fits_half_day = matches!(hour, Some(1..=12));
        }
        readings
    }

    fn read_digits(&mut self, text: &[u8]) {
        match text.len() {
            6 => {
                self.read_day(text, 0, [0..2, 2..4, 4..6]);
                self.read_day(text, 1, [4..6, 2..4, 0..2]);
                self.read_day(text, 2, [4..6, 0..2, 2..4]);
            }
            8 => {
                self.read_day(text, 0, [0..4, 4..6, 6..8]);
                self.read_day(text, 1, [4..8, 2..4, 0..2]);
                self.read_day(text, 2, [4..8, 0..2, 2..4]);
            }
            10 | 12 if Self::of(&text[..6]).days[0] => {
                self.times[1] = is_time(&text[6..]);
                self.is_short_period = Self::of(&text[6..]).days[0];
            }
            _ => {}
        }
        if text.len() > 8 && Self::of(&text[..8]).days[0] {
            self.is_day_and_time = is_time(&text[8..]);
            self.is_long_period = text.len() == 16 && Self::of(&text[8..]).days[0];
        }
        self.times[0] = is_time(text);
    }

    fn read_day(&mut self, text: &[u8], order: usize, [year, month, day]: [Span; 3]) {
        let Some(written_year) = number(&text[year.clone()]) else { return };
        let full_year = match year.len() {
            2 => 2000 + written_year,
            4 => written_year,
            _ => return,
        };
        let (Some(month @ ..=12), Some(day @ ..=31)) =
            (month_number(&text[month]), number(&text[day]))
        else {
            return;
        };
        self.days[order] = Date::new(full_year as i16, month as i8, day as i8).is_ok();
        if self.days[order] && year.len() == 4 && USUAL_CENTURIES.contains(&(full_year / 100)) {
            self.century.get_or_insert(year.start..year.start + 2);
        }
    }

    fn read_month(&mut self, text: &[u8], year: Span, month: Span) {
        let is_usual = |year: u32| USUAL_CENTURIES.contains(&(year / 100));
        self.is_month = number(&text[year.clone()]).is_some_and(is_usual)
            && matches!(number(&text[month]), Some(1..=12));
        self.century = self.is_month.then_some(year.start..year.start + 2);
    }

    pub fn is_day(&self) -> bool {
        self.days.contains(&true)
    }
}

/// The days and times that the whole text consists of, as in `2024-01-02T09:30:00Z` or a period.
pub fn moment_parts(text: &[u8]) -> Option<Vec<Span>> {
    let mut parts = Vec::new();
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let day = day_len(rest);
        let follows_day = at > 0;
        let bare_time = Some(digit_count(rest)).filter(|&len| follows_day && is_time(&rest[..len]));
        let len = day.or(clock_len(rest)).or(bare_time)?;
        parts.push(at..at + len);
        at += len;
        if day.is_none() && text.get(at) == Some(&b'.') {
            let fraction = at + 1..at + 1 + digit_count(&text[at + 1..]);
            at = fraction.end;
            parts.push(fraction);
        }
        if at == text.len() || day.is_none() && is_zone(&text[at..]) {
            return Some(parts);
        }
        at += text[at..].iter().take(3).take_while(|byte| b" -/T,".contains(byte)).count();
    }
}

/// The length of the day that `text` begins with. Six digits alone are too common to count.
fn day_len(text: &[u8]) -> Option<usize> {
    if matches!(digit_count(text), 8 | 12 | 14 | 16 | 24) {
        return DateReadings::of(&text[..8]).century.map(|_| 8);
    }
    let len = date_groups(text)?[2].end;
    DateReadings::of(&text[..len]).is_day().then_some(len)
}

/// The three numbers or words at the start of `text`, if signs of a date stand between them.
fn date_groups(text: &[u8]) -> Option<[Span; 3]> {
    let mut groups = [0..0, 0..0, 0..0];
    let mut at = 0;
    for (index, group) in groups.iter_mut().enumerate() {
        let gap = text[at..].iter().take(2).take_while(|byte| b"./-, ".contains(byte)).count();
        let rest = &text[at + gap..];
        let letters = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let len = digit_count(rest).max(letters);
        // A month's name needs no sign beside it, as in `12JUN1984`.
        let touches_name = letters > 0 || text[..at].last().is_some_and(u8::is_ascii_alphabetic);
        let has_fitting_gap = if index == 0 { gap == 0 } else { gap > 0 || touches_name };
        if len == 0 || !has_fitting_gap || letters > 0 && month_number(&rest[..len]).is_none() {
            return None;
        }
        *group = at + gap..at + gap + len;
        at = group.end;
    }
    Some(groups)
}

/// The length of the time such as `9:30` or `09:30:00` that `text` begins with.
fn clock_len(text: &[u8]) -> Option<usize> {
    let mut len = digit_count(text);
    if len > 2 || number(&text[..len])? > 23 {
        return None;
    }
    let hour_len = len;
    while len < hour_len + 6 && matches!(text[len..], [b':', b'0'..=b'5', b'0'..=b'9', ..]) {
        len += 3;
    }
    (len > hour_len).then_some(len)
}

/// Whether the digits are `HHMM`, or `HHMMSS` with up to two decimal places.
fn is_time(digits: &[u8]) -> bool {
    let is_below = |(part, limit): (&[u8], u32)| number(part).is_some_and(|part| part < limit);
    matches!(digits.len(), 4 | 6..=8) && digits.chunks(2).zip([24, 60, 60]).all(is_below)
}

fn is_zone(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'+' | b'-', b'0' | b'1', rest @ ..] if text.len() <= MAX_ZONE_LEN => {
            matches!(rest, [_] | [_, .., b'0' | b'3' | b'4', b'0' | b'5'])
        }
        name => ZONE_NAMES.split(' ').any(|known| known.as_bytes() == name),
    }
}

fn month_number(text: &[u8]) -> Option<u32> {
    let is_named = |name: &&str| {
        text.eq_ignore_ascii_case(name.as_bytes())
            || text.eq_ignore_ascii_case(&name.as_bytes()[..3])
    };
    number(text).or_else(|| Some(MONTHS.iter().position(is_named)? as u32 + 1))
}

fn digit_count(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The value of one to four digits.
fn number(digits: &[u8]) -> Option<u32> {
    if !(1..=4).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(digits.iter().fold(0, |number, digit| 10 * number + u32::from(digit - b'0')))
}
