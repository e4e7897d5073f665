//! What the gateway does with any forge that has an API. Each case runs against the stand-in and a real Gitea.

mod cases;
mod host;
mod on_gitea;
mod stand_in;

pub(crate) use host::Host;
pub(crate) use on_gitea::OnGitea;

macro_rules! contract {
    ($($case:ident),* $(,)?) => {
        mod github {
            $(#[test]
            fn $case() {
                super::cases::$case(&<super::stand_in::StandIn as super::Host>::prepare());
            })*
        }
        mod gitea {
            $(#[test]
            #[ignore = "needs Gitea"]
            fn $case() {
                super::cases::$case(&<super::OnGitea as super::Host>::prepare());
            })*
        }
    };
}

contract![
    pushes_land_wait_and_are_denied,
    compare_agrees_on_awkward_history,
    a_branch_that_has_moved_is_not_overwritten,
    bundled_restore_points_outlast_garbage_collection,
    an_undo_fails_once_its_commits_are_gone,
    a_large_edit_arrives_as_deltas,
    a_pull_request_is_opened_once_and_a_draft_stays_one,
    reviews_and_issues_are_read_and_answered,
    a_failed_check_leads_to_its_log,
    a_lock_keeps_people_out_and_lets_the_gateway_in,
    the_watcher_reports_a_move_but_not_a_merged_branch,
    doctor_finds_what_the_gateway_relies_on,
];
