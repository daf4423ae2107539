//! Turns the shape of a mapping's results into a table's columns, named as writers name them.

use recordmill_core::column::{ExpectedColumns, FieldTypes, OtherFields, RecordShape, TypeHint};

use super::Analyser;
use super::shape::{ObjectShape, Others, Shape};

/// The name of the column of a result that is no object.
const SCALAR_COLUMN: &str = "value";

impl Analyser<'_> {
    pub(super) fn columns(&mut self, result: &Shape) -> ExpectedColumns {
        let mut columns = ExpectedColumns { is_complete: true, ..ExpectedColumns::default() };
        match result {
            Shape::Object(object) => self.add_members(object, "", &mut columns),
            Shape::Scalar(_) => self.add_columns(result, SCALAR_COLUMN, &mut columns),
            _ => {
                columns.is_complete = false;
                columns.hints.insert(SCALAR_COLUMN.into(), result.hint());
            }
        }
        // Two keys may give one name, as `a.b` and `b` under `a` do.
        columns.is_complete &=
            columns.names.len() == columns.hints.len() && !columns.names.is_empty();
        columns
    }

    fn add_members(&mut self, object: &ObjectShape, prefix: &str, columns: &mut ExpectedColumns) {
        columns.is_complete &= object.is_exact;
        let mut object = object.clone();
        match (object.others, self.record) {
            (Others::None, _) => {}
            (Others::Input(_), RecordShape::Row(types)) => {
                columns.is_complete &= types.others == OtherFields::Absent;
                object = with_input_fields(object, types);
            }
            (Others::Input(_), RecordShape::Segments(types)) => {
                columns.is_complete = false;
                columns.add_fields(prefix, types);
                columns.add_fields(&format!("{prefix}{}", ExpectedColumns::ANY_SEGMENT), types);
            }
            _ => columns.is_complete = false,
        }
        for (key, member) in &object.members {
            self.add_columns(member, &format!("{prefix}{key}"), columns);
        }
    }

    fn add_columns(&mut self, shape: &Shape, name: &str, columns: &mut ExpectedColumns) {
        if !self.take_step() {
            columns.is_complete = false;
            return;
        }
        match shape {
            Shape::Object(object) => self.add_members(object, &format!("{name}."), columns),
            Shape::Array(item) => {
                columns.is_complete = false;
                // A table without rows has no items, and so no columns for them.
                let known_names = columns.names.len();
                self.add_columns(item, &format!("{name}.{}", ExpectedColumns::ANY_ITEM), columns);
                columns.names.truncate(known_names);
            }
            _ => {
                columns.is_complete &= shape.is_scalar();
                let hint = if columns.hints.contains_key(name)
                    && columns.names.iter().any(|known| known == name)
                {
                    TypeHint::Open
                } else {
                    columns.names.push(name.into());
                    shape.hint()
                };
                let earlier_hint = columns.hints.insert(name.into(), hint);
                columns.is_complete &= earlier_hint.is_none();
            }
        }
    }
}

/// The input's declared fields come first. A member of the same name takes its field's place.
fn with_input_fields(object: ObjectShape, types: &FieldTypes) -> ObjectShape {
    let fields = types.declared.iter().map(|(name, hint)| (name.clone(), Shape::Scalar(*hint)));
    let mut merged = ObjectShape { members: fields.collect(), ..object };
    for (key, member) in object.members {
        merged.set(&key, member);
    }
    merged
}
