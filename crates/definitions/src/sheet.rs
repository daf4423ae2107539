//! A table of definitions as a user has saved it, and how its header is found.

/// Titles and notes may stand above the header, but no more rows than this.
const MAX_ROWS_ABOVE_HEADER: usize = 50;

/// The rows of a CSV file, or of one sheet of a workbook.
pub struct Sheet {
    /// It is empty for a CSV file.
    pub name: String,
    pub rows: Vec<SheetRow>,
}

pub struct SheetRow {
    pub line: u64,
    pub cells: Vec<String>,
}

/// What users call the column of a field's name, as [`simplified`] gives it. The surest is first.
pub(crate) const NAME_TITLES: &[&str] = &[
    "fieldname",
    "field",
    "name",
    "columnname",
    "elementname",
    "dataelementname",
    "dataelement",
    "element",
    "dataitem",
    "feldname",
    "feld",
    "column",
    "item",
    "description",
    "bezeichnung",
];
pub(crate) const WIDTH_TITLES: &[&str] = &[
    "width",
    "length",
    "len",
    "size",
    "externallength",
    "extlen",
    "leng",
    "lng",
    "lgth",
    "maxlength",
    "maxlen",
    "bytes",
    "chars",
    "characters",
    "länge",
    "laenge",
    "max",
];
pub(crate) const START_TITLES: &[&str] = &[
    "start",
    "startposition",
    "startpos",
    "startingposition",
    "startcolumn",
    "startcol",
    "startbyte",
    "positionstart",
    "from",
    "fromposition",
    "frompos",
    "positionfrom",
    "posfrom",
    "begin",
    "beginposition",
    "beginningposition",
    "first",
    "von",
    "offset",
    "position",
    "positions",
    "pos",
    "location",
    "columns",
    "column",
    "col",
];

impl Sheet {
    /// The index of the first row for which `is_header` holds.
    pub(crate) fn find_header(&self, is_header: fn(&SheetRow) -> bool) -> Option<usize> {
        self.rows.iter().take(MAX_ROWS_ABOVE_HEADER).position(is_header)
    }
}

impl SheetRow {
    /// The trimmed text in a column. It is empty if there is no such column.
    pub(crate) fn cell(&self, column: Option<usize>) -> &str {
        column.and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim())
    }

    pub(crate) fn filled_cells(&self) -> Vec<&str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty()).collect()
    }

    /// Whether it begins as a row of sums under a table does.
    pub(crate) fn is_total(&self) -> bool {
        let titles = ["total", "sum", "summe", "totallength", "recordlength", "totalrecordlength"];
        self.filled_cells()
            .first()
            .is_some_and(|first| titles.contains(&simplified(first).as_str()))
    }

    /// In a header, the column of the earliest of `titles` that it has.
    pub(crate) fn column(&self, titles: &[&str]) -> Option<usize> {
        self.columns(titles).first().copied()
    }

    /// In a header, the columns of all of `titles` that it has, in the order of those.
    pub(crate) fn columns(&self, titles: &[&str]) -> Vec<usize> {
        let own: Vec<String> = self.cells.iter().map(|cell| simplified(cell)).collect();
        // Any title may also have the word `Field` before it.
        let is_titled =
            |own: &str, title: &str| own == title || own.strip_prefix("field") == Some(title);
        titles.iter().filter_map(|title| own.iter().position(|own| is_titled(own, title))).collect()
    }
}

/// The letters and digits of a title in lower case, without a remark such as `(bytes)`.
pub(crate) fn simplified(title: &str) -> String {
    let title = title.split(['(', '[']).next().unwrap_or_default();
    title.to_lowercase().replace(|sign: char| !sign.is_alphanumeric(), "")
}

/// A whole number, also as a spreadsheet may have written it: `12.0`, `12,00` or `1,024`.
pub(crate) fn whole_number(text: &str) -> Option<u32> {
    let text = text.trim();
    let Some((whole, rest)) = text.split_once(['.', ',']) else { return text.parse().ok() };
    if rest.len() == 3 && rest != "000" {
        return format!("{whole}{rest}").parse().ok();
    }
    if rest.len() < 3 && rest.bytes().all(|digit| digit == b'0') {
        return whole.parse().ok();
    }
    None
}
