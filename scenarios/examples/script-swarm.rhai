// A particle swarm that looks for the assignment that ends soonest. It takes each VM to have one core.
// A position has a number from 0 to 1 for each job. Each VM owns a part of that range, in proportion to its speed.

const PARTICLES = param("particles", 20);
const ROUNDS = param("rounds", 50);
const INERTIA = param("inertia", 0.7);
const PULL = param("pull", 1.5);

fn assign_batch(jobs, vms) {
    let sum = 0.0;
    this.edges = [];
    for vm in vms {
        sum += vm.speed;
        this.edges.push(sum);
    }
    this.jobs = jobs;
    this.vms = vms;

    let swarm = [];
    for i in 0..PARTICLES {
        let here = this.judge(jobs.map(|job| random()));
        swarm.push(#{ position: here.position, velocity: jobs.map(|job| 0.0), best: here });
    }
    for round in 0..ROUNDS {
        let leader = swarm.min_by(|particle| particle.best.makespan).best.position;
        let next = [];
        for particle in swarm {
            next.push(this.fly(particle, leader));
        }
        swarm = next;
    }
    let plan = [];
    for x in swarm.min_by(|particle| particle.best.makespan).best.position {
        plan.push(vms[this.owner(x)]);
    }
    plan
}

fn fly(particle, leader) {
    let position = [];
    let velocity = [];
    for (x, job) in particle.position {
        let pull = random() * (particle.best.position[job] - x) + random() * (leader[job] - x);
        let step = INERTIA * particle.velocity[job] + PULL * pull;
        velocity.push(step);
        position.push(max(0.0, min(1.0, x + step)));
    }
    let here = this.judge(position);
    let best = if here.makespan < particle.best.makespan { here } else { particle.best };
    #{ position: position, velocity: velocity, best: best }
}

fn judge(position) {
    let ends = this.vms.map(|vm| vm.free_at);
    for (x, job) in position {
        let vm = this.owner(x);
        ends[vm] += this.jobs[job].length / this.vms[vm].speed;
    }
    #{ position: position, makespan: ends.max_by(|end| end) }
}

// The position of the VM that owns a number.
fn owner(x) {
    let along = x * this.edges[-1];
    let vm = 0;
    while this.edges[vm] < along {
        vm += 1;
    }
    vm
}
