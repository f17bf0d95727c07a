//! What the simplifier knows. A fact is learned in a block, and holds wherever that dominates.
//!
//! It may have been learned part of the way through the block. So it is true at the block's end, or
//! at the end so far, and must never be applied to what came before.

use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, CompareOp, Literal, UnaryOp};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Simplifier;
use crate::budgets::simplify::RECENT_FACTS;
use crate::pass::Pass;
use crate::ssa::*;
use crate::world::Shape;

/// Facts about one thing, the latest last.
type Learned<T> = SmallVec<[(Block, T); 1]>;

/// An instruction with up to three operands, as a key.
pub type Expression = (Op, Ty, [Option<Value>; 3]);

/// A node of the dominator tree, which grows with the function. `jump` is a skew-binary pointer
/// (Myers, 1983), so that any ancestor is found in logarithmic time.
#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    jump: Block,
    depth: u32,
}

pub struct Facts {
    tree: SecondaryMap<Block, Node>,
    expressions: FxHashMap<Expression, Learned<Value>>,
    constants: FxHashMap<Value, Learned<Value>>,
    shapes: FxHashMap<Value, Learned<Shape>>,
}

impl Facts {
    /// With room for what is usually learnt of a function like `model`.
    pub fn new(model: &Function) -> Facts {
        let root = Node { parent: Function::ENTRY, jump: Function::ENTRY, depth: 0 };
        let mut tree = SecondaryMap::with_default(root);
        tree.resize(model.blocks.len());
        Facts {
            tree,
            expressions: FxHashMap::with_capacity_and_hasher(model.values.len() / 2, FxBuildHasher),
            constants: FxHashMap::with_capacity_and_hasher(model.blocks.len() / 2, FxBuildHasher),
            shapes: FxHashMap::default(),
        }
    }

    pub fn add_block(&mut self, block: Block, parent: Block) {
        let above = self.tree[parent];
        let far = self.tree[above.jump];
        let is_even = above.depth - far.depth == far.depth - self.tree[far.jump].depth;
        self.tree[block] =
            Node { parent, jump: if is_even { far.jump } else { parent }, depth: above.depth + 1 };
    }

    fn ancestor(&self, mut block: Block, depth: u32) -> Block {
        while self.tree[block].depth > depth {
            let Node { parent, jump, .. } = self.tree[block];
            block = if self.tree[jump].depth >= depth { jump } else { parent };
        }
        block
    }

    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        let (mut a, mut b) =
            (self.ancestor(a, self.tree[b].depth), self.ancestor(b, self.tree[a].depth));
        while a != b {
            let (x, y) = (self.tree[a], self.tree[b]);
            (a, b) = if x.jump == y.jump { (x.parent, y.parent) } else { (x.jump, y.jump) };
        }
        a
    }

    fn find<T: Copy>(&self, learned: Option<&Learned<T>>, block: Block) -> Option<T> {
        let holds = |(home, _): &&(Block, T)| self.ancestor(block, self.tree[*home].depth) == *home;
        learned?.iter().rev().take(RECENT_FACTS).find(holds).map(|&(_, fact)| fact)
    }
}

impl Simplifier<'_> {
    pub(super) fn definition(&self, value: Value) -> (Op, &[Value]) {
        (self.out.values[value].op, &self.out.values[value].args)
    }

    /// The constant that `value` is known to equal here, or else `value`.
    pub(super) fn known(&mut self, value: Value) -> Value {
        let Some(constant) = self.facts.find(self.facts.constants.get(&value), self.block) else {
            return value;
        };
        self.assert(Claim::Equal, Pass::Simplify, &[value, constant]);
        constant
    }

    pub(super) fn shape_of(&self, value: Value) -> Option<Shape> {
        self.shape_at(value, self.block)
    }

    pub(super) fn shape_at(&self, value: Value, block: Block) -> Option<Shape> {
        let data = &self.out.values[value];
        match data.op {
            _ if data.ty != Ty::Ref => None,
            Op::Const(Const::Object(object)) => {
                Some(self.context.catalog().world.objects[object].shape)
            }
            Op::Const(_) => None,
            _ => self.facts.find(self.facts.shapes.get(&value), block).or(data.shape),
        }
    }

    /// Notes that from here on `value` has `shape`, unless more than that is known.
    pub(super) fn learn_shape(&mut self, value: Value, shape: Shape) {
        let weight = |shape| self.context.catalog().info(shape).weight;
        if self.shape_of(value).is_none_or(|known| weight(known) < weight(shape)) {
            self.facts.shapes.entry(value).or_default().push((self.block, shape));
        }
    }

    /// Notes that in `block` `value` is `literal`, and what follows from that.
    pub(super) fn learn(&mut self, block: Block, value: Value, literal: Literal) {
        let constant = self.out.literal(literal);
        self.facts.constants.entry(value).or_default().push((block, constant));
        let holds = literal == true.into();
        match self.definition(value) {
            _ if literal.scalar() != ilx::Scalar::Bool => {}
            (Op::Unary(UnaryOp::Not), &[a]) => self.learn(block, a, (!holds).into()),
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b])
                if holds == (op == BinaryOp::And) =>
            {
                // Only one level, so that a long conjunction costs no more than a short one.
                for operand in [a, b] {
                    self.facts.constants.entry(operand).or_default().push((block, constant));
                }
            }
            // Equal floats may differ in the sign of zero.
            (Op::Compare(CompareOp::Eq), &[a, b])
                if holds && self.out.as_const(b).is_some() && !self.is_float(a) =>
            {
                self.facts.constants.entry(a).or_default().push((block, b));
            }
            (Op::HasShape(shape), &[object]) if holds => {
                self.facts.shapes.entry(object).or_default().push((block, shape));
            }
            (Op::Extends(shape), &[object])
                if holds && self.context.catalog().info(shape).is_final =>
            {
                self.facts.shapes.entry(object).or_default().push((block, shape));
            }
            _ => {}
        }
    }

    pub(super) fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.out.append(self.block, op, args, ty, self.position)
    }

    /// What an earlier instruction gave for this operation, if one dominates.
    fn computed(&mut self, op: Op, args: &[Value], ty: Ty) -> Option<Value> {
        let earlier =
            self.facts.find(self.facts.expressions.get(&expression(op, args, ty)?), self.block);
        earlier.map(|value| self.known(value))
    }

    /// Emits an operation that depends on its operands alone, unless it has been computed.
    pub(super) fn emit_once(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.computed(op, args, ty).unwrap_or_else(|| {
            let value = self.emit(op, args, ty);
            if let Some(key) = expression(op, args, ty) {
                self.facts.expressions.entry(key).or_default().push((self.block, value));
            }
            value
        })
    }
}

pub fn expression(op: Op, args: &[Value], ty: Ty) -> Option<Expression> {
    (args.len() <= 3).then(|| (op, ty, [0, 1, 2].map(|index| args.get(index).copied())))
}
