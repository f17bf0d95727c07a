//! From the typed program to ILX, through `ilx::expr`.
//!
//! Polymorphism becomes generics, so nothing is boxed for the sake of a type variable. Only what
//! the program's effects can reach is translated: a top-level function, a type or an exception is
//! declared when it is first mentioned.

mod call;
mod coerce;
mod definition;
mod disguise;
mod effect;
mod equation;
mod exception;
mod existential;
mod expr;
mod identity;
mod number;
mod obj;
mod package;
mod pattern;
mod polymorphic;
mod primitive;
mod relevance;
mod sequence;
mod structural;
mod types;
mod update;
mod variadic;

use ilx::expr::{Builder, Expr, Var};
use ilx::{FuncId, Type};
use rustc_hash::FxHashMap;

pub use self::primitive::is_pure;
pub use self::structural::support_for;
use crate::source::{FileId, Place, Problem, Result, Sources};
use crate::syntax::{Span, Symbol};
use crate::typed::{self, Program, VarId};

/// Adds `program` to `builder`, as `fn main(): unit` and what that needs.
pub fn translate(program: &Program, sources: &Sources, builder: &Builder) -> Result<()> {
    let mut translator = Translator {
        program,
        sources,
        b: builder,
        place: Place { file: FileId::MAIN, span: Span::default() },
        problem: None,
        bindings: FxHashMap::default(),
        undefined: Vec::new(),
        imports: FxHashMap::default(),
        integers: FxHashMap::default(),
        types: types::Tables::default(),
        relevance: relevance::Relevance::of(program),
        equations: equation::Substitution::default(),
        existentials: existential::Tables::default(),
        exceptions: exception::Tables::default(),
        structural: structural::Tables::default(),
        obj: obj::Tables::default(),
        identity: identity::Tables::new(program),
        disguises: disguise::disguises(program),
        effects: None,
        is_tying: false,
        replay: FxHashMap::default(),
    };
    translator.note_compared_functions();
    translator.main();
    while translator.define_function() || translator.define_structural_case() {}
    translator.define_obj_cases();
    translator.define_exception_cases();
    translator.define_exception_descriptions();
    while translator.define_function() {}
    translator.problem.map_or(Ok(()), Err)
}

struct Translator<'p> {
    program: &'p Program,
    sources: &'p Sources<'p>,
    b: &'p Builder,
    /// The expression being translated.
    place: Place,
    /// The first reason to refuse the program. What is built after it is thrown away.
    problem: Option<Box<Problem>>,
    bindings: FxHashMap<VarId, Binding<'p>>,
    /// Top-level functions that are declared and still lack a body.
    undefined: Vec<definition::Undefined<'p>>,
    imports: FxHashMap<Symbol, FuncId>,
    /// The plain values of the integer constants.
    integers: FxHashMap<Expr, i64>,
    types: types::Tables,
    relevance: relevance::Relevance,
    equations: equation::Substitution,
    existentials: existential::Tables,
    exceptions: exception::Tables,
    structural: structural::Tables,
    obj: obj::Tables,
    identity: identity::Tables,
    disguises: rustc_hash::FxHashSet<crate::types::DeclId>,
    effects: Option<effect::Classes>,
    /// Whether a cyclic value is being translated, whose constructors must stay in view.
    is_tying: bool,
    /// What stands for some expressions while a polymorphic value is run or replayed.
    replay: FxHashMap<*const typed::Expr, polymorphic::Replay>,
}

/// What a variable has become.
#[derive(Clone, Copy)]
enum Binding<'p> {
    /// Code without effects that gives its value, which has a `forall` type if it is polymorphic.
    Value(Expr),
    /// A polymorphic value that was computed once, at one instance of its type.
    Instance(Expr),
    Function(FuncId),
    /// A top-level function, or a polymorphic value without effects, that is not yet used.
    Unused(&'p typed::Expr),
}

impl Translator<'_> {
    fn main(&mut self) {
        let b = self.b;
        let start = self.place;
        self.locate(start);
        let main = b.declare("main", &[], &[], Type::UNIT);
        let program = b.declare("program", &[], &[], Type::UNIT);
        let mut steps = Vec::new();
        self.top_level(&self.program.definitions, &mut steps);
        steps.push(b.unit());
        b.define(program, b.seq(&steps));

        self.locate(start);
        let at_exit = if self.program.support.contains_key("_do_at_exit") {
            self.call_support("_do_at_exit", &[], &[b.unit()])
        } else {
            b.unit()
        };
        let thrown = b.var("exception", Type::OBJECT);
        let mut reporters = ["_uncaught_by_printers", "_uncaught_by_printexc"].into_iter();
        let reporter = reporters.find(|name| self.program.support.contains_key(name));
        let report = self.call_support(reporter.unwrap_or("_uncaught"), &[], &[thrown.get()]);
        let mut run = b.seq(&[b.call(program, &[], &[]), at_exit]);
        // Otherwise nothing is left to run, and the host reports the trap in the same words.
        if reporter.is_some() || self.program.support.contains_key("_do_at_exit") {
            run = self.guarded(run);
        }
        // What an action raises after that would only hide the first exception.
        let last_actions = if self.program.support.contains_key("_do_at_exit") {
            b.try_(self.guarded(at_exit), b.var("later", Type::OBJECT), b.unit())
        } else {
            b.unit()
        };
        // The report returns only if a backtrace is wanted, which the host has once nothing catches.
        let end = if self.program.records_backtraces { b.rethrow(thrown) } else { b.unit() };
        b.define(main, b.try_(run, thrown, b.seq(&[last_actions, report, end])));
    }

    /// Calls a library function that inference made available.
    fn call_support(&mut self, name: &str, type_args: &[Type], args: &[Expr]) -> Expr {
        let var = self.program.support[name];
        // A function that never returns is polymorphic in its result.
        let mut type_args = type_args.to_vec();
        type_args.resize(self.program.variables[var].scheme.params.len(), Type::UNIT);
        let function = self.function(var).expect("the compiler calls top-level functions");
        self.b.call(function, &type_args, args)
    }

    /// Makes `place` the position of what is built next.
    fn locate(&mut self, place: Place) {
        self.place = place;
        let (file, line) = self.sources.origin(place);
        self.b.at(file.clone(), line, self.sources.position(place).column);
    }

    /// Notes the error in `refusal`, and gives an expression to carry on with.
    fn refuse(&mut self, refusal: Result<()>) -> Expr {
        self.problem = self.problem.take().or(refusal.err());
        self.b.trap()
    }

    /// A new ILX variable that stands for `var` from here on.
    fn local(&mut self, var: VarId) -> Var {
        let local = self.new_var(var);
        self.bind(var, local.get());
        local
    }

    fn new_var(&mut self, var: VarId) -> Var {
        let variable = &self.program.variables[var];
        self.b.var(&*variable.name, self.ty(variable.scheme.body))
    }

    /// Makes `value` stand for a parameter or a variable of a pattern.
    fn bind(&mut self, var: VarId, value: Expr) {
        let binding = if self.is_polymorphic(var) { Binding::Instance } else { Binding::Value };
        self.bindings.insert(var, binding(value));
    }
}
