//! Builds the objects and strings that a mapping writes out.

use recordmill_value::{Members, Value, budget};

use super::stop::{Outcome, describe, fail};
use super::{Context, Scope};
use crate::jq::plan::Node;

impl<'a> Context<'a> {
    /// All values must be single.
    #[inline(never)]
    pub(super) fn fixed_object(
        &self,
        members: &'a [(String, Node)],
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        let mut object = self.arena.object(members.len());
        for (key, node) in members {
            self.with_result(node, input, scope, |value| {
                object.push(key, value);
                Ok(())
            })?;
        }
        Ok(object.finish())
    }

    /// `parts` are keys and values in turn.
    pub(super) fn object(&self, parts: &[Value<'a>], node: &Node) -> Outcome<'a> {
        self.set_error_place(node);
        let mut members = Members::default();
        for [key, value] in parts.as_chunks().0 {
            let Some(key) = self.arena.key(key) else {
                return Err(fail(format!("Cannot use {} as object key", describe(key))));
            };
            members.insert(key, value.clone());
        }
        Ok(members.into())
    }

    /// As in jq, the parts are run from the last to the first.
    pub(super) fn single_interpolation(
        &self,
        parts: &'a [Node],
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        let mut values = Vec::with_capacity(parts.len());
        for part in parts.iter().rev() {
            values.push(self.single(part, input, scope)?);
        }
        self.concatenate(values.iter().rev())
    }

    pub(super) fn concatenate<'v>(&self, parts: impl Iterator<Item = &'v Value<'a>>) -> Outcome<'a>
    where
        'a: 'v,
    {
        let mut text = String::with_capacity(64);
        for part in parts {
            // Only a format that the mapping has defined can give anything else.
            let part =
                part.as_text().ok_or_else(|| fail(format!("{} is no string", describe(part))))?;
            budget::check_room(text.len() + part.len());
            text += part;
        }
        Ok(self.arena.text(&text))
    }
}
