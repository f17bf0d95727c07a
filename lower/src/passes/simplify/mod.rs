//! The simplifier: an online partial evaluator that copies a function, improving it as it goes.
//!
//! One walk in reverse postorder folds constants, numbers values, drops decided tests, forwards
//! stores to loads, resolves virtual calls and inlines. Inlining is the same walk over the callee,
//! so each call that it uncovers is resolved at once, and a tower of closures collapses in a single
//! pass. A block that turns out to be dead is never copied.

mod assertions;
mod calls;
mod context;
mod facts;
mod fold;
mod memory;
mod objects;

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

pub use self::context::{Argument, Context, Part, Worker};
use self::{facts::Facts, memory::Memory};
use crate::ssa::*;
use crate::world::Position;

/// Tells whether it learned something of a loop that another run could use.
pub fn simplify(context: &mut dyn Context, func: &mut Function) -> bool {
    let mut simplifier = Simplifier {
        recheck: context.rechecks(),
        context,
        out: Function::like(func),
        block: Function::ENTRY,
        position: Position::default(),
        facts: Facts::new(func),
        memory: Memory::default(),
        escaped: EntitySet::new(),
        inlining: Vec::new(),
        learned_of_loop: false,
    };
    let params = simplifier.add_params_like(Function::ENTRY, func, Function::ENTRY);
    let site = Site {
        results: &func.results,
        is_tail: true,
        is_nested: false,
        catches: false,
        wants_origin: false,
        position: Position::default(),
    };
    simplifier.walk(func, params, &site);
    *func = simplifier.out;
    simplifier.learned_of_loop
}

struct Simplifier<'a> {
    context: &'a mut dyn Context,
    recheck: bool,
    out: Function,
    /// Where code is being added, and where that code came from.
    block: Block,
    position: Position,
    facts: Facts,
    memory: Memory,
    /// The new objects that have been passed to a call. This only guides inlining.
    escaped: EntitySet<Value>,
    /// The functions whose bodies are being inlined, the outermost first.
    inlining: Vec<Func>,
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
struct Site<'s> {
    results: &'s [Ty],
    /// Whether its results are the function's.
    is_tail: bool,
    /// As [`Call::is_nested`].
    is_nested: bool,
    /// Whether the function catches what it throws.
    catches: bool,
    /// Whether that handler may rethrow, and so takes the exception's origin too.
    wants_origin: bool,
    /// The frame that it adds to a backtrace.
    position: Position,
}

/// The paths that leave a call without leaving the function.
#[derive(Default)]
struct Outcome {
    returns: Arrivals,
    throws: Arrivals,
}

impl Outcome {
    fn extend(&mut self, more: Outcome) {
        self.returns.extend(more.returns);
        self.throws.extend(more.throws);
    }
}

/// A loop whose back edges are still to come.
struct OpenLoop {
    /// Its header in the source, and in the copy.
    source: Block,
    header: Block,
    /// The block that enters it, and what that passes.
    preheader: Block,
    first_args: Values,
}

/// The state of the walk over one body.
struct Frame<'s> {
    source: &'s Function,
    site: &'s Site<'s>,
    /// By the index of each value of the source, its copy.
    values: Vec<Option<Value>>,
    arrivals: Vec<Arrivals>,
    last_position: (Position, Position),
    outcome: Outcome,
    use_counts: OnceCell<SecondaryMap<Value, u32>>,
}

impl Frame<'_> {
    /// Whether the handler of a call that goes on as `then` uses the origin of what it catches.
    fn wants_origin(&self, then: Then) -> bool {
        let Then::Catch { handler, .. } = then else { return self.site.wants_origin };
        let origin = self.source.blocks[handler].params.get(1);
        origin.is_some_and(|&it| self.use_counts.get_or_init(|| self.source.use_counts())[it] > 0)
    }
}

impl Simplifier<'_> {
    /// Copies `source`, whose blocks are in reverse postorder, from the current block on.
    fn walk(&mut self, source: &Function, args: Values, site: &Site) -> Outcome {
        let mut frame = Frame {
            source,
            site,
            values: vec![None; source.values.len()],
            arrivals: source.blocks.keys().map(|_| Arrivals::new()).collect(),
            last_position: (Position::default(), site.position),
            outcome: Outcome::default(),
            use_counts: OnceCell::new(),
        };
        let mut is_header = vec![false; source.blocks.len()];
        for (block, data) in &source.blocks {
            data.exit
                .successors()
                .filter(|&next| next <= block)
                .for_each(|next| is_header[next.index()] = true);
        }
        frame.arrivals[0].push(self.arrival(self.block, args));
        let mut loops = Vec::new();
        let source_loops = OnceCell::new();
        for (block, data) in &source.blocks {
            let arrivals = std::mem::take(&mut frame.arrivals[block.index()]);
            if arrivals.is_empty() {
                continue;
            }
            let mut args = self.merge(arrivals);
            if is_header[block.index()] {
                let header = self.add_block(self.block);
                self.exit(Exit::Jump(Target { block: header, args: args.clone() }));
                loops.push(OpenLoop {
                    source: block,
                    header,
                    preheader: self.block,
                    first_args: args,
                });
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
        for open in loops {
            let back_edges = std::mem::take(&mut frame.arrivals[open.source.index()]);
            self.close_loop(open, back_edges);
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
                shape = self.context.catalog().join(shape, self.shape_at(arg, arrival.block));
                // A constant here may decide a test after the merge.
                let is_small = matches!(self.out.ty(arg), Ty::BOOL | Ty::TAG);
                self.block = arrival.block;
                target.args.push(if is_small { self.known(arg) } else { arg });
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
    ///
    /// Each value is judged at the end of the block that passes it. By now the header has facts of
    /// its own, but those were learned part of the way through the first round.
    fn close_loop(&mut self, open: OpenLoop, back_edges: Arrivals) {
        let OpenLoop { header, preheader, first_args, .. } = open;
        for (index, &first) in first_args.iter().enumerate() {
            let param = self.out.blocks[header].params[index];
            let later = back_edges.iter().filter(|edge| edge.args[index] != param);
            let shapes = later.map(|edge| self.shape_at(edge.args[index], edge.block));
            let shape = shapes
                .fold(self.shape_at(first, preheader), |a, b| self.context.catalog().join(a, b));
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
            self.shape_of(value).and_then(|shape| self.context.catalog_mut().sole_object(shape))
        {
            self.assert_shapes(&[value]);
            value = self.out.constant(constant);
        }
        if let Some(Some(name)) = frame.source.names.get(source) {
            self.out.names[value].get_or_insert_with(|| name.clone());
        }
        frame.values[source.index()] = Some(value);
    }

    fn operands(&mut self, frame: &mut Frame, values: &[Value]) -> Values {
        let operand = |&value: &Value| {
            *frame.values[value.index()].get_or_insert_with(|| {
                self.out
                    .constant(frame.source.as_const(value).expect("a use follows its definition"))
            })
        };
        values.iter().map(operand).collect()
    }

    fn locate(&mut self, frame: &mut Frame, position: Position) {
        if frame.last_position.0 != position {
            frame.last_position =
                (position, self.context.catalog_mut().inlined(position, frame.site.position));
        }
        self.position = frame.last_position.1;
    }

    /// Tells whether control can get past the instruction.
    fn copy_inst(&mut self, frame: &mut Frame, inst: Value) -> bool {
        let data = &frame.source.values[inst];
        let args = self.operands(frame, &data.args);
        self.locate(frame, data.position);
        match data.op {
            Op::TrapIf { when, trap } => return self.trap_if(args[0], when, trap),
            Op::Assert(claim, pass) => {
                self.assert(claim, pass, &args);
                return true;
            }
            Op::KeepAlive if self.out.as_const(args[0]).is_some() => return true,
            _ => self.assert_shapes(&args),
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
                self.emit(Op::TrapIf { when, trap }, &[condition], Ty::Void);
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
                let mut args = operands;
                args.truncate(1 + usize::from(frame.site.wants_origin));
                if frame.site.wants_origin && args.len() == 1 {
                    args.push(self.emit(Op::Origin, &[], Ty::I64));
                }
                frame.outcome.throws.push(self.arrival(self.block, args))
            }
            Exit::Throw(_) => self.exit(Exit::Throw(operands)),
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
        let Outcome { returns, throws } = match call.then {
            Then::Return => self.call(call, args, frame.site),
            Then::Next(next) | Then::Catch { next, .. } => {
                let site = Site {
                    results: &frame.source.tys(&frame.source.blocks[next].params),
                    is_tail: false,
                    is_nested: call.is_nested || !frame.site.is_tail,
                    catches: frame.site.catches || matches!(call.then, Then::Catch { .. }),
                    wants_origin: frame.wants_origin(call.then),
                    position: self.position,
                };
                self.call(call, args, &site)
            }
        };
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
