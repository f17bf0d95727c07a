//! Stopping a call from outside it: interrupters, tokens and deadlines.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, io};

use ilx::Name;
use ilx::host::{HostData, Local, RunError};

use super::{Result, Store};
use crate::vm::Signal;

/// Stops an instance's call from any thread. [`Store::interrupter`] makes one.
#[derive(Clone, Debug)]
pub struct Interrupter(Arc<Signal>);

impl Interrupter {
    /// Makes the running call, or else the next, trap as
    /// [`Interrupted`](ilx::host::TrapKind::Interrupted) at its next loop or call. An import that is
    /// running finishes first. If that import is itself calling the guest, its call is the one that
    /// traps, and it should pass the error on.
    ///
    /// To stop one call and never a later one, use a [`Token`].
    pub fn interrupt(&self) {
        self.0.raise();
    }
}

/// Stops the calls that are made [until](Store::until) it is cancelled, or its deadline passes. Clones
/// are one token, which any number of instances on any threads may share.
#[derive(Clone, Default)]
pub struct Token(Arc<Shared>);

#[derive(Default)]
struct Shared {
    deadline: Option<Instant>,
    audience: Mutex<Audience>,
}

#[derive(Default)]
struct Audience {
    /// Why the token has been cancelled, if it has.
    reason: Option<&'static str>,
    listeners: BTreeMap<u64, Listener>,
}

enum Listener {
    /// Of an instance. It is held from when the token is cancelled until it stops listening.
    Signal(Arc<Signal>),
    /// Of a call that waits for an import.
    Waker(Waker),
}

const CANCELLED: &str = "its token was cancelled";
const EXPIRED: &str = "its deadline passed";

impl Token {
    /// A token without a deadline.
    pub fn new() -> Token {
        Token::default()
    }

    /// A token that cancels itself at `deadline`.
    pub fn at(deadline: Instant) -> Token {
        Token(Arc::new(Shared { deadline: Some(deadline), ..Shared::default() }))
    }

    /// A token that cancels itself after `timeout`.
    pub fn after(timeout: Duration) -> Token {
        Instant::now().checked_add(timeout).map_or_else(Token::new, Token::at)
    }

    /// Stops its calls, for good.
    pub fn cancel(&self) {
        self.cancel_because(CANCELLED);
    }

    /// Whether it has been cancelled, or its deadline has passed.
    pub fn is_cancelled(&self) -> bool {
        self.has_expired() || lock(&self.0.audience).reason.is_some()
    }

    fn has_expired(&self) -> bool {
        self.0.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    fn cancel_because(&self, reason: &'static str) {
        let mut wakers = Vec::new();
        let mut audience = lock(&self.0.audience);
        if audience.reason.is_none() {
            audience.reason = Some(reason);
            for listener in audience.listeners.values() {
                match listener {
                    Listener::Signal(signal) => signal.hold(),
                    Listener::Waker(waker) => wakers.push(waker.clone()),
                }
            }
        }
        // A waker may poll its task at once, which takes the lock.
        drop(audience);
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Token").field("deadline", &self.0.deadline).finish_non_exhaustive()
    }
}

/// A place in a token's audience, which is given up when this is dropped.
pub(super) struct Listening {
    token: Token,
    key: u64,
}

impl Listening {
    fn new(token: Token) -> Listening {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        Listening { token, key: NEXT_KEY.fetch_add(1, Ordering::Relaxed) }
    }

    /// Whether the token has been cancelled. If not, `waker` is woken when it is.
    pub fn poll(&self, waker: &Waker) -> bool {
        self.listen(Listener::Waker(waker.clone()))
    }

    fn listen(&self, listener: Listener) -> bool {
        let mut audience = lock(&self.token.0.audience);
        let is_cancelled = audience.reason.is_some();
        if is_cancelled && let Listener::Signal(signal) = &listener {
            signal.hold();
        }
        let _former = audience.listeners.insert(self.key, listener);
        drop(audience);
        is_cancelled
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut audience = lock(&self.token.0.audience);
        let listener = audience.listeners.remove(&self.key);
        if let (Some(Listener::Signal(signal)), Some(_)) = (&listener, audience.reason) {
            signal.release();
        }
        drop(audience);
    }
}

/// A token's power over one instance.
pub(super) struct Scope(Listening);

impl Scope {
    fn new(token: &Token, signal: Arc<Signal>) -> io::Result<Scope> {
        let scope = Scope(Listening::new(token.clone()));
        scope.0.listen(Listener::Signal(signal));
        if token.has_expired() {
            token.cancel_because(EXPIRED);
        } else if let Some(deadline) = token.0.deadline {
            CLOCK.set((deadline, scope.0.key), token.clone())?;
        }
        Ok(scope)
    }

    /// Why it stops calls, if it does.
    pub fn reason(&self) -> Option<Name> {
        lock(&self.0.token.0.audience).reason.map(Name::from)
    }

    /// A way for a waiting call to hear of its token.
    pub fn listening(&self) -> Listening {
        Listening::new(self.0.token.clone())
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(deadline) = self.0.token.0.deadline {
            lock(&CLOCK.alarms).tokens.remove(&(deadline, self.0.key));
        }
    }
}

/// Cancels tokens at their deadlines, from a thread that the first deadline starts.
struct Clock {
    alarms: Mutex<Alarms>,
    changed: Condvar,
}

struct Alarms {
    tokens: BTreeMap<(Instant, u64), Token>,
    has_thread: bool,
    /// When the thread will next look, if it will by itself. Most alarms are set for later than
    /// that, and so need not wake it.
    next_look: Option<Instant>,
}

static CLOCK: Clock = Clock {
    alarms: Mutex::new(Alarms { tokens: BTreeMap::new(), has_thread: false, next_look: None }),
    changed: Condvar::new(),
};

impl Clock {
    fn set(&'static self, key: (Instant, u64), token: Token) -> io::Result<()> {
        let mut alarms = lock(&self.alarms);
        if !alarms.has_thread {
            std::thread::Builder::new().name("ilx-deadlines".into()).spawn(|| self.run())?;
            alarms.has_thread = true;
        }
        alarms.tokens.insert(key, token);
        if alarms.next_look.is_none_or(|look| key.0 < look) {
            self.changed.notify_one();
        }
        Ok(())
    }

    fn run(&self) {
        loop {
            let mut alarms = lock(&self.alarms);
            alarms.next_look = alarms.tokens.keys().next().map(|&(deadline, _)| deadline);
            match alarms.next_look.map(|look| look.saturating_duration_since(Instant::now())) {
                None => drop(self.changed.wait(alarms)),
                Some(Duration::ZERO) => {
                    let (_, token) = alarms.tokens.pop_first().expect("it has a first");
                    drop(alarms);
                    token.cancel_because(EXPIRED);
                }
                Some(time) => drop(self.changed.wait_timeout(alarms, time)),
            }
        }
    }
}

/// Nothing that holds one of these locks leaves its data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stopping calls.
impl<T: HostData> Store<T> {
    /// A way for another thread to stop a call, if the program was compiled to be interruptible.
    pub fn interrupter(&self) -> Option<Interrupter> {
        let signal = || Interrupter(Arc::clone(self.shared().signal()));
        self.program().interface().settings.interruptible.then(signal)
    }

    /// This store, for calls that `token` stops. It has no effect on any other call.
    ///
    /// Once it is cancelled, a call traps as [`Interrupted`](ilx::host::TrapKind::Interrupted) at its
    /// next loop or call, and so do the calls that its imports make. A synchronous import that is
    /// running finishes first, and the future of an async one is dropped.
    ///
    /// It is an error if the program was not compiled to be interruptible.
    pub fn until(&mut self, token: &Token) -> Result<Until<'_, T>> {
        let refused = "the program was not compiled with `Options::interruptible`";
        let Interrupter(signal) =
            self.interrupter().ok_or_else(|| RunError::Mismatch(refused.into()))?;
        let scope = Scope::new(token, signal).map_err(RunError::host)?;
        let state = self.machine().embed();
        let outer_scopes = state.scopes.len();
        state.scopes.push(scope);
        state.may_have_forgotten = true;
        Ok(Until { store: self, outer_scopes })
    }
}

/// A [`Store`] whose calls a [`Token`] stops. [`Store::until`] makes one.
#[derive(Debug)]
#[must_use = "the token stops only the calls that are made through this"]
pub struct Until<'a, T: HostData = Local> {
    store: &'a mut Store<T>,
    outer_scopes: usize,
}

impl<T: HostData> Deref for Until<'_, T> {
    type Target = Store<T>;

    fn deref(&self) -> &Store<T> {
        self.store
    }
}

impl<T: HostData> DerefMut for Until<'_, T> {
    fn deref_mut(&mut self) -> &mut Store<T> {
        self.store
    }
}

impl<T: HostData> Drop for Until<'_, T> {
    fn drop(&mut self) {
        self.store.machine().embed().scopes.truncate(self.outer_scopes);
    }
}
