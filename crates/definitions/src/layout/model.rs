//! A layout's tree of nodes.
//!
//! Nodes are named by their indices in [`Layout::nodes`], which keep the order in which they were
//! written. Saved framer states hold these indices, so a bundled layout may only gain nodes at its
//! end. No node is its own ancestor.

use std::iter;
use std::sync::Arc;

use recordmill_core::{JsonBuffer, JsonLiteral};
use recordmill_settings::Usage;

use super::cobol::CobolRecord;
use super::field::{FieldCondition, LayoutField};
use super::matcher::Matcher;
use super::terminator::RowTerminator;
use super::total::{Total, TotalRoles};

pub struct Layout {
    pub nodes: Vec<LayoutNode>,
    /// The active nodes without a parent, in the order in which they are tried.
    pub roots: Vec<usize>,
    /// Whether any field has a width.
    pub has_widths: bool,
    pub totals: Vec<Total>,
    /// The rules for rows that share a line, or go on in the next. Most layouts have none.
    pub terminated: Option<RowTerminator>,
}

/// One kind of line.
#[derive(Default)]
pub struct LayoutNode {
    pub name: String,
    /// What records call its lines. Several nodes may share a tag.
    pub tag: String,
    /// The start of its JSON object, up to the tag's closing quote.
    pub opening: JsonLiteral,
    pub parent: Option<usize>,
    /// How many nodes stand above it.
    pub depth: usize,
    /// An inactive node takes no line.
    pub active: bool,
    /// Whether each of its lines starts a record.
    pub new_record: bool,
    /// A line must fit any one of them. Without one, every line fits.
    pub matchers: Vec<Matcher>,
    pub fields: Vec<LayoutField>,
    /// The nodes that may take the line after one of this node, nearest first.
    pub followers: Vec<usize>,
    /// The active nodes that stand directly under it.
    pub(super) children: Vec<usize>,
    /// How often it must stand under one parent.
    pub min: u64,
    /// How often it may stand under one parent.
    pub max: Option<u64>,
    /// For a trailer that is required by default: the nodes of its tag, of which one must come.
    pub(super) alternatives: Vec<usize>,
    pub total_roles: TotalRoles,
    /// The node that it is a variant of.
    pub variant_of: Option<usize>,
    /// Its active variants, in the order in which they are tried.
    pub variants: Vec<usize>,
    /// Whether it is a variant that depends on an earlier line.
    pub has_when: bool,
    /// The conditions of variants that its lines decide.
    pub(super) variant_tests: Vec<VariantTest>,
    /// The fields that announce the lines under its own.
    pub announcing: Vec<usize>,
    /// The field that takes as many cells as an earlier one says.
    pub repeating: Option<usize>,
    /// A writer repeats it until the number of lines is a multiple of this.
    pub fill_to: Option<u64>,
    /// A copybook's record. `fields` then holds only those at a fixed place, for the record rules.
    pub(super) cobol_record: Option<CobolRecord>,
}

/// A variant's `when`, as it is kept at a node whose lines decide it.
pub(super) struct VariantTest {
    pub variant: usize,
    /// A node above the tested one has no condition, since its lines only reset the result.
    pub condition: Option<FieldCondition>,
}

/// A field at any depth of a record.
pub struct StoredField<'a> {
    pub field: &'a LayoutField,
    /// Whether a copybook reads other fields by its value.
    pub is_deciding: bool,
}

impl LayoutNode {
    pub(super) fn named(name: &str, tag: &str) -> Self {
        let mut opening = JsonBuffer::default();
        opening.raw(b"{\"tag\":");
        opening.string(tag.as_bytes());
        let opening = JsonLiteral::new(opening.as_bytes());
        Self { name: name.into(), tag: tag.into(), opening, active: true, ..Self::default() }
    }

    pub fn is_from_copybook(&self) -> bool {
        self.cobol_record.is_some()
    }

    /// Its fields, or all those of its copybook's record.
    pub fn stored_fields(&self) -> Vec<StoredField<'_>> {
        match &self.cobol_record {
            Some(record) => record.stored_fields(),
            None => {
                self.fields.iter().map(|field| StoredField { field, is_deciding: false }).collect()
            }
        }
    }

    /// About how many bytes of JSON its tag and keys add to a line.
    pub fn key_bytes(&self) -> usize {
        let of_record = self.cobol_record.as_ref().map_or(0, |record| record.key_bytes);
        let of_fields: usize = self.fields.iter().map(|field| field.name.len()).sum();
        self.opening.as_bytes().len() + of_record + of_fields
    }

    /// The sum of its fields' widths.
    pub fn total_width(&self) -> usize {
        self.fields.iter().filter_map(|field| field.width).sum()
    }
}

impl Layout {
    /// Links nodes that know only their parent, and the node that they are a variant of.
    pub(super) fn from_nodes(nodes: Vec<LayoutNode>) -> Self {
        let has_widths = nodes.iter().any(|node| {
            node.is_from_copybook() || node.fields.iter().any(|field| field.width.is_some())
        });
        let mut layout =
            Self { nodes, roots: Vec::new(), has_widths, totals: Vec::new(), terminated: None };
        for index in 0..layout.nodes.len() {
            let node = &layout.nodes[index];
            if !node.active {
                continue;
            }
            match (node.variant_of, node.parent) {
                (Some(base), _) => layout.nodes[base].variants.push(index),
                (None, Some(parent)) => layout.nodes[parent].children.push(index),
                (None, None) => layout.roots.push(index),
            }
        }
        for index in 0..layout.nodes.len() {
            let mut followers = Vec::new();
            for parent in layout.lineage(layout.base(index)) {
                followers.extend(layout.children(Some(parent)));
            }
            followers.extend(&layout.roots);
            layout.nodes[index].followers = followers;
            layout.nodes[index].depth = layout.lineage(index).count() - 1;
        }
        layout
    }

    /// A layout of one node that takes any line, and keeps it as it is.
    pub fn of_whole_lines() -> Arc<Self> {
        Arc::new(Self::from_nodes(vec![LayoutNode::named("line", "line")]))
    }

    /// Whether it describes delimited text.
    pub fn has_cells(&self) -> bool {
        !self.has_widths && self.nodes.iter().any(|node| !node.fields.is_empty())
    }

    /// Whether some of its fields are no text, so that records must be cut before they are decoded.
    pub fn is_binary(&self) -> bool {
        self.nodes.iter().any(LayoutNode::is_from_copybook)
            || self.fields().any(|field| field.usage != Usage::Display)
    }

    /// The length of its longest record.
    pub fn record_length(&self) -> usize {
        let length = |node: &LayoutNode| match &node.cobol_record {
            Some(record) => record.size,
            None => node.total_width(),
        };
        self.nodes.iter().map(length).max().unwrap_or(0)
    }

    /// Whether no field may hold any byte, as a packed or binary one does.
    pub fn has_only_text(&self) -> bool {
        let records = self.nodes.iter().filter_map(|node| node.cobol_record.as_ref());
        let stored = records.flat_map(|record| record.stored_fields()).map(|stored| stored.field);
        stored.chain(self.fields()).all(LayoutField::is_plain_text)
    }

    pub fn has_floats(&self) -> bool {
        let mut records = self.nodes.iter().filter_map(|node| node.cobol_record.as_ref());
        records.any(|record| record.has_floats)
            || self.fields().any(|field| field.usage == Usage::Float)
    }

    /// The fields of all nodes.
    pub fn fields(&self) -> impl Iterator<Item = &LayoutField> {
        self.nodes.iter().flat_map(|node| &node.fields)
    }

    /// What variants and totals test in the lines of this node.
    pub fn conditions(&self, node: usize) -> impl Iterator<Item = &FieldCondition> {
        let node = &self.nodes[node];
        let of_variants = node.variant_tests.iter().map(|test| &test.condition);
        let feeds = node.total_roles.feeds.iter();
        let of_totals = feeds.map(|feed| &self.totals[feed.total].sources[feed.source].condition);
        of_variants.chain(of_totals).flatten()
    }

    /// The nodes that may take the line after one of `previous`, or else the first line.
    #[inline]
    pub fn candidates(&self, previous: Option<usize>) -> &[usize] {
        previous.map_or(&self.roots, |node| &self.nodes[node].followers)
    }

    /// The active nodes that have this node's parent and tag, itself included.
    pub fn siblings_of_same_tag(&self, node: usize) -> Vec<usize> {
        let LayoutNode { parent, tag, .. } = &self.nodes[node];
        self.children(*parent).filter(|&sibling| self.nodes[sibling].tag == *tag).collect()
    }

    /// The node itself, or the one that it is a variant of.
    #[inline]
    pub fn base(&self, node: usize) -> usize {
        self.nodes[node].variant_of.unwrap_or(node)
    }

    /// The node, then its variants.
    pub fn with_variants(&self, node: usize) -> impl Iterator<Item = usize> {
        iter::once(node).chain(self.nodes[node].variants.iter().copied())
    }

    /// Whether the node, or a variant of it, counts or sums up other lines.
    pub fn has_totals(&self, node: usize) -> bool {
        self.with_variants(node)
            .any(|variant| self.totals.iter().any(|total| total.closes(variant)))
    }

    /// Whether a line of the node only sums up others, or fills a block.
    pub fn is_trailer(&self, node: usize) -> bool {
        self.nodes[node].fill_to.is_some() || self.has_totals(node)
    }

    /// The node, then its parent, and so on.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// The active nodes under `parent`, or else the roots.
    pub fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        parent.map_or(&self.roots, |parent| &self.nodes[parent].children).iter().copied()
    }
}
