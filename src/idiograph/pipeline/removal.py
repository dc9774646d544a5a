"""Withdrawing pages and writers for good: from every version of the data, and from every model's answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from idiograph.datasets import local, page_names, purging
from idiograph.datasets.contents import Contents
from idiograph.datasets.corrections import MERGE
from idiograph.datasets.history import describe, publish
from idiograph.datasets.local import LocalHistory
from idiograph.datasets.names import cleaned
from idiograph.datasets.withdrawals import is_withdrawn, spelling_id, writer_id
from idiograph.inference.cases import index
from idiograph.io.dataset import PAGES
from idiograph.io.scans import pixels_id, read_scan
from idiograph.registry import tracking
from idiograph.registry.versions import Registry
from idiograph.utils.arguments import Names, listed_names
from idiograph.utils.errors import IdiographError, PageError
from idiograph.utils.progress import log
from idiograph.utils.storage import StorageError
from idiograph.utils.threads import thread_map
from idiograph.workspace.folder import Workspace


def remove(
    *,
    pages: Names = (),
    writers: Names = (),
    purge: bool = False,
    gallery: str | Path | None = None,
    keep_names: bool = False,
    dry_run: bool = False,
    workspace: str | Path = ".",
) -> dict[str, Any]:
    """Withdraw pages and writers for good, or erase them from a gallery. Check the result's `not_reached`."""
    pages, writers = listed_names(pages), listed_names(writers)
    if gallery:
        from idiograph.inference.galleries.gallery import Gallery

        return Gallery(Path(gallery)).remove(pages, writers, dry_run, keep_names)
    with local.open_history(Workspace.find(workspace)) as history:
        if not (pages or writers or (purge and history.head)):
            raise IdiographError("name what to withdraw, with --page or --writer")
        before, ever, writers = history.read(history.head), _every_listing(history), [*map(cleaned, writers)]
        ids = _ids(history, before.pages, ever, pages, writers)
        if not keep_names:
            page_names.require_every_spelling(writers, before.pages["writer"])
        used = _data_with(history, ever, ids)
        ids |= _other_ids(history, before.pages, ever, ids | history.withdrawn)
        after, new = before.without(ids), ids - history.withdrawn
        report: dict[str, Any] = {"version": None, "dry_run": dry_run, **after.counts, "not_reached": []}
        report |= {f"removed_{name}": count - after.counts[name] for name, count in before.counts.items()}
        taken = pd.concat([before.pages, ever]).drop_duplicates("page")
        report["pages_taken"] = page_names.described(taken[taken["page"].isin(new)])
        report["writers_taken"] = sorted(name for name in set(ever["writer"]) if writer_id(name) in new)
        if not dry_run:
            report |= describe(history.commit(before, "remove", ids))
        report |= _tell_the_registry(history, used, dry_run)
        if not dry_run:
            report["not_reached"] += index.withdraw_from_cases(history.workspace, history.withdrawn)
        if purge:
            _purge(history, report, history.withdrawn | ids, dry_run)
    return report


def _every_listing(history: LocalHistory) -> pd.DataFrame:
    """Return each page under every writer that it has had, with the `data_hash` of the data that says so."""
    columns = ["page", "name", "writer", "md5"]
    listings = [Contents.empty().pages[columns].assign(data_hash=[], version=[])]
    for version in history.versions.values():
        try:
            pages = history.listed_pages(version)[columns]
            listings.append(pages.assign(data_hash=version.data_hash, version=version.id))
        except StorageError as error:  # an old table must not stand in the way of a withdrawal
            log.info(f"Version {version.id} was not searched: {error}")
    return pd.concat(listings, ignore_index=True)


def _ids(
    history: LocalHistory, now: pd.DataFrame, ever: pd.DataFrame, pages: Sequence[str], writers: Sequence[str]
) -> frozenset[str]:
    """A writer goes with the ids of their pages, which old models may know under a name since merged."""
    ids = page_names.exact_page_ids(pd.concat([now, ever]).drop_duplicates(["page", "name"]), pages)
    for writer in writers:
        theirs = _pages_of(writer, now, ever)
        if not theirs and writer_id(writer) not in history.withdrawn:
            if moved := set(now["writer"][now["page"].isin(ever["page"][ever["writer"] == writer])]):
                now_under = ", ".join(sorted(moved))
                raise IdiographError(
                    f"no page is by the writer {writer}; their pages are now under {now_under}"
                )
            raise page_names.no_such_writer(writer, now["writer"])
        ids |= {writer_id(writer), *theirs}
    return frozenset(ids)


def _pages_of(writer: str, now: pd.DataFrame, ever: pd.DataFrame) -> set[str]:
    return set(ever["page"][ever["writer"] == writer]) - set(now["page"][now["writer"] != writer])


def _other_ids(history: LocalHistory, now: pd.DataFrame, ever: pd.DataFrame, ids: frozenset[str]) -> set[str]:
    """Return what else the withdrawn could come back under: merged ids, other spellings, other files."""
    writers = {name for name in set(ever["writer"]) if writer_id(name) in ids}
    for merge in reversed(history.line):
        if merge.change == MERGE:
            was, became = (ever[ever["version"] == version] for version in (merge.parents[0], merge.id))
            merged = set(was["writer"][was["page"].isin(became["page"][became["writer"].isin(writers)])])
            # An id that has other pages by now was given to another person, or the merge was undone.
            writers |= merged - set(now["writer"][~now["page"].isin(ids)])

    def pixels(md5: str) -> str | None:
        try:
            return pixels_id(read_scan(history.get(md5)))
        except (PageError, StorageError):  # such as one that was purged
            return None

    scans = ever["md5"][ever["page"].isin(ids)].unique()
    found = set(filter(None, thread_map(pixels, scans, "Reading the withdrawn pages")))
    return found | {name_id(writer) for writer in writers for name_id in (writer_id, spelling_id)}


def _data_with(history: LocalHistory, ever: pd.DataFrame, ids: frozenset[str]) -> set[str]:
    """Return the hashes of the data that held these pages or writers: by default, any that are withdrawn."""
    used = set(ever["data_hash"][is_withdrawn(ever, ids or history.withdrawn)])
    if ids <= history.withdrawn:  # a repeat, perhaps after a purge took the rows away
        purged = history.redacted.names()
        used |= {old.data_hash for old in history.versions.values() if old.hashes[PAGES] in purged}
    return used


def _tell_the_registry(history: LocalHistory, used: set[str], dry_run: bool) -> dict[str, Any]:
    known = {version.data_hash for version in history.versions.values()}
    try:
        with tracking.explain_errors():
            registry = Registry(tracking.client(), history.workspace.model_name)
            if not dry_run:
                registry.withdraw(history.withdrawn)
            models = {f"models:/{registry.name}/{m['version']}": m["data_hash"] for m in registry.describe()}
    except IdiographError as error:
        unmarked = f"the models, which may still name them outside this workspace: {error}"
        return {"models": [], "models_of_other_data": [], "not_reached": [unmarked]}
    return {
        "models": [model for model, data in models.items() if data in used],
        "models_of_other_data": [model for model, data in models.items() if data not in known],
    }


def _purge(history: LocalHistory, report: dict[str, Any], withdrawn: frozenset[str], dry_run: bool) -> None:
    """The remote must learn of the withdrawal before it loses the scans, or its head would be broken."""
    remote = None
    if history.has_remote:
        try:
            if not dry_run:
                report |= describe(publish(history))
            remote = history.shared
        except IdiographError as error:
            report["not_reached"].append(f"the remote: {error}")
    purge = purging.Purge(history, remote, withdrawn | history.withdrawn, dry_run)
    report["not_reached"] += purge.run()
    files = sorted(purge.erased)
    report |= {"erased": files, "erased_files": len(files), "beyond_reach": [*purging.BEYOND_REACH]}
