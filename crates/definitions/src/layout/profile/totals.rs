//! Builds a layout's totals, and works out what each node's lines do to them.

use recordmill_settings::{Field, InvalidSettings, Node};
use regex::bytes::Regex;

use super::error::LayoutError;
use super::names::{field_named, nodes_named};
use crate::layout::field::FieldCondition;
use crate::layout::model::Layout;
use crate::layout::total::{Formula, Total, TotalFeed, TotalRoles, TotalSource};

pub(super) fn build_all(layout: &Layout, written: &[Node]) -> Result<Vec<Total>, InvalidSettings> {
    let mut totals = Vec::new();
    for (node, written_node) in written.iter().enumerate() {
        for (field, written_field) in written_node.fields.iter().enumerate() {
            let total = build(layout, node, field, written_field.get_ref());
            totals.extend(total.map_err(|error| error.in_field(written_field))?);
        }
    }
    Ok(totals)
}

/// A formula, with its sources as the profile names them.
struct WrittenTotal {
    formula: Formula,
    sources: Vec<String>,
}

/// The total that a field states, if it states one.
fn written_total(node_name: &str, field: &Field) -> Result<Option<WrittenTotal>, LayoutError> {
    let mut stated = Vec::new();
    let mut add = |formula, sources: Vec<String>| {
        if !sources.is_empty() {
            stated.push(WrittenTotal { formula, sources });
        }
    };
    add(Formula::Count(field.per.map_or(1, |per| per.get().into())), field.count.to_vec());
    add(Formula::Sum, field.sum.to_vec());
    add(Formula::Hash, field.hash.to_vec());
    if let Some(source) = &field.same_as {
        add(Formula::SameAs, vec![source.clone()]);
    }
    if let Some(check) = &field.check_digit {
        add(Formula::CheckDigit(check.weights.clone()), vec![format!("{node_name}.{}", check.of)]);
    }
    match stated.len() {
        0 if field.per.is_some() || field.condition.is_some() => Err(LayoutError::MissingTotal),
        0 | 1 => Ok(stated.pop()),
        _ => Err(LayoutError::SeveralTotals),
    }
}

fn build(
    layout: &Layout,
    node: usize,
    field: usize,
    written: &Field,
) -> Result<Option<Total>, LayoutError> {
    let Some(total) = written_total(&layout.nodes[node].name, written)? else { return Ok(None) };
    let mut sources = Vec::new();
    for name in &total.sources {
        // A count names only nodes.
        let (node_name, field_name) = if matches!(total.formula, Formula::Count(_)) {
            (name.as_str(), None)
        } else {
            let (node, field) = name.rsplit_once('.').ok_or(LayoutError::SourceWithoutNode)?;
            (node, Some(field))
        };
        // A check digit is of its own line, and not of the lines of that node's variants.
        let source_nodes = if matches!(total.formula, Formula::CheckDigit(_)) {
            vec![node]
        } else {
            nodes_named(layout, node_name)?
        };
        for source_node in source_nodes {
            sources.push(build_source(layout, source_node, field_name, written)?);
        }
    }
    let counts_all = written.count.iter().any(|name| name == "*");
    Ok(Some(Total { node, field, formula: total.formula, sources, counts_all }))
}

fn build_source(
    layout: &Layout,
    node: usize,
    field_name: Option<&str>,
    total_field: &Field,
) -> Result<TotalSource, LayoutError> {
    let field = match field_name {
        Some(name) => field_named(layout, node, name)?,
        None => 0,
    };
    let condition = match &total_field.condition {
        Some(written) => Some(FieldCondition {
            regex: Regex::new(&written.regex)?,
            field: field_named(layout, node, &written.field)?,
        }),
        None => None,
    };
    Ok(TotalSource { node, field, condition })
}

/// Makes each trailer with a count or sum required, unless a bound is written for its tag.
pub(super) fn require_trailers(layout: &mut Layout, written: &[Node]) {
    let has_bound = |&node: &usize| written[node].min.is_some() || written[node].max == Some(0);
    for node in 0..layout.nodes.len() {
        let same_tag = layout.siblings_of_same_tag(node);
        let has_totals = same_tag.iter().any(|&sibling| layout.has_totals(sibling));
        // The first node of a tag stands for them all.
        if same_tag.first() == Some(&node) && has_totals && !same_tag.iter().any(has_bound) {
            layout.nodes[node].alternatives = same_tag;
        }
    }
}

pub(super) fn roles_of(layout: &Layout, node: usize) -> TotalRoles {
    let definition = &layout.nodes[node];
    let base = layout.base(node);
    let mut roles = TotalRoles::default();
    for (index, total) in layout.totals.iter().enumerate() {
        let trailer = &layout.nodes[total.node];
        if trailer.parent == Some(base) {
            roles.opens.push(index);
        }
        // A count or sum covers only the lines under its trailer's parent.
        let is_under = |parent| layout.lineage(base).any(|above| above == parent);
        if !total.is_aggregate() || trailer.parent.is_none_or(is_under) {
            for (source, TotalSource { node: source_node, .. }) in total.sources.iter().enumerate()
            {
                if *source_node == node {
                    roles.feeds.push(TotalFeed { total: index, source });
                }
            }
        }
        if total.node == node {
            roles.holds.push(index);
        }
        let are_both_roots = trailer.parent.is_none() && definition.parent.is_none();
        if are_both_roots && trailer.tag == definition.tag && layout.has_totals(base) {
            roles.ends.push(index);
        }
    }
    roles.awaits = layout.children(None).filter(|&root| must_follow(layout, root, base)).collect();
    if definition.parent.is_some() && !layout.is_trailer(base) {
        let later_siblings = layout.children(definition.parent).filter(|&sibling| sibling > base);
        let is_awaited =
            |&sibling: &usize| is_required(layout, sibling) && covers(layout, sibling, base);
        roles.awaits.extend(later_siblings.filter(is_awaited));
    }
    roles
}

fn is_required(layout: &Layout, trailer: usize) -> bool {
    let definition = &layout.nodes[trailer];
    !definition.alternatives.is_empty() || definition.min > 0 && layout.has_totals(trailer)
}

/// Whether a count or sum in `trailer` takes in the lines of `node`, or any under them.
fn covers(layout: &Layout, trailer: usize, node: usize) -> bool {
    let totals = layout.totals.iter().filter(|total| total.closes(trailer));
    let mut sources = totals.flat_map(|total| &total.sources);
    sources.any(|source| layout.lineage(layout.base(source.node)).any(|above| above == node))
}

/// Whether `trailer`, a root, is required and has yet to check a line of `node`.
fn must_follow(layout: &Layout, trailer: usize, node: usize) -> bool {
    let definition = &layout.nodes[trailer];
    let root = layout.lineage(node).last().unwrap_or(node);
    if !is_required(layout, trailer) || layout.nodes[root].tag == definition.tag {
        return false;
    }
    let mut covering_totals = layout
        .totals
        .iter()
        .filter(|total| total.is_aggregate() && total.has_source_in(node))
        .peekable();
    let comes_before = root < trailer && !layout.is_trailer(root);
    if covering_totals.peek().is_none() {
        // A header that nothing counts still begins what the trailer must end.
        return comes_before && layout.roots.first() == Some(&node);
    }
    covering_totals.any(|total| {
        layout.nodes[total.node].tag == definition.tag && (comes_before || !total.counts_all)
    })
}
