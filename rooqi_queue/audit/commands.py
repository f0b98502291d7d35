"""Recorded batches as files for plain `rooqi run` and `rooqi pdf`."""

from collections import defaultdict
from pathlib import Path

from rooqi_queue.audit.replay import Choice, landed_version, requests_done
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.model import encode_batch
from rooqi_queue.core.protocol import APPEND
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import load_batch
from rooqi_queue.results.audit import CommandFiles


def write_commands(journal: Journal, choice: Choice, folder: Path) -> CommandFiles:
    """Each chosen write once, in the batch that it last went in, and as it went."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} must be a new or empty folder. Nothing was written.")
    result = CommandFiles()
    leads: dict[int, set[int]] = defaultdict(set)
    for document, chosen in choice.items():
        is_cut = False  # what follows an append that is left out would be refused
        for request in requests_done(journal, document, chosen):
            sent = request[0].first
            if any(write.first.is_forgotten for write in request):
                result.forgotten += 1
            elif sent.batch_id is None:
                result.never_sent += 1
            elif is_cut or (sent.method == APPEND and landed_version(sent) is None):
                result.unsafe += 1
                is_cut = True
            else:
                leads[sent.batch_id].add(sent.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    width = max(len(str(len(leads))), 4)
    for count, number in enumerate(sorted(leads), 1):
        batch = load_batch(journal, number)
        assert batch is not None
        pairs = zip(batch.requests, batch.request_ids, strict=True)
        kept = {uuid: request for request, uuid in pairs if request.lead.id in leads[number]}
        path = folder / f"{count:0{width}}-{batch.command}.json"
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(encode_batch(list(kept.values()), list(kept)))
        result.files.append(str(path))
        result.requests += len(kept)
    return result
