//! A message's structure as a partner's schema can name it in `add` and `change`.

use super::message::{MessageSchema, Schemas};
use super::segment::SegmentSchema;

pub struct OutlineNode<'a> {
    pub segment: &'a SegmentSchema,
    /// Its step in a path. It has none if each of its names leads to an earlier sibling.
    pub step: Option<&'a str>,
    pub is_optional: bool,
    pub children: Vec<OutlineNode<'a>>,
}

impl Schemas {
    /// The segments at the top of a message, each with those of its loop.
    pub fn outline<'a>(&'a self, message: &'a MessageSchema) -> Vec<OutlineNode<'a>> {
        self.outline_under(message, 0)
    }

    fn outline_under<'a>(
        &'a self,
        message: &'a MessageSchema,
        parent: usize,
    ) -> Vec<OutlineNode<'a>> {
        let mut outline = Vec::new();
        let mut taken = vec![""];
        for &index in &message.nodes[parent].children {
            let node = &message.nodes[index];
            let names = [node.key.as_str(), node.loop_name.as_str()];
            outline.push(OutlineNode {
                segment: &self.segments[node.segment],
                step: names.into_iter().find(|name| !taken.contains(name)),
                is_optional: !node.required && !node.unused,
                children: self.outline_under(message, index),
            });
            taken.extend(names);
        }
        outline
    }
}
