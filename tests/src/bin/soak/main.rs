//! The soak: many objects through many seeded faults, judged by the ledger. Its arguments are SEED OBJECTS FAULTS.

mod figures;
mod lane;
mod leftovers;
mod schedule;

use std::process::ExitCode;
use std::thread;
use std::time::Instant;

use nigari_tests::Test;
use nigari_tests::faults::prepare;

use crate::figures::Figures;

fn main() -> ExitCode {
    let numbers = Vec::from_iter(std::env::args().skip(1).map(|text| text.parse::<u64>().expect("that is no number")));
    let [seed, objects, faults] = numbers[..] else { panic!("run this through `cargo xtask soak`") };
    println!("Seed {seed}: {objects} objects, {faults} faults");
    let lanes = schedule::draw(seed, objects as usize, faults as usize);
    // The namespace is named after the thread, and a panic there keeps it and reports on it.
    let soak = thread::Builder::new().name("soak".into()).spawn(move || {
        let (test, started, mut figures) = (Test::start_alone(), Instant::now(), Figures::default());
        prepare(&test);
        thread::scope(|scope| {
            let workers = Vec::from_iter(lanes.iter().map(|it| scope.spawn(|| lane::run(&test, it))));
            workers.into_iter().for_each(|worker| figures.add(worker.join().unwrap()));
        });
        leftovers::count(&test, &lanes, &mut figures);
        figures.print(started.elapsed());
        assert!(figures.violations.is_empty(), "promises were broken: repeat this with --seed {seed}");
    });
    if soak.unwrap().join().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
