//! What `handle` and `resume` expect of a body and of a handler.

use crate::{Type, TypeKind, Types};

/// A method that those instructions call. It is found by its name, and is virtual and not generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `run(): R`, of a body.
    Run,
    /// `returned(result: R): S`, of a handler.
    Returned,
    /// `suspended(payload: X, rest: cont<Y, R>): S`, of a handler.
    Suspended,
}

impl Role {
    /// The method's name.
    pub fn name(self) -> &'static str {
        match self {
            Role::Run => "run",
            Role::Returned => "returned",
            Role::Suspended => "suspended",
        }
    }

    /// The method's name with its signature, for a message.
    pub(crate) fn pattern(self) -> &'static str {
        match self {
            Role::Run => "a class with `virtual fn run(): R`",
            Role::Returned => "a class with `virtual fn returned(result: R): S`",
            Role::Suspended => {
                "a class whose `returned(result: R): S` has a `virtual fn suspended(payload: X, rest: cont<Y, R>): S`"
            }
        }
    }

    pub(crate) fn arity(self) -> usize {
        self as usize
    }
}

/// The types that a handler's two methods fix.
#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    /// `Y`, `cont<Y, R>`, `R` and `S`.
    pub reply: Type,
    pub continuation: Type,
    pub result: Type,
    pub answer: Type,
}

/// The parameters and the result of a method.
pub(crate) type Signature = (Vec<Type>, Type);

impl Protocol {
    /// Nothing if the two do not fit each other. Each has its role's arity.
    pub fn new(types: &Types, returned: &Signature, suspended: &Signature) -> Option<Protocol> {
        let continuation = suspended.0[1];
        let TypeKind::Continuation(reply, result) = types[continuation] else { return None };
        let fits = result == returned.0[0]
            && suspended.1 == returned.1
            && !matches!(types[suspended.0[0]], TypeKind::Address(_));
        fits.then_some(Protocol { reply, continuation, result, answer: returned.1 })
    }
}
