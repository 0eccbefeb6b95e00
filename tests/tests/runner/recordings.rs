//! Running one trial of a recorded run again, and following a journal in a simulation.

use std::cell::{Cell, RefCell};

use futures::channel::oneshot;
use trialrun::{
    Case, Cases, Experiment, Options, Retry, SuccessRate, Trial,
    journal::{Buffer, Journal, Recording},
    millis,
    sim::{self, Sim},
};

use crate::support::{HOSTS, numbers, options};

fn open(buffer: &Buffer) -> Recording {
    Recording::from_bytes(&buffer.to_vec()).unwrap()
}

fn seeded(variants: &[&str], trials: u32) -> Experiment<'static, u32, (u64, u32)> {
    let gate = SuccessRate::of("even").at_least(0.5).stop_early();
    let experiment = numbers(3).trials(trials).variants(variants.iter().copied());
    experiment.check("even", |_, output: &(u64, u32)| output.0.is_multiple_of(2)).policy(gate)
}

async fn seed_and_sequence(trial: Trial<u32>) -> Result<(u64, u32), trialrun::Error> {
    Ok((trial.seed(), trial.sequence()))
}

#[test]
fn one_trial_runs_again_alone_with_its_seed() {
    for variants in [&[][..], &["old", "new"]] {
        let buffer = Buffer::new();
        let journaled = || seeded(variants, 4).journal(Journal::in_memory(&buffer));
        journaled()
            .task(seed_and_sequence)
            .run_blocking(Options::new("nightly", 2).seed(99))
            .unwrap();
        let (recording, before) = (open(&buffer), buffer.to_vec());
        assert!(recording.finished_items().count() > 2);

        for item in recording.finished_items() {
            let variant = variants.get(item.variant() as usize).unwrap_or(&"");
            let options = options(4).rerun(&recording, &item.case().id, item.trial(), variant);
            let calls = Cell::new(0);
            let experiment = journaled().task(|trial| {
                calls.set(calls.get() + 1);
                seed_and_sequence(trial)
            });
            let outcome = experiment.run_blocking(options.unwrap()).unwrap();
            let [again] = &outcome.parts()[item.variant() as usize].items() else {
                panic!("{outcome}")
            };
            assert_eq!(again.output(), Some(&item.output().unwrap().parse().unwrap()));
            assert_eq!((again.metrics(), calls.get()), (item.metrics(), 1));
            assert!(outcome.parts().iter().all(|part| part.result.stopped.is_none()));
        }
        assert_eq!(buffer.to_vec(), before);
    }
}

#[test]
fn a_trial_that_the_recording_or_the_experiment_lacks_is_refused_by_name() {
    let buffer = Buffer::new();
    let recorded = seeded(&["old"], 4).task(seed_and_sequence).journal(Journal::in_memory(&buffer));
    recorded.run_blocking(options(1)).unwrap();
    let table = [
        (("9", 1, "old"), "has no case \"9\""),
        (("1", 0, "old"), "has no trial 0 of case \"1\", whose trials are 1 to 4"),
        (("1", 1, ""), "has no variant \"\", only [\"old\"]"),
        (("1", 3, "old"), "the experiment has no trial 3 of case \"1\", whose trials are 1 to 2"),
    ];
    for ((case, trial, variant), message) in table {
        let options = options(1).rerun(&open(&buffer), case, trial, variant).map_err(Into::into);
        let smaller = seeded(&["old"], 2).task(seed_and_sequence);
        let error = options.and_then(|options| smaller.run_blocking(options)).unwrap_err();
        assert!(error.to_string().ends_with(message), "{error}");
    }
}

/// Reads a total, waits for a `reply`, and writes the total back with the trial's own bit set.
async fn set_bit(total: &Cell<u32>, trial: &Trial<u32>, reply: impl Future) {
    let before = total.get();
    trial.sleep(millis(1)).await;
    reply.await;
    total.set(before | 1 << trial.case());
}

#[test]
fn a_race_on_real_time_is_reproduced_by_following_its_journal() {
    // The real service answers the first trial only once the last has ended.
    let (buffer, total) = (Buffer::new(), Cell::new(0));
    let (answer, answered) = oneshot::channel::<()>();
    let (answer, answered) = (Cell::new(Some(answer)), Cell::new(Some(answered)));
    let experiment = numbers(6).journal(Journal::in_memory(&buffer)).task(async |trial| {
        let reply = futures::future::OptionFuture::from(answered.take());
        set_bit(&total, &trial, reply).await;
        if *trial.case() == 5 {
            answer.take();
        }
        Ok(trial.seed())
    });
    let real = experiment.run_blocking(Options::new("real", 2)).unwrap();
    assert_eq!(total.get(), 1, "the first trial has overwritten all the others");

    let recording = open(&buffer);
    let simulate = |sim: &Sim| {
        let total = Cell::new(0);
        let experiment = numbers(6).task(async |trial| {
            set_bit(&total, &trial, trial.sleep(millis(5))).await;
            Ok(trial.seed())
        });
        let outcome = sim.run(experiment, Options::new("simulated", 2)).unwrap();
        (total.get(), outcome.items()[3].output() == real.items()[3].output())
    };
    let followed = |sim: &Sim| {
        sim.follow(&recording);
        simulate(sim)
    };
    assert_ne!(simulate(&Sim::new(0)).0, 1);
    assert_eq!(followed(&Sim::new(0)), (1, true));
    assert_eq!(sim::same_for_all(0..20, followed), (1, true));
    assert_eq!(sim::tokio::same_for_all(0..20, followed), (1, true));

    let failure = sim::find_failure(0..1, |sim| assert_ne!(followed(sim).0, 1)).unwrap();
    assert!(failure.token.is_some() && failure.trace.len() < 3, "{failure}");

    let other_cases = sim::find_failure(0..1, |sim| {
        sim.follow(&recording);
        let experiment = Experiment::new("other", Cases::new("other", [Case::new("other", ())]));
        sim.run(experiment.task(async |_| Ok(())), options(2)).unwrap();
    });
    assert!(other_cases.unwrap().message.contains("none of the attempts of the recording"));
}

#[test]
fn every_run_of_a_sweep_keeps_the_recorded_order_of_starts_and_ends() {
    let order = |sim: &Sim, buffer: &Buffer, wait: fn(&Trial<u32>) -> u64| {
        let events = RefCell::new(Vec::new());
        let experiment = numbers(5).variants(["a", "b"]).task(async |trial| {
            events.borrow_mut().push(("start", trial.sequence()));
            for _ in 0..wait(&trial) % 3 {
                trial.sleep(millis(wait(&trial))).await;
            }
            events.borrow_mut().push(("end", trial.sequence()));
            if (trial.sequence(), trial.attempt()) == (2, 1) { Err("again".into()) } else { Ok(()) }
        });
        let options = options(3).retry(Retry::attempts(2)).timeout(millis(500));
        sim.run(experiment.journal(Journal::in_memory(buffer)), options).unwrap();
        events.into_inner()
    };
    let buffer = Buffer::new();
    let recorded = order(&Sim::new(1), &buffer, |trial| u64::from(trial.sequence()) * 37 % 50);
    for find in HOSTS {
        let failure = find(20, &mut |sim| {
            sim.follow(&open(&buffer));
            assert_eq!(
                order(sim, &Buffer::new(), |trial| 1 + u64::from(trial.sequence() % 2)),
                recorded
            );
        });
        assert_eq!(failure, None);
    }
}
