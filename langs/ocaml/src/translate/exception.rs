//! Exceptions. Each is a class, so catching one is a test of the class.
//!
//! A local exception is new each time its declaration runs. Its class extends one that holds an
//! identity, which is made there and compared when it is caught.

use std::rc::Rc;

use ilx::expr::{Arm, Expr};
use ilx::{CompareOp, Field, FuncId, Type, TypeId};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Translator;
use super::definition::Continuation;
use super::number::INT;
use super::types::numbered;
use crate::source::Place;
use crate::typed::ExceptionId;
use crate::types::{Node, Ty};

#[derive(Clone)]
pub struct Class {
    id: TypeId,
    /// The type variables of enclosing functions that its arguments mention.
    captured: Rc<[Ty]>,
    pub fields: Vec<Type>,
}

#[derive(Default)]
pub struct Tables {
    pub classes: IndexMap<ExceptionId, Class, FxBuildHasher>,
    /// The base class of local exceptions, and the class of their identities.
    local: Option<(Type, Type)>,
    identities: FxHashMap<ExceptionId, Expr>,
    /// The functions behind `%exn_name` and `%exn_fields`, with their parameter and result type.
    descriptions: [Option<(FuncId, Expr, Type)>; 2],
}

/// What can be asked of any exception.
#[derive(Clone, Copy)]
pub enum Description {
    Name,
    /// A `Runtime.field list`.
    Fields,
}

impl<'p> Translator<'p> {
    fn exception_type(&mut self, id: ExceptionId) -> Type {
        let (b, exception) = (self.b, &self.program.exceptions[id]);
        if !self.exceptions.classes.contains_key(&id) {
            let captured: Rc<[Ty]> = self.rigid_variables(&exception.args).into();
            let generics = self.generics(captured.len());
            let class = b.declare_type(&*exception.name, &generics);
            let args = self.with_types(&captured, &generics, |t| t.tys(&exception.args));
            let (base, identity) = exception.is_local.then(|| self.local_classes()).unzip();
            b.define_class(class, base, &numbered(&args));
            let fields = identity.into_iter().chain(args).collect();
            self.exceptions.classes.insert(id, Class { id: class, captured, fields });
        }
        let Class { id, captured, .. } = self.exceptions.classes[&id].clone();
        b.named(id, &self.tys(&captured))
    }

    /// The exceptions that code outside their scope can recognise, with their classes.
    pub(super) fn known_exceptions(&self) -> Vec<(ExceptionId, Type)> {
        let closed = self.exceptions.classes.iter().filter(|(_, class)| class.captured.is_empty());
        closed.map(|(&id, class)| (id, self.b.named(class.id, &[]))).collect()
    }

    fn local_classes(&mut self) -> (Type, Type) {
        let b = self.b;
        *self.exceptions.local.get_or_insert_with(|| {
            let [base, identity] =
                ["local_exn", "exn_identity"].map(|name| b.declare_type(name, &[]));
            // A mutable field is what gives an object identity.
            b.define_class(identity, None, &[Field::mutable("name", Type::STR)]);
            b.define_abstract_class(base, None, &[Field::new("identity", b.named(identity, &[]))]);
            (b.named(base, &[]), b.named(identity, &[]))
        })
    }

    pub(super) fn local_exception(&mut self, id: ExceptionId, body: Continuation<'_, 'p>) -> Expr {
        let (b, name) = (self.b, self.program.exceptions[id].name.as_bytes());
        b.bind("identity", b.construct(self.local_classes().1, &[b.string(name)]), |identity| {
            self.exceptions.identities.insert(id, identity);
            body(self)
        })
    }

    pub(super) fn new_exception(&mut self, id: ExceptionId, args: &[Expr]) -> Expr {
        let identity = self.exceptions.identities.get(&id).copied();
        let fields: Vec<_> = identity.into_iter().chain(args.iter().copied()).collect();
        self.b.typed(Type::OBJECT, self.b.construct(self.exception_type(id), &fields))
    }

    pub(super) fn is_exception(&mut self, id: ExceptionId, value: Expr) -> Expr {
        let (b, class) = (self.b, self.exception_type(id));
        let is_instance = b.is_instance(class, value);
        self.exceptions.identities.get(&id).map_or(is_instance, |&identity| {
            b.and(
                is_instance,
                b.compare(CompareOp::Eq, b.field(b.unbox(class, value), 0), identity),
            )
        })
    }

    pub(super) fn exception_argument(&mut self, id: ExceptionId, value: Expr, index: u32) -> Expr {
        let first = u32::from(self.program.exceptions[id].is_local);
        self.b.field(self.b.unbox(self.exception_type(id), value), first + index)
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
                let (name, param) =
                    (["exn.name", "exn.fields"][what as usize], b.var("e", Type::OBJECT));
                (b.declare(name, &[], &[param], result), param.get(), result)
            });
        b.call(function, &[], &[exception])
    }

    /// Defines the functions that [`Self::describe`] calls, once every exception is known.
    pub(super) fn define_exception_descriptions(&mut self) {
        let (b, known, all) = (self.b, self.known_exceptions(), &self.program.exceptions);
        let [names, fields] = self.exceptions.descriptions;
        if let Some((function, exception, _)) = names {
            let of_local = |(base, _)| b.field(b.field(b.unbox(base, exception), 0), 0);
            let otherwise = self.exceptions.local.map_or_else(|| b.trap(), of_local);
            let body = known.iter().fold(otherwise, |rest, &(id, class)| {
                b.if_(b.is_instance(class, exception), b.string(all[id].name.as_bytes()), rest)
            });
            b.define(function, body);
        }
        if let Some((function, exception, list)) = fields {
            let with_args = known.iter().filter(|(id, _)| !all[*id].args.is_empty());
            let body = with_args.fold(b.variant(list, 0, &[]), |rest, &(id, class)| {
                b.if_(b.is_instance(class, exception), self.shown_fields(id, exception, list), rest)
            });
            b.define(function, body);
        }
    }

    fn shown_fields(&mut self, id: ExceptionId, exception: Expr, list: Type) -> Expr {
        let (b, declared) = (self.b, &self.program.exceptions[id]);
        let mut values: Vec<_> = (0..declared.args.len() as u32)
            .map(|index| self.exception_argument(id, exception, index))
            .collect();
        // OCaml spreads out the location of a built-in exception, and an inline record.
        let is_spread = match *self.program.types.node(declared.args[0]) {
            Node::Tuple(_) => self.program.builtin_exceptions.get(&declared.name) == Some(&id),
            Node::Named(decl, _) => self.program.types.decls[decl].is_inline_record(),
            _ => false,
        };
        if is_spread && let Some((_, cases)) = b.type_of(values[0]).and_then(|ty| self.layout(ty)) {
            values = (0..cases[0].len() as u32).map(|index| b.field(values[0], index)).collect();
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
            Type::U8 | Type::BOOL => int(self.represent(b.convert(ilx::Scalar::I64, value), INT)),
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
