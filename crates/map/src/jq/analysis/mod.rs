//! Works out from a plan which columns its results have, and which fields of its input it reads.
//!
//! The plan is run once on [`Shape`]s in place of values. Both answers must hold for every record,
//! so whatever is in doubt is unknown. A part of the input that is used in any way but by naming a
//! field is *read whole*.

mod builtins;
mod columns;
mod operators;
mod shape;
mod structure;

use recordmill_core::column::{ColumnType, ExpectedColumns, RecordShape};
use recordmill_core::projection::Projection;

use self::shape::{InputPart, ObjectShape, Others, Shape};
use super::plan::{Constant, Global, Node, Op, Plan};

/// The analysis gives up after this many steps. Only loops in loops, many deep, take more.
const MAX_STEPS: usize = 200_000;
/// A loop's state has settled after this many rounds, or else is unknown.
const MAX_ROUNDS: usize = 4;

pub struct Analysis {
    pub columns: ExpectedColumns,
    pub projection: Projection,
}

pub fn analyse(plan: &Plan, record: &RecordShape) -> Analysis {
    let projection = Projection::NOTHING;
    let mut analyser = Analyser {
        plan,
        record,
        projection,
        scope: Vec::new(),
        steps: 0,
        may_hide_decimals: false,
    };
    let input = match record {
        RecordShape::Unknown => analyser.give_up(),
        RecordShape::Row(_) | RecordShape::Segments(_) => Shape::input(InputPart::Record),
    };
    let output = analyser.run(&plan.main, &input);
    let may_hide_decimals = analyser.may_hide_decimals;
    analyser.read_whole(&output);
    let columns = ExpectedColumns { may_hide_decimals, ..analyser.columns(&output) };
    Analysis { columns, projection: analyser.projection }
}

struct Analyser<'p> {
    plan: &'p Plan,
    record: &'p RecordShape,
    /// What has been read so far.
    projection: Projection,
    scope: Vec<Shape>,
    steps: usize,
    /// Whether a decimal has gone into a value of which nothing is known.
    may_hide_decimals: bool,
}

impl Analyser<'_> {
    /// Assumes that all of the input is read, and gives a value of which nothing is known.
    fn give_up(&mut self) -> Shape {
        self.projection = Projection::default();
        Shape::UNKNOWN
    }

    /// Counts a step. Past [`MAX_STEPS`], it gives up and returns `false`.
    fn take_step(&mut self) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            self.give_up();
            return false;
        }
        true
    }

    fn run(&mut self, node: &Node, input: &Shape) -> Shape {
        if *input == Shape::Nothing {
            return Shape::Nothing;
        }
        if !self.take_step() {
            return Shape::UNKNOWN;
        }
        match &node.op {
            Op::Identity => input.clone(),
            Op::Constant(constant) => constant_shape(constant),
            Op::Prebuilt(index) => self.run(&self.plan.prebuilt[*index], input),
            Op::Variable { depth } => self.scope[self.scope.len() - 1 - depth].clone(),
            Op::Global(global) => self.global(*global),
            Op::Break { .. } => Shape::Nothing,
            Op::Field { target, name, .. } => {
                let target = self.run(target, input);
                self.field(&target, name)
            }
            Op::Index { target, key, .. } => {
                let key = self.run_whole(key, input);
                let target = self.run(target, input);
                self.index(&target, &key)
            }
            Op::Slice { target, from, to, .. } => {
                self.run_whole(from, input);
                self.run_whole(to, input);
                match self.run(target, input) {
                    Shape::Scalar(_) => Shape::TEXT,
                    other => other,
                }
            }
            Op::Iterate { target, .. } => {
                let target = self.run(target, input);
                self.item(&target)
            }
            Op::Array(items) => Shape::array(self.run(items, input)),
            Op::FixedObject(members) => {
                let members =
                    members.iter().map(|(key, value)| (key.clone(), self.run(value, input)));
                ObjectShape { members: members.collect(), others: Others::None, is_exact: true }
                    .into()
            }
            Op::Object(parts) => self.object(parts, input),
            Op::Interpolation(parts) => {
                for part in parts {
                    self.run_whole(part, input);
                }
                Shape::TEXT
            }
            Op::Negate(operand) => {
                let operand = self.run_whole(operand, input);
                Shape::known(operators::likely_number_type(&operand))
            }
            Op::Binary(operator, left, right) => {
                let left = self.run(left, input);
                let right = self.run(right, input);
                self.operator(*operator, &left, &right)
            }
            Op::Assign { kind, paths, value } => self.assign(*kind, paths, value, input),
            Op::Builtin { builtin, arguments } => self.builtin(builtin, arguments, input),
            _ => self.run_flow(node, input),
        }
    }

    /// Runs the operations that only pass values on, such as pipes, conditions and loops.
    fn run_flow(&mut self, node: &Node, input: &Shape) -> Shape {
        match &node.op {
            Op::Pipe(left, right) => {
                let between = self.run(left, input);
                self.run(right, &between)
            }
            Op::And(left, right) | Op::Or(left, right) => {
                self.run(left, input);
                self.run(right, input);
                Shape::BOOLEAN
            }
            Op::Alternative(left, right) => self.run_either([left, right].map(Box::as_ref), input),
            Op::Comma(parts) => self.run_either(parts, input),
            Op::If { condition, then, otherwise } => {
                self.run(condition, input);
                self.run_either([then, otherwise].map(Box::as_ref), input)
            }
            Op::Try { body, handler } => {
                let body = self.run(body, input);
                let handler = self.run(handler, &Shape::UNKNOWN);
                self.join(&body, &handler)
            }
            Op::Bind { source, body } => {
                let variable = self.run(source, input);
                self.run_with(variable, body, input)
            }
            Op::Reduce { source, start, update } => {
                let item = self.run(source, input);
                let start = self.run(start, input);
                self.settle(start, &item, update)
            }
            Op::Foreach { source, start, update, extract } => {
                let item = self.run(source, input);
                let start = self.run(start, input);
                let state = self.settle(start, &item, update);
                self.run_with(item, extract, &state)
            }
            Op::Label(body) => self.run_with(Shape::Nothing, body, input),
            Op::First(values) => self.run(values, input),
            // Paths and recursion may reach anything, through any variable.
            _ => {
                self.read_whole(input);
                self.give_up()
            }
        }
    }

    fn run_either<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n Node>,
        input: &Shape,
    ) -> Shape {
        let mut either = Shape::Nothing;
        for node in nodes {
            let shape = self.run(node, input);
            either = self.join(&either, &shape);
        }
        either
    }

    /// Runs a node whose result is looked into.
    fn run_whole(&mut self, node: &Node, input: &Shape) -> Shape {
        let shape = self.run(node, input);
        self.read_whole(&shape);
        shape
    }

    fn run_with(&mut self, variable: Shape, node: &Node, input: &Shape) -> Shape {
        self.scope.push(variable);
        let shape = self.run(node, input);
        self.scope.pop();
        shape
    }

    /// The state of a `reduce` or `foreach` after any number of items.
    fn settle(&mut self, mut state: Shape, item: &Shape, update: &Node) -> Shape {
        for _ in 0..MAX_ROUNDS {
            let mut next = self.run_with(item.clone(), update, &state);
            // An update that yields nothing leaves null.
            next = self.join(&next, &Shape::Null);
            next = self.join(&state, &next);
            if next == state {
                return state;
            }
            state = next;
        }
        self.give_up()
    }

    fn global(&mut self, global: Global) -> Shape {
        match (global, self.record) {
            (Global::Index | Global::Records, _) => Shape::INTEGER,
            (Global::Input, _) => Shape::TEXT,
            (Global::Envelope, RecordShape::Segments(_)) => Shape::input(InputPart::Envelope),
            (Global::Envelope, _) => self.give_up(),
        }
    }
}

fn constant_shape(constant: &Constant) -> Shape {
    match constant {
        Constant::Null => Shape::Null,
        Constant::Bool(_) => Shape::BOOLEAN,
        Constant::Decimal(decimal) if decimal.scale() == 0 => Shape::INTEGER,
        Constant::Decimal(decimal) => {
            Shape::known(ColumnType::decimal_with_places(decimal.scale()))
        }
        Constant::Literal(_) => Shape::Scalar(Default::default()),
        Constant::Text(_) => Shape::TEXT,
    }
}
