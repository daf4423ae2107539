//! The names of an IDoc's segments. XML calls a segment by its type, such as `E1EDP01`. A flat file
//! calls it by a definition of that type, such as `E2EDP01011`, whose last digits are a version.

use super::segments::IdocDefinitions;

/// A shorter name is an EDI tag, or too short to hold a type and a version.
const SHORTEST_TYPE: usize = 4;
/// Types such as `E1P0001` end in digits themselves, so a definition must leave this much.
const SHORTEST_VERSIONED_TYPE: usize = 5;

impl IdocDefinitions {
    /// Whether a segment with this tag is of the type that `wanted` names, in any of its spellings.
    /// Without definitions, it goes by SAP's rule for naming them.
    #[inline]
    pub fn is_same_segment(tag: &[u8], wanted: &[u8], definitions: Option<&Self>) -> bool {
        tag == wanted
            || tag.len().min(wanted.len()) >= SHORTEST_TYPE
                && is_same_type(tag, wanted, definitions)
    }
}

fn is_same_type(tag: &[u8], wanted: &[u8], definitions: Option<&IdocDefinitions>) -> bool {
    if let Some(definitions) = definitions
        && let Some(own) = definitions.find(tag)
        && let Some(other) = definitions.find(wanted)
    {
        return own == other;
    }
    let (Some(tag), Some(wanted)) = (Name::parse(tag), Name::parse(wanted)) else {
        return false;
    };
    if tag.namespace != wanted.namespace || tag.letter != wanted.letter {
        return false;
    }
    let own = [Some(tag.rest), tag.without_version()];
    let wanted_type = wanted
        .without_version()
        .filter(|rest| wanted.is_definition && rest.len() + 2 >= SHORTEST_VERSIONED_TYPE);
    tag.second == wanted.second
        && (own.contains(&Some(wanted.rest)) || wanted_type.is_some() && own.contains(&wanted_type))
}

/// A segment's name, taken apart.
struct Name<'a> {
    /// `ABC` in `/ABC/E1ITEM`, which XML writes as `_-ABC_-E1ITEM`.
    namespace: &'a [u8],
    letter: u8,
    /// The second character, with a definition's `2` as its type's `1`.
    second: u8,
    is_definition: bool,
    rest: &'a [u8],
}

impl<'a> Name<'a> {
    fn parse(name: &'a [u8]) -> Option<Self> {
        let (namespace, name) = split_namespace(name);
        let &[letter, second, ref rest @ ..] = name else { return None };
        // SAP's own segments begin with E, and its customers' with Y or Z.
        if namespace.is_empty() && !matches!(letter, b'E' | b'Y' | b'Z') {
            return None;
        }
        let is_definition = second == b'2';
        let second = if is_definition { b'1' } else { second };
        Some(Self { namespace, letter, second, is_definition, rest })
    }

    fn without_version(&self) -> Option<&'a [u8]> {
        let (rest, version) = self.rest.split_last_chunk::<3>()?;
        let is_type = self.second == b'1' && !self.is_definition;
        (!is_type && version.iter().all(u8::is_ascii_digit)).then_some(rest)
    }
}

fn split_namespace(name: &[u8]) -> (&[u8], &[u8]) {
    for slash in [&b"/"[..], b"_-"] {
        if let Some(rest) = name.strip_prefix(slash)
            && let Some(end) = memchr::memmem::find(rest, slash)
        {
            return (&rest[..end], &rest[end + slash.len()..]);
        }
    }
    (b"", name)
}
