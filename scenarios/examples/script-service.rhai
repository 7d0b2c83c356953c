// The seconds of round trip that each unanswered request at a site counts for.
const PENALTY = param("penalty", 0.02);
// The square-root rule: a load of n VMs needs n + HEADROOM × √n.
const HEADROOM = param("headroom", 1.5);

fn init() {
    // By the name of a site: the requests that were sent there and are not yet answered.
    this.open = #{};
}

fn route(request, sites) {
    let open = this.open;
    let site = sites.min_by(|site| site.round_trip + PENALTY * (open.get(site.name) ?? 0));
    this.open[site.name] = (open.get(site.name) ?? 0) + 1;
    site
}

fn observe(origin, site, latency) {
    // A service with one site needs no `route`, but its answers are still told.
    if site in this.open {
        this.open[site] -= 1;
    }
}

// The replica that should get through its requests, and this one, soonest.
fn balance(request, replicas) {
    replicas.min_by(|replica| (replica.requests + 1) / replica.weight)
}

fn scale(pool) {
    pool.busy + HEADROOM * pool.busy.sqrt()
}
