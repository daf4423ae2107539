//! Builds a [`Layout`] from the `[[node]]` tables of a profile, and checks them.
//!
//! Here `written` means a node or field as the profile has it. Nodes and fields keep their indices.

mod error;
mod fields;
mod gaps;
mod names;
mod totals;
mod variants;

use std::iter;

use recordmill_settings::{Input, InvalidSettings, Match, Node, Settings};
use regex::bytes::Regex;

use super::matcher::{Matcher, TextPattern, TextTest};
use super::model::{Layout, LayoutNode};
use super::terminator::RowTerminator;
use error::LayoutError;
use names::base_node_named;

impl Layout {
    pub fn new(settings: &Settings) -> Result<Self, InvalidSettings> {
        let mut written = variants::with_inherited_keys(&settings.nodes)?;
        for node in &mut written {
            gaps::fill(&mut node.fields, &settings.input)?;
        }
        let mut nodes = Vec::new();
        for index in 0..written.len() {
            nodes.push(build_node(&written, index, &settings.input)?);
        }
        check_parents(&nodes, &written)?;

        let mut layout = Self::from_nodes(nodes);
        layout.totals = totals::build_all(&layout, &written)?;
        layout.terminated = build_terminator(&settings.input).map_err(|error| error.to_string())?;
        totals::require_trailers(&mut layout, &written);
        variants::add_tests(&mut layout, &written)?;
        for node in 0..layout.nodes.len() {
            layout.nodes[node].total_roles = totals::roles_of(&layout, node);
        }
        Ok(layout)
    }
}

fn build_node(all: &[Node], index: usize, input: &Input) -> Result<LayoutNode, InvalidSettings> {
    let written = &all[index];
    let name = written.name.get_ref();
    if all[..index].iter().any(|earlier| earlier.name == written.name) {
        return Err(LayoutError::DuplicateNode(name.clone()).at_name(&written.name));
    }
    let min = written.min.unwrap_or(0);
    if written.max.is_some_and(|max| max < min) {
        return Err(LayoutError::MaxBelowMin.in_node(written));
    }
    let fields = fields::build_all(&written.fields, input)?;
    let find_node = |name| base_node_named(name, all);
    let parent = written.parent.as_ref().map(find_node).transpose()?;
    let variant_of = written.variant_of.as_ref().map(find_node).transpose()?;
    let matchers: Result<_, _> = written.matches.iter().map(build_matcher).collect();
    Ok(LayoutNode {
        parent,
        variant_of,
        has_when: written.when.is_some(),
        announcing: (0..fields.len()).filter(|&field| fields[field].announces.is_some()).collect(),
        repeating: fields.iter().position(|field| field.repeat.is_some()),
        active: written.active.unwrap_or(true),
        new_record: written.new_record,
        matchers: matchers.map_err(|error| error.in_node(written))?,
        fields,
        min,
        max: written.max,
        fill_to: written.fill_to.map(|lines| lines.get().into()),
        ..LayoutNode::named(name, written.tag.as_ref().unwrap_or(name))
    })
}

/// A chain of parents that is longer than the list of nodes must be a circle.
fn check_parents(nodes: &[LayoutNode], written: &[Node]) -> Result<(), InvalidSettings> {
    for (index, node) in written.iter().enumerate() {
        let mut lineage = iter::successors(Some(index), |&node| nodes[node].parent);
        if lineage.nth(nodes.len()).is_some() {
            let error = LayoutError::CircularParents(node.name.get_ref().clone());
            return Err(error.at_name(&node.name));
        }
    }
    Ok(())
}

fn build_matcher(written: &Match) -> Result<Matcher, LayoutError> {
    let regex = written.regex.as_deref().map(Regex::new).transpose()?;
    let required = [
        written.equals.clone().map(TextPattern::Equals),
        written.starts.clone().map(TextPattern::Starts),
        written.ends.clone().map(TextPattern::Ends),
        written.contains.clone().map(TextPattern::Contains),
    ];
    let forbidden = [
        written.not_equals.clone().map(TextPattern::Equals),
        written.not_starts.clone().map(TextPattern::Starts),
    ];
    let mut tests = Vec::new();
    for pattern in required.into_iter().flatten() {
        tests.push(TextTest { pattern, is_negated: false });
    }
    for pattern in forbidden.into_iter().flatten() {
        tests.push(TextTest { pattern, is_negated: true });
    }
    // The slowest test comes last.
    if let Some(regex) = regex {
        tests.push(TextTest { pattern: TextPattern::Regex(regex), is_negated: false });
    }
    if tests.is_empty() {
        return Err(LayoutError::EmptyMatch);
    }
    let and = written.and.as_deref().map(build_matcher).transpose()?.map(Box::new);
    let at = written.at.map_or(0, |at| at.get() as usize - 1);
    Ok(Matcher { at, tests, and })
}

/// Returns `None` if neither `input.row_end` nor `input.continuation` is set.
fn build_terminator(input: &Input) -> Result<Option<RowTerminator>, LayoutError> {
    if input.row_end.is_none() && input.continuation.is_none() {
        return Ok(None);
    }
    let has_quote = input.quote.is_none_or(|quote| quote.0.is_some());
    let terminator = match input.terminator.and_then(|terminator| terminator.0) {
        Some(terminator) if terminator.is_ascii() && !has_quote => terminator as u8,
        _ => return Err(LayoutError::MissingTerminator),
    };
    let row_end = input.row_end.as_deref().map(Regex::new).transpose();
    Ok(Some(RowTerminator {
        terminator,
        row_end: row_end.map_err(LayoutError::RowEnd)?,
        continuation: input.continuation.clone(),
    }))
}
