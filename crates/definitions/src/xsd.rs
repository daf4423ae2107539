//! Reads the part of XML Schema that BizTalk's and SAP's definitions use: elements, their
//! members, and the facets of their text.
//!
//! Names are compared without their namespaces, and other files are never opened.

use std::collections::HashMap;

use roxmltree::{Document, Node};
use thiserror::Error;

/// The XML parser recurses, so deeper text is refused before it is parsed.
const MAX_XML_DEPTH: usize = 200;
/// A longer chain of groups or base types is taken for a circle.
const MAX_CHAIN_LEN: usize = 32;
/// Groups that name each other several times could otherwise unfold without bound.
const MAX_MEMBERS: usize = 5000;

pub(crate) type XmlNode<'a> = Node<'a, 'a>;

#[derive(Debug, Error)]
pub enum XsdError {
    #[error("line {line}: it is no well-formed XML: {source}; export it again")]
    Xml { line: usize, source: roxmltree::Error },
    #[error("line {line}: its XML is nested more than {MAX_XML_DEPTH} deep")]
    TooDeep { line: usize },
    #[error("it is XML with the root `{0}`, and no XML Schema")]
    NoSchema(String),
    #[error("line {line}: `{name}` is not defined in this file; export the schema as one file")]
    Undefined { line: usize, name: String },
    #[error("line {line}: {attribute} is `{value}`, not a number")]
    NotANumber { line: usize, attribute: String, value: String },
    #[error("line {line}: `{name}` contains itself, or is nested too deeply")]
    Circular { line: usize, name: String },
    #[error("line {line}: an element has more than {MAX_MEMBERS} members")]
    TooManyMembers { line: usize },
}

/// An element at one place in its parent.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub name: &'a str,
    /// Where it is used. This differs from `declaration` if it is a reference.
    pub place: XmlNode<'a>,
    pub declaration: XmlNode<'a>,
    pub min: u64,
    /// `unbounded` is `u64::MAX`.
    pub max: u64,
}

/// How the members of an element may follow each other. A greater one is looser.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    #[default]
    Sequence,
    Any,
    /// Some exclude each other, or repeat together. The list of members does not show which.
    Intricate,
}

#[derive(Default)]
pub(crate) struct Content<'a> {
    pub members: Vec<Member<'a>>,
    pub order: Order,
    /// The nodes that were visited to find the members.
    steps: usize,
}

/// What a simple type says of its text.
#[derive(Default)]
pub(crate) struct Facets<'a> {
    /// The names of its type and of those that it restricts, nearest first.
    pub type_names: Vec<&'a str>,
    pub min_len: Option<u64>,
    pub max_len: Option<u64>,
    pub values: Vec<&'a str>,
    pub patterns: Vec<&'a str>,
}

pub(crate) struct Xsd<'a> {
    pub root: XmlNode<'a>,
    /// The definitions at the top, by their kind and name. Both kinds of type are a `type`.
    named: HashMap<(&'a str, &'a str), XmlNode<'a>>,
}

pub(crate) fn parse(text: &str) -> Result<Document<'_>, XsdError> {
    if let Some(offset) = too_deep_at(text) {
        return Err(XsdError::TooDeep { line: text[..offset].lines().count() });
    }
    Document::parse(text).map_err(|source| {
        let line = match source {
            // These have no position of their own.
            roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
                text.lines().count()
            }
            _ => source.pos().row as usize,
        };
        XsdError::Xml { line, source }
    })
}

/// The offset of the first tag that stands too deep.
fn too_deep_at(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut rest = text;
    loop {
        rest = &rest[rest.find('<')?..];
        let len = if let Some(comment) = rest.strip_prefix("<!--") {
            comment.find("-->")? + "<!--".len()
        } else if rest.starts_with("<![CDATA[") {
            rest.find("]]>")?
        } else if rest.starts_with("<?") {
            rest.find("?>")?
        } else {
            let len = tag_len(rest)?;
            if rest.starts_with("</") {
                depth = depth.saturating_sub(1);
            } else if !rest[..len].ends_with('/') {
                depth += 1;
            }
            len
        };
        rest = &rest[len..];
        if depth > MAX_XML_DEPTH {
            return Some(text.len() - rest.len());
        }
    }
}

/// The offset of the first `>` outside quotes.
fn tag_len(tag: &str) -> Option<usize> {
    let mut quote = None;
    for (offset, byte) in tag.bytes().enumerate() {
        match (byte, quote) {
            (b'>', None) => return Some(offset),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
    }
    None
}

impl<'a> Xsd<'a> {
    pub fn new(document: &'a Document<'a>) -> Result<Self, XsdError> {
        let root = document.root_element();
        if kind(root) != "schema" {
            return Err(XsdError::NoSchema(kind(root).into()));
        }
        let mut named = HashMap::new();
        for node in root.children() {
            let Some(name) = node.attribute("name") else { continue };
            let kind = if kind(node).ends_with("Type") { "type" } else { kind(node) };
            named.insert((kind, name), node);
        }
        Ok(Self { root, named })
    }

    /// The elements at the top, in their order.
    pub fn elements(&self) -> Vec<XmlNode<'a>> {
        self.root.children().filter(|node| kind(*node) == "element").collect()
    }

    /// The members of an element. An element of text has none.
    ///
    /// References to the names in `skipped` are left out, so that these need not be defined.
    pub fn content(&self, element: XmlNode<'a>, skipped: &[&str]) -> Result<Content<'a>, XsdError> {
        let mut content = Content::default();
        if let Some(node) = self.type_of(element, "type", "complexType")? {
            let once = Bounds { min: 1, max: 1 };
            self.add_members(node, once, skipped, 0, &mut content)?;
        }
        Ok(content)
    }

    /// `outer` are the bounds of the groups between the element and `holder`.
    fn add_members(
        &self,
        holder: XmlNode<'a>,
        outer: Bounds,
        skipped: &[&str],
        depth: usize,
        content: &mut Content<'a>,
    ) -> Result<(), XsdError> {
        if depth > MAX_CHAIN_LEN {
            return Err(circular(holder));
        }
        for node in holder.children().filter(Node::is_element) {
            content.steps += 1;
            if content.steps > MAX_MEMBERS {
                return Err(XsdError::TooManyMembers { line: line(node) });
            }
            let own = Bounds::of(node)?;
            let mut bounds = Bounds {
                min: own.min.saturating_mul(outer.min),
                max: own.max.saturating_mul(outer.max),
            };
            let mut inner = node;
            match kind(node) {
                "element" => {
                    let reference = node.attribute("ref").map(local_name);
                    if reference.is_some_and(|name| skipped.contains(&name)) {
                        continue;
                    }
                    let declaration = self.referenced(node, "element")?;
                    let Bounds { min, max } = bounds;
                    let name = name(declaration);
                    content.members.push(Member { name, place: node, declaration, min, max });
                    continue;
                }
                "all" => content.order = content.order.max(Order::Any),
                // A choice that repeats stands for any order, and its members keep their counts.
                "choice" if own.max > 1 => {
                    content.order = content.order.max(Order::Any);
                    bounds = Bounds { min: 0, max: outer.max };
                }
                "choice" => {
                    content.order = Order::Intricate;
                    bounds.min = 0;
                }
                "sequence" | "group" => {
                    if own.max > 1 {
                        content.order = Order::Intricate;
                    }
                    inner = self.referenced(node, "group")?;
                }
                "extension" => {
                    if let Some(base) = self.type_of(node, "base", "complexType")? {
                        self.add_members(base, bounds, skipped, depth + 1, content)?;
                    }
                }
                "complexContent" | "restriction" => {}
                "any" => {
                    content.order = Order::Intricate;
                    continue;
                }
                _ => continue,
            }
            self.add_members(inner, bounds, skipped, depth + 1, content)?;
        }
        Ok(())
    }

    /// What an element's type and its bases say. The nearest type that has a facet decides it.
    pub fn facets(&self, element: XmlNode<'a>) -> Result<Facets<'a>, XsdError> {
        let mut facets = Facets::default();
        let mut holder = element;
        let mut attribute = "type";
        for _ in 0..MAX_CHAIN_LEN {
            facets.type_names.extend(holder.attribute(attribute).map(local_name));
            let simple_type = self.type_of(holder, attribute, "simpleType")?;
            let Some(restriction) = simple_type.and_then(|node| child(node, "restriction")) else {
                return Ok(facets);
            };
            facets.add(restriction)?;
            holder = restriction;
            attribute = "base";
        }
        Err(circular(element))
    }

    /// The type that a node holds or names, if it is of the `wanted` kind.
    fn type_of(
        &self,
        node: XmlNode<'a>,
        attribute: &str,
        wanted: &str,
    ) -> Result<Option<XmlNode<'a>>, XsdError> {
        let Some(written) = node.attribute(attribute) else { return Ok(child(node, wanted)) };
        let prefix = written.split_once(':').map(|(prefix, _)| prefix);
        if node.lookup_namespace_uri(prefix) == self.root.tag_name().namespace()
            && !self.named.contains_key(&("type", written))
        {
            // It is one of XML Schema's own types.
            return Ok(None);
        }
        let found = self.find("type", written, node)?;
        Ok((kind(found) == wanted).then_some(found))
    }

    /// What a node's `ref` names, or else the node itself.
    fn referenced(&self, node: XmlNode<'a>, kind: &'a str) -> Result<XmlNode<'a>, XsdError> {
        match node.attribute("ref") {
            Some(name) => self.find(kind, name, node),
            None => Ok(node),
        }
    }

    fn find(&self, kind: &'a str, name: &'a str, at: XmlNode<'a>) -> Result<XmlNode<'a>, XsdError> {
        match self.named.get(&(kind, local_name(name))) {
            Some(&node) => Ok(node),
            None => Err(XsdError::Undefined { line: line(at), name: name.into() }),
        }
    }
}

impl<'a> Facets<'a> {
    fn add(&mut self, restriction: XmlNode<'a>) -> Result<(), XsdError> {
        let has_values = !self.values.is_empty();
        let has_patterns = !self.patterns.is_empty();
        for facet in restriction.children() {
            let Some(value) = facet.attribute("value") else { continue };
            match kind(facet) {
                "enumeration" if !has_values => self.values.push(value),
                "pattern" if !has_patterns => self.patterns.push(value),
                "minLength" => self.min_len = self.min_len.or(number(facet, "value")?),
                "maxLength" => self.max_len = self.max_len.or(number(facet, "value")?),
                "length" => {
                    let len = number(facet, "value")?;
                    self.min_len = self.min_len.or(len);
                    self.max_len = self.max_len.or(len);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Bounds {
    min: u64,
    max: u64,
}

impl Bounds {
    fn of(node: XmlNode<'_>) -> Result<Self, XsdError> {
        let min = number(node, "minOccurs")?.unwrap_or(1);
        if node.attribute("maxOccurs") == Some("unbounded") {
            return Ok(Self { min, max: u64::MAX });
        }
        Ok(Self { min, max: number(node, "maxOccurs")?.unwrap_or(1) })
    }
}

pub(crate) fn number(node: XmlNode<'_>, attribute: &str) -> Result<Option<u64>, XsdError> {
    let Some(value) = node.attribute(attribute) else { return Ok(None) };
    match value.trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(XsdError::NotANumber {
            line: line(node),
            attribute: attribute.into(),
            value: value.into(),
        }),
    }
}

pub(crate) fn circular(node: XmlNode<'_>) -> XsdError {
    let named = node.ancestors().find_map(|node| node.attribute("name"));
    XsdError::Circular { line: line(node), name: named.unwrap_or_default().into() }
}

/// It counts from the file's start, so it is only for errors.
pub(crate) fn line(node: XmlNode<'_>) -> usize {
    node.document().text_pos_at(node.range().start).row as usize
}

pub(crate) fn name<'a>(node: XmlNode<'a>) -> &'a str {
    node.attribute("name").unwrap_or_default()
}

/// The name of a node's tag, such as `element`.
pub(crate) fn kind<'a>(node: XmlNode<'a>) -> &'a str {
    node.tag_name().name()
}

pub(crate) fn child<'a>(node: XmlNode<'a>, wanted: &str) -> Option<XmlNode<'a>> {
    node.children().find(|child| kind(*child) == wanted)
}

pub(crate) fn documentation<'a>(node: XmlNode<'a>) -> Option<&'a str> {
    child(child(node, "annotation")?, "documentation")?.text().map(str::trim)
}

fn local_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}
