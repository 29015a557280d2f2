"""Response times of the dashboard in Chromium, and of the command line.

`python -m benchmarks.latency` measures only the Boosting page, which needs no corpus.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page

import ser_core as ser
from benchmarks.inputs import load_clips
from benchmarks.reporting import Row, format_duration
from benchmarks.timing import SER_COMMAND, time_command, time_function
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.encoding import encode_audio
from tests.browser import driver

_REPEAT_COUNT = 20
_PAUSE_BETWEEN_ACTIONS_MS = 400
_WARM_UP_MS = 4000
_CLIP_SECONDS = 5
_RAVDESS_STEP = 16
_RAVDESS_SILENCE_SAMPLES = 14_000
# Sets window.latency to a promise of the seconds from the next input event until the Streamlit
# script has finished and the following frame is drawn.
_LATENCY_PROBE = """() => {
  const app = document.querySelector('[data-testid="stApp"]');
  let startTime;
  let hasRun = false;
  for (const type of ["click", "keydown", "change"])
    addEventListener(type, event => { startTime ??= event.timeStamp }, {once: true, capture: true});
  window.latency = new Promise(resolve => new MutationObserver((_, observer) => {
    const isIdle = app.dataset.testScriptState == "notRunning";
    hasRun ||= !isIdle;
    if (!hasRun || !isIdle) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - startTime) / 1000)));
  }).observe(app, {attributes: true}));
}"""
# As `_LATENCY_PROBE`, but until the Boosting page's explorer has drawn other figures.
_EXPLORER_PROBE = """() => {
  const getDrawn = () => document.querySelector(".explorer")?.dataset.drawn;
  const previous = getDrawn();
  let startTime;
  for (const type of ["click", "keydown"])
    addEventListener(type, event => { startTime ??= event.timeStamp }, {once: true, capture: true});
  window.latency = new Promise(resolve => new MutationObserver((_, observer) => {
    if ((getDrawn() ?? previous) == previous) return;
    observer.disconnect();
    setTimeout(() => resolve((performance.now() - startTime) / 1000));
  }).observe(document.body, {subtree: true, attributeFilter: ["data-drawn"]}));
}"""
# Target latency by command line.
_COMMAND_TARGETS = {
    "--help": "0.3 s",
    "predict CLIP": "2 s",
    "predict CLIP --model neural": "",
    "explain CLIP": "",
}


def measure_browser_latency(corpora_directory: Path) -> Iterator[Row]:
    """Time start-up, a default run, and interactions with and without a background job."""
    clips = _make_wav_clips(corpora_directory)
    with tempfile.TemporaryDirectory() as directory, driver.launch_chromium() as browser:
        home_directory = Path(directory)
        durations = [_time_cold_start(browser, home_directory) for _ in range(5)]
        yield _make_row("First page after a cold start", "3 s", durations)
        with driver.run_server(home_directory, corpora=corpora_directory) as url:
            page = driver.open_page(browser)
            yield from _measure_default_runs(page, url)

            idle_latencies = _time_interactions(page, url, clips)
            _call_in_subprocess(submit_long_job, home_directory)
            busy_latencies = _time_interactions(page, url, clips)
            driver.open_url(page, f"{url}/library?view=Jobs")
            driver.click_role(page, "Cancel")  # Fails if the job ended during the measurement.
            for (action, target), durations in idle_latencies.items():
                yield _make_row(action, target, durations, busy_latencies[action, target])

            _call_in_subprocess(store_large_run, home_directory)
            driver.open_url(page, url)
            durations = _time_action(page, _step_iteration, _EXPLORER_PROBE)
            yield _make_row("Step, 20,000 clips", "", durations)


def measure_boosting_latency() -> Iterator[Row]:
    """Time stepping, the preview and a default run on the Boosting page."""
    with (
        tempfile.TemporaryDirectory() as directory,
        driver.launch_chromium() as browser,
        driver.run_server(Path(directory)) as url,
    ):
        page = driver.open_page(browser)
        for (action, target), durations in _time_boosting_interactions(page, url).items():
            yield _make_row(action, target, durations)
        yield from _measure_default_runs(page, url)


def measure_command_latency(corpora_directory: Path) -> Iterator[Row]:
    """Time commands in a new process, and `ser.explain` with a loaded model."""
    with tempfile.TemporaryDirectory() as directory:
        clip_path = Path(directory, "clip.wav")
        clip_path.write_bytes(_make_wav_clips(corpora_directory)[0])
        for command_line, target in _COMMAND_TARGETS.items():
            arguments = [
                str(clip_path) if word == "CLIP" else word for word in command_line.split()
            ]
            durations = [time_command([*SER_COMMAND, *arguments]).seconds for _ in range(5)]
            median = format_duration(float(np.median(durations)))
            yield {"Work": f"`ser {command_line}`", "Median": median, "Aim": target}
        for name in ("voice", "neural"):
            explain_clip = partial(ser.explain, clip_path, ser.load_model(name))
            durations = [time_function(explain_clip) for _ in range(9)]
            median = format_duration(float(np.median(durations)))
            yield {"Work": f"`explain` from Python, `{name}`", "Median": median}


def submit_long_job() -> None:
    """Start a training job in `SER_HOME` that outlasts `_time_interactions`."""
    from ser_core.evaluation.run import RunConfig
    from ser_core.jobs.queue import submit_job
    from ser_core.jobs.request import JobRequest
    from ser_core.storage.sources import BUILT_IN_SOURCE
    from ser_core.storage.workspace import Workspace

    config = RunConfig(ser.recipe("boosting-paper", classifiers="all", racing=False))
    submit_job(Workspace(), JobRequest("train", "A long job", BUILT_IN_SOURCE, config))


def store_large_run() -> None:
    """Store a boosting run on about 20,000 synthetic clips in `SER_HOME`."""
    from ser_core.storage.workspace import Workspace
    from tests.synthetic_data import make_table

    Workspace().runs.add(ser.boost(make_table(speakers=20, takes=334, columns=90)))


def _call_in_subprocess(function: Callable[[], None], home_directory: Path) -> None:
    """Call `function`, defined in this module, with `SER_HOME` set to `home_directory`."""
    code = f"import {__name__}; {__name__}.{function.__name__}()"
    time_command([sys.executable, "-c", code], home_directory)


def _make_wav_clips(corpora_directory: Path) -> list[bytes]:
    """Return `_REPEAT_COUNT` WAV files of RAVDESS speech, trimmed and tiled to `_CLIP_SECONDS`."""
    files = []
    for clip in load_clips(corpora_directory / "ravdess", _RAVDESS_STEP)[:_REPEAT_COUNT]:
        speech = clip[_RAVDESS_SILENCE_SAMPLES:-_RAVDESS_SILENCE_SAMPLES]
        files.append(encode_audio(np.resize(speech, _CLIP_SECONDS * SAMPLE_RATE)))
    return files


def _make_row(
    action: str, target: str, idle_seconds: list[float], busy_seconds: list[float] | None = None
) -> Row:
    """Report the median and 95th percentile of `idle_seconds` and of `busy_seconds`."""

    def format_quantiles(durations: list[float]) -> str:
        quantiles = np.quantile(durations, [0.5, 0.95])
        return " / ".join(format_duration(float(quantile)) for quantile in quantiles)

    return {
        "Action": action,
        "Idle": format_quantiles(idle_seconds),
        "During a job": format_quantiles(busy_seconds) if busy_seconds else None,
        "Aim": target,
    }


def _time_cold_start(browser: Browser, home_directory: Path) -> float:
    """Return the seconds from starting the server until the first page shows a score."""
    page = driver.open_page(browser)
    start = time.perf_counter()
    with driver.run_server(home_directory) as url:
        page.goto(url)
        page.get_by_text("Held-out UAR").wait_for()
        seconds = time.perf_counter() - start
    page.close()
    return seconds


def _measure_default_runs(page: Page, url: str) -> Iterator[Row]:
    runs = [_time_default_run(page, url) for _ in range(3)]
    yield _make_row("First iteration of a default run", "", [first for first, _ in runs])
    yield _make_row("The whole default run", "5 s", [total for _, total in runs])


def _time_default_run(page: Page, url: str) -> tuple[float, float]:
    """Return the seconds until a default run shows its first iteration, and its final score."""
    driver.open_url(page, url)
    page.wait_for_timeout(_WARM_UP_MS)
    page.get_by_role("button", name=driver.RUN).click()
    start = time.perf_counter()
    page.get_by_text("Held-out UAR").wait_for(state="detached")
    page.get_by_text("Validation UAR").wait_for()
    first_iteration_seconds = time.perf_counter() - start
    page.get_by_text("Held-out UAR").wait_for()
    return first_iteration_seconds, time.perf_counter() - start


def _time_action(
    page: Page, action: Callable[[Page, int], None], probe: str = _LATENCY_PROBE
) -> list[float]:
    """Return the seconds of `action(page, repetition)` by `probe`, without a warm-up call."""
    latencies = []
    for repetition in range(_REPEAT_COUNT + 1):
        page.wait_for_timeout(_PAUSE_BETWEEN_ACTIONS_MS)
        page.evaluate(probe)
        action(page, repetition)
        latencies.append(page.evaluate("window.latency"))
    return latencies[1:]


def _step_iteration(page: Page, repetition: int) -> None:
    """Step back at an even `repetition`, and forward at an odd one."""
    page.get_by_role("button", name="Next" if repetition % 2 else "Back", exact=True).click()


def _move_slider(name: str, page: Page, repetition: int) -> None:
    """Move the slider `name` one step, reversing direction at every fourth `repetition`."""
    key = "ArrowLeft" if repetition // 4 % 2 else "ArrowRight"
    page.get_by_role("slider", name=name).press(key)


def _upload_clip(clips: list[bytes], page: Page, repetition: int) -> None:
    """Upload the one of `clips` that `repetition` selects."""
    page.locator(".st-key-recordings input").set_input_files(
        {"name": f"{repetition}.wav", "mimeType": "audio/wav", "buffer": clips[repetition - 1]}
    )


def _time_boosting_interactions(page: Page, url: str) -> dict[tuple[str, str], list[float]]:
    """Return the Boosting page's latencies in seconds, by description and target."""
    driver.open_url(page, f"{url}/?run=emodb-boosting&iteration=3")
    page.wait_for_timeout(_WARM_UP_MS)
    actions: dict[tuple[str, str], Callable[[Page, int], None]] = {
        ("Step between iterations", "100 ms"): _step_iteration,
        ("ε preview", "500 ms"): partial(_move_slider, "epsilon"),
        ("Combination size preview", "500 ms"): partial(_move_slider, "Combination size"),
    }
    return {key: _time_action(page, action, _EXPLORER_PROBE) for key, action in actions.items()}


def _time_interactions(
    page: Page, url: str, clips: list[bytes]
) -> dict[tuple[str, str], list[float]]:
    """Return the latencies in seconds of each interaction, by description and target."""
    latencies = _time_boosting_interactions(page, url)
    driver.open_url(page, f"{url}/explain")
    upload_clip = partial(_upload_clip, clips)
    latencies["A 5 s upload is explained", "500 ms"] = _time_action(page, upload_clip)
    driver.click_role(page, "What if", "tab")
    change_pitch = partial(_move_slider, "Pitch level")
    latencies["A what-if is ready to hear", "1 s"] = _time_action(page, change_pitch)
    return latencies


if __name__ == "__main__":
    for row in measure_boosting_latency():
        print(f"{row['Action']}: {row['Idle']} (median / 95th percentile)", flush=True)
