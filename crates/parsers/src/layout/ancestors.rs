//! The nodes above the one that `--each` names. Their fields make each record's envelope.

use recordmill_core::{Code, Faults, JsonBuffer, JsonLiteral};
use recordmill_definitions::layout::{Layout, LayoutDecoder, LayoutField, LineReader};

/// An ancestor's node, and its latest line.
#[derive(Clone)]
pub(super) struct Ancestor {
    pub node: usize,
    keys: Vec<VariantKeys>,
    /// The line's fields as JSON members.
    pub members: JsonBuffer,
    /// Whether the line has an error, which rejects each record under it.
    pub has_error: bool,
    /// Whether the line is in no record's envelope yet.
    pub is_unused: bool,
}

/// The keys that the fields of a node, or of one of its variants, have in the envelope.
#[derive(Clone)]
struct VariantKeys {
    variant: usize,
    keys: Vec<JsonLiteral>,
}

impl Ancestor {
    /// The ancestors of `node`, outermost first.
    pub fn all_of(layout: &Layout, node: usize) -> Vec<Self> {
        let mut ancestors = Vec::new();
        let mut inner_fields: Vec<&LayoutField> = Vec::new();
        for node in layout.lineage(node).skip(1) {
            // A field whose name an inner ancestor has too is keyed `node.field`.
            let key_of = |field: &LayoutField| {
                if inner_fields.iter().any(|inner| inner.name == field.name) {
                    let name = format!("{}.{}", layout.nodes[node].name, field.name);
                    JsonLiteral::key(",", &name, "")
                } else {
                    field.key.clone()
                }
            };
            let keys_of = |variant: usize| VariantKeys {
                variant,
                keys: layout.nodes[variant].fields.iter().map(key_of).collect(),
            };
            ancestors.push(Self {
                node,
                keys: layout.with_variants(node).map(keys_of).collect(),
                members: JsonBuffer::default(),
                has_error: false,
                is_unused: false,
            });
            for variant in layout.with_variants(node) {
                inner_fields.extend(&layout.nodes[variant].fields);
            }
        }
        ancestors.reverse();
        ancestors
    }

    /// Decodes the line that `reader` holds, which went to `variant`. `earlier_rejections` is the
    /// count of `faults` from before the line was first looked at.
    pub fn read_line(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        variant: usize,
        earlier_rejections: u64,
        faults: &mut Faults,
    ) {
        self.members.clear();
        let keys = self.keys.iter().find(|keys| keys.variant == variant);
        let keys = keys.map(|keys| keys.keys.as_slice());
        reader.write_fields(decoder, variant, keys, &mut self.members, faults);
        let had_bad_bytes = self.members.repair_utf8(0);
        self.has_error = had_bad_bytes && faults.levels().rejects(Code::EncodingInvalid)
            || faults.rejections() > earlier_rejections;
    }
}
