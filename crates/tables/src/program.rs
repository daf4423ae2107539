//! Compiles the sources of all tables for one type of document.
//!
//! A *scope* is a loop that is a row, or in which a path begins. The paths that begin in one scope
//! form a tree of nodes, and each value that they take has a *slot* in every open loop of that scope.

use foldhash::HashMap;
use recordmill_core::column::ColumnType;
use recordmill_core::{JsonBuffer, JsonLiteral, did_you_mean};
use recordmill_settings::{ColumnValue, InvalidSettings, PeriodEnd, TableSource};
use wildmatch::WildMatch;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::document::DocumentKind;
use crate::expression::{
    Choice, CodeReference, CodeTest, ExpressionError, Extent, Field, Operand, Parser, Path, Start,
    Step, XML_TEXT,
};
use crate::row::ORIGIN_COLUMNS;
use crate::table_set::{TABLE_KEY, Table};

/// The scope of the whole message.
pub(crate) const MESSAGE_SCOPE: usize = 0;

/// The elements whose format stands in another, by a code of their standard.
const DATE_FORMAT_KEYS: [(&str, &str); 4] =
    [("DTM01_2", "DTM01_3"), ("DTM06", "DTM05"), ("DTP03", "DTP02"), ("DMG02", "DMG01")];

/// What `$currency` stands for: that of the invoice or order, or else the first that the message names.
const CURRENCY: &str = "/CUX01_2[01_3=4|9] // /CUX02_2[02_3=4|9] // /CUX01_2 // /MOA01_3[01_3=*] // /TAX/MOA01_3[01_3=*]";

/// A tag or key as a number, which is quick to compare.
pub(crate) type NameId = u64;

#[inline(always)]
pub(crate) fn name_id(name: &[u8]) -> NameId {
    if name.len() > size_of::<NameId>() {
        return xxh3_64(name);
    }
    name.iter().fold(0, |id, &byte| id << 8 | NameId::from(byte))
}

#[derive(Clone, PartialEq)]
pub(crate) struct Test {
    pub field: NameId,
    pub codes: Vec<String>,
    pub code_source: CodeSource,
    pub is_negated: bool,
}

/// Where a test's codes come from. The slots are those of the message.
#[derive(Clone, PartialEq)]
pub(crate) enum CodeSource {
    Listed,
    Slot(usize),
    /// The first of these slots that is filled. A test passes if none is, or if its field is empty.
    Currency(Vec<usize>),
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Selector {
    pub name: NameId,
    pub tests: Vec<Test>,
}

#[derive(Default)]
pub(crate) struct Scope {
    pub selector: Selector,
    /// The scope that must have opened directly above it.
    pub parent: Option<usize>,
    /// The node of the loop's own segment.
    pub node: usize,
    pub slot_count: usize,
    /// The sources whose rows it makes.
    pub sources: Vec<usize>,
}

/// A segment that a path reaches, with the values that are taken of it.
#[derive(Default)]
pub(crate) struct Node {
    pub children: Vec<(Selector, usize)>,
    pub captures: Vec<Capture>,
    /// The slot that holds the rank of the best segment that has reached this node.
    pub rank_slot: usize,
    /// The slots that are emptied at each such segment, since they hold for its loop alone.
    pub loop_slots: Vec<usize>,
}

/// One field that is copied into a slot.
pub(crate) struct Capture {
    pub field: CapturedField,
    pub extent: Extent,
    pub slot: usize,
    /// For [`Extent::FirstInEachLoop`], the slot that notes whether the open loop has had its segment.
    pub taken_slot: usize,
}

#[derive(PartialEq)]
pub(crate) enum CapturedField {
    Named(NameId),
    /// The same with its blanks.
    Untrimmed(NameId),
    Joined(Vec<NameId>),
    AfterCode {
        code_and_value_keys: Vec<(NameId, NameId)>,
        codes: Vec<String>,
    },
    Position,
    Several,
}

/// Which open loop of a scope a value is taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The row's own loop.
    Own,
    /// The innermost one, which may be the row's own.
    Nearest,
    /// The innermost one that is not the row's own.
    Above,
}

/// A loop that a source takes values from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SourceLoop {
    pub scope: usize,
    pub reach: Reach,
}

#[derive(Clone, Copy)]
pub(crate) struct SlotRef {
    /// An index in [`Source::loops`].
    pub source_loop: usize,
    pub slot: usize,
}

pub(crate) enum Factor {
    Text(String),
    Slot {
        value: SlotRef,
        date_format: Option<SlotRef>,
    },
    /// The slot holds the values of several segments.
    List(SlotRef),
    /// The slot holds the position of the loop's first segment.
    Key(SlotRef),
}

pub(crate) struct Formula {
    pub alternatives: Vec<Choice<Factor>>,
    /// The slot of each term with the index of its alternative, as far as the terms are just slots.
    /// Most formulas have no others, and this list is quick to search.
    pub leading_slots: Vec<(SlotRef, usize)>,
    /// The index of the first alternative that `leading_slots` does not cover.
    pub first_uncovered: usize,
}

impl Formula {
    fn new(alternatives: Vec<Choice<Factor>>) -> Self {
        let mut leading_slots = Vec::new();
        let mut first_uncovered = 0;
        let only_slot = |product: &Vec<Factor>| match product[..] {
            [Factor::Slot { value: slot, .. } | Factor::List(slot) | Factor::Key(slot)] => {
                Some(slot)
            }
            _ => None,
        };
        while let Some(Choice { sum, unless }) = alternatives.get(first_uncovered)
            && unless.is_empty()
            && let Some(slots) = sum.iter().map(only_slot).collect::<Option<Vec<_>>>()
        {
            leading_slots.extend(slots.into_iter().map(|slot| (slot, first_uncovered)));
            first_uncovered += 1;
        }
        Self { alternatives, leading_slots, first_uncovered }
    }
}

/// How one column's value is found and written.
pub(crate) struct Cell {
    /// The row's text since the value before. It has the columns that this source leaves empty.
    pub prefix: JsonLiteral,
    pub column: String,
    pub column_type: ColumnType,
    /// The formula as the definition writes it, for messages.
    pub written: String,
    pub formula: Formula,
    pub implied_decimals: u8,
    pub currency: Option<Formula>,
    /// The units of the parts of a sum.
    pub units: Option<Formula>,
    /// What the parts of a sum are parts of.
    pub parts_of: Option<Formula>,
    pub whole_unit: Option<Formula>,
    pub period: PeriodEnd,
    pub separator: String,
    pub width: u8,
    /// Each pattern, with the value that it stands for.
    pub codes: Vec<(WildMatch, String)>,
}

/// A compiled `[[table.source]]`, or one of the rows that it repeats.
pub(crate) struct Source {
    /// Its index in the set.
    pub table: usize,
    /// A hash of its table's name and of its place among that table's sources.
    hash: u64,
    pub loops: Vec<SourceLoop>,
    /// A loop is a row only if this has a value.
    pub when: Option<Formula>,
    pub cells: Vec<Cell>,
    /// The row's text after the last value, up to the columns of its origin.
    pub suffix: JsonBuffer,
}

impl Source {
    /// A row's id has the source's hash in its upper half, and the row's place in its lower half.
    #[inline]
    pub fn row_id(&self, place: u64) -> u64 {
        // The journal stores the id as a signed number, and it must not be 0.
        const SIGN_BIT: u64 = 1 << 63;
        const NONZERO_BIT: u64 = 1 << 62;
        let id = (self.hash << 32) | (place & u64::from(u32::MAX));
        (id & !SIGN_BIT) | NONZERO_BIT
    }
}

pub(crate) struct Program {
    pub kind: DocumentKind,
    pub scopes: Vec<Scope>,
    pub nodes: Vec<Node>,
    pub sources: Vec<Source>,
    /// For each name that anything asks for, the scopes that it may open.
    pub scopes_by_name: HashMap<NameId, Vec<usize>>,
}

impl Program {
    pub fn new(document: &str) -> Self {
        Self {
            kind: DocumentKind::of(document),
            scopes: vec![Scope { slot_count: 1, ..Scope::default() }],
            nodes: vec![Node::default()],
            sources: Vec::new(),
            scopes_by_name: HashMap::default(),
        }
    }

    pub fn add_source(
        &mut self,
        source: &TableSource,
        table: &Table,
        is_tagged: bool,
    ) -> Result<(), InvalidSettings> {
        let row_path = Parser::row_path(self.kind, source.each.get_ref())
            .map_err(|error| InvalidSettings::at(source.each.span(), error.to_string()))?;
        let mut scope = row_path.is_from_message.then_some(MESSAGE_SCOPE);
        for step in &row_path.steps {
            let selector = self.selector(step);
            scope = Some(self.scope(selector, scope));
        }
        let scope = scope.unwrap_or(MESSAGE_SCOPE);
        let row_name = row_path.steps.last().map_or("", |step| &step.name);

        let times = source.repeat.map_or(1, |repeat| repeat.times.get());
        for repetition in 0..usize::from(times) {
            let parser = Parser {
                kind: self.kind,
                row_name,
                repetition: source.repeat.map(|repeat| (repeat, repetition)),
            };
            let mut compiler =
                SourceCompiler { program: self, parser, scope, repetition, loops: Vec::new() };
            let compiled = compiler.compile(source, table, is_tagged)?;
            self.scopes[scope].sources.push(self.sources.len());
            self.sources.push(compiled);
        }
        Ok(())
    }

    fn scope(&mut self, selector: Selector, parent: Option<usize>) -> usize {
        let named = self.scopes_by_name.entry(selector.name).or_default();
        for &index in named.iter() {
            if self.scopes[index].selector == selector && self.scopes[index].parent == parent {
                return index;
            }
        }
        named.push(self.scopes.len());
        let node = self.nodes.len();
        self.nodes.push(Node::default());
        self.scopes.push(Scope { selector, parent, node, slot_count: 1, sources: Vec::new() });
        self.scopes.len() - 1
    }

    /// The scope of each loop that fits `step`, whatever stands above it.
    fn scope_anywhere(&mut self, step: &Step) -> usize {
        let selector = self.selector(step);
        self.scope(selector, None)
    }

    fn new_slot(&mut self, scope: usize) -> usize {
        self.scopes[scope].slot_count += 1;
        self.scopes[scope].slot_count - 1
    }

    /// The node that these steps lead to from a scope's own segment.
    fn node(&mut self, scope: usize, steps: &[Step]) -> usize {
        let mut node = self.scopes[scope].node;
        for step in steps {
            let selector = self.selector(step);
            let known = self.nodes[node].children.iter().find(|(known, _)| *known == selector);
            if let Some(&(_, child)) = known {
                node = child;
                continue;
            }
            self.scopes_by_name.entry(selector.name).or_default();
            let child = self.nodes.len();
            let rank_slot = self.new_slot(scope);
            self.nodes.push(Node { rank_slot, ..Node::default() });
            self.nodes[node].children.push((selector, child));
            node = child;
        }
        node
    }

    fn slot(&mut self, scope: usize, path: &Path, field: CapturedField) -> usize {
        let Path { steps, extent, .. } = path;
        let node = self.node(scope, steps);
        let mut captures = self.nodes[node].captures.iter();
        if let Some(known) = captures.find(|it| it.field == field && it.extent == *extent) {
            return known.slot;
        }
        let slot = self.new_slot(scope);
        let mut taken_slot = 0;
        if *extent == Extent::FirstInEachLoop {
            taken_slot = self.new_slot(scope);
            let parent = self.node(scope, &steps[..steps.len().saturating_sub(1)]);
            self.nodes[parent].loop_slots.push(taken_slot);
        }
        self.nodes[node].captures.push(Capture { field, extent: *extent, slot, taken_slot });
        slot
    }

    fn selector(&mut self, step: &Step) -> Selector {
        Selector { name: name_id(step.name.as_bytes()), tests: self.tests(&step.tests) }
    }

    fn tests(&mut self, tests: &[CodeTest]) -> Vec<Test> {
        let compile = |test: &CodeTest| Test {
            field: name_id(test.field.as_bytes()),
            codes: test.codes.clone(),
            code_source: match &test.reference {
                None => CodeSource::Listed,
                Some(CodeReference::RootChild(name)) => {
                    CodeSource::Slot(self.slot_of_root_child(name))
                }
                Some(CodeReference::Currency) => CodeSource::Currency(self.slots_of_currency()),
            },
            is_negated: test.is_negated,
        };
        tests.iter().map(compile).collect()
    }

    fn slots_of_currency(&mut self) -> Vec<usize> {
        let parser = Parser { kind: self.kind, row_name: "", repetition: None };
        let choices = parser.expression(CURRENCY).unwrap_or_default();
        let mut slots = Vec::new();
        for operand in choices.iter().flat_map(|choice| choice.sum.iter().flatten()) {
            if let Operand::Path(path @ Path { field: Field::Named(key), .. }) = operand {
                let field = CapturedField::Named(name_id(key.as_bytes()));
                slots.push(self.slot(MESSAGE_SCOPE, path, field));
            }
        }
        slots
    }

    fn slot_of_root_child(&mut self, name: &str) -> usize {
        let path = Path {
            start: Start::Message,
            steps: vec![Step { name: name.into(), tests: Vec::new() }],
            field: Field::Named(XML_TEXT.into()),
            extent: Extent::Best,
        };
        self.slot(MESSAGE_SCOPE, &path, CapturedField::Named(name_id(XML_TEXT.as_bytes())))
    }
}

/// Why a column's value cannot be compiled.
#[derive(Debug, thiserror::Error)]
enum CellError {
    #[error(transparent)]
    Expression(#[from] ExpressionError),
    #[error("this makes a number, but the column `{column}` is {column_type}")]
    NumberInOtherColumn { column: String, column_type: ColumnType },
}

/// Compiles one source, or one of the rows that it repeats.
struct SourceCompiler<'a> {
    program: &'a mut Program,
    parser: Parser<'a>,
    /// The scope of the row.
    scope: usize,
    repetition: usize,
    loops: Vec<SourceLoop>,
}

/// What becomes of the blanks round a value. Pieces of a fixed width keep theirs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blanks {
    Trimmed,
    Kept,
}

impl SourceCompiler<'_> {
    fn compile(
        &mut self,
        source: &TableSource,
        table: &Table,
        is_tagged: bool,
    ) -> Result<Source, InvalidSettings> {
        let columns = &table.columns[..table.columns.len() - ORIGIN_COLUMNS.len()];
        for (name, value) in &source.values {
            if !columns.iter().any(|(column, _)| column == name) {
                let suggestion = did_you_mean(name, columns.iter().map(|(column, _)| &**column));
                let message = format!("`columns` does not list `{name}`{suggestion}");
                return Err(InvalidSettings::at(value.span(), message));
            }
        }
        let mut when = None;
        if let Some(text) = &source.when {
            let formula = self.formula(text.get_ref(), Blanks::Trimmed);
            when =
                Some(formula.map_err(|error| InvalidSettings::at(text.span(), error.to_string()))?);
        }

        let mut cells = Vec::new();
        let mut text = JsonBuffer::default();
        text.byte(b'{');
        if is_tagged {
            text.key(TABLE_KEY.as_bytes());
            text.string(table.name.as_bytes());
            text.byte(b',');
        }
        for (name, column_type) in columns {
            text.key(name.as_bytes());
            if let Some(value) = source.values.get(name) {
                let prefix = std::mem::take(&mut text);
                let cell = self
                    .cell(value.get_ref(), name, *column_type, prefix)
                    .map_err(|error| InvalidSettings::at(value.span(), error.to_string()))?;
                cells.push(cell);
            } else {
                text.raw(b"null");
            }
            text.byte(b',');
        }
        let earlier = self.program.sources.iter().filter(|other| other.table == table.index);
        let hash = xxh3_64_with_seed(table.name.as_bytes(), earlier.count() as u64);
        Ok(Source {
            hash,
            table: table.index,
            loops: std::mem::take(&mut self.loops),
            when,
            cells,
            suffix: text,
        })
    }

    fn cell(
        &mut self,
        value: &ColumnValue,
        column: &str,
        column_type: ColumnType,
        prefix: JsonBuffer,
    ) -> Result<Cell, CellError> {
        let blanks = if value.width > 0 { Blanks::Kept } else { Blanks::Trimmed };
        let formula = self.formula(&value.from, blanks)?;
        let multiplies = formula
            .alternatives
            .iter()
            .flat_map(|choice| &choice.sum)
            .any(|product| product.len() > 1);
        let has_decimals = value.implied_decimals > 0 || value.currency.is_some();
        if (multiplies || has_decimals) && !column_type.is_number() {
            return Err(CellError::NumberInOtherColumn { column: column.into(), column_type });
        }
        let mut codes = Vec::new();
        // The empty meaning stands for null. It comes last, so it gets only the codes that no other has.
        let named_meanings = value.codes.iter().filter(|(meaning, _)| !meaning.is_empty());
        for (meaning, patterns) in named_meanings.chain(value.codes.get_key_value("")) {
            for pattern in patterns.iter() {
                codes.push((WildMatch::new_case_insensitive(pattern), meaning.clone()));
            }
        }
        Ok(Cell {
            prefix: JsonLiteral::new(prefix.as_bytes()),
            column: column.into(),
            column_type,
            written: value.from.clone(),
            formula,
            implied_decimals: value.implied_decimals,
            currency: self.optional_formula(value.currency.as_deref())?,
            units: self.optional_formula(value.units.as_deref())?,
            parts_of: self.optional_formula(value.parts_of.as_deref())?,
            whole_unit: self.optional_formula(value.whole_unit.as_deref())?,
            period: value.period,
            separator: value.separator.clone().unwrap_or_else(|| " ".into()),
            width: value.width,
            codes,
        })
    }

    fn optional_formula(&mut self, text: Option<&str>) -> Result<Option<Formula>, ExpressionError> {
        text.map(|text| self.formula(text, Blanks::Trimmed)).transpose()
    }

    fn formula(&mut self, text: &str, blanks: Blanks) -> Result<Formula, ExpressionError> {
        let expression = self.parser.expression(text)?;
        let mut formula = Vec::new();
        for Choice { sum, unless } in expression {
            let mut terms = Vec::new();
            for product in sum {
                terms.push(
                    product.into_iter().map(|operand| self.factor(operand, blanks)).collect(),
                );
            }
            let unless = unless.into_iter().map(|operand| self.factor(operand, blanks)).collect();
            formula.push(Choice { sum: terms, unless });
        }
        Ok(Formula::new(formula))
    }

    fn factor(&mut self, operand: Operand, blanks: Blanks) -> Factor {
        let path = match operand {
            Operand::Text(text) => return Factor::Text(text),
            Operand::Path(path) if path.field == Field::Key => {
                Path { extent: Extent::Best, ..path }
            }
            Operand::Path(path) => path,
        };
        let id = |key: &str| name_id(key.as_bytes());
        match &path.field {
            Field::Repetition => Factor::Text((self.repetition + 1).to_string()),
            Field::Several => Factor::List(
                self.slot(&Path { extent: Extent::All, ..path.clone() }, CapturedField::Several),
            ),
            Field::Key => Factor::Key(self.slot(&path, CapturedField::Position)),
            Field::AfterCode { code_and_value_keys, codes } => {
                let keys = code_and_value_keys.iter().map(|(code, value)| (id(code), id(value)));
                let field = CapturedField::AfterCode {
                    code_and_value_keys: keys.collect(),
                    codes: codes.clone(),
                };
                let value = self.slot(&path, field);
                if path.extent != Extent::Best {
                    Factor::List(value)
                } else {
                    Factor::Slot { value, date_format: None }
                }
            }
            Field::Joined(keys) => {
                let keys = keys.iter().map(|key| id(key)).collect();
                Factor::List(self.slot(&path, CapturedField::Joined(keys)))
            }
            Field::Named(key) if blanks == Blanks::Kept => {
                Factor::List(self.slot(&path, CapturedField::Untrimmed(id(key))))
            }
            Field::Named(key) if path.extent != Extent::Best => {
                Factor::List(self.slot(&path, CapturedField::Named(id(key))))
            }
            Field::Named(key) => {
                let value = self.slot(&path, CapturedField::Named(id(key)));
                let format_key = DATE_FORMAT_KEYS.iter().find(|(date_key, _)| date_key == key);
                let date_format =
                    format_key.map(|(_, key)| self.slot(&path, CapturedField::Named(id(key))));
                Factor::Slot { value, date_format }
            }
        }
    }

    fn slot(&mut self, path: &Path, field: CapturedField) -> SlotRef {
        let program = &mut *self.program;
        let (scope, reach) = match &path.start {
            Start::Row(own_tests) if own_tests.is_empty() => (self.scope, Reach::Own),
            Start::Row(own_tests) => {
                let name = program.scopes[self.scope].selector.name;
                let tests = program.tests(own_tests);
                (program.scope(Selector { name, tests }, None), Reach::Own)
            }
            Start::Message => (MESSAGE_SCOPE, Reach::Nearest),
            Start::Nearest(step) => (program.scope_anywhere(step), Reach::Nearest),
            Start::Above(step) => (program.scope_anywhere(step), Reach::Above),
        };
        let slot = program.slot(scope, path, field);
        let wanted = SourceLoop { scope, reach };
        if let Some(source_loop) = self.loops.iter().position(|known| *known == wanted) {
            return SlotRef { source_loop, slot };
        }
        self.loops.push(wanted);
        SlotRef { source_loop: self.loops.len() - 1, slot }
    }
}
