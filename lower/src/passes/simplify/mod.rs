//! The simplifier: an online partial evaluator that copies a function, improving it as it goes.
//!
//! One walk in reverse postorder folds constants, numbers values, drops decided tests, forwards
//! stores to loads, resolves virtual calls and inlines. Inlining is the same walk over the callee,
//! so each call that it uncovers is resolved at once, and a tower of closures collapses in a single
//! pass. A block that turns out to be dead is never copied.

mod calls;
mod facts;
mod fold;
mod memory;
mod objects;
mod ranges;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::optimiser::Optimiser;
use crate::passes::tidy::tidy;
use crate::ssa::*;
use crate::world::Position;
use facts::Facts;
use memory::Memory;

/// Leaves `func` tidy. Tells whether it learned something of a loop that another run could use.
pub fn simplify(optimiser: &mut Optimiser, id: Func, func: &mut Function) -> bool {
    simplify_replacing(optimiser, id, func, None)
}

/// Simplifies; with a `replacement`, that body is inlined for each call of that function, and
/// nothing else is.
pub fn simplify_replacing(
    optimiser: &mut Optimiser,
    id: Func,
    func: &mut Function,
    replacement: Option<(Func, &Function)>,
) -> bool {
    let mut simplifier = Simplifier {
        optimiser,
        id,
        out: Function::new(func.name.clone(), func.results.clone()),
        block: Function::ENTRY,
        position: Position::default(),
        facts: Facts::new(),
        memory: Memory::default(),
        inlining: Vec::new(),
        replacement,
        learned_of_loop: false,
    };
    let params = simplifier.add_params_like(Function::ENTRY, func, Function::ENTRY);
    simplifier.walk(
        func,
        params,
        Site { is_tail: true, catches: false, position: Position::default() },
    );
    *func = simplifier.out;
    tidy(func) || simplifier.learned_of_loop
}

struct Simplifier<'a, 'o> {
    optimiser: &'a mut Optimiser<'o>,
    id: Func,
    out: Function,
    /// Where code is being added, and where that code came from.
    block: Block,
    position: Position,
    facts: Facts,
    memory: Memory,
    /// The functions whose bodies are being walked, apart from `id`'s own.
    inlining: Vec<Func>,
    replacement: Option<(Func, &'a Function)>,
    learned_of_loop: bool,
}

/// A path that has got as far as a block of the source. Its last block in the copy has no exit yet.
struct Arrival {
    block: Block,
    args: Values,
    memory: Memory,
}

type Arrivals = SmallVec<[Arrival; 1]>;

/// Where a call stands in the function being made.
#[derive(Clone, Copy)]
struct Site {
    /// Whether its result is the function's.
    is_tail: bool,
    /// Whether the function catches what it throws.
    catches: bool,
    /// The frame that it adds to a backtrace.
    position: Position,
}

/// The paths that leave a call without leaving the function.
#[derive(Default)]
struct Outcome {
    returns: Arrivals,
    throws: Arrivals,
}

/// The state of the walk over one body.
struct Frame<'s> {
    source: &'s Function,
    site: Site,
    values: SecondaryMap<Value, Option<Value>>,
    arrivals: Vec<Arrivals>,
    last_position: (Position, Position),
    outcome: Outcome,
}

impl Simplifier<'_, '_> {
    /// Copies `source`, whose blocks are in reverse postorder, from the current block on.
    fn walk(&mut self, source: &Function, args: Values, site: Site) -> Outcome {
        let mut frame = Frame {
            source,
            site,
            values: SecondaryMap::with_capacity(source.values.len()),
            arrivals: source.blocks.keys().map(|_| Arrivals::new()).collect(),
            last_position: (Position::default(), site.position),
            outcome: Outcome::default(),
        };
        let mut is_header = vec![false; source.blocks.len()];
        for (block, data) in &source.blocks {
            data.exit
                .successors()
                .filter(|&next| next <= block)
                .for_each(|next| is_header[next.index()] = true);
        }
        frame.arrivals[0].push(self.arrival(self.block, args));
        let (mut loops, source_loops) = (Vec::new(), std::cell::OnceCell::new());
        for (block, data) in &source.blocks {
            let arrivals = std::mem::take(&mut frame.arrivals[block.index()]);
            if arrivals.is_empty() {
                continue;
            }
            let mut args = self.merge(arrivals);
            if is_header[block.index()] {
                let header = self.add_block(self.block);
                self.exit(Exit::Jump(Target { block: header, args: args.clone() }));
                loops.push((block, header, args));
                args = self.add_params_like(header, source, block);
                self.block = header;
                self.memory.enter_loop(source, block, &source_loops);
            }
            for (&param, arg) in data.params.iter().zip(args) {
                self.bind(&mut frame, param, arg);
            }
            if data.insts.iter().all(|&inst| self.copy_inst(&mut frame, inst)) {
                self.locate(&mut frame, data.position);
                self.copy_exit(&mut frame, &data.exit);
            }
        }
        for (block, header, first_args) in loops {
            self.close_loop(
                header,
                &first_args,
                std::mem::take(&mut frame.arrivals[block.index()]),
            );
        }
        frame.outcome
    }

    fn add_block(&mut self, dominator: Block) -> Block {
        let block = self.out.add_block();
        self.facts.add_block(block, dominator);
        block
    }

    fn add_params_like(&mut self, block: Block, source: &Function, model: Block) -> Values {
        let add = |&like: &Value| {
            let param = self.out.add_param(block, source.ty(like));
            self.out.values[param].shape = source.values[like].shape;
            param
        };
        source.blocks[model].params.iter().map(add).collect()
    }

    fn exit(&mut self, exit: Exit) {
        self.out.set_exit(self.block, exit, self.position);
    }

    fn arrival(&self, block: Block, args: Values) -> Arrival {
        Arrival { block, args, memory: self.memory.clone() }
    }

    /// Goes on where `arrivals` meet, and gives the values that they bring.
    fn merge(&mut self, mut arrivals: Arrivals) -> Values {
        if arrivals.len() == 1 {
            let only = arrivals.remove(0);
            (self.block, self.memory) = (only.block, only.memory);
            return only.args;
        }
        let blocks = arrivals.iter().map(|arrival| arrival.block);
        let dominator = blocks.reduce(|a, b| self.facts.common_dominator(a, b));
        let block = self.add_block(dominator.expect("some path arrives"));
        let mut targets = vec![Target::to(block); arrivals.len()];
        let mut merged = arrivals[0].args.clone();
        for (index, value) in merged.iter_mut().enumerate() {
            if arrivals.iter().all(|arrival| arrival.args[index] == *value) {
                continue;
            }
            let mut shape = self.shape_at(*value, arrivals[0].block);
            for (arrival, target) in arrivals.iter().zip(&mut targets) {
                let arg = arrival.args[index];
                shape = self.optimiser.catalog.join(shape, self.shape_at(arg, arrival.block));
                // A constant here may decide a test after the merge.
                let is_small = matches!(self.out.ty(arg), Ty::BOOL | Ty::TAG);
                target.args.push(if is_small {
                    self.facts.value_at(arg, arrival.block)
                } else {
                    arg
                });
            }
            *value = self.out.add_param(block, self.out.ty(*value));
            self.out.values[*value].shape = shape;
        }
        for (arrival, target) in arrivals.iter().zip(targets) {
            self.out.blocks[arrival.block].exit = Exit::Jump(target);
        }
        self.memory = Memory::common(arrivals.into_iter().map(|arrival| arrival.memory));
        self.block = block;
        merged
    }

    /// Adds the back edges of a loop, and notes each parameter whose shape they all agree on.
    fn close_loop(&mut self, header: Block, first_args: &[Value], back_edges: Arrivals) {
        for (index, &first) in first_args.iter().enumerate() {
            let param = self.out.blocks[header].params[index];
            let later = back_edges.iter().filter(|edge| edge.args[index] != param);
            let shapes = later.map(|edge| self.shape_at(edge.args[index], edge.block));
            let shape =
                shapes.fold(self.shape_at(first, header), |a, b| self.optimiser.catalog.join(a, b));
            if shape.is_some() && self.out.values[param].shape.is_none() {
                self.out.values[param].shape = shape;
                self.learned_of_loop = true;
            }
        }
        for Arrival { block, args, .. } in back_edges {
            self.out.blocks[block].exit = Exit::Jump(Target { block: header, args });
        }
    }

    fn bind(&mut self, frame: &mut Frame, source: Value, mut value: Value) {
        if let Some(shape) = frame.source.values[source].shape {
            self.learn_shape(value, shape);
        }
        if let Some(constant) =
            self.shape_of(value).and_then(|shape| self.optimiser.catalog.sole_object(shape))
        {
            value = self.out.constant(constant);
        }
        if let Some(Some(name)) = frame.source.names.get(source) {
            self.out.names[value].get_or_insert_with(|| name.clone());
        }
        frame.values[source] = Some(value);
    }

    fn operands(&mut self, frame: &mut Frame, values: &[Value]) -> Values {
        let operand = |&value: &Value| {
            *frame.values[value].get_or_insert_with(|| {
                self.out
                    .constant(frame.source.as_const(value).expect("a use follows its definition"))
            })
        };
        values.iter().map(operand).collect()
    }

    fn locate(&mut self, frame: &mut Frame, position: Position) {
        if frame.last_position.0 != position {
            frame.last_position =
                (position, self.optimiser.catalog.inlined(position, frame.site.position));
        }
        self.position = frame.last_position.1;
    }

    /// Tells whether control can get past the instruction.
    fn copy_inst(&mut self, frame: &mut Frame, inst: Value) -> bool {
        let data = &frame.source.values[inst];
        let args = self.operands(frame, &data.args);
        self.locate(frame, data.position);
        if let Op::TrapIf(when, trap) = data.op {
            return self.trap_if(args[0], when, trap);
        }
        let value = self.inst(data.op, &args, data.ty);
        self.bind(frame, inst, value);
        true
    }

    fn trap_if(&mut self, condition: Value, when: bool, trap: Trap) -> bool {
        let (condition, is_negated) = self.condition(condition);
        let when = when != is_negated;
        match self.out.as_literal(condition) {
            Some(literal) if literal == when.into() => {
                self.exit(Exit::Trap(trap));
                return false;
            }
            Some(_) => {}
            None => {
                self.emit(Op::TrapIf(when, trap), &[condition], Ty::Void);
                self.learn(self.block, condition, (!when).into());
            }
        }
        true
    }

    /// A `bool` without its `not`, and whether it had one.
    fn condition(&mut self, value: Value) -> (Value, bool) {
        match self.definition(value) {
            (Op::Unary(ilx::UnaryOp::Not), &[inner]) => (self.known(inner), true),
            _ => (self.known(value), false),
        }
    }

    fn follow(&mut self, frame: &mut Frame, from: Block, target: &Target) {
        let args = self.operands(frame, &target.args);
        frame.arrivals[target.block.index()].push(self.arrival(from, args));
    }

    /// Ends the block with a branch, and gives the new blocks for true and for false.
    fn branch(&mut self, condition: Value) -> [Block; 2] {
        let arms = [true, false].map(|holds| {
            let arm = self.add_block(self.block);
            self.learn(arm, condition, holds.into());
            arm
        });
        self.exit(Exit::Branch(condition, arms.map(Target::to)));
        arms
    }

    fn copy_exit(&mut self, frame: &mut Frame, exit: &Exit) {
        let operands = self.operands(frame, exit.operands());
        let is_possible = |target: &&Target| !frame.source.is_impossible(target.block);
        let mut possible = exit.targets().iter().filter(is_possible);
        match exit {
            _ if let Some(only) =
                possible.next().filter(|&first| possible.all(|other| other == first)) =>
            {
                self.follow(frame, self.block, only);
            }
            Exit::Jump(_) | Exit::Impossible => self.exit(Exit::Impossible),
            Exit::Branch(_, targets) => {
                let (condition, is_negated) = self.condition(operands[0]);
                let target = |holds: bool| &targets[usize::from(holds == is_negated)];
                if let Some(literal) = self.out.as_literal(condition) {
                    return self.follow(frame, self.block, target(literal.bits() != 0));
                }
                let [if_true, if_false] = self.branch(condition);
                self.follow(frame, if_true, target(true));
                self.follow(frame, if_false, target(false));
            }
            Exit::Switch(_, targets) => self.switch(frame, operands[0], targets),
            Exit::Call(call) => self.copy_call(frame, call, operands),
            Exit::Return(_) if frame.site.is_tail => self.exit(Exit::Return(operands)),
            Exit::Return(_) => frame.outcome.returns.push(self.arrival(self.block, operands)),
            Exit::Throw(_) if frame.site.catches => {
                frame.outcome.throws.push(self.arrival(self.block, operands))
            }
            Exit::Throw(_) => self.exit(Exit::Throw(operands[0])),
            Exit::Trap(trap) => self.exit(Exit::Trap(*trap)),
        }
    }

    fn switch(&mut self, frame: &mut Frame, index: Value, targets: &[Target]) {
        let (index, last) = (self.known(index), targets.len() - 1);
        if let Some(literal) = self.out.as_literal(index) {
            return self.follow(
                frame,
                self.block,
                &targets[literal.bits().min(last as u64) as usize],
            );
        }
        let Ty::Scalar(scalar) = self.out.ty(index) else { unreachable!("an index is an integer") };
        let mut arms = indexmap::IndexMap::<
            &Target,
            (Block, Option<usize>),
            rustc_hash::FxBuildHasher,
        >::default();
        let mut copies = Vec::with_capacity(targets.len());
        for (case, target) in targets.iter().enumerate() {
            let arm = arms.entry(target).and_modify(|arm| arm.1 = None);
            copies.push(Target::to(
                arm.or_insert_with(|| (self.add_block(self.block), Some(case))).0,
            ));
        }
        self.exit(Exit::Switch(index, copies));
        for (target, (arm, only_case)) in arms {
            if let Some(case) = only_case.filter(|&case| case != last) {
                self.learn(arm, index, ilx::Literal::from_bits(scalar, case as u64));
            }
            self.follow(frame, arm, target);
        }
    }

    fn copy_call(&mut self, frame: &mut Frame, call: &Call, args: Values) {
        let (site, results) = match call.then {
            Then::Return => (frame.site, frame.source.results.clone()),
            Then::Next(next) | Then::Catch { next, .. } => {
                let catches = frame.site.catches || matches!(call.then, Then::Catch { .. });
                let results = frame.source.tys(&frame.source.blocks[next].params);
                (Site { is_tail: false, catches, position: self.position }, results)
            }
        };
        let Outcome { returns, throws } = self.call(call, args, &results, site);
        match call.then {
            Then::Return => frame.outcome.returns.extend(returns),
            Then::Next(next) | Then::Catch { next, .. } => {
                frame.arrivals[next.index()].extend(returns)
            }
        }
        match call.then {
            Then::Catch { handler, .. } => frame.arrivals[handler.index()].extend(throws),
            Then::Return | Then::Next(_) => frame.outcome.throws.extend(throws),
        }
    }
}

#[test]
fn a_local_closure_becomes_an_addition() {
    let text = "
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn f(a: i64): i64 { ldarg a; newclo Add; ldc i64 2; ldc i64 3; mul; tail callfunc (i64) : i64 }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &[], &["simplify"]), @"
    f -> (i64) {
    b0(v0: i64):
      jump b1()
    b1():
      v1 = new Add(v0)
      v4 = mul(2, 3)
      v6 = ceq(v1, null)
      trap NullReference if(v6)
      tail call virtual Invoke(v1, v4)
    }

    becomes

    f -> (i64) {
    b0(v0: i64):
      v2 = add(v0, 6)
      return(v2)
    }
    ");
}
