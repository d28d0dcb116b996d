"""Authentications for each second of processor time that the servers use."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import table
from testbed import installed, plan
from testbed.corekeep import Corekeep
from testbed.mongo import Mongo
from testbed.open5gs import Open5gs
from testbed.process import Daemon, run
from testbed.sim import HomeKey, Sim, write_csv

SUBSCRIBERS = 2000
CONCURRENCY = 64
WARM_UP = 200
# Open5GS's functions open a connection for each request until one is up, and listen with a backlog
# of five. A burst at a cold core thus stalls for seconds, so these go first, one at a time.
OPENING = 10
# Enough that each load runs for seconds, since /proc counts time in hundredths.
LOAD_WITH_OPEN5GS = 2000
LOAD_ALONE = 40_000
LOAD_ONE_AT_A_TIME = 1000

STOCK = "Open5GS: AUSF, UDM, UDR, MongoDB"
ALONE = "Corekeep"
WITH_EVENTS = "Corekeep sending auth-events, its own processes"
WITH_EVENTS_ALL = "The same, with UDM, UDR and MongoDB"


@dataclass(frozen=True)
class Sample:
    per_cpu_second: float
    per_second: float
    p50_ms: float
    p99_ms: float


def report(directory: Path, mongo: Mongo, rounds: int) -> str:
    bench = Bench(directory, mongo)
    samples: dict[str, list[Sample]] = defaultdict(list)
    enclave_ms = []
    for _ in range(rounds):
        enclave_ms.append(bench.enclave_ms())
        for name, sample in bench.round().items():
            samples[name].append(sample)

    def row(name: str) -> list[str]:
        own = samples[name]
        pairs = zip(own, samples[STOCK], strict=True)
        return [
            name,
            table.spread(sample.per_cpu_second for sample in own),
            table.spread((ours.per_cpu_second / stock.per_cpu_second for ours, stock in pairs), 1),
            table.spread(sample.per_second for sample in own),
            table.spread((sample.p50_ms for sample in own), 1),
            table.spread((sample.p99_ms for sample in own), 1),
        ]

    comparison = table.render(
        f"5G-AKA with Profile A, {SUBSCRIBERS:,} subscribers, {CONCURRENCY} at a time. "
        f"Median and range of {rounds} rounds.",
        ["Servers", "Per CPU-second", "Times Open5GS", "Per second", "p50, ms", "p99, ms"],
        map(row, samples),
    )
    lone = f"Enclave round trips of a lone authentication, ms: {table.spread(enclave_ms, 3)}"
    return f"{comparison}\n{lone}\n"


class Bench:
    def __init__(self, directory: Path, mongo: Mongo) -> None:
        sims = [Sim() for _ in range(SUBSCRIBERS)]
        self._mongo = mongo
        self._home_key = HomeKey.generate(directory / "home.key")
        self._sims = write_csv(directory / "sims.csv", sims)

        self._core = Open5gs(directory, mongo, self._home_key)
        self._core.log_level = "error"
        # Its AUSF and UDM keep a context for every SUCI, and each authentication brings a new one.
        self._core.max_ues = 2 * (OPENING + WARM_UP + LOAD_WITH_OPEN5GS)
        self._core.provision(sims)

        self._alone = Corekeep(directory)
        self._with_events = Corekeep(directory, "second")
        self._with_events.configure('[udm]\nauth_events = "required"')
        for corekeep in (self._alone, self._with_events):
            corekeep.import_home_key(self._home_key)
            corekeep.provision(sims)

    def round(self) -> dict[str, Sample]:
        """Loads each arrangement once. Only MongoDB lives on from one load to the next."""
        with self._open5gs("udr", "udm", "ausf") as servers:
            (stock,) = self._load(plan.url("ausf"), LOAD_WITH_OPEN5GS, servers)

        with closing(self._alone) as corekeep:
            corekeep.serve()
            (alone,) = self._load(corekeep.url, LOAD_ALONE, [corekeep.daemon])

        with ExitStack() as stack:
            servers = stack.enter_context(self._open5gs("udr", "udm"))
            corekeep = stack.enter_context(closing(self._with_events))
            corekeep.serve("--udm", plan.url("udm"))
            own, everything = self._load(
                corekeep.url, LOAD_WITH_OPEN5GS, [corekeep.daemon], [corekeep.daemon, *servers]
            )

        return {STOCK: stock, ALONE: alone, WITH_EVENTS: own, WITH_EVENTS_ALL: everything}

    def enclave_ms(self) -> float:
        """The mean time that one authentication waits for the enclave, when it is the only one."""
        with closing(self._alone) as corekeep:
            corekeep.serve()
            before = corekeep.enclave_seconds()
            self._authenticate(corekeep.url, LOAD_ONE_AT_A_TIME, concurrency=1)
            return 1000 * (corekeep.enclave_seconds() - before) / LOAD_ONE_AT_A_TIME

    @contextmanager
    def _open5gs(self, *names: str) -> Iterator[list[Daemon]]:
        with closing(self._core) as core:
            core.start("nrf", *names)
            yield [self._mongo.daemon, *(core.functions[name] for name in names)]

    def _load(self, ausf: str, count: int, *groups: Sequence[Daemon]) -> list[Sample]:
        """Runs one load, and charges it to each group of processes in turn."""

        def cpu_seconds() -> list[float]:
            return [sum(daemon.cpu_seconds() for daemon in group) for group in groups]

        self._authenticate(ausf, OPENING, concurrency=1)
        self._authenticate(ausf, WARM_UP)
        before = cpu_seconds()
        rate, p50, p99 = self._authenticate(ausf, count)
        spent = (end - start for start, end in zip(before, cpu_seconds(), strict=True))
        return [Sample(count / seconds, rate, p50, p99) for seconds in spent]

    def _authenticate(
        self, ausf: str, count: int, concurrency: int = CONCURRENCY
    ) -> tuple[float, float, float]:
        output = run(
            *(installed.path("COREKEEP_BIN"), "ue", "--ausf", ausf, "--sims", self._sims),
            *("--plmn", plan.PLMN, "--hnkey-id", plan.HOME_KEY_ID, "--profile", "a"),
            *("--hnkey-public", self._home_key.public),
            *("--count", count, "--concurrency", concurrency, "--json"),
        )
        result = json.loads(output)
        if result["completed"] != count:
            raise RuntimeError(f"{ausf} did not complete {count} authentications: {output}")
        return result["rate"], result["latency_ms"]["p50"], result["latency_ms"]["p99"]
