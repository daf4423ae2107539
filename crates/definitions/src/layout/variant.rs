//! Chooses among a node's variants, which give some of its lines other fields.
//!
//! A line first goes to a node, and then to the first of that node's variants that fits. The
//! variant gives it its fields. Its parent, children and bounds stay those of the node.

use serde::{Deserialize, Serialize};

use super::decoder::LayoutDecoder;
use super::model::Layout;
use super::reader::LineReader;

/// Holds, by variant, whether its `when` is met. That is unknown until a line has decided it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VariantContext(Vec<Option<bool>>);

impl VariantContext {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Decides the conditions that depend on the line of `node` that `reader` holds.
    #[inline]
    pub fn note(&mut self, decoder: &LayoutDecoder, reader: &mut LineReader<'_>, node: usize) {
        for test in &decoder.layout.nodes[node].variant_tests {
            let is_met = match &test.condition {
                Some(condition) => reader.meets(decoder, node, condition),
                None => false,
            };
            self.0.resize(decoder.layout.nodes.len(), None);
            self.0[test.variant] = Some(is_met);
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
