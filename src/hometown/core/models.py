"""Model files: a versioned JSON header and plain arrays in one zip, never a pickle."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hometown.core.errors import ModelError
from hometown.core.files import whole_file
from hometown.core.options import FilePath

FORMAT_VERSION = 1
_HEADER = "hometown.json"


@dataclass(frozen=True)
class Model:
    """A fitted estimator, as `train` returns it."""

    kind: str
    """"homes", "areas" or "nationals"."""
    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Anything that JSON can hold."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)

    def save(self, path: FilePath) -> None:
        """Write the model. An `areas` model knows its teachers, so only its owner can read it."""
        header = {
            "format": FORMAT_VERSION,
            "kind": self.kind,
            "method": self.method,
            "settings": self.settings,
        }
        with whole_file(path, private=self.kind == "areas") as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_entry(_HEADER), json.dumps(header, indent=1))
            for name, array in self.arrays.items():
                with archive.open(_entry(f"{name}.npy"), "w", force_zip64=True) as stream:
                    np.lib.format.write_array(stream, array, allow_pickle=False)


ModelSource: TypeAlias = Model | FilePath


def _entry(name: str) -> zipfile.ZipInfo:
    """An entry with no date, so that the same model gives the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def load_model(source: ModelSource, *, kind: str | None = None) -> Model:
    """Read a model file, checking that it is of the given kind."""
    model = source if isinstance(source, Model) else _read(source)
    if kind not in (None, model.kind):
        name = "The model" if source is model else f"{source}: this model"
        raise ModelError(f"{name} is for {model.kind}, not {kind}. Make one with `hometown train {kind}`.")
    return model


def _read(path: FilePath) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path}: this model has format {header['format']}, newer than the {FORMAT_VERSION} "
                    "that this release reads. Upgrade Hometown."
                )
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name != _HEADER
            }
            return Model(header["kind"], header["method"], header["settings"], arrays)
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path}: not a Hometown model, or a damaged one. Make one with `hometown train`."
        ) from error
