// A genetic search for the assignment that ends soonest. It takes each VM to have one core.
// A candidate's genes hold the position of a VM for each job.

const POPULATION = param("population", 30);
const GENERATIONS = param("generations", 100);
// How many genes of a child change at random, on average.
const MUTATIONS = param("mutations", 1.0);

fn assign_batch(jobs, vms) {
    this.lengths = jobs.map(|job| job.length);
    this.speeds = vms.map(|vm| vm.speed);
    this.starts = vms.map(|vm| vm.free_at);
    let choices = vms.len();
    let chance = MUTATIONS / jobs.len();

    let population = [];
    for i in 0..POPULATION {
        population.push(this.candidate(jobs.map(|job| random(choices))));
    }
    for generation in 0..GENERATIONS {
        // The best lives on, so no generation is worse than the one before.
        let next = [population.min_by(|candidate| candidate.makespan)];
        for i in 1..POPULATION {
            let mother = population.tournament();
            let father = population.tournament();
            let genes = mother.zip(father, |hers, his| {
                if random() < chance { random(choices) } else if random() < 0.5 { hers } else { his }
            });
            next.push(this.candidate(genes));
        }
        population = next;
    }
    population.min_by(|candidate| candidate.makespan).genes.map(|gene| vms[gene])
}

fn candidate(genes) {
    let ends = this.starts;
    for (vm, job) in genes {
        ends[vm] += this.lengths[job] / this.speeds[vm];
    }
    #{ genes: genes, makespan: ends.max_by(|end| end) }
}

// The genes of the best of three at random. Here `this` is the population.
fn tournament() {
    let best = random(POPULATION);
    for round in 0..2 {
        let rival = random(POPULATION);
        if this[rival].makespan < this[best].makespan {
            best = rival;
        }
    }
    this[best].genes
}
