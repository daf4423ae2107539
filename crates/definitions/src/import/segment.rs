//! A segment's definition, as the importers of BizTalk's XSD, SEF and Bots' grammars give it.

use std::rc::Rc;

use super::message::Standard;
use super::toml_text;

/// A schema has no position beyond these.
pub(super) const MAX_ELEMENTS: usize = 99;
pub(super) const MAX_COMPONENTS: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Usage {
    Required,
    #[default]
    Optional,
    Unused,
}

impl Usage {
    pub fn of_min(min: u64) -> Self {
        if min > 0 { Self::Required } else { Self::Optional }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Segment {
    pub name: String,
    /// Such as `P0304`.
    pub rules: Vec<String>,
    /// The position whose codes tell it from its neighbours.
    pub qualifier: Option<&'static str>,
    pub elements: Vec<Element>,
}

/// A simple element, a composite or a component. What is not known is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Element {
    /// Its number in the standard.
    pub id: String,
    pub name: String,
    pub usage: Usage,
    /// How often it may repeat. Both 0 and 1 mean that it may not.
    pub repeats: u32,
    /// Such as `an2..80`.
    pub format: String,
    pub codes: Option<CodeList>,
    pub pattern: String,
    pub components: Vec<Element>,
}

/// A list of codes as TOML. Many elements share the long ones.
pub(super) type CodeList = Rc<str>;

/// Returns `None` if there is no code.
pub(super) fn code_list(mut codes: Vec<&str>) -> Option<CodeList> {
    codes.retain(|code| !code.is_empty());
    codes.sort_unstable();
    codes.dedup();
    (!codes.is_empty()).then(|| toml_text::list(codes).into())
}

/// A rule such as `P0304`, of its letter and the numbers of its elements.
pub(super) fn rule(letter: char, numbers: &[usize]) -> String {
    let numbers: String = numbers.iter().map(|number| format!("{number:02}")).collect();
    format!("{letter}{numbers}")
}

/// The format for a standard's name of a type, such as `AN`, `N2` or `DT`, and the bounds of a
/// length. It is empty for binary data, and where nothing is to be checked.
pub(super) fn format(standard: Standard, data_type: &str, min: u64, max: Option<u64>) -> String {
    let letters = match data_type {
        "B" => return String::new(),
        "A" => "a",
        "DT" | "D" => "date",
        "TM" | "T" => "time",
        "R" => "n",
        "N" if standard == Standard::Edifact => "n",
        // X12 implies the decimal point of N0 to N9.
        _ if data_type.starts_with('N') || data_type == "I" => "i",
        _ => "an",
    };
    match max {
        Some(max) if min == max => format!("{letters}{max}"),
        Some(max) if min <= 1 => format!("{letters}..{max}"),
        Some(max) => format!("{letters}{min}..{max}"),
        None if letters == "an" && min <= 1 => String::new(),
        None => format!("{letters}{min}..{}", u32::MAX),
    }
}
