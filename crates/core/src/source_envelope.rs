//! What the input's own text of a record needs round it to be a file of its own.

use std::sync::Arc;

/// Outermost first. Records that share a layer, as the same allocation, may share it in a file.
pub type SourceEnvelope = Arc<[Arc<EnvelopeLayer>]>;

/// An envelope, an ancestor or a header, in the encoding that the framer sees.
#[derive(Default)]
pub struct EnvelopeLayer {
    pub opening: Vec<u8>,
    /// Between two things that it holds.
    pub separator: &'static [u8],
    /// After each record that it holds directly.
    pub line_end: &'static [u8],
    pub closing: Vec<u8>,
    pub count: Option<TrailerCount>,
    /// Whether a file can hold no second one.
    pub alone: bool,
    /// XML: the namespace declarations in scope inside it, each as written.
    pub namespaces: Vec<Vec<u8>>,
}

/// The number of things in a layer, which its closing tells.
pub struct TrailerCount {
    /// Where in the closing.
    pub at: usize,
    /// Records that begin with this do not count.
    pub except: &'static [u8],
}

/// Writes records inside their layers, and closes those with the right counts.
#[derive(Default)]
pub struct EnvelopeWriter {
    open: Vec<(Arc<EnvelopeLayer>, u64, bool)>,
}

impl EnvelopeWriter {
    /// Whether a record in these layers can join the same file.
    pub fn admits(&self, layers: &[Arc<EnvelopeLayer>]) -> bool {
        !self.open[self.shared(layers)..].iter().any(|(layer, ..)| layer.alone)
    }

    /// Adds what must stand before a record that begins with `start`. Returns what must follow it.
    pub fn enter(
        &mut self,
        layers: &[Arc<EnvelopeLayer>],
        start: &[u8],
        out: &mut Vec<u8>,
    ) -> &'static [u8] {
        let shared = self.shared(layers);
        self.close_to(shared, out);
        for layer in &layers[shared..] {
            self.add(&layer.opening, out);
            out.extend_from_slice(&layer.opening);
            self.open.push((layer.clone(), 0, false));
        }
        self.add(start, out);
        layers.last().map_or(b"", |layer| layer.line_end)
    }

    pub fn close(&mut self, out: &mut Vec<u8>) {
        self.close_to(0, out);
    }

    fn shared(&self, layers: &[Arc<EnvelopeLayer>]) -> usize {
        self.open
            .iter()
            .zip(layers)
            .take_while(|((open, ..), layer)| Arc::ptr_eq(open, layer))
            .count()
    }

    fn add(&mut self, start: &[u8], out: &mut Vec<u8>) {
        let Some((layer, count, is_filled)) = self.open.last_mut() else { return };
        out.extend_from_slice(if std::mem::replace(is_filled, true) {
            layer.separator
        } else {
            b""
        });
        *count +=
            u64::from(layer.count.as_ref().is_some_and(|count| !start.starts_with(count.except)));
    }

    fn close_to(&mut self, depth: usize, out: &mut Vec<u8>) {
        for (layer, count, _) in self.open.drain(depth..).rev() {
            let (before, after) =
                layer.closing.split_at(layer.count.as_ref().map_or(0, |count| count.at));
            let count = layer.count.as_ref().map(|_| count.to_string()).unwrap_or_default();
            out.extend([before, count.as_bytes(), after].concat());
        }
    }
}
