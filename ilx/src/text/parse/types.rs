//! Types, type variables and abbreviations.

use std::mem;

use super::{Parser, Result};
use crate::problem::Problem;
use crate::text::lex::Token;
use crate::{FileSpan, Name, Space, Type, TypeId, TypeKind, limits, names};

/// What a name in the name space of types stands for.
#[derive(Clone, Copy)]
pub(super) enum Declared {
    Type { id: TypeId, arity: usize },
    Abbreviation(usize),
}

/// `type Name<generics> = …`, which is expanded when it is first needed.
pub(super) struct Abbreviation<'a> {
    pub generics: Vec<Name>,
    pub expansion: Expansion<'a>,
}

pub(super) enum Expansion<'a> {
    Unread(Token<'a>),
    BeingRead,
    Known(Type),
}

/// The type variables that are visible.
#[derive(Default)]
pub(super) struct Scope {
    /// The enclosing declaration's.
    pub vars: Vec<Name>,
    /// Those of the enclosing `forall` types, innermost last.
    bound: Vec<Name>,
}

impl Scope {
    fn find(&self, name: &str) -> Option<TypeKind> {
        let bound = self.bound.iter().rev().position(|var| **var == *name);
        let var = || self.vars.iter().position(|var| **var == *name);
        bound.map(|i| TypeKind::Bound(i as u32)).or_else(|| var().map(|i| TypeKind::Var(i as u32)))
    }
}

impl Parser<'_> {
    /// Reads a type that is not `&T`.
    pub(super) fn ty(&mut self) -> Result<Type> {
        let span = self.token.span;
        let ty = self.parameter_type()?;
        self.not_an_address(ty, span)
    }

    /// Reads any type.
    pub(super) fn parameter_type(&mut self) -> Result<Type> {
        self.nested(|p| {
            if p.eat("forall") {
                let var = p.forall_variable()?;
                p.scope.bound.push(var.0);
                let body = p.ty()?;
                p.scope.bound.pop();
                return Ok(p.intern(TypeKind::Forall(body)));
            }
            let span = p.token.span;
            let atom = p.atom()?;
            if !p.eat("->") {
                return Ok(atom);
            }
            let kind = TypeKind::Func(p.not_an_address(atom, span)?, p.ty()?);
            Ok(p.intern(kind))
        })
    }

    /// Reads `Name` or `Name<args>`.
    pub(super) fn named_type(&mut self) -> Result<Type> {
        let (name, span) = self.name("a type")?;
        let args = self.type_args()?;
        self.apply(&name, span, &args)
    }

    /// Reads the `C` of `callclo C <…>`, which takes the brackets only if it is generic.
    pub(super) fn closure_type(&mut self) -> Result<Type> {
        let (name, span) = self.name("a closure")?;
        let is_generic = match self.declared_type(&name) {
            Some(Declared::Type { arity, .. }) => arity > 0,
            Some(Declared::Abbreviation(index)) => !self.abbreviations[index].generics.is_empty(),
            None => false,
        };
        let args = if is_generic { self.type_args()? } else { Vec::new() };
        self.apply(&name, span, &args)
    }

    pub(super) fn type_args(&mut self) -> Result<Vec<Type>> {
        if self.token.is("<") { self.list("<", ">", Self::ty) } else { Ok(Vec::new()) }
    }

    /// Reads what follows `forall`: a variable and a dot.
    pub(super) fn forall_variable(&mut self) -> Result<(Name, FileSpan)> {
        self.token.stop_at_dot();
        let variable = self.type_variable()?;
        self.expect(".")?;
        Ok(variable)
    }

    pub(super) fn type_variable(&mut self) -> Result<(Name, FileSpan)> {
        let (name, span) = self.name("a type variable")?;
        self.check(span, names::check_type_name(&name, "type variable"))?;
        Ok((name.into(), span))
    }

    /// The type that `name<args>` means here.
    pub(super) fn apply(&mut self, name: &str, span: FileSpan, args: &[Type]) -> Result<Type> {
        if self.is_outline {
            return Ok(Type::UNIT);
        }
        let takes = |p: &Self, arity| p.check(span, Problem::arity(name, arity, args.len()));
        if let Some(variable) = self.scope.find(name) {
            return takes(self, 0).map(|()| self.intern(variable));
        }
        match self.declared_type(name) {
            Some(Declared::Type { id, arity }) => {
                takes(self, arity).map(|()| self.module.types.named(id, args))
            }
            Some(Declared::Abbreviation(index)) => {
                takes(self, self.abbreviations[index].generics.len())?;
                let expansion = self.expand(index, name, span)?;
                let ty = self.module.types.substitute(expansion, args);
                let size = self.sizes.check(&self.module.types, ty);
                self.check(span, size).map(|()| ty)
            }
            None if name == "array" => takes(self, 1).map(|()| self.module.types.array(args[0])),
            None if name == "cont" => {
                takes(self, 2).map(|()| self.intern(TypeKind::Continuation(args[0], args[1])))
            }
            None if name == "weak" => {
                takes(self, args.len().clamp(1, 2))?;
                let value = args.get(1).copied().unwrap_or(Type::UNIT);
                Ok(self.intern(TypeKind::Weak(args[0], value)))
            }
            None => match Space::ALL.into_iter().find(|space| space.type_name() == name) {
                Some(space) => {
                    takes(self, 1).map(|()| self.intern(TypeKind::Buffer(space, args[0])))
                }
                None => {
                    let ty = names::built_in_type(name);
                    let ty = ty.ok_or_else(|| self.unknown("type", name, span))?;
                    takes(self, 0).map(|()| ty)
                }
            },
        }
    }

    /// What an abbreviation stands for, in terms of its own type variables.
    pub(super) fn expand(&mut self, index: usize, name: &str, span: FileSpan) -> Result<Type> {
        let abbreviation = &mut self.abbreviations[index];
        let ty = match mem::replace(&mut abbreviation.expansion, Expansion::BeingRead) {
            Expansion::Known(ty) => ty,
            Expansion::BeingRead => {
                return Err(self.error(span, Problem::RecursiveAbbreviation(name.into())));
            }
            Expansion::Unread(start) => {
                let scope = Scope { vars: abbreviation.generics.clone(), bound: Vec::new() };
                let here =
                    (mem::replace(&mut self.token, start), mem::replace(&mut self.scope, scope));
                let ty = self.ty()?;
                (self.token, self.scope) = here;
                ty
            }
        };
        self.abbreviations[index].expansion = Expansion::Known(ty);
        Ok(ty)
    }

    fn atom(&mut self) -> Result<Type> {
        if self.eat("(") {
            let ty = self.parameter_type()?;
            self.expect(")").map(|()| ty)
        } else if self.eat("&") {
            let kind = TypeKind::Address(self.inner_atom()?);
            Ok(self.intern(kind))
        } else if self.eat("fnptr") {
            let params = self.list("(", ")", Self::ty)?;
            self.expect(":")?;
            let kind = TypeKind::FnPtr(params.into(), self.inner_atom()?);
            Ok(self.intern(kind))
        } else {
            self.named_type()
        }
    }

    fn inner_atom(&mut self) -> Result<Type> {
        let span = self.token.span;
        let ty = self.nested(Self::atom)?;
        self.not_an_address(ty, span)
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Type>) -> Result<Type> {
        self.nesting += 1;
        // Parentheses and abbreviations nest the text more deeply than the type.
        if self.nesting > 2 * limits::TYPE_DEPTH {
            let what = "this type nests too deeply";
            let limit = limits::TYPE_DEPTH;
            return Err(self.error(self.token.span, Problem::Limit { what, limit }));
        }
        let ty = crate::with_stack(|| read(self));
        self.nesting -= 1;
        ty
    }

    fn not_an_address(&self, ty: Type, span: FileSpan) -> Result<Type> {
        match self.module.types[ty] {
            TypeKind::Address(_) => Err(self.error(span, Problem::MisplacedAddress)),
            _ => Ok(ty),
        }
    }

    fn intern(&mut self, kind: TypeKind) -> Type {
        if self.is_outline { Type::UNIT } else { self.module.types.intern(kind) }
    }
}
