//! Makes a delta in git's format.

/// The base is indexed in blocks of this many bytes, so a shorter match may be missed.
const BLOCK: usize = 16;
/// The most bytes that one instruction copies or inserts.
const MAX_COPY: usize = 0x1_0000;
const MAX_INSERT: usize = 0x7f;

/// Where blocks of the base start, by their hash. Of blocks with the same hash, the first is kept.
struct Blocks(Vec<u32>);

impl Blocks {
    fn of(base: &[u8]) -> Self {
        let mut blocks = Self(vec![0; (base.len() / BLOCK * 4).next_power_of_two()]);
        for (n, block) in base.as_chunks().0.iter().enumerate().rev() {
            let place = blocks.place(block);
            blocks.0[place] = (n * BLOCK) as u32;
        }
        blocks
    }

    fn place(&self, block: &[u8; BLOCK]) -> usize {
        let mixed =
            u128::from_le_bytes(*block).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        (mixed >> 96) as usize & (self.0.len() - 1)
    }
}

fn common_len<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

fn put_size(mut size: usize, delta: &mut Vec<u8>) {
    while size >= 0x80 {
        delta.push(size as u8 | 0x80);
        size >>= 7;
    }
    delta.push(size as u8);
}

fn put_insert(bytes: &[u8], delta: &mut Vec<u8>) {
    for piece in bytes.chunks(MAX_INSERT) {
        delta.push(piece.len() as u8);
        delta.extend(piece);
    }
}

/// The offset and the length are stored without their zero bytes. A length of zero stands for `MAX_COPY`.
fn put_copy(start: usize, len: usize, delta: &mut Vec<u8>) {
    for from in (start..start + len).step_by(MAX_COPY) {
        let len = (start + len - from).min(MAX_COPY);
        let bytes = (from as u32).to_le_bytes().into_iter().chain((len as u16).to_le_bytes());
        let instruction = delta.len();
        delta.push(0x80);
        for (bit, byte) in bytes.enumerate().filter(|(_, byte)| *byte != 0) {
            delta[instruction] |= 1 << bit;
            delta.push(byte);
        }
    }
}

/// A delta that turns `base` into `result`. `base` must be under 4 GiB.
pub(super) fn delta(base: &[u8], result: &[u8]) -> Vec<u8> {
    let (blocks, mut delta) = (Blocks::of(base), Vec::new());
    put_size(base.len(), &mut delta);
    put_size(result.len(), &mut delta);
    let (mut done, mut at) = (0, 0);
    while let Some(block) = result[at..].first_chunk() {
        let start = blocks.0[blocks.place(block)] as usize;
        if !base[start..].starts_with(block) {
            at += 1;
            continue;
        }
        let before = common_len(base[..start].iter().rev(), result[done..at].iter().rev());
        let after = common_len(base[start..].iter(), result[at..].iter());
        put_insert(&result[done..at - before], &mut delta);
        put_copy(start - before, before + after, &mut delta);
        at += after;
        done = at;
    }
    put_insert(&result[done..], &mut delta);
    delta
}

#[cfg(test)]
mod tests {
    use super::{super::delta::apply, *};

    #[test]
    fn a_delta_gives_the_result_and_is_about_as_long_as_the_edits() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut noise = |len| Vec::from_iter((0..len).map(|_| rng.u8(..)));
            let base = noise([0, 5, 40, 3_000, 140_000][seed as usize % 5]);
            let (mut result, insertions) = (base.clone(), [0, 1, 200].map(&mut noise));
            for inserted in insertions {
                let start = rng.usize(..=result.len());
                result.splice(start..rng.usize(start..=result.len().min(start + 300)), inserted);
            }
            let made = delta(&base, &result);
            assert!(made.len() < 400, "{} bytes with seed {seed}", made.len());
            assert_eq!(apply(&base, &made), Some(result), "seed {seed}");
        }
    }
}
