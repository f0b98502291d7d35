"""`demo`."""

import sys
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from click import command, option

from rooqi_queue.cli.options import PORT, flag
from rooqi_queue.cli.terminal import exit_unless, say


def _open_dashboard(address: str, link: str) -> None:
    print(f"Serving sample data on {address} until Ctrl-C. Sign in at:\n{link}", flush=True)
    if sys.stdout.isatty():  # in a thread, since some browsers return only when closed
        Thread(target=webbrowser.open, args=(link,), daemon=True).start()


@command()
@flag("--serve", help="Open the dashboard on sample data.")
@option("--port", type=PORT, default=0, help="For --serve. 0 picks a free one.")
def demo_command(serve: bool, port: int) -> None:
    """Watch notes survive a crash, on the simulator.

    It uses a scratch folder, and does not touch RooQi.
    """
    with TemporaryDirectory(prefix="rooqi-queue-demo-") as folder:
        if serve:
            from rooqi_queue.demo.showcase import showcase

            showcase(Path(folder), port, _open_dashboard)
        else:
            from rooqi_queue.demo.story import tell

            exit_unless(tell(Path(folder), say))
