//! The interpreter's values, and the memory behind them.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::continuations::Frames;
use super::control::Origin;
use super::routine::RoutineId;
use super::types::TypeList;
use super::{cycles, scalar};
use crate::flat::{Layout, LayoutKind, Part};
use crate::host::TrapKind;
use crate::host::wire::Owned;
use crate::{CompareOp, FuncId, Literal, Scalar, Type};

/// A value. Each knows enough of its type to be operated on.
#[derive(Clone, Default)]
pub(super) enum Val {
    #[default]
    Unit,
    Null,
    Scalar(Scalar, u64),
    Str(Rc<Bytes>),
    /// A union's case without fields.
    Tag(u32),
    Node(Rc<Node>),
    /// A `fnptr`: the function as it was named, its type arguments, and the code that they select.
    Pointer(FuncId, TypeList, RoutineId),
    /// The address of a slot of the stack.
    Slot(usize),
    /// The address of a field or element.
    Part(Rc<Node>, u32),
    /// Where an exception began, in a hidden local of the function that may rethrow it.
    Origin(Rc<Origin>),
    /// The frames of a continuation, among its parts.
    Frames(Rc<Frames>),
    /// The one part of a host object.
    Owned(Rc<HostPart>),
}

/// The Rust value of a host object.
pub(super) struct HostPart {
    pub owned: Owned,
    _charge: Charge,
}

/// The contents of a string.
pub(super) struct Bytes {
    pub bytes: Box<[u8]>,
    /// Whether `ldstr` made it, or it is the zero of `str`.
    pub is_literal: bool,
    pub hash: Cell<u32>,
    pub counted_refs: Cell<usize>,
    _charge: Charge,
}

/// Anything that holds other values.
pub(super) struct Node {
    pub kind: Kind,
    pub parts: RefCell<Parts>,
    /// Whether [`Heap::knots`] lists it.
    listed: Cell<bool>,
    /// Its identity hash, or 0 until it is asked for.
    pub hash: Cell<u32>,
    /// While [`cycles::collect`] runs, one more than the references to it that have been found.
    pub counted_refs: Cell<usize>,
    _charge: Charge,
}

pub(super) type Parts = SmallVec<[Val; 2]>;

/// What a [`Node`] is, and so what its parts are.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Struct {
        has_identity: bool,
    },
    /// This case of a union.
    Data(u32),
    /// An array or a buffer.
    Elements,
    /// A continuation, which has no parts once it is spent. See [`Frames`].
    Continuation,
    /// An instance of this class or closure.
    Object(Type),
    /// A host object.
    Host,
    /// A box of a value of this type.
    Box(Type),
    /// A key and a value, or nothing once it has been cleared.
    Weak {
        can_be_cleared: bool,
    },
    /// A closure that has taken some of its binders. The parts are the closure and the values
    /// taken; `types` holds the closure's type arguments and the types taken.
    Partial {
        taken: u32,
        types: TypeList,
    },
}

impl From<Literal> for Val {
    fn from(literal: Literal) -> Val {
        Val::Scalar(literal.scalar(), literal.bits())
    }
}

impl From<bool> for Val {
    fn from(value: bool) -> Val {
        Val::Scalar(Scalar::Bool, value.into())
    }
}

impl From<i64> for Val {
    fn from(value: i64) -> Val {
        Val::Scalar(Scalar::I64, value as u64)
    }
}

impl Val {
    #[inline]
    pub fn literal(&self) -> Literal {
        let &Val::Scalar(scalar, bits) = self else { unreachable!("expected a scalar") };
        Literal::from_bits(scalar, bits)
    }

    /// The node of a value that has parts, unless it is null.
    pub fn node(&self) -> Result<&Rc<Node>, TrapKind> {
        match self {
            Val::Node(node) => Ok(node),
            Val::Null => Err(TrapKind::NullReference),
            _ => unreachable!("expected a value with parts"),
        }
    }

    /// The class or closure that made an object.
    pub fn class(&self) -> Type {
        match self.node().map(|node| node.kind) {
            Ok(Kind::Object(ty)) => ty,
            _ => unreachable!("expected an instance of a class or closure"),
        }
    }

    /// The case of a union.
    pub fn case(&self) -> Result<u32, TrapKind> {
        if let &Val::Tag(case) = self {
            return Ok(case);
        }
        let Kind::Data(case) = self.node()?.kind else { unreachable!("expected a union") };
        Ok(case)
    }

    /// `samestr`
    pub fn is_same_string(&self, other: &Val) -> bool {
        let (Val::Str(a), Val::Str(b)) = (self, other) else { unreachable!("expected strings") };
        Rc::ptr_eq(a, b) || a.is_literal && b.is_literal && a.bytes == b.bytes
    }

    /// `ceq`. Only structs without identity are looked into, and each pair of them once, since they
    /// share parts.
    pub fn equals(&self, other: &Val) -> bool {
        let mut pending = Vec::new();
        let mut seen = FxHashSet::default();
        let mut shallow = |a: &Val, b: &Val, pending: &mut Vec<_>| match (a, b) {
            (Val::Unit, Val::Unit) | (Val::Null, Val::Null) => true,
            (Val::Scalar(..), Val::Scalar(..)) => {
                scalar::compare(CompareOp::Eq, a.literal(), b.literal())
            }
            (Val::Str(a), Val::Str(b)) => a.bytes == b.bytes,
            (Val::Tag(a), Val::Tag(b)) => a == b,
            (Val::Pointer(f, a, _), Val::Pointer(g, b, _)) => (f, a) == (g, b),
            (Val::Node(a), Val::Node(b))
                if matches!(a.kind, Kind::Struct { has_identity: false }) =>
            {
                if seen.insert((Rc::as_ptr(a), Rc::as_ptr(b))) {
                    pending.push((Rc::clone(a), Rc::clone(b)));
                }
                true
            }
            (Val::Node(a), Val::Node(b)) => Rc::ptr_eq(a, b),
            _ => false,
        };
        let mut equal = shallow(self, other, &mut pending);
        while equal && let Some((a, b)) = pending.pop() {
            let (a, b) = (a.parts.borrow(), b.parts.borrow());
            equal = a.iter().zip(b.iter()).all(|(a, b)| shallow(a, b, &mut pending));
        }
        equal
    }
}

impl Node {
    pub fn get(&self, index: usize) -> Val {
        self.parts.borrow()[index].clone()
    }

    pub fn len(&self) -> usize {
        self.parts.borrow().len()
    }
}

/// Frees a chain of any length in a loop.
impl Drop for Node {
    fn drop(&mut self) {
        fn release(node: &mut Node, dying: &mut SmallVec<[Rc<Node>; 4]>) {
            for part in node.parts.get_mut().drain(..) {
                if let Val::Node(child) = part
                    && Rc::strong_count(&child) == 1
                {
                    dying.push(child);
                }
            }
        }
        if self.parts.get_mut().is_empty() {
            return;
        }
        let mut dying = SmallVec::new();
        release(self, &mut dying);
        while let Some(node) = dying.pop() {
            if let Some(mut node) = Rc::into_inner(node) {
                release(&mut node, &mut dying);
            }
        }
    }
}

/// Bytes counted against the heap's limit until this is dropped.
pub(super) struct Charge {
    used: Rc<Cell<usize>>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.set(self.used.get() - self.bytes);
    }
}

/// How much the heap grows between two questions to the system.
const STEP: usize = 16 << 20;
/// No heap is larger than this, so that sums of its sizes do not overflow.
const MAX_BYTES: usize = if usize::BITS > 32 { usize::MAX >> 16 } else { 1 << 30 };

/// Whether the system would now give `bytes` more, and then enough to go on with. Rust ends the
/// process when an ordinary allocation fails, so this must be asked first.
pub(super) fn is_available(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_given = trial.try_reserve_exact(bytes.saturating_add(4 * STEP)).is_ok();
    // An allocation that nothing uses may be optimised away.
    std::hint::black_box(&trial);
    is_given
}

/// Makes values and counts their memory.
pub(super) struct Heap {
    used: Rc<Cell<usize>>,
    limit: usize,
    /// The uses that are known to fit. What is freed may go back to the system, so it has a floor.
    room: Range<usize>,
    /// The use at which cycles are next collected. It doubles what was live, so the cost is linear.
    next_collection: usize,
    /// The weak references, and the nodes that have had a node stored in them. Every cycle passes
    /// through one.
    knots: Vec<Weak<Node>>,
    last_hash: u32,
}

impl Heap {
    pub fn new(limit: usize) -> Heap {
        Heap {
            used: Rc::default(),
            limit: limit.min(MAX_BYTES),
            room: 0..limit.min(STEP),
            next_collection: STEP,
            knots: Vec::new(),
            last_hash: 0,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Traps unless `count` more values fit.
    pub fn reserve(&mut self, count: usize) -> Result<(), TrapKind> {
        u32::try_from(count).map_err(|_| TrapKind::OutOfMemory)?;
        self.reserve_bytes(count.saturating_mul(size_of::<Val>()))
    }

    /// Traps unless this many more bytes fit.
    pub fn reserve_bytes(&mut self, bytes: usize) -> Result<(), TrapKind> {
        let bytes = bytes.min(MAX_BYTES + 1);
        let fits = self.room.contains(&(self.used.get() + bytes)) || self.make_room(bytes);
        if fits { Ok(()) } else { Err(TrapKind::OutOfMemory) }
    }

    /// Whether `bytes` more fit, after collecting cycles if that is due or could help.
    #[cold]
    fn make_room(&mut self, bytes: usize) -> bool {
        // A collection lists the nodes, which may take a third as much again.
        let fits = |heap: &Heap| {
            heap.used.get() + bytes <= heap.limit && is_available(bytes + heap.used.get() / 3)
        };
        if self.used.get() + bytes > self.next_collection || !fits(self) {
            self.collect();
            if !fits(self) {
                return false;
            }
            self.next_collection = 2 * (self.used.get() + bytes) + STEP;
        }
        let used = self.used.get() + bytes;
        self.room = used.saturating_sub(STEP)..self.limit.min(used + STEP);
        true
    }

    pub fn collect(&mut self) {
        cycles::collect(self.knots.iter().filter_map(Weak::upgrade));
        self.knots.retain(|knot| knot.strong_count() > 0);
    }

    /// The identity hash in `own`, which gets one if it has none.
    pub fn hash(&mut self, own: &Cell<u32>) -> u32 {
        while own.get() == 0 {
            self.last_hash = self.last_hash.wrapping_add(0x9e37_79b9);
            own.set(self.last_hash);
        }
        own.get()
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.used.set(self.used.get() + bytes);
        Charge { used: Rc::clone(&self.used), bytes }
    }

    pub fn node(&self, kind: Kind, parts: Parts) -> Val {
        let _charge = self.charge(size_of::<Node>() + size_of_val(&*parts));
        Val::Node(Rc::new(Node {
            kind,
            parts: parts.into(),
            listed: false.into(),
            hash: 0.into(),
            counted_refs: 0.into(),
            _charge,
        }))
    }

    pub fn host_object(&self, owned: Owned) -> Val {
        // The host may claim any size, for any number of objects.
        let countable = MAX_BYTES.min((usize::MAX / 2).saturating_sub(self.used.get()));
        let _charge = self.charge(owned.size().min(countable));
        self.node(
            Kind::Host,
            [Val::Owned(Rc::new(HostPart { owned, _charge }))].into_iter().collect(),
        )
    }

    pub fn string(&self, bytes: Box<[u8]>) -> Val {
        let _charge = self.charge(size_of::<Bytes>() + bytes.len());
        Val::Str(Rc::new(Bytes {
            bytes,
            is_literal: false,
            hash: 0.into(),
            counted_refs: 0.into(),
            _charge,
        }))
    }

    /// A string of the module's text, which is not counted.
    pub fn literal(&self, bytes: &[u8]) -> Val {
        Val::Str(Rc::new(Bytes {
            bytes: bytes.into(),
            is_literal: true,
            hash: 0.into(),
            counted_refs: 0.into(),
            _charge: self.charge(0),
        }))
    }

    /// The element of a buffer whose bytes are all zero.
    pub fn blank(&self, layout: &Layout) -> Val {
        let parts = |parts: &[Part]| parts.iter().map(|part| self.blank(&part.layout)).collect();
        match &layout.kind {
            LayoutKind::Unit => Val::Unit,
            &LayoutKind::Scalar(scalar) => Val::Scalar(scalar, 0),
            LayoutKind::Struct(fields) => {
                self.node(Kind::Struct { has_identity: false }, parts(fields))
            }
            LayoutKind::Union(cases) if cases[0].is_empty() => Val::Tag(0),
            LayoutKind::Union(cases) => self.node(Kind::Data(0), parts(&cases[0])),
        }
    }

    pub fn store(&mut self, node: &Rc<Node>, index: usize, value: Val) {
        if matches!(value, Val::Node(_)) {
            self.list_as_knot(node);
        }
        node.parts.borrow_mut()[index] = value;
    }

    pub fn list_as_knot(&mut self, node: &Rc<Node>) {
        if !node.listed.replace(true) {
            if self.knots.len() == self.knots.capacity() {
                self.knots.retain(|knot| knot.strong_count() > 0);
                self.knots.reserve(self.knots.len());
            }
            self.knots.push(Rc::downgrade(node));
        }
    }
}

/// Cuts the cycles, which counting alone would never free.
impl Drop for Heap {
    fn drop(&mut self) {
        for knot in self.knots.iter().filter_map(Weak::upgrade) {
            knot.parts.take();
        }
    }
}
