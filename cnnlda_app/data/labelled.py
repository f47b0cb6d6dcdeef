"""Images with their labels: all of a dataset that an edit may change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from cnnlda_app.data.collection import Labelling
from cnnlda_app.data.labels import UNLABELLED, class_names, find_name, label_key, respelled
from cnnlda_app.data.preparation.corrections import Correction
from cnnlda_app.data.specimens import specimen_names, specimen_scopes
from cnnlda_app.util.text import count


@dataclass(frozen=True, eq=False)
class LabelledImages:
    """`images` and `metadata` share an index of image ids. Each edit returns a new object.

    Attributes:
        images: At least `file`, `excluded` and `scope`. The scope is fixed when an image gets its
            specimen id, so that correcting its class does not move it to another specimen.
    """

    images: pd.DataFrame
    metadata: pd.DataFrame
    labelling: Labelling

    @cached_property
    def classes(self) -> pd.Series:
        """Each image's class; empty for an unlabelled image."""
        return class_names(self.metadata, self.labelling.class_columns, self.labelling.spellings)

    @cached_property
    def specimens(self) -> pd.Series:
        """Each image's specimen."""
        return specimen_names(self.images, self.metadata, self.labelling.specimen_column)

    @cached_property
    def values(self) -> pd.DataFrame:
        """The metadata, with what each spelling means in its place."""
        return respelled(self.metadata, self.labelling.spellings)

    @property
    def counts(self) -> str:
        """Its images, specimens and classes, in words."""
        classes = count(self.classes[self.classes != UNLABELLED].nunique(), "class", "classes")
        specimens = count(self.specimens.nunique(), "specimen")
        return f"{count(len(self.images), 'image')} of {specimens} in {classes}"

    def with_labelling(self, **changes: object) -> Self:
        """Replace parts of the labelling."""
        return replace(self, labelling=self.labelling.model_copy(update=changes))

    def with_excluded(self, excluded: pd.Series) -> Self:
        """Leave the images of the series out of later runs, or take them back in."""
        images = self.images.copy()
        images.loc[excluded.index, "excluded"] = excluded
        return replace(self, images=images)

    def with_corrections(self, corrections: Mapping[int, Correction]) -> Self:
        """Replace what is said of the outlines of some images, by image id."""
        texts = self.images.get("correction", pd.Series(None, self.images.index)).astype("str")
        for image_id, each in corrections.items():
            is_empty = each == Correction()
            texts.loc[image_id] = None if is_empty else each.model_dump_json(exclude_defaults=True)
        return replace(self, images=self.images.assign(correction=texts))

    def with_scopes(self, ids: pd.Index) -> Self:
        """Give these images the scopes that their present metadata implies."""
        images = self.images.copy()
        images.loc[ids, "scope"] = specimen_scopes(self.values, self.labelling.specimen_within)[ids]
        return replace(self, images=images)

    def with_cells(self, cells: pd.DataFrame) -> Self:
        """Write cells, by image id and column, but for those that are NaN. Columns may be new."""
        columns, blank = dict(self.metadata.items()), pd.Series("", self.metadata.index, str)
        for name, values in cells.reindex(blank.index).items():
            columns[name] = values.fillna(columns.get(name, blank)).astype(str)
        metadata = pd.DataFrame(columns, blank.index)
        result = replace(self, metadata=metadata)
        if (specimen := self.labelling.specimen_column) in cells:
            return result.with_scopes(metadata.index[metadata[specimen] != self.metadata[specimen]])
        return result

    def with_values(self, ids: Sequence[int], values: Mapping[str, str]) -> Self:
        """Set columns for some images. "class" stands for the class columns, unless it is one."""
        if "class" in values and "class" not in map(str.lower, self.metadata):
            others = {name: value for name, value in values.items() if name != "class"}
            names = pd.Series(values["class"].strip(), list(ids), str)
            return self.with_values(ids, others).with_classes(names)
        named = {find_name("column", name, self.metadata): values[name].strip() for name in values}
        result = self.with_cells(pd.DataFrame(named, list(ids), dtype=str))
        # A spelling that has just replaced the usual one is now the one meant.
        spellings = tuple(
            each
            for each in self.labelling.spellings
            if named.get(each.column) != each.written
            or each.meant == ""
            or result.metadata[each.column].eq(each.meant).any()
        )
        return result.with_labelling(spellings=spellings)

    def with_classes(self, names: pd.Series) -> Self:
        """Put the images of the series in the named classes, by writing the class columns."""
        if names.empty:
            return self
        columns = list(self.labelling.class_columns)
        known = self.values[columns].groupby(self.classes).first().drop(UNLABELLED, errors="ignore")
        parts = {name: split_class(name, known) for name in names.unique()}
        return self.with_cells(pd.DataFrame([parts[n] for n in names], names.index, columns, str))

    def with_relations_renamed(self, before: "LabelledImages") -> Self:
        """Let the relations follow each class of `before` that has been renamed whole."""
        if self.labelling.class_columns != before.labelling.class_columns:
            return self
        present = set(self.classes.unique())
        moved = self.classes[before.classes.index].groupby(before.classes).unique()
        renamed = {
            old: new[0]
            for old, new in moved.items()
            if old not in present and len(new) == 1 and new[0] != UNLABELLED
        }
        relations = []
        for relation in self.labelling.relations:
            groups = (tuple(renamed.get(name, name) for name in group) for group in relation.groups)
            relations.append(relation.model_copy(update={"groups": tuple(groups)}))
        return self.with_labelling(relations=tuple(relations))


def split_class(name: str, known: pd.DataFrame) -> list[str]:
    """A class's name as a cell for each class column. `known` has the cells of each known class."""
    width, words = known.shape[1], name.replace("_", " ").split()
    if width == 1:
        return [name]
    if name in known.index:
        return known.loc[name].tolist()

    def key(text: str) -> str:
        return label_key(text, *known.columns)

    for names in (known.index, known.iloc[:, -1]):  # the whole name, or else its last part alone
        fitting = known[names.map(key) == key(" ".join(words))]
        if name and len(fitting) == 1:
            return fitting.iloc[0].tolist()
    for start in sorted(set(map(tuple, known.iloc[:, :-1].to_numpy())), key=lambda s: -len(str(s))):
        length = len(" ".join(start).split())
        if length and key(" ".join(words[:length])) == key(" ".join(start)):
            return [*start, " ".join(words[length:])]
    words = [""] * (width - len(words)) + words
    return [*words[: width - 1], " ".join(words[width - 1 :])]
