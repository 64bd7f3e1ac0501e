from meta_harness.proposers.notes import LONGEST_FILE, merge_notes, read_notes, write_notes


def test_the_notes_of_two_proposers_that_worked_at_once_are_both_kept():
    given = {"notes.md": "old idea\nwrong idea\n", "a.py": "1", "b.py": "1"}
    first = merge_notes(given, {**given, "notes.md": "old idea\nwrong idea\nfirst\n", "a.py": "2"}, given)
    second = merge_notes(given, {"notes.md": "old idea\nsecond\n", "a.py": "1", "c.py": "1"}, first)
    assert second == {"notes.md": "old idea\nsecond\nfirst\n", "a.py": "2", "c.py": "1"}


def test_notes_that_are_emptied_or_removed_stay():
    given = {"notes.md": "idea\n"}
    assert merge_notes(given, {"notes.md": ""}, given) == merge_notes(given, {}, given) == given


def test_a_file_and_a_folder_of_one_name_are_not_both_kept(tmp_path):
    write_notes(tmp_path, merge_notes({}, {"tools/a.py": "new"}, {"tools": "old"}))
    assert read_notes(tmp_path) == {"notes.md": "", "tools/a.py": "new"}


def test_only_plain_text_files_are_read(tmp_path):
    (secret := tmp_path / "secret").mkdir()
    (secret / "rows.txt").write_text("hidden")
    write_notes(
        notes := tmp_path / "notes", {"run.sh": "#!/bin/sh\r\n", "large.txt": "x" * (LONGEST_FILE + 1)}
    )
    (notes / "file").symlink_to(secret / "rows.txt")
    (notes / "folder").symlink_to(secret)
    (notes / "model.bin").write_bytes(b"\0\1")
    assert read_notes(notes) == {"run.sh": "#!/bin/sh\r\n"}
    assert (notes / "run.sh").stat().st_mode & 0o100
