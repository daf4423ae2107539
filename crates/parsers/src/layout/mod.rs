//! Layouts: named nodes with typed fields, for delimited and fixed-length text.

mod books;
mod boundary;
mod completer;
mod copybook;
mod date;
mod decoder;
mod field;
mod matcher;
mod number;
mod render;
mod router;
mod stored;
mod total;

use std::sync::Arc;

use recordmill_core::settings::{self, Invalid, Settings, Usage};
use recordmill_core::{Json, Literal, did_you_mean};

pub use books::Books;
pub use boundary::Splitting;
pub use completer::Completer;
pub use copybook::Copybook;
pub use date::DateFormat;
pub use decoder::{LineReader, Shape};
use field::Field;
use matcher::Matcher;
pub use render::{Flaw, LineWriter};
pub use router::Router;
use total::Total;

pub struct Layout {
    nodes: Vec<Node>,
    /// The nodes that may take the first line, in the order in which they are tried.
    first: Vec<usize>,
    /// Whether any field has a width.
    pub has_widths: bool,
    totals: Vec<Total>,
}

#[derive(Default)]
struct Node {
    name: String,
    /// Several nodes may share one.
    tag: String,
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
    /// How often it may stand under one parent.
    min: u64,
    max: Option<u64>,
    /// A writer repeats it until the number of lines is a multiple of this.
    fill_to: Option<u64>,
    /// A copybook's record. `fields` then holds only those at a fixed place, for the rules.
    items: Option<copybook::Record>,
}

impl Node {
    fn named(name: &str, tag: &str) -> Self {
        let mut opening = Json::default();
        opening.raw(b"{\"tag\":");
        opening.string(tag.as_bytes());
        let opening = Literal::new(opening.as_bytes());
        Self { name: name.into(), tag: tag.into(), opening, active: true, ..Self::default() }
    }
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
            let at_node = |message: String| {
                Invalid::at(node.name.span(), format!("node `{name}`: {message}"))
            };
            if node.max.is_some_and(|max| max < node.min) {
                return Err(at_node("`max` is below `min`".into()));
            }
            let matchers = node.matches.iter().map(Matcher::new).collect::<Result<_, _>>();
            nodes.push(Node {
                parent: parent_of(node, written)?,
                active: node.active.unwrap_or(true),
                new_record: node.new_record,
                matchers: matchers.map_err(at_node)?,
                fields: Field::all(&node.fields, &settings.input)?,
                min: node.min,
                max: node.max,
                fill_to: node.fill_to.map(|lines| lines.get().into()),
                ..Node::named(name, node.tag.as_ref().unwrap_or(name))
            });
        }
        for (index, node) in written.iter().enumerate() {
            let mut lineage = std::iter::successors(Some(index), |&node| nodes[node].parent);
            if lineage.nth(written.len()).is_some() {
                let message =
                    format!("the parents of `{}` go round in a circle", node.name.get_ref());
                return Err(Invalid::at(node.name.span(), message));
            }
        }
        let mut layout = Self::of(nodes);
        layout.totals = Total::all(&layout, written)?;
        Ok(layout)
    }

    /// One node that takes any line, and keeps it as it is.
    pub fn of_whole_lines() -> Arc<Self> {
        Arc::new(Self::of(vec![Node::named("line", "line")]))
    }

    pub fn has_cells(&self) -> bool {
        !self.has_widths && self.nodes.iter().any(|node| !node.fields.is_empty())
    }

    /// Whether some of its fields are no text, so that records must be cut before they are decoded.
    pub fn is_binary(&self) -> bool {
        let is_binary = |field: &Field| field.usage != Usage::Display;
        self.nodes.iter().any(|node| node.items.is_some() || node.fields.iter().any(is_binary))
    }

    /// The length of its longest record.
    pub fn record_length(&self) -> usize {
        let widths = |node: &Node| node.fields.iter().flat_map(|field| field.width).sum();
        let length =
            |node: &Node| node.items.as_ref().map_or_else(|| widths(node), |items| items.size);
        self.nodes.iter().map(length).max().unwrap_or(0)
    }

    pub fn has_floats(&self) -> bool {
        let is_float = |field: &Field| field.usage == Usage::Float;
        let has = |node: &Node| node.items.as_ref().is_some_and(|items| items.has_floats);
        self.nodes.iter().any(|node| has(node) || node.fields.iter().any(is_float))
    }

    fn of(nodes: Vec<Node>) -> Self {
        let has_widths = |node: &Node| {
            node.items.is_some() || node.fields.iter().any(|field| field.width.is_some())
        };
        let has_widths = nodes.iter().any(has_widths);
        let mut layout = Self { nodes, first: Vec::new(), has_widths, totals: Vec::new() };
        for index in 0..layout.nodes.len() {
            let parents = layout.lineage(index).map(Some).chain([None]);
            let followers = parents.flat_map(|parent| layout.children(parent)).collect();
            let depth = layout.lineage(index).count() - 1;
            (layout.nodes[index].depth, layout.nodes[index].followers) = (depth, followers);
        }
        layout.first = layout.children(None).collect();
        layout
    }

    /// Whether a line of the node only sums up others, or fills a block.
    fn is_trailer(&self, node: usize) -> bool {
        self.nodes[node].fill_to.is_some() || self.totals.iter().any(|total| total.closes(node))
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
