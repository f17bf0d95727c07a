//! Which members of a `let rec` can be computed, when they are not functions.
//!
//! The members are computed in order, so one may mention the others only where that runs nothing:
//! as a part of the data that it builds, or in a function or a `lazy` that is stored there.

use rustc_hash::FxHashMap;

use super::Checker;
use super::env::Scoped;
use crate::source::{Place, Result};
use crate::typed::{Definition, Expr, ExprKind, Program, VarId};
use crate::types::{Node, Ty};

impl Checker<'_> {
    /// Makes each polymorphic member of a cycle tie a cycle of its own, at the type of its use.
    pub(super) fn tie_at_each_use(&mut self, group: &mut [(VarId, Expr)]) -> Result<()> {
        let is_generic = |&(var, ref value): &(VarId, Expr)| {
            !value.is_function() && !self.program.variables[var].scheme.params.is_empty()
        };
        let places: Vec<_> = (0..group.len()).filter(|&at| is_generic(&group[at])).collect();
        let mut data: Vec<_> = places.iter().map(|&at| group[at].clone()).collect();
        let mut renamed = FxHashMap::default();
        for (var, value) in &mut data {
            let own = self.variable(self.program.variables[*var].name.clone(), value.ty);
            self.program.cyclic.remove(var);
            self.program.cyclic.insert(own);
            self.program.recursive_data.insert(own);
            renamed.insert(std::mem::replace(var, own), own);
        }
        let mut size = 0;
        let mut pending: Vec<_> = data.iter_mut().map(|(_, value)| value).collect();
        while let Some(value) = pending.pop() {
            size += 1;
            if let ExprKind::Variable(var, args) = &mut value.kind
                && let Some(&own) = renamed.get(var)
            {
                if !args.is_empty() {
                    return value.place.unsupported("a cyclic value with a polymorphic annotation");
                }
                *var = own;
            }
            pending.extend(value.children_mut());
        }
        for (&at, &(own, _)) in places.iter().zip(&data) {
            let value = &mut group[at].1;
            self.expand(value.place.span, |checker| {
                (0..size).try_for_each(|_| checker.env.count_expansion())
            })?;
            let member = Box::new(self.program.use_variable(own, value.place));
            value.kind = ExprKind::Let(vec![Definition::Recursive(data.clone())], member);
        }
        Ok(())
    }
}

/// Refuses the member at `index` if computing it could read a member that is not yet there. Notes
/// whether it holds one, which makes it part of a cycle.
pub fn check_member(program: &mut Program, group: &[(VarId, Expr)], index: usize) -> Result<()> {
    let (var, value) = &group[index];
    let unset = group[index..].iter().filter(|(_, value)| !value.is_function());
    let mut check = Check {
        unset: unset.map(|(var, _)| *var).collect(),
        incomplete: group.iter().map(|(var, _)| *var).collect(),
        ..Check::default()
    };
    check.stored(value, false)?;
    if chooses_itself(program, *var, value) {
        return value.place.unsupported("a tuple that holds itself through an `if` or a `match`");
    }
    if check.is_cyclic {
        program.cyclic.insert(*var);
    }
    program.knots.append(&mut check.knots);
    Ok(())
}

/// Whether `var` is in a branch with only tuples around it. Neither can be made before its parts.
fn chooses_itself(program: &Program, var: VarId, value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Product(parts) if matches!(program.types.node(value.ty), Node::Tuple(_)) => {
            parts.iter().any(|part| chooses_itself(program, var, part))
        }
        ExprKind::If(_) | ExprKind::Match { .. } => {
            let mut check = Check { unset: vec![var], ..Check::default() };
            check.stored(value, true).is_ok() && check.is_cyclic
        }
        _ => false,
    }
}

#[derive(Default)]
struct Check {
    /// The members that have no value yet.
    unset: Vec<VarId>,
    /// The members, and the locals that hold one.
    incomplete: Vec<VarId>,
    is_cyclic: bool,
    /// How many branches of an `if` or a `match` are around the expression being checked.
    branches: u32,
    /// The types of the members that a branch holds before they have a value.
    knots: Vec<Ty>,
}

impl Check {
    /// Checks an expression whose value is only stored: as the whole member, or else `is_part` of it.
    fn stored(&mut self, value: &Expr, is_part: bool) -> Result<()> {
        use ExprKind::*;
        match &value.kind {
            Variable(var, _) if self.unset.contains(var) => {
                self.is_cyclic = true;
                if self.branches > 0 {
                    self.knots.push(value.ty);
                }
                if is_part { Ok(()) } else { self.computed(value) }
            }
            Variable(..) | Function(..) | Lazy(_) => Ok(()),
            Product(_) | MutableRecord(_) | Construct(..) | List(..) | Array(_)
            | Polymorphic(_) => {
                value.children().into_iter().try_for_each(|part| self.stored(part, true))
            }
            Update(update) => {
                self.computed(&update.base)?;
                update.fields.iter().try_for_each(|(_, part)| self.stored(part, true))
            }
            Apply(function, args) if matches!(&function.kind, Primitive(p) if &*p.name == "%ref") => {
                args.iter().try_for_each(|part| self.stored(part, true))
            }
            Let(definitions, body) => {
                definitions.iter().try_for_each(|definition| self.definition(definition))?;
                self.stored(body, is_part)
            }
            Sequence(steps) => {
                let (last, before) = steps.split_last().expect("a sequence has steps");
                before.iter().try_for_each(|step| self.computed(step))?;
                self.stored(last, is_part)
            }
            // OCaml must know the size of a member that mentions the group, but not that of a part.
            If(parts) if is_part => {
                self.computed(&parts[0])?;
                parts[1..].iter().try_for_each(|branch| self.branch(branch))
            }
            Match { scrutinee, cases, handlers } if is_part && handlers.is_empty() => {
                self.computed(scrutinee)?;
                cases
                    .iter()
                    .flat_map(|case| &case.guard)
                    .try_for_each(|guard| self.computed(guard))?;
                cases.iter().try_for_each(|case| self.branch(&case.body))
            }
            _ => self.computed(value),
        }
    }

    fn branch(&mut self, value: &Expr) -> Result<()> {
        self.branches += 1;
        self.stored(value, true)?;
        self.branches -= 1;
        Ok(())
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
        values.into_iter().try_for_each(|value| self.stored(value, true))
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
