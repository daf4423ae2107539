//! Excel's XML Spreadsheet 2003. One pass finds the styles and the sheets, and a sheet's cells are
//! then read from the file as they are needed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;

use calamine::{DataRef, Dimensions, Sheet, SheetType, SheetVisible};
use memchr::memmem;
use recordmill_core::quoted;

use super::book::Visitor;
use super::damaged;
use super::markup::{Element, Markup, Piece};
use super::number_format::NumberFormat;

const NAMESPACE: &[u8] = b"urn:schemas-microsoft-com:office:spreadsheet";
/// Merged cells only matter in a header, which stands near the top.
const MOST_MERGES: usize = 10_000;
const MOST_STYLED_COLUMNS: u32 = 1 << 16;

/// Whether the text is the start of such a workbook.
pub fn is_xml_spreadsheet(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    crate::xml::starts_document(text)
        && crate::xml::element_names(text).next().is_some_and(|root| root == b"Workbook")
        && memmem::find(text, NAMESPACE).is_some()
}

pub struct Xml2003 {
    file: File,
    /// Each with the place in the file at which its element begins.
    sheets: Vec<(Sheet, u64)>,
    /// By the ID of the style.
    formats: HashMap<String, NumberFormat>,
}

impl Xml2003 {
    /// The file is UTF-8 without a byte order mark, whatever it declares.
    pub fn open(file: File) -> io::Result<Self> {
        let mut markup = Markup::new(BufReader::new(&file));
        let mut sheets = Vec::new();
        let mut codes = HashMap::<String, String>::new();
        let mut style = String::new();
        loop {
            let position = markup.position();
            let Some(piece) = markup.next()? else { break };
            let Piece::Start(element) = piece else { continue };
            match element.name() {
                "Style" => {
                    style = element.attribute("ID").unwrap_or_default();
                    let inherited = element.attribute("Parent").and_then(|id| codes.get(&id));
                    codes.insert(style.clone(), inherited.cloned().unwrap_or_default());
                }
                "NumberFormat" => {
                    codes.insert(style.clone(), element.attribute("Format").unwrap_or_default());
                }
                "Worksheet" => {
                    let name = element.attribute("Name");
                    let name = name.unwrap_or_else(|| format!("Sheet{}", sheets.len() + 1));
                    let sheet =
                        Sheet { name, typ: SheetType::WorkSheet, visible: SheetVisible::Visible };
                    sheets.push((sheet, position));
                }
                "Visible" => {
                    if markup.text()?.contains("Hidden")
                        && let Some((sheet, _)) = sheets.last_mut()
                    {
                        sheet.visible = SheetVisible::Hidden;
                    }
                }
                _ => {}
            }
        }
        let parse = |(id, code): (String, String)| Some((id, NumberFormat::parse(&code)?));
        let formats = codes.into_iter().filter_map(parse).collect();
        let mut book = Self { file, sheets, formats };
        book.make_names_unique();
        Ok(book)
    }

    /// Sheets are asked for by name, and nothing keeps an export from repeating one.
    fn make_names_unique(&mut self) {
        let mut taken = std::collections::HashSet::new();
        for (index, (sheet, _)) in self.sheets.iter_mut().enumerate() {
            while !taken.insert(sheet.name.clone()) {
                sheet.name += &format!(" ({})", index + 1);
            }
        }
    }

    pub fn sheets(&self) -> Vec<Sheet> {
        self.sheets.iter().map(|(sheet, _)| sheet.clone()).collect()
    }

    pub fn merged_cells(&mut self, sheet: &str) -> io::Result<Vec<Dimensions>> {
        let mut merges = Vec::new();
        self.read(sheet, &mut |area, _| {
            if area.start != area.end {
                merges.push(area);
            }
            let is_enough = merges.len() >= MOST_MERGES;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(merges)
    }

    /// As [`Book::visit`](super::book::Book::visit).
    pub fn visit(&mut self, sheet: &str, take: &mut Visitor<'_>) -> io::Result<bool> {
        self.read(sheet, &mut |area, value| match value {
            Some(value) => take(area.start.0, area.start.1, &value),
            None => Ok(ControlFlow::Continue(())),
        })
    }

    fn read(&mut self, name: &str, take: &mut CellVisitor<'_>) -> io::Result<bool> {
        let sheet = self.sheets.iter().find(|(sheet, _)| sheet.name == name);
        let (_, position) = sheet.ok_or_else(|| damaged("a sheet is missing"))?;
        self.file.seek(SeekFrom::Start(*position))?;
        let mut markup = Markup::new(BufReader::new(&self.file));
        let mut grid = Grid::default();
        while let Some(piece) = markup.next()? {
            let element = match piece {
                Piece::Start(element) => element,
                Piece::End(name) if name == "Worksheet" => break,
                _ => continue,
            };
            match element.name() {
                "Table" => grid.table_style = element.attribute("StyleID"),
                "Column" => grid.add_column(&element)?,
                "Row" => grid.begin_row(&element)?,
                "Cell" => {
                    let area = grid.place_cell(&element)?;
                    let style = element.attribute("StyleID");
                    let style = style.as_ref().or(grid.style_at(area.start.1));
                    let format = style.and_then(|id| self.formats.get(id));
                    let value = read_cell(&mut markup, &element)?;
                    let value = value.map(|value| {
                        format.and_then(|format| format.apply(&value)).unwrap_or(value)
                    });
                    if take(area, value)?.is_break() {
                        return Ok(true);
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }
}

type CellVisitor<'a> =
    dyn FnMut(Dimensions, Option<DataRef<'static>>) -> io::Result<ControlFlow<()>> + 'a;

/// Where the next cell stands, and the styles that it would inherit. Places count from 0.
#[derive(Default)]
struct Grid {
    row: u32,
    next_row: u32,
    next_column: u32,
    table_style: Option<String>,
    row_style: Option<String>,
    column_styles: Vec<Option<String>>,
}

impl Grid {
    fn add_column(&mut self, column: &Element) -> io::Result<()> {
        let first = place(column, self.column_styles.len() as u32)?;
        let last = first.saturating_add(column.number("Span")?.unwrap_or(0));
        if last < MOST_STYLED_COLUMNS {
            self.column_styles.resize(first as usize, None);
            self.column_styles.resize(last as usize + 1, column.attribute("StyleID"));
        }
        Ok(())
    }

    fn begin_row(&mut self, row: &Element) -> io::Result<()> {
        self.row = place(row, self.next_row)?;
        let last = self.row.saturating_add(row.number("Span")?.unwrap_or(0));
        self.next_row = last.saturating_add(1);
        self.next_column = 0;
        self.row_style = row.attribute("StyleID");
        Ok(())
    }

    fn place_cell(&mut self, cell: &Element) -> io::Result<Dimensions> {
        let column = place(cell, self.next_column)?;
        let bottom = self.row.saturating_add(cell.number("MergeDown")?.unwrap_or(0));
        let right = column.saturating_add(cell.number("MergeAcross")?.unwrap_or(0));
        self.next_column = right.saturating_add(1);
        Ok(Dimensions::new((self.row, column), (bottom, right)))
    }

    fn style_at(&self, column: u32) -> Option<&String> {
        let of_column = self.column_styles.get(column as usize).and_then(Option::as_ref);
        self.row_style.as_ref().or(of_column).or(self.table_style.as_ref())
    }
}

/// `ss:Index` counts from 1, and passes over empty rows, columns or cells.
fn place(element: &Element, next: u32) -> io::Result<u32> {
    match element.number("Index")? {
        None => Ok(next),
        Some(index) if index > next => Ok(index - 1),
        Some(index) => {
            Err(damaged(format!("a {} with the index {index} is out of order", element.name())))
        }
    }
}

/// Reads up to the end of the cell. A formula without a result is an empty value.
fn read_cell(
    markup: &mut Markup<impl io::BufRead>,
    cell: &Element,
) -> io::Result<Option<DataRef<'static>>> {
    let mut value = cell.attribute("Formula").map(|_| DataRef::Empty);
    while let Some(piece) = markup.next()? {
        match piece {
            Piece::Start(data) if data.name() == "Data" => {
                let kind = data.attribute("Type").unwrap_or_default();
                let text = markup.text()?;
                if !text.is_empty() {
                    value = Some(typed_value(&kind, text)?);
                } else if kind == "String" {
                    value = None;
                }
            }
            // A comment has a `Data` of its own.
            Piece::Start(_) => _ = markup.text()?,
            Piece::End(_) => break,
            Piece::Text(_) => {}
        }
    }
    Ok(value)
}

/// A value that is not of its stated type stays text.
fn typed_value(kind: &str, text: String) -> io::Result<DataRef<'static>> {
    let word = text.trim();
    let value = match kind {
        "Number" => number(word),
        "Boolean" if word == "1" || word.eq_ignore_ascii_case("true") => Some(DataRef::Bool(true)),
        "Boolean" if word == "0" || word.eq_ignore_ascii_case("false") => {
            Some(DataRef::Bool(false))
        }
        "DateTime" => moment(word).map(DataRef::DateTimeIso),
        "Error" => {
            let unknown = |_| damaged(format!("a cell holds the unknown error {}", quoted(word)));
            Some(DataRef::Error(word.parse().map_err(unknown)?))
        }
        _ => None,
    };
    Ok(value.unwrap_or(DataRef::String(text)))
}

fn number(word: &str) -> Option<DataRef<'static>> {
    // A float would change the last digits of a long whole number.
    if word.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit()) {
        return word.parse().ok().map(DataRef::Int);
    }
    word.parse().ok().map(DataRef::Float)
}

fn moment(word: &str) -> Option<String> {
    // A time without a date stands on the day before the calendar begins.
    const NO_DATE: jiff::civil::Date = jiff::civil::date(1899, 12, 31);
    let moment: jiff::civil::DateTime = word.parse().ok()?;
    Some(if moment.date() == NO_DATE { moment.time().to_string() } else { moment.to_string() })
}
