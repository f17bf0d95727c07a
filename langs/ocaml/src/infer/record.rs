//! Records: which type a field belongs to, and building, reading and matching them.

use std::rc::Rc;

use super::Checker;
use super::env::{Meaning, Namespace, Scoped};
use super::pattern::Bound;
use super::unifier::Subject;
use crate::source::Result;
use crate::syntax::{self, Path, Span};
use crate::translate::is_pure;
use crate::typed::{Definition, Expr, ExprKind, Pattern, PatternKind, Update, VarId};
use crate::types::{Builtin, Decl, DeclId, Field, Node, Scheme, Shape, Ty};

impl<'a> Checker<'a> {
    pub(super) fn fields_of(&self, decl: DeclId) -> Rc<[Field]> {
        match &self.program.types.decls[decl].shape {
            Shape::Record(fields) => fields.clone(),
            _ => Rc::default(),
        }
    }

    /// The record type with these fields, and the place of each. It is the one that `hint` is known
    /// to be, else the latest with all the fields, and with no others if they are `complete`.
    fn resolve_fields(
        &mut self,
        paths: &[&Path],
        hint: Ty,
        complete: bool,
    ) -> Result<(DeclId, Vec<u32>)> {
        self.env.distinct("the field", paths.iter().map(|path| &path.name))?;
        let lead = paths.iter().find(|path| !path.modules.is_empty()).unwrap_or(&paths[0]);
        let has = |fields: &[Field], path: &Path| fields.iter().any(|f| f.name == path.name.text);
        let known = self.known_decl(hint).filter(|&decl| has(&self.fields_of(decl), lead));
        let fits = |checker: &Self, candidate: &Meaning| {
            let &Meaning::Field(decl) = candidate else { return false };
            let fields = checker.fields_of(decl);
            paths.iter().all(|path| has(&fields, path)) && !(complete && fields.len() > paths.len())
        };
        let fitting = match known {
            Some(decl) => Some(Meaning::Field(decl)),
            None => self.lookup_where(Namespace::Field, lead, fits)?,
        };
        let Meaning::Field(decl) =
            fitting.map_or_else(|| self.lookup(Namespace::Field, lead), Ok)?
        else {
            unreachable!("only fields are in their namespace")
        };
        let fields = self.fields_of(decl);
        let places = paths.iter().map(|path| {
            match fields.iter().position(|field| field.name == path.name.text) {
                Some(index) => Ok(index as u32),
                None => {
                    let ty = &self.program.types.decls[decl].name;
                    let name = &path.name.text;
                    self.error(path.span(), format!("the type `{ty}` has no field `{name}`"))
                }
            }
        });
        Ok((decl, places.collect::<Result<_>>()?))
    }

    pub(super) fn field_at(&mut self, decl: DeclId, index: u32, type_args: &[Ty]) -> Ty {
        let params = self.program.types.decls[decl].params.clone();
        let ty = self.fields_of(decl)[index as usize].ty;
        self.program.types.substitute(ty, &params, type_args)
    }

    pub(super) fn record(
        &mut self,
        base: Option<&'a syntax::Expr>,
        given: &'a [(Path, syntax::Expr)],
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let base = base.map(|base| self.infer(base)).transpose()?;
        let hint =
            base.as_ref().filter(|_| self.known_decl(ty).is_none()).map_or(ty, |base| base.ty);
        let paths: Vec<_> = given.iter().map(|(path, _)| path).collect();
        let (decl, places) = self.resolve_fields(&paths, hint, base.is_none())?;
        let type_args = self.unifier().expect_named(Subject::Expression, span, decl, ty)?;
        self.refuse_private(decl, span)?;
        let fields = self.fields_of(decl);
        let mut sources = vec![None; fields.len()];
        for (&index, (_, source)) in places.iter().zip(given) {
            sources[index as usize] = Some(source);
        }
        // The base is the same record type, but only the kept fields need the same types.
        let mut definitions = Vec::new();
        let mut original = None;
        if let Some(base) = base {
            let base_args =
                self.unifier().expect_named(Subject::Expression, base.place.span, decl, base.ty)?;
            let var = self.variable("base", base.ty);
            original = Some((var, base_args, base.place.span));
            definitions.push(Definition::Value(var, base));
        }
        let is_copied = fields.len() - given.len() > Decl::MAX_NARROW;
        let mut values: Vec<Option<Expr>> = fields.iter().map(|_| None).collect();
        for index in (0..fields.len() as u32).filter(|&i| sources[i as usize].is_none()) {
            let Some((var, base_args, base_span)) = &original else {
                let name = &fields[index as usize].name;
                return self.error(span, format!("this record lacks the field `{name}`"));
            };
            // Without parameters, the old record's fields have the very same types.
            if is_copied && type_args.is_empty() {
                break;
            }
            let [kept, own] = [base_args, &type_args].map(|args| self.field_at(decl, index, args));
            self.unifier().unify(Subject::Expression, *base_span, kept, own)?;
            if !is_copied {
                values[index as usize] = Some(self.kept_field(*var, index, own, span));
            }
        }
        for (index, source) in sources.into_iter().enumerate() {
            if let Some(source) = source {
                let own = self.field_at(decl, index as u32, &type_args);
                values[index] = Some(self.field_value(source, own, None)?);
            }
        }
        let is_mutable = self.program.types.decls[decl].has_mutable_field();
        let kind = match original {
            Some((var, ..)) if is_copied => {
                // If a new value may assign to a kept field, that field must be read in its turn.
                if values.iter().flatten().any(|value| may_assign(value, 4)) {
                    for ((index, field), value) in (0..).zip(fields.iter()).zip(&mut values) {
                        if field.mutable && value.is_none() {
                            let own = self.field_at(decl, index, &type_args);
                            *value = Some(self.kept_field(var, index, own, span));
                        }
                    }
                }
                let base = self.use_variable(var, span);
                let fields = (0..).zip(values).filter_map(|(at, it)| Some((at, it?))).collect();
                ExprKind::Update(Box::new(Update { base, fields, is_mutable }))
            }
            _ if is_mutable => ExprKind::MutableRecord(values.into_iter().flatten().collect()),
            _ => ExprKind::Product(values.into_iter().flatten().collect()),
        };
        let record = self.expr(kind, ty, span);
        Ok(self.with_definitions(definitions, record))
    }

    /// Reads a field of the base of a `with`.
    fn kept_field(&mut self, base: VarId, index: u32, ty: Ty, span: Span) -> Expr {
        let record = Box::new(self.use_variable(base, span));
        self.expr(ExprKind::Field(record, index, Rc::default()), ty, span)
    }

    /// Checks what is stored in a field of type `ty`. If that is polymorphic, its variables have
    /// `name`, which lets a pattern refine them.
    pub(super) fn field_value(
        &mut self,
        source: &'a syntax::Expr,
        ty: Ty,
        name: Option<&str>,
    ) -> Result<Expr> {
        let Node::Forall(params, body) = self.program.types.node(ty).clone() else {
            return self.argument(source, ty);
        };
        let (rigid, value) = self.deeper(|checker| {
            let rigid = checker.unifier().instantiate(&params);
            rigid.iter().for_each(|&var| {
                checker.program.types.make_rigid(
                    var,
                    checker.env.context.level,
                    name.map(Into::into),
                )
            });
            let body = checker.program.types.substitute(body, &params, &rigid);
            checker.argument(source, body).map(|value| (rigid, value))
        })?;
        self.check_generalisable(&value, &rigid)?;
        let own = self.program.types.add(Node::Forall(rigid.clone(), value.ty));
        // What is not a function is first bound like any polymorphic value, to run it once.
        let mut definitions = Vec::new();
        let value = if value.is_function() {
            value
        } else {
            let var = self.variable("field", value.ty);
            let body = value.ty;
            self.program.variables[var].scheme.params = rigid.clone();
            self.program.variables[var].instances.push(rigid.clone());
            definitions.push(Definition::Value(var, value));
            self.expr(ExprKind::Variable(var, rigid), body, source.span)
        };
        let value = self.expr(ExprKind::Polymorphic(Box::new(value)), own, source.span);
        Ok(self.with_definitions(definitions, value))
    }

    /// Checks `record.path`, giving the record, the field's place and its declaration there.
    fn select(&mut self, record: &'a syntax::Expr, path: &Path) -> Result<(Expr, u32, Field)> {
        let record = self.infer(record)?;
        let (decl, places) = self.resolve_fields(&[path], record.ty, false)?;
        let type_args =
            self.unifier().expect_named(Subject::Expression, record.place.span, decl, record.ty)?;
        let ty = self.field_at(decl, places[0], &type_args);
        Ok((record, places[0], Field { ty, ..self.fields_of(decl)[places[0] as usize].clone() }))
    }

    pub(super) fn field(
        &mut self,
        record: &'a syntax::Expr,
        path: &Path,
        span: Span,
    ) -> Result<Expr> {
        let (record, index, Field { mut ty, .. }) = self.select(record, path)?;
        let mut type_args = Rc::default();
        if let Node::Forall(params, body) = self.program.types.node(ty).clone() {
            type_args = self.unifier().instantiate(&params);
            ty = self.program.types.substitute(body, &params, &type_args);
        }
        Ok(self.expr(ExprKind::Field(Box::new(record), index, type_args), ty, span))
    }

    pub(super) fn set_field(
        &mut self,
        record: &'a syntax::Expr,
        path: &Path,
        value: &'a syntax::Expr,
        span: Span,
    ) -> Result<Expr> {
        let (record, index, field) = self.select(record, path)?;
        if !field.mutable {
            return self.error(path.span(), format!("the field `{}` is not mutable", field.name));
        }
        if let Some(decl) = self.known_decl(record.ty) {
            self.refuse_private(decl, path.span())?;
        }
        let value = self.field_value(value, field.ty, None)?;
        let unit = self.builtin(Builtin::Unit);
        Ok(self.expr(ExprKind::SetField(Box::new(record), index, Box::new(value)), unit, span))
    }

    pub(super) fn record_pattern(
        &mut self,
        given: &'a [(Path, syntax::Pattern)],
        span: Span,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        let paths: Vec<_> = given.iter().map(|(path, _)| path).collect();
        let (decl, places) = self.resolve_fields(&paths, ty, false)?;
        let type_args = self.unifier().expect_named(Subject::Pattern, span, decl, ty)?;
        let indices = 0..self.fields_of(decl).len() as u32;
        let mut parts: Vec<_> =
            indices.map(|index| Pattern::any(self.field_at(decl, index, &type_args))).collect();
        // An equation from one field holds in those that are declared after it.
        let mut given = Vec::from_iter(places.iter().zip(given));
        given.sort_by_key(|&(index, _)| index);
        for (&index, (_, source)) in given {
            let part = &mut parts[index as usize];
            let is_simple =
                matches!(source.kind, syntax::PatternKind::Any | syntax::PatternKind::Variable(_));
            *part = match self.program.types.node(part.ty).clone() {
                Node::Forall(params, body) if !is_simple => {
                    self.instance_pattern(source, part.ty, Scheme { params, body }, bound)?
                }
                _ => self.pattern(source, part.ty, bound)?,
            };
        }
        Ok(PatternKind::Product(parts))
    }
}

/// Whether evaluating `value` may assign to anything, judging by `depth` levels of it.
fn may_assign(value: &Expr, depth: u32) -> bool {
    use ExprKind::*;
    let any = |parts: Vec<&Expr>| depth == 0 || parts.iter().any(|it| may_assign(it, depth - 1));
    match &value.kind {
        Constant(_) | Variable(..) | Primitive(_) | Function(..) | Lazy(_) => false,
        Product(_) | Construct(..) | List(..) | Field(..) | If(_) => any(value.children()),
        Apply(function, args) => {
            !matches!(&function.kind, Primitive(it) if is_pure(it) && it.arity == args.len())
                || any(value.children())
        }
        _ => true,
    }
}
