//! Fields that say how many lines stand under their own, or whether any does.

use recordmill_core::counted;
use recordmill_settings::Announces;
use serde::{Deserialize, Serialize};

use super::decoder::LayoutDecoder;
use super::model::Layout;
use super::reader::LineReader;

/// What a field says, in a line that may still get children.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub node: usize,
    pub field: usize,
    /// A blank field counts as 0. It is absent if the field holds no number.
    #[serde(rename = "said")]
    pub announced: Option<u64>,
}

impl Announcement {
    /// Reads the field from the line that `reader` holds.
    pub fn read(
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
        field: usize,
    ) -> Self {
        let announced = match reader.text(decoder, node, field) {
            b"" => Some(0),
            text => str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
        };
        Self { node, field, announced }
    }

    /// What the field must say if so many lines stand under its own.
    pub fn expected(&self, layout: &Layout, children: u64) -> u64 {
        match layout.nodes[self.node].fields[self.field].announces {
            Some(Announces::Any) => children.min(1),
            Some(Announces::Least) => self.announced.map_or(children, |least| least.min(children)),
            Some(Announces::Count) | None => children,
        }
    }

    /// A message, if the field does not fit so many lines.
    pub(super) fn mismatch(&self, layout: &Layout, children: u64) -> Option<String> {
        if self.announced == Some(self.expected(layout, children)) {
            return None;
        }
        let node = &layout.nodes[self.node];
        let claim = match self.announced {
            Some(number) => format!("says {number}"),
            None => "holds no number".into(),
        };
        Some(format!(
            "`{}` of the last `{}` {claim}, but it has {} under it",
            node.fields[self.field].name,
            node.tag,
            counted(children, "line"),
        ))
    }
}
