// Returns a list of [job, vm]. Each VM runs its jobs one at a time, in the order of that list.
fn assign_batch(jobs, vms) {
    let plan = [];
    for job in jobs {
        let vm = vms[plan.len() % vms.len()];
        plan.push([job, vm]);
    }
    plan
}
