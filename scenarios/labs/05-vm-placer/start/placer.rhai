// Returns one of `hosts`, all of which have room for `vm`.
fn place(vm, hosts) {
    hosts[0]
}
