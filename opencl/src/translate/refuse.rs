//! Finds what the optimiser has left that a device cannot do.

use ilx::{FuncId, Space, TypeKind};
use ilx_lower::Lowerer;
use ilx_lower::ssa::{Call, Callee, Const, Exit, Func, Function, Op, Then, Ty, Unit, Value};
use ilx_lower::world::{Contents, Position, Shape, ShapeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::built_ins::Signature;
use super::c::is_identifier;
use super::{Options, finding};
use crate::Error;

const NO_EXCEPTIONS: &str = "a device has no exceptions";
const NO_CONTINUATIONS: &str = "a device has no continuations";

/// The C function that an import stands for.
pub fn c_function(import: &str) -> &str {
    import.split_once('@').map_or(import, |(name, _)| name)
}

/// Fails unless `func`, the root of `unit`, uses only scalars, buffers and calls to C.
pub fn what_a_device_lacks(
    lowerer: &Lowerer,
    kernel: FuncId,
    unit: &Unit,
    func: &Function,
    options: &Options,
) -> Result<(), Error> {
    let judge = Judge { lowerer, unit, func, options };
    // A call or a throw is the reason that its operands are still on the heap, so those come first.
    let exits = func.blocks.values().map(|block| (judge.exit(&block.exit), block.position));
    let insts = func.insts().map(|(_, inst)| (judge.inst(inst.op, &inst.args), inst.position));
    let passed =
        func.blocks.values().map(|block| (judge.constants(block.exit.uses()), block.position));
    let problem = |(reason, at): (Option<String>, Position)| Some((reason?, at));
    match exits.chain(insts).chain(passed).find_map(problem) {
        Some((reason, at)) => Err(Error::Refused(finding(lowerer, kernel, at, reason))),
        None => Ok(()),
    }
}

struct Judge<'a> {
    lowerer: &'a Lowerer,
    unit: &'a Unit,
    func: &'a Function,
    options: &'a Options,
}

impl Judge<'_> {
    fn exit(&self, exit: &Exit) -> Option<String> {
        let Exit::Call(Call { callee, then, .. }) = exit else {
            return matches!(exit, Exit::Throw(_)).then(|| NO_EXCEPTIONS.into());
        };
        match *callee {
            Callee::Import(_) if matches!(then, Then::Catch { .. }) => Some(NO_EXCEPTIONS.into()),
            Callee::Guarded(_) => Some(NO_EXCEPTIONS.into()),
            Callee::Control(..) => Some(NO_CONTINUATIONS.into()),
            Callee::Import(import) => self.import(import),
            Callee::Direct(callee) => Some(self.not_inlined(callee)),
            Callee::Virtual(_) | Callee::Code => Some(
                "a device has no indirect calls, and which closure or method this calls cannot \
                 be resolved"
                    .into(),
            ),
        }
    }

    /// Why the optimiser has left a call to `callee`.
    fn not_inlined(&self, callee: Func) -> String {
        let bodies: FxHashMap<_, _> = self.unit.functions.iter().map(|(id, f)| (*id, f)).collect();
        let (mut reached, mut pending) = (FxHashSet::default(), vec![callee]);
        while let Some(caller) = pending.pop() {
            for (_, call) in bodies[&caller].calls() {
                if let Callee::Direct(next) = call.callee {
                    pending.extend(reached.insert(next).then_some(next));
                }
            }
        }
        let name = &bodies[&callee].name;
        match reached.contains(&callee) {
            true => format!("a device has no recursion, and `{name}` is recursive"),
            false => format!("a kernel is one function, which `{name}` would make too large"),
        }
    }

    fn import(&self, import: FuncId) -> Option<String> {
        let (import, types) = (&self.lowerer.module()[import], self.lowerer.types());
        let name = c_function(&import.name);
        let is_scalar = |param: &ilx::Variable| param.ty.as_scalar().is_some();
        let is_buffer = |param: &ilx::Variable| match types[param.ty] {
            TypeKind::Buffer(space, _) => space != Space::Constant,
            _ => false,
        };
        if !is_identifier(name) {
            Some(format!("`{name}` is not the name of a C function"))
        } else if !import.params.iter().all(|param| is_scalar(param) || is_buffer(param))
            || !matches!(types[import.result], TypeKind::Unit | TypeKind::Scalar(_))
        {
            Some(format!(
                "`{name}` cannot be called in C: it must take scalars and writable buffers, and \
                 give a scalar or `unit`"
            ))
        } else if self.options.supplied.is_some() {
            None
        } else if let Some(signature) = Signature::of(name) {
            let params: Option<Vec<_>> = import.params.iter().map(|p| p.ty.as_scalar()).collect();
            match params.zip(import.result.as_scalar()) {
                Some((params, result)) if signature.fits(&params, result) => None,
                _ => Some(format!("OpenCL's `{name}` takes {}", signature.describe())),
            }
        } else {
            Some(format!(
                "a device cannot call the host, and `{name}` is not an OpenCL built-in on numbers; \
                 other C functions need `Options::with_c`"
            ))
        }
    }

    fn inst(&self, op: Op, args: &[Value]) -> Option<String> {
        match op {
            Op::Compare(_) if self.func.ty(args[0]) == Ty::Ref => {
                Some("a device cannot compare references".into())
            }
            Op::Param | Op::Const(_) | Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => None,
            Op::Overflows(_) => None,
            Op::Below | Op::Convert | Op::Bitcast | Op::Math(_) | Op::TrapIf { .. } => None,
            Op::NewBuffer { .. } | Op::ConstBuffer(_) | Op::LoadBuffer(_) | Op::StoreBuffer(_) => {
                None
            }
            Op::Atomic(..) | Op::WorkItem(..) | Op::Barrier | Op::Independent => None,
            Op::Select | Op::Length { .. } | Op::BufferMemory => {
                self.constants(args.iter().copied())
            }
            Op::LoadGlobal(_) | Op::StoreGlobal(_) => {
                Some("a device has no static variables".into())
            }
            Op::Resolve(_) => Some("a device cannot run polymorphic recursion".into()),
            Op::New(shape)
            | Op::NewArray(shape)
            | Op::NewCopy { shape, .. }
            | Op::CopyElements(shape)
            | Op::FillElements(shape) => Some(self.on_heap(shape)),
            Op::StrEqual | Op::StrCompare => Some("a device has no strings to compare".into()),
            Op::Method(_) | Op::Capture | Op::Abandon | Op::IsSpent | Op::LentLength => {
                Some(NO_CONTINUATIONS.into())
            }
            Op::NewWeak(_) | Op::LoadWeak(_) => Some("a device has no weak references".into()),
            Op::Opaque => Some("OpenCL C has nothing that does what `opaque` does".into()),
            Op::Hash(_) => Some("a device has no heap, and so no `idhash`".into()),
            Op::KeepAlive | Op::Collect => {
                Some("a device has no collector, and so no `keepalive` or `collect`".into())
            }
            Op::Load { shape, .. } | Op::LoadElement { shape, .. } => Some(self.on_heap(shape)),
            _ => Some("a device has no heap, and this uses an object that must live there".into()),
        }
    }

    fn constants(&self, mut values: impl Iterator<Item = Value>) -> Option<String> {
        values.find_map(|value| {
            let Const::Object(object) = self.func.as_const(value)? else { return None };
            let object = &self.lowerer.world().objects[object];
            (object.contents != Contents::EmptyBuffer).then(|| self.on_heap(object.shape))
        })
    }

    fn on_heap(&self, shape: Shape) -> String {
        let shape = &self.lowerer.world().shapes[shape];
        let what = match shape.kind {
            ShapeKind::Array => "array (unlike a private buffer)".into(),
            ShapeKind::Str => "string".into(),
            ShapeKind::Box => "box".into(),
            _ => format!("`{}`", shape.name),
        };
        format!("a device has no heap, and this {what} must live there")
    }
}
