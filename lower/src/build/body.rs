//! Walks the instructions of a body, keeping the operand stack, the variables and the labels.

mod instructions;

use ilx::{Body, BodyId, Instr, Label, Location, Name, Place, Stack, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Builder, reducible};
use crate::catalog::{Instance, ShapeKey};
use crate::ssa::*;
use crate::world::{PositionData, Shape};

pub(super) fn translate(builder: Builder, instance: &Instance) -> Function {
    let module = builder.catalog.module.clone();
    let body = module[instance.id].body.as_ref().expect("the instance has a body");
    let stacks = module.stacks(BodyId::Function(instance.id));
    let name = builder.func.name.clone();
    let has_source = !module.is_prelude_function(instance.id);
    let mut walk = Walk {
        b: builder,
        instance,
        variables: Variables::default(),
        homes: FxHashMap::default(),
        stack: Vec::new(),
        stack_vars: FxHashMap::default(),
        labels: vec![None; body.labels.len()],
        handlers: Vec::new(),
        origins: FxHashMap::default(),
        is_open: true,
    };
    walk.declare_variables(body);
    let (mut marked, mut current) = (None, None);
    for (index, (instr, span)) in body.code.iter().enumerate() {
        match (instr, stacks.before(index)) {
            (Instr::Loc(location), _) => marked = Some(location),
            (Instr::Try(handler), _) => walk.handlers.push(*handler),
            (Instr::EndTry, _) => drop(walk.handlers.pop()),
            (_, None) => {}
            (_, Some(stack)) => {
                let place = marked.map_or((module.file(span.file), span.line, span.column), |at| {
                    (&at.file, at.line, at.column)
                });
                if has_source && !only_moves(instr) && current.replace(place) != Some(place) {
                    let location =
                        Location { file: place.0.clone(), line: place.1, column: place.2 };
                    let data = PositionData::Source { function: name.clone(), location };
                    walk.b.position = walk.b.catalog.world.positions.push(data);
                }
                walk.instruction(instr, stack);
            }
        }
    }
    let Walk { b: Builder { mut func, .. }, mut variables, .. } = walk;
    reducible::make_reducible(&mut func, &mut variables);
    variables.finish(&mut func, Aliases::default());
    func
}

/// Whether an instruction makes no code that could need a position.
fn only_moves(instr: &Instr) -> bool {
    use Instr::*;
    matches!(instr, Label(_) | Const(_) | Unit | LoadSelf | Dup | Pop)
        || matches!(instr, Load(place) | Store(place) if !matches!(place, Place::Static(_)))
}

/// Where a parameter or local lives.
#[derive(Clone)]
enum Home {
    /// In a variable for each slot, under this name.
    Variables(SmallVec<[Var; 2]>, Name),
    /// In an object, because its address is taken. Scalar replacement removes most of these.
    Cell(Shape, Value),
}

struct Walk<'a> {
    b: Builder<'a>,
    instance: &'a Instance,
    variables: Variables,
    homes: FxHashMap<Place, Home>,
    stack: Vec<Values>,
    /// Operands cross an edge to a label in variables, one for each depth and type of slot.
    stack_vars: FxHashMap<(usize, Ty), Var>,
    labels: Vec<Option<Block>>,
    /// The label of each open `try`.
    handlers: Vec<Label>,
    /// For each handler that a `rethrow` names, the origin of what it last caught, or else 0.
    origins: FxHashMap<Label, Var>,
    /// Whether control can fall into the next instruction.
    is_open: bool,
}

impl Walk<'_> {
    /// Fills the entry block, and goes on in a new one.
    fn declare_variables(&mut self, body: &Body) {
        let module = self.b.catalog.module.clone();
        let function = &module[self.instance.id];
        let addressed = body.code.iter().filter_map(|(instr, _)| match instr {
            Instr::Address(place) => Some(*place),
            _ => None,
        });
        let addressed: rustc_hash::FxHashSet<Place> = addressed.collect();
        let mut params = Values::from_slice(self.b.func.params()).into_iter();
        if function.owner().is_some() {
            let receiver = params.next().expect("a method has a receiver");
            self.b.func.values[receiver].shape = self.b.catalog.receiver_shape(self.instance);
        }
        let args = function.params.iter().zip((0..).map(Place::Arg));
        for (variable, place) in args.chain(body.locals.iter().zip((0..).map(Place::Local))) {
            let ty = self.ty(variable.ty);
            let (slots, zero) = (self.b.catalog.slots(ty), self.b.catalog.zero(ty));
            let initial: Values = match place {
                Place::Arg(_) => params.by_ref().take(slots.len()).collect(),
                _ => self.b.constants(&zero),
            };
            if addressed.contains(&place) {
                let shape = self.b.catalog.shape(ShapeKey::Cell(ty));
                let cell = self.b.op(Op::New(shape), &initial, Ty::Ref);
                self.homes.insert(place, Home::Cell(shape, cell));
            } else {
                let vars = slots.iter().map(|&slot| self.variables.declare(slot)).collect();
                self.homes.insert(place, Home::Variables(vars, variable.name.clone()));
                self.store(place, &initial);
            }
        }
        for (instr, _) in &body.code {
            if let Instr::Rethrow(handler) = *instr {
                let var =
                    *self.origins.entry(handler).or_insert_with(|| self.variables.declare(Ty::I64));
                let unknown = self.b.func.literal(0i64);
                self.variables.write(self.b.block, var, unknown);
            }
        }
        let start = self.b.func.add_block();
        self.b.exit(Exit::Jump(Target::to(start)));
        self.b.block = start;
    }

    fn ty(&mut self, ty: Type) -> Type {
        self.b.catalog.types.substitute(ty, &self.instance.type_args)
    }

    fn pop(&mut self) -> Values {
        self.stack.pop().expect("a verified instruction has its operands")
    }

    /// The slots of the top `count` operands, deepest first.
    fn pop_many(&mut self, count: usize) -> Values {
        self.stack.drain(self.stack.len() - count..).flatten().collect()
    }

    fn control(&mut self, instr: &Instr, stack: Stack) {
        match *instr {
            Instr::Label(label) => self.enter_label(label, stack),
            Instr::Branch(label) => self.jump(label),
            Instr::BranchIf(when, label) => {
                let condition = self.pop()[0];
                self.branch_if(condition, when, label);
            }
            Instr::Checked(op, label) => {
                let args = self.pop_many(2);
                let overflows = self.b.op(Op::Overflows(op), &args, Ty::BOOL);
                self.branch_if(overflows, true, label);
                // After the test, where the analysis of ranges knows that it does not wrap.
                let result = self.b.op(Op::Binary(op.wrapping()), &args, self.b.func.ty(args[0]));
                self.stack.push([result][..].into());
            }
            Instr::Switch(ref labels) => {
                let mut index = self.pop()[0];
                // Widened, so that no negative index can be read as one in range.
                index = self.b.op(Op::Convert, &[index], Ty::I64);
                let (taken, next) = self.fork(labels.iter().copied());
                self.b.exit(Exit::Switch(
                    index,
                    taken.into_iter().chain([next]).map(Target::to).collect(),
                ));
                self.b.block = next;
            }
            Instr::DataCase(ty, ref arms) => {
                let (ty, union) = (self.ty(ty), self.pop());
                let (taken, next) = self.fork(arms.iter().map(|&(_, label)| label));
                let mut blocks = vec![next; self.b.catalog.repr(ty).case_count()];
                arms.iter()
                    .zip(taken)
                    .for_each(|(&(case, _), block)| blocks[case as usize] = block);
                self.b.switch_on_case(ty, &union, &blocks, None);
                self.b.block = next;
            }
            Instr::Return => {
                let value = self.pop();
                self.close(Exit::Return(value));
            }
            Instr::LoadKey(label) | Instr::LoadValue(label) => {
                let part =
                    if let Instr::LoadKey(_) = instr { WeakPart::Key } else { WeakPart::Value };
                let (ty, weak) = (self.ty(stack.peek(0)), self.pop()[0]);
                self.save_stack();
                let cleared = self.label(label);
                let found = self.b.load_weak(ty, weak, part, cleared);
                self.stack.push(found);
            }
            Instr::Throw => self.throw(None),
            Instr::Rethrow(handler) => {
                let var = self.origins[&handler];
                let origin = self.variables.read(&mut self.b.func, self.b.block, var);
                self.throw(Some(origin));
            }
            Instr::Trap => self.close(Exit::Trap(Trap::Unreachable)),
            Instr::TailCall(ref callee) => {
                let (callee, args, _) = self.callee(callee);
                self.close(Exit::Call(Call::new(callee, args, Then::Return)));
            }
            _ => unreachable!("an erased module has no {instr:?}"),
        }
    }

    /// Throws the top of the stack, which began at `origin`, or else here.
    fn throw(&mut self, origin: Option<Value>) {
        let mut thrown = self.pop();
        self.b.check_not_null(thrown[0]);
        let Some(&label) = self.handlers.last() else {
            thrown.extend(origin);
            return self.close(Exit::Throw(thrown));
        };
        if let Some(&var) = self.origins.get(&label) {
            let origin = origin.unwrap_or_else(|| self.b.op(Op::Origin, &[], Ty::I64));
            self.variables.write(self.b.block, var, origin);
        }
        self.stack = vec![thrown];
        self.jump(label);
    }

    fn load(&mut self, place: Place) -> Values {
        if let Place::Static(id) = place {
            let globals = self.b.catalog.globals(id).into_iter();
            let load = |g| self.b.op(Op::LoadGlobal(g), &[], self.b.catalog.world.globals[g].0);
            return globals.map(load).collect();
        }
        match &self.homes[&place] {
            Home::Variables(vars, _) => vars
                .iter()
                .map(|&var| self.variables.read(&mut self.b.func, self.b.block, var))
                .collect(),
            &Home::Cell(shape, cell) => self.b.load_field(shape, cell, 0),
        }
    }

    fn store(&mut self, place: Place, values: &[Value]) {
        if let Place::Static(id) = place {
            for (global, &value) in self.b.catalog.globals(id).into_iter().zip(values) {
                self.b.op(Op::StoreGlobal(global), &[value], Ty::Void);
            }
            return;
        }
        match &self.homes[&place] {
            Home::Variables(vars, name) => {
                for (&var, &value) in vars.iter().zip(values) {
                    self.variables.write(self.b.block, var, value);
                    if self.b.catalog.keeps_names {
                        self.variables.name(var, name);
                        self.b.func.names[value].get_or_insert_with(|| name.clone());
                    }
                }
            }
            &Home::Cell(shape, cell) => self.b.store_field(shape, cell, 0, values),
        }
    }

    fn label(&mut self, label: Label) -> Block {
        *self.labels[label.index()].get_or_insert_with(|| self.b.func.add_block())
    }

    fn stack_var(&mut self, depth: usize, ty: Ty) -> Var {
        *self.stack_vars.entry((depth, ty)).or_insert_with(|| self.variables.declare(ty))
    }

    fn save_stack(&mut self) {
        let slots: Values = self.stack.iter().flatten().copied().collect();
        for (depth, value) in slots.into_iter().enumerate() {
            let var = self.stack_var(depth, self.b.func.ty(value));
            self.variables.write(self.b.block, var, value);
        }
    }

    fn close(&mut self, exit: Exit) {
        self.b.exit(exit);
        self.is_open = false;
    }

    fn jump(&mut self, label: Label) {
        self.save_stack();
        let block = self.label(label);
        self.close(Exit::Jump(Target::to(block)));
    }

    /// Goes to `label` if `condition` is `when`, and else on in a new block.
    fn branch_if(&mut self, condition: Value, when: bool, label: Label) {
        let (taken, next) = self.fork([label]);
        let targets = if when { [taken[0], next] } else { [next, taken[0]] };
        self.b.exit(Exit::Branch(condition, targets.map(Target::to)));
        self.b.block = next;
    }

    /// Prepares to branch to `labels`. Gives their blocks, and a new one for falling through.
    fn fork(&mut self, labels: impl IntoIterator<Item = Label>) -> (Vec<Block>, Block) {
        self.save_stack();
        (labels.into_iter().map(|label| self.label(label)).collect(), self.b.func.add_block())
    }

    /// A block that takes what a call throws to `label`.
    fn landing(&mut self, label: Label) -> Block {
        let (block, target, var) =
            (self.b.func.add_block(), self.label(label), self.stack_var(0, Ty::Ref));
        let thrown = self.b.func.add_param(block, Ty::Ref);
        self.variables.write(block, var, thrown);
        if let Some(&var) = self.origins.get(&label) {
            let origin = self.b.func.add_param(block, Ty::I64);
            self.variables.write(block, var, origin);
        }
        self.b.func.set_exit(block, Exit::Jump(Target::to(target)), self.b.position);
        block
    }

    fn enter_label(&mut self, label: Label, stack: Stack) {
        if self.is_open {
            self.jump(label);
        }
        (self.b.block, self.is_open) = (self.label(label), true);
        self.stack.clear();
        let mut depth = 0;
        for ty in stack.iter().collect::<SmallVec<[Type; 8]>>().into_iter().rev() {
            let ty = self.ty(ty);
            let mut operand = Values::new();
            for slot in self.b.catalog.slots(ty) {
                let var = self.stack_var(depth, slot);
                operand.push(self.variables.read(&mut self.b.func, self.b.block, var));
                depth += 1;
            }
            self.stack.push(operand);
        }
    }
}
