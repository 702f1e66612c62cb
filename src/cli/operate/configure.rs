//! Reads the command line together with the configuration file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, value_parser};

use crate::cli::Command;
use crate::config::Configuration;
use crate::schedule::Plugins;

const CONFIG: &str = "config";
/// The file's settings are the flags of this command.
const SERVE: &str = "serve";
/// The commands in which `-n` narrows a list.
const LISTS: [&str; 5] = ["assignments", "history", "decisions", "diff", "remarks"];
/// The name under which kubectl finds the program.
const PLUGIN: &str = "kubectl-placement_hub";

pub struct Configured {
    /// With the file's profiles.
    pub plugins: Plugins,
    /// As in `--config`.
    pub file: Option<Configuration>,
    /// What the command runs with, less its secrets.
    pub effective: Configuration,
}

pub(super) fn definition() -> clap::Command {
    let config = Arg::new(CONFIG).long(CONFIG).env("PLACEMENT_HUB_CONFIG").value_name("FILE").global(true);
    let help = "A configuration file, with profiles and the flags of serve";
    let config = config.value_parser(value_parser!(PathBuf)).help(help).help_heading("Configuration");
    let with_all = |command: clap::Command, name| command.mut_subcommand(name, |list| list.arg(all_namespaces()));
    LISTS.into_iter().fold(Command::command().arg(config), with_all)
}

/// It is the default anyway, but kubectl's users type it.
fn all_namespaces() -> Arg {
    let flag = Arg::new("all-namespaces").short('A').long("all-namespaces").action(ArgAction::SetTrue);
    flag.conflicts_with("namespace").help("Placements in every namespace, as without -n").help_heading(None)
}

/// A flag wins over its environment variable, and that over the file. Ends the process on `--help` or a usage error.
pub(in crate::cli) fn parse(plugins: Plugins) -> anyhow::Result<(Command, Configured)> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let mut definition = definition();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with(PLUGIN)) {
        definition = definition.bin_name("kubectl placement-hub");
    }
    // Flags that need each other may be split between the two, so the first reading is lenient.
    let given = definition.clone().ignore_errors(true).try_get_matches_from(&arguments).unwrap_or_default();
    let (mut plugins, mut file) = (plugins, None);
    if let Some(path) = given.try_get_one::<PathBuf>(CONFIG).ok().flatten() {
        let configuration = Configuration::read(path)?;
        let in_file = || path.display().to_string();
        let serve = given.subcommand_matches(SERVE);
        let flags = flags(&configuration, serve).with_context(in_file)?;
        arguments.extend(flags.into_iter().filter(|_| serve.is_some()).map(OsString::from));
        plugins = configuration.apply_to(plugins).with_context(in_file)?;
        file = Some(configuration);
    }
    let matches = definition.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    let (name, own) = matches.subcommand().context("no command was given")?;
    let subcommand = definition.find_subcommand(name).expect("it was matched");
    let effective = file.clone().unwrap_or_default().effective(subcommand, own, &plugins);
    Ok((Command::from_arg_matches(&matches)?, Configured { plugins, file, effective }))
}

/// Fails on what would stop `serve` from starting with nothing but this configuration.
pub(super) fn check(configuration: &Configuration, plugins: &Plugins) -> anyhow::Result<()> {
    configuration.apply_to(plugins.clone())?;
    let alone = serve().mut_args(|arg| arg.env(None)).no_binary_name(true);
    match alone.try_get_matches_from(flags(configuration, None)?) {
        Ok(_) => Ok(()),
        Err(error) => {
            let text = error.to_string();
            Err(anyhow!("{}", text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()))
        }
    }
}

fn flags(configuration: &Configuration, given: Option<&ArgMatches>) -> anyhow::Result<Vec<String>> {
    let mut serve = serve();
    serve.build();
    configuration.flags(&serve, given)
}

fn serve() -> clap::Command {
    Command::command().find_subcommand(SERVE).expect("there is such a command").clone()
}

#[test]
fn no_two_flags_of_a_command_collide() {
    definition().debug_assert();
}
