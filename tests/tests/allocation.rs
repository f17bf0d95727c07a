//! What must cost no allocation, read from the collector's own counter.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use ilx::host::Imports;
use ilx_jit::{Instance, Options, Program};

fn bytes_allocated(module: &ilx::Verified, imports: Imports, optimise: bool) -> u64 {
    let options = Options::default().entry_points(["main"]).optimise(optimise).verify(true);
    let mut instance =
        Instance::new(&Program::compile(module, &options).unwrap(), imports).unwrap();
    instance.run_main().unwrap();
    instance.stats().bytes_allocated
}

/// Runs a module that prints `expected`, and gives the bytes that it allocates.
fn run_ilx(text: &str, optimise: bool, expected: &str) -> u64 {
    let text = format!("import fn print_i64(x: i64): unit\n{text}");
    let module = ilx::parse("test.ilx", &text).unwrap().verify().unwrap();
    let output = Rc::new(RefCell::new(Vec::new()));
    let bytes = bytes_allocated(&module, Imports::standard(output.clone()), optimise);
    assert_eq!(String::from_utf8_lossy(&output.borrow()).trim(), expected);
    bytes
}

const LOCAL_CLOSURE: &str = "
    closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
    fn main(): unit {
      local i: i64
      local sum: i64
    next:
      ldloc i; newclo Add; ldloc sum; callfunc (i64) : i64; stloc sum
      ldloc i; ldc i64 1; add; dup; stloc i; ldc i64 1000; clt; brtrue next
      ldloc sum; tail call print_i64
    }";

#[test]
fn a_loop_that_makes_and_calls_a_local_closure() {
    assert_eq!(run_ilx(LOCAL_CLOSURE, true, "499500"), 0);
}

#[test]
fn the_counter_sees_that_closure_without_the_optimiser() {
    assert_eq!(run_ilx(LOCAL_CLOSURE, false, "499500"), 16 * 1000);
}

#[test]
fn a_closure_that_captures_nothing() {
    let text = "
        static kept: i64 -> i64
        closure Double [] (x: i64) : i64 { ldarg x; dup; add; ret }
        fn main(): unit {
          newclo Double; stsfld kept
          ldsfld kept; ldc i64 21; callfunc (i64) : i64; tail call print_i64
        }";
    for optimise in [false, true] {
        assert_eq!(run_ilx(text, optimise, "42"), 0);
    }
}

#[test]
fn a_saturated_call_of_an_unknown_closure() {
    for arity in 1..=5 {
        let each = |item: &dyn Fn(usize) -> String| (1..=arity).map(item).collect::<String>();
        let (ty, steps) = (each(&|_| "i64 -> ".into()) + "i64", each(&|_| "(i64)".into()));
        let binders = each(&|i| format!("(x{i}: i64)"));
        let (sum, args) =
            (each(&|i| format!("ldarg x{i}; add;")), each(&|i| format!("ldc i64 {i};")));
        // Stores of many closures, with a call between them and the load, hide which it is.
        let many = |item: &dyn Fn(usize) -> String| (0..20).rev().map(item).collect::<String>();
        let closures =
            many(&|k| format!("closure Sum{k} [] {binders} : i64 {{ ldc i64 {k}; {sum} ret }}\n"));
        let stores = many(&|k| format!("newclo Sum{k}; stsfld hidden;"));
        let text = format!(
            "static hidden: {ty}
            {closures}
            fn main(): unit {{
              {stores}
              ldc i64 0; call print_i64; pop
              ldsfld hidden; {args} callfunc {steps} : i64; tail call print_i64
            }}"
        );
        for optimise in [false, true] {
            assert_eq!(run_ilx(&text, optimise, &format!("0\n{}", arity * (arity + 1) / 2)), 0);
        }
    }
}

#[test]
fn a_generic_function_at_f64() {
    let text = "
        struct Pair<T> [first: T, second: T]
        fn swapped<T>(pair: Pair<T>, times: i64): T {
          ldarg times; ldc i64 0; ceq; brtrue done
          ldarg pair; ldfld Pair<T>::second; ldarg pair; ldfld Pair<T>::first; newobj Pair<T>
          ldarg times; ldc i64 1; sub; call swapped<T>; ret
        done:
          ldarg pair; ldfld Pair<T>::first; ret
        }
        fn main(): unit {
          ldc f64 1.5; ldc f64 2.5; newobj Pair<f64>; ldc i64 101; call swapped<f64>
          conv i64; tail call print_i64
        }";
    for optimise in [false, true] {
        assert_eq!(run_ilx(text, optimise, "2"), 0);
    }
}

/// Checks that an OCaml program passes its own assertions, and allocates as much for 1,000
/// iterations as for 10. It finds their number in `n`.
fn assert_free_iterations(text: &str) {
    let text = format!("let n = int_of_string Sys.argv.(1)\n{text}");
    let module = ilx_ocaml::compile("test.ml", &text).unwrap();
    let [few, many] = ["0010", "1000"].map(|n| {
        let streams = ilx_ocaml::Streams::new(io::empty(), io::sink(), io::stderr());
        let bytes = bytes_allocated(&module, ilx_ocaml::imports(["test", n], &streams), true);
        assert_eq!(streams.finish(Ok(())).unwrap(), 0);
        bytes
    });
    assert_eq!(many, few);
}

#[test]
fn a_state_monad_loop() {
    let text = "
        let return x s = (x, s)
        let ( >>= ) m f = fun s -> let x, s = m s in f x s
        let get s = (s, s)
        let put s _ = ((), s)
        let rec count i =
          if i > n then return () else get >>= fun s -> put (s + i) >>= fun () -> count (i + 1)
        let () = assert (snd (count 1 0) = n * (n + 1) / 2)";
    assert_free_iterations(text);
}

#[test]
fn an_integrator_over_composed_float_closures() {
    let text = "
        let compose f g = fun x -> f (g x)
        let scale k = fun x -> k *. x
        let integrate f =
          let h = 1. /. float n in
          let rec from i sum = if i = n then sum else from (i + 1) (sum +. h *. f (h *. float i)) in
          from 0 0.
        let area k = integrate (compose (scale k) (compose (fun x -> x *. x) (scale 2.)))
        let () = assert (abs_float (area (float (Array.length Sys.argv)) -. 8. /. 3.) < 5. /. float n)";
    assert_free_iterations(text);
}

#[test]
fn a_fold_with_a_capturing_closure() {
    let text = "
        let weights = [ 3; 1; 4; 1; 5 ]
        let total = ref 0
        let () = for i = 1 to n do
          total := List.fold_left (fun sum w -> sum + (w * i)) !total weights
        done
        let () = assert (!total = 7 * n * (n + 1))";
    assert_free_iterations(text);
}

#[test]
fn an_unknown_closure_that_is_given_eleven_arguments() {
    let text = "
        let closures = Sys.opaque_identity [|
          (fun a b c d e f g h i j k -> a + b + c + d + e + f + g + h + i + j + k + n);
          (fun a -> let a = a + n in fun b c d e f g h i j k -> a + b + c + d + e + f + g + h + i + j + k);
          (fun a b c -> let c = a + b + c + n in fun d e f g h i j k -> c + d + e + f + g + h + i + j + k);
          (fun a b c d e f g -> let g = a + b + c + d + e + f + g + n in fun h i j k -> g + h + i + j + k) |]
        let () = for i = 1 to n do assert (closures.(i land 3) i 1 2 3 4 5 6 7 8 9 10 = n + i + 55) done";
    assert_free_iterations(text);
}
