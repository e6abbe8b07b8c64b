//! Seeded mutations of a target's seeds, for tests that run without a fuzzer.

use std::fs;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

/// Each replaces a few words of a seed, with words of another or with `odd` ones.
pub fn mutations(target: &str, odd: &'static [&str], count: u64) -> impl Iterator<Item = String> + use<> {
    let files = fs::read_dir(format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut texts: Vec<_> = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    texts.sort();
    (0..count).map(move |seed| {
        let rng = &mut StdRng::seed_from_u64(seed);
        let [mut words, other] = [(); 2].map(|()| texts.choose(rng).unwrap().split(' ').collect::<Vec<_>>());
        for _ in 0..rng.random_range(1..3) {
            let source = if rng.random_ratio(1, 3) { odd } else { &other };
            let (at, from) = (rng.random_range(0..words.len().max(1)), rng.random_range(0..source.len()));
            let removed = at..words.len().min(at + rng.random_range(0..3));
            words.splice(removed, source[from..].iter().copied().take(rng.random_range(0..3)));
        }
        words.join(" ")
    })
}
