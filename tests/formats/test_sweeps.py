import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretless.errors import InputError
from regretless.formats import sweep_rows, sweeps
from regretless.formats.sweeps import read_sweeps
from regretless.spectrum.occupancy import Occupancy
from regretless.spectrum.sweeps import MISSING

LEVELS = np.arange(-60, -36).reshape(3, 8) + 0.25  # three sweeps of four hops of two bins


def recording(levels=LEVELS, tool="rtl_power"):
    lines = []
    for sweep, row in enumerate(levels):
        for hop in (0, 2, 1, 3) if tool == "hackrf_sweep" else range(4):
            bins = [f"{level:.2f}" for level in np.split(row, 4)[hop]]
            low, high = 5_000_000 * hop, 5_000_000 * (hop + 1)
            time = f"12:00:{sweep % 60:02}"
            if tool == "rtl_power":
                bins.append(bins[-1])
            elif tool == "hackrf_sweep":
                time += f".{hop // 2:06}"
            else:
                low, high, time = float(low), float(high), f"12:{sweep % 60:02}:{hop:02}"
            step = 5e6 / (len(row) // 4) + 0.01
            lines.append(f"2024-01-31, {time}, {low}, {high}, {step:.2f}, 20, {', '.join(bins)}\n")
    return "".join(lines)


@pytest.fixture
def read(tmp_path):
    def read(text, width=None):
        (tmp_path / "s.csv").write_text(text, newline="")
        return read_sweeps(tmp_path / "s.csv", width)

    return read


@pytest.mark.parametrize("tool", ["rtl_power", "hackrf_sweep", "soapy_power"])
@pytest.mark.parametrize("block", [150, 1 << 22])
@pytest.mark.parametrize(
    "resave",
    [
        str,
        str.rstrip,
        lambda text: text.replace(", ", ",").replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeffRoof aerial, 2024\n\n" + text.replace("\n", ",\n  \n,,,\n# note\n"),
        lambda text: text.replace(", ", ";").replace(".", ","),
        lambda text: text.replace(", ", "\t").replace("5000000\t", "5.0E+06\t", 1),
        lambda text: '"' + text.replace(", ", '","').replace("\n", '"\n"')[:-1],
    ],
)
def test_each_tool_gives_the_same_levels_however_saved(read, monkeypatch, tool, block, resave):
    monkeypatch.setattr(sweeps, "CHUNK_BYTES", block)
    found = read(resave(recording(tool=tool)))
    assert np.array_equal(found.levels, LEVELS * 100)
    centres = (np.arange(8) + (0.5 if tool == "hackrf_sweep" else 0)) * 2.5e6
    assert np.array_equal(found.band.high_hz, centres + 1.25e6)
    assert np.array_equal(found.band.low_hz, (centres - 1.25e6).clip(0))


def rtl_power_row(tuned, rate, size, crop, tone):
    """A hop as rtl_power's `csv_dbm` lays it out, with a tone in the bin nearest to `tone`."""
    step, cut = rate / size, int(size * crop / 2)
    half = int(rate * int(size * (1 - crop)) / (2 * size))
    offsets = tuned + (np.arange(cut, size - cut) - size / 2) * step - tone
    levels = np.where(abs(offsets) <= step / 2, 10, -30) + np.arange(len(offsets)) % 7 / 100
    cells = ", ".join(f"{level:.2f}" for level in [*levels, levels[-1]])
    return f"2024-01-01, 00:00:00, {tuned - half}, {tuned + half}, {step:.2f}, 10, {cells}\n"


@pytest.mark.parametrize("crop", [0, 0.1, 0.2, 0.3, 0.5])
@pytest.mark.parametrize("size", [16, 32, 256])
def test_a_tone_is_in_a_channel_that_holds_its_frequency(read, crop, size):
    rate = int(2_000_000 / (1 - crop))
    for tone in np.r_[100e6:101.8e6:7j, 102.2e6:103.8e6:7j] + 1:
        rows = [
            rtl_power_row(tuned, rate, size, crop, tone) for tuned in (101_000_000, 103_000_000)
        ]
        found = read("".join(rows))
        holds = (found.band.low_hz <= tone) & (tone < found.band.high_hz)
        assert holds.sum() == 1 and found.levels[0, holds] > 0


def test_bins_are_counted_where_the_step_is_too_coarsely_written(read):
    band = read(rtl_power_row(100_025_000, 50_000, 8192, 0, 0) * 2).band
    assert band.bins_in_channel.tolist() == [8] * 1024
    assert band.hops.centres() == pytest.approx(100e6 + np.arange(8192) * 50_000 / 8192, abs=1e-3)


def test_equal_levels_are_not_taken_for_a_repeated_last_bin(read):
    assert read(recording(np.full((3, 8), -50), "soapy_power")).levels.shape == (3, 8)


def test_overlapping_hops_give_channels_that_do_not_overlap(read):
    rows = [f"d, t, {low}.0, {low + 400}.0, 100.0, 9, -1, -2, -3, -4\n" for low in (1000, 1200)]
    band = read("".join(rows)).band
    assert band.low_hz.tolist() == [950, 1050, 1150, 1250, 1350, 1450]
    assert band.channel_of_bin.tolist() == [0, 1, 2, 3, 2, 3, 4, 5]


def test_a_hop_that_the_first_sweep_lacks_is_missing_there(read):
    lines = recording().splitlines(keepends=True)
    levels = read("".join(lines[:2] + lines[3:])).levels
    assert np.argwhere(levels != LEVELS * 100).tolist() == [[0, 4], [0, 5]]


def test_a_gzipped_recording_is_read_even_if_cut_short(tmp_path):
    path, packed = tmp_path / "s.csv.gz", gzip.compress(recording().encode())
    path.write_bytes(packed)
    assert np.array_equal(read_sweeps(path).levels, LEVELS * 100)
    path.write_bytes(packed[:-20])
    with pytest.warns(UserWarning, match="cut short"):
        assert np.array_equal(read_sweeps(path).levels[:2], LEVELS[:2] * 100)
    path.write_text(recording())
    with pytest.raises(InputError, match="not a sound gzip file"):
        read_sweeps(path)


@given(st.floats(-1e12, 1e12), st.sampled_from(["{!r}", "{:.2f}", "{:+E}"]))
def test_numbers_are_parsed_as_python_does(number, form):
    text = f"d,t,1,2,1,1,{form.format(number)},0\n"
    (rows,) = sweep_rows.read_rows("s.csv", [text.encode()])
    assert rows.numbers[4] == pytest.approx(float(form.format(number)), rel=1e-14, abs=1e-280)


def test_a_file_cut_anywhere_loads_without_a_wrong_level(read):
    text = recording(tool="hackrf_sweep")
    for end in range(len(text) * 2 // 3 - 80, len(text) * 2 // 3 + 20):
        levels = read(text[:end]).levels
        assert len(levels) == 2
        assert ((levels == MISSING) | (abs(levels - 100 * LEVELS[:2]) < 10)).all()
        assert (levels[1] != MISSING).sum() >= 4


def test_a_channel_has_the_mean_power_of_its_bins(read):
    found = read(recording(), width=7.5e6)
    assert found.band.high_hz.tolist() == [7.5e6, 15e6, 20e6]
    power = [np.mean(10 ** (part / 10)) for part in np.split(LEVELS[0], [3, 6])]
    assert found.levels[0] / 100 == pytest.approx(10 * np.log10(power), abs=0.005)


@pytest.mark.parametrize("word", ["-inf", "inf", "nan", "-nan(ind)", "-1.#J", "", "#NAME?", "-999"])
def test_a_missing_reading_is_never_free(read, word):
    occupancy = Occupancy.of(read(recording().replace("-58.75", word)), threshold=300)
    assert np.argwhere(~occupancy.free).tolist() == [[0, 1]]
    assert occupancy.tally.missing[1] == pytest.approx(1 / 3)
    assert not occupancy.tally.occupancy.any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a plain-text sweep"),
        ("arm,reward\n1,0\n", "not a plain-text sweep"),
        ("title\n" + recording().replace("-50.75", "-5O.75"), "line 6, column 8: .* '-5O.75'"),
        (recording() + "stopped\n" + recording(), "line 13: should read"),
        (recording().replace("2500000.01", "0"), "line 1: the frequencies"),
        (recording().replace("-59.75", "1, " * 9 + "1"), "line 1: 12 levels"),
        (recording() + recording(np.zeros((1, 16))), "line 13: the first sweeps have no hop"),
        (
            "".join(sorted(recording().splitlines(True), key=lambda row: int(row.split(",")[2]))),
            "line 4: the first sweeps have no hop from 5 MHz.*sort it by time",
        ),
    ],
    ids=range(8),
)
def test_bad_recordings_are_refused_by_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_too_many_bins_or_channels_are_refused(read):
    hops = [f"d, t, {hop}000000, {hop + 1}000000, 1, 1, -50.00\n" for hop in range(1, 6)]
    with pytest.raises(InputError, match="over 4,000,000 bins"):
        read("".join(hops))
    with pytest.raises(InputError, match="200,000 channels, over 100,000"):
        read(hops[0], width=5)


def test_a_channel_cannot_be_narrower_than_a_bin(read):
    with pytest.raises(InputError, match=r"200 Hz is less than a bin's 2\.5 MHz"):
        read(recording(), width=200)


def test_a_recording_without_a_reading_is_refused(read):
    with pytest.raises(InputError, match="no readings"):
        Occupancy.of(read(recording(LEVELS * np.nan)))
