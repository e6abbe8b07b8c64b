//! The `perpro` command.

mod authority;
mod call;
mod check;
mod console;
mod context;
mod demo;
mod editors;
mod init;
mod inventory;
mod ledger;
mod output;
mod serve;
mod token;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use context::Context;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Scoped, delegated and audited tools for AI agents.
#[derive(Parser)]
#[command(name = "perpro", version)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show what Perpro does, on a small shop of its own.
    Demo(demo::Args),
    /// Draft a config and a policy from a database or an MCP server.
    Init(init::Args),
    /// Serve the tools over MCP.
    Serve(serve::Args),
    /// Prove that no tool leaks, and that every call is recorded. Exits 0 if so, 1 if not, and 2 if it cannot tell.
    Check(check::Args),
    /// List what is served without a guard, and what to guard first.
    Inventory,
    /// Make one call, as an agent would.
    Call(call::Args),
    /// Show how a call would be decided, and its rewritten SQL, without making it.
    Explain(call::Args),
    /// Print a bearer token for an agent.
    Token(token::Args),
    /// Print a link that signs one person in to the console, once.
    Console(console::Args),
    /// Lend an agent part of a principal's authority, or take it back.
    #[command(subcommand)]
    Delegation(authority::delegation::Command),
    /// Answer the calls that wait for approval.
    #[command(subcommand)]
    Approval(authority::approval::Command),
    /// Name, stop and resume agents.
    #[command(subcommand)]
    Agent(authority::agent::Command),
    /// Read, verify and look after the ledger.
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Print the JSON Schema of the config.
    Schema,
    /// Print completions for a shell.
    Completions { shell: clap_complete::Shell },
}

/// Exit code 1 is each command's own "no": denied, broken or failed. 2 means that it could not tell.
#[tokio::main]
async fn main() -> ExitCode {
    free_memory_sooner();
    let Cli { context, command } = Cli::parse();
    match run(command, &context).await {
        Ok(code) => code,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::from(141)
        }
        Err(error) => {
            eprintln!("error: {}", output::safe_lines(format_args!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

/// By default the allocator keeps freed memory for seconds, and is slow to find what another thread has freed. That
/// doubles the heap of a server with many connections.
fn free_memory_sooner() {
    use mimalloc::{option_set, sys};
    option_set(sys::mi_option_purge_delay, 2);
    option_set(sys::mi_option_arena_purge_mult, 1);
    option_set(sys::mi_option_generic_collect, 50);
    option_set(sys::mi_option_page_reclaim_on_free, -1);
}

async fn run(command: Command, context: &Context) -> anyhow::Result<ExitCode> {
    match command {
        Command::Demo(args) => demo::run(args, context).await,
        Command::Check(args) => check::run(args, context).await,
        Command::Init(args) => init::run(args, context).await,
        Command::Serve(args) => serve::run(args, context).await,
        Command::Inventory => inventory::run(context).await,
        Command::Call(args) => call::run(args, context).await,
        Command::Explain(args) => call::explain(args, context).await,
        Command::Token(args) => token::run(args, context).await,
        Command::Console(args) => console::run(args, context).await,
        Command::Schema => editors::schema(context),
        Command::Completions { shell } => editors::completions(shell, Cli::command()),
        Command::Delegation(command) => authority::delegation::run(command, context).await,
        Command::Approval(command) => authority::approval::run(command, context).await,
        Command::Agent(command) => authority::agent::run(command, context).await,
        Command::Ledger(command) => ledger::run(command, context).await,
    }
}
