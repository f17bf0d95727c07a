//! Constants, arithmetic, structs, unions and casts: one instruction each.

use super::tree::{Checked, Node, Tree, mistake, require};
use super::{Builder, Expr, Member};
use crate::{
    BinaryOp, Case, CaseRef, CheckedOp, CompareOp, DeclKind, Field, FieldRef, Instr, Label,
    Literal, MathOp, Name, Scalar, Type, UnaryOp,
};

/// Scalars. Each operation means what the instruction of its name does.
impl Builder {
    /// The instruction that `check` gives, applied to `operands`, and its result type.
    pub(super) fn op(
        &self,
        operands: &[Expr],
        check: impl FnOnce(&mut Tree) -> Checked<(Instr, Type)>,
    ) -> Expr {
        self.make(operands, |tree| {
            let (instr, ty) = check(tree)?;
            Ok((Node::Op(instr, operands.into()), Some(ty)))
        })
    }

    /// A constant of a scalar type, as in `lit(1i64)` or `lit(true)`.
    pub fn lit(&self, value: impl Into<Literal>) -> Expr {
        let literal = value.into();
        self.op(&[], |_| Ok((Instr::Const(literal), Type::scalar(literal.scalar()))))
    }

    /// `value`, of which the optimiser assumes nothing, and which it computes even if nothing uses it.
    pub fn opaque(&self, value: Expr) -> Expr {
        self.op(&[value], |tree| Ok((Instr::Opaque, tree.type_of(value)?)))
    }

    /// The value of type `unit`.
    pub fn unit(&self) -> Expr {
        self.op(&[], |_| Ok((Instr::Unit, Type::UNIT)))
    }

    /// A constant of type `str`.
    pub fn string(&self, bytes: impl AsRef<[u8]>) -> Expr {
        let instr = Instr::Str(bytes.as_ref().into());
        self.op(&[], |_| Ok((instr, Type::STR)))
    }

    /// The zero of any type, which for an object type is null.
    pub fn zero(&self, ty: Type) -> Expr {
        self.op(&[], |_| Ok((Instr::Zero(ty), ty)))
    }

    /// An operation on one scalar.
    pub fn unary(&self, op: UnaryOp, a: Expr) -> Expr {
        let class = match op {
            UnaryOp::Neg | UnaryOp::Abs => NUMBER,
            UnaryOp::Not => BITS,
            UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt => INTEGER,
            _ => FLOAT,
        };
        self.op(&[a], |tree| Ok((Instr::Unary(op), tree.alike(&[a], op.name(), class)?)))
    }

    /// An operation on two scalars of one type.
    pub fn binary(&self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        let class = match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => BITS,
            BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr => INTEGER,
            BinaryOp::MulHigh | BinaryOp::Rotl | BinaryOp::Rotr => INTEGER,
            _ => NUMBER,
        };
        self.op(&[a, b], |tree| Ok((Instr::Binary(op), tree.alike(&[a, b], op.name(), class)?)))
    }

    /// The sum, difference or product of two integers of one type. If that does not fit the type,
    /// `on_overflow` is evaluated and gives the value. It may well [jump](Builder::jump) or throw.
    pub fn checked(&self, op: CheckedOp, a: Expr, b: Expr, on_overflow: Expr) -> Expr {
        self.make(&[a, b], |tree| {
            let ty = tree.alike(&[a, b], op.name(), INTEGER)?;
            tree.expect(on_overflow, ty, "the value on overflow")?;
            let instr = Instr::Checked(op, Label::new(0));
            Ok((Node::Partial(instr, [a, b][..].into(), on_overflow), Some(ty)))
        })
    }

    /// Orders two scalars of one type, or tests two objects or values of any one type for equality.
    pub fn compare(&self, op: CompareOp, a: Expr, b: Expr) -> Expr {
        self.op(&[a, b], |tree| {
            let ty = tree.type_of(a)?;
            if !matches!(op, CompareOp::Eq | CompareOp::Ne) {
                tree.alike(&[a, b], op.name(), SCALAR)?;
            }
            let ty = if tree.is_object(ty) { Type::OBJECT } else { ty };
            tree.expect(b, ty, format_args!("operand 2 of {}", op.name()))?;
            Ok((Instr::Compare(op), Type::BOOL))
        })
    }

    /// Converts a number or a `bool` to a numeric type.
    pub fn convert(&self, to: Scalar, a: Expr) -> Expr {
        self.op(&[a], |tree| {
            require!(to != Scalar::Bool, "nothing converts to `bool`: compare with zero");
            tree.alike(&[a], "conv", SCALAR)?;
            Ok((Instr::Convert(to), Type::scalar(to)))
        })
    }

    /// The bits of a number, as another numeric type of the same width.
    pub fn bitcast(&self, to: Scalar, a: Expr) -> Expr {
        self.op(&[a], |tree| {
            require!(to != Scalar::Bool, "nothing is bitcast to `bool`: compare with zero");
            let fits = |from: Scalar| from != Scalar::Bool && from.size() == to.size();
            tree.scalar(a, format_args!("a number as wide as `{}`", to.name()), fits)?;
            Ok((Instr::Bitcast(to), Type::scalar(to)))
        })
    }

    /// A function of the mathematics library, on floats of one type.
    pub fn math(&self, op: MathOp, args: &[Expr]) -> Expr {
        self.op(args, |tree| {
            super::types::count("operands", op.name(), op.arity(), args.len())?;
            Ok((Instr::Math(op), tree.alike(args, op.name(), FLOAT)?))
        })
    }
}

/// Structs, classes and unions. A field or a case is given by [name or number](Member).
impl Builder {
    /// Makes a struct or an object of a class from all its fields.
    pub fn construct(&self, ty: Type, fields: &[Expr]) -> Expr {
        self.op(fields, |tree| {
            let is_concrete = |kind: &_| {
                matches!(kind, DeclKind::Struct | DeclKind::Class { is_abstract: false, .. })
            };
            let id =
                tree.declaration(ty, "a struct or a class that is not abstract", is_concrete)?;
            let types: Vec<_> = tree.fields(ty).iter().map(|field| field.ty).collect();
            tree.expect_all(fields, &types, "field", &tree.module[id].name.clone())?;
            Ok((Instr::NewObject(ty), ty))
        })
    }

    /// Makes a struct of [`Builder::tuple_type`].
    pub fn tuple(&self, fields: &[Expr]) -> Expr {
        self.op(fields, |tree| {
            let types = fields.iter().map(|&field| tree.type_of(field));
            let ty = tree.tuple_type(&types.collect::<Checked<Vec<_>>>()?);
            Ok((Instr::NewObject(ty), ty))
        })
    }

    /// Reads a field of a struct or class.
    pub fn field(&self, value: Expr, field: impl Into<Member>) -> Expr {
        self.op(&[value], |tree| {
            let owner = tree.type_of(value)?;
            let index = tree.field_number(owner, field.into())?;
            Ok((Instr::LoadField(FieldRef { owner, index }), tree.field(owner, index)?.ty))
        })
    }

    /// Writes a mutable field of a class, and gives `unit`.
    pub fn set_field(&self, object: Expr, field: impl Into<Member>, value: Expr) -> Expr {
        self.op(&[object, value], |tree| {
            let owner = tree.type_of(object)?;
            let index = tree.field_number(owner, field.into())?;
            let field = tree.field(owner, index)?;
            require!(field.mutable, Immutable, "the field `{}` is not mutable", field.name);
            tree.expect(value, field.ty, format_args!("the field `{}`", field.name))?;
            Ok((Instr::StoreField(FieldRef { owner, index }), Type::UNIT))
        })
    }

    /// Makes one case of a union from its fields.
    pub fn variant(&self, union: Type, case: impl Into<Member>, fields: &[Expr]) -> Expr {
        self.op(fields, |tree| {
            let case = tree.case_number(union, case.into())?;
            let (name, types) = tree.case_fields(union, case)?;
            tree.expect_all(fields, &types, "field", &name)?;
            Ok((Instr::NewData(CaseRef { union, index: case }), union))
        })
    }

    /// Whether a union's value is this case.
    pub fn is_case(&self, value: Expr, case: impl Into<Member>) -> Expr {
        self.op(&[value], |tree| {
            let union = tree.type_of(value)?;
            let case = tree.case_number(union, case.into())?;
            tree.case_fields(union, case)?;
            Ok((Instr::IsData(CaseRef { union, index: case }), Type::BOOL))
        })
    }

    /// Reads a field of one case of a union. Another case traps.
    pub fn case_field(
        &self,
        value: Expr,
        case: impl Into<Member>,
        field: impl Into<Member>,
    ) -> Expr {
        self.op(&[value], |tree| {
            let union = tree.type_of(value)?;
            let case = tree.case_number(union, case.into())?;
            let (name, types) = tree.case_fields(union, case)?;
            let index = tree.case_field_number(union, case, field.into())?;
            require!((index as usize) < types.len(), UnknownName, "`{name}` has no field {index}");
            Ok((Instr::LoadData(CaseRef { union, index: case }, index), types[index as usize]))
        })
    }

    /// Writes a mutable field of one case of a union with [identity](Builder::give_identity), and
    /// gives `unit`. Another case traps.
    pub fn set_case_field(
        &self,
        data: Expr,
        case: impl Into<Member>,
        field: impl Into<Member>,
        value: Expr,
    ) -> Expr {
        self.op(&[data, value], |tree| {
            let union = tree.type_of(data)?;
            let case = tree.case_number(union, case.into())?;
            let (name, types) = tree.case_fields(union, case)?;
            let index = tree.case_field_number(union, case, field.into())?;
            require!((index as usize) < types.len(), UnknownName, "`{name}` has no field {index}");
            let field = tree.cases(union)?[case as usize].fields[index as usize].clone();
            require!(field.mutable, Immutable, "the field `{}` is not mutable", field.name);
            tree.expect(value, types[index as usize], format_args!("the field `{}`", field.name))?;
            Ok((Instr::StoreData(CaseRef { union, index: case }, index), Type::UNIT))
        })
    }
}

/// Boxes and casts.
impl Builder {
    /// Any value as an `object`. One that is an object already stays the same.
    pub fn box_(&self, value: Expr) -> Expr {
        self.op(&[value], |tree| Ok((Instr::Box(tree.type_of(value)?), Type::OBJECT)))
    }

    /// Takes a value of type `ty` out of its box, or casts an object down to it. A mismatch traps.
    pub fn unbox(&self, ty: Type, object: Expr) -> Expr {
        self.on_object(object, Instr::Unbox(ty), ty)
    }

    /// Whether an object is not null, and [`Builder::unbox`] would succeed on it.
    pub fn is_instance(&self, ty: Type, object: Expr) -> Expr {
        self.on_object(object, Instr::IsInstance(ty), Type::BOOL)
    }

    /// Whether an object is null.
    pub fn is_null(&self, object: Expr) -> Expr {
        self.on_object(object, Instr::IsNull, Type::BOOL)
    }

    fn on_object(&self, object: Expr, instr: Instr, result: Type) -> Expr {
        self.op(&[object], |tree| {
            tree.expect(object, Type::OBJECT, "the operand")?;
            Ok((instr, result))
        })
    }
}

/// The scalars that an operation takes, and how a message describes them.
type Class = (&'static str, fn(Scalar) -> bool);

const SCALAR: Class = ("a number or `bool`", |_| true);
const NUMBER: Class = ("a number", |scalar| scalar != Scalar::Bool);
const BITS: Class = ("an integer or `bool`", |scalar| !scalar.is_float());
const INTEGER: Class = ("an integer", Scalar::is_integer);
const FLOAT: Class = ("a float", Scalar::is_float);

impl Tree {
    pub fn scalar(
        &self,
        expr: Expr,
        expected: impl std::fmt::Display,
        accepts: impl Fn(Scalar) -> bool,
    ) -> Checked<Scalar> {
        let ty = self.type_of(expr)?;
        let scalar = ty.as_scalar().filter(|&scalar| accepts(scalar));
        scalar.ok_or_else(|| self.unexpected(&expected.to_string(), ty))
    }

    /// The one type of the operands of `op`.
    fn alike(&mut self, operands: &[Expr], op: &str, (expected, accepts): Class) -> Checked<Type> {
        let scalar = self.scalar(operands[0], format_args!("{expected} for {op}"), accepts)?;
        let ty = Type::scalar(scalar);
        self.expect_all(operands, &[ty; 2][..operands.len()], "operand", op)?;
        Ok(ty)
    }

    /// The fields of a struct or class, its bases' first, at its type arguments.
    pub fn fields(&mut self, ty: Type) -> Vec<Field> {
        let mut fields = Vec::new();
        for owner in self.ancestry(ty).into_iter().rev() {
            let Some((id, _)) = self.module.types.as_named(owner) else { continue };
            for field in self.module[id].fields.clone() {
                fields.push(Field { ty: self.inside(owner, field.ty), ..field });
            }
        }
        fields
    }

    pub fn field(&mut self, ty: Type, index: u32) -> Checked<Field> {
        self.declaration(ty, "a struct or class", |kind| !matches!(kind, DeclKind::Union(_)))?;
        let mut rest = index as usize;
        for owner in self.ancestry(ty).into_iter().rev() {
            let Some((id, _)) = self.module.types.as_named(owner) else { continue };
            match self.module[id].fields.get(rest).cloned() {
                Some(field) => return Ok(Field { ty: self.inside(owner, field.ty), ..field }),
                None => rest -= self.module[id].fields.len(),
            }
        }
        Err(mistake!(UnknownName, "`{}` has no field {index}", self.show(ty)))
    }

    pub fn cases(&self, union: Type) -> Checked<&[Case]> {
        let id = self.declaration(union, "a union", |_| true)?;
        match &self.module[id].kind {
            DeclKind::Union(cases) => Ok(cases),
            _ => Err(self.unexpected("a union", union)),
        }
    }

    /// The name of a case, and the types of its fields.
    pub fn case_fields(&mut self, union: Type, index: u32) -> Checked<(Name, Vec<Type>)> {
        let missing = || mistake!(UnknownName, "`{}` has no case {index}", self.show(union));
        let case = self.cases(union)?.get(index as usize).ok_or_else(missing)?;
        let name = case.name.clone();
        let declared: Vec<_> = case.fields.iter().map(|field| field.ty).collect();
        Ok((name, declared.into_iter().map(|ty| self.inside(union, ty)).collect()))
    }
}
