//! What a seed decides: the objects, and which fault meets which of them when.

use fastrand::Rng;
use nigari_tests::Engine;
use nigari_tests::faults::{Fault, Mode, Moment};

const MOST_LANES: usize = 8;
/// A fault of the whole cluster stalls every lane, so only one in so many is that.
const CLUSTER_WIDE_EVERY: usize = 40;

/// Objects that share a repository, and meet their faults one at a time. Lanes run side by side.
#[derive(Default)]
pub struct Lane {
    pub members: Vec<Member>,
    pub rounds: Vec<Round>,
}

pub struct Member {
    pub name: String,
    pub engine: Engine,
    pub mode: Mode,
    pub destroys: bool,
}

/// A commit, and a fault in its run.
pub struct Round {
    pub member: usize,
    pub fault: Fault,
    pub moment: Moment,
}

pub fn draw(seed: u64, objects: usize, faults: usize) -> Vec<Lane> {
    let (mut random, count) = (Rng::with_seed(seed), MOST_LANES.min(objects));
    let mut lanes = Vec::from_iter((0..count).map(|_| Lane::default()));
    let mut numbers = Vec::from_iter(0..objects);
    random.shuffle(&mut numbers);
    for (place, number) in numbers.into_iter().enumerate() {
        let (engine, mode) =
            ([Engine::Tofu, Engine::Terraform][number % 2], [Mode::Auto, Mode::Manual][number / 2 % 2]);
        let name = format!("{engine:?}-{mode:?}-n{number}").to_lowercase();
        lanes[place % count].members.push(Member { name, engine, mode, destroys: random.bool() });
    }
    let first_wide = random.usize(..Fault::CLUSTER_WIDE.len());
    for number in 0..faults {
        let Lane { members, rounds } = &mut lanes[number % count];
        let member = rounds.len() % members.len();
        let fault = match number % CLUSTER_WIDE_EVERY {
            10 => Fault::CLUSTER_WIDE[(number / CLUSTER_WIDE_EVERY + first_wide) % Fault::CLUSTER_WIDE.len()],
            _ => random.choice(Fault::LOCAL).unwrap(),
        };
        // Only half of the objects wait, so they do it twice as often.
        let moment = match members[member].mode {
            Mode::Manual if random.bool() => Moment::Waiting,
            _ => random.choice([Moment::Plan, Moment::Apply, Moment::Saving]).unwrap(),
        };
        rounds.push(Round { member, fault, moment });
    }
    lanes
}
