//! Reads what a table says of a field's type: a word, a COBOL picture, or the format of a date.

use recordmill_core::date::DateFormat;
use recordmill_core::quoted;

use crate::import::outcome::Notes;
use crate::import::pattern::{Pattern, pattern};

/// `AN`, `N2`, `an..35`, `CHAR(10)` or `DECIMAL(9,2)`.
static WORD: Pattern =
    pattern!(r"^([A-ZÄ/ -]+?) *(?:\( *(\d+) *(?:[,.] *(\d+) *)?\)|(\.\.)?(\d+)(?:[,.](\d+))?)?$");
static PICTURE: Pattern = pattern!(
    r"^(?:PIC(?:TURE)? +)?((?:[9XAZSV.,+-](?:\(\d{1,5}\))?)+)(?: +(COMP-3|PACKED-DECIMAL))?$"
);
static SYMBOL: Pattern = pattern!(r"(.)(?:\((\d+)\))?");
static DATE_FORMAT: Pattern = pattern!(r"\b(?:CCYY|YY|MM|DD|HH)(?:[CYMDHIS./: -]*[YMDIS])\b");

/// A greater one says more, and wins where two columns give a type.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Unstated,
    Text,
    Integer,
    Decimal,
    Time,
    Date,
}

#[derive(Default)]
pub(super) struct FieldType {
    pub kind: Kind,
    /// The width that a picture or a word such as `CHAR(10)` gives.
    pub width: Option<u32>,
    /// The digits or characters of its picture, if it has one.
    picture_len: Option<u32>,
    /// The implied decimal places.
    pub scale: u32,
    /// The digit of a type such as `N2`, which is the width or else the decimal places.
    pub bare_digit: Option<u32>,
    pub is_signed: bool,
    pub is_packed: bool,
    pub date_format: String,
}

impl FieldType {
    /// `cells` are those of all columns about the type.
    pub fn read(cells: &[&str], decimals: Option<u32>, place: &str, notes: &mut Notes) -> Self {
        let mut found = Self::default();
        for cell in cells.iter().filter(|cell| !matches!(**cell, "" | "-")) {
            let text = cell.to_uppercase();
            let is_known =
                found.add_date_format(&text) || found.add_word(&text) || found.add_picture(&text);
            // A column `Usage` may also say whether the field is required.
            if !is_known
                && !["M", "O", "MANDATORY", "OPTIONAL", "REQUIRED"].contains(&text.as_str())
            {
                notes.add(
                    place,
                    &format!("the type {} is not known, and is passed over", quoted(cell)),
                );
            }
        }
        if let Some(len) = found.picture_len {
            // A packed byte holds two digits, and the last one a digit and the sign.
            found.width = Some(if found.is_packed { len / 2 + 1 } else { len });
        }
        if let Some(decimals @ 1..) = decimals
            && found.kind <= Kind::Decimal
            && found.kind != Kind::Text
        {
            found.kind = Kind::Decimal;
            found.scale = decimals;
        }
        found
    }

    fn add_date_format(&mut self, text: &str) -> bool {
        let text = text.replace("JJ", "YY").replace("TT", "DD");
        let Some(format) = DATE_FORMAT.find(&text).map(|found| found.as_str().to_owned()) else {
            return false;
        };
        if DateFormat::new(std::slice::from_ref(&format)).is_err() {
            return false;
        }
        self.kind = Kind::Date;
        self.width = self.width.or(Some(format.len() as u32));
        self.date_format = format;
        true
    }

    fn add_word(&mut self, text: &str) -> bool {
        if matches!(text, "COMP-3" | "PACKED" | "PACKED-DECIMAL" | "PACKED DECIMAL") {
            self.is_packed = true;
            self.kind = self.kind.max(Kind::Integer);
            return true;
        }
        let Some(parts) = WORD.captures(text) else { return false };
        let word = parts[1].replace([' ', '-', '/'], "");
        let mut kind = match word.as_str() {
            "A" | "AN" | "X" | "C" | "CH" | "CHAR" | "CHARACTER" | "VARCHAR" | "ALPHA"
            | "ALPHABETIC" | "ALPHANUM" | "ALPHANUMERIC" | "ALPHANUMERISCH" | "ALPHAMERIC"
            | "STRING" | "STR" | "TEXT" | "ID" | "NUMC" | "BLANK" | "FILLER" | "DISPLAY" => {
                Kind::Text
            }
            "N" | "NUM" | "NUMERIC" | "NUMERISCH" | "NUMBER" | "I" | "INT" | "INTEGER"
            | "DIGITS" => Kind::Integer,
            "R" | "DEC" | "DECIMAL" | "AMOUNT" | "MONEY" | "CURRENCY" | "FLOAT" | "REAL"
            | "DOUBLE" => Kind::Decimal,
            "D" | "DT" | "DATE" | "DATS" | "DATUM" => Kind::Date,
            "T" | "TM" | "TIME" | "TIMS" => Kind::Time,
            _ => return false,
        };
        let number =
            |index| parts.get(index).and_then(|digits| digits.as_str().parse::<u32>().ok());
        let mut width = number(2).or(number(5));
        let scale = number(3).or(number(6));
        // X12 writes N2 for two implied decimals, and others for two digits. `settle` decides.
        if word == "N"
            && parts.get(4).is_none()
            && scale.is_none()
            && number(5).is_some_and(|digits| digits < 10)
        {
            self.bare_digit = width.take();
        }
        if let Some(places @ 1..) = scale
            && kind != Kind::Text
        {
            kind = Kind::Decimal;
            self.scale = places;
        }
        self.kind = self.kind.max(kind);
        self.width = self.width.or(width);
        true
    }

    fn add_picture(&mut self, text: &str) -> bool {
        let Some(parts) = PICTURE.captures(text) else { return false };
        let mut kind = Kind::Integer;
        let mut width = 0_u32;
        let mut is_past_point = false;
        for symbol in SYMBOL.captures_iter(&parts[1]) {
            let count = symbol.get(2).and_then(|count| count.as_str().parse().ok()).unwrap_or(1);
            match &symbol[1] {
                "S" => self.is_signed = true,
                "V" => is_past_point = true,
                other => {
                    width = width.saturating_add(count);
                    if is_past_point {
                        self.scale = self.scale.saturating_add(count);
                    }
                    if matches!(other, "X" | "A") {
                        kind = Kind::Text;
                    } else if kind == Kind::Integer && (is_past_point || other == ".") {
                        kind = Kind::Decimal;
                    }
                }
            }
        }
        self.is_packed |= parts.get(2).is_some();
        self.kind = self.kind.max(kind);
        self.picture_len = Some(width);
        true
    }

    /// The kind and the scale of a field of this width.
    pub fn settle(&self, width: u32) -> (Kind, u32) {
        match self.bare_digit {
            Some(places @ 1..) if places < width && self.kind == Kind::Integer => {
                (Kind::Decimal, places)
            }
            _ => (self.kind, self.scale),
        }
    }
}
