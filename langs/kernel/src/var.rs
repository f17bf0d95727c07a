//! Things that can be assigned: variables, elements of slices, and their fields.

use std::fmt;
use std::marker::PhantomData;

use ilx::expr::{Builder, Expr};

use crate::trace::{self, Handle, PathStep, Place, Root, Trace};
use crate::{Exp, Ty, space};

/// A reference to a mutable `T`: a [variable](var), an [element](Exp::at) of a slice, or a
/// [field](Var::split) of either. Copies refer to the same place, and lambdas can capture it.
///
/// `S` is the [`space`] of a whole element, which decides whether it has atomic operations.
pub struct Var<T, S = space::Private> {
    pub(crate) place: Handle,
    ty: PhantomData<fn() -> (T, S)>,
}

impl<T, S> Clone for Var<T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, S> Copy for Var<T, S> {}

impl<T, S> fmt::Debug for Var<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Var<{}>", std::any::type_name::<T>())
    }
}

/// `let mut name = initial`: a variable of this work-item.
#[track_caller]
pub fn var<T: Ty>(name: &str, initial: impl Into<Exp<T>>) -> Var<T> {
    let initial = initial.into();
    trace::with(|trace| {
        let (ty, initial) = (trace.ty::<T>(), trace.get(initial.atom));
        let root = Root::Variable(trace.declare(name, ty, initial));
        Var::new(trace.add_place(Place { root, path: Vec::new() }))
    })
}

impl<T: Ty, S> Var<T, S> {
    pub(crate) fn new(place: Handle) -> Var<T, S> {
        Var { place, ty: PhantomData }
    }

    /// What it holds now.
    #[track_caller]
    pub fn get(self) -> Exp<T> {
        self.access(|trace, Place { root, path }| {
            let whole = match root {
                Root::Variable(variable) => variable.get(),
                Root::Element { slice, index } => {
                    let (slice, index) = (trace.get(slice), trace.get(index));
                    trace.builder.element(slice, index)
                }
            };
            follow(&trace.builder, whole, &path)
        })
    }

    /// Assigns it. Assigning a field of an element writes no other byte of the slice.
    #[track_caller]
    pub fn set(self, value: impl Into<Exp<T>>) {
        let value = value.into();
        self.access::<()>(|trace, Place { root, path }| {
            let value = trace.get(value.atom);
            match root {
                Root::Variable(variable) => {
                    let whole = replace(&trace.builder, variable.get(), &path, value);
                    trace.builder.set(variable, whole)
                }
                Root::Element { slice, index } => {
                    let (slice, index) = (trace.get(slice), trace.get(index));
                    let fields: Vec<_> = path.iter().map(|step| step.index).collect();
                    trace.builder.set_part(slice, index, &fields, value)
                }
            }
        });
    }

    /// Assigns it `change` of what it holds. This is not atomic.
    #[track_caller]
    pub fn update<R: Into<Exp<T>>>(self, change: impl FnOnce(Exp<T>) -> R) {
        self.set(change(self.get()));
    }

    /// Adds a step that works on the place.
    #[track_caller]
    pub(crate) fn access<R: Ty>(self, step: impl FnOnce(&mut Trace, Place) -> Expr) -> Exp<R> {
        trace::with(|trace| {
            let step = match trace.place(self.place) {
                Some(place) => step(trace, place),
                None => trace.builder.trap(),
            };
            trace.bind(step)
        })
    }
}

fn follow(b: &Builder, whole: Expr, path: &[PathStep]) -> Expr {
    path.iter().fold(whole, |part, step| b.field(part, step.index))
}

/// `whole` with `value` at `path`. Structs are immutable, so each one on the path is rebuilt.
fn replace(b: &Builder, whole: Expr, path: &[PathStep], value: Expr) -> Expr {
    path.iter().enumerate().rfold(value, |value, (depth, step)| {
        let old = follow(b, whole, &path[..depth]);
        let field = |index| if index == step.index { value } else { b.field(old, index) };
        b.construct(step.owner, &(0..step.count).map(field).collect::<Vec<_>>())
    })
}
