//! Instances of a program.

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::{Import, Imports, RunError, Trap, TrapKind, Value};
use ilx::{Function, Literal, Type};
use ilx_lower::world::Root;

use crate::runtime::object::{self, ELEMENTS, Header};
use crate::runtime::{HostFunction, Machine, OwnedMachine, Stop};
use crate::{Error, Program, RunStats};

/// A [`Program`] with a heap, a stack, statics and imports of its own. Dropping it frees them.
pub struct Instance {
    pub(crate) machine: OwnedMachine,
}

impl Instance {
    /// Fails if `imports` lacks one that the program declares, or has it under another signature.
    pub fn new(program: &Program, imports: Imports) -> Result<Instance, Error> {
        let module = program.module();
        let string = {
            let mut compiler = program.compiler();
            let shape = compiler.lowerer.shape_of(Type::STR).expect("a string has a shape");
            compiler.header(shape)?
        };
        let imports = imports.link(module)?.into_iter();
        let imports = imports.map(|(id, import)| adapt(&module[id], import, string)).collect();
        Ok(Instance { machine: OwnedMachine::new(program, imports)? })
    }

    /// Calls `fn main(): unit`.
    pub fn run_main(&mut self) -> Result<(), RunError> {
        let program = self.machine.program();
        let module = program.module();
        let missing = || RunError::Mismatch("the program has no `fn main(): unit`".into());
        let main = module.function_named("main").filter(|&id| {
            let main = &module[id];
            main.generics.is_empty() && main.params.is_empty() && main.result == Type::UNIT
        });
        let root = Root::Function(main.ok_or_else(missing)?, Box::default());
        let entry =
            program.compiler().entry(&root).map_err(|error| RunError::Host(error.into()))?;
        // SAFETY: `main` has no slots.
        let result = unsafe { self.machine.call(entry.ok_or_else(missing)?, [].as_mut_ptr()) };
        result.map_err(|stop| match *stop {
            Stop::Throw(_, backtrace) => Trap::new(TrapKind::UncaughtException, backtrace).into(),
            Stop::Error(error) => error,
        })
    }

    /// What its calls have cost so far.
    pub fn stats(&self) -> RunStats {
        self.machine.stats()
    }
}

/// Serves an import over units, scalars and strings.
fn adapt(declared: &Function, import: Import, string: Header) -> HostFunction {
    let params: Vec<Type> = declared.params.iter().map(|param| param.ty).collect();
    let (name, result) = (declared.name.clone(), declared.result);
    let function = RefCell::new(import.function);
    Rc::new(move |machine: &mut Machine, slots| {
        let mismatch =
            || Stop::Error(RunError::Mismatch(format!("`{name}` has a value that does not fit")));
        let (mut args, mut next) = (Vec::new(), 0);
        for &ty in &params {
            // SAFETY: the buffer has a slot for each argument but the units.
            let word = || unsafe { *slots.add(next) };
            args.push(match (ty, ty.as_scalar()) {
                (Type::UNIT, _) => Value::Unit,
                // SAFETY: the slot holds a string.
                (Type::STR, _) => Value::Str(unsafe { object::bytes(word() as usize) }.to_vec()),
                (_, Some(scalar)) => Literal::from_bits(scalar, word()).into(),
                _ => return Err(mismatch().into()),
            });
            next += usize::from(ty != Type::UNIT);
        }
        let value = function.borrow_mut()(&args).map_err(|e| Stop::Error(RunError::Host(e)))?;
        let word = match (&value, value.as_literal()) {
            (Value::Unit, _) if result == Type::UNIT => return Ok(()),
            // SAFETY: the header is this program's, and the string has room for the bytes.
            (Value::Str(bytes), _) if result == Type::STR => unsafe {
                let object = machine.allocate(string, bytes.len())?;
                bytes.as_ptr().copy_to((object + ELEMENTS) as *mut u8, bytes.len());
                object as u64
            },
            (_, Some(literal)) if Type::scalar(literal.scalar()) == result => literal.bits(),
            _ => return Err(mismatch().into()),
        };
        // SAFETY: the buffer has room for the result.
        unsafe { *slots = word };
        Ok(())
    })
}
