//! Parses where a column's value stands, such as `^HL[22]/NM109[IL] // REF02[SY]`.
//!
//! ```text
//! expression = choice {" // " choice}
//! choice     = sum {" unless " operand}
//! sum        = product {" + " product}
//! product    = operand {" * " operand}
//! operand    = "'" text "'" | ["all " | "each "] path
//! path       = ["/" | "^" | "^^"] {step "/"} field
//! step       = name {"[" [element ("=" | "!=")] code {"|" code} "]"}
//! ```

use recordmill_settings::Repeat;

use crate::document::DocumentKind;

/// The fields of these segments stand in a message's `envelope`.
const ENVELOPE_TAGS: [&str; 4] = ["ISA", "GS", "UNB", "UNG"];
/// The key of an XML element's own text.
pub(crate) const XML_TEXT: &str = "#text";

#[derive(Debug, thiserror::Error)]
pub(crate) enum ExpressionError {
    #[error("a name is missing in `{0}`")]
    MissingName(String),
    #[error("`{0}` is no name; write `//`, `+` and `*` with a blank on each side")]
    BadName(String),
    #[error("the brackets in `{0}` do not match; write a code as in NM103[QC]")]
    Brackets(String),
    #[error("`{0}` is no element; write its segment's tag and two digits, as in CLP04 or SVC01_2")]
    BadElement(String),
    #[error("`{0}` needs the codes to look for, as in PO107..[UP|EN]")]
    PairsWithoutCodes(String),
    #[error("`{0}` must name the field that it tests, as in entry[kind=6]")]
    UnnamedTest(String),
    #[error("the quote in `{0}` is not closed")]
    Quote(String),
}

/// A field must have one of these codes. An empty code stands for no value, and a final `*` for any rest.
#[derive(Clone, PartialEq)]
pub(crate) struct CodeTest {
    pub field: String,
    pub codes: Vec<String>,
    pub reference: Option<CodeReference>,
    /// Whether the field must have none of them instead.
    pub is_negated: bool,
}

/// A value of the document itself, which stands in place of a test's codes.
#[derive(Clone, PartialEq)]
pub(crate) enum CodeReference {
    /// `$Name` in XML, for the text of that child of the root.
    RootChild(String),
    /// `$currency` in EDIFACT. An amount that names no currency has this one too.
    Currency,
}

/// A segment or an XML element.
#[derive(Clone, PartialEq)]
pub(crate) struct Step {
    pub name: String,
    pub tests: Vec<CodeTest>,
}

/// The loop in which a path begins.
#[derive(Clone, PartialEq)]
pub(crate) enum Start {
    /// The row's own, if its segment passes these tests.
    Row(Vec<CodeTest>),
    Message,
    /// The nearest loop around the row that fits, or the row's own.
    Nearest(Step),
    /// The same, but never the row's own.
    Above(Step),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Field {
    Named(String),
    /// Several fields of each segment, from a sum such as `all N301 + all N302`.
    Joined(Vec<String>),
    /// Of these elements, the first that has one of the codes in the element before it.
    AfterCode {
        code_and_value_keys: Vec<(String, String)>,
        codes: Vec<String>,
    },
    /// `$key`, which identifies the loop among those of all files.
    Key,
    /// `$several`, which has a value if several segments fit the path.
    Several,
    /// `$repetition`, the number of the row among those that one segment repeats.
    Repetition,
}

#[derive(Clone)]
pub(crate) struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
    pub field: Field,
    pub extent: Extent,
}

/// Which of the segments that fit a path count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The first of those with the earliest code in the list.
    Best,
    All,
    FirstInEachLoop,
}

pub(crate) enum Operand {
    Text(String),
    Path(Path),
}

/// One of an expression's alternatives. `T` is an operand as it is written, or as it is compiled.
pub(crate) struct Choice<T> {
    /// Each term is a product.
    pub sum: Vec<Vec<T>>,
    /// The alternative has no value if any of these has one.
    pub unless: Vec<T>,
}

/// What a source's rows are: the last of these steps, each directly under the one before it.
pub(crate) struct RowPath {
    pub is_from_message: bool,
    pub steps: Vec<Step>,
}

/// Parses the texts of one source.
pub(crate) struct Parser<'a> {
    pub kind: DocumentKind,
    /// The tag of the row's segment. It is empty where the message is the row.
    pub row_name: &'a str,
    /// For one of the rows that a segment repeats, with its index.
    pub repetition: Option<(Repeat, usize)>,
}

impl Parser<'_> {
    pub fn row_path(kind: DocumentKind, text: &str) -> Result<RowPath, ExpressionError> {
        let parser = Parser { kind, row_name: "", repetition: None };
        let relative = text.strip_prefix('/');
        let mut steps = Vec::new();
        if relative != Some("") {
            for step in relative.unwrap_or(text).split('/') {
                steps.push(parser.step(step)?);
            }
        }
        Ok(RowPath { is_from_message: relative.is_some(), steps })
    }

    pub fn expression(&self, text: &str) -> Result<Vec<Choice<Operand>>, ExpressionError> {
        let mut alternatives = Vec::new();
        for choice in split_outside_quotes(text, " // ") {
            let parts = split_outside_quotes(choice, " unless ");
            let Some((sum, exceptions)) = parts.split_first() else { continue };
            let unless = exceptions.iter().map(|text| self.operand(text.trim()));
            let unless = unless.collect::<Result<_, _>>()?;
            let mut terms = Vec::new();
            for product in split_outside_quotes(sum, " + ") {
                let mut factors = Vec::new();
                for factor in split_outside_quotes(product, " * ") {
                    factors.push(self.operand(factor.trim())?);
                }
                add_term(&mut terms, factors);
            }
            alternatives.push(Choice { sum: terms, unless });
        }
        Ok(alternatives)
    }

    fn operand(&self, text: &str) -> Result<Operand, ExpressionError> {
        if let Some(quoted) = text.strip_prefix('\'') {
            let inner = quoted.strip_suffix('\'').ok_or(ExpressionError::Quote(text.into()))?;
            return Ok(Operand::Text(inner.into()));
        }
        let (extent, path) = match text.split_once(' ') {
            Some(("all", path)) => (Extent::All, path),
            Some(("each", path)) => (Extent::FirstInEachLoop, path),
            _ => (Extent::Best, text),
        };
        Ok(Operand::Path(Path { extent, ..self.path(path.trim_start())? }))
    }

    fn path(&self, text: &str) -> Result<Path, ExpressionError> {
        let relative = text.trim_start_matches(['/', '^']);
        let prefix = &text[..text.len() - relative.len()];
        let mut parts: Vec<&str> = relative.split('/').collect();
        let last = parts.pop().unwrap_or_default();
        let mut steps = parts.iter().map(|part| self.step(part)).collect::<Result<Vec<_>, _>>()?;
        let (owner, field) = self.field(last)?;
        let owns_field = |name: &str| owner.as_ref().is_some_and(|owner| owner.name == name);
        let is_edi = self.kind == DocumentKind::Edi;

        // An element names its segment, which may be the one that the path has reached already.
        let mut own_tests = Vec::new();
        match steps.last_mut() {
            Some(step) if is_edi && owns_field(&step.name) => {
                step.tests.extend(owner.map(|owner| owner.tests).unwrap_or_default());
            }
            None if is_edi && prefix.is_empty() && owns_field(self.row_name) => {
                own_tests = owner.map(|owner| owner.tests).unwrap_or_default();
            }
            None if is_edi && prefix == "/" && ENVELOPE_TAGS.into_iter().any(owns_field) => {}
            _ => steps.extend(owner),
        }
        let start = match prefix {
            "" => Start::Row(own_tests),
            "/" => Start::Message,
            "^" if !steps.is_empty() => Start::Nearest(steps.remove(0)),
            "^^" if !steps.is_empty() => Start::Above(steps.remove(0)),
            _ => return Err(ExpressionError::MissingName(text.into())),
        };
        Ok(Path { start, steps, field, extent: Extent::Best })
    }

    /// Returns the field, and the segment or element that its name implies.
    fn field(&self, text: &str) -> Result<(Option<Step>, Field), ExpressionError> {
        match (text, self.kind) {
            ("$key", _) => Ok((None, Field::Key)),
            ("$several", _) => Ok((None, Field::Several)),
            ("$repetition", _) => Ok((None, Field::Repetition)),
            (_, DocumentKind::Edi) => self.element(text).map(|(step, field)| (Some(step), field)),
            (_, DocumentKind::Xml) if !text.starts_with('@') => {
                Ok((Some(self.step(text)?), Field::Named(XML_TEXT.into())))
            }
            (_, DocumentKind::Xml | DocumentKind::Layout) => {
                Ok((None, Field::Named(checked_name(text, text)?.into())))
            }
        }
    }

    fn element(&self, text: &str) -> Result<(Step, Field), ExpressionError> {
        let (name, brackets) = split_brackets(text)?;
        let pairs = name.strip_suffix("..");
        let key = checked_name(pairs.unwrap_or(name), text)?;
        let (tag, position, suffix) =
            split_key(key).ok_or(ExpressionError::BadElement(key.into()))?;
        if pairs.is_none() {
            let step = Step { name: tag.into(), tests: self.tests(tag, &brackets, text)? };
            return Ok((step, Field::Named(self.key(tag, position, suffix))));
        }
        let [codes] = brackets[..] else {
            return Err(ExpressionError::PairsWithoutCodes(text.into()));
        };
        let pair = |at: usize| (self.key(tag, at - 1, ""), self.key(tag, at, ""));
        let code_and_value_keys = (position..100).step_by(2).map(pair).collect();
        let field = Field::AfterCode { code_and_value_keys, codes: split_codes(codes) };
        Ok((Step { name: tag.into(), tests: Vec::new() }, field))
    }

    fn step(&self, text: &str) -> Result<Step, ExpressionError> {
        let (name, brackets) = split_brackets(text)?;
        let name = checked_name(name, text)?;
        Ok(Step { name: name.into(), tests: self.tests(name, &brackets, text)? })
    }

    fn tests(
        &self,
        name: &str,
        brackets: &[&str],
        whole: &str,
    ) -> Result<Vec<CodeTest>, ExpressionError> {
        let is_edi = self.kind == DocumentKind::Edi;
        let mut tests = Vec::new();
        for bracket in brackets {
            let (field, codes) = match bracket.split_once('=') {
                Some(named) => named,
                None if is_edi && name == "HL" => ("03", *bracket),
                None if is_edi => ("01", *bracket),
                None => return Err(ExpressionError::UnnamedTest(whole.into())),
            };
            let is_negated = field.ends_with('!');
            let mut field = field.trim_end_matches('!').to_owned();
            if is_edi {
                let key = format!("{name}{field}");
                let parts = split_key(&key).filter(|(tag, ..)| *tag == name);
                let (_, position, suffix) =
                    parts.ok_or(ExpressionError::BadElement(key.clone()))?;
                field = self.key(name, position, suffix);
            }
            let reference = match (self.kind, codes.strip_prefix('$')) {
                (DocumentKind::Xml, Some(name)) => {
                    Some(CodeReference::RootChild(checked_name(name, whole)?.into()))
                }
                (DocumentKind::Edi, Some("currency")) => Some(CodeReference::Currency),
                _ => None,
            };
            tests.push(CodeTest { field, codes: split_codes(codes), reference, is_negated });
        }
        Ok(tests)
    }

    /// An element's key in a record. In a repeated row, the row's own elements move on.
    fn key(&self, tag: &str, mut position: usize, suffix: &str) -> String {
        if let Some((repeat, index)) = self.repetition
            && tag == self.row_name
            && position >= repeat.from.get().into()
        {
            position += index * usize::from(repeat.step.get());
        }
        // A record's keys do not number the first component.
        let suffix = if suffix == "_1" { "" } else { suffix };
        format!("{tag}{position:02}{suffix}")
    }
}

/// Makes one term of two that take all of the same segments, so that their texts keep their order.
fn add_term(terms: &mut Vec<Vec<Operand>>, term: Vec<Operand>) {
    if let Some([Operand::Path(earlier)]) = terms.last_mut().map(Vec::as_mut_slice)
        && let [Operand::Path(path)] = &term[..]
        && (earlier.extent, path.extent) == (Extent::All, Extent::All)
        && (&earlier.start, &earlier.steps) == (&path.start, &path.steps)
        && let Field::Named(key) = &path.field
    {
        if let Field::Named(first) = &earlier.field {
            earlier.field = Field::Joined(vec![first.clone()]);
        }
        if let Field::Joined(keys) = &mut earlier.field {
            return keys.push(key.clone());
        }
    }
    terms.push(term);
}

/// The tags that a source's `each` names. A text that is no path has none.
pub(crate) fn tags_of_row(text: &str) -> Vec<String> {
    let steps =
        Parser::row_path(DocumentKind::Edi, text).map(|path| path.steps).unwrap_or_default();
    body_tags(steps)
}

/// The tags that a value names. A text that is no expression has none.
pub(crate) fn tags_of_value(text: &str) -> Vec<String> {
    let parser = Parser { kind: DocumentKind::Edi, row_name: "", repetition: None };
    let mut steps = Vec::new();
    for choice in parser.expression(text).unwrap_or_default() {
        for operand in choice.sum.into_iter().flatten().chain(choice.unless) {
            let Operand::Path(path) = operand else { continue };
            if let Start::Nearest(step) | Start::Above(step) = path.start {
                steps.push(step);
            }
            steps.extend(path.steps);
        }
    }
    body_tags(steps)
}

/// A schema does not list a message's header and trailer.
fn body_tags(steps: Vec<Step>) -> Vec<String> {
    let tags = steps.into_iter().map(|step| step.name);
    tags.filter(|tag| !["ST", "SE", "UNH", "UNT"].contains(&tag.as_str())).collect()
}

fn checked_name<'t>(name: &'t str, whole: &str) -> Result<&'t str, ExpressionError> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.@".contains(c);
    if name.is_empty() {
        Err(ExpressionError::MissingName(whole.into()))
    } else if name.chars().all(is_allowed) {
        Ok(name)
    } else {
        Err(ExpressionError::BadName(whole.into()))
    }
}

/// Splits a key such as `SVC01_2` into `SVC`, 1 and `_2`.
fn split_key(key: &str) -> Option<(&str, usize, &str)> {
    let (element, suffix) = key.split_at(key.find('_').unwrap_or(key.len()));
    let (tag, digits) = element.split_at_checked(element.len().checked_sub(2)?)?;
    let position = digits.parse().ok().filter(|&position| position > 0)?;
    let is_tag = (2..=3).contains(&tag.len()) && !tag.contains(|c: char| c.is_lowercase());
    is_tag.then_some((tag, position, suffix))
}

/// Splits `NM1[QC][02=1]` into the name and what each pair of brackets holds.
fn split_brackets(text: &str) -> Result<(&str, Vec<&str>), ExpressionError> {
    let mut parts = text.split('[');
    let name = parts.next().unwrap_or_default();
    let brackets: Option<Vec<&str>> = parts.map(|part| part.strip_suffix(']')).collect();
    Ok((name, brackets.ok_or_else(|| ExpressionError::Brackets(text.into()))?))
}

fn split_codes(codes: &str) -> Vec<String> {
    codes.split('|').map(|code| code.trim().into()).collect()
}

fn split_outside_quotes<'t>(text: &'t str, operator: &str) -> Vec<&'t str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, _) in text.match_indices(operator) {
        let is_quoted = text[..at].matches('\'').count() % 2 == 1;
        if !is_quoted {
            parts.push(&text[start..at]);
            start = at + operator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}
