//! Evaluates forms in a running instance, and serves the imports of `runtime.ilx`.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io::{Write, stdout};
use std::rc::Rc;

use ilx_jit::ilx::{self, DeclKind, Function, Type, Verified};
use ilx_jit::{Func, Imports, Instance, Options, Program, Store, TypedImports};
use indexmap::IndexSet;

use crate::read::{Datum, MAX_DEPTH, Name, Result, read_text};

/// Forms of the top level that are yet to be evaluated, each with how many `begin`s it was in.
type Pending = VecDeque<(usize, Result<Datum>)>;

pub struct Session {
    runtime: Verified,
    run: ilx_jit::Function<(bool,), ()>,
    /// The definitions of `library.scm`, which are compiled when they are first mentioned.
    library: Vec<Datum>,
    /// What the user has defined or assigned: the rules of a macro, or `None` for a variable.
    pub defined: RefCell<HashMap<Rc<str>, Option<Datum>>>,
    symbols: RefCell<IndexSet<Rc<str>>>,
    marks: Cell<u64>,
}

impl Session {
    pub fn start() -> Result<(Rc<Session>, Instance)> {
        let runtime = ilx::parse("runtime.ilx", include_str!("runtime.ilx"))?.verify()?;
        let program = Program::compile(&runtime, &Options::default().live(true))?;
        let library = read_text(include_str!("library.scm"), true).collect::<Result<_>>()?;
        let (defined, symbols, marks) = Default::default();
        let run = program.function("run")?;
        let session = Rc::new(Session { runtime, run, library, defined, symbols, marks });

        let [a, b, c] = [(); 3].map(|()| Rc::clone(&session));
        let name = move |id: i32| codes(&b.symbols.borrow()[id as usize]);
        let file = |path| std::fs::read_to_string(&path).map_err(|why| format!("{path}: {why}"));
        let mut imports = Imports::new();
        imports
            .define_typed("decode", |_, (string,): (String,)| Ok(codes(&string)))
            .define_typed("%put/1", |_, (s,)| Ok(stdout().write_all(text(s).as_bytes())?))
            .define_typed("%abort/1", |_, (s,)| Err::<(), _>(text(s).into()))
            .define_typed("%fixnum/1", |_, (n,): (i64,)| Ok(codes(&n.to_string())))
            .define_typed("%flonum/1", |_, (x,): (f64,)| Ok(codes(&format!("{x:?}"))))
            .define_typed("%file/1", move |_, (s,)| Ok(codes(&file(text(s))?)))
            .define_typed("string->symbol/1", move |_, (s,)| Ok(a.intern(&text(s))))
            .define_typed("symbol->string/1", move |_, (id,)| Ok(name(id)))
            .define_typed("open", move |store, (s,)| Rc::clone(&c).open(store, &text(s)));
        let mut instance = Instance::new(&program, imports)?;
        read_text("(%start %print %fail)", true)
            .try_for_each(|x| session.eval(&mut instance, x))?;
        Ok((session, instance))
    }

    /// Evaluates a form that the user has entered, and prints its value.
    pub fn eval(&self, store: &mut Store, form: Result<Datum>) -> Result<()> {
        let mut forms = Pending::from([(0, form)]);
        while self.compile_next(store, &mut forms)? {
            self.run.call(store, (forms.is_empty(),))?;
        }
        Ok(())
    }

    /// A function that compiles the next form of `text`. Each `eval` that is under way holds one.
    fn open(self: Rc<Self>, store: &mut Store, text: &str) -> Result<Func<((),), bool>> {
        let is_deep = || Rc::strong_count(&self) > 200;
        is_deep().then(|| store.collect());
        (!is_deep()).then_some(()).ok_or("`eval` is nested too deeply")?;
        let forms = RefCell::new(read_text(text, false).map(|form| (0, form)).collect());
        Ok(Func::new(move |store, ((),)| self.compile_next(store, &mut forms.borrow_mut())))
    }

    /// Makes the first of `forms` the function `entry`, and says whether there was one.
    fn compile_next(&self, store: &mut Store, forms: &mut Pending) -> Result<bool> {
        let Some((depth, form)) = forms.pop_front() else { return Ok(false) };
        let mut form = self.expand(&form?, |_| false)?;
        match (&form, form.items()) {
            _ if depth > MAX_DEPTH => Err("a macro expands without end")?,
            (Datum::List(_), [head, all @ ..]) if head.is("begin") && !all.is_empty() => {
                all.iter().rev().for_each(|it| forms.push_front((depth + 1, Ok(it.clone()))));
                return self.compile_next(store, forms);
            }
            (Datum::List(_), [head, Datum::Symbol(name), rules]) if head.is("define-syntax") => {
                self.defined.borrow_mut().insert(name.text.clone(), Some(rules.clone()));
                form = Datum::list(&[Datum::symbol("begin", true)]);
            }
            _ => {}
        }
        Ok(store.add(&crate::compile::compile(self, &store.scope()?, &form)?).map(|_| true)?)
    }

    /// Rewrites `form` until it is not the use of a macro.
    pub fn expand(&self, form: &Datum, is_local: impl Fn(&Name) -> bool) -> Result<Datum> {
        let mut form = form.clone();
        for count in 0.. {
            let (Datum::List(_), [Datum::Symbol(name), ..]) = (&form, form.items()) else { break };
            let own = self.defined.borrow().get(&name.text).filter(|_| !name.in_library).cloned();
            let library = self.library("define-syntax", &name.text).map(|it| it.items()[2].clone());
            let Some(rules) = own.unwrap_or(library).filter(|_| !is_local(name)) else { break };
            (count < MAX_DEPTH).then_some(()).ok_or("a macro expands without end")?;
            let mark = self.marks.replace(self.marks.get() + 1) + 1;
            let rewritten = crate::macros::rewrite(&rules, &form, mark);
            form = rewritten.ok_or_else(|| format!("bad syntax in ({} ...)", name.text))?;
        }
        Ok(form)
    }

    /// The text of `name`, unless the user has given it a new meaning.
    pub fn built_in_name<'a>(&self, name: &'a Name) -> Option<&'a str> {
        (name.in_library || !self.defined.borrow().contains_key(&name.text)).then_some(&name.text)
    }

    pub fn primitive(&self, name: &str, arity: usize) -> Option<&Function> {
        Some(&self.runtime[self.runtime.function_named(&format!("{name}/{arity}"))?])
    }

    /// The library's definition of the procedure `name`, or else a `lambda` round the primitive.
    pub fn built_in(&self, name: &str) -> Option<Datum> {
        self.library("define", name).cloned().or_else(|| {
            let arity = (0..=3).find(|&arity| self.primitive(name, arity).is_some())?;
            let params = &"a b c "[..2 * arity];
            read_text(&format!("(lambda ({params}) ({name} {params}))"), true).next()?.ok()
        })
    }

    fn library(&self, keyword: &str, name: &str) -> Option<&Datum> {
        let is_named = |head: &Datum| head.items().first().unwrap_or(head).is(name);
        self.library.iter().find(|form| is_named(&form.items()[1]) && form.items()[0].is(keyword))
    }

    /// The name of the case of `Value` whose field has the type `ty`, one of the runtime's.
    pub fn case_of(&self, ty: Type) -> Option<&str> {
        let value = self.runtime.type_named("Value")?;
        let DeclKind::Union(cases) = &self.runtime[value].kind else { return None };
        Some(&cases.iter().find(|case| case.fields.iter().any(|field| field.ty == ty))?.name)
    }

    pub fn intern(&self, name: &str) -> i32 {
        self.symbols.borrow_mut().insert_full(name.into()).0 as i32
    }
}

fn codes(text: &str) -> Vec<u32> {
    text.chars().map(u32::from).collect()
}

fn text(codes: Vec<u32>) -> String {
    codes.iter().map(|&code| char::from_u32(code).unwrap_or('\u{fffd}')).collect()
}
