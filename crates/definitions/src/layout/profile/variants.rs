//! Builds variants: what each takes over from its node, and the tests for its `when`.

use recordmill_settings::{Condition, InvalidSettings, Node};
use regex::bytes::Regex;

use super::error::LayoutError;
use super::names::{base_node_named, field_named, nodes_named};
use crate::layout::field::FieldCondition;
use crate::layout::model::{Layout, VariantTest};

/// Copies the nodes, and fills in what each variant takes over from its node.
pub(super) fn with_inherited_keys(written: &[Node]) -> Result<Vec<Node>, InvalidSettings> {
    let mut nodes = written.to_vec();
    for node in &mut nodes {
        if let Some(name) = &node.variant_of {
            let base = &written[base_node_named(name, written)?];
            inherit(node, base).map_err(|error| error.in_node(node))?;
        } else if node.when.is_some() || !node.replaces.is_empty() {
            return Err(LayoutError::NotAVariant.in_node(node));
        }
    }
    Ok(nodes)
}

fn inherit(variant: &mut Node, base: &Node) -> Result<(), LayoutError> {
    let base_name = base.name.get_ref();
    let has_own_place = variant.parent.is_some()
        || variant.tag.is_some()
        || variant.min.is_some()
        || variant.max.is_some()
        || variant.fill_to.is_some()
        || variant.new_record;
    if has_own_place {
        return Err(LayoutError::VariantOverridesPlace { base: base_name.clone() });
    }
    if variant.matches.is_empty() && variant.when.is_none() {
        return Err(LayoutError::UnconditionalVariant);
    }
    variant.parent.clone_from(&base.parent);
    variant.tag = Some(base.tag.as_ref().unwrap_or(base_name).clone());
    variant.fill_to = base.fill_to;
    if variant.replaces.is_empty() {
        return Ok(());
    }

    let names: Vec<_> = base.fields.iter().map(|field| field.get_ref().name.clone()).collect();
    let count = variant.replaces.len();
    let Some(start) = names.windows(count).position(|run| *run == variant.replaces[..]) else {
        return Err(LayoutError::BadReplaces { base: base_name.clone() });
    };
    let mut fields = base.fields.clone();
    fields.splice(start..start + count, variant.fields.drain(..));
    variant.fields = fields;
    Ok(())
}

/// Gives each variant's `when` to the nodes whose lines decide it.
pub(super) fn add_tests(layout: &mut Layout, written: &[Node]) -> Result<(), InvalidSettings> {
    for (variant, node) in written.iter().enumerate() {
        if let Some(when) = &node.when {
            add_test(layout, variant, when).map_err(|error| error.in_node(node))?;
        }
    }
    Ok(())
}

fn add_test(layout: &mut Layout, variant: usize, when: &Condition) -> Result<(), LayoutError> {
    let (node_name, field_name) =
        when.field.rsplit_once('.').ok_or(LayoutError::WhenWithoutNode)?;
    let regex = Regex::new(&when.regex)?;
    let tested = nodes_named(layout, node_name)?;
    for &node in &tested {
        let field = field_named(layout, node, field_name)?;
        let condition = Some(FieldCondition { field, regex: regex.clone() });
        layout.nodes[node].variant_tests.push(VariantTest { variant, condition });
    }
    // A line above the tested ones begins a new group, in which the test has not been met yet.
    for node in 0..layout.nodes.len() {
        let base = layout.base(node);
        let is_above = tested.iter().any(|&below| layout.lineage(below).any(|above| above == base));
        if is_above && !tested.contains(&node) {
            layout.nodes[node].variant_tests.push(VariantTest { variant, condition: None });
        }
    }
    Ok(())
}
