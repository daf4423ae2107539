//! Reads the `recorddefs` of a grammar: for each tag, a list of its fields.

use std::collections::HashMap;
use std::rc::Rc;

use super::BotsError;
use super::literals::{Literal, Value};
use crate::import::message::{Standard, count};
use crate::import::segment::{self, Element, MAX_COMPONENTS, MAX_ELEMENTS, Segment, Usage};

pub(super) type Records = HashMap<String, Rc<Segment>>;

const FIELD: &str = "a field such as ['N101', 'M', (2, 3), 'AN']";

pub(super) fn read(written: &Literal<'_>, standard: Standard) -> Result<Records, BotsError> {
    let Value::Dict(entries) = &written.value else {
        return Err(BotsError::expected(written, "a dictionary of segments"));
    };
    let mut records = Records::new();
    for (tag, fields) in entries {
        let tag = tag.text().ok_or_else(|| BotsError::expected(tag, "a tag"))?;
        // The first field, BOTSID, is the tag.
        let Some([_, own_fields @ ..]) = fields.items() else {
            return Err(BotsError::expected(fields, "a list of BOTSID and the fields"));
        };
        let elements = elements(&in_order(own_fields, tag), standard)?;
        let is_too_wide = |element: &Element| element.components.len() > MAX_COMPONENTS;
        if elements.len() > MAX_ELEMENTS || elements.iter().any(is_too_wide) {
            return Err(BotsError::expected(fields, "up to 99 fields, of up to 64 components"));
        }
        records.insert(tag.into(), Rc::new(Segment { elements, ..Segment::default() }));
    }
    Ok(records)
}

fn name_of<'a>(field: &Literal<'a>) -> &'a str {
    field.items().and_then(<[_]>::first).and_then(Literal::text).unwrap_or_default()
}

/// Where all names state a position, as `SVC02` does, that counts for more than the list's order.
fn in_order<'a, 'b>(fields: &'a [Literal<'b>], tag: &str) -> Vec<&'a Literal<'b>> {
    let position =
        |field: &Literal<'_>| name_of(field).strip_prefix(tag)?.get(..2)?.parse::<u8>().ok();
    let mut ordered: Vec<_> = fields.iter().collect();
    if fields.iter().all(|field| position(field).is_some()) {
        ordered.sort_by_key(|field| position(field));
    }
    ordered
}

fn elements(fields: &[&Literal<'_>], standard: Standard) -> Result<Vec<Element>, BotsError> {
    let mut elements: Vec<Element> = Vec::new();
    let mut last_name = "";
    for field in fields {
        let element = element(field, standard)?;
        let name = name_of(field);
        // Some grammars list a component such as `HI01.01` after its composite, and not in it.
        let is_component =
            name.split_once('.').is_some_and(|(composite, _)| composite == last_name);
        if is_component && let Some(composite) = elements.last_mut() {
            composite.format.clear();
            composite.components.push(element);
        } else {
            last_name = name;
            elements.push(element);
        }
    }
    Ok(elements)
}

fn element(field: &Literal<'_>, standard: Standard) -> Result<Element, BotsError> {
    let Some([name, usage, components]) = field.items() else {
        return simple_element(field, standard).ok_or_else(|| BotsError::expected(field, FIELD));
    };
    let mut composite =
        bare_element(name, usage, standard).ok_or_else(|| BotsError::expected(field, FIELD))?;
    let Some(components) = components.items() else {
        return Err(BotsError::expected(field, "a list of components, or a length and a type"));
    };
    for component in components {
        let element = simple_element(component, standard);
        composite.components.push(element.ok_or_else(|| BotsError::expected(component, FIELD))?);
    }
    Ok(composite)
}

fn simple_element(field: &Literal<'_>, standard: Standard) -> Option<Element> {
    let [name, usage, length, data_type] = field.items()? else { return None };
    let (min, max) = match length.items() {
        Some([min, max]) => (min.number()?, max.number()?),
        _ => (0, length.number()?),
    };
    let format = segment::format(standard, data_type.text()?, min, Some(max));
    Some(Element { format, ..bare_element(name, usage, standard)? })
}

/// `usage` is `M` or `C`, or a pair of that and how often the element may repeat.
fn bare_element(name: &Literal<'_>, usage: &Literal<'_>, standard: Standard) -> Option<Element> {
    let (letter, repeats) = match usage.items() {
        Some([letter, repeats]) => (letter.text()?, repeats.number()?),
        _ => (usage.text()?, 1),
    };
    let usage = match letter {
        "M" => Usage::Required,
        "C" | "O" => Usage::Optional,
        _ => return None,
    };
    // EDIFACT's fields are named by their numbers, as in `C080.3036#2`. X12's only by position.
    let id = match standard {
        Standard::Edifact => name.text()?.rsplit('.').next()?.split('#').next()?,
        Standard::X12 => "",
    };
    Some(Element { id: id.into(), usage, repeats: count(repeats), ..Element::default() })
}
