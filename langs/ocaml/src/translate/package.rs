//! What first-class modules need at run time: conversions to and from the boxes that stand for
//! their abstract types, and exceptions that are known only by their functions.

use ilx::expr::{Arm, Expr, Var};
use ilx::{Type, TypeKind};

use super::Translator;
use super::types::Form;
use crate::typed::ExceptionId;
use crate::types::Builtin;

/// How many types one conversion may take apart. Only a nested datatype comes near it.
const STEPS: usize = 20_000;
/// How many recursive types it may be inside at once.
const DEPTH: usize = 40;

#[derive(Default)]
struct Conversion {
    /// The functions being built, each from one declared type to another, for recursive uses.
    open: Vec<(Type, Type, Var)>,
    steps: usize,
}

impl Translator<'_> {
    /// Converts a value to a type that has a box where its own has some other type, or the reverse.
    /// Where they have two declarations of one variant or record, it is rebuilt.
    pub(super) fn convert_boxes(&mut self, value: Expr, to: Type) -> Expr {
        self.convert_within(value, to, &mut Conversion::default())
    }

    fn convert_within(&mut self, value: Expr, to: Type, conversion: &mut Conversion) -> Expr {
        let b = self.b;
        let Some(from) = b.type_of(value).filter(|&from| from != to) else { return value };
        conversion.steps += 1;
        if conversion.steps > STEPS || conversion.open.len() > DEPTH {
            return self.inconvertible("a nested datatype");
        }
        let boxed = self.box_type();
        if to == boxed {
            return b.typed(to, self.put_in_box(value, from));
        }
        if from == boxed {
            return self.take_from_box(value, to);
        }
        match (b.kind(from), b.kind(to)) {
            (TypeKind::Func(..), TypeKind::Func(..)) => b.bind("original", value, |function| {
                self.convert_function(function, from, to, conversion)
            }),
            (TypeKind::Forall(_), TypeKind::Forall(_)) => b.bind("original", value, |original| {
                let generic = self.generics(1);
                let opened = b.type_of(b.instantiate(b.zero(to), &generic)).unwrap_or(to);
                let instance = b.instantiate(original, &generic);
                b.type_lambda(&generic, self.convert_within(instance, opened, conversion))
            }),
            (TypeKind::Named(..), TypeKind::Named(..)) => {
                self.convert_data(value, from, to, conversion)
            }
            _ => self.inconvertible("mutable data"),
        }
    }

    /// Each argument is passed on as it comes, since the function may do something before the next.
    fn convert_function(
        &mut self,
        function: Expr,
        from: Type,
        to: Type,
        conversion: &mut Conversion,
    ) -> Expr {
        let b = self.b;
        let (TypeKind::Func(own_param, _), TypeKind::Func(param, result)) =
            (b.kind(from), b.kind(to))
        else {
            unreachable!("both are function types")
        };
        let argument = b.var("argument", param);
        let call = b.apply(function, &[self.convert_within(argument.get(), own_param, conversion)]);
        let body = self.convert_within(call, result, conversion);
        self.closure(b.lambda(&[argument], result, body))
    }

    fn convert_data(
        &mut self,
        value: Expr,
        from: Type,
        to: Type,
        conversion: &mut Conversion,
    ) -> Expr {
        let b = self.b;
        if let Some(&(.., function)) =
            conversion.open.iter().find(|own| (own.0, own.1) == (from, to))
        {
            return b.apply(function.get(), &[value]);
        }
        let (Some((source, _)), Some((target, cases))) = (self.layout(from), self.layout(to))
        else {
            return self.inconvertible("data of this kind");
        };
        if target.builtin == Some(Builtin::Lazy) {
            return b.bind("original", value, |original| {
                let forced = self.force(original);
                let converted = self.convert_within(forced, cases[0][1], conversion);
                self.lazy(to, cases[0][1], converted)
            });
        }
        if target.form == Form::Package {
            return self.inconvertible("a constructor that hides a type");
        }
        if target.form == Form::Class && !target.is_only_wide {
            return self.inconvertible("mutable data");
        }
        let fields = |t: &mut Self, conversion: &mut Conversion, value: Expr, case: u32| {
            let types = cases[case as usize].iter().zip(0..);
            let convert = |(&ty, index)| {
                t.convert_within(source.field(b, value, case, index), ty, conversion)
            };
            types.map(convert).collect::<Vec<_>>()
        };
        if target.form != Form::Union {
            return b.bind("original", value, |value| {
                b.construct(to, &fields(self, conversion, value, 0))
            });
        }
        let function = b.var("convert", b.func_type(&[from], to));
        let original = b.var("original", from);
        conversion.open.push((from, to, function));
        let arms = (0..cases.len() as u32).map(|case| {
            Arm::new(
                case,
                &[],
                b.variant(to, case, &fields(self, conversion, original.get(), case)),
            )
        });
        let body = b.case(original.get(), &arms.collect::<Vec<_>>(), None);
        conversion.open.pop();
        b.let_rec(&[(function, b.lambda(&[original], to, body))], b.apply(function.get(), &[value]))
    }

    fn inconvertible(&mut self, container: &str) -> Expr {
        let feature = format!("a first-class module with one of its abstract types in {container}");
        self.refuse(self.place.unsupported(&feature))
    }

    /// An exception of a run-time module with these arguments, if `id` is one.
    pub(super) fn build_reflected(&mut self, id: ExceptionId, args: &[Expr]) -> Option<Expr> {
        let [build, _] = *self.program.reflected_exceptions.get(&id)?;
        let function = self.variable(build, &[], None);
        let TypeKind::Func(tuple, _) = self.b.kind(self.b.type_of(function)?) else { return None };
        Some(self.b.apply(function, &[self.b.construct(tuple, args)]))
    }

    /// If `id` is an exception of a run-time module, an `option` of the arguments that `value` has.
    pub(super) fn test_reflected(&mut self, id: ExceptionId, value: Expr) -> Option<Expr> {
        let [_, test] = *self.program.reflected_exceptions.get(&id)?;
        Some(self.b.apply(self.variable(test, &[], None), &[value]))
    }
}
