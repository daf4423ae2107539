//! Tells the record descriptions in a program's text from the rest of it.

/// The part of a program that a sentence stands in. A plain copybook is all `Records`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    Identification,
    Environment,
    #[default]
    Records,
    /// Nothing after this describes a file's records.
    End,
}

#[derive(Default)]
pub struct Program {
    part: Part,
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
        if self.part == Part::End || self.enter_part(words) || self.part == Part::Identification {
            return None;
        }
        let position = |wanted: &str| words.iter().position(|word| word == wanted);
        self.has_currency_text |= self.part == Part::Environment && position("SYMBOL").is_some();
        if let (Some(clause), Some(comma)) = (position("DECIMAL-POINT"), position("COMMA"))
            && clause < comma
        {
            self.has_decimal_comma = true;
            words = &words[comma + 1..];
        }
        let first = words.first()?;
        if first.parse::<u8>().is_ok() {
            self.part = Part::Records;
            self.has_file_records |= self.in_file_section;
        }
        let is_entry = self.part == Part::Records && !matches!(first.as_str(), "FD" | "SD");
        is_entry.then_some(words)
    }

    /// Says whether the sentence is a heading.
    fn enter_part(&mut self, words: &[String]) -> bool {
        if words == ["SPECIAL-NAMES"] {
            self.part = Part::Environment;
            return true;
        }
        for pair in words.windows(2) {
            self.part = match (pair[0].as_str(), pair[1].as_str()) {
                ("IDENTIFICATION" | "ID", "DIVISION") => Part::Identification,
                ("ENVIRONMENT", "DIVISION") => Part::Environment,
                ("CONFIGURATION" | "INPUT-OUTPUT", "SECTION") => Part::Environment,
                ("DATA", "DIVISION") => Part::Records,
                ("FILE", "SECTION") => {
                    self.in_file_section = true;
                    Part::Records
                }
                ("WORKING-STORAGE" | "LOCAL-STORAGE" | "LINKAGE", "SECTION") => {
                    self.in_file_section = false;
                    if self.has_file_records { Part::End } else { Part::Records }
                }
                ("PROCEDURE", "DIVISION") | ("REPORT" | "SCREEN", "SECTION") => Part::End,
                _ => continue,
            };
            return true;
        }
        false
    }
}
