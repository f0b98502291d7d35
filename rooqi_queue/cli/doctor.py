"""`doctor`."""

from pathlib import Path

import msgspec
from click import command, option

from rooqi_queue.cli.options import PATH, flag, json_option, yes_flag
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    confirm,
    exit_unless,
    prompt_person,
    report,
    stop_on_signal,
    warn,
)
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.protocol import encode_json
from rooqi_queue.doctor.findings import Exchange, Finding, Level, bug_report


@command()
@flag("--probe", help="Test RooQi on one scratch note, after asking.")
@flag("--schema", help="Fetch the annotation schema, as --probe also does.")
@yes_flag(help="Probe without asking.")
@option(
    "--report", "file", type=PATH, metavar="FILE", help="Save a report free of text and titles."
)
@json_option
def doctor_command(probe: bool, schema: bool, yes: bool, file: Path | None) -> None:
    """Check the set-up, and test RooQi.

    It checks the config, the journal, the bridge and what was learned of it, and says how to mend
    each problem. It exits with 1 if a check fails. Through a relay, run it on the Mac as well.
    """
    from rooqi_queue.doctor import checks
    from rooqi_queue.doctor.profile import check_profile

    if file and (file.exists() or not file.parent.is_dir()):
        raise InputError(f"{file} must be a new file in a folder that exists. Nothing was done.")
    exchanges: list[Exchange] = []
    try:
        findings = list(checks.examine(session().config))
    except InputError as error:
        findings = checks.unreadable_config(error)
    # A failed profile check is a reason to probe, and is made again afterwards.
    basics = [finding for finding in findings if finding.area != "profile"]
    if (probe or schema) and not _all_pass(basics):
        area = "probe" if probe else "schema"
        findings.append(Finding(area, "all", Level.UNTESTED, "Mend what failed first."))
    elif probe or schema:
        from rooqi_queue.doctor.trial import try_out

        if probe:
            _ask(has_agreed=yes)
        with stop_on_signal() as stop:
            tried, exchanges = try_out(session().queue, stop, prompt_person, is_probing=probe)
        findings = [*basics, *check_profile(session().queue), *tried]
    report({"ok": _all_pass(findings), "checks": findings}, _findings_in_words(findings))
    if file:
        file.write_bytes(msgspec.json.format(encode_json(bug_report(findings, exchanges))) + b"\n")
        warn(f"Saved {file}. It holds no note text, title or path.")
    exit_unless(_all_pass(findings))


def _all_pass(findings: list[Finding]) -> bool:
    return all(finding.level is not Level.FAILED for finding in findings)


def _ask(*, has_agreed: bool) -> None:
    from rooqi_queue.doctor.probe import MOST_APPROVALS, USUAL_APPROVALS

    warn("The probe writes one scratch note, which only you can delete, in RooQi.")
    warn(f"It takes {USUAL_APPROVALS} approvals as a rule, and at most {MOST_APPROVALS}.")
    if session().config.bridge.mcp.enabled:
        warn(
            "It also tests `rooqi mcp`. If that passes, one approval will from then on cover a "
            "whole drain,\nhowever many notes it writes. Each drain first says how many. "
            "To keep to 16 writes an approval,\nset enabled = false under [bridge.mcp]."
        )
    if not has_agreed:
        confirm("Go on?", otherwise="Nothing was written.")


def _findings_in_words(findings: list[Finding]) -> Lines:
    for finding in findings:
        level = finding.level.upper() if finding.level is Level.FAILED else finding.level
        yield f"{level:9} {finding.area:8} {finding.message}"
        if finding.remedy:
            yield f"{'':18} → {finding.remedy}"
