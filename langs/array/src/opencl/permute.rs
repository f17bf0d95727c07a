//! `permute` on a device, where colliding updates must be whole and no item may wait for another.
//!
//! An element of up to 64 bits is packed in a word and updated atomically. Larger ones are sorted
//! by target, and then each target combines its own.

use ilx::BinaryOp;
use ilx_kernel::space::Shared;
use ilx_kernel::{
    Atomic, Dyn, Exp, Global, Integer, Slice, Var, barrier, global_id, global_size, if_else,
    local_id, local_size, local_slice, param, select, var, when, while_loop,
};

use crate::function::index_at;
use crate::fuse::Fusion;
use crate::kind::typed;

/// A group keeps its own copy of a result of up to this many elements, if the order is free.
pub const LOCAL_TABLE: u32 = 2048;

/// `u32` or `u64`.
pub trait Word: Atomic + Integer {}

impl<W: Atomic + Integer> Word for W {}

fn stride(first: Exp<i64>, end: Exp<i64>, step: Exp<i64>, body: impl FnOnce(Exp<i64>)) {
    let next = var::<i64>("i", first);
    let round = || {
        body(next.get());
        next.update(|next| next + step);
    };
    while_loop(|| next.get().lt(end), round);
}

/// Runs `body` on the target and value of each element that is kept. Items stride over the source.
fn for_each_sent(fusion: &Fusion, len: Exp<i64>, body: impl FnOnce(Exp<i64>, Dyn)) {
    let source = fusion.array(fusion.node.sources[1]);
    stride(global_id(0), len, global_size(0), |offset| {
        let index = index_at(offset, &source.shape);
        fusion.send(&index, |target| body(target, source.at(&index)));
    });
}

/// Sends elements that do not collide.
pub fn scatter(fusion: &Fusion) {
    let (out, len) = (fusion.kind.buffer_param("out"), param("len"));
    for_each_sent(fusion, len, |target, new| fusion.kind.store(out, target, new));
}

pub fn pack<W: Word>(fusion: &Fusion) {
    let (words, i) = (param::<Slice<W>>("words"), global_id(0));
    let defaults = fusion.initial();
    words.set(i, fusion.kind.pack(defaults.element(i)).cast::<W>());
}

pub fn unpack<W: Word>(fusion: &Fusion) {
    let (out, words, i) =
        (fusion.kind.buffer_param("out"), param::<Slice<W>>("words"), global_id(0));
    fusion.kind.store(out, i, fusion.kind.unpack(words.get(i).cast()));
}

/// Atomically replaces the packed element `old` by `combine(new, old)`.
fn update<W: Word, S: Shared>(fusion: &Fusion, word: Var<W, S>, new: Dyn) {
    let kind = fusion.kind;
    let packed = |value| kind.pack(value).cast::<W>();
    // A carry out of a narrow integer lands in bits that unpacking ignores.
    let is_integer = matches!(kind.scalar_types().as_deref(), Some([only]) if only.is_integer());
    match fusion.plan.operators(fusion.id) {
        Some([BinaryOp::Add]) if is_integer => word.atomic_add(packed(new)),
        _ => word.atomic_update(|old| packed(fusion.combine(new, kind.unpack(old.cast())))),
    };
}

pub fn scatter_words<W: Word>(fusion: &Fusion) {
    let (words, len) = (param::<Slice<W>>("words"), param("len"));
    for_each_sent(fusion, len, |target, new| update(fusion, words.at(target), new));
}

/// As [`scatter_words`], but a group's items first meet in local memory, where collisions are cheap.
pub fn tally_words<W: Word>(fusion: &Fusion) {
    let (words, len) = (param::<Slice<W>>("words"), param("len"));
    let table = local_slice::<W>(LOCAL_TABLE).named("table");
    let neutral =
        fusion.kind.pack(fusion.neutral_of(fusion.id).expect("the order is free")).cast::<W>();
    stride(local_id(0), words.len(), local_size(0), |i| table.set(i, neutral));
    barrier();
    for_each_sent(fusion, len, |target, new| update(fusion, table.at(target), new));
    barrier();
    stride(local_id(0), words.len(), local_size(0), |i| {
        let own = table.get(i);
        when(own.ne(neutral), || update(fusion, words.at(i), fusion.kind.unpack(own.cast())));
    });
}

/// Writes down each element and its target, and numbers them in `order`.
pub fn route(fusion: &Fusion) {
    let [targets, order] = ["targets", "order"].map(param::<Slice<i64>>);
    let (values, i) = (fusion.kind.buffer_param("values"), global_id(0));
    let source = fusion.array(fusion.node.sources[1]);
    fusion.route(&source, (i, &index_at(i, &source.shape)), targets, values);
    order.set(i, i);
}

/// For an [`Op::Order`](crate::graph::Op::Order), writes down each key, and numbers them in `order`.
pub fn number(fusion: &Fusion) {
    let [keys, order] = ["keys", "order"].map(param::<Slice<i64>>);
    let i = global_id(0);
    keys.set(i, typed::<i64>(fusion.array(fusion.node.sources[0]).at(&[i])));
    order.set(i, i);
}

/// The first place in the sorted range `low..high` whose target is not `is_before`.
fn search(
    targets: Global<i64>,
    (low, high): (Exp<i64>, Exp<i64>),
    is_before: impl FnOnce(Exp<i64>) -> Exp<bool>,
) -> Exp<i64> {
    let (low, high) = (var::<i64>("low", low), var::<i64>("high", high));
    let halve = || {
        let middle = (low.get() + high.get()) >> 1;
        if_else(is_before(targets.get(middle)), || low.set(middle + 1), || high.set(middle));
    };
    while_loop(|| low.get().lt(high.get()), halve);
    low.get()
}

/// One round of a stable merge sort: each item finds where its element goes when sorted runs of
/// `run` elements are merged in pairs.
pub fn merge(_: &Fusion) {
    let [merged_targets, merged_order, targets, order] =
        ["merged_targets", "merged_order", "targets", "order"].map(param::<Slice<i64>>);
    let (run, i, len) = (param::<i64>("run"), global_id(0), targets.len());
    let (own, target) = (i & -run, targets.get(i));
    let other = (own ^ run).min(len);
    let is_before = |it: Exp<i64>| select(other.lt(own), it.le(target), it.lt(target));
    let before = search(targets, (other, (other + run).min(len)), is_before) - other;
    let place = (own & !run) + (i - own) + before;
    merged_targets.set(place, target);
    merged_order.set(place, order.get(i));
}

/// Combines into each element of the result, in order, the sorted elements that go to it.
pub fn deliver(fusion: &Fusion) {
    let (kind, out) = (fusion.kind, fusion.kind.buffer_param("out"));
    let [targets, order] = ["targets", "order"].map(param::<Slice<i64>>);
    let (values, i, len) = (kind.buffer_param("values"), global_id(0), targets.len());
    let defaults = fusion.initial();
    let total = kind.var("total", defaults.element(i));
    let next = var::<i64>("next", search(targets, (0.into(), len), |it| it.lt(i)));
    let step = || {
        total.set(fusion.combine(kind.load(values, order.get(next.get())), total.get()));
        next.update(|next| next + 1);
    };
    while_loop(|| next.get().lt(len).and(|| targets.get(next.get()).eq(i)), step);
    kind.store(out, i, total.get());
}
