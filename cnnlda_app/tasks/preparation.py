"""The request that cuts out a dataset's organisms ahead of any run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cnnlda_app.data.store.datasets import load_dataset
from cnnlda_app.jobs.requests import Task
from cnnlda_app.util.home import Home

if TYPE_CHECKING:
    from cnnlda_app.compute.executors import Executor


class Prepare(Task):
    """Prepare whichever of a dataset's images have not been."""

    kind = "prepare"
    dataset_id: str
    device: str = "auto"

    def perform(self, home: Home, executor: "Executor") -> Iterator[str]:
        """Yields the id of the dataset."""
        from cnnlda_app.pipeline.preparation import prepare_images

        dataset = load_dataset(home, self.dataset_id)
        prepare_images(dataset, dataset.images.index, self.device, executor.progress)
        yield self.dataset_id
