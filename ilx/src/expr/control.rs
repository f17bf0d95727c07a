//! Branches, loops, jumps and exceptions.

use super::tree::{Branch, Checked, Node, TargetData, Tree, mistake, require};
use super::types::count;
use super::{Builder, Expr, Member, Target, Var};
use crate::{Instr, Label, Literal, Name, Type};

/// What [`Builder::case`] does with one case of a union.
#[derive(Clone, Debug)]
pub struct Arm {
    case: Member,
    fields: Box<[Var]>,
    body: Expr,
}

impl Arm {
    /// Evaluates `body` for the case of this name or number. `fields` is a variable for each of its
    /// fields, or empty to bind none.
    pub fn new(case: impl Into<Member>, fields: &[Var], body: Expr) -> Arm {
        Arm { case: case.into(), fields: fields.into(), body }
    }
}

/// Control. Branches have one type, or are classes with a base in common.
impl Builder {
    /// `if condition then yes else no`
    pub fn if_(&self, condition: Expr, yes: Expr, no: Expr) -> Expr {
        self.make(&[], |tree| {
            tree.expect(condition, Type::BOOL, "the condition")?;
            Ok((Node::If(condition, yes, no), tree.join([yes, no])?))
        })
    }

    /// `a && b`, which evaluates `b` only if `a` is true.
    pub fn and(&self, a: Expr, b: Expr) -> Expr {
        self.if_(a, self.typed(Type::BOOL, b), self.lit(false))
    }

    /// `a || b`, which evaluates `b` only if `a` is false.
    pub fn or(&self, a: Expr, b: Expr) -> Expr {
        self.if_(a, self.lit(true), self.typed(Type::BOOL, b))
    }

    /// Evaluates the arm whose key equals the integer `value`, or else `default`. Keys may be
    /// sparse and in any order; those of a `u64` are its bits.
    pub fn switch(&self, value: Expr, arms: &[(i64, Expr)], default: Expr) -> Expr {
        self.make(&[value], |tree| {
            let scalar = tree.scalar(value, "an integer", |scalar| scalar.is_integer())?;
            let ty = tree.join(arms.iter().map(|arm| arm.1).chain([default]))?;
            let mut arms = arms.to_vec();
            arms.sort_by_key(|arm| arm.0);
            for (i, &(key, _)) in arms.iter().enumerate() {
                let fits = Literal::from_bits(scalar, key as u64).bits() == key as u64;
                require!(fits, "the key {key} does not fit in `{}`", scalar.name());
                require!(i == 0 || arms[i - 1].0 != key, ControlFlow, "the key {key} has two arms");
            }
            Ok((Node::Switch(value, arms.into(), default), ty))
        })
    }

    /// Evaluates the arm for the case of the union `value`, or else `default`, which is needed
    /// unless every case has an arm.
    pub fn case(&self, value: Expr, arms: &[Arm], default: Option<Expr>) -> Expr {
        self.make(&[value], |tree| {
            let union = tree.type_of(value)?;
            let arms =
                arms.iter().map(|arm| tree.check_arm(union, arm)).collect::<Checked<Vec<_>>>()?;
            let mut cases: Vec<_> = arms.iter().map(|arm| arm.case).collect();
            cases.sort_unstable();
            let all = tree.cases(union)?;
            if let Some(pair) = cases.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(mistake!(ControlFlow, "`{}` has two arms", all[pair[0] as usize].name));
            }
            // The first gap in the sorted cases, or the one after them.
            let missing = (0..).zip(&cases).take_while(|(i, case)| i == *case).count();
            if let (Some(case), None) = (all.get(missing), default) {
                return Err(mistake!(ControlFlow, "`{}` needs an arm or a default", case.name));
            }
            let ty = tree.join(arms.iter().map(|arm| arm.body).chain(default))?;
            Ok((Node::Case(value, arms.into(), default), ty))
        })
    }

    /// A new target, whose `params` receive the values that a jump to it carries.
    pub fn target(&self, name: impl Into<Name>, params: &[Var]) -> Target {
        let targets = &mut self.tree.borrow_mut().targets;
        targets.push(TargetData { name: name.into(), params: params.into() });
        Target(targets.len() as u32 - 1)
    }

    /// Abandons everything up to the block or loop that placed `target`, which must be in the same
    /// function. It may leave a `try`, and any operands that were waiting.
    pub fn jump(&self, target: Target, args: &[Expr]) -> Expr {
        self.make(&[], |tree| {
            tree.check_jump(target, args)?;
            Ok((Node::Jump(target, args.into()), None))
        })
    }

    /// Evaluates `body`, unless that jumps to `target`: then `handler`, which sees the target's
    /// parameters, gives the value. This is an early exit, or an arm that many patterns share.
    pub fn block(&self, target: Target, handler: Expr, body: Expr) -> Expr {
        self.make(&[], |tree| {
            Ok((Node::Block { target, handler, body }, tree.join([body, handler])?))
        })
    }

    /// Evaluates `body` with the target's parameters bound to `initial`, and starts it again with
    /// new ones each time it jumps to `target`.
    pub fn loop_(&self, target: Target, initial: &[Expr], body: Expr) -> Expr {
        self.make(&[], |tree| {
            tree.check_jump(target, initial)?;
            Ok((Node::Loop(target, initial.into(), body), tree[body].ty))
        })
    }

    /// `while condition do body`, which gives `unit`.
    pub fn while_(&self, condition: Expr, body: Expr) -> Expr {
        let top = self.target("while", &[]);
        let again = self.seq(&[body, self.jump(top, &[])]);
        self.loop_(top, &[], self.if_(condition, again, self.unit()))
    }

    /// Evaluates `body`, unless that throws: then `handler` gives the value, with `thrown`, a
    /// variable of type `object`, bound to what was thrown.
    pub fn try_(&self, body: Expr, thrown: Var, handler: Expr) -> Expr {
        self.make(&[], |tree| {
            tree.expect_declared(thrown, Type::OBJECT)?;
            Ok((Node::Try { body, thrown, handler }, tree.join([body, handler])?))
        })
    }

    /// Evaluates the two objects and then `body`. If the stack or the heap runs out meanwhile, the
    /// rest of `body` is abandoned, its own handlers included, and that object is thrown from here.
    ///
    /// `body` becomes a function of its own, so it cannot jump to a target outside it.
    pub fn guard(&self, body: Expr, on_stack_overflow: Expr, on_out_of_memory: Expr) -> Expr {
        let function = self.var("guarded", Type::UNIT);
        let exceptions = [on_stack_overflow, on_out_of_memory];
        self.make(&[], |tree| {
            tree.expect(on_stack_overflow, Type::OBJECT, "what a stack overflow throws")?;
            tree.expect(on_out_of_memory, Type::OBJECT, "what running out of memory throws")?;
            Ok((Node::Guard { function, body, exceptions }, tree[body].ty))
        })
    }

    /// Throws an object. Other values must be [boxed](Builder::box_).
    pub fn throw(&self, object: Expr) -> Expr {
        self.make(&[], |tree| {
            tree.expect(object, Type::OBJECT, "what is thrown")?;
            Ok((Node::Op(Instr::Throw, [object][..].into()), None))
        })
    }

    /// Throws again what a [handler](Builder::try_) has bound to `thrown`, with the backtrace that it
    /// came with. Outside that handler's own function, it is a plain [throw](Builder::throw).
    pub fn rethrow(&self, thrown: Var) -> Expr {
        self.make(&[], |tree| {
            tree.expect_declared(thrown, Type::OBJECT)?;
            Ok((Node::Op(Instr::Rethrow(Label::new(0)), [thrown.get()][..].into()), None))
        })
    }

    /// Ends the call from the host with the trap `unreachable`.
    pub fn trap(&self) -> Expr {
        self.make(&[], |_| Ok((Node::Op(Instr::Trap, Default::default()), None)))
    }
}

impl Tree {
    fn check_jump(&mut self, target: Target, args: &[Expr]) -> Checked<()> {
        let types: Vec<_> = self[target].params.iter().map(|&param| self[param].ty).collect();
        self.expect_all(args, &types, "argument", &self[target].name.clone())
    }

    fn check_arm(&mut self, union: Type, arm: &Arm) -> Checked<Branch> {
        let case = self.case_number(union, arm.case.clone())?;
        let (name, types) = self.case_fields(union, case)?;
        if !arm.fields.is_empty() {
            count("variables", &name, types.len(), arm.fields.len())?;
        }
        arm.fields.iter().zip(types).try_for_each(|(&var, ty)| self.expect_declared(var, ty))?;
        Ok(Branch { case, fields: arm.fields.clone(), body: arm.body })
    }
}
