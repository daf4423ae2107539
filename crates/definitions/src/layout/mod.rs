//! Layouts: named nodes with typed fields, for delimited and fixed-length text.

mod announcement;
mod control_totals;
mod copybook;
mod decoder;
mod field;
mod field_writer;
mod matcher;
mod reader;
mod stored;
mod survey;
mod terminated;
mod total;
mod variant;

use std::sync::Arc;

use recordmill_core::{JsonBuffer, JsonLiteral, did_you_mean};
use recordmill_settings as settings;
use recordmill_settings::{InvalidSettings, Settings, Usage};

pub use announcement::Announcement;
pub use control_totals::{ControlTotals, ExpectedValue, WrongAnnouncement};
pub use copybook::Copybook;
pub use decoder::{ColumnBinding, LayoutDecoder, LineShape, bwa_id};
pub use field::{AMBIGUOUS_NUMBER, LayoutField, ValueType};
pub use matcher::Matcher;
pub use reader::LineReader;
pub use survey::{ColumnEvidence, ColumnSurvey};
pub use terminated::{RowTerminator, TerminatedRow};
use toml::Spanned;
pub use total::{Formula, Total, TotalFeed, TotalRoles, check_digit};
pub use variant::VariantContext;

pub struct Layout {
    pub nodes: Vec<LayoutNode>,
    /// The nodes that may take the first line, in the order in which they are tried.
    pub roots: Vec<usize>,
    /// Whether any field has a width.
    pub has_widths: bool,
    pub totals: Vec<Total>,
    /// Set where rows share a line, or go on in the next.
    pub terminated: Option<RowTerminator>,
}

#[derive(Default)]
pub struct LayoutNode {
    pub name: String,
    /// Several nodes may share one.
    pub tag: String,
    /// The start of its object, up to the tag's closing quote.
    pub opening: JsonLiteral,
    pub parent: Option<usize>,
    pub depth: usize,
    pub active: bool,
    pub new_record: bool,
    /// Any of them may fit. Without one, every line does.
    pub matchers: Vec<Matcher>,
    pub fields: Vec<LayoutField>,
    /// The nodes that may take the line after one of this node, nearest first.
    pub followers: Vec<usize>,
    /// The active nodes that stand directly under it.
    children: Vec<usize>,
    /// How often it may stand under one parent.
    pub min: u64,
    pub max: Option<u64>,
    /// For a trailer that is required by default: the nodes of its tag, of which one must come.
    alternatives: Vec<usize>,
    pub total_roles: TotalRoles,
    /// The node that it is a variant of.
    pub variant_of: Option<usize>,
    /// Its active variants, in the order in which they are tried.
    pub variants: Vec<usize>,
    pub has_when: bool,
    /// The conditions of variants that its lines decide.
    tests: Vec<variant::Test>,
    /// The fields that announce the lines under its own.
    pub announcing: Vec<usize>,
    /// The field that takes as many cells as an earlier one says.
    pub repeating: Option<usize>,
    /// A writer repeats it until the number of lines is a multiple of this.
    pub fill_to: Option<u64>,
    /// A copybook's record. `fields` then holds only those at a fixed place, for the rules.
    pub items: Option<copybook::Record>,
}

impl LayoutNode {
    fn named(name: &str, tag: &str) -> Self {
        let mut opening = JsonBuffer::default();
        opening.raw(b"{\"tag\":");
        opening.string(tag.as_bytes());
        let opening = JsonLiteral::new(opening.as_bytes());
        Self { name: name.into(), tag: tag.into(), opening, active: true, ..Self::default() }
    }
}

impl Layout {
    pub fn new(settings: &Settings) -> Result<Self, InvalidSettings> {
        let written = &variant::with_inherited_keys(&settings.nodes)?;
        let mut nodes = Vec::new();
        for (index, node) in written.iter().enumerate() {
            let name = node.name.get_ref();
            if written[..index].iter().any(|other| other.name == node.name) {
                return Err(InvalidSettings::at(
                    node.name.span(),
                    format!("two nodes are named `{name}`"),
                ));
            }
            let at_node = |message: String| {
                InvalidSettings::at(node.name.span(), format!("node `{name}`: {message}"))
            };
            if node.max.is_some_and(|max| max < node.min.unwrap_or(0)) {
                return Err(at_node("`max` is below `min`".into()));
            }
            let matchers = node.matches.iter().map(Matcher::new).collect::<Result<_, _>>();
            let fields = LayoutField::all(&node.fields, &settings.input)?;
            let announces = |&field: &usize| fields[field].announces.is_some();
            let find = |name| node_named(name, written);
            nodes.push(LayoutNode {
                parent: node.parent.as_ref().map(find).transpose()?,
                variant_of: node.variant_of.as_ref().map(find).transpose()?,
                has_when: node.when.is_some(),
                announcing: (0..fields.len()).filter(announces).collect(),
                repeating: fields.iter().position(|field| field.repeat.is_some()),
                active: node.active.unwrap_or(true),
                new_record: node.new_record,
                matchers: matchers.map_err(at_node)?,
                fields,
                min: node.min.unwrap_or(0),
                max: node.max,
                fill_to: node.fill_to.map(|lines| lines.get().into()),
                ..LayoutNode::named(name, node.tag.as_ref().unwrap_or(name))
            });
        }
        for (index, node) in written.iter().enumerate() {
            let mut lineage = std::iter::successors(Some(index), |&node| nodes[node].parent);
            if lineage.nth(written.len()).is_some() {
                let message =
                    format!("the parents of `{}` go round in a circle", node.name.get_ref());
                return Err(InvalidSettings::at(node.name.span(), message));
            }
        }
        let mut layout = Self::of(nodes);
        layout.totals = Total::all(&layout, written)?;
        layout.terminated = RowTerminator::new(&settings.input)?;
        layout.require_trailers(written);
        variant::add_tests(&mut layout, written)?;
        for node in 0..layout.nodes.len() {
            layout.nodes[node].total_roles = TotalRoles::of(&layout, node);
        }
        Ok(layout)
    }

    /// One node that takes any line, and keeps it as it is.
    pub fn of_whole_lines() -> Arc<Self> {
        Arc::new(Self::of(vec![LayoutNode::named("line", "line")]))
    }

    pub fn has_cells(&self) -> bool {
        !self.has_widths && self.nodes.iter().any(|node| !node.fields.is_empty())
    }

    /// Whether some of its fields are no text, so that records must be cut before they are decoded.
    pub fn is_binary(&self) -> bool {
        let is_binary = |field: &LayoutField| field.usage != Usage::Display;
        self.nodes.iter().any(|node| node.items.is_some() || node.fields.iter().any(is_binary))
    }

    /// The length of its longest record.
    pub fn record_length(&self) -> usize {
        let widths = |node: &LayoutNode| node.fields.iter().flat_map(|field| field.width).sum();
        let length = |node: &LayoutNode| {
            node.items.as_ref().map_or_else(|| widths(node), |items| items.size)
        };
        self.nodes.iter().map(length).max().unwrap_or(0)
    }

    pub fn has_floats(&self) -> bool {
        let is_float = |field: &LayoutField| field.usage == Usage::Float;
        let has = |node: &LayoutNode| node.items.as_ref().is_some_and(|items| items.has_floats);
        self.nodes.iter().any(|node| has(node) || node.fields.iter().any(is_float))
    }

    fn of(nodes: Vec<LayoutNode>) -> Self {
        let has_widths = |node: &LayoutNode| {
            node.items.is_some() || node.fields.iter().any(|field| field.width.is_some())
        };
        let has_widths = nodes.iter().any(has_widths);
        let mut layout =
            Self { nodes, roots: Vec::new(), has_widths, totals: Vec::new(), terminated: None };
        for index in 0..layout.nodes.len() {
            let node = &layout.nodes[index];
            match (node.variant_of, node.parent) {
                _ if !node.active => {}
                (Some(base), _) => layout.nodes[base].variants.push(index),
                (None, Some(parent)) => layout.nodes[parent].children.push(index),
                (None, None) => layout.roots.push(index),
            }
        }
        for index in 0..layout.nodes.len() {
            let parents = layout.lineage(layout.base(index)).map(Some).chain([None]);
            let followers = parents.flat_map(|parent| layout.children(parent)).collect();
            layout.nodes[index].followers = followers;
            layout.nodes[index].depth = layout.lineage(index).count() - 1;
        }
        layout
    }

    /// Makes each trailer with a count or total required, unless a `min` is written for its tag.
    fn require_trailers(&mut self, written: &[settings::Node]) {
        for node in 0..self.nodes.len() {
            let alike = self.siblings_of_same_tag(node);
            let has_totals = alike.iter().any(|&one| self.has_totals(one));
            let has_bounds =
                |&one: &usize| written[one].min.is_some() || written[one].max == Some(0);
            if alike.first() == Some(&node) && has_totals && !alike.iter().any(has_bounds) {
                self.nodes[node].alternatives = alike;
            }
        }
    }

    /// The active nodes that have this node's parent and tag, itself included.
    pub fn siblings_of_same_tag(&self, node: usize) -> Vec<usize> {
        let own = &self.nodes[node];
        self.children(own.parent).filter(|&other| self.nodes[other].tag == own.tag).collect()
    }

    /// The node itself, or the one that it is a variant of.
    #[inline]
    pub fn base(&self, node: usize) -> usize {
        self.nodes[node].variant_of.unwrap_or(node)
    }

    /// The node, then its variants.
    pub fn with_variants(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::once(node).chain(self.nodes[node].variants.iter().copied())
    }

    /// Whether the node, or a variant of it, counts or sums up other lines.
    pub fn has_totals(&self, node: usize) -> bool {
        self.with_variants(node).any(|one| self.totals.iter().any(|total| total.closes(one)))
    }

    /// Whether a line of the node only sums up others, or fills a block.
    pub fn is_trailer(&self, node: usize) -> bool {
        self.nodes[node].fill_to.is_some() || self.has_totals(node)
    }

    /// The node, then its parent, and so on.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    pub fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        parent.map_or(&self.roots, |parent| &self.nodes[parent].children).iter().copied()
    }
}

/// Finds the node that `parent` or `variant_of` names.
fn node_named(name: &Spanned<String>, all: &[settings::Node]) -> Result<usize, InvalidSettings> {
    let message = match all.iter().position(|other| other.name == *name) {
        Some(node) if all[node].variant_of.is_none() => return Ok(node),
        Some(_) => format!("`{}` is a variant; name its node instead", name.get_ref()),
        None => {
            let names = all.iter().map(|other| other.name.get_ref().as_str());
            format!("no node is named `{}`{}", name.get_ref(), did_you_mean(name.get_ref(), names))
        }
    };
    Err(InvalidSettings::at(name.span(), message))
}
