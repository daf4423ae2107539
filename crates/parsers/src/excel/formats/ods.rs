//! Finds the number formats of an ods sheet.
//!
//! Its cells state their types, so only formats that pad with zeros, and those of times, matter. Each
//! number style is translated into Excel's format code, so that one set of rules serves all
//! workbooks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use zip::ZipArchive;

use super::cell_formats::CellFormats;
use crate::excel::error::WorkbookResult;
use crate::excel::number_format::NumberFormat;
use crate::excel::ods_table::OdsArea;
use crate::excel::xml_reader::{StartTag, WorkbookXml, XmlEvent};

const MAX_COLUMNS: u32 = 1 << 16;
const MAX_DIGITS: u32 = 255;
/// Styles can name each other, so without a limit a few of them could make a huge code.
const MAX_SECTION_LEN: usize = 1024;
/// What each of a format code's first three sections stands for if it names no condition.
const IMPLIED_CONDITIONS: [&[&str]; 3] = [&[">=0", ">0"], &["<0"], &["=0"]];

pub fn scan(file: &File, sheet: &str) -> WorkbookResult<CellFormats> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let mut styles = OdsStyles::default();
    if let Ok(part) = archive.by_name("styles.xml") {
        styles.read_to_table(&mut WorkbookXml::new(BufReader::new(part)))?;
    }
    let mut xml = WorkbookXml::new(BufReader::new(archive.by_name("content.xml")?));
    let mut table_name = styles.read_to_table(&mut xml)?;

    let mut style_numbers = HashMap::new();
    let mut style_formats = Vec::new();
    for (name, number_style) in &styles.number_styles {
        if let Some(format) = styles.format_of(number_style) {
            style_numbers.insert(name.clone(), style_formats.len());
            style_formats.push(Some(format));
        }
    }
    let mut formats = CellFormats::new(style_formats);
    if !formats.has_any_format() {
        return Ok(formats);
    }
    while let Some(name) = table_name {
        if name == sheet {
            read_table(&mut xml, &style_numbers, &mut formats)?;
            break;
        }
        table_name = styles.read_to_table(&mut xml)?;
    }
    Ok(formats)
}

#[derive(Default)]
struct OdsStyles {
    /// The format code of each number style, by its name.
    format_codes: HashMap<String, String>,
    /// The name of each cell style's number style.
    number_styles: HashMap<String, String>,
    /// Whether each time style shows elapsed time, by its name.
    time_styles: HashMap<String, bool>,
    is_1904: bool,
}

impl OdsStyles {
    fn format_of(&self, number_style: &str) -> Option<NumberFormat> {
        match self.time_styles.get(number_style) {
            Some(true) => Some(NumberFormat::OdsElapsedTime),
            Some(false) => Some(NumberFormat::OdsTimeOfDay { is_1904: self.is_1904 }),
            None => NumberFormat::parse(self.format_codes.get(number_style)?),
        }
    }

    /// Reads the styles that stand before the next table, and gives that table's name.
    fn read_to_table(
        &mut self,
        xml: &mut WorkbookXml<impl BufRead>,
    ) -> WorkbookResult<Option<String>> {
        while let Some(event) = xml.next_event()? {
            let XmlEvent::Start(tag) = event else { continue };
            let name = tag.attribute("name").unwrap_or_default();
            match tag.name() {
                "table" => return Ok(Some(name)),
                "null-date" => self.is_1904 = tag.has_attribute("date-value", "1904-01-01"),
                "number-style" | "text-style" => {
                    let code = read_format_code(xml, &self.format_codes)?;
                    self.format_codes.insert(name, code);
                }
                "time-style" => {
                    self.time_styles
                        .insert(name, tag.has_attribute("truncate-on-overflow", "false"));
                }
                "style" => {
                    let parent = tag.attribute("parent-style-name");
                    let inherited = parent.and_then(|name| self.number_styles.get(&name).cloned());
                    if let Some(number_style) = tag.attribute("data-style-name").or(inherited) {
                        self.number_styles.insert(name, number_style);
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Translates the number style that has just begun into Excel's format code. The style itself is the
/// last section, and names the earlier ones, which are among `known_codes`.
fn read_format_code(
    xml: &mut WorkbookXml<impl BufRead>,
    known_codes: &HashMap<String, String>,
) -> WorkbookResult<String> {
    let mut earlier_sections = Vec::new();
    let mut code = String::new();
    // The number's whole digits, from the right, each with the text that follows it.
    let mut digits = Vec::<String>::new();
    let mut fraction = String::new();
    while let Some(event) = xml.next_event()? {
        match event {
            XmlEvent::Start(tag) if tag.name() == "text" => code += &literal(&xml.element_text()?),
            XmlEvent::Start(tag) if tag.name() == "number" => {
                digits = vec!["0".into(); digit_count(&tag, "min-integer-digits")?];
                if tag.attribute("grouping").is_some_and(|grouping| grouping == "true") {
                    code += "#,";
                }
                fraction = match digit_count(&tag, "decimal-places")? {
                    0 => String::new(),
                    decimals => format!(".{}", "0".repeat(decimals)),
                };
            }
            XmlEvent::Start(tag) if tag.name() == "embedded-text" => {
                let text = literal(&xml.element_text()?);
                if let Some(position) = tag.attribute("position")
                    && let Ok(position) = position.parse::<usize>()
                    && let Some(digit) = digits.get_mut(position)
                {
                    *digit += &text;
                }
            }
            XmlEvent::End(name) if name == "number" => {
                code.extend(digits.drain(..).rev());
                code += &fraction;
            }
            XmlEvent::Start(tag) if tag.name() == "map" => {
                let section =
                    tag.attribute("apply-style-name").and_then(|name| known_codes.get(&name));
                let index = earlier_sections.len();
                if let Some(section) = section.filter(|section| section.len() <= MAX_SECTION_LEN)
                    && index < IMPLIED_CONDITIONS.len()
                {
                    earlier_sections.push(format!("{}{section};", condition(&tag, index)));
                }
            }
            XmlEvent::End(name) if name == "number-style" || name == "text-style" => break,
            _ => {}
        }
    }
    Ok(earlier_sections.concat() + &code)
}

/// The condition of the section with this index, such as `[<=99999]`, unless its place implies that.
fn condition(map: &StartTag, index: usize) -> String {
    let condition = map.attribute("condition").unwrap_or_default().replace("value()", "");
    if IMPLIED_CONDITIONS[index].contains(&&*condition) {
        String::new()
    } else {
        format!("[{condition}]")
    }
}

/// The text with a backslash before each character, so that none has a meaning in a format code.
fn literal(text: &str) -> String {
    text.chars().flat_map(|character| ['\\', character]).collect()
}

fn digit_count(tag: &StartTag, attribute: &'static str) -> WorkbookResult<usize> {
    Ok(tag.number(attribute)?.unwrap_or(0).min(MAX_DIGITS) as usize)
}

/// Notes the style of each number in the table that has just begun. A cell without a style of its
/// own has that of its row, or else that of its column.
fn read_table(
    xml: &mut WorkbookXml<impl BufRead>,
    style_numbers: &HashMap<String, usize>,
    formats: &mut CellFormats,
) -> WorkbookResult<()> {
    let mut column_styles = Vec::new();
    let mut row_style = None;
    let mut area = OdsArea::default();
    while let Some(event) = xml.next_event()? {
        let tag = match event {
            XmlEvent::Start(tag) => tag,
            XmlEvent::End(name) if name == "table" => break,
            XmlEvent::End(_) | XmlEvent::Text(_) => continue,
        };
        match tag.name() {
            "table-column" => {
                let count = tag.number("number-columns-repeated")?.unwrap_or(1);
                let end = count.saturating_add(column_styles.len() as u32).min(MAX_COLUMNS);
                column_styles.resize(end as usize, tag.attribute("default-cell-style-name"));
            }
            "table-row" => {
                area.next_row(&tag)?;
                row_style = tag.attribute("default-cell-style-name");
            }
            "table-cell" | "covered-table-cell" => {
                area.next_cell(&tag)?;
                let OdsArea { rows, columns } = &area;
                let has_number = tag.attribute("value").or(tag.attribute("time-value")).is_some();
                if !has_number || rows.is_empty() {
                    continue;
                }
                let cell_style = tag.attribute("style-name");
                for column in columns.start..columns.end.min(MAX_COLUMNS) {
                    let column_style = column_styles.get(column as usize).and_then(Option::as_ref);
                    let name = cell_style.as_ref().or(row_style.as_ref()).or(column_style);
                    if let Some(&style) = name.and_then(|name| style_numbers.get(name)) {
                        formats.add(rows.start..=rows.end - 1, column, style);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}
