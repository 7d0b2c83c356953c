// The longest jobs choose first, and each VM then runs its shortest first.
fn assign_batch(jobs, vms) {
    let sorted = jobs.map(|job| job);
    sorted.sort(|a, b| sign(b.length - a.length));
    let ends = vms.map(|vm| 0.0);
    let plan = [];
    for job in sorted {
        let vm = vms.min_by(|vm| ends[vm.index] + job.length / vm.speed);
        ends[vm.index] += job.length / vm.speed;
        plan.push([job, vm]);
    }
    plan.reverse();
    plan
}
