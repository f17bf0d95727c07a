//! Values that hide a type: the existentials of a constructor, and the argument of a polymorphic
//! variant's tag.
//!
//! A *package* is an abstract class with one subclass, which is generic in the hidden types. To learn
//! those, a match gives it a visitor with a generic method (Kennedy and Russo, "Generalized algebraic
//! data types and object-oriented programming", 2005). For `Any : 'a ty * 'a -> any`:
//!
//! ```text
//! abstract class Any { abstract fn open<R>(visitor: Any.visitor<R>): R }
//! class Any.of<A> [value: Any.record<A>] extends Any { .. visitor.visit<A>(value) .. }
//! ```
//!
//! Every polymorphic variant is one struct, of its tag's hash and a package that is null for a
//! constant. So `:>` has nothing to do. The type of the argument is known wherever a tag is matched.

use std::rc::Rc;

use ilx::expr::{Expr, Method};
use ilx::{Dispatch, Field, Type, TypeId, TypeKind};
use rustc_hash::FxHashMap;

use super::Translator;
use super::number::INT;
use super::types::{Boxing, Form, Layout};
use crate::typed::Refinement;
use crate::types::{Decl, Node, Shape, Ty};

#[derive(Default)]
pub struct Tables {
    /// By their abstract classes.
    pub packages: FxHashMap<TypeId, Rc<Package>>,
    /// The type of polymorphic variants, and the subclass for their arguments.
    variant: Option<(Type, TypeId)>,
}

pub struct Package {
    pub subclass: TypeId,
    /// Those of the subclass: the abstract class's, and then one for each hidden type.
    pub generics: Vec<Type>,
    /// The type of the subclass's one field.
    pub value: Type,
    /// The class of visitors, and which of the constructor's existentials are hidden. The others have
    /// been erased.
    opening: Option<(TypeId, Vec<usize>)>,
}

impl<'p> Translator<'p> {
    /// The existentials of a `Shape::Existential` that exist at run time, each with its place.
    pub(super) fn hidden_types(&self, decl: &Decl) -> Vec<(usize, Ty)> {
        let Shape::Existential { record, count } = decl.shape else { return Vec::new() };
        let Node::Named(_, args) = self.program.types.node(record) else { return Vec::new() };
        let existentials = args[args.len() - count..].iter().copied().enumerate();
        existentials.filter(|&(_, ty)| self.relevance.has(ty)).collect()
    }

    /// Defines the abstract class `id`, where the parameters of `decl` stand for `generics`.
    pub(super) fn define_package(&mut self, decl: &Decl, id: TypeId, generics: &[Type]) {
        let b = self.b;
        let (places, existentials): (Vec<_>, Vec<_>) = self.hidden_types(decl).into_iter().unzip();
        let hidden: Vec<_> = places.iter().map(|place| b.type_var(format!("E{place}"))).collect();
        let value = self.with_types(&existentials, &hidden, |t| t.ty(decl.parts()[0]));
        let all = [generics, &hidden].concat();
        let subclass = self.define_subclass(&decl.name, id, generics, &all, value);

        let result = b.type_var("Result");
        let visitor_generics = [generics, &[result]].concat();
        let visitor_class = b.declare_type(format!("{}.visitor", decl.name), &visitor_generics);
        b.define_abstract_class(visitor_class, None, &[]);
        let visitor_type = b.named(visitor_class, &visitor_generics);
        let this = b.var("this", visitor_type);
        b.declare_method(
            visitor_class,
            Dispatch::Abstract,
            "visit",
            &hidden,
            this,
            &[b.var("value", value)],
            result,
        );

        let open = |class, generics: &[Type], dispatch| {
            let (this, visitor) =
                (b.var("this", b.named(class, generics)), b.var("visitor", visitor_type));
            (
                b.declare_method(class, dispatch, "open", &[result], this, &[visitor], result),
                this,
                visitor,
            )
        };
        open(id, generics, Dispatch::Abstract);
        let (method, this, visitor) = open(subclass, &all, Dispatch::Override);
        b.define(method, b.call_method(visitor.get(), "visit", &hidden, &[b.field(this.get(), 0)]));
        let package =
            Package { subclass, generics: all, value, opening: Some((visitor_class, places)) };
        self.existentials.packages.insert(id, Rc::new(package));
    }

    fn define_subclass(
        &mut self,
        name: &str,
        id: TypeId,
        generics: &[Type],
        all: &[Type],
        value: Type,
    ) -> TypeId {
        let b = self.b;
        b.define_abstract_class(id, None, &[]);
        let subclass = b.declare_type(format!("{name}.of"), all);
        b.define_class(subclass, Some(b.named(id, generics)), &[Field::new("value", value)]);
        self.add_layout(id, Layout::new(name, generics, Form::Package, vec![Vec::new()]));
        subclass
    }

    /// The package that `ty` is, with its type arguments, unless all its existentials are erased.
    fn package(&self, ty: Type) -> Option<(Rc<Package>, Vec<Type>)> {
        let TypeKind::Named(id, args) = self.b.kind(ty) else { return None };
        Some((self.existentials.packages.get(&id)?.clone(), args.to_vec()))
    }

    /// Makes a package of type `ty` from a `record`, whose OCaml type is `record_type`.
    pub(super) fn hide(&mut self, ty: Ty, record: Expr, record_type: Ty) -> Expr {
        let b = self.b;
        let types = &self.program.types;
        let converted = self.ty(ty);
        let Some((package, mut args)) = self.package(converted) else { return record };
        let (Node::Named(_, outer), Node::Named(_, all)) =
            (types.node(ty), types.node(record_type))
        else {
            unreachable!("a package and its record are declared types")
        };
        let places = package.opening.iter().flat_map(|(_, places)| places);
        args.extend(places.map(|&place| self.ty(all[outer.len() + place])));
        b.typed(converted, b.construct(b.named(package.subclass, &args), &[record]))
    }

    /// Runs `body`, of type `result`, where the existentials of `value` are known and `refinements`
    /// hold. It is given the record, which it must not use unless some pattern looks at that.
    pub(super) fn open(
        &mut self,
        value: Expr,
        refinements: &[&Refinement],
        result: Type,
        body: impl FnOnce(&mut Self, Expr) -> Expr,
    ) -> Expr {
        let b = self.b;
        let types = &self.program.types;
        let package = b.type_of(value).and_then(|ty| self.package(ty));
        let Some((
            Package { subclass, generics, value: record, opening: Some((visitor, places)) },
            args,
        )) = package.as_ref().map(|(package, args)| (&**package, args))
        else {
            return self
                .assuming(refinements, Vec::new(), |t| body(t, value))
                .unwrap_or_else(|| b.trap());
        };
        // What the cases call each hidden type.
        let witnesses =
            |place: usize| refinements.iter().map(move |own| types.find(own.witnesses[place]));
        let names: Vec<Vec<Ty>> = places
            .iter()
            .map(|&place| witnesses(place).filter(|&ty| self.relevance.has(ty)).collect())
            .collect();
        let skolems = self.skolems(refinements);
        let hidden: Vec<Type> = if skolems.is_empty() {
            names.iter().map(|own| own.first().map_or(Type::UNIT, |&ty| self.ty(ty))).collect()
        } else {
            places.iter().map(|place| b.type_var(format!("E{place}"))).collect()
        };
        let meaning = |skolem| {
            names.iter().position(|own| own.contains(skolem)).map_or(Type::UNIT, |at| hidden[at])
        };
        let meanings: Vec<_> = skolems.iter().map(meaning).collect();
        let inside = |t: &mut Self, record: Expr| {
            t.with_types(&skolems, &meanings, |t| {
                let pairs = names
                    .iter()
                    .zip(&hidden)
                    .flat_map(|(own, &ty)| own.iter().map(move |&name| (ty, name)));
                let pairs = pairs.map(|(ty, name)| (ty, t.ty(name))).collect();
                t.assuming(refinements, pairs, |t| body(t, record)).unwrap_or_else(|| b.trap())
            })
        };
        let all = [&args[..], &hidden].concat();
        if skolems.is_empty() {
            return inside(self, b.field(b.unbox(b.named(*subclass, &all), value), 0));
        }
        let record = b.var("record", b.substitute(*record, generics, &all));
        let visit = Method::new("visit", &hidden, &[record], inside(self, record.get()));
        let this = b.var("visitor", b.named(*visitor, &[&args[..], &[result]].concat()));
        b.call_method(value, "open", &[result], &[b.object(this, &[], &[visit], None)])
    }

    fn variant_types(&mut self) -> (Type, TypeId) {
        if let Some(known) = self.existentials.variant {
            return known;
        }
        let b = self.b;
        let argument = b.declare_type("argument", &[]);
        let value = b.type_var("A");
        let subclass = self.define_subclass("argument", argument, &[], &[value], value);
        if self.identity.compared.variants {
            b.give_identity(subclass);
        }
        let package = Package { subclass, generics: vec![value], value, opening: None };
        self.existentials.packages.insert(argument, Rc::new(package));
        let id = b.declare_type("variant", &[]);
        let argument = b.named(argument, &[]);
        b.define_struct(id, &[Field::new("hash", INT), Field::new("argument", argument)]);
        let layout = Layout::new("variant", &[], Form::Struct, vec![vec![INT, argument]]);
        self.add_layout(id, Layout { boxing: Boxing::Tagged, ..layout });
        *self.existentials.variant.insert((b.named(id, &[]), subclass))
    }

    pub(super) fn variant_type(&mut self) -> Type {
        self.variant_types().0
    }

    /// A polymorphic variant, with its argument and the type of that.
    pub(super) fn tagged(&mut self, hash: i32, argument: Option<(Expr, Type)>) -> Expr {
        let b = self.b;
        let argument = match argument {
            Some((value, ty)) => self.put_in_box(value, ty),
            None => b.zero(self.box_type()),
        };
        b.construct(self.variant_type(), &[self.int(hash.into()), argument])
    }

    /// The argument of a polymorphic variant, which has one of type `ty`.
    pub(super) fn tag_argument(&mut self, variant: Expr, ty: Type) -> Expr {
        self.take_from_box(self.b.field(variant, 1), ty)
    }

    /// The package for the argument of a tag. It also serves as a *box* for any other value whose
    /// type will be known again when it is taken out.
    pub(super) fn box_type(&mut self) -> Type {
        let variant = self.variant_type();
        self.layout(variant).map_or(Type::OBJECT, |(_, cases)| cases[0][1])
    }

    pub(super) fn put_in_box(&mut self, value: Expr, ty: Type) -> Expr {
        self.b.construct(self.b.named(self.variant_types().1, &[ty]), &[value])
    }

    pub(super) fn take_from_box(&mut self, boxed: Expr, ty: Type) -> Expr {
        let b = self.b;
        b.field(b.unbox(b.named(self.variant_types().1, &[ty]), boxed), 0)
    }
}
