//! `module rec`.
//!
//! The signatures are read where each module is a *sketch*, which has only the names of its types.
//! The bodies are checked where each is [reflected](super::reflection) from its signature.
//!
//! They run as in OCaml. A module is *safe* if its values are all functions or lazy. Those exist from
//! the start, and pass each use on to a cell that is filled once the module has run. The modules
//! that are not safe run first, each after those of them that it mentions.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::inclusion::{Seal, Sealing};
use super::signature::Specified;
use super::{Module, ModuleChecker};
use crate::infer::env::{Meaning, Namespace, ScopeId, Scoped};
use crate::source::{Place, Result};
use crate::syntax::{
    self, Constant, ItemKind, ModuleKind, ModuleTypeKind, Name, SpecificationKind,
};
use crate::typed::{Definition, Expr, ExprKind, Pattern, PatternKind, Tag, VarId};
use crate::types::{Builtin, DeclId, Node, Ty};

/// The signature of the recursive module whose structure is being checked. A type that the
/// structure defines is at once the signature's, so that `t` and `A.t` are the same inside `A`.
pub struct Anchor<'a> {
    signature: ScopeId,
    own: Rc<[DeclId]>,
    seal: Rc<Seal<'a>>,
}

/// A recursive module whose body has been checked.
struct Member {
    place: Place,
    definitions: Vec<Definition>,
    /// The variables through which the group reaches it, each with what it stands for.
    forwards: Vec<(VarId, Expr)>,
    is_safe: bool,
    mentions: FxHashSet<VarId>,
}

impl<'a> ModuleChecker<'_, 'a> {
    /// Reads the signatures of a group, and binds its names to them.
    pub(super) fn recursive_signatures(
        &mut self,
        group: &[(&'a Name, &'a syntax::ModuleType)],
    ) -> Result<Vec<Specified<'a>>> {
        let first = self.core.program.types.decls.next_id();
        let sketches =
            group.iter().map(|&(name, source)| self.inside(name, |own| own.sketch(source)));
        let sketches = sketches.collect::<Result<Vec<_>>>()?;
        for (&(name, _), sketch) in group.iter().zip(&sketches) {
            self.core.env.bind(&name.text, Meaning::Module(sketch.clone()));
        }
        let mut signatures = Vec::new();
        for &(name, source) in group {
            signatures.push(self.reading(|checker| checker.specify_module(name, source))?);
        }
        let mut pairs = Vec::new();
        for (sketch, specified) in sketches.iter().zip(&signatures) {
            self.pair_types(sketch, &specified.module, false, &mut pairs);
        }
        for &[sketch, decl] in &pairs {
            let ty = self.core.declarations().at_parameters_of(decl, sketch);
            let types = &mut self.core.program.types;
            types.decls[sketch].manifest = ty;
            types.decls[decl].group = first;
            types.decls[sketch].variance = types.decls[decl].variance.clone();
        }
        for ((&(name, _), sketch), specified) in group.iter().zip(&sketches).zip(&signatures) {
            if let Some(decl) = self.cyclic_type(&specified.own, false) {
                let ty = &self.core.program.types.decls[decl].name;
                return self.core.error(name.span, format!("the abbreviation `{ty}` is cyclic"));
            }
            self.pair_types(sketch, &specified.module, true, &mut Vec::new());
            self.rebind(name, specified.module.clone());
        }
        Ok(signatures)
    }

    fn rebind(&mut self, name: &Name, module: Module<'a>) {
        let scope = self.core.env.context.scope;
        self.core.env.scopes.replace(scope, &name.text, Meaning::Module(module), true);
    }

    pub(super) fn is_sketch(&self, module: &Module<'a>) -> bool {
        matches!(module, Module::Structure(scope) if self.core.tables.sketches.contains(scope))
    }

    fn sketch(&mut self, source: &'a syntax::ModuleType) -> Result<Module<'a>> {
        match &source.kind {
            ModuleTypeKind::Path(path) => {
                let named = self.core.lookup_module_type(path)?;
                self.named_signature(&named, source.span, Self::sketch)
            }
            ModuleTypeKind::With(base, _) => self.sketch(base),
            ModuleTypeKind::Signature(specifications) => self.new_structure(|checker| {
                checker.core.tables.sketches.insert(checker.core.env.context.scope);
                specifications.iter().try_for_each(|source| checker.sketch_member(source))
            }),
            ModuleTypeKind::Functor(..) | ModuleTypeKind::Of(_) => {
                self.elsewhere(|checker| checker.signature(source))
            }
        }
    }

    fn sketch_member(&mut self, source: &'a syntax::Specification) -> Result<()> {
        self.core.env.count_expansion()?;
        let mut sketch_module = |name: &Name, source| {
            let module = self.inside(name, |checker| checker.sketch(source))?;
            self.core.env.bind(&name.text, Meaning::Module(module));
            Result::Ok(())
        };
        match &source.kind {
            SpecificationKind::Module(name, source) => sketch_module(name, source)?,
            SpecificationKind::RecursiveModules(group) => {
                group.iter().try_for_each(|(name, source)| sketch_module(name, source))?
            }
            SpecificationKind::Types(group) => {
                for source in &group.declarations {
                    let decl = self.abstract_type(&source.name, source.parameters.len());
                    self.core.env.bind(&source.name.text, Meaning::Type(decl));
                }
            }
            SpecificationKind::ModuleType(name, source) => {
                let signature = self.unchecked_module_type(name, source.as_ref());
                self.core.env.bind(&name.text, Meaning::ModuleType(signature));
            }
            SpecificationKind::Include(signature) => {
                let module = self.sketch(signature)?;
                self.import(&module, true, source.span)?;
            }
            // These may name another of the group, which has no sketch yet, and is then not needed.
            SpecificationKind::Open(path) => {
                if let Ok(module) = self.module_at(path) {
                    self.import(&module, false, source.span)?;
                }
            }
            SpecificationKind::Alias(name, path) => {
                if let Ok(module) = self.core.lookup_alias(path) {
                    self.core.env.bind(&name.text, Meaning::Module(module));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// One of `types` that never stops expanding, if there is one.
    fn cyclic_type(&self, types: &[DeclId], sees_hidden: bool) -> Option<DeclId> {
        let all = &self.core.program.types;
        let expansion = |decl: DeclId| {
            all.decls[decl].manifest.or(all.decls[decl].hidden.filter(|_| sees_hidden))
        };
        types.iter().copied().find(|&start| {
            let mut seen = FxHashSet::default();
            let mut pending = Vec::from_iter(expansion(start));
            while let Some(ty) = pending.pop().map(|ty| all.find(ty)) {
                let node = all.node(ty);
                match *node {
                    _ if !seen.insert(ty) => continue,
                    Node::Named(decl, _) if decl == start => return true,
                    Node::Named(decl, _) => pending.extend(expansion(decl)),
                    Node::Arrow(..) | Node::Tuple(_) => {}
                    _ => continue,
                }
                pending.extend(node.children());
            }
            false
        })
    }

    pub(super) fn recursive_modules(
        &mut self,
        group: &'a [syntax::RecursiveModule],
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let first = self.core.program.types.decls.next_id();
        let heads: Vec<_> = group.iter().map(|own| (&own.name, &own.signature)).collect();
        let signatures = self.recursive_signatures(&heads)?;
        let mut patterns = Vec::new();
        for (source, specified) in group.iter().zip(&signatures) {
            let place = self.core.place(source.name.span);
            let (pattern, module) =
                self.inside(&source.name, |checker| checker.reflect(&specified.module, place))?;
            self.rebind(&source.name, module);
            patterns.push(pattern);
        }
        let seal = Seal::new(Sealing::Opaque);
        let mut bodies = Vec::new();
        for (source, specified) in group.iter().zip(&signatures) {
            bodies.push(self.recursive_body(source, specified, &seal)?);
        }
        let (modules, mut members): (Vec<_>, Vec<_>) = bodies.into_iter().unzip();
        let views = self.opening(std::slice::from_ref(&seal), |checker| {
            // Each module is matched knowing the types of all.
            for ((module, specified), member) in modules.iter().zip(&signatures).zip(&members) {
                checker.reveal_early(&seal, module, specified, member.place)?;
            }
            let mut views = Vec::new();
            for (index, pattern) in patterns.into_iter().enumerate() {
                let member = &mut members[index];
                let (view, value) = checker.noting_mentions(&mut member.mentions, |checker| {
                    let view = checker.ascribe_under(
                        &seal,
                        &modules[index],
                        &signatures[index],
                        member.place,
                    )?;
                    Ok((view.clone(), checker.reify(&view, member.place)?))
                })?;
                pair_forwards(pattern, value, &mut member.forwards);
                views.push(view);
            }
            Result::Ok(views)
        })?;
        for (member, view) in members.iter_mut().zip(&views) {
            member.is_safe = self.is_safe(view)?;
        }
        for ((source, view), specified) in group.iter().zip(views).zip(&signatures) {
            if self.cyclic_type(&specified.own, true).is_some() {
                let feature = "abstract types of recursive modules that abbreviate each other";
                return self.core.place(source.name.span).unsupported(feature);
            }
            // A functor of the group, when it is expanded later, still goes through the forwards.
            self.core.env.bind(&source.name.text, Meaning::Module(view));
        }
        // Any type of the group may now contain any other.
        for decl in
            (first.index()..self.core.program.types.decls.next_id().index()).map(DeclId::new)
        {
            self.core.program.types.decls[decl].group = first;
        }
        self.initialise(members, out)
    }

    /// Checks the body of a recursive module. The types that it anchors go to the group's seal.
    fn recursive_body(
        &mut self,
        source: &'a syntax::RecursiveModule,
        specified: &Specified<'a>,
        group: &Seal<'a>,
    ) -> Result<(Module<'a>, Member)> {
        let seal = Seal::new(Sealing::Opaque);
        let mut definitions = Vec::new();
        let mut mentions = FxHashSet::default();
        let module = self.noting_mentions(&mut mentions, |checker| {
            checker.opening(std::slice::from_ref(&seal), |checker| {
                let own = specified.own.as_slice().into();
                checker.inside(&source.name, |checker| {
                    checker.anchored(&source.body, &specified.module, own, &seal, &mut definitions)
                })
            })
        })?;
        group.types.borrow_mut().extend(seal.types.borrow().iter());
        let place = self.core.place(source.body.span);
        Ok((module, Member { place, definitions, forwards: Vec::new(), is_safe: false, mentions }))
    }

    /// Runs `check`, and adds the variables that it mentions to `found`.
    fn noting_mentions<T>(
        &mut self,
        found: &mut FxHashSet<VarId>,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = self.core.tables.mentions.replace(Vec::new());
        let result = check(self);
        let mentions = std::mem::replace(&mut self.core.tables.mentions, outer).unwrap_or_default();
        self.core.tables.mentions.iter_mut().for_each(|outer| outer.extend(&mentions));
        found.extend(mentions);
        result
    }

    fn anchored(
        &mut self,
        source: &'a syntax::Module,
        specified: &Module<'a>,
        own: Rc<[DeclId]>,
        seal: &Rc<Seal<'a>>,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let (ModuleKind::Structure(items), &Module::Structure(signature)) =
            (&source.kind, specified)
        else {
            return self.module(source, out);
        };
        let anchor = Anchor { signature, own, seal: seal.clone() };
        self.new_structure(|checker| checker.anchored_items(items, Some(&anchor), out))
    }

    pub(super) fn anchored_item(
        &mut self,
        item: &'a syntax::Item,
        anchor: &Anchor<'a>,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let specified = |checker: &Self, space, name: &syntax::Symbol| {
            checker.core.env.scopes.member(anchor.signature, space, name)
        };
        match &item.kind {
            ItemKind::Types(group) => {
                for (name, decl) in self.declare_types(group, out)? {
                    let is_new =
                        |own: DeclId| self.core.program.types.decls[own].manifest.is_none();
                    if let Some(Meaning::Type(own)) = specified(self, Namespace::Type, &name)
                        && anchor.own.contains(&own)
                        && is_new(own)
                        && is_new(decl)
                        && let Some(ty) = self.core.declarations().at_parameters_of(decl, own)
                    {
                        self.core.program.types.decls[own].manifest = Some(ty);
                        anchor.seal.types.borrow_mut().push(own);
                    }
                }
                Ok(())
            }
            ItemKind::Module(name, source) => {
                match specified(self, Namespace::Module, &name.text) {
                    Some(Meaning::Module(inner)) => {
                        let module = self.inside(name, |checker| {
                            checker.anchored(source, &inner, anchor.own.clone(), &anchor.seal, out)
                        })?;
                        self.core.env.bind(&name.text, Meaning::Module(module));
                        Ok(())
                    }
                    _ => self.item(item, out),
                }
            }
            _ => self.item(item, out),
        }
    }

    fn is_safe(&mut self, module: &Module<'a>) -> Result<bool> {
        let Module::Structure(scope) = *module else { return Ok(false) };
        for entry in self.exports(scope) {
            let is_safe = match entry.meaning {
                Meaning::Value(value) => {
                    let ty = self.core.force(value)?.0.body;
                    match self.core.program.types.head(ty) {
                        Node::Named(decl, _) => decl == Builtin::Lazy.decl(),
                        head => matches!(head, Node::Arrow(..)),
                    }
                }
                Meaning::Module(inner) => self.is_safe(&inner)?,
                Meaning::Exception(..) => false,
                _ => true,
            };
            if !is_safe {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Appends what runs the members of a group.
    fn initialise(&mut self, mut members: Vec<Member>, out: &mut Vec<Definition>) -> Result<()> {
        let mentioned: FxHashSet<_> =
            members.iter().flat_map(|own| &own.mentions).copied().collect();
        let mut order = Vec::new();
        for index in 0..members.len() {
            schedule(&members, index, &mut Vec::new(), &mut order)?;
        }
        order.extend((0..members.len()).filter(|&index| members[index].is_safe));
        let mut aliases = Aliases::default();
        for Member { place, definitions, forwards, is_safe, .. } in &mut members {
            let arities = arities(definitions);
            aliases.note_all(definitions);
            for (var, value) in forwards.drain(..).filter(|(var, _)| mentioned.contains(var)) {
                if *is_safe {
                    // A member that is defined as itself stays undefined, and does not loop.
                    let is_defined = aliases.note(var, &value);
                    let fill = self.forward(var, value, &arities, *place, out)?;
                    if is_defined {
                        definitions.push(fill);
                    }
                } else {
                    let ty = self.core.program.variables[var].scheme.body;
                    let kind = ExprKind::Convert(Box::new(value));
                    definitions.push(Definition::Value(var, Expr { kind, ty, place: *place }));
                }
            }
        }
        order.into_iter().for_each(|index| out.append(&mut members[index].definitions));
        Ok(())
    }

    /// Defines `var` to pass each use on to a cell. Gives the step that puts `value` in that cell.
    fn forward(
        &mut self,
        var: VarId,
        value: Expr,
        arities: &FxHashMap<VarId, usize>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Definition> {
        let ty = self.core.program.variables[var].scheme.body;
        let (params, body) = match self.core.program.types.node(ty).clone() {
            Node::Forall(params, body) => (params, body),
            _ => (Rc::default(), ty),
        };
        let expr = |kind, ty| Expr { kind, ty, place };
        let generalise = |value: Expr| {
            if params.is_empty() { value } else { expr(ExprKind::Polymorphic(Box::new(value)), ty) }
        };
        // Taking all the arguments that the function is known to wait for saves partial applications.
        let arity = value.descendants().find_map(|part| match &part.kind {
            ExprKind::Variable(actual, _) => arities.get(actual).copied(),
            _ => None,
        });
        let arity = arity.unwrap_or(1);
        let undefined = self.undefined(place);
        let stub = self.delay(body, arity, place, |_, _, ty| Ok(Expr { ty, ..undefined }))?;
        let cell_type = self.core.program.types.builtin(Builtin::Ref, &[ty]);
        let cell = self.core.variable("forward", cell_type);
        let made = expr(ExprKind::MutableRecord(vec![generalise(stub)]), cell_type);
        out.push(Definition::Value(cell, made));

        let cell = Box::new(self.core.program.use_variable(cell, place));
        let current = expr(ExprKind::Field(cell.clone(), 0, params.clone()), body);
        let forward = self.delay(body, arity, place, |checker, args, ty| {
            if args.is_empty() {
                checker.core.call_library("Runtime", "force", vec![current], place.span)
            } else {
                Ok(expr(ExprKind::Apply(Box::new(current), args), ty))
            }
        })?;
        out.push(Definition::Value(var, generalise(forward)));
        let unit = self.core.builtin(Builtin::Unit);
        let fill = expr(ExprKind::SetField(cell, 0, Box::new(value)), unit);
        Ok(Definition::Pattern(Pattern::any(unit), fill, place))
    }

    /// A function of up to `arity` parameters, or a lazy value, of type `ty`. `body` is given its
    /// arguments and the type of its result.
    fn delay(
        &mut self,
        ty: Ty,
        arity: usize,
        place: Place,
        body: impl FnOnce(&mut Self, Vec<Expr>, Ty) -> Result<Expr>,
    ) -> Result<Expr> {
        if let Node::Named(_, args) = self.core.program.types.head(ty) {
            self.core.require("Runtime", "force")?;
            return Ok(Expr {
                kind: ExprKind::Lazy(Box::new(body(self, Vec::new(), args[0])?)),
                ty,
                place,
            });
        }
        let mut params = Vec::new();
        let mut result = ty;
        while params.len() < arity
            && let Node::Arrow(_, param, rest) = self.core.program.types.head(result)
        {
            params.push(self.core.variable("argument", param));
            result = rest;
        }
        let args = params.iter().map(|&var| self.core.program.use_variable(var, place)).collect();
        Ok(Expr {
            kind: ExprKind::Function(params, Box::new(body(self, args, result)?)),
            ty,
            place,
        })
    }

    /// Raises `Undefined_recursive_module`, for the module at `place`.
    fn undefined(&mut self, place: Place) -> Expr {
        let sources = self.core.env.sources;
        let (file, line) = sources.origin(place);
        let column = sources.byte_column(place) as i64;
        let parts = [
            Constant::String(file.as_bytes().into()),
            Constant::Int(line.into()),
            Constant::Int(column),
        ];
        let parts = parts.map(|part| self.core.constant(part, place.span));
        let id = self.core.program.builtin_exceptions["Undefined_recursive_module"];
        let expr = |kind, ty| Expr { kind, ty, place };
        let location =
            expr(ExprKind::Product(parts.into()), self.core.program.exceptions[id].args[0]);
        let exn = self.core.builtin(Builtin::Exn);
        let raise =
            ExprKind::Primitive(crate::typed::Primitive { name: "%raise".into(), arity: 1 });
        let raise = Box::new(expr(raise, self.core.program.types.arrow(exn, exn)));
        let exception = expr(ExprKind::Construct(Tag::Exception(id), vec![location]), exn);
        expr(ExprKind::Apply(raise, vec![exception]), exn)
    }
}

/// The variables that are only other names, each with the variable that it names. It has no cycle.
#[derive(Default)]
struct Aliases(FxHashMap<VarId, VarId>);

impl Aliases {
    fn note_all(&mut self, definitions: &[Definition]) {
        for definition in definitions {
            if let Definition::Value(var, value) = definition {
                self.note(*var, value);
            }
        }
    }

    /// Notes that `var` is `value`. Tells whether that is anything but `var` itself.
    fn note(&mut self, var: VarId, value: &Expr) -> bool {
        match &value.kind {
            ExprKind::Convert(inner) | ExprKind::Polymorphic(inner) => self.note(var, inner),
            &ExprKind::Variable(named, _) => {
                let chain = std::iter::successors(Some(named), |own| self.0.get(own).copied());
                let original = chain.last().unwrap_or(named);
                if original != var {
                    self.0.insert(var, original);
                }
                original != var
            }
            _ => true,
        }
    }
}

/// Pairs each variable of a reflected module with its part of the reified one.
fn pair_forwards(pattern: Pattern, value: Expr, forwards: &mut Vec<(VarId, Expr)>) {
    match (pattern.as_variable(), pattern.kind, value.kind) {
        (None, PatternKind::Product(patterns), ExprKind::Product(values)) => {
            let parts = patterns.into_iter().zip(values);
            parts.for_each(|(pattern, value)| pair_forwards(pattern, value, forwards));
        }
        (Some(var), _, kind) => forwards.push((var, Expr { kind, ..value })),
        _ => unreachable!("a module is reified as its signature is reflected"),
    }
}

/// Appends the member at `index` to `order` unless it is safe, after those that it needs. `waiting`
/// are those that need it.
fn schedule(
    members: &[Member],
    index: usize,
    waiting: &mut Vec<usize>,
    order: &mut Vec<usize>,
) -> Result<()> {
    let member = &members[index];
    if member.is_safe || order.contains(&index) {
        return Ok(());
    }
    if waiting.contains(&index) {
        let reason = "every module in the cycle has a member that is not a function";
        return member.place.error(format!("this recursive module needs itself, and {reason}"));
    }
    waiting.push(index);
    for (other, needed) in members.iter().enumerate() {
        if needed.forwards.iter().any(|(var, _)| member.mentions.contains(var)) {
            schedule(members, other, waiting, order)?;
        }
    }
    waiting.pop();
    order.push(index);
    Ok(())
}

/// How many parameters each function that these define has.
fn arities(definitions: &[Definition]) -> FxHashMap<VarId, usize> {
    let bindings = definitions.iter().flat_map(|definition| match definition {
        Definition::Value(var, value) => vec![(*var, value)],
        Definition::Recursive(group) => group.iter().map(|(var, value)| (*var, value)).collect(),
        _ => Vec::new(),
    });
    let arity = |(var, value): (VarId, &Expr)| match &value.kind {
        ExprKind::Function(params, _) => Some((var, params.len())),
        _ => None,
    };
    bindings.filter_map(arity).collect()
}
