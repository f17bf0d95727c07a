let seek_out = Out_channel.seek
let pos_out = Out_channel.pos
let out_channel_length = Out_channel.length
let seek_in = In_channel.seek
let pos_in = In_channel.pos
let in_channel_length = In_channel.length
