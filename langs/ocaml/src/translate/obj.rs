//! `Obj.repr` and `Obj.obj`, as a box and a checked unbox, and what `Parsing` asks of a token.
//!
//! OCaml holds a `char`, a `bool`, `()` and a constructor without arguments as an integer, and
//! programs lean on that: `[]` goes into a box as one type of list and comes out as another. So all
//! of those are boxed as an `int`. A 0 comes out at any other type too, as its zero, since
//! `Obj.magic 0` is how programs fill a place that they will write before they read it. Every other
//! change of type traps.
//!
//! Each operation is a generic function, with a case for each type that differs from the rest.

use ilx::expr::{Arm, Expr};
use ilx::{CompareOp, FuncId, Type, TypeKind};

use super::Translator;
use super::number::INT;
use super::types::{Form, Layout};
use super::variadic::Variadic;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// `(value: T): object`
    Repr,
    /// `(boxed: object): T`
    Obj,
    /// `(value: T): int`: the number of a constructor without arguments, or the complement of the
    /// number of one with them.
    Case,
    /// `(value: T): object`: the first argument of a constructor.
    Payload,
}

#[derive(Default)]
pub struct Tables {
    generics: Vec<(Operation, FuncId)>,
    pub variadic: Option<Variadic>,
}

/// The types that OCaml holds as integers, besides `int` and variants.
const IMMEDIATES: [Type; 3] = [Type::U8, Type::BOOL, Type::UNIT];

impl Translator<'_> {
    /// The code of a primitive of `Obj`, if `name` is one.
    pub(super) fn obj_operation(
        &mut self,
        name: &str,
        operands: &[Expr],
        params: &[Type],
        result: Type,
    ) -> Option<Expr> {
        let b = self.b;
        Some(match (name, operands) {
            ("repr" | "magic", _) if self.identity.compared.boxes && result == Type::OBJECT => {
                self.refuse(self.place.unsupported("Obj.t in a program that applies == to it"))
            }
            ("repr", &[value]) => self.box_value(params[0], value),
            ("obj", &[boxed]) => self.unbox_value(result, boxed),
            ("curry", _) => self.curry(operands, result),
            ("uncurry", _) => self.uncurry(operands, params[0]),
            ("magic", &[value]) => self.magic(value, params[0], result),
            ("recast", &[value]) if params[0] == result => value,
            ("recast", &[value]) => b.unbox(result, b.box_(value)),
            ("case", &[value]) => self.call_obj(Operation::Case, params[0], value),
            ("payload", &[value]) => self.call_obj(Operation::Payload, params[0], value),
            ("holds", &[boxed, witness]) => b.seq(&[witness, b.is_instance(params[1], boxed)]),
            _ => return None,
        })
    }

    fn magic(&mut self, value: Expr, from: Type, to: Type) -> Expr {
        if from == to {
            return value;
        }
        if !self.may_be_immediate(from)
            && !self.may_be_equal(from, to, 8)
            && ![from, to].iter().any(|&ty| ty == Type::OBJECT || self.can_disguise(ty))
        {
            return self.refuse(self.place.unsupported("Obj.magic between these two types"));
        }
        let boxed = self.box_value(from, value);
        self.unbox_value(to, boxed)
    }

    pub(super) fn box_value(&mut self, ty: Type, value: Expr) -> Expr {
        self.call_obj(Operation::Repr, ty, value)
    }

    pub(super) fn unbox_value(&mut self, ty: Type, boxed: Expr) -> Expr {
        self.call_obj(Operation::Obj, ty, boxed)
    }

    fn may_be_immediate(&self, ty: Type) -> bool {
        match self.layout(ty) {
            Some((_, cases)) => cases.iter().any(Vec::is_empty),
            None => {
                ty == INT || IMMEDIATES.contains(&ty) || matches!(self.b.kind(ty), TypeKind::Var(_))
            }
        }
    }

    fn call_obj(&mut self, operation: Operation, ty: Type, operand: Expr) -> Expr {
        let known = self.obj.generics.iter().find(|own| own.0 == operation).map(|own| own.1);
        let generic = known.unwrap_or_else(|| self.obj_generic(operation));
        self.b.call(generic, &[ty], &[operand])
    }

    fn declare_obj(
        &self,
        operation: Operation,
        suffix: &str,
        generics: &[Type],
        ty: Type,
    ) -> (FuncId, Expr) {
        let (name, param, result) = match operation {
            Operation::Repr => ("repr", ty, Type::OBJECT),
            Operation::Obj => ("obj", Type::OBJECT, ty),
            Operation::Case => ("case", ty, INT),
            Operation::Payload => ("payload", ty, Type::OBJECT),
        };
        let operand = self.b.var("operand", param);
        (self.b.declare(format!("{name}.{suffix}"), generics, &[operand], result), operand.get())
    }

    fn obj_generic(&mut self, operation: Operation) -> FuncId {
        let b = self.b;
        let generics = self.generics(1);
        let (generic, operand) = self.declare_obj(operation, "any", &generics, generics[0]);
        self.obj.generics.push((operation, generic));
        let default = match operation {
            Operation::Repr => b.box_(operand),
            Operation::Obj => self.unbox_block(generics[0], operand),
            Operation::Case | Operation::Payload => b.trap(),
        };
        b.define(generic, default);
        if matches!(operation, Operation::Repr | Operation::Obj) {
            for ty in IMMEDIATES {
                let (id, operand) = self.declare_obj(operation, "immediate", &[], ty);
                let body = match operation {
                    Operation::Repr => b.box_(self.cast(operand, ty, INT)),
                    _ => self.cast(b.unbox(INT, operand), INT, ty),
                };
                b.define(id, body);
                b.add_case(generic, ty, id);
            }
        }
        generic
    }

    /// The value in `boxed`, or the zero of `ty` if that is the integer 0.
    fn unbox_block(&self, ty: Type, boxed: Expr) -> Expr {
        let b = self.b;
        let is_zero = b.compare(CompareOp::Eq, b.unbox(INT, boxed), self.int(0));
        let other =
            b.if_(b.and(b.is_instance(INT, boxed), is_zero), b.zero(ty), b.unbox(ty, boxed));
        b.if_(b.is_instance(ty, boxed), b.unbox(ty, boxed), other)
    }

    /// Adds the cases for declared types, once all of those are known.
    pub(super) fn define_obj_cases(&mut self) {
        let b = self.b;
        // A case of `Payload` may add `Repr` to the list.
        let mut done = 0;
        while let Some(&(operation, generic)) = self.obj.generics.get(done) {
            done += 1;
            for (id, layout) in self.types.layouts.clone() {
                let is_immediate = layout.cases.iter().any(Vec::is_empty);
                let is_for_tokens = matches!(operation, Operation::Case | Operation::Payload);
                let ty = b.named(id, &layout.generics);
                let can_disguise = self.can_disguise(ty);
                if layout.form != Form::Package && (is_immediate || is_for_tokens || can_disguise) {
                    let (case, operand) =
                        self.declare_obj(operation, &layout.name, &layout.generics, ty);
                    let body = match operation {
                        Operation::Obj if can_disguise => self.put_on_disguise(ty, operand),
                        Operation::Repr if can_disguise => self.take_off_disguise(operand),
                        _ => self.obj_case(operation, &layout, ty, operand),
                    };
                    b.define(case, body);
                    b.add_case(generic, ty, case);
                }
            }
        }
    }

    fn obj_case(&mut self, operation: Operation, layout: &Layout, ty: Type, operand: Expr) -> Expr {
        let b = self.b;
        let (constants, blocks): (Vec<u32>, Vec<u32>) =
            (0..layout.cases.len() as u32).partition(|&case| layout.is_constant[case as usize]);
        // A constant that hides a type has a field, and stays as it is.
        let is_bare = |case: u32| layout.cases[case as usize].is_empty();
        let mut arms = Vec::new();
        if operation == Operation::Obj {
            let build = |case| {
                if layout.form == Form::Union {
                    b.variant(ty, case, &[])
                } else {
                    b.construct(ty, &[])
                }
            };
            let arms = Vec::from_iter(
                (0..)
                    .zip(constants)
                    .filter(|&(_, case)| is_bare(case))
                    .map(|(n, case)| (n, build(case))),
            );
            let unboxed = b.unbox(ty, operand);
            let constant = b.switch(self.plain(b.unbox(INT, operand)), &arms, unboxed);
            return b.if_(b.is_instance(INT, operand), constant, b.unbox(ty, operand));
        }
        for (n, case) in (0..).zip(constants) {
            let body = match operation {
                Operation::Case => self.int(n),
                _ if is_bare(case) => b.box_(self.int(n)),
                _ => b.box_(operand),
            };
            arms.push((case, body));
        }
        for (n, case) in (0..).zip(blocks) {
            let body = match operation {
                Operation::Case => self.int(!n),
                Operation::Payload => {
                    let first = layout.field(b, operand, case, 0);
                    self.box_value(layout.cases[case as usize][0], first)
                }
                _ => b.box_(operand),
            };
            arms.push((case, body));
        }
        if layout.form != Form::Union {
            return arms[0].1;
        }
        b.case(
            operand,
            &Vec::from_iter(arms.into_iter().map(|(case, body)| Arm::new(case, &[], body))),
            None,
        )
    }
}
