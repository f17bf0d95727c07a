//! Devices, buffers and launches, and their errors.

use std::process::Command;
use std::time::Duration;

use ilx_kernel::*;

use crate::{Outcome, translate};

fn message<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn the_best_device_is_listed_first() -> Outcome {
    let best = device!().info();
    let all = devices()?;
    assert_eq!(all[0].to_string(), best.to_string());
    assert!(all.is_sorted_by_key(DeviceInfo::kind));
    Ok(())
}

/// The loader and the drivers read their settings once, so this runs itself again for each.
#[test]
#[cfg(target_os = "linux")]
fn without_a_driver_or_a_device_the_error_says_so() -> Outcome {
    if let Ok(expected) = std::env::var("ILX_EXPECTED_ERROR") {
        assert!(message(Device::best()).starts_with(&expected));
        return Ok(());
    }
    let fails_with = |(setting, value), expected| -> Outcome {
        let output = Command::new(std::env::current_exe()?)
            .args(["--exact", "host::without_a_driver_or_a_device_the_error_says_so"])
            .envs([(setting, value), ("ILX_EXPECTED_ERROR", expected)])
            .env_remove("OCL_ICD_FILENAMES")
            .output()?;
        let report = String::from_utf8(output.stdout)?;
        assert!(report.contains("1 passed"), "{report}");
        Ok(())
    };
    fails_with(("OCL_ICD_VENDORS", "/nonexistent/"), "no OpenCL driver is installed")?;
    let is_pocl = |info: &DeviceInfo| info.platform() == "Portable Computing Language";
    if devices().is_ok_and(|all| all.iter().all(is_pocl)) {
        fails_with(("POCL_DEVICES", "none"), "an OpenCL driver is installed, but it offers no")?;
    }
    Ok(())
}

#[test]
fn buffers_are_read_and_written_within_their_bounds() -> Outcome {
    let device = device!();
    // More than is sent at once.
    let values: Vec<u64> = (0..600_000).collect();
    let buffer = device.buffer(&values)?;
    assert!(buffer.to_vec()? == values);
    buffer.write(1, &[7, 8])?;
    assert_eq!(buffer.read(0..4)?, [0, 7, 8, 3]);
    assert_eq!(
        message(buffer.write(599_999, &[1, 2])),
        "a buffer of 600000 has no elements 599999..600001"
    );
    assert!(buffer.read(5..usize::MAX).is_err() && buffer.write(usize::MAX, &[1]).is_err());
    assert_eq!(device.buffer::<f32>(&[])?.to_vec()?, []);
    assert_eq!(device.buffer(&[(); 3])?.to_vec()?, [(); 3]);
    assert!(buffer.raw().clone().typed::<f64>().is_err());
    let huge = message(device.zeroed::<u64>(usize::MAX));
    assert!(
        huge.starts_with("cannot allocate 147573952589676412920 bytes on the device"),
        "{huge}"
    );
    Ok(())
}

#[test]
fn launches_are_checked_against_the_kernel_and_the_device() -> Outcome {
    let device = device!();
    let source = translate(
        "fn k(from: buffer<f32>, to: buffer<f32>, by: f32): unit {
           ldarg to; workitem global_id 0
           ldarg from; workitem global_id 0; ldelem; ldarg by; mul
           stelem; ldunit; ret
         }",
    )?;
    let kernel = device.compile(&source)?;
    let (from, to) = (device.buffer(&[1.0f32; 1000])?, device.zeroed::<f32>(1000)?);
    let good = [(&from).into(), (&to).into(), 2.0f32.into()];
    for empty in [Grid::from(0), [0, 1].into(), Grid::new([0], [64])] {
        assert_eq!(kernel.launch(empty, &good)?, Duration::ZERO);
    }
    assert_eq!(to.to_vec()?, [0.0; 1000]);
    assert!(kernel.launch(999, &good)? > Duration::ZERO);
    assert_eq!(to.read(997..1000)?, [2.0, 2.0, 0.0]);

    let integers = device.zeroed::<i32>(1)?;
    let with = |place: usize, arg| {
        let mut args = good.clone();
        args[place] = arg;
        message(kernel.launch(1, &args))
    };
    let messages = [
        message(kernel.launch(1, &good[..2])),
        with(2, 2.0f64.into()),
        with(0, (&integers).into()),
        with(0, (1u8, true).into()),
        with(0, (&to).into()),
        message(kernel.launch(Grid::new([8], [0]), &good)),
        message(kernel.launch(usize::MAX, &good)),
        message(kernel.launch([8, 2], &good)),
    ];
    insta::assert_snapshot!(messages.join("\n"));
    let opened_again = Device::best()?.zeroed::<f32>(to.len())?;
    kernel.launch(1, &[(&opened_again).into(), good[1].clone(), good[2].clone()])?;
    let too_wide = kernel.launch(Grid::new([8], [kernel.max_group_size() + 1]), &good);
    assert!(matches!(too_wide, Err(Error::Limit { .. })));

    // The same program serves each thread's own kernel, and one kernel serves them all.
    std::thread::scope(|scope| {
        for by in [3.0f32, 4.0, 5.0] {
            let (kernels, from) = ([kernel.clone(), device.compile(&source).unwrap()], &from);
            scope.spawn(move || {
                for kernel in kernels {
                    let to = device.zeroed::<f32>(1000).unwrap();
                    kernel.launch(1000, &[from.into(), (&to).into(), by.into()]).unwrap();
                    assert_eq!(to.to_vec().unwrap(), [by; 1000]);
                }
            });
        }
    });
    Ok(())
}

#[test]
fn a_kernel_that_needs_too_much_memory_is_not_built() -> Outcome {
    let device = device!();
    for space in ["local", "private"] {
        let source = translate(&format!(
            "fn k(i: i64): unit {{ newbuf {space} f64 16000000; ldarg i; ldc f64 1; stelem; ldunit; ret }}"
        ))?;
        let error = message(device.compile(&source));
        assert!(
            error
                .starts_with(&format!("the kernel's {space} memory, in bytes, is 128000000, over")),
            "{error}"
        );
    }
    Ok(())
}

/// A CPU driver checks neither, and keeps the private arrays of a whole group on one stack.
#[test]
fn a_kernel_runs_with_all_the_memory_that_it_may_have() -> Outcome {
    let device = device!();
    let (local, private) = (device.info().local_memory() as u32 / 4 - 256, 1 << 12);
    let definition = kernel!(greedy, |step: Exp<u32>, out: Global<u32>| {
        let (shared, own) = (local_slice::<u32>(local), private_slice::<u32>(private));
        own.set((private - step) % private, 7);
        shared.at((local - step) % local).atomic_max(own.get(private - 1));
        out.set(global_id(0), shared.at(local - 1).atomic_get());
    })?;
    let kernel = definition.compile(device)?;
    let (items, out) = (kernel.max_group_size(), device.zeroed(kernel.max_group_size())?);
    kernel.launch(Grid::new([items], [items]), (1, &out))?;
    assert_eq!(out.to_vec()?, vec![7; items]);
    Ok(())
}
