//! Whether a type that the host states describes one of the guest's, in either engine.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::Derived;
use crate::host::ValueType;
use crate::{DeclKind, Field, Module, Name, Scalar, Space, Type, TypeKind, Types};

/// The most pairs of a Rust type and a guest's that one check compares. A nested datatype, such as
/// `Nest<T> [next: Nest<Pair<T>>]`, would give them without end.
const MAX_PAIRS: usize = 10_000;

/// An engine's knowledge of the guest's types.
pub trait Schema {
    type Type: Copy + Eq + Hash;

    fn outline(&mut self, ty: Self::Type) -> Outline<Self::Type>;

    /// The parts of `ty`, if it is a struct or a union.
    fn record(&mut self, ty: Self::Type) -> Option<GuestRecord<Self::Type>>;

    /// Whether a host object can be a `ty`.
    fn holds_host_objects(&mut self, ty: Self::Type) -> bool;

    fn show(&mut self, ty: Self::Type) -> String;
}

/// The outermost constructor of a type.
pub enum Outline<T> {
    Unit,
    Str,
    Object,
    Scalar(Scalar),
    Array(T),
    Buffer(Space, T),
    Func(T, T),
    Named(Name, Box<[T]>),
    Other,
}

/// A struct, as one case, or a union.
pub struct GuestRecord<T> {
    pub name: Name,
    pub is_union: bool,
    pub cases: Vec<GuestCase<T>>,
}

pub struct GuestCase<T> {
    pub name: Name,
    pub fields: Vec<(Name, T)>,
}

/// Whether `stated` describes `ty`. If not, the error has the reason, unless the two types show it.
pub fn fits<S: Schema>(
    schema: &mut S,
    stated: &ValueType,
    ty: S::Type,
) -> Result<(), Option<String>> {
    let mut check = Check { schema, pending: Vec::new(), seen: FxHashSet::default() };
    check.outer(stated, ty)?;
    while let Some((derived, ty)) = check.pending.pop() {
        check.derived(&derived, ty).map_err(Some)?;
    }
    Ok(())
}

/// `message`, and then the `reason` that [`fits`] gave.
pub fn explain_misfit(message: String, reason: Option<String>) -> String {
    match reason {
        Some(reason) => format!("{message}: {reason}"),
        None => message,
    }
}

struct Check<'a, S: Schema> {
    schema: &'a mut S,
    /// The pairs whose parts are yet to be compared.
    pending: Vec<(Derived, S::Type)>,
    /// Those that have been pending. The two addresses stand for the Rust type.
    seen: FxHashSet<(usize, usize, S::Type)>,
}

impl<S: Schema> Check<'_, S> {
    /// Compares all but the parts of derived types, which wait.
    fn outer(&mut self, stated: &ValueType, ty: S::Type) -> Result<(), Option<String>> {
        let require = |fits: bool| if fits { Ok(()) } else { Err(None) };
        match (stated, self.schema.outline(ty)) {
            (ValueType::Any, _)
            | (ValueType::Unit, Outline::Unit)
            | (ValueType::Object, Outline::Object)
            | (ValueType::Str | ValueType::Bytes, Outline::Str) => Ok(()),
            (ValueType::Host, _) => require(self.schema.holds_host_objects(ty)),
            (ValueType::Scalar(stated), Outline::Scalar(scalar)) => require(*stated == scalar),
            (ValueType::Bytes, Outline::Array(element)) => self.outer(&ValueType::U8, element),
            (ValueType::Array(stated), Outline::Array(element)) => self.outer(stated, element),
            (ValueType::Buffer(stated_space, stated), Outline::Buffer(space, element)) => {
                require(*stated_space == space)?;
                self.outer(stated, element)
            }
            (ValueType::Func(stated_param, stated_result), Outline::Func(param, result)) => {
                self.outer(stated_param, param)?;
                self.outer(stated_result, result)
            }
            (ValueType::Named(stated_name, stated), Outline::Named(name, args)) => {
                require(*stated_name == name && stated.len() == args.len())?;
                stated.iter().zip(args).try_for_each(|(stated, arg)| self.outer(stated, arg))
            }
            (ValueType::Struct(stated), Outline::Named(..)) => {
                let record =
                    self.schema.record(ty).filter(|record| !record.is_union).ok_or(None)?;
                let fields = &record.cases[0].fields;
                require(stated.len() == fields.len())?;
                stated.iter().zip(fields).try_for_each(|(stated, &(_, ty))| self.outer(stated, ty))
            }
            (ValueType::Derived(derived), Outline::Named(..)) => {
                let declaration = std::ptr::from_ref(derived.declaration).addr();
                if self.seen.insert((declaration, derived.field_types as usize, ty)) {
                    self.pending.push((Derived::clone(derived), ty));
                }
                require(self.seen.len() <= MAX_PAIRS)
            }
            _ => Err(None),
        }
    }

    fn derived(&mut self, derived: &Derived, ty: S::Type) -> Result<(), String> {
        let Some(record) = self.schema.record(ty) else {
            return Err(format!("`{}` is neither a struct nor a union", self.schema.show(ty)));
        };
        let arrangement = derived.declaration.arrange(&record)?;
        for ((case, places), stated) in arrangement.cases.iter().zip((derived.field_types)()) {
            for (&place, stated) in places.iter().zip(&stated) {
                let (field, ty) = &record.cases[*case].fields[place];
                self.outer(stated, *ty).map_err(|_| {
                    let owner = &record.name;
                    let found = self.schema.show(*ty);
                    format!("the field `{field}` of `{owner}` is a `{found}`, and Rust's is a `{stated}`")
                })?;
            }
        }
        Ok(())
    }
}

/// The types of a module, erased or not, with a table in which to instantiate them.
pub(crate) struct ModuleSchema<'a> {
    pub module: &'a Module,
    pub types: &'a mut Types,
}

impl Schema for ModuleSchema<'_> {
    type Type = Type;

    fn outline(&mut self, ty: Type) -> Outline<Type> {
        match self.types[ty] {
            TypeKind::Unit => Outline::Unit,
            TypeKind::Str => Outline::Str,
            TypeKind::Object => Outline::Object,
            TypeKind::Scalar(scalar) => Outline::Scalar(scalar),
            TypeKind::Array(element) => Outline::Array(element),
            TypeKind::Buffer(space, element) => Outline::Buffer(space, element),
            TypeKind::Func(param, result) => Outline::Func(param, result),
            TypeKind::Named(id, ref args) if &*self.module[id].name == "ilx.Func" => {
                Outline::Func(args[0], args[1])
            }
            TypeKind::Named(id, ref args) => {
                Outline::Named(self.module[id].name.clone(), args[..].into())
            }
            _ => Outline::Other,
        }
    }

    fn record(&mut self, ty: Type) -> Option<GuestRecord<Type>> {
        let (id, args) = self.types.as_named(ty)?;
        let args = args.to_vec();
        let declared = &self.module[id];
        let mut case = |name: &Name, fields: &[Field]| {
            let field =
                |field: &Field| (field.name.clone(), self.types.substitute(field.ty, &args));
            GuestCase { name: name.clone(), fields: fields.iter().map(field).collect() }
        };
        let cases = match &declared.kind {
            DeclKind::Struct => vec![case(&declared.name, &declared.fields)],
            DeclKind::Union(cases) => cases.iter().map(|it| case(&it.name, &it.fields)).collect(),
            _ => return None,
        };
        let is_union = matches!(declared.kind, DeclKind::Union(_));
        Some(GuestRecord { name: declared.name.clone(), is_union, cases })
    }

    fn holds_host_objects(&mut self, ty: Type) -> bool {
        let is_opaque = |id: crate::TypeId| {
            let declared = &self.module[id];
            matches!(declared.kind, DeclKind::Struct)
                && declared.has_identity
                && declared.fields.is_empty()
        };
        ty == Type::OBJECT || self.types.as_named(ty).is_some_and(|(id, _)| is_opaque(id))
    }

    fn show(&mut self, ty: Type) -> String {
        self.module.show_type(self.types, ty, &[])
    }
}
