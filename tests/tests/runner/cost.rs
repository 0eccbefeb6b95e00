//! A cap on what a run may spend.

use std::sync::Arc;

use parking_lot::Mutex;
use trialrun::{
    Error, Evaluator, Item, Metric, Outcome, Retry, RunError, Trial, Usage,
    journal::{Buffer, Journal, Recording},
    millis,
    sim::{self, Sim},
};

use crate::support::{Way, numbers, options};

/// What has been paid, and the most that had been when a call began.
#[derive(Clone, Default)]
struct Bill(Arc<Mutex<(f64, f64)>>);

impl Bill {
    async fn call(&self, trial: &Trial<u32>, cost: f64) {
        let paid = self.0.lock().0;
        self.0.lock().1 = paid;
        trial.sleep(millis(1 + trial.seed() % 9)).await;
        self.0.lock().0 += cost;
        trial.report(Usage::default().cost(cost));
    }
}

struct Judge(Bill, f64);

impl Evaluator<u32, u32> for Judge {
    async fn evaluate(
        &self,
        trial: Trial<u32>,
        _: &u32,
        _: &Item<u32, u32>,
    ) -> Result<Vec<Metric>, Error> {
        if self.1 > 0.0 {
            self.0.call(&trial, self.1).await;
        }
        Ok(Vec::new())
    }
}

/// Twenty trials, of which ten need a second attempt.
fn run(
    sim: &Sim,
    (bill, journal): (&Bill, &Buffer),
    [attempt, judge]: [f64; 2],
    cap: f64,
) -> Result<Outcome<u32, u32>, RunError> {
    let own = bill.clone();
    let task = move |trial: Trial<u32>| {
        let bill = own.clone();
        async move {
            bill.call(&trial, attempt).await;
            if trial.attempt() == 1 && trial.case().is_multiple_of(2) {
                Err("flake".into())
            } else {
                Ok(0)
            }
        }
    };
    let experiment = numbers(20).evaluator(Judge(bill.clone(), judge));
    let experiment = experiment.journal(Journal::in_memory(journal)).task(task);
    let options = options(4).retry(Retry::attempts(2).after(millis(3))).max_cost(cap);
    Way { sim, parallel: false }.run(experiment, options)
}

#[test]
fn nothing_starts_once_the_cap_is_spent_and_a_resume_pays_for_nothing_twice() {
    sim::sweep(0..50, |sim| {
        // A call that the search holds back is under way, but would seem here to start later.
        sim.turn_off_search();
        let (bill, journal) = (Bill::default(), Buffer::new());
        for cap in [9.0, 9.0, 31.0] {
            let stop = run(sim, (&bill, &journal), [1.0, 2.0], cap).unwrap_err();
            let (paid, paid_at_last_start) = *bill.0.lock();
            assert!(
                stop.to_string().contains(&format!("spent {paid}, and max_cost is {cap}")),
                "{stop}"
            );
            assert!(paid_at_last_start < cap && cap <= paid);
        }
        let outcome = run(sim, (&bill, &journal), [1.0, 2.0], 70.0).unwrap();
        assert_eq!([outcome.result.usage().cost, bill.0.lock().0], [70.0; 2]);
        Recording::from_bytes(&journal.to_vec()).unwrap().replay().unwrap();
    });
}

#[test]
fn checks_that_cost_nothing_still_give_the_last_outputs_their_verdict() {
    sim::sweep(0..20, |sim| {
        let outcome = run(sim, (&Bill::default(), &Buffer::new()), [1.0, 0.0], 30.0).unwrap();
        assert_eq!(outcome.items().len(), 20);
    });
}

#[test]
fn a_cap_that_nothing_could_reach_is_refused() {
    for (cap, cause) in [(5.0, "reported no cost"), (0.0, "above 0"), (f64::NAN, "above 0")] {
        let stop = run(&Sim::new(0), (&Bill::default(), &Buffer::new()), [0.0, 0.0], cap);
        assert!(stop.unwrap_err().to_string().contains(cause), "{cap}");
    }
}
