//! The answers of the operator's commands, as they are printed without `--json`.

use anyhow::Result;
use indicatif::HumanBytes;
use penstock_domain::{
    cluster::MoveState,
    plural::{count, number},
};
use penstock_operator::{Answer, Orphan};
use penstock_runtime::metrics::Backlog;
use penstock_store::{
    clusters::{ClusterStatus, Move},
    tenancy::{Organization, OrganizationLoad, Plan},
};

use crate::output;

pub(super) fn print(answer: &Answer) -> Result<()> {
    let line = match answer {
        Answer::Migrated { applied } if applied.is_empty() => "The database is up to date.".into(),
        Answer::Migrated { applied } => format!("Applied {}.", applied.join(", ")),
        Answer::OrganizationCreated(new) => {
            output::line(format_args!("Created {}. Its admin key, shown once:", new.id))?;
            new.admin_key.clone()
        }
        Answer::Organizations { organizations } => {
            return organizations.iter().map(describe_organization).try_for_each(output::line);
        }
        Answer::Ranking { organizations } => return print_loads(organizations),
        Answer::OrganizationPaused { paused: true, .. } => {
            "Its writes are accepted, and wait.".into()
        }
        Answer::OrganizationPaused { .. } => "Its writes go on.".into(),
        Answer::Moves { moves } if moves.is_empty() => "There are no moves.".into(),
        Answer::Moves { moves } => {
            return moves.iter().map(describe_move).try_for_each(output::line);
        }
        Answer::Cluster(cluster) => return print_clusters(std::slice::from_ref(cluster)),
        Answer::Clusters { clusters } => return print_clusters(clusters),
        Answer::ClusterRemoved { removed } => {
            format!(
                "Removed {removed}. Its servers can be shut down in a minute, when no search uses them."
            )
        }
        Answer::OrganizationDeleted { .. } => {
            "Its keys no longer work. A worker removes its data in the background.".into()
        }
        Answer::KeyCreated { admin_key, .. } => admin_key.clone(),
        Answer::PlanSet(plan) => describe_plan(plan),
        Answer::Plans { plans } => {
            return plans.iter().map(describe_plan).try_for_each(output::line);
        }
        Answer::PlanDeleted { deleted } => format!("Deleted {deleted}."),
        Answer::PlanAssigned { plan, .. } => {
            format!("Its plan is now {}.", plan.as_deref().unwrap_or("none"))
        }
        Answer::ToppedUp(entry) => format!("Its wallet holds {} writes.", entry.balance),
        Answer::Backlog { totals, organizations } if organizations.is_empty() => {
            describe_backlog(totals)
        }
        Answer::Backlog { totals, organizations } => {
            output::line(describe_backlog(totals))?;
            return print_loads(organizations);
        }
        Answer::ReindexStarted { indexes } => format!("The worker will rebuild {indexes} indexes."),
        Answer::Orphans { orphans } if orphans.is_empty() => "Typesense has no orphans.".into(),
        Answer::Orphans { orphans } => {
            let advice = "This database knows none of these. Unless one belongs to another \
                          deployment, drop it with --remove NAME.";
            orphans.iter().map(describe_orphan).try_for_each(output::line)?;
            advice.into()
        }
        Answer::OrphansRemoved { removed } => {
            format!("Removed {}.", count(removed.len(), "collection"))
        }
    };
    output::line(line)
}

fn describe_organization(organization: &Organization) -> String {
    let Organization { id, name, plan, wallet, cluster, paused, .. } = organization;
    let (plan, paused) = (plan.as_deref().unwrap_or("none"), if *paused { ", paused" } else { "" });
    format!("{id}  {name}  (plan: {plan}, wallet: {wallet}, cluster: {cluster}{paused})")
}

fn print_loads(organizations: &[OrganizationLoad]) -> Result<()> {
    let rows = organizations.iter().map(|it| {
        [
            it.id.to_string(),
            if it.paused { format!("{} (paused)", it.name) } else { it.name.clone() },
            it.cluster.to_string(),
            number(it.backlog),
            format!("{:.0} s", it.lag_seconds),
            number(it.failures),
            number(it.documents),
            number(it.writes),
        ]
    });
    output::headed_table(
        ["ORGANIZATION", "NAME", "CLUSTER", "BACKLOG", "LAG", "FAILURES", "DOCUMENTS", "WRITES"],
        rows,
    )
}

fn print_clusters(clusters: &[ClusterStatus]) -> Result<()> {
    let bytes = |bytes: Option<i64>| {
        bytes.map_or("?".to_owned(), |it| HumanBytes(it.unsigned_abs()).to_string())
    };
    let rows = clusters.iter().map(|it| {
        let health = match it {
            ClusterStatus { mismatched: true, .. } => "mismatched",
            ClusterStatus { healthy: true, .. } => "healthy",
            _ if it.errors.is_empty() => "unchecked",
            _ => "failing",
        };
        let intake = match &it.draining_to {
            Some(target) => format!("draining to {target}"),
            None => if it.open { "open" } else { "closed" }.to_owned(),
        };
        [
            it.name.to_string(),
            format!("{health}, {intake}{}", if it.paused { ", paused" } else { "" }),
            it.version.clone().unwrap_or("?".to_owned()),
            format!("{} of {}", bytes(it.used_bytes), bytes(it.capacity_bytes)),
            number(it.organizations),
            number(it.indexes),
            number(it.documents),
            it.address
                .as_ref()
                .map_or("TYPESENSE_URL".to_owned(), |address| address.urls.join(",")),
        ]
    });
    let header =
        ["CLUSTER", "STATE", "VERSION", "MEMORY", "ORGANIZATIONS", "INDEXES", "DOCUMENTS", "NODES"];
    output::headed_table(header, rows)?;
    for ClusterStatus { name, errors, .. } in clusters {
        errors.iter().try_for_each(|error| output::line(format_args!("{name}: {error}")))?;
    }
    Ok(())
}

fn describe_move(one: &Move) -> String {
    let Move { organization_id: id, organization_name: name, from, to, .. } = one;
    let state = match one.state {
        MoveState::Copying => {
            format!(
                "{} of {} copied",
                number(one.documents_copied),
                count(one.documents, "document")
            )
        }
        MoveState::Switching => "switching".to_owned(),
        MoveState::Complete => "moved".to_owned(),
        MoveState::Failed => "failed".to_owned(),
        MoveState::Cancelled => "cancelled".to_owned(),
    };
    let reason =
        one.error.as_ref().or(one.waiting_for.as_ref()).map(|reason| format!("; {reason}"));
    format!("{id}  {name}  from {from} to {to}: {state}{}", reason.unwrap_or_default())
}

fn describe_plan(plan: &Plan) -> String {
    let limits = [
        (plan.monthly_writes, "writes a month"),
        (plan.monthly_embeddings, "embeddings a month"),
        (plan.documents, "documents"),
        (plan.indexes, "indexes"),
        (plan.rate_limit_per_minute.map(i64::from), "requests a minute"),
        (plan.backlog, "writes waiting"),
        (plan.history_bytes, "bytes of history"),
        (plan.sleep_after, "s without a search until an index sleeps"),
    ];
    let limits: Vec<_> =
        limits.iter().filter_map(|(n, unit)| Some(format!("{} {unit}", (*n)?))).collect();
    let limits = if limits.is_empty() { "no limits".into() } else { limits.join(", ") };
    format!("{}: {limits}", plan.name)
}

fn describe_backlog(backlog: &Backlog) -> String {
    let Backlog { writes, oldest_seconds: lag, embedding_wait_seconds: wait, held_audits, .. } =
        *backlog;
    let oldest = lag.max(wait);
    let mut text =
        format!("{writes} writes are not yet searchable; the oldest is {oldest:.0} s old.");
    if wait > lag {
        text += &format!(" It waits for an embedding. Otherwise the lag is {lag:.0} s.");
    }
    if held_audits > 0 {
        text += &format!(" Held: {}.", count(held_audits, "audit"));
    }
    if backlog.mismatched_clusters > 0 {
        text += " A process reaches the wrong Typesense: see `penstock cluster list`.";
    }
    if let age @ 60.0.. = backlog.oldest_transaction_seconds {
        text += &format!(
            " A transaction has been open in PostgreSQL for {age:.0} s, which slows writes."
        );
    }
    text
}

fn describe_orphan(Orphan { name, cluster, documents, aliases }: &Orphan) -> String {
    let line =
        format!("{name}  on {cluster}  {}  {}", count(*documents, "document"), aliases.join(" "));
    line.trim_end().to_owned()
}
