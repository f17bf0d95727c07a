//! The types of first-class modules.
//!
//! A package type is a record with one field, which holds the module as [`super::reflection`] lays
//! it out. The types that `with type` gives are the record's parameters. The other abstract types
//! are [boxed](super::boxing) if they can be. Any that cannot are existentials, as a constructor's
//! are: the package type is then a variant that hides the record.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::signature::{Signature, Specified};
use super::{Module, ModuleChecker};
use crate::infer::env::{Context, Scoped};
use crate::source::{Place, Result};
use crate::syntax::{self, Path};
use crate::types::{Constructor, DeclId, Field, GENERIC, Node, Shape, Ty};

const DIFFERENT_LAYOUTS: &str =
    "a first-class module whose abstract type is inside a type that a signature makes invariant";

#[derive(Default)]
pub struct Packages<'a> {
    all: Vec<Rc<Package<'a>>>,
    pub by_type: FxHashMap<DeclId, Rc<Package<'a>>>,
}

pub struct Package<'a> {
    pub decl: DeclId,
    pub signature: Rc<Signature<'a>>,
    /// The types that are its parameters.
    pub constrained: Vec<Path>,
    /// The reading of the signature from which its field has its type.
    layout: Specified<'a>,
    /// The types of `layout` whose representation is the same in every module that is packed.
    closed: FxHashSet<DeclId>,
    /// If it has existentials: the `Shape::Existential`, and the package type that this holds, whose
    /// further parameters they are.
    pub hiding: Option<(DeclId, Rc<Package<'a>>)>,
    /// A type of the signature that has no representation, so that nothing can be packed.
    pub obstacle: Option<Ty>,
}

pub fn spelling(path: &Path) -> String {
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
        let all = self.core.tables.packages.all.iter();
        let alike: Vec<_> = all.filter(|own| own.is_constrained_as(constrained)).cloned().collect();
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
                self.equate_packages(&package, &other, place)?;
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
        let params = self.new_parameters(constrained.len());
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
        let inconvertible = self.inconvertible_types(ty, &closed);
        let existentials = self.paths_of(&layout.module, &inconvertible, place.span);

        let equations = constrained.iter().enumerate().map(|(index, path)| {
            format!(" {} type {} = _", if index == 0 { "with" } else { "and" }, spelling(path))
        });
        let name = format!("(module {}{})", signature.name, equations.collect::<String>());
        let mut shape = Shape::Record([Field { name: "module".into(), mutable: false, ty }].into());
        let mut hiding = None;
        if !existentials.is_empty() {
            let inner =
                self.declare_package(signature, &[constrained, &existentials].concat(), place)?;
            let outer = self.new_parameters(params.len());
            let types = &mut self.core.program.types;
            let hidden = &types.decls[inner.decl].params[params.len()..];
            let count = hidden.len();
            let record = types.add(Node::Named(inner.decl, [&outer, hidden].concat().into()));
            let decl =
                self.declare_part(&name, outer, Shape::Existential { record, count }, signature);
            let args = [self.core.program.types.add(Node::Named(decl, params.clone()))].into();
            shape = Shape::Variant(
                [Constructor { name: "module".into(), args, indexing: None }].into(),
            );
            hiding = Some((decl, inner));
        }
        Ok(Rc::new(Package {
            decl: self.declare_part(&name, params, shape, signature),
            signature: signature.clone(),
            constrained: constrained.to_vec(),
            layout,
            closed,
            hiding,
            obstacle: inconvertible.first().copied(),
        }))
    }

    fn declare_part(
        &mut self,
        name: &str,
        params: Rc<[Ty]>,
        shape: Shape,
        signature: &Signature,
    ) -> DeclId {
        let id = self.core.program.types.decls.next_id();
        self.core.declarations().add_decl(name.into(), params, id);
        let decl = &mut self.core.program.types.decls[id];
        decl.shape = shape;
        decl.level = signature.level;
        id
    }

    pub(super) fn new_parameters(&mut self, count: usize) -> Rc<[Ty]> {
        (0..count).map(|_| self.core.program.types.parameter()).collect()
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
                self.equate_packages(&package, &same, place)?;
            }
        }
        Ok(())
    }

    fn equate_packages(
        &mut self,
        package: &Package<'a>,
        other: &Package<'a>,
        place: Place,
    ) -> Result<()> {
        if self.final_decl(package.decl, false) == self.final_decl(other.decl, false) {
            return Ok(());
        }
        let mut pairs = vec![[package.decl, other.decl]];
        match (&package.hiding, &other.hiding) {
            (None, None) => self.share_closed_types(package, &other.layout.module),
            (Some((a, inner)), Some((b, other))) if inner.is_constrained_as(&other.constrained) => {
                self.equate_packages(inner, other, place)?;
                pairs.push([*a, *b]);
            }
            _ => return place.unsupported(DIFFERENT_LAYOUTS),
        }
        // A module type that was abstract when it was read gives way to one that says what it holds.
        let is_abstract = |own: &Package| matches!(own.layout.module, Module::Abstract(_));
        for pair in pairs {
            let [a, b] = pair.map(|decl| self.final_decl(decl, false));
            let is_first = (is_abstract(package), a.index()) < (is_abstract(other), b.index());
            let [kept, replaced] = if is_first { [a, b] } else { [b, a] };
            let ty = self.core.declarations().at_parameters_of(kept, replaced);
            self.core.program.types.decls[replaced].manifest = ty;
        }
        Ok(())
    }

    /// Spares the closed types of `module` a conversion, by representing them as the package does.
    pub(super) fn share_closed_types(&mut self, package: &Package<'a>, module: &Module<'a>) {
        let mut pairs = Vec::new();
        self.pair_types(&package.layout.module, module, false, &mut pairs);
        pairs.retain(|[decl, _]| package.closed.contains(decl));
        self.share_representations(&pairs);
    }

    /// The signature of a package type, with `args` for the types that it constrains.
    pub(super) fn read_package(
        &mut self,
        signature: &Rc<Signature<'a>>,
        constrained: &[Path],
        args: &[Ty],
        place: Place,
    ) -> Result<Specified<'a>> {
        let specified =
            self.reading(|own| own.named_signature(signature, place.span, Self::signature))?;
        for (path, &arg) in constrained.iter().zip(args) {
            let decl = self.type_at(&specified.module, path)?;
            let own = &self.core.program.types.decls[decl];
            if !own.params.is_empty() || own.manifest.is_some() {
                let message = "is not an abstract type without parameters";
                return place.error(format!("`{}` {message}", spelling(path)));
            }
            self.refine_type(decl, arg, &specified.own, place)?;
        }
        Ok(specified)
    }
}

impl Package<'_> {
    fn is_constrained_as(&self, constrained: &[Path]) -> bool {
        self.constrained.iter().map(spelling).eq(constrained.iter().map(spelling))
    }
}
