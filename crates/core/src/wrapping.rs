//! What the input's own text of a record needs round it to be a file of its own.

use std::sync::Arc;

/// Outermost first. Records that share a layer, as the same allocation, may share it in a file.
pub type Wrapping = Arc<[Arc<Layer>]>;

/// An envelope, an ancestor or a header, in the encoding that the framer sees.
#[derive(Default)]
pub struct Layer {
    pub opening: Vec<u8>,
    /// Between two things that it holds.
    pub separator: &'static [u8],
    /// After each record that it holds directly.
    pub line_end: &'static [u8],
    pub closing: Vec<u8>,
    pub count: Option<Count>,
    /// Whether a file can hold no second one.
    pub alone: bool,
    /// XML: the namespace declarations in scope inside it, each as written.
    pub namespaces: Vec<Vec<u8>>,
}

/// The number of things in a layer, which its closing tells.
pub struct Count {
    /// Where in the closing.
    pub at: usize,
    /// Records that begin with this do not count.
    pub except: &'static [u8],
}
