//! The future of an async call, which polls what the call has parked for.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use ilx::host::{HostData, TrapKind};

use super::cancel::{Listening, Scope};
use crate::vm::{AsyncCall, Entry, Machine, Stop, Waiting};

impl Machine {
    /// As [`Machine::call`], for a call that may wait.
    ///
    /// # Safety
    /// As for that.
    pub(super) async unsafe fn call_async(
        &mut self,
        entry: Entry,
        slots: &mut [u64],
    ) -> Result<(), Box<Stop>> {
        self.embed().may_have_forgotten = true;
        let tokens: Vec<Listening> = self.embed().scopes.iter().map(Scope::listening).collect();
        // SAFETY: the caller's promise, and this future borrows the slots.
        let mut call = unsafe { AsyncCall::start(self, entry, slots.as_mut_ptr())? };
        while let Some(waiting) = call.waiting() {
            let result = match waiting {
                Waiting::Yield => unless_cancelled(yield_once(), &tokens).await.map(Ok),
                Waiting::Import(function, slots) => {
                    unless_cancelled(function(call.machine(), slots), &tokens).await
                }
            };
            call.reclaim();
            call.machine().embed().scopes.truncate(tokens.len());
            let result = result.unwrap_or_else(|| Err(call.machine().trap(TrapKind::Interrupted)));
            call.resume(result)?;
        }
        Ok(())
    }
}

/// What `future` gives, unless one of `tokens` is cancelled first.
async fn unless_cancelled<F: Future>(future: F, tokens: &[Listening]) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|context| match tokens.iter().any(|token| token.poll(context.waker())) {
        true => Poll::Ready(None),
        false => future.as_mut().poll(context).map(Some),
    })
    .await
}

/// Lets the executor run its other tasks first.
async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// A future that works on an instance whose data is a `T`, and is `Send` if that is.
pub(super) struct OnInstance<T, F>(F, PhantomData<*mut T>);

impl<T, F> OnInstance<T, F> {
    /// # Safety
    /// Between polls, `future` holds only the use of that instance, parts of it, and what is `Send`
    /// or [`Admitted<T>`](ilx::host::Admitted).
    pub unsafe fn new(future: F) -> OnInstance<T, F> {
        OnInstance(future, PhantomData)
    }
}

// SAFETY: the promise that `new` was given.
unsafe impl<T: HostData + Send, F> Send for OnInstance<T, F> {}

impl<T, F: Future> Future for OnInstance<T, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the future is never moved out, and this has no destructor of its own.
        unsafe { self.map_unchecked_mut(|this| &mut this.0) }.poll(context)
    }
}
