"""The long part of `discover`: embed, fit, save and render."""

import logging
from pathlib import Path

from mmncd.devices import announce, current_device
from mmncd.discovery.checks import self_check
from mmncd.discovery.estimator import ClassDiscoverer, KMeansDiscoverer
from mmncd.embedding.cache import FeatureCache, open_cache
from mmncd.embedding.embedded import Embedded, embed_inputs
from mmncd.embedding.encoder import Encoder
from mmncd.embedding.inputs import Inputs
from mmncd.files.safe import write_text
from mmncd.results.folder import MODEL, REPORT
from mmncd.results.model import write_model
from mmncd.results.request import Request
from mmncd.results.result import Result
from mmncd.review.report import Pile, render_report

logger = logging.getLogger(__name__)


def write_findings(folder: Path, out: Path, inputs: Inputs, request: Request) -> None:
    """Write all the files of a result into `folder`, from where they will move to `out`."""
    announce(current_device(), "fp32")
    logger.info("Loading the backbone %s.", request.backbone)
    encoder = Encoder(request.backbone, request.size).to(current_device())
    fingerprint = encoder.fingerprint()
    with open_cache(fingerprint) as cache:
        data = embed_inputs(inputs, encoder, cache)
        request.check(data.inputs)

        logger.info("Finding classes.")
        found = discoverer_for(request.method)(request.num_new, request.all_new).fit(data.features, data.labels)
        settings = dict(method=request.method, backbone=request.backbone, size=encoder.framing.canvas)
        result = Result.from_fit(data, found, self_check(found), **settings, fingerprint=fingerprint)

        result.save(folder, out)
        write_model(folder / MODEL, encoder, found.classifier_, list(inputs.classes))

        logger.info("Drawing the report.")
        write_text(folder / REPORT, _render(result, data, found, cache))


def discoverer_for(method: str) -> type[ClassDiscoverer]:
    if method == "iic":
        from mmncd.engine.iic_on_features import IICDiscoverer  # only this method needs the Runner, a slow import

        return IICDiscoverer
    return KMeansDiscoverer if method == "kmeans" else ClassDiscoverer


def _render(result: Result, data: Embedded, found: ClassDiscoverer, cache: FeatureCache) -> str:
    inputs, start = result.inputs, len(data.keys) - len(result.labels)
    points = found.things_.place(data.features[start:], found.space_)
    pile = Pile(inputs.paths, result.labels, result.confidence, points, lambda i: cache.thumbnail(data.keys[start + i]))
    examples = {name: data.keys[data.labels[:start].searchsorted(number)] for number, name in enumerate(inputs.classes)}
    title = inputs.pile.resolve().name
    return render_report(title, result.summary, pile, lambda name: cache.thumbnail(examples[name]), inputs.skipped)
