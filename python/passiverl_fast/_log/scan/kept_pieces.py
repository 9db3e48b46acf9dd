"""A Dask frame's pieces between passes: on the workers or, without a cluster, in the temporary folder."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dask.base import compute, get_scheduler
from dask.delayed import delayed
from distributed import Client, as_completed

from .base import Progress
from .piece import Piece

Assemble = Callable[[Any], Piece | None]
Size = tuple[int, int]  # rows, and episodes


def _active_client() -> Client | None:
    client = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
    return client if isinstance(client, Client) else None


def _with_size(assemble: Assemble, part: Any) -> tuple[Piece | None, Size]:
    piece = assemble(part)
    return piece, (len(part), piece.n_counted if piece else 0)


def _saved(assemble: Assemble, path: Path, part: Any) -> Size:
    piece, size = _with_size(assemble, part)
    with path.open("wb") as file:
        pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
    return size


def _loaded(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


class KeptPieces:
    """They last as long as this object."""

    def __init__(self, parts: list[Any], assemble: Assemble, progress: Progress) -> None:
        self._client = _active_client()
        if self._client is None:
            self._pieces, sizes = self._keep_in_files(parts, assemble, progress)
        else:
            self._pieces, sizes = _keep_on_workers(self._client, parts, assemble, progress)
        self.n_rows, self._n_episodes = zip(*sizes, strict=True)

    def _keep_in_files(self, parts: list[Any], assemble: Assemble, progress: Progress) -> tuple[list[Any], list[Size]]:
        self._folder = TemporaryDirectory(prefix="passiverl-", ignore_cleanup_errors=True)
        paths = [Path(self._folder.name, str(number)) for number in range(len(parts))]
        saving = [delayed(partial(_saved, assemble, path))(part) for path, part in zip(paths, parts, strict=True)]
        try:
            sizes = compute(*saving)  # type: ignore[no-untyped-call]
            for n_rows, _ in sizes:
                progress(n_rows)
        except BaseException:
            self._folder.cleanup()
            raise
        return [delayed(_loaded)(path) for path in paths], sizes

    def are_at_hand(self) -> bool:
        return self._client is _active_client()

    def with_episodes_before(self) -> Iterator[tuple[Any, int]]:
        return zip(self._pieces, accumulate(self._n_episodes, initial=0), strict=False)


def _keep_on_workers(
    client: Any, parts: list[Any], assemble: Assemble, progress: Progress
) -> tuple[list[Any], list[Size]]:
    made = [delayed(partial(_with_size, assemble), nout=2)(part) for part in parts]
    futures = client.compute([each[place] for place in (0, 1) for each in made])
    pieces = futures[: len(made)]
    sizes = futures[len(made) :]
    for size in as_completed(sizes):  # type: ignore[no-untyped-call]
        progress(size.result()[0])
    return pieces, client.gather(sizes)
