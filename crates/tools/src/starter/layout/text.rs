//! Writes a learned layout as TOML, with the sample's values and the open questions in comments.

use recordmill_core::counted;

use super::field_types::FieldType;
use super::line_kinds::MatchCode;
use super::totals::Formula;
use super::{FieldDraft, LayoutDraft, NodeDraft};
use crate::escape_controls;
use crate::starter::toml_text::{array, quoted, shown_values};

/// With fewer lines, a node's comment says that its fields are in doubt.
const FEW_LINES: usize = 10;

impl LayoutDraft {
    pub fn to_toml(&self) -> String {
        let mut toml = String::from(
            "\n# The layout is guessed. A comment shows a field's values, and asks what they leave open.\n",
        );
        let mut nodes: Vec<&NodeDraft> = self.nodes.iter().collect();
        // The first node that fits wins, so a filler must come before the trailer whose code it begins with.
        if let Some(filler) = nodes.iter().position(|node| node.name == "filler") {
            let first_sibling = nodes.iter().position(|node| node.parent == nodes[filler].parent);
            nodes[first_sibling.unwrap_or(filler)..=filler].rotate_right(1);
        }
        for node in nodes {
            toml += &self.node_text(node);
        }
        toml
    }

    /// How many fields have a question.
    pub fn question_count(&self) -> usize {
        self.nodes
            .iter()
            .flat_map(|node| &node.fields)
            .filter(|field| self.question(field).is_some())
            .count()
    }

    /// The node that repeats under a file's only header, and so is the likely record.
    pub fn likely_record(&self) -> Option<&str> {
        let under_header = self.nodes.iter().filter(|node| {
            node.parent.is_some_and(|parent| {
                self.nodes[parent].lines.len() < node.lines.len()
                    && self.nodes[parent].parent.is_none()
            })
        });
        under_header.max_by_key(|node| node.lines.len()).map(|node| node.name.as_str())
    }

    fn node_text(&self, node: &NodeDraft) -> String {
        let mut text = format!(
            "\n# The sample has {} of this kind.",
            counted(node.lines.len() as u64, "line")
        );
        if self.is_fixed_length && node.lines.len() < FEW_LINES && node.name != "filler" {
            text += " That is too few to be sure where its fields begin.";
        }
        text += &format!("\n[[node]]\nname = {}\n", quoted(&node.name));
        if let Some(parent) = node.parent {
            text += &format!(
                "parent = {} # It always comes after that one.\n",
                quoted(&self.nodes[parent].name)
            );
        }
        if !node.codes.is_empty() {
            text += &format!("match = {}\n", self.match_text(&node.codes));
        }
        text += "fields = [\n";
        for field in &node.fields {
            let values = if field.examples.is_empty() {
                "always blank".into()
            } else {
                shown_values(&field.examples)
            };
            if let Some(question) = self.question(field) {
                text += &format!("  # {}\n", escape_controls(&question));
            }
            text += &format!("  {{ {} }}, # {values}\n", self.field_keys(field).join(", "));
        }
        text + "]\n"
    }

    fn match_text(&self, codes: &[MatchCode]) -> String {
        let [code, others @ ..] = codes else { return String::new() };
        let mut keys = Vec::new();
        if code.columns.start > 0 {
            keys.push(format!("at = {}", code.columns.start + 1));
        }
        let is_short = self.is_fixed_length && code.text.chars().count() < code.columns.len();
        keys.push(if is_short {
            // A shorter code must not take the lines of a longer one that begins with it.
            format!("regex = {}", quoted(&format!("^{}( |$)", regex::escape(&code.text))))
        } else {
            format!(
                "{} = {}",
                if self.is_fixed_length { "starts" } else { "equals" },
                quoted(&code.text)
            )
        });
        if !others.is_empty() {
            keys.push(format!("and = {}", self.match_text(others)));
        }
        format!("{{ {} }}", keys.join(", "))
    }

    fn field_keys(&self, field: &FieldDraft) -> Vec<String> {
        let mut keys = vec![format!("name = {}", quoted(&field.name))];
        if self.is_fixed_length {
            keys.push(format!("width = {}", field.columns.len()));
        }
        match &field.guess.field_type {
            FieldType::Text => {}
            FieldType::Integer { is_overpunched: false } => {
                keys.push("type = \"integer\"".into());
                // Without the mark, a later `1,250` would be taken for a thousand and more.
                keys.extend(self.decimal_mark().map(|mark| format!("decimal_mark = \"{mark}\"")));
            }
            FieldType::Integer { is_overpunched: true } => {
                keys.push("type = \"integer\", sign = \"overpunch\"".into())
            }
            FieldType::Decimal { mark } => {
                keys.push(format!("type = \"decimal\", decimal_mark = \"{mark}\""))
            }
            FieldType::Date { picture } => {
                keys.push(format!("type = \"date\", format = \"{picture}\""))
            }
        }
        keys.extend(
            field
                .total
                .iter()
                .filter(|total| total.is_proven)
                .map(|total| self.formula_key(&total.formula)),
        );
        keys
    }

    /// The mark of the first field that is a decimal.
    fn decimal_mark(&self) -> Option<char> {
        let mut fields = self.nodes.iter().flat_map(|node| &node.fields);
        fields.find_map(|field| match field.guess.field_type {
            FieldType::Decimal { mark } => Some(mark),
            _ => None,
        })
    }

    fn formula_key(&self, formula: &Formula) -> String {
        let source = |node: &usize, columns: &std::ops::Range<usize>| {
            let node = &self.nodes[*node];
            let field = node
                .fields
                .iter()
                .find(|field| field.columns.contains(&(columns.start + columns.len() / 2)));
            quoted(&format!("{}.{}", node.name, field.map_or("", |field| &field.name)))
        };
        match formula {
            Formula::Count(nodes) => {
                let names: Vec<String> =
                    nodes.iter().map(|&node| self.nodes[node].name.clone()).collect();
                format!("count = {}", array(&names))
            }
            Formula::CountAll => "count = \"*\"".into(),
            Formula::Sum(node, columns) => format!("sum = {}", source(node, columns)),
            Formula::Hash(node, columns) => format!("hash = {}", source(node, columns)),
        }
    }

    fn question(&self, field: &FieldDraft) -> Option<String> {
        match field.total.as_ref().filter(|total| !total.is_proven) {
            Some(total) => Some(format!(
                "Is it a total, or is that chance? To have it checked, add {}.",
                self.formula_key(&total.formula)
            )),
            None => field.guess.question.clone(),
        }
    }
}
