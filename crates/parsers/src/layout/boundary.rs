//! The rules that say which line of a layout starts a record.

use recordmill_core::{Format, FramerState, JsonBuffer, JsonLiteral, did_you_mean, same_name};
use recordmill_settings::InvalidSettings;
use regex::bytes::Regex;

use crate::ReadRules;
use recordmill_definitions::layout::Layout;
use recordmill_definitions::layout::{LayoutDecoder, LineReader, bwa_id};

/// Token splitting: a boundary once a record has enough lines.
pub struct TokenSplitting {
    every: u64,
    until: Option<Regex>,
    pub lines: u64,
}

impl TokenSplitting {
    pub fn new(rules: &ReadRules) -> Option<Self> {
        let every = rules.settings.records.chunk_size()?;
        Some(Self { every, until: rules.until.clone(), lines: 0 })
    }

    /// Counts the line, in the record that it starts or goes on with.
    pub fn starts_record(&mut self, line: &[u8]) -> bool {
        let starts = self.lines >= self.every
            && self.until.as_ref().is_none_or(|until| until.is_match(line));
        self.lines = if starts { 1 } else { self.lines + 1 };
        starts
    }
}

pub struct Watched {
    node: usize,
    /// The field's name, since its place differs among the node's variants.
    name: String,
    wanted: Option<String>,
    previous: Option<JsonBuffer>,
}

pub enum Rule {
    /// All the watched fields of the line's node change.
    ValueChange(Vec<Watched>),
    /// Any watched field of the line's node changes.
    GroupBy(Vec<Watched>),
    Single,
    /// Each occurrence of these siblings, with their ancestors as the envelope.
    Each(Vec<usize>),
    /// A run of lines whose IDs begin alike.
    MessageType(Vec<u8>),
    EachRow,
    Entering {
        /// By node: whether entering it starts a record.
        starters: Vec<bool>,
        splitting: Option<TokenSplitting>,
        /// Lines before the first boundary belong to the first record.
        passed_first: bool,
    },
}

impl Rule {
    pub fn new(
        layout: &Layout,
        format: Format,
        rules: &ReadRules,
    ) -> Result<Self, InvalidSettings> {
        let records = &rules.settings.records;
        if rules.gathers() {
            return Ok(Self::MessageType(Vec::new()));
        }
        if let Some(flag) = records.watching_flag() {
            let watch = |(name, wanted): (&str, Option<&str>)| {
                let (node, field) = find_field(layout, name, flag)?;
                let name = layout.nodes[node].fields[field].name.clone();
                Ok(Watched {
                    node: layout.base(node),
                    name,
                    wanted: wanted.map(Into::into),
                    previous: None,
                })
            };
            let watched = records.watched().map(watch).collect::<Result<_, InvalidSettings>>()?;
            if records.group_by.is_empty() {
                return Ok(Self::ValueChange(watched));
            }
            return Ok(Self::GroupBy(watched));
        }
        if records.force_single {
            return Ok(Self::Single);
        }
        if let Some(each) = &records.each {
            let named = |same: fn(&str, &str) -> bool| -> Vec<_> {
                let fits = |node: &recordmill_definitions::layout::LayoutNode| {
                    node.variant_of.is_none() && (same(&node.name, each) || same(&node.tag, each))
                };
                (0..layout.nodes.len()).filter(|&node| fits(&layout.nodes[node])).collect()
            };
            let nodes = Some(named(|a, b| a == b)).filter(|exact| !exact.is_empty());
            let nodes = nodes.unwrap_or_else(|| named(same_name));
            let parent = |&node: &usize| layout.nodes[node].parent;
            return match nodes.first().map(parent) {
                Some(first) if nodes.iter().all(|node| parent(node) == first) => {
                    Ok(Self::Each(nodes))
                }
                Some(_) => {
                    let names: Vec<_> =
                        nodes.iter().map(|&node| layout.nodes[node].name.as_str()).collect();
                    Err(format!(
                        "--each: `{each}` stands under several parents; name one of {}",
                        names.join(", ")
                    )
                    .into())
                }
                None if each.eq_ignore_ascii_case("row") => Ok(Self::EachRow),
                None => {
                    let nearest = did_you_mean(
                        each,
                        layout
                            .nodes
                            .iter()
                            .filter(|node| node.variant_of.is_none())
                            .map(|node| node.name.as_str()),
                    );
                    Err(format!("--each: the layout has no node `{each}`{nearest}").into())
                }
            };
        }
        if format == Format::Bwa {
            return Ok(Self::MessageType(Vec::new()));
        }
        let splitting = TokenSplitting::new(rules);
        let mut starters: Vec<_> = layout.nodes.iter().map(|node| node.new_record).collect();
        let tops: Vec<_> = (0..starters.len())
            .filter(|&node| layout.nodes[node].depth == 0 && layout.base(node) == node)
            .collect();
        let enough = tops.len() > 1 || !matches!(format, Format::Csv | Format::Database);
        // The records of a copybook are alternatives, and none stands under another.
        let first = tops.iter().take(if layout.nodes[0].items.is_some() { tops.len() } else { 1 });
        first.for_each(|&top| {
            starters[top] |= enough && !records.same_matchcodes && splitting.is_none()
        });
        Ok(Self::Entering { starters, splitting, passed_first: false })
    }

    pub fn save(&self) -> Option<FramerState> {
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => {
                FramerState::of(watched.iter().map(|one| &one.previous).collect::<Vec<_>>())
            }
            Self::MessageType(kind) => FramerState::of(kind),
            Self::Entering { splitting, passed_first, .. } => FramerState::of((
                splitting.as_ref().map_or(0, |splitting| splitting.lines),
                passed_first,
            )),
            _ => FramerState::of(()),
        }
    }

    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => watched
                .iter_mut()
                .zip(saved.load::<Vec<_>>()?)
                .for_each(|(one, previous)| one.previous = previous),
            Self::MessageType(kind) => *kind = saved.load()?,
            Self::Entering { splitting, passed_first, .. } => {
                let lines;
                (lines, *passed_first) = saved.load()?;
                splitting.iter_mut().for_each(|splitting| splitting.lines = lines);
            }
            _ => {}
        }
        Some(())
    }

    /// The fields that the rule reads, as node and field.
    pub fn fields(&self, layout: &Layout) -> Vec<(usize, usize)> {
        let all = layout
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(index, node)| (0..node.fields.len()).map(move |field| (index, field)));
        match self {
            Self::ValueChange(watched) | Self::GroupBy(watched) => {
                let is_watched = |&(node, field): &(usize, usize)| {
                    let name = &layout.nodes[node].fields[field].name;
                    watched.iter().any(|one| one.node == layout.base(node) && one.name == *name)
                };
                all.filter(is_watched).collect()
            }
            Self::Entering { .. } => {
                all.filter(|&(node, field)| layout.nodes[node].fields[field].new_record).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether no line could ever join a record that is open.
    pub fn records_are_lines(&self, layout: &Layout) -> bool {
        match self {
            Self::EachRow => true,
            Self::Each(nodes) => {
                nodes.iter().all(|&node| layout.children(Some(node)).next().is_none())
            }
            Self::Entering { starters, .. } => layout
                .nodes
                .iter()
                .zip(starters)
                .all(|(node, starts)| *starts || !node.active || node.variant_of.is_some()),
            _ => false,
        }
    }

    /// `triggers` are the fields of [`Rule::fields`].
    #[inline]
    pub fn starts_record(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        variant: usize,
        line: &[u8],
        triggers: &[(usize, usize)],
    ) -> bool {
        let node = decoder.layout.base(variant);
        match self {
            Self::Single => false,
            Self::EachRow => true,
            Self::Each(each) => each.contains(&node),
            Self::MessageType(kind) => match bwa_id(line).get(..2).filter(|own| own != kind) {
                Some(own) => {
                    own.clone_into(kind);
                    true
                }
                None => false,
            },
            Self::ValueChange(watched) => {
                let of_node = watched.iter_mut().filter(|one| one.node == node);
                of_node
                    .map(|one| one.changes(decoder, reader, variant))
                    .reduce(|all, one| all & one)
                    == Some(true)
            }
            Self::GroupBy(watched) => {
                let mut starts = false;
                for one in watched.iter_mut().filter(|one| one.node == node) {
                    starts |= one.changes(decoder, reader, variant);
                }
                if starts {
                    // The first row of a later node belongs to this record, whatever its values.
                    for one in watched.iter_mut().filter(|one| one.node > node) {
                        one.previous = None;
                    }
                }
                starts
            }
            Self::Entering { starters, splitting, passed_first } => {
                let mut filled = |&(of, field): &(usize, usize)| {
                    of == variant && !reader.text(decoder, variant, field).is_empty()
                };
                let entered = (starters[node] || triggers.iter().any(&mut filled))
                    && std::mem::replace(passed_first, true);
                let Some(splitting) = splitting else { return entered };
                if entered {
                    splitting.lines = 0;
                }
                let split = splitting.starts_record(line);
                *passed_first |= split;
                entered || split
            }
        }
    }
}

impl Watched {
    /// Compares values, not spellings, so that `007` and `7` are the same integer.
    fn changes(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        variant: usize,
    ) -> bool {
        let fields = &decoder.layout.nodes[variant].fields;
        let mut text = &b""[..];
        let mut value = JsonBuffer::default();
        if let Some(field) = fields.iter().position(|field| field.name == self.name) {
            let mark = reader.mark(decoder, variant, field);
            text = reader.text(decoder, variant, field);
            if !text.is_empty() {
                fields[field].write(&JsonLiteral::new(b""), text, mark, &mut value);
            }
        }
        let wanted = self
            .wanted
            .as_ref()
            .is_none_or(|wanted| [text, value.as_bytes()].contains(&wanted.trim().as_bytes()));
        let changed = self.previous.as_ref().is_some_and(|previous| *previous != value);
        self.previous = Some(value);
        changed && wanted
    }
}

fn find_field(layout: &Layout, name: &str, flag: &str) -> Result<(usize, usize), InvalidSettings> {
    // A variant's fields go by the name of its node.
    let mut all: Vec<((usize, usize), &str, String)> = Vec::new();
    for (index, node) in layout.nodes.iter().enumerate() {
        for (at, field) in node.fields.iter().enumerate() {
            let full = format!("{}.{}", layout.nodes[layout.base(index)].name, field.name);
            if node.variant_of.is_none() && node.variants.is_empty()
                || all.iter().all(|known| known.2 != full)
            {
                all.push(((index, at), &field.name, full));
            }
        }
    }
    let named = |same: fn(&str, &str) -> bool| -> Vec<_> {
        all.iter().filter(|(_, short, full)| same(short, name) || same(full, name)).collect()
    };
    let exact = named(|a, b| a == b);
    match (if exact.is_empty() { named(same_name) } else { exact }).as_slice() {
        [(found, ..)] => Ok(*found),
        [] => {
            let nearest =
                did_you_mean(name, all.iter().flat_map(|(_, short, full)| [short, full.as_str()]));
            Err(format!("{flag}: the layout has no field `{name}`{nearest}").into())
        }
        [(.., one), (.., other), ..] => {
            Err(format!("{flag}: `{name}` is in several nodes; write `{one}` or `{other}`").into())
        }
    }
}
