//! Closures of the host and of the guest, calling each other.
//!
//! The guest subscribes closures to an event of the host's. Each of them calls a closure that the
//! host supplied, and that one calls back into the guest.

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;

use ilx_jit::{Func, Imports, Instance, Options, Program, TypedImports, ilx};

const GUEST: &str = r#"
import fn subscribe(listener: i64 -> unit): unit

// Adds each reading to its own total, and reports when that passes its limit.
closure Meter [name: str, limit: i64, report: str -> i64 -> unit, mut total: i64] (reading: i64) : unit {
  ldenv total; ldarg reading; add; stenv total
  ldenv total; ldenv limit; cgt; brtrue over
  ldunit; ret
over:
  ldenv report; ldenv name; ldenv total; tail callfunc (str) (i64) : unit
}

fn start(report: str -> i64 -> unit): unit {
  ldstr "low"; ldc i64 10; ldarg report; ldc i64 0; newclo Meter; call subscribe; pop
  ldstr "high"; ldc i64 25; ldarg report; ldc i64 0; newclo Meter; tail call subscribe
}

fn price(units: i64): f64 { ldarg units; conv f64; ldc f64 0.25; mul; ret }
"#;

type Listener = Func<(i64,), ()>;

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", reports(&[8, 7, 15])?.join("\n"));
    Ok(())
}

fn reports(readings: &[i64]) -> Result<Vec<String>, Box<dyn Error>> {
    let module = ilx::parse("meters.ilx", GUEST)?.verify()?;
    let program = Program::compile(&module, &Options::default())?;

    // An import that keeps the guest's closures. They stay alive for as long as Rust has them.
    let listeners = Rc::new(RefCell::new(Vec::<Listener>::new()));
    let mut imports = Imports::new();
    let subscribed = Rc::clone(&listeners);
    imports.define_typed("subscribe", move |_, (listener,)| {
        subscribed.borrow_mut().push(listener);
        Ok(())
    });
    let mut instance = Instance::new(&program, imports)?;

    // A Rust closure that the guest keeps. It has state, and calls back in.
    let log = Rc::new(RefCell::new(Vec::new()));
    let (lines, price) = (Rc::clone(&log), program.function::<(i64,), f64>("price")?);
    let report = Func::new(move |store, (name, total): (String, i64)| {
        let cost = price.call(store, (total,))?;
        lines.borrow_mut().push(format!("{name}: {total} units cost {cost:.2}"));
        Ok(())
    });
    program.function::<_, ()>("start")?.call(&mut instance, (report,))?;

    for &reading in readings {
        for listener in listeners.borrow().iter() {
            listener.call(&mut instance, (reading,))?;
        }
    }
    Ok(log.take())
}

#[test]
fn each_meter_reports_once_it_is_over_its_limit() {
    let expected =
        ["low: 15 units cost 3.75", "low: 30 units cost 7.50", "high: 30 units cost 7.50"];
    assert_eq!(reports(&[8, 7, 15]).unwrap(), expected);
}
