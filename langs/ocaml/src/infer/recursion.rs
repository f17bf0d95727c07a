//! Which members of a `let rec` can be computed, when they are not functions.
//!
//! The members are computed in order, so one may mention the others only where that runs nothing:
//! in a function or a `lazy` that is stored in the result, and not called or passed on the way.
//! A cycle is allowed if it goes through a mutable field, which is assigned afterwards.

use super::Checker;
use crate::source::{Place, Result};
use crate::syntax::{Constant, Span};
use crate::typed::{Definition, Expr, ExprKind, Pattern, Primitive, VarId};
use crate::types::{Builtin, Ty};

impl Checker<'_> {
    /// Blanks each mutable field that only links one member to others, as in
    /// `let rec node = { value; next = node }`, and gives the assignments that fill them.
    pub(super) fn untie(&mut self, group: &mut [(VarId, Expr)]) -> Vec<Definition> {
        let mut assignments = Vec::new();
        for (var, value) in group {
            let ExprKind::MutableRecord(fields) = &mut value.kind else { continue };
            let Some(decl) = self.known_decl(value.ty) else { continue };
            for ((field, declared), index) in fields.iter_mut().zip(&*self.fields_of(decl)).zip(0..)
            {
                if declared.mutable && is_link(field) {
                    let Place { span, .. } = field.place;
                    let link = Box::new(std::mem::replace(field, self.blank(field.ty, span)));
                    let kind =
                        ExprKind::SetField(Box::new(self.use_variable(*var, span)), index, link);
                    let unit = self.builtin(Builtin::Unit);
                    assignments.push(Definition::Pattern(
                        Pattern::any(unit),
                        self.expr(kind, unit, span),
                        value.place,
                    ));
                }
            }
        }
        assignments
    }

    /// A value of any type, which must not be looked at.
    fn blank(&mut self, ty: Ty, span: Span) -> Expr {
        let unit = self.constant(Constant::Unit, span);
        let zero = ExprKind::Primitive(Primitive { name: "%zero".into(), arity: 1 });
        let arrow = self.program.types.arrow(unit.ty, ty);
        self.apply(self.expr(zero, arrow, span), vec![unit], ty, span)
    }
}

/// Whether `value` is built from variables and constants alone.
fn is_link(value: &Expr) -> bool {
    use ExprKind::*;
    matches!(
        value.kind,
        Constant(_) | Variable(..) | Product(_) | Construct(..) | List(..) | Array(_)
    ) && value.children().into_iter().all(is_link)
}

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
            Product(_) | MutableRecord(_) | Construct(..) | List(..) | Array(_)
            | Polymorphic(_) => value.children().into_iter().try_for_each(|part| self.stored(part)),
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
