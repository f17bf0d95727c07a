//! The guest's types: finding them, comparing them with the host's, and naming them in messages.

use std::sync::Arc;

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
            ValueType::Object => return Ok(Type::OBJECT),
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

    /// Checks that the host's `stated` type describes the guest's `ty`.
    pub(super) fn check(&self, stated: &ValueType, ty: Type) -> Result<()> {
        if self.describes(stated, ty) {
            Ok(())
        } else {
            Err(misfit(self, ty, &format!("`{stated}`")))
        }
    }

    /// Whether each of the host's `stated` types describes its part of `record`.
    pub(super) fn describes_all(&self, stated: &[ValueType], record: &Record) -> bool {
        stated.len() == record.parts.len()
            && stated.iter().zip(&record.parts).all(|(stated, &(ty, _))| self.describes(stated, ty))
    }

    pub(super) fn describes(&self, stated: &ValueType, ty: Type) -> bool {
        match (stated, self.type_kind(ty)) {
            (ValueType::Any, _)
            | (ValueType::Unit, TypeKind::Unit)
            | (ValueType::Object, TypeKind::Object)
            | (ValueType::Str | ValueType::Bytes, TypeKind::Str)
            | (ValueType::Bytes, TypeKind::Array(Type::U8)) => true,
            (ValueType::Scalar(stated), TypeKind::Scalar(scalar)) => *stated == scalar,
            (ValueType::Array(stated), TypeKind::Array(element)) => self.describes(stated, element),
            (ValueType::Buffer(stated_space, stated), TypeKind::Buffer(space, element)) => {
                *stated_space == space && self.describes(stated, element)
            }
            (ValueType::Func(stated_param, stated_result), TypeKind::Func(param, result)) => {
                self.describes(stated_param, param) && self.describes(stated_result, result)
            }
            (ValueType::Named(stated_name, stated), TypeKind::Named(name, args)) => {
                *stated_name == name
                    && stated.len() == args.len()
                    && stated.iter().zip(args).all(|(stated, arg)| self.describes(stated, arg))
            }
            (ValueType::Struct(stated), TypeKind::Named(..)) => self.layout(ty).is_ok_and(|layout| {
                matches!(&layout.kind, Kind::Struct(fields, _) if self.describes_all(stated, fields))
            }),
            _ => false,
        }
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
            Request::Lazy(_) => "an instance that is compiled on first use".into(),
            Request::Type(kind) => format!("a type `{}`", self.show(kind.clone())),
            Request::Layout(ty) => format!("the layout of `{}`", self.show(self.type_kind(*ty))),
            Request::Box(ty) => format!("a box of `{}`", self.show(self.type_kind(*ty))),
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

/// Says where a mismatch was found.
#[cold]
pub(super) fn within(error: RunError, place: impl std::fmt::Display) -> RunError {
    match error {
        RunError::Mismatch(message) => RunError::Mismatch(format!("{place}: {message}")),
        other => other,
    }
}
