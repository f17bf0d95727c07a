//! An entry takes one type or up to five values, so a closure with any other binders is split. Its
//! first entry returns a later closure, `Name@T` after a type or `Name@D` after values, which holds
//! `self` and the arguments so far and is split in turn. The last entry gets the body.
//!
//! ```ilx
//! closure Pick [first: bool] (fallback: i64) forall T. (x: T) : i64 {
//!   ldenv first; conv i64; ldarg fallback; add; ret
//! }
//! ```
//!
//! becomes
//!
//! ```ilx
//! class Pick [first: bool] extends ilx.Func<i64, ilx.TypeFunc> {
//!   override fn Invoke(fallback: i64): ilx.TypeFunc {
//!     ldarg self; ldarg fallback; newobj Pick@D; ret
//!   }
//! }
//! class Pick@D [self: Pick, fallback: i64] extends ilx.TypeFunc from Pick {
//!   override fn Specialize<T>(): object {
//!     ldarg self; ldfld Pick@D::self; ldarg self; ldfld Pick@D::fallback; newobj Pick@D@T<T>; ret
//!   }
//! }
//! class Pick@D@T<T> [self: Pick, fallback: i64] extends ilx.Func<T, i64> from Pick {
//!   override fn Invoke(x: T): i64 {
//!     ldarg self; ldfld Pick@D@T<T>::self; ldfld Pick::first; conv i64
//!     ldarg self; ldfld Pick@D@T<T>::fallback; add; ret
//!   }
//! }
//! ```
//!
//! A later closure holds the original, not copies of its captures, because those may change. It is
//! generic in the types supplied so far, in order, so every type variable keeps its number.

use ilx::{
    Binder, BodyId, Closure, Field, FileSpan, FuncId, Instr, Linkage, Name, Prelude, Step, Type,
    TypeId,
};

use crate::Mode;
use crate::body::Frame;
use crate::code::Code;
use crate::module::Eraser;
use crate::pointers::Template;

/// One link of a split closure, before it is declared. Its types are erased.
pub(crate) struct Part {
    pub name: Name,
    /// The declaration kept for its class, if it is the closure that the input names.
    pub slot: Option<TypeId>,
    pub generics: Vec<Name>,
    pub captures: Vec<Field>,
    /// What is left once its binders are supplied.
    pub result: Type,
    /// Whether the closure that it is part of is declared `identity`.
    pub has_identity: bool,
    /// The name of that closure.
    pub origin: Name,
    pub span: FileSpan,
    /// Of all that is declared for it, but for the class in `slot`.
    pub linkage: Linkage,
}

/// One link of a split closure, as declared. Its types are over its own type variables.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// The type of the object that stands for it.
    pub ty: Type,
    pub takes: Takes,
    /// The method that runs it, or in pointer mode the `fn`.
    pub code: FuncId,
    /// Where it keeps its captures, if not in a class of its own.
    pub template: Option<Template>,
}

/// What one entry takes.
#[derive(Clone, Copy)]
pub(crate) enum Takes {
    Type,
    Values(usize),
}

impl Takes {
    /// What the first entry for these binders or steps takes.
    pub fn first(is_value: impl Iterator<Item = bool>) -> Takes {
        match is_value.take(Prelude::MAX_ARITY).take_while(|&is_value| is_value).count() {
            0 => Takes::Type,
            count => Takes::Values(count),
        }
    }

    /// How many binders or steps that is.
    pub fn steps(self) -> usize {
        self.values().max(1)
    }

    /// How many of them are values.
    pub fn values(self) -> usize {
        if let Takes::Values(count) = self { count } else { 0 }
    }
}

impl Eraser<'_> {
    /// Declares the entries of the closure `id`, first to last, without their bodies.
    pub fn split(&mut self, id: TypeId, closure: &Closure) -> Vec<Entry> {
        let decl = &self.input[id];
        let results = self.types_between(closure);
        let mut name = decl.name.clone();
        let mut generics: Vec<Name> = decl.generics.iter().map(|v| self.names.var(v)).collect();
        let mut captures = decl.fields.clone();
        captures.iter_mut().for_each(|capture| capture.ty = self.ty(capture.ty));
        let mut saved: Vec<Field> = Vec::new();
        let mut entries: Vec<Entry> = Vec::new();
        let mut next = 0;
        loop {
            let rest = &closure.binders[next..];
            let takes = Takes::first(rest.iter().map(|b| matches!(b, Binder::Value(_))));
            next += takes.steps();
            let part = Part {
                name: name.clone(),
                slot: if entries.is_empty() { self.kept(id) } else { None },
                generics: generics.clone(),
                captures,
                result: results[next],
                has_identity: decl.has_identity,
                origin: decl.name.clone(),
                span: decl.span,
                linkage: self.linkage_of_parts(id),
            };

            let mut params = Vec::new();
            for binder in &rest[..takes.steps()] {
                match binder {
                    Binder::Type(variable) => generics.push(self.names.var(variable)),
                    Binder::Value(param) => params.push(self.variable(param)),
                }
            }
            // Another module needs only the first entry, which is the type that it names.
            let is_last = next == closure.binders.len() || self.input.is_extern(id);
            if !is_last {
                saved.extend(params.iter().map(|param| Field::new(param.name.clone(), param.ty)));
            }
            entries.push(match (takes, self.mode_of(id)) {
                (Takes::Type, _) => {
                    self.declare_type_function(part, generics[generics.len() - 1].clone())
                }
                (Takes::Values(_), Mode::Classes) => self.declare_function(part, params),
                (Takes::Values(_), Mode::Pointers)
                    if self.keeps_constants && part.captures.is_empty() =>
                {
                    self.declare_function(part, params)
                }
                (Takes::Values(_), Mode::Pointers) => self.declare_pointer(part, params),
            });
            if is_last {
                self.first_entries.insert(id, entries[0]);
                return entries;
            }

            let suffix = if takes.values() == 0 { "T" } else { "D" };
            name = self.names.types.fresh(&format!("{name}@{suffix}"));
            captures =
                [Field::new("self", entries[0].ty)].into_iter().chain(saved.clone()).collect();
        }
    }

    /// The erased type of `closure` after none of its binders, after one, and so on to its result.
    fn types_between(&mut self, closure: &Closure) -> Vec<Type> {
        let step = |binder: &Binder| match binder {
            Binder::Value(param) => Step::Value(self.ty(param.ty)),
            // Every `forall` type erases to the same class, so any type will do here.
            Binder::Type(_) => Step::Type(Type::UNIT),
        };
        let steps: Vec<Step> = closure.binders.iter().map(step).collect();
        let result = self.ty(closure.result);
        self.types_along(&steps, result)
    }

    /// Gives each entry its body: the closure's own to the last, and to each of the others one that
    /// makes the next.
    pub fn define_entries(&mut self, id: TypeId, closure: &Closure, entries: &[Entry]) {
        let frame = |index: usize, saved| Frame::Closure {
            original: entries[0],
            entry: entries[index],
            is_later: index > 0,
            saved,
        };
        let (mut supplied, mut generics) = (0, self.input[id].generics.len());
        for (index, pair) in entries.windows(2).enumerate() {
            let (entry, later) = (pair[0], pair[1]);
            let mut code = Code::new(frame(index, supplied), self.input[id].span);
            supplied += entry.takes.values() as u32;
            self.load_self(&mut code);
            (0..supplied).for_each(|argument| self.load_argument(&mut code, argument));
            generics += usize::from(matches!(entry.takes, Takes::Type));
            let type_args = self.vars(generics);
            self.construct(&mut code, later, &type_args);
            code.push(Instr::Return);
            self.output[entry.code].body = Some(code.body);
        }
        let last = entries.len() - 1;
        let body = self.body(&closure.body, BodyId::Closure(id), frame(last, supplied));
        self.output[entries[last].code].body = Some(body);
    }
}
