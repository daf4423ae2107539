//! The number formats of an ods sheet. Its cells state their types, so only padding matters.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};

use zip::ZipArchive;

use super::CellFormats;
use crate::excel::markup::{Element, Markup, Piece};
use crate::excel::number_format::NumberFormat;

const MOST_COLUMNS: u32 = 1 << 16;
const MOST_DIGITS: u32 = 255;

#[derive(Default)]
struct Styles {
    /// Each number style in Excel's spelling.
    codes: HashMap<String, String>,
    /// The name of each cell style's number style.
    number_styles: HashMap<String, String>,
}

pub fn scan(file: &File, sheet: &str) -> io::Result<CellFormats> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let mut styles = Styles::default();
    if let Ok(part) = archive.by_name("styles.xml") {
        styles.read(&mut Markup::new(BufReader::new(part)))?;
    }
    let mut markup = Markup::new(BufReader::new(archive.by_name("content.xml")?));
    styles.read(&mut markup)?;

    let mut numbers = HashMap::new();
    let mut formats = CellFormats::default();
    for (name, number_style) in styles.number_styles {
        if let Some(format) =
            styles.codes.get(&number_style).and_then(|code| NumberFormat::parse(code))
        {
            numbers.insert(name, formats.styles.len());
            formats.styles.push(Some(format));
        }
    }
    while formats.has_any_style()
        && let Some(piece) = markup.next()?
    {
        if let Piece::Start(table) = piece
            && table.name() == "table"
            && table.attribute("name").is_some_and(|name| name == sheet)
        {
            read_table(&mut markup, &numbers, &mut formats)?;
            break;
        }
    }
    Ok(formats)
}

impl Styles {
    /// Reads up to the document's body.
    fn read(&mut self, markup: &mut Markup<impl BufRead>) -> io::Result<()> {
        while let Some(piece) = markup.next()? {
            let Piece::Start(element) = piece else { continue };
            let name = element.attribute("name").unwrap_or_default();
            match element.name() {
                "body" => break,
                "number-style" => _ = self.codes.insert(name, read_code(markup)?),
                "style" => {
                    let parent = element.attribute("parent-style-name");
                    let inherited = parent.and_then(|name| self.number_styles.get(&name).cloned());
                    if let Some(number_style) = element.attribute("data-style-name").or(inherited) {
                        self.number_styles.insert(name, number_style);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Spells the number style that has just begun as Excel would.
fn read_code(markup: &mut Markup<impl BufRead>) -> io::Result<String> {
    let escaped = |text: String| text.chars().flat_map(|sign| ['\\', sign]).collect::<String>();
    let mut code = String::new();
    // The whole digits of the number, from the right, each with the text that follows it.
    let mut digits = Vec::<String>::new();
    let mut rest = String::new();
    while let Some(piece) = markup.next()? {
        match piece {
            Piece::Start(element) if element.name() == "text" => code += &escaped(markup.text()?),
            Piece::Start(element) if element.name() == "number" => {
                let count =
                    |name| element.number(name).map(|count| count.unwrap_or(0).min(MOST_DIGITS));
                digits = vec!["0".into(); count("min-integer-digits")? as usize];
                if element.attribute("grouping").is_some_and(|grouping| grouping == "true") {
                    code += "#,";
                }
                let decimals = count("decimal-places")? as usize;
                rest =
                    if decimals > 0 { format!(".{}", "0".repeat(decimals)) } else { String::new() };
            }
            Piece::Start(element) if element.name() == "embedded-text" => {
                let position = element.attribute("position").and_then(|text| text.parse().ok());
                let text = escaped(markup.text()?);
                if let Some(digit) = digits.get_mut(position.unwrap_or(usize::MAX)) {
                    *digit += &text;
                }
            }
            Piece::End(name) if name == "number" => {
                code.extend(digits.drain(..).rev());
                code += &rest;
            }
            Piece::End(name) if name == "number-style" => break,
            _ => {}
        }
    }
    Ok(code)
}

fn read_table(
    markup: &mut Markup<impl BufRead>,
    numbers: &HashMap<String, usize>,
    formats: &mut CellFormats,
) -> io::Result<()> {
    let repeats = |element: &Element, name| element.number(name).map(|count| count.unwrap_or(1));
    let mut column_styles = Vec::new();
    let mut row_style = None;
    let mut rows = 0..0u32;
    let mut column = 0u32;
    while let Some(piece) = markup.next()? {
        let element = match piece {
            Piece::Start(element) => element,
            Piece::End(name) if name == "table" => break,
            _ => continue,
        };
        match element.name() {
            "table-column" => {
                let count = repeats(&element, "number-columns-repeated")?;
                let end = count.saturating_add(column_styles.len() as u32).min(MOST_COLUMNS);
                column_styles.resize(end as usize, element.attribute("default-cell-style-name"));
            }
            "table-row" => {
                let count = repeats(&element, "number-rows-repeated")?.max(1);
                rows = rows.end..rows.end.saturating_add(count);
                row_style = element.attribute("default-cell-style-name");
                column = 0;
            }
            "table-cell" | "covered-table-cell" => {
                let first = column;
                column = column.saturating_add(repeats(&element, "number-columns-repeated")?);
                if element.attribute("value").is_none() || rows.is_empty() {
                    continue;
                }
                let own = element.attribute("style-name");
                for column in first..column.min(MOST_COLUMNS) {
                    let of_column = column_styles.get(column as usize).and_then(Option::as_ref);
                    let name = own.as_ref().or(row_style.as_ref()).or(of_column);
                    if let Some(&style) = name.and_then(|name| numbers.get(name)) {
                        formats.add(rows.start..=rows.end - 1, column, style);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}
