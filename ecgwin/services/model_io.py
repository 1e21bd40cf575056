"""Read and write the `.npz` file of a classic network or a classifier head."""

import json
from pathlib import Path

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.classification.classifier_head import RHYTHM_LOGIT_COUNT, ClassifierHead, HeadRecipe
from ecgwin.analysis.models.model_files import read_arrays, write_arrays
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.results import FEATURE_COUNT

type Model = ClassicNetwork | ClassifierHead


class OutdatedHeadError(EcgError):
    """A classifier head was trained on the features of other weights."""


def load_model(path: Path) -> Model:
    """Return a model that can analyze with the current weights."""
    model = read_model(path)
    if isinstance(model, ClassifierHead) and model.base_model != (current := _get_model_name()):
        record_paths = [str(item) for item in model.recipe.sources if isinstance(item, Path)] if model.recipe else []
        raise OutdatedHeadError(
            f"{path} was trained for another version of the rhythm model ({model.base_model}, not {current}); "
            f"retrain it in Train, or with `ecgwin train last-stage {' '.join(record_paths) or 'RECORDS'}`"
        )
    return model


def read_model(path: Path) -> Model:
    """Return a file's model, even a classifier head of other weights."""
    text, weights = read_arrays(path)
    if "reader" not in text:
        return ClassicNetwork.from_file(path)
    shapes = {name: array.shape for name, array in weights.items()}
    expected_shapes = {"weights": (FEATURE_COUNT, len(Beat)), "bias": (len(Beat),)}
    if "rhythm_weights" in shapes:
        expected_shapes |= {"rhythm_weights": (FEATURE_COUNT, RHYTHM_LOGIT_COUNT), "rhythm_bias": (RHYTHM_LOGIT_COUNT,)}
    if not (text.get("name") and text["reader"]) or shapes != expected_shapes:
        raise EcgError(f"{path} is not a classifier head: expected a name and arrays {expected_shapes}, got {shapes}")
    try:
        recipe = _deserialize_recipe(text["recipe"][0]) if "recipe" in text else None
    except ValueError, LookupError, TypeError, RecursionError:
        raise EcgError(f"{path} is not a classifier head: its recipe must hold sources and settings") from None
    return ClassifierHead(text["name"][0], **weights, base_model=text["reader"][0], recipe=recipe)


def save_model(path: Path, model: Model) -> None:
    if isinstance(model, ClassicNetwork):
        model.save_file(path)
        return
    text: dict[str, tuple[str, ...]] = {"name": (model.name,), "reader": (model.base_model or _get_model_name(),)}
    if recipe := model.recipe:
        text["recipe"] = (json.dumps({"sources": recipe.sources, "settings": recipe.settings}, default=str),)
    arrays = {"weights": model.weights, "bias": model.bias}
    if model.rhythm_weights.any() or model.rhythm_bias.any():
        arrays |= {"rhythm_weights": model.rhythm_weights, "rhythm_bias": model.rhythm_bias}
    write_arrays(path, text, arrays)


def _deserialize_recipe(text: str) -> HeadRecipe:
    fields = json.loads(text)
    sources = tuple(source if isinstance(source, int) else Path(source) for source in fields["sources"])
    return HeadRecipe(sources, dict(fields["settings"]))


def _get_model_name() -> str:
    # Deferred, so that a classic network loads without onnxruntime.
    from ecgwin.analysis.models.networks import get_model_name

    return get_model_name()
