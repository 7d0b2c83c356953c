fn init() {
    this.racks = [];
}

// Whether some mix of encoders and caches could fill what the VM would leave of the host.
fn strands_nothing(vm, host) {
    let cores = host.free_cores - vm.cores;
    let memory = (host.free_memory - vm.memory) / GiB;
    3.0 * memory >= 4.0 * cores - 0.001 && memory <= 12.0 * cores + 0.001
}

fn place(vm, hosts) {
    if vm.pool == "ledger" {
        let used = this.racks;
        let host = hosts.min_by(|host| if host.rack in used { 1 } else { 0 });
        this.racks.push(host.rack);
        return host;
    }
    // Stranding is worse than waking a host.
    hosts.min_by(|host| {
        let stranding = if strands_nothing(vm, host) { 0 } else { 2 };
        stranding + if host.vms.is_empty() { 1 } else { 0 }
    })
}
