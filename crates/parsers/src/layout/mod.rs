//! Layouts: named nodes with typed fields, for delimited and fixed-length text.

mod boundary;
mod date;
mod decoder;
mod field;
mod matcher;
mod number;
mod router;

use recordmill_core::settings::{self, Invalid, Settings};
use recordmill_core::{Json, Literal, did_you_mean};

pub use boundary::Splitting;
pub use decoder::{LineReader, Shape};
use field::Field;
use matcher::Matcher;
pub use router::Router;

pub struct Layout {
    nodes: Vec<Node>,
    /// The nodes that may take the first line, in the order in which they are tried.
    first: Vec<usize>,
    /// Whether any field has a width.
    pub has_widths: bool,
}

struct Node {
    name: String,
    /// The start of its object, up to the tag's closing quote.
    opening: Literal,
    parent: Option<usize>,
    depth: usize,
    active: bool,
    new_record: bool,
    /// Any of them may fit. Without one, every line does.
    matchers: Vec<Matcher>,
    fields: Vec<Field>,
    /// The nodes that may take the line after one of this node, nearest first.
    followers: Vec<usize>,
}

impl Layout {
    pub fn new(settings: &Settings) -> Result<Self, Invalid> {
        let written = &settings.nodes;
        let mut nodes = Vec::new();
        for (index, node) in written.iter().enumerate() {
            let name = node.name.get_ref();
            if written[..index].iter().any(|other| other.name == node.name) {
                return Err(Invalid::at(node.name.span(), format!("two nodes are named `{name}`")));
            }
            let mut opening = Json::default();
            opening.raw(b"{\"tag\":");
            opening.string(name.as_bytes());
            let at_node = |message: String| {
                Invalid::at(node.name.span(), format!("node `{name}`: {message}"))
            };
            nodes.push(Node {
                name: name.clone(),
                opening: Literal::new(opening.as_bytes()),
                parent: parent_of(node, written)?,
                depth: 0,
                active: node.active.unwrap_or(true),
                new_record: node.new_record,
                matchers: node
                    .matches
                    .iter()
                    .map(Matcher::new)
                    .collect::<Result<_, _>>()
                    .map_err(at_node)?,
                fields: Field::all(&node.fields, settings.input.decimal_mark)?,
                followers: Vec::new(),
            });
        }
        let has_widths =
            nodes.iter().flat_map(|node| &node.fields).any(|field| field.width.is_some());
        let mut layout = Self { nodes, first: Vec::new(), has_widths };
        for (index, node) in written.iter().enumerate() {
            let lineage: Vec<_> = layout.lineage(index).take(written.len() + 1).collect();
            if lineage.len() > written.len() {
                let message =
                    format!("the parents of `{}` go round in a circle", node.name.get_ref());
                return Err(Invalid::at(node.name.span(), message));
            }
            let parents = lineage.iter().copied().map(Some).chain([None]);
            let followers = parents.flat_map(|parent| layout.children(parent)).collect();
            (layout.nodes[index].depth, layout.nodes[index].followers) =
                (lineage.len() - 1, followers);
        }
        layout.first = layout.children(None).collect();
        Ok(layout)
    }

    /// The node, then its parent, and so on.
    fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.nodes.len())
            .filter(move |&node| self.nodes[node].parent == parent && self.nodes[node].active)
    }
}

fn parent_of(node: &settings::Node, all: &[settings::Node]) -> Result<Option<usize>, Invalid> {
    let Some(parent) = &node.parent else { return Ok(None) };
    all.iter().position(|other| other.name == *parent).map(Some).ok_or_else(|| {
        let nearest =
            did_you_mean(parent.get_ref(), all.iter().map(|other| other.name.get_ref().as_str()));
        Invalid::at(parent.span(), format!("no node is named `{}`{nearest}", parent.get_ref()))
    })
}
