"""The package as a whole: what it binds, exports, imports and promises about types."""

import importlib
import inspect
import io
import numbers
import pickle
import re
import sys

import hwpmu
import pytest
from hwpmu import _native

WITHOUT_BINDING = {
    "hwpmu_stream_poll": "Stream.poll waits on the descriptor itself, so that it holds no lock",
    "hwpmu_stream_run": "Stream.run drains in batches, so that signals are handled between them",
    "hwpmu_reading_find": "Reading looks among the rows that it has copied",
}


def public_functions(source):
    headers = "".join(path.read_text() for path in (source / "include/hwpmu").glob("*.h"))
    return set(re.findall(r"^HWPMU_API [^;(]*?\b(hwpmu_\w+)\(", headers, re.MULTILINE))


def used_from_python(source):
    files = (source / "bindings/python/hwpmu").glob("*.py")
    code = "".join(path.read_text() for path in files)
    return set(re.findall(r"\b(?:c|_native)\.((?:hwpmu|HWPMU)_\w+)", code))


def used_from_c(source):
    folder = source / "bindings/python"
    code = "".join(path.read_text() for path in [folder / "native.i", *folder.glob("native/*.c")])
    return set(re.findall(r"\b(hwpmu_\w+)\(", code))


def test_every_c_function_is_bound_or_says_why_not(source, build, tool, run):
    functions = public_functions(source)
    exports = run(tool("nm"), "-D", "--defined-only", build / "libhwpmu/libhwpmu.so").stdout
    assert functions == set(re.findall(r" T (hwpmu_\w+)", exports))
    assert functions - used_from_python(source) - used_from_c(source) == set(WITHOUT_BINDING)


def test_every_c_name_in_the_package_exists(source):
    used = used_from_python(source)
    assert "hwpmu_open_sampler" in used
    assert [name for name in used if not hasattr(_native, name)] == []


def test_the_calls_that_release_the_gil_exist_and_include_a_monitors(source):
    """SWIG ignores a name that it doesn't know."""
    functions = public_functions(source)
    interface = (source / "bindings/python/waits.i").read_text()
    waits = set(re.findall(r"^WAITS\((hwpmu_\w+)", interface, re.M))
    assert {name for name in functions if name.startswith("hwpmu_cqm_")} <= waits <= functions


def test_the_exports_are_those_of_the_topics(source):
    topics = (source / "bindings/python/hwpmu").glob("_[a-z]*.py")
    modules = [importlib.import_module(f"hwpmu.{path.stem}") for path in topics]
    exported = [name for module in modules for name in getattr(module, "__all__", [])]
    assert sorted(exported) == hwpmu.__all__
    for name in exported:
        assert getattr(hwpmu, name).__doc__, name
    assert not hasattr(hwpmu, "no_such_name")


def test_every_function_is_a_method_of_a_context():
    functions = {name for name in hwpmu.__all__ if name.islower()}
    methods = {name for name, _ in inspect.getmembers(hwpmu.Context) if name[0] != "_"}
    assert functions - methods == {"load_ipython_extension", "prometheus", "topdown"}
    assert methods - functions == {"close", "closed"}


def test_no_optional_package_is_imported(script):
    modules = script(
        "import sys, hwpmu\nfrom hwpmu import *\nprint(*sys.modules)",
    ).split()
    roots = {name.split(".")[0] for name in modules}
    assert not roots & {"numpy", "pandas", "pyarrow", "matplotlib", "IPython", "typing_extensions"}
    assert "hwpmu.notebook" not in modules


def test_the_notebook_module_needs_no_import_of_its_own(script):
    assert "<table" in script("import hwpmu; print(hwpmu.notebook.html(hwpmu.doctor('timer')))")


def test_an_error_has_its_cause_and_crosses_processes(tmp_path):
    with pytest.raises(OSError, match=r"missing\.data") as caught:
        hwpmu.replay(tmp_path / "missing.data")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (type(error), error.errno, error.reason) == (hwpmu.Error, 2, "not_found")
        assert error.message in str(error)
        assert error.remedy in str(error)


@numbers.Integral.register
class AnAddress(bytes):
    """An integer that is a buffer too, as NumPy's are."""

    def __int__(self):
        return 0x1234


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: hwpmu.open_sampler(perod=1), TypeError, "perod"),
        (lambda: hwpmu.counters("task-clock", process=1), TypeError, "process"),
        (lambda: hwpmu.open_sampler(period="often"), TypeError, "period"),
        (lambda: hwpmu.open_sampler(period=1.5), TypeError, "period"),
        (lambda: hwpmu.open_sampler(period=-1), hwpmu.Error, "period: -1"),
        (lambda: hwpmu.open_sampler(ring_bytes=2**32), hwpmu.Error, "ring_bytes"),
        (lambda: hwpmu.open_sampler(fields=["adr"]), hwpmu.Error, "(?s)'adr'.*addr"),
        (lambda: hwpmu.counters("task-clock", pid=1, tid=1), hwpmu.Error, "not both"),
        (lambda: hwpmu.counters("task-clock", pid=0, cpus=0), hwpmu.Error, "no CPU list"),
        (lambda: hwpmu.counters("task-clock", pid=0, cgroup="/"), hwpmu.Error, "no cgroup"),
        (lambda: hwpmu.counters("task-clock", tid=0, scope="process"), hwpmu.Error, "a thread"),
        (lambda: hwpmu.counters("task-clock", pid=0, scope="machine"), hwpmu.Error, "a process"),
        (lambda: hwpmu.counters("task-clock", pid="1"), TypeError, "pid can't be '1'"),
        (lambda: hwpmu.counters("task-clock", pid=True), TypeError, "pid can't be True"),
        (lambda: hwpmu.counters("task-clock", tid=2**47), hwpmu.Error, "native_id"),
        (lambda: hwpmu.counters("task-clock", cpus=[]), hwpmu.Error, "empty"),
        (lambda: hwpmu.counters("task-clock\0,cycles"), hwpmu.Error, "NUL"),
        (lambda: hwpmu.counters("page-fualts"), hwpmu.Error, "page-fualts"),
        (lambda: hwpmu.counters(5), TypeError, "5"),
        (lambda: hwpmu.counters(" "), hwpmu.Error, "event"),
        (lambda: hwpmu.replay(None), TypeError, "path"),
        (lambda: hwpmu.replay("x", order="size"), hwpmu.Error, "(?s)'size'.*arrival"),
        (lambda: hwpmu.profile(stream="perf.data"), TypeError, "perf.data"),
        (lambda: hwpmu.profile(jit=hwpmu.objects()), TypeError, "jit .* not <hwpmu.Objects"),
        (lambda: hwpmu.profile(stream=hwpmu.jit()), TypeError, "stream .* not <hwpmu.Jit"),
        (lambda: hwpmu.objects().retire(AnAddress()), hwpmu.Error, "0x1234"),
        (lambda: hwpmu.counters(b"task-clock"), TypeError, "b'task-clock'"),
        (lambda: hwpmu.counters("task-clock", cpus=b"0"), TypeError, "b'0'"),
        (lambda: hwpmu.replay(io.BytesIO()), TypeError, "BytesIO"),
        (lambda: hwpmu.replay(bytes(10**6)), hwpmu.Error, "^.{1,50} holds a NUL"),
        (lambda: hwpmu.encode("no-such-event"), hwpmu.Error, r"\nhwpmu\.events\(\) lists"),
        (
            lambda: hwpmu.profile(stream=hwpmu.open_sampler(), user_only=True),
            hwpmu.Error,
            "^user_only=True",
        ),
        (lambda: hwpmu.open_ibs("fetch", count_ops=True), hwpmu.Error, 'need "op"'),
        (lambda: hwpmu.doctor("ibz"), hwpmu.Error, "ibz"),
    ],
)
def test_bad_input_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


@pytest.mark.full
def test_a_type_checker_finds_a_users_mistakes(run, tmp_path):
    pytest.importorskip("mypy")
    user = tmp_path / "user.py"
    user.write_text(
        "import hwpmu\n"
        "with hwpmu.profile(pid=1) as p:\n"
        "    share: float = p.top(1)[0].share\n"
        "for s in hwpmu.replay('x'):\n"
        "    ip: int = s.ip\n"
        "hwpmu.open_ibs(perod=1)\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path, user]
    errors = re.findall(r"(\w+\.pyi?:\d+): error", run(*command, status=1, cwd=tmp_path).stdout)
    assert errors == ["user.py:5", "user.py:6"]


def test_a_users_text_in_an_error_is_not_reworded(tmp_path):
    with pytest.raises(hwpmu.Error, match=r"/HWPMU_PROFILE_FLAT hwpmu_open_lbr\(\)"):
        hwpmu.replay(tmp_path / "HWPMU_PROFILE_FLAT hwpmu_open_lbr()")
