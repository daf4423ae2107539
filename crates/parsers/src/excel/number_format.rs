//! What a number format, such as `00000-0000` or `0.00 kg`, means for a cell's value.
//!
//! Most formats only change how a number looks, and are ignored. Two kinds change what it is: a
//! format that pads with zeros makes it a code, and one with a unit makes sure that it is no date.

use std::mem;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use jiff::SignedDuration;

const SECONDS_PER_DAY: f64 = 86_400.0;
/// A time of up to this many days is a sum of hours, and a longer one has a date.
const MAX_DAYS_OF_A_SUM: f64 = 366.0;

/// A format that changes how a number is read.
pub enum NumberFormat {
    /// An amount whose unit has letters that could be taken for a date's.
    Amount,
    /// A code with leading zeros. The first pattern whose condition holds is used.
    Padded(Vec<DigitPattern>),
    /// Elapsed time, as in `[h]:mm`. An ods stores that as it does a time of day.
    OdsElapsedTime,
    /// A time of day, which in an ods may count all the hours since its calendar began.
    OdsTimeOfDay { is_1904: bool },
}

#[derive(Clone, Copy, PartialEq)]
enum FormatToken {
    /// `0`, which shows a digit or a zero.
    Zero,
    /// `#` or `?`, which shows a digit if there is one.
    Digit,
    /// A character that is not quoted, and so may have a meaning.
    Bare(char),
    Literal(char),
}

/// A condition such as `[<=99999]`.
#[derive(Clone)]
struct Condition {
    holds_below: bool,
    holds_at: bool,
    holds_above: bool,
    bound: f64,
}

/// One of the parts of a format code, which semicolons separate.
#[derive(Default)]
struct FormatSection {
    tokens: Vec<FormatToken>,
    condition: Option<Condition>,
}

/// How one section lays out a number's digits.
pub struct DigitPattern {
    /// What stands before the decimal point.
    whole: Vec<FormatToken>,
    min_decimals: usize,
    condition: Option<Condition>,
}

/// How editions of Excel spell the format `General`. Some exports store the local word.
const GENERAL_NAMES: [&str; 8] =
    ["general", "genel", "geral", "standard", "standaard", "estándar", "allmänt", "yleinen"];

impl NumberFormat {
    /// Gives nothing for a format code that leaves values as they are.
    pub fn parse(code: &str) -> Option<Self> {
        let sections = split_sections(code);
        // A section such as `[=0]"-"` says nothing of the other values.
        let first = sections
            .iter()
            .find(|section| section.condition.is_none() || section.shows_a_number())?;
        if !first.shows_a_number() {
            return None;
        }
        if first.pattern().is_some_and(|pattern| pattern.pads_with_zeros()) {
            let patterns = sections.iter().filter_map(FormatSection::pattern);
            return Some(Self::Padded(patterns.collect()));
        }
        let has_unit = first.tokens.iter().any(FormatToken::is_bare_letter);
        if has_unit && !code.eq_ignore_ascii_case("general") { Some(Self::Amount) } else { None }
    }

    /// The value that a cell of this format has, if it is not `value`.
    pub fn apply(&self, value: &DataRef<'_>) -> Option<DataRef<'static>> {
        let number = match value {
            DataRef::Int(number) => *number as f64,
            DataRef::Float(number) => *number,
            DataRef::DateTime(moment) => moment.as_f64(),
            DataRef::DurationIso(text) => return self.apply_to_ods_time(text),
            _ => return None,
        };
        if let Self::Padded(patterns) = self
            && number.is_finite()
        {
            // A long whole number has more digits than a float keeps.
            let digits = match value {
                DataRef::Int(exact) => exact.to_string(),
                _ => number.to_string(),
            };
            let fitting = patterns.iter().find(|pattern| pattern.applies_to(number));
            return Some(DataRef::String(fitting.or(patterns.first())?.format(&digits)));
        }
        // The library takes a number for a date if its unit has a letter such as `d` or `m`.
        match value {
            DataRef::DateTime(_) => Some(DataRef::Float(number)),
            _ => None,
        }
    }

    /// Gives what the same cell holds in the other kinds of workbook.
    fn apply_to_ods_time(&self, text: &str) -> Option<DataRef<'static>> {
        let days = text.parse::<SignedDuration>().ok()?.as_secs_f64() / SECONDS_PER_DAY;
        let moment = match *self {
            Self::OdsElapsedTime => ExcelDateTime::new(days, ExcelDateTimeType::TimeDelta, false),
            Self::OdsTimeOfDay { is_1904 } if days > MAX_DAYS_OF_A_SUM => {
                ExcelDateTime::new(days, ExcelDateTimeType::DateTime, is_1904)
            }
            _ => return None,
        };
        Some(DataRef::DateTime(moment))
    }
}

/// Whether a format shows a date, a time or a duration. XML Spreadsheet 2003 also has names for such
/// formats, such as `Short Date`.
pub fn shows_moment(code: &str) -> bool {
    if code.ends_with(" Date") || code.ends_with(" Time") {
        return true;
    }
    let sections = split_sections(code);
    let Some(first) = sections.first().filter(|first| !first.shows_a_number()) else {
        return false;
    };
    let letters = first.tokens.iter().filter(|token| token.is_bare_letter());
    let letters: String = letters.map(FormatToken::outline_character).collect();
    // The other letters are those of `AM/PM`, and the `T` before a time.
    letters.contains(['y', 'm', 'd', 'h', 's'])
        && letters.chars().all(|letter| "ymdhsapt".contains(letter))
}

fn split_sections(code: &str) -> Vec<FormatSection> {
    let mut sections = Vec::new();
    let mut section = FormatSection::default();
    let mut characters = code.chars();
    while let Some(character) = characters.next() {
        match character {
            ';' => sections.push(mem::take(&mut section)),
            '"' => {
                let quoted = characters.by_ref().take_while(|&next| next != '"');
                section.tokens.extend(quoted.map(FormatToken::Literal));
            }
            '\\' => section.tokens.extend(characters.next().map(FormatToken::Literal)),
            // These only leave room for the next character, or fill the cell with it.
            '_' | '*' => _ = characters.next(),
            '[' => {
                let text: String = characters.by_ref().take_while(|&next| next != ']').collect();
                section.add_bracketed(&text);
            }
            '0' => section.tokens.push(FormatToken::Zero),
            '#' | '?' => section.tokens.push(FormatToken::Digit),
            _ => section.tokens.push(FormatToken::Bare(character)),
        }
    }
    sections.push(section);
    sections
}

impl FormatSection {
    /// Takes a condition or an elapsed time such as `[hh]`. Colours, currencies and locales do not
    /// matter here.
    fn add_bracketed(&mut self, text: &str) {
        let bound = text.trim_start_matches(['<', '>', '=']);
        let operator = &text[..text.len() - bound.len()];
        if !operator.is_empty() {
            self.condition = bound.trim().parse().ok().map(|bound| Condition {
                holds_below: operator.contains('<'),
                holds_at: operator.contains('='),
                holds_above: operator.contains('>'),
                bound,
            });
        } else if text.chars().all(|letter| "hmsHMS".contains(letter)) {
            self.tokens.extend(text.chars().map(FormatToken::Bare));
        }
    }

    /// Whether this is the format of a number, and not that of a date, a time or text.
    fn shows_a_number(&self) -> bool {
        let outline: String = self.tokens.iter().map(FormatToken::outline_character).collect();
        // Asian editions spell `General` as in `G/標準`.
        let after_slash = outline.strip_prefix("g/").and_then(|rest| rest.chars().next());
        let is_general = GENERAL_NAMES.iter().any(|name| outline.contains(name));
        if is_general || after_slash.is_some_and(|next| !next.is_ascii()) {
            return true;
        }
        match outline.find(['0', '#']) {
            Some(first_digit) => {
                !has_date_letters(&outline) && !ends_in_time(&outline[..first_digit])
            }
            None => false,
        }
    }

    /// Gives nothing for a percentage, a fraction, an exponent or grouped thousands.
    fn pattern(&self) -> Option<DigitPattern> {
        use FormatToken::{Bare, Digit, Zero};

        let has = |token| self.tokens.contains(&token);
        let has_exponent =
            self.tokens.windows(2).any(|pair| matches!(pair, [Bare('e' | 'E'), Bare('+' | '-')]));
        let is_fraction = has(Bare('/')) && has(Digit);
        if has(Bare('%')) || has(Bare(',')) || has_exponent || is_fraction {
            return None;
        }
        let mut whole = self.tokens_with_literal_unit_points();
        let mut min_decimals = 0;
        let parts: Vec<_> = whole.split(|&token| token == Bare('.')).collect();
        // With one decimal point it is an amount, and its unit is no part of the value.
        if let [before_point, after_point] = parts[..] {
            min_decimals = after_point.iter().filter(|&&token| token == Zero).count();
            whole = before_point.iter().copied().filter(FormatToken::is_placeholder).collect();
        }
        if !whole.iter().any(FormatToken::is_placeholder) {
            return None;
        }
        Some(DigitPattern { whole, min_decimals, condition: self.condition.clone() })
    }

    /// A point that is part of a unit, as in `Rs.0.00` or `0.00 Fr.`, is no decimal point.
    fn tokens_with_literal_unit_points(&self) -> Vec<FormatToken> {
        let mut tokens = self.tokens.clone();
        for at in 1..tokens.len() {
            let is_inside_number = tokens[..at].iter().any(FormatToken::is_placeholder)
                && tokens[at..].iter().any(FormatToken::is_placeholder);
            if tokens[at] == FormatToken::Bare('.')
                && tokens[at - 1].is_letter()
                && !is_inside_number
            {
                tokens[at] = FormatToken::Literal('.');
            }
        }
        tokens
    }
}

/// Whether a section's outline has a year, hours with minutes, or both a day and a month.
fn has_date_letters(outline: &str) -> bool {
    let has_word_of = |letter: char| {
        let mut words = outline.split(|character: char| !character.is_alphabetic());
        words.any(|word| !word.is_empty() && word.chars().all(|other| other == letter))
    };
    outline.contains("yy") || outline.contains("h:m") || (has_word_of('d') && has_word_of('m'))
}

/// Whether the digits after this outline belong to a time, as in `ss.00` or `hh:00`.
fn ends_in_time(outline: &str) -> bool {
    let Some(before_separator) = outline.strip_suffix(['.', ',', ':']) else { return false };
    let last_word = before_separator.rsplit(|character: char| !character.is_alphabetic()).next();
    last_word
        .is_some_and(|word| !word.is_empty() && word.chars().all(|letter| "hms".contains(letter)))
}

impl FormatToken {
    fn is_placeholder(&self) -> bool {
        matches!(self, Self::Zero | Self::Digit)
    }

    fn is_letter(&self) -> bool {
        matches!(self, Self::Bare(character) | Self::Literal(character) if character.is_alphabetic())
    }

    fn is_bare_letter(&self) -> bool {
        matches!(self, Self::Bare(character) if character.is_alphabetic())
    }

    /// The token in a section's outline, which is in lower case and has blanks for literal text.
    fn outline_character(&self) -> char {
        match *self {
            Self::Zero => '0',
            Self::Digit => '#',
            Self::Bare(character) => character.to_ascii_lowercase(),
            Self::Literal(separator @ (':' | '.')) => separator,
            Self::Literal(_) => ' ',
        }
    }
}

impl DigitPattern {
    fn pads_with_zeros(&self) -> bool {
        let mut from_first_zero =
            self.whole.iter().skip_while(|&&token| token != FormatToken::Zero);
        from_first_zero.next().is_some() && from_first_zero.any(FormatToken::is_placeholder)
    }

    fn applies_to(&self, number: f64) -> bool {
        let Some(condition) = &self.condition else { return true };
        (condition.holds_below && number < condition.bound)
            || (condition.holds_above && number > condition.bound)
            || (condition.holds_at && number == condition.bound)
    }

    /// Spells a number as the pattern shows it, but never rounds it.
    fn format(&self, number: &str) -> String {
        let magnitude = number.trim_start_matches('-');
        let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
        let has_fraction = self.min_decimals > 0 || !fraction.is_empty();
        let first_placeholder = self.whole.iter().position(FormatToken::is_placeholder);
        let last_placeholder = self.whole.iter().rposition(FormatToken::is_placeholder);
        // Digits fill the pattern from the right, so the text is built backwards.
        let mut digits = whole.chars().rev();
        let mut reversed = Vec::new();
        for (index, token) in self.whole.iter().enumerate().rev() {
            if Some(index) == last_placeholder && has_fraction {
                let padded = format!(".{fraction:0<width$}", width = self.min_decimals);
                reversed.extend(padded.chars().rev());
            }
            match *token {
                FormatToken::Zero => reversed.push(digits.next().unwrap_or('0')),
                FormatToken::Digit => reversed.extend(digits.next()),
                FormatToken::Bare(character) | FormatToken::Literal(character) => {
                    reversed.push(character);
                }
            }
            // The first placeholder takes all the digits that the pattern has no room for.
            if Some(index) == first_placeholder {
                reversed.extend(digits.by_ref());
            }
        }
        let text: String = reversed.into_iter().rev().collect();
        let text = text.trim();
        // A section for negative numbers may have the sign itself.
        let has_sign = self.condition.is_some() && text.starts_with('-');
        let sign = if number.starts_with('-') && magnitude != "0" && !has_sign { "-" } else { "" };
        format!("{sign}{text}")
    }
}
