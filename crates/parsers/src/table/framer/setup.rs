//! Makes a [`TableFramer`]: decides from the settings and the sample how the table is read.

use std::sync::Arc;

use recordmill_core::{Charset, DocumentType, EnvelopeLayer, Format, InputFacts, Window};
use recordmill_definitions::layout::{Layout, LineShape};
use recordmill_definitions::table::CellSyntax;
use recordmill_settings::{Input, InvalidSettings};

use super::{FENCE, RowBoundary, RowTarget, TableFramer, next_line};
use crate::layout::{LayoutRouter, TokenSplitting, frame_sample};
use crate::rules::ReadRules;
use crate::sample::Sample;
use crate::table::decoders::{ColumnDecoder, WholeLineDecoder};
use crate::table::outline::TableOutline;
use crate::table::sample::TableSample;
use crate::table::sniff::{DelimiterNotice, FirstRow, named_delimiter};

/// How a table is written, as far as its start shows.
struct Conventions {
    syntax: Option<CellSyntax>,
    lines_to_skip: u64,
    has_delimiter_line: bool,
    is_fenced: bool,
    header_columns: Option<usize>,
    notices: Vec<DelimiterNotice>,
    sample: TableSample,
}

impl Conventions {
    fn of_fixed_length(input: &Input, sample: &Sample<'_>) -> Self {
        Self::new(None, input.skip_rows, FirstRow::Data, sample)
    }

    fn of_typed_rows(input: &Input, first_row: FirstRow, sample: &Sample<'_>) -> Self {
        Self::new(Some(CellSyntax::Typed), input.skip_rows, first_row, sample)
    }

    /// Unlike a query's rows, a sheet may have titles above its header.
    fn of_sheet(input: &Input, first_row: FirstRow, sample: &Sample<'_>) -> Self {
        let mut conventions = Self::of_typed_rows(input, first_row, sample);
        if first_row == FirstRow::Header {
            let sample = &mut conventions.sample;
            sample.title_rows = TableOutline::of_typed_rows(&sample.text).title_rows();
        }
        conventions
    }

    fn of_delimited(rules: &ReadRules, first_row: FirstRow, sample: &Sample<'_>) -> Self {
        let input = &rules.settings.input;
        let named = named_delimiter(sample.whole_lines());
        let lines_to_skip =
            if named.is_some() { input.skip_rows.saturating_add(1) } else { input.skip_rows };
        let mut conventions = Self::new(None, lines_to_skip, first_row, sample);

        let chosen = input.delimiter.and_then(|setting| setting.0).or(named);
        let (mut dialect, sniffed) = conventions.sample.find_dialect(input, chosen);
        let trailing =
            conventions.sample.find_trailing_rule(dialect, rules.settings.limits.columns);
        // Where nothing names the columns, an empty last one cannot be told from a spare delimiter.
        if first_row == FirstRow::Header || rules.has_layout() {
            dialect.trailing_delimiters = trailing.delimiters;
        }
        Self {
            syntax: Some(CellSyntax::Delimited(dialect)),
            has_delimiter_line: named.is_some(),
            is_fenced: first_row == FirstRow::Header && sample.text.starts_with(FENCE),
            header_columns: trailing.header_columns,
            notices: sniffed.notices(),
            ..conventions
        }
    }

    fn new(
        syntax: Option<CellSyntax>,
        lines_to_skip: u64,
        first_row: FirstRow,
        sample: &Sample<'_>,
    ) -> Self {
        let bytes = match syntax {
            Some(CellSyntax::Typed) => sample.text,
            Some(CellSyntax::Delimited(_)) | None => sample.whole_lines(),
        };
        let window = Window { bytes, last: true, charset: Charset::Utf8 };
        let table_start = (0..lines_to_skip).try_fold(0, |at, _| next_line(window, at, syntax));
        let text = table_start.map_or(Vec::new(), |start| sample.text[start..].to_vec());
        Self {
            syntax,
            lines_to_skip,
            has_delimiter_line: false,
            is_fenced: false,
            header_columns: None,
            notices: Vec::new(),
            sample: TableSample { text, is_whole: sample.whole, first_row, title_rows: 0 },
        }
    }

    fn find(
        format: Format,
        layout: Option<&Layout>,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Self {
        let input = &rules.settings.input;
        let has_header = input.header.unwrap_or(layout.is_none());
        let first_row = if has_header { FirstRow::Header } else { FirstRow::Data };
        match format.document_type() {
            DocumentType::Csv => Self::of_delimited(rules, first_row, sample),
            DocumentType::Bwa if layout.is_some_and(Layout::has_cells) => {
                Self::of_delimited(rules, first_row, sample)
            }
            DocumentType::Excel => Self::of_sheet(input, first_row, sample),
            DocumentType::Database => Self::of_typed_rows(input, first_row, sample),
            DocumentType::Fixed | DocumentType::Bwa => Self::of_fixed_length(input, sample),
            // These types have framers of their own, and never come here.
            DocumentType::Edifact
            | DocumentType::X12
            | DocumentType::Idoc
            | DocumentType::CargoImp
            | DocumentType::Xml
            | DocumentType::Json
            | DocumentType::Custom => Self::of_fixed_length(input, sample),
        }
    }
}

impl TableFramer {
    pub fn new(
        format: Format,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let mut framer = Self::without_survey(format, rules, sample)?;
        if let Some(router) = framer.router_mut()
            && router.needs_survey(sample.text)
        {
            // A second framer reads the sample, so that each value is seen in its own column.
            let mut surveyor = Self::without_survey(format, rules, sample)?;
            if let Some(surveying_router) = surveyor.router_mut() {
                surveying_router.begin_survey();
            }
            frame_sample(&mut surveyor, rules, sample);
            if let Some(surveying_router) = surveyor.router() {
                router.adopt_survey(surveying_router);
            }
        }
        Ok(framer)
    }

    fn without_survey(
        format: Format,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let input = &rules.settings.input;
        let mut layout = rules.layout.clone();
        if layout.is_none() && format == Format::Bwa {
            layout = Some(Layout::of_whole_lines());
        }
        let conventions = Conventions::find(format, layout.as_deref(), rules, sample);
        let syntax = conventions.syntax;
        let target = row_target(format, layout.as_ref(), syntax, rules, sample)?;
        // A layout's router does its own grouping.
        let splitting = if layout.is_none() { TokenSplitting::new(rules) } else { None };

        let mut preamble = None;
        if rules.options.keep_source {
            // A record of one row ends before its line break, so the layer must add that.
            let is_one_row_each = layout.is_none() && splitting.is_none();
            let line_end = if is_one_row_each { sample.line_end() } else { b"" };
            preamble = Some(EnvelopeLayer { line_end, ..EnvelopeLayer::default() });
        }
        let mut facts = InputFacts::default();
        if let Some(CellSyntax::Delimited(dialect)) = syntax {
            let delimiter = String::from_utf8_lossy(dialect.delimiter());
            facts.delimiters.insert("cell".into(), delimiter.into());
        }
        Ok(Self {
            syntax,
            boundary: row_boundary(syntax, &target, input),
            terminator: terminator(syntax, input),
            widths: input.widths,
            max_columns: rules.settings.limits.columns,
            is_query: format == Format::Database,
            has_delimiter_line: conventions.has_delimiter_line,
            is_fenced: conventions.is_fenced,
            header_columns: conventions.header_columns,
            line_end: sample.line_end(),
            pending_notices: conventions.notices,
            lines_to_skip: conventions.lines_to_skip,
            titles_to_skip: conventions.sample.title_rows,
            awaits_header: conventions.sample.first_row == FirstRow::Header,
            sample: Arc::new(conventions.sample),
            header: Arc::default(),
            preamble,
            is_inside_line: false,
            target,
            splitting,
            facts,
        })
    }
}

fn row_target(
    format: Format,
    layout: Option<&Arc<Layout>>,
    syntax: Option<CellSyntax>,
    rules: &ReadRules,
    sample: &Sample<'_>,
) -> Result<RowTarget, InvalidSettings> {
    let settings = &rules.settings;
    if let Some(layout) = layout {
        let shape = syntax.map_or(LineShape::Widths(settings.input.widths), LineShape::Cells);
        let router = LayoutRouter::new(layout, shape, format, rules, sample.line_end())?;
        return Ok(RowTarget::Layout(Box::new(router)));
    }
    if settings.records.each.as_ref().is_some_and(|each| !each.eq_ignore_ascii_case("row")) {
        return Err(format!("for {format} without a layout, --each takes only `row`").into());
    }
    Ok(match syntax {
        Some(syntax) => {
            RowTarget::Columns(Arc::new(ColumnDecoder::new(syntax, None, settings.limits.columns)))
        }
        None => RowTarget::WholeLines(Arc::new(WholeLineDecoder)),
    })
}

fn row_boundary(syntax: Option<CellSyntax>, target: &RowTarget, input: &Input) -> RowBoundary {
    match (syntax, target) {
        (Some(CellSyntax::Typed), _) => RowBoundary::TypedRowEnd,
        (Some(CellSyntax::Delimited(_)), RowTarget::Layout(router))
            if router.has_terminated_rows() =>
        {
            RowBoundary::LayoutTerminator
        }
        (Some(CellSyntax::Delimited(_)), _) => RowBoundary::LineBreak,
        (None, _) => match input.record_length {
            Some(length) => RowBoundary::RecordLength(length.get() as usize),
            None => RowBoundary::LineBreak,
        },
    }
}

fn terminator(syntax: Option<CellSyntax>, input: &Input) -> Option<u8> {
    match syntax {
        // The last byte of a typed row belongs to a cell.
        Some(CellSyntax::Typed) => None,
        Some(CellSyntax::Delimited(_)) | None => input.terminator?.0?.try_into().ok(),
    }
}
