//! The commonest record, a launch that is only counted, in five words. Postcard's general code for it
//! took a quarter of all that the program pays for such a launch.

use crate::{Call, CallId, CallKind, Issued, ScopeId, Span, StackId, WorkId};

pub(crate) const BYTES: usize = 40;
/// No record in postcard's encoding begins so.
const TAG: u32 = 0xff;
const ABSENT: u32 = u32::MAX;

/// `None` for another sort of call, or one whose numbers do not fit.
#[inline(always)]
pub(crate) fn encode(call: &Call) -> Option<[u8; BYTES]> {
    let Call { id, thread, span, kind, stack, scope, added_ns } = *call;
    let CallKind::Untimed { issued: Issued::Work(work), queue } = kind else { return None };
    let id_or_absent = |id: Option<u32>| id.map_or(Some(ABSENT), |id| (id != ABSENT).then_some(id));
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let words = [
        pair(TAG | queue.checked_mul(256)?, thread),
        pair(id.0, work.0),
        span.start_ns,
        pair(span.duration_ns.try_into().ok()?, added_ns),
        pair(id_or_absent(stack.map(|it| it.0))?, id_or_absent(scope.map(|it| it.0))?),
    ];
    words.map(u64::to_le_bytes).as_flattened().try_into().ok()
}

/// `None` if these are not the bytes of such a call.
pub(crate) fn decode(bytes: &[u8]) -> Option<Call> {
    let (halves, []) = bytes.as_chunks() else { return None };
    let halves = <[[u8; 4]; BYTES / 4]>::try_from(halves).ok()?.map(u32::from_le_bytes);
    let [first, thread, id, work, low, high, duration_ns, added_ns, stack, scope] = halves;
    (first % 256 == TAG).then(|| Call {
        id: CallId(id),
        thread,
        span: Span {
            start_ns: u64::from(low) | u64::from(high) << 32,
            duration_ns: duration_ns.into(),
        },
        kind: CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue: first / 256 },
        stack: (stack != ABSENT).then_some(StackId(stack)),
        scope: (scope != ABSENT).then_some(ScopeId(scope)),
        added_ns,
    })
}
