//! The rules that say which line of a layout starts a record.

use recordmill_core::{Format, FramerState, did_you_mean, same_name};
use recordmill_definitions::layout::{
    Layout, LayoutDecoder, LayoutField, LayoutNode, LineReader, bwa_id,
};
use recordmill_settings::InvalidSettings;

use super::splitting::TokenSplitting;
use super::watched::WatchedField;
use crate::ReadRules;

/// One rule holds for a whole input.
#[derive(Clone)]
pub(super) enum BoundaryRule {
    /// A record starts where all the watched fields of the line's node change.
    ValueChange(Vec<WatchedField>),
    /// A record starts where any watched field of the line's node changes.
    GroupBy(Vec<WatchedField>),
    /// The input is one record.
    Single,
    /// Each line of these siblings starts a record, with their ancestors as its envelope.
    Each(Vec<usize>),
    /// A record is a run of lines whose IDs begin with the same two characters, which are kept here.
    MessageType(Vec<u8>),
    EachRow,
    /// The layout's `new_record` settings decide.
    ByLayout(LayoutBoundaries),
}

#[derive(Clone)]
pub(super) struct LayoutBoundaries {
    /// By node, whether each of its lines starts a record.
    starters: Vec<bool>,
    /// The fields that start a record when they are filled.
    starting_fields: Vec<NodeField>,
    splitting: Option<TokenSplitting>,
    /// The first boundary starts nothing, so that the lines before it belong to the first record.
    has_seen_first_boundary: bool,
}

#[derive(Clone, Copy)]
pub(super) struct NodeField {
    pub node: usize,
    pub field: usize,
}

impl BoundaryRule {
    pub fn new(
        layout: &Layout,
        format: Format,
        rules: &ReadRules,
    ) -> Result<Self, InvalidSettings> {
        let records = &rules.settings.records;
        // Only BWA comes here without a layout of the user's. It is cut as usual, and joined later.
        if rules.joins_records_later() {
            return Ok(Self::MessageType(Vec::new()));
        }
        if let Some(flag) = records.change_rule_flag() {
            let mut watched = Vec::new();
            for (name, wanted) in records.watched_fields() {
                watched.push(WatchedField::new(layout, flag, name, wanted)?);
            }
            if records.group_by.is_empty() {
                return Ok(Self::ValueChange(watched));
            }
            return Ok(Self::GroupBy(watched));
        }
        if records.force_single {
            return Ok(Self::Single);
        }
        if let Some(name) = &records.each {
            return Self::each(layout, name);
        }
        if format == Format::Bwa {
            return Ok(Self::MessageType(Vec::new()));
        }
        Ok(Self::ByLayout(LayoutBoundaries::new(layout, format, rules)))
    }

    /// The rule for `--each NAME`.
    fn each(layout: &Layout, name: &str) -> Result<Self, InvalidSettings> {
        let base_nodes = || (0..layout.nodes.len()).filter(|&node| layout.base(node) == node);
        let named = |is_same: fn(&str, &str) -> bool| -> Vec<_> {
            let is_named =
                |node: &LayoutNode| is_same(&node.name, name) || is_same(&node.tag, name);
            base_nodes().filter(|&node| is_named(&layout.nodes[node])).collect()
        };
        let name_of = |node: usize| layout.nodes[node].name.as_str();
        let mut nodes = named(|a, b| a == b);
        if nodes.is_empty() {
            nodes = named(same_name);
        }
        let Some(&first) = nodes.first() else {
            if name.eq_ignore_ascii_case("row") {
                return Ok(Self::EachRow);
            }
            let hint = did_you_mean(name, base_nodes().map(name_of));
            return Err(format!("--each: the layout has no node `{name}`{hint}").into());
        };
        if nodes.iter().any(|&node| layout.nodes[node].parent != layout.nodes[first].parent) {
            let names = nodes.into_iter().map(name_of).collect::<Vec<_>>().join(", ");
            let message =
                format!("--each: `{name}` stands under several parents; name one of {names}");
            return Err(message.into());
        }
        Ok(Self::Each(nodes))
    }

    pub fn save(&self) -> Option<FramerState> {
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => {
                FramerState::of(watched.iter().map(|field| &field.previous).collect::<Vec<_>>())
            }
            Self::MessageType(message_type) => FramerState::of(message_type),
            Self::ByLayout(boundaries) => {
                let lines = boundaries.splitting.as_ref().map_or(0, |splitting| splitting.lines);
                FramerState::of((lines, boundaries.has_seen_first_boundary))
            }
            Self::Single | Self::Each(_) | Self::EachRow => FramerState::of(()),
        }
    }

    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => {
                for (field, previous) in watched.iter_mut().zip(saved.load::<Vec<_>>()?) {
                    field.previous = previous;
                }
            }
            Self::MessageType(message_type) => *message_type = saved.load()?,
            Self::ByLayout(boundaries) => {
                let (lines, has_seen_first_boundary) = saved.load()?;
                boundaries.has_seen_first_boundary = has_seen_first_boundary;
                if let Some(splitting) = &mut boundaries.splitting {
                    splitting.lines = lines;
                }
            }
            Self::Single | Self::Each(_) | Self::EachRow => {}
        }
        Some(())
    }

    /// The fields that the rule reads.
    pub fn fields(&self, layout: &Layout) -> Vec<NodeField> {
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => {
                find_fields(layout, |node, field| {
                    let base = layout.base(node);
                    watched.iter().any(|watched| watched.node == base && watched.name == field.name)
                })
            }
            Self::ByLayout(boundaries) => boundaries.starting_fields.clone(),
            Self::Single | Self::Each(_) | Self::MessageType(_) | Self::EachRow => Vec::new(),
        }
    }

    /// Whether no line could ever join a record that is open.
    pub fn records_are_lines(&self, layout: &Layout) -> bool {
        match self {
            Self::EachRow => true,
            Self::Each(nodes) => {
                nodes.iter().all(|&node| layout.children(Some(node)).next().is_none())
            }
            Self::ByLayout(boundaries) => layout
                .nodes
                .iter()
                .zip(&boundaries.starters)
                .all(|(node, starts)| *starts || !node.active || node.variant_of.is_some()),
            Self::ValueChange(_) | Self::GroupBy(_) | Self::Single | Self::MessageType(_) => false,
        }
    }

    /// Takes the next line, which `reader` holds and which has matched the node `variant`.
    #[inline]
    pub fn starts_record(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        variant: usize,
        line: &[u8],
    ) -> bool {
        let node = decoder.layout.base(variant);
        match self {
            Self::Single => false,
            Self::EachRow => true,
            Self::Each(nodes) => nodes.contains(&node),
            Self::MessageType(current) => match bwa_id(line).get(..2) {
                Some(message_type) if message_type != current => {
                    message_type.clone_into(current);
                    true
                }
                _ => false,
            },
            Self::ValueChange(watched) => {
                let mut is_watched = false;
                let mut all_change = true;
                for field in watched.iter_mut().filter(|field| field.node == node) {
                    is_watched = true;
                    all_change &= field.update(decoder, reader, variant);
                }
                is_watched && all_change
            }
            Self::GroupBy(watched) => {
                let mut any_changes = false;
                for field in watched.iter_mut().filter(|field| field.node == node) {
                    any_changes |= field.update(decoder, reader, variant);
                }
                if any_changes {
                    // The first row of a later node belongs to this record, whatever its values.
                    for field in watched.iter_mut().filter(|field| field.node > node) {
                        field.previous = None;
                    }
                }
                any_changes
            }
            Self::ByLayout(boundaries) => {
                let is_marked = boundaries.starters[node]
                    || boundaries.starting_fields.iter().any(|starter| {
                        starter.node == variant
                            && !reader.text(decoder, variant, starter.field).is_empty()
                    });
                let starts_by_mark = is_marked && boundaries.has_seen_first_boundary;
                boundaries.has_seen_first_boundary |= is_marked;
                let Some(splitting) = &mut boundaries.splitting else { return starts_by_mark };
                if starts_by_mark {
                    splitting.lines = 0;
                }
                let starts_by_count = splitting.starts_record(&decoder.shape.line_text(line));
                boundaries.has_seen_first_boundary |= starts_by_count;
                starts_by_mark || starts_by_count
            }
        }
    }
}

impl LayoutBoundaries {
    fn new(layout: &Layout, format: Format, rules: &ReadRules) -> Self {
        let splitting = TokenSplitting::new(rules);
        let mut starters: Vec<_> = layout.nodes.iter().map(|node| node.new_record).collect();
        let roots: Vec<_> = (0..layout.nodes.len())
            .filter(|&node| layout.nodes[node].depth == 0 && layout.base(node) == node)
            .collect();
        // A table with only one kind of row at its top stays one record, unless it has marks.
        let is_plain_table = roots.len() <= 1 && matches!(format, Format::Csv | Format::Database);
        if !is_plain_table && !rules.settings.records.same_matchcodes && splitting.is_none() {
            // The records of a copybook are alternatives, and none stands under another.
            let count = if layout.nodes[0].is_from_copybook() { roots.len() } else { 1 };
            for &root in roots.iter().take(count) {
                starters[root] = true;
            }
        }
        let starting_fields = find_fields(layout, |_, field| field.new_record);
        Self { starters, starting_fields, splitting, has_seen_first_boundary: false }
    }
}

/// `is_wanted` gets each field with the index of its node.
fn find_fields(layout: &Layout, is_wanted: impl Fn(usize, &LayoutField) -> bool) -> Vec<NodeField> {
    let mut found = Vec::new();
    for (node, LayoutNode { fields, .. }) in layout.nodes.iter().enumerate() {
        for (field, definition) in fields.iter().enumerate() {
            if is_wanted(node, definition) {
                found.push(NodeField { node, field });
            }
        }
    }
    found
}
