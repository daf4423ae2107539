//! Wraps the source text of records in their envelopes, so that they make a valid file again.
//!
//! An EDIFACT message cut from its input needs its UNB before it and a UNZ with the right count
//! after it. An XML element needs its ancestors, and a row needs its header. Framers describe each
//! such layer, and [`EnvelopeWriter`] writes the layers around the records that it is given.

use std::sync::Arc;

/// The layers around a record, outermost first. Records share a layer in a file only if they have
/// the very same `Arc`.
pub type SourceEnvelope = Arc<[Arc<EnvelopeLayer>]>;

/// An envelope, an ancestor or a header, in the encoding that the framer sees.
#[derive(Default)]
pub struct EnvelopeLayer {
    pub opening: Vec<u8>,
    /// Written between two of its children, which are records or inner layers.
    pub separator: &'static [u8],
    /// Written after each record that it holds directly.
    pub line_end: &'static [u8],
    pub closing: Vec<u8>,
    pub count: Option<TrailerCount>,
    /// Whether no other layer may follow it at its level, as with the root of an XML file.
    pub is_exclusive: bool,
    /// For XML, the namespace declarations in scope inside it, each as written.
    pub namespaces: Vec<Vec<u8>>,
}

/// How a layer's closing states the number of its children.
pub struct TrailerCount {
    /// The offset in the closing at which the number is inserted.
    pub at: usize,
    /// Children that begin with this do not count.
    pub except: &'static [u8],
}

/// Writes the layers around records, and closes them with the right counts.
#[derive(Default)]
pub struct EnvelopeWriter {
    /// Outermost first.
    open: Vec<OpenLayer>,
}

struct OpenLayer {
    layer: Arc<EnvelopeLayer>,
    /// The children so far that count for the trailer.
    count: u64,
    has_children: bool,
}

impl EnvelopeWriter {
    /// Whether a record in these layers can join the same file.
    pub fn admits(&self, layers: &[Arc<EnvelopeLayer>]) -> bool {
        let to_close = &self.open[self.shared_depth(layers)..];
        !to_close.iter().any(|open| open.layer.is_exclusive)
    }

    /// Writes what must precede a record that begins with `start`, and returns what must follow it.
    pub fn enter(
        &mut self,
        layers: &[Arc<EnvelopeLayer>],
        start: &[u8],
        out: &mut Vec<u8>,
    ) -> &'static [u8] {
        let shared_depth = self.shared_depth(layers);
        self.close_to(shared_depth, out);
        for layer in &layers[shared_depth..] {
            self.begin_child(&layer.opening, out);
            out.extend_from_slice(&layer.opening);
            self.open.push(OpenLayer { layer: layer.clone(), count: 0, has_children: false });
        }
        self.begin_child(start, out);
        layers.last().map_or(b"", |layer| layer.line_end)
    }

    /// Closes every open layer.
    pub fn close(&mut self, out: &mut Vec<u8>) {
        self.close_to(0, out);
    }

    /// How many of `layers`, from the outermost, are open already.
    fn shared_depth(&self, layers: &[Arc<EnvelopeLayer>]) -> usize {
        let pairs = self.open.iter().zip(layers);
        pairs.take_while(|(open, layer)| Arc::ptr_eq(&open.layer, layer)).count()
    }

    /// Separates and counts a child of the innermost layer that begins with `start`.
    fn begin_child(&mut self, start: &[u8], out: &mut Vec<u8>) {
        let Some(parent) = self.open.last_mut() else { return };
        if parent.has_children {
            out.extend_from_slice(parent.layer.separator);
        }
        parent.has_children = true;
        if let Some(trailer) = &parent.layer.count
            && !start.starts_with(trailer.except)
        {
            parent.count += 1;
        }
    }

    fn close_to(&mut self, depth: usize, out: &mut Vec<u8>) {
        for OpenLayer { layer, count, .. } in self.open.drain(depth..).rev() {
            match &layer.count {
                Some(trailer) => {
                    let (before, after) = layer.closing.split_at(trailer.at);
                    out.extend_from_slice(before);
                    out.extend_from_slice(count.to_string().as_bytes());
                    out.extend_from_slice(after);
                }
                None => out.extend_from_slice(&layer.closing),
            }
        }
    }
}
