//! Variants: other fields for some of a node's lines.
//!
//! A line first goes to a node, and then to the first of that node's variants that fits. The
//! variant gives it its fields. Its parent, children and bounds stay those of the node.

use recordmill_settings as settings;
use recordmill_settings::InvalidSettings;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::decoder::LayoutDecoder;
use super::reader::LineReader;
use super::total::{field_named, nodes_named};
use super::{Layout, node_named};

/// A variant's `when`, as it is kept at a node whose lines decide it.
pub struct Test {
    variant: usize,
    /// The field to test. It is absent at a node above the tested one, whose lines end the effect.
    field: Option<(usize, Regex)>,
}

/// Holds, by variant, whether its `when` is met. That is unknown until a line has decided it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VariantContext(Vec<Option<bool>>);

impl VariantContext {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes the line of `node` that `reader` holds.
    #[inline]
    pub fn note(&mut self, decoder: &LayoutDecoder, reader: &mut LineReader<'_>, node: usize) {
        for test in &decoder.layout.nodes[node].tests {
            self.0.resize(decoder.layout.nodes.len(), None);
            self.0[test.variant] = Some(match &test.field {
                Some((field, regex)) => regex.is_match(reader.text(decoder, node, *field)),
                None => false,
            });
        }
    }

    /// Says whether the lines so far let `variant` take a line, if they have decided that.
    #[inline]
    pub fn allows(&self, layout: &Layout, variant: usize) -> Option<bool> {
        if !layout.nodes[variant].has_when {
            return Some(true);
        }
        self.0.get(variant).copied().flatten()
    }

    /// Returns the variant that takes the line of `node` that `reader` holds, or else `node`.
    #[inline]
    pub fn choose(
        &self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
    ) -> usize {
        let layout = &*decoder.layout;
        for &variant in &layout.nodes[node].variants {
            if self.allows(layout, variant) == Some(true)
                && reader.fits(decoder.shape, &layout.nodes[variant])
            {
                return variant;
            }
        }
        node
    }
}

/// Copies the nodes, and fills in what each variant takes over from its node.
pub fn with_inherited_keys(
    written: &[settings::Node],
) -> Result<Vec<settings::Node>, InvalidSettings> {
    let mut nodes = written.to_vec();
    for node in &mut nodes {
        let result = match node.variant_of.as_ref().map(|name| node_named(name, written)) {
            Some(base) => inherit(node, &written[base?]),
            None if node.when.is_some() || !node.replaces.is_empty() => {
                Err("`when` and `replaces` need `variant_of`".into())
            }
            None => Ok(()),
        };
        result.map_err(|why| invalid(node, &why))?;
    }
    Ok(nodes)
}

fn inherit(variant: &mut settings::Node, base: &settings::Node) -> Result<(), String> {
    let base_name = base.name.get_ref();
    let has_own_place = variant.parent.is_some()
        || variant.tag.is_some()
        || variant.min.is_some()
        || variant.max.is_some()
        || variant.fill_to.is_some()
        || variant.new_record;
    if has_own_place {
        return Err(format!(
            "a variant takes parent, tag, min, max, fill_to and new_record from `{base_name}`"
        ));
    }
    if variant.matches.is_empty() && variant.when.is_none() {
        return Err("a variant needs `match` or `when`".into());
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
        return Err(format!("`replaces` must name fields that follow each other in `{base_name}`"));
    };
    let mut fields = base.fields.clone();
    fields.splice(start..start + count, variant.fields.drain(..));
    variant.fields = fields;
    Ok(())
}

/// Gives each variant's `when` to the nodes whose lines decide it.
pub fn add_tests(layout: &mut Layout, written: &[settings::Node]) -> Result<(), InvalidSettings> {
    for (variant, node) in written.iter().enumerate() {
        if let Some(when) = &node.when {
            add_test(layout, variant, when).map_err(|why| invalid(node, &why))?;
        }
    }
    Ok(())
}

fn add_test(layout: &mut Layout, variant: usize, when: &settings::Condition) -> Result<(), String> {
    let (name, field) =
        when.field.rsplit_once('.').ok_or("`when` names its field as node.field")?;
    let regex = Regex::new(&when.regex).map_err(|error| error.to_string())?;
    let tested = nodes_named(layout, name)?;
    for &node in &tested {
        let field = Some((field_named(layout, node, field)?, regex.clone()));
        layout.nodes[node].tests.push(Test { variant, field });
    }
    for node in 0..layout.nodes.len() {
        let base = layout.base(node);
        let is_above = tested.iter().any(|&one| layout.lineage(one).any(|above| above == base));
        if is_above && !tested.contains(&node) {
            layout.nodes[node].tests.push(Test { variant, field: None });
        }
    }
    Ok(())
}

fn invalid(node: &settings::Node, why: &str) -> InvalidSettings {
    InvalidSettings::at(node.name.span(), format!("node `{}`: {why}", node.name.get_ref()))
}
