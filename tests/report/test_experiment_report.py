import base64
import json
import re
from xml.etree import ElementTree

import pytest
from experiment_files import BANDIT, POOL, write

import regretless
from regretless.report.experiment.plots import return_plot

LABEL = "_<b>$5 & $x^$ é</b>"


@pytest.fixture
def report(cli, tmp_path):
    write(tmp_path, BANDIT + POOL.replace('"pool"', json.dumps(LABEL)))
    result = cli("run", "trial.toml", "--out", "out", "--workers", 1)
    assert result.returncode == 0
    assert LABEL in result.stdout
    return tmp_path / "out/report.html"


def test_a_label_stays_text_in_the_page_and_in_every_plot(report):
    html = report.read_text(encoding="utf-8")
    assert "<b>" not in html
    assert "&lt;b&gt;$5 &amp; $x^$ é" in html
    images = re.findall(r'src="(.*?)"', html)
    assert len(images) == 3  # regret, spread and trust
    for image in images:
        svg = base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))
        assert LABEL in "".join(ElementTree.fromstring(svg).itertext())


def test_the_report_is_rebuilt_from_the_folder_alone_and_exports_its_plots(cli, report, tmp_path):
    tables = re.findall(r"<table>.*?</table>", report.read_text(encoding="utf-8"), re.DOTALL)
    report.unlink()
    (tmp_path / "trial.toml").unlink()
    result = cli("report", "out", "--plots", "svg", "--plots", "pdf", "--plots", "png")
    assert result.returncode == 0
    assert tables[0] in report.read_text(encoding="utf-8")
    for suffix, magic in {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}.items():
        starts = [path.read_bytes()[: len(magic)] for path in tmp_path.glob(f"out/plots/*{suffix}")]
        assert starts == [magic] * 3


def test_a_folder_without_results_is_refused(cli):
    result = cli("report", ".")
    assert (result.returncode, "no results" in result.stderr) == (2, True)


def test_the_means_and_the_optimum_set_the_axis_however_wide_the_bands_are():
    content = {"steps": 20, "episodes": 10, "repetitions": 2, "learner": {"kind": "uniform"}}
    content["problem"] = {"kind": "bernoulli", "means": [0.2, 0.8]}
    problem = regretless.run(content, workers=1).problems[0]
    rate, optimum = problem.learners[0].curves["rate"], problem.record.optimum
    low, high = return_plot(problem).axes[0].get_ylim()
    assert rate.low.min() < 0 < low < rate.mean.min()
    assert optimum < high < 1.1 * optimum < rate.high.max()
