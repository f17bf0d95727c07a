//! Host objects, in both engines: who gets them back, when they die, and what they cost.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use ilx_jit::ilx::interpret::Interpreter;
use ilx_jit::{
    Func, Handle, Host, Imports, Instance, Limits, Local, Options, Program, RunError, TrapKind,
    TypedImports, Value, ValueType,
};

use crate::{compile_text, mismatch, module, trap};

const GUEST: &str = "
    identity struct File []
    import fn open(number: i64): File
    import fn number(file: File): i64

    // Opens `count` files, of which the last `kept` are alive at any time, and adds up their numbers.
    fn churn(count: i64, kept: i64): i64 {
      local files: array<File>; local total: i64; local file: File
      ldarg kept; ldzero File; newarr File; stloc files
    again:
      ldarg count; call open; stloc file
      ldloc files; ldarg count; ldarg kept; rem; ldloc file; stelem
      ldloc total; ldloc file; call number; add; stloc total
      ldarg count; ldc i64 1; sub; dup; starg count; ldc i64 0; cgt; brtrue again
      ldloc total; ret
    }
    fn hold_and_allocate(bytes: i64): i64 {
      local file: File; local first: array<u8>
      ldc i64 1; call open; stloc file
      ldarg bytes; ldc u8 0; newarr u8; stloc first
      ldloc first; call keep; pop
      ldloc file; tail call number
    }
    static bytes: array<u8>
    fn keep(bytes: array<u8>): unit { ldarg bytes; stsfld bytes; ldunit; ret }
    fn forge(): i64 { newobj File; tail call number }
    fn file(number: i64): File { ldarg number; tail call open }
    fn is_number(x: object): bool { ldarg x; isinst i64; ret }";

static PROGRAM: LazyLock<Program> = LazyLock::new(|| compile_text(GUEST, Options::default()));

/// How many resources are open, and the most that have been at once.
#[derive(Default)]
struct Census {
    open: AtomicUsize,
    most: AtomicUsize,
}

struct Resource(i64, Arc<Census>);

impl Resource {
    fn new(number: i64, census: &Arc<Census>) -> Resource {
        census.most.fetch_max(census.open.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
        Resource(number, Arc::clone(census))
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.1.open.fetch_sub(1, Ordering::Relaxed);
        if self.0 == 13_000 {
            resume_unwind(Box::new(()));
        }
    }
}

fn files(size: Option<usize>) -> (Imports, Arc<Census>) {
    let census = Arc::<Census>::default();
    let counted = Arc::clone(&census);
    let mut imports = Imports::new();
    imports.define_leaf("open", move |_, (number,)| {
        let file = Host::new(Resource::new(number, &counted));
        Ok(size.into_iter().fold(file, Host::with_size))
    });
    imports.define_leaf("number", |_, (file,): (Host<Resource>,)| Ok(file.0));
    (imports, census)
}

type Engine = Box<dyn FnMut(&str, &[Value]) -> Result<Value, RunError>>;

/// The interpreter and an instance, each with a heap of 1 MiB and files of this `size`.
fn engines(size: Option<usize>) -> [(Engine, Arc<Census>); 2] {
    let limits = Limits::default().heap_bytes(1 << 20);
    let (imports, interpreted) = files(size);
    let mut interpreter = Interpreter::with_limits(&module(GUEST), imports, limits).unwrap();
    let (imports, compiled) = files(size);
    let mut instance = Instance::with_limits(&*PROGRAM, imports, Local::default(), limits).unwrap();
    [
        (Box::new(move |name, args| interpreter.call(name, args)), interpreted),
        (Box::new(move |name, args| instance.call(name, args)), compiled),
    ]
}

#[test]
fn forgotten_files_never_exhaust_the_descriptors() {
    // With 400 kept, each has become old by the time it dies.
    for kept in [1i64, 400] {
        let (imports, census) = files(None);
        let mut instance = Instance::new(&*PROGRAM, imports).unwrap();
        assert_eq!(
            instance.call("churn", &[5000i64.into(), kept.into()]).unwrap(),
            Value::I64(12_502_500)
        );
        assert!(census.most.load(Ordering::Relaxed) < kept as usize + 400);
        instance.collect();
        assert_eq!(census.open.load(Ordering::Relaxed), 0);
    }
}

#[test]
fn nor_do_files_that_closures_own() {
    let text = "import fn open(): unit -> i64
        fn go(n: i64): unit { again: call open; ldunit; callfunc (unit) : i64; pop
          ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again; ldunit; ret }";
    let census = Arc::<Census>::default();
    let counted = Arc::clone(&census);
    let mut imports = Imports::new();
    imports.define_typed("open", move |_, ()| {
        let file = Resource::new(0, &counted);
        Ok(Func::new(move |_, ()| Ok(Arc::strong_count(&file.1) as i64)))
    });
    let mut instance = Instance::new(&compile_text(text, Options::default()), imports).unwrap();
    instance.call("go", &[5000i64.into()]).unwrap();
    assert!(census.most.load(Ordering::Relaxed) < 200);
}

#[test]
fn a_stated_size_counts_against_the_heap() {
    for (mut call, census) in engines(Some(100 << 10)) {
        assert_eq!(call("churn", &[1000i64.into(), 8i64.into()]).unwrap(), Value::I64(500_500));
        assert_eq!(trap(call("churn", &[1000i64.into(), 11i64.into()])), TrapKind::OutOfMemory);
        assert_eq!(call("churn", &[4i64.into(), 8i64.into()]).unwrap(), Value::I64(10));
        assert!(census.most.load(Ordering::Relaxed) <= 12);
        drop(call);
        assert_eq!(census.open.load(Ordering::Relaxed), 0);
    }
    let [_, (mut call, _)] = engines(Some(600 << 10));
    assert_eq!(call("hold_and_allocate", &[Value::I64(300 << 10)]).unwrap(), Value::I64(1));
    call("keep", &[Value::Array(Vec::new())]).unwrap();
    assert_eq!(trap(call("hold_and_allocate", &[Value::I64(600 << 10)])), TrapKind::OutOfMemory);
    for (mut call, _) in engines(Some(usize::MAX)) {
        (0..3).for_each(|_| assert_eq!(trap(call("file", &[1i64.into()])), TrapKind::OutOfMemory));
    }
}

#[test]
fn the_guest_cannot_forge_one() {
    for (mut call, _) in engines(None) {
        assert_eq!(
            mismatch(call("forge", &[])),
            "an argument of import `number`: the value is not a host object"
        );
    }
}

#[test]
fn a_value_keeps_one_behind_a_handle() {
    for (mut call, census) in engines(None) {
        let file = call("file", &[7i64.into()]).unwrap();
        assert!(file.as_handle().is_some());
        call("churn", &[500i64.into(), 1i64.into()]).unwrap();
        assert!(census.open.load(Ordering::Relaxed) >= 1);
    }
}

#[test]
fn the_host_gets_it_back_by_type() {
    let program = compile_text(GUEST, Options::default().collect_always(true));
    let mut instance = Instance::new(&program, files(None).0).unwrap();
    let name = Host::new(String::from("Ada"));
    let handle = instance.root(&ValueType::Object, name.clone()).unwrap();
    let is_number = program.function::<(Handle,), bool>("is_number").unwrap();
    assert!(!is_number.call(&mut instance, (handle.clone(),)).unwrap());
    instance.collect();
    assert!(Host::ptr_eq(&instance.read(&handle).unwrap(), &name));
    assert_eq!(instance.describe(&handle).unwrap(), "<alloc::string::String>");
    assert_eq!(
        mismatch(instance.read::<Host<i64>>(&handle)),
        "expected a host's `i64`, found its `alloc::string::String`"
    );
    assert_eq!(
        mismatch(instance.read_object(&handle)),
        "the handle does not hold an object of a class"
    );
    assert_eq!(
        mismatch(instance.apply(&handle, &[Value::Unit])),
        "expected a function to take argument 1, found `object`"
    );
    assert_eq!(
        mismatch(program.function::<(Host<i64>,), Handle>("file")),
        "argument `number` of `file`: expected `i64`, found `<host object>`"
    );
}

#[test]
fn a_destructor_that_panics_ends_the_call() {
    let mut instance = Instance::new(&*PROGRAM, files(None).0).unwrap();
    let mut churn = |count: i64| instance.call("churn", &[count.into(), 1i64.into()]).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| churn(13_000))).is_err());
    assert_eq!(churn(200), Value::I64(20_100));
}

#[test]
fn an_instance_that_is_send_takes_only_what_was_made_for_one() {
    let program = compile_text("", Options::default());
    let mut instance = Instance::with_data(&program, Imports::default(), 5u8).unwrap();
    assert!(
        mismatch(instance.root(&ValueType::Object, Host::local(1))).contains("use `Host::new`")
    );
    let for_other_data = Func::with_store(|_: &mut ilx_jit::Store<u16>, ()| Ok(()));
    let ty = ValueType::func(ValueType::Unit, ValueType::Unit);
    assert_eq!(
        mismatch(instance.root(&ty, for_other_data)),
        "the closure is for an instance with other data"
    );
    let add = Func::with_store(|store: &mut ilx_jit::Store<u8>, ()| {
        *store.data_mut() += 1;
        Ok(())
    });
    let add = instance.root(&ty, add).unwrap();
    let moved = std::thread::spawn(move || instance.apply(&add, &[Value::Unit]).map(|_| instance));
    assert_eq!(moved.join().unwrap().unwrap().into_data(), 6);
}
