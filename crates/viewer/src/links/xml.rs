//! Links rows to raw XML. Each row takes the next element or attribute of its name.

use std::collections::{HashMap, VecDeque};

use recordmill_core::Span;
use regex::Regex;

use crate::tree::TreeRow;

/// A comment, or a start tag with three groups: its name, its attributes, and the text after it.
const ELEMENT: &str = r#"(?s)<!--.*?-->|<([^\s/>!?]+)((?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(?:/>|>((?:<!\[CDATA\[.*?\]\]>|[^<])*))"#;
/// An attribute's name, and its value in double or in single quotes.
const ATTRIBUTE: &str = r#"([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"#;
/// How many elements of one name are compared with a row's value.
const MAX_CANDIDATES: usize = 4096;

/// How the first element of the raw text shows in the tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RootElement {
    /// It is the record itself, so it has no row.
    IsRecord,
    /// It may have a row, as any other element.
    HasRow,
}

/// Where an element or an attribute stands.
struct NodeSpans {
    name: Span,
    /// An element without text has its name here too.
    text: Span,
}

/// The elements and attributes that no row has taken yet.
#[derive(Default)]
struct UnlinkedNodes {
    /// They are in document order, under their key in the tree: `name` or `@name`.
    by_key: HashMap<String, VecDeque<NodeSpans>>,
    root_text: Option<Span>,
}

/// An element that the current row is in.
#[derive(Clone, Default)]
struct Ancestor {
    name: String,
    text: Option<Span>,
}

pub fn link(
    rows: &mut [TreeRow],
    raw: &str,
    start: usize,
    root: RootElement,
) -> Result<(), regex::Error> {
    let mut nodes = UnlinkedNodes::find(raw, start, root)?;
    let mut ancestors = vec![Ancestor { name: String::new(), text: nodes.root_text.take() }];
    for index in 0..rows.len() {
        let is_list = is_list(rows, index);
        let row = &mut rows[index];
        ancestors.truncate(row.depth + 1);
        let parent = ancestors.last().cloned().unwrap_or_default();
        // Repeated elements are the items of a list. The list has their name, but is no element.
        let name = if row.key.starts_with('[') { parent.name } else { row.key.clone() };
        let node = if is_list || row.is_outside { None } else { nodes.take(&name, row, raw) };

        row.span = match &node {
            _ if name == "#text" || name.is_empty() => parent.text,
            Some(node) if row.is_value() => Some(node.text.clone()),
            Some(node) => Some(node.name.clone()),
            None => None,
        };
        ancestors.push(Ancestor { name, text: node.map(|node| node.text) });
    }
    Ok(())
}

fn is_list(rows: &[TreeRow], index: usize) -> bool {
    rows.get(index + 1).is_some_and(|next| next.key == "[1]" && next.depth > rows[index].depth)
}

impl UnlinkedNodes {
    fn find(raw: &str, start: usize, root: RootElement) -> Result<Self, regex::Error> {
        let element_pattern = Regex::new(ELEMENT)?;
        let attribute_pattern = Regex::new(ATTRIBUTE)?;
        let mut nodes = Self::default();
        for element in element_pattern.captures_iter(&raw[start..]) {
            // A comment has no groups.
            let Some(name) = element.get(1) else { continue };
            let Some(attributes) = element.get(2) else { continue };
            let text = element.get(3).filter(|text| !text.is_empty()).unwrap_or(name);
            let text = shifted(text.range(), start);
            if root == RootElement::IsRecord && nodes.root_text.is_none() {
                nodes.root_text = Some(text);
            } else {
                nodes.add(
                    name.as_str().into(),
                    NodeSpans { name: shifted(name.range(), start), text },
                );
            }
            for attribute in attribute_pattern.captures_iter(attributes.as_str()) {
                let Some(value) = attribute.get(2).or(attribute.get(3)) else { continue };
                let text = shifted(value.range(), start + attributes.start());
                nodes.add(format!("@{}", &attribute[1]), NodeSpans { name: text.clone(), text });
            }
        }
        Ok(nodes)
    }

    fn add(&mut self, key: String, node: NodeSpans) {
        self.by_key.entry(key).or_default().push_back(node);
    }

    /// Takes the first node with this key that has the row's value, or else the first of all.
    ///
    /// The value counts because the tree groups repeated elements, and so changes their order.
    fn take(&mut self, key: &str, row: &TreeRow, raw: &str) -> Option<NodeSpans> {
        let nodes = self.by_key.get_mut(key)?;
        let has_value = |node: &NodeSpans| row.is_value() && raw[node.text.clone()] == row.value;
        let index = nodes.iter().take(MAX_CANDIDATES).position(has_value).unwrap_or(0);
        nodes.remove(index)
    }
}

fn shifted(span: Span, offset: usize) -> Span {
    span.start + offset..span.end + offset
}
