//! Where every random number of a simulation comes from: given bytes, and then a seed.

use std::collections::{BTreeMap, VecDeque};

use trialrun_core::seed;

/// Names a point at which injectors draw.
pub(super) type PointKey = u32;

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// With none, every choice is the first.
    pub seed: Option<u64>,
    drawn: u64,
    pub bytes: VecDeque<u8>,
    /// The points at which injectors have drawn, and the bytes that stood for their first draws.
    pub points: BTreeMap<PointKey, Vec<u8>>,
    pub other_points: OtherPoints,
}

/// What happens at a point that is not among [`Source::points`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OtherPoints {
    Draw,
    DrawAndAdd,
    /// No chance comes up, and every duration is zero.
    DrawNothing,
}

impl Source {
    pub(super) fn new(seed: Option<u64>) -> Self {
        let (bytes, points) = Default::default();
        Self { seed, drawn: 0, bytes, points, other_points: OtherPoints::Draw }
    }

    /// The same draws for injectors and the bytes that are left, with another seed for the rest.
    pub(super) fn reseeded(self, seed: u64) -> Self {
        Self { seed: Some(seed), drawn: 0, ..self }
    }

    /// One of `0..count`. It takes as many bytes as `count` needs.
    pub(super) fn below(&mut self, count: usize) -> usize {
        self.drawn += 1;
        if count <= 1 {
            return 0;
        }
        if !self.bytes.is_empty() {
            let width = ((count - 1).ilog(256) as usize + 1).min(self.bytes.len());
            return self.bytes.drain(..width).fold(0, |sum, byte| sum << 8 | usize::from(byte))
                % count;
        }
        self.seed.map_or(0, |seed| (seed::derive(seed, self.drawn) % count as u64) as usize)
    }

    /// The draw with this `index` at the point that has `point_seed`, in `0.0..1.0`.
    pub(super) fn draw_at(&mut self, point_seed: u64, index: usize) -> Option<f64> {
        let key = point_seed as PointKey;
        let seeded = seed::uniform(point_seed, index as u64);
        let given = match self.other_points {
            OtherPoints::Draw if self.bytes.is_empty() && !self.points.contains_key(&key) => {
                return Some(seeded);
            }
            OtherPoints::DrawNothing => self.points.get_mut(&key)?,
            _ => self.points.entry(key).or_default(),
        };
        if index == given.len() {
            given.extend(self.bytes.pop_front());
        }
        // Fuzzers and proptest shrink bytes toward zero, so that is the draw for which no chance comes up.
        Some(given.get(index).map_or(seeded, |byte| f64::from(u8::MAX - byte) / 256.0))
    }
}
