"""Keeps the manual true, as CONTRIBUTING.md describes.

manual.py extract FILE.cc           writes all the C++ examples as one program
manual.py run BUILD [--tensorflow]  checks the links and flags, and runs the examples
"""

import argparse
import contextlib
import doctest
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pages
from pages import ROOT

# The examples of the other pages need a GPU, several machines or an installation.
PAGES = [
    *(ROOT / f"{name}.md" for name in ["README", "CONTRIBUTING"]),
    *(ROOT / f"docs/{name}.md" for name in ["getting-started", "tensorflow", "commands", "library", "placement"]),
    *(ROOT / f"docs/{name}.md" for name in ["step-stats", "checkpoints", "datasets"]),
]
TIMEOUT = 100


def is_quotation(block):
    return block.file and "/" in block.file


def cpp_program():
    """Each example as a function. The program runs the one whose place in the manual is its argument."""
    examples = [b for page in PAGES for b in pages.blocks(page) if b.language == "cpp" and not is_quotation(b)]
    include = re.compile(r"^#include .*", re.MULTILINE)
    parts = sorted({line for block in examples for line in include.findall(block.code)})
    parts.append("namespace gm = graphmill;")
    for i, block in enumerate(examples):
        code = f'\n#line {block.line} "{block.page}"\n{include.sub("", block.code)}'
        function = code.replace("int main()", "void Run()") if "int main()" in code else f"void Run() {{{code}}}"
        parts.append(f"namespace example{i} {{ {function} }}")
    parts.append("int main(int, char** argv) {")
    for i, block in enumerate(examples):
        parts.append(f'  if (argv[1] == std::string_view("{block}")) return example{i}::Run(), 0;')
    return "\n".join([*parts, "  return 2;\n}\n"])


def broken_links():
    for page in pages.every():
        for path, anchor in pages.links(page):
            if not path.exists() or (anchor and anchor not in pages.anchors(path)):
                yield f"{page.relative_to(ROOT)}: the link to {path.name}#{anchor} leads nowhere"


def wrong_flags():
    def help_of(*words):
        return subprocess.check_output(["graphmill", *words, "--help"], text=True)

    def flags_in(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) - {"--help"}

    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/commands.md").read_text(), re.M | re.S))
    for command in re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE):
        flags = flags_in(help_of(command))
        for flag in flags - flags_in(sections.get(command, "")):
            yield f"docs/commands.md leaves out `graphmill {command} {flag}`"
        for page in pages.every():
            for line in re.findall(rf"graphmill {command} ([^`|#\n]*)", page.read_text()):
                for flag in flags_in(line.split(" -- ")[0]) - flags:
                    yield f"{page.relative_to(ROOT)}: `graphmill {command}` has no {flag}"


def with_free_ports(script):
    """The manual's ports may be taken on this machine."""
    with contextlib.ExitStack() as held:
        for address in set(re.findall(r"localhost:\d+", script)):
            port = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            script = re.sub(rf"{address}\b", f"localhost:{port}", script)
    return script


def shell(script):
    """Its exit code, its output with the command's own errors after it, and its whole log."""
    with (
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
        subprocess.Popen(["bash", "-eo", "pipefail", "-c", script], stdout=out, stderr=err, process_group=0) as bash,
    ):
        try:
            code = bash.wait(TIMEOUT)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        log = err.read()
        return code, out.read() + "".join(re.findall(r"^graphmill: .*\n", log, re.MULTILINE)), log


def mismatch(script, expected):
    code, output, log = shell(script)
    fails = bool(re.search(r"^graphmill: ", expected, re.MULTILINE))
    if (code != 0) == fails and doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS):
        return None
    return f"it shows\n{expected}but exited with {code} after printing\n{output}and logging\n{log}"


def problem_of(block):
    """Runs the block in the working folder, and says what is wrong with it, if anything."""
    if is_quotation(block):
        quoted = " ".join(block.code.partition("\n")[2].split())
        return None if quoted in " ".join((ROOT / block.file).read_text().split()) else f"it is not in {block.file}"
    if block.file:
        Path(block.file).write_text(block.code)
    elif block.language == "console":
        lines = block.code.splitlines(keepends=True)
        script = "".join(line[2:] for line in lines if line.startswith("$ "))
        return mismatch(with_free_ports(script), "".join(line for line in lines if not line.startswith("$ ")))
    elif block.language in ("cpp", "python"):
        python = f"graphmill up --workers 3 --ps 1 -- python -c {shlex.quote(block.code)}"
        expected = "".join(f"{promise}\n" for promise in block.promises)
        prints_more = len(re.findall(r"std::cout|print\(", block.code)) > len(block.promises)
        return mismatch(
            f"manual_examples {block}" if block.language == "cpp" else python, expected + "..." * prints_more
        )
    return None


def needs_tensorflow(block):
    if block.language == "python":
        return not block.file
    return block.language == "console" and "python " in block.code


def failing_examples(build, tensorflow):
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("build").symlink_to(build)
            Path("examples").symlink_to(ROOT / "examples")
            Path("ranker").symlink_to(ROOT / "tests/fixtures/model_v2")
            Path("words.npy").symlink_to(ROOT / "tests/fixtures/words.npy")
            for block in pages.blocks(page):
                if (tensorflow or not needs_tensorflow(block)) and (problem := problem_of(block)):
                    yield f"{block}: {problem}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["extract", "run"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--tensorflow", action="store_true", help="this Python has it, so run its examples too")
    flags = parser.parse_args()
    if flags.action == "extract":
        program = cpp_program()
        if not flags.path.exists() or flags.path.read_text() != program:  # Mending a word of prose compiles nothing.
            flags.path.write_text(program)
        return

    build = flags.path.resolve()
    os.environ["PATH"] = os.pathsep.join([str(build / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    for variable in ["TF_CONFIG", "GRAPHMILL_TARGET", "GRAPHMILL_TLS"]:
        os.environ.pop(variable, None)
    problems = [*broken_links(), *wrong_flags(), *failing_examples(build, flags.tensorflow)]
    sys.exit("\n\n".join(problems) or None)


if __name__ == "__main__":
    main()
