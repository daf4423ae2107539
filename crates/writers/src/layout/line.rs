//! Makes a line from its fields, which is the reverse of the layout's decoder.
//!
//! Several nodes may share a tag, and a node may have variants. Each candidate is tried in turn, and
//! the line is read back, so that a reader is sure to give it to the node that it was made by.

use std::sync::Arc;

use recordmill_core::decimal::DOUBTFUL_POINT;
use recordmill_core::{Charset, Code, counted, did_you_mean, quoted, same_name};
use recordmill_definitions::layout::{
    ColumnSurvey, Formula, Layout, LayoutDecoder, LayoutNode, LineReader, LineShape, Matcher,
    ValueType, VariantContext, check_digit,
};
use recordmill_definitions::table::{CellSyntax, CsvDialect};

use super::field::{FieldSyntax, format_value, has_line_break, refuse_field};
use crate::charset::check_each_character;
use crate::error::{Refusal, SetupError};
use crate::options::WriterDefinitions;

/// A field as a record has it.
#[derive(Clone, Copy)]
pub(super) struct GivenField<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// Whether the value is text such as `1.234`, which no number field may take.
    pub has_doubtful_point: bool,
}

/// A line, with the node that it was made by.
pub(super) struct NodeLine {
    pub node: usize,
    pub text: Vec<u8>,
}

/// Makes the lines of a layout, without their line ends.
#[derive(Clone)]
pub struct LineWriter {
    /// Reads lines back.
    pub(super) decoder: Arc<LayoutDecoder>,
    pub(super) syntax: FieldSyntax,
    /// By node and field: what stands where no value is given.
    defaults: Arc<[Vec<String>]>,
    /// The character that ends each line, before its line end.
    pub(super) terminator: Option<char>,
    /// The width that each line is padded to.
    pub(super) record_length: Option<usize>,
    /// For each field of the present line, the index of the given field that it takes.
    given_indexes: Vec<Option<usize>>,
    /// How many cells the present line's field with `repeat` was given.
    repeated_cells: usize,
    /// Which variants the earlier lines of the present record call for.
    context: VariantContext,
}

impl LineWriter {
    /// `delimiter` is used if the layout has no widths.
    pub fn new(
        definitions: WriterDefinitions<'_>,
        charset: Charset,
        delimiter: char,
    ) -> Result<Self, SetupError> {
        let layout = definitions.layout.cloned().ok_or(SetupError::NoLayout)?;
        if layout.is_binary() {
            return Err(SetupError::BinaryLayout);
        }
        let input = &definitions.settings.input;
        let quote = match input.quote {
            Some(setting) => setting.0.map(|quote| quote as u8),
            None => Some(b'"'),
        };
        let shape = if layout.has_widths {
            LineShape::Widths(input.widths)
        } else {
            LineShape::Cells(CellSyntax::Delimited(CsvDialect::new(delimiter, quote)))
        };
        let defaults_of = |node: &LayoutNode| {
            (0..node.fields.len()).map(|field| default_value(&layout, node, field)).collect()
        };
        Ok(Self {
            defaults: layout.nodes.iter().map(defaults_of).collect(),
            decoder: Arc::new(LayoutDecoder {
                survey: Arc::new(ColumnSurvey::for_written_lines(&layout)),
                layout,
                shape,
                binding: None,
                max_columns: definitions.settings.limits.columns,
                has_ids: false,
            }),
            syntax: FieldSyntax::new(shape, charset),
            terminator: input.terminator.and_then(|setting| setting.0),
            record_length: input.record_length.map(|length| length.get() as usize),
            given_indexes: Vec::new(),
            repeated_cells: 0,
            context: VariantContext::default(),
        })
    }

    /// A copy with a decoder of its own. The decoder's `Arc` is cloned for each line, and threads
    /// that shared it would contend for its reference count.
    pub(super) fn clone_for_thread(&self) -> Self {
        let decoder = LayoutDecoder {
            layout: self.decoder.layout.clone(),
            binding: None,
            survey: self.decoder.survey.clone(),
            ..*self.decoder
        };
        Self { decoder: Arc::new(decoder), ..self.clone() }
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.decoder.layout
    }

    /// A reader that holds `line`.
    pub(super) fn reader<'a>(&self, line: &'a [u8]) -> LineReader<'a> {
        let cell_syntax = self.syntax.dialect.map(CellSyntax::Delimited);
        let mut reader = LineReader::new(line, self.syntax.charset, cell_syntax);
        reader.load(&self.decoder, 0..line.len());
        reader
    }

    /// Whether earlier lines can decide which variant a line is of.
    pub(super) fn depends_on_earlier_lines(&self) -> bool {
        self.layout().nodes.iter().any(|node| node.has_when)
    }

    /// The names of the first node's fields, as a line.
    pub(super) fn header(&self) -> Result<Vec<u8>, Refusal> {
        let mut line = Vec::new();
        for (index, field) in self.layout().nodes[0].fields.iter().enumerate() {
            self.syntax.push_field(field, index, field.name.as_bytes(), &mut line)?;
        }
        Ok(line)
    }

    /// Forgets the lines of the record before.
    pub(super) fn begin_record(&mut self) {
        self.context.clear();
    }

    /// Adds a line by the first child of `parent` that has this tag or name and fits the fields, and
    /// returns that node. Without a parent any node will do, and without a tag any child.
    pub(super) fn push_tagged_line(
        &mut self,
        parent: Option<usize>,
        tag: &[u8],
        fields: &[GivenField<'_>],
        out: &mut Vec<u8>,
    ) -> Result<usize, Refusal> {
        let decoder = self.decoder.clone();
        let layout = &*decoder.layout;
        let nodes = &layout.nodes;
        let parent = parent.map(|parent| layout.base(parent));
        let has_tag = |&node: &usize| {
            tag.is_empty()
                || nodes[node].tag.as_bytes() == tag
                || nodes[node].name.as_bytes() == tag
        };
        // A record may begin below the layout's top, so its first line may be of a nested node.
        let nested_candidates = if parent.is_none() { 0..nodes.len() } else { 0..0 };
        let nested_nodes = nested_candidates
            .filter(|&node| nodes[node].parent.is_some() && nodes[node].variant_of.is_none());

        let mut best_refusal = None;
        let mut candidates: Vec<usize> =
            layout.children(parent).chain(nested_nodes).filter(has_tag).collect();
        if !tag.is_empty() && candidates.len() > 1 {
            candidates.sort_by_key(|&node| self.makes_up_a_code(node, fields));
        }
        for node in candidates {
            match self.push_best_variant(node, fields, out) {
                Ok(variant) => return Ok(variant),
                Err(refusal) => keep_most_helpful(&mut best_refusal, refusal),
            }
        }
        Err(best_refusal.unwrap_or_else(|| refuse_unknown_tag(layout, parent, tag)))
    }

    /// Whether a field that is not given would get its match code. Another node of the same tag may
    /// take the line with that field blank, as it is.
    fn makes_up_a_code(&self, node: usize, fields: &[GivenField<'_>]) -> bool {
        let is_given = |name: &str| {
            fields.iter().any(|given| {
                !given.value.is_empty() && given.name.eq_ignore_ascii_case(name.as_bytes())
            })
        };
        let mut own = self.layout().nodes[node].fields.iter().zip(&self.defaults[node]);
        own.any(|(field, code)| {
            field.default.is_none() && !code.is_empty() && !is_given(&field.name)
        })
    }

    /// Adds a line of `node`, by the variant that a reader would give it to, and returns that.
    pub(super) fn push_best_variant(
        &mut self,
        node: usize,
        fields: &[GivenField<'_>],
        out: &mut Vec<u8>,
    ) -> Result<usize, Refusal> {
        let decoder = self.decoder.clone();
        let layout = &*decoder.layout;
        let base = layout.base(node);
        let variants = &layout.nodes[base].variants;
        let mut best_refusal = None;

        for &candidate in variants.iter().chain([&base]) {
            if self.context.allows(layout, candidate) != Some(true) {
                continue;
            }
            let Err(refusal) = self.push_checked_line(candidate, fields, out) else {
                return Ok(candidate);
            };
            keep_most_helpful(&mut best_refusal, refusal);
            if candidate != base && layout.nodes[candidate].matchers.is_empty() {
                // This variant takes every line here, so no other could be read back.
                return Err(best_refusal.unwrap_or_else(refuse_all_variants));
            }
        }
        // A variant whose `when` depends on an earlier record is the last resort.
        for &candidate in variants {
            if self.context.allows(layout, candidate).is_some() {
                continue;
            }
            let Err(refusal) = self.push_checked_line(candidate, fields, out) else {
                return Ok(candidate);
            };
            keep_most_helpful(&mut best_refusal, refusal);
        }
        Err(best_refusal.unwrap_or_else(refuse_all_variants))
    }

    /// Adds a line of exactly this node, if a reader would take it so. Otherwise it adds nothing.
    fn push_checked_line(
        &mut self,
        node: usize,
        fields: &[GivenField<'_>],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let start = out.len();
        let mut result = self.push_line(node, fields, out);
        if result.is_ok() {
            result = self.read_back(node, &out[start..]);
        }
        if result.is_err() {
            out.truncate(start);
        }
        result
    }

    /// Adds a line of exactly this node. Fields that are not given get their defaults.
    pub(super) fn push_line(
        &mut self,
        node_index: usize,
        fields: &[GivenField<'_>],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let node = &self.decoder.layout.nodes[node_index];
        let start = out.len();
        match_fields(node, fields, &mut self.given_indexes, out)?;
        for (index, field) in node.fields.iter().enumerate() {
            let value = match self.given_indexes[index].map(|given| fields[given].value) {
                None | Some([]) => self.defaults[node_index][index].as_bytes(),
                Some(value) => value,
            };
            if self.given_indexes[index].is_some_and(|given| fields[given].has_doubtful_point)
                && matches!(field.value_type, ValueType::Number(_))
            {
                return Err(refuse_field(field, value, DOUBTFUL_POINT));
            }
            let text = format_value(field, value)?;
            if let Some(pattern) = &field.pattern
                && !pattern.is_match(&text)
            {
                return Err(refuse_field(
                    field,
                    &text,
                    format_args!("does not fit the pattern `{pattern}`"),
                ));
            }
            if field.repeat.is_some()
                && let Some(dialect) = self.syntax.dialect
            {
                if text.is_empty() {
                    self.repeated_cells = 0;
                    continue;
                }
                self.repeated_cells =
                    1 + memchr::memmem::find_iter(&text, dialect.delimiter()).count();
            }
            self.syntax.push_field(field, index, &text, out)?;
        }
        if self.syntax.charset != Charset::Utf8 {
            check_each_character(self.syntax.charset, &out[start..])?;
        }
        Ok(())
    }

    /// Checks that a reader would take `line` as it is meant, and notes it for the lines after it.
    fn read_back(&mut self, node_index: usize, line: &[u8]) -> Result<(), Refusal> {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        let node = &layout.nodes[node_index];
        let base = layout.base(node_index);
        let mut reader = self.reader(line);
        if !reader.fits(decoder.shape, node) || !reader.fits(decoder.shape, &layout.nodes[base]) {
            let message = format!("{} does not fit the `match` of `{}`", quoted(line), node.name);
            return Err(Refusal::shape(message));
        }

        // A reader tries the earlier nodes of the same tag first.
        let mut earlier_siblings =
            layout.children(node.parent).take_while(|&sibling| sibling < base);
        let rival = earlier_siblings.find(|&sibling| {
            let sibling = &layout.nodes[sibling];
            sibling.tag == node.tag
                && !sibling.matchers.is_empty()
                && reader.fits(decoder.shape, sibling)
        });
        let read_as = rival.unwrap_or_else(|| self.context.choose(decoder, &mut reader, base));
        // If an earlier record decides the variant, the document checks it.
        let is_undecided = rival.is_none() && self.context.allows(layout, node_index).is_none();
        if read_as != node_index && !is_undecided {
            let read_as = &layout.nodes[read_as].name;
            let message = format!("{} is a `{read_as}`, but lacks the fields of one", quoted(line));
            return Err(Refusal::shape(message));
        }

        if let Some(field) = node.repeating
            && reader.repeated_cells(decoder, node_index) != Some(self.repeated_cells)
        {
            let name = &node.fields[field].name;
            let cells = counted(self.repeated_cells as u64, "cell");
            return Err(Refusal::value(format!(
                "`{name}` has {cells}, which does not fit its count"
            )));
        }
        verify_check_digits(decoder, &mut reader, node_index)?;
        self.context.note(decoder, &mut reader, node_index);
        Ok(())
    }

    /// The lines above `node`, outermost first, from the fields of a record's `envelope`.
    pub(super) fn envelope_lines(
        &mut self,
        node: usize,
        mut envelope: Vec<GivenField<'_>>,
    ) -> Result<Vec<NodeLine>, Refusal> {
        let layout = self.decoder.layout.clone();
        // Inner nodes take their fields first, since a bare name means the innermost.
        let mut fields_by_ancestor = Vec::new();
        for ancestor in layout.lineage(node).skip(1) {
            fields_by_ancestor.push((ancestor, take_fields_of(&layout, ancestor, &mut envelope)));
        }
        let mut lines = Vec::new();
        for (ancestor, fields) in fields_by_ancestor.iter().rev() {
            let mut text = Vec::new();
            let variant = self.push_best_variant(*ancestor, fields, &mut text)?;
            lines.push(NodeLine { node: variant, text });
        }
        if let Some(unused) = envelope.iter().find(|field| !field.value.is_empty()) {
            return Err(Refusal::shape(format!(
                "no node above `{}` has the envelope's field {}",
                layout.nodes[node].tag,
                quoted(unused.name)
            )));
        }
        Ok(lines)
    }

    /// Puts `value` in one field's place, and leaves the rest of the line as it is.
    pub(super) fn replace_field(
        &self,
        node: usize,
        field: usize,
        value: &[u8],
        line: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        self.syntax.replace_field(&self.layout().nodes[node].fields[field], field, value, line)
    }
}

/// Finds for each field of `node` the index of the given field that it takes.
///
/// A node without fields takes its whole line from `data`, which is added to `out`.
#[inline(always)]
fn match_fields(
    node: &LayoutNode,
    given_fields: &[GivenField<'_>],
    given_indexes: &mut Vec<Option<usize>>,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    given_indexes.clear();
    given_indexes.resize(node.fields.len(), None);
    let mut next_index = 0;
    for (given_index, &GivenField { name, value, .. }) in given_fields.iter().enumerate() {
        // Fields mostly come in order, so the search starts after the previous one.
        let exact = (next_index..node.fields.len())
            .chain(0..next_index)
            .find(|&index| node.fields[index].name.as_bytes() == name);
        let find_similar = || {
            let name = String::from_utf8_lossy(name);
            node.fields.iter().position(|field| same_name(&field.name, &name))
        };
        match exact.or_else(find_similar) {
            Some(index) => {
                given_indexes[index] = Some(given_index);
                next_index = index + 1;
            }
            None if value.is_empty() => {}
            None if node.fields.is_empty() && name == b"data" && !has_line_break(value) => {
                out.extend_from_slice(value);
            }
            None => return Err(refuse_unknown_field(node, name)),
        }
    }
    Ok(())
}

/// Removes from `envelope` the fields of `node` and its variants, by `node.field` or a bare name.
fn take_fields_of<'a, 'e: 'a>(
    layout: &'a Layout,
    node: usize,
    envelope: &mut Vec<GivenField<'e>>,
) -> Vec<GivenField<'a>> {
    let mut taken: Vec<GivenField<'a>> = Vec::new();
    for field in layout.with_variants(node).flat_map(|variant| &layout.nodes[variant].fields) {
        let name = field.name.as_bytes();
        if taken.iter().any(|given| given.name == name) {
            continue;
        }
        let qualified_name = format!("{}.{}", layout.nodes[node].name, field.name);
        let find = |name: &[u8]| envelope.iter().position(|given| given.name == name);
        if let Some(index) = find(qualified_name.as_bytes()).or_else(|| find(name)) {
            taken.push(GivenField { name, ..envelope.remove(index) });
        }
    }
    taken
}

/// Refuses a given check digit that is wrong. The document fills in those that are blank.
fn verify_check_digits(
    decoder: &LayoutDecoder,
    reader: &mut LineReader<'_>,
    node_index: usize,
) -> Result<(), Refusal> {
    let node = &decoder.layout.nodes[node_index];
    for &total in &node.total_roles.holds {
        let total = &decoder.layout.totals[total];
        let Formula::CheckDigit(weights) = &total.formula else { continue };
        let checked_field = total.sources[0].field;
        let expected = check_digit(reader.text(decoder, node_index, checked_field), weights);
        let given = reader.text(decoder, node_index, total.field);
        if !given.is_empty() && given != [b'0' + expected] {
            let checked_name = &node.fields[checked_field].name;
            let problem = format!("does not fit `{checked_name}`, whose check digit is {expected}");
            return Err(refuse_field(&node.fields[total.field], given, problem));
        }
    }
    Ok(())
}

/// Keeps the refusal that helps more, of those from the candidates for one line.
///
/// A value that does not fit says more than a field that another node of the tag lacks. Of two
/// alike the later is kept, since the most general node comes last.
fn keep_most_helpful(best: &mut Option<Refusal>, refusal: Refusal) {
    let is_of_shape = |refusal: &Refusal| refusal.code() == Code::WriteShape;
    if !is_of_shape(&refusal) || best.as_ref().is_none_or(is_of_shape) {
        *best = Some(refusal);
    }
}

fn refuse_all_variants() -> Refusal {
    Refusal::shape("no variant fits")
}

#[cold]
fn refuse_unknown_tag(layout: &Layout, parent: Option<usize>, tag: &[u8]) -> Refusal {
    let tag = String::from_utf8_lossy(tag);
    let under_parent = match parent {
        Some(parent) => format!(" under `{}`", layout.nodes[parent].tag),
        None => String::new(),
    };
    let other_tags =
        layout.nodes.iter().map(|node| node.tag.as_str()).filter(|other| *other != tag);
    let suggestion = did_you_mean(&tag, other_tags);
    Refusal::shape(format!("the layout has no node `{tag}`{under_parent}{suggestion}"))
}

#[cold]
fn refuse_unknown_field(node: &LayoutNode, name: &[u8]) -> Refusal {
    let known_names = node.fields.iter().map(|field| field.name.as_str());
    let suggestion = did_you_mean(&String::from_utf8_lossy(name), known_names);
    Refusal::shape(format!("`{}` has no field {}{suggestion}", node.tag, quoted(name)))
}

/// A field's default in the layout, or else the part of the node's `match` that stands in it.
fn default_value(layout: &Layout, node: &LayoutNode, field_index: usize) -> String {
    let field = &node.fields[field_index];
    if let Some(default) = &field.default {
        return default.clone();
    }
    let inherited = node.variant_of.and_then(|base| layout.nodes[base].matchers.first());
    for part in node.matchers.first().into_iter().chain(inherited).flat_map(Matcher::parts) {
        let Some(code) = part.code() else { continue };
        if !layout.has_widths {
            if part.at == field_index {
                return code.into();
            }
        } else if let Some(offset) = field.start.checked_sub(part.at) {
            let in_field: String =
                code.chars().skip(offset).take(field.width.unwrap_or(0)).collect();
            if !in_field.is_empty() {
                return in_field;
            }
        }
    }
    String::new()
}
