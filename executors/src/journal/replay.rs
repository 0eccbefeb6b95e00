//! Feeding a journal's inputs to a fresh machine, and comparing its answers with the recorded ones.

use std::collections::HashMap;

use trialrun_core::{
    machine::{Action, Config, Growable, Interrupt, Machine, Next},
    plan::Plan,
    policy::launch_order,
    resume::Launches,
    time::Instant,
};

use super::{
    Call,
    format::{Begin, Header, MACHINE},
    standings::Recorded,
};
use crate::Json;

#[derive(Debug, Default)]
pub(super) struct Replay {
    /// `None` for another version of the machine, and after a divergence.
    run: Option<Box<Run>>,
    /// The first line that differs, and how.
    pub divergence: Option<(u64, String)>,
}

#[derive(Debug)]
struct Run {
    machine: Machine<Growable, Launches>,
    /// The steps under way, by sequence.
    underway: HashMap<u32, Action>,
}

impl Replay {
    pub(super) fn begin<'a>(
        &mut self,
        begin: &Begin,
        header: &Header,
        plan: &Plan<Json>,
        earlier: impl Iterator<Item = &'a Recorded>,
        line: u64,
    ) {
        self.run = None;
        if begin.machine != MACHINE || self.divergence.is_some() {
            return;
        }
        let start = || {
            let config: Config = begin.config.parse().map_err(|e| e.to_string())?;
            let order = config.retries_first.then(|| launch_order(plan, header.seed));
            let launches = Launches::new(plan.len()).in_order(order).within(header.shard);
            Machine::new(config, launches.after(earlier, begin.launches_fresh))
                .map_err(|e| e.to_string())
        };
        match start() {
            Ok(machine) => self.run = Some(Box::new(Run { machine, underway: HashMap::new() })),
            Err(difference) => self.diverge(line, difference),
        }
    }

    /// `call` is the recorded one, or why it cannot be read.
    pub(super) fn check(
        &mut self,
        at: Instant,
        item: Option<u32>,
        call: Result<Call, String>,
        line: u64,
    ) {
        let Some(run) = &mut self.run else { return };
        let difference = match call {
            Err(unreadable) => unreadable,
            Ok(recorded) => match run.repeat(at, item, recorded) {
                Some(answer) if answer == (item, recorded) => return,
                Some(answer) => {
                    format!("it has {}, and the machine {}", show((item, recorded)), show(answer))
                }
                None => format!(
                    "it has {}, and the machine nothing of the kind",
                    show((item, recorded))
                ),
            },
        };
        self.diverge(line, difference);
    }

    pub(super) fn conclude(&mut self, line: u64) {
        if let Some(live) = self.run.take().map(|run| run.machine.load().live).filter(|&n| n > 0) {
            self.diverge(
                line,
                format!("the run ends while the machine has {live} items under way"),
            );
        }
    }

    fn diverge(&mut self, line: u64, difference: String) {
        (self.run, self.divergence) = (None, Some((line, difference)));
    }
}

impl Run {
    /// Makes the recorded call, and gives the record that a run would now write for it.
    fn repeat(
        &mut self,
        at: Instant,
        item: Option<u32>,
        call: Call,
    ) -> Option<(Option<u32>, Call)> {
        let Self { machine, underway } = self;
        let ticket = item.and_then(|sequence| Some(underway.get(&sequence)?.ticket));
        match call {
            Call::Poll(_) => {
                let action = machine.poll(at)?;
                underway.insert(action.sequence, action);
                return Some((Some(action.sequence), Call::Poll(action.step)));
            }
            Call::Handle { input, .. } => {
                let action = underway.remove(&item?)?;
                let reply = machine.handle(at, action.ticket, input).ok()?;
                if let Next::Action(next) = reply.next {
                    underway.insert(next.sequence, next);
                }
                return Some((item, Call::handle(action.step, input, reply)));
            }
            Call::Signal | Call::Abandon => {
                let (target, call) = match machine.poll_interrupt(at)? {
                    Interrupt::Signal(target) => (target, Call::Signal),
                    Interrupt::Abandon(target) => (target, Call::Abandon),
                };
                return Some((machine.action_in(target.slot).map(|action| action.sequence), call));
            }
            Call::Adjust(adjustment) => machine.adjust(at, ticket?, adjustment).ok()?,
            Call::Excuse(stall) => machine.excuse(stall, ticket).ok()?,
            Call::Cancel => machine.cancel(at),
        }
        Some((item, call))
    }
}

fn show((item, call): (Option<u32>, Call)) -> String {
    item.map_or_else(|| format!("{call:?}"), |sequence| format!("{call:?} for item {sequence}"))
}
