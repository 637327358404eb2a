"""Running batches of bindings: within a budget, under the service's limits, and only once."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from qiskit.primitives import BasePrimitiveJob

from ...errors import JobError
from ..tasks import Request
from .budget import Budget, Cost, Tariff
from .journal import Journal
from .modes import Mode
from .pins import Pins, StalePlacement

_log = logging.getLogger(__name__)


class _EmptyResult(Exception):
    """A job finished, and the service has no data for it."""


@dataclass(eq=False)
class _Job:
    request: Request
    bindings: np.ndarray
    shots: int
    cost: Cost
    key: str = ""
    job_id: str | None = None
    handle: BasePrimitiveJob | None = None
    result: np.ndarray | None = None

    @property
    def submitted(self) -> BasePrimitiveJob:
        """The handle of a job that has been submitted or found again."""
        assert self.handle is not None
        return self.handle


class Executor:
    """Submits requests and gathers their results.

    Attributes:
        job_ids: The jobs that hold the results so far.
        pins: The placements in the journal, if there is one.
    """

    def __init__(self, mode: Mode, budget: float, journal: Journal | None = None) -> None:
        self.mode = mode
        self._journal = journal
        self.tariff = Tariff(mode)
        self.budget = Budget(budget, mode.bills_wall_time)
        self.pins = Pins(mode, journal) if journal else None
        self.job_ids: list[str] = []

    def run(self, requests: Sequence[Request], begun: bool = False) -> list[Iterator[np.ndarray]]:
        """Return, for each request, an iterator over the results of its runs.

        Args:
            requests: The batch.
            begun: Whether it continues work that is already paid for.

        Raises:
            BudgetError: Before anything is submitted, if the requests pass the budget.
            JobError: If a job was refused or failed. After a failure the others are collected.
            StalePlacement: Before anything is submitted; see ``Pins.confirm``.
        """
        self.budget.check(self.tariff.of(requests))
        groups = [self._jobs(request) if request.num_runs else [] for request in requests]
        jobs = [job for group in groups for job in group]
        try:
            for job in jobs:
                self._resume(job)
            self._submit(jobs, begun)
            self._collect(jobs)
        except JobError:
            self._postpone(jobs)
            raise
        except KeyboardInterrupt as interrupt:
            self._postpone(jobs)
            if self.mode.paid and (note := self._withdraw(jobs)):
                # Logged too, since a command shows no traceback for Ctrl-C.
                _log.warning(note)
                interrupt.add_note(note)
            raise
        return [self._runs(group) for group in groups]

    def _postpone(self, jobs: list[_Job]) -> None:
        if self._journal:
            for job in jobs:
                self._journal.postpone(job.key)

    def _jobs(self, request: Request) -> list[_Job]:
        split = self.tariff.split(request)
        bindings = request.bindings.repeat(split.repeats, axis=0)
        jobs = []
        for start in range(0, len(bindings), split.runs_per_job):
            own = bindings[start : start + split.runs_per_job]
            cost = self.tariff.of_runs(request, len(own))
            jobs.append(_Job(request=request, bindings=own, shots=split.shots, cost=cost))
        if self._journal:
            content = self.mode.identity, self.mode.content(request), split.shots
            for job in jobs:
                job.key = self._journal.key(content, job.bindings)
        return jobs

    def _resume(self, job: _Job) -> None:
        """Take up the job that the journal holds for this content, unless it is known lost."""
        if not self._journal or not (job_id := self._journal.job_id(job.key)):
            return
        job.result = self._journal.result(job.key)
        if job.result is None:
            try:
                job.handle = self.mode.find_job(job_id)
                status = job.handle.status() if job.handle else "GONE"
                if status == "DONE":
                    self._fetch(job)
            except _EmptyResult:
                status = "GONE"
            except Exception as error:
                # It may well exist, so it is not bought again.
                raise JobError(f"Cannot reach job {job_id}: {error}{self._advice}") from error
            if status in ("GONE", "ERROR", "CANCELLED"):
                job.handle = None
                return
        job.job_id = job_id

    def _submit(self, jobs: list[_Job], begun: bool) -> None:
        new = [job for job in jobs if job.job_id is None]
        pins = self._confirm_pins(jobs, begun or len(new) < len(jobs)) if new else []
        limits = self.budget.time_limits([job.cost for job in jobs])
        for number, (job, limit) in enumerate(zip(jobs, limits, strict=True), start=1):
            if job.job_id is None:
                try:
                    job.handle = self.mode.submit(job.request, job.bindings, job.shots, limit)
                except Exception as error:
                    sent = ", ".join(other.job_id for other in jobs if other.job_id) or "none"
                    raise JobError(
                        f"Job {number} of {len(jobs)} was refused: {error} Already submitted: "
                        f"{sent}.{self._advice}"
                    ) from error
                job.job_id = job.handle.job_id()
                if self._journal:
                    self._journal.record_id(job.key, job.job_id, pins)
            elif job.job_id in self.job_ids:  # A retry within the run, which has paid for it.
                continue
            self.job_ids.append(job.job_id)
            self.budget.charge(job.cost)

    def _confirm_pins(self, jobs: list[_Job], begun: bool) -> list[str]:
        if not (self.pins and self._journal):
            return []
        try:
            return self.pins.confirm((job.request.circuit for job in jobs), begun)
        except StalePlacement:
            for job in jobs:
                self._journal.release(job.key)
            raise

    def _collect(self, jobs: list[_Job]) -> None:
        failures = []
        for job in jobs:
            if job.result is None:
                try:
                    self._fetch(job)
                except Exception as error:
                    failures.append((job.job_id, error))
                self.budget.job_finished(job.cost.qpu_seconds, self._billed_seconds(job))
        if failures:
            job_id, cause = failures[0]
            raise JobError(
                f"{len(failures)} of {len(jobs)} jobs gave no result; job {job_id}: "
                f"{cause}{self._advice}"
            ) from cause

    def _fetch(self, job: _Job) -> None:
        result = job.submitted.result()
        array = self.mode.read(result) if result else np.empty(0)
        if len(array) != len(job.bindings) or not array.size:
            if self._journal:
                self._journal.forget(job.key)
            raise _EmptyResult("it finished, but its result is empty.")
        job.result = array
        if self._journal:
            self._journal.record_result(job.key, array)

    def _billed_seconds(self, job: _Job) -> float:
        if self.mode.paid:
            # The estimate stands if the service does not say; no result is lost over that.
            with suppress(Exception):
                return float(job.submitted.usage())
        return 0.0

    def _withdraw(self, jobs: list[_Job]) -> str:
        """Cancel the jobs that have not started, and say what became of the unfinished ones."""
        cancelled, left = [], []
        for job in jobs:
            if job.job_id and job.result is None:
                left.append(job.job_id)
                with suppress(Exception):  # Then it is reported as left.
                    if job.submitted.status() in ("INITIALIZING", "QUEUED"):
                        job.submitted.cancel()
                        cancelled.append(left.pop())
        if not (cancelled or left):
            return ""
        return (
            f"Interrupted. Queued jobs that were cancelled: {', '.join(cancelled) or 'none'}. "
            f"Jobs left with the service, and billed: {', '.join(left) or 'none'}.{self._advice}"
        )

    @property
    def _advice(self) -> str:
        if not self._journal:
            return ""
        return f" What was bought is kept in {self._journal.folder}; run again to finish."

    def _runs(self, jobs: list[_Job]) -> Iterator[np.ndarray]:
        parts: list[np.ndarray] = []
        for job in jobs:
            assert job.result is not None
            repeats = self.tariff.split(job.request).repeats
            runs = self.mode.runs(job.request.circuit, job.result)
            if repeats == 1:
                yield from runs
                continue
            for run in runs:
                parts.append(run)
                if len(parts) == repeats:
                    yield np.concatenate(parts)
                    parts = []
