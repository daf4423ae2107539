//! The source text above a record, for a document that holds only some of the records.
//!
//! Each ancestor becomes a layer: its start tag with all that precedes its first record, and its
//! end tag. A layer is made once, so the writer can tell by its address whether it has changed.
//!
//! An element between the records may supersede one that preceded them, as a second `<currency>` does.
//! The latest of each such name make a further layer, so that no record stands under a stale value.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use recordmill_core::{EnvelopeLayer, Plan};

use super::names::is_namespace_declaration;
use super::token::Attribute;

#[derive(Default)]
struct AncestorSource {
    /// Its start tag, and all that it holds before its first record.
    text: Vec<u8>,
    name: Vec<u8>,
    /// The namespace declarations in scope, as they are written.
    namespaces: Vec<Vec<u8>>,
    /// Set once it holds a record.
    layer: Option<Arc<EnvelopeLayer>>,
    /// The names of its children before its first record.
    early_names: BTreeSet<Vec<u8>>,
    /// By name, the text of the latest child that has superseded one of those.
    updates: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The layer of `updates`, unless they have changed since it was made.
    update_layer: Option<Arc<EnvelopeLayer>>,
}

pub struct AncestorText {
    /// The document, then its open elements.
    open: Vec<AncestorSource>,
    /// The name of a root that stands in for all those elements.
    root_name: Option<String>,
    root_layer: Option<Arc<EnvelopeLayer>>,
    /// The innermost ancestor's layer, as the plan was last given it.
    planned: Option<Arc<EnvelopeLayer>>,
}

impl AncestorText {
    pub fn new(root_name: Option<String>) -> Self {
        Self { open: vec![AncestorSource::default()], root_name, root_layer: None, planned: None }
    }

    /// Opens an element. The text of its start tag is added next.
    pub fn open(&mut self, name: &[u8], attributes: &[Attribute], input: &[u8]) {
        let mut namespaces =
            self.open.last().map(|parent| parent.namespaces.clone()).unwrap_or_default();
        for attribute in attributes {
            let key = &input[attribute.name.clone()];
            if is_namespace_declaration(key) {
                let start = [key, b"="].concat();
                let quoted_value =
                    &input[attribute.value.span.start - 1..=attribute.value.span.end];
                namespaces.retain(|outer| !outer.starts_with(&start));
                namespaces.push([&start, quoted_value].concat());
            }
        }
        self.open.push(AncestorSource {
            name: name.into(),
            namespaces,
            ..AncestorSource::default()
        });
    }

    /// Adds the text of a token outside the records. Returns how much is held for its element.
    pub fn add_text(&mut self, text: &[u8]) -> usize {
        match self.open.last_mut() {
            Some(element) if element.layer.is_none() => {
                element.text.extend(text);
                element.text.len()
            }
            _ => 0,
        }
    }

    /// Closes elements until `depth` are open. One without records becomes its parent's text.
    pub fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth + 1
            && let Some(closed) = self.open.pop()
        {
            if closed.layer.is_none() {
                self.add_sibling(closed);
            }
        }
    }

    /// Gives the innermost open element a child that holds no record.
    fn add_sibling(&mut self, sibling: AncestorSource) {
        let is_in_root = self.open.len() > 1;
        let Some(parent) = self.open.last_mut() else { return };
        if parent.layer.is_none() {
            parent.text.extend(sibling.text);
            parent.early_names.insert(sibling.name);
        } else if is_in_root && parent.early_names.contains(&sibling.name) {
            parent.updates.insert(sibling.name, sibling.text);
            parent.update_layer = None;
            self.planned = None;
        }
    }

    /// Makes the next record give the plan its layers, even if they have not changed.
    pub fn forget_planned(&mut self) {
        self.planned = None;
    }

    /// Gives the plan the layers round the record that begins, if they have changed.
    pub fn begin_record(&mut self, plan: &mut Plan) {
        if let Some(AncestorSource { layer: Some(innermost), .. }) = self.open.last()
            && let Some(planned) = &self.planned
            && Arc::ptr_eq(innermost, planned)
        {
            return;
        }
        let mut layers = Vec::new();
        for (depth, ancestor) in self.open.iter_mut().enumerate() {
            let layer = ancestor.layer(depth);
            self.planned = Some(layer.clone());
            layers.push(layer);
            layers.extend(ancestor.update_layer());
        }
        if let (Some(name), Some(parent)) = (&self.root_name, &self.planned) {
            let layer = stand_in_root(name, &parent.namespaces);
            let root = match self.root_layer.take() {
                Some(old) if old.opening == layer.opening => old,
                _ => Arc::new(layer),
            };
            self.root_layer = Some(root.clone());
            layers.truncate(1);
            layers.push(root);
        }
        plan.set_source_envelope(layers.into());
    }
}

impl AncestorSource {
    /// Its layer, which the first call makes. The document has the depth 0, and the root 1.
    fn layer(&mut self, depth: usize) -> Arc<EnvelopeLayer> {
        let layer = self.layer.get_or_insert_with(|| {
            let closing =
                if depth == 0 { b"\n".into() } else { [b"\n</", &self.name[..], b">"].concat() };
            Arc::new(EnvelopeLayer {
                opening: mem::take(&mut self.text),
                separator: b"\n",
                closing,
                is_exclusive: depth == 1,
                namespaces: self.namespaces.clone(),
                ..EnvelopeLayer::default()
            })
        });
        layer.clone()
    }

    fn update_layer(&mut self) -> Option<Arc<EnvelopeLayer>> {
        if self.update_layer.is_none() && !self.updates.is_empty() {
            let mut opening = Vec::new();
            for text in self.updates.values() {
                opening.extend(text);
                opening.push(b'\n');
            }
            self.update_layer = Some(Arc::new(EnvelopeLayer {
                opening,
                separator: b"\n",
                namespaces: self.namespaces.clone(),
                ..EnvelopeLayer::default()
            }));
        }
        self.update_layer.clone()
    }
}

/// The layer of a root element `name`, which declares these namespaces.
fn stand_in_root(name: &str, namespaces: &[Vec<u8>]) -> EnvelopeLayer {
    let mut opening = format!("<{name}").into_bytes();
    for declaration in namespaces {
        opening.push(b' ');
        opening.extend(declaration);
    }
    opening.extend(b">\n");
    EnvelopeLayer {
        opening,
        separator: b"\n",
        closing: format!("\n</{name}>").into(),
        is_exclusive: true,
        namespaces: namespaces.to_vec(),
        ..EnvelopeLayer::default()
    }
}
