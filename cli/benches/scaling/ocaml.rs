//! OCaml programs that a direct translation would make quadratic.

use crate::each;

fn printing(number: &str) -> String {
    format!("let () = print_endline (string_of_int ({number}))\n")
}

/// Each update keeps all the fields but one.
pub fn record_updates(n: usize) -> (String, usize) {
    let by_parity = |i: usize, choices: [&'static str; 2]| choices[i % 2];
    let fields = each(n, |i| format!("f{i} : {};", by_parity(i, ["string", "int"])));
    let blanks = each(n, |i| format!("f{i} = {};", by_parity(i, ["\"\"", "0"])));
    let updates = each(n, |i| {
        format!("| {i} -> {{ r with f{i} = {} }}", by_parity(i, ["string_of_int k", "k"]))
    });
    let text = format!(
        "type r = {{ {fields} }}
         let blank = {{ {blanks} }}
         let set r k = match k with {updates} | _ -> r
         let r = List.fold_left set blank [ one; 2; 3 ]\n"
    );
    (text + &printing("if r = blank then 0 else r.f1 + r.f3"), 4)
}

/// Each closure captures all the variables before it.
pub fn result_binds(n: usize) -> (String, usize) {
    let binds = each(n, |i| format!("let* x{i} = get table \"k{i}\" in"));
    let all = each(n, |i| format!("x{i};"));
    let text = format!(
        "let ( let* ) = Result.bind
         let get table key = match Hashtbl.find_opt table key with Some x -> Ok x | None -> Error key
         let read table = {binds} Ok [ {all} ]
         let table = Hashtbl.create 1
         let () = for i = 0 to {n} do Hashtbl.add table (\"k\" ^ string_of_int i) (i + one) done\n"
    );
    (text + &printing("List.fold_left ( + ) 0 (Result.get_ok (read table))"), n * (n + 1) / 2)
}

/// Every fifth variable is used at the end.
pub fn state_binds(n: usize) -> (String, usize) {
    let binds = each(n, |i| format!("let* x{i} = tick {i} in"));
    let sum = each(n / 5, |i| format!("+ x{}", 5 * i));
    let text = format!(
        "let ( let* ) m f = fun s -> let a, s = m s in f a s
         let tick k s = (s, s + k)
         let program = {binds} fun s -> (0 {sum}, s)\n"
    );
    let state_before = |i: usize| 1 + (0..i).sum::<usize>();
    (text + &printing("fst (program one)"), (0..n).step_by(5).map(state_before).sum())
}

/// Each line has a branch and a call, and may read a value from half as far in.
pub fn long_function(n: usize) -> (String, usize) {
    let lines = each(n, |i| {
        let (next, far, index) = (i + 1, i / 2, i % 8);
        format!(
            "let x{next} = if x{i} land 3 = 0 then a.({index}) + x{far}
               else (Hashtbl.replace table {i} x{i}; x{i} + 1) in"
        )
    });
    let mut x = vec![1];
    for i in 0..n {
        x.push(1 + if x[i] % 4 == 0 { x[i / 2] } else { x[i] });
    }
    let text = format!("let f a table = let x0 = a.(0) in {lines} x{n}\n");
    (text + &printing("f (Array.make 8 one) (Hashtbl.create 1)"), x[n])
}

/// Each is small enough to inline, and calls two others.
pub fn mutual_functions(n: usize) -> (String, usize) {
    let callees = |i: usize| ((i + 1) % n, (7 * i + 3) % n);
    let functions = each(n, |i| {
        let (keyword, (even, odd)) = (if i == 0 { "let rec" } else { "and" }, callees(i));
        format!(
            "{keyword} f{i} x = if x <= 0 then {i}
               else if x land 1 = 0 then f{even} (x - 1) else 1 + f{odd} (x - 2)"
        )
    });
    // The first call is with 100, and then come the 50 odd numbers below it.
    let last = (0..50).fold(callees(0).0, |i, _| callees(i).1);
    (functions + &printing("f0 (100 * one)"), 50 + last)
}
