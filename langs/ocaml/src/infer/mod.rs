//! Hindley-Milner inference, from syntax trees to a [`Program`].
//!
//! The expected type flows down into each expression and pattern, in OCaml's order, because it
//! decides what a constructor, a field or a string literal means. Modules exist only here: a
//! structure is a scope, and a functor's body is checked again at each application.

mod annotation;
mod apply;
mod binding;
mod build;
mod cases;
mod declare;
mod expr;
mod external;
mod format;
mod function;
mod lookup;
mod module;
mod pattern;
mod record;
mod recursion;
mod scan;
mod scope;
mod signature;
mod value;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::module::{Functor, Module};
use self::scope::{Entry, Environment, Meaning, ScopeId, Scopes};
use self::value::Value;
use crate::limits;
use crate::source::{FileId, Place, Result, Sources};
use crate::syntax::{Name, Span, Symbol};
use crate::table::Table;
use crate::typed::{Definition, GroupId, Program, VarId};
use crate::types::{Builtin, DeclId, Level, Mismatch, Node, Printer, Ty};

/// Checks the program, and as much of the library as it uses.
pub fn infer<'a>(sources: &'a Sources<'a>) -> Result<Program> {
    let items = sources.parse(FileId::PROGRAM)?;
    let mut checker = Checker::new(sources)?;
    let mut definitions = vec![Definition::Library(checker.library_group)];
    let context = checker.file_context(FileId::PROGRAM);
    let scope = context.scope;
    checker.within(context, |checker| {
        checker.items(items, &mut definitions)?;
        checker.refuse_weak_types(scope)
    })?;
    checker.require("Stdlib", "_uncaught")?;
    checker.require_wanted()?;
    Ok(Program { definitions, ..checker.program })
}

struct Checker<'a> {
    sources: &'a Sources<'a>,
    program: Program,
    scopes: Scopes<'a>,
    values: Table<Value<'a>>,
    /// The built-in types and the members of `Stdlib`.
    root: ScopeId,
    /// The library files that have been read.
    loaded: FxHashMap<FileId, ScopeId>,
    library_group: GroupId,
    /// Functions of `Runtime` that a use of a primitive may need, with the type of that use.
    wanted: Vec<(&'static str, Ty)>,
    /// The top-level applications of library functors, by functor and argument.
    applications: Vec<(Rc<Functor<'a>>, ScopeId, Module<'a>)>,
    /// See [`limits::EXPANSION`].
    expansion: usize,
    context: Context,
}

/// Where the checker is.
#[derive(Clone)]
struct Context {
    file: FileId,
    scope: ScopeId,
    level: Level,
    /// The enclosing modules, each followed by a dot.
    prefix: Symbol,
    /// How OCaml names the enclosing module when it prints an exception, if it does.
    path: Option<Symbol>,
    /// Where library values go once they are used.
    group: GroupId,
    /// Whether this is inside an expression, or a module that is only being checked.
    is_local: bool,
    /// The outermost place that is being expanded to a copy of other text.
    expanding: Option<Place>,
    /// The `'a`s of annotations, which the whole of one item of a structure shares, and their level.
    named_variables: Vec<(Symbol, Ty)>,
    item_level: Level,
}

/// What is said to have the wrong type.
#[derive(Clone, Copy)]
enum Subject {
    Expression,
    Pattern,
}

impl<'a> Checker<'a> {
    fn new(sources: &'a Sources<'a>) -> Result<Checker<'a>> {
        let (mut scopes, mut program) = (Scopes::default(), Program::default());
        let (root, library_group) = (scopes.add(None), program.groups.add(Vec::new()));
        let mut checker = Checker {
            sources,
            program,
            scopes,
            values: Table::default(),
            root,
            loaded: FxHashMap::default(),
            library_group,
            wanted: Vec::new(),
            applications: Vec::new(),
            expansion: 0,
            context: Context::top(FileId::PROGRAM, root, library_group),
        };
        for module in ["Builtin", "Stdlib"] {
            let file = sources.library(module).expect("the library has its first files");
            checker.context.file = file;
            checker.loaded.insert(file, root);
            checker.items(sources.parse(file)?, &mut Vec::new())?;
        }
        Ok(checker)
    }

    /// The context at the top of a file.
    fn file_context(&mut self, file: FileId) -> Context {
        let scope = self.scopes.add(Some(self.scopes.snapshot(self.root, file)));
        let mut context = Context::top(file, scope, self.library_group);
        let module = self.sources.module_name(file);
        if file == FileId::PROGRAM {
            context.path = Some(module.into());
        } else {
            context.prefix = format!("{module}.").into();
            // The one exception of `Runtime` is OCaml's `CamlinternalLazy.Undefined`.
            let is_runtime = module == "Runtime";
            context.path = Some(if is_runtime {
                "CamlinternalLazy".into()
            } else {
                format!("Stdlib.{module}").into()
            });
        }
        context
    }

    fn environment(&self) -> Environment {
        self.scopes.snapshot(self.context.scope, self.context.file)
    }

    /// The present context, moved to a new scope inside `environment`.
    fn context_in(&mut self, environment: Environment) -> Context {
        let scope = self.scopes.add(Some(environment));
        Context { scope, file: environment.file, ..self.context.clone() }
    }

    fn within<T>(&mut self, context: Context, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = check(self);
        self.context = outer;
        result
    }

    /// Runs `check`, and then forgets the names that it bound.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.environment();
        let result = check(self);
        self.scopes.restore(before);
        result
    }

    fn deeper<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.context.level += 1;
        let result = check(self);
        self.context.level -= 1;
        result
    }

    fn in_library(&self) -> bool {
        self.context.file != FileId::PROGRAM
    }

    fn bind(&mut self, name: &Symbol, meaning: Meaning<'a>) {
        let is_private = self.in_library() && (name.starts_with('_') || name.ends_with('_'));
        let entry = Entry { name: name.clone(), meaning, is_member: true, is_private };
        self.scopes.push(self.context.scope, entry);
    }

    fn qualified(&self, name: &Name) -> Symbol {
        if self.context.prefix.is_empty() {
            return name.text.clone();
        }
        [&*self.context.prefix, &name.text].concat().into()
    }

    fn place(&self, span: Span) -> Place {
        Place { file: self.context.file, span }
    }

    fn error<T>(&self, span: Span, message: impl Into<String>) -> Result<T> {
        self.place(span).error(message)
    }

    /// Refuses a name that `names` holds twice.
    fn distinct<'n>(&self, noun: &str, names: impl IntoIterator<Item = &'n Name>) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        match names.into_iter().find(|name| &*name.text != "_" && !seen.insert(&name.text)) {
            Some(name) => self.error(name.span, format!("{noun} `{}` appears twice", name.text)),
            None => Ok(()),
        }
    }

    fn variable(&mut self, name: impl Into<Symbol>, ty: Ty) -> VarId {
        self.program.add_variable(name, ty)
    }

    fn unknown(&mut self) -> Ty {
        self.program.types.add(Node::Unknown(self.context.level))
    }

    fn unknowns(&mut self, count: usize) -> Rc<[Ty]> {
        (0..count).map(|_| self.unknown()).collect()
    }

    fn builtin(&mut self, builtin: Builtin) -> Ty {
        self.program.types.builtin(builtin, &[])
    }

    fn show(&self, ty: Ty) -> String {
        Printer::new(&self.program.types).show(ty)
    }

    fn unify(&mut self, subject: Subject, span: Span, found: Ty, expected: Ty) -> Result<()> {
        let Err(mismatch) = self.program.types.unify(found, expected) else { return Ok(()) };
        let subject = match subject {
            Subject::Expression => "this expression has type",
            Subject::Pattern => "this pattern matches values of type",
        };
        self.mismatch(span, subject, found, expected, mismatch)
    }

    fn mismatch<T>(
        &self,
        span: Span,
        subject: &str,
        found: Ty,
        expected: Ty,
        mismatch: Mismatch,
    ) -> Result<T> {
        let mut printer = Printer::new(&self.program.types);
        let (found, expected) = (printer.show(found), printer.show(expected));
        let reason = match mismatch {
            Mismatch::Clash(a, b) => match (printer.show(a), printer.show(b)) {
                (a, b) if a == b => format!(": two different types are called `{a}`"),
                (a, b) if a == found && b == expected => String::new(),
                (a, b) => format!(": `{a}` is not `{b}`"),
            },
            Mismatch::Cycle(var) => format!(": `{}` would contain itself", printer.show(var)),
            Mismatch::Escape(ty) => format!(": `{}` would escape its scope", printer.show(ty)),
            Mismatch::TooLarge => return self.place(span).type_too_large(),
        };
        self.error(span, format!("{subject} `{found}`, but `{expected}` was expected{reason}"))
    }

    /// The arguments of `expected` as the declared type `decl`, which it must be able to be.
    fn expect_named(
        &mut self,
        subject: Subject,
        span: Span,
        decl: DeclId,
        expected: Ty,
    ) -> Result<Rc<[Ty]>> {
        if let Node::Named(known, args) = self.program.types.head(expected)
            && known == decl
        {
            return Ok(args);
        }
        let args = self.unknowns(self.program.types.decls[decl].params.len());
        let found = self.program.types.add(Node::Named(decl, args.clone()));
        self.unify(subject, span, found, expected)?;
        Ok(args)
    }

    /// The parts of `expected` as a tuple of `count`.
    fn expect_tuple(
        &mut self,
        subject: Subject,
        span: Span,
        count: usize,
        expected: Ty,
    ) -> Result<Rc<[Ty]>> {
        if let Node::Tuple(parts) = self.program.types.head(expected)
            && parts.len() == count
        {
            return Ok(parts);
        }
        if count > limits::FIELDS {
            return self.error(span, format!("a tuple may have at most {} parts", limits::FIELDS));
        }
        let parts = self.unknowns(count);
        let found = self.program.types.add(Node::Tuple(parts.clone()));
        self.unify(subject, span, found, expected)?;
        Ok(parts)
    }
}

impl Context {
    fn top(file: FileId, scope: ScopeId, group: GroupId) -> Context {
        Context {
            file,
            scope,
            level: 0,
            prefix: "".into(),
            path: Some("Stdlib".into()),
            group,
            is_local: false,
            expanding: None,
            named_variables: Vec::new(),
            item_level: 1,
        }
    }
}
