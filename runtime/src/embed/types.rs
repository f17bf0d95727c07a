//! The guest's types: finding them, comparing them with the host's, and naming them in messages.

use std::sync::Arc;

use ilx::host::wire::{
    Arrangement, Declaration, GuestCase, GuestRecord, Outline, Schema, Word, explain_misfit, fits,
};
use ilx::host::{RunError, ValueType};

use super::{Result, not_compiled};
use crate::Program;
use crate::image::{Answer, Class, Convention, Kind, Layout, Record, Request, Type, TypeKind};
use crate::vm::object::Header;

/// The length past which a message cuts a type short. A type's tree can be exponential.
const LONGEST_IN_MESSAGE: usize = 200;

impl Program {
    pub(super) fn layout(&self, ty: Type) -> Result<Arc<Layout>> {
        match self.ask(&Request::Layout(ty)).map_err(not_compiled)? {
            Answer::Layout(layout) => Ok(layout),
            _ => Err(RunError::Mismatch("an address cannot cross to or from the host".into())),
        }
    }

    pub(super) fn class(&self, shape: u32) -> Result<Arc<Class>> {
        match self.ask(&Request::Class(shape)).map_err(not_compiled)? {
            Answer::Class(class) => Ok(class),
            _ => unreachable!("the shape of an object has a class"),
        }
    }

    /// The answer to a request for a header.
    pub(super) fn header(&self, request: Request) -> Result<Header> {
        match self.ask(&request).map_err(not_compiled)? {
            Answer::Header(header) => Ok(header),
            _ => unreachable!("{request:?} has a header"),
        }
    }

    pub(super) fn convention(&self, params: &[Type], result: Type) -> Result<Convention> {
        let layouts = params.iter().map(|&ty| self.layout(ty)).collect::<Result<Vec<_>>>()?;
        let params = Record {
            parts: layouts.iter().map(|layout| layout.whole.parts[0]).collect(),
            is_ref: layouts.iter().flat_map(|layout| &layout.whole.is_ref).copied().collect(),
            names: Box::default(),
        };
        Ok(Convention { params, result: self.layout(result)?.whole.clone() })
    }

    /// The first `count` parameter types of the function type `ty`, and what is left of it.
    pub(super) fn uncurry(&self, mut ty: Type, count: usize) -> Result<(Vec<Type>, Type)> {
        let mut params = Vec::with_capacity(count);
        for _ in 0..count {
            let TypeKind::Func(param, result) = self.type_kind(ty) else {
                let expected = format!("a function to take argument {}", params.len() + 1);
                return Err(unexpected(self, &expected, ty));
            };
            params.push(param);
            ty = result;
        }
        Ok((params, ty))
    }

    /// The one type of the guest's that `ty` describes.
    pub(super) fn resolve(&self, ty: &ValueType) -> Result<Type> {
        let kind = match ty {
            ValueType::Unit => return Ok(Type::UNIT),
            ValueType::Str => return Ok(Type::STR),
            ValueType::Object | ValueType::Host => return Ok(Type::OBJECT),
            ValueType::Scalar(scalar) => return Ok(Type::scalar(*scalar)),
            ValueType::Bytes => TypeKind::Array(Type::U8),
            ValueType::Array(element) => TypeKind::Array(self.resolve(element)?),
            ValueType::Buffer(space, element) => TypeKind::Buffer(*space, self.resolve(element)?),
            ValueType::Func(param, result) => {
                TypeKind::Func(self.resolve(param)?, self.resolve(result)?)
            }
            ValueType::Named(name, args) => {
                let args = args.iter().map(|arg| self.resolve(arg));
                TypeKind::Named(name.clone(), args.collect::<Result<_>>()?)
            }
            ValueType::Derived(derived) => {
                return self.resolve(&ValueType::Named(
                    derived.declaration.name.into(),
                    derived.args.clone(),
                ));
            }
            _ => {
                return Err(RunError::Mismatch(format!(
                    "`{ty}` is not one type: give a declared name"
                )));
            }
        };
        match self.ask(&Request::Type(kind)).map_err(not_compiled)? {
            Answer::Type(ty) => Ok(ty),
            _ => Err(RunError::Mismatch(format!("the module has no type `{ty}`"))),
        }
    }

    /// Checks that the host's `stated` type describes the `ty` that the guest wants.
    pub(super) fn check(&self, stated: &ValueType, ty: Type) -> Result<()> {
        fits(&mut ProgramSchema(self), stated, ty)
            .map_err(|reason| explained(misfit(self, ty, &format!("`{stated}`")), reason))
    }

    /// Checks that the type which the host wants describes the guest's `ty`.
    pub(super) fn check_wanted(&self, wanted: &ValueType, ty: Type) -> Result<()> {
        fits(&mut ProgramSchema(self), wanted, ty)
            .map_err(|reason| explained(unexpected(self, &format!("`{wanted}`"), ty), reason))
    }

    pub(super) fn arrange(&self, declaration: &Declaration, ty: Type) -> Result<Arrangement> {
        let of_class = || {
            let class = self.plain_class(ty)?;
            let name = self.type_name(ty);
            Some(GuestRecord { cases: vec![case(&name, &class.fields)], name, is_union: false })
        };
        let record = ProgramSchema(self).record(ty).or_else(of_class).ok_or(None);
        let arranged = record.and_then(|record| declaration.arrange(&record).map_err(Some));
        arranged.map_err(|reason| {
            explained(misfit(self, ty, &format!("`{}`", declaration.name)), reason)
        })
    }

    /// The name of the declaration of a struct, union or class type.
    pub(super) fn type_name(&self, ty: Type) -> ilx::Name {
        match self.type_kind(ty) {
            TypeKind::Named(name, _) => name,
            TypeKind::Func(..) => "ilx.Func".into(),
            kind => unreachable!("{kind:?} is not declared"),
        }
    }

    /// What `request` asks for, in words.
    pub(crate) fn wanted(&self, request: &Request) -> String {
        match request {
            Request::Function(index, type_args) => {
                let name = self.interface().exports[*index].name.clone();
                format!("the code of `{}`", self.show(TypeKind::Named(name, type_args.clone())))
            }
            Request::Apply(ty, _) | Request::HostClosure(ty) => {
                format!("the code to pass a `{}`", self.show(self.type_kind(*ty)))
            }
            Request::New(ty) => format!("the code to make a `{}`", self.show(self.type_kind(*ty))),
            Request::Invoke(ty, name, _) => {
                format!("the code of `{}::{name}`", self.show(self.type_kind(*ty)))
            }
            Request::Lazy(_) => "an instance that is compiled on first use".into(),
            Request::Type(kind) => format!("a type `{}`", self.show(kind.clone())),
            Request::Layout(ty) => format!("the layout of `{}`", self.show(self.type_kind(*ty))),
            Request::Box(ty) => format!("a box of `{}`", self.show(self.type_kind(*ty))),
            Request::Load(_) | Request::Store(_) => "the code to reach a static".into(),
            Request::Method { .. } => "a method that is compiled on first use".into(),
            Request::Add => "the code of a new module".into(),
            Request::Start | Request::Objects | Request::Class(_) => "the layout of a class".into(),
        }
    }

    fn show(&self, kind: TypeKind) -> String {
        let mut text = String::new();
        self.write_type(&mut text, kind);
        if text.len() > LONGEST_IN_MESSAGE {
            text.truncate(text.floor_char_boundary(LONGEST_IN_MESSAGE));
            text.push('…');
        }
        text
    }

    /// Each level writes something before the next, so the length bounds the depth too.
    fn write_type(&self, text: &mut String, kind: TypeKind) {
        if text.len() > LONGEST_IN_MESSAGE {
            return;
        }
        let mut write_list = |open: &str, types: &[Type], close: &str| {
            *text += open;
            for (index, &ty) in types.iter().enumerate() {
                *text += if index > 0 { ", " } else { "" };
                self.write_type(text, self.type_kind(ty));
            }
            *text += close;
        };
        match kind {
            TypeKind::Unit => *text += "unit",
            TypeKind::Str => *text += "str",
            TypeKind::Object => *text += "object",
            TypeKind::Scalar(scalar) => *text += scalar.name(),
            TypeKind::Other(name) => *text += &name,
            TypeKind::Named(name, args) if args.is_empty() => *text += &name,
            TypeKind::Named(name, args) => write_list(&format!("{name}<"), &args, ">"),
            TypeKind::Array(element) => write_list("array<", &[element], ">"),
            TypeKind::Buffer(space, element) => {
                write_list(&format!("{}<", space.type_name()), &[element], ">");
            }
            TypeKind::Func(param, result) => {
                let is_nested = matches!(self.type_kind(param), TypeKind::Func(..));
                let [open, close] = if is_nested { ["(", ")"] } else { ["", ""] };
                write_list(open, &[param], close);
                write_list(" -> ", &[result], "");
            }
        }
    }
}

/// The guest wants a `ty`, and the host has what `found` describes.
#[cold]
pub(super) fn misfit(program: &Program, ty: Type, found: &str) -> RunError {
    RunError::Mismatch(format!("expected `{}`, found {found}", program.show(program.type_kind(ty))))
}

/// The host wants what `expected` describes, and the guest has a `ty`.
#[cold]
pub(super) fn unexpected(program: &Program, expected: &str, ty: Type) -> RunError {
    RunError::Mismatch(format!(
        "expected {expected}, found `{}`",
        program.show(program.type_kind(ty))
    ))
}

fn explained(mismatch: RunError, reason: Option<String>) -> RunError {
    RunError::Mismatch(explain_misfit(mismatch.to_string(), reason))
}

/// Whether a Rust type that says it is `word` is just the guest's `ty`.
#[inline(always)]
pub(super) fn is_word(word: Option<Word>, ty: Type) -> bool {
    match word {
        Some(Word::Unit) => ty == Type::UNIT,
        Some(Word::Scalar(scalar)) => ty == Type::scalar(scalar),
        None => false,
    }
}

#[inline(always)]
pub(super) fn are_words(words: &[Option<Word>], parts: &[(Type, usize)]) -> bool {
    words.len() == parts.len() && words.iter().zip(parts).all(|(&word, &(ty, _))| is_word(word, ty))
}

/// How many slots these words take.
#[inline(always)]
pub(super) fn scalar_count(words: &[Option<Word>]) -> usize {
    words.iter().filter(|word| matches!(word, Some(Word::Scalar(_)))).count()
}

/// A program's types, as the checks that both engines share see them.
pub(super) struct ProgramSchema<'a>(pub &'a Program);

impl Schema for ProgramSchema<'_> {
    type Type = Type;

    fn outline(&mut self, ty: Type) -> Outline<Type> {
        // The commonest needs no lock.
        if let Some(scalar) = ty.as_scalar() {
            return Outline::Scalar(scalar);
        }
        match self.0.type_kind(ty) {
            TypeKind::Unit => Outline::Unit,
            TypeKind::Str => Outline::Str,
            TypeKind::Object => Outline::Object,
            TypeKind::Array(element) => Outline::Array(element),
            TypeKind::Buffer(space, element) => Outline::Buffer(space, element),
            TypeKind::Func(param, result) => Outline::Func(param, result),
            TypeKind::Named(name, args) => Outline::Named(name, args),
            _ => Outline::Other,
        }
    }

    fn record(&mut self, ty: Type) -> Option<GuestRecord<Type>> {
        let TypeKind::Named(name, _) = self.0.type_kind(ty) else { return None };
        let (is_union, cases) = match &self.0.layout(ty).ok()?.kind {
            Kind::Struct(fields, _) => (false, vec![case(&name, fields)]),
            Kind::Union { cases, .. } => {
                (true, cases.iter().map(|it| case(&it.name, &it.fields)).collect())
            }
            _ => return None,
        };
        Some(GuestRecord { name, is_union, cases })
    }

    fn holds_host_objects(&mut self, ty: Type) -> bool {
        self.0.layout(ty).is_ok_and(|layout| layout.host_object.is_some())
    }

    fn show(&mut self, ty: Type) -> String {
        self.0.show(self.0.type_kind(ty))
    }
}

fn case(name: &ilx::Name, record: &Record) -> GuestCase<Type> {
    let types = record.parts.iter().map(|&(ty, _)| ty);
    GuestCase { name: name.clone(), fields: record.names.iter().cloned().zip(types).collect() }
}
