let () = Printf.printf "%d\n" (List.fold_left ( + ) 0 [ 20; 22 ])
