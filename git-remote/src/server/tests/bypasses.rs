//! The reports of many bypasses, and of one that later proves to be a leaked credential.

use super::*;
use crate::domain::{
    BypassId, Kind,
    bypass::{Acknowledge, Bypass, Earlier, Filter},
};

impl World {
    /// Reports that these branches were created around the gateway.
    async fn bypass(
        &self,
        repository: &str,
        branches: impl IntoIterator<Item = usize>,
    ) -> Vec<Bypass> {
        let (mut tx, mut all) = (self.parts.store.write().await.unwrap(), Vec::new());
        for branch in branches {
            let bypass = Bypass {
                id: BypassId::random(),
                repository: repository.parse().unwrap(),
                name: format!("refs/heads/agent/{branch}"),
                old: None,
                new: Some(self.main),
                actor: None,
                leaked_credential: false,
                listed: true,
                logged: false,
                seen_at: tx.now(),
                acknowledged: None,
            };
            self.parts.for_people.bypasses.report(&mut tx, &bypass).await.unwrap();
            all.push(bypass);
        }
        tx.commit().await.unwrap();
        all
    }

    async fn acknowledge(
        &self,
        bypass: &Bypass,
        wanted: Acknowledge,
    ) -> crate::domain::Result<usize> {
        let id = bypass.id.clone().into();
        Ok(self
            .parts
            .for_people
            .bypasses
            .acknowledge(&self.admin, &id, wanted)
            .await?
            .acknowledged_count)
    }

    async fn due(&self, kind: JobKind) -> Vec<Job> {
        store::jobs::due(&mut self.parts.store.read().await.unwrap(), &[kind], 1000).await.unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_bypasses_up_to_the_one_that_was_seen_are_acknowledged_together() {
    let world = World::new().await;
    let elsewhere = world.bypass("acme/other", [0]).await;
    let seen = world.bypass("acme/app", (0..250).chain([7])).await;
    let later = world.bypass("acme/app", [7]).await;
    let with = |earlier| Acknowledge { earlier: Some(earlier), ..Acknowledge::default() };
    for (earlier, count) in
        [(Earlier::Ref, 2), (Earlier::Repository, 249), (Earlier::Repository, 0)]
    {
        assert_eq!(world.acknowledge(&seen[250], with(earlier)).await.unwrap(), count);
    }
    let open = Filter { state: "open".parse().ok(), ..Filter::default() };
    let open = world.parts.for_people.bypasses.list(&world.admin, &open, None, 10).await.unwrap();
    assert_eq!(Vec::from_iter(open.into_iter().map(|it| it.bypass)), [later, elsewhere].concat());
    assert_eq!(
        (world.due(JobKind::BypassWebhook).await.len(), world.due(JobKind::Webhook).await.len()),
        (253, 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bypass_that_proves_to_be_a_leak_opens_again_and_is_reported_once_as_such() {
    let world = World::new().await;
    let (bypass, bypasses) =
        (world.bypass("acme/app", [1]).await.remove(0), &world.parts.for_people.bypasses);
    let as_first_seen = || Acknowledge { report: Some(1), ..Acknowledge::default() };
    assert_eq!(world.acknowledge(&bypass, as_first_seen()).await.unwrap(), 1);
    let leak = Bypass {
        actor: Some("app[bot]".into()),
        leaked_credential: true,
        new: None,
        ..bypass.clone()
    };
    for shown in [&leak, &leak, &bypass] {
        let mut tx = world.parts.store.write().await.unwrap();
        bypasses.complete(&mut tx, shown).await.unwrap();
        tx.commit().await.unwrap();
    }
    let listed = bypasses.list(&world.admin, &Filter::default(), None, 10).await.unwrap();
    assert_eq!(listed[0].bypass, Bypass { new: bypass.new, ..leak });
    assert_eq!(world.acknowledge(&bypass, as_first_seen()).await.unwrap_err().kind, Kind::Conflict);
    let event =
        |job: Job| serde_json::from_str::<serde_json::Value>(&job.body).unwrap()["type"].take();
    let events = Vec::from_iter(world.due(JobKind::BypassWebhook).await.into_iter().map(event));
    assert_eq!(events, ["bypass.seen", "bypass.credential_leaked"]);
}
