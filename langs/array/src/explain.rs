//! A plan as text.

use std::fmt;

use crate::function::Capture;
use crate::graph::{NodeId, Op};
use crate::plan::{Fate, Plan, Reason};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut temporaries = 0;
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let Fate::Stored(reason) = self.fates[id] else { continue };
            write!(f, "a{id}: Array<{}, {}> = ", node.kind.name(), node.rank)?;
            if matches!(node.op, Op::Input) {
                writeln!(f, "input")?;
                continue;
            } else if matches!(node.op, Op::Variable) {
                writeln!(f, "{}({})", node.operation.name(), self.values_of(id).join(", "))?;
                continue;
            }
            temporaries += usize::from(reason != Reason::Result);
            let note = match reason {
                Reason::Result => "result",
                Reason::Nature => "temporary",
                Reason::Indexed => "temporary, as it is indexed",
                Reason::Reused => "temporary, as its elements are reused",
                Reason::Carried => "temporary, as a loop or branch passes it on",
                Reason::Depth => "temporary, to bound the size of the next loop",
            };
            write!(f, "{}  // {note}", self.expression(id))?;
            match self.members[..id].iter().position(|members| members.contains(&id)) {
                Some(leader) => writeln!(f, ", in the loop of a{leader}")?,
                None => writeln!(f)?,
            }
        }
        let loops = self.passes().count();
        let loops_word = if loops == 1 { "loop" } else { "loops" };
        let temporaries_word = if temporaries == 1 { "temporary" } else { "temporaries" };
        write!(f, "{loops} {loops_word}, {temporaries} {temporaries_word}")
    }
}

impl Plan {
    /// The arrays that jumps give to a variable.
    fn values_of(&self, variable: NodeId) -> Vec<String> {
        let given = self.graph.nodes.iter().filter_map(|node| match node.op {
            Op::Jump { to } => node.sources.get(variable.checked_sub(to)?),
            _ => None,
        });
        given.map(|array| format!("a{array}")).collect()
    }

    /// The operation, applied to its fused sources and to the stored arrays that it reads.
    fn expression(&self, id: NodeId) -> String {
        let node = &self.graph.nodes[id];
        let sources = node.sources.iter().map(|&source| match self.is_stored(source) {
            true => format!("a{source}"),
            false => self.expression(source),
        });
        let captures = node.op.functions().into_iter().flat_map(|function| &function.captures);
        let indexed = captures.filter_map(|capture| match capture {
            Capture::Elements(array) => Some(format!("a{array}[..]")),
            Capture::The(array) => Some(format!("a{array}[]")),
            _ => None,
        });
        let name = match node.operation.name() {
            _ if matches!(node.op, Op::Total) => "total",
            name if name.starts_with(char::is_alphabetic) => name,
            _operator => ["map", "map2"][node.sources.len() - 1],
        };
        format!("{name}({})", sources.chain(indexed).collect::<Vec<_>>().join(", "))
    }
}
