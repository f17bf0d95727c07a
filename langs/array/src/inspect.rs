//! What the ILX of a scalar function shows about it.

use ilx::{
    BinaryOp, Body, BodyId, Callee, DeclKind, FuncId, Instr, Location, Module, Place, Scalar,
    Space, Verified,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;

/// The code of each function and closure.
pub fn bodies(module: &Module) -> impl Iterator<Item = (BodyId, &Body)> {
    let functions = module.function_ids();
    let functions =
        functions.filter_map(|id| Some((BodyId::Function(id), module[id].body.as_ref()?)));
    functions.chain(module.type_ids().filter_map(|id| match &module[id].kind {
        DeclKind::Closure(closure) => Some((BodyId::Closure(id), &closure.body)),
        _ => None,
    }))
}

/// Fails at the first instruction for which `refuse`, given its position, has an error.
fn refuse(
    module: &Module,
    refuse: impl Fn(BodyId, &Instr, Option<&Location>) -> Option<Error>,
) -> Result<(), Error> {
    for (id, body) in bodies(module) {
        let mut at = None;
        for (instr, _) in &body.code {
            if let Instr::Loc(location) = instr {
                at = Some(location);
            }
            refuse(id, instr, at).map_or(Ok(()), Err)?;
        }
    }
    Ok(())
}

/// Refuses scalar code that could disturb the kernel around it. Only `report` has an atomic.
pub fn refuse_effects(module: &Module, report: FuncId) -> Result<(), Error> {
    refuse(module, |id, instr, at| {
        let what = match instr {
            Instr::Barrier => "a barrier",
            Instr::WorkItem(..) => "the ids and sizes of work-items",
            Instr::Independent => "`independent`",
            Instr::Atomic(_) if id != BodyId::Function(report) => "atomics",
            Instr::NewBuffer(Space::Local, ..) => "local memory",
            _ => return None,
        };
        Some(Error::NotScalar { what, at: at.cloned() })
    })
}

/// Refuses calls to OpenCL C, for a back end that is not a device.
pub fn refuse_imports(module: &Module) -> Result<(), Error> {
    refuse(module, |_, instr, at| {
        let callee = &module[callee(instr)?];
        let (name, _) = callee.name.rsplit_once('@').filter(|_| callee.body.is_none())?;
        Some(Error::DeviceOnly { name: name.into(), at: at.cloned() })
    })
}

fn callee(instr: &Instr) -> Option<FuncId> {
    match instr {
        Instr::Call(Callee::Function(it)) | Instr::TailCall(Callee::Function(it)) => Some(it.id),
        _ => None,
    }
}

/// How scalar code runs, from the tamest way to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conduct {
    /// It plainly has no loop and cannot trap.
    Straight,
    MayTrap,
    /// It may have a loop, so one element may be much work. It may trap too.
    Loops,
}

/// `report` is the one function with a body that scalar code may call and yet be known not to loop.
pub fn conduct(module: &Verified, function: FuncId, report: FuncId) -> Conduct {
    use Instr::*;
    let (code, stacks) = (&body(module, function).code, module.stacks(BodyId::Function(function)));
    let divisor_is_safe = |index: usize| {
        let top = stacks.before(index).and_then(|stack| stack.iter().next()?.as_scalar());
        let last = code[..index].iter().rfind(|(instr, _)| !matches!(instr, Loc(_)));
        top.is_some_and(Scalar::is_float) || matches!(last, Some((Const(c), _)) if c.bits() != 0)
    };
    let mut placed = FxHashSet::default();
    let conducts = code.iter().enumerate().map(|(index, (instr, _))| match instr {
        Label(label) => {
            placed.insert(label);
            Conduct::Straight
        }
        Branch(label) | BranchIf(_, label) | Checked(_, label) if placed.contains(label) => {
            Conduct::Loops
        }
        Call(_) | TailCall(_) => match callee(instr) {
            Some(id) if id == report || module[id].body.is_none() => Conduct::MayTrap,
            _ => Conduct::Loops,
        },
        Binary(BinaryOp::Div | BinaryOp::Rem) if !divisor_is_safe(index) => Conduct::MayTrap,
        Loc(_) | Const(_) | Unit | Load(_) | Store(_) | Dup | Pop | Branch(_) | BranchIf(..)
        | Return | Unary(_) | Binary(_) | Compare(_) | Convert(_) | Bitcast(_) | Math(_)
        | Checked(..) | NewObject(_) | LoadField(_) => Conduct::Straight,
        _ => Conduct::MayTrap,
    });
    conducts.max().unwrap_or(Conduct::Straight)
}

fn body(module: &Module, function: FuncId) -> &Body {
    module[function].body.as_ref().expect("a scalar function is defined")
}

/// A value in a function of two elements. A path lists the fields that lead to a part.
#[derive(Clone)]
enum Term {
    Part { param: u32, path: Vec<u32> },
    Combined { op: BinaryOp, path: Vec<u32> },
    Tuple(Vec<Term>),
}

/// If a function of two elements just combines each scalar of one with the same scalar of the
/// other, by operators that commute, associate and have a neutral element: those operators.
///
/// Loops may then take the elements in any order.
pub fn operators(module: &Module, function: FuncId) -> Option<Vec<BinaryOp>> {
    use BinaryOp::*;
    let (mut stack, mut locals) = (Vec::new(), FxHashMap::default());
    for (instr, _) in &body(module, function).code {
        let term = match *instr {
            Instr::Loc(_) => continue,
            Instr::Return => break,
            Instr::Store(Place::Local(local)) => {
                locals.insert(local, stack.pop()?);
                continue;
            }
            Instr::Load(Place::Local(local)) => locals.get(&local).cloned()?,
            Instr::Load(Place::Arg(param @ 0..2)) => Term::Part { param, path: Vec::new() },
            Instr::Dup => stack.last().cloned()?,
            Instr::LoadField(field) => match stack.pop()? {
                Term::Part { param, path } => {
                    Term::Part { param, path: extended(&path, field.index) }
                }
                _ => return None,
            },
            Instr::Binary(op @ (Add | Mul | Min | Max | And | Or | Xor)) => {
                match (stack.pop()?, stack.pop()?) {
                    (Term::Part { param: a, path }, Term::Part { param: b, path: other })
                        if a != b && path == other =>
                    {
                        Term::Combined { op, path }
                    }
                    _ => return None,
                }
            }
            Instr::NewObject(ty) => {
                let fields = module[module.types.as_named(ty)?.0].fields.len();
                Term::Tuple(stack.split_off(stack.len() - fields))
            }
            _ => return None,
        };
        stack.push(term);
    }
    leaves(&stack.pop()?, &[])
}

fn leaves(term: &Term, here: &[u32]) -> Option<Vec<BinaryOp>> {
    match term {
        Term::Combined { op, path } if path == here => Some(vec![*op]),
        Term::Tuple(fields) => {
            let fields = (0..).zip(fields).map(|(i, field)| leaves(field, &extended(here, i)));
            Some(fields.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

fn extended(path: &[u32], field: u32) -> Vec<u32> {
    [path, &[field]].concat()
}
