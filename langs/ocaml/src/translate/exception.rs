//! Exceptions. Each is a class, so catching one is a test of the class.
//!
//! A local exception is new each time its declaration runs. Its class extends one that holds a
//! serial number, which is drawn there and compared when it is caught.

use std::rc::Rc;

use ilx::expr::{Arm, Expr};
use ilx::{BinaryOp, CompareOp, Field, FuncId, Scalar, StaticId, Type, TypeId};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Translator;
use super::definition::Continuation;
use super::number::{INT, INT32};
use super::types::numbered;
use crate::source::Place;
use crate::typed::{Case, EXHAUSTION, ExceptionId};
use crate::types::{Node, Ty};

#[derive(Clone)]
struct Class {
    id: TypeId,
    /// The type variables of enclosing functions that its arguments mention.
    captured: Rc<[Ty]>,
}

#[derive(Default)]
pub struct Tables {
    classes: IndexMap<ExceptionId, Class, FxBuildHasher>,
    /// The base class of local exceptions, and the last serial number that was drawn.
    local: Option<(Type, StaticId)>,
    serials: FxHashMap<ExceptionId, Expr>,
    /// The one value of each local exception without arguments.
    constants: FxHashMap<ExceptionId, Expr>,
    /// The function behind each [`Description`], with its parameter and result type.
    descriptions: [Option<(FuncId, Expr, Type)>; 3],
}

/// What can be asked of any exception.
#[derive(Clone, Copy)]
pub enum Description {
    Name,
    /// A `Runtime.field list`.
    Fields,
    /// An `int` whose order is OCaml's order of exceptions. Its low 32 bits are the exception's number.
    Rank,
}

/// The fields that a local exception has before its arguments: its serial number and its name.
const LOCAL_FIELDS: u32 = 2;

/// Added to the serial number of a local exception, to put it after every other.
const FIRST_LOCAL: i64 = 1 << 30;

impl<'p> Translator<'p> {
    fn exception_type(&mut self, id: ExceptionId) -> Type {
        let (b, exception) = (self.b, &self.program.exceptions[id]);
        if !self.exceptions.classes.contains_key(&id) {
            let captured: Rc<[Ty]> = self.rigid_variables(&exception.args).into();
            let generics = self.generics(captured.len());
            let class = b.declare_type(&*exception.name, &generics);
            let args = self.with_types(&captured, &generics, |t| t.tys(&exception.args));
            let base = exception.is_local.then(|| self.local_base().0);
            b.define_class(class, base, &numbered(&args));
            if self.identity.compared.exceptions && (exception.is_local || !args.is_empty()) {
                b.give_identity(class);
            }
            self.exceptions.classes.insert(id, Class { id: class, captured });
        }
        let Class { id, captured } = self.exceptions.classes[&id].clone();
        b.named(id, &self.tys(&captured))
    }

    /// The exceptions that code outside their scope can recognise, with their classes.
    fn known_exceptions(&self) -> Vec<(ExceptionId, Type)> {
        let closed = self.exceptions.classes.iter().filter(|(_, class)| class.captured.is_empty());
        closed.map(|(&id, class)| (id, self.b.named(class.id, &[]))).collect()
    }

    pub(super) fn exceptions_with_arguments(&self) -> Vec<(ExceptionId, Type)> {
        let mut known = self.known_exceptions();
        known.retain(|&(id, _)| !self.program.exceptions[id].args.is_empty());
        known
    }

    fn local_base(&mut self) -> (Type, StaticId) {
        let b = self.b;
        *self.exceptions.local.get_or_insert_with(|| {
            let base = b.declare_type("local_exn", &[]);
            let fields = [Field::new("serial", INT), Field::new("name", Type::STR)];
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
        self.exceptions
            .constants
            .get(&id)
            .copied()
            .unwrap_or_else(|| self.build_exception(id, args))
    }

    fn build_exception(&mut self, id: ExceptionId, args: &[Expr]) -> Expr {
        let b = self.b;
        let fields = match self.exceptions.serials.get(&id) {
            Some(&serial) => {
                [&[serial, b.string(&*self.program.exceptions[id].name)], args].concat()
            }
            None => args.to_vec(),
        };
        b.typed(Type::OBJECT, b.construct(self.exception_type(id), &fields))
    }

    pub(super) fn is_exception(&mut self, id: ExceptionId, value: Expr) -> Expr {
        let (b, class) = (self.b, self.exception_type(id));
        let is_instance = b.is_instance(class, value);
        self.exceptions.serials.get(&id).map_or(is_instance, |&serial| {
            b.and(is_instance, b.compare(CompareOp::Eq, b.field(b.unbox(class, value), 0), serial))
        })
    }

    pub(super) fn exception_argument(&mut self, id: ExceptionId, value: Expr, index: u32) -> Expr {
        let first = if self.program.exceptions[id].is_local { LOCAL_FIELDS } else { 0 };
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

    /// Raises an exception of `stdlib/builtin.ml`.
    pub(super) fn raise(&mut self, name: &str, args: &[Expr]) -> Expr {
        self.b.throw(self.new_exception(self.program.builtin_exceptions[name], args))
    }

    /// Raises an exception whose argument is a file, a line and a column in bytes from 0.
    pub(super) fn raise_located(&mut self, name: &str, place: Place) -> Expr {
        let b = self.b;
        let (file, line) = self.sources.origin(place);
        let column = self.sources.locate(place).1.len();
        let parts = [b.string(file.as_bytes()), self.int(line.into()), self.int(column as i64)];
        let location = b.construct(self.tuple_type(&[Type::STR, INT, INT]), &parts);
        self.raise(name, &[location])
    }

    pub(super) fn describe(&mut self, what: Description, exception: Expr, result: Type) -> Expr {
        let b = self.b;
        let (function, ..) =
            *self.exceptions.descriptions[what as usize].get_or_insert_with(|| {
                let (name, param) = (
                    ["exn.name", "exn.fields", "exn.rank"][what as usize],
                    b.var("e", Type::OBJECT),
                );
                (b.declare(name, &[], &[param], result), param.get(), result)
            });
        b.call(function, &[], &[exception])
    }

    /// Defines the functions that [`Self::describe`] calls, once every exception is known.
    pub(super) fn define_exception_descriptions(&mut self) {
        let (b, known, all) = (self.b, self.known_exceptions(), &self.program.exceptions);
        let [names, fields, ranks] = self.exceptions.descriptions;
        if let Some((function, exception, _)) = names {
            let of_local = |(base, _)| b.field(b.unbox(base, exception), 1);
            let otherwise = self.exceptions.local.map_or_else(|| b.trap(), of_local);
            let body = known.iter().fold(otherwise, |rest, &(id, class)| {
                b.if_(b.is_instance(class, exception), b.string(all[id].name.as_bytes()), rest)
            });
            b.define(function, body);
        }
        if let Some((function, exception, list)) = fields {
            let with_args = self.exceptions_with_arguments().into_iter();
            let body = with_args.fold(b.variant(list, 0, &[]), |rest, (id, class)| {
                b.if_(b.is_instance(class, exception), self.shown_fields(id, exception, list), rest)
            });
            b.define(function, body);
        }
        if let Some((function, exception, _)) = ranks {
            b.define(function, self.ranks(exception));
        }
    }

    /// The `int32` by which OCaml hashes the constructor of `exception`.
    pub(super) fn exception_number(&mut self, exception: Expr) -> Expr {
        let rank = self.describe(Description::Rank, exception, INT);
        self.represent(self.plain(rank), INT32)
    }

    /// Exceptions with fewer arguments come first, but those with none last. Then their numbers decide.
    fn ranks(&mut self, exception: Expr) -> Expr {
        let b = self.b;
        let local = |t: &Self, group: i64| match t.exceptions.local {
            Some((base, _)) => b.binary(
                BinaryOp::Add,
                b.field(b.unbox(base, exception), 0),
                t.int(group + FIRST_LOCAL),
            ),
            None => b.trap(),
        };
        self.known_exceptions().into_iter().fold(local(self, 0), |rest, (id, class)| {
            let group = match self.exception_parts(id, exception).len() {
                0 => 1 << 60,
                count => (count as i64) << 40,
            };
            let declared = &self.program.exceptions[id];
            let rank = if declared.is_local {
                local(self, group)
            } else {
                self.int(group + i64::from(declared.number))
            };
            b.if_(b.is_instance(class, exception), rank, rest)
        })
    }

    fn shown_fields(&mut self, id: ExceptionId, exception: Expr, list: Type) -> Expr {
        let (b, declared) = (self.b, &self.program.exceptions[id]);
        let mut values = self.exception_parts(id, exception);
        // OCaml spreads out the location of a built-in exception.
        if let Node::Tuple(parts) = self.program.types.node(declared.args[0])
            && self.program.builtin_exceptions.get(&declared.name) == Some(&id)
        {
            values = (0..parts.len() as u32).map(|index| b.field(values[0], index)).collect();
        }
        let Some((_, cases)) = self.layout(list) else { return b.trap() };
        values.into_iter().rev().fold(b.variant(list, 0, &[]), |rest, value| {
            b.variant(list, 1, &[self.shown_field(value, cases[1][0]), rest])
        })
    }

    /// A `Runtime.field`. What OCaml keeps in one word it shows as an integer.
    fn shown_field(&self, value: Expr, field: Type) -> Expr {
        let b = self.b;
        let (int, other) = (|n| b.variant(field, 0, &[n]), b.variant(field, 3, &[]));
        match b.type_of(value).unwrap_or(Type::UNIT) {
            INT => int(value),
            Type::U8 | Type::BOOL => int(self.represent(b.convert(Scalar::I64, value), INT)),
            Type::UNIT => int(self.int(0)),
            Type::STR => b.variant(field, 1, &[value]),
            Type::F64 => b.variant(field, 2, &[value]),
            ty => match self.layout(ty) {
                Some((_, cases)) if cases.len() > 1 => {
                    let constants = (0..).zip(&cases).filter(|(_, fields)| fields.is_empty());
                    let arms = constants
                        .zip(0i64..)
                        .map(|((case, _), n)| Arm::new(case, &[], int(self.int(n))));
                    b.case(value, &arms.collect::<Vec<_>>(), Some(other))
                }
                _ => other,
            },
        }
    }
}
