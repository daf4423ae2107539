//! Guesses a field's type from its values. What they leave open stays text, and gets a question.

use std::collections::BTreeSet;
use std::ops::Range;

use super::dates::{self, Date};
use super::numbers::{SignPlace, WrittenNumber};

/// A longer whole number is more likely an identifier than an amount.
const MAX_INTEGER_DIGITS: u32 = 9;
/// Whole numbers that all have one length of at least this are taken for codes, as postal codes are.
const MIN_CODE_DIGITS: u32 = 5;
/// Six digits fit some date by chance so often that it takes this many different values to believe it.
const MIN_SHORT_DATES: usize = 6;
/// A year of two digits outside these may be a birth's, in the century before.
const RECENT_YEARS: Range<u32> = 2010..2035;
/// A column whose name has one of these words holds codes, whatever they look like.
const CODE_WORDS: &str =
    "account code ean gtin id no nr phone plz postal postcode ref reference sku upc zip";
/// So does one whose last word is one of these, perhaps with a number as in `ICD9`.
const LAST_CODE_WORDS: &str = "blz cpt hs icd konto kostenstelle ndc routing ssn tel version";
/// So does one whose name ends in one of these, as `CustNo` does.
const CODE_ENDINGS: [&str; 8] = ["Id", "ID", "No", "Nr", "Code", "nummer", "konto", "Number"];

#[derive(Clone, Default, PartialEq, Eq)]
pub enum FieldType {
    #[default]
    Text,
    Integer {
        is_overpunched: bool,
    },
    Decimal {
        mark: char,
    },
    Date {
        picture: String,
    },
}

#[derive(Clone, Default)]
pub struct TypeGuess {
    pub field_type: FieldType,
    /// What is in doubt, and which keys would settle it.
    pub question: Option<String>,
}

impl TypeGuess {
    fn sure(field_type: FieldType) -> Self {
        Self { field_type, question: None }
    }

    pub fn text_with(question: String) -> Self {
        Self { field_type: FieldType::Text, question: Some(question) }
    }
}

/// What a field's file says of it, beside its values.
#[derive(Clone, Copy)]
pub struct FieldContext<'a> {
    /// Its name in a header, or nothing.
    pub name: &'a str,
    pub is_fixed_length: bool,
    /// The decimal mark that the user has stated.
    pub stated_mark: Option<char>,
}

/// The values have no padding, and none is empty.
pub fn guess_type(values: &[&[char]], context: FieldContext<'_>) -> TypeGuess {
    let distinct: Vec<&[char]> =
        values.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
    if distinct.is_empty() || names_a_code(context.name) {
        return TypeGuess::default();
    }
    guess_date(&distinct).or_else(|| guess_number(&distinct, context)).unwrap_or_default()
}

fn names_a_code(name: &str) -> bool {
    let is_among =
        |list: &str, word: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let mut words = name.split(|character: char| !character.is_alphanumeric());
    let last_word = words.clone().next_back().unwrap_or_default();
    CODE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_among(LAST_CODE_WORDS, last_word.trim_end_matches(char::is_numeric))
        || words.any(|word| is_among(CODE_WORDS, word))
}

fn guess_date(distinct: &[&[char]]) -> Option<TypeGuess> {
    let set: Vec<&[char]> =
        distinct.iter().copied().filter(|value| !dates::is_unset(value)).collect();
    let read_all = |picture: String| {
        let read: Option<Vec<Date>> =
            set.iter().map(|value| dates::parse(value, &picture)).collect();
        Some((picture, read?))
    };
    let fitting: Vec<_> = dates::all_pictures().into_iter().filter_map(read_all).collect();
    let (picture, read) = fitting.first().filter(|_| !set.is_empty())?;
    let formats: Vec<String> =
        fitting.iter().map(|(picture, _)| format!("\"{picture}\"")).collect();
    let keys = format!("type = \"date\", format = {}", formats.join(" or "));
    let has_century = picture.contains("YYYY");
    let is_recent = read.iter().all(|date| RECENT_YEARS.contains(&date.year));
    Some(if fitting.len() > 1 {
        TypeGuess::text_with(format!("If it is a date, in which order? Add {keys}."))
    } else if !has_century && (set.len() < MIN_SHORT_DATES || !is_recent) {
        TypeGuess::text_with(format!("Is it a date from 1969 to 2068? Then add {keys}."))
    } else {
        TypeGuess::sure(FieldType::Date { picture: picture.clone() })
    })
}

pub fn parse_numbers(values: &[&[char]]) -> Option<Vec<WrittenNumber>> {
    let numbers: Vec<_> =
        values.iter().map(|value| WrittenNumber::parse(value)).collect::<Option<_>>()?;
    // Codes such as 12A end with a letter too, so only a brace proves an overpunched sign.
    let has_punches = numbers.iter().any(|number| number.sign == SignPlace::Overpunch);
    let has_brace = values.iter().any(|value| matches!(value.last(), Some('{' | '}')));
    if !has_punches || has_brace { Some(numbers) } else { None }
}

/// The decimal marks that these numbers prove.
pub fn proven_marks(numbers: &[WrittenNumber]) -> BTreeSet<char> {
    numbers.iter().filter_map(WrittenNumber::decimal_mark).collect()
}

fn guess_number(distinct: &[&[char]], context: FieldContext<'_>) -> Option<TypeGuess> {
    let numbers = parse_numbers(distinct)?;
    let has_leading_zeros = numbers.iter().any(|number| number.has_leading_zero);
    if numbers.iter().any(|number| number.last_separator.is_some()) {
        // In a table, 01.20 is a code or a version.
        let is_code = has_leading_zeros && !context.is_fixed_length;
        return if is_code { None } else { Some(guess_decimal(&numbers, context)) };
    }
    let is_overpunched = numbers.iter().any(|number| number.sign == SignPlace::Overpunch);
    let integer = FieldType::Integer { is_overpunched };
    let has_minus = numbers.iter().any(|number| number.is_negative);
    let lengths: BTreeSet<u32> = numbers.iter().map(WrittenNumber::significant_digits).collect();
    let longest = *lengths.last()?;

    if context.is_fixed_length && (has_minus || is_overpunched) {
        let question = "Has it implied decimals? Then write type = \"decimal\", scale = 2.";
        return Some(TypeGuess { field_type: integer, question: Some(question.into()) });
    }
    if context.is_fixed_length || has_leading_zeros {
        let question = "Is it a number? Then add type = \"integer\", or for implied decimals type = \"decimal\", scale = 2.";
        let may_be_number = lengths.len() > 1 || has_leading_zeros && longest > 0;
        return if may_be_number { Some(TypeGuess::text_with(question.into())) } else { None };
    }
    // Where no value has a minus, a plus may begin a telephone number.
    let has_plus = numbers.iter().any(|number| number.sign == SignPlace::Leading);
    let is_code = has_plus
        || longest > MAX_INTEGER_DIGITS
        || lengths.len() == 1 && longest >= MIN_CODE_DIGITS;
    if is_code && !has_minus {
        return Some(TypeGuess::text_with(
            "It looks like a code. If it is a number, add type = \"integer\".".into(),
        ));
    }
    Some(TypeGuess::sure(integer))
}

fn guess_decimal(numbers: &[WrittenNumber], context: FieldContext<'_>) -> TypeGuess {
    let marks: Vec<char> = proven_marks(numbers).into_iter().collect();
    match (&marks[..], context.stated_mark) {
        (&[mark], _) | (&[], Some(mark)) => TypeGuess::sure(FieldType::Decimal { mark }),
        _ => TypeGuess::text_with(
            "If it is a number, which is its decimal mark? Add type = \"decimal\", decimal_mark = \".\" or \",\".".into(),
        ),
    }
}
