# SPDX-License-Identifier: BSD-3-Clause
"""The man pages and the completion keep up with the programs, and the manual's links hold."""

import re

import pytest

from lab import ROOT, run


def help_of(command):
    return run(f"{command} --help").stdout


def commands_of(program):
    return re.findall(r"^  ([a-z]+) ", help_of(program), re.M)


def lacking(prefix, page, names):
    text = (prefix / f"share/man/man{page[-1]}/{page}").read_text().replace("\\-", "-")
    assert names
    return {name for name in names if not re.search(rf"\\fB(\S+ )?{name}\\f", text)}


@pytest.mark.parametrize("page", ["crag.1", "crag-lab.8", "crag-perf.1"])
def test_a_man_page_has_every_command_and_option(prefix, page):
    program = page[:-2]
    commands = commands_of(program)
    helps = [help_of(f"crag {name}") for name in commands] if program == "crag" else []
    options = set(re.findall(r"--[a-z][-a-z]*", " ".join([help_of(program), *helps])))
    of_cragd = set(re.findall(r"--[a-z][-a-z]*", help_of("cragd")))

    assert not lacking(prefix, page, {*commands, *options - of_cragd})


def test_every_setting_is_in_the_files_man_page(prefix):
    settings = re.findall(r"^  --(\S+)", help_of("cragd").partition("Settings,")[2], re.M)

    assert not lacking(prefix, "crag.conf.5", settings)


@pytest.mark.parametrize("line, offers", [
    ("crag c", {"capture", "check"}), ("crag stats --p", {"--prometheus"}),
    ("crag selftest --l", {"--listen"}),
    ("crag run ib_write_", {"ib_write_bw", "ib_write_lat"}), ("cragd --huge", {"--hugepages"}),
    ("cragd --idle s", {"spin", "sleep"}), ("crag-lab st", {"start", "stop"}),
    ("crag-lab exec a crag-l", {"crag-lab"}), ("crag-perf p", {"pair"})])
def test_completion(prefix, line, offers):
    completed = run(["bash", "-c", f"""
        source /usr/share/bash-completion/bash_completion
        COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        source {prefix}/share/bash-completion/completions/$COMP_WORDS
        read -r _ _ function _ < <(complete -p $COMP_WORDS)
        $function $COMP_WORDS
        echo "${{COMPREPLY[@]}}" """])

    assert set(completed.stdout.split()) == offers


def test_every_link_of_the_manual_leads_somewhere():
    broken = []
    for page in ROOT / "README.md", *ROOT.glob("doc/*.md"):
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            titles = re.findall("^#+ (.*)", target.read_text(), re.M) if target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
            if not target.exists() or anchor and anchor not in anchors:
                broken.append(f"{page.name}: {path}#{anchor}")

    assert not broken
