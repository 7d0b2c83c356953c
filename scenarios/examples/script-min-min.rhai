// Min-min, as the textbook has it: again and again, the job that could end first gets the VM on which it would.
// It takes each job and each VM to have one core.

fn assign_batch(jobs, vms) {
    let free_at = vms.map(|vm| vm.free_at);
    let plan = [];
    while !jobs.is_empty() {
        let best;
        for (job, position) in jobs {
            for vm in vms {
                let end = free_at[vm.index] + job.length / vm.speed;
                if best == () || end < best.end {
                    best = #{ end: end, position: position, vm: vm };
                }
            }
        }
        free_at[best.vm.index] = best.end;
        plan.push([jobs.remove(best.position), best.vm]);
    }
    plan
}
