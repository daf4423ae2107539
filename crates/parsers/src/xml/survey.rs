//! What the start of a text shows about its XML.

use std::cmp::Reverse;
use std::collections::HashMap;

use quick_xml::Reader;
use quick_xml::events::Event;

use super::token::in_name;

/// The events of a text that may end anywhere, up to the first that is malformed.
fn events(text: &[u8]) -> impl Iterator<Item = Event<'_>> {
    let mut reader = Reader::from_str(text.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    std::iter::from_fn(move || reader.read_event().ok().filter(|event| *event != Event::Eof))
}

pub fn starts_document(text: &[u8]) -> bool {
    match text {
        [b'<', b'?' | b'!', ..] => true,
        [b'<', rest @ ..] => {
            let after = rest.iter().find(|&&byte| !in_name(byte));
            rest.first().is_some_and(|&first| in_name(first) && first >= b':')
                && after.is_some_and(|byte| b"> /\t\r\n".contains(byte))
        }
        _ => false,
    }
}

/// The encoding that the XML declaration names.
pub fn declared_encoding(text: &[u8]) -> Option<String> {
    let text = Some(text.trim_ascii_start()).filter(|text| text.starts_with(b"<?xml"))?;
    match events(&text[..text.len().min(500)]).next()? {
        Event::Decl(declaration) => Some(declaration.encoding()?.ok()?.into()),
        _ => None,
    }
}

/// The local names of the elements, in order.
pub fn element_names(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    events(text).filter_map(|event| match event {
        Event::Start(tag) => Some(super::local_name(tag.name().0.as_bytes()).into()),
        _ => None,
    })
}

struct Candidate {
    name: String,
    parent: Option<usize>,
    /// Whether one parent has several.
    repeats: bool,
    /// The occurrence of the parent in which it was last seen.
    seen_in: usize,
    count: usize,
    /// The elements and attributes in all of them.
    size: usize,
}

/// Prefers elements that repeat, stand in no other that does, and hold much of the document.
pub fn suggest_each(text: &[u8]) -> Vec<String> {
    let (mut all, mut by_path, mut open) =
        (Vec::<Candidate>::new(), HashMap::new(), Vec::<usize>::new());
    for event in events(text) {
        match event {
            Event::Start(tag) if open.len() < 64 => {
                let (parent, name) =
                    (open.last().copied(), tag.name().0.rsplit(':').next().unwrap_or_default());
                let index = *by_path.entry((parent, name.to_owned())).or_insert(all.len());
                if index == all.len() {
                    all.push(Candidate {
                        name: name.into(),
                        parent,
                        repeats: false,
                        seen_in: 0,
                        count: 0,
                        size: 0,
                    });
                }
                let occurrence = parent.map_or(0, |parent| all[parent].count);
                let own = &mut all[index];
                (own.repeats, own.seen_in) =
                    (own.repeats || own.count > 0 && own.seen_in == occurrence, occurrence);
                own.count += 1;
                open.push(index);
                let size = 1 + tag.attributes().with_checks(false).take(100).count();
                open.iter().for_each(|&index| all[index].size += size);
            }
            Event::Start(_) => break,
            Event::End(_) => _ = open.pop(),
            _ => {}
        }
    }
    let ancestors =
        |one: &Candidate| std::iter::successors(one.parent, |&parent| all[parent].parent);
    let mut repeating: Vec<_> =
        all.iter().filter(|one| one.repeats && one.parent.is_some()).collect();
    repeating.sort_by_key(|one| {
        (ancestors(one).filter(|&outer| all[outer].repeats).count(), Reverse(one.size))
    });
    let path = |one: &&Candidate| match one.parent {
        Some(parent) if all.iter().filter(|other| other.name == one.name).count() > 1 => {
            format!("{}/{}", all[parent].name, one.name)
        }
        _ => one.name.clone(),
    };
    repeating.iter().take(3).map(path).collect()
}
