//! Walks the shape that EDI, IDoc and layout records share.

use recordmill_core::{JsonCursor, JsonKind, JsonToken, PaddedSlice, quoted};

use crate::{Frames, OutputValue, Refusal};

const MOST_FIELDS: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pull: &'a JsonCursor<'a>,
    tokens: &'a [(JsonToken, JsonToken)],
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn words(self) -> impl Iterator<Item = (PaddedSlice<'a>, PaddedSlice<'a>)> {
        self.tokens.iter().map(move |&(key, value)| (self.pull.word(key), self.pull.word(value)))
    }

    /// Names with their values. Null is empty.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.tokens.iter().map(move |&(key, value)| (self.pull.text(key), self.pull.text(value)))
    }
}

pub trait Visitor {
    /// Whether a record without `segments` is one segment.
    const TAKES_FLAT: bool = false;

    fn begin(&mut self, kind: &[u8], envelope: Fields<'_>, out: &mut Frames)
    -> Result<(), Refusal>;

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal>;

    /// `rest` is what stands beside the record's `segments`.
    fn end(&mut self, rest: &[(Vec<u8>, Vec<u8>)], out: &mut Frames) -> Result<(), Refusal>;
}

pub fn refuse_rest(rest: &[(Vec<u8>, Vec<u8>)]) -> Result<(), Refusal> {
    rest.first().map_or(Ok(()), |(key, _)| {
        Err(Refusal::shape(format!("the key {} has no place beside `segments`", quoted(key))))
    })
}

/// Holds its scratch space from one value to the next.
#[derive(Default)]
pub struct Walker {
    fields: Vec<(JsonToken, JsonToken)>,
}

impl Walker {
    pub fn walk<V: Visitor>(
        &mut self,
        value: OutputValue<'_>,
        visitor: &mut V,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let mut pull = value.pull();
        pull.value().map_or(Ok(()), |token| self.record(&mut pull, token, visitor, out))
    }

    fn record<V: Visitor>(
        &mut self,
        pull: &mut JsonCursor<'_>,
        token: JsonToken,
        visitor: &mut V,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        if token.kind == JsonKind::Array {
            while let Some(item) = pull.value() {
                self.record(pull, item, visitor, out)?;
            }
            return Ok(());
        } else if token.kind != JsonKind::Object {
            return Err(Refusal::shape(format!(
                "{} is no object with `segments`",
                quoted(pull.text(token))
            )));
        }
        let (mut own, mut rest, mut is_walked) = (Vec::with_capacity(16), Vec::new(), false);
        let owned = |pull: &JsonCursor<'_>, (key, value): (JsonToken, JsonToken)| {
            (pull.text(key).to_vec(), pull.text(value).to_vec())
        };
        self.fields.clear();
        while let Some((key, value)) = pull.member() {
            match (pull.text(key), value.kind) {
                (b"type" | b"envelope", _) if is_walked => return Err(Refusal::unordered()),
                (b"envelope", JsonKind::Object) => {
                    if let Some((key, _)) = self.scalars(pull, &mut None)? {
                        return Err(nested(pull.text(key)));
                    }
                }
                (b"items", JsonKind::Array) if own.is_empty() && !is_walked => {
                    self.record(pull, value, visitor, out)?;
                    return pull.member().map_or(Ok(()), |(key, _)| {
                        Err(Refusal::shape(format!(
                            "the key {} has no place beside `items`",
                            quoted(pull.text(key))
                        )))
                    });
                }
                (b"segments", JsonKind::Array) if !is_walked => {
                    is_walked = true;
                    if V::TAKES_FLAT && own.iter().any(|&(key, _)| pull.text(key) != b"type") {
                        self.flat(pull, &mut own, visitor, out)?;
                        self.segments(pull, 1, visitor, out)?;
                        continue;
                    }
                    let kind = own
                        .iter()
                        .position(|&(key, _)| pull.text(key) == b"type")
                        .map(|at| own.remove(at).1);
                    rest.extend(own.drain(..).map(|member| owned(pull, member)));
                    visitor.begin(
                        kind.map_or(b"", |kind| pull.text(kind)),
                        Fields { pull, tokens: &self.fields },
                        out,
                    )?;
                    self.segments(pull, 0, visitor, out)?;
                }
                (_, JsonKind::Null) => {}
                (key, _) if value.is_container() || own.len() + rest.len() > MOST_FIELDS => {
                    return Err(nested(key));
                }
                _ if is_walked => rest.push(owned(pull, (key, value))),
                _ => own.push((key, value)),
            }
        }
        match (is_walked, V::TAKES_FLAT) {
            (true, _) => {}
            (false, true) => self.flat(pull, &mut own, visitor, out)?,
            (false, false) => return Err(Refusal::shape("the record has no `segments`")),
        }
        visitor.end(&rest, out)
    }

    /// Takes a record that is a segment itself.
    fn flat<V: Visitor>(
        &self,
        pull: &JsonCursor<'_>,
        own: &mut Vec<(JsonToken, JsonToken)>,
        visitor: &mut V,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let tag =
            own.iter().position(|&(key, _)| pull.text(key) == b"tag").map(|at| own.remove(at).1);
        visitor.begin(b"", Fields { pull, tokens: &self.fields }, out)?;
        visitor.segment(0, tag.map_or(b"", |tag| pull.text(tag)), Fields { pull, tokens: own }, out)
    }

    /// Null is passed over and a list is opened, which spares mappings both.
    fn segments<V: Visitor>(
        &mut self,
        pull: &mut JsonCursor<'_>,
        depth: usize,
        visitor: &mut V,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        loop {
            pull.release();
            let Some(token) = pull.value() else { return Ok(()) };
            match token.kind {
                JsonKind::Object => {}
                JsonKind::Null => continue,
                JsonKind::Array => {
                    self.segments(pull, depth, visitor, out)?;
                    continue;
                }
                _ => {
                    return Err(Refusal::shape(format!(
                        "{} stands where a segment belongs",
                        quoted(pull.text(token))
                    )));
                }
            }
            let mut tag = None;
            self.fields.clear();
            let container = self.scalars(pull, &mut tag)?;
            if let Some((key, _)) = container.filter(|&(key, value)| {
                pull.text(key) != b"segments" || value.kind != JsonKind::Array
            }) {
                return Err(nested(pull.text(key)));
            }
            let tag = tag.ok_or_else(|| Refusal::shape("a segment has no `tag`"))?;
            visitor.segment(depth, pull.text(tag), Fields { pull, tokens: &self.fields }, out)?;
            if container.is_some() {
                self.segments(pull, depth + 1, visitor, out)?;
                if pull.member().is_some() {
                    return Err(Refusal::unordered());
                }
            }
        }
    }

    /// Reads members up to the object's end, or up to one that is a container.
    #[inline(always)]
    fn scalars(
        &mut self,
        pull: &mut JsonCursor<'_>,
        tag: &mut Option<JsonToken>,
    ) -> Result<Option<(JsonToken, JsonToken)>, Refusal> {
        while let Some((key, value)) = pull.member() {
            if value.is_container() {
                return Ok(Some((key, value)));
            }
            if tag.is_none() && pull.text(key) == b"tag" {
                *tag = Some(value);
            } else if self.fields.len() >= MOST_FIELDS {
                return Err(Refusal::shape(format!(
                    "a segment has more than {MOST_FIELDS} fields"
                )));
            } else if value.kind != JsonKind::Null {
                self.fields.push((key, value));
            }
        }
        Ok(None)
    }
}

fn nested(key: &[u8]) -> Refusal {
    Refusal::shape(format!(
        "{} holds a list or an object, where text or a number belongs",
        quoted(key)
    ))
}

/// An encoder made of a visitor.
pub struct Walking<V>(pub Walker, pub V);

impl<V: Visitor + Send> crate::Encoder for Walking<V> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        self.0.walk(value, &mut self.1, out)
    }
}
