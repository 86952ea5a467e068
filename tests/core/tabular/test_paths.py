import pytest

from likelens.core.tabular.paths import match_files


@pytest.mark.parametrize("given", [True, False], ids=["labels", "pairs"])
@pytest.mark.parametrize(
    ("folder", "rows"),
    [
        ("2024", {"2023/1.jpg": False}),
        ("2024", {"TOP/photos/2023/1.jpg": False}),
        ("2024", {"D:\\photos\\2023\\1.jpg": False}),
        ("2024", {"2023/May/2.jpg": False, "../1.jpg": False, "2024/../2023/1.jpg": False}),
        ("2024", {"1.jpg": True, "2024/1.jpg": True, "../2024/1.jpg": True, "photos/2024/May/2.jpg": True}),
        ("2024", {"TOP/photos/2024/1.jpg": True, "TOP/link/1.jpg": True, "2.jpg": True}),
        ("2024", {"C:\\Users\\me\\2024\\1.jpg": True}),
        ("2024", {"C:/ann/2024/1.jpg": False, "C:/bob/2024/1.jpg": False}),
        ("2024", {"C:/photos/2024/1.jpg": True, "C:/scans/2024/1.jpg": False}),
        ("2024", {"excluded.jpg": False, "x" * 300 + "/1.jpg": False, "/" + "x" * 300 + "/2024/1.jpg": True}),
        ("2024/raw", {"2022/raw/1.jpg": False}),
        ("2024/raw", {"D:/photos/2022/raw/1.jpg": False}),
        ("2024/raw", {"D:/2023/raw/1.jpg": False}),
    ],
)
def test_a_row_fits_only_a_file_of_the_folder_that_it_names(tmp_path, folder, rows, given):
    for year in ("2023", "2024"):
        (tmp_path / "photos" / year / "raw").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "photos/2024")
    (tmp_path / "photos/2024/excluded.jpg").touch()
    root = bytes(tmp_path / "photos" / folder)
    known = [(key, root, path) for key, path in enumerate([b"1.jpg", b"May/2.jpg", b"May/excluded.jpg"])]
    rows = {path.replace("TOP", str(tmp_path)): fits for path, fits in rows.items()}
    matches = match_files(known, rows, root if given else None)
    assert {path: bool(keys) for path, keys in matches.items()} == rows
