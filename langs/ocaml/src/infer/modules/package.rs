//! First-class modules.
//!
//! A package type is a record with one field, which holds the module as [`super::reflection`] lays
//! it out. The types that `with type` gives are the record's parameters. Every other abstract type
//! is represented by one class of boxes, so that neither it nor its parameters need be known to
//! whoever unpacks the module. Packing converts each value to that representation.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::inclusion::Sealing;
use super::signature::{Signature, Specified};
use super::{Module, ModuleChecker};
use crate::infer::env::{Context, Meaning, Namespace, Scoped};
use crate::source::{Place, Result};
use crate::syntax::{self, Name, Path, Span};
use crate::typed::{Definition, Expr, ExprKind};
use crate::types::{DeclId, Field, GENERIC, Node, Shape, Ty};

#[derive(Default)]
pub struct Packages<'a> {
    all: Vec<Rc<Package<'a>>>,
    by_type: FxHashMap<DeclId, Rc<Package<'a>>>,
}

struct Package<'a> {
    decl: DeclId,
    signature: Rc<Signature<'a>>,
    /// The types that are its parameters, in alphabetical order.
    constrained: Vec<Path>,
    /// The reading of the signature from which its field has its type.
    layout: Specified<'a>,
    /// The types of `layout` whose representation is the same in every module that is packed.
    closed: FxHashSet<DeclId>,
}

fn spelling(path: &Path) -> String {
    let names: Vec<_> = path.modules.iter().chain([&path.name]).map(|name| &*name.text).collect();
    names.join(".")
}

impl<'a> ModuleChecker<'_, 'a> {
    /// `(module signature with type path = ty and ..)`
    pub fn package_type(&mut self, signature: &Path, mut given: Vec<(&Path, Ty)>) -> Result<Ty> {
        let named = self.core.lookup_module_type(signature)?;
        given.sort_by_cached_key(|(path, _)| spelling(path));
        if let Some([_, (path, _)]) =
            given.array_windows().find(|[a, b]| spelling(a.0) == spelling(b.0))
        {
            return self.core.error(path.span(), format!("`{}` is given twice", spelling(path)));
        }
        let constrained: Vec<_> = given.iter().map(|&(path, _)| path.clone()).collect();
        let package = self.package(&named, &constrained, self.core.place(signature.span()))?;
        let args = given.iter().map(|&(_, ty)| ty).collect();
        Ok(self.core.program.types.add(Node::Named(package.decl, args)))
    }

    fn package(
        &mut self,
        signature: &Rc<Signature<'a>>,
        constrained: &[Path],
        place: Place,
    ) -> Result<Rc<Package<'a>>> {
        let is_alike = |own: &&Rc<Package>| {
            own.constrained.iter().map(spelling).eq(constrained.iter().map(spelling))
        };
        let alike: Vec<_> =
            self.core.tables.packages.all.iter().filter(is_alike).cloned().collect();
        if let Some(known) = alike.iter().find(|own| Rc::ptr_eq(&own.signature, signature)) {
            return Ok(known.clone());
        }
        let package = self.elsewhere(|own| own.declare_package(signature, constrained, place))?;
        self.core.tables.packages.all.push(package.clone());
        self.core.tables.packages.by_type.insert(package.decl, package.clone());
        // Package types are equal if their signatures are. The text of a local one is out of scope.
        let names = self.member_names(&package.layout.module);
        for other in alike {
            if Rc::ptr_eq(&other.signature.representative(), &signature.representative())
                || other.signature.level == 0
                    && self.member_names(&other.layout.module) == names
                    && self.are_equivalent(signature, &other.signature, place)
            {
                self.equate_packages(&package, &other);
                break;
            }
        }
        Ok(package)
    }

    fn member_names(&self, module: &Module<'a>) -> Vec<syntax::Symbol> {
        let Module::Structure(scope) = *module else { return Vec::new() };
        self.exports(scope).into_iter().map(|entry| entry.name).collect()
    }

    fn declare_package(
        &mut self,
        signature: &Rc<Signature<'a>>,
        constrained: &[Path],
        place: Place,
    ) -> Result<Rc<Package<'a>>> {
        let params: Rc<[Ty]> =
            constrained.iter().map(|_| self.core.program.types.parameter()).collect();
        // The layout's types mention the parameters, as local types mention a function's.
        let context =
            Context { level: GENERIC, prefix: "".into(), ..self.core.env.context.clone() };
        let (layout, ty) = self.within(context, |checker| {
            let layout = checker.read_package(signature, constrained, &params, place)?;
            checker.make_abstract(&layout.own);
            let ty = checker.runtime_type(&layout.module, place)?;
            Result::Ok((layout, ty))
        })?;
        let closed = self.closed_types(&layout.own, &params);
        self.refuse_nested_abstraction(ty, &layout.own, &closed, place)?;

        let equations = constrained.iter().enumerate().map(|(index, path)| {
            format!(" {} type {} = _", if index == 0 { "with" } else { "and" }, spelling(path))
        });
        let name = format!("(module {}{})", signature.name, equations.collect::<String>());
        let id = self.core.program.types.decls.next_id();
        let decl = self.core.declarations().add_decl(name.into(), params, id);
        let record = &mut self.core.program.types.decls[decl];
        record.shape = Shape::Record([Field { name: "module".into(), mutable: false, ty }].into());
        record.level = signature.level;
        let constrained = constrained.to_vec();
        Ok(Rc::new(Package { decl, signature: signature.clone(), constrained, layout, closed }))
    }

    /// Those of the types `own` that mention no abstract one among them, and none of `params`.
    fn closed_types(&self, own: &[DeclId], params: &[Ty]) -> FxHashSet<DeclId> {
        let types = &self.core.program.types;
        let is_closed = |&start: &DeclId| {
            let mut seen = FxHashSet::from_iter([start]);
            let mut decls = vec![start];
            let mut pending = Vec::new();
            while let Some(decl) = decls.pop().map(|decl| &types.decls[decl]) {
                if decl.manifest.is_none() && matches!(decl.shape, Shape::Abstract) {
                    return false;
                }
                pending.extend(decl.manifest.into_iter().chain(decl.parts()));
                for ty in self.parts_of(&std::mem::take(&mut pending)) {
                    match *types.node(ty) {
                        _ if params.contains(&ty) => return false,
                        Node::Named(used, _) if types.decls[used].level == GENERIC => {
                            decls.extend(seen.insert(used).then_some(used));
                        }
                        _ => {}
                    }
                }
            }
            true
        };
        own.iter().copied().filter(is_closed).collect()
    }

    /// `types` and every type that is written inside them, each once.
    fn parts_of(&self, types: &[Ty]) -> Vec<Ty> {
        let all = &self.core.program.types;
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut pending = types.to_vec();
        while let Some(ty) = pending.pop().map(|ty| all.find(ty)) {
            if seen.insert(ty) {
                found.push(ty);
                pending.extend(all.node(ty).children());
            }
        }
        found
    }

    /// Nothing can convert what is inside a box, so a type such as `key table` has no
    /// representation when both of them are abstract.
    fn refuse_nested_abstraction(
        &self,
        runtime_type: Ty,
        own: &[DeclId],
        closed: &FxHashSet<DeclId>,
        place: Place,
    ) -> Result<()> {
        let types = &self.core.program.types;
        let is_boxed =
            |decl: DeclId| own.contains(&decl) && self.is_boxed(self.final_decl(decl, true));
        let is_converted = |ty: Ty| {
            matches!(*types.node(ty), Node::Named(decl, _) if own.contains(&decl)
                && !closed.contains(&decl)
                && types.decls[decl].manifest.is_none_or(|ty| !matches!(types.node(ty), Node::Rigid(..))))
        };
        for ty in self.parts_of(&[runtime_type]) {
            if let Node::Named(decl, args) = types.node(ty)
                && is_boxed(*decl)
                && self.parts_of(args).into_iter().any(is_converted)
            {
                let ty = self.core.show(ty);
                return place.unsupported(&format!(
                    "`{ty}` in a first-class module, where both are abstract"
                ));
            }
        }
        Ok(())
    }

    /// Makes the package types of two module types equal, now that those have been matched.
    pub(super) fn share_packages(
        &mut self,
        signature: &Rc<Signature<'a>>,
        other: &Rc<Signature<'a>>,
        place: Place,
    ) -> Result<()> {
        let root = other.representative();
        let all = self.core.tables.packages.all.iter();
        let affected = all.filter(|own| Rc::ptr_eq(&own.signature.representative(), &root));
        for package in affected.cloned().collect::<Vec<_>>() {
            for named in [signature, other] {
                let same = self.package(named, &package.constrained, place)?;
                self.equate_packages(&package, &same);
            }
        }
        Ok(())
    }

    fn equate_packages(&mut self, package: &Package<'a>, other: &Package<'a>) {
        let [a, b] = [package, other].map(|own| self.final_decl(own.decl, false));
        if a != b {
            self.share_closed_types(package, &other.layout.module);
            let [earlier, later] = if a.index() < b.index() { [a, b] } else { [b, a] };
            let ty = self.core.declarations().at_parameters_of(earlier, later);
            self.core.program.types.decls[later].manifest = ty;
        }
    }

    /// Spares the closed types of `module` a conversion, by representing them as the package does.
    fn share_closed_types(&mut self, package: &Package<'a>, module: &Module<'a>) {
        let mut pairs = Vec::new();
        self.pair_types(&package.layout.module, module, false, &mut pairs);
        pairs.retain(|[decl, _]| package.closed.contains(decl));
        self.share_representations(&pairs);
    }

    /// The signature of a package type, with `args` for the types that it constrains.
    fn read_package(
        &mut self,
        signature: &Rc<Signature<'a>>,
        constrained: &[Path],
        args: &[Ty],
        place: Place,
    ) -> Result<Specified<'a>> {
        let specified =
            self.reading(|own| own.named_signature(signature, place.span, Self::signature))?;
        for (path, &arg) in constrained.iter().zip(args) {
            let scope = self.structure(&specified.module, place.span)?;
            let (_, Meaning::Type(decl)) = self.specified(scope, Namespace::Type, path)? else {
                unreachable!("a signature's types are declared")
            };
            let own = &self.core.program.types.decls[decl];
            if !own.params.is_empty() || own.manifest.is_some() {
                let message = "is not an abstract type without parameters";
                return place.error(format!("`{}` {message}", spelling(path)));
            }
            self.refine_type(decl, arg, &specified.own, place)?;
        }
        Ok(specified)
    }

    /// The package type that `ty` must be known to be, and its signature.
    fn known_package(&mut self, ty: Ty, span: Span) -> Result<(Rc<Package<'a>>, Specified<'a>)> {
        let head = self.core.program.types.head(ty);
        if let Node::Named(decl, args) = &head
            && let Some(package) = self.core.tables.packages.by_type.get(decl).cloned()
        {
            let place = self.core.place(span);
            let specified =
                self.read_package(&package.signature, &package.constrained, args, place)?;
            return Ok((package, specified));
        }
        if matches!(head, Node::Unknown(_)) {
            return self
                .core
                .error(span, "the signature of this module is not known here: add `: S`");
        }
        self.core.error(
            span,
            format!("`{}` is not the type of a first-class module", self.core.show(ty)),
        )
    }

    /// `(module source)`, of type `ty`.
    pub fn pack(&mut self, source: &'a syntax::Module, ty: Ty, span: Span) -> Result<Expr> {
        let place = self.core.place(span);
        self.deeper(|checker| {
            let mut definitions = Vec::new();
            let module = checker.nameless_module(source, &mut definitions)?;
            let (package, specified) = checker.known_package(ty, span)?;
            let view = checker.ascribe(&module, &specified, Sealing::Transparent, place)?;
            checker.share_closed_types(&package, &view);
            checker.note_witnesses(&specified.own);
            let value = checker.reify(&view, place)?;
            let packed = checker.core.expr(ExprKind::Pack(Box::new(value)), ty, span);
            Ok(checker.core.with_definitions(definitions, packed))
        })
    }

    /// `(val source)`
    pub(super) fn unpack(
        &mut self,
        source: &'a syntax::Expr,
        span: Span,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let place = self.core.place(span);
        let packed = self.core.infer(source)?;
        let (package, specified) = self.known_package(packed.ty, source.span)?;
        let types = &self.core.program.types;
        if types
            .variables(&[packed.ty])
            .iter()
            .any(|&var| matches!(types.node(var), Node::Unknown(_)))
        {
            let ty = self.core.show(packed.ty);
            return self
                .core
                .error(source.span, format!("the type of this module, `{ty}`, has variables"));
        }
        if specified.own.iter().any(|&decl| types.decls[decl].manifest.is_none()) {
            self.refuse_in_applicative_functor("unpack a module that has types of its own", span)?;
        }
        self.make_abstract(&specified.own);
        self.share_closed_types(&package, &specified.module);
        let (pattern, module) = self.reflect(&specified.module, place)?;
        let ty = self.core.program.types.decls[package.decl].parts()[0];
        let contents =
            self.core.expr(ExprKind::Field(Box::new(packed), 0, Rc::default()), ty, span);
        let converted = self.core.expr(ExprKind::Convert(Box::new(contents)), pattern.ty, span);
        out.push(Definition::Pattern(pattern, converted, place));
        Ok(module)
    }

    /// Represents those of `types` that are abstract by boxes.
    pub(super) fn make_abstract(&mut self, types: &[DeclId]) {
        let boxed = self.core.program.boxed.unwrap_or_else(|| {
            let decl =
                self.abstract_type(&Name { text: "abstract".into(), span: Span::default() }, 0);
            self.core.program.types.decls[decl].level = 0;
            decl
        });
        self.core.program.boxed = Some(boxed);
        let boxed = self.core.program.types.add(Node::Named(boxed, Rc::default()));
        for &decl in types {
            let decl = &mut self.core.program.types.decls[decl];
            if decl.manifest.is_none() && matches!(decl.shape, Shape::Abstract) {
                decl.hidden = Some(boxed);
            }
        }
    }

    fn is_boxed(&self, decl: DeclId) -> bool {
        self.core.program.boxed == Some(decl)
    }

    /// Notes that values of these types, which a match has revealed, may be put in boxes.
    pub(super) fn note_witnesses(&mut self, types: &[DeclId]) {
        let program = &mut self.core.program;
        program
            .witnesses
            .extend(types.iter().filter_map(|&decl| program.types.decls[decl].manifest));
    }
}
