//! Packing a module, and unpacking one. [`super::package_type`] says what is made.

use std::iter::zip;
use std::rc::Rc;

use super::inclusion::Sealing;
use super::package_type::{Package, spelling};
use super::signature::Specified;
use super::{Module, ModuleChecker};
use crate::infer::env::{Meaning, Namespace, Scoped};
use crate::source::Result;
use crate::syntax::{self, Path, Span};
use crate::typed::{Definition, Expr, ExprKind, Pattern, PatternKind, Refinement, Tag};
use crate::types::{DeclId, Node, Ty};

/// The constructor of a package type that has existentials.
const HIDING: Tag = Tag::Variant { index: 0, count: 1 };

/// A package type with its arguments, and a fresh reading of its signature.
struct Known<'a> {
    package: Rc<Package<'a>>,
    args: Rc<[Ty]>,
    specified: Specified<'a>,
}

impl<'a> ModuleChecker<'_, 'a> {
    /// `(module source)`, of type `ty`.
    pub fn pack(&mut self, source: &'a syntax::Module, ty: Ty, span: Span) -> Result<Expr> {
        self.deeper(|checker| {
            let mut definitions = Vec::new();
            let module = checker.nameless_module(source, &mut definitions)?;
            let packed = checker.pack_module(&module, ty, span)?;
            Ok(checker.core.with_definitions(definitions, packed))
        })
    }

    /// `(val source)`
    pub(super) fn unpack(
        &mut self,
        source: &'a syntax::Expr,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let packed = self.core.infer(source)?;
        let types = &self.core.program.types;
        let is_unknown = |&var: &Ty| matches!(types.node(var), Node::Unknown(_));
        if matches!(types.node(packed.ty), Node::Named(..))
            && types.variables(&[packed.ty]).iter().any(is_unknown)
        {
            let message =
                format!("the type of this module, `{}`, has variables", self.core.show(packed.ty));
            return self.core.error(source.span, message);
        }
        let first = self.core.tables.fresh.len();
        let module = self.unpack_value(packed, source.span, out)?;
        self.refuse_new_types(first, "unpack a module", source.span)?;
        Ok(module)
    }

    /// Whether these are two package types, so that a coercion between them must pack anew.
    pub fn are_other_packages(&mut self, types: [Ty; 2]) -> bool {
        let [a, b] = types.map(|ty| self.core.known_decl(ty));
        let original = |decl: Option<DeclId>| {
            let package = self.core.tables.packages.by_type.get(&decl?)?;
            Some(self.final_decl(package.decl, false))
        };
        matches!([a, b].map(original), [Some(a), Some(b)] if a != b)
    }

    /// `(packed :> ty)`
    pub fn repack(&mut self, packed: Expr, ty: Ty, span: Span) -> Result<Expr> {
        self.deeper(|checker| {
            let mut definitions = Vec::new();
            let module = checker.unpack_value(packed, span, &mut definitions)?;
            let packed = checker.pack_module(&module, ty, span)?;
            Ok(checker.core.with_definitions(definitions, packed))
        })
    }

    fn pack_module(&mut self, module: &Module<'a>, ty: Ty, span: Span) -> Result<Expr> {
        let place = self.core.place(span);
        let Known { package, args, specified } = self.known_package(ty, span)?;
        let view = self.ascribe(module, &specified, Sealing::Transparent, place)?;
        self.note_witnesses(&specified.own);
        let pack = ExprKind::Pack(Box::new(self.reify(&view, place)?));
        let Some((hiding, inner)) = &package.hiding else {
            self.share_closed_types(&package, &view);
            return Ok(self.core.expr(pack, ty, span));
        };
        self.share_closed_types(inner, &view);
        let mut all = args.to_vec();
        for path in &inner.constrained[args.len()..] {
            let decl = self.type_at(&specified.module, path)?;
            all.push(self.core.program.types.add(Node::Named(decl, Rc::default())));
        }
        self.core.require_shapes()?;
        let record = self.core.program.types.add(Node::Named(inner.decl, all.into()));
        let hidden = ExprKind::Construct(Tag::Hide, vec![self.core.expr(pack, record, span)]);
        let hiding = self.core.program.types.add(Node::Named(*hiding, args));
        let hidden = self.core.expr(hidden, hiding, span);
        Ok(self.core.expr(ExprKind::Construct(HIDING, vec![hidden]), ty, span))
    }

    fn unpack_value(
        &mut self,
        mut packed: Expr,
        span: Span,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let place = self.core.place(span);
        let Known { mut package, args, specified } = self.known_package(packed.ty, span)?;
        self.make_abstract(&specified.own);
        if let Some((_, inner)) = package.hiding.clone() {
            let paths = &inner.constrained[args.len()..];
            if !self.core.env.context.is_local {
                let name = spelling(&paths[0]);
                let position = "mutable data, a variant or an index";
                return place.unsupported(&format!(
                    "unpacking outside an expression, since the abstract `{name}` is in {position}"
                ));
            }
            let level = self.core.env.context.level;
            let skolems =
                paths.iter().map(|_| self.core.program.types.add(Node::Rigid(level, None)));
            let skolems: Vec<_> = skolems.collect();
            for (path, &skolem) in zip(paths, &skolems) {
                let decl = self.type_at(&specified.module, path)?;
                self.core.program.types.decls[decl].hidden = Some(skolem);
            }
            let record = Node::Named(inner.decl, [&args[..], &skolems].concat().into());
            let record = self.core.program.types.add(record);
            let var = self.core.variable("module", record);
            let witnesses = skolems.as_slice().into();
            let refinement = Rc::new(Refinement { witnesses, skolems, equations: Vec::new() });
            let kind =
                PatternKind::Refine(HIDING, vec![Pattern::variable(var, record)], refinement);
            out.push(Definition::Pattern(Pattern { kind, ty: packed.ty }, packed, place));
            packed = self.core.use_variable(var, span);
            package = inner;
        }
        self.share_closed_types(&package, &specified.module);
        let (pattern, module) = self.reflect(&specified.module, place)?;
        let ty = self.core.program.types.decls[package.decl].parts()[0];
        let contents =
            self.core.expr(ExprKind::Field(Box::new(packed), 0, Rc::default()), ty, span);
        let converted = self.core.expr(ExprKind::Convert(Box::new(contents)), pattern.ty, span);
        out.push(Definition::Pattern(pattern, converted, place));
        Ok(module)
    }

    /// The package type that `ty` must be known to be.
    fn known_package(&mut self, ty: Ty, span: Span) -> Result<Known<'a>> {
        let place = self.core.place(span);
        let (package, args) = match self.core.program.types.head(ty) {
            Node::Unknown(_) => {
                return place.error("the signature of this module is not known here: add `: S`");
            }
            Node::Named(decl, args)
                if let Some(package) = self.core.tables.packages.by_type.get(&decl) =>
            {
                (package.clone(), args)
            }
            _ => {
                let ty = self.core.show(ty);
                return place.error(format!("`{ty}` is not the type of a first-class module"));
            }
        };
        let innermost = package.hiding.as_ref().map_or(&package, |(_, inner)| inner);
        if let Some(ty) = innermost.obstacle.filter(|_| !self.core.env.context.is_trial) {
            let ty = self.core.show(ty);
            let position = "mutable data, a variant or an abstract type";
            return place.unsupported(&format!(
                "a first-class module that has its own `{ty}` in {position}"
            ));
        }
        let specified =
            self.read_package(&package.signature, &package.constrained, &args, place)?;
        Ok(Known { package, args, specified })
    }

    /// The type at `path` in a signature.
    pub(super) fn type_at(&mut self, specified: &Module<'a>, path: &Path) -> Result<DeclId> {
        let scope = self.structure(specified, path.span())?;
        match self.specified(scope, Namespace::Type, path)? {
            (_, Meaning::Type(decl)) => Ok(decl),
            _ => unreachable!("a signature's types are declared"),
        }
    }
}
