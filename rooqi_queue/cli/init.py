"""`init`."""

import shlex
from contextlib import suppress

from click import command, option

from rooqi_queue.cli import run
from rooqi_queue.cli.session import session
from rooqi_queue.cli.source import add_source, answer_options, next_step
from rooqi_queue.cli.terminal import agrees, answer_to, exit_unless, say, warn
from rooqi_queue.core.errors import InputError, QueueError
from rooqi_queue.setup import bridges, launchd


@command()
@option("--rooqi", metavar="PATH", help="RooQi's command, if it is not on PATH.")
@option(
    "--simulator/--no-simulator",
    default=None,
    help="Use the simulator. With --yes: if RooQi is not found.",
)
@option("--probe/--no-probe", default=None, help="Test RooQi on one scratch note. With --yes: no.")
@option("--source", multiple=True, metavar="PATH_OR_URL", help="As `source add`. Repeatable.")
@option("--agent/--no-agent", default=None, help="Install the launchd agent. With --yes: no.")
@answer_options
def init_command(
    rooqi: str | None,
    simulator: bool | None,
    probe: bool | None,
    source: tuple[str, ...],
    agent: bool | None,
    from_now: bool | None,
    yes: bool,
) -> None:
    """Set up rooqi-queue, step by step.

    It finds RooQi's command, writes the config, and offers the probe, a first source and the
    background agent. Without RooQi it offers the simulator, with a journal of its own.
    """
    _choose_bridge(rooqi, simulator, yes)
    file = session().config_file
    session().config = config = file.load()
    if probe is None and not (yes or bridges.is_on_simulator(config)):
        probe = agrees("Test RooQi first? It writes one scratch note, and takes a few approvals.")
    if probe:
        code = run(["--config", str(file.path), "doctor", "--probe", "--yes"])
        exit_unless(code == 0, "Mend what failed, then run `rooqi-queue init` again.")
    added = [add_source(target, {}, from_now=from_now, yes=yes) for target in source]
    if not (source or yes or config.source):
        _offer_source(from_now)
    advice = next_step()  # it opens the journal, so that a fault shows here and not in a log
    if agent is None and not yes and launchd.is_available():
        agent = agrees("Sync in the background, now and at each login?", default=True)
    if agent:
        launchd.install(launchd.worker_plist(file.load()))
    say(f"The agent is installed, and logs to {launchd.log_path()}." if agent else advice)
    say("Add a folder, an export or a feed with `rooqi-queue source add PATH_OR_URL`.")
    exit_unless(all(added))


def _choose_bridge(named: str | None, simulator: bool | None, yes: bool) -> None:
    file = session().config_file
    if named and simulator:
        raise InputError("Give either --rooqi or --simulator. Nothing was changed.")
    config, found = file.load(), None if simulator else bridges.find_rooqi(named)
    if bridges.is_on_simulator(config):
        question = (
            f"Found RooQi at {found}. Leave the simulator? RooQi will get every source's notes."
        )
        if found and (named or simulator is False or (not yes and agrees(question))):
            file.set(bridges.rooqi_settings(found, config))
            say(f"{file.path} now uses RooQi, at {found}. Restart any worker that is running.")
        else:
            say(f"{file.path} uses the simulator. `init --no-simulator` changes to RooQi.")
    elif config.bridge.command or config.bridge.url or (config.journal.path and not found):
        if named or simulator:
            raise InputError(
                f"{file.path} has a bridge or a journal already, so nothing was changed. Edit it, "
                "or start another with `rooqi-queue --config FILE init`."
            )
        say(f"Keeping the settings in {file.path}.")
    elif found:
        file.set(bridges.rooqi_settings(found, config))
        say(f"Found RooQi at {found}, and wrote {file.path}.")
    else:
        if simulator is None:
            say("RooQi's command, `rooqi`, was not found.")
            question = "Try the simulator instead, with a journal of its own?"
            simulator = yes or agrees(question, default=True)
        if not simulator:
            raise QueueError(
                "Nothing was set up. Install RooQi's command line tool and run `rooqi-queue init` "
                "again, or give its place with --rooqi PATH."
            )
        file.set(bridges.simulator_settings())
        say(f"Wrote {file.path}. Notes go to the simulator, and `rooqi-sim notes` lists them.")
        say("It has a journal of its own. `rooqi-queue init --no-simulator` changes to RooQi.")


def _offer_source(from_now: bool | None) -> None:
    while typed := answer_to("A folder, export or feed to sync (Enter for none):"):
        try:
            if add_source(_unquoted(typed), {}, from_now=from_now, yes=False):
                return
        except InputError as error:
            warn(str(error))


def _unquoted(typed: str) -> str:
    """A folder that is dragged into a terminal arrives quoted for the shell."""
    with suppress(ValueError):
        [word] = shlex.split(typed)
        return word
    return typed
