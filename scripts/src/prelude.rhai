// These are faster here than in Rust, where each call of `key` would look up its functions anew.

fn min_by(key) {
    let best;
    let least;
    for (item, position) in this {
        let value = key.call(item);
        if position > 0 && value >= least {
            continue;
        }
        if position > 0 && !(value < least) {
            throw "min_by cannot compare " + least.to_debug() + " with " + value.to_debug();
        }
        best = item;
        least = value;
    }
    best
}

fn max_by(key) {
    let best;
    let most;
    for (item, position) in this {
        let value = key.call(item);
        if position > 0 && value <= most {
            continue;
        }
        if position > 0 && !(value > most) {
            throw "max_by cannot compare " + most.to_debug() + " with " + value.to_debug();
        }
        best = item;
        most = value;
    }
    best
}
