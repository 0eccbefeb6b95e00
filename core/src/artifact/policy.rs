//! Policy results.

use alloc::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::through_wire;
use crate::{
    Decision,
    policy::{Kind, PolicyResult},
    record::Failure,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyWire<'a> {
    name: Cow<'a, str>,
    kind: Kind,
    is_required: bool,
    decision: Decision,
    failure: Option<Failure>,
}

through_wire!(PolicyResult, PolicyWire<'_>);

impl<'a> From<&'a PolicyResult> for PolicyWire<'a> {
    fn from(result: &'a PolicyResult) -> Self {
        Self {
            name: Cow::Borrowed(&result.name),
            kind: result.kind,
            is_required: result.required,
            decision: result.decision,
            failure: result.failure.clone(),
        }
    }
}

impl From<PolicyWire<'_>> for PolicyResult {
    fn from(wire: PolicyWire<'_>) -> Self {
        let PolicyWire { name, kind, is_required: required, decision, failure } = wire;
        Self { name: name.into(), kind, required, decision, failure }
    }
}
