//! The shapes that builtins give, by what each declares that it [`Returns`].

use recordmill_core::column::{ColumnType, RecordShape, TypeHint};
use recordmill_core::projection::{EnvelopeSegments, KeySet};

use super::Analyser;
use super::operators::inexact;
use super::shape::{InputPart, Others, Shape};
use crate::jq::builtins::{Builtin, Returns};
use crate::jq::edi::{QUALIFIER_KEYS, type_of_dates};
use crate::jq::plan::{Constant, Node, Op};

impl Analyser<'_> {
    pub(super) fn builtin(
        &mut self,
        builtin: &Builtin,
        arguments: &[Node],
        input: &Shape,
    ) -> Shape {
        let values: Vec<_> =
            arguments.iter().map(|argument| self.run_whole(argument, input)).collect();
        match builtin.returns {
            Returns::TypeName => Shape::TEXT,
            Returns::Negation => Shape::BOOLEAN,
            Returns::Length => {
                if !matches!(input, Shape::Array(_)) {
                    self.read_whole(input);
                }
                // The length of a number is its absolute value.
                Shape::known(input.number_type().unwrap_or(ColumnType::Integer))
            }
            Returns::Range => self.join(&values[0], &values[2]),
            Returns::Items => Shape::array(self.item(input)),
            Returns::Groups => Shape::array(Shape::array(self.item(input))),
            Returns::Item => {
                let item = self.item(input);
                self.join(&item, &Shape::Null)
            }
            Returns::Sum => {
                let item = self.item(input);
                let sum = self.sum(&item, &item);
                self.join(&sum, &Shape::Null)
            }
            Returns::Segment | Returns::LoopSegment => self.segment(builtin, arguments, input),
            _ => {
                self.read_whole(input);
                plain_result(builtin.returns, arguments, input)
            }
        }
    }

    /// The shape of what `seg`, `loops` and the like find.
    fn segment(&mut self, builtin: &Builtin, arguments: &[Node], input: &Shape) -> Shape {
        let holder = if let Shape::Array(item) = input { item } else { input };
        let part = match holder {
            Shape::Nothing | Shape::Null => return Shape::Null,
            Shape::Object(object) if object.members.is_empty() => object.others,
            _ => Others::Unknown,
        };
        let (Others::Input(part), RecordShape::Segments(_)) = (part, self.record) else {
            return self.give_up();
        };
        self.segments_of(part);
        if builtin.returns == Returns::LoopSegment {
            let projection = &mut self.projection;
            projection.finds_loops = true;
            projection.envelope_fields.insert("GS08");
            projection.envelope_segments =
                projection.envelope_segments.max(EnvelopeSegments::Header);
        }
        if let [tag, _qualifier] = arguments {
            match tag.constant_text() {
                Some(tag) => self.projection.fields.insert(&format!("{tag}01")),
                None => self.projection.fields = KeySet::All,
            }
            for key in QUALIFIER_KEYS {
                self.projection.fields.insert(key);
            }
        }
        Shape::input(InputPart::Segment)
    }
}

fn plain_result(returns: Returns, arguments: &[Node], input: &Shape) -> Shape {
    match returns {
        Returns::Nothing => Shape::Nothing,
        Returns::Bool => Shape::BOOLEAN,
        Returns::Text => Shape::TEXT,
        Returns::Texts => Shape::array(Shape::TEXT),
        Returns::Integer => Shape::INTEGER,
        Returns::Decimal => Shape::known(ColumnType::DECIMAL),
        Returns::Double => Shape::known(ColumnType::Double),
        Returns::RoundedDecimal(places) => match arguments[places].op {
            Op::Constant(Constant::Decimal(places)) => Shape::known(
                ColumnType::decimal_with_places(places.units().try_into().unwrap_or(0)),
            ),
            _ => Shape::known(ColumnType::DECIMAL),
        },
        Returns::Date => match arguments[0].constant_text() {
            Some(format) => Shape::Scalar(type_of_dates(format)),
            None => Shape::Scalar(TypeHint::Likely(ColumnType::Date)),
        },
        // A date with a part cut off is no date any more.
        Returns::Input if input.is_text() => Shape::TEXT,
        Returns::Input
            if input.is_scalar() || matches!(input, Shape::Array(_) | Shape::Object(_)) =>
        {
            input.clone()
        }
        Returns::Remainder => inexact(input),
        _ => Shape::UNKNOWN,
    }
}
