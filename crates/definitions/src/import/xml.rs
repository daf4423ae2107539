//! Finds things in the XML of pyx12's maps.

use roxmltree::{Document, Node, ParsingOptions};

pub(super) fn parse(text: &str) -> Result<Document<'_>, roxmltree::Error> {
    Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..Default::default() })
}

/// The trimmed text of an attribute or a child, or else nothing. Some maps have as attributes what
/// others have as children.
pub(super) fn property<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    let child_text = || node.children().find(|child| child.has_tag_name(name))?.text();
    node.attribute(name).or_else(child_text).unwrap_or_default().trim()
}

/// The children that have one of these names.
pub(super) fn children<'a, 'b>(
    node: Node<'a, 'b>,
    names: &'static [&str],
) -> impl Iterator<Item = Node<'a, 'b>> {
    node.children().filter(|child| names.contains(&child.tag_name().name()))
}

/// The codes at any depth under a node.
pub(super) fn codes<'a>(node: Node<'a, '_>) -> Vec<&'a str> {
    let codes = node.descendants().filter(|code| code.has_tag_name("code"));
    codes.filter_map(|code| code.text()).map(str::trim).collect()
}
