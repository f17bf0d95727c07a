//! The collector, the stack and the calling conventions, at their edges.

mod collector;
mod crowd;
mod frames;
mod guards;
mod memory;
#[cfg(target_arch = "x86_64")]
mod overflow;
mod processor;
mod rethrow;
mod system;
mod units;
mod weak;

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::{Imports, RunError, TrapKind};
use ilx_jit::{Instance, Options, Program, RunStats};

/// Lists of integers, and `churn`, which allocates that many dead cells.
const LISTS: &str = "
import fn print_i64(x: i64): unit
union List { Nil, Cons [head: i64, tail: List] }
static sink: List

// The numbers from 1 to n.
fn upto(n: i64): List {
  local list: List
next:
  ldarg n; ldc i64 0; cle; brtrue done
  ldarg n; ldloc list; newdata List::Cons; stloc list
  ldarg n; ldc i64 1; sub; starg n; br next
done:
  ldloc list; ret
}
fn sum(list: List): i64 {
  ldc i64 0
next:
  ldarg list; isdata List::Nil; brtrue done
  ldarg list; lddata List::Cons::head; add
  ldarg list; lddata List::Cons::tail; starg list; br next
done:
  ret
}
fn churn(n: i64): unit {
next:
  ldarg n; ldzero List; newdata List::Cons; stsfld sink
  ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue next
  ldsfld sink; call sum; ldc i64 1; ceq; brtrue done
  trap
done:
  ldunit; ret
}
";

struct Runner {
    instance: Instance,
    output: Rc<RefCell<Vec<u8>>>,
}

impl Runner {
    fn new(source: &str, options: &Options) -> Runner {
        let module = ilx::parse("test.ilx", &format!("{source}{LISTS}")).unwrap().verify().unwrap();
        let options = options.clone().entry_points(["main"]).verify(true);
        let program = Program::compile(&module, &options).unwrap();
        let output = Rc::new(RefCell::new(Vec::new()));
        let instance = Instance::new(&program, Imports::standard(Rc::clone(&output))).unwrap();
        Runner { instance, output }
    }

    /// The numbers that `main` prints.
    fn run(&mut self) -> Result<Vec<i64>, TrapKind> {
        let result = self.instance.run_main();
        let output = String::from_utf8(self.output.take()).unwrap();
        match result {
            Ok(()) => Ok(output.lines().map(|line| line.parse().unwrap()).collect()),
            Err(RunError::Trap(trap)) => Err(trap.kind),
            Err(error) => panic!("{error}"),
        }
    }

    fn stats(&self) -> RunStats {
        self.instance.stats()
    }
}

/// Checks what `main` prints: optimised and not, with a tiny nursery and collecting at every step.
#[track_caller]
fn check(source: &str, expected: &[i64]) {
    for optimise in [false, true] {
        let options = Options::default().optimise(optimise);
        for options in [options.clone().nursery_size(256), options.collect_always(true)] {
            assert_eq!(Runner::new(source, &options).run().as_deref(), Ok(expected), "{options:?}");
        }
    }
}

/// The text that `part` gives for each of `0..count`, joined.
fn repeat(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// The sum of the numbers from 1 to `n`.
fn triangle(n: i64) -> i64 {
    n * (n + 1) / 2
}
