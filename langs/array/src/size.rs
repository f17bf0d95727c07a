//! Extents and indices that are known before a loop starts.

use std::ops;

use ilx_kernel::{Exp, trap};

use crate::function::{Capture, capture, is_open};
use crate::graph::{self, Handle, NodeId, SizeId, SizeOp};
use crate::{Operation, Scalar};

/// An `i64` that the host works out as a program runs: a constant, an [extent](crate::Array::shape),
/// the element of a [`Scalar`], or arithmetic on these. Arithmetic that overflows is an error.
///
/// In a scalar function it converts to an [`Exp`].
#[derive(Clone, Copy, Debug)]
pub struct Size(Source);

#[derive(Clone, Copy, Debug)]
enum Source {
    Constant(i64),
    Extent(Handle, usize),
    Computed(Handle),
}

impl Size {
    pub(crate) fn extent(array: Handle, axis: usize) -> Size {
        Size(Source::Extent(array, axis))
    }

    pub(crate) fn id(self, user: Operation) -> SizeId {
        graph::with(|recording| match self.0 {
            Source::Constant(value) => recording.add_size(SizeOp::Constant(value)),
            Source::Extent(array, axis) => {
                let array = recording.index(array, user);
                recording.add_size(SizeOp::Extent(array, axis))
            }
            Source::Computed(size) => recording.index(size, user),
        })
    }

    #[track_caller]
    pub(crate) fn computed(op: SizeOp) -> Size {
        graph::with(|recording| {
            let id = recording.add_size(op);
            Size(Source::Computed(recording.handle(id)))
        })
    }

    #[track_caller]
    fn arithmetic(self, name: &'static str, op: fn(i64, i64) -> Option<i64>, other: Size) -> Size {
        self.compute(Operation::here(name), op, other)
    }

    pub(crate) fn compute(
        self,
        operation: Operation,
        op: fn(i64, i64) -> Option<i64>,
        other: Size,
    ) -> Size {
        Size::computed(SizeOp::Arithmetic(operation, op, self.id(operation), other.id(operation)))
    }

    /// The smaller.
    #[track_caller]
    pub fn min(self, other: impl Into<Size>) -> Size {
        self.arithmetic("min", |a, b| Some(a.min(b)), other.into())
    }

    /// The larger.
    #[track_caller]
    pub fn max(self, other: impl Into<Size>) -> Size {
        self.arithmetic("max", |a, b| Some(a.max(b)), other.into())
    }

    /// Its value, in a scalar function.
    #[track_caller]
    pub fn get(self) -> Exp<i64> {
        let user = Operation::here("get");
        let index = |handle| -> NodeId { graph::with(|recording| recording.index(handle, user)) };
        match self.0 {
            Source::Constant(value) => value.into(),
            _ if !is_open(user) => trap(),
            Source::Extent(array, axis) => capture(Capture::Extent(index(array), axis)),
            Source::Computed(size) => capture(Capture::Size(index(size))),
        }
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size(Source::Constant(value))
    }
}

impl From<Scalar<i64>> for Size {
    #[track_caller]
    fn from(scalar: Scalar<i64>) -> Size {
        Size::computed(SizeOp::The(scalar.id(Operation::here("Size::from"))))
    }
}

impl From<Size> for Exp<i64> {
    #[track_caller]
    fn from(size: Size) -> Exp<i64> {
        size.get()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $symbol:literal $checked:ident)*) => {$(
        impl<R: Into<Size>> ops::$trait<R> for Size {
            type Output = Size;

            #[track_caller]
            fn $method(self, other: R) -> Size {
                self.arithmetic($symbol, i64::$checked, other.into())
            }
        }
    )*};
}

operators! {
    Add add "+" checked_add  Sub sub "-" checked_sub  Mul mul "*" checked_mul
    Div div "/" checked_div  Rem rem "%" checked_rem
}
