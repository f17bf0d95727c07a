//! Modules that are added to a running instance. Most tests run on the interpreter too.

mod freeing;
mod gdb;
mod host;
mod meaning;

use std::error::Error;

use ilx_jit::ilx::interpret::Interpreter;
use ilx_jit::ilx::{Scope, Verified};
use ilx_jit::{
    HostError, Imports, Instance, Options, Program, RunError, Signature, Store, TypedImports,
    Value, ValueType,
};

/// Every program here can evaluate a module, by adding it and calling its `fn it(): i64`; and can
/// ask how many modules are alive.
const IMPORTS: &str = "import fn eval(text: str): i64  import fn alive(): i64\n";

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn parse(scope: &Scope, text: &str) -> Result<Verified> {
    Ok(scope.parse("added.ilx", text)?.verify()?)
}

fn verified(text: &str) -> Verified {
    parse(&Scope::new(), text).unwrap()
}

/// What the two engines have in common.
trait Engine {
    fn scope(&mut self) -> Scope;
    fn add_module(&mut self, module: &Verified) -> Result<()>;
    /// Calls the `fn it` of a module that is then forgotten.
    fn evaluate(&mut self, text: &str, args: &[Value]) -> Result<Value>;
    fn call(&mut self, name: &str, args: &[Value]) -> std::result::Result<Value, RunError>;
    /// How many added modules survive a collection.
    fn alive(&mut self) -> usize;

    fn try_add(&mut self, text: &str) -> Result<()> {
        let module = parse(&self.scope(), text)?;
        self.add_module(&module)
    }

    #[track_caller]
    fn add(&mut self, text: &str) {
        self.try_add(text).unwrap();
    }

    /// The value of some code that leaves an `i64`.
    #[track_caller]
    fn value(&mut self, code: &str) -> i64 {
        let text = format!("fn it(): i64 {{ {code}; ret }}");
        self.evaluate(&text, &[]).unwrap().as_i64().unwrap()
    }
}

impl Engine for Interpreter {
    fn scope(&mut self) -> Scope {
        Interpreter::scope(self)
    }

    fn add_module(&mut self, module: &Verified) -> Result<()> {
        Ok(Interpreter::add(self, module).map(drop)?)
    }

    fn evaluate(&mut self, text: &str, args: &[Value]) -> Result<Value> {
        let module = parse(&self.scope(), text)?;
        Ok(self.add_unnamed(&module)?.call(self, "it", args)?)
    }

    fn call(&mut self, name: &str, args: &[Value]) -> std::result::Result<Value, RunError> {
        Interpreter::call(self, name, args)
    }

    fn alive(&mut self) -> usize {
        self.collect();
        self.module_count()
    }
}

impl Engine for &mut Store {
    fn scope(&mut self) -> Scope {
        Store::scope(self).unwrap()
    }

    fn add_module(&mut self, module: &Verified) -> Result<()> {
        Ok(Store::add(self, module).map(drop)?)
    }

    fn evaluate(&mut self, text: &str, args: &[Value]) -> Result<Value> {
        let module = parse(&Engine::scope(self), text)?;
        let function = self.add_unnamed(&module)?.dynamic_function("it", &[])?;
        Ok(function.call(self, args)?)
    }

    fn call(&mut self, name: &str, args: &[Value]) -> std::result::Result<Value, RunError> {
        Store::call(self, name, args)
    }

    fn alive(&mut self) -> usize {
        self.collect();
        self.module_count()
    }
}

/// `eval` publishes its module's names.
fn eval(engine: &mut dyn Engine, text: &str) -> std::result::Result<Value, HostError> {
    engine.try_add(text)?;
    Ok(engine.call("it", &[])?)
}

/// Besides [`IMPORTS`] there is `spare`, which only added modules declare.
fn common_imports() -> Imports {
    let mut imports = Imports::new();
    imports.define_leaf("spare", |_, (x,): (i64,)| Ok(x + 1000));
    imports
}

fn compile(text: &str, options: Options) -> Program {
    Program::compile(&verified(&format!("{IMPORTS}{text}")), &options.live(true).verify(true))
        .unwrap()
}

fn instance(program: &ilx_jit::runtime::Program) -> Instance {
    let mut imports = common_imports();
    imports.define_typed("eval", |mut store, (text,): (String,)| {
        Ok(eval(&mut store, &text)?.as_i64().unwrap())
    });
    imports.define_typed("alive", |mut store, ()| Ok(Engine::alive(&mut store) as i64));
    Instance::new(program, imports).unwrap()
}

fn interpreter(text: &str) -> Interpreter {
    let mut imports = common_imports();
    let signature = Signature::new([ValueType::Str], ValueType::I64);
    imports.define_interpreted("eval", signature, |interpreter, args| {
        eval(interpreter, str::from_utf8(args[0].as_bytes().unwrap())?)
    });
    imports.define_interpreted("alive", Signature::new([], ValueType::I64), |interpreter, _| {
        Ok(Value::I64(Engine::alive(interpreter) as i64))
    });
    Interpreter::new(&verified(&format!("{IMPORTS}{text}")), imports).unwrap()
}

/// Runs `test` on the interpreter, on optimised code, and on unoptimised code that collects at every
/// allocation and after every module. Each starts with the module `text`.
fn on_each_engine(text: &str, test: impl Fn(&mut dyn Engine)) {
    test(&mut interpreter(text));
    for options in [Options::default(), Options::default().optimise(false).collect_always(true)] {
        test(&mut &mut *instance(&compile(text, options)));
    }
}
