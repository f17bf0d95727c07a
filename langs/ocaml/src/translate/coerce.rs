//! Gives a value another instance of its type.
//!
//! OCaml lets `[]` be both an `int list` and a `float list`. In ILX those may differ in layout, so
//! the value is rebuilt. Wherever the two types disagree outright the value has nothing, so that
//! code cannot be reached.

use ilx::expr::{Arm, Expr, Var};
use ilx::{Type, TypeKind};

use super::Translator;
use super::types::Form;
use crate::typed::{Pattern, PatternKind, Tag};
use crate::types::Builtin;

/// How many types one conversion may take apart. A nested datatype would never end.
const STEPS: usize = 300;

#[derive(Default)]
struct Coercion {
    /// The conversions being built, which a recursive type calls again.
    open: Vec<(Type, Type, Var)>,
    steps: usize,
}

impl Translator<'_> {
    /// Converts a value that holds nothing of the types in which `to` differs from its own.
    pub(super) fn coerce(&mut self, value: Expr, to: Type) -> Expr {
        self.coerce_in(value, to, &mut Coercion::default())
    }

    fn coerce_in(&mut self, value: Expr, to: Type, coercion: &mut Coercion) -> Expr {
        let b = self.b;
        let Some(from) = b.type_of(value).filter(|&from| from != to) else { return value };
        if let Some(&(.., function)) = coercion.open.iter().find(|c| (c.0, c.1) == (from, to)) {
            return b.apply(function.get(), &[value]);
        }
        coercion.steps += 1;
        if coercion.steps > STEPS {
            let feature = "using a computed value of a nested datatype at several types";
            return self.refuse(self.place.unsupported(feature));
        }
        match (b.kind(from), b.kind(to)) {
            (TypeKind::Func(own_param, _), TypeKind::Func(param, result)) => {
                b.bind("original", value, |function| {
                    let argument = b.var("argument", param);
                    let call =
                        b.apply(function, &[self.coerce_in(argument.get(), own_param, coercion)]);
                    b.lambda(&[argument], result, self.coerce_in(call, result, coercion))
                })
            }
            (TypeKind::Forall(_), TypeKind::Forall(_)) => {
                let feature = "using a computed value with a polymorphic field at several types";
                self.refuse(self.place.unsupported(feature))
            }
            (TypeKind::Named(own, _), TypeKind::Named(id, _)) if own == id => {
                let (function, original) =
                    (b.var("convert", b.func_type(&[from], to)), b.var("value", from));
                coercion.open.push((from, to, function));
                let body = self.coerce_declared(original.get(), to, coercion);
                coercion.open.pop();
                let call = b.apply(function.get(), &[value]);
                b.let_rec(&[(function, b.lambda(&[original], to, body))], call)
            }
            _ => b.typed(to, b.seq(&[value, b.trap()])),
        }
    }

    fn coerce_declared(&mut self, value: Expr, to: Type, coercion: &mut Coercion) -> Expr {
        let Some((layout, cases)) = self.layout(to) else { return self.b.trap() };
        if layout.builtin == Some(Builtin::Lazy) {
            let forced = self.force(value);
            let forced = self.coerce_in(forced, cases[0][1], coercion);
            return self.lazy(to, cases[0][1], forced);
        }
        self.rebuild(value, to, |_| true, |t, _, _, field, ty| t.coerce_in(field, ty, coercion))
    }

    /// Converts a value that matches one of `patterns` to the type of the `as` around them.
    pub(super) fn coerce_matched(&mut self, value: Expr, to: Type, patterns: &[&Pattern]) -> Expr {
        let b = self.b;
        if b.type_of(value).is_none_or(|from| from == to) {
            return value;
        }
        let (mut pending, mut heads) = (patterns.to_vec(), Vec::new());
        while let Some(pattern) = pending.pop() {
            match &pattern.kind {
                PatternKind::Or(_) | PatternKind::Bind(..) => pending.extend(pattern.children()),
                PatternKind::Construct(Tag::Variant { index, .. }, args) => {
                    heads.push((*index, args))
                }
                PatternKind::Product(parts) => heads.push((0, parts)),
                _ => {}
            }
        }
        let is_possible = |case| heads.iter().any(|&(own, _)| own == case);
        b.bind("matched", value, |value| {
            self.rebuild(value, to, is_possible, |t, case, index, field, ty| {
                let own = heads.iter().filter(|&&(own, _)| own == case);
                let patterns: Vec<_> = own.map(|(_, args)| &args[index as usize]).collect();
                t.coerce_matched(field, ty, &patterns)
            })
        })
    }

    /// Takes a struct or union apart, and builds a `to` from what `convert` makes of its fields.
    fn rebuild(
        &mut self,
        value: Expr,
        to: Type,
        is_possible: impl Fn(u32) -> bool,
        mut convert: impl FnMut(&mut Self, u32, u32, Expr, Type) -> Expr,
    ) -> Expr {
        let b = self.b;
        let Some((layout, cases)) = self.layout(to) else { return b.trap() };
        let mut arms = Vec::new();
        for (types, case) in cases.iter().zip(0..).filter(|&(_, case)| is_possible(case)) {
            let fields = types.iter().zip(0..).map(|(&ty, index)| {
                convert(self, case, index, layout.field(b, value, case, index), ty)
            });
            let fields: Vec<_> = fields.collect();
            if layout.form != Form::Union {
                return b.construct(to, &fields);
            }
            arms.push(Arm::new(case, &[], b.variant(to, case, &fields)));
        }
        b.case(value, &arms, (arms.len() < cases.len()).then(|| b.trap()))
    }
}
