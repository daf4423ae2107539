//! Schemas for EDIFACT and X12: the loops of a message, and the elements of its segments.
//!
//! A [`SchemaLoader`] reads schema files into [`Schemas`]. While a message is read, a
//! [`LoopWalker`] finds each segment's loop and definition, and an [`ElementChecker`] checks the
//! segment's elements against that definition.

mod business_rules;
mod dates;
mod elements;
mod fast_checks;
mod levels;
mod loader;
mod loop_finder;
mod message;
mod outline;
mod rules;
mod segment;
mod shapes;
mod values;
mod walker;

pub use business_rules::{BusinessRule, LoopPlace};
pub use elements::ElementChecker;
pub use levels::{DETACHED_KEY, MAX_LEVELS, NAMED_LOOP_KEY, is_detail, is_level, level_id};
pub use loader::{SchemaError, SchemaLoader};
pub use loop_finder::{LoopFinder, LoopStep, SegmentFields};
pub use message::{MessageSchema, Schemas, pack_tag};
pub use outline::OutlineNode;
pub use segment::{CodeList, FastCheck, FieldSchema, SegmentSchema};
pub use shapes::{SegmentShape, ShapeRules};
pub use values::ValueSyntax;
pub use walker::{LoopWalker, RunStep, SegmentPlace, StructureFault};
