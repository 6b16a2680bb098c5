//! The answers of the operator's commands, as they are printed without `--json`.

use penstock_domain::plural::count;
use penstock_operator::{Answer, Orphan};
use penstock_runtime::metrics::Backlog;
use penstock_store::tenancy::{Organization, Plan};

pub(super) fn lines(answer: &Answer) -> Vec<String> {
    let line = match answer {
        Answer::Migrated { applied } if applied.is_empty() => "The database is up to date.".into(),
        Answer::Migrated { applied } => format!("Applied {}.", applied.join(", ")),
        Answer::OrganizationCreated(new) => {
            let heading = format!("Created {}. Its admin key, shown once:", new.id);
            return vec![heading, new.admin_key.clone()];
        }
        Answer::Organizations { organizations } => {
            return organizations.iter().map(describe_organization).collect();
        }
        Answer::OrganizationDeleted { .. } => {
            "Its keys no longer work. A worker removes its data in the background.".into()
        }
        Answer::KeyCreated { admin_key, .. } => admin_key.clone(),
        Answer::PlanSet(plan) => describe_plan(plan),
        Answer::Plans { plans } => return plans.iter().map(describe_plan).collect(),
        Answer::PlanDeleted { deleted } => format!("Deleted {deleted}."),
        Answer::PlanAssigned { plan, .. } => {
            format!("Its plan is now {}.", plan.as_deref().unwrap_or("none"))
        }
        Answer::ToppedUp(entry) => format!("Its wallet holds {} writes.", entry.balance),
        Answer::Backlog(backlog) => describe_backlog(backlog),
        Answer::ReindexStarted { indexes } => format!("The worker will rebuild {indexes} indexes."),
        Answer::Orphans { orphans } if orphans.is_empty() => "Typesense has no orphans.".into(),
        Answer::Orphans { orphans } => {
            let advice = "This database knows none of these. Unless one belongs to another \
                          deployment, drop it with --remove NAME.";
            return orphans.iter().map(describe_orphan).chain([advice.into()]).collect();
        }
        Answer::OrphansRemoved { removed } => {
            format!("Removed {}.", count(removed.len(), "collection"))
        }
    };
    vec![line]
}

fn describe_organization(Organization { id, name, plan, wallet, .. }: &Organization) -> String {
    format!("{id}  {name}  (plan: {}, wallet: {wallet})", plan.as_deref().unwrap_or("none"))
}

fn describe_plan(plan: &Plan) -> String {
    let limits = [
        (plan.monthly_writes, "writes a month"),
        (plan.monthly_embeddings, "embeddings a month"),
        (plan.documents, "documents"),
        (plan.indexes, "indexes"),
        (plan.rate_limit_per_minute.map(i64::from), "requests a minute"),
        (plan.backlog, "writes waiting"),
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
    if let age @ 60.0.. = backlog.oldest_transaction_seconds {
        text += &format!(
            " A transaction has been open in PostgreSQL for {age:.0} s, which slows writes."
        );
    }
    text
}

fn describe_orphan(Orphan { name, documents, aliases }: &Orphan) -> String {
    let line = format!("{name}  {}  {}", count(*documents, "document"), aliases.join(" "));
    line.trim_end().to_owned()
}
