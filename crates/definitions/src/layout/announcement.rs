//! Fields that say how many lines stand under their own, or whether any does.

use recordmill_settings::Announces;
use serde::{Deserialize, Serialize};

use super::Layout;
use super::decoder::LayoutDecoder;
use super::reader::LineReader;

/// What a field of an open line says.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub node: usize,
    pub field: usize,
    /// Blank counts as 0. It is absent if the field holds no number.
    #[serde(rename = "said")]
    pub announced: Option<u64>,
}

impl Announcement {
    pub fn read(
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
        field: usize,
    ) -> Self {
        let said = match reader.text(decoder, node, field) {
            b"" => Some(0),
            text => str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
        };
        Self { node, field, announced: said }
    }

    /// What the field must say of so many lines.
    pub fn expected(&self, layout: &Layout, children: u64) -> u64 {
        match layout.nodes[self.node].fields[self.field].announces {
            Some(Announces::Any) => children.min(1),
            Some(Announces::Least) => self.announced.map_or(children, |said| said.min(children)),
            _ => children,
        }
    }

    /// Words what is wrong, if the field does not fit so many lines.
    pub fn mismatch(&self, layout: &Layout, children: u64) -> Option<String> {
        if self.announced == Some(self.expected(layout, children)) {
            return None;
        }
        let node = &layout.nodes[self.node];
        let said = self.announced.map_or("holds no number".into(), |said| format!("says {said}"));
        Some(format!(
            "`{}` of the last `{}` {said}, but it has {} under it",
            node.fields[self.field].name,
            node.tag,
            recordmill_core::counted(children, "line"),
        ))
    }
}
