//! Builds the operations and the fronts from the settings, and gives each what it needs.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::{ArcSwap, ArcSwapOption};
use axum::Router;
use pack_review::Cache;
use secrecy::ExposeSecret;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::probes::{self, Probes};
use crate::{
    clock::Clock,
    domain::{Hosts, Urls, token},
    forge::Forge,
    fronts::{
        ForPeople, api, console,
        git::{self, GitFront, Nonces},
        http::oidc,
        issuer_keys::IssuerKeys,
        lfs::{self, LfsFront},
        mcp::{self, McpFront},
        notify::{self, Clicks, Slack, Webhook},
        sign_in::{self, SignIn},
    },
    metrics::Metrics,
    operations::{
        agents::Agents,
        audit::{AuditLog, Signer},
        bypasses::Bypasses,
        commit_statuses::CommitStatuses,
        disk::Disk,
        fetch::{Fetches, Listings, ReadLog, SharedClones},
        forms::Forms,
        idempotency::Idempotency,
        index::Indexer,
        insights::Insights,
        jobs::{Leases, Worker},
        lfs::Lfs,
        locks::Locks,
        missions::Missions,
        notifications::Notifications,
        people::People,
        pull_requests::PullRequests,
        push::{
            Capacity, Decisions, Diffs, Intake, Lander, Lifecycle, PushJobs, Pushes, Receivers,
            Reviewer, Undoer,
        },
        receipts::Receipts,
        retention::Retention,
        shared_policies::SharedPolicies,
        status::Status,
        waivers::Waivers,
        watch::{WatchProgress, Watcher},
    },
    settings::{self, ForgeSettings, PushSettings, Values, WatchSettings},
    store::{self, Store},
};

/// A struct literal in which each field before the `;` is a clone of the variable of its name.
macro_rules! build {
    ($name:ident { $($shared:ident),* $(; $($field:ident: $value:expr),*)? }) => {
        $name { $($shared: Clone::clone(&$shared),)* $($($field: $value),*)? }
    };
}

/// What the server runs and stops. No other module sees this.
pub(super) struct Parts {
    pub routes: Router,
    pub for_people: ForPeople,
    pub store: Store,
    #[cfg(test)]
    pub intake: Arc<Intake>,
    pub metrics: Arc<Metrics>,
    pub worker: Worker,
    pub push_jobs: PushJobs,
    pub commit_statuses: CommitStatuses,
    pub notifications: Notifications,
    pub webhook: Arc<ArcSwapOption<Webhook>>,
    pub clicks: Arc<Clicks>,
    pub reads: Arc<ReadLog>,
    pub signer: Arc<Signer>,
    pub watcher: Option<Arc<Watcher>>,
    /// Connections, and the work that they have begun.
    pub requests: TaskTracker,
    pub stopping: CancellationToken,
}

impl Parts {
    /// Reads the settings, then opens the data folder and the database.
    pub async fn open(values: &Values, listener_url: &str, clock: Clock) -> anyhow::Result<Self> {
        let (settings, data_dir) = (PushSettings::read(values)?, settings::data_dir(values)?);
        let ForgeSettings { kind, has_api, .. } = ForgeSettings::read(values)?;
        let forge_url = settings::github_url(values)?;
        let urls = Urls::new(
            settings::public_url(values)?.as_ref().map_or(listener_url, |url| url.as_str()),
        )
        .for_forge(kind, values.is_set(&settings::GITHUB_URL).then(|| forge_url.clone()));
        let hosts = Hosts::new(forge_url.clone(), Some(&urls.base().parse()?));
        let cache_size = settings::size(values, &settings::CACHE_SIZE)?.try_into();
        let cache = Cache::new(cache_size.context("VAUBAAN_CACHE_SIZE is too large")?);
        let scratch = settings.scratch.clone();
        let forge = Forge::new(kind, settings::github(values)?, has_api, cache, scratch.clone())?;
        let scanner = Arc::new(settings::scanner(values)?);
        let (webhook, slack) =
            (Webhook::read(values)?.map(Arc::new), Slack::read(values)?.map(Arc::new));
        let keep_details_for = settings::keep_details_for(values)?;
        data_dir.create()?;
        let store = Store::open(settings::database_url(values)?.expose_secret(), clock).await?;
        let admin_token = match values.secret(&settings::ADMIN_TOKEN)? {
            Some(token) => token,
            None => data_dir.admin_token()?.map_or_else(|| data_dir.generate_admin_token(), Ok)?,
        };
        let (metrics, requests, stopping) =
            (Arc::<Metrics>::default(), TaskTracker::new(), CancellationToken::new());
        let for_policies = metrics.clone();
        store::policies::on_load(&store, move |policy| for_policies.add_rules(policy));

        let receivers = Receivers {
            webhook: webhook.is_some(),
            commit_statuses: settings.posts_statuses,
            slack_channel: slack.as_ref().map(|it| it.default_channel.clone()),
        };
        let lifecycle = Arc::new(Lifecycle::new(
            store.clone(),
            urls.clone(),
            scanner.clone(),
            receivers,
            metrics.clone(),
        ));
        let bypasses = build!(Bypasses { store, lifecycle, scanner, metrics });
        let watcher = WatchSettings::read(values)?.and_then(|watching| {
            Watcher::new(store.clone(), forge.clone(), bypasses.clone(), metrics.clone(), watching)
        });
        let (webhook, slack) =
            (Arc::new(ArcSwapOption::new(webhook)), Arc::new(ArcSwapOption::new(slack)));
        let (disk, clone_disk) =
            (Disk::new(scratch.clone()), settings::size(values, &settings::PACK_CACHE_SIZE)?);
        let clones =
            Arc::new(SharedClones::new(clone_disk, disk.clone(), metrics.shared_clones.clone()));
        let capacity = Arc::new(Capacity::new(&settings, disk.clone(), clones.clone()));
        let status = Arc::new(
            build!(Status { store, forge, bypasses, disk, clones; files: Default::default() }),
        );
        let leases = Leases::new(store.clone());
        let database_id = store::shared::secret(&store, "database-id").await?;
        let reads = Arc::new(ReadLog::new(store.clone()));
        let signer =
            Arc::new(Signer::open(store.clone(), data_dir, values.secret(&settings::AUDIT_KEY)?)?);
        let agents = Arc::new(build!(Agents { store, scanner }));
        let indexer = Arc::new(Indexer::new(store.clone()));
        let pushes = Arc::new(build!(Pushes { lifecycle, indexer, stopping }));
        let listings = Arc::new(Listings::new(store.clone(), forge.clone(), reads.clone()));
        let reviewer = Arc::new(build!(Reviewer {
            store,
            forge,
            listings,
            scanner,
            capacity,
            scratch,
            watcher
        }));
        let lander = Arc::new(build!(Lander { store, forge, lifecycle, reviewer, settings }));
        let intake = Arc::new(build!(Intake {
            store,
            forge,
            capacity,
            lifecycle,
            leases,
            reviewer,
            lander,
            scanner,
            settings
        }));
        let (wait_for_landing, patience) =
            (2 * settings.github_patience, 2 * settings.github_patience);
        let decisions =
            Arc::new(build!(Decisions { lifecycle, reviewer, scanner, wait_for_landing }));
        let admin_token_digest = ArcSwap::from_pointee(token::digest(admin_token.expose_secret()));
        let session_for = settings::duration(values, &settings::SESSION_FOR)?;
        let groups_for = settings::duration(values, &settings::GROUPS_FOR)?;
        let people = Arc::new(
            build!(People { lifecycle, hosts, urls, session_for, groups_for; admin_token_digest: admin_token_digest }),
        );

        let browser_key = store::shared::secret(&store, "browser_key").await?;
        let sign_in = Arc::new(SignIn::new(
            people.clone(),
            sign_in::provider::read(values)?,
            &browser_key,
            urls.clone(),
        ));
        let for_people = build!(ForPeople { decisions, hosts, people, pushes, sign_in, status, urls;
            audit: Arc::new(build!(AuditLog { store, signer, reads; deleting: Default::default() })),
            bypasses: Arc::new(bypasses.clone()),
            diffs: Arc::new(build!(Diffs { store, forge, scanner, scratch, patience; outlines: Default::default() })),
            forms: Arc::new(build!(Forms { store, session_for })),
            idempotency: Arc::new(build!(Idempotency { store })),
            insights: Arc::new(build!(Insights { lifecycle, indexer })),
            issuer_keys: Arc::new(IssuerKeys::new(oidc::client(values)?)),
            locks: Arc::new(build!(Locks { forge })),
            missions: Arc::new(build!(Missions { lifecycle, hosts, urls })),
            policies: Arc::new(build!(SharedPolicies { lifecycle })),
            receipts: Arc::new(build!(Receipts { store, signer, scanner, urls; host: forge_url.into() })),
            retention: Arc::new(build!(Retention { store, lifecycle, indexer, keep_details_for })),
            tasks: requests.clone(),
            undoer: Arc::new(build!(Undoer { lifecycle, forge })),
            waivers: Arc::new(build!(Waivers { store })),
            watch_progress: Arc::new(build!(WatchProgress { watcher; forge: kind }))
        });
        let git = build!(GitFront { agents, intake, pushes, scanner, settings, urls;
            fetches: build!(Fetches { forge, reads, clones, watcher; capabilities: Default::default() }),
            listings: listings.clone(),
            nonces: Nonces::new(&store::shared::secret(&store, "nonce-secret").await?),
            tasks: requests.clone()
        });
        let (lfs, speaks_tls) =
            (build!(Lfs { store, forge, reads }), listener_url.starts_with("https:"));
        let pull_requests = build!(PullRequests { store, forge, scanner, urls });
        let clicks = Arc::new(build!(Clicks { slack, people, decisions; tasks: requests.clone() }));
        let routes = Router::new()
            .merge(probes::routes(build!(Probes {
                store,
                forge,
                capacity,
                metrics,
                status,
                stopping;
                is_watching: watcher.is_some()
            })))
            .merge(git::routes(git))
            .merge(lfs::routes(build!(LfsFront { agents, urls, speaks_tls; lfs: lfs })))
            .merge(mcp::routes(
                build!(McpFront { agents, decisions, hosts, pushes, urls; pull_requests: pull_requests }),
            ))
            .merge(api::routes(for_people.clone()))
            .merge(notify::routes(clicks.clone()))
            .merge(console::routes(for_people.clone()));
        Ok(Self {
            worker: build!(Worker { leases, metrics; queued: lifecycle.queued(), running: TaskTracker::new() }),
            commit_statuses: build!(CommitStatuses { store, forge, urls, metrics; is_on: settings.posts_statuses }),
            push_jobs: PushJobs { forge, lifecycle, lander, database_id },
            notifications: build!(Notifications { store, indexer, urls }),
            routes,
            #[cfg(test)]
            intake,
            for_people,
            store,
            metrics,
            webhook,
            clicks,
            reads,
            signer,
            watcher,
            requests,
            stopping,
        })
    }
}
