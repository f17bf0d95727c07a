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

use crate::Element;
use crate::function::index_at;
use crate::fuse::Fusion;
use crate::kind::typed;

/// A group keeps its own copy of a result of up to this many elements, if the order is free.
pub const LOCAL_TABLE: u32 = 2048;

/// An integer of 32 or 64 bits. It is signed only if it is the element's own type.
pub trait Word: Atomic + Integer + Element {}

impl<W: Atomic + Integer + Element> Word for W {}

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
    words.set(i, packed::<W>(fusion, defaults.element(i)));
}

pub fn unpack<W: Word>(fusion: &Fusion) {
    let (out, words, i) =
        (fusion.kind.buffer_param("out"), param::<Slice<W>>("words"), global_id(0));
    fusion.kind.store(out, i, fusion.kind.unpack(words.get(i).cast()));
}

/// An atomic that OpenCL has.
type Native<W, S> = fn(Var<W, S>, Exp<W>) -> Exp<W>;

/// The atomic that is the operator of a `permute`, if there is one.
fn native<W: Word, S: Shared>(fusion: &Fusion) -> Option<Native<W, S>> {
    let [scalar] = fusion.kind.scalar_types()?[..] else { return None };
    let is_ordered_alike = scalar.is_signed() == W::SCALAR.is_signed();
    Some(match fusion.plan.operators(fusion.id)? {
        _ if scalar.is_float() => return None,
        // A carry out of a narrow integer lands in bits that unpacking ignores.
        [BinaryOp::Add] => |word, x| word.atomic_add(x),
        [BinaryOp::And] => |word, x| word.atomic_and(x),
        [BinaryOp::Or] => |word, x| word.atomic_or(x),
        [BinaryOp::Xor] => |word, x| word.atomic_xor(x),
        [BinaryOp::Min] if is_ordered_alike => |word, x| word.atomic_min(x),
        [BinaryOp::Max] if is_ordered_alike => |word, x| word.atomic_max(x),
        _ => return None,
    })
}

fn packed<W: Word>(fusion: &Fusion, element: Dyn) -> Exp<W> {
    fusion.kind.pack(element).cast()
}

fn combined<W: Word>(fusion: &Fusion, new: Dyn, old: Exp<W>) -> Exp<W> {
    packed(fusion, fusion.combine(new, fusion.kind.unpack(old.cast())))
}

/// Atomically replaces the packed element `old` by `combine(new, old)`.
fn update<W: Word, S: Shared>(fusion: &Fusion, word: Var<W, S>, new: Dyn) {
    match native(fusion) {
        Some(atomic) => atomic(word, packed(fusion, new)),
        None => word.atomic_update(|old| combined(fusion, new, old)),
    };
}

/// As [`update`], if the order is free, for a word that every group wants at once. A failed
/// compare-exchange achieves nothing, so `n` items would make about `n * n` tries. Here an item
/// takes out what is there, and puts back the sum. If that displaces another's, it carries that on.
/// It goes round again only when someone will merge two sums, so it ends without waiting for anyone.
fn merge_into<W: Word, S: Shared>(fusion: &Fusion, word: Var<W, S>, own: Exp<W>, neutral: Exp<W>) {
    if let Some(atomic) = native(fusion) {
        return when(own.ne(neutral), || _ = atomic(word, own));
    }
    let carried = var::<W>("carried", own);
    let step = || {
        let new = fusion.kind.unpack(carried.get().cast());
        carried.set(word.atomic_exchange(combined(fusion, new, word.atomic_exchange(neutral))));
    };
    while_loop(|| carried.get().ne(neutral), step);
}

pub fn scatter_words<W: Word>(fusion: &Fusion) {
    let (words, len) = (param::<Slice<W>>("words"), param("len"));
    for_each_sent(fusion, len, |target, new| update(fusion, words.at(target), new));
}

/// As [`scatter_words`], but a group's items first meet in local memory, where collisions are cheap.
pub fn tally_words<W: Word>(fusion: &Fusion) {
    let (words, len) = (param::<Slice<W>>("words"), param("len"));
    let table = local_slice::<W>(LOCAL_TABLE).named("table");
    let neutral = packed::<W>(fusion, fusion.neutral_of(fusion.id).expect("the order is free"));
    stride(local_id(0), words.len(), local_size(0), |i| table.set(i, neutral));
    barrier();
    for_each_sent(fusion, len, |target, new| update(fusion, table.at(target), new));
    barrier();
    stride(local_id(0), words.len(), local_size(0), |i| {
        merge_into(fusion, words.at(i), table.get(i), neutral);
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
