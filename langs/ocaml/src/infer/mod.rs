//! Hindley-Milner inference, from syntax trees to a [`Program`].
//!
//! The expected type flows down into each expression and pattern, in OCaml's order, because it
//! decides what a constructor, a field or a string literal means. Modules exist only here: a
//! structure is a scope, and a functor's body is checked again at each application.
//!
//! | part | its job |
//! |---|---|
//! | [`Environment`] | says what a name means, and where the checker is |
//! | [`Unifier`] | makes types equal, or says why they are not |
//! | [`Declarations`] | reads type expressions, and declares types and exceptions |
//! | [`ModuleChecker`] | structures, signatures and functors |
//! | [`Checker`] | expressions and bindings. It owns the state that the others borrow. |

mod apply;
mod binding;
mod build;
mod cases;
mod constructor;
mod declare;
mod env;
mod expr;
mod external;
mod format;
mod function;
mod location;
mod lookup;
mod modules;
mod pattern;
mod record;
mod recursion;
mod unifier;
mod value;

use self::constructor::ConstructorNames;
use self::declare::Declarations;
use self::env::{Environment, Scoped};
use self::modules::ModuleChecker;
use self::unifier::Unifier;
use self::value::Value;
use crate::source::{Place, Result, Sources};
use crate::syntax::{Span, Symbol};
use crate::table::Table;
use crate::typed::{Definition, Program, VarId};
use crate::types::{Builtin, Printer, Ty};

/// Checks the program, and as much of the library as it uses.
pub fn infer<'a>(sources: &'a Sources<'a>) -> Result<Program> {
    let mut checker = Checker::new(sources)?;
    let mut definitions = vec![Definition::Library(checker.env.library_group)];
    definitions.extend(checker.modules().program()?);
    checker.require("Stdlib", "_uncaught")?;
    checker.require_wanted()?;
    Ok(Program { definitions, ..checker.program })
}

struct Checker<'a> {
    env: Environment<'a>,
    program: Program,
    values: Table<Value<'a>>,
    /// Functions of `Runtime` that a use of a primitive may need, with the type of that use.
    wanted: Vec<(&'static str, Ty)>,
    tables: modules::Tables<'a>,

    constructors: ConstructorNames,
    /// The functions and top-level bindings that enclose this point, for `__FUNCTION__`.
    enclosing: Vec<(Symbol, Span)>,
}

impl<'a> Scoped<'a> for Checker<'a> {
    fn env(&mut self) -> &mut Environment<'a> {
        &mut self.env
    }
}

impl<'a> Checker<'a> {
    fn new(sources: &'a Sources<'a>) -> Result<Checker<'a>> {
        let mut program = Program::default();
        let env = Environment::new(sources, program.groups.add(Vec::new()));
        let root = env.root;
        let mut checker = Checker {
            env,
            program,
            values: Table::default(),
            wanted: Vec::new(),
            tables: modules::Tables::default(),

            constructors: ConstructorNames::default(),
            enclosing: Vec::new(),
        };
        for module in ["Builtin", "Stdlib"] {
            let file = sources.library(module).expect("the library has its first files");
            checker.env.context.file = file;
            checker.env.loaded.insert(file, root);
            checker.modules().items(sources.parse(file)?, &mut Vec::new())?;
        }
        Ok(checker)
    }

    fn unifier(&mut self) -> Unifier<'_> {
        let context = &self.env.context;
        Unifier { types: &mut self.program.types, level: context.level, file: context.file }
    }

    fn declarations(&mut self) -> Declarations<'_, 'a> {
        Declarations { core: self }
    }

    fn modules(&mut self) -> ModuleChecker<'_, 'a> {
        ModuleChecker { core: self }
    }

    fn place(&self, span: Span) -> Place {
        self.env.place(span)
    }

    fn error<T>(&self, span: Span, message: impl Into<String>) -> Result<T> {
        self.env.error(span, message)
    }

    fn variable(&mut self, name: impl Into<Symbol>, ty: Ty) -> VarId {
        self.program.add_variable(name, ty)
    }

    fn builtin(&mut self, builtin: Builtin) -> Ty {
        self.program.types.builtin(builtin, &[])
    }

    fn show(&self, ty: Ty) -> String {
        Printer::new(&self.program.types).show(ty)
    }
}
