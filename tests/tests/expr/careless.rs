//! A builder that is called at random, with no regard for types or scopes, gives a module or an error.

use fastrand::Rng;
use ilx::expr::{Arm, Builder, Expr, Method, Target, Var};
use ilx::{BinaryOp, Case, CompareOp, Dispatch, Field, FuncId, Type, TypeId};

/// All that has been made so far, any of which the next call may use.
#[derive(Clone)]
struct Pool {
    rng: Rng,
    b: Builder,
    types: Vec<Type>,
    declared: Vec<TypeId>,
    functions: Vec<FuncId>,
    vars: Vec<Var>,
    targets: Vec<Target>,
    exprs: Vec<Expr>,
}

/// One of `items`, most often a recent one.
fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    let window = if rng.bool() { items.len().min(3) } else { items.len() };
    items[items.len() - 1 - rng.usize(..window)]
}

fn some<T: Copy>(rng: &mut Rng, items: &[T]) -> Vec<T> {
    (0..rng.usize(..3)).map(|_| pick(rng, items)).collect()
}

impl Pool {
    fn new(seed: u64) -> Pool {
        let b = Builder::new();
        let (t, x) = (b.at("careless.ml", 1, 1).type_var("T"), b.var("x", Type::I64));
        let (option, shape) = (b.declare_type("Option", &[t]), b.declare_type("Shape", &[]));
        b.define_union(
            option,
            &[Case::new("None", vec![]), Case::new("Some", vec![Field::new("value", t)])],
        );
        b.define_abstract_class(shape, None, &[]);
        let this = b.var("this", b.named(shape, &[]));
        let area = b.declare_method(shape, Dispatch::Abstract, "area", &[], this, &[], Type::I64);
        Pool {
            rng: Rng::with_seed(seed),
            types: vec![
                t,
                Type::OBJECT,
                b.named(shape, &[]),
                b.named(option, &[Type::I64]),
                Type::I64,
            ],
            declared: vec![option, shape],
            functions: vec![area, b.import("f", &[Type::I64], Type::I64)],
            vars: vec![this, b.var("thrown", Type::OBJECT), x],
            targets: vec![b.target("out", &[])],
            exprs: vec![b.lit(true), b.trap(), x.get(), b.lit(1i64)],
            b,
        }
    }

    /// Makes one call, on operands that are all chosen first.
    fn step(&mut self) {
        let Pool { rng, b, .. } = self;
        let ([x, y, z], list) = ([(); 3].map(|()| pick(rng, &self.exprs)), some(rng, &self.exprs));
        let (ty, types) = (pick(rng, &self.types), some(rng, &self.types));
        let (var, vars) = (pick(rng, &self.vars), some(rng, &self.vars));
        let (target, function) = (pick(rng, &self.targets), pick(rng, &self.functions));
        let (declared, index) = (pick(rng, &self.declared), rng.u32(..3));
        let own = b.type_of(x).unwrap_or(ty);
        let expr = match rng.u32(..49) {
            0 => return self.types.push(b.func_type(&types, ty)),
            1 => return self.types.push(b.forall(&types, ty)),
            2 => return self.types.push(b.named(declared, &types)),
            3 => return self.declared.push(b.declare_type("New", &types)),
            4 => {
                return b.define_class(
                    declared,
                    types.first().copied(),
                    &[Field::mutable("field", ty)],
                );
            }
            5 => return self.functions.push(b.declare("g", &types, &vars, own)),
            6 => {
                let dispatch =
                    pick(rng, &[Dispatch::Abstract, Dispatch::Override, Dispatch::Direct]);
                return self
                    .functions
                    .push(b.declare_method(declared, dispatch, "area", &types, var, &vars, ty));
            }
            7 => return b.define(function, x),
            8 => return b.add_case(function, ty, pick(rng, &self.functions)),
            9 => return self.targets.push(b.target("next", &vars)),
            10 | 11 => {
                let var = if rng.bool() { b.var("v", own) } else { b.mutable("m", own) };
                self.vars.push(var);
                var.get()
            }
            12 => b.set(var, x),
            13..=15 => b.let_(var, x, y),
            16 => b.let_rec(&[(var, x)], y),
            17 => b.seq(&list),
            18 => b.typed(ty, x),
            19..=21 => b.lambda(&[var], own, x),
            22 => b.type_lambda(&[self.types[0]], x),
            23 | 24 => b.apply(x, &list),
            25 => b.instantiate(x, &types),
            26 => b.call(function, &types, &list),
            27 => b.func(function),
            28 => b.call_ptr(b.func_ptr(function, &types), &list),
            29 => b.if_(x, y, z),
            30 => b.switch(x, &[(index.into(), y)], z),
            31 => b.case(x, &[Arm::new(index, &vars, y)], Some(z)),
            32 => b.jump(target, &list),
            33 => b.block(target, x, y),
            34 => b.loop_(target, &list, x),
            35 => b.try_(x, var, y),
            36 => b.throw(b.box_(x)),
            37 => b.object(self.vars[0], &[], &[Method::new("area", &[], &[], x)], Some(y)),
            38 => b.call_method(x, "area", &types, &list),
            39 => b.binary(BinaryOp::Add, x, y),
            40 => b.compare(CompareOp::Eq, x, y),
            41 => b.field(b.tuple(&list), index),
            42 => b.array(own, &list),
            43 => b.guard(x, b.box_(y), b.box_(z)),
            44 => b.with_identity(x),
            45 | 46 => b.let_rec(&vars.iter().copied().zip(list).collect::<Vec<_>>(), y),
            47 => b.set_case_field(x, index, 0, y),
            _ => b.variant(ty, index, &list),
        };
        self.exprs.push(expr);
    }

    /// Makes the last expression the body of a function.
    fn finish(&self) -> Result<ilx::Verified, ilx::expr::Error> {
        let (b, body) = (self.b.clone(), self.exprs[self.exprs.len() - 1]);
        let result = b.type_of(body).unwrap_or(Type::UNIT);
        b.define(b.declare("main", &[], &self.vars[2..3], result), body);
        b.finish()
    }
}

#[test]
fn no_use_of_a_builder_panics_or_loses_its_position() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..crate::seeds(30) {
        let mut pool = Pool::new(seed);
        for _ in 0..60 {
            let before = pool.clone();
            pool.step();
            let Err(error) = pool.finish() else {
                accepted += 1;
                continue;
            };
            refused += 1;
            let is_placed = |mistake: &ilx::Error| mistake.file() == "careless.ml";
            assert!(error.mistakes().iter().all(is_placed), "seed {seed}: {error}");
            // A later expression may bind what is out of scope, but any other mistake is for good.
            let is_scope = |mistake: &ilx::Error| mistake.message().ends_with("not in scope");
            if !error.mistakes().iter().all(is_scope) || pool.exprs.len() == before.exprs.len() {
                pool = Pool { rng: pool.rng, ..before };
            }
        }
    }
    assert!(
        accepted > refused / 10 && refused > accepted / 10,
        "{accepted} accepted, {refused} refused"
    );
}
