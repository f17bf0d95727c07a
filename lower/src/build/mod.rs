//! Builds the SSA of one function, with every check that ILX asks for and no attempt to be clever.

mod body;
mod buffers;
mod calls;
mod continuations;
mod data;
mod equality;
mod objects;
mod packed;
mod reducible;
mod sequences;
mod weak;

use ilx::{CompareOp, Dispatch, FunctionKind, Literal};

use crate::catalog::Catalog;
use crate::functions::{Functions, Origin};
use crate::ssa::*;
use crate::world::Position;

/// The body of `id`, which must not be one that the optimiser derives from another.
pub fn build(catalog: &mut Catalog, functions: &mut Functions, id: Func) -> Function {
    let entry = &functions.entries[id];
    let origin = entry.origin.clone();
    let mut func = Function::new(entry.name.clone(), entry.signature.results.clone());
    let params = func.add_params(Function::ENTRY, &entry.signature.params);
    let (block, position) = (Function::ENTRY, Position::default());
    let mut builder = Builder { catalog, functions, id, func, block, position };
    match origin {
        Origin::Instance(instance) => {
            let module = builder.catalog.module.clone();
            let function = &module[instance.id];
            match function.kind {
                _ if function.body.is_some() => return body::translate(builder, &instance),
                // It is called on an object of a class that has no instances.
                FunctionKind::Method { dispatch: Dispatch::Abstract, .. } => {}
                FunctionKind::Import => builder.tail_call(Callee::Import(instance.id), params),
                // Only a slice lacks any other body.
                _ if function.is_replaceable => {
                    let cell = builder.catalog.cell(instance.id);
                    builder.call_code(Op::LoadGlobal(cell), params);
                }
                _ => {
                    let lazy = builder.catalog.lazy_id(instance);
                    builder.call_code(Op::Resolve(lazy), params);
                }
            }
        }
        Origin::Stub(lazy) => builder.call_code(Op::Resolve(lazy), params),
        Origin::Load(id) => {
            let globals = builder.catalog.globals(id).into_iter();
            let load =
                |it| builder.op(Op::LoadGlobal(it), &[], builder.catalog.world.globals[it].0);
            let values = globals.map(load).collect();
            builder.exit(Exit::Return(values));
        }
        Origin::Store(id) => {
            for (global, value) in builder.catalog.globals(id).into_iter().zip(params) {
                builder.op(Op::StoreGlobal(global), &[value], Ty::Void);
            }
            builder.exit(Exit::Return(Values::new()));
        }
        Origin::Pointer(func) => builder.tail_call(Callee::Direct(func), params[1..].into()),
        Origin::Adapter(role, method, passed) => builder.adapt(role, method, passed, &params),
        Origin::Apply(ty, count) => builder.apply(ty, count as usize, &params),
        Origin::New(class) => {
            let object = builder.new_object(class, params);
            builder.exit(Exit::Return(object));
        }
        Origin::Equal(ty) => {
            let equal = builder.equal_fields(ty, &params[..1], &params[1..]);
            builder.exit(Exit::Return([equal][..].into()));
        }
        Origin::Specialised(..) | Origin::Applied(..) | Origin::Derived(_) => {
            unreachable!("the optimiser makes these from other functions")
        }
    }
    builder.func
}

/// Appends code to a function. An ILX value is the list of its slots.
struct Builder<'a> {
    catalog: &'a mut Catalog,
    functions: &'a mut Functions,
    id: Func,
    func: Function,
    block: Block,
    position: Position,
}

impl Builder<'_> {
    fn op(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.func.append(self.block, op, args, ty, self.position)
    }

    fn exit(&mut self, exit: Exit) {
        self.func.set_exit(self.block, exit, self.position);
    }

    fn constants(&mut self, constants: &[Const]) -> Values {
        constants.iter().map(|&constant| self.func.constant(constant)).collect()
    }

    fn is(&mut self, value: Value, constant: Const) -> Value {
        let constant = self.func.constant(constant);
        self.op(Op::Compare(CompareOp::Eq), &[value, constant], Ty::BOOL)
    }

    fn is_literal(&mut self, value: Value, literal: impl Into<Literal>) -> Value {
        self.is(value, Const::Scalar(literal.into()))
    }

    fn not(&mut self, value: Value) -> Value {
        self.op(Op::Unary(ilx::UnaryOp::Not), &[value], Ty::BOOL)
    }

    fn trap_if(&mut self, condition: Value, when: bool, trap: Trap) {
        self.op(Op::TrapIf { when, trap }, &[condition], Ty::Void);
    }

    fn check_not_null(&mut self, value: Value) {
        let is_null = self.is(value, Const::Null);
        self.trap_if(is_null, true, Trap::NullReference);
    }

    /// Ends the block with a branch, and gives the new blocks for true and for false.
    fn branch(&mut self, condition: Value) -> [Block; 2] {
        let blocks = [self.func.add_block(), self.func.add_block()];
        self.exit(Exit::Branch(condition, blocks.map(Target::to)));
        blocks
    }

    /// Runs `arm` in each of `blocks`, and goes on in a new block with what they gave.
    fn merge(
        &mut self,
        blocks: &[Block],
        tys: &[Ty],
        mut arm: impl FnMut(&mut Self, usize) -> Values,
    ) -> Values {
        let block = self.func.add_block();
        for (index, &start) in blocks.iter().enumerate() {
            self.block = start;
            let args = arm(self, index);
            self.exit(Exit::Jump(Target { block, args }));
        }
        self.block = block;
        self.func.add_params(block, tys)
    }

    /// `test(value)`, or `if_null` without running it.
    fn test_unless_null(
        &mut self,
        value: Value,
        if_null: bool,
        test: impl Fn(&mut Self) -> Value,
    ) -> Value {
        let is_null = self.is(value, Const::Null);
        let arms = self.branch(is_null);
        self.merge(&arms, &[Ty::BOOL], |this, arm| {
            [if arm == 0 { this.func.literal(if_null) } else { test(this) }][..].into()
        })[0]
    }
}
