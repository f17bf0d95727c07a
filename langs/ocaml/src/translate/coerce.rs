//! Gives a value another instance of its type.
//!
//! OCaml lets `[]` be both an `int list` and a `float list`. In ILX those may differ in layout, so
//! the value is rebuilt. Wherever the two types disagree outright the value has nothing, so that
//! code cannot be reached.

use std::collections::BTreeMap;
use std::iter::zip;

use ilx::expr::{Arm, Expr, Var};
use ilx::{CompareOp, Scalar, Type, TypeId, TypeKind};

use super::Translator;
use super::number::INT;
use super::types::Form;
use crate::typed::{Pattern, PatternKind, Tag};
use crate::types::{Builtin, Ty};

/// How many types one conversion may take apart.
const STEPS: usize = 1000;

#[derive(Default)]
struct Coercion {
    /// The maps being built, which a recursive type calls again, with the arguments they change.
    maps: Vec<(TypeId, Vec<bool>, Var)>,
    /// The parameters of those maps, each a function from one type variable to another.
    given: Vec<(Type, Type, Var)>,
    steps: usize,
}

impl Coercion {
    fn given(&self, from: Type, to: Type) -> Option<Expr> {
        self.given.iter().find(|given| (given.0, given.1) == (from, to)).map(|given| given.2.get())
    }
}

impl Translator<'_> {
    /// Converts a value that holds nothing of the types in which `to` differs from its own.
    pub(super) fn coerce(&mut self, value: Expr, to: Type) -> Expr {
        let converted = self.coerce_in(value, to, &mut Coercion::default());
        self.unless_already(value, to, converted)
    }

    /// `converted`, unless `value` has identity and its type is `to` in the running instance of
    /// generic code. `value` must have no effects.
    fn unless_already(&self, value: Expr, to: Type, converted: Expr) -> Expr {
        let b = self.b;
        if converted == value || !self.has_identity(to) {
            return converted;
        }
        let boxed = b.box_(value);
        b.if_(b.is_instance(to, boxed), b.unbox(to, boxed), converted)
    }

    fn coerce_in(&mut self, value: Expr, to: Type, coercion: &mut Coercion) -> Expr {
        let b = self.b;
        let Some(from) = b.type_of(value).filter(|&from| from != to) else { return value };
        if let Some(function) = coercion.given(from, to) {
            return b.apply(function, &[value]);
        }
        coercion.steps += 1;
        if coercion.steps > STEPS {
            let feature = "using a computed value of so large a type at several types";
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
            (TypeKind::Forall(_), TypeKind::Forall(_)) => b.bind("original", value, |original| {
                let generic = self.generics(1);
                let opened = b.type_of(b.instantiate(b.zero(to), &generic)).unwrap_or(to);
                let instance = b.instantiate(original, &generic);
                b.type_lambda(&generic, self.coerce_in(instance, opened, coercion))
            }),
            (TypeKind::Named(own, sources), TypeKind::Named(id, targets)) if own == id => {
                let changed: Vec<_> = zip(&*sources, &*targets).map(|(a, b)| a != b).collect();
                let convert = |(from, to)| self.conversion(from, to, coercion);
                let args: Vec<_> =
                    both_ways(&sources, &targets).map(convert).chain([value]).collect();
                let types = map_generics(&sources, &targets);
                let call = |map: Var| b.apply(b.instantiate(map.get(), &types), &args);
                match coercion.maps.iter().find(|map| map.0 == id && map.1 == changed) {
                    Some(&(.., map)) => call(map),
                    None => {
                        let (map, definition) = self.map(id, changed, coercion);
                        b.let_rec(&[(map, definition)], call(map))
                    }
                }
            }
            _ => b.typed(to, b.seq(&[value, b.trap()])),
        }
    }

    /// A function from one type to another. One that was given is passed on as it is, or each
    /// cell of a list would wrap it again.
    fn conversion(&mut self, from: Type, to: Type, coercion: &mut Coercion) -> Expr {
        coercion.given(from, to).unwrap_or_else(|| {
            let b = self.b;
            let part = self.b.var("part", from);
            b.lambda(&[part], to, self.coerce_in(part.get(), to, coercion))
        })
    }

    /// A recursive function that changes some arguments of a declared type, given conversions of
    /// each in both directions. It is generic, because a nested datatype recurs at ever new types.
    fn map(&mut self, id: TypeId, changed: Vec<bool>, coercion: &mut Coercion) -> (Var, Expr) {
        let b = self.b;
        let sources = self.generics(changed.len());
        let target = |(&source, &changes)| if changes { b.type_var("Target") } else { source };
        let targets: Vec<_> = zip(&sources, &changed).map(target).collect();
        let (from, to) = (b.named(id, &sources), b.named(id, &targets));
        let outer = coercion.given.len();
        let mut params = Vec::new();
        let mut types = Vec::new();
        for (source, target) in both_ways(&sources, &targets) {
            let ty = b.func_type(&[source], target);
            let convert = b.var("convert", ty);
            coercion.given.push((source, target, convert));
            params.push(convert);
            types.push(ty);
        }
        let original = b.var("value", from);
        let generics = map_generics(&sources, &targets);
        params.push(original);
        types.push(from);
        let map = b.var("map", b.forall(&generics, b.func_type(&types, to)));
        coercion.maps.push((id, changed, map));
        let body = self.coerce_declared(original.get(), to, coercion);
        coercion.maps.pop();
        coercion.given.truncate(outer);
        (map, b.type_lambda(&generics, b.lambda(&params, to, body)))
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

    /// The program's own `%identity`, which can change the type of what OCaml holds as an integer.
    pub(super) fn cast(&mut self, value: Expr, from: Type, to: Type) -> Expr {
        if from == to {
            return value;
        }
        let cast = self.immediate(value, from).and_then(|plain| self.of_immediate(plain, to));
        cast.unwrap_or_else(|| {
            self.refuse(self.place.unsupported("%identity between these two types"))
        })
    }

    /// The plain integer that OCaml has for `value`, if it has one for every value of `ty`.
    fn immediate(&self, value: Expr, ty: Type) -> Option<Expr> {
        let b = self.b;
        Some(match ty {
            INT => self.plain(value),
            Type::U8 | Type::BOOL => b.convert(Scalar::I64, value),
            Type::UNIT => b.seq(&[value, b.lit(0i64)]),
            _ => {
                let arms =
                    self.enumeration(ty)?.map(|case| Arm::new(case, &[], b.lit(i64::from(case))));
                b.case(value, &arms.collect::<Vec<_>>(), None)
            }
        })
    }

    fn of_immediate(&self, plain: Expr, ty: Type) -> Option<Expr> {
        let b = self.b;
        Some(match ty {
            INT => self.represent(plain, INT),
            Type::U8 => b.convert(Scalar::U8, plain),
            Type::BOOL => b.compare(CompareOp::Ne, plain, b.lit(0i64)),
            Type::UNIT => b.seq(&[plain, b.unit()]),
            _ => {
                let arms =
                    self.enumeration(ty)?.map(|case| (case.into(), b.variant(ty, case, &[])));
                b.switch(plain, &arms.collect::<Vec<_>>(), b.trap())
            }
        })
    }

    /// The cases of a union in which none has fields.
    fn enumeration(&self, ty: Type) -> Option<std::ops::Range<u32>> {
        let (layout, cases) = self.layout(ty)?;
        let is_enumeration = layout.form == Form::Union && cases.iter().all(Vec::is_empty);
        is_enumeration.then_some(0..cases.len() as u32)
    }

    /// Converts a value that matches one of `patterns` to the type of the `as` around them.
    pub(super) fn coerce_matched(&mut self, value: Expr, to: Type, patterns: &[&Pattern]) -> Expr {
        let b = self.b;
        let retagged = self.retagged(patterns);
        if b.type_of(value).is_none_or(|from| from == to) && !retagged {
            return value;
        }
        let mut pending = patterns.to_vec();
        let mut heads = Vec::new();
        let mut tags = BTreeMap::<i32, (Ty, Vec<&Pattern>)>::new();
        while let Some(pattern) = pending.pop() {
            match &pattern.kind {
                PatternKind::Or(_) | PatternKind::Bind(..) | PatternKind::Mark(..) => {
                    pending.extend(pattern.children())
                }
                PatternKind::Tag { hash, arg: Some(arg), aliased: Some(ty), .. } => {
                    tags.entry(*hash).or_insert((*ty, Vec::new())).1.push(arg)
                }
                PatternKind::Construct(Tag::Variant { index, .. }, args) => {
                    heads.push((*index, args))
                }
                PatternKind::Product(parts) => heads.push((0, parts)),
                _ => {}
            }
        }
        let is_possible = |case| heads.iter().any(|&(own, _)| own == case);
        b.bind("matched", value, |value| {
            if !tags.is_empty() {
                let arms = tags.iter().map(|(&hash, (ty, args))| {
                    let [from, to] = [args[0].ty, *ty].map(|ty| self.ty(ty));
                    let argument = self.tag_argument(value, from);
                    let argument = self.coerce_matched(argument, to, args);
                    (i64::from(hash) << 1, self.tagged(hash, Some((argument, to))))
                });
                return b.switch(b.field(value, 0), &arms.collect::<Vec<_>>(), value);
            }
            let rebuilt = self.rebuild(value, to, is_possible, |t, case, index, field, ty| {
                let own = heads.iter().filter(|&&(own, _)| own == case);
                let patterns: Vec<_> = own.map(|(_, args)| &args[index as usize]).collect();
                t.coerce_matched(field, ty, &patterns)
            });
            if retagged { rebuilt } else { self.unless_already(value, to, rebuilt) }
        })
    }

    /// Whether an `as` around `patterns` sees the argument of some tag at another ILX type.
    fn retagged(&mut self, patterns: &[&Pattern]) -> bool {
        patterns.iter().flat_map(|pattern| pattern.descendants()).any(|own| {
matches!(own.kind, PatternKind::Tag { arg: Some(ref arg), aliased: Some(ty), .. } if self.ty(arg.ty) != self.ty(ty))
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

/// Each pair of type arguments that differ, followed by its reverse.
fn both_ways(sources: &[Type], targets: &[Type]) -> impl Iterator<Item = (Type, Type)> {
    zip(sources, targets).filter(|(a, b)| a != b).flat_map(|(&a, &b)| [(a, b), (b, a)])
}

/// The type arguments of a map: every source, and then each target that differs.
fn map_generics(sources: &[Type], targets: &[Type]) -> Vec<Type> {
    let changed = zip(sources, targets).filter(|(a, b)| a != b).map(|(_, target)| target);
    sources.iter().chain(changed).copied().collect()
}
