use super::*;

/// The tree of `source` without its spans.
fn shape(source: &str) -> String {
    let tree = format!("{:?}", parse(source).unwrap_or_else(|error| panic!("{source}: {error}")));
    let mut pieces = tree.split("Span {");
    let first = pieces.next().into_iter();
    first.chain(pieces.map(|piece| piece.split_once('}').unwrap().1)).collect()
}

#[test]
fn texts_parse_as_their_explicit_forms() {
    for (terse, explicit) in [
        ("a + b * c - d", "(a + (b * c)) - d"),
        ("a ** b ** c lsl d", "a ** (b ** (c lsl d))"),
        ("- a ** b", "(~- a) ** b"),
        ("- f x, -1, f -1", "(~- (f x)), (-1), (f - 1)"),
        ("a @ b :: c ^ d", "a @ ((b :: c) ^ d)"),
        ("a = b |> c && d || e", "(((a = b) |> c) && d) || e"),
        ("a := b, c", "a := (b, c)"),
        ("if a then b := c; d", "(if a then (b := c)); d"),
        ("if a then if b then c else d", "if a then (if b then c else d)"),
        ("a * if b then c else d + e", "a * (if b then c else (d + e))"),
        ("a; let x = b in c; d;", "a; (let x = b in (c; d))"),
        ("let x : s :> t = a", "let x = (a : s :> t)"),
        ("a.%(i).M.@{j; k} <- `A b", "M.(.@{;..}<-) ((.%()) a i) [|j; k|] (`A b)"),
        ("(::) (a, b), function (::) (c, d) -> 0", "a :: b, function c :: d -> 0"),
        ("f !a.b.(c) ~x ?y", "f (Array.get ((!a).b) c) ~x:x ?y:y"),
        ("a.(i).(j) <- b, c", "Array.set (Array.get a i) j (b, c)"),
        ("f A b, A b", "(f (A) (b)), (A (b))"),
        ("let f x : t = x", "let f = fun x -> (x : t)"),
        ("let* x = a in b", "( let* ) a (fun x -> b)"),
        ("let* x = a and* y in b", "let* x = a and* y = y in b"),
        ("M.(a), M.( + )", "(let open M in a), (M.(+))"),
        ("function A x :: r, y | z as w -> 0", "function (((((A x) :: r), y) | z) as w) -> 0"),
        ("function x as y, z -> 0", "function ((x as y), z) -> 0"),
        ("function exception A | B -> 0", "function (exception A) | B -> 0"),
        ("type t = a * b c -> x:d -> e", "type t = (a * (b c)) -> (x:d -> e)"),
        ("module F (X : S) : T = X", "module F = functor (X : S) -> (X : T)"),
        ("let[@inline] x = 1 [@@a [1] \"]\"]", "let x = 1"),
        ("(* (* '\"' *) \"*)\" {|*)|} it's *) 1", "1"),
        ("\u{feff}let\tété =\r\n\"a\r\nb\\\r\n  c\"", "let été = \"a\\nbc\""),
        (r#"{x|\|}|x}, "\065\x41\o101\u{e9}", '\''"#, r#""\\|}", "AAAé", '\039'"#),
        ("0xff, 0b11, 0o17, 1_0, 0x1.8p1, 1e1", "255, 3, 15, 10, 3., 10."),
    ] {
        assert_eq!(shape(terse), shape(explicit), "{terse}");
    }
    assert_ne!(shape("a - b - c"), shape("a - (b - c)"));
}

#[test]
fn errors_point_at_their_token() {
    for (source, token, message) in [
        ("let x = ) in", ")", "expected an expression, found `)`"),
        ("let f x = (x", "", "expected `)`, found the end of the file"),
        ("let a = 1 let b = 2 in b", "in", "expected a definition, found `in`"),
        ("1 (* (* *)", "(*", "this comment is never closed"),
        ("let s = \"a", "\"", "this string is never closed"),
        ("1 € 2", "€", "unexpected character '€'"),
        ("'é'", "'é'", "a character literal must stand for one byte"),
        ("99999999999999999999", "99999999999999999999", "this integer does not fit in 63 bits"),
        ("4294967295l", "4294967295l", "this integer does not fit in 32 bits"),
        ("class c = object end", "class", "not supported: objects and classes"),
        ("try a with effect E, (k, l) -> b", "(k, l)", "expected a variable or `_`"),
    ] {
        let error = parse(source).unwrap_err();
        let found = &source[error.span.start as usize..error.span.end as usize];
        assert_eq!((found, error.message.as_str()), (token, message), "{source}");
    }
}

#[test]
fn length_is_free_and_depth_is_limited() {
    for link in ["a; ", "a :: ", "a, "] {
        parse(&format!("{}a", link.repeat(30_000))).unwrap();
    }
    parse(&format!("{}a", "let a = 1 in ".repeat(9_000))).unwrap();
    for (start, link) in [("", "("), ("", "a + "), ("", "{"), ("a", ".b"), ("let ", "A ")] {
        let error = parse(&format!("{start}{}", link.repeat(30_000))).unwrap_err();
        assert!(error.message.contains("nested more than"), "{link}: {error}");
    }
}
