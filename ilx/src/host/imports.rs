//! The functions that a host offers to a module.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::io::Write;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{HostError, LinkError, Signature, Value, ValueType};
use crate::{FuncId, FunctionKind, Module, Name};

/// Rust closures by name. An engine takes those that its module imports and drops the rest.
#[derive(Debug, Default)]
pub struct Imports {
    by_name: IndexMap<Name, Import>,
}

impl Imports {
    /// No imports.
    pub fn new() -> Imports {
        Imports::default()
    }

    /// `print_str`, `print_i64` and `print_f64`, as `ilx run` offers them. Keep a clone of `out` to
    /// flush or read it. A failed write ends the call with the [`std::io::Error`].
    pub fn standard<W: Write + 'static>(out: Rc<RefCell<W>>) -> Imports {
        let mut imports = Imports::new();
        for (name, ty) in [
            ("print_str", ValueType::Str),
            ("print_i64", ValueType::I64),
            ("print_f64", ValueType::F64),
        ] {
            let out = Rc::clone(&out);
            imports.define(name, Signature::new([ty], ValueType::Unit), move |args| {
                let mut out = out.borrow_mut();
                match args {
                    [Value::Str(bytes)] => out.write_all(bytes)?,
                    [Value::I64(number)] => writeln!(out, "{number:?}")?,
                    [Value::F64(number)] => writeln!(out, "{number:?}")?,
                    _ => unreachable!("linking checked the signature"),
                }
                Ok(Value::Unit)
            });
        }
        imports
    }

    /// Offers `function` as `name`, in place of any earlier import of that name.
    ///
    /// Its arguments fit `signature`, and the engine checks that its result does. An error ends the
    /// host's call as a [`RunError::Host`](super::RunError::Host); ILX code cannot catch it, unless
    /// it is the `Throw` of `ilx-jit`.
    pub fn define(
        &mut self,
        name: impl Into<Name>,
        signature: Signature,
        function: impl FnMut(&[Value]) -> Result<Value, HostError> + 'static,
    ) -> &mut Imports {
        self.insert(name, Import { signature, function: Box::new(function), native: None })
    }

    /// Offers an import that an engine put together.
    #[doc(hidden)]
    pub fn insert(&mut self, name: impl Into<Name>, import: Import) -> &mut Imports {
        self.by_name.insert(name.into(), import);
        self
    }

    /// Removes an import, for an engine that links without a module.
    #[doc(hidden)]
    pub fn take(&mut self, name: &str) -> Option<Import> {
        self.by_name.swap_remove(name)
    }

    /// Fails on the first import of `module` that is missing or has another signature.
    pub fn check(&self, module: &Module) -> Result<(), LinkError> {
        for id in imports_of(module) {
            let wanted = &module[id];
            let offered = self.by_name.get(&wanted.name).map(|import| &import.signature);
            if !offered.is_some_and(|signature| signature.matches(module, wanted)) {
                return Err(LinkError {
                    name: wanted.name.clone(),
                    offered: offered.cloned().map(Box::new),
                    source_name: module.file(wanted.span.file).clone(),
                    span: wanted.span.in_file(),
                });
            }
        }
        Ok(())
    }

    /// Pairs each import of `module`, in order, with the closure that serves it.
    #[doc(hidden)]
    pub fn link(mut self, module: &Module) -> Result<Vec<(FuncId, Import)>, LinkError> {
        self.check(module)?;
        let take = |id: FuncId| Some((id, self.take(&module[id].name)?));
        Ok(imports_of(module).filter_map(take).collect())
    }
}

fn imports_of(module: &Module) -> impl Iterator<Item = FuncId> {
    module.function_ids().filter(|&id| module[id].kind == FunctionKind::Import)
}

type HostFunction = dyn FnMut(&[Value]) -> Result<Value, HostError>;

/// One import, as an engine receives it.
#[doc(hidden)]
pub struct Import {
    pub signature: Signature,
    pub function: Box<HostFunction>,
    /// A faster or richer way in, for the engine that knows its type.
    pub native: Option<Box<dyn Any>>,
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fn{}", self.signature)
    }
}
