//! Fields whose change of value starts a record.

use recordmill_core::{JsonBuffer, JsonLiteral, did_you_mean, same_name};
use recordmill_definitions::layout::{Layout, LayoutDecoder, LineReader};
use recordmill_settings::InvalidSettings;

#[derive(Clone)]
pub(super) struct WatchedField {
    /// The field's node, which is never a variant.
    pub node: usize,
    /// The field is kept by its name, since its index differs among the node's variants.
    pub name: String,
    /// If it is set, only a change to this value counts.
    wanted: Option<String>,
    /// The field's value in the node's latest line, as JSON.
    pub previous: Option<JsonBuffer>,
}

/// A field that a flag may name.
struct NamedField<'a> {
    node: usize,
    name: &'a str,
    /// `node.field`.
    full_name: String,
}

impl WatchedField {
    /// Finds the field that `flag` names as `field` or as `node.field`.
    pub fn new(
        layout: &Layout,
        flag: &str,
        name: &str,
        wanted: Option<&str>,
    ) -> Result<Self, InvalidSettings> {
        let fields = named_fields(layout);
        let named = |is_same: fn(&str, &str) -> bool| -> Vec<_> {
            let is_named = |field: &&NamedField<'_>| {
                is_same(field.name, name) || is_same(&field.full_name, name)
            };
            fields.iter().filter(is_named).collect()
        };
        let mut found = named(|a, b| a == b);
        if found.is_empty() {
            found = named(same_name);
        }
        match found[..] {
            [field] => Ok(Self {
                node: field.node,
                name: field.name.into(),
                wanted: wanted.map(Into::into),
                previous: None,
            }),
            [] => {
                let known = fields.iter().flat_map(|field| [field.name, field.full_name.as_str()]);
                let hint = did_you_mean(name, known);
                Err(format!("{flag}: the layout has no field `{name}`{hint}").into())
            }
            [first, second, ..] => Err(format!(
                "{flag}: `{name}` is in several nodes; write `{}` or `{}`",
                first.full_name, second.full_name
            )
            .into()),
        }
    }

    /// Takes the field's value from the line that `reader` holds, and returns whether that is a
    /// change that counts. It compares values, so `007` and `7` are the same integer.
    pub fn update(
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
        let is_wanted = self.wanted.as_ref().is_none_or(|wanted| {
            let wanted = wanted.trim().as_bytes();
            wanted == text || wanted == value.as_bytes()
        });
        let has_changed = self.previous.as_ref().is_some_and(|previous| *previous != value);
        self.previous = Some(value);
        has_changed && is_wanted
    }
}

/// A variant's fields go by the name of its node, and a field that both have is listed once.
fn named_fields(layout: &Layout) -> Vec<NamedField<'_>> {
    let mut fields: Vec<NamedField<'_>> = Vec::new();
    for (index, node) in layout.nodes.iter().enumerate() {
        let base = layout.base(index);
        let may_share_fields = node.variant_of.is_some() || !node.variants.is_empty();
        for field in &node.fields {
            let full_name = format!("{}.{}", layout.nodes[base].name, field.name);
            if may_share_fields && fields.iter().any(|known| known.full_name == full_name) {
                continue;
            }
            fields.push(NamedField { node: base, name: &field.name, full_name });
        }
    }
    fields
}
