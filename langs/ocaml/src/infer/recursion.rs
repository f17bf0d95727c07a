//! Which members of a `let rec` can be computed, when they are not functions.
//!
//! The members are computed in order, so one may mention the others only where that runs nothing:
//! in a function or a `lazy` that is stored in the result, and not called or passed on the way.

use crate::source::{Place, Result};
use crate::typed::{Definition, Expr, ExprKind, VarId};

/// Refuses the member at `index` if computing it could read a member that is not yet there.
pub fn check_member(group: &[(VarId, Expr)], index: usize) -> Result<()> {
    let unset = group[index..].iter().filter(|(_, value)| !value.is_function());
    let mut check = Check {
        unset: unset.map(|(var, _)| *var).collect(),
        incomplete: group.iter().map(|(var, _)| *var).collect(),
    };
    check.stored(&group[index].1)
}

struct Check {
    /// The members that have no value yet.
    unset: Vec<VarId>,
    /// The members, and the locals that hold one.
    incomplete: Vec<VarId>,
}

impl Check {
    /// Checks an expression whose value is only stored.
    fn stored(&mut self, value: &Expr) -> Result<()> {
        use ExprKind::*;
        match &value.kind {
            Variable(var, _) if self.unset.contains(var) => {
                value.place.unsupported("cyclic values by `let rec`")
            }
            Variable(..) | Function(..) | Lazy(_) => Ok(()),
            Product(_) | MutableRecord(_) | Construct(..) | List(..) | Array(_) | Polymorphic(_) => {
                value.children().into_iter().try_for_each(|part| self.stored(part))
            }
            Apply(function, args) if matches!(&function.kind, Primitive(p) if &*p.name == "%ref") => {
                args.iter().try_for_each(|part| self.stored(part))
            }
            Let(definitions, body) => {
                definitions.iter().try_for_each(|definition| self.definition(definition))?;
                self.stored(body)
            }
            Sequence(steps) => {
                let (last, before) = steps.split_last().expect("a sequence has steps");
                before.iter().try_for_each(|step| self.computed(step))?;
                self.stored(last)
            }
            _ => self.computed(value),
        }
    }

    fn definition(&mut self, definition: &Definition) -> Result<()> {
        let values = definition.values();
        let bound = match definition {
            Definition::Value(var, _) => vec![*var],
            Definition::Recursive(group) => group.iter().map(|(var, _)| *var).collect(),
            _ => return values.into_iter().try_for_each(|value| self.computed(value)),
        };
        if values.iter().any(|value| self.mention(value).is_some()) {
            self.incomplete.extend(bound);
        }
        values.into_iter().try_for_each(|value| self.stored(value))
    }

    /// Checks an expression that may do anything with what it mentions.
    fn computed(&self, value: &Expr) -> Result<()> {
        match self.mention(value) {
            Some(place) => place.error("this is used before its `let rec` is complete"),
            None => Ok(()),
        }
    }

    fn mention(&self, value: &Expr) -> Option<Place> {
        match &value.kind {
            ExprKind::Variable(var, _) => self.incomplete.contains(var).then_some(value.place),
            _ => value.children().into_iter().find_map(|child| self.mention(child)),
        }
    }
}
