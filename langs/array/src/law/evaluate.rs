//! Runs a scalar function on [`Bounds`].

use ilx::{Callee, FuncId, Instr, Label, Module, Place};

use super::bounds::Bounds;

/// The most instructions in one trial.
const STEPS: u32 = 20_000;

/// What `function` gives. None if it traps, runs long, branches on what is not sure, or does more
/// than compute with plain data.
pub fn evaluate(module: &Module, function: FuncId, args: Vec<Bounds>) -> Option<Bounds> {
    call(module, function, args, &mut { STEPS })
}

fn call(module: &Module, function: FuncId, args: Vec<Bounds>, steps: &mut u32) -> Option<Bounds> {
    let body = module[function].body.as_ref()?;
    let place_of = |label: Label| body.code.iter().position(|it| it.0 == Instr::Label(label));
    let mut locals = vec![Bounds::Unknown; body.locals.len()];
    let mut stack: Vec<Bounds> = Vec::new();
    let mut next = 0;
    loop {
        *steps = steps.checked_sub(1)?;
        let instr = &body.code[next].0;
        next += 1;
        let result = match *instr {
            Instr::Label(_) | Instr::Loc(_) => continue,
            Instr::Return => return stack.pop(),
            Instr::Pop => {
                stack.pop();
                continue;
            }
            Instr::Store(Place::Local(local)) => {
                locals[local as usize] = stack.pop()?;
                continue;
            }
            Instr::Branch(label) => {
                next = place_of(label)?;
                continue;
            }
            Instr::BranchIf(when, label) => {
                if (stack.pop()?.integer()? != 0) == when {
                    next = place_of(label)?;
                }
                continue;
            }
            Instr::DataCase(_, ref cases) => {
                let Bounds::Record(case, _) = stack.pop()? else { return None };
                if let Some(&(_, label)) = cases.iter().find(|it| Some(it.0) == case) {
                    next = place_of(label)?;
                }
                continue;
            }
            Instr::Call(Callee::Function(ref callee))
            | Instr::TailCall(Callee::Function(ref callee)) => {
                let args = stack.split_off(stack.len() - module[callee.id].params.len());
                // Each frame costs enough steps that the host's stack is safe.
                *steps = steps.checked_sub(100)?;
                let result = call(module, callee.id, args, steps)?;
                if matches!(instr, Instr::TailCall(_)) {
                    return Some(result);
                }
                result
            }
            Instr::Const(literal) => Bounds::of(literal),
            Instr::Unit => Bounds::Record(None, Vec::new()),
            Instr::Load(Place::Local(local)) => locals[local as usize].clone(),
            Instr::Load(Place::Arg(arg)) => args[arg as usize].clone(),
            Instr::Dup => stack.last()?.clone(),
            Instr::Unary(op) => stack.pop()?.unary(op),
            Instr::Convert(to) => stack.pop()?.convert(to),
            Instr::Bitcast(to) => stack.pop()?.bitcast(to),
            Instr::Math(op) => stack.split_off(stack.len() - op.arity())[0].math(op),
            Instr::Binary(op) => {
                let right = stack.pop()?;
                stack.pop()?.binary(op, &right)?
            }
            Instr::Compare(op) => {
                let right = stack.pop()?;
                stack.pop()?.compare(op, &right)
            }
            Instr::NewObject(ty) => {
                let count = module[module.types.as_named(ty)?.0].fields.len();
                Bounds::Record(None, stack.split_off(stack.len() - count))
            }
            Instr::NewData(case) => {
                let ilx::DeclKind::Union(cases) =
                    &module[module.types.as_named(case.union)?.0].kind
                else {
                    return None;
                };
                let count = cases[case.index as usize].fields.len();
                Bounds::Record(Some(case.index), stack.split_off(stack.len() - count))
            }
            Instr::IsData(wanted) => {
                let Bounds::Record(case, _) = stack.pop()? else { return None };
                Bounds::of((case == Some(wanted.index)).into())
            }
            Instr::LoadField(ilx::FieldRef { index, .. }) | Instr::LoadData(_, index) => {
                let Bounds::Record(_, fields) = stack.pop()? else { return None };
                fields.into_iter().nth(index as usize)?
            }
            _ => return None,
        };
        stack.push(result);
    }
}
