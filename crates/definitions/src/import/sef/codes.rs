//! Parses an entry of `.CODES`: an element's codes, and the subsets that a guide allows.
//!
//! In `1:9,A,ZZ%[1,ZZ]+850/26///2`, the standard's codes stand before the `%`. The subset in
//! brackets holds for the second element of the 26th segment of the 850.

use std::collections::HashMap;

use super::SefError;
use super::scanner::Scanner;
use super::sections::Entry;
use crate::import::segment::{CodeList, code_list};

/// Ranges unfold, so a short entry could otherwise ask for any number of codes.
const MAX_CODES: usize = 2_000_000;

/// An element or component in a message.
pub(super) struct Place<'a> {
    pub set: &'a str,
    /// It counts the segments of the set from 1.
    pub ordinal: u32,
    pub tag: &'a str,
    pub element: usize,
    /// The composite's id and the component's number.
    pub component: Option<(&'a str, usize)>,
}

pub(super) struct ElementCodes<'a> {
    standard: Option<CodeList>,
    /// By the place as it is written: `set/ordinal/tag/composite/position`.
    subsets: HashMap<&'a str, Option<CodeList>>,
}

/// Counts the codes of a whole file.
#[derive(Default)]
pub(super) struct CodeReader {
    count: usize,
    line: usize,
}

impl Place<'_> {
    /// The ways in which an entry may name it: by its set, its segment or its composite.
    pub fn spellings(&self) -> Vec<String> {
        let Self { set, ordinal, tag, element, component } = *self;
        let position = match component {
            Some((_, number)) => format!("{element}-{number}"),
            None => element.to_string(),
        };
        let mut all = vec![format!("{set}/{ordinal}///{position}"), format!("//{tag}//{position}")];
        all.extend(component.map(|(composite, number)| format!("///{composite}/{number}")));
        all
    }
}

impl ElementCodes<'_> {
    /// The subset for the first of a place's spellings that has one, or else all codes.
    pub fn at(&self, spellings: &[String]) -> Option<CodeList> {
        let subset = spellings.iter().find_map(|place| self.subsets.get(place.as_str()));
        subset.unwrap_or(&self.standard).clone()
    }
}

/// The places that an entry has subsets for.
pub(super) fn places_in(entry: &Entry) -> impl Iterator<Item = &str> {
    let after_subsets = entry.value.split(']').skip(1);
    after_subsets.flat_map(|text| text.split('[').next().unwrap_or_default().split('+').skip(1))
}

impl CodeReader {
    pub fn read<'a>(&mut self, entry: &'a Entry) -> Result<ElementCodes<'a>, SefError> {
        self.line = entry.line;
        let mut scanner = Scanner::new(entry);
        let standard = self.codes(scanner.take_while(|sign| sign != '%'))?;
        scanner.skip("%");
        let mut subsets = HashMap::new();
        while !scanner.rest.is_empty() {
            scanner.expect("[")?;
            let written = scanner.take_while(|sign| sign != ']');
            scanner.expect("]")?;
            let subset = as_list(&self.subset(written, &standard)?);
            while scanner.skip("+") {
                subsets
                    .insert(scanner.take_while(|sign| sign != '+' && sign != '['), subset.clone());
            }
        }
        Ok(ElementCodes { standard: as_list(&standard), subsets })
    }

    /// `*` stands for all of the standard's codes, and `-` for all but those after it. A guide's own
    /// codes follow in braces.
    fn subset(&mut self, written: &str, standard: &[String]) -> Result<Vec<String>, SefError> {
        // A number in parentheses only labels the subset.
        let written = match written.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            Some((_, rest)) => rest,
            None => written,
        };
        let (chosen, added) = written.split_once('{').unwrap_or((written, ""));
        let mut codes = match chosen.strip_prefix(['*', '-']) {
            Some(rest) => {
                self.spend(standard.len())?;
                let mut excluded = self.codes(rest.trim_start_matches([',', '-']))?;
                excluded.sort();
                standard
                    .iter()
                    .filter(|code| excluded.binary_search(code).is_err())
                    .cloned()
                    .collect()
            }
            None => self.codes(chosen)?,
        };
        codes.extend(self.codes(added.trim_end_matches('}'))?);
        Ok(codes)
    }

    /// A code in two parts has a list for each, parted by `|`. The second part may be missing.
    fn codes(&mut self, written: &str) -> Result<Vec<String>, SefError> {
        let (first, second) = written.split_once('|').unwrap_or((written, ""));
        let first = self.plain_codes(first)?;
        let second = self.plain_codes(second)?;
        self.spend(first.len().saturating_mul(second.len()))?;
        let mut codes = first.clone();
        for start in &first {
            codes.extend(second.iter().map(|end| format!("{start}{end}")));
        }
        Ok(codes)
    }

    fn plain_codes(&mut self, written: &str) -> Result<Vec<String>, SefError> {
        let mut codes = Vec::new();
        for item in written.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once(':').unwrap_or((item, item));
            let mut code = first.to_owned();
            while code != last {
                let next = successor(&code).filter(|next| next.len() <= last.len());
                let next = next.ok_or_else(|| {
                    SefError::expected(self.line, "a range such as 01:09 or AA:AF", item)
                })?;
                // A long code costs more, so that the limit also bounds the memory.
                self.spend(1 + next.len() / 8)?;
                codes.push(code);
                code = next;
            }
            codes.push(code);
        }
        Ok(codes)
    }

    fn spend(&mut self, count: usize) -> Result<(), SefError> {
        self.count = self.count.saturating_add(count);
        if self.count > MAX_CODES {
            return Err(SefError::TooManyCodes { line: self.line, max: MAX_CODES });
        }
        Ok(())
    }
}

fn as_list(codes: &[String]) -> Option<CodeList> {
    code_list(codes.iter().map(String::as_str).collect())
}

/// The next code in a range. Digits stay digits and letters letters, so `IA` follows `HZ`.
fn successor(code: &str) -> Option<String> {
    let mut signs = code.as_bytes().to_vec();
    for index in (0..signs.len()).rev() {
        match signs[index] {
            b'9' => signs[index] = b'0',
            b'Z' => signs[index] = b'A',
            b'0'..=b'8' | b'A'..=b'Y' => {
                signs[index] += 1;
                return String::from_utf8(signs).ok();
            }
            _ => return None,
        }
    }
    signs.insert(0, if signs.first() == Some(&b'0') { b'1' } else { b'A' });
    String::from_utf8(signs).ok()
}
