//! The functions that we add to jq: for segments, amounts, dates and look-up tables.

mod amounts;
mod dates;
mod lookup;
mod loop_schemas;
mod loops;
mod nesting;
mod searches;
mod segments;
mod text_origin;

pub use self::dates::type_of_dates;
pub use self::lookup::LookupTable;
pub use self::loop_schemas::LoopSchemas;
pub use self::loops::RecordLoops;
pub use self::segments::QUALIFIER_KEYS;
pub use self::text_origin::AmbiguousNumbers;
use super::builtins::Builtin;

pub fn builtins() -> [&'static [Builtin]; 5] {
    [segments::BUILTINS, loops::BUILTINS, amounts::BUILTINS, dates::BUILTINS, lookup::BUILTINS]
}
