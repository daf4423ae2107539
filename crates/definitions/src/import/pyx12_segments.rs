//! Turns a segment of one of pyx12's maps into a schema's definition.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::toml_text::{inline_table, list, string};
use super::xml::{children, codes, property};

/// The data elements of a date, and of the code of its format.
const DATE_ELEMENT: &str = "1251";
const DATE_FORMAT_ELEMENT: &str = "1250";

/// What all maps share.
pub(super) struct Dictionary<'a> {
    /// The format of each data element, as schemas write it.
    formats: HashMap<&'a str, String>,
    code_lists: HashMap<&'a str, Vec<&'a str>>,
}

/// An element, a composite or a component.
struct MapField<'a, 'b> {
    node: Node<'a, 'b>,
    /// `02_` for a component of the second element. It is empty for an element or composite.
    prefix: String,
}

impl MapField<'_, '_> {
    /// The position, such as `02` or `02_1`, of this field or of one of its siblings.
    fn position_of(&self, node: Node<'_, '_>) -> String {
        let number = sequence_number(node);
        if self.prefix.is_empty() {
            format!("{number:02}")
        } else {
            format!("{}{number}", self.prefix)
        }
    }

    fn position(&self) -> String {
        self.position_of(self.node)
    }

    fn valid_codes(&self) -> Option<Node<'_, '_>> {
        children(self.node, &["valid_codes"]).next()
    }

    /// Whether it always has one of the codes that the map itself lists.
    fn can_qualify(&self) -> bool {
        property(self.node, "usage") == "R"
            && self.valid_codes().is_some_and(|valid| !codes(valid).is_empty())
    }

    /// For a date, the position of the last format code before it.
    fn dated_by(&self) -> Option<String> {
        if property(self.node, "data_ele") != DATE_ELEMENT {
            return None;
        }
        let is_earlier_format = |sibling: &Node<'_, '_>| {
            property(*sibling, "data_ele") == DATE_FORMAT_ELEMENT
                && sequence_number(*sibling) < sequence_number(self.node)
        };
        let format =
            children(self.node.parent()?, &["element"]).filter(is_earlier_format).last()?;
        Some(self.position_of(format))
    }
}

impl<'a> Dictionary<'a> {
    /// Reads `dataele.xml` and `codes.xml`.
    pub fn new(elements: &'a Document<'_>, code_lists: &'a Document<'_>) -> Self {
        let elements = children(elements.root_element(), &["data_ele"]);
        let code_lists = children(code_lists.root_element(), &["codeset"]);
        Self {
            formats: elements.map(|node| (property(node, "ele_num"), format_of(node))).collect(),
            code_lists: code_lists.map(|node| (property(node, "id"), codes(node))).collect(),
        }
    }

    /// The table `[segments.KEY]` for a segment.
    pub fn definition(&self, key: &str, segment: Node<'_, '_>) -> String {
        let fields = fields_of(segment);
        let mut out =
            format!("\n[segments.{}]\nname = {}\n", string(key), string(property(segment, "name")));
        let qualifier_positions: &[&str] = match property(segment, "xid") {
            "HL" => &["03"],
            "ENT" => &["02"],
            _ => &["01", "01_1"],
        };
        let is_qualifier = |field: &&MapField<'_, '_>| {
            field.can_qualify() && qualifier_positions.contains(&field.position().as_str())
        };
        if let Some(qualifier) = fields.iter().find(is_qualifier) {
            out += &format!("qualifier = \"{}\"\n", qualifier.position());
        }
        // A rule is a letter and two or more pairs of digits.
        let rules = children(segment, &["syntax"]).filter_map(|rule| rule.text()).map(str::trim);
        let rules = rules.filter(|rule| rule.len() >= 5 && rule.len() % 2 == 1);
        out += &format!("rules = {}\n", list(rules));
        for field in &fields {
            out += &self.field_table(field);
        }
        out
    }

    fn field_table(&self, field: &MapField<'_, '_>) -> String {
        let node = field.node;
        let id = property(node, "data_ele");
        let mut allowed = Vec::new();
        if let Some(valid) = field.valid_codes() {
            allowed = codes(valid);
            if let Some(external) = self.code_lists.get(property(valid, "external")) {
                allowed.extend(external);
            }
        }
        let format = match self.formats.get(id) {
            Some(format) if node.has_tag_name("element") => format.as_str(),
            _ => "",
        };
        let repeats = property(node, "repeat").parse::<u32>();
        let members = [
            ("element", string(id)),
            ("name", string(property(node, "name"))),
            ("required", (property(node, "usage") == "R").to_string()),
            ("unused", (property(node, "usage") == "N").to_string()),
            ("repeats", repeats.map(|repeats| repeats.to_string()).unwrap_or_default()),
            ("format", string(format)),
            ("codes", list(allowed)),
            ("pattern", string(property(node, "regex"))),
            ("dated_by", string(&field.dated_by().unwrap_or_default())),
        ];
        inline_table(&field.position(), &members)
    }
}

/// A segment's elements, each followed by its components.
fn fields_of<'a, 'b>(segment: Node<'a, 'b>) -> Vec<MapField<'a, 'b>> {
    let mut fields = Vec::new();
    for element in children(segment, &["element", "composite"]) {
        fields.push(MapField { node: element, prefix: String::new() });
        for component in children(element, &["element"]) {
            let prefix = format!("{:02}_", sequence_number(element));
            fields.push(MapField { node: component, prefix });
        }
    }
    fields
}

fn sequence_number(node: Node<'_, '_>) -> usize {
    property(node, "seq").parse().unwrap_or(0)
}

fn format_of(element: Node<'_, '_>) -> String {
    let data_type = match property(element, "data_type") {
        "DT" => "date",
        "TM" => "time",
        "R" => "n",
        other if other.starts_with('N') => "i",
        _ => "an",
    };
    format!("{data_type}{}..{}", property(element, "min_len"), property(element, "max_len"))
}
