let[@inline never] first c = print_int [| 1; 2; 3 |].(Char.code c)

let () =
  match input_char (open_in Sys.argv.(1)) with
  | 'X' as c -> first c; print_newline ()
  | _ | (exception End_of_file) -> ()
