//! ILX closures: values that can be captured, curried, passed and chosen while a kernel runs.

use std::marker::PhantomData;

use ilx::Type;
use ilx::expr::Expr;

use crate::trace::{self, Atom, close_scope, emit, open_scope, scoped};
use crate::ty::Declarer;
use crate::{Exp, Ty};

/// The type `A -> R`.
#[derive(Debug)]
pub struct Func<A, R>(PhantomData<(A, R)>);

/// The curried type `A -> B -> R`.
pub type Func2<A, B, R> = Func<A, Func<B, R>>;

/// The curried type `A -> B -> C -> R`.
pub type Func3<A, B, C, R> = Func<A, Func2<B, C, R>>;

impl<A: Ty, R: Ty> Ty for Func<A, R> {
    fn declare(types: &mut Declarer) -> Type {
        let (param, result) = (types.of::<A>(), types.of::<R>());
        types.builder.func_type(&[param], result)
    }
}

/// Defines a function that makes a closure of these parameters.
macro_rules! lambdas {
    ($($(#[$doc:meta])* $name:ident($($param:ident: $T:ident),*) -> $Func:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<$($T: Ty,)* R: Ty, Given: Into<Exp<R>>>(
            body: impl FnOnce($(Exp<$T>),*) -> Given,
        ) -> Exp<$Func<$($T,)* R>> {
            open_scope();
            $(let $param = trace::with(|trace| trace.parameter(stringify!($param)));)*
            let closure = close::<R>(&[$($param.atom),*], close_scope(body($($param),*)));
            emit([], |_, []| closure)
        }
    )*};
}

lambdas! {
    /// A closure of one parameter, which captures the values and variables that `body` uses.
    lambda(x: A) -> Func;
    /// A curried closure of two parameters, whose body runs when it has both.
    lambda2(x: A, y: B) -> Func2;
    /// A curried closure of three parameters, whose body runs when it has them all.
    lambda3(x: A, y: B, z: C) -> Func3;
}

#[track_caller]
fn close<R: Ty>(params: &[Atom], body: Expr) -> Expr {
    trace::with(|trace| {
        let params: Vec<_> = params.iter().map(|&param| trace.variable(param)).collect();
        let result = trace.ty::<R>();
        trace.builder.lambda(&params, result, body)
    })
}

/// A closure whose `body` is given the closure itself. A device runs it only if each call to
/// itself is the last thing that it does.
#[track_caller]
pub fn recursive<A: Ty, R: Ty, Given: Into<Exp<R>>>(
    name: &str,
    body: impl FnOnce(Exp<Func<A, R>>, Exp<A>) -> Given,
) -> Exp<Func<A, R>> {
    open_scope();
    let (this, x) = trace::with(|trace| (trace.parameter(name), trace.parameter("x")));
    let closure = close::<R>(&[x.atom], close_scope(body(this, x)));
    let this = trace::with(|trace| trace.variable(this.atom));
    emit([], |b, []| b.let_rec(&[(this, closure)], this.get()))
}

impl<A: Ty, R: Ty> Exp<Func<A, R>> {
    /// Applies it to one argument. If it takes more, this is a partial application.
    #[track_caller]
    pub fn call(self, x: impl Into<Exp<A>>) -> Exp<R> {
        emit([self.atom, x.into().atom], |b, [f, x]| b.apply(f, &[x]))
    }
}

impl<A: Ty, B: Ty, R: Ty> Exp<Func2<A, B, R>> {
    /// Applies it to two arguments.
    #[track_caller]
    pub fn call2(self, x: impl Into<Exp<A>>, y: impl Into<Exp<B>>) -> Exp<R> {
        emit([self.atom, x.into().atom, y.into().atom], |b, [f, x, y]| b.apply(f, &[x, y]))
    }
}

impl<A: Ty, B: Ty, C: Ty, R: Ty> Exp<Func3<A, B, C, R>> {
    /// Applies it to three arguments.
    #[track_caller]
    pub fn call3(self, x: impl Into<Exp<A>>, y: impl Into<Exp<B>>, z: impl Into<Exp<C>>) -> Exp<R> {
        let atoms = [self.atom, x.into().atom, y.into().atom, z.into().atom];
        emit(atoms, |b, [f, x, y, z]| b.apply(f, &[x, y, z]))
    }
}

/// A type with a hole, for [`Forall`]. Each scheme has a type variable of its own, so a
/// [`generic`] value cannot be made inside another of the same scheme.
pub trait Scheme: 'static {
    /// The type with `T` in the hole.
    type At<T: Ty>: Ty;
}

/// The type `forall T. S::At<T>`, of a value that serves at every `T`.
#[derive(Debug)]
pub struct Forall<S>(PhantomData<S>);

/// The unknown type inside a [`generic`] value of the scheme `S`.
#[derive(Debug)]
pub struct TypeVar<S>(PhantomData<S>);

impl<S: Scheme> Ty for Forall<S> {
    fn declare(types: &mut Declarer) -> Type {
        let (variable, body) = (types.of::<TypeVar<S>>(), types.of::<S::At<TypeVar<S>>>());
        types.builder.forall(&[variable], body)
    }
}

impl<S: Scheme> Ty for TypeVar<S> {
    fn declare(types: &mut Declarer) -> Type {
        types.builder.type_var("T")
    }
}

/// A value that serves at every type: ILX's type abstraction.
///
/// ```
/// # use ilx_kernel::*;
/// struct Twice;
/// impl Scheme for Twice {
///     type At<T: Ty> = Func2<Func<T, T>, T, T>;
/// }
///
/// kernel!(both, |counts: Global<i32>, sizes: Global<f32>| {
///     let twice = generic::<Twice>(|| lambda2(|f: Exp<Func<_, _>>, x| f.call(f.call(x))));
///     let i = global_id(0);
///     counts.set(i, twice.at::<i32>().call2(lambda(|n| n + 1), counts.get(i)));
///     sizes.set(i, twice.at::<f32>().call2(lambda(|x| x * 0.5), sizes.get(i)));
/// })?;
/// # Ok::<(), DefinitionError>(())
/// ```
#[track_caller]
pub fn generic<S: Scheme>(body: impl FnOnce() -> Exp<S::At<TypeVar<S>>>) -> Exp<Forall<S>> {
    let body = scoped::<S::At<TypeVar<S>>, _>(body);
    let variable = trace::with(|trace| trace.ty::<TypeVar<S>>());
    emit([], |b, []| b.type_lambda(&[variable], body))
}

impl<S: Scheme> Exp<Forall<S>> {
    /// The value at the type `T`.
    #[track_caller]
    pub fn at<T: Ty>(self) -> Exp<S::At<T>> {
        let ty = trace::with(|trace| trace.ty::<T>());
        emit([self.atom], |b, [generic]| b.instantiate(generic, &[ty]))
    }
}
