//! The shapes of the parts of lists and objects, and the shape that covers two others.

use std::collections::BTreeSet;

use recordmill_core::column::{ExpectedColumns, FieldTypes, OtherFields, RecordShape, TypeHint};
use recordmill_core::projection::{EnvelopeSegments, KeySet};

use super::Analyser;
use super::shape::{InputPart, ObjectShape, Others, Shape};
use crate::jq::plan::Node;

impl Analyser<'_> {
    /// Notes that every part of the input in `shape` is read whole.
    pub(super) fn read_whole(&mut self, shape: &Shape) {
        if !self.take_step() {
            return;
        }
        match shape {
            Shape::Array(item) => self.read_into_unknown(item),
            Shape::Object(object) => {
                self.read_others(object.others);
                for (_, member) in &object.members {
                    self.read_into_unknown(member);
                }
            }
            _ => {}
        }
    }

    /// Reads a shape whole that goes into a value of which nothing is known. A decimal in it may
    /// then turn up in any column.
    pub(super) fn read_into_unknown(&mut self, shape: &Shape) {
        self.may_hide_decimals |= shape.is_decimal();
        self.read_whole(shape);
    }

    pub(super) fn read_others(&mut self, others: Others) {
        match others {
            Others::Input(InputPart::Segment) => self.projection.fields = KeySet::All,
            Others::Input(InputPart::Record | InputPart::Envelope) => {
                self.give_up();
            }
            Others::None | Others::Unknown => {}
        }
    }

    /// Reads the shapes whole, for an operation whose result is not known.
    pub(super) fn unknown_from(&mut self, shapes: &[&Shape]) -> Shape {
        for shape in shapes {
            self.read_whole(shape);
        }
        Shape::UNKNOWN
    }

    /// `.name`
    pub(super) fn field(&mut self, target: &Shape, name: &str) -> Shape {
        let object = match target {
            Shape::Object(object) => object,
            Shape::Nothing => return Shape::Nothing,
            Shape::Any(_) => return Shape::UNKNOWN,
            // Anything but null is an error.
            Shape::Null | Shape::Scalar(_) | Shape::Array(_) => return Shape::Null,
        };
        match (object.member(name), object.others) {
            (Some(member), _) if object.is_exact => member.clone(),
            (Some(member), _) => self.join(member, &Shape::Null),
            (None, Others::None) => Shape::Null,
            (None, Others::Unknown) => Shape::UNKNOWN,
            (None, Others::Input(part)) => self.input_field(part, name),
        }
    }

    fn input_field(&mut self, part: InputPart, name: &str) -> Shape {
        let types = match self.record {
            RecordShape::Unknown => return Shape::UNKNOWN,
            RecordShape::Row(types) => types,
            RecordShape::Segments(_) if name == "segments" => return self.segments_of(part),
            RecordShape::Segments(_) if name == "envelope" && part == InputPart::Record => {
                return Shape::input(InputPart::Envelope);
            }
            RecordShape::Segments(types) => types,
        };
        if part == InputPart::Envelope {
            self.projection.envelope_fields.insert(name);
        }
        self.projection.fields.insert(name);
        field_shape(types, name)
    }

    pub(super) fn segments_of(&mut self, part: InputPart) -> Shape {
        if part == InputPart::Envelope {
            self.projection.envelope_segments = EnvelopeSegments::All;
        }
        Shape::array(Shape::input(InputPart::Segment))
    }

    /// `.[key]`, for a key that is no constant string.
    pub(super) fn index(&mut self, target: &Shape, key: &Shape) -> Shape {
        match target {
            Shape::Array(_) if !key.is_number() => self.unknown_from(&[target]),
            Shape::Array(_) | Shape::Object(_) => {
                let item = self.item(target);
                self.join(&item, &Shape::Null)
            }
            Shape::Nothing | Shape::Null => target.clone(),
            Shape::Scalar(_) | Shape::Any(_) => Shape::UNKNOWN,
        }
    }

    /// `.[]`
    pub(super) fn item(&mut self, target: &Shape) -> Shape {
        match target {
            Shape::Array(item) => (**item).clone(),
            Shape::Object(object) if object.others == Others::None => {
                let members = object.members.iter();
                members.fold(Shape::Nothing, |all, (_, member)| self.join(&all, member))
            }
            Shape::Nothing | Shape::Null | Shape::Scalar(_) => Shape::Nothing,
            Shape::Object(_) | Shape::Any(_) => self.unknown_from(&[target]),
        }
    }

    /// An object with computed keys. `parts` are keys and values in turn.
    pub(super) fn object(&mut self, parts: &[Node], input: &Shape) -> Shape {
        let mut object = ObjectShape::UNKNOWN;
        for [key, value] in parts.as_chunks().0 {
            self.run_whole(key, input);
            let value = self.run_whole(value, input);
            match key.constant_text() {
                Some(key) => object.set(key, value),
                // A computed key may replace any member before it.
                None => {
                    self.read_into_unknown(&value);
                    for (_, member) in &mut object.members {
                        *member = self.join(member, &value);
                    }
                }
            }
        }
        object.into()
    }

    /// The shape of a value that may have either.
    pub(super) fn join(&mut self, a: &Shape, b: &Shape) -> Shape {
        if !self.take_step() {
            return Shape::UNKNOWN;
        }
        match (a, b) {
            (Shape::Nothing, other) | (other, Shape::Nothing) => other.clone(),
            (Shape::Null, Shape::Object(object)) | (Shape::Object(object), Shape::Null) => {
                ObjectShape { is_exact: false, ..(**object).clone() }.into()
            }
            (Shape::Null, other) | (other, Shape::Null) => other.clone(),
            (Shape::Scalar(a), Shape::Scalar(b)) => Shape::Scalar(a.or(*b)),
            (Shape::Array(a), Shape::Array(b)) => Shape::array(self.join(a, b)),
            (Shape::Object(left), Shape::Object(right)) => {
                let keys = left.members.iter().chain(&right.members).map(|(key, _)| key);
                let mut joined = ObjectShape {
                    members: Vec::new(),
                    others: self.join_others(left.others, right.others),
                    is_exact: left.is_exact && right.is_exact && have_same_keys(left, right),
                };
                for key in keys {
                    let from_left = self.field(a, key);
                    let from_right = self.field(b, key);
                    joined.set(key, self.join(&from_left, &from_right));
                }
                joined.into()
            }
            _ => {
                self.read_into_unknown(a);
                self.read_into_unknown(b);
                Shape::Any(a.hint().or(b.hint()))
            }
        }
    }

    fn join_others(&mut self, a: Others, b: Others) -> Others {
        match (a, b) {
            _ if a == b => a,
            (Others::None, other) | (other, Others::None) => other,
            _ => {
                self.read_others(a);
                self.read_others(b);
                Others::Unknown
            }
        }
    }
}

fn have_same_keys(a: &ObjectShape, b: &ObjectShape) -> bool {
    let keys_of_a = a.members.iter().map(|(key, _)| key);
    let keys_of_b = b.members.iter().map(|(key, _)| key);
    a.others == b.others && keys_of_a.eq(keys_of_b)
}

fn field_shape(types: &FieldTypes, name: &str) -> Shape {
    match (declared_shape(&types.declared, name), types.others) {
        (Some(declared), _) => declared,
        (None, OtherFields::Absent | OtherFields::Text) => Shape::TEXT,
        (None, OtherFields::Anything) => Shape::UNKNOWN,
    }
}

/// The shape of the field at `path`, from its own declaration or from those of the fields in it.
fn declared_shape(declared: &[(String, TypeHint)], path: &str) -> Option<Shape> {
    let own = declared.iter().find(|(name, _)| name == path);
    let inner_paths =
        declared.iter().filter_map(|(name, _)| name.strip_prefix(path)?.strip_prefix('.'));
    let inner_keys: BTreeSet<_> = inner_paths.filter_map(|inner| inner.split('.').next()).collect();
    let inner_shape =
        |key: &str| declared_shape(declared, &format!("{path}.{key}")).unwrap_or(Shape::UNKNOWN);
    Some(match (own, inner_keys.first()) {
        (None, None) => return None,
        (Some(&(_, hint)), None) => Shape::Scalar(hint),
        (Some(_), Some(_)) => Shape::UNKNOWN,
        (None, Some(&ExpectedColumns::ANY_ITEM)) => {
            let item = inner_shape(ExpectedColumns::ANY_ITEM);
            // The cells that a field repeats may stand in lists of their own.
            Shape::array(if item == Shape::Scalar(TypeHint::Open) { Shape::UNKNOWN } else { item })
        }
        (None, Some(_)) => {
            let members =
                inner_keys.into_iter().map(|key| (key.into(), inner_shape(key))).collect();
            ObjectShape { members, others: Others::Unknown, is_exact: false }.into()
        }
    })
}
