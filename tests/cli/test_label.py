import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from sohmm import OnlineHMM
from sohmm.filters import drawing
from sohmm.filters.drawing.sketch import Sketch
from tests.cli.samples import levels, minutes, write
from tests.files.test_writer import batch_of
from tests.service.running import SOHMM


def test_rows_are_the_engines_live_results(sohmm):
    values = levels()
    values[7] = None
    outcome = sohmm("label", write("a.csv", time=minutes(300), load=values), "--seed", 3)
    expected = OnlineHMM(seed=3).update_many(values, minutes(300))
    rows = outcome.rows
    assert [int(row["state"] or 0) for row in rows] == expected.state.tolist()
    assert [float(row["probability"]) for row in rows] == expected.probability.tolist()
    assert [float(row["value"]) if row["value"] else None for row in rows] == values
    assert (rows[1]["t"], rows[1]["time"]) == ("1", "2023-11-14T22:14:20Z")
    assert "a: 2 states in 300 rows of 'load', timed by 'time'" in outcome.err


def test_elapsed_time_stays_a_number(sohmm):
    assert sohmm("label", write("a.csv", time=[0.5, 1], value=[1, 2])).rows[0]["time"] == "0.5"


def test_a_vector_has_a_column_for_each_name(sohmm):
    write("a.csv", x=levels(), y=levels(seed=1), flag=[0] * 300)
    last = sohmm("label", "a.csv", "--exclude", "flag", "--detail").rows[-1]
    assert list(last)[:7] == ["t", "time", "x", "y", "state", "probability", "state_count"]
    assert float(last["mean_y"]) == pytest.approx(10, abs=1)
    assert json.loads(last["state_probabilities"])["1"] == pytest.approx(float(last["probability"]))


def test_the_file_may_follow_the_columns(sohmm):
    rows = sohmm("label", "--column", "y", write("a.csv", x=[1, 2], y=[3, 4])).rows
    assert [row["value"] for row in rows] == ["3.0", "4.0"]


def test_several_streams_share_one_table(sohmm):
    write("a.csv", x=levels(30), y=levels(30, seed=1))
    write("b.csv", z=levels(30, seed=2))
    rows = sohmm("label", "a.csv", "b.csv", "--each-column", "--plot", "p.svg").rows
    assert [row["stream"] for row in rows] == np.repeat(["a.x", "a.y", "b.z"], 30).tolist()
    assert [float(row["value"]) for row in rows[30:60]] == levels(30, seed=1)
    assert {path.name for path in Path().glob("*.svg")} == {"p-a.x.svg", "p-a.y.svg", "p-b.z.svg"}


def test_a_bad_last_row_stops_it_before_any_output(sohmm):
    outcome = sohmm("label", write("a.csv", value=[*levels(99_000), "oops"]))
    assert (outcome.status, outcome.out) == (1, "")
    assert "a.csv: row 99002, column 'value': 'oops' is not a number" in outcome.err


def test_a_pipe_is_answered_line_by_line():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*SOHMM, "label", "-", "--quiet"], **pipes) as process:
        process.stdin.write("time;value\n5;1,5\n")
        assert process.stdout.readline().startswith("t,time,value")
        assert process.stdout.readline().startswith("0,5.0,1.5,1,")
        process.stdin.write("\n6;2,25\n")
        assert process.stdout.readline().startswith("1,6.0,2.25,")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"time": minutes(300), "cost in $ or $_^": levels()}, []),
        ({"x": levels(9000), "y": levels(9000, seed=1)}, ["--all-columns"]),
        ({"visits": np.rint(np.square(levels()) / 10).astype(int)}, ["--family", "counts"]),
        ({"status": ["a", "b"] * 100 + ["c", "d"] * 100}, []),
    ],
    ids=["scalar", "vector", "counts", "categories"],
)
def test_the_plot_shades_each_state_in_the_dashboards_colour(sohmm, columns, options):
    outcome = sohmm("label", write("a.csv", **columns), "--plot", "a.png", *options)
    assert outcome.status == 0
    palette = json.loads((Path(drawing.__file__).parent / "palette.json").read_text())
    darkness = 1 - imread("a.png")[..., :3].reshape(-1, 3)
    hues = darkness / np.maximum(darkness.max(axis=1, keepdims=True), 1e-9)
    for colour in palette["states"][:2]:
        own = 1 - np.array(to_rgb(colour))
        assert (np.abs(hues - own / own.max()).max(axis=1) < 0.03).mean() > 0.05


@pytest.mark.parametrize("values", [[1.5], [None, None]])
def test_next_to_nothing_can_be_plotted(sohmm, values):
    assert sohmm("label", write("a.csv", value=values), "--plot", "a.png").status == 0
    assert imread("a.png").size


def test_a_sketch_stays_small_and_keeps_a_spike():
    sketch = Sketch()
    for start in range(0, 300_000, 30_000):
        batch = batch_of(np.where(np.arange(start, start + 30_000) == 77_777, 9.0, 0.0))
        batch.t = batch.t + start
        sketch.add(batch)
    high = sketch.buckets["high"][:, 0]
    assert len(high) <= 4096 and high.sum() == 9
    assert 0 <= 77_777 - sketch.buckets["t"][high.argmax()] < sketch.width


def test_a_long_table_gives_each_key_its_own_labels(sohmm):
    both = [x for pair in zip(levels(), levels(seed=1), strict=True) for x in pair]
    write("a.csv", time=np.repeat(minutes(300), 2), sensor=["hall", "shed 2"] * 300, value=both)
    assert "--by sensor" in sohmm("label", "a.csv").err
    rows = sohmm("label", "--by", "sensor", "a.csv").rows
    alone = sohmm("label", write("b.csv", time=minutes(300), value=levels(seed=1))).rows
    assert [row.pop("stream") for row in rows] == ["a.hall"] * 300 + ["a.shed_2"] * 300
    assert rows[300:] == alone


@pytest.mark.parametrize("values", [levels(), ["up"] * 100 + ["down"] * 100 + ["up"] * 100])
def test_hindsight_labels_every_row_from_the_start_of_its_stay(sohmm, values):
    rows = sohmm("label", write("a.csv", value=values), "--hindsight", "--plot", "a.png").rows
    changes = np.flatnonzero(np.diff([int(row["state"]) for row in rows])) + 1
    assert changes.tolist() == [100, 200]


def test_each_column_of_categories_is_a_stream(sohmm):
    write("a.csv", door=["open", "shut", "open"], lamp=["on", "on", "off"])
    rows = sohmm("label", "a.csv", "--each-column").rows
    assert [row["value"] for row in rows] == ["open", "shut", "open", "on", "on", "off"]


def test_a_packed_file_can_come_through_a_pipe():
    packed = gzip.compress(b"value\n1.5\n")
    done = subprocess.run([*SOHMM, "label", "-"], input=packed, capture_output=True, check=True)
    assert done.stdout.splitlines()[1].startswith(b"0,,1.5,")


@pytest.mark.parametrize("mode", [[], ["--hindsight"]])
def test_rows_have_the_names_that_a_model_gives(sohmm, mode):
    model = OnlineHMM()
    model.update_many(levels())
    model.name_state(2, "=busy")
    Path("model.json").write_text(json.dumps(model.model()))
    rows = sohmm(
        "label", write("a.csv", value=levels()), "--initial-model", "model.json", *mode
    ).rows
    assert [rows[t]["state_name"] for t in (50, 150)] == ["", "'=busy"]
