//! Unification at a place in the source: makes types at the present level, requires types to be
//! equal or to have a form, and says why when they cannot.

use std::rc::Rc;

use crate::limits;
use crate::source::{FileId, Place, Result};
use crate::syntax::{Label, Span};
use crate::types::{Builtin, DeclId, Level, Mismatch, Node, Printer, Ty, Types};

pub struct Unifier<'t> {
    pub types: &'t mut Types,
    pub level: Level,
    pub file: FileId,
}

/// What is said to have the wrong type.
#[derive(Clone, Copy)]
pub enum Subject {
    Expression,
    Pattern,
    Type,
}

impl Unifier<'_> {
    pub fn unknown(&mut self) -> Ty {
        self.types.add(Node::Unknown(self.level))
    }

    pub fn unknowns(&mut self, count: usize) -> Rc<[Ty]> {
        (0..count).map(|_| self.unknown()).collect()
    }

    /// New variables for the parameters of a scheme or a declaration.
    pub fn instantiate(&mut self, params: &[Ty]) -> Rc<[Ty]> {
        self.types.instantiate(params, self.level)
    }

    pub fn unify(&mut self, subject: Subject, span: Span, found: Ty, expected: Ty) -> Result<()> {
        self.types
            .unify(found, expected)
            .or_else(|mismatch| self.refuse(subject, span, [found, expected], mismatch))
    }

    /// Says that a type was found where another was expected.
    pub fn refuse<T>(
        &self,
        subject: Subject,
        span: Span,
        types: [Ty; 2],
        mismatch: Mismatch,
    ) -> Result<T> {
        let subject = match subject {
            Subject::Expression => "this expression has type",
            Subject::Pattern => "this pattern matches values of type",
            Subject::Type => "this has the type",
        };
        self.explain(span, types, mismatch, |found, expected| {
            format!("{subject} `{found}`, but `{expected}` was expected")
        })
    }

    pub fn subtype(&mut self, span: Span, sub: Ty, sup: Ty) -> Result<()> {
        self.types.subtype(sub, sup, self.level).or_else(|mismatch| {
            self.explain(span, [sub, sup], mismatch, |sub, sup| {
                format!("`{sub}` is not a subtype of `{sup}`")
            })
        })
    }

    fn explain<T>(
        &self,
        span: Span,
        types: [Ty; 2],
        mismatch: Mismatch,
        claim: impl FnOnce(&str, &str) -> String,
    ) -> Result<T> {
        let place = Place { file: self.file, span };
        let mut printer = Printer::new(self.types);
        let [found, expected] = types.map(|ty| printer.show(ty));
        let reason = match mismatch {
            Mismatch::Clash(a, b) => match (printer.show(a), printer.show(b)) {
                (a, b) if a == b => format!(": two different types are called `{a}`"),
                (a, b) if a == found && b == expected => String::new(),
                (a, b) => format!(": `{a}` is not `{b}`"),
            },
            Mismatch::Tag(name) => format!(": they disagree about the tag `{name}"),
            Mismatch::Cycle(var) => format!(": `{}` would contain itself", printer.show(var)),
            Mismatch::Escape(ty) => format!(": `{}` would escape its scope", printer.show(ty)),
            Mismatch::TooLarge => return place.type_too_large(),
        };
        place.error(claim(&found, &expected) + &reason)
    }

    /// The arguments of `expected` as the declared type `decl`, which it must be able to be.
    pub fn expect_named(
        &mut self,
        subject: Subject,
        span: Span,
        decl: DeclId,
        expected: Ty,
    ) -> Result<Rc<[Ty]>> {
        if let Node::Named(known, args) = self.types.head(expected)
            && known == decl
        {
            return Ok(args);
        }
        let args = self.instantiate(&self.types.decls[decl].params.clone());
        let found = self.types.add(Node::Named(decl, args.clone()));
        self.unify(subject, span, found, expected)?;
        Ok(args)
    }

    /// The parts of `expected` as a tuple of `count`.
    pub fn expect_tuple(
        &mut self,
        subject: Subject,
        span: Span,
        count: usize,
        expected: Ty,
    ) -> Result<Rc<[Ty]>> {
        if let Node::Tuple(parts) = self.types.head(expected)
            && parts.len() == count
        {
            return Ok(parts);
        }
        if count > limits::FIELDS {
            let message = format!("a tuple may have at most {} parts", limits::FIELDS);
            return Place { file: self.file, span }.error(message);
        }
        let parts = self.unknowns(count);
        let found = self.types.add(Node::Tuple(parts.clone()));
        self.unify(subject, span, found, expected)?;
        Ok(parts)
    }

    /// The parameter and result of `expected`, as a function with this label.
    pub fn expect_arrow(&mut self, label: &Label, span: Span, expected: Ty) -> Result<(Ty, Ty)> {
        if let Node::Arrow(own, param, result) = self.types.head(expected)
            && own == *label
        {
            return Ok((param, result));
        }
        let mut param = self.unknown();
        let result = self.unknown();
        if let Label::Optional(_) = label {
            param = self.types.builtin(Builtin::Option, &[param]);
        }
        let arrow = self.types.add(Node::Arrow(label.clone(), param, result));
        self.unify(Subject::Expression, span, arrow, expected)?;
        Ok((param, result))
    }
}
