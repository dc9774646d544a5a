import numpy as np
import pandas as pd
import pytest
from PIL import Image

from idiograph import synthetic
from idiograph.datasets.intake.manifests import list_pages
from idiograph.io.scans import read_bytes, read_scan
from idiograph.utils.errors import IdiographError, PageError
from support import REAL_DATA


@pytest.fixture
def listed(tmp_path):
    def list_files(names, pattern=None):
        for name in names.split():
            (file := tmp_path / "week 1" / name).parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        return list_pages(tmp_path / "week 1", pattern, tmp_path / "scratch")

    return list_files


def test_a_folder_per_writer_needs_no_pattern_and_clutter_is_passed_over(listed):
    pages = listed("01/a.PNG 1/a.heic Mu\u0308ller/b.pdf 1/._a.png 1/Thumbs.db .trash/a.png __MACOSX/1/a.png")
    assert pages["writer"].tolist() == ["01", "1", "Müller"]
    assert set(pages["collection"]) == {"week 1"} and all(path.exists() for path in pages["path"])


@pytest.mark.parametrize("name", ["loose.png", "anna/slow/a.png"])
def test_the_writers_folder_is_never_guessed(listed, name):
    with pytest.raises(IdiographError, match=f"{name} is not directly inside a writer's folder"):
        listed(f"ben/a.png {name}")


@pytest.mark.parametrize(
    ("pattern", "names", "fields"),
    [
        ("{writer}/{condition}/*", "anna/Slow/a.png", ["anna", "slow", "week 1"]),
        ("{collection}\\{writer}-*", "bank/7-1-2.tif", ["7", "", "bank"]),
        ("people/{writer}/**/*", "people/anna/2024/may/a.png", ["anna", "", "week 1"]),
        ("CSAFE", "x/w0012_s03_pWOZ_r02.png", ["csafe-w0012", "s03", "csafe"]),
        ("ICDAR 2013", "027_3.tif", ["icdar-027", "greek", "icdar2013"]),
        ("cvl", "0052-6-cropped.tif", ["cvl-0052", "", "cvl"]),
        ("cvl", "testset/pages/0052-1.tif testset/lines/0052/0052-1-0.tif", ["cvl-0052", "", "cvl"]),
    ],
)
def test_a_pattern_or_preset_reads_the_fields(listed, pattern, names, fields):
    assert listed(names, pattern)[["writer", "condition", "collection"]].values.tolist() == [fields]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("cvl", "a.png does not fit"), ("iam", "csafe, icdar2013, cvl")]
)
def test_a_pattern_that_does_not_fit_says_so(listed, pattern, cause):
    with pytest.raises(IdiographError, match=cause):
        listed("a.png", pattern)


@pytest.mark.skipif(not REAL_DATA.exists(), reason=f"needs the real pages in {REAL_DATA}")
@pytest.mark.parametrize("name", ["csafe", "icdar2013"])
def test_a_preset_agrees_with_the_sets_own_manifest(tmp_path, name):
    by_preset, by_manifest = (list_pages(REAL_DATA / name, pattern, tmp_path) for pattern in (name, None))
    pd.testing.assert_frame_equal(by_preset.reset_index(drop=True), by_manifest.reset_index(drop=True))


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
def test_a_file_of_pages_is_listed_page_by_page_and_the_same_each_time(tmp_path, capsys, suffix):
    first, second = (Image.fromarray(synthetic.write_page(n, "slow", lines=2).image > 165) for n in (1, 2))
    back = Image.new("1", first.size, 1)
    first.save(tmp_path / f"letter.{suffix}", save_all=True, append_images=[back, second])
    rows = [f"letter.{suffix}{picked},w" for picked in ("", "#3", "#9")]
    (tmp_path / "m.csv").write_text("\n".join(["path,writer", *rows]))

    pages, again = (list_pages(tmp_path / "m.csv", None, tmp_path / scratch) for scratch in "ab")
    assert pages["name"].tolist() == [f"letter.{suffix}#{number}" for number in (1, 3, 3, 9)]
    assert pages.index.tolist() == [2, 2, 3, 4]
    assert "left out pages with no handwriting (2)" in capsys.readouterr().err
    contents = [path.read_bytes() for path in pages["path"][:3]]
    assert contents == [path.read_bytes() for path in again["path"][:3]] and contents[1] == contents[2]
    np.testing.assert_array_equal(read_scan(contents[1]), second.convert("L"))
    with pytest.raises(PageError, match="no page 9"):
        read_bytes(pages.at[4, "path"])
