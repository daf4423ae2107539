//! Finds the nodes and fields that a profile names.

use recordmill_core::did_you_mean;
use recordmill_settings::{InvalidSettings, Node};
use toml::Spanned;

use super::error::LayoutError;
use crate::layout::model::Layout;

/// The node that `parent` or `variant_of` names. It must not be a variant itself.
pub(super) fn base_node_named(
    name: &Spanned<String>,
    nodes: &[Node],
) -> Result<usize, InvalidSettings> {
    let error = match nodes.iter().position(|node| node.name == *name) {
        Some(index) if nodes[index].variant_of.is_none() => return Ok(index),
        Some(_) => LayoutError::NamesVariant(name.get_ref().clone()),
        None => unknown_node(name.get_ref(), nodes.iter().map(|node| node.name.get_ref().as_str())),
    };
    Err(error.at_name(name))
}

/// The nodes of this name or tag, with their variants. `*` names all nodes.
pub(super) fn nodes_named(layout: &Layout, name: &str) -> Result<Vec<usize>, LayoutError> {
    let is_named = |&index: &usize| {
        let node = &layout.nodes[index];
        let base = &layout.nodes[layout.base(index)];
        name == "*" || name == node.name || name == node.tag || name == base.name
    };
    let found: Vec<_> = (0..layout.nodes.len()).filter(is_named).collect();
    if found.is_empty() {
        return Err(unknown_node(name, layout.nodes.iter().map(|node| node.name.as_str())));
    }
    Ok(found)
}

pub(super) fn field_named(layout: &Layout, node: usize, name: &str) -> Result<usize, LayoutError> {
    let node = &layout.nodes[node];
    let names = || node.fields.iter().map(|field| field.name.as_str());
    names().position(|known| known == name).ok_or_else(|| LayoutError::UnknownField {
        node: node.name.clone(),
        name: name.into(),
        hint: did_you_mean(name, names()),
    })
}

fn unknown_node<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> LayoutError {
    LayoutError::UnknownNode { name: name.into(), hint: did_you_mean(name, known) }
}
