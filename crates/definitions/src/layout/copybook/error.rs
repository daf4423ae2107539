//! What can be wrong with a copybook, or with what a profile says of it.

use thiserror::Error;

/// A `hint` is the "did you mean" part of a message. It may be empty.
#[derive(Debug, Error)]
pub enum CopybookError {
    #[error("it describes no record")]
    NoRecord,
    #[error("line {line}: `{word}` stands where a level number belongs")]
    MissingLevel { line: usize, word: String },
    #[error("line {line}: `{name}` {source}")]
    Entry { line: usize, name: String, source: EntryError },
    #[error(
        "CURRENCY SIGN with PICTURE SYMBOL cannot be read; \
         give the records alone, with PIC X for such amounts"
    )]
    CurrencyText,
    #[error("it says DECIMAL-POINT IS COMMA, but input.decimal_mark is a point")]
    DecimalMarkConflict,
    #[error(
        "it has several records; tell them apart in the profile, \
         as in input.when.{record} = \"FIELD=VALUE\""
    )]
    SeveralRecords { record: String },
    #[error("no field `{name}` stands before what depends on it{hint}")]
    UnknownField { name: String, hint: String },
    #[error("input.when: nothing is named `{name}`{hint}")]
    UnknownWhenItem { name: String, hint: String },
    #[error("input.when: write it as FIELD=VALUE")]
    MalformedWhen,
    #[error("input.when: `{field}` is national, and cannot choose a record")]
    NationalWhenField { field: String },
    #[error("input.when: `{field}` is no text, and cannot choose a record")]
    BinaryWhenField { field: String },
}

/// What is wrong with one entry. The text goes on a sentence that names the entry.
#[derive(Debug, Error)]
pub enum EntryError {
    #[error("has no number after OCCURS")]
    MissingOccursCount,
    #[error("has `{0}`, which cannot be read; is a period missing before it?")]
    UnknownWord(String),
    #[error("redefines nothing")]
    RedefinesNothing,
    #[error("is SYNCHRONIZED, but redefines bytes that are not aligned for it")]
    MisalignedRedefines,
    #[error("makes the record longer than 16 MiB")]
    RecordTooLong,
    #[error("has no sound PICTURE")]
    MissingPicture,
    #[error("has a PICTURE that cannot be read")]
    UnknownPictureSymbol,
    #[error("is packed or binary, and so needs a PICTURE of up to {max_digits} nines")]
    NonNumericPicture { max_digits: usize },
    #[error("is national, and so cannot have X or A in its PICTURE")]
    AlphanumericNational,
    #[error("has too many decimal places")]
    TooManyDecimalPlaces,
    #[error(
        "has a PICTURE for a decimal comma, and `{other}` one for a point; \
         say which holds in input.decimal_mark"
    )]
    MixedDecimalMarks { other: String },
    #[error("has a PICTURE for a decimal point, but input.decimal_mark is a comma")]
    UnexpectedDecimalPoint,
}
