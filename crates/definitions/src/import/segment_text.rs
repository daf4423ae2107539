//! Writes segments and code lists as the tables of a schema.

use std::collections::BTreeMap;

use super::segment::{CodeList, Element, Segment, Usage};
use super::toml_text::{inline_table, list, string};

/// The data element of a date, and that of the code of its format, in EDIFACT and in X12.
const DATED_ELEMENTS: [(&str, &str); 2] = [("2380", "2379"), ("1251", "1250")];

/// The longest list of codes of each data element. Only a place with other codes states its own.
#[derive(Default)]
pub(super) struct CodeDictionary(BTreeMap<String, CodeList>);

impl CodeDictionary {
    pub fn add(&mut self, elements: &[Element]) {
        for element in elements {
            self.add(&element.components);
            let Some(codes) = &element.codes else { continue };
            let is_longest = self.0.get(&element.id).is_none_or(|known| known.len() < codes.len());
            if is_longest && !element.id.is_empty() {
                self.0.insert(element.id.clone(), codes.clone());
            }
        }
    }

    /// The table `[elements]`.
    pub fn table(&self) -> String {
        let mut out = String::new();
        for (id, codes) in &self.0 {
            out += &format!("{}.codes = {codes}\n", string(id));
        }
        if out.is_empty() { out } else { format!("\n[elements]\n{out}") }
    }

    /// The table `[segments.KEY]`.
    pub fn segment_table(&self, key: &str, segment: &Segment) -> String {
        let key = if key.contains('.') { string(key) } else { key.into() };
        let mut out = format!("\n[segments.{key}]\n");
        if !segment.name.is_empty() {
            out += &format!("name = {}\n", string(&segment.name));
        }
        if let Some(qualifier) = segment.qualifier {
            out += &format!("qualifier = \"{qualifier}\"\n");
        }
        if !segment.rules.is_empty() {
            out += &format!("rules = {}\n", list(segment.rules.iter().map(String::as_str)));
        }
        for (index, element) in segment.elements.iter().enumerate() {
            let position = |index: usize| format!("{:02}", index + 1);
            out += &self.element_line(&segment.elements, index, &position);
            for component in 0..element.components.len() {
                let position = |component: usize| format!("{}_{}", position(index), component + 1);
                out += &self.element_line(&element.components, component, &position);
            }
        }
        out
    }

    fn element_line(
        &self,
        siblings: &[Element],
        index: usize,
        position: &dyn Fn(usize) -> String,
    ) -> String {
        let element = &siblings[index];
        let codes = match (&element.codes, self.0.get(&element.id)) {
            (own, shared) if own.as_ref() == shared => "",
            (Some(own), _) => own,
            // An empty list lifts the dictionary's. With the blank, it is not left out as empty.
            (None, _) => "[ ]",
        };
        let repeats = if element.repeats > 1 { element.repeats.to_string() } else { String::new() };
        let dated_by = date_format_index(siblings, index).map(position).unwrap_or_default();
        let members = [
            ("element", string(&element.id)),
            ("name", string(&element.name)),
            ("required", (element.usage == Usage::Required).to_string()),
            ("unused", (element.usage == Usage::Unused).to_string()),
            ("repeats", repeats),
            ("format", string(&element.format)),
            ("codes", codes.into()),
            ("pattern", string(&element.pattern)),
            ("dated_by", string(&dated_by)),
        ];
        inline_table(&position(index), &members)
    }
}

/// For a date, the nearest sibling with the code of its format.
fn date_format_index(siblings: &[Element], index: usize) -> Option<usize> {
    let (_, format_id) =
        DATED_ELEMENTS.iter().find(|(date_id, _)| siblings[index].id == *date_id)?;
    let formats = (0..siblings.len()).filter(|other| siblings[*other].id == *format_id);
    formats.min_by_key(|other| other.abs_diff(index))
}
