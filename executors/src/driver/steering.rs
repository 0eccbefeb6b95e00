//! Passing what a run that may stop early has learnt on to its machine.

use trialrun_core::{
    policy::{EarlyStop, Launch},
    resume::Standing,
};

use super::shelf::Shelf;

pub(super) struct Steering {
    early_stop: EarlyStop,
    /// By sequence.
    finished: Vec<bool>,
    /// The rank and sequence of the last item that an earlier run left unfinished.
    last_resumed: Option<(u32, u32)>,
}

impl Steering {
    pub(super) fn new<C, O>(early_stop: EarlyStop, earlier: &[Standing<C, O>]) -> Self {
        let mut standing = vec![None; early_stop.order().len()];
        earlier.iter().for_each(|it| standing[it.item.sequence() as usize] = Some(it.finished));
        let ranked = (0..).zip(early_stop.order().iter().copied());
        let last_resumed = ranked.filter(|it| standing[it.1 as usize] == Some(false)).last();
        let finished = standing.into_iter().map(|it| it == Some(true)).collect();
        Self { early_stop, finished, last_resumed }
    }

    /// What to launch, at the start or now that an item has `finished`.
    pub(super) fn advance<C, O>(&mut self, shelf: &Shelf<C, O>, finished: Option<u32>) -> Launch {
        finished.inspect(|&sequence| self.finished[sequence as usize] = true);
        let is_finished = |sequence: u32| self.finished[sequence as usize];
        let item = |sequence| is_finished(sequence).then(|| shelf.get(sequence)).flatten();
        match (self.early_stop.advance(item), self.last_resumed) {
            // What an earlier run began is finished too, so that no record is left half done.
            (Launch::Stop, Some((rank, last))) if !is_finished(last) => Launch::UpTo(rank + 1),
            (launch, _) => launch,
        }
    }
}
