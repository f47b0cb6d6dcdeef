from .api.datasets import Dataset as Dataset
from .api.datasets import datasets as datasets
from .api.datasets import import_dataset as import_dataset
from .api.inference import class_distances as class_distances
from .api.inference import class_pairs as class_pairs
from .api.inference import export as export
from .api.inference import photography as photography
from .api.inference import statistics as statistics
from .api.inference import tree as tree
from .api.reproduction import reproduce as reproduce
from .api.runs import identify as identify
from .api.runs import layers as layers
from .api.runs import load_run as load_run
from .api.runs import run as run
from .api.runs import run_layers as run_layers
from .api.runs import sweep as sweep
from .errors import UserError as UserError
from .methods.kernel import KFDA as KFDA
from .methods.kernel import KPCA as KPCA
from .methods.kernel import SKPCA as SKPCA
from .methods.lda import ShrinkageLDA as ShrinkageLDA
from .methods.pca_lda import PCALDA as PCALDA
from .methods.triplet import TripletNetwork as TripletNetwork
from .methods.umap import SupervisedUMAP as SupervisedUMAP
from .runs.store import Run as Run
from .spec import RunSpec as RunSpec

__version__: str
