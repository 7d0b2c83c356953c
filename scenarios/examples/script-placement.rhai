// Keeps few hosts on, and none of them busier than LIMIT.

const LIMIT = param("limit", 0.8);

// The share of a host's CPU that a VM uses.
fn share(vm, host) {
    vm.load * vm.cores / host.cores
}

// The busiest host that stays under the limit, or else the least busy.
fn place(vm, hosts) {
    let calm = hosts.filter(|host| host.load + share(vm, host) <= LIMIT);
    calm.max_by(|host| host.load) ?? hosts.min_by(|host| host.load)
}

fn migrate(hosts) {
    // `hosts` does not change as moves are planned, so `this` keeps the account.
    this.plan = hosts.map(|host| #{ host: host, load: host.load, cores: host.free_cores, memory: host.free_memory });
    this.moves = [];

    for host in hosts {
        let load = host.load;
        for vm in host.vms {
            if load > LIMIT && this.send(vm, host, true) {
                load -= share(vm, host);
            }
        }
    }

    // If no host needs relief, the least busy one is emptied, but only if all its VMs can go.
    let source = hosts.filter(|host| !host.vms.is_empty()).min_by(|host| host.load);
    if this.moves.is_empty() && source != () {
        for vm in source.vms {
            if !this.send(vm, source, false) {
                return [];
            }
        }
    }
    this.moves
}

// Plans a move to the busiest host that can take the VM, and says whether there is one.
fn send(vm, source, may_wake) {
    let best;
    for (target, position) in this.plan {
        let is_open = target.host != source && (may_wake || !target.host.vms.is_empty());
        let has_room = target.cores >= vm.cores && target.memory >= vm.memory;
        if vm.can_move && is_open && has_room && target.load + share(vm, target.host) <= LIMIT {
            if best == () || target.load > this.plan[best].load {
                best = position;
            }
        }
    }
    if best == () {
        return false;
    }
    let host = this.plan[best].host;
    this.plan[best].load += share(vm, host);
    this.plan[best].cores -= vm.cores;
    this.plan[best].memory -= vm.memory;
    this.moves.push([vm, host]);
    true
}
