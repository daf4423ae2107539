//! A COBOL copybook as a layout. Each 01 level is a node.

mod edited;
mod entry;
mod evidence;
mod keys;
mod picture;
mod program;
mod record;

use recordmill_core::decimal::DecimalMark;
use recordmill_core::{JsonLiteral, did_you_mean};
use recordmill_settings::{Input, Usage};

use edited::Editing;
use entry::Entry;
use program::Program;
pub use record::Record;
use record::{Body, Item, Repeat};

use super::field::{LayoutField, ValueType};
use super::{Layout, LayoutNode, Matcher};

const LONGEST_RECORD: usize = 16 << 20;

pub struct Copybook {
    entries: Vec<Entry>,
    has_decimal_comma: bool,
}

impl Copybook {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut program = Program::default();
        let entries = entry::parse(text, &mut program)?;
        if program.has_currency_text {
            return Err("CURRENCY SIGN with PICTURE SYMBOL cannot be read; give the records alone, with PIC X for such amounts".into());
        }
        Ok(Self { entries, has_decimal_comma: program.has_decimal_comma })
    }

    pub fn layout(&self, input: &Input) -> Result<Layout, String> {
        let when: Vec<_> =
            input.when.iter().map(|(name, rules)| (key_of(name), &rules[..])).collect();
        let names = || self.entries.iter().map(|entry| entry.name.as_str());
        if let Some((name, _)) = when.iter().find(|(name, _)| names().all(|known| known != name)) {
            return Err(format!(
                "input.when: nothing is named `{name}`{}",
                did_you_mean(name, names())
            ));
        }
        let mark = edited::decimal_mark(&self.entries, self.has_decimal_comma, input.decimal_mark)?;
        let mut nodes = Vec::new();
        for entries in self.entries.chunk_by(|_, entry| entry.level > 1) {
            let mut builder = Builder {
                input,
                mark,
                when: &when,
                fields: Vec::new(),
                groups: Vec::new(),
                open_groups: Vec::new(),
                is_fixed: true,
                weight: 0,
            };
            nodes.push(builder.node(entries)?);
        }
        if let Some(open) = nodes.iter().rev().skip(1).find(|node| node.matchers.is_empty()) {
            return Err(format!(
                "it has several records; tell them apart in the profile, as in input.when.{} = \"FIELD=VALUE\"",
                open.name
            ));
        }
        Ok(Layout::of(nodes))
    }
}

/// COBOL knows no case, and a hyphen would be a minus in a mapping.
fn key_of(name: &str) -> String {
    name.trim().to_uppercase().replace('-', "_")
}

/// The first elementary item of an entry, with the clauses that it inherits.
fn first_field(entry: &Entry, below: &[Entry]) -> Entry {
    let mut first = entry.clone();
    for next in below {
        if next.level <= first.level {
            break;
        }
        first = next.inheriting(Some(&first));
    }
    first
}

struct Builder<'a> {
    input: &'a Input,
    mark: DecimalMark,
    when: &'a [(String, &'a [String])],
    /// All so far, each with whether it stands once and at a fixed place.
    fields: Vec<(LayoutField, bool)>,
    /// For each of `fields`, the names of the groups that it is in.
    groups: Vec<Vec<String>>,
    open_groups: Vec<String>,
    is_fixed: bool,
    weight: usize,
}

impl Builder<'_> {
    fn node(&mut self, entries: &[Entry]) -> Result<LayoutNode, String> {
        let top = &entries[0];
        let name = if top.level == 1 { top.name.as_str() } else { "RECORD" };
        let is_group = top.level == 1 && entries.len() > 1 && top.occurs.is_none();
        self.open_groups.push(name.into());
        let (mut items, size) =
            self.items(&entries[usize::from(is_group)..], is_group.then_some(top), 0, 1)?;
        keys::assign(&mut items);
        let mut matchers = Vec::new();
        for (slot, value) in self.conditions(name)? {
            let field = &self.fields[slot].0;
            let width = field.width.unwrap_or(0);
            let code = match field.value_type {
                _ if field.is_national => {
                    return Err(format!(
                        "input.when: `{}` is national, and cannot choose a record",
                        field.name
                    ));
                }
                ValueType::Text => format!("{value:width$}"),
                _ if field.usage == Usage::Display => format!("{value:0>width$}"),
                _ => {
                    return Err(format!(
                        "input.when: `{}` is no text, and cannot choose a record",
                        field.name
                    ));
                }
            };
            matchers.push(Matcher::equals(field.start, code));
        }
        let has_floats = self.fields.iter().any(|(field, _)| field.usage == Usage::Float);
        let record = Record {
            items,
            size,
            slots: self.fields.len(),
            weight: self.weight,
            has_floats,
            doubts_occurs: self.input.occurs.is_none(),
        };
        let fields =
            self.fields.drain(..).filter_map(|(field, is_fixed)| is_fixed.then_some(field));
        Ok(LayoutNode {
            matchers,
            fields: fields.collect(),
            items: Some(record),
            ..LayoutNode::named(name, name)
        })
    }

    /// The items of one group, which stands `times` times in a record, and their size.
    fn items(
        &mut self,
        mut entries: &[Entry],
        parent: Option<&Entry>,
        start: usize,
        times: usize,
    ) -> Result<(Vec<Item>, usize), String> {
        let (mut items, mut offset, mut end) = (Vec::<Item>::new(), 0, 0);
        while let Some((entry, rest)) = entries.split_first() {
            let below;
            (below, entries) =
                rest.split_at(rest.iter().take_while(|next| next.level > entry.level).count());
            let entry = entry.inheriting(parent);
            let redefines = entry.redefines && entry.level > 1;
            match items.last_mut() {
                Some(before) if redefines => before.is_shared = true,
                None if redefines => return Err(entry.flaw("redefines nothing")),
                _ => offset = end,
            }
            // Slack bytes stand before a group whose first field needs them, not inside it.
            let boundary = picture::alignment(&first_field(&entry, below));
            let slack = (start + offset).next_multiple_of(boundary) - (start + offset);
            if slack > 0 && redefines {
                return Err(
                    entry.flaw("is SYNCHRONIZED, but redefines bytes that are not aligned for it")
                );
            }
            if slack > 0 {
                items.push(Item::slack(slack));
                offset += slack;
            }
            let item = self.item(&entry, below, start + offset, times)?;
            end = end.max(offset + item.size * item.repeat.as_ref().map_or(1, |repeat| repeat.max));
            if start + end > LONGEST_RECORD {
                return Err(entry.flaw("makes the record longer than 16 MiB"));
            }
            items.push(Item { redefines, is_shared: redefines, ..item });
        }
        Ok((items, end))
    }

    fn item(
        &mut self,
        entry: &Entry,
        below: &[Entry],
        start: usize,
        times: usize,
    ) -> Result<Item, String> {
        let counter = entry
            .depending
            .split_first()
            .map(|(name, groups)| self.slot(name, groups))
            .transpose()?;
        let repeat = entry.occurs.map(|max| Repeat { max, counter });
        let times = times.saturating_mul(entry.occurs.unwrap_or(1));
        if times > LONGEST_RECORD {
            return Err(entry.flaw("makes the record longer than 16 MiB"));
        }
        self.weight += times * (entry.name.len() + 4);
        let alignment;
        let when = if entry.level > 1 { self.conditions(&entry.name)? } else { Vec::new() };
        let (size, body) = if below.is_empty() {
            let editing = Editing::new(entry, self.mark);
            alignment = picture::alignment(entry);
            let field = LayoutField {
                name: entry.name.clone(),
                start,
                floats: self.input.floats.unwrap_or_default(),
                ..picture::field(entry, editing).map_err(|why| entry.flaw(&why))?
            };
            self.fields.push((field.clone(), self.is_fixed && times == 1));
            self.groups.push(self.open_groups.clone());
            let digits = picture::digits(entry);
            (
                field.width.unwrap_or(0),
                Body::Field {
                    field: Box::new(field),
                    slot: self.fields.len() - 1,
                    digits,
                    editing,
                },
            )
        } else {
            self.open_groups.push(entry.name.clone());
            let (mut items, mut size) = self.items(below, Some(entry), start, times)?;
            self.open_groups.pop();
            alignment = items.iter().map(|item| item.alignment).max().unwrap_or(1);
            // Slack bytes end each occurrence, so that the next is aligned like the first.
            if repeat.is_some() && size % alignment > 0 {
                items.push(Item::slack(alignment - size % alignment));
                size = size.next_multiple_of(alignment);
            }
            (size, Body::Group(items))
        };
        self.is_fixed &= counter.is_none();
        Ok(Item {
            name: entry.name.clone(),
            key: JsonLiteral::default(),
            size,
            alignment,
            repeat,
            when,
            body,
            redefines: false,
            is_shared: false,
        })
    }

    /// What `input.when` says of `name`: the fields, each with a value that it may have.
    fn conditions(&self, name: &str) -> Result<Vec<(usize, String)>, String> {
        let condition = |rule: &String| {
            let (field, value) =
                rule.split_once('=').ok_or("input.when: write it as FIELD=VALUE")?;
            Ok((self.slot(&key_of(field), &[])?, value.trim().to_owned()))
        };
        let own = self.when.iter().filter(|(own, _)| own == name);
        own.flat_map(|(_, rules)| rules.iter().map(condition)).collect()
    }

    /// The latest field of that name that is in all of `groups`.
    fn slot(&self, name: &str, groups: &[String]) -> Result<usize, String> {
        let names = || self.fields.iter().map(|(field, _)| field.name.as_str());
        let is_meant = |(known, own): (&str, &Vec<String>)| {
            known == name && groups.iter().all(|group| own.contains(group))
        };
        names().zip(&self.groups).rposition(is_meant).ok_or_else(|| {
            format!(
                "no field `{name}` stands before what depends on it{}",
                did_you_mean(name, names())
            )
        })
    }
}
