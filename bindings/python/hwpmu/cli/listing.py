"""`hwpmu list`."""

from argparse import Namespace

from .._events import Event, Pmu
from .._presenting import aligned, printable
from .arguments import Parser, Verb, add_root
from .output import show, tell, to_json
from .root import open_context


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "text", nargs="?", default="", metavar="TEXT", help="only names that contain this"
    )
    parser.add_argument("--pmus", action="store_true", help="list PMUs, and not events")
    add_root(parser)


def list_names(args: Namespace) -> int:
    text = args.text.strip().lower()
    with open_context(args) as context:
        pmus = context.pmus()
        events = [] if args.pmus else context.events()
    if args.pmus:
        found = [pmu for pmu in pmus if text in pmu.name.lower()]
        kind, table = "pmus", _pmu_table(found)
        document: dict[str, object] = {kind: found}
    else:
        simulated = {pmu.name for pmu in pmus if pmu.simulated}
        chosen = [e for e in events if text in e.name.lower() or text in e.pmu.lower()]
        kind, table = "events", _event_table(chosen, simulated)
        document = {kind: [{**vars(e), "simulated": e.pmu in simulated} for e in chosen]}
    if args.json:
        show(to_json(document))
    elif document[kind]:
        show(table)
    else:
        tell(f"hwpmu: no {kind} match '{printable(args.text)}'")
    return 0


def _event_table(events: list[Event], simulated: set[str]) -> str:
    def row(event: Event) -> list[str]:
        pmu = f"{event.pmu} (simulated)" if event.pmu in simulated else event.pmu
        return [event.name, pmu or "-", event.unit or "-", event.terms or "-"]

    return aligned([["event", "PMU", "unit", "terms"], *map(row, events)])


def _pmu_table(pmus: list[Pmu]) -> str:
    def row(pmu: Pmu) -> list[str]:
        name = f"{pmu.name} (simulated)" if pmu.simulated else pmu.name
        scope = "the machine" if pmu.shared else "any target"
        return [name, str(pmu.type), pmu.cpus or "any", scope, " ".join(pmu.fields) or "-"]

    return aligned([["PMU", "type", "CPUs", "counts for", "terms"], *map(row, pmus)], right={1})


VERB = Verb("list", "list events or PMUs", _add_flags, list_names)
