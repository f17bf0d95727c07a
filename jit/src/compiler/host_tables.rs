//! Describes the guest's types to the runtime, which has no module to look them up in.

use ilx::{DeclKind, FuncId, Name, Scalar, Type, TypeKind};
use ilx_lower::Lowerer;
use ilx_lower::ssa::Ty;
use ilx_lower::world::{Form, Payload, Shape, ShapeKind};
use ilx_runtime::abi::Header;
use ilx_runtime::image::{
    self, Case, CaseForm, Class, ClassKind, CodeOffset, Convention, Kind, Layout, Record,
};
use rustc_hash::FxHashSet;

use crate::layout::Layouts;

pub(crate) struct HostTables {
    pub lowerer: Lowerer,
    pub layouts: Layouts,
    /// The types that the runtime knows of, or will with this unit.
    published: FxHashSet<Type>,
    new_types: Vec<(image::Type, image::TypeKind)>,
}

impl HostTables {
    pub fn new(lowerer: Lowerer, layouts: Layouts) -> HostTables {
        let mut tables =
            HostTables { lowerer, layouts, published: FxHashSet::default(), new_types: Vec::new() };
        // The runtime names these without asking.
        for ty in [Type::UNIT, Type::STR, Type::OBJECT]
            .into_iter()
            .chain(ilx::Scalar::ALL.map(Type::scalar))
        {
            tables.publish(ty);
        }
        tables
    }

    /// The types that this unit is the first to mention.
    pub fn take_new_types(&mut self) -> Vec<(image::Type, image::TypeKind)> {
        std::mem::take(&mut self.new_types)
    }

    /// Tells the runtime of `ty` and its parts.
    fn publish(&mut self, ty: Type) -> image::Type {
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            if self.published.insert(ty) {
                let kind = self.kind_of(ty).map(|part| self.number(part.in_compiler()));
                let number = self.number(ty);
                self.new_types.push((number, kind));
                pending.extend(self.lowerer.types()[ty].children());
            }
        }
        self.number(ty)
    }

    /// What the runtime calls `ty`.
    fn number(&mut self, ty: Type) -> image::Type {
        image::Type::of(self.layouts.link.as_mut().map_or(ty, |link| link.ty(&self.lowerer, ty)))
    }

    fn kind_of(&self, ty: Type) -> image::TypeKind {
        let module = self.lowerer.module();
        let of = image::Type::of;
        match self.lowerer.types()[ty] {
            _ if let Some((param, result)) = self.as_function(ty) => {
                image::TypeKind::Func(of(param), of(result))
            }
            TypeKind::Unit => image::TypeKind::Unit,
            TypeKind::Str => image::TypeKind::Str,
            TypeKind::Object => image::TypeKind::Object,
            TypeKind::Scalar(scalar) => image::TypeKind::Scalar(scalar),
            TypeKind::Array(element) => image::TypeKind::Array(of(element)),
            TypeKind::Buffer(space, element) => image::TypeKind::Buffer(space, of(element)),
            TypeKind::Named(id, ref args) => image::TypeKind::Named(
                module[id].name.clone(),
                args.iter().copied().map(of).collect(),
            ),
            _ => image::TypeKind::Other(module.show_type(self.lowerer.types(), ty, &[]).into()),
        }
    }

    /// The type that a host means by `kind`, if the module declares it.
    pub fn find_type(&mut self, kind: &image::TypeKind) -> Option<image::Type> {
        let module = self.lowerer.module();
        let kind = match *kind {
            image::TypeKind::Array(element) => TypeKind::Array(element.in_compiler()),
            image::TypeKind::Buffer(space, element) => {
                TypeKind::Buffer(space, element.in_compiler())
            }
            image::TypeKind::Func(param, result) => TypeKind::Named(
                module.prelude().func(1),
                [param.in_compiler(), result.in_compiler()].into(),
            ),
            image::TypeKind::Named(ref name, ref args) => {
                let id = module
                    .type_named(name)
                    .filter(|&id| module[id].generics.len() == args.len())?;
                TypeKind::Named(id, args.iter().map(|arg| arg.in_compiler()).collect())
            }
            _ => return None,
        };
        let ty = self.lowerer.types_mut().intern(kind);
        Some(self.publish(ty))
    }

    /// The parameter and the result of an erased function type.
    pub fn as_function(&self, ty: Type) -> Option<(Type, Type)> {
        let (id, args) = self.lowerer.types().as_named(ty)?;
        (id == self.lowerer.module().prelude().func(1)).then(|| (args[0], args[1]))
    }

    /// The first `count` parameters of the function type `ty`, and what is left of it.
    pub fn uncurry(&self, mut ty: Type, count: usize) -> Option<(Vec<Type>, Type)> {
        let mut params = Vec::new();
        for _ in 0..count {
            let (param, rest) = self.as_function(ty)?;
            params.push(param);
            ty = rest;
        }
        Some((params, ty))
    }

    /// The parameters and the result of a function at these type arguments.
    pub fn signature(&mut self, id: FuncId, type_args: &[Type]) -> (Vec<Type>, Type) {
        let module = self.lowerer.module().clone();
        let mut instantiate = |ty| self.lowerer.types_mut().substitute(ty, type_args);
        let params = module[id].params.iter().map(|param| instantiate(param.ty)).collect();
        (params, instantiate(module[id].result))
    }

    pub fn convention(&mut self, params: &[Type], result: Type) -> Convention {
        Convention { params: self.record(params, []), result: self.record(&[result], []) }
    }

    fn record(&mut self, types: &[Type], names: impl IntoIterator<Item = Name>) -> Record {
        let mut is_ref = Vec::new();
        let part = |&ty: &Type| {
            let repr = self.lowerer.repr(ty);
            is_ref.extend(repr.slots.iter().map(|&slot| slot == Ty::Ref));
            (self.publish(ty), repr.slots.len())
        };
        let parts = types.iter().map(part).collect();
        Record { parts, is_ref: is_ref.into(), names: names.into_iter().collect() }
    }

    /// The names and types of the fields of a struct or class type, a base's first.
    pub fn fields(&mut self, ty: Type) -> (Vec<Name>, Vec<Type>) {
        let module = self.lowerer.module().clone();
        let fields = module.fields(self.lowerer.types_mut(), ty).into_iter();
        fields.map(|(field, ty)| (field.name.clone(), ty)).unzip()
    }

    fn field_record(&mut self, ty: Type) -> Record {
        let (names, types) = self.fields(ty);
        self.record(&types, names)
    }

    fn header(&mut self, shape: Shape) -> Header {
        self.layouts.require_shape(&self.lowerer, shape)
    }

    pub fn box_header(&mut self, ty: Type) -> Header {
        let shape = self.lowerer.box_shape(ty);
        self.header(shape)
    }

    /// The header of Rust's closures of the type `function`, whose table starts with `methods`.
    pub fn host_closure(&mut self, function: Type, methods: &[CodeOffset]) -> Header {
        let base = self.lowerer.shape_of(function).expect("a class has a shape");
        self.layouts.host_closure(&self.lowerer, base, methods)
    }

    /// An address has none.
    pub fn layout(&mut self, ty: Type) -> Option<Layout> {
        let repr = self.lowerer.repr(ty);
        let own = self.lowerer.shape_of(ty).map(|shape| self.header(shape));
        let kind = match (self.lowerer.types()[ty].clone(), &repr.form, own) {
            (TypeKind::Unit | TypeKind::Scalar(_), ..) => Kind::Plain,
            (TypeKind::Buffer(space, element), ..) => Kind::Buffer {
                space,
                element: self.publish(element),
                lent: self.layouts.storage.require_buffer(None),
            },
            (TypeKind::Str, _, Some(header)) => Kind::Str(header),
            (TypeKind::Array(element), _, Some(header)) => {
                Kind::Array(header, self.record(&[element], []))
            }
            (TypeKind::FnPtr(..) | TypeKind::Continuation(..), ..) => Kind::Pointer,
            (TypeKind::Weak(..), ..) => Kind::Weak,
            (_, Form::Reference(_), _) => Kind::Object(own),
            (_, Form::Struct { .. }, _) => Kind::Struct(self.field_record(ty), own),
            (_, Form::FlatUnion { cases }, _) => {
                let null = repr.can_be_null.then_some(cases.len() as u64);
                let cases = cases.iter().enumerate().map(|(index, case)| {
                    self.case(ty, index, &case.fields, CaseForm::Flat(case.slots.clone()))
                });
                Kind::Union { cases: cases.collect(), null }
            }
            (_, Form::PackedUnion { cases }, _) => {
                let cases = cases.iter().enumerate().map(|(index, case)| {
                    let form = CaseForm::Packed(self.payload(case.payload));
                    self.case(ty, index, &case.fields, form)
                });
                Kind::Union { cases: cases.collect(), null: repr.can_be_null.then_some(0) }
            }
            (_, Form::BoxedUnion { cases, zero }, _) => {
                let cases = cases.iter().enumerate().map(|(index, case)| {
                    let form = if *zero == Some(index as u32) {
                        CaseForm::Constant(0)
                    } else if case.fields.is_empty() {
                        let constant = self.lowerer.singleton(case.shape);
                        CaseForm::Constant(self.layouts.require_const(&self.lowerer, constant))
                    } else {
                        CaseForm::Object(self.header(case.shape))
                    };
                    self.case(ty, index, &case.fields, form)
                });
                Kind::Union { cases: cases.collect(), null: repr.can_be_null.then_some(0) }
            }
            (_, Form::Plain, _) => return None,
        };
        // A struct without fields is boxed only if it has identity.
        let is_opaque = matches!(&kind, Kind::Struct(fields, Some(_)) if fields.parts.is_empty());
        let host_object =
            (is_opaque || ty == Type::OBJECT).then(|| self.layouts.storage.require_host_object());
        Some(Layout { whole: self.record(&[ty], []), kind, host_object })
    }

    fn payload(&mut self, payload: Payload) -> image::Payload {
        match payload {
            Payload::Reference => image::Payload::Reference,
            Payload::Boxed(shape) => image::Payload::Boxed(self.header(shape)),
            Payload::Bits { marker, scalar } => {
                let marker = self.lowerer.singleton(marker);
                let marker = self.layouts.require_const(&self.lowerer, marker);
                image::Payload::Bits { marker, bytes: scalar.map_or(0, Scalar::size) }
            }
        }
    }

    fn case(&mut self, union: Type, index: usize, fields: &[Type], form: CaseForm) -> Case {
        let module = self.lowerer.module().clone();
        let (id, _) = self.lowerer.types().as_named(union).expect("a union is declared");
        let DeclKind::Union(cases) = &module[id].kind else { unreachable!("it has cases") };
        let names = cases[index].fields.iter().map(|field| field.name.clone());
        Case { name: cases[index].name.clone(), fields: self.record(fields, names), form }
    }

    /// What sort of object has `shape`, and the type at the top of its hierarchy.
    pub fn classify(&self, shape: Shape) -> (ClassKind, Type) {
        let shapes = &self.lowerer.world().shapes;
        let mut top = &shapes[shape];
        while let Some(base) = top.base {
            top = &shapes[base];
        }
        // Erased, a closure is a class that extends one of the prelude's.
        let kind = match self.lowerer.types().as_named(top.ty) {
            _ if top.kind == ShapeKind::Box => ClassKind::Box,
            Some((id, _)) if self.lowerer.module().is_prelude_type(id) => ClassKind::Closure,
            _ => ClassKind::Plain,
        };
        (kind, top.ty)
    }

    pub fn class(&mut self, shape: Shape) -> Class {
        let ty = self.lowerer.world().shapes[shape].ty;
        let (kind, top) = self.classify(shape);
        let fields =
            if kind == ClassKind::Box { self.record(&[ty], []) } else { self.field_record(ty) };
        Class { kind, ty: self.publish(ty), top: self.publish(top), fields }
    }
}
