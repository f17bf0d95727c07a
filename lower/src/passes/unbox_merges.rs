//! Passes the slots of immutable objects, not the objects, where paths meet.
//!
//! A *web* is a set of block parameters joined by the edges between them. If every object that
//! enters a web has a known shape, and none leaves it, each parameter becomes a tag and the slots
//! of those shapes. A virtual call on one becomes a switch on the tag, with a call in each arm
//! that the simplifier resolves. So a closure that an `if` chose is never allocated.

use ilx::{BinaryOp, CompareOp};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::summary::only_inspects;
use crate::budgets::unbox::{CASES, SLOTS};
use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Position, Selector, Shape, ShapeKind};

#[derive(Default)]
struct Web {
    /// What enters; `None` is null.
    cases: Vec<Option<Shape>>,
    /// The objects that enter.
    entrants: Vec<Value>,
    saves_allocation: bool,
    /// The virtual calls on it. Each arm of one builds its receiver again.
    calls: Vec<Selector>,
    /// Whether an object of unknown shape enters, or any leaves.
    is_spoiled: bool,
}

/// The webs of a function that are worth unboxing.
pub struct Webs {
    /// The way from a parameter to the one that stands for its web.
    roots: Aliases,
    webs: IndexMap<Value, Web, FxBuildHasher>,
    is_kernel: bool,
}

impl Webs {
    /// In a kernel that is every web that can be, since no object may remain.
    pub fn find(catalog: &Catalog, func: &Function, is_kernel: bool) -> Webs {
        let (roots, mut webs) = find_webs(catalog, func);
        webs.retain(|_, web| {
            let slots =
                web.cases.iter().flatten().map(|&shape| catalog.world.shapes[shape].slots.len());
            let is_small = web.cases.len() <= CASES && slots.sum::<usize>() <= SLOTS;
            let pays = web.saves_allocation || !web.calls.is_empty();
            !web.is_spoiled && (is_kernel || is_small && pays)
        });
        Webs { roots, webs, is_kernel }
    }

    /// Keeps the webs in which each call may be given a copy of its receiver.
    pub fn retain(&mut self, mut may_rebuild: impl FnMut(Shape, Selector) -> bool) {
        self.webs.retain(|_, web| {
            let mut shapes = web.cases.iter().flatten();
            shapes.all(|&shape| web.calls.iter().all(|&selector| may_rebuild(shape, selector)))
        });
    }

    pub fn unbox(self, catalog: &Catalog, func: &mut Function) -> bool {
        let Webs { mut roots, webs, is_kernel } = self;
        if webs.is_empty() {
            return false;
        }
        // Elsewhere this would keep a cell alive for a closure that does not hold it.
        let cells = if is_kernel {
            shared_cells(catalog, func, &mut roots, &webs)
        } else {
            FxHashMap::default()
        };
        let mut rewrite =
            Rewrite { catalog, func, parts: FxHashMap::default(), aliases: Aliases::default() };
        let mut members = FxHashMap::default();
        for block in rewrite.func.blocks.keys() {
            for param in rewrite.func.blocks[block].params.clone() {
                let root = roots.resolve(param);
                let Some(web) = webs.get(&root) else { continue };
                members.insert(param, web);
                let mut parts = rewrite.func.add_params(block, &rewrite.slots(web));
                for &(case, slot, cell) in cells.get(&root).into_iter().flatten() {
                    parts[rewrite.range(web, case).start + slot] = cell;
                }
                rewrite.parts.insert(param, parts);
            }
        }
        for block in rewrite.func.blocks.keys() {
            rewrite.insts(block, &members);
            rewrite.edges(block, &members);
            rewrite.call(block, &members);
        }
        rewrite.func.replace_uses(&mut rewrite.aliases);
        true
    }
}

/// For each web, the slots that hold the same mutable object whenever their case is the one, as
/// `(case, slot, object)`. Made before all the web's blocks, it needs no parameter, which would
/// hide it from scalar replacement.
fn shared_cells(
    catalog: &Catalog,
    func: &Function,
    roots: &mut Aliases,
    webs: &IndexMap<Value, Web, FxBuildHasher>,
) -> FxHashMap<Value, Vec<(usize, usize, Value)>> {
    let (cfg, homes) = (Cfg::new(func), func.defining_blocks());
    let mut blocks = FxHashMap::<Value, Vec<Block>>::default();
    for (block, data) in &func.blocks {
        for &param in &data.params {
            blocks.entry(roots.resolve(param)).or_default().push(block);
        }
    }
    let mut cells = FxHashMap::<_, Vec<_>>::default();
    for (&root, web) in webs {
        for (case, &shape) in web.cases.iter().enumerate() {
            let objects =
                web.entrants.iter().filter(|&&it| func.shape(&catalog.world, it) == shape);
            let objects: Vec<_> = objects.map(|&object| &func.values[object]).collect();
            if !objects.iter().all(|object| matches!(object.op, Op::New(_))) {
                continue;
            }
            for (slot, &cell) in objects[0].args.iter().enumerate() {
                let precedes =
                    |&block: &Block| homes[cell] != block && cfg.dominates(homes[cell], block);
                if matches!(func.values[cell].op, Op::New(shape) if catalog.world.shapes[shape].has_identity)
                    && objects.iter().all(|object| object.args[slot] == cell)
                    && blocks[&root].iter().all(precedes)
                {
                    cells.entry(root).or_default().push((case, slot, cell));
                }
            }
        }
    }
    cells
}

/// Each web by its root, and the way from a parameter to that root.
fn find_webs(catalog: &Catalog, func: &Function) -> (Aliases, IndexMap<Value, Web, FxBuildHasher>) {
    let passed: Vec<_> = func.passed().filter(|&(param, _)| func.ty(param) == Ty::Ref).collect();
    let mut webs: IndexMap<Value, Web, _> =
        passed.iter().map(|&(param, _)| (param, Web::default())).collect();
    let mut roots = Aliases::default();
    if passed.is_empty() {
        return (roots, webs);
    }
    for &(param, arg) in passed.iter().filter(|(_, arg)| webs.contains_key(arg)) {
        let (a, b) = (roots.resolve(param), roots.resolve(arg));
        if a != b {
            roots.set(a, b);
        }
    }
    webs.retain(|&param, _| roots.resolve(param) == param);

    for &(param, arg) in &passed {
        if webs.contains_key(&roots.resolve(arg)) {
            continue;
        }
        let (web, shape) = (&mut webs[&roots.resolve(param)], func.shape(&catalog.world, arg));
        web.is_spoiled |= match shape {
            None => func.as_const(arg) != Some(Const::Null),
            Some(shape) => {
                catalog.world.shapes[shape].has_identity
                    || matches!(catalog.world.shapes[shape].kind, ShapeKind::Array | ShapeKind::Str)
            }
        };
        web.entrants.push(arg);
        web.saves_allocation |= matches!(func.values[arg].op, Op::New(_));
        if !web.is_spoiled && !web.cases.contains(&shape) {
            web.cases.push(shape);
        }
    }
    if webs.values().all(|web| web.is_spoiled) {
        return (roots, webs);
    }
    for (_, inst) in func.insts().filter(|(_, inst)| !only_inspects(func, inst)) {
        for &arg in &inst.args {
            webs.entry(roots.resolve(arg)).and_modify(|web| web.is_spoiled = true);
        }
    }
    for block in func.blocks.values() {
        for (index, &arg) in block.exit.operands().iter().enumerate() {
            webs.entry(roots.resolve(arg)).and_modify(|web| match block.exit {
                Exit::Call(Call { callee: Callee::Virtual(selector), .. }) if index == 0 => {
                    web.calls.push(selector);
                }
                _ => web.is_spoiled = true,
            });
        }
    }
    (roots, webs)
}

type Members<'a> = FxHashMap<Value, &'a Web>;

/// Leaves each old parameter in place and unused, for `tidy` to remove.
struct Rewrite<'a> {
    catalog: &'a Catalog,
    func: &'a mut Function,
    /// For each parameter of a web: the tag, and then the slots of each case in turn.
    parts: FxHashMap<Value, Values>,
    aliases: Aliases,
}

impl Rewrite<'_> {
    fn slots_of(&self, case: Option<Shape>) -> &[Ty] {
        case.map_or(&[], |shape| &self.catalog.world.shapes[shape].slots)
    }

    fn slots(&self, web: &Web) -> Tys {
        [Ty::TAG]
            .iter()
            .chain(web.cases.iter().flat_map(|&case| self.slots_of(case)))
            .copied()
            .collect()
    }

    /// Where the slots of a case are among a parameter's parts.
    fn range(&self, web: &Web, case: usize) -> std::ops::Range<usize> {
        let start =
            1 + web.cases[..case].iter().map(|&case| self.slots_of(case).len()).sum::<usize>();
        start..start + self.slots_of(web.cases[case]).len()
    }

    fn insts(&mut self, block: Block, members: &Members) {
        for inst in std::mem::take(&mut self.func.blocks[block].insts) {
            let ValueData { op, ref args, ty, position, .. } = self.func.values[inst];
            let Some((&object, web)) = args.first().and_then(|arg| members.get_key_value(arg))
            else {
                self.func.blocks[block].insts.push(inst);
                continue;
            };
            let catalog = self.catalog;
            let mut result = self.func.constant(Const::zero(ty));
            let mut is_first = true;
            for (index, &case) in web.cases.iter().enumerate() {
                let answer = match (op, case) {
                    (Op::Compare(_), None) => self.func.literal(true),
                    (Op::Tag, Some(shape)) => self.func.literal(catalog.world.shapes[shape].tag),
                    (Op::Load { shape: base, slot, .. }, Some(shape))
                        if catalog.extends(shape, base) =>
                    {
                        self.parts[&object][self.range(web, index).start + slot as usize]
                    }
                    (Op::Extends(base), Some(shape)) if catalog.extends(shape, base) => {
                        self.func.literal(true)
                    }
                    (Op::HasShape(exact), Some(shape)) if shape == exact => self.func.literal(true),
                    _ => continue,
                };
                let is_test = matches!(op, Op::Compare(_) | Op::Extends(_) | Op::HasShape(_));
                let operands = [self.parts[&object][0], self.func.literal(index as u32)];
                let mut add =
                    |op, args: &[Value], ty| self.func.append(block, op, args, ty, position);
                let is_case = add(Op::Compare(CompareOp::Eq), &operands, Ty::BOOL);
                result = if is_test {
                    add(Op::Binary(BinaryOp::Or), &[is_case, result], ty)
                } else if std::mem::take(&mut is_first) {
                    answer
                } else {
                    add(Op::Select, &[is_case, answer, result], ty)
                };
            }
            self.aliases.set(inst, result);
        }
    }

    fn edges(&mut self, block: Block, members: &Members) {
        for index in 0..self.func.blocks[block].exit.targets().len() {
            let edge = Edge { from: block, index };
            let Target { block: to, args } = self.func.target_mut(edge).clone();
            for (param, arg) in self.func.blocks[to].params.clone().into_iter().zip(args) {
                if let Some(web) = members.get(&param) {
                    let parts = self
                        .parts
                        .get(&arg)
                        .cloned()
                        .unwrap_or_else(|| self.take_apart(block, web, arg));
                    self.func.target_mut(edge).args.extend(parts);
                }
            }
        }
    }

    fn take_apart(&mut self, block: Block, web: &Web, object: Value) -> Values {
        let shape = self.func.shape(&self.catalog.world, object);
        let case = web.cases.iter().position(|&case| case == shape).expect("the web has this case");
        let tys = self.slots(web);
        let mut parts: Values = tys.iter().map(|&ty| self.func.constant(Const::zero(ty))).collect();
        parts[0] = self.func.literal(case as u32);
        for (part, slot) in self.range(web, case).zip(0..) {
            let load = Op::Load {
                shape: self.catalog.unrefined(shape.expect("null has no slots")),
                slot,
                is_mutable: false,
            };
            parts[part] = self.func.append(block, load, &[object], tys[part], Position::default());
        }
        parts
    }

    fn call(&mut self, block: Block, members: &Members) {
        let BlockData { exit: Exit::Call(call), position, .. } = &self.func.blocks[block] else {
            return;
        };
        let Some((&receiver, web)) = call.args.first().and_then(|arg| members.get_key_value(arg))
        else {
            return;
        };
        let mut call = call.clone();
        let position = *position;
        let parts = self.parts[&receiver].clone();
        let arms: Vec<Block> = (0..=web.cases.len()).map(|_| self.func.add_block()).collect();
        for (index, (&case, &arm)) in web.cases.iter().zip(&arms).enumerate() {
            if let Some(shape) = case {
                let slots = &parts[self.range(web, index)];
                call.args[0] = self.func.append(arm, Op::New(shape), slots, Ty::Ref, position);
                self.func.add_shared_call(arm, call.clone(), position);
            }
        }
        self.func.blocks[block].exit =
            Exit::Switch(parts[0], arms.into_iter().map(Target::to).collect());
    }
}
