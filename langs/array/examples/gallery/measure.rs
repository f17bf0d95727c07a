//! Times the examples side by side with their peers, and checks that all agree.

use ilx_array::Device;

use crate::Outcome;
use crate::peers::Peer;
use crate::rust::{ROUNDS, checksum};
use crate::subject::{Measured, Scale, Subject};

/// Examples that move eight bytes for an element, as a copy does.
const STREAMS: [&str; 3] = ["map", "dot", "prefix-sum"];

/// Prints a Markdown table, with times in milliseconds.
pub fn report(
    subjects: &[Subject],
    size: Option<u32>,
    device: Option<&Device>,
    peers: &[Peer],
) -> Outcome {
    let titles = || peers.iter().map(Peer::title);
    print!("\n| example | size | compile | ILX |");
    titles().for_each(|title| print!(" {title} |"));
    titles().for_each(|title| print!(" ILX / {title} |"));
    println!("\n|---|{}", "--:|".repeat(3 + 2 * peers.len()));

    let mut ratios = vec![Vec::new(); peers.len()];
    let mut notes = Vec::new();
    for subject in subjects {
        let name = subject.name;
        let scale = if device.is_some() { Scale::Gpu } else { Scale::Cpu };
        let size = size.map_or(subject.size(scale), |size| size as usize);
        let Measured { compile, time, numbers } = (subject.run)(size, device, ROUNDS)?;
        let expected = checksum(numbers);
        let mut times = Vec::new();
        for (peer, ratios) in peers.iter().zip(&mut ratios) {
            let sample = peer.run(name, size)?;
            if let Some((theirs, found)) = sample {
                ratios.push(time / theirs);
                let agrees = (found - expected).abs() <= 1e-3 * expected;
                if !agrees {
                    Err(format!(
                        "{name}: {} sums to {found}, and ILX to {expected}",
                        peer.title()
                    ))?;
                }
            }
            times.push(sample.map(|(time, _)| time));
            if device.is_some()
                && STREAMS.contains(&name)
                && let Some((plain, _)) = peer.run("stream", size)?
            {
                let speed = 8.0 * size as f64 / time / 1e12;
                let share = 100.0 * plain / time;
                notes
                    .push(format!("{name}: {speed:.2} TB/s, {share:.0}% of a plain kernel's copy"));
            }
        }
        print!("| {name} | {size} | {:.0} |", compile * 1e3);
        cell(Some(time * 1e3));
        times.iter().for_each(|theirs| cell(theirs.map(|theirs| theirs * 1e3)));
        times.iter().for_each(|theirs| cell(theirs.map(|theirs| time / theirs)));
        println!();
    }
    print!("| geometric mean |{}", " |".repeat(3 + peers.len()));
    for ratios in ratios {
        let logarithms: f64 = ratios.iter().copied().map(f64::ln).sum();
        cell((!ratios.is_empty()).then(|| (logarithms / ratios.len() as f64).exp()));
    }
    println!();
    notes.iter().for_each(|note| println!("\n{note}"));
    Ok(())
}

fn cell(number: Option<f64>) {
    match number {
        Some(number @ 10.0..) => print!(" {number:.1} |"),
        Some(number @ 0.1..) => print!(" {number:.2} |"),
        Some(number) => print!(" {number:.3} |"),
        None => print!(" |"),
    }
}
