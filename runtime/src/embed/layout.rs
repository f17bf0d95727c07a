//! What the host's side needs to know of a type to take its values apart and to make them.

use ilx::host::{RunError, ValueType};
use ilx::{Space, Type, TypeKind};
use ilx_lower::Lowerer;
use ilx_lower::ssa::Ty;
use ilx_lower::world::Form;

use super::{Result, not_compiled};
use crate::Program;
use crate::runtime::object::{Header, Ref};

/// Values that lie one after another in slots: fields, parameters, or a single value.
#[derive(Debug)]
pub struct Record {
    /// Each value's type and number of slots.
    pub(super) parts: Box<[(Type, usize)]>,
    /// Which slots are references.
    pub(super) is_ref: Box<[bool]>,
}

impl Record {
    pub(super) fn of(lowerer: &mut Lowerer, types: &[Type]) -> Record {
        let mut is_ref = Vec::new();
        let part = |&ty: &Type| {
            let slots = &lowerer.repr(ty).slots;
            is_ref.extend(slots.iter().map(|&slot| slot == Ty::Ref));
            (ty, slots.len())
        };
        Record { parts: types.iter().map(part).collect(), is_ref: is_ref.into() }
    }

    /// An element of a string.
    pub(super) fn byte() -> Record {
        Record { parts: [(Type::U8, 1)].into(), is_ref: [false].into() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.is_ref.len()
    }
}

pub(super) struct Layout {
    /// One value of the type.
    pub whole: Record,
    pub kind: Kind,
}

pub(super) enum Kind {
    /// `unit` or a scalar.
    Plain,
    Str(Header),
    Array(Header, Record),
    /// Its fields, and the header of its object if it is boxed.
    Struct(Record, Option<Header>),
    /// `null` is what the first slot of the null union holds, if there is such a value.
    Union {
        cases: Box<[Case]>,
        null: Option<u64>,
    },
    /// With the header of the shape that all its values extend, unless it is `object`.
    Object(Option<Header>),
    Pointer,
    Buffer(Space, Type),
}

pub(super) struct Case {
    pub fields: Record,
    pub form: CaseForm,
}

pub(super) enum CaseForm {
    /// After a tag, in these slots of the union.
    Flat(Box<[u32]>),
    Object(Header),
    /// Null, or an object that never moves.
    Constant(Ref),
}

impl Layout {
    pub fn of(program: &Program, ty: Type) -> Result<Layout> {
        let compiler = &mut *program.compiler();
        let (repr, whole) = (compiler.lowerer.repr(ty), Record::of(&mut compiler.lowerer, &[ty]));
        let own = match repr.form {
            Form::Reference(Some(shape)) | Form::Struct { boxed: Some(shape), .. } => {
                Some(compiler.header(shape).map_err(not_compiled)?)
            }
            _ => None,
        };
        let kind = match (compiler.lowerer.types()[ty].clone(), &repr.form, own) {
            (TypeKind::Unit | TypeKind::Scalar(_), ..) => Kind::Plain,
            (TypeKind::Buffer(space, element), ..) => Kind::Buffer(space, element),
            (TypeKind::Str, _, Some(header)) => Kind::Str(header),
            (TypeKind::Array(element), _, Some(header)) => {
                Kind::Array(header, Record::of(&mut compiler.lowerer, &[element]))
            }
            (TypeKind::FnPtr(..), ..) => Kind::Pointer,
            (_, Form::Reference(_), _) => Kind::Object(own),
            (_, Form::Struct { fields, .. }, _) => {
                Kind::Struct(Record::of(&mut compiler.lowerer, fields), own)
            }
            (_, Form::FlatUnion { cases }, _) => {
                let null = repr.can_be_null.then_some(cases.len() as u64);
                let cases = cases.iter().map(|case| Case {
                    fields: Record::of(&mut compiler.lowerer, &case.fields),
                    form: CaseForm::Flat(case.slots.clone()),
                });
                Kind::Union { cases: cases.collect(), null }
            }
            (_, Form::BoxedUnion { cases, zero }, _) => {
                let cases = cases.iter().zip(0..).map(|(case, index)| {
                    let form = match case.fields.is_empty() {
                        true if *zero == Some(index) => CaseForm::Constant(0),
                        true => CaseForm::Constant(compiler.singleton(case.shape)?),
                        false => CaseForm::Object(compiler.header(case.shape)?),
                    };
                    Ok(Case { fields: Record::of(&mut compiler.lowerer, &case.fields), form })
                });
                let cases = cases.collect::<Result<_, _>>().map_err(not_compiled)?;
                Kind::Union { cases, null: repr.can_be_null.then_some(0) }
            }
            (_, Form::Plain, _) => {
                return Err(RunError::Mismatch(
                    "an address cannot cross to or from the host".into(),
                ));
            }
        };
        Ok(Layout { whole, kind })
    }
}

/// What a function takes and gives.
#[derive(Debug)]
pub(super) struct Convention {
    pub params: Record,
    pub result: Record,
}

impl Convention {
    pub fn of(lowerer: &mut Lowerer, params: &[Type], result: Type) -> Convention {
        Convention { params: Record::of(lowerer, params), result: Record::of(lowerer, &[result]) }
    }
}

/// The first `count` parameter types of the erased function type `ty`, and what is left of it.
pub(super) fn uncurry(program: &Program, mut ty: Type, count: usize) -> Result<(Vec<Type>, Type)> {
    let mut params = Vec::with_capacity(count);
    for _ in 0..count {
        let Some((param, result)) = as_function(program, ty) else {
            let expected = format!("a function to take argument {}", params.len() + 1);
            return Err(unexpected(program, &expected, ty));
        };
        params.push(param);
        ty = result;
    }
    Ok((params, ty))
}

fn as_function(program: &Program, ty: Type) -> Option<(Type, Type)> {
    let compiler = program.compiler();
    let (id, args) = compiler.lowerer.types().as_named(ty)?;
    (id == program.module().prelude().func(1)).then(|| (args[0], args[1]))
}

/// The one type of the erased module that `ty` describes.
pub(super) fn resolve(program: &Program, ty: &ValueType) -> Result<Type> {
    let module = program.module();
    let kind = match ty {
        ValueType::Unit => TypeKind::Unit,
        ValueType::Str => TypeKind::Str,
        ValueType::Object => TypeKind::Object,
        ValueType::Bytes => TypeKind::Array(Type::U8),
        ValueType::Scalar(scalar) => TypeKind::Scalar(*scalar),
        ValueType::Array(element) => TypeKind::Array(resolve(program, element)?),
        ValueType::Buffer(space, element) => TypeKind::Buffer(*space, resolve(program, element)?),
        ValueType::Func(param, result) => {
            let args = [resolve(program, param)?, resolve(program, result)?];
            TypeKind::Named(module.prelude().func(1), args.into())
        }
        ValueType::Named(name, args) => {
            let declared =
                module.type_named(name).filter(|&id| module[id].generics.len() == args.len());
            let id = declared
                .ok_or_else(|| RunError::Mismatch(format!("the module has no type `{ty}`")))?;
            TypeKind::Named(
                id,
                args.iter().map(|arg| resolve(program, arg)).collect::<Result<_>>()?,
            )
        }
        _ => {
            return Err(RunError::Mismatch(format!(
                "`{ty}` is not one type: give a declared name"
            )));
        }
    };
    Ok(program.compiler().lowerer.types_mut().intern(kind))
}

/// Checks that the host's `stated` type describes the guest's `ty`.
pub(super) fn check(program: &Program, stated: &ValueType, ty: Type) -> Result<()> {
    let matches = stated.matches_among(program.module(), program.compiler().lowerer.types(), ty);
    if matches { Ok(()) } else { Err(misfit(program, ty, &format!("`{stated}`"))) }
}

/// The erased `ty`, with the arrows that the user wrote in place of `ilx.Func`.
fn show(program: &Program, ty: Type) -> String {
    // A type's tree can be exponential, and only the module's printer bounds its text.
    fn with_arrows(program: &Program, ty: Type, levels: u32) -> String {
        let Some((param, result)) = as_function(program, ty).filter(|_| levels > 0) else {
            return program.module().show_type(program.compiler().lowerer.types(), ty, &[]);
        };
        let [left, right] = [param, result].map(|part| with_arrows(program, part, levels - 1));
        match as_function(program, param) {
            Some(_) => format!("({left}) -> {right}"),
            None => format!("{left} -> {right}"),
        }
    }
    with_arrows(program, ty, 5)
}

/// The guest wants a `ty`, and the host has what `found` describes.
#[cold]
pub(super) fn misfit(program: &Program, ty: Type, found: &str) -> RunError {
    RunError::Mismatch(format!("expected `{}`, found {found}", show(program, ty)))
}

/// The host wants what `expected` describes, and the guest has a `ty`.
#[cold]
pub(super) fn unexpected(program: &Program, expected: &str, ty: Type) -> RunError {
    RunError::Mismatch(format!("expected {expected}, found `{}`", show(program, ty)))
}

/// Says where a mismatch was found.
#[cold]
pub(super) fn within(error: RunError, place: impl std::fmt::Display) -> RunError {
    match error {
        RunError::Mismatch(message) => RunError::Mismatch(format!("{place}: {message}")),
        other => other,
    }
}
