//! The shapes that operators and assignments give.

use recordmill_core::column::{ColumnType, TypeHint};

use super::Analyser;
use super::shape::{ObjectShape, Others, Shape};
use crate::jq::plan::{Node, Op};
use crate::jq::syntax::{Assignment, Operator};

impl Analyser<'_> {
    pub(super) fn operator(&mut self, operator: Operator, left: &Shape, right: &Shape) -> Shape {
        if *left == Shape::Nothing || *right == Shape::Nothing {
            return Shape::Nothing;
        }
        if operator == Operator::Add {
            return self.sum(left, right);
        }
        // Comparing with a scalar does not look into the other side.
        if !left.is_scalar() && !right.is_scalar() {
            self.unknown_from(&[left, right]);
        }
        let has_number = left.is_number() || right.is_number();
        let exact = arithmetic_type(left, right);
        match operator {
            Operator::Subtract if has_number => Shape::known(exact),
            Operator::Multiply if left.is_text() || right.is_text() => Shape::TEXT,
            Operator::Multiply if left.is_number() && right.is_number() => Shape::known(exact),
            Operator::Multiply if has_number => Shape::Scalar(TypeHint::Likely(exact)),
            Operator::Subtract | Operator::Multiply => likely(exact, left, right),
            Operator::Divide if has_number => Shape::known(ColumnType::Double),
            Operator::Divide if left.is_text() || right.is_text() => Shape::array(Shape::TEXT),
            Operator::Divide => Shape::Any(TypeHint::Likely(ColumnType::Double)),
            Operator::Remainder if exact == ColumnType::Integer => Shape::INTEGER,
            Operator::Remainder => Shape::known(ColumnType::DECIMAL),
            _ => Shape::BOOLEAN,
        }
    }

    pub(super) fn sum(&mut self, left: &Shape, right: &Shape) -> Shape {
        match (left, right) {
            (Shape::Null, other) | (other, Shape::Null) => other.clone(),
            (Shape::Array(_), Shape::Array(_)) => self.join(left, right),
            (Shape::Object(_), Shape::Object(added)) => self.merge(left, added),
            (Shape::Any(_), Shape::Object(added)) => {
                self.merge(&ObjectShape::UNKNOWN.into(), added)
            }
            // Either side may be null, and the sum is then the other, whatever that is.
            _ if !left.is_scalar() || !right.is_scalar() => {
                self.unknown_from(&[left, right]);
                if left.is_text() || right.is_text() {
                    return Shape::Any(TypeHint::Likely(ColumnType::Text));
                }
                Shape::Any(TypeHint::Likely(arithmetic_type(left, right)))
            }
            _ if left.is_text() && right.is_text() => Shape::TEXT,
            _ if left.is_text() || right.is_text() => {
                Shape::Scalar(TypeHint::Likely(ColumnType::Text))
            }
            _ if left.is_number() && right.is_number() => {
                Shape::known(arithmetic_type(left, right))
            }
            _ => Shape::Scalar(TypeHint::Likely(arithmetic_type(left, right))),
        }
    }

    /// The object `left` with the members of `added`.
    fn merge(&mut self, left: &Shape, added: &ObjectShape) -> Shape {
        let Shape::Object(own) = left else { return self.unknown_from(&[left]) };
        if added.others != Others::None {
            // Any member may be replaced by one that is not known.
            self.unknown_from(&[left, &added.clone().into()]);
            return ObjectShape::UNKNOWN.into();
        }
        let mut merged =
            ObjectShape { is_exact: own.is_exact && added.is_exact, ..(**own).clone() };
        for (key, member) in &added.members {
            let mut member = member.clone();
            if !added.is_exact {
                let before = self.field(left, key);
                member = self.join(&before, &member);
            }
            merged.set(key, member);
        }
        merged.into()
    }

    pub(super) fn assign(
        &mut self,
        kind: Assignment,
        paths: &Node,
        value: &Node,
        input: &Shape,
    ) -> Shape {
        let Some(paths) = constant_paths(paths) else {
            let new = self.run(value, &Shape::UNKNOWN);
            self.read_into_unknown(&new);
            self.read_into_unknown(input);
            return self.give_up();
        };
        let mut result = input.clone();
        for path in paths {
            let old = path.iter().fold(result.clone(), |shape, key| self.field(&shape, key));
            let new = self.run(value, if kind == Assignment::Update { &old } else { input });
            let new = match kind {
                Assignment::Set | Assignment::Update => new,
                Assignment::Default => self.join(&old, &new),
                Assignment::Arithmetic(operator) => self.operator(operator, &old, &new),
            };
            // An update that yields nothing deletes its member.
            let may_delete = kind == Assignment::Update && !always_yields(value);
            let new = if may_delete { self.join(&new, &Shape::Null) } else { new };
            result = self.with_member(&result, &path, new);
            if may_delete {
                result = inexact(&result);
            }
        }
        result
    }

    fn with_member(&mut self, shape: &Shape, path: &[&str], new: Shape) -> Shape {
        let Some((key, rest)) = path.split_first() else { return new };
        let mut object = match shape {
            Shape::Object(object) => (**object).clone(),
            Shape::Null => {
                ObjectShape { members: Vec::new(), others: Others::None, is_exact: true }
            }
            _ => {
                self.read_whole(shape);
                ObjectShape::UNKNOWN
            }
        };
        let child = self.field(shape, key);
        object.set(key, self.with_member(&child, rest, new));
        object.into()
    }
}

/// The type of exact arithmetic. It is an integer only between counts.
fn arithmetic_type(left: &Shape, right: &Shape) -> ColumnType {
    likely_number_type(left).common(likely_number_type(right)).unwrap_or(ColumnType::DECIMAL)
}

/// The type that a shape has if it is a number.
pub(super) fn likely_number_type(shape: &Shape) -> ColumnType {
    let number_type = shape.hint().column_type().filter(|known| known.is_number());
    number_type.unwrap_or(ColumnType::DECIMAL)
}

fn likely(number_type: ColumnType, left: &Shape, right: &Shape) -> Shape {
    let hint = TypeHint::Likely(number_type);
    if left.is_scalar() || right.is_scalar() { Shape::Scalar(hint) } else { Shape::Any(hint) }
}

/// The same shape, where members may be missing at any depth.
pub(super) fn inexact(shape: &Shape) -> Shape {
    match shape {
        Shape::Object(object) => ObjectShape { is_exact: false, ..(**object).clone() }.into(),
        other => other.clone(),
    }
}

/// The keys of each path, if the node is only fields, such as `.a.b` or `(.a, .b)`.
fn constant_paths(node: &Node) -> Option<Vec<Vec<&str>>> {
    match &node.op {
        Op::Identity => Some(vec![Vec::new()]),
        Op::Field { target, name, .. } => {
            let mut paths = constant_paths(target)?;
            for path in &mut paths {
                path.push(name);
            }
            Some(paths)
        }
        Op::Comma(parts) => {
            Some(parts.iter().map(constant_paths).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// Whether the node is of the plain kind that yields a value or fails. A `false` may be wrong.
fn always_yields(node: &Node) -> bool {
    match &node.op {
        Op::Identity | Op::Constant(_) | Op::Variable { .. } | Op::Array(_) => true,
        Op::Builtin { builtin, arguments } => {
            builtin.is_single() && arguments.iter().all(always_yields)
        }
        Op::Pipe(a, b) | Op::Binary(_, a, b) => always_yields(a) && always_yields(b),
        _ => false,
    }
}
