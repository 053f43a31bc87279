"""The same tasks on Ray Data. Actors do the work, and only this process writes to the catalog."""

import contextlib
import itertools
import logging
import os
import pickle
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from reelseek.channels.lineup import lineup
from reelseek.channels.protocol import Derived, Reached, Source
from reelseek.engine.opening import open_engine
from reelseek.engine.protocol import require
from reelseek.errors import InputError, ReelseekError, UsageError
from reelseek.ingest.runs import Due, Outcome, Runner, here
from reelseek.ingest.stages import Stages
from reelseek.ingest.tasks import Product, Target, Task, perform
from reelseek.ingest.workers import Progress, as_told, run_each, unwatched
from reelseek.llm.client import LanguageModels
from reelseek.settings import Settings, load_settings

_VIDEOS_A_ROUND = 20_000  # their tasks are all in memory
_BLOCK_S = 240
_BLOCKS_AN_ACTOR = 4
_TRIES = 3
# While one block's last video ends, the next block keeps the model busy.
_OVERLAP = {
    "max_tasks_in_flight_per_actor": 2,
    "max_concurrent_calls_per_actor": 2,
    "enable_true_multi_threading": True,
}
_NOT_SENT = {"library", "model_cache", "api_key", "write_api_key", "database_url", "milvus_uri", "milvus_token"}

type _Work = dict[int, dict[str, Task]]
"""By video, then by channel. One actor has all of a video, so that channels can share its decoding."""
type _Result = tuple[int, str, list[Product], ReelseekError | None]


class _Actor:
    def __init__(self, given: Mapping[str, Any], targets: Mapping[str, Target]) -> None:
        settings = load_settings(**given)
        self._engine, self._targets = open_engine(settings), targets
        self._channels = {one.name: one for one in lineup(settings, self._engine, LanguageModels(settings), targets)}

    def __call__(self, block: Mapping[str, Any]) -> dict[str, list[bytes]]:
        work: _Work = pickle.loads(block["work"][0])
        ended = run_each("", dict.fromkeys(work, 1), lambda key, reached: self._video(work[key], reached), unwatched)
        return {"done": [pickle.dumps([one for _, done, _ in ended for one in done or ()])]}

    def _video(self, tasks: Mapping[str, Task], reached: Reached) -> list[_Result]:
        done: list[_Result] = []
        for name, task in tasks.items():
            products, error = list[Product](), None
            try:
                products.extend(perform(task, self._channels[name], self._engine, partial(self._target, name), reached))
            except Exception as raised:
                error = as_told(raised)
            done.append((task.source.key, name, products, error))
        return done

    def _target(self, name: str) -> Target:
        require(self._engine, self._targets[name].generation.encoder)
        return self._targets[name]


@dataclass(frozen=True)
class OnRay:
    ray: Any
    settings: Settings

    def __call__(self, due: Due, progress: Progress) -> Iterator[Outcome]:
        total_s = sum(source.media.duration_s for sources in due.values() for source in sources)
        done_s = 0.0
        # What is made from other channels waits until those are stored.
        turns = itertools.groupby(due, lambda stages: isinstance(stages.channel, Derived) and stages)
        for _, together in turns:
            videos: dict[int, dict[Stages, Source]] = {}
            for stages in together:
                for source in due[stages]:
                    videos.setdefault(source.key, {})[stages] = source
            for some in map(dict, itertools.batched(videos.items(), _VIDEOS_A_ROUND)):
                for stages, key, error in self._round(some):
                    progress("cluster", done_s := min(done_s + some[key][stages].media.duration_s, total_s), total_s)
                    yield stages, key, error

    def _round(self, videos: Mapping[int, Mapping[Stages, Source]]) -> Iterator[Outcome]:
        work: _Work = {}
        waiting: dict[tuple[int, str], Stages] = {}
        for key, sources in videos.items():
            for stages, source in sources.items():
                try:
                    task = stages.task(source)
                except InputError as error:
                    yield stages, key, error
                else:
                    work.setdefault(key, {})[stages.channel.name], waiting[key, stages.channel.name] = task, stages
        targets = {stages.channel.name: stages.target() for stages in set(waiting.values())}
        for key, name, products, failure in self._performed(work, targets) if work else ():
            if owner := waiting.pop((key, name), None):
                try:
                    owner.store(videos[key][owner], products, lambda _: None)
                except InputError as error:
                    failure = error
                yield owner, key, failure
        lost = ReelseekError(
            "the Ray workers that took it died. Run the command again, or without --ray to find out why."
        )
        yield from ((stages, key, lost) for (key, _), stages in waiting.items())

    def _performed(self, work: _Work, targets: Mapping[str, Target]) -> Iterator[_Result]:
        """What is lost with a worker goes round again, a video to a block, so that one which kills workers is alone."""
        left = dict(work)
        for attempt in range(_TRIES):
            count, each = self._actors()
            blocks = _blocks(left, count * _BLOCKS_AN_ACTOR) if attempt == 0 else ({key: left[key]} for key in left)
            for result in self._mapped(list(blocks), targets, count, each, overlap=not attempt):
                left.pop(result[0], None)
                yield result
            if not left:
                return

    def _mapped(
        self, work: list[_Work], targets: Mapping[str, Target], count: int, each: dict[str, float], *, overlap: bool
    ) -> Iterator[_Result]:
        blocks = [{"work": pickle.dumps(block)} for block in work]
        given = self.settings.model_dump(exclude=_NOT_SENT, exclude_unset=True)
        mapped = self.ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
            _Actor,
            batch_size=None,
            fn_constructor_args=(given, targets),
            compute=self.ray.data.ActorPoolStrategy(size=min(count, len(blocks)), **_OVERLAP if overlap else {}),
            max_task_retries=0,  # Ray's default is for ever
            **each,
        )
        for batch in mapped.iter_batches(batch_size=None, prefetch_batches=0):
            for done in batch["done"]:
                yield from pickle.loads(done)

    def _actors(self) -> tuple[int, dict[str, float]]:
        """One for each GPU; where the models need none, one for each machine, since a runtime takes all its cores."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        if (gpus := int(sum(node.get("GPU", 0) for node in nodes))) and not self.settings.triton_url:
            return gpus, {"num_gpus": 1, "num_cpus": 0}
        if not (cores := [node["CPU"] for node in nodes if node.get("CPU")]):
            raise UsageError("the Ray cluster has no node with a processor to work on.")
        return len(cores), {"num_cpus": min(cores)}


def open_runner(ray: str | None, settings: Settings) -> contextlib.AbstractContextManager[Runner]:
    """On the Ray cluster at that address, or else in this process."""
    return on_ray(ray, settings) if ray else contextlib.nullcontext(here)


@contextlib.contextmanager
def on_ray(address: str, settings: Settings) -> Iterator[OnRay]:
    """A connection that the program has already made is used as it is."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        import ray.data
    except ImportError as error:
        raise UsageError("--ray needs Reelseek's `ray` extra: pip install 'reelseek[ray]'") from error
    with contextlib.ExitStack() as connection:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level="error", log_to_driver=False, include_dashboard=False)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise UsageError(f"Ray cannot be reached at {address}: {error}") from error
            connection.callback(ray.shutdown)
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # nothing else bounds a task's retries
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.max_errored_blocks = -1  # a file that crashes the decoder must not end the run
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield OnRay(ray, settings)


def _blocks(work: _Work, least: int) -> Iterable[_Work]:
    """Videos of a few minutes in all: enough to keep an actor's model busy, and little to lose."""
    lengths_s = [next(iter(tasks.values())).source.media.duration_s for tasks in work.values()]
    size_s, blocks = min(_BLOCK_S, sum(lengths_s) / least), dict[int, _Work]()
    for key, start_s in zip(work, itertools.accumulate(lengths_s, initial=0.0), strict=False):
        blocks.setdefault(int(start_s // size_s), {})[key] = work[key]
    return blocks.values()
