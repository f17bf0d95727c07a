//! A trap comes back as an error from the launch, and leaves no barrier half entered.

use ilx_kernel::*;

use crate::{Outcome, c_of};

fn fault(outcome: Result<std::time::Duration, Error>) -> Fault {
    match outcome {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a trap, found {other:?}"),
    }
}

#[test]
fn a_trap_says_what_and_where_and_the_kernel_runs_again() -> Outcome {
    let device = device!();
    let mut line = 0;
    let definition =
        kernel!(risky, |xs: Global<i32>, at: Exp<i64>, by: Exp<i32>, out: Global<i32>| {
            let x;
            (x, line) = (xs.get(at), line!());
            when(by.eq(7), || _ = trap::<()>());
            out.set(global_id(0), x / by);
        })?;
    let (kernel, xs, out) =
        (definition.compile(device)?, device.buffer(&[6, 8])?, device.zeroed(300)?);
    for at in [2, -1, i64::MIN] {
        let fault = fault(kernel.launch(300, (&xs, at, 2, &out)));
        let trap = format!("trap: index out of range: the index is {at} and the length 2");
        let expected = format!("{trap}\n  in risky at {}:{line}:", file!());
        assert!(fault.to_string().starts_with(&expected), "{fault}");
    }
    assert_eq!(fault(kernel.launch(300, (&xs, 1, 0, &out))).kind, TrapKind::DivideByZero);
    assert_eq!(fault(kernel.launch(300, (&xs, 1, 7, &out))).kind, TrapKind::Unreachable);
    assert_eq!(fault(kernel.launch(301, (&xs, 1, 2, &out))).bounds, Some((300, 300)));
    assert_eq!(fault(kernel.launch(1, (&device.zeroed(0)?, 0, 2, &out))).bounds, Some((0, 0)));
    kernel.launch(300, (&xs, 1, 2, &out))?;
    assert_eq!(out.to_vec()?, [4; 300]);
    Ok(())
}

#[test]
fn a_group_leaves_together_wherever_one_item_traps() -> Outcome {
    let definition = kernel!(stages, |rounds: Global<i64>,
                                      failing: Exp<i64>,
                                      out: Global<i64>| {
        let item = local_id(0).named("item");
        // Item 5 of group 1 reads past the end at the failing stage. What is read is uniform.
        let read = |stage: i64| rounds.get((failing.eq(stage) & global_id(0).eq(13)).cast::<i64>());
        let (ring, own) = (local_slice::<i64>(8).named("ring"), var("own", item));
        for_range(0, read(0), |_| {
            ring.set(item, own.get() + read(1));
            barrier();
            when((item & 1).eq(1), || for_range(0, read(2), |_| own.update(|own| own + 1)));
            own.update(|own| own + ring.get((item + 1) & 7));
            barrier();
            own.update(|own| own - read(3));
        });
        when(read(4).gt(0), || {
            when(failing.eq(5) & global_id(0).eq(13), || _ = trap::<()>());
            barrier();
        });
        out.set(global_id(0), own.get() + read(6));
    })?;
    insta::assert_snapshot!(c_of(&definition)?);

    let device = device!();
    let (kernel, rounds) = (definition.compile(device)?, device.buffer(&[2])?);
    let round =
        |own: [i64; 8], _| std::array::from_fn(|i| own[i] + 2 * (i as i64 & 1) + own[(i + 1) % 8]);
    let expected = (0..2).fold([0, 1, 2, 3, 4, 5, 6, 7], round).map(|own| own + 2);
    for failing in 0..8 {
        let out = device.zeroed(24)?;
        // SAFETY: barriers part the ring's writes from its reads, and all items read the same
        // number of rounds, unless they trap.
        let outcome =
            unsafe { kernel.launch_trusted(Grid::new([24], [8]), (&rounds, failing, &out)) };
        assert_eq!(matches!(outcome, Err(Error::Fault(_))), failing < 7, "{outcome:?}");
        // After the last barrier, an item that traps leaves alone.
        let is_done = |item| failing == 7 || failing == 6 && item != 5;
        let middle = std::array::from_fn(|item| if is_done(item) { expected[item] } else { 0 });
        assert_eq!(out.to_vec()?, [expected, middle, expected].concat(), "failing at {failing}");
    }
    Ok(())
}

#[test]
fn checks_that_cannot_fail_or_are_turned_off_are_left_out() -> Outcome {
    let definition = kernel!(sum, |xs: Global<u8>, out: Global<i32>| {
        let (table, sum) = (private_slice::<i32>(256), var("sum", 0));
        for_range(0, xs.len(), |i| table.at(xs.get(i)).update(|n| n + 1));
        for_range(1, 256, |i| sum.update(|sum| sum + table.get(i) / i));
        out.set(global_id(0), sum.get());
    })?;
    assert_eq!(c_of(&definition)?.matches("ilx_trap(ilx_status").count(), 1);
    // SAFETY: nothing is launched.
    let unchecked = definition.translate(&unsafe { Options::default().without_checks() })?;
    assert!(!unchecked.to_string().contains("ilx_trap"));
    Ok(())
}

#[test]
fn a_fixed_group_size_removes_only_the_checks_that_it_settles() -> Outcome {
    let definition = kernel!(ranks, |out: Global<i64>| {
        let (item, fits, short) = (local_id(0), private_slice::<i64>(8), private_slice::<i64>(7));
        fits.set(item, local_size(0));
        short.set(item, group_id(0));
        out.set(global_id(0), fits.get(7 - item) + short.get(0));
    })?;
    let groups_of = |items| Options::default().with_group_size([items]);
    let checks = |options| {
        Ok::<_, Error>(
            definition.translate(&options)?.to_string().matches("ilx_trap(ilx_status").count(),
        )
    };
    assert_eq!(
        [checks(Options::default())?, checks(groups_of(8))?, checks(groups_of(7))?],
        // Once `fits.set(item, …)` has passed, `7 - item` is an index whatever the group's size.
        [3, 2, 1]
    );
    assert_eq!(
        checks(groups_of(0)).unwrap_err().to_string(),
        "a work-group has from 1 to 8192 items, but the options ask for 0"
    );

    let device = device!();
    let (kernel, out) = (definition.compile_with(device, &groups_of(8))?, device.zeroed(8)?);
    kernel.launch(7, (&out,))?;
    assert_eq!(fault(kernel.launch(8, (&out,))).bounds, Some((7, 7)));
    Ok(())
}
