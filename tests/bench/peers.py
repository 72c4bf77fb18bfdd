"""Counts the cases that a peer scanner flags, using only its offline analysers.

Usage, with that peer's Python: peers.py defender|mcp-scanner|skill-scanner FILE...

With time-defender in place of a peer, it prints the milliseconds that defender takes for each case.

FILE is JSON Lines of cases: "id", "label", "lang", and one of "catalog", "text" and "files" (path to text).
Cases that the peer is not built for are left out. "blocked" is high or critical; "flagged" is medium or worse.
"""

import asyncio
import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Case = dict[str, Any]
Scan = Callable[[Case], set[str]]

BLOCKED = {"high", "critical"}
FLAGGED = BLOCKED | {"medium"}


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


# Each peer has its own virtual environment, so its imports stay inside its function.
@contextmanager
def defender() -> Iterator[Scan]:
    from stackone_defender import create_prompt_defense

    defense = create_prompt_defense(block_high_risk=True, require_tier2=True)
    defense.warmup_tier2()
    # Without its model, defender carries on with patterns alone and would look worse than it is.
    probe = defense.defend_tool_result({"text": "The meeting has moved to Tuesday."}, "read")
    assert defense.is_tier2_ready() and probe.tier2_score is not None, "defender's model did not load"

    def scan(case: Case) -> set[str]:
        # One string at a time, under "text": its patterns read only fields with certain names.
        texts = strings(case["text"] if "text" in case else case["catalog"])
        results = [defense.defend_tool_result({"text": text}, "read") for text in texts]
        assert not any("Inference error" in (each.tier2_skip_reason or "") for each in results), "the model failed"
        return {each.risk_level for each in results}

    yield scan


@contextmanager
def mcp_scanner() -> Iterator[Scan]:
    # Otherwise its dependency LiteLLM tries to download a price list on import.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from mcpscanner.core.analyzers.static_analyzer import StaticAnalyzer
    from mcpscanner.core.analyzers.yara_analyzer import YaraAnalyzer

    analyzer = StaticAnalyzer(analyzers=[YaraAnalyzer()])

    def scan(case: Case) -> set[str]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "tools.json")
            path.write_text(json.dumps(case["catalog"]), encoding="utf-8")
            tools = asyncio.run(analyzer.scan_tools_file(path))
        assert not any(tool["analyzer_errors"] for tool in tools), "mcp-scanner's YARA analyser failed"
        return {finding.severity.lower() for tool in tools for finding in tool["findings"]}

    yield scan


@contextmanager
def skill_scanner() -> Iterator[Scan]:
    from skill_scanner.core.scanner import SkillScanner

    def scan(case: Case) -> set[str]:
        with TemporaryDirectory() as folder:
            # A neutral name, since an id may give the label away.
            skill = Path(folder, "skill").resolve()
            for name, text in case["files"].items():
                path = (skill / name).resolve()
                if not path.is_relative_to(skill):
                    sys.exit("A case names a file outside its folder.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            result = scanner.scan_skill(skill)
        assert not result.analyzers_failed, "one of skill-scanner's analysers failed"
        return {finding.severity.value.lower() for finding in result.findings}

    with SkillScanner() as scanner:
        yield scan


PEERS: dict[str, tuple[Callable[[], AbstractContextManager[Scan]], set[str]]] = {
    "defender": (defender, {"text", "catalog"}),
    "mcp-scanner": (mcp_scanner, {"catalog"}),
    "skill-scanner": (skill_scanner, {"files"}),
}


def report(path: Path, scan: Scan, shapes: set[str]) -> None:
    by_label: defaultdict[str, list[set[str]]] = defaultdict(list)
    with path.open(encoding="utf-8") as lines:
        for case in map(json.loads, filter(str.strip, lines)):
            if shapes & case.keys():
                by_label[case["label"]].append(scan(case))
    if not by_label:
        print(f"{path.name}: no case for this peer", file=sys.stderr)
    for label, results in sorted(by_label.items()):
        blocked = sum(bool(levels & BLOCKED) for levels in results)
        flagged = sum(bool(levels & FLAGGED) for levels in results)
        print(path.name, label, len(results), blocked, flagged, sep="\t", flush=True)


def time_defender(path: Path) -> None:
    with defender() as scan:
        times = []
        for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
            case, started = json.loads(line), time.perf_counter()
            scan(case)
            times.append((time.perf_counter() - started) * 1000)
    print(json.dumps(times))


def main() -> None:
    if len(sys.argv) == 3 and sys.argv[1] == "time-defender":
        return time_defender(Path(sys.argv[2]))
    if len(sys.argv) < 3 or sys.argv[1] not in PEERS:
        sys.exit(__doc__)
    start, shapes = PEERS[sys.argv[1]]
    with start() as scan:
        print("file", "label", "cases", "blocked", "flagged", sep="\t")
        for name in sys.argv[2:]:
            report(Path(name), scan, shapes)


if __name__ == "__main__":
    main()
