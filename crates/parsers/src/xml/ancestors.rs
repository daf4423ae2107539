//! The text above a record, as it is written, for a document that holds only some records.

use std::sync::Arc;

use recordmill_core::{EnvelopeLayer, Plan, Span};

use super::token::Value;

#[derive(Default)]
struct Element {
    /// Its start tag, and all that it holds before its first record.
    text: Vec<u8>,
    name: Vec<u8>,
    namespaces: Vec<Vec<u8>>,
    /// Set once it holds a record.
    layer: Option<Arc<EnvelopeLayer>>,
}

pub struct Ancestors {
    /// The document, then its open elements.
    open: Vec<Element>,
    /// The name of a root that stands in for them all.
    root: Option<String>,
    told: Option<Arc<EnvelopeLayer>>,
    new_root: Option<Arc<EnvelopeLayer>>,
}

impl Ancestors {
    pub fn new(root: Option<String>) -> Self {
        Self { open: vec![Element::default()], root, told: None, new_root: None }
    }

    /// Takes a start tag. Its text comes next.
    pub fn open(&mut self, name: &[u8], attributes: &[(Span, Value)], input: &[u8]) {
        let mut namespaces =
            self.open.last().map(|parent| parent.namespaces.clone()).unwrap_or_default();
        for (key, value) in attributes {
            let key = &input[key.clone()];
            if key == b"xmlns" || key.starts_with(b"xmlns:") {
                let start = [key, b"="].concat();
                namespaces.retain(|outer| !outer.starts_with(&start));
                namespaces.push([&start, &input[value.span.start - 1..=value.span.end]].concat());
            }
        }
        self.open.push(Element { name: name.into(), namespaces, ..Element::default() });
    }

    /// Takes the text of a token outside the records. Returns how much is held for its element.
    pub fn add(&mut self, text: &[u8]) -> usize {
        let Some(element) = self.open.last_mut().filter(|element| element.layer.is_none()) else {
            return 0;
        };
        element.text.extend(text);
        element.text.len()
    }

    /// Closes elements until `depth` are open.
    pub fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth + 1 {
            let element = self.open.pop().filter(|element| element.layer.is_none());
            element.into_iter().for_each(|element| _ = self.add(&element.text));
        }
    }

    pub fn tell_again(&mut self) {
        self.told = None;
    }

    /// Tells what the record that begins stands in, if that has changed.
    pub fn wrap(&mut self, plan: &mut Plan) {
        if self.open.last().is_some_and(|last| {
            last.layer.as_ref().map(Arc::as_ptr) == self.told.as_ref().map(Arc::as_ptr)
        }) && self.told.is_some()
        {
            return;
        }
        for (depth, element) in
            self.open.iter_mut().enumerate().filter(|(_, element)| element.layer.is_none())
        {
            let closing =
                if depth == 0 { b"\n".into() } else { [b"\n</", &element.name[..], b">"].concat() };
            element.layer = Some(Arc::new(EnvelopeLayer {
                opening: std::mem::take(&mut element.text),
                separator: b"\n",
                closing,
                alone: depth == 1,
                namespaces: element.namespaces.clone(),
                ..EnvelopeLayer::default()
            }));
        }
        let mut layers: Vec<_> =
            self.open.iter().flat_map(|element| element.layer.clone()).collect();
        self.told = layers.last().cloned();
        if let (Some(root), Some(parent)) = (&self.root, &self.told) {
            let declarations = parent.namespaces.iter().flat_map(|one| [b" ", &one[..]].concat());
            let opening = format!("<{root}").bytes().chain(declarations).chain(*b">\n").collect();
            let (closing, namespaces) = (format!("\n</{root}>").into(), parent.namespaces.clone());
            layers.truncate(1);
            let layer = EnvelopeLayer {
                opening,
                separator: b"\n",
                closing,
                alone: true,
                namespaces,
                ..EnvelopeLayer::default()
            };
            self.new_root.take_if(|old| old.opening != layer.opening);
            layers.push(self.new_root.get_or_insert_with(|| Arc::new(layer)).clone());
        }
        plan.wrap(layers.into());
    }
}
