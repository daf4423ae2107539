//! What can be wrong with the layout in a profile.

use recordmill_core::date::DateFormatError;
use recordmill_settings::{Field, InvalidSettings, Node};
use thiserror::Error;
use toml::Spanned;

/// A `hint` is the "did you mean" part of a message. It may be empty.
#[derive(Debug, Error)]
pub(super) enum LayoutError {
    #[error("{0}")]
    Regex(#[from] regex::Error),

    #[error("two nodes are named `{0}`")]
    DuplicateNode(String),
    #[error("no node is named `{name}`{hint}")]
    UnknownNode { name: String, hint: String },
    #[error("`{node}` has no field `{name}`{hint}")]
    UnknownField { node: String, name: String, hint: String },
    #[error("the parents of `{0}` go round in a circle")]
    CircularParents(String),
    #[error("`max` is below `min`")]
    MaxBelowMin,
    #[error(
        "`match` has no test; give equals, starts, ends, contains, not_equals, not_starts or regex"
    )]
    EmptyMatch,

    #[error("`{0}` is a variant; name its node instead")]
    NamesVariant(String),
    #[error("`when` and `replaces` need `variant_of`")]
    NotAVariant,
    #[error("a variant takes parent, tag, min, max, fill_to and new_record from `{base}`")]
    VariantOverridesPlace { base: String },
    #[error("a variant needs `match` or `when`")]
    UnconditionalVariant,
    #[error("`replaces` must name fields that follow each other in `{base}`")]
    BadReplaces { base: String },
    #[error("`when` names its field as node.field")]
    WhenWithoutNode,

    #[error("records use this name themselves; choose another")]
    ReservedFieldName,
    #[error("the node has two fields of this name")]
    DuplicateField,
    #[error("`start` counts from 1; if your positions count from 0, add 1 to each")]
    StartAtZero,
    #[error(
        "`start` is for fixed-length text, and needs a `width` on this field and all before it"
    )]
    StartWithoutWidth,
    #[error("`start` may be {max} at most")]
    StartTooFar { max: u32 },
    #[error(
        "it starts at {start}, but `{previous}` takes the positions up to {end}; \
         list the fields in their order, without overlaps"
    )]
    Overlap { start: u32, previous: String, end: u64 },
    #[error("`usage` needs a `type`, and a `width` of up to 16 bytes; 4 or 8 for a float")]
    BadUsage,
    #[error("`rest` is for the last field of a row, with no width")]
    MisplacedRest,
    #[error("`repeat` is for one text field of a row, in a table without a header")]
    MisplacedRepeat,
    #[error("no field before it is named `{0}`")]
    UnknownRepeatCount(String),
    #[error("`scale` needs type = \"decimal\"")]
    MisplacedScale,
    #[error("`sign` and `decimal_mark` need type = \"integer\" or \"decimal\"")]
    MisplacedSign,
    #[error("`format` needs type = \"date\"")]
    MisplacedFormat,
    #[error("`keep_leading_blanks` needs a text field with a `width`")]
    MisplacedLeadingBlanks,
    #[error("digits to the right of a number would change it; leave out `pad` or `align`")]
    DigitsAfterNumber,
    #[error("{0}")]
    DateFormat(#[source] DateFormatError),

    #[error("`per` and `where` need a total")]
    MissingTotal,
    #[error("it can have only one of count, sum, hash, same_as and check_digit")]
    SeveralTotals,
    #[error("name its source as node.field")]
    SourceWithoutNode,

    #[error("input.row_end and input.continuation need input.terminator, and input.quote = \"\"")]
    MissingTerminator,
    #[error("input.row_end: {0}")]
    RowEnd(#[source] regex::Error),
}

impl LayoutError {
    /// Points at a name in the profile.
    pub fn at_name(self, name: &Spanned<String>) -> InvalidSettings {
        InvalidSettings::at(name.span(), self.to_string())
    }

    /// Points at a node, and names it.
    pub fn in_node(self, node: &Node) -> InvalidSettings {
        InvalidSettings::at(node.name.span(), format!("node `{}`: {self}", node.name.get_ref()))
    }

    /// Points at a field, and names it.
    pub fn in_field(self, field: &Spanned<Field>) -> InvalidSettings {
        InvalidSettings::at(field.span(), format!("field `{}`: {self}", field.get_ref().name))
    }
}
