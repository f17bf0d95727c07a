//! Expressions. OCaml evaluates operands from right to left, and ILX from left to right.

use ilx::expr::Expr;
use ilx::{BinaryOp, CompareOp, Type};

use super::number::{INT, INT32, INT64};

use super::{Binding, Translator};
use crate::limits::with_stack;
use crate::syntax::{Constant, Direction};
use crate::typed::{self, ExprKind, Tag, VarId};
use crate::types::{Builtin, Node, Ty};

/// A list or array literal longer than this is built by a sequence, which does not nest.
const SHORT_LITERAL: usize = 8;

/// An array of more literals than this is filled from constant data, by a loop.
const TABLE: usize = 64;

/// Whether `source` is data that is written out in full, in at most `depth` levels.
fn is_literal(source: &typed::Expr, depth: u32) -> bool {
    match &source.kind {
        ExprKind::Constant(_) => true,
        ExprKind::Product(parts)
        | ExprKind::Construct(Tag::Variant { .. } | Tag::Polymorphic(_), parts)
        | ExprKind::List(parts, None) => {
            depth > 0 && parts.iter().all(|part| is_literal(part, depth - 1))
        }
        _ => false,
    }
}

/// Whether `source` can be evaluated at any time, judging by `depth` levels of it.
pub(super) fn is_movable(source: &typed::Expr, depth: u32) -> bool {
    let all = |parts: &[typed::Expr]| depth > 0 && parts.iter().all(|p| is_movable(p, depth - 1));
    match &source.kind {
        ExprKind::Constant(_) | ExprKind::Variable(..) => true,
        ExprKind::Primitive(_) | ExprKind::Function(..) | ExprKind::Lazy(_) => true,
        ExprKind::Product(parts) | ExprKind::Construct(_, parts) => all(parts),
        ExprKind::List(items, None) => all(items),
        ExprKind::Apply(function, args) => {
            matches!(&function.kind, ExprKind::Primitive(primitive)
                if super::primitive::is_pure(primitive) && primitive.arity == args.len())
                && all(args)
        }
        _ => false,
    }
}

impl<'p> Translator<'p> {
    pub(super) fn expr(&mut self, source: &'p typed::Expr) -> Expr {
        // Whatever is built for `source`, before or after its parts, then has its position.
        let outer = self.place;
        self.locate(source.place);
        let code = match self.replay.get(&std::ptr::from_ref(source)) {
            Some(&replay) => self.replayed(source, replay),
            None => with_stack(|| self.form(source)),
        };
        self.locate(outer);
        code
    }

    /// As [`Self::expr`], with a type even if it never returns.
    pub(super) fn typed_expr(&mut self, source: &'p typed::Expr) -> Expr {
        let code = self.expr(source);
        if self.b.type_of(code).is_some() { code } else { self.b.typed(self.ty(source.ty), code) }
    }

    pub(super) fn form(&mut self, source: &'p typed::Expr) -> Expr {
        let b = self.b;
        if self.problem.is_some() {
            return b.trap();
        }
        match &source.kind {
            ExprKind::Constant(constant) => self.constant(constant),
            ExprKind::Variable(var, type_args) => self.variable(*var, type_args, Some(source.ty)),
            ExprKind::Primitive(primitive) => {
                let code = self.primitive_value(primitive, source);
                self.shared_constant(source, code)
            }
            ExprKind::Apply(function, args) => self.apply(function, args, source),
            ExprKind::Function(params, body) => {
                let params: Vec<_> = params.iter().map(|&param| self.local(param)).collect();
                let result = self.ty(body.ty);
                let body = self.expr(body);
                self.locate(source.place);
                self.closure(b.lambda(&params, result, body))
            }
            ExprKind::Let(definitions, body) => self.locals(definitions, &mut |t| t.expr(body)),
            ExprKind::Product(parts) | ExprKind::MutableRecord(parts) => {
                let ty = self.ty(source.ty);
                let code = self.operands(parts, |_, fields| b.construct(ty, fields));
                self.shared_constant(source, code)
            }
            ExprKind::Update(update) => self.update(update, source),
            ExprKind::Field(record, index, type_args) => {
                b.instantiate(b.field(self.expr(record), *index), &self.tys(type_args))
            }
            ExprKind::SetField(record, index, value) => self
                .operands([&**record, value], |_, parts| b.set_field(parts[0], *index, parts[1])),
            ExprKind::Polymorphic(value) => {
                let Node::Forall(params, body) = self.program.types.node(source.ty) else {
                    unreachable!("a polymorphic field has a `forall` type")
                };
                if self.is_clause(params, *body) {
                    return self.clause(params[0], value);
                }
                let generics = self.generics(params.len());
                b.type_lambda(
                    &generics,
                    self.with_types(params, &generics, |t| t.typed_expr(value)),
                )
            }
            ExprKind::Pack(module) => {
                let ty = self.ty(source.ty);
                let Some((_, cases)) = self.layout(ty) else { return b.trap() };
                let module = self.typed_expr(module);
                b.construct(ty, &[self.convert_boxes(module, cases[0][0])])
            }
            ExprKind::Convert(value) => {
                let value = self.typed_expr(value);
                let ty = self.ty(source.ty);
                self.convert_boxes(value, ty)
            }
            ExprKind::Construct(tag, args) => {
                let code =
                    self.operands(args, |t, values| t.construct(source.ty, *tag, args, values));
                self.shared_constant(source, code)
            }
            ExprKind::List(items, tail) => {
                let code = self.list(items, tail.as_deref(), source.ty);
                self.shared_constant(source, code)
            }
            ExprKind::Array(items) => self.array(items, source.ty),
            // OCaml does not delay what takes no computing.
            ExprKind::Lazy(body) if self.is_immediate(body) => {
                let thunk = b.func_type(&[Type::UNIT], self.ty(body.ty));
                b.construct(self.ty(source.ty), &[b.zero(thunk), self.expr(body)])
            }
            ExprKind::Lazy(body) => {
                let ty = self.ty(source.ty);
                let result = self.ty(body.ty);
                let body = self.expr(body);
                self.lazy(ty, result, body)
            }
            ExprKind::Match { .. } => self.match_(source, None),
            ExprKind::If(parts) => {
                b.if_(self.expr(&parts[0]), self.expr(&parts[1]), self.expr(&parts[2]))
            }
            ExprKind::Sequence(steps) => b.seq(&Vec::from_iter(steps.iter().map(|s| self.expr(s)))),
            ExprKind::While(parts) => b.while_(self.expr(&parts[0]), self.expr(&parts[1])),
            ExprKind::For(var, direction, parts) => self.for_(*var, *direction, parts),
            ExprKind::AssertFailure => self.raise_located("Assert_failure", source.place),
        }
    }

    /// Whether `source` is a literal, a function, a constructor without arguments, or a variable
    /// that is sure to have its value.
    fn is_immediate(&self, source: &typed::Expr) -> bool {
        match &source.kind {
            ExprKind::Constant(_) | ExprKind::Function(..) => true,
            ExprKind::Construct(_, parts) | ExprKind::List(parts, None) => parts.is_empty(),
            ExprKind::Variable(var, _) => !self.program.recursive_data.contains(var),
            _ => false,
        }
    }

    fn constant(&mut self, constant: &Constant) -> Expr {
        match *constant {
            Constant::Unit => self.b.unit(),
            Constant::Bool(value) => self.b.lit(value),
            Constant::Int(n) => self.integer_constant(n, INT),
            Constant::Int32(n) => self.integer_constant(n.into(), INT32),
            Constant::Int64(n) => self.integer_constant(n, INT64),
            Constant::Nativeint(_) => unreachable!("the checker makes it a record"),
            Constant::Float(x) => self.b.lit(x),
            Constant::Char(c) => self.b.lit(c),
            Constant::String(ref text) => self.b.string(text),
        }
    }

    pub(super) fn type_arguments(&mut self, var: VarId, given: &[Ty]) -> Vec<Type> {
        self.arguments(
            &self.program.variables[var].scheme.params,
            &self.program.type_arguments(var, given),
        )
    }

    /// A use of `var`, with the type of the use if that may differ from the variable's.
    pub(super) fn variable(&mut self, var: VarId, type_args: &[Ty], ty: Option<Ty>) -> Expr {
        let code = self.instance(var, type_args, ty);
        match self.bindings.get(&var) {
            Some(&Binding::Instance(value)) if value == code => code,
            _ => self.shared_instance(var, type_args, code),
        }
    }

    /// As [`Self::variable`], but a polymorphic value may be made anew.
    pub(super) fn instance(&mut self, var: VarId, type_args: &[Ty], ty: Option<Ty>) -> Expr {
        let type_args = self.type_arguments(var, type_args);
        if let Some(function) = self.function(var) {
            return self.closure(self.b.call(function, &type_args, &[]));
        }
        match (self.bindings.get(&var).copied(), ty) {
            (Some(Binding::Instance(value)), Some(ty)) => {
                let ty = self.ty(ty);
                self.coerce(self.refined(value), ty)
            }
            (Some(Binding::Instance(value)), None) => self.refined(value),
            (Some(Binding::Value(value)), _) => self.refined(self.b.instantiate(value, &type_args)),
            // Its definition never finishes.
            _ => self.b.trap(),
        }
    }

    /// Evaluates `sources` from right to left, and passes code for their values to `build`, which
    /// must evaluate each once, and before it has any effect.
    pub(super) fn operands(
        &mut self,
        sources: impl IntoIterator<Item = &'p typed::Expr>,
        build: impl FnOnce(&mut Self, &[Expr]) -> Expr,
    ) -> Expr {
        // The leftmost one with effects is the last to run, so it can stay where it is.
        let mut has_effects = false;
        let must_save = |source: &typed::Expr| {
            !is_movable(source, 3) && std::mem::replace(&mut has_effects, true)
        };
        self.saving(sources, must_save, build)
    }

    /// Evaluates those of `sources` that `must_save` picks into variables, from right to left.
    pub(super) fn saving(
        &mut self,
        sources: impl IntoIterator<Item = &'p typed::Expr>,
        mut must_save: impl FnMut(&typed::Expr) -> bool,
        build: impl FnOnce(&mut Self, &[Expr]) -> Expr,
    ) -> Expr {
        let b = self.b;
        let mut saved = Vec::new();
        let mut values = Vec::new();
        for source in sources {
            let mut code = self.typed_expr(source);
            if let (true, Some(ty)) = (must_save(source), b.type_of(code)) {
                let var = b.var("operand", ty);
                saved.push((var, std::mem::replace(&mut code, var.get())));
            }
            values.push(code);
        }
        let built = build(self, &values);
        saved.into_iter().fold(built, |inner, (var, code)| b.let_(var, code, inner))
    }

    /// A constructor of type `ty`, applied to `values`, which are those of `args`.
    fn construct(&mut self, ty: Ty, tag: Tag, args: &[typed::Expr], values: &[Expr]) -> Expr {
        match tag {
            Tag::Variant { count: 1, .. } => {
                let ty = self.ty(ty);
                if self.can_disguise(ty) {
                    self.b.variant(ty, 0, values)
                } else {
                    self.b.construct(ty, values)
                }
            }
            Tag::Variant { index, .. } => self.b.variant(self.ty(ty), index, values),
            Tag::Exception(id) => self.new_exception(id, values),
            Tag::Polymorphic(hash) => {
                let argument = args.first().map(|arg| (values[0], self.ty(arg.ty)));
                self.tagged(hash, argument)
            }
            Tag::Hide => self.hide(ty, values[0], args[0].ty),
        }
    }

    /// `lazy body`, of type `ty`, where `body` has type `result`.
    pub(super) fn lazy(&mut self, ty: Type, result: Type, body: Expr) -> Expr {
        let b = self.b;
        b.construct(ty, &[b.lambda(&[b.var("force", Type::UNIT)], result, body), b.zero(result)])
    }

    pub(super) fn force(&mut self, cell: Expr) -> Expr {
        let result = self.b.type_of(self.b.field(cell, 1)).unwrap_or(Type::UNIT);
        self.call_support("force", &[result], &[cell])
    }

    fn list(&mut self, items: &'p [typed::Expr], tail: Option<&'p typed::Expr>, ty: Ty) -> Expr {
        let b = self.b;
        let ty = self.ty(ty);
        let (nil, cons) = (|| b.variant(ty, 0, &[]), |item, rest| b.variant(ty, 1, &[item, rest]));
        if items.len() <= SHORT_LITERAL || self.is_tying {
            return self.operands(items.iter().chain(tail), |_, parts| {
                let (items, tail) = parts.split_at(items.len());
                let tail = tail.first().copied().unwrap_or_else(nil);
                items.iter().rev().fold(tail, |rest, &item| cons(item, rest))
            });
        }
        let tail = tail.map_or_else(nil, |tail| self.expr(tail));
        self.long_list(items, tail, ty)
    }

    fn long_list(&mut self, items: &'p [typed::Expr], tail: Expr, ty: Type) -> Expr {
        let b = self.b;
        let list = b.mutable("list", ty);
        let cons = |item, rest| b.variant(ty, 1, &[item, rest]);
        let steps = items.iter().rev().map(|item| b.set(list, cons(self.expr(item), list.get())));
        b.let_(list, tail, b.seq(&steps.chain([list.get()]).collect::<Vec<_>>()))
    }

    fn array(&mut self, items: &'p [typed::Expr], ty: Ty) -> Expr {
        let b = self.b;
        let ilx::TypeKind::Array(element) = b.kind(self.ty(ty)) else { return b.trap() };
        if items.is_empty() {
            return b.zero(b.array_type(element));
        }
        if items.len() <= SHORT_LITERAL || self.is_tying {
            return self.operands(items, |_, items| b.array(element, items));
        }
        let empty = b.new_array(element, b.lit(items.len() as i64), b.zero(element));
        b.bind("array", empty, |array| {
            if items.len() > TABLE && items.iter().all(|item| is_literal(item, 4)) {
                return self.fill_from_table(array, element, items);
            }
            let items = items.iter().enumerate().rev();
            let steps =
                items.map(|(i, item)| b.set_element(array, b.lit(i as i64), self.expr(item)));
            b.seq(&steps.chain([array]).collect::<Vec<_>>())
        })
    }

    /// Stores `items` in `array`, which it gives. A list of literals becomes a constant, so this is
    /// no more code than one loop, where a store for each item would be most of a program's.
    fn fill_from_table(&mut self, array: Expr, element: Type, items: &'p [typed::Expr]) -> Expr {
        let b = self.b;
        let ty = self.named(Builtin::List.decl(), vec![element]);
        let table = self.long_list(items, b.variant(ty, 0, &[]), ty);
        let index = b.var("index", Type::I64);
        let rest = b.var("rest", ty);
        let top = b.target("fill", &[index, rest]);
        let [head, tail] = [0, 1].map(|field| b.case_field(rest.get(), 1, field));
        let next = b.jump(top, &[b.binary(BinaryOp::Add, index.get(), b.lit(1i64)), tail]);
        let step = b.seq(&[b.set_element(array, index.get(), head), next]);
        b.loop_(top, &[b.lit(0i64), table], b.if_(b.is_case(rest.get(), 1), step, array))
    }

    /// The loop counts in plain values, which are ready to be indices and have room for one more step.
    fn for_(&mut self, var: VarId, direction: Direction, parts: &'p [typed::Expr; 3]) -> Expr {
        let b = self.b;
        let (continues, step) = match direction {
            Direction::Up => (CompareOp::Le, 1i64),
            Direction::Down => (CompareOp::Ge, -1),
        };
        let [first, last] = [&parts[0], &parts[1]].map(|bound| self.typed_expr(bound));
        let count = b.var("count", Type::I64);
        let top = b.target("for", &[count]);
        let body = b.let_(self.local(var), self.represent(count.get(), INT), self.expr(&parts[2]));
        let next = b.jump(top, &[b.binary(BinaryOp::Add, count.get(), b.lit(step))]);
        b.bind("first", self.plain(first), |first| {
            b.bind("last", self.plain(last), |last| {
                let is_inside = b.compare(continues, count.get(), last);
                b.loop_(top, &[first], b.if_(is_inside, b.seq(&[body, next]), b.unit()))
            })
        })
    }
}
