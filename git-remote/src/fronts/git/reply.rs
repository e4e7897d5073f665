//! The answer to a push as it streams to git: keep-alives, `remote:` lines, and a status for each ref.

use std::{convert::Infallible, time::Duration};

use axum::body::Body;
use futures_util::stream;
use tokio::{sync::mpsc, time::Instant};

use super::{commands::Head, pkt};
use crate::domain::text;

const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(2);
const MAX_REASON: usize = 1000;
/// git prints a line for each ref, so only this many get the whole reason. The rest get its code, and "same".
const REFS_WITH_REASON: usize = 20;
const DATA: u8 = 1;
const MESSAGES: u8 = 2;

pub(super) struct Reply {
    out: mpsc::Sender<Vec<u8>>,
    names: Vec<Vec<u8>>,
    sideband: bool,
    quiet: bool,
}

impl Reply {
    pub fn new(head: &Head) -> (Self, Body) {
        let (out, mut sent) = mpsc::channel(16);
        let body = stream::poll_fn(move |context| {
            sent.poll_recv(context).map(|bytes| bytes.map(Ok::<_, Infallible>))
        });
        let reply = Self {
            out,
            names: head.names.clone(),
            sideband: head.wants("side-band-64k"),
            quiet: head.wants("quiet"),
        };
        (reply, Body::from_stream(body))
    }

    /// Waits for `work` while keeping the connection alive. `None` if the client hangs up first.
    pub async fn during<T>(&self, activity: &str, work: impl Future<Output = T>) -> Option<T> {
        let started = Instant::now();
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                result = &mut work => return Some(result),
                () = self.out.closed() => return None,
                () = tokio::time::sleep(KEEP_ALIVE_EVERY) => {}
            }
            let mut out = Vec::new();
            if self.quiet {
                pkt::write(&mut out, [DATA]);
            } else {
                let progress = format!("vaubaan: {activity} ({} s)\r", started.elapsed().as_secs());
                pkt::write_band(&mut out, MESSAGES, progress.as_bytes());
            }
            if self.sideband {
                // A client that is not reading needs no more of these.
                let _ = self.out.try_send(out);
            }
        }
    }

    pub async fn say(&self, lines: &[String]) {
        if self.sideband && !lines.is_empty() {
            let mut out = Vec::new();
            lines.iter().for_each(|line| {
                pkt::write_band(&mut out, MESSAGES, (text::plain(line) + "\n").as_bytes())
            });
            self.send(out).await;
        }
    }

    /// One push has one result, so every ref gets the same status: `ok`, or `ng` with the reason.
    pub async fn finish(self, reason: Option<String>) {
        let reason = reason.map(|reason| text::cut(&text::plain(reason), MAX_REASON));
        let mut report = Vec::new();
        pkt::write(&mut report, "unpack ok\n");
        for (n, name) in self.names.iter().enumerate() {
            let name = name
                .iter()
                .take(4096)
                .map(|&byte| if byte <= b' ' { b'?' } else { byte })
                .collect::<Vec<_>>();
            match &reason {
                Some(reason) => {
                    let (code, words) = reason.split_once(": ").unwrap_or((reason, ""));
                    let words = if n < REFS_WITH_REASON { words } else { "same" };
                    let status = format!(" {code}: {words}\n");
                    pkt::write(&mut report, [b"ng ", &name[..], status.as_bytes()].concat());
                }
                None => pkt::write(&mut report, [b"ok ", &name[..], b"\n"].concat()),
            }
        }
        report.extend_from_slice(pkt::FLUSH);
        if !self.sideband {
            return self.send(report).await;
        }
        let mut out = Vec::new();
        pkt::write_band(&mut out, DATA, &report);
        out.extend_from_slice(pkt::FLUSH);
        self.send(out).await;
    }

    async fn send(&self, bytes: Vec<u8>) {
        // The push goes on whether or not the client is still there.
        let _ = self.out.send(bytes).await;
    }
}
