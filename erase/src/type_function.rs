//! A closure of one `forall` becomes a class whose `Specialize` is a generic virtual method. That
//! method has one signature for every closure, so it boxes its result.
//!
//! ```ilx
//! closure Zeros [length: i64] forall T. : array<T> { ldenv length; tail call zeros<T> }
//! fn zeros<T>(length: i64): array<T> { ldarg length; ldzero T; newarr T; ret }
//! ```
//!
//! becomes
//!
//! ```ilx
//! class Zeros [length: i64] extends ilx.TypeFunc {
//!   override fn Specialize<T>(): object {
//!     ldarg self; ldfld Zeros::length; call zeros<T>; box array<T>; ret
//!   }
//! }
//! fn zeros<T>(length: i64): array<T> { ldarg length; ldzero T; newarr T; ret }
//! ```
//!
//! A result that is an object already needs no box, and its tail calls stay tail calls.

use ilx::{Callee, Function, Instr, Name, Type};

use crate::code::Code;
use crate::module::Eraser;
use crate::split::{Entry, Part, Takes};

impl Eraser<'_> {
    /// Declares the class of a part that takes the type `variable`.
    pub fn declare_type_function(&mut self, part: Part, variable: Name) -> Entry {
        let name = self.input[self.prelude.specialize()].name.clone();
        let mut specialize = Function::new(name, Vec::new(), Type::OBJECT);
        specialize.generics = vec![variable];
        let base = self.type_func();
        self.declare_class(part, base, specialize, Takes::Type)
    }

    /// The type at which `Specialize` boxes a `result` of the input, if it has to.
    pub fn box_for(&mut self, result: Type) -> Option<Type> {
        let is_object = self.input.is_object_type(&self.input.types, result);
        (!is_object).then(|| self.ty(result))
    }
}

impl Code {
    /// Returns the value on the stack.
    pub fn ret(&mut self) {
        if let Some(ty) = self.boxes_result {
            self.push(Instr::Box(ty));
        }
        self.push(Instr::Return);
    }

    /// Makes a call, and returns its result if it is in `tail` position.
    pub fn call(&mut self, callee: Callee, tail: bool) {
        if tail && self.boxes_result.is_none() {
            return self.push(Instr::TailCall(callee));
        }
        self.push(Instr::Call(callee));
        if tail {
            self.ret();
        }
    }
}
