//! Finds what `xsltproc` would pass over in a stylesheet without failing: the instructions and
//! attributes of XSLT 2.0 and 3.0, and a `document()` whose address it cannot use.
//!
//! The check reads an *outline*: a list of the elements and attributes of the stylesheet and its
//! imports, which `outline.xsl` prints.

const ROOT_ATTRIBUTES: &str = "id version";
const OUTPUT_ATTRIBUTES: &str = "method version encoding omit-xml-declaration standalone \
    doctype-public doctype-system cdata-section-elements indent media-type";

/// Each element of XSLT 1.0, with its attributes.
const ELEMENTS: [(&str, &str); 35] = [
    ("apply-imports", ""),
    ("apply-templates", "select mode"),
    ("attribute", "name namespace"),
    ("attribute-set", "name use-attribute-sets"),
    ("call-template", "name"),
    ("choose", ""),
    ("comment", ""),
    ("copy", "use-attribute-sets"),
    ("copy-of", "select"),
    (
        "decimal-format",
        "name decimal-separator grouping-separator infinity minus-sign NaN percent per-mille \
         zero-digit digit pattern-separator",
    ),
    ("element", "name namespace use-attribute-sets"),
    ("fallback", ""),
    ("for-each", "select"),
    ("if", "test"),
    ("import", "href"),
    ("include", "href"),
    ("key", "name match use"),
    ("message", "terminate"),
    ("namespace-alias", "stylesheet-prefix result-prefix"),
    ("number", "level count from value format lang letter-value grouping-separator grouping-size"),
    ("otherwise", ""),
    ("output", OUTPUT_ATTRIBUTES),
    ("param", "name select"),
    ("preserve-space", "elements"),
    ("processing-instruction", "name"),
    ("sort", "select lang data-type order case-order"),
    ("strip-space", "elements"),
    ("stylesheet", ROOT_ATTRIBUTES),
    ("template", "match name priority mode"),
    ("text", "disable-output-escaping"),
    ("transform", ROOT_ATTRIBUTES),
    ("value-of", "select disable-output-escaping"),
    ("variable", "name select"),
    ("when", "test"),
    ("with-param", "name select"),
];

/// These attributes are allowed on any element. They only affect namespace declarations, so no
/// content depends on where they stand.
const ALLOWED_ANYWHERE: [&str; 2] = ["exclude-result-prefixes", "extension-element-prefixes"];

/// One line of the outline.
struct OutlineLine<'a> {
    /// Empty for the stylesheet that the user has named.
    file: &'a str,
    number: &'a str,
    /// Empty for a literal result element.
    element: &'a str,
    /// Empty on the element's own line.
    attribute: &'a str,
    value: &'a str,
}

/// A part of a stylesheet that `xsltproc` would silently get wrong.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct OutlineError {
    /// The line, and the file if it is an imported one.
    place: String,
    problem: StylesheetProblem,
}

#[derive(Debug, thiserror::Error)]
enum StylesheetProblem {
    #[error(
        "{0} is not part of XSLT 1.0, and XSLT 2.0 and 3.0 are not supported; \
         rewrite it in XSLT 1.0, or map with jq"
    )]
    LaterVersion(String),
    #[error(
        "document() cannot load `{0}`, which is no URI; \
         escape its special characters, such as %20 for a blank"
    )]
    InvalidAddress(String),
}

/// Reports the first problem in a stylesheet's outline.
pub fn check_outline(outline: &str) -> Result<(), OutlineError> {
    for line in outline.lines().filter_map(OutlineLine::parse) {
        let Some(problem) = line.problem() else { continue };
        let place = match line.file {
            "" => format!("line {}", line.number),
            file => format!("{file}, line {}", line.number),
        };
        return Err(OutlineError { place, problem });
    }
    Ok(())
}

impl<'a> OutlineLine<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.split('\t');
        Some(Self {
            file: parts.next()?,
            number: parts.next()?,
            element: parts.next()?,
            attribute: parts.next()?,
            value: parts.next()?,
        })
    }

    fn problem(&self) -> Option<StylesheetProblem> {
        if let Some(feature) = self.feature_beyond_1_0() {
            return Some(StylesheetProblem::LaterVersion(feature));
        }
        let address = document_addresses(self.value).find(|address| !is_uri(address))?;
        Some(StylesheetProblem::InvalidAddress(address.into()))
    }

    /// Names the element, attribute or value, if XSLT 1.0 does not have it.
    fn feature_beyond_1_0(&self) -> Option<String> {
        let Self { element, attribute, value, .. } = *self;
        if element.is_empty() {
            let name = attribute.strip_prefix("xsl:")?;
            let is_known = ALLOWED_ANYWHERE.contains(&name)
                || matches!(name, "version" | "use-attribute-sets");
            return (!is_known).then(|| format!("the attribute {attribute}"));
        }
        let Some((_, attributes)) = ELEMENTS.iter().find(|(name, _)| *name == element) else {
            return Some(format!("xsl:{element}"));
        };
        if attribute.is_empty() || ALLOWED_ANYWHERE.contains(&attribute) {
            return None;
        }
        if !attributes.split(' ').any(|name| name == attribute) {
            return Some(format!("the attribute `{attribute}` of xsl:{element}"));
        }
        let is_known = match attribute {
            "mode" => !value.contains(['#', ' ']),
            "method" => matches!(value, "xml" | "html" | "text") || value.contains(':'),
            "disable-output-escaping" | "terminate" => matches!(value, "yes" | "no"),
            _ => true,
        };
        (!is_known).then(|| format!("{attribute}=\"{value}\" on xsl:{element}"))
    }
}

/// The addresses that an expression gives to `document()` as literals.
fn document_addresses(expression: &str) -> impl Iterator<Item = &str> {
    expression.match_indices("document").filter_map(|(at, name)| {
        let in_name = |character: char| character.is_alphanumeric() || "-_.:".contains(character);
        if expression[..at].ends_with(in_name) {
            return None;
        }
        let arguments = expression[at + name.len()..].trim_start().strip_prefix('(')?.trim_start();
        let quote = arguments.chars().next().filter(|quote| matches!(quote, '\'' | '"'))?;
        Some(arguments[1..].split_once(quote)?.0)
    })
}

/// Whether `address` is a valid URI. For any other, `document()` gives no nodes and no message.
fn is_uri(address: &str) -> bool {
    let path = address.split('#').next().unwrap_or_default();
    let is_allowed =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?%".contains(&byte);
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    path.bytes().all(is_allowed) && path.split('%').skip(1).all(is_escape)
}
