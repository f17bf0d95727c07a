//! Exceptions. Each is a class, so catching one is a test of the class.
//!
//! A local exception is new each time its declaration runs. Its class extends one that holds a
//! serial number, which is drawn there and compared when it is caught.

mod describe;

use std::rc::Rc;

use ilx::expr::{Expr, Var};
use ilx::{BinaryOp, CompareOp, Dispatch, Field, FuncId, StaticId, Type, TypeId};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use self::describe::Description;
use super::Translator;
use super::definition::Continuation;
use super::number::INT;
use super::types::numbered;
use crate::source::Place;
use crate::typed::{self, Case, EXHAUSTION, ExceptionId, ExprKind, PatternKind, VarId};
use crate::types::Ty;

#[derive(Clone)]
struct Class {
    id: TypeId,
    /// The type variables of enclosing functions that its arguments mention.
    captured: Rc<[Ty]>,
    /// What the class calls those.
    generics: Vec<Type>,
}

#[derive(Default)]
pub struct Tables {
    classes: IndexMap<ExceptionId, Class, FxBuildHasher>,
    /// The base class of local exceptions, and the last serial number that was drawn.
    local: Option<(Type, StaticId)>,
    /// The base class of those that have type variables.
    generic_base: Option<TypeId>,
    serials: FxHashMap<ExceptionId, Expr>,
    /// The one value of each local exception without arguments.
    constants: FxHashMap<ExceptionId, Expr>,
    /// For each variable that a handler binds to a whole exception, what the handler has caught.
    caught: FxHashMap<VarId, Var>,
    /// The function behind each [`Description`], with its parameter and result type.
    descriptions: [Option<(FuncId, Expr, Type)>; 4],
}

impl<'p> Translator<'p> {
    fn exception_type(&mut self, id: ExceptionId) -> Type {
        let b = self.b;
        let exception = &self.program.exceptions[id];
        if !self.exceptions.classes.contains_key(&id) {
            let captured: Rc<[Ty]> = self.rigid_variables(&exception.args).into();
            let generics = self.generics(captured.len());
            let class = b.declare_type(&*exception.name, &generics);
            let args = self.with_types(&captured, &generics, |t| t.tys(&exception.args));
            let base = exception.is_local.then(|| {
                if generics.is_empty() { self.local_base().0 } else { self.generic_base() }
            });
            b.define_class(class, base, &numbered(&args));
            if self.identity.compared.exceptions && (exception.is_local || !args.is_empty()) {
                b.give_identity(class);
            }
            self.exceptions.classes.insert(id, Class { id: class, captured, generics });
        }
        let Class { id, captured, .. } = self.exceptions.classes[&id].clone();
        b.named(id, &self.tys(&captured))
    }

    fn generic_base(&mut self) -> Type {
        let b = self.b;
        let local = self.local_base().0;
        let id = *self.exceptions.generic_base.get_or_insert_with(|| {
            let id = b.declare_type("generic_exn", &[]);
            b.define_abstract_class(id, Some(local), &[]);
            id
        });
        b.named(id, &[])
    }

    fn local_base(&mut self) -> (Type, StaticId) {
        let b = self.b;
        *self.exceptions.local.get_or_insert_with(|| {
            let base = b.declare_type("local_exn", &[]);
            let fields = [Field::new("serial", INT)];
            b.define_abstract_class(base, None, &fields);
            (b.named(base, &[]), b.declare_static("last_serial", INT))
        })
    }

    pub(super) fn local_exception(&mut self, id: ExceptionId, body: Continuation<'_, 'p>) -> Expr {
        let b = self.b;
        let last = self.local_base().1;
        b.bind("serial", b.binary(BinaryOp::Add, b.load_static(last), self.int(1)), |serial| {
            self.exceptions.serials.insert(id, serial);
            let scope = if self.program.exceptions[id].args.is_empty() {
                b.bind("constant", self.build_exception(id, &[]), |constant| {
                    self.exceptions.constants.insert(id, constant);
                    body(self)
                })
            } else {
                body(self)
            };
            b.seq(&[b.store_static(last, serial), scope])
        })
    }

    pub(super) fn new_exception(&mut self, id: ExceptionId, args: &[Expr]) -> Expr {
        if let Some(built) = self.build_reflected(id, args) {
            return built;
        }
        self.exceptions
            .constants
            .get(&id)
            .copied()
            .unwrap_or_else(|| self.build_exception(id, args))
    }

    fn build_exception(&mut self, id: ExceptionId, args: &[Expr]) -> Expr {
        let b = self.b;
        let fields: Vec<_> =
            self.exceptions.serials.get(&id).into_iter().chain(args).copied().collect();
        b.typed(Type::OBJECT, b.construct(self.exception_type(id), &fields))
    }

    pub(super) fn is_exception(&mut self, id: ExceptionId, value: Expr) -> Expr {
        if let Some(arguments) = self.test_reflected(id, value) {
            return self.b.is_case(arguments, 1);
        }
        let b = self.b;
        let class = self.exception_type(id);
        let is_instance = b.is_instance(class, value);
        self.exceptions.serials.get(&id).map_or(is_instance, |&serial| {
            b.and(is_instance, b.compare(CompareOp::Eq, b.field(b.unbox(class, value), 0), serial))
        })
    }

    pub(super) fn exception_argument(&mut self, id: ExceptionId, value: Expr, index: u32) -> Expr {
        if let Some(arguments) = self.test_reflected(id, value) {
            return self.b.field(self.b.case_field(arguments, 1, 0), index);
        }
        let first = u32::from(self.program.exceptions[id].is_local);
        self.b.field(self.b.unbox(self.exception_type(id), value), first + index)
    }

    /// The arguments of `value`, or the fields of its inline record.
    pub(super) fn exception_parts(&mut self, id: ExceptionId, value: Expr) -> Vec<Expr> {
        let indices = 0..self.program.exceptions[id].args.len() as u32;
        let args = indices.map(|index| self.exception_argument(id, value, index)).collect();
        self.spread_inline_record(args)
    }

    /// Whether the body that `handlers` cover must be [guarded](Self::guarded), which costs a call.
    pub(super) fn catches_exhaustion(&self, handlers: &[Case], place: Place) -> bool {
        // A lazy value only remembers the exception and passes it on, which shows if it is caught.
        let is_forcing = self.sources.library("Runtime") == Some(place.file);
        (!is_forcing || self.program.catches_exhaustion)
            && handlers.iter().any(|case| self.program.matches_exhaustion(&case.pattern))
    }

    /// `body`, raising `Stack_overflow` or `Out_of_memory` where it would trap.
    pub(super) fn guarded(&mut self, body: Expr) -> Expr {
        let [stack, heap] =
            EXHAUSTION.map(|name| self.new_exception(self.program.builtin_exceptions[name], &[]));
        self.b.guard(body, stack, heap)
    }

    /// Notes the variables that `handlers` bind to all of `thrown`.
    pub(super) fn note_caught(&mut self, thrown: Var, handlers: &[Case]) {
        for case in handlers {
            let whole = match case.pattern.kind {
                PatternKind::Bind(var, _) => Some(var),
                _ => case.pattern.as_variable(),
            };
            self.exceptions.caught.extend(whole.map(|var| (var, thrown)));
        }
    }

    /// What a handler has caught, if `exception` names it and backtraces matter.
    pub(super) fn caught_as(&self, exception: &typed::Expr) -> Option<Var> {
        let ExprKind::Variable(var, _) = &exception.kind else { return None };
        self.exceptions.caught.get(var).copied().filter(|_| self.program.records_backtraces)
    }

    /// Raises again what a handler has caught. Keeping its backtrace costs every raise that the
    /// handler catches, so only a program that can show one pays for that.
    pub(super) fn reraise(&self, thrown: Var) -> Expr {
        if self.program.records_backtraces {
            self.b.rethrow(thrown)
        } else {
            self.b.throw(thrown.get())
        }
    }

    /// Raises an exception of `stdlib/builtin.ml`.
    pub(super) fn raise(&mut self, name: &str, args: &[Expr]) -> Expr {
        self.b.throw(self.new_exception(self.program.builtin_exceptions[name], args))
    }

    /// Raises an exception whose argument is a file, a line and a column in bytes from 0.
    pub(super) fn raise_located(&mut self, name: &str, place: Place) -> Expr {
        let b = self.b;
        let (file, line) = self.sources.origin(place);
        let column = self.sources.byte_column(place);
        let parts = [b.string(file.as_bytes()), self.int(line.into()), self.int(column as i64)];
        let location = b.construct(self.tuple_type(&[Type::STR, INT, INT]), &parts);
        self.raise(name, &[location])
    }

    /// Runs `arm` for the exception that `operands[at]` was built with, or else gives `otherwise`.
    /// Every exception must be known by now.
    ///
    /// A class that mentions type variables cannot be tested for outside their scope, so its arm is
    /// a virtual method, called `name`.
    pub(super) fn by_exception(
        &mut self,
        name: &str,
        (operands, at): (&[Expr], usize),
        otherwise: Expr,
        arm: impl Fn(&mut Self, ExceptionId, &[Expr]) -> Option<Expr>,
    ) -> Expr {
        let b = self.b;
        let result = b.type_of(otherwise).expect("`otherwise` has a type");
        let method = |class: TypeId, generics: &[Type], dispatch| {
            let types = operands.iter().map(|&operand| b.type_of(operand).unwrap_or(Type::UNIT));
            let params: Vec<_> = types.map(|ty| b.var("operand", ty)).collect();
            let this = b.var("this", b.named(class, generics));
            let id = b.declare_method(class, dispatch, name, &[], this, &params, result);
            (id, params.iter().map(|param| param.get()).collect::<Vec<_>>())
        };
        let mut chosen = otherwise;
        if let Some(base) = self.exceptions.generic_base {
            method(base, &[], Dispatch::Abstract);
            let base = b.named(base, &[]);
            let call = b.call_method(b.unbox(base, operands[at]), name, &[], operands);
            chosen = b.if_(b.is_instance(base, operands[at]), call, chosen);
        }
        for (id, class) in self.exceptions.classes.clone() {
            if !class.captured.is_empty() {
                let (own, params) = method(class.id, &class.generics, Dispatch::Override);
                let body =
                    self.with_types(&class.captured, &class.generics, |t| arm(t, id, &params));
                b.define(own, body.expect("an exception with arguments has an arm"));
            } else if let Some(code) = arm(self, id, operands) {
                chosen = b.if_(b.is_instance(b.named(class.id, &[]), operands[at]), code, chosen);
            }
        }
        chosen
    }
}
