//! In pointer mode an entry of values gets no class. Its body becomes a `fn` that takes the closure
//! first, and `newclo` bakes that `fn`'s address and up to two captures into a template that all
//! closures of that shape share. With more captures, all but the first move to a bundle.
//!
//! ```ilx
//! closure Clamp [scale: i64, low: i64, high: i64] (x: i64) : i64 {
//!   ldarg x; ldenv scale; mul; ldenv low; max; ldenv high; min; ret
//! }
//! fn percent(): i64 -> i64 { ldc i64 100; ldc i64 0; ldc i64 100; newclo Clamp; ret }
//! ```
//!
//! becomes
//!
//! ```ilx
//! type Template = ilx.Func1Clo2<i64, i64, i64, Clamp@spill>
//! class Clamp@spill [low: i64, high: i64] from Clamp {}
//! fn percent(): ilx.Func<i64, i64> {
//!   ldc i64 100; ldc i64 0; ldc i64 100; newobj Clamp@spill
//!   ldftn Clamp; call ilx.bake1_2<i64, i64, i64, Clamp@spill>; ret
//! }
//! fn Clamp(this: Template, x: i64): i64 {
//!   ldarg x; ldarg this; ldfld Template::c1; mul
//!   ldarg this; ldfld Template::c2; ldfld Clamp@spill::low; max
//!   ldarg this; ldfld Template::c2; ldfld Clamp@spill::high; min; ret
//! }
//! ```
//!
//! A template does not say which closure it holds. So a closure that the module tests for, or names
//! as a type in any other way, keeps an empty subclass of its template. So does one with identity.
//!
//! Each baking makes a new object, whereas a closure without captures is one constant. In a module
//! that could tell the difference, such a closure is an ordinary class.

use ilx::{Binder, Callee, DeclKind, FieldRef, FuncId, FuncRef, Function, FunctionKind, Instr};
use ilx::{Module, Type, TypeId, Variable};
use rustc_hash::FxHashSet;

use crate::code::Code;
use crate::module::Eraser;
use crate::names::Scope;
use crate::split::{Entry, Part, Takes};

/// The most captures that a template holds.
const MAX_CAPTURES: usize = 2;

/// The shared class that holds an entry's code and captures.
#[derive(Clone, Copy)]
pub(crate) struct Template {
    /// `ilx.Func{n}Clo{k}`, at the types of the parameters, the result and the captures.
    pub ty: Type,
    /// The bundle in its second field, if the captures do not fit.
    pub spill: Option<Type>,
    bake: FuncId,
    invoke: FuncId,
}

impl Template {
    /// The field for capture `index`, after the load of the bundle if it is there.
    pub fn field(self, index: u32) -> (Option<Instr>, FieldRef) {
        match self.spill {
            Some(bundle) if index > 0 => (
                Some(Instr::LoadField(FieldRef { owner: self.ty, index: 1 })),
                FieldRef { owner: bundle, index: index - 1 },
            ),
            _ => (None, FieldRef { owner: self.ty, index }),
        }
    }
}

impl Eraser<'_> {
    /// Declares the `fn` of a part that takes `params`, and any bundle and subclass that it needs.
    pub fn declare_pointer(&mut self, mut part: Part, mut params: Vec<Variable>) -> Entry {
        let spill = (part.captures.len() > MAX_CAPTURES).then(|| {
            let name = self.names.types.fresh(&format!("{}@spill", part.name));
            let mut bundle = part.class(name, None);
            bundle.fields = part.captures.split_off(1);
            let bundle = self.place(None, bundle, part.linkage.clone());
            self.own_type(bundle, part.generics.len())
        });
        let held: Vec<Type> = part.captures.iter().map(|c| c.ty).chain(spill).collect();
        let (arity, count) = (params.len(), held.len());
        let signature = params.iter().map(|param| param.ty).chain([part.result]);
        let type_args: Vec<Type> = signature.chain(held).collect();
        let class = self.prelude.type_named(&format!("ilx.Func{arity}Clo{count}"));
        let bake = self.prelude.function_named(&format!("ilx.bake{arity}_{count}"));
        let (class, bake) = class.zip(bake).expect("the prelude has a template of each shape");
        let invoke = self.input.methods(class)[0];
        let template =
            Template { ty: self.output.types.named(class, &type_args), spill, bake, invoke };

        let ty = part.slot.map_or(template.ty, |id| {
            self.output[id] = part.class(part.name.clone(), Some(template.ty));
            self.output[id].has_identity = part.has_identity;
            self.own_type(id, part.generics.len())
        });

        let this = params.iter().map(|param| &param.name).collect::<Scope>().fresh("this");
        params.insert(0, Variable::new(this, template.ty));
        let mut function =
            Function::new(self.names.functions.fresh(&part.name), params, part.result);
        function.generics = part.generics;
        function.span = part.span;
        function.origin = Some(part.origin);
        let code = self.output.add_function(function);
        self.output.set_linkage(code, part.linkage);
        Entry { ty, takes: Takes::Values(arity), code, template: Some(template) }
    }

    /// Makes the object for `entry`, which is at `type_args` already, from the captures on the stack.
    pub fn bake(&mut self, code: &mut Code, entry: Entry, template: Template, type_args: &[Type]) {
        code.extend(template.spill.map(Instr::NewObject));
        code.push(Instr::FunctionPointer(FuncRef { id: entry.code, type_args: type_args.into() }));
        if entry.ty == template.ty {
            let (_, type_args) = self.output.types.as_named(template.ty).expect("it is a class");
            let bake = FuncRef { id: template.bake, type_args: type_args.into() };
            code.push(Instr::Call(Callee::Function(bake)));
        } else {
            code.push(Instr::NewObject(entry.ty));
        }
    }
}

impl Template {
    /// What `callclo` calls. A closure that is named as a type may be null, which a call to the
    /// template's method detects. Any other comes straight from `newclo` or `self`.
    pub fn enter(self, entry: Entry, type_args: Box<[Type]>) -> Callee {
        if entry.ty == self.ty {
            Callee::Function(FuncRef { id: entry.code, type_args })
        } else {
            Callee::Method(entry.ty, FuncRef { id: self.invoke, type_args: [].into() })
        }
    }
}

/// The closures without identity that start with a value, and that `module` only makes, calls and
/// reaches into. With `keeps_constants`, only those that have captures.
pub(crate) fn classless_closures(module: &Module, keeps_constants: bool) -> FxHashSet<TypeId> {
    let mut classless = FxHashSet::default();
    let mut named: Vec<Type> = module.static_ids().map(|id| module[id].ty).collect();
    let mut bodies = Vec::new();
    for id in module.type_ids() {
        let decl = &module[id];
        named.extend(decl.fields.iter().map(|field| field.ty).chain(decl.base()));
        match &decl.kind {
            DeclKind::Union(cases) => {
                named.extend(cases.iter().flat_map(|case| &case.fields).map(|field| field.ty));
            }
            DeclKind::Closure(closure) => {
                for (at, binder) in closure.binders.iter().enumerate() {
                    if let Binder::Value(param) = binder {
                        named.push(param.ty);
                        let is_constant = keeps_constants && decl.fields.is_empty();
                        if at == 0 && !decl.has_identity && !is_constant {
                            classless.insert(id);
                        }
                    }
                }
                named.push(closure.result);
                bodies.push(&closure.body);
            }
            _ => {}
        }
    }
    for function in module.function_ids().map(|id| &module[id]) {
        named.extend(function.params.iter().map(|param| param.ty).chain([function.result]));
        if let FunctionKind::Case { pattern, .. } = function.kind {
            named.push(pattern);
        }
        bodies.extend(&function.body);
    }
    for body in bodies {
        named.extend(body.locals.iter().map(|local| local.ty));
        body.code.iter().for_each(|(instr, _)| types_named_by(instr, module, &mut named));
    }

    let mut seen = FxHashSet::default();
    while let Some(ty) = named.pop() {
        if seen.insert(ty) {
            named.extend(module.types[ty].children());
            if let Some((id, _)) = module.types.as_named(ty) {
                classless.remove(&id);
            }
        }
    }
    classless
}

/// Adds the types in `instr` to `named`. Of the closure that it works on, only the arguments count.
fn types_named_by(instr: &Instr, module: &Module, named: &mut Vec<Type>) {
    let mut on_closure = matches!(
        instr,
        Instr::NewClosure(_)
            | Instr::LoadField(_)
            | Instr::StoreField(_)
            | Instr::FieldAddress(_)
            | Instr::StoreClosureField(_)
            | Instr::Call(Callee::Closure(..))
            | Instr::TailCall(Callee::Closure(..))
    );
    // Each of those instructions writes that closure first.
    instr.clone().for_each_type_mut(|&mut ty| match std::mem::take(&mut on_closure) {
        true => named.extend(module.types[ty].children()),
        false => named.push(ty),
    });
}
