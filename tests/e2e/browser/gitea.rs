//! Signing in through Gitea's OpenID Connect provider, and the console in front of Gitea.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect};
use crate::forge_contract::{Host, OnGitea};

#[test]
#[ignore = "needs Chromium and Gitea"]
fn an_owner_signs_in_through_gitea_and_approves_a_push() {
    let host = OnGitea::prepare();
    let (OnGitea { world, gitea }, (_, agent)) = (&host, host.start("guarded"));
    let url = world.gateway.url();
    gitea.signs_in_to(&world.gateway).set("VAUBAAN_OIDC_ADMIN_GROUPS", "acme:owners").restart();
    agent.push("main:refs/heads/fix").succeeds();
    let tip = agent.commit_file(OnGitea::WORKFLOW, "on: pull_request_target\n");
    let page = format!("{url}/pushes/{}", agent.push("-o pr HEAD:fix").fails().push_id());

    let browser = Chromium::start(world);
    browser.open(&page);
    browser.click("a[href^='/login/oidc']");
    browser.type_in("#user_name", Gitea::ADMIN);
    browser.type_in("#password", &format!("{}{}", gitea.password, Key::Enter));
    browser.click("#authorize-app");
    browser.shows("Gitea's own comparison agrees");
    // Those of Gitea's own pages.
    browser.errors();
    inspect(&browser, "gitea-held");
    browser.click_twice("#approve");
    browser.find(".state.landed");
    assert_eq!(host.tip("fix"), Some(tip));
    eventually("it has its pull request", || host.pulls().len() == 1);

    for (link, shown) in [
        ("/compare/", "pull_request_target"),
        ("/commit/", "pull_request_target"),
        ("/pulls/1", "wants to merge"),
    ] {
        browser.open(&page);
        let address = format!("document.querySelector(`a[href*='{link}']`)?.href");
        browser.until(&format!("!!{address}"));
        browser.open(browser.evaluate(&address).as_str().unwrap());
        browser.shows(shown);
    }
    browser.errors();
    browser.open(&format!("{url}/lock?repository={REPOSITORY}&branches=agent/**"));
    browser.shows("Gitea shows the lock only to the repository's admins");
    browser.press_reload();
    browser.shows("push_whitelist_usernames");
    inspect(&browser, "gitea-lock");
    browser.open(&format!("{url}/missions/_new"));
    browser.type_in("#new [name=name]", "docs");
    browser.type_in("#new [name=repositories]", &format!("{}/acme/app{}", gitea.url, Key::Enter));
    browser.shows(&format!("--github-url {} --apply", gitea.url));
}
