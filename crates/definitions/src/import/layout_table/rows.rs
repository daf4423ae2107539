//! Finds the header of a table of fields, and sorts its rows into records.

use super::TableError;
use super::types::{FieldType, Kind};
use crate::import::outcome::Notes;
use crate::import::pattern::{Pattern, pattern};
use crate::sheet::{NAME_TITLES, START_TITLES, Sheet, SheetRow, WIDTH_TITLES, whole_number};

const MAX_FIELDS: usize = 10_000;

static DECIMALS_REMARK: Pattern = pattern!(r"(?i)implied|decimal|\bcents\b|nachkomma|[9)]V9");

const END_TITLES: &[&str] = &[
    "end",
    "endposition",
    "endpos",
    "endingposition",
    "endcolumn",
    "endcol",
    "endbyte",
    "positionend",
    "to",
    "toposition",
    "topos",
    "positionto",
    "posto",
    "thru",
    "through",
    "stop",
    "last",
    "bis",
];
const TYPE_TITLES: &[&str] =
    &["type", "datatype", "typ", "picture", "pic", "format", "dataformat", "dateformat", "usage"];
const DECIMALS_TITLES: &[&str] = &[
    "decimals",
    "decimalplaces",
    "decimal",
    "dec",
    "decs",
    "decplaces",
    "decimalpositions",
    "decpos",
    "noofdecimals",
    "numberofdecimals",
    "dp",
    "scale",
    "implieddecimals",
    "implieddecimalplaces",
    "implieddec",
    "dezimalstellen",
    "nachkommastellen",
];
const RECORD_TITLES: &[&str] = &[
    "recordtype",
    "record",
    "rectype",
    "rec",
    "recordid",
    "recordcode",
    "recordname",
    "linetype",
    "rowtype",
    "satzart",
    "segment",
];
const VALUE_TITLES: &[&str] =
    &["constant", "fixedvalue", "constantvalue", "value", "literal", "contents", "content"];

/// One kind of line.
pub(super) struct Record {
    /// What the table calls it. It is empty if the table has one record, and does not name it.
    pub label: String,
    pub fields: Vec<FieldRow>,
}

/// A field, with its numbers as they are written.
pub(super) struct FieldRow {
    /// The sheet and the line, for messages.
    pub place: String,
    pub name: String,
    pub start: Option<u32>,
    pub end: Option<u32>,
    pub width: Option<u32>,
    pub field_type: FieldType,
    /// The text that it always has, if the table gives one.
    pub value: String,
}

struct Columns {
    name: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
    width: Option<usize>,
    types: Vec<usize>,
    decimals: Option<usize>,
    record: Option<usize>,
    value: Option<usize>,
}

impl Columns {
    /// `rows` are those under the header.
    fn of(header: &SheetRow, rows: &[SheetRow]) -> Self {
        // A column `Field` may only number the fields, beside a `Description` that names them.
        let has_words = |column: &usize| {
            rows.iter().any(|row| row.cell(Some(*column)).contains(char::is_alphabetic))
        };
        let names = header.columns(NAME_TITLES);
        let name = names.iter().copied().find(has_words).or(names.first().copied());
        Self {
            name,
            // `Column` may stand for either.
            start: header.columns(START_TITLES).into_iter().find(|start| Some(*start) != name),
            end: header.column(END_TITLES),
            width: header.column(WIDTH_TITLES),
            types: header.columns(TYPE_TITLES),
            decimals: header.column(DECIMALS_TITLES),
            record: header.column(RECORD_TITLES),
            value: header.column(VALUE_TITLES),
        }
    }
}

fn is_header(row: &SheetRow) -> bool {
    let columns = Columns::of(row, &[]);
    let size = columns.start.or(columns.end).or(columns.width).or(row.column(&["picture", "pic"]));
    columns.name.is_some() && size.is_some() && !has_number(row)
}

fn has_number(row: &SheetRow) -> bool {
    row.cells.iter().any(|cell| whole_number(cell).is_some())
}

/// Whether the row is a header's second, with `From` and `To` under `Position`.
fn is_subheader(row: &SheetRow) -> bool {
    row.column(START_TITLES).is_some() && row.column(END_TITLES).is_some() && !has_number(row)
}

/// The records of all sheets that have a header.
pub(super) fn read(sheets: &[Sheet], notes: &mut Notes) -> Result<Vec<Record>, TableError> {
    let mut reader = RecordReader { records: Vec::new(), field_count: 0, notes };
    let table_count = sheets.iter().filter(|sheet| sheet.find_header(is_header).is_some()).count();
    for sheet in sheets {
        let Some(header) = sheet.find_header(is_header) else { continue };
        // Several sheets are each about a record, which is named after its sheet.
        let label = if table_count > 1 { sheet.name.as_str() } else { "" };
        reader.read_sheet(sheet, header, label)?;
    }
    Ok(reader.records)
}

struct RecordReader<'a> {
    records: Vec<Record>,
    field_count: usize,
    notes: &'a mut Notes,
}

impl RecordReader<'_> {
    fn read_sheet<'a>(
        &mut self,
        sheet: &'a Sheet,
        header: usize,
        mut label: &'a str,
    ) -> Result<(), TableError> {
        let place_of = |row: &SheetRow| match sheet.name.as_str() {
            "" => format!("line {}", row.line),
            name => format!("sheet {name}, row {}", row.line),
        };
        let rows = &sheet.rows[header + 1..];
        let mut columns = Columns::of(&sheet.rows[header], rows);
        let count_before = self.field_count;
        // Without a column for records, a row of one cell may head each. The first may be above the header.
        let mut heading = sheet.rows[..header].last().and_then(only_cell);
        let mut first_heading = None;
        for (index, row) in rows.iter().enumerate() {
            if is_header(row) {
                columns = Columns::of(row, &rows[index + 1..rows.len().min(index + 10)]);
                continue;
            }
            if is_subheader(row) {
                columns.start = row.column(START_TITLES);
                columns.end = row.column(END_TITLES);
                continue;
            }
            if !row.cell(columns.record).is_empty() {
                label = row.cell(columns.record);
            }
            let Some(field) = read_field(row, &columns, place_of(row), self.notes)? else {
                heading = only_cell(row).or(heading);
                continue;
            };
            if self.field_count == count_before {
                first_heading = heading;
            } else if columns.record.is_none()
                && let Some(heading) = heading
                && let Some(open) = self.records.last_mut()
                && begins_anew(open, &field)
            {
                if open.label.is_empty() {
                    open.label = first_heading.unwrap_or_default().into();
                }
                label = heading;
            }
            heading = None;
            self.add(label, field)?;
        }
        if self.field_count == count_before {
            return Err(TableError::Empty { place: place_of(&sheet.rows[header]) });
        }
        Ok(())
    }

    fn add(&mut self, label: &str, field: FieldRow) -> Result<(), TableError> {
        self.field_count += 1;
        if self.field_count > MAX_FIELDS {
            return Err(TableError::TooManyFields { place: field.place, max: MAX_FIELDS });
        }
        match self.records.iter_mut().rfind(|record| record.label == label) {
            Some(record) if begins_anew(record, &field) => {
                return Err(TableError::Restart { place: field.place, field: field.name });
            }
            Some(record) => record.fields.push(field),
            None => self.records.push(Record { label: label.into(), fields: vec![field] }),
        }
        Ok(())
    }
}

fn only_cell(row: &SheetRow) -> Option<&str> {
    match row.filled_cells()[..] {
        [cell] => Some(cell),
        _ => None,
    }
}

/// Whether the field goes back to the line's start, after fields that began there and went on.
fn begins_anew(record: &Record, field: &FieldRow) -> bool {
    let first = record.fields.first().and_then(|first| first.start);
    let last = record.fields.last().and_then(|last| last.start);
    field.start.is_some_and(|start| start <= 1) && field.start == first && last > first
}

/// Returns `None` for a row that describes no field, such as a heading or a total.
fn read_field(
    row: &SheetRow,
    columns: &Columns,
    place: String,
    notes: &mut Notes,
) -> Result<Option<FieldRow>, TableError> {
    let name = row.cell(columns.name).replace(char::is_control, " ");
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let (start, range_end) = split_range(row.cell(columns.start));
    let end = if range_end.is_empty() { row.cell(columns.end) } else { range_end };
    let (width, width_decimals) = split_decimals(row.cell(columns.width));
    let type_cells: Vec<&str> =
        columns.types.iter().map(|column| row.cell(Some(*column))).collect();
    let has_type = type_cells.iter().any(|cell| !cell.is_empty());
    let has_size = !start.is_empty() || !end.is_empty() || !width.is_empty();
    // A field may be named `Total` too, but then it lacks nothing that the others have.
    let lacks_a_cell = name.is_empty()
        || start.is_empty() && columns.start.is_some()
        || !has_type && !columns.types.is_empty();
    if row.is_total() && lacks_a_cell {
        notes.add(&place, "a row of totals is passed over");
        return Ok(None);
    }
    if only_cell(row).is_some() || !has_size && !has_type {
        if !name.is_empty() {
            notes.add(&place, "a row without a position or a length is no field");
        }
        return Ok(None);
    }

    let number = |column: &'static str, value: &str| match whole_number(value) {
        None if !value.is_empty() && value != "-" => Err(TableError::NotANumber {
            place: place.clone(),
            field: name.clone(),
            column,
            value: value.into(),
        }),
        number => Ok(number),
    };
    let start = number("start", start)?;
    let end = number("end", end)?;
    let width = number("length", width)?;
    let decimals = number("number of decimals", row.cell(columns.decimals))?.or(width_decimals);
    let field_type = FieldType::read(&type_cells, decimals, &place, notes);
    if field_type.kind == Kind::Integer
        && row.cells.iter().any(|cell| DECIMALS_REMARK.is_match(cell))
    {
        notes.add(&place, "a remark on decimals is passed over, so the field is a whole number; check its `scale`");
    }
    let value = row.cell(columns.value).trim_matches(['\'', '"', '‘', '’', '“', '”']).into();
    Ok(Some(FieldRow { place, name, start, end, width, field_type, value }))
}

/// `4-10` gives a start and an end.
fn split_range(text: &str) -> (&str, &str) {
    for separator in ["-", "–", "..", " to ", ":"] {
        if let Some((start, end)) = text.split_once(separator)
            && !start.is_empty()
        {
            return (start.trim(), end.trim());
        }
    }
    (text, "")
}

/// `9,2` and `9.2` are a length of 9 with two decimals.
fn split_decimals(text: &str) -> (&str, Option<u32>) {
    match text.split_once([',', '.']) {
        Some((width, decimals))
            if decimals.len() == 1 && decimals != "0" && whole_number(decimals).is_some() =>
        {
            (width, whole_number(decimals))
        }
        _ => (text, None),
    }
}
