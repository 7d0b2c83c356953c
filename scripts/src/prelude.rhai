// These are several times faster here than in Rust, where each call of `key` would look up its functions anew.

fn min_by(key) {
    let best;
    let least;
    for item in this {
        let value = key.call(item) * 1.0;
        if least == () || value < least {
            best = item;
            least = value;
        }
    }
    best
}

fn max_by(key) {
    let best;
    let most;
    for item in this {
        let value = key.call(item) * 1.0;
        if most == () || value > most {
            best = item;
            most = value;
        }
    }
    best
}
