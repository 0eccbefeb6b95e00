//! Items become verdicts, and verdicts become words.

mod artifact;
