//! Picks the record descriptions out of a whole COBOL program.
//!
//! If the program has a FILE SECTION with records, only those count. Otherwise those of its other
//! data sections do.

/// The part of a program that a sentence stands in. A plain copybook is all `Records`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ProgramPart {
    Identification,
    Environment,
    #[default]
    Records,
    /// Nothing after this describes a file's records.
    End,
}

/// What the sentences so far have said.
#[derive(Default)]
pub(super) struct Program {
    part: ProgramPart,
    in_file_section: bool,
    has_file_records: bool,
    /// Whether it says DECIMAL-POINT IS COMMA.
    pub has_decimal_comma: bool,
    /// Whether a picture's currency symbol stands for other text, which may be longer.
    pub has_currency_text: bool,
}

impl Program {
    /// Takes the next sentence. Returns those of its words that should be a data description entry.
    pub fn entry_in<'a>(&mut self, mut words: &'a [String]) -> Option<&'a [String]> {
        if self.part == ProgramPart::End {
            return None;
        }
        let is_heading = self.enter_part(words);
        if is_heading || self.part == ProgramPart::Identification {
            return None;
        }
        let position = |wanted: &str| words.iter().position(|word| word == wanted);
        self.has_currency_text |=
            self.part == ProgramPart::Environment && position("SYMBOL").is_some();
        if let (Some(clause), Some(comma)) = (position("DECIMAL-POINT"), position("COMMA"))
            && clause < comma
        {
            self.has_decimal_comma = true;
            words = &words[comma + 1..];
        }
        let first = words.first()?;
        if first.parse::<u8>().is_ok() {
            self.part = ProgramPart::Records;
            self.has_file_records |= self.in_file_section;
        }
        let is_entry = self.part == ProgramPart::Records && !matches!(first.as_str(), "FD" | "SD");
        is_entry.then_some(words)
    }

    /// Enters the part that the sentence is the heading of. Returns whether it is a heading.
    fn enter_part(&mut self, words: &[String]) -> bool {
        if words == ["SPECIAL-NAMES"] {
            self.part = ProgramPart::Environment;
            return true;
        }
        for pair in words.windows(2) {
            self.part = match (pair[0].as_str(), pair[1].as_str()) {
                ("IDENTIFICATION" | "ID", "DIVISION") => ProgramPart::Identification,
                ("ENVIRONMENT", "DIVISION") => ProgramPart::Environment,
                ("CONFIGURATION" | "INPUT-OUTPUT", "SECTION") => ProgramPart::Environment,
                ("DATA", "DIVISION") => ProgramPart::Records,
                ("FILE", "SECTION") => {
                    self.in_file_section = true;
                    ProgramPart::Records
                }
                ("WORKING-STORAGE" | "LOCAL-STORAGE" | "LINKAGE", "SECTION") => {
                    self.in_file_section = false;
                    if self.has_file_records { ProgramPart::End } else { ProgramPart::Records }
                }
                ("PROCEDURE", "DIVISION") | ("REPORT" | "SCREEN", "SECTION") => ProgramPart::End,
                _ => continue,
            };
            return true;
        }
        false
    }
}
