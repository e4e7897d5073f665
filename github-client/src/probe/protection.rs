//! Whether GitHub's own push protection still sees commits that arrive by way of a staging ref.

use super::scratch::{FILE, STOP_STAGING, ScratchRefs, command};
use super::{Probe, ProbeResult, objects::Commit};
use crate::ObjectId;

const CHECK: &str = "push-protection";
const BASE62: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

impl ScratchRefs<'_> {
    pub async fn push_protection(&self, base: ObjectId) -> Probe {
        match self.find_where_it_scans(base).await {
            Ok((result, detail)) => Probe::new(CHECK, result, detail).or_fix(format!(
                "{STOP_STAGING} Otherwise the policy's `secrets` rule is the only scan before a \
                 push lands."
            )),
            Err(why) => Probe::new(CHECK, ProbeResult::Skipped, why),
        }
    }

    async fn find_where_it_scans(&self, base: ObjectId) -> Result<(ProbeResult, &str), String> {
        let staged = Commit::new(Some(base), FILE, &made_up_token())?;
        if self.is_blocked(&self.custom("secret"), staged.id, Some(&staged)).await? {
            return Ok((ProbeResult::Ok, "GitHub refused a made-up token when it was staged."));
        }
        if self.is_blocked(&self.branch("landed"), staged.id, None).await? {
            return Ok((ProbeResult::Ok, "GitHub staged a made-up token, but refused to land it."));
        }
        // As a control, check whether GitHub blocks a token that is pushed directly to a branch.
        let direct = Commit::new(Some(base), FILE, &made_up_token())?;
        Ok(if self.is_blocked(&self.branch("direct"), direct.id, Some(&direct)).await? {
            let detail =
                "GitHub refuses a made-up token in a direct push, but not in a staged one.";
            (ProbeResult::Warning, detail)
        } else {
            let detail = "GitHub took a made-up token even in a direct push. Turn push protection \
                          on to learn whether it sees staged commits.";
            (ProbeResult::Skipped, detail)
        })
    }

    async fn is_blocked(
        &self,
        name: &str,
        id: ObjectId,
        objects: Option<&Commit>,
    ) -> Result<bool, String> {
        match self.push(vec![command(name, None, Some(id))], objects).await? {
            None => Ok(false),
            Some(message) if message.to_ascii_lowercase().contains("cannot contain secrets") => {
                Ok(true)
            }
            Some(message) => Err(format!("GitHub declined for another reason: {message}")),
        }
    }
}

/// Random characters in the shape of a classic token, whose last six are a CRC-32 of the rest.
fn made_up_token() -> String {
    let body: String = std::iter::repeat_with(fastrand::alphanumeric).take(30).collect();
    let mut crc = flate2::Crc::new();
    crc.update(body.as_bytes());
    let digit = |position| char::from(BASE62[(crc.sum() / 62u32.pow(position) % 62) as usize]);
    format!("ghp_{body}{}\n", (0..6).rev().map(digit).collect::<String>())
}
