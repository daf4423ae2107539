//! What is known of a value without running the mapping.

use std::rc::Rc;

use recordmill_core::column::{ColumnType, TypeHint};

/// The values that an expression may yield.
#[derive(Clone, PartialEq)]
pub enum Shape {
    /// It yields none.
    Nothing,
    Null,
    /// A string, a number or a Boolean, or null.
    Scalar(TypeHint),
    /// A list of such items, or null.
    Array(Rc<Shape>),
    Object(Rc<ObjectShape>),
    /// Any value. The hint holds if it is a scalar.
    Any(TypeHint),
}

#[derive(Clone, PartialEq)]
pub struct ObjectShape {
    pub members: Vec<(String, Shape)>,
    /// The members that the object has besides `members`.
    pub others: Others,
    /// Whether it is never null, and always has all of `members`, in their order.
    pub is_exact: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Others {
    None,
    /// The fields of a part of the input.
    Input(InputPart),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputPart {
    Record,
    Segment,
    Envelope,
}

impl Shape {
    pub const UNKNOWN: Self = Self::Any(TypeHint::Open);
    pub const TEXT: Self = Self::known(ColumnType::Text);
    pub const BOOLEAN: Self = Self::known(ColumnType::Boolean);
    pub const INTEGER: Self = Self::known(ColumnType::Integer);

    pub const fn known(column_type: ColumnType) -> Self {
        Self::Scalar(TypeHint::Known(column_type))
    }

    pub fn array(item: Self) -> Self {
        Self::Array(Rc::new(item))
    }

    pub fn input(part: InputPart) -> Self {
        let is_exact = part == InputPart::Record;
        ObjectShape { members: Vec::new(), others: Others::Input(part), is_exact }.into()
    }

    pub fn hint(&self) -> TypeHint {
        match self {
            Self::Scalar(hint) | Self::Any(hint) => *hint,
            _ => TypeHint::Open,
        }
    }

    /// Its type, if it is certain to be a number or null.
    pub fn number_type(&self) -> Option<ColumnType> {
        match self {
            Self::Scalar(TypeHint::Known(known)) if known.is_number() => Some(*known),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        self.number_type().is_some()
    }

    /// Whether it is certain to be a string or null. Dates are strings to a mapping.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Scalar(TypeHint::Known(known)) if *known == ColumnType::Text || known.is_temporal())
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self.hint().column_type(), Some(ColumnType::Decimal { .. }))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Nothing | Self::Null | Self::Scalar(_))
    }
}

impl ObjectShape {
    /// An object that may have any members.
    pub const UNKNOWN: Self =
        Self { members: Vec::new(), others: Others::Unknown, is_exact: false };

    pub fn member(&self, key: &str) -> Option<&Shape> {
        self.members.iter().find(|(known, _)| known == key).map(|(_, shape)| shape)
    }

    pub fn set(&mut self, key: &str, shape: Shape) {
        match self.members.iter_mut().find(|(known, _)| known == key) {
            Some((_, slot)) => *slot = shape,
            None => self.members.push((key.into(), shape)),
        }
    }
}

impl From<ObjectShape> for Shape {
    fn from(object: ObjectShape) -> Self {
        Self::Object(Rc::new(object))
    }
}
