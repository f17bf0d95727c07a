//! OCaml's types as ILX's.
//!
//! | OCaml | ILX |
//! |---|---|
//! | `int`; `int32`; `int64` | `i64`; `i32`; `u64`, as `number` explains |
//! | `float`; `char`; `string`; `exn` | `f64`; `u8`; `str`; `object` |
//! | a tuple, an immutable record, a variant of one constructor | a struct |
//! | a record that is wide or has a mutable field, a struct that would contain itself | a class |
//! | any other variant | a union |
//! | an extensible variant | `object`, as `exception` explains |
//! | a polymorphic variant, a constructor's existentials | as `existential` explains |
//! | a variable that nothing settles, or that `relevance` erases | `unit` |

use std::rc::Rc;

use ilx::expr::{Builder, Expr};
use ilx::{Case, Field, FuncId, Type, TypeId, TypeKind};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Translator;
use super::number::{INT, INT32, INT64};
use crate::limits;
use crate::types::{Builtin, Decl, DeclId, Node, Shape, Ty};

#[derive(Default)]
pub struct Tables {
    /// What the rigid variables in scope stand for.
    variables: FxHashMap<Ty, Type>,
    /// Translations that hold while `variables` does not change.
    memo: FxHashMap<Ty, Type>,
    /// Some ILX type variables, and whether a translation has mentioned each.
    watched: Vec<(Type, bool)>,
    /// How many types the present translation has taken apart.
    steps: usize,
    abbreviations: FxHashMap<(DeclId, Vec<Type>), Type>,
    /// Each with the variables of enclosing functions that it mentions, which are further generics.
    declared: FxHashMap<DeclId, (TypeId, Rc<[Ty]>)>,
    tuples: FxHashMap<usize, TypeId>,
    /// See [`super::disguise`].
    pub disguising: FxHashSet<TypeId>,
    /// See [`super::update`].
    pub copiers: FxHashMap<TypeId, FuncId>,
    pub layouts: IndexMap<TypeId, Rc<Layout>, FxBuildHasher>,
}

/// A declared ILX type, as code that is generated for it needs to see it.
pub struct Layout {
    pub name: String,
    pub builtin: Option<Builtin>,
    pub generics: Vec<Type>,
    pub form: Form,
    pub boxing: Boxing,
    /// Whether it has been given identity, which a mutable record has anyway.
    pub has_identity: bool,
    /// Whether it is a class only for being wide, so that a copy would serve as well.
    pub is_only_wide: bool,
    /// The types of the fields of each case. A struct or a class has one case.
    pub cases: Vec<Vec<Type>>,
    /// The cases that OCaml holds as integers. One may have a field here, for its existentials.
    pub is_constant: Vec<bool>,
    /// The tag of OCaml's block for the first case that is not constant.
    pub first_tag: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Struct,
    Class,
    Union,
    /// An abstract class that hides a type.
    Package,
}

/// How OCaml holds a value, which its hash shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Boxing {
    /// As an integer or a block.
    Usual,
    /// A record of floats alone is held as an array of them.
    Floats,
    /// As its one part.
    Unboxed,
    /// The fields of an inline record are those of its constructor's block.
    Inline,
    /// A polymorphic variant is its hash, or a block of that and its argument.
    Tagged,
}

impl Layout {
    pub fn new(name: &str, generics: &[Type], form: Form, cases: Vec<Vec<Type>>) -> Layout {
        Layout {
            name: name.into(),
            builtin: None,
            generics: generics.into(),
            form,
            boxing: Boxing::Usual,
            has_identity: false,
            is_only_wide: false,
            is_constant: cases.iter().map(Vec::is_empty).collect(),
            cases,
            first_tag: 0,
        }
    }

    /// How many of the fields of a case OCaml has.
    pub fn arity(&self, case: u32) -> u32 {
        if self.is_constant[case as usize] { 0 } else { self.cases[case as usize].len() as u32 }
    }

    /// A field of a value that is known to be of this case.
    pub fn field(&self, b: &Builder, value: Expr, case: u32, index: u32) -> Expr {
        match self.form {
            Form::Union => b.case_field(value, case, index),
            Form::Struct | Form::Class | Form::Package => b.field(value, index),
        }
    }
}

impl Translator<'_> {
    pub(super) fn ty(&mut self, ty: Ty) -> Type {
        self.types.steps = 0;
        self.convert(ty)
    }

    pub(super) fn tys(&mut self, types: &[Ty]) -> Vec<Type> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    /// The arguments for `params`, with `unit` for those that are erased.
    pub(super) fn arguments(&mut self, params: &[Ty], args: &[Ty]) -> Vec<Type> {
        self.types.steps = 0;
        self.convert_arguments(params, args)
    }

    fn convert_arguments(&mut self, params: &[Ty], args: &[Ty]) -> Vec<Type> {
        let types = &self.program.types;
        let convert = |(at, &arg): (usize, &Ty)| match params.get(at) {
            Some(&param) if !self.relevance.has(types.find(param)) => Type::UNIT,
            _ => self.convert(arg),
        };
        args.iter().enumerate().map(convert).collect()
    }

    /// Runs `translate` where type variables mean something else, so nothing remembered holds.
    pub(super) fn with_new_meanings<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let memo = std::mem::take(&mut self.types.memo);
        let result = translate(self);
        self.types.memo = memo;
        result
    }

    /// Runs `translate`, and says whether its code may mention the ILX type variable `variable`.
    pub(super) fn watching<T>(
        &mut self,
        variable: Type,
        translate: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        self.types.watched.push((variable, false));
        let result = translate(self);
        (result, self.types.watched.pop().is_some_and(|(_, is_used)| is_used))
    }

    /// The left side of an equation. If that is a variable, the equation is about to replace it, so
    /// this does not count as a mention.
    pub(super) fn subject(&mut self, ty: Ty) -> Type {
        let before = self.types.watched.clone();
        let subject = self.ty(ty);
        if matches!(self.b.kind(subject), TypeKind::Var(_)) {
            self.types.watched = before;
        }
        subject
    }

    /// New ILX type variables.
    pub(super) fn generics(&self, count: usize) -> Vec<Type> {
        let name = |i: usize| match i {
            0..26 => char::from(b'A' + i as u8).to_string(),
            _ => format!("T{i}"),
        };
        (0..count).map(|i| self.b.type_var(name(i))).collect()
    }

    /// Runs `translate` with `params` standing for `args`.
    pub(super) fn with_types<T>(
        &mut self,
        params: &[Ty],
        args: &[Type],
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if params.is_empty() {
            return translate(self);
        }
        let pairs = params.iter().zip(args);
        let outer: Vec<_> = pairs.map(|(&p, &arg)| self.types.variables.insert(p, arg)).collect();
        let result = self.with_new_meanings(translate);
        for (&param, outer) in params.iter().zip(outer).rev() {
            match outer {
                Some(arg) => self.types.variables.insert(param, arg),
                None => self.types.variables.remove(&param),
            };
        }
        result
    }

    /// Whether `types` mean the same here as wherever else they may be written.
    pub(super) fn are_in_scope(&self, types: &[Ty]) -> bool {
        self.rigid_variables(types).iter().all(|var| self.types.variables.contains_key(var))
    }

    /// The rigid variables in `types`, and in the local declarations that they mention.
    pub(super) fn rigid_variables(&self, types: &[Ty]) -> Vec<Ty> {
        let all = &self.program.types;
        let mut seen = FxHashSet::default();
        let mut decls = FxHashSet::default();
        let mut found = vec![];
        let mut pending = types.to_vec();
        while let Some(ty) = pending.pop().map(|ty| all.find(ty)) {
            if !seen.insert(ty) {
                continue;
            }
            match all.node(ty) {
                Node::Rigid(..) if self.relevance.has(ty) => found.push(ty),
                Node::Variant(_) => continue,
                Node::Forall(bound, _) => seen.extend(bound.iter()),
                &Node::Named(id, _) if all.decls[id].level > 0 && decls.insert(id) => {
                    seen.extend(all.decls[id].params.iter());
                    pending.extend(contents(&all.decls[id]));
                }
                _ => {}
            }
            pending.extend(all.node(ty).children());
        }
        found
    }

    fn convert(&mut self, ty: Ty) -> Type {
        let b = self.b;
        let types = &self.program.types;
        let ty = types.find(ty);
        let known = match *types.node(ty) {
            Node::Unknown(_) | Node::Link(_) => Some(Type::UNIT),
            Node::Rigid(..) => {
                let meaning = self.types.variables.get(&ty).filter(|_| self.relevance.has(ty));
                let meaning = meaning.map_or(Type::UNIT, |&own| self.normalised(own));
                for (variable, is_used) in &mut self.types.watched {
                    *is_used |= b.substitute(meaning, &[*variable], &[Type::UNIT]) != meaning;
                }
                Some(meaning)
            }
            Node::Variant(_) => Some(self.variant_type()),
            Node::Named(id, _) => Builtin::of(id).and_then(primitive_type),
            _ => None,
        };
        if let Some(known) = known.or_else(|| self.types.memo.get(&ty).copied()) {
            return known;
        }
        self.types.steps += 1;
        if self.types.steps > limits::TYPE_SIZE || self.problem.is_some() {
            let _ = self.refuse(self.place.type_too_large());
            return Type::UNIT;
        }
        let converted = match *types.node(ty) {
            Node::Arrow(_, param, result) => {
                b.func_type(&[self.convert(param)], self.convert(result))
            }
            Node::Tuple(ref parts) => {
                let parts: Vec<_> = parts.iter().map(|&part| self.convert(part)).collect();
                self.tuple_type(&parts)
            }
            Node::Forall(ref params, body) => {
                let generics = self.generics(params.len());
                b.forall(&generics, self.with_types(params, &generics, |t| t.convert(body)))
            }
            Node::Named(id, ref args) => {
                let args = self.convert_arguments(&types.decls[id].params, args);
                self.named(id, args)
            }
            Node::Unknown(_) | Node::Link(_) | Node::Rigid(..) | Node::Variant(_) => {
                unreachable!("handled above")
            }
        };
        self.types.memo.insert(ty, converted);
        converted
    }

    pub(super) fn named(&mut self, id: DeclId, mut args: Vec<Type>) -> Type {
        let decl = &self.program.types.decls[id];
        if id == Builtin::Array.decl() {
            return self.b.array_type(args[0]);
        }
        if id == Builtin::Weak.decl() {
            return self.b.weak_type(args[0], args[1]);
        }
        if id == Builtin::Fiber.decl() {
            return self.effect_classes().fiber;
        }
        if id == Builtin::Handler.decl() {
            return self.b.named(self.effect_classes().handler, &args);
        }
        if self.program.boxed == Some(id) {
            return self.box_type();
        }
        let unpacked = || match decl.shape {
            Shape::Existential { record, .. } if self.hidden_types(decl).is_empty() => Some(record),
            _ => None,
        };
        if let Some(manifest) = stands_for(decl).or_else(unpacked) {
            let key = (id, args);
            if let Some(&known) = self.types.abbreviations.get(&key) {
                return known;
            }
            let expanded = self.with_types(&decl.params, &key.1, |t| t.convert(manifest));
            if decl.level == 0 {
                self.types.abbreviations.insert(key, expanded);
            }
            return expanded;
        }
        if let Shape::Extensible = decl.shape {
            return Type::OBJECT;
        }
        let (declared, captured) = self.declared(id);
        args.extend(captured.iter().map(|&var| self.convert(var)));
        self.b.named(declared, &args)
    }

    pub(super) fn tuple_type(&mut self, parts: &[Type]) -> Type {
        let id = self.types.tuples.get(&parts.len()).copied().unwrap_or_else(|| {
            let name = format!("tuple{}", parts.len());
            let generics = self.generics(parts.len());
            let id = self.b.declare_type(&*name, &generics);
            self.b.define_struct(id, &numbered(&generics));
            let has_identity = self.identity.compared.tuples.contains(&parts.len());
            let layout = Layout::new(&name, &generics, Form::Struct, vec![generics.clone()]);
            self.add_layout(id, Layout { has_identity, ..layout });
            self.types.tuples.insert(parts.len(), id);
            id
        });
        self.b.named(id, parts)
    }

    fn declared(&mut self, id: DeclId) -> (TypeId, Rc<[Ty]>) {
        if let Some(known) = self.types.declared.get(&id) {
            return known.clone();
        }
        let b = self.b;
        let decl = &self.program.types.decls[id];
        let mut captured =
            if decl.level > 0 { self.rigid_variables(&decl.parts()) } else { vec![] };
        captured.retain(|var| !decl.params.contains(var));
        let params = [&decl.params[..], &captured].concat();
        let generics = self.generics(params.len());
        let declared = (b.declare_type(&*decl.name, &generics), Rc::<[Ty]>::from(captured));
        self.types.declared.insert(id, declared.clone());

        let steps = self.types.steps;
        if let Shape::Existential { .. } = decl.shape {
            self.with_types(&params, &generics, |t| t.define_package(decl, declared.0, &generics));
            self.types.steps = steps;
            return declared;
        }
        let mut cases = self.with_types(&params, &generics, |t| t.cases(&decl.shape));
        if self.disguises.contains(&id) {
            cases.push(Case::new(super::disguise::DISGUISE, numbered(&[Type::OBJECT])));
            self.types.disguising.insert(declared.0);
        }
        self.types.steps = steps;
        if decl.is_wide() {
            let fields = &mut cases[0].fields;
            fields.iter_mut().for_each(|it| *it = Field::mutable(it.name.clone(), it.ty));
        }
        let needs_class = cases.len() == 1
            && (decl.has_mutable_field() || self.contains_itself(id) || self.is_knot(id));
        let form = if cases.len() > 1 {
            b.define_union(declared.0, &cases);
            Form::Union
        } else if needs_class || decl.is_wide() {
            b.define_class(declared.0, None, &cases[0].fields);
            Form::Class
        } else {
            b.define_struct(declared.0, &cases[0].fields);
            Form::Struct
        };
        let cases = cases.iter().map(|case| case.fields.iter().map(|f| f.ty).collect()).collect();
        let mut layout = Layout {
            builtin: Builtin::of(id),
            boxing: if form == Form::Union { Boxing::Usual } else { self.boxing(decl) },
            has_identity: id == Builtin::File.decl() || self.identity.compared.decls.contains(&id),
            is_only_wide: decl.is_wide() && !needs_class,
            first_tag: decl.block_tag.map_or(0, i64::from),
            ..Layout::new(&decl.name, &generics, form, cases)
        };
        if let Shape::Variant(cases) = &decl.shape {
            cases
                .iter()
                .zip(&mut layout.is_constant)
                .for_each(|(case, own)| *own = case.args.is_empty());
        }
        self.add_layout(declared.0, layout);
        declared
    }

    pub(super) fn add_layout(&mut self, id: TypeId, layout: Layout) {
        if layout.has_identity {
            self.b.give_identity(id);
        }
        self.types.layouts.insert(id, Rc::new(layout));
    }

    fn is_knot(&self, id: DeclId) -> bool {
        let types = &self.program.types;
        let head = |ty| if let Node::Named(decl, _) = *types.node(ty) { Some(decl) } else { None };
        let next = |&decl: &DeclId| head(stands_for(&types.decls[decl])?);
        let original = |&ty: &Ty| std::iter::successors(head(ty), next).last();
        self.program.knots.iter().any(|ty| original(ty) == Some(id))
    }

    fn boxing(&self, decl: &Decl) -> Boxing {
        match &decl.shape {
            _ if decl.is_unboxed => Boxing::Unboxed,
            Shape::Record(_) if decl.is_inline_record() => Boxing::Inline,
            Shape::Record(fields) if fields.iter().all(|field| self.is_float(field.ty)) => {
                Boxing::Floats
            }
            _ => Boxing::Usual,
        }
    }

    /// Whether `ty` is `float` in a way that a declaration can see.
    fn is_float(&self, mut ty: Ty) -> bool {
        let types = &self.program.types;
        let mut seen = FxHashSet::default();
        while let Node::Named(id, _) = *types.node(ty)
            && seen.insert(id)
        {
            let decl = &types.decls[id];
            match decl.manifest.or_else(|| decl.is_unboxed.then(|| decl.parts()[0])) {
                Some(inner) => ty = inner,
                None => return id == Builtin::Float.decl(),
            }
        }
        false
    }

    /// The fields of the inline record that `fields` consists of, if it does, or else `fields`.
    pub(super) fn spread_inline_record(&self, fields: Vec<Expr>) -> Vec<Expr> {
        let layout = fields.first().and_then(|&first| self.layout(self.b.type_of(first)?));
        match layout {
            Some((layout, cases)) if layout.boxing == Boxing::Inline => {
                (0..cases[0].len() as u32).map(|index| self.b.field(fields[0], index)).collect()
            }
            _ => fields,
        }
    }

    /// The cases of a type, of which there is at least one.
    fn cases(&mut self, shape: &Shape) -> Vec<Case> {
        match shape {
            Shape::Variant(cases) if !cases.is_empty() => cases
                .iter()
                .map(|case| Case::new(&*case.name, numbered(&self.tys(case.fields()))))
                .collect(),
            Shape::Record(fields) => {
                let fields = fields.iter().map(|field| {
                    if field.mutable {
                        Field::mutable(&*field.name, self.ty(field.ty))
                    } else {
                        Field::new(&*field.name, self.ty(field.ty))
                    }
                });
                vec![Case::new("", fields.collect())]
            }
            _ => vec![Case::new("", Vec::new())],
        }
    }

    /// Whether `id` might be reached from its own fields through structs alone.
    fn contains_itself(&self, id: DeclId) -> bool {
        let types = &self.program.types;
        let mut seen = FxHashSet::default();
        let mut pending = types.decls[id].parts();
        while let Some(ty) = pending.pop() {
            match *types.node(ty) {
                Node::Tuple(ref parts) => pending.extend(parts.iter()),
                Node::Named(own, _) if own == id => return true,
                Node::Named(own, ref args) => {
                    let decl = &types.decls[own];
                    let is_inline = match &decl.shape {
                        _ if stands_for(decl).is_some() => true,
                        Shape::Abstract | Shape::Extensible => false,
                        Shape::Existential { .. } => self.hidden_types(decl).is_empty(),
                        Shape::Variant(cases) => cases.len() == 1,
                        Shape::Record(_) => !decl.has_mutable_field(),
                    };
                    if is_inline {
                        pending.extend(args.iter());
                    }
                    // An earlier group of declarations cannot mention `id`, except through its arguments.
                    if is_inline
                        && decl.group.index() >= types.decls[id].group.index()
                        && seen.insert(own)
                    {
                        pending.extend(contents(decl));
                    }
                }
                _ => {}
            }
        }
        false
    }

    /// The layout of a declared type, and the types of the fields of its cases at its arguments.
    pub(super) fn layout(&self, ty: Type) -> Option<(Rc<Layout>, Vec<Vec<Type>>)> {
        let TypeKind::Named(id, args) = self.b.kind(ty) else { return None };
        let layout = self.types.layouts.get(&id)?.clone();
        let at_args = |&field: &Type| self.b.substitute(field, &layout.generics, &args);
        let cases =
            layout.cases.iter().map(|fields| fields.iter().map(at_args).collect()).collect();
        Some((layout, cases))
    }
}

fn primitive_type(builtin: Builtin) -> Option<Type> {
    Some(match builtin {
        Builtin::Int => INT,
        Builtin::Int32 => INT32,
        Builtin::Int64 => INT64,
        Builtin::Float => Type::F64,
        Builtin::Char => Type::U8,
        Builtin::String => Type::STR,
        Builtin::Bool => Type::BOOL,
        Builtin::Unit => Type::UNIT,
        Builtin::Exn | Builtin::Obj => Type::OBJECT,
        _ => return None,
    })
}

pub fn stands_for(decl: &Decl) -> Option<Ty> {
    decl.manifest.or(decl.hidden)
}

/// The types that a value of `decl` is made of.
pub fn contents(decl: &Decl) -> Vec<Ty> {
    stands_for(decl).map_or_else(|| decl.parts(), |ty| vec![ty])
}

/// Fields that are known by their places.
pub fn numbered(types: &[Type]) -> Vec<Field> {
    types.iter().enumerate().map(|(i, &ty)| Field::new(format!("item{i}"), ty)).collect()
}
