//! How fast a sweep finds planted ordering bugs, beside shuttle's PCT with a depth of three.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Result, ensure};
use futures_lite::future::yield_now;
use trialrun::{Cases, Experiment, Options, millis, sim};

use crate::{
    Measurement,
    timing::{timed, with_best_peer},
};

const SEEDS: u32 = 3000;
const TASKS: usize = 2;
const STEPS: usize = 10;

/// A task, and one of its steps.
type Event = (usize, usize);

/// Pairs of events. The bug shows if the first of each pair comes before the second.
type Bug = &'static [(Event, Event)];

const BUGS: [Bug; 3] = [
    &[((1, 8), (0, 1))],
    &[((0, 3), (1, 1)), ((1, 8), (0, 4))],
    &[((0, 2), (1, 0)), ((1, 5), (0, 3)), ((0, 9), (1, 6))],
];

fn shows(bug: Bug, log: &[Event]) -> bool {
    assert_eq!(log.len(), TASKS * STEPS);
    let position = |event| log.iter().position(|&it| it == event);
    bug.iter().all(|&(first, second)| position(first) < position(second))
}

/// How many seeds find `bug`. A seed that finds it in several of its runs counts once.
fn ours(bug: Bug, sleeps: bool) -> u32 {
    let mut seeds = BTreeSet::new();
    let failure = sim::find_failure(0..SEEDS.into(), |sim| {
        let log = RefCell::new(Vec::new());
        let experiment = Experiment::new("bug", Cases::numbered("tasks", 0..TASKS));
        let experiment = experiment.task(async |trial| {
            for step in 0..STEPS {
                if sleeps {
                    trial.sleep(millis(1)).await
                } else {
                    yield_now().await
                }
                log.borrow_mut().push((*trial.case(), step));
            }
            Ok(())
        });
        sim.run(experiment, Options::new("search", TASKS as u32)).expect("the set-up is valid");
        seeds.extend(shows(bug, &log.borrow()).then_some(sim.seed()));
    });
    assert_eq!(failure, None);
    seeds.len() as u32
}

/// shuttle's sleep is a plain chance to switch. Its yield also lowers the task's priority, which
/// hides these bugs from it, so its best form sleeps in both cases.
fn shuttle(bug: Bug) -> u32 {
    let found = Arc::new(AtomicU32::new(0));
    let count = found.clone();
    let test = move || {
        let log = Arc::new(Mutex::new(Vec::new()));
        let threads: [_; TASKS] = std::array::from_fn(|task| {
            let log = log.clone();
            shuttle::thread::spawn(move || {
                for step in 0..STEPS {
                    shuttle::thread::sleep(millis(1));
                    log.lock().expect("nothing panics").push((task, step));
                }
            })
        });
        threads.into_iter().for_each(|thread| thread.join().expect("nothing panics"));
        let shows = shows(bug, &log.lock().expect("nothing panics"));
        count.fetch_add(shows.into(), Ordering::Relaxed);
    };
    shuttle::check_pct(test, SEEDS as usize, 3);
    found.load(Ordering::Relaxed)
}

/// Our bugs a second ÷ shuttle's, for the bug and the kind of task where that is least.
pub(crate) fn search() -> Result<Measurement> {
    let (mut figure, mut details) = (f64::INFINITY, Vec::new());
    for (kind, sleeps) in [("sleep", true), ("yield", false)] {
        for bug in BUGS {
            // shuttle takes new seeds in each round, so its count is a mean.
            let (found, peer_counts) = (Cell::new(0), RefCell::new(Vec::new()));
            let (time, (_, peer_time)) = with_best_peer(
                &|| timed(|| ours(bug, sleeps), |count| found.set(count)),
                &[("shuttle", &|| timed(|| shuttle(bug), |it| peer_counts.borrow_mut().push(it)))],
            );
            let (found, peer_counts) = (f64::from(found.get()), peer_counts.into_inner());
            let peer_found = f64::from(peer_counts.iter().sum::<u32>()) / peer_counts.len() as f64;
            ensure!(peer_found > 0.0, "shuttle never found {bug:?}");
            let ratio = found / peer_found * peer_time.div_duration_f64(time);
            figure = figure.min(ratio);
            details.push(format!("{kind} {}: {ratio:.2} ({found} to {peer_found:.0})", bug.len()));
        }
    }
    let detail = format!("by orderings (seeds of {SEEDS}, to shuttle's): {}", details.join(", "));
    Ok(Measurement { figure, detail })
}
