//! Operations that move elements to places which the data decides.

use ilx_kernel::{Exp, Number, if_else, select};

use super::folds::reduction;
use super::{Array, Scalar, binary, index_function};
use crate::function::{Function, add_sites, offset_of};
use crate::graph::{self, BLOCK, Op, Prefix, SizeOp};
use crate::{Element, Operation, Size};

/// Where [`Array::permute`] sends an element: an index, or `(keep, index)` to drop it unless `keep`.
pub trait Target<const N: usize> {
    #[doc(hidden)]
    fn destination(self) -> Destination<N>;
}

pub struct Destination<const N: usize> {
    keep: Exp<bool>,
    index: [Exp<i64>; N],
}

impl<const N: usize> Target<N> for [Exp<i64>; N] {
    fn destination(self) -> Destination<N> {
        Destination { keep: true.into(), index: self }
    }
}

impl<const N: usize> Target<N> for (Exp<bool>, [Exp<i64>; N]) {
    fn destination(self) -> Destination<N> {
        Destination { keep: self.0, index: self.1 }
    }
}

impl<T: Element, const N: usize> Array<T, N> {
    /// Sends each element to `target(index)` in a copy of `defaults`, where it becomes
    /// `combine(new, old)`. Elements that collide arrive in any order, each whole.
    ///
    /// ```
    /// # use ilx_array::{*, ndarray::arr1};
    /// let count_digits = Program::new(|digits: Array<i64, 1>| {
    ///     let (ones, none) = (Array::fill(digits.shape(), 1), Array::fill([4], 0));
    ///     ones.permute(|new, old| new + old, none, |i| (digits.get(i).lt(4), [digits.get(i)]))
    /// })?;
    /// assert_eq!(count_digits.cpu()?.run(&[3, 1, 9, 3])?, arr1(&[0, 1, 0, 2]));
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn permute<const M: usize, R: Into<Exp<T>>, To: Target<M>>(
        self,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
        defaults: Array<T, M>,
        target: impl FnOnce([Exp<i64>; N]) -> To,
    ) -> Array<T, M> {
        let operation = Operation::here("permute");
        let combine = binary(operation, combine);
        self.send(operation, Some(combine), defaults, target_function(operation, target))
    }

    /// Puts each element at `target(index)` in a copy of `defaults`. Two elements with one target
    /// are an error; [`permute`](Array::permute) can say what becomes of them. There must be fewer
    /// than 2³² elements.
    #[track_caller]
    pub fn scatter<const M: usize, To: Target<M>>(
        self,
        defaults: Array<T, M>,
        target: impl FnOnce([Exp<i64>; N]) -> To,
    ) -> Array<T, M> {
        let operation = Operation::here("scatter");
        let target = target_function(operation, target);
        // A count that wrapped would hide a collision, and not every device has wider atomics.
        let source = self.id(operation);
        graph::with(|recording| recording.add_size(SizeOp::Countable(operation, source)));
        let ones: Array<u32, N> = Array::fill(self.shape(), 1);
        let zeros: Array<u32, M> = Array::fill(defaults.shape(), 0);
        let add = binary::<u32, u32, u32, _>(operation, |new, old| new + old);
        let counts = ones.send(operation, Some(add), zeros, target.clone());
        let crowded: Array<i64, M> = Array::generate_as(operation, counts.shape(), |index| {
            let offset = offset_of(&index, &counts.shape().map(Size::get));
            select::<i64>(counts.get(index).gt(1), offset, i64::MAX)
        });
        let offset = Size::from(crowded.minimum()).id(operation);
        let array = counts.id(operation);
        graph::with(|recording| recording.add_size(SizeOp::Collision { operation, array, offset }));
        self.send(operation, None, defaults, target)
    }

    fn send<const M: usize>(
        self,
        operation: Operation,
        combine: Option<Function>,
        defaults: Array<T, M>,
        target: Function,
    ) -> Array<T, M> {
        let sources = vec![defaults.id(operation), self.id(operation)];
        let site = add_sites(operation, sources[0], M);
        Array::node(operation, Op::Permute { combine, target, site }, sources)
    }
}

fn target_function<const N: usize, const M: usize, To: Target<M>>(
    operation: Operation,
    target: impl FnOnce([Exp<i64>; N]) -> To,
) -> Function {
    index_function(operation, M + 1, |index| {
        let Destination { keep, index } = target(index).destination();
        index.into_iter().chain([keep.cast()]).collect()
    })
}

impl<T: Element> Array<T, 1> {
    /// The element at each of `indices`. An index outside the array is an error.
    #[track_caller]
    pub fn gather<const M: usize>(self, indices: Array<i64, M>) -> Array<T, M> {
        self.gather_as(Operation::here("gather"), indices)
    }

    #[track_caller]
    fn gather_as<const M: usize>(
        self,
        operation: Operation,
        indices: Array<i64, M>,
    ) -> Array<T, M> {
        indices.map_as(operation, |index| self.get_as(operation, [index]))
    }

    /// The elements for which `keep` holds, in order.
    #[track_caller]
    pub fn filter(self, keep: impl FnOnce(Exp<T>) -> Exp<bool>) -> Self {
        let operation = Operation::here("filter");
        let kept: Array<bool, 1> = self.map_as(operation, keep);
        let [len] = self.shape();
        // The last block is filled out with copies of the last flag.
        let blocks = (len + (BLOCK - 1)) / BLOCK;
        let flags: Array<u8, 2> =
            Array::generate_as(operation, [blocks, BLOCK.into()], |[i, j]| {
                kept.get([(i * BLOCK + j).min(len.get() - 1)]).cast::<u8>()
            });
        let counts = reduction::<u8, _>(operation, 0, |a, b| a + b);
        let counts: Array<u8, 1> = flags.derive(operation, Op::Fold(counts));
        let counts: Array<i64, 1> = counts.map_as(operation, |count| count.cast::<i64>()).cheap();
        let sum = reduction::<i64, _>(operation, 0, |a, b| a + b);
        let (starts, total) = counts.scan_as::<0>(operation, Prefix::Exclusive, sum);
        let count: Scalar<i64> = total.map_as(operation, |total| {
            let copies = blocks.get() * BLOCK - len;
            let keeps_copies = copies.gt(0).and(|| kept.get([len.get() - 1]));
            if_else::<i64, _, _>(keeps_copies, || total - copies, || total)
        });
        let count = Size::from(count).id(operation);
        let sources = vec![self.id(operation), kept.id(operation), starts.id(operation)];
        Array::node(operation, Op::Compact { count }, sources)
    }

    /// The elements in rising order of `key`. Those with equal keys keep their order. Among floats
    /// -0 is below +0, and every NaN is last.
    #[track_caller]
    pub fn sort_by_key<K: Number>(self, key: impl FnOnce(Exp<T>) -> Exp<K>) -> Self {
        let operation = Operation::here("sort_by_key");
        let keys: Array<i64, 1> = self.map_as(operation, |x| rank(key(x)));
        self.gather_as(operation, keys.derive(operation, Op::Order))
    }
}

/// An `i64` that is ordered as `key` is.
fn rank<K: Number>(key: Exp<K>) -> Exp<i64> {
    if K::SCALAR.is_float() {
        let unused = i64::from(64 - 8 * K::SCALAR.size());
        let bits = key.bitcast::<K::Unsigned>().cast::<i64>() << unused;
        select(key.eq(key), bits ^ ((bits >> 63) & i64::MAX), i64::MAX)
    } else if K::SCALAR.is_signed() {
        key.cast()
    } else {
        key.cast::<i64>() ^ i64::MIN
    }
}
