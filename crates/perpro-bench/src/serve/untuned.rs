//! Larger and harder sites, each beside the plain one. What a call does not use should cost it nothing.

use anyhow::Result;

use super::{
    CONNECTIONS,
    ours::{CALL_TOOLS, Draft, tool},
    shop::{Case, REPS, Shop, Work, cases, email},
};
use crate::{
    bench::Bench,
    load::{Load, compare},
    report::Target::AtLeast,
};

const OWN_AND_TEAM: &str = r#"
    @id("own") permit (principal, action in [Action::"read", Action::"update"], resource is Invoice)
    when { resource.customer.rep == principal };
    @id("team") permit (principal, action == Action::"read", resource is Invoice)
    when { resource.customer.rep has manager && resource.customer.rep.manager == principal };
"#;

pub fn run(bench: &Bench) -> Result<()> {
    let shop = Shop::sqlite(bench)?;
    let plain = Draft::new(&shop);
    let base = plain.start(bench)?;
    let report = |name: &str, load: Load, work, target| {
        let [hard, easy] = compare(bench, CONNECTIONS, [&load, &base.load(work)])?;
        bench.report.ratio(name, "calls/s", hard.rate, easy.rate, AtLeast(target));
        anyhow::Ok(())
    };
    let with = |more: &str| Draft { config: plain.config.clone() + more, ..plain.clone() };

    let crowd = Draft { reps: bench.size(REPS), ..plain.clone() };
    report("1,000 principals with their own tokens", crowd.start(bench)?.load(Work::Row), Work::Row, 0.7)?;

    let rules: String = (0..1000).map(rule_for_another).collect();
    let ruled = Draft { policy: rules + &plain.policy, ..plain.clone() };
    report("1,000 policies", ruled.start(bench)?.load(Work::Row), Work::Row, 0.8)?;

    let name = |nth: usize| format!("row_{}", nth % 200);
    let tools = with(&(0..200).map(|nth| tool(&name(nth), Work::Row)).collect::<String>());
    let tools = tools.start(bench)?;
    report(
        "200 tools, called in turn",
        Load::new(tools.server.address, tools.spread(Work::Row, name)),
        Work::Row,
        0.7,
    )?;

    let staff = with("[identity]\nprincipal = 'Rep'\nsubject = 'email'\n");
    let staff = Draft { policy: [CALL_TOOLS, OWN_AND_TEAM].concat(), ..staff };
    report("a principal from a table, two links away", staff.start(bench)?.load(Work::Row), Work::Row, 0.6)?;

    let lent = Draft { exempt: &[], ..plain.clone() }.start(bench)?;
    for rep in (0..plain.reps).map(email) {
        let add = ["delegation", "add", "--principal", &rep, "--agent", "bench", "--when", "args.id >= 0", "--action"];
        lent.site.run(&[&add[..], &["read"]].concat())?;
        lent.site.run(&[&add[..], &["update", "--budget", "calls<=100000000/day"]].concat())?;
    }
    report("a delegated read", lent.load(Work::Row), Work::Row, 0.8)?;
    report("a delegated update with a budget", lent.load(Work::Update), Work::Update, 0.5)?;

    let named = Draft { exempt: &[], ..plain.clone() }.start(bench)?;
    for Case { rep, id } in cases(plain.reps) {
        let (rep, on) = (email(rep), format!("Invoice:{id}"));
        named.site.run(&[
            "delegation",
            "add",
            "--principal",
            &rep,
            "--agent",
            "bench",
            "--action",
            "read",
            "--on",
            &on,
        ])?;
    }
    report("a read delegated on 32 single records", named.load(Work::Row), Work::Row, 0.5)?;

    let store = bench.postgres("store")?;
    let remote = with(&format!("[store]\nurl = '{}'\n", store.url));
    report("the store on PostgreSQL", remote.start(bench)?.load(Work::Row), Work::Row, 0.5)
}

/// A rule of the kind that piles up: one grant to one person.
fn rule_for_another(nth: usize) -> String {
    format!(
        r#"@id("audit-{nth}") permit (principal, action == Action::"read", resource is Invoice)
        when {{ principal.id == "auditor{nth}@example.com" && resource.city == "City {nth}" }};"#
    )
}
