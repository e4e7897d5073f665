//! git's delta format: two sizes, then instructions that copy from a base or insert new bytes.

/// The most bytes that the two sizes take.
pub(super) const MAX_HEADER: usize = 18;

fn take_size(delta: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..63).step_by(7) {
        let byte = *delta.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

/// Removes the sizes of the base and of the result from the front of `delta`, and returns them.
pub(super) fn take_sizes(delta: &mut &[u8]) -> Option<(u64, u64)> {
    Some((take_size(delta)?, take_size(delta)?))
}

/// Removes a little-endian number from the front of `delta`. Only the bytes whose bits are set in
/// `present` are stored; the others are zero.
fn take_sparse(delta: &mut &[u8], present: u8) -> Option<usize> {
    let mut number = 0;
    for byte in (0..4).filter(|byte| present & (1 << byte) != 0) {
        number |= usize::from(*delta.split_off_first()?) << (8 * byte);
    }
    Some(number)
}

/// Applies `delta` to `base`, or returns `None` if the delta is malformed. The caller must have
/// checked the result's size against a bound.
pub(super) fn apply(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let (base_size, size) = take_sizes(&mut delta)?;
    if base_size != base.len() as u64 {
        return None;
    }
    let size = usize::try_from(size).ok()?;
    let mut result = Vec::with_capacity(size);
    while let Some(&instruction) = delta.split_off_first() {
        let piece = match instruction {
            0 => return None,
            1..0x80 => delta.split_off(..usize::from(instruction))?,
            _ => {
                let start = take_sparse(&mut delta, instruction & 0xf)?;
                let len = take_sparse(&mut delta, (instruction >> 4) & 0x7)?;
                base.get(start..)?.get(..if len == 0 { 0x10000 } else { len })?
            }
        };
        if piece.len() > size - result.len() {
            return None;
        }
        result.extend_from_slice(piece);
    }
    (result.len() == size).then_some(result)
}
