import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import sweeps
from sweeps.errors import InputError
from sweeps.store import Folder
from sweeps.store.tables import to_csv


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    folder.write("file", b"old")
    monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        folder.write("file", b"new", durable=True)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("file", b"old")]


def test_a_folder_or_checkpoint_from_a_newer_release_is_refused(tmp_path):
    folder = Folder(tmp_path)
    folder.write("sweep.json", b'{"format": 99, "all else": "has changed"}')
    folder.write("checkpoints/a.pickle", b"exploration-sweeps checkpoint format 99\n")
    for read in (lambda: sweeps.load(tmp_path), lambda: folder.read_checkpoint("a")):
        with pytest.raises(InputError, match=r"format 99.*newer release"):
            read()


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("harmless")
    Folder(tmp_path).require_unused()
    (tmp_path / "runs.csv").write_text("precious")
    with pytest.raises(InputError, match=r"holds runs\.csv"):
        Folder(tmp_path).require_unused()


def test_a_run_left_empty_by_a_power_cut_is_run_again_and_a_damaged_one_is_named(
    scripted, tmp_path
):
    scripted.run(scripted.sweep_of(), tmp_path)
    file = next(tmp_path.glob("runs/*"))
    file.write_bytes(b"")
    assert len(scripted.run(scripted.sweep_of(), tmp_path).runs) == 3
    file.write_bytes(b'{"run_id"')
    with pytest.raises(InputError, match=file.name):
        sweeps.load(tmp_path)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_loading_and_reporting_run_no_code_from_the_folder(scripted, tmp_path, monkeypatch):
    from sweeps.report import write_report

    out, marker = tmp_path / "theirs", tmp_path / "ran"
    result = scripted.run(scripted.sweep_of(), out)
    (out / "trap.py").write_text(f"open({str(marker)!r}, 'w')")
    monkeypatch.syspath_prepend(out)
    for run_id in result.runs.run_id:
        result.folder.write_checkpoint(run_id, Trap(marker))
        result.folder.write(f"policies/{run_id}.npz", pickle.dumps(Trap(marker)))
    for file in out.glob("**/*.json"):
        text = file.read_text().replace('"none"', '"trap:Bonus"')
        file.write_text(text.replace("SparseMountainCar-v0", "trap:Task"))

    write_report([sweeps.load(out)], tmp_path / "report")
    assert not marker.exists()
    result.folder.read_checkpoint(result.runs.run_id[0])  # the control: the trap does work
    assert marker.exists()


def test_an_id_cannot_reach_outside_the_folder(scripted, tmp_path):
    scripted.run(scripted.sweep_of(), tmp_path)
    file = next(tmp_path.glob("trials/*"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"runs": {"task": ["../../x"]}}))
    with pytest.raises(InputError, match="damaged"):
        sweeps.load(tmp_path)


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers():
    frame = pd.DataFrame({"name": ["=1+1", "a_b"], "value": [-1.5, 2], "mixed": [-3, [64, 64]]})
    assert to_csv(frame) == b'name,value,mixed\n\'=1+1,-1.5,-3\na_b,2.0,"[64, 64]"\n'
