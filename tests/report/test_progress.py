from concurrent.futures import ThreadPoolExecutor

import nbformat
from nbclient import NotebookClient

from grovr.display import progress as display
from grovr.display.progress import progress

CELL = """
import time
from grovr.display import progress
progress.QUIET_SECONDS = progress.REDRAW_SECONDS = 0.01
with progress.progress("<b>Study", 300) as advance:
    for step in range(100):
        with progress.progress("A forest") as inner:
            inner("tree")
        advance("step", by=3)
        time.sleep(0.005)
"""


def test_a_notebook_gets_one_output_that_is_redrawn_and_then_emptied():
    shown = []

    class Watching(NotebookClient):
        def process_message(self, msg, cell, cell_index):
            shown.append(msg["content"].get("data", {}).get("text/html"))
            return super().process_message(msg, cell, cell_index)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    (output,) = Watching(notebook).execute().cells[0].outputs
    assert output["data"]["text/html"] == ""
    bars = set(filter(None, shown))
    assert len(bars) > 1
    assert all('max="300"' in bar and "&lt;b&gt;Study" in bar for bar in bars)


def test_a_bar_counts_many_steps_at_once_from_any_thread(monkeypatch, capsys):
    monkeypatch.setattr(display, "QUIET_SECONDS", 0)
    with progress("Trees", 2000) as advance, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: advance(by=50), range(40)))
    assert capsys.readouterr().err.splitlines()[-1] == "Trees [2,000/2,000]"
