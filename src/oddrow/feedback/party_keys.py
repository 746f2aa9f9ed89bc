"""The key columns that verdicts are learned with.

An untaught model reads a key only if a rule needs it. Reviewed rows are read with all of them, and with keys *added* to
the right: one for the entity, and one for each category with many values, whose codes cannot tell apart the parties
that training never had. The taught model then keeps those that its lessons have a use for.
"""

from dataclasses import replace

from oddrow.columns.keys import KeyColumn
from oddrow.columns.layout import Layout
from oddrow.detector.fitted import FittedDetector
from oddrow.feedback.parties import PARTY_VALUES
from oddrow.methods.taught.model import Lessons, TaughtModel
from oddrow.methods.taught.signals import Signals
from oddrow.tables.table import Table


def with_every_key(detector: FittedDetector, table: Table) -> Layout:
    """The layout to read reviewed rows with. A key that neither the table has nor the detector needs is left empty."""
    model, schema = detector.model, detector.schema
    layout = model.untaught_layout(detector.layout) if isinstance(model, TaughtModel) else detector.layout
    entities = {one.name for one in schema.unused if one.role == "entity"}
    entities |= {layout.history.entity} if layout.history else set()
    added = sorted(entities.difference(schema.names, (key.name for key in layout.keys if key.kind == "key")))
    added += [one.name for one in schema.columns if len(one.counts) >= PARTY_VALUES and one.input == one.name]
    needed = {key.name for key in detector.layout.keys if key.is_needed and key.kind == "key"}

    def if_present(key: KeyColumn) -> KeyColumn:
        is_wanted = key.kind == "key" and (key.name in needed or table.origin.match(key.name) is not None)
        return replace(key, is_needed=True) if is_wanted else key

    keys = *layout.keys, *(KeyColumn(name, f"{schema.n_rows} rows", is_needed=False) for name in added)
    return replace(layout, keys=tuple(map(if_present, keys))) if keys else layout


def with_added_keys(signals: Signals, layout: Layout, first_added: int) -> Signals:
    """Each added key stands behind its category, or is an identity of its own."""
    schema, added = layout.schema, dict(enumerate(layout.keys[first_added - layout.first_key :], first_added))
    hashed = {schema.index(key.name): column for column, key in added.items() if key.name in schema.names}
    columns = *signals.identity_columns, *(column for column in added if column not in hashed.values())
    return replace(signals, identity_columns=columns, hash_columns=tuple(hashed.get(one, one) for one in columns))


def without_idle_keys(
    layout: Layout, signals: Signals, lessons: Lessons, earlier: Layout, first_added: int
) -> tuple[Layout, Signals]:
    """Only the keys that the lessons have a use for, and the untaught model's that the ``earlier`` layout needed."""
    needed = {at for at, key in enumerate(earlier.keys, layout.first_key) if key.is_needed and at < first_added}
    pairs = list(zip(signals.identity_columns, signals.hash_columns, strict=True))
    for (own, hashed), seen in zip(pairs, lessons.rows.identities, strict=True):
        n_codes = len(layout.schema.columns[own].counts) if hashed != own else 0
        if (seen >= n_codes).any():  # some row has a hash here
            needed.add(hashed)
    signals = replace(signals, hash_columns=tuple(hashed if hashed in needed else own for own, hashed in pairs))
    n_keys = max([first_added - 1, *signals.hash_columns]) + 1 - layout.first_key
    return replace(layout, keys=layout.needing(needed).keys[:n_keys]), signals
