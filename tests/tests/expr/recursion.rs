//! `let rec` of data.

use ilx::expr::{Builder, Expr};
use ilx::{BinaryOp, Case, Field, Type};

use crate::{print, prints, same};

/// `union List { Nil, Cons [head: i64, tail: T] }`, where `tail` makes `T` from the union.
fn list(b: &Builder, tail: impl FnOnce(Type) -> Type) -> Type {
    let id = b.declare_type("List", &[]);
    let fields = vec![Field::new("head", Type::I64), Field::new("tail", tail(b.named(id, &[])))];
    b.define_union(id, &[Case::new("Nil", Vec::new()), Case::new("Cons", fields)]);
    b.named(id, &[])
}

fn head(b: &Builder, list: Expr) -> Expr {
    b.case_field(list, 1, 0)
}

fn tail(b: &Builder, list: Expr) -> Expr {
    b.case_field(list, 1, 1)
}

#[test]
fn a_list_is_its_own_tail_and_its_parts_are_evaluated_in_order() {
    prints(&[1, 2, 5, 7, 1], |b, n| {
        let ring = b.var("ring", list(b, |list| list));
        let ty = b.type_of(ring.get()).unwrap();
        let noisy = |mark: i64, value| b.seq(&[print(b, &[b.lit(mark)]), value]);
        let second = b.variant(ty, 1, &[noisy(1, b.lit(7i64)), ring.get()]);
        let value = b.bind("second", second, |second| b.variant(ty, 1, &[noisy(2, n), second]));
        let next = tail(b, ring.get());
        let seen = [head(b, ring.get()), head(b, next), same(b, tail(b, next), ring.get())];
        b.let_rec(&[(ring, value)], print(b, &seen))
    });
}

#[test]
fn a_cycle_through_a_lambda_changes_no_type() {
    let module = prints(&[5, 1], |b, n| {
        let ty = list(b, |list| b.func_type(&[Type::UNIT], list));
        let stream = b.var("stream", ty);
        let rest = b.lambda(&[b.var("_", Type::UNIT)], ty, stream.get());
        let next = b.apply(tail(b, stream.get()), &[b.unit()]);
        let seen = [head(b, next), same(b, next, stream.get())];
        b.let_rec(&[(stream, b.variant(ty, 1, &[n, rest]))], print(b, &seen))
    });
    assert!(!module.to_string().contains("identity"));
}

#[test]
fn objects_arrays_tuples_and_functions_hold_each_other() {
    prints(&[1, 1, 1, 16], |b, n| {
        let id = b.declare_type("Node", &[]);
        let class = b.named(id, &[]);
        let function = b.func_type(&[Type::I64], Type::I64);
        let pair_type = b.tuple_type(&[class, function]);
        let fields = [("n", Type::I64), ("all", b.array_type(class)), ("pair", pair_type)];
        b.define_class(id, None, &fields.map(|(name, ty)| Field::new(name, ty)));

        let node = b.var("node", class);
        let all = b.var("all", b.array_type(class));
        let pair = b.var("pair", pair_type);
        let f = b.var("f", function);
        let x = b.var("x", Type::I64);
        let through_pair = b.field(b.field(pair.get(), 0), 0);
        let group = [
            (node, b.construct(class, &[n, all.get(), pair.get()])),
            (all, b.array(class, &[node.get(), node.get()])),
            (pair, b.tuple(&[node.get(), f.get()])),
            (f, b.lambda(&[x], Type::I64, b.binary(BinaryOp::Add, x.get(), through_pair))),
        ];
        let held = b.field(b.field(node.get(), 2), 1);
        let seen = [
            same(b, b.field(node.get(), 1), all.get()),
            same(b, b.element(all.get(), b.lit(1i64)), node.get()),
            same(b, held, f.get()),
            b.apply(held, &[b.lit(11i64)]),
        ];
        b.let_rec(&group, print(b, &seen))
    });
}

#[test]
fn a_struct_holds_itself_through_a_union() {
    prints(&[5, 5], |b, n| {
        let id = b.declare_type("Link", &[]);
        let link = b.named(id, &[]);
        let option = list(b, |_| link);
        b.define_struct(id, &[Field::new("n", Type::I64), Field::new("next", option)]);
        let first = b.var("first", link);
        let value = b.construct(link, &[n, b.variant(option, 1, &[b.lit(0i64), first.get()])]);
        let next = |link| tail(b, b.field(link, 1));
        let seen = [b.field(next(first.get()), 0), b.field(next(next(first.get())), 0)];
        b.let_rec(&[(first, value)], print(b, &seen))
    });
}
