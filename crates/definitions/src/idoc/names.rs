//! Compares the names of an IDoc's segments.
//!
//! XML calls a segment by its type, such as `E1EDP01`. A flat file calls it by a definition of that
//! type, such as `E2EDP01011`, whose last three digits are a version.

use memchr::memmem;

use super::definitions::IdocDefinitions;

/// A shorter name is an EDI tag, or too short to hold a type and a version.
const MIN_TYPE_LEN: usize = 4;
/// Types such as `E1P0001` end in digits themselves, so a definition must leave this much.
const MIN_VERSIONED_TYPE_LEN: usize = 5;

impl IdocDefinitions {
    /// Whether a segment with this tag is of the type that `wanted` names, in any of its forms.
    /// Without definitions, it goes by SAP's rule for naming them.
    #[inline]
    pub fn is_same_segment(tag: &[u8], wanted: &[u8], definitions: Option<&Self>) -> bool {
        tag == wanted
            || tag.len().min(wanted.len()) >= MIN_TYPE_LEN && is_same_type(tag, wanted, definitions)
    }
}

fn is_same_type(tag: &[u8], wanted: &[u8], definitions: Option<&IdocDefinitions>) -> bool {
    if let Some(definitions) = definitions
        && let Some(found_index) = definitions.find(tag)
        && let Some(wanted_index) = definitions.find(wanted)
    {
        return found_index == wanted_index;
    }
    let Some(found) = SegmentName::parse(tag) else { return false };
    let Some(wanted) = SegmentName::parse(wanted) else { return false };
    if found.namespace != wanted.namespace || found.type_prefix != wanted.type_prefix {
        return false;
    }
    let is_found = |rest: &[u8]| found.rest == rest || found.without_version() == Some(rest);
    if is_found(wanted.rest) {
        return true;
    }
    // A definition also stands for the other versions of its type.
    wanted.is_definition
        && wanted.without_version().is_some_and(|rest| {
            wanted.type_prefix.len() + rest.len() >= MIN_VERSIONED_TYPE_LEN && is_found(rest)
        })
}

/// A segment's name, taken apart.
struct SegmentName<'a> {
    /// `ABC` in `/ABC/E1ITEM`, which XML writes as `_-ABC_-E1ITEM`.
    namespace: &'a [u8],
    /// The first two characters of its type, such as `E1` for both `E1ITEM` and `E2ITEM001`.
    type_prefix: [u8; 2],
    is_definition: bool,
    rest: &'a [u8],
}

impl<'a> SegmentName<'a> {
    fn parse(name: &'a [u8]) -> Option<Self> {
        let (namespace, name) = split_namespace(name);
        let &[letter, second, ref rest @ ..] = name else { return None };
        // SAP's own segments begin with E, and its customers' with Y or Z.
        if namespace.is_empty() && !matches!(letter, b'E' | b'Y' | b'Z') {
            return None;
        }
        let is_definition = second == b'2';
        let type_prefix = [letter, if is_definition { b'1' } else { second }];
        Some(Self { namespace, type_prefix, is_definition, rest })
    }

    /// `rest` without its last three digits, if those may be a version.
    fn without_version(&self) -> Option<&'a [u8]> {
        let (stem, version) = self.rest.split_last_chunk::<3>()?;
        let is_type = self.type_prefix[1] == b'1' && !self.is_definition;
        if is_type || !version.iter().all(u8::is_ascii_digit) {
            return None;
        }
        Some(stem)
    }
}

/// The namespace, which may be empty, and the name in it.
fn split_namespace(name: &[u8]) -> (&[u8], &[u8]) {
    for slash in [&b"/"[..], b"_-"] {
        if let Some(rest) = name.strip_prefix(slash)
            && let Some(end) = memmem::find(rest, slash)
        {
            return (&rest[..end], &rest[end + slash.len()..]);
        }
    }
    (b"", name)
}
