//! Work-items, the four kinds of memory, barriers and atomics.

use ilx_kernel::*;

use crate::Outcome;

#[test]
fn ids_and_sizes_in_a_grid_that_its_groups_do_not_divide() -> Outcome {
    let device = device!();
    let definition = kernel!(ids, |out: Global<i64>, count: Global<u32>| {
        let own = (global_id(2) * global_size(1) + global_id(1)) * global_size(0) + global_id(0);
        let questions = [global_id, local_id, group_id, global_size, local_size, group_count];
        for (n, question) in (0..).zip(questions) {
            (0..3).for_each(|d| out.set(own * 18 + (3 * n + i64::from(d)), question(d)));
        }
        count.at(0).atomic_increment();
    })?;
    let (size, group) = ([5, 3, 7], [2, 3, 4]);
    let (out, count) = (device.zeroed(18 * 105)?, device.zeroed(1)?);
    definition.compile(device)?.launch(Grid::new(size, group), (&out, &count))?;
    let expected = (0..105).flat_map(|own| {
        let id = [own % 5, own / 5 % 3, own / 15];
        let each = |answer: &dyn Fn(usize) -> usize| [0, 1, 2].map(answer);
        [id, each(&|d| id[d] % group[d]), each(&|d| id[d] / group[d]), size, group, [3, 1, 2]]
            .concat()
    });
    assert_eq!(out.to_vec()?, expected.map(|answer| answer as i64).collect::<Vec<_>>());
    assert_eq!(count.to_vec()?, [105]);
    Ok(())
}

#[test]
fn constant_private_and_local_arrays_start_as_they_should() -> Outcome {
    let device = device!();
    let definition = kernel!(arrays, |rounds: Exp<i64>, out: Global<i64>| {
        let (item, total) = (local_id(0), var("total", 0));
        let (primes, is_odd) = (constant_slice(&[2i16, 3, 5, 7]), constant_slice(&[false, true]));
        for_range(0, rounds, |round| {
            // Were either not zeroed in each round, it would keep the last round's values.
            let (own, shared) = (private_slice::<(u8, i64)>(4), local_slice::<i64>(8));
            own.at((item + round) % 4).split().1.update(|x| x + primes.get(round).cast::<i64>());
            shared.at(item).update(|x| x + item);
            barrier();
            total.update(|total| total + own.get(item % 4).split().1 + shared.get(7 - item));
        });
        let chosen = select(is_odd.get(item & 1), primes, constant_slice(&[-1, -2]));
        out.set(global_id(0), total.get() * 100 + chosen.get(1).cast::<i64>() + chosen.len());
    })?;
    let out = device.zeroed(16)?;
    // SAFETY: a barrier parts the local writes from the reads, and all items run the same rounds.
    unsafe { definition.compile(device)?.launch_trusted(Grid::new([16], [8]), (3, &out))? };
    let expected = (0..16).map(|i| (2 + 3 * (7 - i % 8)) * 100 + [0, 7][i as usize % 2]);
    assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

/// Applies each atomic in turn to a place that only this item uses, and notes the old values.
fn each_atomic<T: Atomic + Integer, S: space::Shared>(
    place: Var<T, S>,
    mut note: impl FnMut(Exp<i64>),
) {
    let n = Exp::<T>::constant;
    let olds = [
        place.atomic_add(n(10)),
        place.atomic_sub(n(3)),
        place.atomic_increment(),
        place.atomic_decrement(),
        place.atomic_max(n(20)),
        place.atomic_min(n(-1)),
        place.atomic_exchange(n(12)),
        place.atomic_and(n(10)),
        place.atomic_or(n(3)),
        place.atomic_xor(n(6)),
        place.atomic_compare_exchange(n(0), n(50)),
        place.atomic_compare_exchange(n(13), n(60)),
        place.atomic_update(|x| x / n(7)),
        place.atomic_get(),
    ];
    olds.into_iter().for_each(|old| note(old.cast()));
}

#[test]
fn each_atomic_gives_the_old_value() -> Outcome {
    let device = device!();
    let definition = kernel!(olds, |a: Global<i32>, b: Global<u64>, out: Global<i64>| {
        let mut next = 0..;
        let mut note = |old| out.set(global_id(0) * 56 + next.next().unwrap(), old);
        each_atomic(a.at(0), &mut note);
        each_atomic(b.at(0), &mut note);
        each_atomic(local_var::<i64>("c"), &mut note);
        each_atomic(local_var::<u32>("d"), &mut note);
    })?;
    let out = device.zeroed(56)?;
    definition.compile(device)?.launch(1, (&device.zeroed(1)?, &device.zeroed(1)?, &out))?;
    let olds = |least| [0, 10, 7, 8, 7, 20, least, 12, 8, 11, 13, 13, 60, 8];
    assert_eq!(out.to_vec()?, [olds(-1), olds(20), olds(-1), olds(20)].concat());
    Ok(())
}

#[test]
fn contended_atomics_on_a_second_local_variable_and_on_floats() -> Outcome {
    let device = device!();
    let definition = kernel!(contended, |counts: Global<(u32, u32, f32)>, sum: Global<f64>| {
        let (first, second) = (local_var::<u32>("first"), local_var::<u32>("second"));
        let (halves, item) = (local_var::<f32>("halves"), local_id(0));
        first.atomic_increment();
        second.atomic_add(item.cast::<u32>());
        halves.atomic_update(|sum| sum + 0.5);
        sum.at(0).atomic_update(|sum| sum + global_id(0).cast::<f64>());
        // A NaN is not equal to itself, but the update must still see that it went through.
        sum.at(1).atomic_update(|nan| nan + 1.0);
        barrier();
        when(item.eq(0), || counts.set(group_id(0), (first.get(), second.get(), halves.get())));
    })?;
    let (counts, sum) = (device.zeroed(16)?, device.buffer(&[0.0, f64::NAN])?);
    // SAFETY: the writes are atomic or one item's own, and all items reach the barrier.
    unsafe {
        definition.compile(device)?.launch_trusted(Grid::new([1024], [64]), (&counts, &sum))?
    };
    assert_eq!(counts.to_vec()?, [(64, 63 * 32, 32.0); 16]);
    assert_eq!(sum.read(0..1)?, [1023.0 * 512.0]);
    Ok(())
}

#[test]
fn ids_past_32_bits() -> Outcome {
    let device = device!();
    let definition = kernel!(far, |from: Exp<i64>, sum: Global<i64>| {
        when(global_id(0).ge(from), || _ = sum.at(0).atomic_add(global_id(0)));
    })?;
    let (kernel, sum, last) = (definition.compile(device)?, device.zeroed(1)?, (1i64 << 32) + 5);
    let too_many = kernel.launch(Grid::new([last as usize], [1]), (0, &sum)).unwrap_err();
    assert!(too_many.to_string().starts_with("the number of groups is 4294967301"), "{too_many}");
    // A CPU would take seconds.
    if device.info().kind() == DeviceKind::Gpu {
        kernel.launch(last as usize + 1, (last - 1, &sum))?;
        assert_eq!(sum.to_vec()?, [2 * last - 1]);
    }
    Ok(())
}
