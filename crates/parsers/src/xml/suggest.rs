//! Suggests values of `--each` for an XML document: the elements that repeat.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter;

use quick_xml::events::Event;

use super::sniff::events;

const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 100;
const MAX_SUGGESTIONS: usize = 3;

/// All elements of the sample that have the same path.
#[derive(Default)]
struct ElementSummary {
    name: String,
    /// The index of the parents' summary.
    parent: Option<usize>,
    /// Whether one parent has several.
    repeats: bool,
    /// The number of the parent in which one was last seen.
    last_parent: usize,
    count: usize,
    /// The elements and attributes in all of them.
    size: usize,
}

/// Prefers elements that repeat, stand in no other that does, and hold much of the document.
pub fn suggest_each(text: &[u8]) -> Vec<String> {
    let summaries = summarise(text);
    let repeating_ancestors = |element: &ElementSummary| {
        let ancestors = iter::successors(element.parent, |&index| summaries[index].parent);
        ancestors.filter(|&index| summaries[index].repeats).count()
    };
    let mut repeating: Vec<_> =
        summaries.iter().filter(|element| element.repeats && element.parent.is_some()).collect();
    repeating.sort_by_key(|element| (repeating_ancestors(element), Reverse(element.size)));

    let path = |element: &ElementSummary| {
        let is_ambiguous = summaries.iter().filter(|other| other.name == element.name).count() > 1;
        match element.parent {
            Some(parent) if is_ambiguous => format!("{}/{}", summaries[parent].name, element.name),
            _ => element.name.clone(),
        }
    };
    repeating.into_iter().take(MAX_SUGGESTIONS).map(path).collect()
}

fn summarise(text: &[u8]) -> Vec<ElementSummary> {
    let mut summaries: Vec<ElementSummary> = Vec::new();
    let mut index_by_path = HashMap::new();
    let mut open: Vec<usize> = Vec::new();
    for event in events(text) {
        let tag = match event {
            Event::Start(tag) if open.len() < MAX_DEPTH => tag,
            Event::Start(_) => break,
            Event::End(_) => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        let parent = open.last().copied();
        let name = tag.name().0.rsplit(':').next().unwrap_or_default();
        let index = *index_by_path.entry((parent, name.to_owned())).or_insert_with(|| {
            summaries.push(ElementSummary {
                name: name.into(),
                parent,
                ..ElementSummary::default()
            });
            summaries.len() - 1
        });
        let parent_number = parent.map_or(0, |parent| summaries[parent].count);
        let summary = &mut summaries[index];
        summary.repeats |= summary.count > 0 && summary.last_parent == parent_number;
        summary.last_parent = parent_number;
        summary.count += 1;

        open.push(index);
        let size = 1 + tag.attributes().with_checks(false).take(MAX_ATTRIBUTES).count();
        for &index in &open {
            summaries[index].size += size;
        }
    }
    summaries
}
