//! A CPU driver keeps the private memory of a whole group on one stack, and does not check that it
//! fits.

use std::process::Command;

use ilx_kernel::{Error, Grid};

use crate::{Outcome, translate};

/// Each item draws `count` tickets, keeps them across a barrier, and adds them to `a[1]`.
fn keeps_values(count: usize) -> String {
    let each = |line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        "fn k(a: buffer<i64>): unit {{ {} {} barrier
           ldarg a; ldc i64 1; ldc i64 0 {}
           atomic add; pop; ldunit; ret }}",
        each(|n| format!("local v{n}: i64\n")),
        each(|n| format!("ldarg a; ldc i64 0; ldc i64 1; atomic add; stloc v{n}\n")),
        each(|n| format!("\nldarg a; ldc i64 2; ldloc v{n}; atomic max; pop; ldloc v{n}; add")),
    )
}

/// Each item turns `count` variables round a loop, with no barrier, and stores the first.
fn loops_with_values(count: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        "fn k(a: buffer<i64>): unit {{ local i: i64 {}
           ldarg a; workitem global_id 0; ldelem; stloc v0
         again: {}
           ldloc i; ldc i64 1; add; dup; stloc i; ldarg a; ldlen; clt; brtrue again
           ldarg a; workitem global_id 0; ldloc v0; stelem; ldunit; ret }}",
        each(&|n| format!("local v{n}: i64\n")),
        each(&|n| format!(
            "ldloc v{n}; ldloc v{}; mul; ldloc i; add; stloc v{n}\n",
            (n + 1) % count
        )),
    )
}

/// Each item fills 4 KiB in an order that the driver cannot foresee, and stores one element.
const HAS_ARRAY: &str = "
    fn k(a: buffer<i64>): unit {
      local p: buffer.private<i64>  local i: i64
      newbuf private i64 512; stloc p
    again:
      ldloc p; ldarg a; workitem global_id 0; ldelem; ldloc i; add; ldc i64 511; and; ldloc i; stelem
      ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 512; clt; brtrue again
      ldarg a; workitem global_id 0; ldloc p; workitem global_id 0; ldc i64 511; and; ldelem; stelem
      ldunit; ret
    }";

/// The driver's threads take their size from the limit that the process started with, so this runs
/// itself again under a small one.
#[test]
#[cfg(target_os = "linux")]
fn the_largest_group_runs_and_a_larger_one_is_refused() -> Outcome {
    let device = device!();
    if std::env::var_os("ILX_SMALL_STACK").is_none() {
        let output = Command::new("sh")
            .args(["-c", r#"ulimit -s 512 && exec "$0" --exact "$1""#])
            .arg(std::env::current_exe()?)
            .arg("stack::the_largest_group_runs_and_a_larger_one_is_refused")
            .env("ILX_SMALL_STACK", "1")
            .output()?;
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return Ok(());
    }
    let run = |text: &str| -> Outcome<(i64, Vec<i64>)> {
        let kernel = device.compile(&translate(text)?)?;
        let items = kernel.max_group_size();
        assert!(items >= 96, "{items} items would fit");
        let a = device.zeroed::<i64>(items + 1)?;
        // SAFETY: items share only atomics, and all of them take the one barrier.
        let launch = |n| unsafe { kernel.launch_trusted(Grid::new([n], [n]), &[(&a).into()]) };
        assert!(matches!(launch(items + 1), Err(Error::Limit { .. })));
        launch(items)?;
        Ok((items as i64, a.to_vec()?))
    };
    let (items, a) = run(&keeps_values(12))?;
    let tickets = 12 * items;
    assert_eq!(a[..3], [tickets, tickets * (tickets - 1) / 2, tickets - 1]);
    let (items, a) = run(&loops_with_values(60))?;
    let mut values = [0i64; 60];
    for (i, n) in (0..=items).flat_map(|i| (0..60).map(move |n| (i, n))) {
        values[n] = values[n].wrapping_mul(values[(n + 1) % 60]).wrapping_add(i);
    }
    assert!(a[..items as usize].iter().all(|&first| first == values[0]));
    let (items, a) = run(HAS_ARRAY)?;
    assert!((0..items).all(|item| a[item as usize] == item % 512));
    Ok(())
}
