//! The Rust peers as a program of their own, which the gallery builds once for each instruction set.
//!
//! Given a name and a size, it prints the best time in seconds and the checksum of the result.

#[path = "mod.rs"]
mod rust;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, name, size] = &arguments[..] else { panic!("expected a name and a size") };
    let (time, numbers) = rust::run(name, size.parse().expect("a size"), rust::ROUNDS);
    println!("{time} {}", rust::checksum(numbers));
}
