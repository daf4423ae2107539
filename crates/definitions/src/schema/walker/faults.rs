//! Words the faults that the walker finds in a message's structure.

use recordmill_core::{Code, counted};

use super::{LoopWalker, OpenLoop};
use crate::schema::message::{Schemas, StructureNode};

/// A segment that is missing, misplaced or one too many. The caller gives it its place in the input.
pub struct StructureFault {
    pub code: Code,
    /// The tag of the segment that it is about, which may be one that is missing.
    pub tag: String,
    /// The loop that this segment opens or stands in. It is empty if that has no name.
    pub loop_name: String,
    pub message: String,
    /// How many loops were open when it was found.
    pub depth: usize,
    /// Whether the guide marks the segment as not used.
    pub is_unused: bool,
}

impl LoopWalker {
    /// A fault in the innermost open loop.
    pub(super) fn fault_here(
        &self,
        schemas: &Schemas,
        code: Code,
        tag: &str,
        message: String,
    ) -> StructureFault {
        StructureFault {
            code,
            tag: tag.into(),
            loop_name: self.innermost_loop_name(schemas).into(),
            message,
            depth: self.loops.len().saturating_sub(1),
            is_unused: false,
        }
    }

    /// The fault of a node that has come once too often, or must not come at all.
    #[cold]
    pub(super) fn excess_fault(&self, schemas: &Schemas, node: &StructureNode) -> StructureFault {
        if node.unused {
            return self.fault_of_node(
                schemas,
                node,
                Code::SchemaUnexpectedSegment,
                "is not used in this guide",
            );
        }
        let is_loop = !node.children.is_empty();
        let code = if is_loop { Code::SchemaTooManyLoops } else { Code::SchemaTooManySegments };
        let problem = format!("may stand only {} here", counted(node.max.into(), "time"));
        self.fault_of_node(schemas, node, code, &problem)
    }

    /// Reports the children in `missing`. Those before the cursor have been reported already.
    #[cold]
    pub(super) fn report_missing(
        &self,
        schemas: &Schemas,
        open: &OpenLoop,
        missing: u128,
        faults: &mut Vec<StructureFault>,
    ) {
        let nodes = self.nodes(schemas);
        let children = nodes[open.node].children.iter().enumerate();
        for (position, &child) in children.skip(open.cursor as usize) {
            if missing >> position & 1 == 1 {
                let problem = "is required, and missing before this segment";
                faults.push(self.fault_of_node(
                    schemas,
                    &nodes[child],
                    Code::SchemaMissingSegment,
                    problem,
                ));
            }
        }
    }

    /// `problem` goes on a sentence that names the node.
    fn fault_of_node(
        &self,
        schemas: &Schemas,
        node: &StructureNode,
        code: Code,
        problem: &str,
    ) -> StructureFault {
        let message = format!("{} {problem}", describe(schemas, node));
        let mut fault =
            self.fault_here(schemas, code, &schemas.segments[node.segment].tag, message);
        if !node.loop_name.is_empty() {
            fault.loop_name.clone_from(&node.loop_name);
        }
        fault.is_unused = node.unused;
        fault
    }
}

/// Names a node, as in "the loop 2000A of HL (Billing provider)".
fn describe(schemas: &Schemas, node: &StructureNode) -> String {
    let definition = &schemas.segments[node.segment];
    let mut segment = definition.tag.clone();
    if !definition.name.is_empty() {
        segment += &format!(" ({})", definition.name);
    }
    if node.children.is_empty() {
        segment
    } else if node.loop_name.is_empty() {
        format!("the loop of {segment}")
    } else {
        format!("the loop {} of {segment}", node.loop_name)
    }
}
