//! Programs that must not compile. The first does, and each of the others changes one thing in it.
//!
//! ```
//! use std::sync::Arc;
//! use ilx_runtime::*;
//!
//! fn send(_: impl Send) {}
//! fn all(program: &Program, f: Function<(Func<(), (), u8>,), ()>, handle: Handle) -> Result<(), HostError> {
//!     let mut imports = Imports::<u8>::default();
//!     let [a, b, c] = [Arc::new(1i64), Arc::new(2), Arc::new(3)];
//!     imports.define_leaf("a", move |_, ()| Ok(*a));
//!     imports.define_typed("b", move |_, ()| Ok(*b));
//!     imports.define_leaf("object", |_, ()| Ok(Host::new(Arc::new(1))));
//!     imports.define_async("wait", |_, ()| Box::pin(async { let held = Arc::new(1i64); async {}.await; Ok(*held) }));
//!     let mut instance = Instance::with_data(program, imports, 0)?;
//!     send(f.call_async(&mut instance, (Func::with_store(move |_, ()| Ok(drop(c.clone()))),)));
//!     send(instance.call_async("f", &[]));
//!     send(instance.call_method_async::<()>(&handle, "m", ()));
//!     let text = instance.str(&handle)?;
//!     println!("{text}");
//!     instance.collect();
//!     send((Imports::<u8>::default(), instance));
//!     Ok(())
//! }
//! ```
//!
//! An instance without data stays on its thread, and so do its store and its calls.
//!
//! ```compile_fail,E0277
//! fn f(instance: ilx_runtime::Instance) -> impl Send { instance }
//! ```
//! ```compile_fail,E0277
//! fn f(store: &mut ilx_runtime::Store) -> impl Send { store }
//! ```
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(store: &mut Store, f: &Function<(), ()>) -> impl Send { f.call_async(store, ()) }
//! ```
//!
//! Data that is not `Send` must be `Local`.
//!
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(program: &Program) { Instance::with_data(program, Imports::default(), std::rc::Rc::new(1)); }
//! ```
//!
//! An instance that is `Send` takes no `Rc` in an import of any kind, a future, a host object or a
//! closure. Nor does it take a closure that was made for one that stays.
//!
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(imports: &mut Imports<u8>, a: std::rc::Rc<i64>) { imports.define_leaf("a", move |_, ()| Ok(*a)); }
//! ```
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(imports: &mut Imports<u8>, b: std::rc::Rc<i64>) { imports.define_typed("b", move |_, ()| Ok(*b)); }
//! ```
//! ```compile_fail
//! # use ilx_runtime::*;
//! fn f(imports: &mut Imports<u8>) {
//!     imports.define_async("wait", |_, ()| Box::pin(async { let held = std::rc::Rc::new(1i64); async {}.await; Ok(*held) }));
//! }
//! ```
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(imports: &mut Imports<u8>) { imports.define_leaf("object", |_, ()| Ok(Host::local(std::rc::Rc::new(1)))); }
//! ```
//! ```compile_fail,E0277
//! # use ilx_runtime::*;
//! fn f(c: std::rc::Rc<i64>) -> Func<(), (), u8> { Func::with_store(move |_, ()| Ok(drop(c.clone()))) }
//! ```
//! ```compile_fail,E0308
//! # use ilx_runtime::*;
//! fn f(store: &mut Store<u8>, f: Function<(Func<(), ()>,), ()>) { f.call(store, (Func::new(|_, ()| Ok(())),)); }
//! ```
//!
//! What is borrowed from the heap does not outlast a collection.
//!
//! ```compile_fail,E0502
//! # use ilx_runtime::*;
//! fn f(store: &mut Store, handle: Handle) { let text = store.str(&handle); store.collect(); drop(text); }
//! ```
