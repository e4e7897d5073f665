//! `vaubaan user` and `vaubaan login`.

use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::{Client, Output, mission::checked_duration, one_of, output::table, say};
use crate::{
    clock,
    domain::{
        PersonName,
        person::{Identity, Role},
    },
    operations::people::{
        AddedUser, IssuedToken, Link, NewLink, NewToken, NewUser, TokenView, UserChange, UserView,
    },
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add a person, and print their API token
    #[command(after_help = "Example:\n  vaubaan user add reviewer-1 --group dba --repo 'acme/*'")]
    Add {
        name: PersonName,
        #[command(flatten)]
        options: UserOptions,
        /// The provider that they sign in through: an OpenID Connect issuer, or GitHub's address
        #[arg(long, value_name = "URL", requires = "subject")]
        issuer: Option<String>,
        /// Their id at that provider
        #[arg(long, value_name = "ID", requires = "issuer")]
        subject: Option<String>,
    },
    /// List people
    List,
    /// Show a person
    Show {
        /// Default: you
        name: Option<PersonName>,
    },
    /// Change a person. A list that is given replaces the present one
    Update {
        name: PersonName,
        #[command(flatten)]
        options: UserOptions,
        /// Leave their role to their provider's groups
        #[arg(long, conflicts_with = "role")]
        role_from_provider: bool,
        /// Take away the groups that an admin gave
        #[arg(long, conflicts_with = "groups")]
        no_groups: bool,
        /// Lift the limit on repositories
        #[arg(long, conflicts_with = "repositories")]
        all_repos: bool,
    },
    /// Shut a person out, and end their sign-ins, links, tokens, pending votes and waivers for good
    Disable { name: PersonName },
    /// Let a disabled person in again
    Enable { name: PersonName },
    /// Give a person an identity at a sign-in provider, in place of any that they have
    #[command(
        after_help = "Example:\n  vaubaan user move reviewer-1 --issuer https://github.com --subject 1234567"
    )]
    Move {
        name: PersonName,
        /// An OpenID Connect issuer, or GitHub's address
        #[arg(long, value_name = "URL")]
        issuer: String,
        /// The ID token's `sub`, or the GitHub account's number
        #[arg(long, value_name = "ID")]
        subject: String,
    },
    /// Issue and withdraw a person's API tokens
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(clap::Args)]
pub(super) struct UserOptions {
    /// A new person is a reviewer by default. An auditor reads everything and changes nothing. A launcher
    /// creates missions from templates
    #[arg(long, ignore_case = true, value_parser = one_of::<Role>())]
    role: Option<Role>,
    /// A group that a rule's `reviewers` may name. Repeat for more
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Limit a reviewer to these repositories. Takes globs; repeat for more
    #[arg(long = "repo", value_name = "OWNER/REPO", value_delimiter = ',')]
    repositories: Vec<String>,
    /// Their Slack member id, like U0123ABCD, so that their clicks count. '' unlinks
    #[arg(long, value_name = "ID")]
    slack_id: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum TokenCommand {
    /// Issue another API token
    Issue {
        name: PersonName,
        /// How long the token lasts. Default: until it is revoked
        #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
        expires: Option<String>,
    },
    /// List a person's tokens, newest first
    List { name: PersonName },
    /// Stop a token from working, and sign its owner out of the console
    Revoke { name: PersonName, id: String },
}

#[derive(clap::Args)]
pub(super) struct LoginArgs {
    /// Make the link for this person instead. For admins
    #[arg(long, value_name = "NAME")]
    user: Option<PersonName>,
}

/// What names no group is passed on, for the gateway to refuse.
fn split_groups(typed: &[String]) -> Vec<String> {
    let items = |list: &String| match crate::domain::groups::split(list) {
        none if none.is_empty() => vec![list.clone()],
        items => items,
    };
    typed.iter().flat_map(items).collect()
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<()> {
    match command {
        Command::Add {
            name,
            options: UserOptions { role, groups, repositories, slack_id },
            issuer,
            subject,
        } => {
            let identity =
                issuer.zip(subject).map(|(issuer, subject)| Identity { issuer, subject });
            let groups = split_groups(&groups);
            let new = NewUser { name, role, groups, repositories, slack_id, identity };
            out.print(&client.post("/users", &new).await?, print_added)
        }
        Command::List => {
            out.print(&client.get::<Vec<_>>("/users").await?, |users| print_list(users))
        }
        Command::Show { name } => {
            let path = name.map_or_else(|| "/user".to_owned(), |name| format!("/users/{name}"));
            out.print(&client.get(&path).await?, print_one)
        }
        Command::Update { name, options, role_from_provider, no_groups, all_repos } => {
            let given = |list: Vec<String>, emptied| (emptied || !list.is_empty()).then_some(list);
            let change = UserChange {
                role: options.role,
                role_from_provider,
                groups: given(split_groups(&options.groups), no_groups),
                repositories: given(options.repositories, all_repos),
                slack_id: options.slack_id,
                seen: None,
            };
            let request = client.request(Method::PATCH, &format!("/users/{name}")).json(&change);
            out.print(&client.send(request).await?, print_one)
        }
        Command::Disable { name } => {
            let user: UserView = client.post(&format!("/users/{name}/disable"), &json!({})).await?;
            out.print(&user, |_| {
                say!("Disabled {name}. Their sign-ins, links and tokens have ended. Their pending votes and waivers are void.");
                if user.given_role == Some(Role::Launcher) {
                    say!("Its missions and their keys go on. To find them: vaubaan mission list --created-by {name} --state active");
                }
            })
        }
        Command::Enable { name } => {
            let user: UserView = client.post(&format!("/users/{name}/enable"), &json!({})).await?;
            out.print(&user, |_| {
                say!("Enabled {name}. For a new token: vaubaan user token issue {name}")
            })
        }
        Command::Move { name, issuer, subject } => out.print(
            &client.post(&format!("/users/{name}/move"), &Identity { issuer, subject }).await?,
            print_one,
        ),
        Command::Token(command) => run_token(command, client, out).await,
    }
}

async fn run_token(command: TokenCommand, client: &Client, out: Output) -> Result<()> {
    match command {
        TokenCommand::Issue { name, expires } => {
            let issued: IssuedToken =
                client.post(&format!("/users/{name}/tokens"), &NewToken { expires }).await?;
            out.print(&issued, |issued| {
                say!("Issued token {} to {name}. It is shown this once:", issued.view.id);
                say!("  {}", issued.token);
                match issued.view.expires_at {
                    Some(at) => say!("It expires at {at}."),
                    None => say!("It lasts until it is revoked."),
                }
            })
        }
        TokenCommand::List { name } => {
            let tokens: Vec<TokenView> = client.get(&format!("/users/{name}/tokens")).await?;
            let row = |token: &TokenView| {
                let expires =
                    token.expires_at.map_or_else(|| "never".to_owned(), |at| at.to_string());
                [token.id.clone(), token.created_at.to_string(), expires]
            };
            out.print(&tokens, |tokens| {
                table(["TOKEN", "CREATED", "EXPIRES"], tokens.iter().map(row), "No tokens.")
            })
        }
        TokenCommand::Revoke { name, id } => {
            let id = String::from_iter(url::form_urlencoded::byte_serialize(id.trim().as_bytes()));
            // Asked first, since the revoked token may be the one that this command uses.
            let before: Vec<TokenView> = client.get(&format!("/users/{name}/tokens")).await?;
            let token: TokenView =
                client.post(&format!("/users/{name}/tokens/{id}/revoke"), &json!({})).await?;
            out.print(&token, |token| {
                say!("Revoked token {} of {name}. They are signed out of the console.", token.id);
                if before.len() == 1 {
                    say!("It was their only token. For another, an admin runs: vaubaan user token issue {name}");
                }
            })
        }
    }
}

pub(super) async fn login(args: LoginArgs, client: &Client, out: Output) -> Result<()> {
    let link: Link = client.post("/login-links", &NewLink { user: args.user }).await?;
    out.print(&link, |link| {
        say!(
            "Open this link to sign in as {}. It works once, until {}:",
            link.user,
            link.expires_at
        );
        say!("  {}", link.url);
    })
}

fn print_added(AddedUser { view, token, .. }: &AddedUser) {
    say!("Added {} ({}). Their API token is shown this once:", view.name, role_label(view));
    say!("  {token}");
    let next = match view.role {
        Some(Role::Launcher) => "template list",
        _ => "login",
    };
    say!("Next, with VAUBAAN_URL and that token as VAUBAAN_TOKEN, they run: vaubaan {next}");
}

fn role_label(user: &UserView) -> String {
    let without = if user.disabled_at.is_some() { "disabled" } else { "no role" };
    user.role.map_or_else(|| without.to_owned(), |role| role.to_string())
}

fn row(user: &UserView) -> [String; 6] {
    let or =
        |text: String, if_empty: &str| if text.is_empty() { if_empty.to_owned() } else { text };
    let vouched = user.vouched.iter().filter(|vouched| clock::now() < vouched.until);
    let groups = user.groups.iter().chain(vouched.flat_map(|vouched| &vouched.groups));
    let identity = user.identity.as_ref().map(|id| format!("{} at {}", id.subject, id.issuer));
    [
        user.name.to_string(),
        role_label(user),
        or(Vec::from_iter(groups.cloned()).join(", "), "-"),
        or(
            user.repositories.join(", "),
            if user.given_role == Some(Role::Launcher) { "-" } else { "all" },
        ),
        or(user.slack_id.clone().unwrap_or_default(), "-"),
        or(identity.unwrap_or_default(), "-"),
    ]
}

fn print_list(users: &[UserView]) {
    table(
        ["NAME", "ROLE", "GROUPS", "REPOSITORIES", "SLACK", "IDENTITY"],
        users.iter().map(row),
        "Nobody.",
    );
    users.iter().filter_map(UserView::overridden).for_each(|note| say!("{note}"));
}

fn print_one(user: &UserView) {
    print_list(std::slice::from_ref(user));
}
