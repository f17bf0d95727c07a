//! Loops over a range of the elements of a shape.

use ilx_kernel::{Exp, for_range, select, var, when, while_loop};

use crate::function::index_at;

/// The elements in one round of [`for_each_unrolled`].
const UNROLLING: i64 = 4;

pub type Range = (Exp<i64>, Exp<i64>);

/// Cuts a range of the elements of `shape` at the ends of rows. For each piece, `body` gets the
/// offset of the row, a range along the last axis, and the index at each place in that range.
pub fn for_each_row(
    shape: &[Exp<i64>],
    (start, end): Range,
    body: impl FnOnce(Exp<i64>, Range, &dyn Fn(Exp<i64>) -> Vec<Exp<i64>>),
) {
    let [ref extents @ .., _, width] = *shape else {
        return body(0.into(), (start, end), &|x| vec![x; shape.len()]);
    };
    when(start.lt(end), || {
        let mut outer = index_at(start, shape);
        let first = outer.pop().expect("two axes or more");
        let outer: Vec<_> = outer.into_iter().map(|it| var::<i64>("outer", it)).collect();
        let row = var::<i64>("row", start - first);
        let first = var::<i64>("first", first);
        let piece = || {
            let index: Vec<_> = outer.iter().map(|coordinate| coordinate.get()).collect();
            let range = (first.get(), width.min(end - row.get()));
            body(row.get(), range, &|x| [&index[..], &[x]].concat());
            first.set(0);
            row.update(|row| row + width);
            // The index counts on like an odometer, which spares short rows a division.
            let mut carry = Exp::from(1);
            for axis in (1..=extents.len()).rev() {
                let next = index[axis] + carry;
                outer[axis].set(select::<i64>(next.eq(shape[axis]), 0, next));
                carry = next.eq(shape[axis]).cast();
            }
            outer[0].set(index[0] + carry);
        };
        while_loop(|| row.get().lt(end), piece);
    });
}

/// Runs `body` on the offset and index of each element in a range.
pub fn for_each(shape: &[Exp<i64>], range: Range, body: impl FnOnce(Exp<i64>, &[Exp<i64>])) {
    for_each_row(shape, range, |row, (first, last), index| {
        for_range(first, last, |x| body(row + x, &index(x)));
    });
}

/// As [`for_each`], with several elements in each round. It is for a short `body` that depends on
/// the one before, which the vectoriser must leave alone.
pub fn for_each_unrolled(shape: &[Exp<i64>], range: Range, body: impl Fn(Exp<i64>, &[Exp<i64>])) {
    for_each_row(shape, range, |row, (first, last), index| {
        let (next, end) = (var::<i64>("next", first), last - UNROLLING);
        let round = || {
            let base = next.get();
            (0..UNROLLING).map(|step| base + step).for_each(|x| body(row + x, &index(x)));
            next.set(base + UNROLLING);
        };
        while_loop(|| next.get().le(end), round);
        for_range(next.get(), last, |x| body(row + x, &index(x)));
    });
}

/// Runs `body` on each piece of a range, when that is cut every `step`.
pub fn for_each_piece((start, end): Range, step: i64, body: impl FnOnce(Range)) {
    let next = var::<i64>("next", start);
    let piece = || {
        let first = next.get();
        next.set(first + step);
        body((first, end.min(first + step)));
    };
    while_loop(|| next.get().lt(end), piece);
}

/// Runs `body` on each place in a range, and on a few twice, so that it can take whole vectors of
/// bytes everywhere but within `edge` of the ends. Otherwise up to fifteen would be left over in each
/// row, and take as long as hundreds.
pub fn for_each_overlapping((first, last): Range, edge: i64, body: impl FnOnce(Exp<i64>)) {
    const BYTES: i64 = 16;
    let inside = last - first - 2 * edge;
    let is_cut = inside.gt(BYTES) & (inside & (BYTES - 1)).ne(0);
    let start = var::<i64>("start", first);
    let end = var::<i64>("end", select::<i64>(is_cut, first + edge + (inside & -BYTES), last));
    for_range(0, is_cut.cast::<i64>() + 1, |_: Exp<i64>| {
        for_range(start.get(), end.get(), body);
        start.set(last - (edge + BYTES));
        end.set(last);
    });
}
